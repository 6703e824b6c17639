"""The few products that all block arithmetic is made of, each arranged for speed.

They take a dense, sparse or device matrix whose dtype is the one to compute in.
"""

from collections.abc import Callable
from functools import cache, lru_cache, reduce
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
    is_on_device,
    is_sparse,
    namespace,
    sparse_transpose,
    take_rows,
    with_entries,
)
from eigenaxis.sources.threads import has_small_kernel

# Where BLAS has a kernel for small matrices, it takes those of up to this many products. It skips
# the packing that dominates thin products, so a block is handed over as a stack of such tiles.
_SMALL_PRODUCTS = 1_000_000
_FEWEST_TILE_ROWS = 16
# A device takes long blocks, and may add their terms one by one. Tiles keep those sums short.
_DEVICE_TILE_ROWS = 1024
_WORTH_ARRANGING_CELLS = 1 << 14
_ALWAYS_TILED_COLUMNS = 12
STRIP_COLUMNS = 32
_WORTH_FOLDING_CELLS = 1 << 12
SPARSE_RUN_ROWS = 8192
"""SciPy adds terms one by one, and where they repeat, each sum rounds the same way. So sparse rows
are summed in runs of this many."""
_TERMS_PER_ROUNDING = 32
_LEADING_BITS = -(1 << 26)
_LONGEST_TILE = 2048
_MOST_FLOAT32_TERMS = 128
_LONG_ROW = 512
# From this length on, a call of BLAS for each row or column beats one pass over them all.
_WORTH_A_DOT = 32
_MOST_KEPT_ONES = 1 << 18


