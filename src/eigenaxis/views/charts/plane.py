"""A plot whose scales are known here, so that things can be laid out in pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.views.charts.figure import (
    Spec,
    coordinates,
    layer,
    records,
    rounded,
    spanning,
    value_axis,
)
from eigenaxis.views.charts.labels import LEADER_GAP, Label, Placed, along, place
from eigenaxis.views.charts.style import GREY, INK, MUTED, WIDTH

_HEIGHTS = (240, 360)
_MARGIN = 0.07
_TICK_PIXELS = 70
_MIN_HEADED_PIXELS = 8
_RING = {"type": "point", "size": 120, "stroke": MUTED, "strokeWidth": 1}
_LEADER = {"type": "rule", "stroke": MUTED, "strokeWidth": 0.5}
_HALO = {"fill": "white", "stroke": "white", "strokeWidth": 3, "strokeJoin": "round"}
_ARROWHEAD = {"type": "point", "shape": "M0,0L-2.4,0.9L-2.4,-0.9Z", "stroke": None, "size": 45}
_POINTER = {"type": "point", "shape": "M1.3,-1L2.3,0L1.3,1", "stroke": INK, "strokeWidth": 1.6}
_POINTER |= {"size": 110}
_LABEL_DIGITS = 11
# What belongs to one row fades with it when others are picked.
_FADING = {"test": "picked && isValid(datum.i) && !picked[datum.i]", "value": 0.08}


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

    def holds(self, points: Floats) -> Floats:
        """Which points are within it."""
        return np.asarray(((points >= self.low) & (points <= self.high)).all(axis=-1))

    def pixels(self, points: Floats) -> Floats:
        """Where points are drawn, from the top left. One that is outside is drawn at the edge."""
        low, high = self.low**self.exponent, self.high**self.exponent
        shares = (points.clip(self.low, self.high) ** self.exponent - low) / (high - low)
        pixels: Floats = shares * [WIDTH, -self.height] + [0, self.height]
        return pixels

    def frame(self, x_title: str, y_title: str) -> list[Spec]:
        """The layers that set the scales and axes, and rule the lines through the origin."""
        scale = {} if self.exponent == 1 else {"type": "pow", "exponent": self.exponent}
        mark = {"type": "rule", "stroke": GREY, "strokeDash": [2, 3], "clip": True}
        layers, axes = [], (plain_axis(x_title, WIDTH), plain_axis(y_title, self.height))
        for name, low, high, axis in zip("xy", self.low, self.high, axes, strict=True):
            zoomed = {"expr": f"zoom ? zoom.{name} : null"}
            channel = spanning(name, low, high, axis, domainRaw=zoomed, **scale)
            layers.append(layer(mark, [{name: 0}], **{name: channel}))
        return layers

    def pinned(self, x: str = "datum.u", y: str = "datum.v") -> list[Spec]:
        """Transforms that give `x` and `y` from two expressions, as far as the edge allows.

        Zooming in hides the points that leave the view, except those that were outside anyway.
        """
        across, up = np.column_stack([self.low, self.high]).tolist()
        steps = {
            "u": x,
            "v": y,
            "isFar": f"!inrange(datum.u, {across}) || !inrange(datum.v, {up})",
            "view": f"zoom || {{x: {across}, y: {up}}}",
            "x": "clamp(datum.u, datum.view.x[0], datum.view.x[1])",
            "y": "clamp(datum.v, datum.view.y[0], datum.view.y[1])",
            "isOut": "datum.x != datum.u || datum.y != datum.v",
        }
        computed = [{"calculate": how, "as": name} for name, how in steps.items()]
        return [*computed, {"filter": "datum.isFar || !datum.isOut"}]

    def pointers(self, x: str, y: str) -> Spec:
        """A layer of marks that point outwards from the figure's rows that are at the edge."""
        rise, run = (
            "(datum.v < datum.y) - (datum.v > datum.y)",
            "(datum.u > datum.x) - (datum.u < datum.x)",
        )
        angle = {"calculate": f"180 / PI * atan2({rise}, {run})", "as": "angle"}
        marks = layer(_POINTER, None, x="x", y="y", angle="angle", opacity=fading(1))
        transform = [*self.pinned(x, y), {"filter": "datum.isOut"}, angle]
        return marks | {"name": "pointers", "transform": transform}

    def arrows(
        self, origin: Floats, tips: Floats, tooltips: Sequence[str], colour: str
    ) -> tuple[list[Spec], Floats]:
        """Layers of arrows, and the pixels under them. The scales must be equal."""
        start, ends, (run, rise) = self.pixels(origin), self.pixels(tips), (tips - origin).T
        angles = (np.degrees(np.arctan2(-rise, run)) % 360).round(1)
        values = [
            _place(tip, "x", "y") | _place(origin, "x2", "y2") | rest
            for tip, rest in zip(tips, records(tip=tooltips, angle=angles), strict=True)
        ]
        (headed,) = np.nonzero(np.hypot(*(ends - start).T) > _MIN_HEADED_PIXELS)
        shaft = {"type": "rule", "stroke": colour, "strokeWidth": 1.3, "clip": True}
        head = _ARROWHEAD | {"fill": colour, "opacity": 1, "clip": True}
        layers = [
            layer(shaft, values, x="x", y="y", x2="x2", y2="y2", tooltip="tip"),
            layer(head, [values[at] for at in headed], x="x", y="y", angle="angle", tooltip="tip"),
        ]
        return layers, np.vstack([along(start, end) for end in ends])

    def labelled(
        self, labels: Sequence[Label], points: Floats, lines: Sequence[Floats]
    ) -> tuple[list[Spec], int]:
        """Layers of labels that do not collide, and the number for which there was no room.

        The labels' anchors are points of the plane. What they keep off is in pixels.
        """
        in_pixels = [label._replace(anchor=self.pixels(label.anchor)) for label in labels]
        placed = place(in_pixels, points, np.vstack([points[:0], *lines]), WIDTH, self.height)
        values = [_place(labels[spot.number].anchor, "u", "v") | _offsets(spot) for spot in placed]
        rings = [_place(one.anchor, "u", "v") | {"i": one.row} for one in labels if one.ringed]
        layers: list[Spec] = [
            layer(_RING, rings, x="x", y="y", opacity=fading(1)) | {"name": "rings"}
        ]
        layers += _text_layers(values)
        # Zoomed out, the bulk's labels would lie on one another.
        has_room = {"filter": "datum.isFar || !(zoom && zoom.isWide)"}
        pinned: Spec = {"transform": [*self.pinned(), has_room]}
        return [each | pinned for each in layers if each["data"]["values"]], len(labels) - len(
            placed
        )


