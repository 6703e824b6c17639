"""Block Lanczos with full reorthogonalisation and thick restarts, for any symmetric operator."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.solvers import costs
from eigenaxis.solvers.problem import Tolerance
from eigenaxis.sources.matrices import EPS64, Floats
from eigenaxis.stats.rank import ERROR_MARGIN

MOST_PASSES = 3000
# Pairs that are set aside so that smaller ones can be resolved lie within this of the largest.
_LOCKED_RANGE = 1e-4
_SAFETY = 0.7
_WELL_CONDITIONED = 2e-3
_ROUGH_STEPS = 5
_EARLY_STEPS = 4
_NOISE_MARGIN = 1.15
_RANDOM_SHARE = 0.02


class OverBudgetError(EigenaxisError):
    """Convergence is so slow that a direct solver would be quicker, or that it is hopeless."""


@dataclass
class Budget:
    """Counts passes against the number that a direct solver is worth."""

    seconds: float = math.inf
    spent: float = 0.0
    passes: int = 0

    def charge(self, seconds: float) -> None:
        """Count one pass."""
        self.spent += seconds
        self.passes += 1

    def require(self, seconds: float) -> None:
        """Give up if what is still to do costs more than starting again directly."""
        if seconds > self.seconds or self.spent > self.seconds or self.passes >= MOST_PASSES:
            raise OverBudgetError(
                f"The leading axes had not converged after {self.passes:,} passes, because their "
                "variances are nearly equal to the next ones. Ask for fewer axes, or use fewer "
                "rows or columns so that a direct solver fits in memory."
            )


@dataclass(frozen=True, eq=False)
class Pairs:
    """Converged eigenpairs, largest first."""

    values: Floats
    vectors: Floats
    errors: Floats
    """Bounds on the values' absolute errors, leaving aside the operator's own rounding."""
    cancelled: Floats
    """The size of the products that cancelled to give each value; rounding scales with it."""
    following: float
    """A lower bound on the next eigenvalue."""


def basis_size(count: int, block: int) -> int:
    """The most vectors held at once."""
    return 2 * count + 14 * block


@dataclass(frozen=True)
class Lanczos:
    """Vectors are rows. The operator must be positive semi-definite, with trace 1."""

    apply: Callable[[Floats], Floats]
    shape: costs.Shape
    """For costs; `shape.columns` is the operator's size."""
    samples: int
    """How many vectors the operator is the mean square of."""
    tolerance: Tolerance
    budget: Budget
    is_negligible: Callable[[float, Floats], bool] = lambda _value, _vector: False
    """Whether nothing at or below a value, found along a vector, is worth resolving."""
    apply_roughly: Callable[[Floats], Floats] | None = None
    """A much cheaper operator with nearly the same leading vectors, to start from."""

    def leading(self, count: int, locked: Floats) -> Pairs:
        """The `count` leading pairs orthogonal to `locked`.

        Fewer come back where the rest are too small to resolve beside them: lock those and call
        again. None come back if all that remains is negligible.
        """
        block = costs.iteration(self.shape, count)[1]
        while True:
            pairs = self._converge(count, block, locked)
            # A block finds only as many copies of an eigenvalue as it has vectors.
            values = pairs.values
            first, last = values[: max(len(values) - block, 0)], values[block - 1 : -1]
            if not (first - last <= 4 * self.tolerance.residual * first).any():
                return pairs
            block = min(4 * block, count)

    def _converge(self, count: int, block: int, locked: Floats) -> Pairs:
        space = _Space(self.shape.columns, basis_size(count, block), block, locked)
        if self.apply_roughly is not None and count < block:
            rough = _Space(self.shape.columns, _ROUGH_STEPS * block, block, locked)
            while not (rough.is_full or rough.is_exhausted):
                rough.grow(self.apply_roughly)
            rough.ritz_values()
            space.start_near(rough.vectors(block))
        step = costs.krylov_step(self.shape, count, block)
        wait = 0.0
        while True:
            space.grow(self.apply)
            self.budget.charge(step)
            wait -= 1
            is_early = 2 * block <= space.size <= _EARLY_STEPS * block and not len(locked)
            if is_early and self._is_noise(space, count):
                self.budget.require(costs.passes_in_noise(count, block) * step)
            is_due = wait <= 0 and space.size >= count + 2 * block
            if is_due or space.is_full or space.is_exhausted:
                pairs, passes_left = self._assess(space, count, block)
                if pairs is not None:
                    return pairs
                self.budget.require(passes_left * step)
                # Look again sooner where looking is cheap beside a pass.
                looking = costs.eigensolver(space.size, space.size) / step
                wait = min(passes_left, math.sqrt(4 * looking * passes_left))
                if space.is_full:
                    space.restart(count + 4 * block)

    def _is_noise(self, space: "_Space", count: int) -> bool:
        """Whether a wanted value is no higher than white noise of the remaining trace reaches."""
        values, residuals = (part[: min(count, space.size // 3)] for part in space.ritz_values())
        size = self.shape.columns
        level = (1 - np.cumsum(values) + values) / (size - np.arange(len(values)))
        edge = level * (1 + math.sqrt(size / self.samples)) ** 2
        return bool((values + residuals <= _NOISE_MARGIN * edge).any())

    def _assess(self, space: "_Space", count: int, block: int) -> tuple[Pairs | None, float]:
        """The pairs if they have converged, or else a guess at the passes still needed."""
        values, residuals = space.ritz_values()
        if self.is_negligible(values[0] + residuals[0], space.vectors(1)[0]) or values[0] <= 0:
            return Pairs(values[:0], space.vectors(0), values[:0], values[:0], 0.0), 0
        noise = ERROR_MARGIN * EPS64 * values[0]
        count = min(count, len(values))
        resolvable = max(self.tolerance.variance, 1e-8) * values[count - 1] >= 2 * noise
        if not resolvable:
            count = int(np.count_nonzero(values >= _LOCKED_RANGE * values[0]))
        following = values[count] if count < len(values) else 0.0
        ceiling = following + (residuals[count] if count < len(values) else 0.0)
        wanted, residuals = values[:count], residuals[:count]
        # A value's error is at most its residual r, and r²/gap once it stands clear of the rest.
        gaps = np.maximum(wanted - ceiling, 1e-300)
        if resolvable:
            error = _SAFETY * self.tolerance.variance * wanted
            allowed = np.maximum(error, np.sqrt(error) * np.sqrt(gaps))
            allowed = np.clip(_SAFETY * self.tolerance.residual * wanted, noise, allowed + noise)
        else:
            allowed = np.full(count, noise)
        shortfall = float((residuals / np.maximum(allowed, 4 * space.asymmetry)).max())
        if shortfall <= 1:
            errors = residuals * np.minimum(residuals / gaps, 1.0) + noise
            return Pairs(wanted, space.vectors(count), errors, space.cancelled(count), following), 0
        # Chebyshev's rate. Early Ritz values overstate the gap, so this errs towards going on.
        beyond = max(values[min(count + block, len(values)) - 1], noise)
        rate = math.acosh(1 + 2 * max(wanted[-1] / beyond - 1, 1e-6))
        return None, math.log(shortfall) / rate


class _Space:
    """An orthonormal basis, the operator projected onto it, and what spills outside."""

    def __init__(self, length: int, most: int, block: int, locked: Floats) -> None:
        self._room = length - len(locked)
        most = min(most, self._room)
        self._locked, self._block = len(locked), block
        self._store = np.empty((self._locked + most, length))
        self._store[: self._locked] = locked
        self._basis = self._store[self._locked :]
        self._projected = np.zeros((most, most))
        self._product_norms = np.zeros(most)
        self._random = np.random.default_rng([self._locked, block])
        self._spill = self._random.standard_normal((min(block, most), length))
        self._rotation = np.empty((0, 0))
        self._values = np.empty(0)
        self._is_spill_orthogonal = False
        self.size = self._recent = 0
        self.asymmetry = 0.0
        """Of the latest products: the operator's own rounding, below which residuals cannot go."""

    @property
    def is_exhausted(self) -> bool:
        return self.size == self._room

    @property
    def is_full(self) -> bool:
        return min(self.size + self._block, self._room) > len(self._basis)

    def start_near(self, vectors: Floats) -> None:
        """Some randomness stays, or an axis that the guess has no trace of would be missed."""
        self._spill = vectors + _RANDOM_SHARE / math.sqrt(vectors.shape[1]) * self._spill

    def grow(self, apply: Callable[[Floats], Floats]) -> None:
        start = self.size
        new = self._orthonormal(self._spill, self._store[: self._locked + start])
        self.size = stop = start + len(new)
        self._basis[start:stop] = new
        products = apply(new)
        spanned = self._store[: self._locked + stop]
        # Nearly all of the overlap is with the latest vectors, so one sweep of the rest will do.
        recent = slice(self._locked + self._recent, None)
        large = products @ spanned[recent].T
        self._spill = products - large @ spanned[recent]
        overlaps = self._spill @ spanned.T
        self._spill -= overlaps @ spanned
        self._is_spill_orthogonal = bool(np.linalg.norm(overlaps) < np.linalg.norm(self._spill))
        overlaps[:, recent] += large
        self._recent = start
        self._projected[start:stop, :stop] = overlaps[:, self._locked :]
        own = overlaps[:, self._locked + start :]
        self.asymmetry = float(np.linalg.norm(own - own.T))
        self._product_norms[start:stop] = np.einsum("ij,ij->i", products, products)

    def _orthonormal(self, vectors: Floats, against: Floats) -> Floats:
        """Span the vectors, making up directions where they are dependent."""
        count = min(len(vectors), self._room - self.size)
        is_orthogonal = self._is_spill_orthogonal and count == len(vectors)
        if count < len(vectors):
            vectors = self._random.standard_normal((count, vectors.shape[1]))
        vectors = vectors / (np.abs(vectors).max() or 1.0)
        while True:
            before = np.einsum("ij,ij->i", vectors, vectors).max()
            if not is_orthogonal:
                vectors -= (vectors @ against.T) @ against
            is_orthogonal = False
            lengths, mixes = np.linalg.eigh(vectors @ vectors.T)
            floor = EPS64 * (before or 1.0)
            rescaling: Floats = (mixes / np.sqrt(np.maximum(lengths, floor))).T
            vectors = rescaling @ vectors
            if lengths[0] > _WELL_CONDITIONED * before:
                return vectors
            if lengths[0] <= floor:
                vectors += EPS64 * self._random.standard_normal(vectors.shape)

    def ritz_values(self) -> tuple[Floats, Floats]:
        """Descending, with the norms of their residuals."""
        values, rotation = np.linalg.eigh(self._projected[: self.size, : self.size])
        self._values, self._rotation = values[::-1], np.ascontiguousarray(rotation.T[::-1])
        if self.is_exhausted:
            return self._values, np.zeros(self.size)
        last = self._rotation[:, self.size - len(self._spill) :]
        squares = np.einsum("ij,ij->i", last @ (self._spill @ self._spill.T), last)
        return self._values, np.sqrt(np.abs(squares))

    def vectors(self, count: int) -> Floats:
        vectors: Floats = self._rotation[:count] @ self._basis[: self.size]
        return vectors

    def cancelled(self, count: int) -> Floats:
        sizes: Floats = np.sqrt(self._rotation[:count] ** 2 @ self._product_norms[: self.size])
        return sizes

    def restart(self, count: int) -> None:
        """Keep only the leading Ritz vectors."""
        self._product_norms[:count] = self.cancelled(count) ** 2
        self._basis[:count] = self.vectors(count)
        self._projected[:count, :count] = np.diag(self._values[:count])
        self.size, self._recent = count, 0
