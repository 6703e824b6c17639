"""Scatters made from other scatters, or from a given covariance."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import EPS64, Floats
from eigenaxis.sources.checks import as_numbers
from eigenaxis.stats.scaling import ERROR_MARGIN, Scaling
from eigenaxis.stats.scatter import UNKNOWN_COUNT, Scatter
from eigenaxis.storage import Centre
from eigenaxis.storage.dense import precision_of


def scatter_from_covariance(
    covariance: ArrayLike, mean: ArrayLike | None, n_rows: float | None, ddof: int
) -> Scatter:
    """The covariance is taken as exact, to the precision that it is stored in."""
    matrix = np.atleast_2d(as_numbers(covariance, "moments.covariance"))
    size = len(matrix)
    if matrix.shape != (size, size) or not size:
        raise EigenaxisError("moments.not_square", shape=matrix.shape)
    precision = max(precision_of(np.asarray(covariance).dtype), EPS64)
    _require_covariance(matrix, 4 * ERROR_MARGIN * size * precision)
    centre = np.zeros(size) if mean is None else as_numbers(mean, "moments.mean").reshape(-1)
    if len(centre) != size:
        raise EigenaxisError("moments.mean_size", count=len(centre), size=size)
    if n_rows is not None and not 0 < n_rows < math.inf:
        raise EigenaxisError("moments.bad_n_rows", value=n_rows)
    count = UNKNOWN_COUNT if n_rows is None else max(math.ceil(n_rows), size + 1)
    weight = 1.0 if n_rows is None else float(n_rows)
    blank = Scatter(count, weight, Centre(centre, np.zeros(size)), matrix, 0.0, np.zeros(size))
    sums = (matrix + matrix.T) * (weight / 2 / blank.inflation(ddof))
    return replace(blank, sums=sums, rounding=precision * sums.diagonal())


def _require_covariance(matrix: Floats, slack: float) -> None:
    variances = matrix.diagonal()
    if variances.min() < 0:
        at = int(np.argmin(variances))
        raise EigenaxisError("moments.negative_variance", at=at, value=variances[at])
    sizes = np.sqrt(np.where(variances > 0, variances, variances.max() or 1.0))
    scaled = matrix / sizes / sizes[:, None]
    if (asymmetry := np.abs(scaled - scaled.T)).max() > slack:
        row, column = np.unravel_index(np.argmax(asymmetry), asymmetry.shape)
        entries = {"upper": matrix[row, column], "lower": matrix[column, row]}
        raise EigenaxisError("moments.asymmetric", row=row, column=column, **entries)
    if np.linalg.eigvalsh(scaled)[0] < -slack:
        raise EigenaxisError("moments.indefinite")


@np.errstate(all="ignore")
def mapped(scaling: Scaling, matrix: Floats) -> Scatter:
    """The scatter of ``rows @ matrix``, remembering how much of it is rounding."""
    scatter, squares = scaling.scatter, np.square(matrix)
    centre = Centre(scatter.centre.origin @ matrix, scatter.centre.offset @ matrix)
    sums = matrix.T @ scatter.sums @ matrix
    rounding = scatter.rounding @ squares
    reach = (np.abs(matrix) * scaling.std[:, None]).max(axis=0)
    if not ((reach == 0) | ((reach > 1e-140) & (reach < 1e140))).all():
        raise EigenaxisError("moments.map_out_of_range")
    varies = sums.diagonal() > 4 * ERROR_MARGIN * rounding
    sums = (sums + sums.T) * (np.outer(varies, varies) / 2)
    magnitude = np.hypot(centre.point, np.sqrt(sums.diagonal() / scatter.weight))
    resolution = np.sqrt(np.square(scaling.resolution) @ squares)
    precision = resolution / np.where(magnitude > 0, magnitude, 1.0)
    return replace(scatter, centre=centre, sums=sums, precision=precision, rounding=rounding)


def shrunk(scatter: Scatter, amount: float, toward_diagonal: bool) -> Scatter:
    """A blend with a diagonal matrix of the same trace."""
    diagonal = scatter.sums.diagonal()
    target = diagonal if toward_diagonal else np.full(len(diagonal), diagonal.mean())
    return replace(
        scatter,
        sums=(1 - amount) * scatter.sums + np.diag(amount * target),
        rounding=(1 - amount) * scatter.rounding + EPS64 * amount * target,
        # The number of rows no longer bounds the rank.
        count=max(scatter.count, len(diagonal) + 1),
    )


def reordered(scatter: Scatter, positions: list[int]) -> Scatter:
    """With these columns, in this order."""
    centre = scatter.centre
    return replace(
        scatter,
        centre=Centre(centre.origin[positions], centre.offset[positions]),
        sums=scatter.sums[np.ix_(positions, positions)],
        precision=np.broadcast_to(scatter.precision, len(scatter.rounding))[positions],
        rounding=scatter.rounding[positions],
    )
