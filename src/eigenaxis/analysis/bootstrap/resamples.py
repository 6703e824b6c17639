"""The eigenvalues and loadings of many resamples at once, in the space of the scores.

A resample's covariance S is the groups' sums times its counts. With D² the change in the columns'
squared scales, its components solve S w = λ D² w. That is solved exactly within the span V of the
r leading components, which is everything unless both sides of the table are longer than r.

What lies beyond enters by perturbation, as if all its eigenvalues were one number τ. With f the
part of (S − λ D²) w outside V, w gains f / (λ − τ), and λ gains ‖f‖² / (λ − τ).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenaxis.analysis.bootstrap.groups import GroupSums
from eigenaxis.floats import EPS64, Floats
from eigenaxis.model import Model

_CHUNK_CELLS = 1 << 19
# A column with less of its variance than this is constant in a resample.
_CONSTANT = 1e-11


def _chunks(length: int, cells_each: int) -> list[slice]:
    """Slices that cover a length, each with few enough cells to stay in cache."""
    size = max(_CHUNK_CELLS // cells_each, 1)
    return [slice(at, at + size) for at in range(0, length, size)]


@dataclass(frozen=True, eq=False)
class Resamples:
    """Each row of `counts` says how often each group is drawn. The first draws each once."""

    basis: Model
    """With r components."""
    n_components: int
    """k, those that are asked about."""
    sums: GroupSums
    counts: Floats
    scale_power: float
    """A column's squared scale follows this power of its variance: 1 if standardised."""
    tail_variance: float | None
    """τ; None if nothing lies beyond the basis."""

    @cached_property
    def eigenvalues(self) -> Floats:
        """(resamples, k + 1), or k if there are no more. The one after the last tells the gap."""
        values = self._solution[0].copy()
        for j in range(self.n_components if self._is_partial else 0):
            values[:, j] += self._gain_from_beyond(j)
        return values

    def inflation(self, n_resamples: int) -> Floats:
        """(k,): the share by which the components beyond the basis raise each eigenvalue.

        Many columns of noise raise the estimate over the truth by as much.
        """
        gains = (self.eigenvalues - self._solution[0])[-n_resamples:].mean(axis=0)
        return np.asarray(gains / self._variances)[: self.n_components]

    def loadings(self, j: int) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of columns, with their loadings on a component: (columns, resamples)."""
        values, images = self._solution
        gain = self._tau[j] / (self._variances[j] - self._tau[j])
        left = images[:, :, j]
        if self.tail_variance is not None:
            left = np.hstack([left, self._shares])
        left = left / np.sqrt(values[:, [j]])
        for columns in self._column_chunks:
            right = self._vectors[:, columns]
            if self.tail_variance is not None:
                beyond = self._products_beyond(j, columns) + gain * self._residuals(j, columns)
                right = np.vstack([right, beyond])
            loadings = right.T @ left.T
            if self.scale_power:
                loadings /= np.sqrt(self._squared_scales(columns))
            yield columns, loadings

    @cached_property
    def _solution(self) -> tuple[Floats, Floats]:
        """The eigenvalues, and S w in the basis, in the order and with the signs of the model's."""
        size = self.basis.n_components
        parts = [self._solve(some) for some in _chunks(len(self.counts), size * size)]
        values, images = map(np.concatenate, zip(*parts, strict=True))
        return values, images

    def _solve(self, some: slice) -> tuple[Floats, Floats]:
        moments = np.tensordot(self._shares[some], self.sums.scores, 1)
        covariances, means = moments[:, 1:, 1:], moments[:, :1, 1:]
        if self.basis.preprocessing.centred:
            covariances = covariances - means.mT * means
        if self.scale_power:
            roots = np.linalg.cholesky(self._metrics[some])
            inverses = np.linalg.inv(roots)
            values, vectors = np.linalg.eigh(inverses @ covariances @ inverses.mT)
            vectors, images = inverses.mT @ vectors, roots @ vectors
        else:
            values, vectors = np.linalg.eigh(covariances)
            images = vectors
        order = _match((vectors * images)[:, : self.n_components + 1])
        values = np.take_along_axis(values, order, 1)
        values = np.maximum(values, EPS64 * self.basis.variances[: values.shape[1]])
        images = np.take_along_axis(images, order[:, None], 2)
        return values, images * np.copysign(values, np.diagonal(images, 0, 1, 2))[:, None]

    @cached_property
    def _metrics(self) -> Floats:
        """(resamples, r, r): Vᵀ D² V."""
        size = self.basis.n_components
        total = np.zeros((len(self.counts), size * size))
        for columns in _chunks(self.basis.n_columns, max(len(self.counts), size * size)):
            part = self._vectors[:, columns].T
            products = (part[:, :, None] * part[:, None]).reshape(len(part), -1)
            total += self._squared_scales(columns).T @ products
        return total.reshape(-1, size, size)

    def _squared_scales(self, columns: slice) -> Floats:
        """(columns, resamples): D²."""
        sums, squares = self.sums.columns[:, 0, columns], self.sums.squares[:, columns]
        variances = squares.T @ self._shares.T
        least = _CONSTANT * variances[:, :1]
        if self.basis.preprocessing.centred:
            variances -= np.square(sums.T @ self._shares.T)
        whole = variances[:, :1].copy()
        ratios = np.divide(variances, whole, np.ones_like(variances), where=variances > least)
        return np.asarray(ratios if self.scale_power == 1 else ratios**self.scale_power)

    def _products_beyond(self, j: int, columns: slice) -> Floats:
        """(groups, columns): each group's part of S w outside V."""
        sums = self.sums.scores[:, 1 + j]
        products = self.sums.columns[:, 1 + j, columns] - sums[:, 1:] @ self._vectors[:, columns]
        return np.asarray(products - sums[:, :1] * self._mean[columns])

    def _residuals(self, j: int, columns: slice) -> Floats:
        """(groups, columns): each group's part of f."""
        if not self.scale_power:
            return self._products_beyond(j, columns)
        inside = self._rescaled_inside[j] @ self._vectors[:, columns]
        outside = self._scale_changes(columns) * self._vectors[j, columns] - inside
        products = 0.0 if self.tail_variance is None else self._products_beyond(j, columns)
        return np.asarray(products - self._variances[j] * outside)

    def _gain_from_beyond(self, j: int) -> Floats:
        """(resamples,): ‖f‖² / (λ − τ), by the groups' inner products if there are more columns."""
        root = np.sqrt(self._variances[j] - self._tau[j])
        if self.basis.n_columns < len(self.sums.scores):
            residuals = self._shares @ (self._residuals(j, slice(None)) / root)
            return np.asarray(np.vecdot(residuals, residuals))
        parts = (self._residuals(j, columns) / root for columns in self._column_chunks)
        return np.asarray(
            np.vecdot(self._shares @ sum(part @ part.T for part in parts), self._shares)
        )

    def _scale_changes(self, columns: slice) -> Floats:
        """(groups, columns): each group's part of D² − I, to first order."""
        weights, mean = self.sums.scores[:, :1, 0], self._mean[columns]
        squares = self.sums.squares[:, columns]
        squares = squares - mean * (2 * self.sums.columns[:, 0, columns] - weights * mean)
        variances = np.where(self.basis.std[columns] > 0, self._shares[0] @ squares, np.inf)
        return np.asarray(self.scale_power * (squares / variances - weights))

    @cached_property
    def _rescaled_inside(self) -> Floats:
        """(k, groups, r): each group's part of Vᵀ (D² − I) w."""
        count, size = self.n_components, self.basis.n_components
        total = np.zeros((count, len(self.sums.scores), size))
        for columns in self._column_chunks:
            part = self._vectors[:, columns]
            total += self._scale_changes(columns) @ (part[:count, :, None] * part.T)
        return total

    @property
    def _column_chunks(self) -> list[slice]:
        return _chunks(self.basis.n_columns, len(self.counts))

    @property
    def _vectors(self) -> Floats:
        return self.basis.components

    @cached_property
    def _shares(self) -> Floats:
        """`counts`, over each resample's total weight."""
        return np.asarray(self.counts / (self.counts @ self.sums.scores[:, :1, 0]))

    @cached_property
    def _mean(self) -> Floats:
        """What is still to be taken from the columns."""
        return np.asarray(
            self._shares[0] @ self.sums.columns[:, 0] * self.basis.preprocessing.centred
        )

    @property
    def _variances(self) -> Floats:
        return np.asarray(self._solution[0][0])

    @cached_property
    def _tau(self) -> Floats:
        """Perturbation fails for a component that is nearly as small as those beyond."""
        return np.minimum(self.tail_variance or 0.0, 0.75 * self._variances)

    @property
    def _is_partial(self) -> bool:
        """Other scales turn the components out of V, even where it spans the data."""
        has_room = self.basis.n_components < int(np.count_nonzero(self.basis.std))
        return self.tail_variance is not None or (has_room and self.scale_power > 0)


def _match(overlaps: Floats) -> Floats:
    """(resamples, k): the component that answers to each of the model's, from squared cosines."""
    order = overlaps.argmax(axis=2)
    for at in (np.diff(np.sort(order), axis=1) == 0).any(axis=1).nonzero()[0]:
        from scipy.optimize import linear_sum_assignment

        order[at] = linear_sum_assignment(overlaps[at], maximize=True)[1]
    return np.asarray(order)
