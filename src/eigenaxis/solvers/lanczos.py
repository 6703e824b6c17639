"""Block Lanczos with full reorthogonalisation and thick restarts, for any symmetric operator."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.solvers import costs
from eigenaxis.solvers.problem import Tolerance
from eigenaxis.solvers.space import Space
from eigenaxis.solvers.tail import Tail
from eigenaxis.sources.matrices import EPS64, Floats
from eigenaxis.stats.rank import ERROR_MARGIN

MOST_PASSES = 3000
# Pairs that are set aside so that smaller ones can be resolved lie within this of the largest.
_LOCKED_RANGE = 1e-4
_SAFETY = 0.7
_ROUGH_STEPS = 5
_EARLY_STEPS = 4
_MOST_OVERRUN = 1.4
_NOISE_MARGIN = 1.15
_ROUGHLY_CONVERGED = 0.1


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
        # Guesses at what is left run low, so past the budget only a near end is waited for.
        is_late = self.spent > self.seconds and self.spent + seconds > _MOST_OVERRUN * self.seconds
        if seconds > self.seconds or is_late or self.passes >= MOST_PASSES:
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
    tail: Tail | None = None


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
    count_worth_resolving: Callable[[Floats, Space], int] = lambda values, _space: len(values)
    """Given bounds on a space's leading values, how many come before one that is negligible."""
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
            first, last = pairs.values[: 1 - block], pairs.values[block - 1 :]
            is_tied = first - last <= 4 * self.tolerance.residual * first
            # More copies of the last would change no axis, but they must be noted.
            is_tied[-1:] = first[-1:] - last[-1:] <= self.tolerance.variance * first[-1:]
            if not is_tied.any():
                return pairs
            block = min(4 * block, count + 1)

    def _converge(self, count: int, block: int, locked: Floats) -> Pairs:
        space = Space(self.shape.columns, basis_size(count, block), block, locked)
        if self.apply_roughly is not None and count < block:
            rough = Space(self.shape.columns, _ROUGH_STEPS * block, block, locked)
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

    def _is_noise(self, space: Space, count: int) -> bool:
        """Whether a wanted value is no higher than white noise of the remaining trace reaches."""
        values, residuals = (part[: min(count, space.size // 3)] for part in space.ritz_values())
        size = self.shape.columns
        level = (1 - np.cumsum(values) + values) / (size - np.arange(len(values)))
        edge = level * (1 + math.sqrt(size / self.samples)) ** 2
        return bool((values + residuals <= _NOISE_MARGIN * edge).any())

    def _assess(self, space: Space, count: int, block: int) -> tuple[Pairs | None, float]:
        """The pairs if they have converged, or else a guess at the passes still needed."""
        values, residuals = space.ritz_values()
        count = self.count_worth_resolving(values[:count] + residuals[:count], space)
        if not count or values[0] <= 0:
            return Pairs(values[:0], space.vectors(0), values[:0], values[:0], 0.0), 0
        noise = ERROR_MARGIN * EPS64 * values[0]
        resolvable = max(self.tolerance.variance, 1e-8) * values[count - 1] >= 2 * noise
        if not resolvable:
            count = int(np.count_nonzero(values >= _LOCKED_RANGE * values[0]))
        following = values[count] if count < len(values) else 0.0
        ceiling = following + (residuals[count] if count < len(values) else 0.0)
        every_residual = residuals
        wanted, residuals = values[:count], residuals[:count]
        # A value's error is at most its residual r, and r²/gap once it stands clear of the rest.
        gaps = np.maximum(wanted - ceiling, 1e-300)
        if resolvable:
            error = _SAFETY * self.tolerance.variance * wanted
            allowed = np.maximum(error, np.sqrt(error) * np.sqrt(gaps))
            allowed = np.minimum(_SAFETY * self.tolerance.residual * wanted, allowed) + noise
        else:
            allowed = np.full(count, noise)
        shortfall = float((residuals / np.maximum(allowed, 4 * space.asymmetry)).max())
        if shortfall <= 1:
            errors = residuals * np.minimum(residuals / gaps, 1.0) + noise
            tail = _tail(space, values, every_residual, count)
            errors += 2 * space.slant * wanted + min(2 * space.asymmetry, noise)
            vectors, cancelled = space.vectors(count), space.cancelled(count)
            return Pairs(wanted, vectors, errors, cancelled, following, tail), 0
        # Chebyshev's rate. Early Ritz values overstate the gap, so this errs towards going on.
        beyond = max(values[min(count + block, len(values)) - 1], noise)
        rate = math.acosh(1 + 2 * max(wanted[-1] / beyond - 1, 1e-6))
        return None, math.log(shortfall) / rate


def _tail(space: Space, values: Floats, residuals: Floats, count: int) -> Tail:
    is_rough = np.append(residuals[count + 1 :] > _ROUGHLY_CONVERGED * values[count + 1 :], True)
    known = count + 1 + int(is_rough.argmax())
    within = np.square(values[known:]).sum() + np.square(residuals[count:]).sum()
    return Tail(values[:known], float(within) + space.squares_outside())
