"""A chart with its words, and the pieces of Vega-Lite that charts are built from.

Users' text appears only as a data value or a literal title, never in a field's name or an
expression, so no column name can break a chart or run in one.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from eigenaxis.model import Model
from eigenaxis.views.charts.style import LATIN_FONTS, NUMBER_FORMAT, TOOLTIP_FORMAT, WIDTH, theme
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


@dataclass(frozen=True)
class Figure:
    """Layers over one pair of scales."""

    title: str
    notes: Sequence[str]
    """Sentences that say how to read it, and what it leaves out."""
    layers: Sequence[Spec]
    height: float
    width: float = WIDTH
    rows: list[Spec] | None = field(default=None, repr=False)
    """The data set named "rows", which the charts of a report share."""

    def bare(self) -> Spec:
        """The specification without words, theme or shared rows."""
        spec: Spec = {"width": self.width, "height": self.height, "layer": list(self.layers)}
        if self.rows is not None:
            spec["params"] = [{"name": "picked", "value": False}]
        return spec

    def whole(self) -> Spec:
        """A specification that stands alone."""
        lines = wrapped(" ".join(self.notes), max(self.width, WIDTH) + 40, 11)
        title = {"text": self.title, "subtitle": list(map(literal, lines))}
        spec = self.bare() | {"title": title, "padding": 12}
        if self.rows is not None:
            spec["datasets"] = {"rows": self.rows}
        # An image has no fallback letter by letter, so Hangul needs its font to come first.
        return spec | {"config": theme(bool(_HANGUL.search(json.dumps(spec, ensure_ascii=False))))}


def layer(mark: Spec, values: Sequence[Spec], **encoding: Spec | str) -> Spec:
    """One mark for each of the values. A channel given as a string shows that field."""
    channels = {
        name: {"field": to, **_CHANNELS.get(name, number(to))} if isinstance(to, str) else to
        for name, to in encoding.items()
    }
    return {"data": {"values": list(values)}, "mark": mark, "encoding": channels}


def records(**fields: Any) -> list[Spec]:
    """Equally long lists and arrays as Vega-Lite's rows. An array of floats is `rounded`."""
    columns = (
        _plain(values) if isinstance(values, np.ndarray) else values for values in fields.values()
    )
    return [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]


def _plain(values: Any) -> list[Any]:
    return list(map(rounded, values) if values.dtype.kind == "f" else values.tolist())


def rounded(value: float) -> float:
    """To more digits than a picture shows, and far fewer than would swell the page."""
    return float(f"{value:.6g}")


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
    labels = {"format": TOOLTIP_FORMAT, "labelFont": LATIN_FONTS, "labelFontSize": 10}
    return {"title": literal(title), **bar, **labels}


def literal(title: str) -> str | None:
    """Vega takes a title that is exactly "if" or "constructor" for code. A space prevents it."""
    return f"{title} " if title else None


def component_titles(model: Model, components: Sequence[int]) -> list[str]:
    """Such as "PC1 (68.8%)", for components counted from 0."""
    return [f"PC{at + 1} ({model.variance_ratio[at]:.1%})" for at in components]
