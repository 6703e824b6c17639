"""Charts of the columns: their loadings, and their correlations with components and each other."""

from collections.abc import Callable, Sequence

import numpy as np

from eigenaxis.analysis.loadings import as_correlations, loadings_of
from eigenaxis.floats import Floats
from eigenaxis.model import Model, require_centred
from eigenaxis.views.charts import figure, grids, style
from eigenaxis.views.charts.axes import Axes
from eigenaxis.views.charts.columns import display_names, is_spectrum, leading, leading_notes
from eigenaxis.views.charts.figure import Figure, Spec, layer, records
from eigenaxis.views.charts.labels import Label
from eigenaxis.views.charts.plane import Plane, curves
from eigenaxis.views.charts.text import fitted, text_width
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import say

LOADING_KINDS = ("auto", "bars", "heatmap", "lines")
MAX_ARROWS = 20
MAX_LISTED = 24
_COLUMNS_A_COMPONENT = 6
_MAX_BAR_PANELS = 3
_MAX_DOTS = 1000
_MAX_LINE_POINTS = 1200
_ROW_HEIGHT = 22


def correlation_circle(axes: Axes, max_columns: int, lang: str) -> Figure:
    """An arrow for each column, to its correlations with two components."""
    require_centred(axes.model, "correlations")
    model, correlations, origin = axes.model, axes.correlations, np.zeros(2)
    count = (max_columns + 1) // 2 if is_spectrum(model) else max_columns
    chosen = leading(model, np.hypot(*correlations.T), count)
    # Wider than it is tall, since names need more room beside the circle than above it.
    plane = Plane.around(np.array([[-1.42, -1.14], [1.42, 1.14]]), equal=True, margin=0)
    angles = np.linspace(0, 2 * np.pi, 97)
    others = np.setdiff1d(np.flatnonzero(model.std), chosen)
    others = others[:: len(others) // _MAX_DOTS + 1]
    x, y = correlations[others].round(3).T
    dots = records(x=x, y=y, tip=display_names(model, others))
    names, tips = display_names(model, chosen), correlations[chosen]
    arrows, ink = plane.arrows(origin, tips, arrow_tooltips(names, tips, axes), style.BLUE)
    labels, unplaced = plane.labelled(arrow_labels(names, origin, tips), plane.pixels(tips), [ink])
    layers = [
        *plane.frame(*axes.titles),
        curves([np.column_stack([np.cos(angles), np.sin(angles)])], [style.GREY], width=1),
        layer(
            {"type": "circle", "color": style.GREY, "size": 12}, dots, x="x", y="y", tooltip="tip"
        ),
        *arrows,
        *labels,
    ]
    code = "charts.circle_oblique" if axes.is_oblique else "charts.circle_note"
    notes = [*axes.notes(lang), say(code, lang), *leading_notes(model, len(chosen), lang)]
    notes += say_if(dots, "charts.other_dots", lang, count=len(dots))
    notes += say_if(unplaced, "charts.unplaced", lang, count=unplaced)
    return Figure(say("charts.circle", lang), notes, layers, plane.height)


def arrow_tooltips(names: Sequence[str], values: Floats, axes: Axes) -> list[str]:
    """Each column's name with its values on the two components."""
    first, second = axes.names
    return [
        f"{name}: {first} {x:.3g}, {second} {y:.3g}"
        for name, (x, y) in zip(names, values, strict=True)
    ]


def arrow_labels(names: Sequence[str], origin: Floats, arms: Floats) -> list[Label]:
    """Labels that go beyond the arrows' tips where they can."""
    angles = np.arctan2(-arms[:, 1], arms[:, 0])
    return [
        Label(name, tip, style.INK, direction=(np.cos(angle), np.sin(angle)))
        for name, tip, angle in zip(names, origin + arms, angles, strict=True)
    ]


def usually_listed(n_components: int) -> int:
    """How many columns a chart of so many components' loadings names, unless it is told."""
    return max(MAX_LISTED, _COLUMNS_A_COMPONENT * n_components)


def loadings(axes: Axes, kind: str, max_columns: int, lang: str) -> Figure:
    """The loadings on these components, drawn as one of `LOADING_KINDS`.

    "compact" is as "auto", but never draws bars.
    """
    model, values, titles = axes.model, axes.loadings, axes.titles
    if kind in ("auto", "compact"):
        is_few = kind == "auto" and len(titles) <= _MAX_BAR_PANELS
        kind = "lines" if is_spectrum(model) else "bars" if is_few else "heatmap"
    units = "standardized" if model.preprocessing.has_unit_variances else "raw"
    meaning = "pattern" if axes.is_oblique else f"rotated_{units}" if axes.rotation else units
    title = (
        say("charts.loadings_on", lang, components=axes.names)
        if len(titles) <= 2
        else say("charts.loadings", lang)
    )
    notes = [*axes.notes(lang), say(f"charts.loadings_{meaning}", lang)]
    if kind == "lines":
        return Figure(title, notes, _lines(model, values, titles, lang), 250)
    chosen = leading(model, np.abs(axes.directions).max(axis=1), max_columns)
    chosen = _by_largest_loading(chosen, values)
    names = display_names(model, chosen)
    notes += leading_notes(model, len(chosen), lang)
    if kind == "bars":
        return _panels(title, notes, names, titles, values[chosen])
    extent = 1.0 if units == "standardized" else float(np.abs(values).max()) or 1.0
    width = grids.room_beside(names)
    cell = width / len(titles)
    heads = [title.split(" ") if cell > 44 else title.split(" ")[:1] for title in titles]
    layers = grids.heat_map(names, titles, values[chosen], extent, cell, lines=2)
    layers.append(grids.headings(heads, is_level=cell > 30))
    return Figure(title, notes, layers, grids.row_height(names, _ROW_HEIGHT) * len(names), width)


def standardizing(centred: Model, standardized: Model, max_columns: int, lang: str) -> Figure:
    """The first component's coefficients under each choice, side by side."""
    coefficients = np.column_stack([centred.components[0], standardized.components[0]])
    chosen = leading(standardized, np.abs(coefficients).max(axis=1), max_columns)
    heads = [
        say("charts.centred_panel", lang, share=centred.variance_ratio[0]),
        say("charts.standardized_panel", lang, share=standardized.variance_ratio[0]),
    ]
    title, notes = say("charts.standardizing", lang), [say("charts.standardizing_note", lang)]
    notes += leading_notes(standardized, len(chosen), lang)
    return _panels(title, notes, display_names(centred, chosen), heads, coefficients[chosen])


def _panels(
    title: str, notes: Sequence[str], names: Sequence[str], heads: Sequence[str], values: Floats
) -> Figure:
    height = len(names) * grids.row_height(names, int(np.clip(280 / len(names), 19, 48)))
    width = max(grids.room_beside(names), 95 * len(heads))
    return Figure(title, notes, grids.bar_panels(names, heads, values), height, width)


def correlation_matrix(
    model: Model, among: Callable[[list[int]], Floats], max_columns: int, lang: str
) -> Figure:
    """A heat map of the correlations that `among` gives for the model's leading columns."""
    require_centred(model, "correlations")
    correlations = as_correlations(loadings_of(model)[:, :_MAX_BAR_PANELS], model)
    chosen = leading(model, np.square(correlations).sum(axis=1), max_columns)
    chosen = np.sort(chosen) if is_spectrum(model) else _by_largest_loading(chosen, correlations)
    names = display_names(model, chosen)
    side = max(min(grids.room_beside(names), 60 * len(names)), 12.5 * len(names))
    cell = side / len(names)
    lines = 2 if cell >= grids.row_height(names, 0) else 1
    layers = grids.heat_map(names, names, among(chosen.tolist()), 1.0, cell, lines)
    heads = [head.split("\n") for head in grids.fitted_names(names, lines)]
    is_level = max(text_width(name, style.SMALL_FONT_SIZE) for name in names) < cell - 4
    layers.append(grids.headings(heads, is_level))
    notes = [say("charts.matrix_note", lang), *leading_notes(model, len(chosen), lang)]
    return Figure(say("charts.matrix", lang), notes, layers, side, side)


def _by_largest_loading(chosen: Floats, values: Floats) -> Floats:
    """Put together the columns that load most on the same component, which brings out blocks."""
    largest = np.abs(values[chosen]).argmax(axis=1)
    ordered: Floats = chosen[np.lexsort((-values[chosen, largest], largest))]
    return ordered


def _lines(model: Model, values: Floats, titles: Sequence[str], lang: str) -> list[Spec]:
    """A line of loadings for each component, against the columns in their order."""
    lines, last = [], len(values) - 1
    for title, column in zip(titles, values.T, strict=True):
        kept = _extremes(column)
        lines.append({"pc": title, "x": kept.tolist(), "y": [*map(figure.rounded, column[kept])]})
    ticks = np.unique(np.linspace(0, last, 5).round().astype(int))
    names = fitted(display_names(model, ticks), style.WIDTH / len(ticks), style.SMALL_FONT_SIZE)
    x_axis = {"title": None, "labels": False, "values": ticks.tolist(), "grid": False}
    x = figure.spanning("x", 0, max(last, 1), x_axis)
    y = figure.number("y", axis=figure.value_axis(say("charts.loading", lang)))
    scale = {"domain": list(titles), "range": list(style.PALETTE)}
    color = figure.nominal("pc", scale=scale, legend={"title": None, "orient": "top", "columns": 3})
    spec = layer({"type": "line", "strokeWidth": 1.4}, lines, x=x, y=y, color=color)
    below = style.VALUE_TEXT | {"dy": 14}
    return [
        layer({"type": "rule", "color": style.GREY}, [{"y": 0}], y="y"),
        spec | {"transform": [{"flatten": ["x", "y"]}]},
        layer(below, records(x=ticks, text=names), x="x", y={"value": "height"}, text="text"),
    ]


def _extremes(values: Floats) -> Floats:
    """Every position, or the lowest and highest of each run that is under a pixel wide."""
    positions = np.arange(len(values))
    if len(values) <= _MAX_LINE_POINTS:
        return positions
    runs = np.array_split(positions, _MAX_LINE_POINTS // 2)
    return np.unique([run[[values[run].argmin(), values[run].argmax()]] for run in runs])
