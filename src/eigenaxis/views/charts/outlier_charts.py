"""Charts of outliers: T² against SPE, and each variable's contribution to one row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.outliers.result import Outliers
from eigenaxis.analysis.report.bulk import far_rows
from eigenaxis.floats import Floats
from eigenaxis.views.charts import grids
from eigenaxis.views.charts.colours import ColorEncoding
from eigenaxis.views.charts.figure import Figure, Spec, layer, number, rounded, value_axis
from eigenaxis.views.charts.labels import Label, along
from eigenaxis.views.charts.plane import Plane
from eigenaxis.views.charts.points import Points
from eigenaxis.views.charts.style import (
    GREY,
    NUMBER_FORMAT,
    ORANGE,
    THRESHOLD_RULE,
    VALUE_TEXT,
    WIDTH,
)
from eigenaxis.views.charts.text import clean, distinct
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import say

MAX_BLAME_BARS = 10
_HEIGHT = 280
# With rows this many times over a limit, linear scales would crowd the others into a corner.
_FAR = 6
_BARS_FROM_LISTS = [
    {"flatten": ["text", "x", "isBlamed"]},
    {"window": [{"op": "row_number", "as": "rank"}]},
    {"calculate": "datum.rank - 0.84", "as": "row"},
    {"calculate": "datum.rank - 0.5", "as": "y"},
    {"calculate": "datum.rank - 0.16", "as": "end"},
    {"calculate": "0", "as": "zero"},
    {"calculate": f"datum.isBlamed ? '{ORANGE}' : '{GREY}'", "as": "colour"},
]


class Reach(NamedTuple):
    """How far scales of statistics run from 0."""

    high: Floats
    exponent: float


def reach_of(values: Floats, limits: Floats, is_random: Floats) -> Reach:
    """For (n, d) values: past the limits, and over all but the rows that lie far beyond them."""
    is_far = np.column_stack([far_rows(column[:, None], is_random) for column in values.T])
    is_far &= values > _FAR * limits
    high = np.maximum(
        np.where(is_far, 0, values).max(axis=0), limits * (1 + is_far.any(axis=0) / 2)
    )
    is_wide = ((high > _FAR * limits) & (limits > 0)).any()
    room, exponent = (1.25, 0.5) if is_wide else (1.12, 1)
    return Reach(np.where(high > 0, high, 1) * room, exponent)


def limit_notes(result: Outliers, reach: Reach, lang: str) -> list[str]:
    """What the dashed lines are, and any scale that is not linear."""
    code = "charts.fitted_limits" if result.training else "charts.new_limits"
    return [
        say(code, lang, alpha=result.alpha),
        *say_if(reach.exponent < 1, "charts.root_scales", lang),
    ]


def outliers(points: Points, result: Outliers, n_components: int, colors: ColorEncoding) -> Figure:
    """T² against SPE with the limits that flag a row; against the row's number if SPE is all 0."""
    sample, lang = points.sample, points.lang
    has_spe = bool(result.spe_flag_limit or sample.spe.any())
    if has_spe:
        fields, titles, names = ("t2", "spe"), ("charts.t2", "charts.spe"), ("T²", "SPE")
        values = np.column_stack([sample.t2, sample.spe])
        limits = np.array([result.t2_flag_limit, result.spe_flag_limit])
    else:
        fields, titles, names = ("n", "t2"), ("charts.row", "charts.t2"), ("", "T²")
        values = np.column_stack([sample.numbers, sample.t2])
        limits = np.array([0, result.t2_flag_limit])
    reach = reach_of(values, limits, sample.is_random)
    reach = reach if has_spe else reach._replace(exponent=1)
    plane = Plane(np.zeros(2), reach.high, _HEIGHT, exponent=reach.exponent)
    rules, ink, labels = _limits(plane, limits, names, lang)
    labels += points.labels(plane, values, only_outliers=True)
    text, _ = plane.labelled(labels, plane.pixels(values), ink)
    x, y = (f"datum.{field}" for field in fields)
    layers = [
        *plane.frame(*(say(title, lang) for title in titles)),
        *rules,
        *points.on(plane, x, y, points.dots(colors, {"t2": "T²", "spe": "SPE"})),
        *text,
    ]
    notes = [
        say("charts.outliers_note" if has_spe else "charts.no_spe", lang, count=n_components),
        *limit_notes(result, reach, lang),
        *points.notes(colors, int(np.count_nonzero(~plane.holds(values)))),
    ]
    return points.figure("charts.outliers", notes, layers, plane)


def _limits(
    plane: Plane, limits: Floats, names: Sequence[str], lang: str
) -> tuple[list[Spec], list[Floats], list[Label]]:
    """A layer with a line for each limit that is not 0, the pixels under them, and their labels."""
    lines, ink, labels = [], [], []
    for at in np.flatnonzero(limits).tolist():
        start, end, name = np.zeros(2), plane.high.copy(), "xy"[at]
        start[at] = end[at] = limits[at]
        rule = layer(THRESHOLD_RULE | {"clip": True}, [{name: float(limits[at])}], **{name: name})
        lines.append(rule | {"name": f"limit_{name}"})
        ink.append(along(plane.pixels(start), plane.pixels(end)))
        # Each label sits along its line, as far out as it can without meeting the other line.
        other, length, margin, gap = (0, WIDTH, 55, 65) if at else (1, _HEIGHT, 14, 16)
        crossing = length * (limits[other] / plane.high[other]) ** plane.exponent
        spot = crossing - gap if abs(length - margin - crossing) < gap else length - margin
        end[other] *= (spot / length) ** (1 / plane.exponent)
        words = say("charts.limit", lang, statistic=names[at], limit=limits[at])
        labels.append(Label(words, end, ORANGE, reach=5))
    return lines, ink, labels


def contributions(result: Outliers, row: int, name: str, max_columns: int, lang: str) -> Figure:
    """How far a row's T²/limit + SPE/limit would fall if each variable alone were corrected.

    Only its values depend on the row, so that a page can hold one for hundreds of rows.
    """
    sizes = np.asarray(result.contributions[row], float)
    chosen = np.argsort(-sizes, kind="stable")[:max_columns]
    columns, count, blamed = [result.columns[at] for at in chosen], len(chosen), result.blame[row]
    names = grids.fitted_names(distinct(columns))
    values = {
        "text": names,
        "x": [rounded(round(size, 4), 3) for size in sizes[chosen]],
        "isBlamed": [int(column in blamed) for column in columns],
    }
    axis = value_axis(say("charts.contribution", lang), grid=False, tickCount=3, labelFlush=False)
    x = number("x", axis=axis, scale={"nice": False, "range": [0, WIDTH - grids.NAME_WIDTH]})
    size = number("x", format=NUMBER_FORMAT)
    layers = [
        grids.bar_layer(None, x, count),
        layer(VALUE_TEXT | {"align": "left", "dx": 4}, None, x="x", y="y", text=size),
        grids.names_layer(None),
    ]
    notes = [
        say("charts.blame_note", lang),
        say("charts.blamed" if blamed else "charts.not_flagged", lang, columns=distinct(blamed)),
        *say_if(count < len(sizes), "charts.leading_columns", lang, count=count, total=len(sizes)),
    ]
    layers = [each | {"transform": _BARS_FROM_LISTS} for each in layers]
    title, width = say("charts.blame", lang, row=clean(name)), WIDTH - grids.NAME_WIDTH + 45
    return Figure(title, notes, layers, max(26 * count, 130), width, [values])