def _fold(values: Matrix) -> int:
    """How many short rows to treat as one, so that NumPy's inner loop is long."""
    if type(values) is not np.ndarray or values.size < _WORTH_FOLDING_CELLS:
        return 1
    width = values.shape[1]
    if width >= _LONG_ROW or not values.flags.c_contiguous:
        return 1
    is_short = width <= STRIP_COLUMNS or values.size >= _WORTH_ARRANGING_CELLS
    return 1 << (_LONG_ROW // width).bit_length() if is_short else 1


def _folded_sums(values: Floats, sums_of: Callable[[Floats], Floats]) -> Floats:
    """Sums down the columns, from a function that is slow on short rows."""
    if (rows := _fold(values)) == 1:
        return sums_of(values)
    count, width = values.shape
    whole = count - count % rows
    folded = sums_of(values[:whole].reshape(-1, rows * width)).reshape(rows, width)
    total: Floats = _ones(rows, FLOAT64) @ folded
    return total if whole == count else total + sums_of(values[whole:])


@lru_cache
def tile_rows(width: int, products_per_cell: int) -> int:
    """Rows to a tile for the small kernel; 0 if tiles would not help."""
    fitting = _SMALL_PRODUCTS // (width * products_per_cell or 1)
    if fitting < _FEWEST_TILE_ROWS or not (width <= _ALWAYS_TILED_COLUMNS or has_small_kernel()):
        return 0
    return min(1 << (fitting.bit_length() - 1), TILE_ROWS)


def _fitting_tile_rows(values: Matrix, products_per_cell: int) -> int:
    if type(values) is not np.ndarray or values.size < _WORTH_ARRANGING_CELLS:
        return 0
    if values.shape[1] > STRIP_COLUMNS and is_by_column(values):
        return 0
    return tile_rows(values.shape[1], products_per_cell)


def tile_rows_for(values: Matrix, products_per_cell: int) -> int:
    """As `tile_rows`, and 0 also if this block does not divide into tiles."""
    rows = _fitting_tile_rows(values, products_per_cell)
    return rows if rows and len(values) % rows == 0 else 0


def _ones(count: int, dtype: np.dtype[Any]) -> Floats:
    if count > _MOST_KEPT_ONES:
        return np.ones(count, dtype)
    return _kept_ones(4096 if count <= 4096 else _MOST_KEPT_ONES, dtype)[:count]


@cache
def _kept_ones(count: int, dtype: np.dtype[Any]) -> Floats:
    return np.ones(count, dtype)


def tiled(values: Floats, rows: int) -> Floats:
    """A view of the rows as a stack of tiles."""
    return values.reshape(-1, rows, values.shape[1])


def sum_of_tiles(products: Floats, in_float64: bool = False) -> Floats:
    """The sum of a stack of matrices."""
    flat = products.reshape(len(products), -1)
    if in_float64 or len(products) > _MOST_FLOAT32_TERMS:
        flat = flat.astype(FLOAT64, copy=False)
    total: Floats = _ones(len(flat), flat.dtype) @ flat
    return total.reshape(products.shape[1:])


def times(values: Matrix, matrix: Matrix, out: Floats | None = None) -> Matrix:
    """``values @ matrix``, which is put in `out` if BLAS can write there."""
    if type(values) is not np.ndarray:
        return values @ matrix
    if out is not None and (out.dtype != values.dtype or out.itemsize not in out.strides):
        out = None
    if values.size >= _WORTH_ARRANGING_CELLS and is_by_column(values if out is None else out):
        product = np.matmul(matrix.T, values.T, out=None if out is None else out.T).T
    elif (rows := _fitting_tile_rows(values, matrix.shape[1])) and len(values) > rows:
        product = np.empty((len(values), matrix.shape[1]), values.dtype) if out is None else out
        whole = len(values) - len(values) % rows
        np.matmul(tiled(values[:whole], rows), matrix, out=tiled(product[:whole], rows))
        if whole < len(values):
            np.matmul(values[whole:], matrix, out=product[whole:])
    else:
        product = np.matmul(values, matrix, out=out)
    return product if out is None else out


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
    if is_on_device(values) and len(values) > _DEVICE_TILE_ROWS:
        whole = len(values) - len(values) % _DEVICE_TILE_ROWS
        tiles = tiled(left[:whole], _DEVICE_TILE_ROWS), tiled(values[:whole], _DEVICE_TILE_ROWS)
        xp = namespace(values)
        total = xp.sum(xp.matrix_transpose(tiles[0]) @ tiles[1], axis=0, dtype=xp.float64)
        return total + left[whole:].T @ values[whole:]
    return _summed_by_tiles(left, values, _fitting_tile_rows(values, left.shape[1]))


def _summed_by_tiles(left: Matrix, values: Matrix, rows: int) -> Matrix:
    if not rows or len(values) < rows:
        return left.T @ values
    whole = len(values) - len(values) % rows
    total = sum_of_tiles(tiled(left[:whole], rows).mT @ tiled(values[:whole], rows))
    return total if whole == len(values) else total + left[whole:].T @ values[whole:]


def inner_products(left: Floats, right: Floats) -> Floats:
    """``left @ right.T``, for a few long rows on each side."""
    if not (whole := _tiled_length(len(left) * len(right), left.shape[1]))[0]:
        return left @ right.T
    products: Floats = np.add.reduce(_runs(left, *whole) @ _runs(right, *whole).mT)
    products += left[:, whole[0] :] @ right[:, whole[0] :].T
    return products


def mixed_rows(mixes: Floats, rows: Floats) -> Floats:
    """``mixes @ rows``, for a few long rows."""
    if not (whole := _tiled_length(mixes.size, rows.shape[1]))[0]:
        return mixes @ rows
    out = np.empty((len(mixes), rows.shape[1]))
    np.matmul(mixes, _runs(rows, *whole), out=_runs(out, *whole))
    np.matmul(mixes, rows[:, whole[0] :], out=out[:, whole[0] :])
    return out


def _tiled_length(products_per_column: int, length: int) -> tuple[int, int]:
    """How much of this length to hand over in tiles, and the length of each."""
    if products_per_column * length <= _SMALL_PRODUCTS or not has_small_kernel():
        return 0, 0
    tile = min(_SMALL_PRODUCTS // products_per_column // 64 * 64, _LONGEST_TILE)
    return (length - length % tile, tile) if tile >= TILE_ROWS else (0, 0)


def _runs(rows: Floats, length: int, tile: int) -> Floats:
    return rows[:, :length].reshape(len(rows), -1, tile).swapaxes(0, 1)


def column_sums(values: Matrix, factors: Floats | None, dtype: np.dtype[Any]) -> Matrix:
    """The sum of the rows, each times its factor."""
    if factors is None and type(values) is np.ndarray:
        return _folded_sums(values, lambda part: _ones(len(part), dtype) @ part)
    column = _ones(values.shape[0], dtype) if factors is None else factors.astype(dtype, copy=False)
    if type(values) is np.ndarray:
        # Tiles keep the sums short, so that repeated terms do not make them drift.
        return _summed_by_tiles(column[:, None], values, TILE_ROWS)[0]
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
    return np.square(values) @ _ones(width, values.dtype)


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
