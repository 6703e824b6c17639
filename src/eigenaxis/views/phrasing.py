"""Numbers and sentences that the terminal, the charts and the pages must put the same way."""

from typing import Any

import numpy as np

from eigenaxis.model import Model
from eigenaxis.wording import say


def format_number(value: float, digits: int = 4, padded: bool = False) -> str:
    """A number to that many digits, or to all that stand before its point if they are few."""
    if np.isnan(value):
        return ""
    if 10 ** (digits - 1) - 0.5 <= abs(value) < 1e10:
        return f"{value:,.0f}"
    return format(value, f"z{'#' if padded and value else ''},.{digits}g")


def format_share(share: float) -> str:
    """A percentage that never rounds some variance to none, or most of it to all."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-9 else f"{share:.1%}"


def say_if(applies: object, code: str, lang: str, /, **parameters: Any) -> list[str]:
    """The phrase in a list if it applies, and otherwise an empty list."""
    return [say(code, lang, **parameters)] if applies else []


def robust_remarks(model: Model, lang: str) -> list[str]:
    """Why the count of rows left out of a robust fit is not the count flagged."""
    return say_if(model.outliers_left_out, "outliers.own_test", lang)
