"""Mahalanobis distance. It is worked out on the correlation scale, so units do not matter."""

from dataclasses import replace

import numpy as np

from eigenaxis.sources.blocks import Block, DataError
from eigenaxis.sources.mapping import require_finite_result
from eigenaxis.sources.matrices import EPS64, Floats, Matrix, beside, to_host
from eigenaxis.sources.threads import lapack
from eigenaxis.stats.products import row_squares
from eigenaxis.stats.projection import Projection
from eigenaxis.stats.rank import Scaling, correlation_floor
from eigenaxis.stats.scatter import Scatter

OFF_SUBSPACE_WAYS = ("error", "ignore", "infinite")
# A row of the data itself may stray this many times the typical rounding.
_ROUNDING_ALLOWANCE = 8.0


class Whitening:
    """Splits space into the directions that the data spans, and those that it does not."""

    def __init__(self, scatter: Scatter) -> None:
        self._scaling = scaling = Scaling.of(scatter, standardize=True)
        values, axes = np.empty(0), np.empty((0, len(scaling.std)))
        self._floor = 0.0
        if len(scaling.varying):
            correlation = scaling.covariance()
            ascending, vectors = lapack(len(correlation), lambda: np.linalg.eigh(correlation))
            values, axes = ascending[::-1], scaling.widen(vectors.T[::-1])
            self._floor = correlation_floor(scaling, values[0])
        spanned = (values > self._floor) & scaling.has_variance(values, axes)
        spanned &= np.cumsum(spanned) <= scaling.most_axes
        self._values = values[spanned]
        self.rank = len(self._values)
        self._constant = np.flatnonzero(scaling.factors == 0)
        self._null = axes[~spanned] * scaling.factors
        whitening = axes[spanned] * scaling.factors / np.sqrt(self._values)[:, None]
        matrix = np.vstack([whitening, self._null, np.eye(len(scaling.std))[self._constant]]).T
        score_std = (np.arange(len(matrix)) < self.rank).astype(float)
        self._projection = Projection(scatter.centre, scaling.std, matrix, score_std)

    @property
    def log_determinant(self) -> float:
        """Of a covariance of full rank, with divisor n."""
        return float(np.log(self._values).sum() + 2 * np.log(self._scaling.std).sum())

    def squared_distances(self, block: Block, off_subspace: str) -> Matrix:
        """With divisor n."""
        if self.rank == len(self._scaling.std):
            squares = row_squares(self._projection(block))
            require_finite_result(block, squares)
            return squares
        # Telling rounding from a real departure takes float64, whatever the rows are stored in.
        scores = self._projection(replace(block, precision=EPS64))
        require_finite_result(block, scores[:, 0])
        squares = row_squares(scores[:, : self.rank])
        if off_subspace == "ignore":
            return squares
        allowed = self._allowance(block, np.sqrt(to_host(squares)))
        departs = np.abs(to_host(scores[:, self.rank :])) > allowed
        if off_subspace == "error" and departs.any():
            raise self._departure(block, *np.argwhere(departs)[0])
        squares[beside(squares, np.asarray(departs.any(axis=1)))] = np.inf
        return squares

    def _allowance(self, block: Block, distances: Floats) -> Floats:
        """How far rounding may put each row along each direction that has no variance."""
        scaling = self._scaling
        magnitude = np.abs(scaling.scatter.centre.point) + scaling.std
        resolution = scaling.resolution + block.precision * magnitude
        typical = np.sqrt(self._floor + np.square(self._null * resolution).sum(axis=1))
        fixed = _ROUNDING_ALLOWANCE * np.concatenate([typical, resolution[self._constant] / 2])
        # A distant row has larger rounding errors, and shows up those of the directions.
        growth = np.zeros(len(fixed))
        if self.rank:
            growth[: len(typical)] = self._floor / np.sqrt(self._values[-1])
            growth[: len(typical)] += 4 * np.max(block.precision) * np.sqrt(self._values[0])
        allowance: Floats = fixed + np.outer(distances, growth)
        return allowance

    def _departure(self, block: Block, row: int, direction: int) -> DataError:
        ways = (
            'Pass off_subspace="ignore" to measure only within the subspace, or '
            'off_subspace="infinite", or use shrink(amount) to give every direction some variance.'
        )
        if direction >= len(self._null):
            problem = "{column} is constant in the data but differs at {row}"
            column = int(self._constant[direction - len(self._null)])
        else:
            problem = (
                f"The data spans only {self.rank} of its {len(self._scaling.std)} dimensions, "
                "as far as its covariance resolves, and {row} lies outside them"
            )
            column = None
        message = f"{problem}, so its Mahalanobis distance is not defined. {ways}"
        return DataError(message, int(block.rows[row]), column)
