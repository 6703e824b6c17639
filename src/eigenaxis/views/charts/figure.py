"""A chart with its words, and the pieces of Vega-Lite that charts are built from.

Users' text appears only as a data value or a literal title, never in a field's name or an
expression, so no column name can break a chart or run in one.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.views.charts import style
from eigenaxis.views.charts.style import LATIN_FONTS, NUMBER_FORMAT, TOOLTIP_FORMAT, WIDTH
from eigenaxis.views.charts.text import wrapped

Spec: TypeAlias = dict[str, Any]

_HANGUL = re.compile("[\u1100-\u11ff\u3130-\u318f\uac00-\ud7a3]")
# How a channel reads its field, where that is not as a quantity on a scale.
_CHANNELS: dict[str, Spec] = {
    **{name: {} for name in ("x2", "y2")},
    **{name: {"type": "nominal"} for name in ("text", "tooltip", "detail")},
    **{name: {"type": "nominal", "scale": None} for name in ("fill", "stroke")},
    "angle": {"type": "quantitative", "scale": None},
}


SIGNALS = [{"name": "picked", "value": False}, {"name": "zoom", "value": False}]
"""A page sets `picked[i]` for each selected row, `picked.count`, and `zoom`: {x, y, isWide}."""


@dataclass(frozen=True)
class Figure:
    """Layers that are drawn over one another."""

    title: str
    notes: Sequence[str]
    """Sentences that say how to read it, and what it leaves out."""
    layers: Sequence[Spec]
    height: float
    width: float = WIDTH
    values: list[Spec] | None = field(default=None, repr=False)
    """For the layers that have none of their own."""
    panelled: Sequence[str] = ()
    """The channels in which each layer has a scale of its own, over its part of the figure."""
    zooms: Literal["equally", "freely"] | None = None
    """How its two scales may be changed on a page."""

    def bare(self) -> Spec:
        """The specification without words, theme, signals or `values`."""
        spec: Spec = {"width": self.width, "height": self.height, "layer": list(self.layers)}
        if self.panelled:
            spec["resolve"] = {"scale": dict.fromkeys(self.panelled, "independent")}
        return spec

    def lines(self) -> list[str]:
        """The notes as a subtitle."""
        return wrapped(" ".join(self.notes), max(self.width, WIDTH) + 70, style.SMALL_FONT_SIZE)

    def whole(self) -> Spec:
        """A specification that lacks only its theme."""
        title = {"text": self.title, "subtitle": list(map(literal, self.lines()))}
        spec = self.bare() | {"title": title, "params": SIGNALS}
        return spec if self.values is None else spec | {"data": {"values": self.values}}


def themed(spec: Spec) -> Spec:
    """With our look, under any settings that it has already."""
    # An image has no fallback letter by letter, so Hangul needs its font to come first.
    has_hangul = bool(_HANGUL.search(json.dumps(spec, ensure_ascii=False)))
    config: Spec = style.theme(has_hangul) | {"padding": 12}
    for name, own in spec.get("config", {}).items():
        config[name] = config.get(name, {}) | own if isinstance(own, dict) else own
    return spec | {"config": config}


def layer(mark: Spec, values: Sequence[Spec] | None, **encoding: Spec | str) -> Spec:
    """A mark for each of the values, or of the figure's. A string as a channel names a field."""
    channels = {
        name: {"field": to, **_CHANNELS.get(name, number(to))} if isinstance(to, str) else to
        for name, to in encoding.items()
    }
    spec = {"mark": mark, "encoding": channels}
    return spec if values is None else {"data": {"values": list(values)}, **spec}


def records(**fields: Any) -> list[Spec]:
    """Equally long lists and arrays as Vega-Lite's rows. An array of floats is `rounded`."""
    columns = (
        _plain(values) if isinstance(values, np.ndarray) else values for values in fields.values()
    )
    return [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]


def _plain(values: Any) -> list[Any]:
    return list(map(rounded, values) if values.dtype.kind == "f" else values.tolist())


def rounded(value: float, digits: int = 6) -> float:
    """To more digits than a picture shows, and far fewer than would swell the page."""
    return float(f"{value:.{digits}g}")


def coordinates(values: Floats) -> list[float]:
    """`rounded`, with more digits where the values lie far from 0 beside their spread."""
    low, high = np.sort(values)[[len(values) // 4, -1 - len(values) // 4]]
    lost = np.log10(max(abs(low) / (high - low), 1)) if high > low else 0
    return [rounded(value, 6 + int(lost)) for value in values.tolist()]


def number(name: str, **settings: Any) -> Spec:
    """A channel for a quantitative field."""
    return {"field": name, "type": "quantitative", **settings}


def nominal(name: str, **settings: Any) -> Spec:
    """A channel for a field of text."""
    return {"field": name, "type": "nominal", **settings}


def spanning(name: str, low: float, high: float, axis: Spec | None, **scale: Any) -> Spec:
    """A position channel whose scale runs exactly from `low` to `high`."""
    scale = {"domain": [float(low), float(high)], "nice": False, "zero": False, **scale}
    return number(name, scale=scale, axis=axis)


def value_axis(title: str, **settings: Any) -> Spec:
    """An axis of numbers."""
    return {"title": title, "format": NUMBER_FORMAT, "tickCount": 5, **settings}


def gradient_legend(title: str, length: int) -> Spec:
    """For a continuous colour scale."""
    bar = {"gradientLength": length, "gradientThickness": 9, "gradientOpacity": 1}
    labels = {"format": TOOLTIP_FORMAT, "labelFont": LATIN_FONTS}
    return {"title": literal(title), **bar, **labels}


def literal(title: str) -> str | None:
    """Vega takes a title that is exactly "if" or "constructor" for code. A space prevents it."""
    return f"{title} " if title else None
