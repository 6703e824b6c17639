"""Errors in the words of the command line."""

from collections.abc import Sequence

import click

from eigenaxis.errors import EigenaxisError, Phrase, system_reason
from eigenaxis.wording import say


class ChoiceNeededError(EigenaxisError):
    """The command stopped to let the user choose among the parameter `ways`, which are phrases."""


def lines_for(error: Exception) -> list[str]:
    """What to tell the user, a line at a time."""
    if isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "eigenaxis"
        return [_misuse(error), say("usage.see_help", command=command)]
    if isinstance(error, MemoryError):
        error = Phrase("command.out_of_memory")
    elif isinstance(error, OSError) and error.strerror:
        code = "command.system" if error.filename else "command.cut_short"
        error = Phrase(code, reason=system_reason(error), path=error.filename)
    if not isinstance(error, EigenaxisError):
        return [str(error)]
    ways: Sequence[Phrase] = error.parameters["ways"] if type(error) is ChoiceNeededError else ()
    return [error.text(for_command=True), *(f"  {way.text()}" for way in ways)]


def _misuse(error: click.ClickException) -> str:
    """Click's own messages are in English, so each is made again from its facts."""
    if isinstance(error, click.NoSuchOption):
        code = "usage.misspelt_option" if error.possibilities else "usage.no_such_option"
        return say(code, flag=error.option_name, close=error.possibilities)
    if isinstance(error, click.BadOptionUsage):
        code = "usage.needs_value" if "requires" in error.message else "usage.takes_no_value"
        return say(code, flag=error.option_name)
    if not (isinstance(error, click.BadParameter) and (param := error.param)):
        return error.format_message()
    is_flag = isinstance(param, click.Option)
    name = " / ".join(param.opts) if is_flag else param.human_readable_name.rstrip(".")
    if isinstance(error, click.MissingParameter):
        return say("usage.missing_option" if is_flag else "usage.missing_argument", name=name)
    return say("usage.bad_value", flag=name, reason=_why_refused(param.type, error.message))


def _why_refused(kind: object, message: str) -> str:
    value = message.rpartition(" is not ")[0]
    if isinstance(kind, click.Choice):
        return say("usage.not_a_choice", value=value, choices=list(kind.choices))
    if isinstance(kind, click.IntRange):
        code = "usage.not_a_count" if kind.max is None else "usage.not_in_range"
        return say(code, value=value, least=kind.min, most=kind.max)
    # Any other refusal is a callback's, and in our words already.
    return say("usage.not_a_number", value=value) if kind is click.FLOAT else message
