"""Charts of the columns: their loadings and correlations."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from eigenaxis import fitting
from eigenaxis.analysis.fitted_rows import FittedRows
from eigenaxis.analysis.interpreting.rotation import Rotation, unrotated
from eigenaxis.analysis.loadings import as_correlations, loadings_of
from eigenaxis.analysis.outliers.control_limits import has_no_residual
from eigenaxis.analysis.report.plot_options import require_limit
from eigenaxis.analysis.report.refits import Refits
from eigenaxis.display import resolve_language
from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.plot._arguments import (
    MAX_COLUMNS,
    as_chart,
    axes_of,
    first_axes,
    model_of,
    pair_of,
    refits_of,
)
from eigenaxis.views.charts import variables

if TYPE_CHECKING:
    from eigenaxis.views.charts.chart import Chart

_DEFAULT_LOADING_COMPONENTS = 3
_MAX_LOADING_COMPONENTS = 20


def correlation_circle(
    model: Model | Rotation,
    axes: tuple[int, int] | None = None,
    *,
    max_columns: int = variables.MAX_ARROWS,
    lang: str | None = None,
) -> "Chart":
    """Each column's correlations with the two components in `axes`, by default (1, 2).

    The `max_columns` leading columns get arrows, and the others dots.

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = correlation_circle(ea.fit(rows))
    """
    model_of(model, "correlation_circle")
    require_limit("max_columns", max_columns, MAX_COLUMNS)
    pair = pair_of(model, axes)
    return as_chart(variables.correlation_circle(pair, max_columns, resolve_language(lang)))


def loadings(
    model: Model | Rotation,
    axes: int | Iterable[int] | None = None,
    kind: Literal["auto", "bars", "heatmap", "lines"] = "auto",
    *,
    max_columns: int | None = None,
    lang: str | None = None,
) -> "Chart":
    """The loadings on the components in `axes`, at most 20.

    The default is a model's first three, and all of a rotation's, whose pattern is drawn.
    "auto" draws lines for a spectrum, bars for up to three components, and otherwise a heat map.
    `max_columns` is by default 24, or six for each component if that is more.

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = loadings(ea.fit(rows), [1, 2], "heatmap")
    """
    model_of(model, "loadings")
    require_choice("kind", kind, variables.LOADING_KINDS)
    usual = _MAX_LOADING_COMPONENTS if isinstance(model, Rotation) else _DEFAULT_LOADING_COMPONENTS
    shown = first_axes(model, usual) if axes is None else axes_of(model, axes)
    if not 0 < (count := len(shown.positions)) <= _MAX_LOADING_COMPONENTS:
        raise EigenaxisError("plot.loadings_count", limit=_MAX_LOADING_COMPONENTS, count=count)
    max_columns = variables.usually_listed(count) if max_columns is None else max_columns
    require_limit("max_columns", max_columns, MAX_COLUMNS)
    return as_chart(variables.loadings(shown, kind, max_columns, resolve_language(lang)))


def correlation_matrix(
    model: Model | Rotation,
    data: Any = None,
    *,
    weights: Any = None,
    max_columns: int = variables.MAX_LISTED,
    lang: str | None = None,
) -> "Chart":
    """The correlations among the `max_columns` leading columns, ordered so that blocks show.

    A model that kept every component needs no data. Data or a `Moments` may stand in its place.

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = correlation_matrix(ea.fit(rows, 1), rows)
    """
    require_limit("max_columns", max_columns, MAX_COLUMNS)
    model, lang = unrotated(model), resolve_language(lang)
    if not isinstance(model, Model):
        model, data = fitting.fit(model, standardize=True, weights=weights), None
    correlation = (
        partial(_correlation_from_loadings, model)
        if data is None
        else Refits(model, FittedRows.open(model, data, weights)).correlation
    )
    return as_chart(variables.correlation_matrix(model, correlation, max_columns, lang))


def standardizing(
    model: Model | Rotation,
    data: Any,
    *,
    weights: Any = None,
    max_columns: int = variables.MAX_LISTED,
    lang: str | None = None,
) -> "Chart":
    """The first component of the fitted data with its columns only centred, and standardised.

    `data` and `weights` must be those that were given to `fit`.

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = standardizing(ea.fit(rows), rows)
    """
    model = model_of(model, "standardizing")
    require_limit("max_columns", max_columns, MAX_COLUMNS)
    both = refits_of(model, data, weights).first_components()
    return as_chart(variables.standardizing(*both, max_columns, resolve_language(lang)))


def _correlation_from_loadings(model: Model, positions: Sequence[int]) -> Floats:
    if not has_no_residual(model):
        raise EigenaxisError("plot.correlation_needs_rows")
    with_scores = as_correlations(loadings_of(model), model)[list(positions)]
    return np.asarray(np.clip(with_scores @ with_scores.T, -1.0, 1.0))
