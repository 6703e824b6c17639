"""Bars and heat maps, with a named row for each variable. y runs down from 0, a unit a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.views.charts import style
from eigenaxis.views.charts.figure import Spec, gradient_legend, layer, number, records, spanning
from eigenaxis.views.charts.text import fitted, text_width

NAME_WIDTH = 150
_SIZE = style.SMALL_FONT_SIZE
_LINE_HEIGHT = 12


def bars(rows: Floats, starts: Floats, ends: Floats, **fields: Any) -> list[Spec]:
    """The values for `bar_layer`. The other fields must include "colour"."""
    band = {"row": rows + 0.16, "middle": rows + 0.5, "end": rows + 0.84}
    return records(**band, zero=starts, x=ends, **fields)


def bar_layer(values: Sequence[Spec] | None, x: Spec, n_rows: int, **encoding: str) -> Spec:
    """Horizontal bars on the scale `x`."""
    y = spanning("row", n_rows, 0, None)
    return layer({"type": "rect"}, values, x=x, x2="zero", y=y, y2="end", fill="colour", **encoding)


def bar_panels(names: Sequence[str], heads: Sequence[str], values: Floats) -> list[Spec]:
    """Bars for (names, heads) values, in a panel for each head, all on one scale."""
    (rows, panels), extent = np.indices(values.shape).reshape(2, -1), np.abs(values).max() or 1.0
    texts = [_short(value, extent) for value in values.flat]
    colours = [style.BLUE if text.startswith("−") else style.ORANGE for text in texts]
    starts, lengths = panels + 0.5, 0.46 * values.ravel() / extent
    tips = _tooltips(names, heads, values)
    drawn = bars(rows, starts, starts + lengths, text=texts, colour=colours, tip=tips)
    layers = [
        bar_layer(drawn, spanning("x", 0, len(heads), None), len(names), tooltip="tip"),
        layer({"type": "rule", "color": style.GREY}, drawn[: len(heads)], x="zero"),
        row_names(names),
        headings([[head] for head in heads], is_level=True),
    ]
    # Each number goes on the side that its bar leaves free.
    for colour, align, dx in (style.ORANGE, "right", -4), (style.BLUE, "left", 4):
        mark = style.VALUE_TEXT | {"font": style.LATIN_FONTS, "align": align, "dx": dx}
        own = [bar for bar in drawn if bar["colour"] == colour]
        layers.append(layer(mark, own, x="zero", y="middle", text="text"))
    return layers


def heat_map(
    names: Sequence[str],
    heads: Sequence[str],
    values: Floats,
    extent: float,
    cell: float,
    lines: int,
) -> list[Spec]:
    """Colours from −`extent` to `extent`, and the numbers too if they fit `cell` pixels.

    A name may take so many `lines`.
    """
    y, x = np.indices(values.shape).reshape(2, -1)
    tips = _tooltips(names, heads, values)
    cells = records(x=x, y=y, right=x + 1, bottom=y + 1, value=values.ravel(), tip=tips)
    stops = np.linspace(-extent, extent, len(style.DIVERGING)).tolist()
    scale = {"domain": stops, "range": list(style.DIVERGING), "interpolate": "lab"}
    squares = layer(
        {"type": "rect", "stroke": "white", "strokeWidth": 0.8},
        cells,
        x=spanning("x", 0, len(heads), None),
        x2="right",
        y=spanning("y", len(names), 0, None),
        y2="bottom",
        color=number("value", scale=scale, legend=gradient_legend("", 160) | {"format": ",.3~g"}),
        tooltip="tip",
    )
    layers = [squares, row_names(names, lines)]
    texts = [_short(value, extent) for value in values.flat]
    if cell < 34 and extent == 1:
        texts = [text.replace("0.", ".").replace("1.00", "1") for text in texts]
    if all(text_width(text, _SIZE) < cell + 3 for text in texts):
        colours = np.where(np.abs(values.ravel()) > 0.8 * extent, "white", style.INK)
        numbers = records(x=x + 0.5, y=y + 0.5, text=texts, colour=colours)
        mark = {"type": "text", "font": style.LATIN_FONTS, "fontSize": _SIZE}
        layers.append(layer(mark, numbers, x="x", y="y", text="text", fill="colour"))
    return layers


def fitted_names(names: Sequence[str], lines: int = 2) -> list[str]:
    """As they are written beside a plot."""
    return fitted(names, NAME_WIDTH, _SIZE, lines)


def row_height(names: Sequence[str], usual: int) -> int:
    """Of a row, which is more than `usual` if a name takes two lines."""
    return max(usual, 28) if any("\n" in text for text in fitted_names(names)) else usual


def row_names(names: Sequence[str], lines: int = 2) -> Spec:
    """Names to the left of the plot, each with the whole of it as a tooltip."""
    values = records(y=np.arange(len(names)) + 0.5, text=fitted_names(names, lines), tip=names)
    return names_layer(values, tooltip="tip")


def names_layer(values: Sequence[Spec] | None, **encoding: str) -> Spec:
    """Each value's `text`, of one or two lines, to the left of the plot at its `y`."""
    mark = {"type": "text", "align": "right", "fontSize": _SIZE, "lineHeight": _LINE_HEIGHT}
    centring = {"expr": f"indexof(datum.text, '\\n') < 0 ? 0 : {-_LINE_HEIGHT / 2}"}
    mark |= {"lineBreak": "\n", "dy": centring}
    return layer(mark, values, x={"value": -6}, y="y", text="text", **encoding)


def headings(heads: Sequence[Sequence[str]], is_level: bool) -> Spec:
    """Lines of text above each unit of x: level, or else reading upwards."""
    values = [
        {"x": at + 0.5, "dy": 13 * (row - (len(lines) - 1) / (1 if is_level else 2)), "text": line}
        for at, lines in enumerate(heads)
        for row, line in enumerate(lines)
    ]
    turn: Spec = {"angle": 0, "baseline": "bottom"} if is_level else {"angle": 270, "align": "left"}
    mark = {"type": "text", "fontSize": _SIZE, "dy": {"expr": "datum.dy"}} | turn
    return layer(mark, values, x="x", y={"value": -7}, text="text")


def room_beside(names: Sequence[str]) -> int:
    """The width of a plot that, with these names to its left, is as wide as the others."""
    return int(style.WIDTH + 40 - min(max(text_width(name, _SIZE) for name in names), NAME_WIDTH))


def _tooltips(names: Sequence[str], heads: Sequence[str], values: Floats) -> list[str]:
    return [f"{names[y]}, {heads[x]}: {value:.4g}" for (y, x), value in np.ndenumerate(values)]


def _short(value: float, extent: float) -> str:
    """Two decimals where the largest is near 1, and as many digits otherwise."""
    if not 0.01 <= extent < 1e5:
        return f"{value:.1e}".replace("-", "−")
    decimals = max(0, 2 - round(float(np.log10(extent))))
    return f"{value:z,.{decimals}f}".replace("-", "−")
