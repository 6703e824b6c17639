"""Sentences that the terminal, the charts and the pages must put the same way."""

from typing import Any

from eigenaxis.model import Model
from eigenaxis.wording import say


def say_if(applies: object, code: str, lang: str, /, **parameters: Any) -> list[str]:
    """The phrase in a list if it applies, and otherwise an empty list."""
    return [say(code, lang, **parameters)] if applies else []


def robust_remarks(model: Model, lang: str) -> list[str]:
    """Why the count of rows left out of a robust fit is not the count flagged."""
    return say_if(model.outliers_left_out, "outliers.own_test", lang)
