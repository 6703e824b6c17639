"""T² and SPE along time, thinned as they are read to what a chart can show."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from eigenaxis.floats import Floats

_MAX_PERIODS = 700
# Alarms of one period that differ by less than this factor would be drawn over one another.
_ALARM_STEP = 1.25


class Timeline(NamedTuple):
    """Rows in the order of their times."""

    name: str | None
    """Of the column of times: "" if that has no name, and None if rows follow their own order."""
    is_dated: bool
    """Whether `times` are milliseconds since 1970, and not plain numbers."""
    times: Floats
    numbers: Floats
    t2: Floats
    spe: Floats
    undated: int
    """Rows without a time. Each takes that of the row before it."""


@dataclass
class TimelineTally:
    """Keeps every row up to `max_rows`, and past that each period's extremes and its alarms."""

    max_rows: int
    limits: Floats
    """The least T² and SPE that may turn out to be alarms."""
    rows: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """Time, number, T² and SPE."""
    count: int = 0
    undated: int = 0
    latest: float = np.nan
    period: float = 0.0

    def add(self, times: Floats, numbers: Floats, statistics: Floats) -> None:
        """`statistics` is (n, 2). A time may be NaN."""
        is_known = np.isfinite(times)
        self.count += len(times)
        self.undated += int(np.count_nonzero(~is_known))
        sources = np.maximum.accumulate(np.where(is_known, np.arange(1, len(times) + 1), 0))
        filled = np.append(self.latest, times)[np.append(0, sources)]
        self.latest = filled[-1]
        self.rows = np.vstack([self.rows, np.column_stack([filled[1:], numbers, statistics])])
        times = self.rows[:, 0]
        if is_known.any():  # The rows before the first time take that one.
            times[np.isnan(times)] = times[np.isnan(times).argmin()]
        if self.count > self.max_rows:
            self.rows = self.rows[self._worth_keeping()]

    def _worth_keeping(self) -> Floats:
        times = np.nan_to_num(self.rows[:, 0])
        if span := np.ptp(times):
            # Powers of two, so that a longer period is made of whole shorter ones.
            self.period = max(self.period, 2 ** np.ceil(np.log2(span / _MAX_PERIODS)))
        periods = np.floor(times / (self.period or 1))
        periods = (periods - periods.min()).astype(int)
        kept = [np.array([times.argmin(), times.argmax()])]
        for values, limit in zip(self.rows[:, 2:].T, self.limits, strict=True):
            (alarms,) = np.nonzero(values > limit)
            levels = np.floor(np.log(values[alarms].clip(max=1e300)) / np.log(_ALARM_STEP))
            cells = np.unique_inverse(levels * (periods.max() + 1) + periods[alarms])
            kept += [_highest(values, periods), _highest(-values, periods)]
            kept.append(alarms[_highest(values[alarms], cells.inverse_indices)])
        return np.unique(np.concatenate(kept))

    def timeline(self, name: str | None, is_dated: bool) -> Timeline:
        """Rows of the same time keep their order."""
        times, numbers, t2, spe = self.rows[np.argsort(self.rows[:, 0], kind="stable")].T
        return Timeline(name, is_dated, times, numbers.astype(int), t2, spe, self.undated)


def _highest(values: Floats, cells: Floats) -> Floats:
    """The position of the highest value in each cell that has any."""
    tops = np.full(cells.max(initial=0) + 1, -np.inf)
    np.maximum.at(tops, cells, values)
    (highest,) = np.nonzero(values == tops[cells])
    return highest[np.unique(cells[highest], return_index=True)[1]]
