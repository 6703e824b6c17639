"""A plot whose scales are known here, so that things can be laid out in pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.views.charts.figure import Spec, layer, records, rounded, spanning, value_axis
from eigenaxis.views.charts.labels import LEADER_GAP, Label, Placed, along, place
from eigenaxis.views.charts.style import GREY, MUTED, WIDTH

_HEIGHTS = (260, 400)
_MARGIN = 0.07
_TICK_PIXELS = 70
_MIN_HEADED_PIXELS = 8
_RING = {"type": "point", "size": 120, "stroke": MUTED, "strokeWidth": 1, "opacity": 1}
_LEADER = {"type": "rule", "stroke": MUTED, "strokeWidth": 0.5}
_HALO = {"fill": "white", "stroke": "white", "strokeWidth": 3, "strokeJoin": "round"}
_ARROWHEAD = {"type": "point", "shape": "M0,0L-2.4,0.9L-2.4,-0.9Z", "stroke": None, "size": 45}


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
        """The plane that holds the points. With `equal`, a unit is as long across as it is up."""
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

    def frame(self, x_title: str, y_title: str) -> Spec:
        """The layer that sets the scales and axes, and rules the lines through the origin."""
        (left, bottom), (right, top) = self.low.tolist(), self.high.tolist()
        lines = records(x=[0, left], y=[bottom, 0], x2=[0, right], y2=[top, 0])
        scale = {} if self.exponent == 1 else {"type": "pow", "exponent": self.exponent}
        x = spanning("x", left, right, _axis(x_title, WIDTH), **scale)
        y = spanning("y", bottom, top, _axis(y_title, self.height), **scale)
        mark = {"type": "rule", "stroke": GREY, "strokeDash": [2, 3], "clip": True}
        return layer(mark, lines, x=x, y=y, x2="x2", y2="y2")

    def arrows(
        self, tips: Floats, tooltips: Sequence[str], colour: str
    ) -> tuple[list[Spec], Floats]:
        """Layers of arrows from the origin, and the pixels under them. The scales must be equal."""
        origin, ends, (x, y) = self.pixels(np.zeros(2)), self.pixels(tips), tips.T
        angles = (np.degrees(np.arctan2(-y, x)) % 360).round(1)
        values = records(x=x, y=y, zero=[0] * len(tips), tip=tooltips, angle=angles)
        (headed,) = np.nonzero(np.hypot(*(ends - origin).T) > _MIN_HEADED_PIXELS)
        shaft = {"type": "rule", "stroke": colour, "strokeWidth": 1.3}
        head = _ARROWHEAD | {"fill": colour, "opacity": 1}
        layers = [
            layer(shaft, values, x="x", y="y", x2="zero", y2="zero", tooltip="tip"),
            layer(head, [values[at] for at in headed], x="x", y="y", angle="angle", tooltip="tip"),
        ]
        return layers, np.vstack([along(origin, end) for end in ends])

    def labelled(
        self, labels: Sequence[Label], points: Floats, lines: Sequence[Floats]
    ) -> tuple[list[Spec], int]:
        """Layers of labels that do not collide, and the number for which there was no room."""
        placed = place(labels, points, np.vstack([points[:0], *lines]), WIDTH, self.height)
        leaders = [
            _position(spot.label.anchor) | _position(spot.nearest, "x2", "y2")
            for spot in placed
            if np.hypot(*(spot.nearest - spot.label.anchor)) > LEADER_GAP
        ]
        rings = [_position(label.anchor) for label in labels if label.ringed]
        layers = [
            layer(_LEADER, leaders, **in_pixels("x", "y", "x2", "y2")),
            layer(_RING, rings, **in_pixels("x", "y")) | {"name": "rings"},
        ]
        for size, bold in sorted({(spot.label.size, spot.label.bold) for spot in placed}):
            alike = [spot for spot in placed if (spot.label.size, spot.label.bold) == (size, bold)]
            layers += _text_layers(alike, size, bold)
        return layers, len(labels) - len(placed)


def curves(outlines: Sequence[Floats], colours: Sequence[str], width: float = 1.4) -> Spec:
    """A layer of lines, each through its points in order."""
    x, y = ([list(map(rounded, outline[:, at])) for outline in outlines] for at in (0, 1))
    values = records(id=range(len(outlines)), colour=colours, x=x, y=y)
    mark = {"type": "line", "order": False, "strokeWidth": width}
    spec = layer(mark, values, x="x", y="y", detail="id", stroke="colour")
    return spec | {"transform": [{"flatten": ["x", "y"]}]}


def in_pixels(*channels: str) -> dict[str, Spec]:
    """Channels that take the fields of the same names as pixels, with no scale."""
    return {name: {"value": {"expr": f"datum.{name}"}} for name in channels}


def _axis(title: str, pixels: int) -> Spec:
    ticks = pixels // _TICK_PIXELS + 1
    return value_axis(title, tickCount=ticks, grid=False, labelFlush=False, labelSeparation=4)


def _position(pixel: Floats, x: str = "x", y: str = "y") -> Spec:
    return {x: round(float(pixel[0]), 1), y: round(float(pixel[1]), 1)}


def _text_layers(placed: Sequence[Placed], size: float, bold: bool) -> list[Spec]:
    """The labels, over a white halo that keeps them legible among points."""
    values = [
        _position(spot.centre) | {"text": spot.text, "colour": spot.label.colour} for spot in placed
    ]
    weight = "bold" if bold else "normal"
    mark = {"type": "text", "fontSize": size, "fontWeight": weight, "baseline": "middle"}
    halo = layer(mark | _HALO | {"opacity": 0.85}, values, **in_pixels("x", "y"), text="text")
    text = layer(mark, values, **in_pixels("x", "y"), text="text", fill="colour")
    return [halo, text | {"name": f"labels_{size:.0f}{'_bold' * bold}"}]
