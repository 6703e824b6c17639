"""The report as a page: findings and linked charts, in one file that reaches no network."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from eigenaxis.analysis.report.overview import Overview
from eigenaxis.views.charts import outlier_charts, scores, variables, variance
from eigenaxis.views.charts.figure import Figure, Spec
from eigenaxis.views.charts.outlier_charts import MAX_BLAME_BARS
from eigenaxis.views.charts.points import PLAIN, ColorEncoding, Points
from eigenaxis.views.charts.scores import MAX_BIPLOT_ARROWS
from eigenaxis.views.charts.style import theme
from eigenaxis.views.charts.text import clean
from eigenaxis.views.charts.variables import MAX_LISTED
from eigenaxis.views.findings import contents, described_components, findings
from eigenaxis.wording import say

_MAX_LISTED_ROWS = 10
_MAX_COMPARED_COLUMNS = 12
_MAX_DEFAULT_GROUPS = 10


def page_content(view: Overview, lang: str, is_colour_given: bool) -> dict[str, Any]:
    """What the template `report/page.html` is filled with."""
    points = Points(view.sample, lang)
    paints = [*points.color_encodings, PLAIN]
    grouped = (
        at
        for at, paint in enumerate(paints)
        if 1 < len(paint.groups) <= _MAX_DEFAULT_GROUPS and paint.is_text and not paint.notes
    )
    pairs = list(combinations(range(max(len(view.sample.drawn), 2)), 2))
    outliers = _listed_outliers(points)
    gallery = _Gallery()
    _add_fixed(gallery, view, lang)
    _add_planes(gallery, view, points, pairs, paints)
    if (found := view.sample.outliers) is not None:
        for at, paint in enumerate(paints):
            figure = outlier_charts.outliers(points, found, view.n_kept, paint)
            gallery.add("outliers", figure, paint=at)
        for rank, row in enumerate(outliers):
            figure = outlier_charts.contributions(found, rank, row["name"], MAX_BLAME_BARS, lang)
            gallery.add("blame", figure, row=rank)
    return {
        "findings": findings(view, points),
        "contents": contents(points),
        "view": view,
        "charts": gallery.charts,
        "pairs": pairs if len(pairs) > 1 else [],
        "paints": [
            paint.name or say("report.no_colour" if paint is PLAIN else "report.given_colour", lang)
            for paint in paints
        ],
        "paint": 0 if is_colour_given else next(grouped, len(paints) - 1),
        "outliers": outliers,
        "data": {
            "charts": gallery.charts,
            "layers": gallery.layers,
            "rows": points.records,
            "theme": theme(),
        },
    }


def _listed_outliers(points: Points) -> list[dict[str, Any]]:
    if (outliers := points.sample.outliers) is None:
        return []
    count = min(int(outliers.flagged.sum()), _MAX_LISTED_ROWS)
    return [
        {
            "at": at,
            "name": points.names[at],
            "t2": outliers.t2[rank],
            "spe": outliers.spe[rank],
            "blame": list(map(clean, outliers.blame[rank])),
        }
        for rank, at in enumerate(points.sample.worst[:count].tolist())
    ]


class _Gallery:
    """Every variant of every chart that the page's controls can ask for.

    Variants share most of their layers, so each layer is kept once and referred to by number.
    """

    def __init__(self) -> None:
        self.charts: dict[str, list[Spec]] = {}
        self.layers: list[Spec] = []
        self._numbers: dict[str, int] = {}

    def add(self, name: str, figure: Figure, **when: int) -> None:
        """`when` gives the settings of the controls under which this variant is shown."""
        spec = figure.bare() | {"layer": [self._number(layer) for layer in figure.layers]}
        notes = " ".join(figure.notes)
        variant = {"when": when, "title": figure.title, "notes": notes, "spec": spec}
        self.charts.setdefault(name, []).append(variant)

    def _number(self, layer: Spec) -> int:
        number = self._numbers.setdefault(json.dumps(layer), len(self.layers))
        if number == len(self.layers):
            self.layers.append(layer)
        return number


def _add_fixed(gallery: _Gallery, view: Overview, lang: str) -> None:
    model = view.extended
    gallery.add("scree", variance.scree(model, view.n_kept, lang))
    gallery.add("error", variance.reconstruction_error(model, view.n_kept, lang))
    described = range(described_components(view))
    gallery.add("loadings", variables.loadings(model, described, "auto", MAX_LISTED, lang))
    if view.refits is not None and view.first_components is not None:
        matrix = variables.correlation_matrix(model, view.refits.correlation, MAX_LISTED, lang)
        units = variables.standardizing(*view.first_components, _MAX_COMPARED_COLUMNS, lang)
        gallery.add("matrix", matrix)
        gallery.add("units", units)


def _add_planes(
    gallery: _Gallery,
    view: Overview,
    points: Points,
    pairs: Sequence[tuple[int, int]],
    paints: Sequence[ColorEncoding],
) -> None:
    model, has_plane = view.extended.truncate(len(view.sample.drawn)), len(view.sample.drawn) > 1
    # Otherwise a wide array's default names would be made again for every variant.
    model = replace(model, schema=model.schema._replace(names=model.column_names))
    for number, pair in enumerate(pairs):
        if has_plane:
            circle = variables.correlation_circle(model, pair, variables.MAX_ARROWS, points.lang)
            gallery.add("circle", circle, pair=number)
        for at, paint in enumerate(paints):
            figure = scores.scores(model, points, pair, paint, scores.Ellipses())
            gallery.add("scores", figure, pair=number, paint=at)
            if has_plane:
                figure = scores.biplot(model, points, pair, paint, "distance", MAX_BIPLOT_ARROWS)
                gallery.add("biplot", figure, pair=number, paint=at)
