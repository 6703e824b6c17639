"""Charts of the columns: their loadings, and their correlations with the axes and each other."""

from collections.abc import Callable, Sequence

import numpy as np

from eigenaxis.analysis.loadings import as_correlations, loadings_of
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.views.charts.columns import is_spectrum, leading, leading_notes, names_at
from eigenaxis.views.charts.figure import (
    BLUE,
    DIVERGING,
    GREY,
    INK,
    LATIN_FONTS,
    MUTED,
    NUMBER_FORMAT,
    ORANGE,
    PALETTE,
    WIDTH,
    Figure,
    Spec,
    axis_title,
    gradient_legend,
    layer,
    nominal,
    number,
    rounded,
    spanning,
)
from eigenaxis.views.charts.labels import Label
from eigenaxis.views.charts.plane import Plane, curves
from eigenaxis.views.charts.text import shortened, text_width
from eigenaxis.wording import say

LOADING_KINDS = ("auto", "bars", "heatmap", "lines")
MAX_ARROWS = 20
MAX_LISTED = 24
_MOST_BAR_AXES = 3
_MOST_DOTS = 1000
_MOST_LINE_POINTS = 1200
_NAME_WIDTH = 150
_ROW_HEIGHT = 22
_SMALLEST_NUMBERED_CELL = 25


