"""Centred rows times a matrix, in the cheapest arithmetic that keeps the scores accurate."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eigenaxis.floats import EPS, EPS32, FLOAT32, FLOAT64, Floats, float_type_for
from eigenaxis.sources.blocks import Block
from eigenaxis.storage import Affine, Centre, Dense, Storage

# A score may be off by this share of its standard deviation through float32 products...
_FLOAT32_ERROR = 3e-5
# ...and by this share through leaving the mean in until after the product.
_UNCENTRED_ERROR = {FLOAT32: 4e-6, FLOAT64: 5e-14}
_FEW_CELLS = 1 << 12


@dataclass(frozen=True, eq=False)
class Projection:
    """``(rows - centre) @ matrix``. It works out an `Affine` for each kind of block, once."""

    centre: Centre
    std: Floats
    """Of each column."""
    matrix: Floats
    score_std: Floats
    """Of each column of the result; 0 where no relative accuracy is owed."""
    _affines: dict[Any, Affine] = field(default_factory=dict)

    def __call__(self, block: Block, out: Floats | None = None) -> Dense:
        return block.values.project(self.affine_for(block), block.scratch, out)

    def affine_for(self, block: Block, centre_fully: bool = False) -> Affine:
        """`centre_fully` subtracts the origin even where the scores do not need that."""
        values = block.values
        is_few = values.n_stored <= _FEW_CELLS
        is_single = not is_few and float_type_for(block.precision) == FLOAT32
        key = type(values), is_single and values.has_true_float32, is_few or centre_fully
        if key not in self._affines:
            self._affines[key] = self._choose(values, *key[1:])
        return self._affines[key]

    @property
    def suits_float32(self) -> bool:
        """Whether float32 products of the centred rows keep the scores accurate."""
        return EPS32 * self._magnification(self.std) <= _FLOAT32_ERROR

    def _choose(self, values: Storage, is_single: bool, centre_fully: bool) -> Affine:
        dtype, mean = FLOAT32 if is_single and self.suits_float32 else FLOAT64, self.centre.point
        centre_fully = centre_fully or not (
            EPS[dtype] * self._magnification(np.hypot(self.std, mean)) <= _UNCENTRED_ERROR[dtype]
        )
        columns = centre_fully and values.columns_to_shift(mean, self.std)
        return Affine(self.centre.for_shifting(dtype, columns), self.matrix, dtype)

    def _magnification(self, sizes: Floats) -> float:
        """How much larger the terms of a score are than the score, for values of these sizes."""
        owed = self.score_std > 0
        is_large = max(sizes.max(), self.matrix.max(), -self.matrix.min()) > 1e29
        if is_large or self.score_std[owed].min(initial=1.0) < 1e-29:
            return np.inf
        terms = np.sqrt(np.square(sizes) @ np.square(self.matrix))
        return float((terms[owed] / self.score_std[owed]).max(initial=1.0))
