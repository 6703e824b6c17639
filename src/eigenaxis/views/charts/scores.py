"""Charts of the rows on two components: the scores, and the biplot."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.report.bulk import far_rows
from eigenaxis.analysis.report.groups import EllipseKind, Group
from eigenaxis.floats import Floats
from eigenaxis.views.charts.axes import Axes
from eigenaxis.views.charts.colours import ColorEncoding, ColouredGroup
from eigenaxis.views.charts.columns import display_names, leading, leading_notes
from eigenaxis.views.charts.figure import Figure, Spec, layer, records
from eigenaxis.views.charts.labels import Label
from eigenaxis.views.charts.plane import Plane, curves
from eigenaxis.views.charts.points import Points
from eigenaxis.views.charts.style import FONT_SIZE, INK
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
_MEAN_RING |= {"clip": True}


class Ellipses(NamedTuple):
    """Which ellipse to draw about each group."""

    kind: EllipseKind | None = "data"
    level: float = 0.95


def scores(axes: Axes, points: Points, colors: ColorEncoding, ellipses: Ellipses) -> Figure:
    """The rows on two components, or on one against their distance from the model."""
    lang, sample = points.lang, points.sample
    first, second, *_ = *axes.among(sample), len(sample.drawn)
    pair, fields = (first, second), (f"z{first}", f"z{second}")
    titles = dict(zip(fields, [*axes.titles, say("charts.residual", lang)], strict=False))
    values = sample.scores[:, pair]
    is_far = far_rows(values, sample.is_random)
    # A confidence region is a claim about all of a group's rows, so there the far ones stay in.
    is_trimmed = is_far.any() and ellipses.kind != "mean"
    groups = _without(is_far, colors, points) if is_trimmed else colors.groups
    outlines, ellipse_notes = _outlines(groups, pair, ellipses, lang)
    means = np.array([group.mean(pair) for _, _, group in groups]).reshape(-1, 2)
    around = [means, *outlines.values()] if is_trimmed or not is_far.any() else []
    extent = np.vstack([values[~is_far], *around])
    spans = np.ptp(extent, axis=0)
    plane = Plane.around(extent, equal=bool(spans.max() <= _MAX_EQUAL_RATIO * spans.min()))
    row_labels = points.labels(plane, values)
    named = {colors.members[label.row or 0] for label in row_labels} if groups else set()
    labels = [
        _group_label(plane, each, mean, outlines.get(each.colour))
        for each, mean in zip(groups, means, strict=True)
        if each.group.scatter.count > 1 or each.name not in named
    ]
    marked, rims = plane.pixels(np.vstack([values, means])), map(plane.pixels, outlines.values())
    text, unplaced = plane.labelled(labels + row_labels, marked, list(rims))
    layers = [
        *plane.frame(*titles.values()),
        curves(list(outlines.values()), list(outlines)),
        *points.on(plane, f"datum.z{first}", f"datum.z{second}", points.dots(colors, titles)),
        _means(groups, means, lang),
        *text,
    ]
    notes = [
        *axes.notes(lang),
        say("charts.equal_scales" if plane.is_equal else "charts.unequal_scales", lang),
        *ellipse_notes,
        *say_if(is_trimmed and groups, "charts.groups_without_far", lang),
        *say_if(sample.n_flagged, "charts.circled", lang),
        *points.notes(colors, int(np.count_nonzero(~plane.holds(values))), unplaced),
    ]
    return points.figure("charts.scores", notes, layers, plane)


def biplot(
    axes: Axes, points: Points, colors: ColorEncoding, scaling: str, max_columns: int
) -> Figure:
    """Rows as points and columns as arrows, whose products give back the centred cells.

    Gabriel (1971), Biometrika 58, 453–467. Rotated scores have variance 1 under either scaling.
    """
    lang, model, columns = points.lang, axes.model, axes.among(points.sample)
    scaling = scaling if axes.rotation is None else "correlation"
    is_whitened = scaling == "correlation" and axes.rotation is None
    spreads = np.sqrt(model.variances[list(axes.positions)]) if is_whitened else np.ones(2)
    values = points.sample.scores[:, columns] / spreads
    vectors = axes.loadings if scaling == "correlation" else axes.directions
    chosen = _leading_arrows(axes, vectors, max_columns)
    bulk = values[~far_rows(values, points.sample.is_random)]
    # Far rows can drag the mean well away from all the others.
    is_moved = (
        len(bulk) < len(values)
        and (np.abs(np.median(bulk, axis=0)) > np.ptp(bulk, axis=0).max() / 4).any()
    )
    origin = np.median(bulk, axis=0) if is_moved else np.zeros(2)
    reach = np.quantile(np.hypot(*(bulk - origin).T), 0.98) or 1.0
    factor = _round_down(reach / np.hypot(*vectors.T).max())
    arms, names = factor * vectors[chosen], display_names(model, chosen)
    plane = Plane.around(np.vstack([bulk, origin + 1.25 * arms, origin]), equal=True)
    tooltips = arrow_tooltips(names, vectors[chosen], axes)
    arrows, ink = plane.arrows(origin, origin + arms, tooltips, INK)
    # Labels avoid only some of the points, since covering an arrow is worse.
    some_pixels = plane.pixels(values[:: len(values) // 60 + 1])
    text, unplaced = plane.labelled(arrow_labels(names, origin, arms), some_pixels, [ink])
    titles = {f"z{at}": title for at, title in zip(columns, axes.titles, strict=True)}
    x, y = (f"datum.{name} / {by!r}" for name, by in zip(titles, spreads.tolist(), strict=True))
    dots = points.on(plane, x, y, points.dots(colors, titles, strength=0.65))
    notes = [
        *axes.notes(lang),
        say(f"charts.biplot_{scaling}", lang, factor=factor),
        *say_if(is_moved, "charts.arrows_from_median", lang),
        *leading_notes(model, len(chosen), lang),
        *points.notes(colors, int(np.count_nonzero(~plane.holds(values))), unplaced),
    ]
    layers = [*plane.frame(*axes.titles), *dots, *arrows, *text]
    return points.figure("charts.biplot", notes, layers, plane)


def _leading_arrows(axes: Axes, vectors: Floats, max_columns: int) -> Floats:
    """The columns to draw, among them the largest of each component."""
    lengths, largest = np.hypot(*vectors.T), np.abs(vectors).argmax(axis=0).tolist()
    chosen = leading(axes.model, lengths, max_columns, always=largest)
    if len(vectors) > max_columns:
        is_long = lengths[chosen] >= _MIN_ARROW_SHARE * lengths.max()
        chosen = chosen[is_long | np.isin(chosen, largest)]
    return chosen


def _without(is_far: Floats, colors: ColorEncoding, points: Points) -> list[ColouredGroup]:
    """The groups, with any that has far rows measured again on its other sampled rows."""
    sample, members, groups = points.sample, np.array(colors.members), []
    for each in colors.groups:
        is_own = members == each.name
        if not (is_own & is_far).any():
            groups.append(each)
        elif (rest := is_own & ~is_far & sample.is_random).any():
            trimmed = Group.of(each.group.name, sample.scores[rest], sample.weights[rest])
            groups.append(each._replace(group=trimmed))
    return groups


def _outlines(
    groups: Sequence[ColouredGroup], pair: tuple[int, int], ellipses: Ellipses, lang: str
) -> tuple[dict[str, Floats], list[str]]:
    """Each group's ellipse by its colour, and the sentences that explain them."""
    if ellipses.kind is None:
        return {}, []
    outlines, lacking = {}, []
    for name, colour, group in groups:
        if (outline := group.ellipse(pair, ellipses.kind, ellipses.level)) is not None:
            outlines[colour] = outline
        elif group.scatter.count > 1:
            lacking.append(name)
    notes = say_if(outlines, f"charts.ellipse_{ellipses.kind}", lang, level=100 * ellipses.level)
    return outlines, notes + say_if(lacking, "charts.no_ellipse", lang, groups=lacking)


