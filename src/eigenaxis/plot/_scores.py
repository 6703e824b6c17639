"""Charts of the rows on the components."""

from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

from eigenaxis.analysis.interpreting.rotation import Rotation
from eigenaxis.analysis.report.groups import EllipseKind
from eigenaxis.analysis.report.plot_options import SAMPLE_ROWS, PlotOptions, require_limit
from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.model import Model
from eigenaxis.plot._arguments import (
    MAX_COLUMNS,
    as_chart,
    axes_of,
    first_axes,
    model_of,
    pair_of,
    points_of,
)
from eigenaxis.views.charts import pairs as panels
from eigenaxis.views.charts import scores as planes

if TYPE_CHECKING:
    from eigenaxis.views.charts.chart import Chart


def scores(
    model: Model | Rotation,
    data: Any,
    axes: tuple[int, int] | None = None,
    color: Any = None,
    *,
    shape: Any = None,
    label: Any = None,
    ellipse: EllipseKind | None = "data",
    level: float = 0.95,
    weights: Any = None,
    max_rows: int = SAMPLE_ROWS,
    lang: str | None = None,
) -> "Chart":
    """The rows on two components. With only one, against their distance from it.

    Args:
        model: From `fit` or `load`, or a `Rotation`.
        data: Rows of any kind, with the model's columns.
        axes: Two components, numbered from 1. The default is (1, 2).
        color, shape, label, weights: Each is a column's name, or a value for each row.
            `shape` is a second grouping.
        ellipse: For each group of `color`, one about `level` of its rows ("data"), or a
            confidence region for its mean ("mean").
        max_rows: Past this many, a sample and the outliers are drawn. Ellipses use every row.

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = scores(ea.fit(rows), rows, color=["a", "b"] * 15)
    """
    model_of(model, "scores")
    if ellipse is not None:
        require_choice("ellipse", ellipse, ("data", "mean"))
    if not (isinstance(level, Real) and 0 < level < 1):
        raise EigenaxisError("plot.bad_level", value=repr(level))
    shown = first_axes(model, 2) if axes is None else pair_of(model, axes)
    options = PlotOptions(color=color, shape=shape, label=label, weights=weights, max_rows=max_rows)
    points, colors = points_of(shown, data, options, lang)
    return as_chart(planes.scores(shown, points, colors, planes.Ellipses(ellipse, level)))


def biplot(
    model: Model | Rotation,
    data: Any,
    axes: tuple[int, int] | None = None,
    color: Any = None,
    *,
    scaling: Literal["distance", "correlation"] = "distance",
    shape: Any = None,
    label: Any = None,
    max_columns: int = planes.MAX_BIPLOT_ARROWS,
    max_rows: int = SAMPLE_ROWS,
    lang: str | None = None,
) -> "Chart":
    """Rows as points and the `max_columns` leading columns as arrows, on equal scales.

    `scaling` is "distance" to keep the distances between rows, or "correlation" to keep the
    angles between columns, as a rotation's always does. The other arguments are as in `scores`.

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = biplot(ea.fit(rows), rows, (1, 3))
    """
    model_of(model, "biplot")
    require_choice("scaling", scaling, planes.SCALINGS)
    require_limit("max_columns", max_columns, MAX_COLUMNS)
    options = PlotOptions(color=color, shape=shape, label=label, max_rows=max_rows)
    points, colors = points_of(shown := pair_of(model, axes), data, options, lang)
    return as_chart(planes.biplot(shown, points, colors, scaling, max_columns))


def pairs(
    model: Model | Rotation,
    data: Any,
    axes: Iterable[int] | None = None,
    color: Any = None,
    *,
    shape: Any = None,
    label: Any = None,
    weights: Any = None,
    max_rows: int = SAMPLE_ROWS,
    lang: str | None = None,
) -> "Chart":
    """The rows on every two of the components in `axes`: by default the first four, at most 8.

    The other arguments are as in `scores`.

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = pairs(ea.fit(rows), rows, color=["a", "b"] * 15)
    """
    model_of(model, "pairs")
    shown = first_axes(model, panels.USUAL_COMPONENTS) if axes is None else axes_of(model, axes)
    if not 2 <= (count := len(shown.positions)) <= panels.MAX_COMPONENTS:
        raise EigenaxisError("charts.pairs_count", limit=panels.MAX_COMPONENTS, count=count)
    options = PlotOptions(color=color, shape=shape, label=label, weights=weights, max_rows=max_rows)
    return as_chart(panels.pairs(shown, *points_of(shown, data, options, lang)))
