"""Errors in the words of the command line."""

from collections.abc import Sequence

import click

from eigenaxis.errors import EigenaxisError, Phrase


class ChoiceNeededError(EigenaxisError):
    """The command stopped to let the user choose among the parameter `ways`, which are phrases."""


def lines_for(error: Exception) -> list[str]:
    """What to tell the user, a line at a time."""
    if isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "eigenaxis"
        return [error.format_message(), f"See '{command} --help'."]
    if isinstance(error, MemoryError):
        error = Phrase("command.out_of_memory")
    elif isinstance(error, OSError) and error.strerror and not error.filename:
        error = Phrase("command.cut_short", reason=error.strerror)
    if not isinstance(error, EigenaxisError):
        return [str(error)]
    ways: Sequence[Phrase] = error.parameters["ways"] if type(error) is ChoiceNeededError else ()
    return [error.text(for_command=True), *(f"  {way.text()}" for way in ways)]
