"""Charts, as Altair objects that show in a notebook and save as PNG, SVG or PDF.

They need the extra `report`. Axes are numbered from 1, as in their names. `color`, `label` and
`weights` are each a column's name, or one value for each row. `lang` is "en" or "ko", and by
default follows the locale.
"""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from eigenaxis import fitting
from eigenaxis.analysis.loadings import require_model
from eigenaxis.analysis.n_components.recommendation import known_variances
from eigenaxis.analysis.report.groups import EllipseKind
from eigenaxis.analysis.report.plot_options import SAMPLE_ROWS, PlotOptions
from eigenaxis.analysis.report.refits import Refits
from eigenaxis.analysis.report.score_sample import survey
from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.model import Model, scorer_of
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

_DEFAULT_LOADING_AXES = 3
_MOST_LOADING_AXES = 20
_MOST_COLUMNS = 200


def scree(model: Model, chosen: int | None = None, *, lang: str | None = None) -> "Chart":
    """Each axis's share of the variance, the running total, and a line after `chosen` axes.

    `chosen` defaults to the model's number of axes, unless it kept them all.
    """
    return _chart(variance.scree(model, _chosen(model, chosen, "scree"), resolve_language(lang)))


def reconstruction_error(
    model: Model, chosen: int | None = None, *, lang: str | None = None
) -> "Chart":
    """A fitted row's mean squared error against the number of axes. `chosen` is as in `scree`."""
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
    """The rows on two axes. With only one axis, against their distance from it.

    Each group of `color` gets an ellipse about `level` of its rows ("data"), or a confidence
    region for its mean ("mean"). Past `max_rows`, a sample and the oddest rows are drawn, but
    ellipses still come from every row.
    """
    require_model(model, "scores")
    if ellipse is not None:
        require_choice("ellipse", ellipse, ("data", "mean"))
    if not (isinstance(level, Real) and 0 < level < 1):
        raise EigenaxisError(f"level must lie between 0 and 1, such as 0.95, but is {level!r}.")
    has_one = axes is None and np.count_nonzero(model.variances) == 1
    shown = (0,) if has_one else _pair(model, axes)
    wishes = PlotOptions(color=color, label=label, weights=weights, max_rows=max_rows)
    points = _points(model, data, shown, None, wishes, lang)
    return _chart(
        planes.scores(model, points, (0, 1), _paint(points), planes.Ellipses(ellipse, level))
    )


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
    """Rows as points and the leading columns as arrows, on equal scales.

    "distance" keeps the distances between rows; "correlation" keeps the angles between columns.
    """
    require_model(model, "biplot")
    require_choice("scaling", scaling, planes.SCALINGS)
    most, wishes = _most(max_columns), PlotOptions(color=color, label=label, max_rows=max_rows)
    points = _points(model, data, _pair(model, axes), None, wishes, lang)
    return _chart(planes.biplot(model, points, (0, 1), _paint(points), scaling, most))


def correlation_circle(
    model: Model,
    axes: tuple[int, int] | None = None,
    *,
    max_columns: int = variables.MAX_ARROWS,
    lang: str | None = None,
) -> "Chart":
    """Each column's correlations with two axes: an arrow for the leading ones, a dot for others."""
    require_model(model, "correlation_circle")
    return _chart(
        variables.correlation_circle(
            model, _pair(model, axes), _most(max_columns), resolve_language(lang)
        )
    )


def loadings(
    model: Model,
    axes: int | Iterable[int] | None = None,
    kind: Literal["auto", "bars", "heatmap", "lines"] = "auto",
    *,
    max_columns: int = variables.MAX_LISTED,
    lang: str | None = None,
) -> "Chart":
    """The loadings of some axes, by default the first three.

    "auto" draws lines for a spectrum, bars for up to three axes, and otherwise a heat map.
    """
    require_model(model, "loadings")
    require_choice("kind", kind, variables.LOADING_KINDS)
    first = range(1, min(int(np.count_nonzero(model.variances)), _DEFAULT_LOADING_AXES) + 1)
    shown = _positions(model, first if axes is None else axes)
    if not 0 < len(shown) <= _MOST_LOADING_AXES:
        raise EigenaxisError(f"One chart shows 1 to {_MOST_LOADING_AXES} axes, not {len(shown)}.")
    return _chart(
        variables.loadings(model, shown, kind, _most(max_columns), resolve_language(lang))
    )


