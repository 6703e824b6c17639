"""Numbers and remarks that the terminal and the report must put the same way."""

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


def robust_remarks(model: Model, lang: str) -> list[str]:
    """Why the count of rows left out of a robust fit is not the count flagged."""
    has_left_out = any(note.code == "outliers.left_out" for note in model.notes)
    return [say("outliers.own_test", lang)] * has_left_out
