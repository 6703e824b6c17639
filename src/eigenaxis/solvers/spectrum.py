"""The one record that every solver returns, and how far it can be trusted."""

from typing import NamedTuple, Protocol

import numpy as np

from eigenaxis.floats import EPS32, EPS64, Floats
from eigenaxis.options import Target
from eigenaxis.solvers.tail import Tail
from eigenaxis.stats.scaling import ERROR_MARGIN, REPEATED_TERM_BIAS, Estimate, Scaling
from eigenaxis.stats.standardized import Standardized

_CHEAP_PASS_PRODUCTS = 1e8
# Columns more alike than this go through the same arithmetic, and so are rounded alike.
_TWIN_CORRELATION = 0.999
# Of a bound that is itself some 1.3 times the real deviation.
_NOISE_DEVIATIONS = 4.0
# A residual may come from one component's noise alone, and so vary as one normal value does.
_RESIDUAL_MARGIN = 2.5


class Spectrum(NamedTuple):
    """Leading eigenpairs of a symmetric matrix."""

    values: Floats
    """Descending. Those past the vectors' own are known less precisely."""
    vectors: Floats
    """Orthonormal rows. Fewer than were asked for if the rank is low."""
    errors: Floats | float = 0.0
    """Estimated bounds on the absolute errors of the values that have vectors."""
    is_whole: bool = True
    """Whether `values` holds every eigenvalue that is not 0."""
    tail: Tail | None = None
    """Otherwise, what is known of the others, as shares of the trace."""

    @property
    def wanted(self) -> Floats:
        """The values that have vectors."""
        return self.values[: len(self.vectors)]

    @property
    def error(self) -> float:
        """The largest relative error of those."""
        if self is UNRESOLVED:
            return np.inf
        return float(np.maximum.reduce(self.errors / self.wanted, initial=0.0))

    def first(self, count: int) -> "Spectrum":
        """With no more than so many vectors."""
        if count >= len(self.vectors):
            return self
        errors = self.errors if isinstance(self.errors, float) else self.errors[:count]
        return self._replace(vectors=self.vectors[:count], errors=errors)

    def scaled(self, factor: float) -> "Spectrum":
        """Of the matrix times a factor."""
        return self._replace(values=self.values * factor, errors=self.errors * factor)


UNRESOLVED = Spectrum(np.empty(0), np.empty((0, 0)))
"""What a solver returns where float32 products cannot reach the target."""


class Solver(Protocol):
    """A way to the eigenpairs of ZᵀZ that have variance."""

    name: str

    def solve(self, z: Standardized, target: Target) -> Spectrum:
        """The vectors are over the varying columns, and the values have the divisor n."""


def allow_for_rounding(
    spectrum: Spectrum, estimate: Estimate, scaling: Scaling, target: Target
) -> Spectrum:
    """The spectrum of a computed covariance or Gram matrix, as one of the exact matrix.

    Values lost in the matrix's errors are left out, and if a wanted one is, it is `UNRESOLVED`.
    """
    spectrum = spectrum.first(scaling.max_rank)
    values, wanted = spectrum.values[: scaling.max_rank], spectrum.wanted
    (matrix, rounding, *_), twins = estimate, _count_twins(estimate.matrix)
    shared = rounding * twins + EPS64 * values[0]
    noise = ERROR_MARGIN * shared[shared.argmax()]
    noise += 0.0 if estimate.noise is None else estimate.noise.max() * estimate.n_terms
    # Otherwise noise in the large entries could have pushed a wanted value out of the running.
    if not wanted[-1] > 100 * noise:
        return UNRESOLVED
    squares = np.square(spectrum.vectors)
    drift = REPEATED_TERM_BIAS * squares.dot(rounding) / squares.dot(matrix.diagonal())
    errors = spectrum.errors + ERROR_MARGIN * squares.dot(shared) + drift * wanted
    if estimate.noise is not None:
        errors += 4 * EPS32 * np.sqrt(squares @ (twins * matrix.diagonal()) * wanted)
        errors += _errors_from_int16(wanted, squares, estimate, target.tolerance.residual)
    is_whole = spectrum.is_whole
    if len(values) > len(wanted):
        crowding = max(1.0, len(scaling.factors) / scaling.scatter.count)
        noise += crowding * scaling.coarsest**2
        if not values[-1] > 100 * noise:
            hidden = 100 * noise * (len(values) - len(wanted)) ** 0.5
            values = values[: max(len(wanted), np.count_nonzero(values > noise))]
            is_whole = is_whole and bool(values[len(wanted) :].sum() > hidden)
    return Spectrum(values, spectrum.vectors, errors, is_whole, spectrum.tail)


def _errors_from_int16(
    values: Floats, squares: Floats, estimate: Estimate, max_residual: float
) -> Floats:
    """Bounds on the eigenvalues' errors, which are infinite where a residual would be too large.

    Independent noise e on the values x changes the matrix by Σ (xeᵀ + exᵀ + eeᵀ).
    """
    assert estimate.noise is not None
    along = squares @ estimate.noise
    residuals = np.sqrt(along * estimate.matrix.trace() + values * estimate.noise.sum())
    residuals += np.sqrt(squares @ np.square(estimate.noise)) * estimate.n_terms
    # The contract allows a few ε·λ₁ whatever the tolerance.
    allowed = np.maximum(max_residual * values, 4 * EPS32 * values[0])
    errors = _NOISE_DEVIATIONS * 2 * np.sqrt(along * values) + along * estimate.n_terms
    return np.where(_RESIDUAL_MARGIN * residuals <= allowed, errors, np.inf)


def _count_twins(matrix: Floats) -> Floats | int:
    """For each column, how many times its own rounding the columns like it can add up to."""
    if len(matrix) <= 8:
        return len(matrix)
    sizes = np.sqrt(np.abs(matrix.diagonal()) * _TWIN_CORRELATION)
    counts = np.empty(len(matrix))
    for start in range(0, len(matrix), 64):  # In pieces that stay in cache.
        rows = slice(start, start + 64)
        counts[rows] = np.count_nonzero(np.abs(matrix[rows]) >= sizes[rows, None] * sizes, axis=1)
    return 2 * counts - 1  # Twins beside a wild row also lose whole terms together.


def is_pass_cheap(size: int, length: int) -> bool:
    """Whether the products between `size` vectors of this length cost next to nothing."""
    return length * size**2 <= _CHEAP_PASS_PRODUCTS
