"""The solver for tall data: the eigenpairs of the d × d covariance, from one pass."""

import numpy as np

from eigenaxis.floats import EPS64, FLOAT32, Floats
from eigenaxis.options import Target
from eigenaxis.solvers.eigh import leading_eigenpairs, of_factor, square_root
from eigenaxis.solvers.spectrum import UNRESOLVED, Spectrum, allow_for_rounding, is_pass_cheap
from eigenaxis.stats.scaling import correlation_floor, has_variance
from eigenaxis.stats.standardized import Standardized
from eigenaxis.stats.symmetric import eigh_descending

# Dropping a direction with less spread than this, on the correlation scale, moves no other.
_HARMLESS_SPREAD = 1e-10


class Covariance:
    """Forming ZᵀZ squares the condition number, so where that shows, the answer is refined."""

    name = "covariance"

    def solve(self, z: Standardized, target: Target) -> Spectrum:
        covariance = z.covariance()
        scaling = z.scaling
        spectrum = leading_eigenpairs(
            covariance.matrix, target, scaling.total_variance, scaling.scatter.count
        )
        spectrum = allow_for_rounding(spectrum, covariance, scaling, target)
        is_accurate = spectrum.error <= target.tolerance.eigenvalue and scaling.all_have_variance(
            spectrum.wanted, spectrum.vectors
        )
        if z.arithmetic == FLOAT32:
            return spectrum if is_accurate else UNRESOLVED
        # The discarded eigenvalues are resolved too, where that costs little.
        is_cheap = is_pass_cheap(len(scaling.factors), scaling.scatter.count)
        if is_accurate and (spectrum.is_whole or not is_cheap):
            return spectrum
        return _refine(z, target)


def _refine(z: Standardized, target: Target) -> Spectrum:
    """The SVD of a factor of the covariance, built from the correlation matrix.

    There no column's unit can drown another's. Without rows to read again, the answer is as good
    as the covariance allows.
    """
    scaling, correlation = z.scaling, z.as_correlation()
    values, vectors = eigh_descending(correlation.covariance().matrix)
    floor = correlation_floor(correlation.scaling, values[0])
    resolved = values * target.tolerance.eigenvalue >= floor
    if reads_again := z.rereadable and not resolved.all():
        root = _root_from_rows(correlation, values[resolved], vectors)
    else:
        root = np.sqrt(values[values > floor])[:, None] * vectors[values > floor]
    spectrum = of_factor(root * scaling.spreads, target.tolerance.eigenvalue)
    inherited = floor * (np.square(spectrum.vectors) @ np.square(scaling.spreads))
    if reads_again:
        inherited = np.minimum(inherited, floor / values[resolved][-1] * spectrum.values)
    real = np.flatnonzero(scaling.has_variance(spectrum.values, spectrum.vectors))[
        : scaling.max_rank
    ]
    spectrum = Spectrum(
        spectrum.values[real], spectrum.vectors[real], (spectrum.errors + inherited)[real]
    )
    return spectrum.first(target.count_among(spectrum.values, scaling.total_variance))


def _root_from_rows(correlation: Standardized, large: Floats, vectors: Floats) -> Floats:
    """A root of the correlation matrix, with the small directions measured from the rows.

    In the basis `vectors`, the matrix is [[diag(large), B], [Bᵀ, S]]. One pass gives B and S with
    errors relative to their own size, and block Cholesky keeps it so.
    """
    leading, small = vectors[: len(large)], vectors[len(large) :]
    images, of_scores = correlation.score_covariance(small)
    coupling = (leading @ images.T) / np.sqrt(large)[:, None]
    remainder = square_root(of_scores - coupling.T @ coupling, least=EPS64**2)
    values, coefficients, *_ = of_factor(remainder, tolerance=np.inf)
    directions, scaling = coefficients @ small, correlation.scaling
    resolution = np.minimum(scaling.narrow(scaling.resolution * scaling.factors), _HARMLESS_SPREAD)
    real = has_variance(values, directions, resolution, scaling.scatter.count)
    return np.vstack(
        [
            np.sqrt(large)[:, None] * leading + coupling @ small,
            np.sqrt(values[real])[:, None] * directions[real],
        ]
    )
