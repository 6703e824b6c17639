"""Every chart of a report, in each variant that the page's controls can ask for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.report.overview import Overview
from eigenaxis.model import Model
from eigenaxis.views.charts import outlier_charts, scores, variables, variance
from eigenaxis.views.charts.axes import Axes
from eigenaxis.views.charts.colours import ColorEncoding
from eigenaxis.views.charts.control import control_chart
from eigenaxis.views.charts.figure import Figure
from eigenaxis.views.charts.pairs import USUAL_COMPONENTS, pairs
from eigenaxis.views.charts.points import Points

# Each later component is paired only with the first and with the one before it.
_FULLY_PAIRED = 5
_MAX_COMPARED_COLUMNS = 12
_MAX_DEFAULT_GROUPS = 10
_MAX_BLAMED_ROWS = 500
# A page redraws every point at each selection.
_MAX_ROWS_IN_PAIRS = 1000
# A figure of a questionnaire's loadings should have every item.
_MAX_LISTED_WHOLE = 50
_FILE_NAMES = {
    "scree": "variance_explained",
    "eigenvalues": "scree",
    "error": "reconstruction_error",
    "loadings": "loadings_of_two",
    "heatmap": "loadings",
    "circle": "correlation_circle",
    "blame": "contributions",
    "control": "control_chart",
    "units": "standardizing",
    "matrix": "correlation_matrix",
}


class Variant(NamedTuple):
    """A chart under one setting of the controls."""

    name: str
    draw: Callable[[], Figure]
    when: dict[str, int]
    """The settings that it depends on: `pair` and `paint` are places in menus, `row` a kept row."""


@dataclass(frozen=True)
class Gallery:
    """Nothing is drawn until it is asked for."""

    view: Overview
    lang: str

    @cached_property
    def points(self) -> Points:
        """The rows that the charts share."""
        return Points(self.view.sample, self.lang)

    @cached_property
    def paints(self) -> list[ColorEncoding]:
        """The menu of colours, whose last is none."""
        return [self.points.paint(at) for at in (*range(len(self.view.sample.colourings)), None)]

    @cached_property
    def planes(self) -> list[Axes]:
        """The menu of pairs of components, with any rotated ones first."""
        count = len(self.view.sample.drawn)
        planes = [Axes(self._model, pair) for pair in _pairs(count)] or [Axes(self._model, [0])]
        rotated = _pairs(len(self._kept.positions)) if self._kept.rotation else []
        planes = planes[:1] if rotated else planes
        return [*(Axes(self._kept.result, pair) for pair in rotated), *planes]

    @cached_property
    def first_paint(self) -> int:
        """The colours that were asked for, or else the first label with a few groups."""
        grouped = (
            at
            for at, paint in enumerate(self.points.color_encodings)
            if 1 < len(paint.groups) <= _MAX_DEFAULT_GROUPS and paint.is_text and not paint.notes
            if at != self.view.sample.shaped_by
        )
        return next(grouped, len(self.paints) - 1) if self.view.options.color is None else 0

    def file_name(self, name: str) -> str:
        """Of a chart, without an extension."""
        has_all = name == "loadings" and len(self._kept.positions) <= 2
        return name if has_all else _FILE_NAMES.get(name, name)

    def first_figures(self) -> dict[str, Figure]:
        """Each chart as the page first shows it, by its file's name."""
        first = {"pair": 0, "paint": self.first_paint, "row": int(self.view.sample.worst[0])}
        shown = (each for each in self.variants(None) if each.when.items() <= first.items())
        return {self.file_name(each.name): each.draw() for each in shown}

    def variants(self, max_rows_in_pairs: int | None = _MAX_ROWS_IN_PAIRS) -> Iterator[Variant]:
        """Those of the chart "blame" come most outlying first."""
        yield from self._fixed()
        yield from self._by_pair()
        yield from self._by_paint(max_rows_in_pairs)
        yield from islice(self._by_row(), _MAX_BLAMED_ROWS)

    @cached_property
    def _model(self) -> Model:
        model = self.view.extended.truncate(len(self.view.sample.drawn))
        # Otherwise a wide array's default names would be made again for every variant.
        return replace(model, schema=model.schema._replace(names=model.column_names))

    @cached_property
    def _kept(self) -> Axes:
        rotation, count = self.view.rotation, self.view.n_described
        is_rotated = rotation is not None and rotation.n_components > 1
        return Axes(rotation if rotation and is_rotated else self._model, range(count))

    def _listed(self, usual: int) -> int:
        count = self._model.n_columns
        return count if count <= _MAX_LISTED_WHOLE else usual

    def _fixed(self) -> Iterator[Variant]:
        view, model, lang, most = self.view, self.view.extended, self.lang, variables.MAX_LISTED
        charts = {
            "scree": partial(variance.scree, model, view.n_kept, lang),
            "eigenvalues": partial(variance.eigenvalue_scree, model, view.choice, lang),
            "error": partial(variance.reconstruction_error, model, view.n_kept, lang),
        }
        if (count := len(self._kept.positions)) > 2:
            listed = self._listed(variables.usually_listed(count))
            charts["heatmap"] = partial(variables.loadings, self._kept, "compact", listed, lang)
        if view.refits is not None and (both := view.first_components) is not None:
            among = view.refits.correlation
            charts["matrix"] = partial(variables.correlation_matrix, model, among, most, lang)
            charts["units"] = partial(variables.standardizing, *both, _MAX_COMPARED_COLUMNS, lang)
        if (timeline := view.sample.timeline) is not None and (found := view.sample.outliers):
            charts["control"] = partial(control_chart, self.points, timeline, found, view.n_kept)
        return (Variant(name, draw, {}) for name, draw in charts.items())

    def _by_pair(self) -> Iterator[Variant]:
        points, lang = self.points, self.lang
        for pair, axes in enumerate(self.planes):
            has_plane = len(axes.positions) > 1
            draw = partial(
                variables.loadings, axes, "auto", self._listed(variables.MAX_LISTED), lang
            )
            yield Variant("loadings", draw, {"pair": pair})
            if has_plane:
                draw = partial(variables.correlation_circle, axes, variables.MAX_ARROWS, lang)
                yield Variant("circle", draw, {"pair": pair})
            for paint, colors in enumerate(self.paints):
                when, most = {"pair": pair, "paint": paint}, scores.MAX_BIPLOT_ARROWS
                draw = partial(scores.scores, axes, points, colors, scores.Ellipses())
                yield Variant("scores", draw, when)
                if has_plane:
                    draw = partial(scores.biplot, axes, points, colors, "distance", most)
                    yield Variant("biplot", draw, when)

    def _by_paint(self, max_rows_in_pairs: int | None) -> Iterator[Variant]:
        view, points = self.view, self.points
        first = Axes(self._kept.result, self._kept.positions[:USUAL_COMPONENTS])
        for paint, colors in enumerate(self.paints):
            if len(first.positions) > 2:
                draw = partial(pairs, first, points, colors, max_rows_in_pairs)
                yield Variant("pairs", draw, {"paint": paint})
            if (found := view.sample.outliers) is not None:
                draw = partial(outlier_charts.outliers, points, found, view.n_kept, colors)
                yield Variant("outliers", draw, {"paint": paint})

    def _by_row(self) -> Iterator[Variant]:
        sample, most = self.view.sample, outlier_charts.MAX_BLAME_BARS
        if sample.outliers is None:
            return
        for rows, found in filter(None, [(sample.worst, sample.outliers), sample.also_flagged]):
            for rank in np.flatnonzero(found.flagged).tolist():
                name = self.points.names[row := int(rows[rank])]
                draw = partial(outlier_charts.contributions, found, rank, name, most, self.lang)
                yield Variant("blame", draw, {"row": row})


def _pairs(count: int) -> list[tuple[int, int]]:
    return [
        (first, second)
        for first, second in combinations(range(count), 2)
        if second < _FULLY_PAIRED or first in (0, second - 1)
    ]
