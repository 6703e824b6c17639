"""Rows at either end of a table that are not samples: totals and footnotes."""

import re
from collections.abc import Callable

import numpy as np

from eigenaxis.files.parsing.records import has_number, trimmed
from eigenaxis.floats import Floats

_TOTAL = re.compile(
    r"(?:(?:grand )?totals?|sum|summe|gesamt|insgesamt|totale|totaal|[합총소]\s*계|계|총합계?|전체)"
    r"\s*(?:\(.*\))?:?",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(
    r"[*※©†]|#(?![\w/!?]+$)|(?:sources?|notes?|quelle|자료|출처|주)\s*\d?\s*[:)]", re.I
)
# Rounded parts do not add up exactly. A row that says it is a total gets more room.
_ROUNDING, _LABELLED_ROUNDING = 1e-3, 2e-2


def is_total_label(cells: list[str]) -> bool:
    """Whether a row calls itself a total."""
    return any(_TOTAL.fullmatch(cell) for cell in cells[:4])


def is_footnote(cells: list[str], width: int, needs_number: bool) -> bool:
    """Whether a row at the end of the file is a remark.

    `needs_number` says that a lone first cell cannot be the label of a row of missing cells.
    """
    if _FOOTNOTE.match(cells[0]):
        return len(cells) != width or not has_number(cells[1:])
    if has_number(cells) or width == 1:
        return False
    sentence = " " in cells[0]
    if len(cells) < width:
        return sentence or len(cells) == 1
    return sentence and needs_number and len(trimmed(cells)) == 1


def is_total(
    row: Floats, labelled: bool, sample: Floats | None, sums: Callable[[], tuple[Floats, int]]
) -> bool:
    """Whether a row equals the sum of the others.

    `sums` reads the whole file for its column sums and number of rows, the row itself included.
    It is called only if the row could be a total of `sample`, some of the other rows.
    """
    present = np.isfinite(row)
    with np.errstate(invalid="ignore", over="ignore"):
        if not row[present].any():
            return False
        if sample is not None and not (labelled or _could_be_sum(row[present], sample[:, present])):
            return False
        whole, count = sums()
        others = (whole - row)[present]
        row = row[present]
        agree = np.abs(row - others) <= (_LABELLED_ROUNDING if labelled else _ROUNDING) * abs(row)
    if labelled:
        # Its rates and averages are no sums.
        return count > 2 and 2 * int((agree & (row != 0)).sum()) >= int(np.count_nonzero(row))
    # Among very few small numbers, a sum happens by chance.
    evidence = int(np.count_nonzero(row))
    return bool(agree.all()) and evidence > 1 and count > 3 and evidence * count > 8


def _could_be_sum(row: Floats, sample: Floats) -> bool:
    sample = np.nan_to_num(sample)
    one_signed = (sample >= 0).all(axis=0) | (sample <= 0).all(axis=0)
    size = np.abs(row) * (1 + _ROUNDING)
    beyond_sum = size >= np.abs(sample.sum(axis=0))
    beyond_each = size >= np.abs(sample).max(axis=0, initial=0)
    return bool(beyond_sum[one_signed].all() and 2 * beyond_each.sum() >= len(row))
