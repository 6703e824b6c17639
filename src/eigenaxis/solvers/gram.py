"""The solver for wide data. If ZZᵀu = λu, then Zᵀu/√λ is a component with the same eigenvalue."""

from functools import partial

import numpy as np

from eigenaxis.floats import EPS64, FLOAT32, Floats
from eigenaxis.options import Target
from eigenaxis.solvers.eigh import leading_eigenpairs, of_factor, square_root
from eigenaxis.solvers.spectrum import UNRESOLVED, Spectrum, allow_for_rounding, is_pass_cheap
from eigenaxis.stats.scaling import REPEATED_TERM_BIAS
from eigenaxis.stats.standardized import Standardized
from eigenaxis.stats.symmetric import eigh_descending
from eigenaxis.threads import run_lapack

_ORTHONORMAL_ENOUGH = 1e-11


class Gram:
    """Decomposes the n × n matrix of products between rows, and refines as `Covariance` does."""

    name = "gram"

    def solve(self, z: Standardized, target: Target) -> Spectrum:
        gram, scaling = z.gram(), z.scaling
        spectrum = leading_eigenpairs(
            gram.matrix, target, scaling.total_variance, len(scaling.varying)
        )
        is_cheap = spectrum.is_whole and is_pass_cheap(len(gram.matrix), len(scaling.factors))
        spectrum = allow_for_rounding(spectrum, gram, scaling, target)
        if spectrum.error <= target.tolerance.eigenvalue and (spectrum.is_whole or not is_cheap):
            coefficients = spectrum.vectors / np.sqrt(spectrum.wanted)[:, None]
            components = scaling.narrow(z.row_products().combined(coefficients))
            if spectrum.error > _ORTHONORMAL_ENOUGH:
                components = run_lapack(len(components), partial(_orthonormalize, components))
            if scaling.all_have_variance(spectrum.wanted, components):
                return spectrum._replace(vectors=components)
        return UNRESOLVED if z.arithmetic == FLOAT32 else _refine(z, gram.matrix, target)


def _orthonormalize(components: Floats) -> Floats:
    """Gram–Schmidt, in order, also removes what the large components leaked into the small."""
    factor = np.linalg.cholesky(components @ components.T)
    return np.asarray(np.linalg.inv(factor) @ components)


def _refine(z: Standardized, gram: Floats, target: Target) -> Spectrum:
    """Build the matrix again from rotated rows, whose products have errors of their own size."""
    scaling, rows = z.scaling, z.row_products(centre_fully=True)
    tolerance, total = target.tolerance.eigenvalue, scaling.total_variance
    rotation = eigh_descending(gram)[1]
    estimates, coefficients, *_ = of_factor(square_root(rows.gram_of_combined(rotation)), tolerance)
    estimates = estimates[: scaling.max_rank]
    is_cheap = is_pass_cheap(len(gram), len(scaling.factors))
    count = len(estimates) if is_cheap else target.count_among(estimates, total)
    while True:
        factor = scaling.narrow(rows.combined(coefficients[:count] @ rotation))
        values, vectors, errors, *_ = of_factor(factor, tolerance)
        (real,) = scaling.has_variance(values, vectors).nonzero()
        # A direction of mere rounding may have taken the place of a real, smaller one.
        if len(real) == count or count == len(estimates):
            break
        count = len(estimates)
    known = np.concatenate([values[real], estimates[count : count + 1]])
    spectrum = Spectrum(
        known,
        vectors[real],
        (errors + REPEATED_TERM_BIAS * EPS64 * values)[real],
        count == len(estimates),
    )
    return spectrum.first(target.count_among(values[real], total))
