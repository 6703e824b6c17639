"""What a solver is asked for, and what it gives back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.solvers.tail import Tail
from eigenaxis.sources.matrices import EPS64, FLOAT32, FLOAT64, Floats, largest
from eigenaxis.stats.rank import ERROR_MARGIN, Scaling
from eigenaxis.stats.scatter import Scatter


class Tolerance(NamedTuple):
    """The accuracy contract, as relative errors."""

    variance: float
    residual: float
    """‖Σq − λq‖ / λ."""


TOLERANCES = {FLOAT64: Tolerance(1e-8, 1e-5), FLOAT32: Tolerance(1e-4, 1e-3)}
# So that a share of 0.9 is reached by 4.5 of 5, whichever way that rounds.
_SHARE_SLACK = 1e-12
_CHEAP_PASS_PRODUCTS = 1e8


class Request(NamedTuple):
    """With neither a count nor a share, every axis that has variance."""

    n_axes: int | None
    share: float | None
    standardize: bool
    tolerance: Tolerance

    def count_among(self, variances: Floats, total: float) -> int:
        """How many of these descending variances are wanted."""
        if self.share is None:
            return min(self.n_axes or len(variances), len(variances))
        reached = np.cumsum(variances) >= self.share * total * (1 - _SHARE_SLACK)
        return int(np.argmax(reached)) + 1 if reached.any() else len(variances)


def parse_request(
    n_components: object, standardize: bool, float_type: np.dtype[Any] = FLOAT64
) -> Request:
    """Check what the caller asked for."""
    count = share = None
    if isinstance(n_components, int | np.integer) and n_components >= 1:
        count = int(n_components)
    elif isinstance(n_components, float | np.floating) and 0 < n_components <= 1:
        share = float(n_components) if n_components < 1 else None
    elif n_components is not None:
        raise _bad_count(n_components)
    if isinstance(n_components, bool):
        raise _bad_count(n_components)
    return Request(count, share, bool(standardize), TOLERANCES[float_type])


def _bad_count(n_components: object) -> EigenaxisError:
    return EigenaxisError(
        f"n_components={n_components!r}, but it must be a whole number from 1 up, a share of the "
        'variance in (0, 1], "auto", or None for all.'
    )


@dataclass(frozen=True, eq=False)
class Solution:
    """Axes with variance, in the analysed units with divisor n. Fewer than asked if rank is low."""

    scaling: Scaling
    axes: Floats
    variances: Floats
    """Descending. Those past the axes' own are known less precisely."""
    is_whole_spectrum: bool
    error: float
    """An estimated bound on the relative error of the axes' variances."""
    passes: int
    tail: Tail | None = None
    """As shares of the total variance."""


def scaling_for(scatter: Scatter | None, request: Request) -> Scaling:
    """The scaling, once the first pass has shown that the request makes sense."""
    if scatter is None or scatter.count < 2:
        found = "no rows" if scatter is None else "only one row"
        raise EigenaxisError(
            f"The data has {found} to analyse, and variance needs at least two. "
            "Rows of weight 0, and rows dropped for missing cells, do not count."
        )
    scaling = Scaling.of(scatter, request.standardize)
    if not len(scaling.varying):
        raise EigenaxisError("Every column is constant, so there is no variance to analyse.")
    require_count_within(request.n_axes, max(scatter.count, scatter.weight), len(scaling.factors))
    return scaling


def require_count_within(count: int | None, n_rows: float | None, n_columns: int) -> None:
    """Refuse more axes than there are rows or columns."""
    limit = n_columns if n_rows is None else min(int(n_rows), n_columns)
    if count is not None and count > limit:
        cause = "columns" if limit == n_columns else "rows"
        raise EigenaxisError(
            f"n_components={count}, but data with {limit:,} {cause} has at most {limit:,} axes. "
            "Ask for fewer, or pass None to keep all that have variance."
        )


def eigenvalue_errors(
    values: Floats, vectors: Floats, rounding: Floats, errors: Floats | float
) -> tuple[float, float]:
    """The noise in a matrix's eigenvalues, and the worst relative error of those with vectors.

    `rounding` is the scale of the error in its diagonal, and `errors` are the eigensolver's.
    """
    wanted = values[: len(vectors)]
    noise = ERROR_MARGIN * (largest(rounding) + EPS64 * values[0])
    # Otherwise noise in the large entries could have pushed a wanted axis out of the running.
    if not wanted[-1] > 100 * noise:
        return noise, np.inf
    errors = errors + ERROR_MARGIN * (np.square(vectors) @ rounding + EPS64 * values[0])
    return noise, float(largest(errors / wanted))


def is_pass_cheap(size: int, length: int) -> bool:
    """Whether the products between `size` vectors of this length cost next to nothing."""
    return length * size**2 <= _CHEAP_PASS_PRODUCTS


def visible_spectrum(
    values: Floats, wanted: int, noise: float, scaling: Scaling
) -> tuple[Floats, bool]:
    """The eigenvalues that stand above the noise, and whether they hold nearly all the variance."""
    values = values[: scaling.most_axes]
    if len(values) == wanted:
        return values, True
    crowding = max(1.0, len(scaling.factors) / scaling.scatter.count)
    noise += crowding * float(largest(scaling.resolution * scaling.factors)) ** 2
    if values[-1] > 100 * noise:
        return values, True
    visible = values[: max(wanted, np.count_nonzero(values > noise))]
    return visible, bool(visible[wanted:].sum() > 100 * noise * (len(values) - wanted) ** 0.5)
