"""Checking what the charts are asked for, and gathering what they draw."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.analysis.fitted_rows import FittedRows
from eigenaxis.analysis.interpreting.rotation import Rotation, unrotated
from eigenaxis.analysis.loadings import require_model
from eigenaxis.analysis.report.plot_options import PlotOptions
from eigenaxis.analysis.report.refits import Refits
from eigenaxis.analysis.report.score_sample import sample_scores
from eigenaxis.display import resolve_language
from eigenaxis.errors import EigenaxisError
from eigenaxis.model import Model
from eigenaxis.views.charts.axes import Axes
from eigenaxis.views.charts.colours import ColorEncoding
from eigenaxis.views.charts.figure import Figure
from eigenaxis.views.charts.points import Points

if TYPE_CHECKING:
    from eigenaxis.views.charts.chart import Chart

MAX_COLUMNS = 200


def as_chart(figure: Figure) -> "Chart":
    """Altair is slow to import, so that waits until here."""
    from eigenaxis.views.charts.chart import to_chart

    return to_chart(figure)


def model_of(result: Model | Rotation, chart: str) -> Model:
    """The model itself or the one that was rotated, which that chart needs."""
    require_model(model := unrotated(result), chart)
    return model


def axes_of(result: Model | Rotation, given: Any) -> Axes:
    """From one number or several, counted from 1."""
    numbers = list(given) if isinstance(given, Iterable) else [given]
    count = np.count_nonzero(result.variances)
    if not all(isinstance(number, Integral) and 1 <= int(number) <= count for number in numbers):
        raise EigenaxisError("plot.no_such_component", count=count, value=repr(numbers))
    if len(set(numbers)) < len(numbers):
        raise EigenaxisError("plot.repeated_component", value=repr(numbers))
    return Axes(result, [int(number) - 1 for number in numbers])


def first_axes(result: Model | Rotation, most: int) -> Axes:
    """Up to so many of the components that have variance."""
    return Axes(result, range(min(int(np.count_nonzero(result.variances)), most)))


def pair_of(result: Model | Rotation, given: Any) -> Axes:
    """By default the first two."""
    axes = axes_of(result, (1, 2) if given is None else given)
    if len(axes.positions) != 2:
        raise EigenaxisError("plot.not_a_pair", value=repr(given))
    return axes


def points_of(
    axes: Axes, data: Any, options: PlotOptions, lang: str | None, with_limits: bool = False
) -> tuple[Points, ColorEncoding]:
    """The rows on these components, and their colours."""
    lang, options = resolve_language(lang), replace(options, rotation=axes.rotation)
    limits_from = axes.model if with_limits else None
    points = Points(sample_scores(axes.model, data, axes.positions, limits_from, options), lang)
    return points, points.paint(None if options.color is None else 0)


def refits_of(model: Model, data: Any, weights: Any) -> Refits:
    """For a chart that needs the very rows that were fitted."""
    if (rows := FittedRows.open(model, data, weights)).mismatch is not None:
        raise EigenaxisError("plot.other_rows")
    return Refits(model, rows)
