"""The few products that all block arithmetic is made of, each arranged for speed.

They take a dense, sparse or device matrix whose dtype is the one to compute in.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from eigenaxis.sources.blocks import TILE_ROWS
from eigenaxis.sources.matrices import (
    FLOAT32,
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
    to_host,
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
_STRIP_COLUMNS = 32
_MOST_STRIPPED_COLUMNS = 256
_MOST_FLOAT32_TERMS = 128
_LONG_ROW = 512
# From this length on, a call of BLAS for each row or column beats one pass over them all.
_WORTH_A_DOT = 32
_FLOAT32_INTEGERS = 1 << 24
# A sparse product costs about this many times as much as a dense one.
SPARSE_PRODUCT_COST = 400
_ONES = {dtype: np.ones(4096, dtype) for dtype in (FLOAT32, FLOAT64)}


def fold(values: Matrix) -> int:
    """How many short rows to treat as one, so that NumPy's inner loop is long."""
    if type(values) is not np.ndarray or values.size < _WORTH_ARRANGING_CELLS:
        return 1
    count, width = values.shape
    if width >= _LONG_ROW or not values.flags.c_contiguous:
        return 1
    wanted = 1 << (_LONG_ROW // width).bit_length()
    return int(min(wanted, count & -count))


@lru_cache
def tile_rows(width: int, products_per_cell: int) -> int:
    """Rows to a tile for the small kernel; 0 if tiles would not help."""
    fitting = _SMALL_PRODUCTS // (width * products_per_cell or 1)
    if fitting < _FEWEST_TILE_ROWS or not (width <= _ALWAYS_TILED_COLUMNS or has_small_kernel()):
        return 0
    return min(1 << (fitting.bit_length() - 1), TILE_ROWS)


def _tile_rows_for(values: Matrix, products_per_cell: int) -> int:
    if type(values) is not np.ndarray or values.size < _WORTH_ARRANGING_CELLS:
        return 0
    if values.shape[1] > _STRIP_COLUMNS and is_by_column(values):
        return 0
    rows = tile_rows(values.shape[1], products_per_cell)
    return rows if rows and len(values) % rows == 0 else 0


def _ones(count: int, dtype: np.dtype[Any]) -> Floats:
    ones = _ONES[dtype]
    return ones[:count] if count <= len(ones) else np.ones(count, dtype)


def _tiled(values: Floats, rows: int) -> Floats:
    return values.reshape(-1, rows, values.shape[1])


def _sum_of_tiles(products: Floats) -> Floats:
    flat = products.reshape(len(products), -1)
    total: Floats
    if len(products) > _MOST_FLOAT32_TERMS and products.dtype == FLOAT32:
        total = np.add.reduce(flat, dtype=FLOAT64)
    else:
        total = _ones(len(products), products.dtype) @ flat
    return total.reshape(products.shape[1:])


def times(values: Matrix, matrix: Matrix, out: Floats | None = None) -> Matrix:
    """``values @ matrix``, which is put in `out` if BLAS can write there."""
    if type(values) is not np.ndarray:
        return values @ matrix
    if out is not None and (out.dtype != values.dtype or out.itemsize not in out.strides):
        out = None
    if values.size >= _WORTH_ARRANGING_CELLS and is_by_column(values if out is None else out):
        product = np.matmul(matrix.T, values.T, out=None if out is None else out.T).T
    elif rows := _tile_rows_for(values, matrix.shape[1]):
        tiles = np.matmul(
            _tiled(values, rows), matrix, out=None if out is None else _tiled(out, rows)
        )
        product = tiles.reshape(len(values), -1)
    else:
        product = np.matmul(values, matrix, out=out)
    return product if out is None else out


def transposed_times(left: Matrix, values: Matrix) -> Matrix:
    """``left.T @ values``, for a dense `left` with few columns."""
    if is_sparse(values):
        return (sparse_transpose(values) @ left).T
    if is_on_device(values) and len(values) > _DEVICE_TILE_ROWS:
        whole = len(values) - len(values) % _DEVICE_TILE_ROWS
        tiles = _tiled(left[:whole], _DEVICE_TILE_ROWS), _tiled(values[:whole], _DEVICE_TILE_ROWS)
        xp = namespace(values)
        total = xp.sum(xp.matrix_transpose(tiles[0]) @ tiles[1], axis=0, dtype=xp.float64)
        return total + left[whole:].T @ values[whole:]
    if rows := _tile_rows_for(values, left.shape[1]):
        return _sum_of_tiles(_tiled(left, rows).mT @ _tiled(values, rows))
    return left.T @ values


def column_sums(values: Matrix, factors: Floats | None, dtype: np.dtype[Any]) -> Matrix:
    """The sum of the rows, each times its factor."""
    count, width = values.shape
    if factors is not None or (rows := fold(values)) == 1:
        column = _ones(count, dtype) if factors is None else factors.astype(dtype, copy=False)
        if type(values) is np.ndarray:
            return column @ values
        return transposed_times(beside(values, column[:, None]), values)[0]
    partial_sums = _ones(count // rows, dtype) @ values.reshape(-1, rows * width)
    return np.add.reduce(partial_sums.reshape(rows, width), dtype=FLOAT64)


def _column_squares(values: Matrix) -> Matrix:
    """The sum of squares of each column."""
    if is_sparse(values):
        return np.bincount(values.indices, np.square(values.data), values.shape[1])
    if type(values) is not np.ndarray:
        return column_sums(values * values, None, dtype_of(values))
    if len(values) >= _WORTH_A_DOT and is_by_column(values):
        return np.vecdot(values.T, values.T)
    rows = fold(values)
    folded = values.reshape(-1, rows * values.shape[1]) if rows > 1 else values
    return np.add.reduce(np.einsum("ij,ij->j", folded, folded).reshape(rows, -1), dtype=FLOAT64)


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
    if (rows := fold(values)) > 1 and out.flags.c_contiguous:
        row = row[None, :].repeat(rows, axis=0).ravel()
        values, out = values.reshape(-1, len(row)), out.reshape(-1, len(row))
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


class Squares:
    """The running total of each column's squares, in float64."""

    def __init__(self) -> None:
        self._total: Matrix | None = None

    def add(self, values: Matrix) -> None:
        """Add one block."""
        self._total = add_to(self._total, _column_squares(values))

    def total(self) -> Floats:
        """The sums, on the host."""
        return to_host(self._total)

    diagonal = total


class CrossProducts:
    """The running total of ``values.T @ values``, in float64."""

    def __init__(self) -> None:
        self._total: Matrix | None = None
        self._is_lower_only = False
        self._exact_rows = 2048

    def add(self, values: Matrix) -> None:
        """Add one block."""
        width = values.shape[1]
        if is_sparse(values):
            self._add_sparse(values)
        elif 1 < width <= _MOST_STRIPPED_COLUMNS and (
            rows := _tile_rows_for(values, min(width, _STRIP_COLUMNS))
        ):
            self._add_strips(values, rows)
        elif is_on_device(values):
            self._total = add_to(self._total, transposed_times(values, values))
        else:
            self._total = add_to(self._total, values.T @ values)

    def add_integers(self, values: Floats) -> None:
        """Add float32 whole numbers exactly, in pieces whose sums stay within its 24 bits."""
        start = 0
        while start < len(values):
            piece = values[start : start + self._exact_rows]
            products = piece.T @ piece
            # No partial sum can exceed the largest sum of squares.
            if products.diagonal().max() >= _FLOAT32_INTEGERS:
                self._exact_rows = len(piece) // 2
                continue
            self._total = add_to(self._total, products)
            start += len(piece)

    def _add_sparse(self, values: Matrix) -> None:
        count, width = values.shape
        sparse_products = np.square(np.diff(values.indptr), dtype=FLOAT64).sum()
        if SPARSE_PRODUCT_COST * sparse_products < count * width * width:
            self._total = add_to(self._total, (values.T @ values).toarray())
            return
        size = max(1024, (1 << 18) // width // 256 * 256)
        for start in range(0, count, size):
            self.add(values[start : start + size].toarray())

    def _add_strips(self, values: Floats, rows: int) -> None:
        """The lower triangle. No strip is square, or NumPy would call the slower ``syrk``."""
        width = values.shape[1]
        if self._total is None:
            self._total = np.zeros((width, width))
        self._is_lower_only = True
        tiles = _tiled(values, rows)
        for start in range(0, width - 1, _STRIP_COLUMNS):
            stop = min(start + _STRIP_COLUMNS, width - 1)
            strip = tiles[:, :, start:].mT @ tiles[:, :, start:stop]
            self._total[start:, start:stop] += _sum_of_tiles(strip)
        last = tiles[:, :, -1]
        self._total[-1, -1] += np.add.reduce(np.vecdot(last, last), dtype=FLOAT64)

    def diagonal(self) -> Floats:
        """The sums of squares so far, on the host."""
        total: Matrix = self._total
        return to_host(total.diagonal())

    def total(self) -> Floats:
        """The symmetric sum, on the host."""
        total = to_host(self._total)
        if self._is_lower_only:
            return np.where(np.tri(len(total), dtype=bool), total, total.T)
        return total
