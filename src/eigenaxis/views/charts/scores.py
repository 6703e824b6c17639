"""Charts of the rows on two components: the scores, and the biplot."""

from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.loadings import loadings_of
from eigenaxis.analysis.report.groups import EllipseKind
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.views.charts.columns import display_names, leading, leading_notes
from eigenaxis.views.charts.figure import Figure, Spec, component_titles, layer, records
from eigenaxis.views.charts.labels import Label
from eigenaxis.views.charts.plane import Plane, curves
from eigenaxis.views.charts.points import ColorEncoding, Points
from eigenaxis.views.charts.style import INK
from eigenaxis.views.charts.variables import arrow_labels, arrow_tooltips
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import say

SCALINGS = ("distance", "correlation")
MAX_BIPLOT_ARROWS = 12
# Beyond this ratio of spreads, equal scales would flatten the points into a line.
_MAX_EQUAL_RATIO = 6
# Where columns are left out anyway, so are arrows shorter than this share of the longest.
_MIN_ARROW_SHARE = 0.15
_ROUND_FACTORS = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8])
_MEAN_RING = {"type": "point", "shape": "circle", "size": 70, "fill": "white", "strokeWidth": 2.5}


class Ellipses(NamedTuple):
    """Which ellipse to draw about each group."""

    kind: EllipseKind | None = "data"
    level: float = 0.95


def scores(
    model: Model, points: Points, pair: tuple[int, int], colors: ColorEncoding, ellipses: Ellipses
) -> Figure:
    """The rows on two columns of the sample's scores, whose last is the distance from the model."""
    lang, values = points.lang, points.sample.scores[:, pair]
    outlines, ellipse_notes = _outlines(colors, pair, ellipses, lang)
    means = np.array([group.mean(pair) for _, _, group in colors.groups]).reshape(-1, 2)
    extent = np.vstack([values, means, *outlines.values()])
    spans = np.ptp(extent, axis=0)
    plane = Plane.around(extent, equal=bool(spans.max() <= _MAX_EQUAL_RATIO * spans.min()))
    all_titles = [*component_titles(model, points.sample.drawn), say("charts.residual", lang)]
    titles = {f"z{column}": all_titles[column] for column in pair}
    pixels, centres = plane.pixels(values), plane.pixels(means)
    rims = {colour: plane.pixels(outline) for colour, outline in outlines.items()}
    labels = [
        _group_label(plane, name, colour, centre, rims.get(colour))
        for (name, colour, _), centre in zip(colors.groups, centres, strict=True)
    ]
    labels += points.labels(pixels)
    text, unplaced = plane.labelled(labels, np.vstack([pixels, centres]), list(rims.values()))
    layers = [
        plane.frame(*titles.values()),
        curves(list(outlines.values()), list(outlines)),
        points.layer(list(titles), colors, titles),
        _means(colors, means, lang),
        *text,
    ]
    notes = [say("charts.equal_scales" if plane.is_equal else "charts.unequal_scales", lang)]
    notes += [*ellipse_notes, *say_if(points.sample.n_flagged, "charts.circled", lang)]
    return points.figure("charts.scores", notes, layers, plane.height, colors, unplaced)


def biplot(
    model: Model,
    points: Points,
    pair: tuple[int, int],
    colors: ColorEncoding,
    scaling: str,
    max_columns: int,
) -> Figure:
    """Rows as points and columns as arrows, whose products give back the centred cells.

    Gabriel (1971), Biometrika 58, 453–467.
    """
    lang, components = points.lang, (points.sample.drawn[pair[0]], points.sample.drawn[pair[1]])
    is_whitened = scaling == "correlation"
    spreads = np.sqrt(model.variances[list(components)]) if is_whitened else np.ones(2)
    values = points.sample.scores[:, pair] / spreads
    vectors = (loadings_of(model) if is_whitened else model.components.T)[:, components]
    lengths = np.hypot(*vectors.T)
    largest = np.abs(model.components[list(components)]).argmax(axis=1).tolist()
    chosen = leading(model, lengths, max_columns, always=largest)
    if model.n_columns > max_columns:
        is_long = lengths[chosen] >= _MIN_ARROW_SHARE * lengths.max()
        chosen = chosen[is_long | np.isin(chosen, largest)]
    # A far outlier would otherwise set the arrows' length.
    reach = np.quantile(np.hypot(*values.T), 0.98) or 1.0
    factor = _round_down(reach / lengths.max())
    tips, names = factor * vectors[chosen], display_names(model, chosen)
    plane = Plane.around(np.vstack([values, 1.25 * tips, [0, 0]]), equal=True)
    arrows, ink = plane.arrows(tips, arrow_tooltips(names, vectors[chosen], components), INK)
    # Labels avoid only some of the points, since covering an arrow is worse.
    some_pixels = plane.pixels(values[:: len(values) // 60 + 1])
    text, unplaced = plane.labelled(arrow_labels(plane, names, tips), some_pixels, [ink])
    fields, titles = [f"z{column}" for column in pair], component_titles(model, components)
    dots = points.layer(("x", "y"), colors, dict(zip(fields, titles, strict=True)), strength=0.65)
    dots["transform"] = [
        {"calculate": f"datum.{field} / {float(spread)!r}", "as": name}
        for name, field, spread in zip("xy", fields, spreads, strict=True)
    ]
    notes = [say(f"charts.biplot_{scaling}", lang, factor=factor)]
    notes += leading_notes(model, len(chosen), lang)
    layers = [plane.frame(*titles), dots, *arrows, *text]
    return points.figure("charts.biplot", notes, layers, plane.height, colors, unplaced)


def _outlines(
    colors: ColorEncoding, pair: tuple[int, int], ellipses: Ellipses, lang: str
) -> tuple[dict[str, Floats], list[str]]:
    """Each group's ellipse by its colour, and the sentences that explain them."""
    if ellipses.kind is None:
        return {}, []
    outlines, lacking = {}, []
    for name, colour, group in colors.groups:
        if (outline := group.ellipse(pair, ellipses.kind, ellipses.level)) is None:
            lacking.append(name)
        else:
            outlines[colour] = outline
    notes = say_if(outlines, f"charts.ellipse_{ellipses.kind}", lang, level=100 * ellipses.level)
    return outlines, notes + say_if(lacking, "charts.no_ellipse", lang, groups=lacking)


def _group_label(plane: Plane, name: str, colour: str, mean: Floats, rim: Floats | None) -> Label:
    """On the side of the group's ellipse that faces away from the origin, or else at its mean."""
    offset = mean - plane.pixels(np.zeros(2))
    # The direction leans up or down, where a line of text has more room.
    away = offset / (np.hypot(*offset) or 1.0) + [0.0, 0.8 if offset[1] > 0 else -0.8]
    anchor = mean if rim is None else rim[(rim @ away).argmax()]
    return Label(name, anchor, colour, size=12, bold=True, direction=tuple(away / np.hypot(*away)))


def _means(colors: ColorEncoding, means: Floats, lang: str) -> Spec:
    tips = [
        say("charts.group_mean", lang, group=name, count=group.scatter.count)
        for name, _, group in colors.groups
    ]
    colours = [colour for _, colour, _ in colors.groups]
    values = records(x=means[:, 0], y=means[:, 1], colour=colours, tip=tips)
    return layer(_MEAN_RING | {"opacity": 1}, values, x="x", y="y", stroke="colour", tooltip="tip")


def _round_down(value: float) -> float:
    power = 10 ** np.floor(np.log10(value))
    return float(power * _ROUND_FACTORS[_ROUND_FACTORS * power <= value * (1 + 1e-12)][-1])
