"""A basis of a Krylov space, grown a block at a time and fully reorthogonalised."""

import math
from collections.abc import Callable

import numpy as np

from eigenaxis.floats import EPS64, Floats
from eigenaxis.threads import Workers

# Less would leave enough of the large components in the smallest to show in their residuals.
_WELL_CONDITIONED = 2e-2
_RANDOM_SHARE = 0.02
_SAFE_SQUARE = 1e-200
_CELLS_PER_THREAD = 400_000
_PROBES = 4


class KrylovBasis:
    """An orthonormal basis, the operator projected onto it, and the residual block outside it.

    Vectors are rows.
    """

    def __init__(self, length: int, capacity: int, block: int, locked: Floats) -> None:
        self._room = length - len(locked)
        self._capacity = capacity = min(capacity, self._room)
        self._locked, self._block = len(locked), block
        # The residual block lies right after the basis, so that one sweep multiplies it by both.
        self._store = np.empty((self._locked + capacity + block, length))
        self._store[: self._locked] = locked
        self._basis = self._store[self._locked :]
        self._projected = np.zeros((capacity, capacity))
        self._product_norms = np.zeros(capacity)
        self._random = np.random.default_rng([self._locked, block])
        self._residual_block = self._random_vectors(min(block, capacity))
        self._residual_products = self._rotation = self._own = np.empty((0, 0))
        self._values = np.empty(0)
        self._is_residual_orthogonal = False
        self.size = self._recent = 0
        self.orthogonality_loss = 0.0
        """About how far the basis is from orthonormal."""

    @property
    def is_exhausted(self) -> bool:
        """Whether the basis spans all that is not locked."""
        return self.size == self._room

    @property
    def is_full(self) -> bool:
        """Whether another block would not fit."""
        return min(self.size + self._block, self._room) > self._capacity

    @property
    def asymmetry(self) -> float:
        """Of the latest products: the operator's own rounding, below which residuals cannot go."""
        skew = (self._own - self._own.T).ravel()
        return math.sqrt(skew @ skew)

    def start_near(self, vectors: Floats) -> None:
        """Some randomness stays, or a component that the guess has no trace of would be missed."""
        self._residual_block = (
            vectors + _RANDOM_SHARE * math.sqrt(12 / vectors.shape[1]) * self._residual_block
        )

    def grow(self, apply: Callable[[Floats], Floats]) -> None:
        """Add the residual block to the basis, and apply the operator to it."""
        start = self.size
        new = self._orthonormal_residual()
        if len(locked := self._store[: self._locked]):
            # Once more, since what is left of them could outweigh all that remains to be found.
            new -= _combine(_overlaps(new, locked), locked)
        self.size = stop = start + len(new)
        self._basis[start:stop] = new
        products = apply(new) if start else self._apply_with_probes(apply, new)
        end = self._locked + stop
        # Nearly all of the overlap is with the latest vectors, so one sweep of the rest will do.
        recent = self._basis[self._recent : stop]
        large = _overlaps(products, recent)
        self._residual_block = residual = self._store[end : end + len(new)]
        np.subtract(products, _combine(large, recent), out=residual)
        both = _overlaps(residual, self._store[: end + len(new)])
        overlaps = both[:, :end]
        residual -= _combine(overlaps, self._store[:end])
        removed = overlaps @ overlaps.T
        self._residual_products = both[:, end:] - removed
        self._is_residual_orthogonal = bool(removed.trace() < self._residual_products.trace())
        if not self._is_residual_orthogonal:
            self._residual_products = residual @ residual.T  # That difference cancelled.
        overlaps[:, end - len(recent) :] += large
        self._recent, self._own = start, overlaps[:, end - len(new) :]
        self._projected[start:stop, :stop] = overlaps[:, self._locked :]
        self._product_norms[start:stop] = np.vecdot(overlaps, overlaps) + both[:, end:].diagonal()

    def _apply_with_probes(self, apply: Callable[[Floats], Floats], vectors: Floats) -> Floats:
        """A few random vectors ride along with the first block, for `squares_outside`."""
        signs = np.sign(self._random_vectors(_PROBES))
        products = apply(np.vstack([vectors, signs]))
        self._probed = products[len(vectors) :]
        return products[: len(vectors)]

    def squares_outside(self) -> float:
        """An estimate of ‖(I − QᵀQ)A‖², the operator's squared norm outside the basis Q."""
        basis = self._store[: self._locked + self.size]
        outside = self._probed - _combine(_overlaps(self._probed, basis), basis)
        return float(np.square(outside).sum()) / _PROBES

    def _random_vectors(self, count: int) -> Floats:
        vectors = self._random.random((count, self._store.shape[1]))
        vectors -= 0.5
        return vectors

    def _orthonormal_residual(self) -> Floats:
        """Span the residual block, making up directions where its vectors are dependent."""
        vectors, count = (
            self._residual_block,
            min(len(self._residual_block), self._room - self.size),
        )
        is_ready = self._is_residual_orthogonal and count == len(vectors)
        products = self._residual_products
        if not (is_ready and products[0, 0] > _SAFE_SQUARE):
            vectors = vectors if count == len(vectors) else self._random_vectors(count)
            vectors, is_ready = vectors / (np.abs(vectors).max() or 1.0), False
        against = self._store[: self._locked + self.size]
        while True:
            if is_ready:
                before = max(products.diagonal().tolist())
            else:
                before = np.vecdot(vectors, vectors).max()
                vectors -= _combine(_overlaps(vectors, against), against)
                products = vectors @ vectors.T
            is_ready = False
            lengths, coefficients = np.linalg.eigh(products)
            floor = EPS64 * (before or 1.0)
            vectors = _combine((coefficients / np.sqrt(np.maximum(lengths, floor))).T, vectors)
            if lengths[0] > _WELL_CONDITIONED * before:
                self.orthogonality_loss = max(self.orthogonality_loss, EPS64 * before / lengths[0])
                return vectors
            if lengths[0] <= floor:
                vectors += 4 * EPS64 * self._random_vectors(count)

    def ritz_values(self) -> tuple[Floats, Floats]:
        """Descending, with the norms of their residuals."""
        values, rotation = np.linalg.eigh(self._projected[: self.size, : self.size])
        self._values, self._rotation = values[::-1], np.ascontiguousarray(rotation.T[::-1])
        if self.is_exhausted:
            return self._values, np.zeros(self.size)
        last = self._rotation[:, self.size - len(self._residual_block) :]
        return self._values, np.sqrt(np.abs(np.vecdot(last @ self._residual_products, last)))

    def ritz_vectors(self, count: int) -> Floats:
        """The leading Ritz vectors, as of the latest `ritz_values`."""
        return _combine(self._rotation[:count], self._basis[: self.size])

    def cancelled(self, count: int) -> Floats:
        """The size of the products that cancelled to give each of the leading values."""
        sizes: Floats = np.sqrt(self._rotation[:count] ** 2 @ self._product_norms[: self.size])
        return sizes

    def restart(self, count: int) -> None:
        """Keep only the leading Ritz vectors."""
        self._product_norms[:count] = self.cancelled(count) ** 2
        self._basis[:count] = self.ritz_vectors(count)
        self._projected[:count, :count] = np.diag(self._values[:count])
        self.size, self._recent = count, 0


def _overlaps(vectors: Floats, others: Floats) -> Floats:
    """Long vectors, as of wide sparse data, are shared among the threads."""
    if (shares := others.size // _CELLS_PER_THREAD) < 2:
        return vectors @ others.T
    with Workers() as workers:
        parts = workers.run_on_shares(
            lambda at: vectors[:, at] @ others[:, at].T, others.shape[1], shares
        )
    return np.asarray(np.add.reduce(parts))


def _combine(coefficients: Floats, vectors: Floats) -> Floats:
    if (shares := vectors.size // _CELLS_PER_THREAD) < 2:
        return coefficients @ vectors
    out = np.empty((len(coefficients), length := vectors.shape[1]))
    with Workers() as workers:
        workers.run_on_shares(
            lambda at: np.matmul(coefficients, vectors[:, at], out[:, at]), length, shares
        )
    return out
