"""Charts, as Altair objects that show in a notebook and save as PNG, SVG or PDF.

They need the extra `report`. Each function returns a `Chart`, and raises `EigenaxisError` for an
argument or data that does not suit the model. Components are numbered from 1, as in their names.
`color`, `label` and `weights` are each a column's name, or one value for each row. `lang` is "en"
or "ko", and by default follows the locale.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from eigenaxis import fitting
from eigenaxis.analysis.fitted_rows import FittedRows
from eigenaxis.analysis.loadings import as_correlations, loadings_of, require_model
from eigenaxis.analysis.n_components.recommendation import known_variances
from eigenaxis.analysis.outliers.control_limits import has_no_residual
from eigenaxis.analysis.report.groups import EllipseKind
from eigenaxis.analysis.report.plot_options import SAMPLE_ROWS, PlotOptions, require_limit
from eigenaxis.analysis.report.refits import Refits
from eigenaxis.analysis.report.score_sample import sample_scores
from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.views.charts import outlier_charts, variables, variance
from eigenaxis.views.charts import scores as planes
from eigenaxis.views.charts.figure import Figure
from eigenaxis.views.charts.points import PLAIN, ColorEncoding, Points
from eigenaxis.views.language import resolve_language

if TYPE_CHECKING:
    from eigenaxis.views.charts.chart import Chart

__all__ = [
    "biplot",
    "contributions",
    "correlation_circle",
    "correlation_matrix",
    "loadings",
    "outliers",
    "reconstruction_error",
    "scores",
    "scree",
    "standardizing",
]

_DEFAULT_LOADING_COMPONENTS = 3
_MAX_LOADING_COMPONENTS = 20
_MAX_COLUMNS = 200


def scree(model: Model, chosen: int | None = None, *, lang: str | None = None) -> "Chart":
    """Each component's share of the variance, the running total, and a line after `chosen`.

    `chosen` defaults to the model's number of components, unless it kept them all.

    >>> import eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = scree(ea.fit(rows), chosen=2)
    """
    return _chart(variance.scree(model, _chosen(model, chosen, "scree"), resolve_language(lang)))


def reconstruction_error(
    model: Model, chosen: int | None = None, *, lang: str | None = None
) -> "Chart":
    """A fitted row's mean squared error against the number of components.

    `chosen` is as in `scree`.

    >>> import eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = reconstruction_error(ea.fit(rows))
    """
    chosen = _chosen(model, chosen, "reconstruction_error")
    return _chart(variance.reconstruction_error(model, chosen, resolve_language(lang)))


def scores(
    model: Model,
    data: Any,
    axes: tuple[int, int] | None = None,
    color: Any = None,
    *,
    label: Any = None,
    ellipse: EllipseKind | None = "data",
    level: float = 0.95,
    weights: Any = None,
    max_rows: int = SAMPLE_ROWS,
    lang: str | None = None,
) -> "Chart":
    """The rows on two components. With only one, against their distance from it.

    Args:
        model: From `fit` or `load`.
        data: Rows of any kind, with the model's columns.
        axes: Two components, numbered from 1. The default is (1, 2).
        color, label, weights: Each is a column's name, or a value for each row.
        ellipse: For each group of `color`, one about `level` of its rows ("data"), or a
            confidence region for its mean ("mean").
        max_rows: Past this many, a sample and the outliers are drawn. Ellipses use every row.

    >>> import eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = scores(ea.fit(rows), rows, color=["a", "b"] * 15)
    """
    require_model(model, "scores")
    if ellipse is not None:
        require_choice("ellipse", ellipse, ("data", "mean"))
    if not (isinstance(level, Real) and 0 < level < 1):
        raise EigenaxisError("plot.bad_level", value=repr(level))
    has_one = axes is None and np.count_nonzero(model.variances) == 1
    shown = (0,) if has_one else _pair(model, axes)
    options = PlotOptions(color=color, label=label, weights=weights, max_rows=max_rows)
    points = _points(model, data, shown, None, options, lang)
    ellipses = planes.Ellipses(ellipse, level)
    return _chart(planes.scores(model, points, (0, 1), _paint(points), ellipses))


def biplot(
    model: Model,
    data: Any,
    axes: tuple[int, int] | None = None,
    color: Any = None,
    *,
    scaling: Literal["distance", "correlation"] = "distance",
    label: Any = None,
    max_columns: int = planes.MAX_BIPLOT_ARROWS,
    max_rows: int = SAMPLE_ROWS,
    lang: str | None = None,
) -> "Chart":
    """Rows as points and the `max_columns` leading columns as arrows, on equal scales.

    `scaling` is "distance" to keep the distances between rows, or "correlation" to keep the
    angles between columns. The other arguments are as in `scores`.

    >>> import eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = biplot(ea.fit(rows), rows, (1, 3))
    """
    require_model(model, "biplot")
    require_choice("scaling", scaling, planes.SCALINGS)
    require_limit("max_columns", max_columns, _MAX_COLUMNS)
    options = PlotOptions(color=color, label=label, max_rows=max_rows)
    points = _points(model, data, _pair(model, axes), None, options, lang)
    return _chart(planes.biplot(model, points, (0, 1), _paint(points), scaling, max_columns))


def correlation_circle(
    model: Model,
    axes: tuple[int, int] | None = None,
    *,
    max_columns: int = variables.MAX_ARROWS,
    lang: str | None = None,
) -> "Chart":
    """Each column's correlations with the two components in `axes`, by default (1, 2).

    The `max_columns` leading columns get arrows, and the others dots.

    >>> import eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = correlation_circle(ea.fit(rows))
    """
    require_model(model, "correlation_circle")
    require_limit("max_columns", max_columns, _MAX_COLUMNS)
    pair = _pair(model, axes)
    return _chart(variables.correlation_circle(model, pair, max_columns, resolve_language(lang)))


def loadings(
    model: Model,
    axes: int | Iterable[int] | None = None,
    kind: Literal["auto", "bars", "heatmap", "lines"] = "auto",
    *,
    max_columns: int = variables.MAX_LISTED,
    lang: str | None = None,
) -> "Chart":
    """The loadings on the components in `axes`, by default the first three, and at most 20.

    "auto" draws lines for a spectrum, bars for up to three components, and otherwise a heat map.

    >>> import eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = loadings(ea.fit(rows), [1, 2], "heatmap")
    """
    require_model(model, "loadings")
    require_choice("kind", kind, variables.LOADING_KINDS)
    first = range(1, min(int(np.count_nonzero(model.variances)), _DEFAULT_LOADING_COMPONENTS) + 1)
    shown = _positions(model, first if axes is None else axes)
    if not 0 < len(shown) <= _MAX_LOADING_COMPONENTS:
        raise EigenaxisError("plot.loadings_count", limit=_MAX_LOADING_COMPONENTS, count=len(shown))
    require_limit("max_columns", max_columns, _MAX_COLUMNS)
    return _chart(variables.loadings(model, shown, kind, max_columns, resolve_language(lang)))


def correlation_matrix(
    model: Model,
    data: Any = None,
    *,
    weights: Any = None,
    max_columns: int = variables.MAX_LISTED,
    lang: str | None = None,
) -> "Chart":
    """The correlations among the `max_columns` leading columns, ordered so that blocks show.

    A model that kept every component needs no data. Data or a `Moments` may stand in its place.

    >>> import eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = correlation_matrix(ea.fit(rows, 1), rows)
    """
    require_limit("max_columns", max_columns, _MAX_COLUMNS)
    lang = resolve_language(lang)
    if not isinstance(model, Model):
        model, data = fitting.fit(model, standardize=True, weights=weights), None
    correlation = (
        partial(_correlation_from_loadings, model)
        if data is None
        else Refits(model, FittedRows.open(model, data, weights)).correlation
    )
    return _chart(variables.correlation_matrix(model, correlation, max_columns, lang))


def standardizing(
    model: Model,
    data: Any,
    *,
    weights: Any = None,
    max_columns: int = variables.MAX_LISTED,
    lang: str | None = None,
) -> "Chart":
    """The first component of the fitted data with its columns only centred, and standardised.

    `data` and `weights` must be those that were given to `fit`.

    >>> import eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = standardizing(ea.fit(rows), rows)
    """
    require_model(model, "standardizing")
    require_limit("max_columns", max_columns, _MAX_COLUMNS)
    if (rows := FittedRows.open(model, data, weights)).mismatch is not None:
        raise EigenaxisError("plot.other_rows")
    both = Refits(model, rows).first_components()
    return _chart(variables.standardizing(*both, max_columns, resolve_language(lang)))


def outliers(
    model: Model,
    data: Any,
    alpha: float = 0.01,
    training: bool | None = None,
    color: Any = None,
    *,
    label: Any = None,
    weights: Any = None,
    max_rows: int = SAMPLE_ROWS,
    lang: str | None = None,
) -> "Chart":
    """T² against SPE, with the limits that flag `alpha` of ordinary rows, and outliers named.

    `training` says whether these rows were fitted. By default their count and mean decide. The
    other arguments are as in `scores`.

    >>> import eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = outliers(ea.fit(rows, 2), rows)
    """
    require_model(model, "outliers")
    options = PlotOptions(
        color=color, label=label, weights=weights, max_rows=max_rows, alpha=alpha, training=training
    )
    points = _points(model, data, [0], model, options, lang)
    found = points.sample.outliers
    assert found is not None
    return _chart(outlier_charts.outliers(points, found, model.n_components, _paint(points)))


def contributions(
    model: Model,
    data: Any,
    row: int | str | None = None,
    alpha: float = 0.01,
    training: bool | None = None,
    *,
    label: Any = None,
    weights: Any = None,
    max_columns: int = outlier_charts.MAX_BLAME_BARS,
    lang: str | None = None,
) -> "Chart":
    """Each column's contribution to one row's T² and SPE. Other arguments are as in `outliers`.

    `row` is a name, or a number as the charts show it: from 1 in a file, and from 0 in memory.
    The default is the most outlying row.

    >>> import eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = contributions(ea.fit(rows, 2), rows, row=7)
    """
    require_model(model, "contributions")
    require_limit("max_columns", max_columns, _MAX_COLUMNS)
    options = PlotOptions(
        label=label, weights=weights, max_rows=1, alpha=alpha, training=training, row=row
    )
    points = _points(model, data, [0], model, options, lang)
    found, name = points.sample.outliers, points.names[points.sample.worst[0]]
    assert found is not None
    return _chart(outlier_charts.contributions(found, 0, name, max_columns, points.lang))


def _chart(figure: Figure) -> "Chart":
    from eigenaxis.views.charts.chart import to_chart

    return to_chart(figure)


def _points(
    model: Model,
    data: Any,
    axes: Iterable[int],
    limits_from: Model | None,
    options: PlotOptions,
    lang: str | None,
) -> Points:
    lang = resolve_language(lang)
    return Points(sample_scores(model, data, tuple(axes), limits_from, options), lang)


def _correlation_from_loadings(model: Model, positions: Sequence[int]) -> Floats:
    if not has_no_residual(model):
        raise EigenaxisError("plot.correlation_needs_rows")
    with_scores = as_correlations(loadings_of(model), model)[list(positions)]
    return np.asarray(np.clip(with_scores @ with_scores.T, -1.0, 1.0))


def _paint(points: Points) -> ColorEncoding:
    return points.color_encodings[0] if points.color_encodings else PLAIN


def _chosen(model: Model, chosen: int | None, chart: str) -> int | None:
    require_model(model, chart)
    known = len(known_variances(model))
    if chosen is None:
        has_all = model.spectrum is not None and model.n_components >= known
        return None if has_all else min(model.n_components, known)
    if not (isinstance(chosen, Integral) and 0 <= chosen <= known):
        raise EigenaxisError("plot.bad_chosen", limit=known, value=repr(chosen))
    return int(chosen)


def _positions(model: Model, axes: Any) -> list[int]:
    numbers = list(axes) if isinstance(axes, Iterable) else [axes]
    count = np.count_nonzero(model.variances)
    if not all(isinstance(number, Integral) and 1 <= int(number) <= count for number in numbers):
        raise EigenaxisError("plot.no_such_component", count=count, value=repr(numbers))
    if len(set(numbers)) < len(numbers):
        raise EigenaxisError("plot.repeated_component", value=repr(numbers))
    return [int(number) - 1 for number in numbers]


def _pair(model: Model, axes: Any) -> tuple[int, int]:
    positions = _positions(model, (1, 2) if axes is None else axes)
    if len(positions) != 2:
        raise EigenaxisError("plot.not_a_pair", value=repr(axes))
    return positions[0], positions[1]
