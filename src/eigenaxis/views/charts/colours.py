"""How a column's values colour and shape the points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from eigenaxis.analysis.report.groups import Group, as_text
from eigenaxis.analysis.report.kept_rows import Colouring
from eigenaxis.files.cells import natural_order
from eigenaxis.views.charts import figure
from eigenaxis.views.charts.figure import Spec, nominal, number
from eigenaxis.views.charts.style import BLUE, FONT_SIZE, GREY, MUTED, PALETTE, WIDTH
from eigenaxis.views.charts.text import clean, distinct, fitted, text_width
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import say

_SHAPES = ["circle", "triangle-up", "square", "diamond", "cross"]
_SHAPES += ["triangle-down", "triangle-right", "triangle-left"]
_STAR = "M0,-1.3L.3,-.4L1.2,-.4L.5,.2L.8,1.1L0,.5L-.8,1.1L-.5,.2L-1.2,-.4L-.3,-.4Z"
_BOW, _BAR, _POST = "M-1,-1L1,1V-1L-1,1Z", "M-1.2,-.4H1.2V.4H-1.2Z", "M-.4,-1.2V1.2H.4V-1.2Z"
_SHAPES += [_STAR, _BOW, _BAR, _POST]
_LEGEND_SYMBOL_WIDTH = 26


class ColouredGroup(NamedTuple):
    """A group that has a colour of its own."""

    name: str
    colour: str
    group: Group


@dataclass(frozen=True)
class ColorEncoding:
    """How one column colours the points."""

    name: str
    encoding: Spec
    fields: dict[str, Sequence[Any]]
    """What the encoding and the tooltips read of each row."""
    groups: Sequence[ColouredGroup] = ()
    members: Sequence[str] = ()
    """The name of each row's group."""
    notes: Sequence[str] = ()
    tooltips: Sequence[Spec] = ()
    is_text: bool = False

    def shaped_by(self, other: "ColorEncoding", lang: str) -> "ColorEncoding":
        """The same colours, with the shapes of another column's groups."""
        if other is self:
            return self
        shape = other.encoding["shape"]
        shape = shape | {"legend": shape["legend"] | {"symbolFillColor": MUTED}}
        return replace(
            self,
            encoding={"color": self.encoding["color"], "shape": shape},
            notes=[
                *self.notes,
                *say_if(other.notes, "charts.largest_shapes", lang, count=len(PALETTE)),
            ],
            tooltips=[*self.tooltips, other.tooltips[0] | {"title": say("charts.shape", lang)}],
        )


PLAIN = ColorEncoding("", {"color": {"value": BLUE}}, {})


def color_encoding(at: int, colouring: Colouring, lang: str) -> ColorEncoding:
    """For the sample's colouring of that number."""
    return (_by_value if colouring.groups is None else _by_group)(f"c{at}", colouring, lang)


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
    return ColorEncoding(name, {"color": colour}, {key: values}, notes=notes, tooltips=tooltips)


def _by_group(key: str, colouring: Colouring, lang: str) -> ColorEncoding:
    """A colour and a shape for each of the largest groups, and greys for the other rows."""
    title, groups = clean(colouring.name), colouring.groups or ()
    largest = sorted(range(len(groups)), key=lambda at: -groups[at].scatter.weight)[: len(PALETTE)]
    extras = say("charts.other_groups", lang), say("charts.no_value", lang)
    *names, other, blank = distinct([*(group.name for group in groups), *extras])
    named = {group.name: name for group, name in zip(groups, names, strict=True)}
    members = [blank if value is None else named[as_text(value)] for value in colouring.values]
    own = [
        ColouredGroup(names[at], hue, groups[at])
        for at, hue in zip(sorted(largest), PALETTE, strict=False)
    ]
    short = fitted([each.name for each in own], WIDTH - _LEGEND_SYMBOL_WIDTH, FONT_SIZE)
    entries = {each.name: entry for each, entry in zip(own, short, strict=True)} | {blank: blank}
    values = [entries.get(name, other) for name in members]
    rest = [name for name in (other, blank) if name in values]
    domain, colours = short + rest, [*PALETTE[: len(own)], *(GREY, MUTED)[: len(rest)]]
    widest = max(text_width(entry, FONT_SIZE) for entry in domain) + _LEGEND_SYMBOL_WIDTH
    legend = {"title": figure.literal(title), "columns": max(int(WIDTH // widest), 1)}
    legend |= {"labelLimit": 0, "symbolOpacity": 1, "symbolSize": 70}
    encoding = {
        "color": nominal(key, scale={"domain": domain, "range": colours}, legend=legend),
        "shape": nominal(key, scale={"domain": domain, "range": _SHAPES}, legend=legend),
    }
    is_cut = len(own) < len(groups)
    notes = say_if(is_cut, "charts.largest_groups", lang, count=len(own), total=len(groups))
    # A tooltip gives the group's whole name, where the legend does not.
    told = key if values == members else f"{key}_name"
    tooltips = [nominal(told, title=say("charts.group", lang))]
    is_text = any(isinstance(value, str) for value in colouring.values)
    fields: dict[str, Sequence[Any]] = {key: values, told: members}
    return ColorEncoding(title, encoding, fields, own, members, notes, tooltips, is_text)
