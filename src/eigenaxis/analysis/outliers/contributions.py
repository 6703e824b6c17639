"""Which variables make a row odd: how far its oddness falls when one of them is corrected.

Oddness is T²/limit + SPE/limit, a quadratic form xᵀΦx. The best correction of variable j alone
lowers it by (Φx)ⱼ²/Φⱼⱼ. Unlike a squared residual, this is largest for the faulty variable
however much of the fault the axes smear over the others.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenaxis.analysis.outliers.t2_and_spe import Oddness
from eigenaxis.floats import EPS64, Floats
from eigenaxis.sources.blocks import Block

MOST_BLAMED = 3
# A further variable is named only if it matters at least this much beside the first.
_LEAST_RELATIVE_FALL = 0.1
# Where no residual is allowed at all, returning to the subspace outweighs T² by this much.
_DEPARTURE_WEIGHT = 1e6


@dataclass(frozen=True, eq=False)
class Blame:
    """The limits are those that decide the flags."""

    oddness: Oddness
    t2_limit: float
    spe_limit: float

    def contributions(self, block: Block, t2: Floats, spe: Floats) -> Floats:
        """(rows, d): the fall in oddness from correcting each variable alone."""
        weights = self._spe_weights(t2, spe)
        falls = self._falls(*self._split(self._rows(block)), weights)[0]
        if self.spe_limit:
            return falls
        return falls / np.where(spe > 0, _DEPARTURE_WEIGHT, 1.0)[:, None]

    def culprits(self, block: Block, t2: Floats, spe: Floats) -> Floats:
        """(rows, MOST_BLAMED): variables to correct in turn until the row is ordinary, then −1."""
        named = np.full((len(t2), MOST_BLAMED), -1)
        rows, weights = self._rows(block), self._spe_weights(t2, spe)
        every, is_odd = np.arange(len(rows)), np.ones(len(rows), bool)
        least: Floats | float = 0.0
        for turn in range(MOST_BLAMED):
            scores, residuals = self._split(rows)
            if turn:
                is_odd &= self._is_odd(scores, residuals, weights)
            falls, corrections = self._falls(scores, residuals, weights)
            falls[every[:, None], named[:, :turn]] = 0.0
            best = falls.argmax(axis=1)
            is_odd &= falls[every, best] > least
            if not is_odd.any():
                break
            named[is_odd, turn] = best[is_odd]
            rows[every, best] -= corrections[every, best]
            least = least if turn else _LEAST_RELATIVE_FALL * falls[every, best]
        return named

    def _rows(self, block: Block) -> Floats:
        return np.array(self.oddness.scorer.preprocessing.analysed(block).to_host())

    def _split(self, rows: Floats) -> tuple[Floats, Floats]:
        axes = self.oddness.scorer.components
        scores = rows @ axes.T
        return scores, rows - scores @ axes

    def _spe_weights(self, t2: Floats, spe: Floats) -> Floats:
        """(rows, 1), or (1, 1) for all rows alike."""
        if self.spe_limit:
            return np.array([[1 / self.spe_limit]])
        weights = np.where(spe > 0, _DEPARTURE_WEIGHT * (1 + t2 / self.t2_limit) / spe, 0.0)
        return weights[:, None]

    def _is_odd(self, scores: Floats, residuals: Floats, weights: Floats) -> Floats:
        t2 = np.square(scores) @ self.oddness.t2_factors
        is_odd: Floats = (t2 > self.t2_limit) | (
            np.vecdot(residuals, residuals) * weights[:, 0] > 1
        )
        return is_odd

    def _falls(self, scores: Floats, residuals: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """For each cell, the fall in oddness, and the amount to subtract that brings it about."""
        pulls = (
            scores * (self.oddness.t2_factors / self.t2_limit)
        ) @ self.oddness.scorer.components
        pulls += residuals * weights
        within, outside = self._diagonals
        stiffness = within + outside * weights
        corrections = pulls / np.where(stiffness > 0, stiffness, np.inf)
        return pulls * corrections, corrections

    @cached_property
    def _diagonals(self) -> tuple[Floats, Floats]:
        """Of the two parts of Φ, the second before it is weighted."""
        squares = np.square(self.oddness.scorer.components)
        outside = np.maximum(1 - squares.sum(axis=0), 8 * EPS64)
        return (self.oddness.t2_factors / self.t2_limit) @ squares, outside
