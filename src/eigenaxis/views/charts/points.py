"""A survey's rows as points: their records, their colours, and their names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.analysis.report.groups import Group, as_text
from eigenaxis.analysis.report.score_sample import Colouring, ScoreSample
from eigenaxis.files.cells import natural_order
from eigenaxis.floats import Floats
from eigenaxis.views.charts.figure import (
    BLUE,
    GREY,
    MUTED,
    PALETTE,
    WIDTH,
    Spec,
    gradient_legend,
    literal,
    nominal,
    number,
    rounded,
)
from eigenaxis.views.charts.labels import Label
from eigenaxis.views.charts.text import clean, distinct, text_width
from eigenaxis.wording import say

_MOST_NAMED = 60
_MOST_NAMED_ODD = 6
_SHAPES = (
    "circle",
    "triangle-up",
    "square",
    "diamond",
    "cross",
    "triangle-down",
    "triangle-right",
    "triangle-left",
)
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

    survey: ScoreSample
    lang: str

    @cached_property
    def names(self) -> list[str]:
        """Of the kept rows."""
        pairs = zip(self.survey.names, self.survey.numbers.tolist(), strict=True)
        return [
            clean(name or "") or say("charts.row_number", self.lang, number=at)
            for name, at in pairs
        ]

    @cached_property
    def paints(self) -> list[ColorEncoding]:
        """One for each of the survey's colourings."""
        return [
            _paint(f"c{at}", colouring, self.lang)
            for at, colouring in enumerate(self.survey.colourings)
        ]

    @cached_property
    def records(self) -> list[Spec]:
        """The data set "rows". `z0`, `z1`, … are the columns of the survey's scores."""
        survey = self.survey
        numbers = {f"z{at}": scores for at, scores in enumerate(survey.scores.T)}
        numbers |= {"t2": survey.t2, "spe": survey.spe}
        columns: dict[str, Sequence[Any]] = {
            name: list(map(rounded, values)) for name, values in numbers.items()
        }
        columns |= {"i": range(len(self.names)), "n": survey.numbers.tolist(), "name": self.names}
        columns |= {f"c{at}": paint.values for at, paint in enumerate(self.paints)}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    @property
    def notes(self) -> list[str]:
        """Says so if the points are a sample."""
        survey = self.survey
        if len(survey.numbers) == survey.count:
            return []
        return [
            say(
                "charts.sample",
                self.lang,
                count=survey.sampled,
                total=survey.count,
                extreme=len(survey.worst),
            )
        ]

    def layer(
        self,
        fields: Sequence[str],
        paint: ColorEncoding,
        tooltips: Sequence[Spec],
        strength: float = 1.0,
    ) -> Spec:
        """The points, which fade when others are picked."""
        count = len(self.names)
        size, opacity = (
            (55, 0.9) if count <= _MOST_NAMED else (30, 0.75) if count <= 1000 else (12, 0.55)
        )
        fading = {"test": "picked", "value": {"expr": "picked[datum.i] ? 1 : 0.08"}}
        encoding = {
            "x": number(fields[0]),
            "y": number(fields[1]),
            "opacity": {"condition": fading, "value": opacity * strength},
            "tooltip": [
                nominal("name", title=say("charts.row", self.lang)),
                *paint.tooltips,
                *tooltips,
            ],
            **paint.encoding,
        }
        mark = {"type": "point", "filled": True, "size": size, "invalid": None}
        return {"name": "rows", "data": {"name": "rows"}, "mark": mark, "encoding": encoding}

    def labels(self, pixels: Floats, *, only_odd: bool = False) -> list[Label]:
        """For every row of a small table whose rows have names; otherwise for the oddest."""
        survey = self.survey
        odd = chosen = survey.worst[survey.flagged[survey.worst]][:_MOST_NAMED_ODD].tolist()
        if survey.count <= _MOST_NAMED and any(survey.names) and not only_odd:
            outwards = np.argsort(-np.hypot(*(pixels - pixels.mean(axis=0)).T), kind="stable")
            chosen = list(dict.fromkeys([*chosen, *outwards.tolist()]))
        return [
            Label(
                self.names[at],
                pixels[at],
                MUTED,
                size=10,
                reach=32,
                shy=at not in odd,
                ringed=at in odd,
            )
            for at in chosen
        ]


def _paint(key: str, colouring: Colouring, lang: str) -> ColorEncoding:
    name = clean(colouring.name)
    if colouring.groups is not None:
        return _by_group(key, name, colouring, lang)
    values, notes = colouring.values, []
    legend: Spec | None = gradient_legend(name, 200)
    tooltips = [number(key, title=say("charts.colour", lang), format=",.6~g")]
    if texts := sorted({value for value in values if isinstance(value, str)}, key=natural_order):
        ranks = {text: rank for rank, text in enumerate(texts)}
        values, legend, tooltips = [ranks.get(value) for value in values], None, []
        notes.append(
            say(
                "charts.ordered_colours",
                lang,
                column=name,
                first=clean(texts[0]),
                last=clean(texts[-1]),
            )
        )
    notes += [say("charts.grey_points", lang)] * (None in values)
    # The palest yellow would vanish on white.
    scale = {"scheme": {"name": "viridis", "extent": [0, 0.92]}, "zero": False}
    colour = number(
        key, scale=scale, legend=legend, condition={"test": f"!isValid(datum.{key})", "value": GREY}
    )
    return ColorEncoding(name, {"color": colour}, values, (), notes, tooltips)


def _by_group(key: str, name: str, colouring: Colouring, lang: str) -> ColorEncoding:
    groups = colouring.groups or ()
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
    legend = {
        "title": literal(name),
        "columns": int(WIDTH // (widest + 26)),
        "labelLimit": _LEGEND_LABEL_WIDTH,
        "symbolOpacity": 1,
        "symbolSize": 70,
    }
    encoding = {
        "color": nominal(key, scale={"domain": domain, "range": colours}, legend=legend),
        "shape": nominal(key, scale={"domain": domain, "range": list(_SHAPES)}, legend=legend),
    }
    notes = [say("charts.largest_groups", lang, count=len(own), total=len(groups))] * (
        len(own) < len(groups)
    )
    tooltips = [nominal(key, title=say("charts.group", lang))]
    return ColorEncoding(
        name,
        encoding,
        values,
        list(zip(names, colours, own, strict=False)),
        notes,
        tooltips,
        any(isinstance(value, str) for value in colouring.values),
    )