def correlation_matrix(
    model: Model,
    data: Any = None,
    *,
    weights: Any = None,
    max_columns: int = variables.MAX_LISTED,
    lang: str | None = None,
) -> "Chart":
    """The correlations among the leading columns, ordered so that blocks show.

    A model that kept every axis needs no data. Data or a `Moments` may stand in the model's place.
    """
    if not isinstance(model, Model):
        model, data = fitting.fit(model, standardize=True, weights=weights), None
    refits = Refits(model, data, weights)
    return _chart(
        variables.correlation_matrix(
            model, refits.correlation, _most(max_columns), resolve_language(lang)
        )
    )


def standardizing(
    model: Model,
    data: Any,
    *,
    weights: Any = None,
    max_columns: int = variables.MAX_LISTED,
    lang: str | None = None,
) -> "Chart":
    """The first axis of the fitted data with its columns only centred, and standardised."""
    require_model(model, "standardizing")
    most, lang = _most(max_columns), resolve_language(lang)
    scorer_of(model).open(data)  # Names a missing column.
    refits = Refits(model, data, weights)
    refits.require_fitted_rows()
    return _chart(variables.standardizing(*refits.first_axes(), most, lang))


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
    """T² against SPE, with the limits that flag a row, and the oddest rows named.

    `training` says whether these rows were fitted. By default their count and mean decide.
    """
    require_model(model, "outliers")
    wishes = PlotOptions(
        color=color, label=label, weights=weights, max_rows=max_rows, alpha=alpha, training=training
    )
    points = _points(model, data, [0], model, wishes, lang)
    assert points.survey.verdicts is not None
    return _chart(
        outlier_charts.outliers(points, points.survey.verdicts, model.n_components, _paint(points))
    )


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
    """The variables to blame for one row: the oddest, or one given by its name or its number.

    Numbers are those that the charts show: from 1 in a file, and from 0 in memory.
    """
    require_model(model, "contributions")
    most = _most(max_columns)
    wishes = PlotOptions(
        label=label, weights=weights, max_rows=1, alpha=alpha, training=training, row=row
    )
    points = _points(model, data, [0], model, wishes, lang)
    assert points.survey.verdicts is not None
    name = points.names[points.survey.worst[0]]
    return _chart(outlier_charts.contributions(points.survey.verdicts, 0, name, most, points.lang))


def _chart(figure: Figure) -> "Chart":
    from eigenaxis.views.charts.chart import to_chart

    return to_chart(figure)


def _points(
    model: Model,
    data: Any,
    axes: Iterable[int],
    judge: Model | None,
    wishes: PlotOptions,
    lang: str | None,
) -> Points:
    lang = resolve_language(lang)
    return Points(survey(model, data, tuple(axes), judge, wishes), lang)


def _paint(points: Points) -> ColorEncoding:
    return points.paints[0] if points.paints else PLAIN


def _chosen(model: Model, chosen: int | None, chart: str) -> int | None:
    require_model(model, chart)
    known = len(known_variances(model))
    if chosen is None:
        return (
            None
            if model.spectrum is not None and model.n_components >= known
            else min(model.n_components, known)
        )
    if not (isinstance(chosen, Integral) and 0 <= chosen <= known):
        raise EigenaxisError(
            f"chosen must be a number of axes from 0 to {known}, but is {chosen!r}."
        )
    return int(chosen)


def _most(max_columns: int) -> int:
    if not (isinstance(max_columns, Integral) and 1 <= max_columns <= _MOST_COLUMNS):
        raise EigenaxisError(
            f"max_columns must be a whole number from 1 to {_MOST_COLUMNS}, but is {max_columns!r}."
        )
    return int(max_columns)


def _positions(model: Model, axes: Any) -> list[int]:
    numbers = list(axes) if isinstance(axes, Iterable) else [axes]
    count = np.count_nonzero(model.variances)
    if not all(isinstance(number, Integral) and 1 <= int(number) <= count for number in numbers):
        raise EigenaxisError(
            f"Axes are numbered from 1, and this model has {count} with variance, so {numbers} "
            "cannot be drawn. Choose among them, or fit with more axes."
        )
    if len(set(numbers)) < len(numbers):
        raise EigenaxisError(f"axes is {numbers}, which repeats an axis. Give each once.")
    return [int(number) - 1 for number in numbers]


def _pair(model: Model, axes: Any) -> tuple[int, int]:
    positions = _positions(model, (1, 2) if axes is None else axes)
    if len(positions) != 2:
        raise EigenaxisError(f"axes must be two numbers, such as (1, 3), but is {axes!r}.")
    return positions[0], positions[1]