def fading(opacity: float) -> Spec:
    """The opacity channel for marks that belong to the row `i`."""
    return {"condition": _FADING, "value": opacity}


def curves(outlines: Sequence[Floats], colours: Sequence[str], width: float = 1.4) -> Spec:
    """A layer of lines, each through its points in order."""
    x, y = ([coordinates(outline[:, at]) for outline in outlines] for at in (0, 1))
    values = records(id=range(len(outlines)), colour=colours, x=x, y=y)
    mark = {"type": "line", "order": False, "strokeWidth": width, "clip": True}
    spec = layer(mark, values, x="x", y="y", detail="id", stroke="colour")
    return spec | {"transform": [{"flatten": ["x", "y"]}]}


def plain_axis(title: str, pixels: float) -> Spec:
    """An axis of numbers with no grid, and as many ticks as suit its length."""
    ticks = max(int(pixels) // _TICK_PIXELS + 1, 3)
    return value_axis(title, tickCount=ticks, grid=False, labelFlush=False, labelSeparation=4)


def _place(point: Floats, x: str, y: str) -> Spec:
    return {x: rounded(point[0], _LABEL_DIGITS), y: rounded(point[1], _LABEL_DIGITS)}


def _offsets(spot: Placed) -> Spec:
    """A label's words, and the pixels from its anchor to its centre and to its leader's end."""
    label, leader = spot.label, spot.nearest - spot.label.anchor
    dx, dy = (spot.centre - label.anchor).round(1).tolist()
    values: Spec = {"text": spot.text, "colour": label.colour, "dx": dx, "dy": dy}
    values |= {"size": label.size, "weight": "bold" if label.bold else "normal", "i": label.row}
    return values | {"leader": leader.round(1).tolist() if np.hypot(*leader) > LEADER_GAP else None}


def _text_layers(values: Sequence[Spec]) -> list[Spec]:
    """The leaders, and the labels over a white halo that keeps them legible among points."""
    ends = {"x2Offset": {"expr": "datum.leader[0]"}, "y2Offset": {"expr": "datum.leader[1]"}}
    fields = {"dx": "dx", "dy": "dy", "fontSize": "size", "fontWeight": "weight"}
    mark: Spec = {name: {"expr": f"datum.{field}"} for name, field in fields.items()}
    mark |= {"type": "text", "baseline": "middle"}
    led = [value for value in values if value["leader"]]
    text = layer(mark, values, x="x", y="y", text="text", fill="colour", opacity=fading(1))
    return [
        layer(_LEADER | ends, led, x="x", y="y", x2="x", y2="y", opacity=fading(1)),
        layer(mark | _HALO, values, x="x", y="y", text="text", opacity=fading(0.85)),
        text | {"name": "labels"},
    ]
