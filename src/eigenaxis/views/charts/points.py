"""A sample of rows as points: their records, their colours, and their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.analysis.report.groups import Group, as_text
from eigenaxis.analysis.report.score_sample import Colouring, ScoreSample
from eigenaxis.files.cells import natural_order
from eigenaxis.floats import Floats
from eigenaxis.views.charts import figure
from eigenaxis.views.charts.figure import Figure, Spec, nominal, number
from eigenaxis.views.charts.labels import Label
from eigenaxis.views.charts.style import BLUE, GREY, MUTED, PALETTE, TOOLTIP_FORMAT, WIDTH
from eigenaxis.views.charts.text import clean, distinct, text_width
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import say

_MAX_NAMED = 60
_MAX_NAMED_OUTLIERS = 6
_SHAPES = ["circle", "triangle-up", "square", "diamond", "cross"]
_SHAPES += ["triangle-down", "triangle-right", "triangle-left"]
_LEGEND_LABEL_WIDTH = 170


@dataclass(frozen=True)
class ColorEncoding:
    """How one column colours the points."""

    name: str
    encoding: Spec
    values: Sequence[Any] = ()
    groups: Sequence[tuple[str, str, Group]] = ()
    """The name and colour of each group that has a colour of its own."""
    notes: Sequence[str] = ()
    tooltips: Sequence[Spec] = ()
    is_text: bool = False


PLAIN = ColorEncoding("", {"color": {"value": BLUE}})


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
        return [
            (_by_value if colouring.groups is None else _by_group)(f"c{at}", colouring, self.lang)
            for at, colouring in enumerate(self.sample.colourings)
        ]

    @cached_property
    def records(self) -> list[Spec]:
        """The data set "rows". `z0`, `z1`, … are scores, and `c0`, `c1`, … values to colour by."""
        sample = self.sample
        scores = {f"z{at}": column for at, column in enumerate(sample.scores.T)}
        colours = {f"c{at}": colors.values for at, colors in enumerate(self.color_encodings)}
        identity = {"i": range(len(self.names)), "n": sample.numbers, "name": self.names}
        return figure.records(**scores, t2=sample.t2, spe=sample.spe, **identity, **colours)

    def figure(
        self,
        title_code: str,
        notes: list[str],
        layers: Sequence[Spec],
        height: int,
        colors: ColorEncoding,
        unplaced: int = 0,
    ) -> Figure:
        """A chart of these rows. Its notes go on to the colours, and to what is not drawn."""
        sample, lang = self.sample, self.lang
        counts = {"count": sample.sampled, "total": sample.count, "extreme": len(sample.worst)}
        notes = [*notes, *colors.notes]
        notes += say_if(len(sample.numbers) != sample.count, "charts.sample", lang, **counts)
        notes += say_if(unplaced, "charts.unplaced", lang, count=unplaced)
        return Figure(say(title_code, lang), notes, layers, height, rows=self.records)

    def layer(
        self,
        xy: Sequence[str],
        colors: ColorEncoding,
        shown: Mapping[str, str],
        strength: float = 1,
    ) -> Spec:
        """The points, which fade when others are picked. `shown` titles the tooltip's fields."""
        count = len(self.names)
        size, opacity = (55, 0.9) if count <= 60 else (30, 0.75) if count <= 1000 else (12, 0.55)
        fading = {"test": "picked", "value": {"expr": "picked[datum.i] ? 1 : 0.08"}}
        numbers = [number(name, title=shown[name], format=TOOLTIP_FORMAT) for name in shown]
        name = nominal("name", title=say("charts.row", self.lang))
        encoding = colors.encoding | {
            "x": number(xy[0]),
            "y": number(xy[1]),
            "opacity": {"condition": fading, "value": opacity * strength},
            "tooltip": [name, *colors.tooltips, *numbers],
        }
        mark = {"type": "point", "filled": True, "size": size, "invalid": None}
        return {"name": "rows", "data": {"name": "rows"}, "mark": mark, "encoding": encoding}

    def labels(self, pixels: Floats, *, only_outliers: bool = False) -> list[Label]:
        """For the most extreme outliers, and for every row of a small table that names them."""
        sample = self.sample
        ringed = chosen = sample.worst[sample.flagged[sample.worst]][:_MAX_NAMED_OUTLIERS].tolist()
        if sample.count <= _MAX_NAMED and any(sample.names) and not only_outliers:
            inwards = np.argsort(-np.hypot(*(pixels - pixels.mean(axis=0)).T), kind="stable")
            chosen = list(dict.fromkeys([*chosen, *inwards.tolist()]))
        labels = {at: Label(self.names[at], pixels[at], MUTED, size=10, reach=32) for at in chosen}
        return [
            label._replace(ringed=at in ringed, is_optional=at not in ringed)
            for at, label in labels.items()
        ]


