"""Work on a block that has missing cells, by a kernel or else by plain products."""

import numpy as np

from eigenaxis.floats import EPS32, FLOAT32, FLOAT64, Floats
from eigenaxis.storage.base import Scratch, Shift, Storage, processor_in
from eigenaxis.storage.dense import Dense
from eigenaxis.storage.device import Device

_GUIDE_ROWS = 16


def known_sums(values: Storage, weights: Floats | None, scratch: Scratch) -> tuple[Floats, Floats]:
    """An origin r, and (4, d): Σw(x − r), Σw(x − r)² and Σw of known cells; the others' count."""
    count, width = values.shape
    # About one of its own values, a constant column has exactly that mean. Sparse sums are exact.
    origin, each = np.zeros(width), np.ones(count) if weights is None else weights
    if values.density is None:
        origin = np.nan_to_num(
            np.fmax.reduce(np.ascontiguousarray(values.take(slice(_GUIDE_ROWS)).to_floats()))
        )
    if memory := values.memory(shift := Shift(origin), scratch):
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
    is_host_floats = finest > 0 and not isinstance(values, Device)
    if is_host_floats and (memory := values.memory(Shift(row), scratch)):
        from eigenaxis.storage.kernels import missing_cells

        return Dense(missing_cells.filled(processor_in(scratch), memory, row, dtype))
    rows, columns = values.missing_cells()
    return values.with_cells(rows, columns, row[columns].astype(dtype)) if len(rows) else values
