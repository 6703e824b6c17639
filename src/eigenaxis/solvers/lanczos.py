"""Block Lanczos (Golub and Underwood, 1977) with thick restarts (Wu and Simon, 2000)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import EPS64, Floats
from eigenaxis.options import Tolerance
from eigenaxis.solvers import costs
from eigenaxis.solvers.krylov_basis import KrylovBasis
from eigenaxis.solvers.spectrum import Spectrum
from eigenaxis.solvers.tail import Tail
from eigenaxis.stats.scaling import ERROR_MARGIN

MAX_PASSES = 3000
# Pairs that are set aside so that smaller ones can be resolved lie within this of the largest.
_LOCKED_RANGE = 1e-4
_SAFETY = 0.7
# Leaves room for the rounding of float32 products, or the whole fit would be repeated in float64.
_SAFETY_IF_ROUNDED = 0.4
_ROUGH_STEPS = 5
_EARLY_STEPS = 4
_MAX_OVERRUN = 1.4
_NOISE_MARGIN = 1.15
_ROUGHLY_CONVERGED = 0.1


class SlowConvergenceError(EigenaxisError):
    """Convergence is so slow that a direct solver would be quicker, or that it is hopeless."""


@dataclass
class Budget:
    """Counts the estimated time of the passes against that of a direct solver."""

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
        is_late = self.spent > self.seconds and self.spent + seconds > _MAX_OVERRUN * self.seconds
        if seconds > self.seconds or is_late or self.passes >= MAX_PASSES:
            raise SlowConvergenceError("fit.not_converged", passes=self.passes)


def basis_size(count: int, block: int) -> int:
    """The most vectors held at once."""
    return 2 * count + 14 * block


@dataclass(frozen=True)
class Lanczos:
    """For a positive semi-definite operator of trace 1. Vectors are rows."""

    apply: Callable[[Floats], Floats]
    shape: costs.Shape
    """For costs; `shape.columns` is the operator's size."""
    samples: int
    """How many vectors the operator is the mean square of."""
    tolerance: Tolerance
    budget: Budget
    operator_rounding: float = 0.0
    """The relative error of its products, where that is more than float64's."""
    count_to_converge: Callable[[Floats, KrylovBasis], int] = lambda values, _basis: len(values)
    """Given bounds on the leading values, how many come before one that is negligible."""
    apply_roughly: Callable[[Floats], Floats] | None = None
    """A much cheaper operator with nearly the same leading vectors, to start from."""

    def leading(self, count: int, locked: Floats | None = None) -> Spectrum:
        """The leading pairs orthogonal to `locked`, and a lower bound on the next eigenvalue.

        Fewer come back where the rest are too small to resolve beside them: lock those and call
        again. None come back if all that remains is negligible.
        """
        block = costs.iteration(self.shape, count)[1]
        locked = np.empty((0, self.shape.columns)) if locked is None else locked
        while True:
            spectrum = self._converge(count, block, locked)
            # A block finds only as many copies of an eigenvalue as it has vectors.
            first, last = spectrum.wanted[: 1 - block], spectrum.wanted[block - 1 :]
            is_tied = first - last <= 4 * self.tolerance.residual * first
            # More copies of the last would change no component, but they must be noted.
            is_tied[-1:] = first[-1:] - last[-1:] <= self.tolerance.eigenvalue * first[-1:]
            if not is_tied.any():
                return spectrum
            block = min(4 * block, count + 1)

    def _converge(self, count: int, block: int, locked: Floats) -> Spectrum:
        basis = KrylovBasis(self.shape.columns, basis_size(count, block), block, locked)
        if self.apply_roughly is not None and count < block:
            rough = KrylovBasis(self.shape.columns, _ROUGH_STEPS * block, block, locked)
            while not (rough.is_full or rough.is_exhausted):
                rough.grow(self.apply_roughly)
            rough.ritz_values()
            basis.start_near(rough.ritz_vectors(block))
        step = costs.krylov_step(self.shape, count, block)
        wait = 0.0
        while True:
            basis.grow(self.apply)
            self.budget.charge(step)
            wait -= 1
            is_early = 2 * block <= basis.size <= _EARLY_STEPS * block and not len(locked)
            if is_early and self._is_noise(basis, count):
                self.budget.require(costs.passes_in_noise(count, block) * step)
            is_due = wait <= 0 and basis.size >= count + 2 * block
            if is_due or basis.is_full or basis.is_exhausted:
                spectrum, passes_left = self._check_convergence(basis, count, block)
                if spectrum is not None:
                    return spectrum
                self.budget.require(passes_left * step)
                # Check again sooner where checking is cheap beside a pass.
                checking = costs.eigensolver(basis.size, basis.size) / step
                wait = min(passes_left, math.sqrt(4 * checking * passes_left))
                if basis.is_full:
                    basis.restart(count + 4 * block)

    def _is_noise(self, basis: KrylovBasis, count: int) -> bool:
        """Whether a wanted value is no higher than white noise of the remaining trace reaches."""
        values, residuals = (part[: min(count, basis.size // 3)] for part in basis.ritz_values())
        size = self.shape.columns
        level = (1 - np.cumsum(values) + values) / (size - np.arange(len(values)))
        edge = level * (1 + math.sqrt(size / self.samples)) ** 2
        return bool((values + residuals <= _NOISE_MARGIN * edge).any())

    def _check_convergence(
        self, basis: KrylovBasis, count: int, block: int
    ) -> tuple[Spectrum | None, float]:
        """The pairs if they have converged, or else a guess at the passes still needed."""
        values, residuals = (np.append(part, 0.0) for part in basis.ritz_values())
        count = min(count, basis.size)
        count = self.count_to_converge(values[:count] + residuals[:count], basis)
        if not count or values[0] <= 0:
            return Spectrum(np.zeros(1), basis.ritz_vectors(0), values[:0], False), 0
        noise = ERROR_MARGIN * EPS64 * values[0]
        resolvable = max(self.tolerance.eigenvalue, 1e-8) * values[count - 1] >= 2 * noise
        if not resolvable:
            count = int(np.count_nonzero(values >= _LOCKED_RANGE * values[0]))
        wanted, own = values[:count], residuals[:count]
        # A value's error is at most its residual r, and r²/gap once it stands clear of the rest.
        gaps = np.maximum(wanted - (values[count] + residuals[count]), 1e-300)
        allowed = np.full(count, noise)
        if resolvable:
            safety = _SAFETY_IF_ROUNDED if self.operator_rounding else _SAFETY
            error = safety * self.tolerance.eigenvalue * wanted
            by_value = np.maximum(error, np.sqrt(error) * np.sqrt(gaps))
            allowed += np.minimum(_SAFETY * self.tolerance.residual * wanted, by_value)
        shortfall = float((own / np.maximum(allowed, 4 * basis.asymmetry)).max())
        if shortfall <= 1:
            errors = own * np.minimum(own / gaps, 1.0) + noise + min(2 * basis.asymmetry, noise)
            errors += 2 * basis.orthogonality_loss * wanted
            errors += self.operator_rounding * basis.cancelled(count)
            tail = _tail_beyond(count, basis, values[:-1], residuals[:-1])
            return Spectrum(values[: count + 1], basis.ritz_vectors(count), errors, False, tail), 0
        # Chebyshev's rate. Early Ritz values overstate the gap, so this errs towards going on.
        beyond = max(values[min(count + block, basis.size) - 1], noise)
        rate = math.acosh(1 + 2 * max(wanted[-1] / beyond - 1, 1e-6))
        return None, math.log(shortfall) / rate


def _tail_beyond(count: int, basis: KrylovBasis, values: Floats, residuals: Floats) -> Tail:
    is_rough = np.append(residuals[count + 1 :] > _ROUGHLY_CONVERGED * values[count + 1 :], True)
    known = count + 1 + int(is_rough.argmax())
    within = np.square(values[known:]).sum() + np.square(residuals[count:]).sum()
    return Tail(values[:known], float(within) + basis.squares_outside())
