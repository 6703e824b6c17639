"""Charts of the rows on two axes: the scores, and the biplot."""

from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.loadings import loadings_of
from eigenaxis.analysis.report.groups import EllipseKind
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.views.charts.columns import leading, leading_notes, names_at
from eigenaxis.views.charts.figure import (
    INK,
    TOOLTIP_FORMAT,
    Figure,
    Spec,
    axis_title,
    layer,
    nominal,
    number,
    rounded,
)
from eigenaxis.views.charts.labels import Label
from eigenaxis.views.charts.plane import Plane, curves
from eigenaxis.views.charts.points import ColorEncoding, Points
from eigenaxis.views.charts.variables import arrow_labels, arrow_tooltips
from eigenaxis.wording import say

SCALINGS = ("distance", "correlation")
MAX_BIPLOT_ARROWS = 12
# Beyond this ratio of spreads, equal scales would flatten the points into a line.
_MOST_EQUAL_RATIO = 6
# Where columns are left out anyway, so are arrows too short to see.
_SHORTEST_OF_MANY = 0.15
_ROUND_FACTORS = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8])


class Ellipses(NamedTuple):
    """Which ellipse to draw about each group."""

    kind: EllipseKind | None = "data"
    level: float = 0.95


def scores(
    model: Model, points: Points, pair: tuple[int, int], paint: ColorEncoding, ellipses: Ellipses
) -> Figure:
    """`pair` is two columns of the survey's scores, whose last is the distance from the axes."""
    lang, values = points.lang, points.survey.scores[:, pair]
    outlines, notes = _outlines(paint, pair, ellipses, lang)
    means = np.array([group.mean(pair) for _, _, group in paint.groups]).reshape(-1, 2)
    extent = np.vstack([values, means, *outlines.values()])
    spans = np.ptp(extent, axis=0)
    plane = Plane.around(extent, equal=bool(spans.max() <= _MOST_EQUAL_RATIO * spans.min()))
    titles = [_title(model, points, column) for column in pair]
    pixels, centres = plane.pixels(values), plane.pixels(means)
    labels = [
        Label(
            name,
            _outermost(plane, outlines.get(colour), centre),
            colour,
            12,
            True,
            tuple(_away(plane, centre)),
        )
        for (name, colour, _), centre in zip(paint.groups, centres, strict=True)
    ]
    rims = [plane.pixels(outline) for outline in outlines.values()]
    text, unplaced = plane.labelled(
        [*labels, *points.labels(pixels)], np.vstack([pixels, centres]), rims
    )
    layers = [
        plane.frame(*titles),
        curves(list(outlines.values()), list(outlines)),
        points.layer([f"z{column}" for column in pair], paint, _tooltips(pair, titles)),
        _means(paint, means, lang),
        *text,
    ]
    notes = [
        say("charts.equal_scales" if plane.is_equal else "charts.unequal_scales", lang),
        *notes,
    ]
    notes += [say("charts.circled", lang)] * bool(points.survey.n_flagged)
    notes += [
        *paint.notes,
        *points.notes,
        *[say("charts.unplaced", lang, count=unplaced)] * bool(unplaced),
    ]
    return Figure(say("charts.scores", lang), notes, layers, plane.height, rows=points.records)


