"""Errors in the words of the command line."""

import re
from collections.abc import Sequence
from dataclasses import fields

import click

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.read_options import ReadOptions

# The library speaks of its own arguments. Each pattern is long enough not to occur in a name.
_FLAGS = {
    r'\bPass missing="': 'Use missing="',
    r'\bmissing="(drop|impute|error)"': r"--missing \1",
    r"\bn_components=(\d+), but": r"-k is \1, but",
    r"pass None to keep all": "leave -k out to keep all",
    r"with n_components\b": "with -k",
    r"\bddof=(\d)\b": r"--ddof \1",
    r"\b(but|without) log1p\b": r"\1 --log1p",
    r"`overwrite=True`": "--overwrite",
    r"\brobust=True": "--robust",
    r"\bstandardize=True": "--standardize",
    r"(another kind of file\.) Save or": r"\1 MODEL is a file from --save. If this is one, save or",
    r"but columns gives": "but --columns gives",
    r"pass no data to": "give no file to",
    r"Call model = eigenaxis\.calibrate.*": "Fit it again with --calibrate, and save that model.",
}
# A keyword of `read`, with or without a value.
_READING = re.compile(f"`({'|'.join(field.name for field in fields(ReadOptions))})(=[^`]+)?`")


class ChoiceNeededError(EigenaxisError):
    """The command stopped to let the user choose among some ways on."""

    def __init__(self, problem: str, ways: Sequence[tuple[str, str]]) -> None:
        super().__init__(problem)
        self.ways = ways


def lines_for(error: Exception) -> list[str]:
    """What to tell the user."""
    if isinstance(error, ChoiceNeededError):
        return [str(error), *(f"  {option:<18}  {effect}" for option, effect in error.ways)]
    if isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "eigenaxis"
        return [error.format_message(), f"See '{command} --help'."]
    if isinstance(error, MemoryError):
        return ["There is not enough memory. Analyse fewer columns, or keep fewer axes with -k."]
    if isinstance(error, OSError) and error.strerror and not error.filename:
        return [f"{error.strerror}. The output is cut short."]
    message = str(error)
    for pattern, flag in _FLAGS.items():
        message = re.sub(pattern, flag, message)
    return [_READING.sub(_as_flag, message)]


def _as_flag(keyword: re.Match[str]) -> str:
    return "--" + keyword[1].replace("_", "-") + (keyword[2] or "").replace("=", " ", 1)
