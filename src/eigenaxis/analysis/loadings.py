"""What each column has to do with each component. All of it follows from the model alone."""

from typing import NamedTuple

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.model import Model

_NOTABLE_CORRELATION = 0.4
_SHARE_OF_STRONGEST = 0.9


class LeadingVariable(NamedTuple):
    """A column that correlates with a component."""

    name: str
    """The column's."""
    coefficient: float
    """Its entry in the component's unit vector."""
    correlation: float
    """With the component's scores."""
    contribution: float
    """Its share of the component, in percent."""


def require_model(model: object, function: str) -> None:
    """Refuse data where a model belongs."""
    if not isinstance(model, Model):
        kind = type(model).__name__
        code = "survey.not_for_rotation" if kind == "Rotation" else "interpreting.not_a_model"
        raise EigenaxisError(code, function=function, kind=kind)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, and 0 where the denominator is 0."""
    quotient: Floats = numerator / np.where(denominator == 0, np.inf, denominator)
    return quotient


def loadings_of(model: Model) -> Floats:
    """(d, k): each component times the root of its eigenvalue, in the analysed units."""
    loadings: Floats = model.components.T * np.sqrt(model.variances)
    return loadings


def rescaled(loadings: Floats, model: Model) -> Floats:
    """Loadings in each column's own standard deviations; 0 for a constant column."""
    return ratio(loadings, (model.std / model.scale)[:, None])


def as_correlations(loadings: Floats, model: Model) -> Floats:
    """Loadings as correlations of the columns with the scores; 0 for a constant column."""
    correlations: Floats = rescaled(loadings, model).clip(-1, 1)
    return correlations


def leading_variables(model: Model, most: int = 5) -> tuple[tuple[LeadingVariable, ...], ...]:
    """For each component, up to `most` columns that correlate with it, strongest first.

    A column is listed if |r| is at least 0.4, or within a tenth of the component's strongest.
    A component without variance has none.

    Raises:
        EigenaxisError: If `model` is not a `Model`, or `most` is not a whole number from 1 up.

    >>> from eigenaxis import fit
    >>> model = fit([[5, 3], [4, 4], [1, 1], [2, 0]], columns=["a", "b"])
    >>> [(v.name, round(v.correlation, 3)) for v in leading_variables(model)[1]]
    [('a', 0.316), ('b', -0.316)]
    """
    require_model(model, "leading_variables")
    if not isinstance(most, int | np.integer) or most < 1:
        raise EigenaxisError("interpreting.bad_most", value=repr(most))
    names = model.column_names
    correlations = as_correlations(loadings_of(model), model).T
    return tuple(
        tuple(
            LeadingVariable(names[at], float(unit[at]), float(r[at]), float(100 * unit[at] ** 2))
            for at in _strongest(r)[:most]
        )
        for unit, r in zip(model.components, correlations, strict=True)
    )


def _strongest(correlations: Floats) -> Floats:
    # Rounding keeps columns that tie in their own order.
    strengths = np.abs(correlations).round(9)
    least = min(_NOTABLE_CORRELATION, _SHARE_OF_STRONGEST * strengths.max())
    (listed,) = ((strengths >= least) & (strengths > 0)).nonzero()
    return listed[np.argsort(-strengths[listed], kind="stable")]
