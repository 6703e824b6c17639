"""Commands whose help comes from `wording/help.toml`, in the language being spoken."""

import sys

import click

from eigenaxis.errors import closest_name
from eigenaxis.names import text_width
from eigenaxis.wording import phrases, say

_FILLER = "\0"


class ReadingOption(click.Option):
    """A field of `ReadOptions`."""


class Command(click.Command):
    """Its help lists the reading options apart, and its examples as they are written."""

    allow_extra_args = True  # To refuse them in our own words.

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if extra := super().parse_args(ctx, args):
            ctx.fail(say("usage.extra_arguments", extra=extra))
        return extra

    def get_help(self, ctx: click.Context) -> str:
        return _help(self, ctx)


class Commands(click.Group):
    """Listed in the order of use."""

    command_class = Command

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in self.commands:
            close = closest_name(cmd_name, list(self.commands))
            code = "usage.misspelt_command" if close else "usage.no_such_command"
            ctx.fail(say(code, name=cmd_name, close=close))
        return self.commands[cmd_name]

    def get_help(self, ctx: click.Context) -> str:
        return _help(self, ctx)


def examples(*lines: str) -> str:
    """A command's epilog."""
    return "".join(f"  eigenaxis {line}\n" for line in lines)


def help_name(command: click.Command, option: click.Option) -> str:
    """The phrase that explains a flag: one for this command, or else the one for all."""
    flag = next(name for name in option.opts if name.startswith("--"))
    return own if (own := f"{command.name} {flag}") in phrases("help") else flag


def _help(command: click.Command, ctx: click.Context) -> str:
    page = ctx.make_formatter()
    is_group = isinstance(command, Commands)
    pieces = ["COMMAND [OPTIONS]"] if is_group else command.collect_usage_pieces(ctx)
    page.write_usage(ctx.command_path, " ".join(pieces), _measurable(say("usage.usage")))
    page.write_paragraph()
    with page.indentation():
        page.write_text(_measurable(say(f"help.{command.name}")))
    for title, records in _sections(command, ctx).items():
        with page.section(say(f"usage.{title}")):
            page.write_dl([(term, _measurable(text)) for term, text in records], col_max=24)
    with page.section(say("usage.examples")):
        page.write(command.epilog or "")
    text, encoding = page.getvalue().replace(_FILLER, "").rstrip(), sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _sections(command: click.Command, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
    sections: dict[str, list[tuple[str, str]]] = {}
    for name in getattr(command, "commands", ()):
        summary = say(f"help.{name}").partition("\n")[0]
        sections.setdefault("commands", []).append((name, summary))
    for option in command.get_params(ctx):
        if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
            text = say(f"help.{help_name(command, option)}", formats=say("usage.table_formats"))
            text = say("usage.required", text=text) if option.required else text
            title = "reading" if isinstance(option, ReadingOption) else "options"
            sections.setdefault(title, []).append((record[0], text))
    return dict(sorted(sections.items()))


def _measurable(text: str) -> str:
    """Click wraps lines by their length, so each wide character is given a second one."""
    return "".join(c + _FILLER * (text_width(c) - 1) for c in text)
