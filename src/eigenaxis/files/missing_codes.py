"""Numbers such as −999 that stand for missing cells: noticing them, and reading them as missing."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase, listing
from eigenaxis.files.part import Numbers, Part, Wrapper, as_matrix, in_turn
from eigenaxis.files.read_options import as_typed
from eigenaxis.floats import Floats
from eigenaxis.names import find_columns
from eigenaxis.wording import Note

_FOR_ONE_COLUMN = re.compile(r"(.+)=\s*([-+]?\d+\.?\d*(?:[eE][-+]?\d+)?)\s*", re.DOTALL)
_NINES = [10**n - less for n in range(2, 11) for less in (1, 2, 3, 0.1, 0.01, 0.001)]
_REPEATED = [digit * (10**n // 9) for digit in (6, 7, 8) for n in range(2, 7)]
_LIMITS = [32767, 32768, 65535, 2**31 - 1, 2**31, 999.25, 9.96921e36, 3.4028235e38, 9.999e20]
_ROUND = [digit * 10**n for digit in range(1, 10) for n in range(2, 7)]
_ROUND += [10.0**n for n in range(7, 39)]
_SIZES = np.array([*_NINES, *_REPEATED, *_LIMITS, *_ROUND], float)
_CODES = np.sort([*_SIZES, *-_SIZES, 8, 9, *range(-9, 0), -9.9, -9.99])
_MAX_PEELED = 12
_MIN_ROWS, _MIN_QUESTIONNAIRE_ROWS = 4, 20


@dataclass(frozen=True)
class Code:
    """A value, the columns where it is no measurement, and those where it may well be one."""

    value: str
    count: int
    columns: list[str]
    ordinary_in: list[str]


class CodeWatch:
    """Looks for codes in some columns of a `Table`."""

    def __init__(self, table: Any, columns: Sequence[str]) -> None:
        self._table, self._columns, self._stops = table, list(columns), False
        self._is_on = not table.options.keep_codes and not table.layout.is_array

    def stop_at_codes(self) -> None:
        """Have the pass through `checked` end in an error if there are codes."""
        self._stops = self._is_on

    def checked(self, batches: Iterable[Any]) -> Iterator[Any]:
        """The batches. Each is looked at after its use, so the first may precede the order."""
        ranges = _Ranges(len(self._columns))
        for batch in batches:
            yield batch
            if self._stops:
                ranges.add(batch)
        if self._stops and (codes := self._codes(ranges)):
            raise _error(codes)
        self._stops = False

    def notes(self, least: Floats, most: Floats) -> list[Note]:
        """What a fit would stop for. It takes a pass, if some column ends in a round value."""
        ranges = _Ranges(len(self._columns))
        if self._is_on and _are_round(np.r_[least, most]).any():
            for batch in self._table.numbers(self._columns):
                ranges.add(batch)
        return [Note("files.missing_code", vars(code)) for code in self._codes(ranges)]

    def _codes(self, ranges: "_Ranges") -> list[Code]:
        if not (found := ranges.codes()):
            return []
        counts = np.zeros((len(found), len(self._columns)), int)
        for batch in self._table.numbers(self._columns):
            values = as_matrix(batch)
            counts += [(values == value).sum(axis=0) for value in found]
        codes = []
        for (value, columns), count in zip(found.items(), counts, strict=True):
            others = np.setdiff1d(np.flatnonzero(count), columns)
            names = ([self._columns[at] for at in some] for some in (sorted(columns), others))
            text = repr(value).removesuffix(".0")
            codes.append(Code(text, int(count[columns].sum()), *names))
        return codes


@dataclass(frozen=True)
class _Outlier:
    """A round value in one column, beyond the range of that column's ordinary values."""

    column: int
    value: float
    count: int
    low: float
    high: float

    @property
    def gap(self) -> float:
        return max(self.low - self.value, self.value - self.high)

    def is_beyond(self, ranges: float) -> bool:
        """Whether the gap is so many times the range, and more than a step of a rating scale."""
        return self.gap >= ranges * (self.high - self.low) and self.gap > 1

    @property
    def is_telling(self) -> bool:
        """A column of two values says nothing, nor does one that is symmetric about 0."""
        return self.low < self.high and -self.value != (self.high if self.value < 0 else self.low)


