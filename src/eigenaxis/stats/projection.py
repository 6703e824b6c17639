"""Centred rows times a matrix: the one operation behind scores, distances and Krylov passes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eigenaxis.sources.blocks import Block
from eigenaxis.sources.matrices import (
    EPS32,
    EPS64,
    FLOAT32,
    FLOAT64,
    Floats,
    Matrix,
    beside,
    float_type_for,
    has_true_float32,
    is_sparse,
    stored_cells,
)
from eigenaxis.stats.centring import Centre, Shift
from eigenaxis.stats.products import subtract_row, times

# A score may be off by this share of its standard deviation, when computed...
_FLOAT32_ERROR = 3e-5
_UNCENTRED_ERROR = {FLOAT32: 4e-6, FLOAT64: 5e-14}
_FEW_CELLS = 1 << 12


class Product:
    """``(rows - centre) @ matrix`` in one dtype: the origin before, the offset after."""

    def __init__(self, centre: Centre, matrix: Floats, dtype: np.dtype[Any]) -> None:
        self.centre, self.dtype = centre, dtype
        self.shift = Shift(centre.origin, dtype)
        self._matrix = np.ascontiguousarray(matrix, dtype)
        self._bias = (centre.offset @ self._matrix).astype(dtype)

    def of_shifted(self, shifted: Matrix, out: Floats | None = None) -> Matrix:
        """The product, from what `shift` gave. It is put in `out` if BLAS can write there."""
        product = times(shifted, beside(shifted, self._matrix), out)
        subtract_row(product, beside(shifted, self._bias), product)
        return product

    def __call__(self, block: Block, out: Floats | None = None) -> Matrix:
        return self.of_shifted(self.shift(block), out)


def centre_for(
    centre: Centre, std: Floats, dtype: np.dtype[Any], sparse: bool, subtract: bool = True
) -> Centre:
    """Sparse data is shifted only in the columns where the mean outweighs the spread."""
    return centre.for_subtracting(dtype, subtract and (not sparse or np.abs(centre.point) > std))


@dataclass(frozen=True, eq=False)
class Projection:
    """Picks, for each kind of block, the cheapest `Product` that keeps the scores accurate."""

    centre: Centre
    std: Floats
    """Of each column."""
    matrix: Floats
    score_std: Floats
    """Of each column of the result; 0 where no relative accuracy is owed."""
    _products: dict[Any, Product] = field(default_factory=dict)

    def for_block(self, block: Block, centre_fully: bool = False) -> Product:
        """The product to use on this block. `centre_fully` shifts even where scores need not."""
        values = block.values
        is_few = stored_cells(values) <= _FEW_CELLS
        single = not is_few and float_type_for(block.precision) == FLOAT32
        key = (single and has_true_float32(values), is_sparse(values), is_few, centre_fully)
        if key not in self._products:
            self._products[key] = self._choose(*key)
        return self._products[key]

    def __call__(self, block: Block, out: Floats | None = None) -> Matrix:
        return self.for_block(block)(block, out)

    def _choose(self, single: bool, sparse: bool, is_few: bool, centre_fully: bool) -> Product:
        dtype, subtract = FLOAT64, True
        if not is_few:
            if single and EPS32 * self._magnification(self.std) <= _FLOAT32_ERROR:
                dtype = FLOAT32
            eps = EPS32 if dtype == FLOAT32 else EPS64
            uncentred = eps * self._magnification(np.hypot(self.std, self.centre.point))
            subtract = centre_fully or not uncentred <= _UNCENTRED_ERROR[dtype]
        return Product(
            centre_for(self.centre, self.std, dtype, sparse, subtract), self.matrix, dtype
        )

    def _magnification(self, sizes: Floats) -> float:
        """How much larger the terms of a score are than the score, for values of these sizes."""
        owed = self.score_std > 0
        is_large = max(sizes.max(), self.matrix.max(), -self.matrix.min()) > 1e29
        if is_large or self.score_std[owed].min(initial=1.0) < 1e-29:
            return np.inf
        terms = np.sqrt(np.square(sizes) @ np.square(self.matrix))
        return float((terms[owed] / self.score_std[owed]).max(initial=1.0))
