"""Running totals, in float64, of the products between columns."""

from functools import lru_cache

import numpy as np

from eigenaxis.sources.matrices import (
    FLOAT64,
    Floats,
    Matrix,
    is_on_device,
    is_sparse,
    sparse_transpose,
    take_rows,
    to_host,
)
from eigenaxis.stats.products import (
    SPARSE_RUN_ROWS,
    add_to,
    column_squares,
    sparse_roundings,
    transposed_times,
)
from eigenaxis.stats.tiles import STRIP_COLUMNS, sum_of_tiles, tile_rows_for, tiled

# A sparse product costs about this many times as much as a dense one.
SPARSE_PRODUCT_COST = 400
_SCATTERING_COST = 8
_MOST_STRIPPED_COLUMNS = 256
_FLOAT32_INTEGERS = 1 << 24
_PADDED_MULTIPLE, _PADDING = 128, 16


class Squares:
    """The running total of each column's squares, in float64."""

    def __init__(self) -> None:
        self._total: Matrix | None = None
        self.roundings = 1.0

    def add(self, values: Matrix) -> None:
        """Add one block."""
        self._total = add_to(self._total, column_squares(values))

    def total(self) -> Floats:
        """The sums, on the host."""
        return to_host(self._total)

    diagonal = total


class CrossProducts:
    """The running total of ``values.T @ values``, in float64."""

    def __init__(self) -> None:
        self._total: Matrix | None = None
        self.roundings = 1.0
        """How many typical roundings the sums may be off by."""
        self._is_lower_only = False
        self._exact_rows = 2048
        self._product: Floats | None = None

    def add(self, values: Matrix) -> None:
        """Add one block."""
        if is_sparse(values):
            self._add_sparse(values)
        elif rows := _strip_rows(values):
            self._add_strips(values, rows)
        elif is_on_device(values):
            self._total = add_to(self._total, transposed_times(values, values))
        else:
            self._total = add_to(self._total, self._of_block(values))

    def add_integers(self, values: Floats) -> None:
        """Add float32 whole numbers exactly, in pieces whose sums stay within its 24 bits."""
        if rows := _strip_rows(values):
            # A tile has at most 256 rows, and no byte differs from another by more than 255.
            self._add_strips(values, rows, in_float64=True)
            return
        start = 0
        while start < len(values):
            piece = values[start : start + self._exact_rows]
            products = self._of_block(piece)
            # No partial sum can exceed the largest sum of squares.
            if products.diagonal().max() >= _FLOAT32_INTEGERS:
                self._exact_rows = len(piece) // 2
                continue
            self._total = add_to(self._total, products)
            start += len(piece)

    def _of_block(self, values: Floats) -> Floats:
        """In a reused buffer, unless that has become the total."""
        width = values.shape[1]
        if self._product is None or self._product is self._total:
            # NumPy mirrors a triangle column by column, which crawls if the rows are 2**n apart.
            padding = _PADDING if width % _PADDED_MULTIPLE == 0 else 0
            self._product = np.empty((width, width + padding), values.dtype)[:, :width]
        product: Floats = np.matmul(values.T, values, out=self._product)
        return product

    def _add_sparse(self, values: Matrix) -> None:
        """Rows with few entries are multiplied as they are, and the others made dense."""
        count, width = values.shape
        is_exact = _are_small_integers(values.data)
        if not is_exact:
            self.roundings = max(self.roundings, sparse_roundings(count))
        is_full = SPARSE_PRODUCT_COST * np.square(np.diff(values.indptr), dtype=FLOAT64) > width**2
        if not is_full.all():
            thin = values[~is_full] if is_full.any() else values
            size = count if is_exact else SPARSE_RUN_ROWS
            for start in range(0, thin.shape[0], size):
                self._add_thin(take_rows(thin, slice(start, start + size)))
            values = values[is_full]
        size = max(1024, (1 << 18) // width // 256 * 256)
        for start in range(0, values.shape[0], size):
            self.add(values[start : start + size].toarray())

    def _add_thin(self, values: Matrix) -> None:
        products = sparse_transpose(values).tocsr() @ values
        if self._total is None or _SCATTERING_COST * products.nnz > self._total.size:
            self._total = add_to(self._total, products.toarray())
        else:
            entries = products.tocoo()
            self._total[entries.coords] += entries.data

    def _add_strips(self, values: Floats, rows: int, in_float64: bool = False) -> None:
        """The lower triangle. No strip is square, or NumPy would call the slower ``syrk``."""
        width = values.shape[1]
        if self._total is None:
            self._total = np.zeros((width, width))
        self._is_lower_only = True
        tiles = tiled(values, rows)
        for start in range(0, width - 1, STRIP_COLUMNS):
            stop = min(start + STRIP_COLUMNS, width - 1)
            strip = tiles[:, :, start:].mT @ tiles[:, :, start:stop]
            self._total[start:, start:stop] += sum_of_tiles(strip, in_float64)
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
            return np.where(_lower_triangle(len(total)), total, total.T)
        return total


def _are_small_integers(entries: Floats) -> bool:
    """Whether float64 adds their products exactly, as it does those of counts."""
    return bool(np.array_equal(entries, np.rint(entries)) and entries @ entries < 2.0**53)


def _strip_rows(values: Matrix) -> int:
    width = values.shape[1]
    is_narrow = 1 < width <= _MOST_STRIPPED_COLUMNS
    rows = tile_rows_for(values, min(width, STRIP_COLUMNS)) if is_narrow else 0
    return rows if rows and len(values) % rows == 0 else 0


@lru_cache(maxsize=4)
def _lower_triangle(size: int) -> Floats:
    return np.tri(size, dtype=bool)
