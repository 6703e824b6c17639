"""Bars and heat maps, with a named row for each variable. y runs down from 0, a unit a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.views.charts import style
from eigenaxis.views.charts.figure import Spec, gradient_legend, layer, number, records, spanning
from eigenaxis.views.charts.plane import in_pixels
from eigenaxis.views.charts.text import shortened, text_width

NAME_WIDTH = 150
_MIN_NUMBERED_CELL = 25


def bars(rows: Floats, starts: Floats, ends: Floats, **fields: Any) -> list[Spec]:
    """The values for `bar_layer`. The other fields must include "colour"."""
    band = {"row": rows + 0.16, "middle": rows + 0.5, "end": rows + 0.84}
    return records(**band, zero=starts, x=ends, **fields)


def bar_layer(values: Sequence[Spec], x: Spec, n_rows: int, **encoding: str) -> Spec:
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
    names: Sequence[str], heads: Sequence[str], values: Floats, extent: float, cell: float
) -> list[Spec]:
    """Colours from −`extent` to `extent`, and the numbers too if they fit `cell` pixels."""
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
    layers = [squares, row_names(names)]
    texts, size = [_short(value, extent) for value in values.flat], 11 if cell > 40 else 9
    if cell >= _MIN_NUMBERED_CELL and all(text_width(text, size) < cell + 2 for text in texts):
        colours = np.where(np.abs(values.ravel()) > 0.8 * extent, "white", style.INK)
        numbers = records(x=x + 0.5, y=y + 0.5, text=texts, colour=colours)
        mark = {"type": "text", "font": style.LATIN_FONTS, "fontSize": size}
        layers.append(layer(mark, numbers, x="x", y="y", text="text", fill="colour"))
    return layers


def row_names(names: Sequence[str]) -> Spec:
    """Names to the left of the plot."""
    texts = [shortened(name, NAME_WIDTH, 11) for name in names]
    values = records(y=np.arange(len(names)) + 0.5, text=texts, tip=names)
    mark = {"type": "text", "align": "right", "fontSize": 11}
    return layer(mark, values, x={"value": -6}, y="y", text="text", tooltip="tip")


def headings(heads: Sequence[Sequence[str]], is_level: bool) -> Spec:
    """Lines of text above each unit of x: level, or else reading upwards."""
    values = [
        {"x": at + 0.5, "y": -7 - 13 * up, "text": line}
        for at, lines in enumerate(heads)
        for up, line in enumerate(reversed(lines))
    ]
    turn: Spec = {"angle": 0, "baseline": "bottom"} if is_level else {"angle": 270, "align": "left"}
    mark = {"type": "text", "fontSize": 11} | turn
    return layer(mark, values, x="x", **in_pixels("y"), text="text")


def room_beside(names: Sequence[str]) -> int:
    """The width of a plot that, with these names to its left, is as wide as the others."""
    return int(style.WIDTH + 40 - min(max(text_width(name, 11) for name in names), NAME_WIDTH))


def _tooltips(names: Sequence[str], heads: Sequence[str], values: Floats) -> list[str]:
    return [f"{names[y]}, {heads[x]}: {value:.4g}" for (y, x), value in np.ndenumerate(values)]


def _short(value: float, extent: float) -> str:
    """Two decimals where the largest is near 1, and as many digits otherwise."""
    if not 0.01 <= extent < 1e5:
        return f"{value:.1e}".replace("-", "−")
    decimals = max(0, 2 - round(float(np.log10(extent))))
    return f"{value:z,.{decimals}f}".replace("-", "−")