def biplot(
    model: Model,
    points: Points,
    pair: tuple[int, int],
    paint: ColorEncoding,
    scaling: str,
    most: int,
) -> Figure:
    """Rows as points and columns as arrows, whose products give back the centred cells."""
    lang, axes = points.lang, (points.survey.axes[pair[0]], points.survey.axes[pair[1]])
    is_whitened = scaling == "correlation"
    spreads = np.sqrt(model.variances[list(axes)]) if is_whitened else np.ones(2)
    values = points.survey.scores[:, pair] / spreads
    vectors = (loadings_of(model) if is_whitened else model.components.T)[:, axes]
    lengths = np.hypot(*vectors.T)
    drivers = np.abs(model.components[list(axes)]).argmax(axis=1).tolist()
    chosen = leading(model, lengths, most, drivers)
    if model.n_columns > most:
        is_long = lengths[chosen] >= _SHORTEST_OF_MANY * lengths.max()
        chosen = chosen[is_long | np.isin(chosen, drivers)]
    # A far outlier would otherwise set the arrows' length.
    reach = np.quantile(np.hypot(*values.T), 0.98) or 1.0
    factor = _round_down(reach / lengths.max())
    tips, names = factor * vectors[chosen], names_at(model, chosen)
    plane = Plane.around(np.vstack([values, 1.25 * tips, [0, 0]]), equal=True)
    arrows, ink = plane.arrows(tips, arrow_tooltips(names, vectors[chosen], axes), INK)
    pixels = plane.pixels(values)
    # Covering an arrow is worse than covering some points.
    text, unplaced = plane.labelled(
        arrow_labels(plane, names, tips), pixels[:: len(pixels) // 60 + 1], [ink]
    )
    titles = [axis_title(model, axis, lang) for axis in axes]
    dots = points.layer(("x", "y"), paint, _tooltips(pair, titles), strength=0.65)
    dots["transform"] = [
        {"calculate": f"datum.z{column} / {float(spread)!r}", "as": name}
        for name, column, spread in zip("xy", pair, spreads, strict=True)
    ]
    notes = [
        say(f"charts.biplot_{scaling}", lang, factor=factor),
        *leading_notes(model, len(chosen), lang),
    ]
    notes += [
        *paint.notes,
        *points.notes,
        *[say("charts.unplaced", lang, count=unplaced)] * bool(unplaced),
    ]
    layers = [plane.frame(*titles), dots, *arrows, *text]
    return Figure(say("charts.biplot", lang), notes, layers, plane.height, rows=points.records)


def _title(model: Model, points: Points, column: int) -> str:
    axes = points.survey.axes
    return (
        axis_title(model, axes[column], points.lang)
        if column < len(axes)
        else say("charts.residual", points.lang)
    )


def _tooltips(pair: tuple[int, int], titles: list[str]) -> list[Spec]:
    return [
        number(f"z{column}", title=title, format=TOOLTIP_FORMAT)
        for column, title in zip(pair, titles, strict=True)
    ]


def _outlines(
    paint: ColorEncoding, pair: tuple[int, int], ellipses: Ellipses, lang: str
) -> tuple[dict[str, Floats], list[str]]:
    """Each group's ellipse by its colour, and the sentences that explain them."""
    if ellipses.kind is None or not paint.groups:
        return {}, []
    outlines, lacking = {}, []
    for name, colour, group in paint.groups:
        if (outline := group.ellipse(pair, ellipses.kind, ellipses.level)) is None:
            lacking.append(name)
        else:
            outlines[colour] = outline
    notes = [say(f"charts.ellipse_{ellipses.kind}", lang, level=100 * ellipses.level)] * bool(
        outlines
    )
    return outlines, notes + [say("charts.no_ellipse", lang, groups=lacking)] * bool(lacking)


def _away(plane: Plane, pixel: Floats) -> Floats:
    """A unit vector from the origin through a pixel, leaning up or down, where there is room."""
    offset = pixel - plane.pixels(np.zeros(2))
    direction: Floats = offset / (np.hypot(*offset) or 1.0) + [0.0, 0.8 if offset[1] > 0 else -0.8]
    return direction / float(np.hypot(*direction))


def _outermost(plane: Plane, outline: Floats | None, centre: Floats) -> Floats:
    """The point of a group's ellipse that faces away from the others, or else its mean."""
    if outline is None:
        return centre
    rim = plane.pixels(outline)
    point: Floats = rim[(rim @ _away(plane, centre)).argmax()]
    return point


def _means(paint: ColorEncoding, means: Floats, lang: str) -> Spec:
    values = [
        {
            "x": rounded(x),
            "y": rounded(y),
            "colour": colour,
            "tip": say("charts.group_mean", lang, group=name, count=group.scatter.count),
        }
        for (name, colour, group), (x, y) in zip(paint.groups, means, strict=True)
    ]
    mark = {
        "type": "point",
        "shape": "circle",
        "size": 70,
        "fill": "white",
        "strokeWidth": 2.5,
        "opacity": 1,
    }
    return layer(
        mark, values, x="x", y="y", stroke=nominal("colour", scale=None), tooltip=nominal("tip")
    )


def _round_down(value: float) -> float:
    power = 10 ** np.floor(np.log10(value))
    return float(power * _ROUND_FACTORS[_ROUND_FACTORS * power <= value * (1 + 1e-12)][-1])
