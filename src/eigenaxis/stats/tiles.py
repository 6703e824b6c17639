"""Handing a thin product to BLAS as a stack of small ones.

Where BLAS has a kernel for small matrices, it skips the packing that dominates thin products.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from eigenaxis.sources.blocks import TILE_ROWS
from eigenaxis.sources.matrices import FLOAT64, Floats, Matrix, is_by_column
from eigenaxis.sources.threads import has_small_kernel

WORTH_ARRANGING_CELLS = 1 << 14
STRIP_COLUMNS = 32
# The most that the small kernel takes.
_SMALL_PRODUCTS = 1_000_000
_FEWEST_TILE_ROWS = 16
_ALWAYS_TILED_COLUMNS = 12
_MOST_FLOAT32_TERMS = 128
_MOST_KEPT_ONES = 1 << 18
_SHORTEST_TILE, _LONGEST_TILE = 64, 1024
# With more than this on every side, packing pays for itself.
_THIN = 64
_LONG_ROW_BYTES = 1 << 14


def ones(count: int, dtype: np.dtype[Any]) -> Floats:
    """A vector to sum by. It must not be written to."""
    if count > _MOST_KEPT_ONES:
        return np.ones(count, dtype)
    return _kept_ones(4096 if count <= 4096 else _MOST_KEPT_ONES, dtype)[:count]


@cache
def _kept_ones(count: int, dtype: np.dtype[Any]) -> Floats:
    return np.ones(count, dtype)


def tiled(values: Floats, rows: int) -> Floats:
    """A view of the rows as a stack of tiles, without any that are left over."""
    return values[: len(values) - len(values) % rows].reshape(-1, rows, values.shape[1])


def sum_of_tiles(products: Floats, in_float64: bool = False) -> Floats:
    """The sum of a stack of matrices."""
    flat = products.reshape(len(products), -1)
    if in_float64 or len(products) > _MOST_FLOAT32_TERMS:
        flat = flat.astype(FLOAT64, copy=False)
    total: Floats = ones(len(flat), flat.dtype) @ flat
    return total.reshape(products.shape[1:])


@lru_cache
def tile_rows(width: int, products_per_cell: int) -> int:
    """Rows of data to a tile; 0 if such tiles would not help."""
    fitting = _SMALL_PRODUCTS // (width * products_per_cell or 1)
    if fitting < _SHORTEST_TILE or not (width <= _ALWAYS_TILED_COLUMNS or has_small_kernel()):
        return 0
    return min(1 << (fitting.bit_length() - 1), TILE_ROWS)


def tile_rows_for(values: Matrix, products_per_cell: int) -> int:
    """As `tile_rows`, and 0 also if this block is too small or lies the wrong way."""
    if type(values) is not np.ndarray or values.size < WORTH_ARRANGING_CELLS:
        return 0
    if values.shape[1] > STRIP_COLUMNS and is_by_column(values):
        return 0
    rows = tile_rows(values.shape[1], products_per_cell)
    return rows if len(values) >= rows else 0


def block_rows_for(row_bytes: int, products_per_cell: int) -> int:
    """The fewest rows to multiply at once. Packing takes long blocks to pay for itself."""
    if products_per_cell > _THIN // 2 or not has_small_kernel():
        return 2 * TILE_ROWS
    return TILE_ROWS if row_bytes <= _LONG_ROW_BYTES else TILE_ROWS // 2


def by_rows(left: Floats, right: Floats, out: Floats | None, tile: int) -> Floats:
    """``left @ right``, for so many of the left's rows at a time."""
    out = np.empty((len(left), right.shape[1]), left.dtype) if out is None else out
    np.matmul(tiled(left, tile), right, out=tiled(out, tile))
    if rest := len(left) % tile:
        np.matmul(left[-rest:], right, out=out[-rest:])
    return out


def by_terms(left: Floats, right: Floats, tile: int) -> Floats:
    """``left @ right``, summing so many terms at a time. It may come in float64."""
    if len(right) < tile:
        return left @ right
    total = sum_of_tiles(tiled(left.T, tile).mT @ tiled(right, tile))
    if rest := len(right) % tile:
        total += left[:, -rest:] @ right[-rest:]
    return total


def thin_product(left: Floats, right: Floats, out: Floats | None = None) -> Floats:
    """``left @ right``, in tiles along its longest side if that helps."""
    count, terms = left.shape
    width = right.shape[1]
    thinnest, middle, longest = sorted((count, terms, width))
    is_large = count * terms * width > _SMALL_PRODUCTS
    tile = min(_SMALL_PRODUCTS // (thinnest * middle) // 16 * 16, _LONGEST_TILE) if is_large else 0
    shortest = _FEWEST_TILE_ROWS if longest == count else _SHORTEST_TILE
    if width > count > terms:
        shortest = TILE_ROWS  # Most of the work is writing, which short pieces of rows slow down.
    if tile < shortest or not 1 < thinnest <= _THIN or not has_small_kernel():
        return np.matmul(left, right, out=out)
    out = np.empty((count, width), left.dtype) if out is None else out
    if longest == count:
        by_rows(left, right, out, tile)
    elif longest == terms:
        out[...] = by_terms(left, right, tile)
    else:
        np.matmul(left, tiled(right.T, tile).mT, out=tiled(out.T, tile).mT)
        if rest := width % tile:
            np.matmul(left, right[:, -rest:], out=out[:, -rest:])
    return out
