"""Applying a function to rows of any kind, with a short way through for a row or a few."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.sources.base import RowFunction, Source, run_kernel, store
from eigenaxis.sources.batches import as_one_row
from eigenaxis.sources.blocks import Block, DataError, Step
from eigenaxis.sources.checks import as_if_canonical, is_number, picked_positions
from eigenaxis.sources.matrices import (
    Matrix,
    float_type_for,
    incomplete_rows,
    is_on_device,
    is_sparse,
    precision_of,
    to_host,
)
from eigenaxis.sources.opening import is_dask, open_rows

_FEW_CELLS = 1 << 13
_TOO_LARGE = "The values at {row} are too large to compute with. Check their units."


def map_rows(
    rows: Any,
    names: Sequence[str] | None,
    n_columns: int,
    function: RowFunction,
    steps: Sequence[Step] = (),
    out: Matrix | None = None,
) -> Any:
    """The function's result for each row. One flat row gives one flat result."""
    if getattr(rows, "ndim", 1) == 1 and is_one_row(rows, n_columns, names):
        place = None if out is None else out[None]
        result = map_rows(as_one_row(rows), names, n_columns, function, steps, place)
        return getattr(result, "iloc", result)[0] if out is None else out
    if function.is_linear and not steps and is_sparse(rows):
        rows = as_if_canonical(rows)
    is_few = type(rows) is np.ndarray and 0 < rows.size <= _FEW_CELLS and not steps and out is None
    is_plain = is_few and rows.shape[1:] == (n_columns,) and rows.dtype.kind in "fiub"
    if not is_plain or picked_positions(names):
        return open_stepped(rows, names, n_columns, steps).map(function, out)
    precision = precision_of(rows)
    try:
        result = run_kernel(function.compute, Block(rows, None, range(len(rows)), precision, {}))
    except DataError as error:
        raise error.worded(names, "row {}".format) from None
    if result.dtype == (dtype := float_type_for(precision)):
        return result
    store(narrowed := np.empty(result.shape, dtype), result)
    return narrowed


def open_stepped(
    rows: Any, names: Sequence[str] | None, n_columns: int, steps: Sequence[Step]
) -> Source:
    """Rows to be scored, with the steps that come before the arithmetic."""
    source = open_rows(rows, names, n_columns)
    for step in steps:
        source = source.with_step(step)
    return source


def is_one_row(rows: Any, n_columns: int, names: Sequence[str] | None = None) -> bool:
    """Whether this is one flat row, and not a table or a lone column."""
    if hasattr(rows, "iloc") and not is_dask(rows):
        is_flat = rows.ndim == 1 and (n_columns > 1 or list(names or ()) == list(rows.index))
    elif isinstance(rows, np.ndarray) or is_on_device(rows) or is_sparse(rows):
        is_flat = rows.ndim == 1
    else:
        is_flat = isinstance(rows, list | tuple) and bool(rows) and _is_cell(rows[0])
    # With one column, a longer flat sequence can only be that column.
    return is_flat and (n_columns > 1 or np.shape(rows) == (1,))


def _is_cell(value: object) -> bool:
    return value is None or is_number(value)


def require_finite_result(block: Block, witness: Matrix, allow_missing: bool = False) -> None:
    """Name the bad cell, if the witness, a result in which every cell takes part, shows one."""
    if abs(witness.sum()) < np.inf:
        return
    block.require_finite(allow_missing)
    overflowed = to_host(abs(witness).reshape(len(block.rows), -1).sum(1) < np.inf) == 0
    overflowed &= ~incomplete_rows(block.values)
    if overflowed.any():
        raise DataError(_TOO_LARGE, int(block.rows[int(np.argmax(overflowed))]))
