"""The search of a whole table in flat memory, and a glance that tells if a block calls for it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from eigenaxis.files.aggregates.by_arithmetic import grand_total, subtotals
from eigenaxis.files.aggregates.by_name import NamedRows
from eigenaxis.files.aggregates.names import ANY_NAME
from eigenaxis.files.aggregates.rows import Mask, Rows
from eigenaxis.files.part import Numbers
from eigenaxis.floats import Floats

_MAX_COLUMNS = 32
_MAX_LEVELS = 4
_WINDOW_CELLS = 1 << 21
# Of a window, these stay as they are for the next one: its last rows, and some that may be sums.
_CARRIED_ROWS, _MAX_SUSPECTS = 2000, 500
_GLANCED_ROWS, _MIN_LONG_RUN, _MIN_CATEGORY_ROWS = 256, 50, 1000


class Finding(NamedTuple):
    """Rows' names, by their positions in the table."""

    aggregates: dict[int, str]
    doubtful: dict[int, str]
    """Called a total or the like, but with values that are none."""


def spread_out(columns: Sequence[int]) -> list[int]:
    """Enough of the columns to judge a row by."""
    return list(columns[:: max(1, -(-len(columns) // _MAX_COLUMNS))])


@np.errstate(all="ignore")
def find_aggregates(batches: Iterable[Rows], is_labelled: bool) -> Finding:
    """Without labels to tell them apart, only the first or last row can be an aggregate."""
    finding, earlier = Finding({}, {}), None
    for window, is_last in _windows(batches):
        rows = window if earlier is None else earlier + window
        names = NamedRows(rows)
        found = names.aggregates() | np.isin(rows.positions, list(finding.aggregates))
        for _ in range(_MAX_LEVELS * is_labelled):
            if found.all() or not (more := subtotals(rows[~found] if found.any() else rows)).any():
                break
            found[~found] = more
        if is_last and found.any():
            found |= grand_total(rows, anywhere=False)  # A sum that counts the subtotals too.
        if is_last and not found.all():
            found[~found] = grand_total(rows[~found], anywhere=is_labelled)
        finding.aggregates.update(rows.names(found))
        if is_last:
            finding.doubtful.update(rows.names(names.like_totals() & ~found))
        earlier = None if is_last else _carried(rows, found, names.named)
    return finding


def _windows(batches: Iterable[Rows]) -> Iterator[tuple[Rows, bool]]:
    held = None
    for batch in batches:
        if held is not None and held.values.size >= _WINDOW_CELLS:
            yield held, False
            held = None
        held = batch if held is None else held + batch
    if held is not None and len(held):
        yield held, True


def _carried(rows: Rows, found: Mask, named: Mask) -> Rows:
    """The rows condensed, but for those that later rows may yet explain."""
    kept = np.zeros(len(rows), bool)
    kept[np.flatnonzero(found)[-1:]] = True  # The next subtotal's run starts here.
    remaining = kept | ~found
    suspects = np.flatnonzero(named & ~found)
    kept[suspects[:_MAX_SUSPECTS]] = kept[suspects[-_MAX_SUSPECTS:]] = True
    kept[np.abs(rows.amounts * ((rows.positions >= 0) & ~found)[:, None]).argmax(axis=0)] = True
    kept[0] = kept[-_CARRIED_ROWS:] = remaining[-_CARRIED_ROWS:] = True
    return rows[remaining].condensed(kept[remaining])


@np.errstate(all="ignore")
def calls_for_search(texts: list[pl.Series], numbers: Numbers, n_rows: int) -> bool:
    """Whether a block of a table of `n_rows` has the name of an aggregate, or a likely sum."""
    columns = spread_out(range(numbers.shape[1]))
    named = max((cells.str.contains(ANY_NAME).sum() for cells in texts), default=0)
    if named > _MIN_CATEGORY_ROWS and n_rows * len(columns) > _WINDOW_CELLS:
        # The name may be a mere category's. Some rows tell that for far less than a search.
        labels = [cells[:_CARRIED_ROWS] for cells in texts if len(cells) == len(numbers)]
        sample = Rows.of(_cells(numbers, 0, _CARRIED_ROWS, columns), labels)
        named = int(NamedRows(sample).aggregates().sum())
    return bool(named) or _may_hold_sum(numbers, columns)


def _may_hold_sum(numbers: Numbers, columns: list[int]) -> bool:
    """If any row of a block is a sum, the largest is."""
    first = np.abs(_cells(numbers, 0, _GLANCED_ROWS, columns))
    pivots = np.argsort(-np.nan_to_num(np.fmax.reduce(first)))[:2]
    largest = {pl.Series(numbers[:, columns[at]]).arg_max() for at in pivots}
    for row in (row for row in largest if row is not None):
        others = first[np.arange(len(first)) != row]
        # About how many rows it would be the sum of, by each column.
        sizes = _cells(numbers, row, row + 1, columns)[0] * len(others) / np.nansum(others, axis=0)
        sizes = np.nan_to_num(sizes, posinf=0)
        # A block of wide rows has few of them, and so more of its columns must agree.
        sizes = sizes[pivots] if len(others) > 15 else np.median(sizes, keepdims=True)
        reach = int(min(2 * sizes.max(), len(numbers))) + 8
        is_cut_off = not reach <= row < len(numbers) - reach
        is_like_sum = 3 * sizes.min() >= sizes.max() or 2 * sizes.max() > len(numbers)
        if is_cut_off and is_like_sum and sizes.max() >= _MIN_LONG_RUN:
            return True
        nearby = Rows.of(_cells(numbers, max(row - reach, 0), row + reach, columns), [])
        if sizes.max() > 1.5 and subtotals(nearby).any():
            return True
    return False


def _cells(numbers: Numbers, start: int, stop: int, columns: list[int]) -> Floats:
    return np.asarray(numbers[start:stop][:, columns], float)
