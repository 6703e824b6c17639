"""Charts of T² and SPE, and of the variables behind them."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from eigenaxis.analysis.interpreting.rotation import Rotation
from eigenaxis.analysis.report.plot_options import SAMPLE_ROWS, PlotOptions, require_limit
from eigenaxis.model import Model
from eigenaxis.plot._arguments import MAX_COLUMNS, as_chart, model_of, points_of
from eigenaxis.views.charts import control, outlier_charts
from eigenaxis.views.charts.axes import Axes

if TYPE_CHECKING:
    from eigenaxis.views.charts.chart import Chart


def outliers(
    model: Model | Rotation,
    data: Any,
    alpha: float = 0.01,
    training: bool | None = None,
    color: Any = None,
    *,
    shape: Any = None,
    label: Any = None,
    weights: Any = None,
    max_rows: int = SAMPLE_ROWS,
    lang: str | None = None,
) -> "Chart":
    """T² against SPE, with the limits that flag `alpha` of ordinary rows, and outliers named.

    `training` says whether these rows were fitted. By default their count and mean decide. The
    other arguments are as in `scores`.

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = outliers(ea.fit(rows, 2), rows)
    """
    model = model_of(model, "outliers")
    options = PlotOptions(color=color, shape=shape, label=label, weights=weights, max_rows=max_rows)
    options = replace(options, alpha=alpha, training=training)
    points, colors = points_of(Axes(model, [0]), data, options, lang, with_limits=True)
    found = points.sample.outliers
    assert found is not None
    return as_chart(outlier_charts.outliers(points, found, model.n_components, colors))


def control_chart(
    model: Model | Rotation,
    data: Any,
    alpha: float = 0.01,
    training: bool | None = None,
    *,
    time: Any = None,
    label: Any = None,
    weights: Any = None,
    max_rows: int = SAMPLE_ROWS,
    lang: str | None = None,
) -> "Chart":
    """T² and SPE against time, with their limits and the alarms.

    `time` holds dates or numbers. The default is a pandas index of dates, or the first label column
    of dates, or else the rows' order. Past `max_rows`, each short period is drawn as its highest
    and lowest values, with its alarms. The other arguments are as in `outliers`.

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = control_chart(ea.fit(rows[:20], 1), rows[20:])
    """
    model = model_of(model, "control_chart")
    options = PlotOptions(time=time, label=label, weights=weights, max_rows=max_rows, alpha=alpha)
    options = replace(options, training=training, with_timeline=True, times_by_order=True)
    points, _ = points_of(Axes(model, [0]), data, options, lang, with_limits=True)
    timeline, found = points.sample.timeline, points.sample.outliers
    assert timeline is not None
    assert found is not None
    return as_chart(control.control_chart(points, timeline, found, model.n_components))


def contributions(
    model: Model | Rotation,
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

    >>> import numpy as np, eigenaxis as ea
    >>> rows = np.random.default_rng(0).normal(size=(30, 3))
    >>> chart = contributions(ea.fit(rows, 2), rows, row=7)
    """
    model = model_of(model, "contributions")
    require_limit("max_columns", max_columns, MAX_COLUMNS)
    options = PlotOptions(
        label=label, weights=weights, max_rows=1, alpha=alpha, training=training, row=row
    )
    points, _ = points_of(Axes(model, [0]), data, options, lang, with_limits=True)
    found, name = points.sample.outliers, points.names[points.sample.worst[0]]
    assert found is not None
    return as_chart(outlier_charts.contributions(found, 0, name, max_columns, points.lang))
