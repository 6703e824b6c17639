"""The search of a whole table in flat memory, and a glance that tells if a block calls for it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from eigenaxis.files.aggregates.by_arithmetic import grand_total, subtotals
from eigenaxis.files.aggregates.by_name import NamedRows
from eigenaxis.files.aggregates.country_groups import CountryGroups
from eigenaxis.files.aggregates.names import ANY_NAME
from eigenaxis.files.aggregates.rows import Mask, Positions, Rows
from eigenaxis.files.part import Numbers, as_matrix
from eigenaxis.floats import Floats

_MAX_COLUMNS = 32
_MAX_LEVELS = 4
_WINDOW_CELLS = 1 << 21
# Of a window, these stay as they are for the next one: its last rows, and some that may be sums.
_CARRIED_ROWS, _MAX_SUSPECTS = 2000, 500
_GLANCED_ROWS, _MIN_LONG_RUN, _MIN_CATEGORY_ROWS = 256, 50, 100
MAX_ROWS_ALL_SEEN = 100_000
"""In a longer table, one average moves nothing, so a sample of the names is looked at."""
_STRIDE = 31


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
    countries: dict[int, CountryGroups] = defaultdict(CountryGroups)
    for window, is_last in _windows(batches):
        for at, label in enumerate(window.labels):
            countries[at].add(label, window.positions)
        rows = window if earlier is None else Rows.joined(earlier, window)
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
    groups = {row: name for column in countries.values() for row, name in column.found().items()}
    # Under an exact total nothing is counted twice, so that "Africa" is the rest of the world.
    if groups and not grand_total(rows, anywhere=True).any():
        finding.aggregates.update(groups)
    return finding


def _windows(batches: Iterable[Rows]) -> Iterator[tuple[Rows, bool]]:
    held: list[Rows] = []
    for batch in batches:
        if sum(rows.values.size for rows in held) >= _WINDOW_CELLS:
            yield Rows.joined(*held), False
            held = []
        held.append(batch)
    if any(held):
        yield Rows.joined(*held), True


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
def calls_for_search(texts: list[pl.Series], numbers: Numbers, start: int, n_rows: int) -> bool:
    """Whether a block, from `start` of `n_rows`, has the name of an aggregate or a likely sum."""
    values = numbers[:, spread_out(range(numbers.shape[1]))]
    first = _floats(values[:_GLANCED_ROWS])
    pivots = np.argsort(-np.nan_to_num(np.fmax.reduce(np.abs(first))))[:2]
    columns = _floats(values[:, pivots.tolist()]).T
    # If any row of a block is a sum, the largest is.
    largest = [int((column == np.fmax.reduce(column)).argmax()) for column in columns]
    if any(_may_be_sum(values, first, row, pivots) for row in set(largest)):
        return True
    seen = np.arange(len(values))
    if n_rows > MAX_ROWS_ALL_SEEN:
        seen = np.r_[seen[:_GLANCED_ROWS], seen[::_STRIDE], seen[-_GLANCED_ROWS:], largest]
    samples = [cells.gather(seen) for cells in texts]
    named = max((cells.str.contains(ANY_NAME).sum() for cells in samples), default=0)
    if named > _MIN_CATEGORY_ROWS and n_rows * values.shape[1] > _WINDOW_CELLS:
        # The name may be a mere category's. Some rows tell that for far less than a search.
        sample = Rows.of(
            _floats(values[:_CARRIED_ROWS]), [cells[:_CARRIED_ROWS] for cells in texts]
        )
        named = int(NamedRows(sample).aggregates().sum())
    return bool(named) or (not start and any(CountryGroups().add(c, seen).are_few for c in samples))


def _floats(numbers: Numbers) -> Floats:
    """A glance converts only what it looks at, since a whole block would slow the pass."""
    return np.asarray(as_matrix(numbers), float)


def _may_be_sum(values: Numbers, first: Floats, row: int, pivots: Positions) -> bool:
    others, own = np.abs(first[np.arange(len(first)) != row]), _floats(values[row : row + 1])[0]
    # About how many rows it would be the sum of, by each column.
    sizes = np.nan_to_num(own * len(others) / np.nansum(others, axis=0), posinf=0)
    # A block of wide rows has few of them, and so more of its columns must agree.
    sizes = sizes[pivots] if len(others) > 15 else np.median(sizes, keepdims=True)
    reach = int(min(2 * sizes.max(), len(values))) + 8
    is_cut_off = not reach <= row < len(values) - reach
    is_like_sum = 3 * sizes.min() >= sizes.max() or 2 * sizes.max() > len(values)
    if is_cut_off and is_like_sum and sizes.max() >= _MIN_LONG_RUN:
        return True
    if sizes.max() <= 1.5:
        return False
    nearby = _floats(values[max(row - reach, 0) : row + reach])
    return bool(subtotals(Rows.of(nearby, []), max_pivots=2).any())