def _group_label(plane: Plane, each: ColouredGroup, mean: Floats, rim: Floats | None) -> Label:
    """On the side of the group's ellipse that faces away from the origin, or else at its mean."""
    offset = plane.pixels(mean) - plane.pixels(np.zeros(2))
    # The direction leans up or down, where a line of text has more room.
    away = offset / (np.hypot(*offset) or 1.0) + [0.0, 0.8 if offset[1] > 0 else -0.8]
    anchor = mean if rim is None else rim[(plane.pixels(rim) @ away).argmax()]
    direction = tuple(away / np.hypot(*away))
    return Label(each.name, anchor, each.colour, FONT_SIZE, bold=True, direction=direction)


def _means(groups: Sequence[ColouredGroup], means: Floats, lang: str) -> Spec:
    """A ring at each group's mean, unless it would only hide the group's one row."""
    tips = [
        say("charts.group_mean", lang, group=g.name, count=g.group.scatter.count) for g in groups
    ]
    colours, (x, y) = [each.colour for each in groups], means.T.tolist()
    rings = zip(groups, records(x=x, y=y, colour=colours, tip=tips), strict=True)
    values = [ring for each, ring in rings if each.group.scatter.count > 1]
    fading = {"condition": {"test": "picked", "value": 0.3}, "value": 1}
    return layer(_MEAN_RING, values, x="x", y="y", stroke="colour", opacity=fading, tooltip="tip")


def _round_down(value: float) -> float:
    power = 10 ** np.floor(np.log10(value))
    return float(power * _ROUND_FACTORS[_ROUND_FACTORS * power <= value * (1 + 1e-12)][-1])
