"""Which variables make a row an outlier: reconstruction-based contributions (Alcala and Qin, 2009).

The combined index T²/limit + SPE/limit (Yue and Qin, 2001) is a quadratic form xᵀΦx. The best
correction of variable j alone lowers it by (Φx)ⱼ²/Φⱼⱼ. Unlike a squared residual, this is largest
for the faulty variable, however much of the fault the components smear over the others.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenaxis.analysis.outliers.t2_and_spe import T2AndSpe
from eigenaxis.floats import EPS64, Floats
from eigenaxis.sources.blocks import Block

MAX_BLAMED = 3
# A further variable is named only if it matters at least this much beside the first.
_MIN_RELATIVE_CONTRIBUTION = 0.1
# Where no residual is allowed at all, returning to the subspace outweighs T² by this much.
_DEPARTURE_WEIGHT = 1e6


@dataclass(frozen=True, eq=False)
class Contributions:
    """The limits are those that decide the flags."""

    statistics: T2AndSpe
    t2_limit: float
    spe_limit: float

    def contributions(self, block: Block, t2: Floats, spe: Floats) -> Floats:
        """(rows, d): the fall in the index from correcting each variable alone."""
        weights = self._spe_weights(t2, spe)
        contributions = self._contributions(*self._split(self._rows(block)), weights)[0]
        if self.spe_limit:
            return contributions
        return contributions / np.where(spe > 0, _DEPARTURE_WEIGHT, 1.0)[:, None]

    def culprits(self, block: Block, t2: Floats, spe: Floats) -> Floats:
        """(rows, MAX_BLAMED): variables to correct in turn until the row is ordinary, then −1."""
        named = np.full((len(t2), MAX_BLAMED), -1)
        rows, weights = self._rows(block), self._spe_weights(t2, spe)
        every, is_flagged = np.arange(len(rows)), np.ones(len(rows), bool)
        least: Floats | float = 0.0
        for turn in range(MAX_BLAMED):
            scores, residuals = self._split(rows)
            if turn:
                is_flagged &= self._is_flagged(scores, residuals, weights)
            contributions, corrections = self._contributions(scores, residuals, weights)
            contributions[every[:, None], named[:, :turn]] = 0.0
            best = contributions.argmax(axis=1)
            is_flagged &= contributions[every, best] > least
            if not is_flagged.any():
                break
            named[is_flagged, turn] = best[is_flagged]
            rows[every, best] -= corrections[every, best]
            least = least if turn else _MIN_RELATIVE_CONTRIBUTION * contributions[every, best]
        return named

    def _rows(self, block: Block) -> Floats:
        return np.array(self.statistics.scorer.preprocessing.analysed(block).to_host())

    def _split(self, rows: Floats) -> tuple[Floats, Floats]:
        components = self.statistics.scorer.components
        scores = rows @ components.T
        return scores, rows - scores @ components

    def _spe_weights(self, t2: Floats, spe: Floats) -> Floats:
        """(rows, 1), or (1, 1) for all rows alike."""
        if self.spe_limit:
            return np.array([[1 / self.spe_limit]])
        weights = np.where(spe > 0, _DEPARTURE_WEIGHT * (1 + t2 / self.t2_limit) / spe, 0.0)
        return weights[:, None]

    def _is_flagged(self, scores: Floats, residuals: Floats, weights: Floats) -> Floats:
        t2 = np.square(scores) @ self.statistics.t2_factors
        spe = np.vecdot(residuals, residuals)
        return np.asarray((t2 > self.t2_limit) | (spe * weights[:, 0] > 1))

    def _contributions(
        self, scores: Floats, residuals: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """For each cell, the fall in the index, and the amount to subtract that brings it about."""
        within = scores * (self.statistics.t2_factors / self.t2_limit)
        gradient = within @ self.statistics.scorer.components + residuals * weights
        inside, outside = self._diagonals
        curvature = inside + outside * weights
        corrections = gradient / np.where(curvature > 0, curvature, np.inf)
        return gradient * corrections, corrections

    @cached_property
    def _diagonals(self) -> tuple[Floats, Floats]:
        """Of the two parts of Φ, the second before it is weighted."""
        squares = np.square(self.statistics.scorer.components)
        outside = np.maximum(1 - squares.sum(axis=0), 8 * EPS64)
        return (self.statistics.t2_factors / self.t2_limit) @ squares, outside