def _by_value(key: str, colouring: Colouring, lang: str) -> ColorEncoding:
    """A gradient over numbers, or over the sorted order of texts."""
    name, values, notes = clean(colouring.name), colouring.values, []
    legend: Spec | None = figure.gradient_legend(name, 200)
    tooltips = [number(key, title=say("charts.colour", lang), format=",.6~g")]
    if texts := sorted({value for value in values if isinstance(value, str)}, key=natural_order):
        ranks = {text: rank for rank, text in enumerate(texts)}
        values, legend, tooltips = [ranks.get(value) for value in values], None, []
        first, last = clean(texts[0]), clean(texts[-1])
        notes.append(say("charts.ordered_colours", lang, column=name, first=first, last=last))
    notes += say_if(None in values, "charts.grey_points", lang)
    # The palest yellow would vanish on white.
    scale = {"scheme": {"name": "viridis", "extent": [0, 0.92]}, "zero": False}
    missing = {"test": f"!isValid(datum.{key})", "value": GREY}
    colour = number(key, scale=scale, legend=legend, condition=missing)
    return ColorEncoding(name, {"color": colour}, values, (), notes, tooltips)


def _by_group(key: str, colouring: Colouring, lang: str) -> ColorEncoding:
    """A colour and a shape for each of the largest groups, and greys for the other rows."""
    title, groups = clean(colouring.name), colouring.groups or ()
    largest = sorted(range(len(groups)), key=lambda at: -groups[at].scatter.weight)[: len(PALETTE)]
    own = [groups[at] for at in sorted(largest)]
    *names, other, blank = distinct(
        [*(g.name for g in own), say("charts.other_groups", lang), say("charts.no_value", lang)]
    )
    shown = {group.name: name for group, name in zip(own, names, strict=True)}
    values = [
        blank if value is None else shown.get(as_text(value), other) for value in colouring.values
    ]
    rest = [name for name in (other, blank) if name in values]
    domain, colours = names + rest, [*PALETTE[: len(names)], *(GREY, MUTED)[: len(rest)]]
    widest = min(max(text_width(name, 12) for name in domain), _LEGEND_LABEL_WIDTH)
    legend = {"title": figure.literal(title), "columns": int(WIDTH // (widest + 26))}
    legend |= {"labelLimit": _LEGEND_LABEL_WIDTH, "symbolOpacity": 1, "symbolSize": 70}
    encoding = {
        "color": nominal(key, scale={"domain": domain, "range": colours}, legend=legend),
        "shape": nominal(key, scale={"domain": domain, "range": _SHAPES}, legend=legend),
    }
    is_cut = len(own) < len(groups)
    notes = say_if(is_cut, "charts.largest_groups", lang, count=len(own), total=len(groups))
    tooltips = [nominal(key, title=say("charts.group", lang))]
    coloured = list(zip(names, colours, own, strict=False))
    is_text = any(isinstance(value, str) for value in colouring.values)
    return ColorEncoding(title, encoding, values, coloured, notes, tooltips, is_text)
