"""Rotations that let the components correlate.

Each gives the matrix U for which the pattern is L U, from loadings L. The components' correlations
are (UᵀU)⁻¹, which has a unit diagonal.
"""

from typing import Any

import numpy as np

from eigenaxis.analysis.interpreting.varimax import summed_products, varimax_matrix
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats

_MAX_STEPS = 5000
_CONVERGED_SLOPE = 1e-9
# Keeps the logarithm of the criterion finite where each column has one component.
_ROUNDING = 1e-12
# Past this condition number, two components have all but merged.
_MAX_CONDITION = 1e7


def promax_matrix(loadings: Floats, power: float) -> Floats:
    """Hendrickson and White (1964): the least-squares fit to a power of the varimax loadings."""
    orthogonal = varimax_matrix(loadings)
    rotated = loadings @ orthogonal
    # The scale of each column of U is set last, so this only keeps the power from underflowing.
    target = np.sign(rotated) * (np.abs(rotated) / np.abs(rotated).max(axis=0)) ** power
    return _with_unit_scores(orthogonal @ np.linalg.lstsq(rotated, target)[0], "promax")


def oblimin_matrix(loadings: Floats) -> Floats:
    """Direct quartimin (Jennrich and Sampson, 1966): the least Σᵢ Σ_{j≠l} pᵢⱼ² pᵢₗ², by L-BFGS.

    With L = QS for orthonormal Q, the search is over W in P = QWD, where the diagonal D gives the
    scores variance 1. Unlike a search over U, that is not slowed by very unequal eigenvalues.
    """
    from scipy.optimize import minimize

    basis, factor = np.linalg.qr(loadings)
    size, floor = len(factor), _ROUNDING * np.square(np.square(loadings).sum(axis=1)).sum()
    summed, others = summed_products(basis), 1 - np.eye(size)

    def slopes_at(matrix: Floats) -> Any:
        """A quarter of the criterion's gradient in WD."""
        if summed:
            return np.einsum("jab,bj->aj", np.tensordot(others, summed(matrix), 1), matrix)
        return basis.T @ ((pattern := basis @ matrix) * (np.square(pattern) @ others))

    def log_criterion(entries: Floats) -> tuple[float, Floats]:
        inverse = np.linalg.inv(mixing := entries.reshape(size, size))
        spreads = np.linalg.norm(scores := inverse @ factor, axis=1)
        slopes = slopes_at(mixing * spreads) * spreads
        parts = (slopes * mixing).sum(axis=0)
        gradient = slopes - (inverse.T * parts / np.square(spreads)) @ scores @ scores.T
        return np.log(parts.sum() + floor), 4 * gradient.ravel() / (parts.sum() + floor)

    def search(start: Floats) -> Any:
        entries = (start / np.linalg.norm(start, axis=0)).ravel()
        limits = {"maxfun": _MAX_STEPS, "ftol": 0.0, "gtol": _CONVERGED_SLOPE}
        return minimize(log_criterion, entries, method="L-BFGS-B", jac=True, options=limits)

    # There can be several minima. Other programs start from the unrotated components.
    starts = factor @ varimax_matrix(loadings), factor
    found = min(map(search, starts), key=lambda result: result.fun)
    if found.nfev >= _MAX_STEPS:
        raise EigenaxisError("survey.diverges", method="oblimin", count=size)
    return _with_unit_scores(np.linalg.solve(factor, found.x.reshape(size, size)), "oblimin")


def _with_unit_scores(matrix: Floats, method: str) -> Floats:
    """Its columns scaled so that the scores have variance 1."""
    if not np.linalg.cond(matrix / np.linalg.norm(matrix, axis=0)) < _MAX_CONDITION:
        raise EigenaxisError("survey.merged", method=method, count=len(matrix))
    scaled: Floats = matrix * np.linalg.norm(np.linalg.inv(matrix), axis=1)
    return scaled
