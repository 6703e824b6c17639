"""Reference answers from the values as stored, in integer and 120-digit arithmetic."""

from dataclasses import dataclass
from fractions import Fraction

import mpmath
import numpy as np


@dataclass
class Exact:
    variances: np.ndarray
    centred: np.ndarray
    """In the analysed units, rounded only at the end."""


def exact_pca(data, standardize=False, constant=()):
    """Eigenvalues with divisor n. Columns listed as constant are zeroed."""
    count = len(data)
    cells = [[Fraction(cell) for cell in column] for column in data.T.tolist()]
    denominator = max(cell.denominator for column in cells for cell in column)
    whole = np.array([[int(c * denominator) for c in column] for column in cells], dtype=object).T
    whole = whole * count - whole.sum(axis=0)
    whole[:, list(constant)] = 0
    with mpmath.workdps(120):
        units = [mpmath.mpf(count * denominator)] * whole.shape[1]
        if standardize:
            units = [mpmath.sqrt(mpmath.mpf(s) / count) or 1 for s in (whole * whole).sum(axis=0)]
        centred = whole / np.array(units, dtype=object)
        if count < whole.shape[1]:
            products = centred @ centred.T
        else:
            products = (whole.T @ whole) / np.outer(units, units)
        values = mpmath.eigsy(mpmath.matrix(products.tolist()) / count, eigvals_only=True)
        return Exact(np.array(sorted(map(float, values), reverse=True)), centred.astype(float))


def svd_pca(data, standardize=False):
    """The same by SVD in float64, for data too large for `exact_pca` and well conditioned."""
    centred = data.astype(float) - data[0].astype(float)
    centred -= centred.mean(axis=0)
    if standardize:
        centred /= np.where(centred.std(axis=0) > 0, centred.std(axis=0), 1)
    return Exact(np.linalg.svd(centred, compute_uv=False) ** 2 / len(data), centred)


def assert_meets_contract(model, exact, single=False, tolerance=None):
    """Variances, residuals and orthonormality, to the bounds of docs/accuracy.md."""
    variances, axes = model.variances, model.components
    real = variances > 0
    wanted = exact.variances[: real.sum()]
    condition = np.sqrt(wanted[0] / wanted)
    bound = tolerance or np.maximum(1e-4 if single else 1e-8, 10 * 2.2e-16 * condition)
    errors = np.abs(variances[real] / wanted - 1)
    assert (errors <= bound).all(), f"variances are off by {errors.max():.1e}"
    images = (exact.centred @ axes[real].T).T @ exact.centred / len(exact.centred)
    residuals = np.linalg.norm(images / wanted[:, None] - axes[real], axis=1)
    floor = 8 * (1.2e-7 if single else 2.2e-16) * condition**2
    assert (residuals <= np.maximum(1e-3 if single else 1e-5, floor)).all(), residuals.max()
    departure = np.abs(axes @ axes.T - np.eye(len(axes))).max()
    assert departure <= (1e-5 if single else 1e-10), f"axes are off square by {departure:.1e}"
    return errors.max()
