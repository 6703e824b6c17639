"""The few products that all block arithmetic is made of, each arranged for speed.

They take a dense, sparse or device matrix whose dtype is the one to compute in.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from eigenaxis.sources.blocks import TILE_ROWS
from eigenaxis.sources.matrices import (
    FLOAT64,
    Floats,
    Matrix,
    beside,
    cast,
    dtype_of,
    is_by_column,
    is_sparse,
    namespace,
    sparse_transpose,
    take_rows,
    with_entries,
)
from eigenaxis.stats.tiles import (
    STRIP_COLUMNS,
    WORTH_ARRANGING_CELLS,
    by_rows,
    by_terms,
    ones,
    thin_product,
    tile_rows_for,
    tiled,
)

# A device takes long blocks, and may add their terms one by one. Tiles keep those sums short.
_DEVICE_TILE_ROWS = 1024
_WORTH_FOLDING_CELLS = 1 << 12
SPARSE_RUN_ROWS = 8192
"""SciPy adds terms one by one, and where they repeat, each sum rounds the same way. So sparse rows
are summed in runs of this many."""
_TERMS_PER_ROUNDING = 32
# Keeps 27 of a float64's 53 bits, which leaves room to add millions exactly.
_LEADING_BITS = -(1 << 26)
_LONG_ROW = 512
# From this length on, a call of BLAS for each row or column beats one pass over them all.
_WORTH_A_DOT = 32


def _fold(values: Matrix) -> int:
    """How many short rows to treat as one, so that NumPy's inner loop is long."""
    if type(values) is not np.ndarray or values.size < _WORTH_FOLDING_CELLS:
        return 1
    width = values.shape[1]
    if width >= _LONG_ROW or not values.flags.c_contiguous:
        return 1
    is_short = width <= STRIP_COLUMNS or values.size >= WORTH_ARRANGING_CELLS
    return 1 << (_LONG_ROW // width).bit_length() if is_short else 1


def _folded_sums(values: Floats, sums_of: Callable[[Floats], Floats]) -> Floats:
    """Sums down the columns, from a function that is slow on short rows."""
    if (rows := _fold(values)) == 1:
        return sums_of(values)
    count, width = values.shape
    whole = count - count % rows
    folded = sums_of(values[:whole].reshape(-1, rows * width)).reshape(rows, width)
    total: Floats = ones(rows, FLOAT64) @ folded
    return total if whole == count else total + sums_of(values[whole:])


def times(values: Matrix, matrix: Matrix, out: Floats | None = None) -> Matrix:
    """``values @ matrix``, which is put in `out` if BLAS can write there."""
    if type(values) is not np.ndarray:
        return values @ matrix
    if out is not None and (out.dtype != values.dtype or out.itemsize not in out.strides):
        out = None
    if values.size >= WORTH_ARRANGING_CELLS and is_by_column(values if out is None else out):
        product = thin_product(matrix.T, values.T, None if out is None else out.T).T
        return product if out is None else out
    if max(values.size, len(values) * matrix.shape[1]) < WORTH_ARRANGING_CELLS:
        return np.matmul(values, matrix, out=out)
    rows = tile_rows_for(values, matrix.shape[1])
    return by_rows(values, matrix, out, rows) if rows else thin_product(values, matrix, out)


def sparse_roundings(terms: int) -> float:
    """How many typical roundings a sum over this many sparse rows may drift by."""
    return max(min(terms, SPARSE_RUN_ROWS) / _TERMS_PER_ROUNDING, 1.0)


def _sparse_transposed_times(left: Floats, values: Matrix) -> Matrix:
    count, width = values.shape
    # Each run also costs adding its result, so it needs a few entries for each column.
    size = max(SPARSE_RUN_ROWS, 2 * count * width // (values.nnz + 1))
    if count <= size or values.format != "csr":
        return (sparse_transpose(values) @ left).T
    runs = (slice(start, start + size) for start in range(0, count, size))
    terms = (sparse_transpose(take_rows(values, run)) @ left[run] for run in runs)
    total: Matrix = reduce(add_to, terms, None)
    return total.T


def transposed_times(left: Matrix, values: Matrix) -> Matrix:
    """``left.T @ values``, for a dense `left` with few columns."""
    if is_sparse(values):
        return _sparse_transposed_times(left, values)
    if type(values) is np.ndarray:
        rows = tile_rows_for(values, left.shape[1])
        return by_terms(left.T, values, rows) if rows else thin_product(left.T, values)
    if len(values) <= _DEVICE_TILE_ROWS:
        return left.T @ values
    whole, xp = len(values) - len(values) % _DEVICE_TILE_ROWS, namespace(values)
    tiles = tiled(left, _DEVICE_TILE_ROWS), tiled(values, _DEVICE_TILE_ROWS)
    total = xp.sum(xp.matrix_transpose(tiles[0]) @ tiles[1], axis=0, dtype=xp.float64)
    return total + left[whole:].T @ values[whole:]


def column_sums(values: Matrix, factors: Floats | None, dtype: np.dtype[Any]) -> Matrix:
    """The sum of the rows, each times its factor."""
    if factors is None and type(values) is np.ndarray:
        return _folded_sums(values, lambda part: ones(len(part), dtype) @ part)
    column = ones(values.shape[0], dtype) if factors is None else factors.astype(dtype, copy=False)
    if type(values) is np.ndarray:
        # Tiles keep the sums short, so that repeated terms do not make them drift.
        return by_terms(column[None], values, TILE_ROWS)[0]
    return transposed_times(beside(values, column[:, None]), values)[0]


def sparse_column_sums(values: Matrix, factors: Floats | None) -> Floats:
    """As `column_sums`, with no drift: the entries' leading bits add up exactly by themselves."""
    values = cast(values, FLOAT64) if factors is None else scale_rows(values, factors, FLOAT64)
    leading = (np.ascontiguousarray(values.data).view(np.int64) & _LEADING_BITS).view(FLOAT64)
    sums: Floats = column_sums(with_entries(values, leading), None, FLOAT64)
    if np.array_equal(leading, values.data):
        return sums
    sums += column_sums(with_entries(values, values.data - leading), None, FLOAT64)
    return sums


def column_squares(values: Matrix) -> Matrix:
    """The sum of squares of each column."""
    if is_sparse(values):
        return column_sums(with_entries(values, np.square(values.data)), None, values.dtype)
    if type(values) is not np.ndarray:
        return column_sums(values * values, None, dtype_of(values))
    if len(values) >= _WORTH_A_DOT and is_by_column(values):
        return np.vecdot(values.T, values.T)
    return _folded_sums(values, lambda part: np.einsum("ij,ij->j", part, part))


def row_squares(values: Matrix, factors: Floats | None = None, dtype: Any = None) -> Matrix:
    """The sum of squares of each row, with each column's square times its factor."""
    if is_sparse(values):
        return with_entries(values, np.square(values.data)) @ (
            np.ones(values.shape[1]) if factors is None else factors
        )
    if factors is not None:
        return (values * values) @ beside(values, factors, dtype)
    if type(values) is not np.ndarray:
        return namespace(values).sum(values * values, axis=1)
    if is_by_column(values):
        return np.einsum("ij,ij->i", values, values)
    if (width := values.shape[1]) >= _WORTH_A_DOT:
        return np.vecdot(values, values)
    return np.square(values) @ ones(width, values.dtype)


def subtract_row(values: Matrix, row: Matrix, out: Matrix) -> None:
    """``out = values - row`` for dense matrices."""
    if not isinstance(values, np.ndarray):
        namespace(values).subtract(values, row, out=out)
        return
    if (rows := _fold(values)) > 1 and out.flags.c_contiguous:
        whole, long_row = len(values) - len(values) % rows, row[None].repeat(rows, axis=0).ravel()
        folded = values[:whole].reshape(-1, len(long_row))
        np.subtract(folded, long_row, out=out[:whole].reshape(folded.shape), casting="unsafe")
        if whole == len(values):
            return
        values, out = values[whole:], out[whole:]
    np.subtract(values, row, out=out, casting="unsafe")


def scale_rows(values: Matrix, factors: Floats, dtype: np.dtype[Any]) -> Matrix:
    """Each row times its factor. Dense values are changed in place."""
    if not is_sparse(values):
        values *= beside(values, factors[:, None], dtype)
        return values
    return with_entries(values, values.data * factors.astype(dtype).repeat(np.diff(values.indptr)))


def add_to(total: Matrix | None, term: Matrix) -> Matrix:
    """Add a dense term to a float64 running total, which None starts."""
    if total is None:
        return cast(term, FLOAT64)
    total += term
    return total
