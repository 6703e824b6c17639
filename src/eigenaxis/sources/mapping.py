"""Applying a function to rows of any kind, with a short way through for a row or a few."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.sources.base import RowFunction, Source, run_kernel
from eigenaxis.sources.blocks import Block, DataError, Step
from eigenaxis.sources.checks import as_matrix, is_number
from eigenaxis.sources.matrices import (
    Matrix,
    float_type_for,
    incomplete_rows,
    is_on_device,
    precision_of,
    to_host,
)
from eigenaxis.sources.opening import open_rows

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
    if is_one_row(rows, n_columns):
        return map_rows(as_matrix(rows).T, names, n_columns, function, steps, out)[0]
    is_few = type(rows) is np.ndarray and 0 < rows.size <= _FEW_CELLS and not steps and out is None
    if not (is_few and rows.shape[1:] == (n_columns,) and rows.dtype.kind in "fiub"):
        return open_stepped(rows, names, n_columns, steps).map(function, out)
    precision = precision_of(rows)
    try:
        result = run_kernel(function.compute, Block(rows, None, range(len(rows)), precision, {}))
    except DataError as error:
        raise error.worded(names, "row {}".format) from None
    return result.astype(float_type_for(precision), copy=False)


def open_stepped(
    rows: Any, names: Sequence[str] | None, n_columns: int, steps: Sequence[Step]
) -> Source:
    """Rows to be scored, with the steps that come before the arithmetic."""
    source = open_rows(rows, names, n_columns)
    for step in steps:
        source = source.with_step(step)
    return source


def is_one_row(rows: Any, n_columns: int) -> bool:
    if isinstance(rows, np.ndarray) or is_on_device(rows):
        is_flat = rows.ndim == 1
    else:
        is_flat = isinstance(rows, list | tuple) and bool(rows) and _is_cell(rows[0])
    # With one column, a longer flat sequence can only be that column.
    return is_flat and (n_columns > 1 or len(rows) == 1)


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
