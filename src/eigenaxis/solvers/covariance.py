"""The route for tall data: one pass for the d × d covariance, and a second only if needed."""

from dataclasses import replace

import numpy as np

from eigenaxis.solvers.dense import all_pairs, leading_pairs, singular_pairs, square_root
from eigenaxis.solvers.passes import CovariancePass
from eigenaxis.solvers.problem import (
    Request,
    Solution,
    eigenvalue_errors,
    is_pass_cheap,
    scaling_for,
    visible_spectrum,
)
from eigenaxis.sources.base import Source
from eigenaxis.sources.matrices import EPS64, FLOAT32, Floats
from eigenaxis.stats.rank import Scaling, correlation_floor, has_variance
from eigenaxis.stats.scatter import Scatter, measure

# Dropping a direction with less spread than this, on the correlation scale, moves no other axis.
_HARMLESS_SPREAD = 1e-10


def solve(source: Source, request: Request) -> Solution:
    """Try float32 products on float32 data, then float64, then a pass in the rotated basis."""
    scatter = measure(source, dtype=source.fast_type)
    rereadable = source if source.rereadable else None
    if scatter is None or scatter.arithmetic != FLOAT32:
        return solve_scatter(scatter, request, rereadable)
    if (solution := _directly(scaling_for(scatter, request), request)) is not None:
        return solution
    solution = solve_scatter(measure(source), request, rereadable)
    return replace(solution, passes=solution.passes + 1)


def solve_scatter(scatter: Scatter | None, request: Request, source: Source | None) -> Solution:
    """Without a source to read again, the answer is as good as the covariance allows."""
    scaling = scaling_for(scatter, request)
    solution = _directly(scaling, request)
    is_cheap = is_pass_cheap(len(scaling.factors), scaling.scatter.count)
    # Outlier limits need the discarded variances too, so resolve them where that costs little.
    if solution is not None and (solution.is_whole_spectrum or not is_cheap):
        return solution
    return _carefully(scaling, request, source)


def _directly(scaling: Scaling, request: Request) -> Solution | None:
    """The covariance's own eigenpairs, if their estimated error is within the tolerance."""
    values, axes, is_whole, errors, tail = leading_pairs(
        scaling.covariance(), request, scaling.total_variance, scaling.scatter.count
    )
    axes = scaling.widen(axes[: scaling.most_axes])
    wanted = values[: len(axes)]
    noise, error = eigenvalue_errors(values, axes, scaling.rounding(), errors)
    if error > request.tolerance.variance or not scaling.all_have_variance(wanted, axes):
        return None
    values, is_clear = visible_spectrum(values, len(axes), noise, scaling)
    return Solution(scaling, axes, values, is_whole and is_clear, error, 1, tail)


def _carefully(scaling: Scaling, request: Request, source: Source | None) -> Solution:
    """Factor the correlation matrix, in which no column's unit can drown another's."""
    standardized = Scaling.of(scaling.scatter, standardize=True)
    values, vectors, *_ = all_pairs(standardized.covariance())
    floor = correlation_floor(standardized, values[0])
    resolved = values * request.tolerance.variance >= floor
    refine = source is not None and not resolved.all()
    kept = resolved if refine else values > floor
    root = np.sqrt(values[kept])[:, None] * vectors[kept]
    if source is not None and refine:
        root = _refined(CovariancePass(source, standardized), values[kept], vectors)
    sizes = scaling.spreads
    variances, axes, _, errors, _ = singular_pairs(root * sizes, request.tolerance.variance)
    spreads = np.square(axes) @ np.square(sizes)
    if refine:
        inherited = floor / values[kept][-1] * variances
        errors = errors + np.minimum(floor * spreads, inherited)
    else:
        errors = errors + floor * spreads
    axes = scaling.widen(axes)
    (real,) = scaling.has_variance(variances, axes).nonzero()
    real = real[: scaling.most_axes]
    wanted = real[: request.count_among(variances[real], scaling.total_variance)]
    error = float((errors[wanted] / variances[wanted]).max(initial=0.0))
    return Solution(scaling, axes[wanted], variances[real], True, error, passes=1 + refine)


def _refined(multiply: CovariancePass, large: Floats, vectors: Floats) -> Floats:
    """A root of the correlation matrix, with the small directions measured from the rows.

    In the basis `vectors`, the matrix is [[diag(large), B], [Bᵀ, S]]. One pass gives B and S with
    errors relative to their own size, and block Cholesky keeps it so.
    """
    leading, small = vectors[: len(large)], vectors[len(large) :]
    images = multiply(small)
    coupling = (leading @ images.of_directions.T) / np.sqrt(large)[:, None]
    remainder = square_root(images.of_scores - coupling.T @ coupling, least=EPS64**2)
    variances, mixes, *_ = singular_pairs(remainder, tolerance=np.inf)
    directions = mixes @ small
    scaling = multiply.scaling
    resolution = np.minimum(scaling.resolution * scaling.factors, _HARMLESS_SPREAD)
    real = has_variance(variances, directions, resolution[scaling.varying], scaling.scatter.count)
    return np.vstack(
        [
            np.sqrt(large)[:, None] * leading + coupling @ small,
            np.sqrt(variances[real])[:, None] * directions[real],
        ]
    )
