"""Rows that call themselves totals or averages, and whose values agree.

Such a row may stand for all the ordinary rows, for those that share its other labels, or for the
run above or below it. Rows that are named alike are judged together, so that a category that is
called National or Average stays.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from eigenaxis.files.aggregates.names import ANY_NAME, KINDS, PLAIN_NAME, Kind, kind_of
from eigenaxis.files.aggregates.rows import Mask, Positions, Rows, Summary
from eigenaxis.floats import Floats

_MAX_CLASSES = 30


class _Groups(NamedTuple):
    """A number for each named row's group, and for each ordinary row's."""

    of_named: Positions
    of_members: Positions
    are_runs: bool = False


class NamedRows:
    """`kinds` has a position in `KINDS`, or −1, for each label of each row."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.kinds = np.full((len(rows), len(rows.labels)), -1)
        for column, label in enumerate(rows.labels):
            named = label.str.contains(ANY_NAME).fill_null(False).to_numpy()
            # A word that every row has, as in a column of nothing but 소계, marks none of them.
            if named.any() and not named[rows.positions >= 0].all():
                cells = label.filter(named)
                kinds = {name: kind_of(name) for name in cells.unique()}
                self.kinds[named, column] = cells.replace_strict(kinds)
        self.named: Mask = self.kinds.max(axis=1, initial=-1) >= 0
        self._ordinary = np.flatnonzero(~self.named)

    def aggregates(self) -> Mask:
        """Those whose values agree with their names."""
        found = np.zeros(len(self._rows), bool)
        if len(self._ordinary) < 2:
            return found
        for alike in self._classes():
            kind = KINDS[min(number for number in self.kinds[alike[0]] if number >= 0)]
            for groups in self._groupings(alike):
                found[alike] |= self._judge(alike, kind, groups)
                if found[alike].all():
                    break
        return found

    def like_totals(self) -> Mask:
        """Those that a reader would take for totals, whatever their values."""
        found = np.zeros(len(self._rows), bool)
        for column in np.flatnonzero((self.kinds >= 0).any(axis=0)):
            found |= self._rows.labels[column].str.contains(PLAIN_NAME).fill_null(False).to_numpy()
        return found & self.named

    def _classes(self) -> Iterator[Positions]:
        """Rows with the same kinds of name in the same columns, and then with the same names."""
        if not len(named := np.flatnonzero(self.named)):
            return
        words = [
            label.gather(named).set(pl.Series(self.kinds[named, at] < 0), None)
            for at, label in enumerate(self._rows.labels)
        ]
        by_kind, by_word = _numbered(list(map(pl.Series, self.kinds[named].T))), _numbered(words)
        for number in range(min(by_kind.max() + 1, _MAX_CLASSES)):
            yield named[by_kind == number]
            if 1 < len(names := np.unique(by_word[by_kind == number])) <= _MAX_CLASSES:
                yield from (named[by_word == name] for name in names)

    def _groupings(self, alike: Positions) -> Iterator[_Groups]:
        ordinary, labels = self._ordinary, self._rows.labels
        keys = [label for at, label in enumerate(labels) if self.kinds[alike[0], at] < 0]
        keys = [key for key in (*keys, *self._years) if _is_shared(key, alike, ordinary)]
        if keys:
            numbers = _numbered(keys)
            yield _Groups(numbers[alike], numbers[ordinary])
        runs = np.cumsum(self.named, dtype=np.intp)
        yield _Groups(runs[alike], runs[ordinary], are_runs=True)
        yield _Groups(runs[alike] - 1, runs[ordinary], are_runs=True)
        yield _Groups(np.zeros_like(alike), np.zeros_like(ordinary))

    @cached_property
    def _years(self) -> list[pl.Series]:
        values = self._rows.values[self._rows.positions >= 0]
        are_years = ((values >= 1700) & (values <= 2200)).all(axis=0) & (self._rows.unit == 1)
        return [pl.Series(self._rows.values[:, at]) for at in np.flatnonzero(are_years)]

    def _judge(self, alike: Positions, kind: Kind, groups: _Groups) -> Mask:
        order = np.argsort(groups.of_members, kind="stable")
        numbers, members = groups.of_members[order], self._ordinary[order]
        wanted, group, sizes = np.unique(groups.of_named, return_inverse=True, return_counts=True)
        starts, stops = np.searchsorted(numbers, wanted), np.searchsorted(numbers, wanted, "right")
        has_members = (starts < stops)[group]
        if not has_members.any():
            return has_members
        starts = np.minimum(starts, len(members) - 1)
        summary = self._rows.summary(starts, np.maximum(stops, starts + 1), members)
        summary, values = summary.of_groups(group), self._rows.values[alike]
        is_amid = (members[starts][group] < alike) & (alike < members[stops - 1][group])
        reach = np.where(is_amid, kind.amid, kind.alone if len(alike) == 1 else kind.repeated)
        agrees = _is_near(values, summary, kind, reach[:, None]) & (sizes[group] == 1)
        if groups.are_runs and len(alike) == 1:
            agrees[:] = False  # Every row stands at the end of some run.
        are_sums = has_members & _is_sum(values, summary)
        agrees = are_sums | (has_members & agrees)
        share = agrees.sum() / (len(alike) if groups.are_runs else has_members.sum())
        found: Mask = (agrees if len(alike) <= 3 else are_sums) & (share >= 0.5)
        # Among several, one that disagrees has had some of its rows or cells withheld.
        return has_members if share >= 0.75 and len(alike) > 3 else found


