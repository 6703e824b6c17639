"""Charts of outliers: T² against SPE, and each variable's contribution to one row."""

from collections.abc import Sequence

import numpy as np

from eigenaxis.analysis.outliers.result import Outliers
from eigenaxis.floats import Floats
from eigenaxis.views.charts.figure import Figure, Spec, layer, spanning, value_axis
from eigenaxis.views.charts.grids import bar_layer, bars, room_beside, row_names
from eigenaxis.views.charts.labels import Label, along
from eigenaxis.views.charts.plane import Plane
from eigenaxis.views.charts.points import ColorEncoding, Points
from eigenaxis.views.charts.style import GREY, ORANGE, THRESHOLD_RULE, VALUE_TEXT, WIDTH
from eigenaxis.views.charts.text import clean, distinct
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import say

MAX_BLAME_BARS = 10
_HEIGHT = 300
# With a row this many times over a limit, linear scales would crowd the others into a corner.
_FAR = 6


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
    high = np.maximum(values.max(axis=0), limits)
    is_far = has_spe and bool(((high > _FAR * limits) & (limits > 0)).any())
    room, exponent = (1.25, 0.5) if is_far else (1.12, 1)
    plane = Plane(np.zeros(2), np.where(high > 0, high, 1) * room, _HEIGHT, exponent=exponent)
    rules, ink, labels = _limits(plane, limits, names, lang)
    pixels = plane.pixels(values)
    text, _ = plane.labelled([*labels, *points.labels(pixels, only_outliers=True)], pixels, ink)
    frame = plane.frame(*(say(title, lang) for title in titles))
    layers = [frame, rules, points.layer(fields, colors, {"t2": "T²", "spe": "SPE"}), *text]
    limits_code = "charts.fitted_limits" if result.training else "charts.new_limits"
    notes = [
        say("charts.outliers_note" if has_spe else "charts.no_spe", lang, count=n_components),
        say(limits_code, lang, alpha=result.alpha),
        *say_if(is_far, "charts.root_scales", lang),
    ]
    return points.figure("charts.outliers", notes, layers, _HEIGHT, colors)


def _limits(
    plane: Plane, limits: Floats, names: Sequence[str], lang: str
) -> tuple[Spec, list[Floats], list[Label]]:
    """A layer with a line at each limit that is not 0, the pixels under them, and their labels."""
    lines, ink, labels = [], [], []
    crossing, far_end = plane.pixels(limits), [WIDTH - 50, 12]
    for at in np.flatnonzero(limits).tolist():
        start, end = np.zeros(2), plane.high.copy()
        start[at] = end[at] = limits[at]
        lines.append(dict(zip(("x", "y", "x2", "y2"), map(float, [*start, *end]), strict=True)))
        ink.append(along(plane.pixels(start), plane.pixels(end)))
        # Each label sits along its line, as far out as it can without meeting the other line.
        anchor, other = crossing.copy(), 1 - at
        is_crowded = abs(crossing[other] - far_end[other]) < (60 if at else 16)
        anchor[other] = crossing[other] + (-60 if at else 16) if is_crowded else far_end[other]
        words = say("charts.limit", lang, statistic=names[at], limit=limits[at])
        labels.append(Label(words, anchor, ORANGE, reach=5))
    return layer(THRESHOLD_RULE, lines, x="x", y="y", x2="x2", y2="y2"), ink, labels


def contributions(result: Outliers, row: int, name: str, max_columns: int, lang: str) -> Figure:
    """How far a row's T²/limit + SPE/limit would fall if each variable alone were corrected."""
    sizes = np.asarray(result.contributions[row], float)
    chosen = np.argsort(-sizes, kind="stable")[:max_columns]
    columns, count = [result.columns[at] for at in chosen], len(chosen)
    names, blamed = distinct(columns), result.blame[row]
    texts = [f"{round(size, 4):.3g}" for size in sizes[chosen]]
    colours = [ORANGE if column in blamed else GREY for column in columns]
    values = bars(np.arange(count), np.zeros(count), sizes[chosen], text=texts, colour=colours)
    axis = value_axis(say("charts.contribution", lang), grid=False)
    layers = [
        bar_layer(values, spanning("x", 0, 1.18 * (sizes.max() or 1.0), axis), count),
        layer(VALUE_TEXT | {"align": "left", "dx": 4}, values, x="x", y="middle", text="text"),
        row_names(names),
    ]
    notes = [
        say("charts.blame_note", lang),
        say("charts.blamed" if blamed else "charts.not_flagged", lang, columns=distinct(blamed)),
        *say_if(count < len(sizes), "charts.leading_columns", lang, count=count, total=len(sizes)),
    ]
    title = say("charts.blame", lang, row=clean(name))
    return Figure(title, notes, layers, max(26 * count, 130), room_beside(names))
