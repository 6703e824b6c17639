"""Mahalanobis distance. It is worked out on the correlation scale, so units do not matter."""

from dataclasses import replace

import numpy as np

from eigenaxis.floats import EPS64, Floats
from eigenaxis.sources.blocks import Block, DataError
from eigenaxis.stats.projection import Projection
from eigenaxis.stats.scaling import Scaling, correlation_floor
from eigenaxis.stats.scatter import Scatter
from eigenaxis.stats.symmetric import eigh_descending

OFF_SUBSPACE_WAYS = ("error", "ignore", "infinite")
# A row of the data itself may stray this many times the typical rounding.
_ROUNDING_ALLOWANCE = 8.0


class Whitening:
    """Splits space into the directions that the data spans, and those that it does not."""

    def __init__(self, scatter: Scatter) -> None:
        self._scaling = scaling = Scaling.of(scatter, standardize=True)
        values, vectors = np.empty(0), np.empty((0, len(scaling.varying)))
        self._floor = 0.0
        if len(scaling.varying):
            values, vectors = eigh_descending(scaling.covariance())
            self._floor = correlation_floor(scaling, values[0])
        spanned = (values > self._floor) & scaling.has_variance(values, vectors)
        spanned &= np.cumsum(spanned) <= scaling.max_rank
        self._values, vectors = values[spanned], scaling.widen(vectors)
        self.rank = len(self._values)
        self._constant = np.flatnonzero(scaling.factors == 0)
        self._null = vectors[~spanned] * scaling.factors
        whitening = vectors[spanned] * scaling.factors / np.sqrt(self._values)[:, None]
        matrix = np.vstack([whitening, self._null, np.eye(len(scaling.std))[self._constant]]).T
        score_std = (np.arange(len(matrix)) < self.rank).astype(float)
        self._projection = Projection(scatter.centre, scaling.std, matrix, score_std)

    @property
    def log_determinant(self) -> float:
        """Of a covariance of full rank, with divisor n."""
        return float(np.log(self._values).sum() + 2 * np.log(self._scaling.std).sum())

    def squared_distances(self, block: Block, off_subspace: str) -> Floats:
        """With divisor n."""
        if self.rank == len(self._scaling.std):
            squares = self._projection(block).row_squares()
            block.require_finite_result(squares)
            return squares
        # Telling rounding from a real departure takes float64, whatever the rows are stored in.
        scores = self._projection(replace(block, precision=EPS64))
        block.require_finite_result(scores.array[:, 0])
        squares = scores.pick(slice(self.rank)).row_squares()
        if off_subspace == "ignore":
            return squares
        outside = scores.pick(slice(self.rank, None)).to_host()
        departs = np.abs(outside) > self._allowance(block, np.sqrt(squares))
        if off_subspace == "error" and departs.any():
            raise self._departure(block, *np.argwhere(departs)[0])
        return np.where(departs.any(axis=1), np.inf, squares)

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
        number = int(block.rows[row])
        if direction < len(self._null):
            sizes = {"rank": self.rank, "size": len(self._scaling.std)}
            return DataError("data.leaves_subspace", row=number, **sizes)
        column = int(self._constant[direction - len(self._null)])
        return DataError("data.leaves_constant", row=number, column=column)
