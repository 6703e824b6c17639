"""A chart with its words, and the look that all charts share.

Users' text appears only as a data value or a literal title, never in a field's name or an
expression, so no column name can break a chart or run in one.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from eigenaxis.model import Model
from eigenaxis.views.charts.text import wrapped
from eigenaxis.wording import say

Spec: TypeAlias = dict[str, Any]

WIDTH = 400
"""Of a plot, in pixels. With its axes, it is still legible when shrunk to fit a phone."""
FONT_SIZE = 12
INK, MUTED, GREY, RULE = "#1b2430", "#566170", "#aab3bf", "#e6eaef"
BLUE, ORANGE = "#0072b2", "#d55e00"
# Okabe and Ito's colours, then Paul Tol's, all chosen for colour-blind readers.
PALETTE = (
    BLUE,
    ORANGE,
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#332288",
    "#882255",
    "#999933",
    "#000000",
)
DIVERGING = ("#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b")
NUMBER_FORMAT = ",.7~g"
TOOLTIP_FORMAT = ",.5~g"

# Numbers always use these, since Korean fonts may lack a minus sign.
LATIN_FONTS = "Arial, Helvetica, Liberation Sans, sans-serif"
_KOREAN_FONTS = (
    "Apple SD Gothic Neo, Malgun Gothic, Noto Sans CJK KR, Noto Sans KR, NanumBarunGothic, "
    "NanumGothic"
)
_HANGUL = re.compile("[\u1100-\u11ff\u3130-\u318f\uac00-\ud7a3]")
_GUIDE = {
    "labelColor": MUTED,
    "labelFontSize": 11,
    "titleColor": INK,
    "titleFontSize": FONT_SIZE,
    "titleFontWeight": "normal",
}
_THEME = {
    "aria": False,
    "background": "white",
    "view": {"stroke": None},
    "axis": {
        **_GUIDE,
        "domainColor": GREY,
        "tickColor": GREY,
        "gridColor": RULE,
        "titlePadding": 8,
        "labelFont": LATIN_FONTS,
    },
    "legend": {
        **_GUIDE,
        "orient": "bottom",
        "offset": 10,
        "labelFontSize": FONT_SIZE,
        "titleLimit": WIDTH,
    },
    "text": {"color": INK, "fontSize": FONT_SIZE},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 15,
        "offset": 12,
        "subtitleColor": MUTED,
        "subtitleFontSize": 11,
        "subtitleLineHeight": 15,
        "subtitlePadding": 6,
    },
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
        """Without words, theme or shared rows."""
        spec: Spec = {"width": self.width, "height": self.height, "layer": list(self.layers)}
        return (
            spec if self.rows is None else spec | {"params": [{"name": "picked", "value": False}]}
        )

    def whole(self) -> Spec:
        """A specification that stands alone."""
        lines = wrapped(" ".join(self.notes), max(self.width, WIDTH) + 40, 11)
        spec = self.bare() | {
            "title": {"text": self.title, "subtitle": list(map(literal, lines))},
            "padding": 12,
        }
        if self.rows is not None:
            spec["datasets"] = {"rows": self.rows}
        # An image has no fallback letter by letter, so Hangul needs its font to come first.
        return spec | {"config": theme(bool(_HANGUL.search(json.dumps(spec, ensure_ascii=False))))}


def theme(korean_first: bool = False) -> Spec:
    """Vega-Lite's `config`."""
    fonts = (_KOREAN_FONTS, LATIN_FONTS) if korean_first else (LATIN_FONTS, _KOREAN_FONTS)
    return {**_THEME, "font": ", ".join(fonts)}


def literal(title: str) -> str | None:
    """Vega takes a title that is exactly "if" or "constructor" for code. A space prevents it."""
    return f"{title} " if title else None


def gradient_legend(title: str, length: int) -> Spec:
    """For a continuous colour scale."""
    sizes = {"gradientLength": length, "gradientThickness": 9, "labelFontSize": 10}
    return sizes | {
        "title": literal(title),
        "format": TOOLTIP_FORMAT,
        "labelFont": LATIN_FONTS,
        "gradientOpacity": 1,
    }


def layer(mark: Spec, values: Iterable[Mapping[str, Any]], **encoding: Any) -> Spec:
    """A channel given as a string is that quantitative field."""
    channels = {name: number(to) if isinstance(to, str) else to for name, to in encoding.items()}
    for name in {"x2", "y2"}.intersection(channels):
        channels[name].pop("type", None)
    return {"data": {"values": list(values)}, "mark": mark, "encoding": channels}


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


def rounded(value: float) -> float:
    """To more digits than a picture shows, and far fewer than would swell the page."""
    return float(f"{value:.6g}")


def axis_title(model: Model, axis: int, lang: str) -> str:
    """Such as "PC1 (68.8%)", for an axis counted from 0."""
    return say("charts.component_title", lang, component=axis + 1, share=model.variance_ratio[axis])
