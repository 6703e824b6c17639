"""Charts of the odd rows: T² against SPE, and the variables to blame."""

from collections.abc import Sequence

import numpy as np

from eigenaxis.analysis.outliers.result import Outliers
from eigenaxis.floats import Floats
from eigenaxis.views.charts.figure import (
    GREY,
    MUTED,
    NUMBER_FORMAT,
    ORANGE,
    TOOLTIP_FORMAT,
    WIDTH,
    Figure,
    Spec,
    layer,
    nominal,
    number,
    rounded,
    spanning,
)
from eigenaxis.views.charts.labels import Label, along
from eigenaxis.views.charts.plane import Plane
from eigenaxis.views.charts.points import ColorEncoding, Points
from eigenaxis.views.charts.text import clean, distinct
from eigenaxis.views.charts.variables import bar_band, bar_layer, room_beside, row_names
from eigenaxis.wording import say

MAX_BLAME_BARS = 10
_HEIGHT = 300
# With a row this many times over a limit, linear scales would crowd the others into a corner.
_FAR = 6


def outliers(points: Points, verdicts: Outliers, n_axes: int, paint: ColorEncoding) -> Figure:
    """T² against SPE with the limits that flag a row; against the row's number if SPE is all 0."""
    survey, lang = points.survey, points.lang
    has_spe = bool(verdicts.spe_flag_limit or survey.spe.any())
    if has_spe:
        fields, titles = ("t2", "spe"), (say("charts.t2", lang), say("charts.spe", lang))
        values, limits = (
            np.array([survey.t2, survey.spe]).T,
            np.array([verdicts.t2_flag_limit, verdicts.spe_flag_limit]),
        )
    else:
        fields, titles = ("n", "t2"), (say("charts.row", lang), say("charts.t2", lang))
        values, limits = (
            np.array([survey.numbers, survey.t2]).T,
            np.array([0, verdicts.t2_flag_limit]),
        )
    high = np.maximum(values.max(axis=0), limits)
    is_far = has_spe and bool(((high > _FAR * limits) & (limits > 0)).any())
    plane = Plane(
        np.zeros(2),
        np.where(high > 0, high, 1) * (1.25 if is_far else 1.12),
        _HEIGHT,
        exponent=0.5 if is_far else 1,
    )
    rules, ink, labels = _limits(plane, limits, ("T²", "SPE") if has_spe else ("", "T²"), lang)
    pixels = plane.pixels(values)
    text, _ = plane.labelled([*labels, *points.labels(pixels, only_odd=True)], pixels, ink)
    tooltips = [
        number(name, title=title, format=TOOLTIP_FORMAT)
        for name, title in (("t2", "T²"), ("spe", "SPE"))
    ]
    layers = [plane.frame(*titles), rules, points.layer(fields, paint, tooltips), *text]
    notes = [
        say("charts.outliers_note" if has_spe else "charts.no_spe", lang, count=n_axes),
        say(
            "charts.fitted_limits" if verdicts.training else "charts.new_limits",
            lang,
            alpha=verdicts.alpha,
        ),
        *[say("charts.root_scales", lang)] * is_far,
        *paint.notes,
        *points.notes,
    ]
    return Figure(say("charts.outliers", lang), notes, layers, _HEIGHT, rows=points.records)


def _limits(
    plane: Plane, limits: Floats, names: Sequence[str], lang: str
) -> tuple[Spec, list[Floats], list[Label]]:
    lines, ink, labels = [], [], []
    for at in np.flatnonzero(limits).tolist():
        start, end = np.zeros(2), plane.high.copy()
        start[at] = end[at] = limits[at]
        lines.append(dict(zip(("x", "y", "x2", "y2"), map(float, [*start, *end]), strict=True)))
        ink.append(along(plane.pixels(start), plane.pixels(end)))
        # Each label sits along its line, as far out as it can without meeting the other line.
        crossing = plane.pixels(limits)
        far_end = [WIDTH - 50, 12]
        before = crossing + np.array([-60, 16])
        anchor = crossing.copy()
        is_crowded = abs(crossing[1 - at] - far_end[1 - at]) < (60 if at else 16)
        anchor[1 - at] = (before if is_crowded else far_end)[1 - at]
        words = say("charts.limit", lang, statistic=names[at], limit=limits[at])
        labels.append(Label(words, anchor, ORANGE, reach=5))
    mark = {"type": "rule", "stroke": ORANGE, "strokeDash": [5, 3], "strokeWidth": 1.5}
    return layer(mark, lines, x="x", y="y", x2="x2", y2="y2"), ink, labels


def contributions(verdicts: Outliers, row: int, name: str, most: int, lang: str) -> Figure:
    """How far one row's oddness would fall if each variable alone were corrected."""
    falls = np.asarray(verdicts.contributions[row], float)
    chosen = np.argsort(-falls, kind="stable")[:most]
    columns = [verdicts.columns[at] for at in chosen]
    names, blamed = distinct(columns), verdicts.blame[row]
    bars = [
        {
            **bar_band(at),
            "zero": 0,
            "x": rounded(fall),
            "text": f"{round(fall, 4):.3g}",
            "colour": ORANGE if column in blamed else GREY,
        }
        for at, (column, fall) in enumerate(zip(columns, falls[chosen], strict=True))
    ]
    axis = {
        "title": say("charts.contribution", lang),
        "format": NUMBER_FORMAT,
        "tickCount": 5,
        "grid": False,
    }
    x = spanning("x", 0, 1.18 * (falls.max() or 1.0), axis)
    value = {"type": "text", "align": "left", "dx": 4, "fontSize": 10, "color": MUTED}
    layers = [
        bar_layer(bars, x, len(bars)),
        layer(value, bars, x="x", y="middle", text=nominal("text")),
        row_names(names),
    ]
    title = say("charts.blame", lang, row=clean(name))
    return Figure(
        title,
        _blame_notes(blamed, len(bars), len(falls), lang),
        layers,
        max(26 * len(bars), 130),
        room_beside(names),
    )


def _blame_notes(blamed: Sequence[str], count: int, total: int, lang: str) -> list[str]:
    verdict = (
        say("charts.blamed", lang, columns=list(map(clean, blamed)))
        if blamed
        else say("charts.not_flagged", lang)
    )
    cut = [say("charts.leading_columns", lang, count=count, total=total)] * (count < total)
    return [say("charts.blame_note", lang), verdict, *cut]
