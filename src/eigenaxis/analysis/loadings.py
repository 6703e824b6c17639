"""What each column has to do with each axis. All of it follows from the model alone."""

from typing import NamedTuple

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.model import Model

_NOTABLE_CORRELATION = 0.4
_SHARE_OF_STRONGEST = 0.9


class LeadingVariable(NamedTuple):
    """A column that correlates with an axis."""

    name: str
    weight: float
    """Its entry in the unit axis."""
    correlation: float
    """With the axis's scores."""
    contribution: float
    """Its share of the axis, in percent."""


def require_model(model: object, function: str) -> None:
    """Refuse data where a model belongs."""
    if not isinstance(model, Model):
        raise EigenaxisError(
            f"{function} takes a fitted model first, not a {type(model).__name__}. "
            "Get one from eigenaxis.fit(data)."
        )


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, and 0 where the denominator is 0."""
    quotient: Floats = numerator / np.where(denominator == 0, np.inf, denominator)
    return quotient


def loadings_of(model: Model) -> Floats:
    """(d, k): each axis times its standard deviation, in the analysed units."""
    loadings: Floats = model.components.T * np.sqrt(model.variances)
    return loadings


def as_correlations(loadings: Floats, model: Model) -> Floats:
    """Loadings as correlations of the columns with the scores; 0 for a constant column."""
    correlations: Floats = ratio(loadings, (model.std / model.scale)[:, None]).clip(-1, 1)
    return correlations


def leading_variables(model: Model, most: int = 5) -> tuple[tuple[LeadingVariable, ...], ...]:
    """For each axis, up to `most` columns that correlate with it, strongest first.

    A column is listed if |r| is at least 0.4, or within a tenth of the axis's strongest.
    An axis without variance has none.

    >>> from eigenaxis import fit
    >>> model = fit([[5, 3], [4, 4], [1, 1], [2, 0]], columns=["a", "b"])
    >>> [(v.name, round(v.correlation, 3)) for v in leading_variables(model)[1]]
    [('a', 0.316), ('b', -0.316)]
    """
    require_model(model, "leading_variables")
    if not isinstance(most, int | np.integer) or most < 1:
        raise EigenaxisError(f"most must be a whole number from 1 up, but is {most!r}.")
    names = model.column_names
    correlations = as_correlations(loadings_of(model), model).T
    leaders = []
    for axis, links in zip(model.components, correlations, strict=True):
        # Rounding keeps columns that tie in their own order.
        strengths = np.abs(links).round(9)
        least = min(_NOTABLE_CORRELATION, _SHARE_OF_STRONGEST * strengths.max())
        (listed,) = ((strengths >= least) & (strengths > 0)).nonzero()
        order = listed[np.argsort(-strengths[listed], kind="stable")][:most]
        leaders.append(
            tuple(
                LeadingVariable(
                    names[at], float(axis[at]), float(links[at]), float(100 * axis[at] ** 2)
                )
                for at in order
            )
        )
    return tuple(leaders)
