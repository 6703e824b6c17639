"""The solver for a few components of large data: block Lanczos, at one pass for each step."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import EPS32, EPS64, FLOAT32, FLOAT64, Floats
from eigenaxis.limits import fits_in_memory, memory_error
from eigenaxis.options import TOLERANCES, Target
from eigenaxis.solvers import costs
from eigenaxis.solvers.eigh import of_factor, square_root
from eigenaxis.solvers.krylov_basis import KrylovBasis
from eigenaxis.solvers.lanczos import Budget, Lanczos, basis_size
from eigenaxis.solvers.spectrum import UNRESOLVED, Spectrum
from eigenaxis.stats.scaling import ERROR_MARGIN, Scaling
from eigenaxis.stats.standardized import Standardized

# A prime, so that rows with a daily or weekly rhythm are sampled evenly.
_SAMPLE_STEP = 17


@dataclass(frozen=True)
class Krylov:
    """Raises `SlowConvergenceError` rather than return an answer that has not converged."""

    seconds: float = math.inf
    """The estimated time of the direct solver that will take over."""
    name = "krylov"

    def solve(self, z: Standardized, target: Target) -> Spectrum:
        if not z.rereadable:
            raise EigenaxisError("fit.krylov_reads_again")
        z.expect_passes()
        scaling, budget = z.scaling, Budget(self.seconds)
        if target.share is None:
            return _find_leading(z, target.count or scaling.max_rank, target, budget)
        count = costs.FIRST_COUNT_FOR_SHARE
        while True:
            spectrum = _find_leading(z, count, target, budget)
            found = spectrum.wanted
            lacking = target.share * scaling.total_variance - found.sum()
            if lacking <= 0 or len(found) < count:
                return spectrum.first(target.count_among(found, scaling.total_variance))
            count = max(2 * count, count + math.ceil(1.5 * lacking / found[-1]))


def _find_leading(z: Standardized, count: int, target: Target, budget: Budget) -> Spectrum:
    """Eigenvalues too small to resolve beside the others are found in stages, by deflation."""
    scaling = z.scaling
    count = min(count, scaling.max_rank)
    _require_affordable(_shape_of(z), count, budget)
    spectrum = _run_lanczos(z, count, None, target, budget)
    while (is_real := scaling.has_variance(spectrum.wanted, spectrum.vectors)).sum() < count:
        if z.arithmetic == FLOAT32:
            return UNRESOLVED
        if not (lacking := min(count - int(is_real.sum()), scaling.max_rank - len(is_real))):
            break
        more = _run_lanczos(z, lacking, spectrum, target, budget)
        if not len(more.vectors):
            break
        joined = _join(z, spectrum, more, target)
        if len(joined.vectors) <= len(spectrum.vectors):
            break
        spectrum = joined
    kept = np.flatnonzero(is_real)[:count]
    is_whole = len(kept) < count or count == scaling.max_rank
    values, vectors = spectrum.values[kept], spectrum.vectors[kept]
    errors = np.asarray(spectrum.errors)[kept] + z.product_errors(values, vectors)
    following = spectrum.values[:0] if is_whole else spectrum.values[-1:]
    return Spectrum(np.append(values, following), vectors, errors, is_whole, spectrum.tail)


def _run_lanczos(
    z: Standardized, count: int, found: Spectrum | None, target: Target, budget: Budget
) -> Spectrum:
    """The leading eigenpairs orthogonal to those already found."""
    scaling, shape = z.scaling, _shape_of(z)
    # What the components already found leak into the rest.
    leak = 0.0 if found is None else (4 * ERROR_MARGIN * EPS64) ** 2 * found.values[0]
    sample = None
    # The float32 tolerance leaves too few passes for a component unseen in a sample to emerge.
    if found is None and target.tolerance == TOLERANCES[FLOAT64]:
        is_tall = shape.rows >= _SAMPLE_STEP * max(2 * shape.columns, 1000)
        sample = z.sampled(_SAMPLE_STEP) if is_tall else None
    lanczos = Lanczos(
        partial(z.normal_product, centre_fully=found is not None),
        shape,
        shape.rows,
        target.tolerance,
        budget,
        EPS32 if z.arithmetic == FLOAT32 else 0.0,
        partial(_count_above_rounding, scaling, leak),
        None if sample is None else sample.normal_product,
    )
    return lanczos.leading(count, None if found is None else found.vectors).scaled(
        scaling.total_variance
    )


def _join(z: Standardized, first: Spectrum, second: Spectrum, target: Target) -> Spectrum:
    """Rayleigh–Ritz on the span of both, from the scores, whose rounding is relative."""
    vectors = np.vstack([first.vectors, second.vectors])
    root = square_root(z.score_covariance(vectors)[1])
    values, coefficients, rounding, *_ = of_factor(root, target.tolerance.eigenvalue)
    errors = np.append(first.errors, second.errors)[: len(values)] + rounding
    return Spectrum(np.append(values, second.values[-1]), coefficients @ vectors, errors, False)


def _count_above_rounding(scaling: Scaling, leak: float, shares: Floats, basis: KrylovBasis) -> int:
    """The number of Ritz values to converge, leaving out those at rounding level.

    Those never converge. They are left out only if no real eigenvalue could lie beneath them.
    """
    values = shares * scaling.total_variance - leak
    if not (is_negligible := 100 * values < scaling.spreads.min() ** 2).any():
        return len(values)
    is_negligible &= ~scaling.has_variance(values, basis.ritz_vectors(len(values)))
    return int(np.argmax(is_negligible)) if is_negligible.any() else len(values)


def _shape_of(z: Standardized) -> costs.Shape:
    assert z.dataset is not None
    scaling, dataset = z.scaling, z.dataset
    sizes = scaling.scatter.count, len(scaling.varying), z.arithmetic.itemsize
    return costs.Shape(*sizes, dataset.density, dataset.bytes_per_second)


def _require_affordable(shape: costs.Shape, count: int, budget: Budget) -> None:
    seconds, block = costs.iteration(shape, count)
    budget.require(seconds)
    vectors = min(basis_size(count, block), shape.columns)
    if not fits_in_memory(size := 8 * (2 * vectors * shape.columns + 4 * vectors * vectors)):
        work = Phrase("fit.components_work", count=count, n_columns=shape.columns)
        raise memory_error(size, work, Phrase("fit.components_remedy"))
