"""A sample of rows as points: their records, their marks, and their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eigenaxis.analysis.report.kept_rows import ScoreSample
from eigenaxis.floats import Floats
from eigenaxis.views.charts import figure
from eigenaxis.views.charts.colours import PLAIN, ColorEncoding, color_encoding
from eigenaxis.views.charts.figure import Figure, Spec, nominal, number
from eigenaxis.views.charts.labels import Label
from eigenaxis.views.charts.plane import Plane, fading
from eigenaxis.views.charts.style import INK, MUTED, TOOLTIP_FORMAT
from eigenaxis.views.charts.text import clean
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import say

_MAX_NAMED = 60
_MAX_NAMED_OUTLIERS = 6
_PICKED = "picked && picked[datum.i]"


@dataclass(frozen=True)
class Points:
    """What the charts of rows share."""

    sample: ScoreSample
    lang: str

    @cached_property
    def names(self) -> list[str]:
        """Each sampled row's name, or else its number."""
        pairs = zip(self.sample.names, self.sample.numbers.tolist(), strict=True)
        return [
            clean(name or "") or say("charts.row_number", self.lang, number=at)
            for name, at in pairs
        ]

    @cached_property
    def color_encodings(self) -> list[ColorEncoding]:
        """One for each of the sample's colourings."""
        return [color_encoding(*each, self.lang) for each in enumerate(self.sample.colourings)]

    def paint(self, at: int | None) -> ColorEncoding:
        """One of the `color_encodings` or none, with any shapes that were asked for."""
        colors, shapes = PLAIN if at is None else self.color_encodings[at], self.sample.shaped_by
        return (
            colors if shapes is None else colors.shaped_by(self.color_encodings[shapes], self.lang)
        )

    @cached_property
    def records(self) -> list[Spec]:
        """Of the rows. `z0`, `z1`, … are scores, and `c0`, `c1`, … values to colour by."""
        sample = self.sample
        fields: Spec = {f"z{at}": figure.coordinates(z) for at, z in enumerate(sample.scores.T)}
        for colors in self.color_encodings:
            fields |= colors.fields
        identity = {"i": range(len(self.names)), "n": sample.numbers, "name": self.names}
        return figure.records(**fields, t2=sample.t2, spe=sample.spe, **identity)

    def notes(self, colors: ColorEncoding, far: int = 0, unplaced: int = 0) -> list[str]:
        """Sentences on the colours, and on what is not drawn, or not in its place."""
        sample, lang = self.sample, self.lang
        counts = {"count": int(sample.is_random.sum()), "total": sample.count}
        is_part = len(sample.numbers) != sample.count
        return [
            *say_if(far, "charts.far_rows", lang, count=far),
            *colors.notes,
            *say_if(is_part, "charts.sample", lang, **counts, extreme=len(sample.worst)),
            *say_if(unplaced, "charts.unplaced", lang, count=unplaced),
        ]

    def figure(self, code: str, notes: list[str], layers: Sequence[Spec], plane: Plane) -> Figure:
        """A chart of these rows on one plane, under the title of that code."""
        chart = Figure(say(code, self.lang), notes, layers, plane.height, values=self.records)
        return replace(chart, zooms="equally" if plane.is_equal else "freely")

    def dots(
        self, colors: ColorEncoding, shown: Mapping[str, str], strength: float = 1, area: float = 1
    ) -> Spec:
        """A layer of the rows at `x` and `y`. `shown` titles the tooltip's fields.

        Rows that are picked grow, the more so the fewer they are.
        """
        count = len(self.names)
        size, opacity = (55, 0.9) if count <= 60 else (30, 0.75) if count <= 1000 else (12, 0.55)
        numbers = [number(name, title=shown[name], format=TOOLTIP_FORMAT) for name in shown]
        name = nominal("name", title=say("charts.row", self.lang))
        faded = fading(opacity * strength)
        grown = {"expr": f"{area} * max({size}, 170 / sqrt(picked.count))"}
        encoding = colors.encoding | {
            "x": number("x"),
            "y": number("y"),
            "size": {"condition": {"test": _PICKED, "value": grown}, "value": area * size},
            "opacity": faded | {"condition": [faded["condition"], {"test": "picked", "value": 1}]},
            "stroke": {"condition": {"test": _PICKED, "value": INK}, "value": None},
            "tooltip": [name, *colors.tooltips, *numbers],
        }
        mark = {"type": "point", "filled": True, "strokeWidth": 0.8, "invalid": None}
        return {"name": "rows", "mark": mark, "encoding": encoding}

    def on(self, plane: Plane, x: str, y: str, dots: Spec) -> list[Spec]:
        """The `dots` at two expressions of a record, and pointers from those beyond the edge."""
        return [dots | {"transform": plane.pinned(x, y)}, plane.pointers(x, y)]

    def labels(self, plane: Plane, values: Floats, *, only_outliers: bool = False) -> list[Label]:
        """For the most extreme outliers, far rows, and every named row of a small table."""
        sample, (far,) = self.sample, np.nonzero(~plane.holds(values))
        ringed = sample.worst[sample.flagged[sample.worst]][:_MAX_NAMED_OUTLIERS].tolist()
        chosen = [*ringed, *far.tolist() * (len(far) <= _MAX_NAMED_OUTLIERS)]
        if sample.count <= _MAX_NAMED and any(sample.names) and not only_outliers:
            pixels = plane.pixels(values)
            inwards = np.argsort(-np.hypot(*(pixels - pixels.mean(axis=0)).T), kind="stable")
            chosen += inwards.tolist()
        labels = {at: Label(self.names[at], values[at], MUTED, reach=32, row=at) for at in chosen}
        return [
            label._replace(ringed=at in ringed, reach=64)
            if at in ringed or at in far
            else label._replace(is_optional=True)
            for at, label in labels.items()
        ]
