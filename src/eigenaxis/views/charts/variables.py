"""Charts of the columns: their loadings, and their correlations with components and each other."""

from collections.abc import Callable, Sequence

import numpy as np

from eigenaxis.analysis.loadings import as_correlations, loadings_of
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.views.charts import figure, grids, style
from eigenaxis.views.charts.columns import display_names, is_spectrum, leading, leading_notes
from eigenaxis.views.charts.figure import Figure, Spec, component_titles, layer, records
from eigenaxis.views.charts.labels import Label
from eigenaxis.views.charts.plane import Plane, curves
from eigenaxis.views.charts.text import shortened, text_width
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import say

LOADING_KINDS = ("auto", "bars", "heatmap", "lines")
MAX_ARROWS = 20
MAX_LISTED = 24
_MAX_BAR_PANELS = 3
_MAX_DOTS = 1000
_MAX_LINE_POINTS = 1200
_ROW_HEIGHT = 22


def correlation_circle(model: Model, pair: tuple[int, int], max_columns: int, lang: str) -> Figure:
    """An arrow for each column, to its correlations with two components."""
    correlations = as_correlations(loadings_of(model)[:, pair], model)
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
    arrows, ink = plane.arrows(tips, arrow_tooltips(names, tips, pair), style.BLUE)
    labels, unplaced = plane.labelled(arrow_labels(plane, names, tips), plane.pixels(tips), [ink])
    layers = [
        plane.frame(*component_titles(model, pair)),
        curves([np.column_stack([np.cos(angles), np.sin(angles)])], [style.GREY], width=1),
        layer(
            {"type": "circle", "color": style.GREY, "size": 12}, dots, x="x", y="y", tooltip="tip"
        ),
        *arrows,
        *labels,
    ]
    notes = [say("charts.circle_note", lang), *leading_notes(model, len(chosen), lang)]
    notes += say_if(dots, "charts.other_dots", lang, count=len(dots))
    notes += say_if(unplaced, "charts.unplaced", lang, count=unplaced)
    return Figure(say("charts.circle", lang), notes, layers, plane.height)


def arrow_tooltips(names: Sequence[str], values: Floats, pair: tuple[int, int]) -> list[str]:
    """Each column's name with its values on the two components."""
    return [
        f"{name}: PC{pair[0] + 1} {x:.3g}, PC{pair[1] + 1} {y:.3g}"
        for name, (x, y) in zip(names, values, strict=True)
    ]


def arrow_labels(plane: Plane, names: Sequence[str], tips: Floats) -> list[Label]:
    """Labels that go beyond the arrows' tips where they can."""
    angles = np.arctan2(-tips[:, 1], tips[:, 0])
    return [
        Label(name, anchor, style.INK, direction=(np.cos(angle), np.sin(angle)))
        for name, anchor, angle in zip(names, plane.pixels(tips), angles, strict=True)
    ]


def loadings(
    model: Model, components: Sequence[int], kind: str, max_columns: int, lang: str
) -> Figure:
    """The loadings on these components, drawn as one of `LOADING_KINDS`."""
    if kind == "auto":
        is_few = len(components) <= _MAX_BAR_PANELS
        kind = "lines" if is_spectrum(model) else "bars" if is_few else "heatmap"
    values, titles = loadings_of(model)[:, list(components)], component_titles(model, components)
    units = "charts.loadings_standardized" if model.standardized else "charts.loadings_raw"
    title, notes = say("charts.loadings", lang), [say(units, lang)]
    if kind == "lines":
        return Figure(title, notes, _lines(model, values, titles, lang), 250)
    chosen = leading(model, np.abs(model.components[list(components)]).max(axis=0), max_columns)
    chosen = _by_largest_loading(chosen, values)
    names = display_names(model, chosen)
    notes += leading_notes(model, len(chosen), lang)
    if kind == "bars":
        return _panels(title, notes, names, titles, values[chosen])
    extent = 1.0 if model.standardized else float(np.abs(values).max()) or 1.0
    width = grids.room_beside(names)
    cell = width / len(components)
    heads = [title.split(" ") if cell > 40 else title.split(" ")[:1] for title in titles]
    layers = grids.heat_map(names, titles, values[chosen], extent, cell)
    layers.append(grids.headings(heads, is_level=cell > 28))
    return Figure(title, notes, layers, _ROW_HEIGHT * len(names), width)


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
    height = len(names) * int(np.clip(300 / len(names), 19, 48))
    width = max(grids.room_beside(names), 95 * len(heads))
    return Figure(title, notes, grids.bar_panels(names, heads, values), height, width)


def correlation_matrix(
    model: Model, among: Callable[[list[int]], Floats], max_columns: int, lang: str
) -> Figure:
    """A heat map of the correlations that `among` gives for the model's leading columns."""
    correlations = as_correlations(loadings_of(model)[:, :_MAX_BAR_PANELS], model)
    chosen = leading(model, np.square(correlations).sum(axis=1), max_columns)
    chosen = np.sort(chosen) if is_spectrum(model) else _by_largest_loading(chosen, correlations)
    names = display_names(model, chosen)
    side = max(min(grids.room_beside(names), 60 * len(names)), 12.5 * len(names))
    cell = side / len(names)
    layers = grids.heat_map(names, names, among(chosen.tolist()), 1.0, cell)
    heads = [shortened(name, grids.NAME_WIDTH, 11) for name in names]
    is_level = max(text_width(head, 11) for head in heads) < cell - 4
    layers.append(grids.headings([[head] for head in heads], is_level))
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
    ticks = np.unique(np.linspace(0, last, 6).round().astype(int))
    names = [shortened(name, style.WIDTH / len(ticks), 11) for name in display_names(model, ticks)]
    x_axis = {"title": None, "labels": False, "values": ticks.tolist(), "grid": False}
    x = figure.spanning("x", 0, max(last, 1), x_axis)
    y = figure.number("y", axis=figure.value_axis(say("charts.loading", lang)))
    scale = {"domain": list(titles), "range": list(style.PALETTE)}
    color = figure.nominal("pc", scale=scale, legend={"title": None, "orient": "top", "columns": 4})
    spec = layer({"type": "line", "strokeWidth": 1.4}, lines, x=x, y=y, color=color)
    below = style.VALUE_TEXT | {"fontSize": 11, "dy": 14}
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