def _is_sum(values: Floats, members: Summary) -> Mask:
    """Which rows are sums in some columns, and within their members' range in the others."""
    error = np.abs(values - members.total) / np.abs(values)
    # A total may take in a remainder that has no row.
    is_roughly = (error <= 0.2) & (members.size > 3) & (values > 2 * members.most)
    sums = ((error <= 0.02) | is_roughly) & (values != members.most) & (values != members.least)
    is_firm = (sums & ((error <= 1e-3) | is_roughly)).any(axis=1) | (sums.sum(axis=1) > 1)
    strays = ~sums & ~members.spans(values) & np.isfinite(values) & (members.size > 0)
    found: Mask = is_firm & (2 * strays.sum(axis=1) <= sums.sum(axis=1))
    return found


def _is_near(values: Floats, members: Summary, kind: Kind, reach: Floats) -> Mask:
    """Which rows are within reach of their statistic, or else as large as a total may be."""
    centre = getattr(members, kind.statistic)
    distance = np.abs(values - centre) - 1e-9 * np.abs(centre)
    present = (np.isfinite(values) & (members.size > 0)).sum(axis=1)
    spread = members.deviation
    if kind.statistic == "mean":
        distance[~members.spans(values)] = np.inf
    if kind.statistic == "mean" and kind is not KINDS[0]:
        # A few large rows widen the deviation until it takes in all the small ones.
        spread = np.minimum(spread, 0.6 * (members.mean - members.least))
        # In few columns, any row may be central by chance.
        spread = spread * np.minimum(present / 4, 1.25)[:, None] ** 0.6
    # The world is less than the sum of its countries and continents.
    floor = members.most if kind is KINDS[0] else np.maximum(members.most, 0.9 * members.total)
    distance[(reach > 0.4) & (values > floor) & (members.least >= 0)] = 0
    near, nearer = ((distance <= f * reach * spread).sum(axis=1) for f in (1, 0.55))
    # In many columns, most of any row's cells are within a standard deviation.
    is_central = (4 * near >= 3 * present) & ((present < 8) | (2 * nearer >= present))
    found: Mask = is_central & (present > (kind.statistic != "mean"))
    return found


def _is_shared(key: pl.Series, named: Positions, ordinary: Positions) -> bool:
    """Whether most of the named rows have a label that some ordinary row has too."""
    shared = key.gather(named).is_in(key.gather(ordinary).implode())
    return 2 * shared.sum() >= len(named)


def _numbered(keys: list[pl.Series]) -> Positions:
    """A number from 0 for each combination of the keys."""
    frame = pl.DataFrame({str(at): key for at, key in enumerate(keys)})
    return np.asarray(frame.select(pl.struct(pl.all()).rank("dense") - 1).to_series(), np.intp)