def correlation_circle(model: Model, axes: tuple[int, int], most: int, lang: str) -> Figure:
    """An arrow for each column, to its correlations with two axes."""
    links = as_correlations(loadings_of(model)[:, axes], model)
    chosen = leading(model, np.hypot(*links.T), (most + 1) // 2 if is_spectrum(model) else most)
    # Wider than it is tall, since names need more room beside the circle than above it.
    plane = Plane.around(np.array([[-1.42, -1.14], [1.42, 1.14]]), equal=True, margin=0)
    angles = np.linspace(0, 2 * np.pi, 97)
    ring = np.array([np.cos(angles), np.sin(angles)]).T
    others = np.setdiff1d(np.flatnonzero(model.std), chosen)
    others = others[:: len(others) // _MOST_DOTS + 1]
    dots = [
        {"x": round(x, 3), "y": round(y, 3), "tip": name}
        for name, (x, y) in zip(names_at(model, others), links[others].tolist(), strict=True)
    ]
    names = names_at(model, chosen)
    arrows, ink = plane.arrows(links[chosen], arrow_tooltips(names, links[chosen], axes), BLUE)
    labels, unplaced = plane.labelled(
        arrow_labels(plane, names, links[chosen]), plane.pixels(links[chosen]), [ink]
    )
    layers = [
        plane.frame(*(axis_title(model, axis, lang) for axis in axes)),
        curves([ring], [GREY], strokeWidth=1),
        layer(
            {"type": "circle", "color": GREY, "size": 12},
            dots,
            x="x",
            y="y",
            tooltip=nominal("tip"),
        ),
        *arrows,
        *labels,
    ]
    notes = [say("charts.circle_note", lang), *leading_notes(model, len(chosen), lang)]
    notes += [say("charts.other_dots", lang, count=len(dots))] * bool(dots)
    notes += [say("charts.unplaced", lang, count=unplaced)] * bool(unplaced)
    return Figure(say("charts.circle", lang), notes, layers, plane.height)


def arrow_tooltips(names: Sequence[str], values: Floats, axes: tuple[int, int]) -> list[str]:
    """Each column's name with its two values."""
    return [
        f"{name}: PC{axes[0] + 1} {x:.3g}, PC{axes[1] + 1} {y:.3g}"
        for name, (x, y) in zip(names, values, strict=True)
    ]


def arrow_labels(plane: Plane, names: Sequence[str], tips: Floats) -> list[Label]:
    """Labels that would rather lie beyond the tips."""
    angles = np.arctan2(-tips[:, 1], tips[:, 0])
    return [
        Label(name, anchor, INK, direction=(np.cos(angle), np.sin(angle)))
        for name, anchor, angle in zip(names, plane.pixels(tips), angles, strict=True)
    ]


def loadings(model: Model, axes: Sequence[int], kind: str, most: int, lang: str) -> Figure:
    """Each axis times its standard deviation."""
    if kind == "auto":
        kind = (
            "lines" if is_spectrum(model) else "bars" if len(axes) <= _MOST_BAR_AXES else "heatmap"
        )
    values = loadings_of(model)[:, list(axes)]
    titles = [axis_title(model, axis, lang) for axis in axes]
    units = "charts.loadings_standardized" if model.standardized else "charts.loadings_raw"
    title, notes = say("charts.loadings", lang), [say(units, lang)]
    if kind == "lines":
        return Figure(title, notes, _lines(model, values, titles, lang), 250)
    chosen = leading(model, np.abs(model.components[list(axes)]).max(axis=0), most)
    chosen = _by_home_axis(chosen, values)
    names = names_at(model, chosen)
    notes += leading_notes(model, len(chosen), lang)
    if kind == "bars":
        return _panels(title, notes, names, titles, values[chosen])
    extent = 1.0 if model.standardized else float(np.abs(values).max()) or 1.0
    width, height = room_beside(names), _ROW_HEIGHT * len(names)
    cell = width / len(axes)
    heads = [title.split(" ") if cell > 40 else title.split(" ")[:1] for title in titles]
    layers = _heat_map(names, titles, values[chosen], extent, cell)
    layers.append(_headings(heads, 0 if cell > 28 else 270))
    return Figure(title, notes, layers, height, width)


def standardizing(centred: Model, standardized: Model, most: int, lang: str) -> Figure:
    """The first axis under each choice, side by side."""
    weights = np.array([centred.components[0], standardized.components[0]]).T
    chosen = leading(standardized, np.abs(weights).max(axis=1), most)
    heads = [
        say(f"charts.{name}_panel", lang, share=model.variance_ratio[0])
        for name, model in (("centred", centred), ("standardized", standardized))
    ]
    notes = [
        say("charts.standardizing_note", lang),
        *leading_notes(standardized, len(chosen), lang),
    ]
    return _panels(
        say("charts.standardizing", lang), notes, names_at(centred, chosen), heads, weights[chosen]
    )


def _panels(
    title: str, notes: Sequence[str], names: Sequence[str], heads: Sequence[str], values: Floats
) -> Figure:
    """Bars for (names, heads) values, in a panel for each head, all on one scale."""
    extent = np.abs(values).max() or 1.0
    bars = [
        {
            **bar_band(row),
            "zero": panel + 0.5,
            "x": rounded(panel + 0.5 + 0.46 * value / extent),
            "text": _short(value, extent),
            "colour": BLUE if _short(value, extent).startswith("−") else ORANGE,
            "tip": f"{names[row]}, {heads[panel]}: {value:.4g}",
        }
        for (row, panel), value in np.ndenumerate(values)
    ]
    x = spanning("x", 0, len(heads), None)
    text = {"type": "text", "font": LATIN_FONTS, "fontSize": 10, "color": MUTED}
    layers = [
        bar_layer(bars, x, len(names), tooltip=nominal("tip")),
        layer({"type": "rule", "color": GREY}, bars[: len(heads)], x="zero"),
        row_names(names),
        _headings([[head] for head in heads], 0),
    ]
    for colour, side in (
        (ORANGE, {"align": "right", "dx": -4}),
        (BLUE, {"align": "left", "dx": 4}),
    ):
        own = [bar for bar in bars if bar["colour"] == colour]
        layers.append(layer(text | side, own, x="zero", y="middle", text=nominal("text")))
    height = len(names) * int(np.clip(300 / len(names), 19, 48))
    return Figure(title, notes, layers, height, max(room_beside(names), 95 * len(heads)))


def correlation_matrix(
    model: Model, among: Callable[[list[int]], Floats], most: int, lang: str
) -> Figure:
    """A heat map of the correlations that `among` gives for the model's leading columns."""
    links = as_correlations(loadings_of(model)[:, :_MOST_BAR_AXES], model)
    chosen = leading(model, np.square(links).sum(axis=1), most)
    chosen = np.sort(chosen) if is_spectrum(model) else _by_home_axis(chosen, links)
    names, matrix = names_at(model, chosen), among(chosen.tolist())
    notes = leading_notes(model, len(chosen), lang)
    side = max(min(room_beside(names), 60 * len(names)), 12.5 * len(names))
    cell = side / len(names)
    layers = _heat_map(names, names, matrix, 1.0, cell)
    heads = [[shortened(name, _NAME_WIDTH, 11)] for name in names]
    is_upright = max(text_width(head[0], 11) for head in heads) < cell - 4
    layers.append(_headings(heads, 0 if is_upright else 270))
    return Figure(
        say("charts.matrix", lang), [say("charts.matrix_note", lang), *notes], layers, side, side
    )


def _by_home_axis(chosen: Floats, values: Floats) -> Floats:
    """Columns that load most on the same axis go together, which brings out blocks."""
    homes = np.abs(values[chosen]).argmax(axis=1)
    ordered: Floats = chosen[np.lexsort((-values[chosen, homes], homes))]
    return ordered


def bar_band(row: int) -> Spec:
    """Where a horizontal bar lies, beside one of `row_names`."""
    return {"row": row + 0.16, "middle": row + 0.5, "end": row + 0.84}


def bar_layer(bars: Sequence[Spec], x: Spec, n_rows: int, **encoding: Spec) -> Spec:
    """Each bar has a `bar_band` and a "colour", and runs from its "zero" to its "x"."""
    y, fill = spanning("row", n_rows, 0, None), nominal("colour", scale=None)
    return layer({"type": "rect"}, bars, x=x, x2="zero", y=y, y2="end", fill=fill, **encoding)


def row_names(names: Sequence[str]) -> Spec:
    """Names to the left of a plot whose y runs down from 0, one unit for each."""
    values = [
        {"y": row + 0.5, "text": shortened(name, _NAME_WIDTH, 11), "tip": name}
        for row, name in enumerate(names)
    ]
    mark = {"type": "text", "align": "right", "fontSize": 11}
    return layer(mark, values, x={"value": -6}, y="y", text=nominal("text"), tooltip=nominal("tip"))


def room_beside(names: Sequence[str]) -> int:
    """The width of a plot that, with these names to its left, is as wide as the others."""
    return int(WIDTH + 40 - min(max(text_width(name, 11) for name in names), _NAME_WIDTH))


def _headings(heads: Sequence[Sequence[str]], angle: int) -> Spec:
    values = [
        {"x": at + 0.5, "y": -7 - 13 * up, "text": line}
        for at, lines in enumerate(heads)
        for up, line in enumerate(reversed(lines))
    ]
    mark = {"type": "text", "fontSize": 11, "angle": angle}
    mark |= {"align": "left"} if angle else {"baseline": "bottom"}
    return layer(mark, values, x="x", y={"value": {"expr": "datum.y"}}, text=nominal("text"))


def _short(value: float, extent: float) -> str:
    """Two decimals where the largest is near 1, and as many digits otherwise."""
    if not 0.01 <= extent < 1e5:
        return f"{value:.1e}".replace("-", "−")
    decimals = max(0, 2 - round(float(np.log10(extent))))
    return f"{value:z,.{decimals}f}".replace("-", "−")


def _heat_map(
    rows: Sequence[str], columns: Sequence[str], values: Floats, extent: float, cell: float
) -> list[Spec]:
    cells = [
        {
            "x": column,
            "y": row,
            "value": rounded(value),
            "tip": f"{rows[row]}, {columns[column]}: {value:.3g}",
        }
        for (row, column), value in np.ndenumerate(values)
    ]
    scale = {
        "domain": np.linspace(-extent, extent, len(DIVERGING)).tolist(),
        "range": list(DIVERGING),
        "interpolate": "lab",
    }
    legend = gradient_legend("", 160) | {"format": ",.3~g"}
    squares = layer(
        {"type": "rect", "stroke": "white", "strokeWidth": 0.8},
        cells,
        x=spanning("x", 0, len(columns), None),
        x2="right",
        y=spanning("y", len(rows), 0, None),
        y2="bottom",
        color=number("value", scale=scale, legend=legend),
        tooltip=nominal("tip"),
    )
    squares["transform"] = [
        {"calculate": "datum.x + 1", "as": "right"},
        {"calculate": "datum.y + 1", "as": "bottom"},
    ]
    numbers = [
        {
            "x": column + 0.5,
            "y": row + 0.5,
            "text": _short(value, extent),
            "colour": "white" if abs(value) > 0.8 * extent else INK,
        }
        for (row, column), value in np.ndenumerate(values)
    ]
    size = 11 if cell > 40 else 9
    fits = cell >= _SMALLEST_NUMBERED_CELL and all(
        text_width(str(n["text"]), size) < cell + 2 for n in numbers
    )
    text = layer(
        {"type": "text", "font": LATIN_FONTS, "fontSize": size},
        numbers,
        x="x",
        y="y",
        text=nominal("text"),
        fill=nominal("colour", scale=None),
    )
    return [squares, row_names(rows), *([text] if fits else [])]


def _lines(model: Model, values: Floats, titles: Sequence[str], lang: str) -> list[Spec]:
    count = len(values)
    lines = []
    for title, column in zip(titles, values.T, strict=True):
        kept = _extremes(column)
        lines.append({"axis": title, "x": kept.tolist(), "y": list(map(rounded, column[kept]))})
    ticks = np.unique(np.linspace(0, count - 1, 6).round().astype(int))
    names = [shortened(name, WIDTH / len(ticks), 11) for name in names_at(model, ticks)]
    x_axis = {"title": None, "labels": False, "values": ticks.tolist(), "grid": False}
    y_axis = {"title": say("charts.loading", lang), "format": NUMBER_FORMAT, "tickCount": 5}
    colours = {"domain": list(titles), "range": list(PALETTE)}
    spec = layer(
        {"type": "line", "strokeWidth": 1.4},
        lines,
        x=spanning("x", 0, max(count - 1, 1), x_axis),
        y=number("y", axis=y_axis),
        color=nominal("axis", scale=colours, legend={"title": None, "orient": "top", "columns": 4}),
    )
    marks = [{"x": at, "text": name} for at, name in zip(ticks.tolist(), names, strict=True)]
    below = {"type": "text", "fontSize": 11, "color": MUTED, "dy": 14}
    return [
        layer({"type": "rule", "color": GREY}, [{"y": 0}], y="y"),
        spec | {"transform": [{"flatten": ["x", "y"]}]},
        layer(below, marks, x="x", y={"value": "height"}, text=nominal("text")),
    ]


def _extremes(values: Floats) -> Floats:
    """Every position, or the lowest and highest of each run that is under a pixel wide."""
    positions = np.arange(len(values))
    if len(values) <= _MOST_LINE_POINTS:
        return positions
    runs = np.array_split(positions, _MOST_LINE_POINTS // 2)
    return np.unique([run[[values[run].argmin(), values[run].argmax()]] for run in runs])
