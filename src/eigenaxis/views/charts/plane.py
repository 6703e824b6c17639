"""A plot whose scales are known here, so that things can be laid out in pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.views.charts.figure import (
    GREY,
    MUTED,
    NUMBER_FORMAT,
    WIDTH,
    Spec,
    layer,
    nominal,
    number,
    rounded,
    spanning,
)
from eigenaxis.views.charts.labels import LEADER_GAP, Label, Placed, along, place

_HEIGHTS = (260, 400)
_MARGIN = 0.07
_TICK_PIXELS = 70
_RING = {"type": "point", "size": 120, "stroke": MUTED, "strokeWidth": 1, "opacity": 1}
_ARROWHEAD = "M0,0L-2.4,0.9L-2.4,-0.9Z"


@dataclass(frozen=True)
class Plane:
    """From `low` at the bottom left to `high` at the top right."""

    low: Floats
    high: Floats
    height: int
    is_equal: bool = False
    exponent: float = 1.0
    """Of both scales: 0.5 makes room for a far outlier."""

    @classmethod
    def around(cls, points: Floats, equal: bool, margin: float = _MARGIN) -> "Plane":
        """With `equal`, a unit is as long across as it is up."""
        low, high = points.min(axis=0), points.max(axis=0)
        spans = (high - low) * (1 + 2 * margin)
        spans = np.where(spans > 0, spans, spans.max() or 1.0)
        height = int(np.mean(_HEIGHTS))
        if equal:
            height = int(np.clip(WIDTH * spans[1] / spans[0], *_HEIGHTS))
            spans = (spans / [WIDTH, height]).max() * np.array([WIDTH, height])
        return cls((low + high - spans) / 2, (low + high + spans) / 2, height, equal)

    def pixels(self, points: Floats) -> Floats:
        """Where points are drawn, from the top left."""
        low, high = self.low**self.exponent, self.high**self.exponent
        shares = (points**self.exponent - low) / (high - low)
        pixels: Floats = shares * [WIDTH, -self.height] + [0, self.height]
        return pixels

    def frame(self, x_title: str, y_title: str, *, grid: bool = False) -> Spec:
        """The layer that sets the scales and axes, and rules the lines through the origin."""
        (left, bottom), (right, top) = self.low.tolist(), self.high.tolist()
        lines = [
            {"x": 0, "y": bottom, "x2": 0, "y2": top},
            {"x": left, "y": 0, "x2": right, "y2": 0},
        ]
        scale = {} if self.exponent == 1 else {"type": "pow", "exponent": self.exponent}
        axis = {"grid": grid, "format": NUMBER_FORMAT, "labelFlush": False, "labelSeparation": 4}
        x_axis = axis | {"title": x_title, "tickCount": WIDTH // _TICK_PIXELS + 1}
        y_axis = axis | {"title": y_title, "tickCount": self.height // _TICK_PIXELS + 1}
        return layer(
            {"type": "rule", "stroke": GREY, "strokeDash": [2, 3], "clip": True},
            lines,
            x=spanning("x", left, right, x_axis, **scale),
            y=spanning("y", bottom, top, y_axis, **scale),
            x2="x2",
            y2="y2",
        )

    def arrows(
        self, tips: Floats, tooltips: Sequence[str], colour: str
    ) -> tuple[list[Spec], Floats]:
        """Layers of arrows from the origin, and their ink. The scales must be equal."""
        origin, ends = self.pixels(np.zeros(2)), self.pixels(tips)
        values = [
            {
                "x": rounded(x),
                "y": rounded(y),
                "zero": 0,
                "tip": tooltip,
                "angle": round(float(np.degrees(np.arctan2(-y, x))) % 360, 1),
            }
            for (x, y), tooltip in zip(tips, tooltips, strict=True)
        ]
        is_long = np.hypot(*(ends - origin).T) > 8
        shaft = {"type": "rule", "stroke": colour, "strokeWidth": 1.3}
        head = {
            "type": "point",
            "shape": _ARROWHEAD,
            "fill": colour,
            "stroke": None,
            "size": 45,
            "opacity": 1,
        }
        headed = [value for value, long in zip(values, is_long, strict=True) if long]
        layers = [
            layer(shaft, values, x="x", y="y", x2="zero", y2="zero", tooltip=nominal("tip")),
            layer(
                head,
                headed,
                x="x",
                y="y",
                angle=number("angle", scale=None),
                tooltip=nominal("tip"),
            ),
        ]
        return layers, np.vstack([along(origin, end) for end in ends])

    def labelled(
        self, labels: Sequence[Label], points: Floats, lines: Sequence[Floats]
    ) -> tuple[list[Spec], int]:
        """Layers of labels that do not collide, and the number for which there was no room."""
        placed = place(labels, points, np.vstack([points[:0], *lines]), WIDTH, self.height)
        leaders = [
            dict(
                zip(
                    ("x", "y", "x2", "y2"),
                    np.round([*spot.label.anchor, *spot.nearest], 1).tolist(),
                    strict=True,
                )
            )
            for spot in placed
            if np.hypot(*(spot.nearest - spot.label.anchor)) > LEADER_GAP
        ]
        layers = [
            _in_pixels(
                {"type": "rule", "stroke": MUTED, "strokeWidth": 0.5}, leaders, "x", "y", "x2", "y2"
            )
        ]
        rings = [
            dict(zip("xy", label.anchor.round(1).tolist(), strict=True))
            for label in labels
            if label.ringed
        ]
        layers.append(_in_pixels(_RING, rings, "x", "y") | {"name": "rings"})
        for size, bold in sorted({(spot.label.size, spot.label.bold) for spot in placed}):
            alike = [spot for spot in placed if (spot.label.size, spot.label.bold) == (size, bold)]
            layers += _text_layers(alike, size, bold)
        return layers, len(labels) - len(placed)


def curves(outlines: Sequence[Floats], colours: Sequence[str], **mark: object) -> Spec:
    """A layer of lines, each through its points in order."""
    values = [
        {
            "id": at,
            "colour": colour,
            "x": list(map(rounded, outline[:, 0])),
            "y": list(map(rounded, outline[:, 1])),
        }
        for at, (outline, colour) in enumerate(zip(outlines, colours, strict=True))
    ]
    spec = layer(
        {"type": "line", "order": False, "strokeWidth": 1.4, **mark},
        values,
        x="x",
        y="y",
        detail=nominal("id"),
        stroke=nominal("colour", scale=None),
    )
    return spec | {"transform": [{"flatten": ["x", "y"]}]}


def _text_layers(placed: Sequence[Placed], size: float, bold: bool) -> list[Spec]:
    values = [
        {"x": round(float(x), 1), "y": round(float(y), 1), "text": text, "colour": label.colour}
        for label, text, (x, y), _ in placed
    ]
    mark = {
        "type": "text",
        "fontSize": size,
        "fontWeight": "bold" if bold else "normal",
        "baseline": "middle",
    }
    halo = mark | {
        "fill": "white",
        "stroke": "white",
        "strokeWidth": 3,
        "strokeJoin": "round",
        "opacity": 0.85,
    }
    layers = [_in_pixels(style, values, "x", "y") for style in (halo, mark)]
    for spec in layers:
        spec["encoding"]["text"] = nominal("text")
    layers[1]["encoding"]["fill"] = nominal("colour", scale=None)
    layers[1]["name"] = f"labels_{size:.0f}{'_bold' * bold}"
    return layers


def _in_pixels(mark: Spec, values: Sequence[Spec], *channels: str) -> Spec:
    return layer(mark, values, **{name: {"value": {"expr": f"datum.{name}"}} for name in channels})