class _Ranges:
    def __init__(self, width: int) -> None:
        self._low, self._high = np.full(width, np.nan), np.full(width, np.nan)
        self._counts: Counter[tuple[int, float]] = Counter()
        self._n_rows = 0

    def add(self, batch: Numbers) -> None:
        values = as_matrix(batch)[:, : len(self._low)]  # Weights may follow.
        self._n_rows += len(values)
        for extreme, ordinary in ((np.fmin, self._low), (np.fmax, self._high)):
            ends = extreme.reduce(values).astype(float)
            # Within the range seen so far, a round value is an ordinary one.
            columns = np.flatnonzero(_are_round(ends) & (extreme(ends, ordinary) != ordinary))
            rest = values[:, columns].astype(float)
            for _ in range(_MAX_PEELED * (len(columns) > 0)):
                is_end = rest == ends[columns]
                cells = zip(columns.tolist(), ends[columns].tolist(), strict=True)
                self._counts.update(dict(zip(cells, is_end.sum(axis=0).tolist(), strict=True)))
                rest[is_end] = np.nan
                ends[columns] = extreme.reduce(rest)
                if not (go_on := _are_round(ends[columns])).any():
                    break
                columns, rest = columns[go_on], rest[:, go_on]
            extreme(ordinary, ends, out=ordinary)

    def codes(self) -> dict[float, list[int]]:
        """Each value that is a code, with the columns where it lies apart."""
        by_value: dict[float, list[_Outlier]] = defaultdict(list)
        low, high = self._low.copy(), self._high.copy()
        n_ordinary = np.full(len(low), self._n_rows)
        # Going outwards, a value that lies close widens the range for the next.
        for (at, value), count in sorted(self._counts.items(), key=lambda item: abs(item[0][1])):
            outlier = _Outlier(at, value, count, float(low[at]), float(high[at]))
            if np.isnan(low[at]) or outlier.is_beyond(0 if value < 0 <= low[at] else 1 / 3):
                by_value[value].append(outlier)
                n_ordinary[at] -= count
            else:
                low[at], high[at] = min(low[at], value), max(high[at], value)
        found = {}
        for value, outliers in by_value.items():
            telling = [o for o in outliers if o.is_telling and n_ordinary[o.column] >= _MIN_ROWS]
            n_reaching = int(((low <= value) & (value <= high)).sum())
            far = _far(value, telling, n_reaching, self._n_rows)
            needed = 3 if abs(value) < 10 or value in _ROUND else 2
            # Among thousands of columns of counts, a few have such a gap by chance.
            if sum(outlier.count for outlier in far) >= needed and 50 * len(far) > n_reaching:
                found[value] = [outlier.column for outlier in outliers]
        if 9 not in found:
            found.pop(8, None)
        return found


def _far(value: float, outliers: list[_Outlier], n_reaching: int, n_rows: int) -> list[_Outlier]:
    """Those that are too far out to be real. In `n_reaching` columns the value is ordinary."""
    outliers = [o for o in outliers if abs(value) < 10 or not o.low / 2 < value < 2 * o.high]
    far = [o for o in outliers if o.is_beyond(2)]
    if value in _ROUND and value < 1e9 and len(far) < 3:
        # Doses and prices go up in round steps.
        return [o for o in far if o.is_beyond(10) and o.high % 5]
    if value <= -10:
        # Below values that are never negative, a smaller gap will do.
        gap = 1 if -value in _ROUND else 0.1
        return [o for o in outliers if o.is_beyond(gap if o.low >= 0 else 2)]
    if value >= 10:
        apart = [o for o in outliers if o.is_beyond(1)]
        return apart if len(apart) > 1 and value not in _ROUND else far
    # The items of a questionnaire share a range, which makes up for a smaller gap.
    apart = [o for o in outliers if o.is_beyond(0.5)]
    n_items = max(Counter((o.low, o.high) for o in apart).values(), default=0)
    if n_items > max(2, n_reaching / 4) and n_rows >= _MIN_QUESTIONNAIRE_ROWS:
        return apart
    is_recurring = value < 0 or (n_items > 1 and len(far) > 1)
    return far if is_recurring and len(far) > n_reaching else []


def _are_round(values: Floats) -> NDArray[np.bool_]:
    """In float32, 999.9 is not quite that."""
    lowered = values * (1 - 1e-7 * np.sign(values))
    after = np.minimum(np.searchsorted(_CODES, lowered), len(_CODES) - 1)
    found: NDArray[np.bool_] = np.abs(_CODES[after] - values) <= 1e-7 * np.abs(_CODES[after])
    return found


def _error(codes: list[Code]) -> EigenaxisError:
    markers = []
    for code in codes:
        scoped = [f"{name}={code.value}" for name in code.columns]
        markers += scoped if code.ordinary_in else [code.value]
    told = [
        Phrase(
            "read.code_also_ordinary" if code.ordinary_in else "read.code",
            **vars(code) | {"columns": listing(code.columns, most=40)},
        )
        for code in codes
    ]
    return EigenaxisError(
        "read.missing_codes", codes=in_turn(told), typed=as_typed(markers), markers=repr(markers)
    )


def with_column_markers(part: Part, markers: Sequence[str], strict: bool) -> Part:
    """The part, where a marker such as "q1=99" makes those cells missing."""
    by_column = defaultdict(list)
    for match in filter(None, map(_FOR_ONE_COLUMN.fullmatch, markers)):
        with suppress(*[EigenaxisError] * (not strict)):
            by_column[find_columns([match[1]], part.names)[0]].append(float(match[2]))
    return _Marked(part, by_column) if by_column else part


class _Marked(Wrapper):
    def __init__(self, part: Part, markers: dict[int, list[float]]) -> None:
        super().__init__(part)
        self._markers, self.array = markers, None
        told = [f"{self.names[at]}={value:g}" for at in markers for value in markers[at]]
        self.notes.append(Note("files.column_markers", {"markers": told}))

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        for frame in self._part.batches(labels, numbers):
            for slot, at in enumerate(numbers, len(labels)):
                if at in self._markers:
                    cells = frame.to_series(slot)
                    is_code = cells.cast(pl.Float64).is_in(self._markers[at]).fill_null(False)
                    frame.replace_column(slot, cells.set(is_code, None))
            yield frame
