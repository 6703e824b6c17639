"""The options that several commands share."""

import csv
import glob
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from eigenaxis.files import atomic
from eigenaxis.wording import LANGUAGES

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[F], F]
_MISSING_WAYS = click.Choice(["drop", "impute", "mean", "error"], case_sensitive=False)


class ReadingOption(click.Option):
    """A field of `ReadOptions`."""


class SectionedCommand(click.Command):
    """Its help lists the reading options apart, and its examples as they are written."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[bool, list[tuple[str, str]]] = {False: [], True: []}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                sections[isinstance(option, ReadingOption)].append(
                    (record[0], re.sub(r"  \[\d?[<>=x]+\d\]$", "", record[1]))  # The range.
                )
        titles = ("Options", "Reading (worked out from the file unless given)")
        for title, records in zip(titles, sections.values(), strict=True):
            with formatter.section(title):
                formatter.write_dl(records, col_max=24)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\nExamples:\n{self.epilog}")


class Commands(click.Group):
    """Listed in the order of use."""

    command_class = SectionedCommand
    format_epilog = SectionedCommand.format_epilog

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def examples(*lines: str) -> str:
    """A command's epilog."""
    return "".join(f"  eigenaxis {line}\n" for line in lines)


def _alpha(_: click.Context, __: click.Parameter, text: str) -> float:
    if 1e-30 <= (share := as_share(text)) < 1:
        return share
    raise click.BadParameter(f"{text!r} is not a share between 0 and 1, such as 0.01 or 1%.")


def as_share(text: str) -> float:
    """0.9 or 90%; 0 for anything else."""
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        return 0.0


def _items(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> list[str]:
    """Each text is a line of CSV, so that a name can hold a comma."""
    lines = (" ".join(text.splitlines()) for text in texts)
    rows = (next(csv.reader([line], skipinitialspace=True)) for line in lines)
    items = [item for row in rows for item in row if item.strip()]
    if texts and not items:
        raise click.BadParameter("it is empty.")
    return items


def _expand_wildcards(_: click.Context, __: click.Parameter, names: Sequence[str]) -> list[str]:
    """Windows' shells leave * and ? to the program. Brackets there are only part of a name."""
    if not atomic.IS_WINDOWS:
        return list(names)
    patterns = (name.replace("[", "[[]") for name in names)
    matches = (sorted(glob.glob(pattern)) for pattern in patterns)  # noqa: PTH207
    return [file for name, found in zip(names, matches, strict=True) for file in found or [name]]


def _keep_in_context(context: click.Context, option: click.Parameter, value: object) -> None:
    context.meta[f"eigenaxis.{option.name}"] = value


def may_overwrite() -> bool:
    """Whether the running command was given --overwrite."""
    return bool(click.get_current_context().meta.get("eigenaxis.overwrite"))


def vector_name() -> str | None:
    """The running command's --vector."""
    name: str | None = click.get_current_context().meta.get("eigenaxis.vector")
    return name


def listed(flag: str, text: str, metavar: str = "A,B", **more: Any) -> Decorator[F]:
    """An option that takes names with commas between, and may be repeated."""
    return click.option(flag, multiple=True, callback=_items, metavar=metavar, help=text, **more)


def all_of(*options: Decorator[Any]) -> Decorator[Any]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


missing: Decorator[Any] = click.option(
    "--missing",
    type=_MISSING_WAYS,
    metavar="drop|impute|mean|error",
    help="Leave out rows with missing cells, estimate the cells, give them their column's mean, "
    "or stop. By default the rows are left out, unless that loses over half of them.",
)
saving = all_of(
    click.option("--save", metavar="MODEL", help="Write the model, to apply it to other files."),
    click.option(
        "--calibrate",
        is_flag=True,
        help="Set outlier limits from held-out rows. --save does so for a small table.",
    ),
)
overwrite: Decorator[Any] = click.option(
    "--overwrite",
    is_flag=True,
    expose_value=False,
    callback=_keep_in_context,
    help="Let the table replace a workbook that was made or changed elsewhere.",
)
vector: Decorator[Any] = click.option(
    "--vector",
    metavar="NAME",
    expose_value=False,
    callback=_keep_in_context,
    help="Write the scores as one column of vectors with this name, to Parquet or Arrow.",
)
alpha: Decorator[Any] = click.option(
    "--alpha",
    default="0.01",
    callback=_alpha,
    metavar="A",
    help="The share of ordinary rows to flag. Default: 0.01.",
)
as_json: Decorator[Any] = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object."
)
language: Decorator[Any] = click.option(
    "--lang",
    type=click.Choice(LANGUAGES, case_sensitive=False),
    help="English or Korean. The default follows the locale.",
)
files: Decorator[Any] = click.argument(
    "files", nargs=-1, required=True, callback=_expand_wildcards, metavar="FILE..."
)
TABLE_FORMATS = ".csv, .tsv, .xlsx, .parquet, .arrow or .npy; - is standard output"


def output(text: str, required: bool = True) -> Decorator[Any]:
    """The flag -o, with this help."""
    return click.option("-o", "--output", required=required, metavar="OUT", help=text)
