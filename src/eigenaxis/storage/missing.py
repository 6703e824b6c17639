"""Work on a block that has missing cells, by a kernel or else by plain products."""

from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.floats import EPS32, FLOAT32, FLOAT64, Dtype, Floats, Precision
from eigenaxis.storage.base import Rows, Scratch, Shift, Storage, processor_in
from eigenaxis.storage.dense import Dense
from eigenaxis.storage.device import Device
from eigenaxis.storage.kernels.address import BlockAddress

_GUIDE_ROWS = 16


def known_sums(values: Storage, weights: Floats | None, scratch: Scratch) -> tuple[Floats, Floats]:
    """An origin r, and (4, d): Σw(x − r), Σw(x − r)² and Σw of known cells; the others' count."""
    count, width = values.shape
    # About one of its own values, a constant column has exactly that mean. Sparse sums are exact.
    origin, each = np.zeros(width), np.ones(count) if weights is None else weights
    if values.density is None:
        first = values.take(slice(_GUIDE_ROWS))
        is_plain = type(first) is Dense and first.array.dtype in (FLOAT32, FLOAT64)
        guide = first.array if is_plain else first.to_floats()  # type: ignore[attr-defined]
        origin = np.nan_to_num(np.fmax.reduce(np.ascontiguousarray(guide)).astype(FLOAT64))
    if (memory := values.memory(shift := Shift(origin), scratch)) and memory.fills is None:
        from eigenaxis.storage.kernels import missing_cells

        return origin, missing_cells.known_sums(processor_in(scratch), memory, origin, each)
    rows, columns = values.missing_cells()
    n_missing, weight = np.bincount(columns, minlength=width), each.sum()
    known = (weight - np.bincount(columns, each[rows], width)) * (n_missing < count)
    # Where nearly all the weight is missing, that difference has lost its digits.
    if len(faint := np.flatnonzero((known < 1e-4 * weight) & (n_missing < count))):
        known[faint] = each @ ~np.isnan(values.pick(faint.tolist()).to_floats())
    values = values.with_cells(rows, columns, origin[columns]) if len(rows) else values
    shifted = values.shifted(shift, scratch, own=weights is not None)
    sums = shifted.column_sums(weights)
    weighted = shifted if weights is None else shifted.scale_rows(np.sqrt(weights))
    return origin, np.array([sums, weighted.column_squares(), known, n_missing])


def filled(values: Storage, row: Floats, fits_float32: bool, scratch: Scratch) -> Storage:
    """With this row's value in each missing cell. float32 values stay so if the row fits that."""
    finest = np.min(values.precision)
    dtype = FLOAT32 if fits_float32 and finest >= EPS32 else FLOAT64
    is_at_hand = type(values) is Dense and values.array.dtype == dtype
    if is_at_hand and values.memory(Shift(row), scratch):
        return _FilledAsRead.of(values, row.astype(dtype), scratch)  # type: ignore[arg-type]
    return _filled_copy(values, row, dtype, scratch)


def _filled_copy(values: Storage, row: Floats, dtype: Dtype, scratch: Scratch) -> Storage:
    is_host_floats = np.min(values.precision) > 0 and not isinstance(values, Device)
    if is_host_floats and (memory := values.memory(Shift(row), scratch)) and memory.fills is None:
        from eigenaxis.storage.kernels import missing_cells

        return Dense(missing_cells.filled(processor_in(scratch), memory, row, dtype))
    rows, columns = values.missing_cells()
    return values.with_cells(rows, columns, row[columns].astype(dtype)) if len(rows) else values


class _FilledAsRead(Dense):
    """Kernels fill the cells as they read them. For any other use, `array` is a filled copy."""

    _given: Dense
    _row: Floats
    _scratch: Scratch

    @classmethod
    def of(cls, given: Dense, row: Floats, scratch: Scratch) -> "_FilledAsRead":
        made = cls.__new__(cls)
        made.shape, made._given, made._row, made._scratch = given.shape, given, row, scratch
        return made

    @cached_property
    def array(self) -> Any:
        copy: Any = _filled_copy(self._given, self._row, self._row.dtype, self._scratch)
        return copy.array

    @property
    def _stored(self) -> Dense:
        """What `Dense` makes from the copy, such as its transpose, has only that."""
        return Dense(self.array) if "array" in vars(self) else self._given

    @property
    def precision(self) -> Precision:
        return self._stored.precision

    @property
    def is_by_column(self) -> bool:
        return self._stored.is_by_column

    def take(self, rows: Rows) -> Any:
        if "array" in vars(self):
            return self._stored.take(rows)
        return self.of(self._given.take(rows), self._row, self._scratch)

    def _memory(self) -> BlockAddress | None:
        memory = self._stored._memory()
        return memory if "array" in vars(self) else memory and memory._replace(fills=self._row)
