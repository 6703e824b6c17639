"""The report: findings and linked charts, in one file that reaches no network."""

import json
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.analysis.loadings import require_model
from eigenaxis.analysis.report.overview import Overview, overview
from eigenaxis.analysis.report.plot_options import SAMPLE_ROWS, PlotOptions
from eigenaxis.errors import import_extra
from eigenaxis.files.atomic import PathLike, check_output
from eigenaxis.files.kept_table import parsed_once
from eigenaxis.model import Model
from eigenaxis.sources.opening import as_table
from eigenaxis.views.charts import outlier_charts, scores, variables, variance
from eigenaxis.views.charts.figure import Figure, Spec
from eigenaxis.views.charts.outlier_charts import MAX_BLAME_BARS
from eigenaxis.views.charts.points import PLAIN, ColorEncoding, Points
from eigenaxis.views.charts.scores import MAX_BIPLOT_ARROWS
from eigenaxis.views.charts.style import theme
from eigenaxis.views.charts.text import clean
from eigenaxis.views.charts.variables import MAX_LISTED
from eigenaxis.views.findings import contents, described_components, findings
from eigenaxis.views.language import resolve_language
from eigenaxis.views.pages import Page, asset, render_page, vega_script
from eigenaxis.wording import say

_MAX_LISTED_ROWS = 10
_MAX_COMPARED_COLUMNS = 12
_MAX_DEFAULT_GROUPS = 10


@dataclass(frozen=True, repr=False)
class Report(Page):
    """A report's page."""

    contents: str = ""
    """One line on what it holds of each row."""


def report(
    model: Model,
    data: Any,
    path: PathLike | None = None,
    color: Any = None,
    lang: str | None = None,
    *,
    label: Any = None,
    weights: Any = None,
    alpha: float = 0.01,
    training: bool | None = None,
    title: str | None = None,
    max_rows: int = SAMPLE_ROWS,
    inputs: Iterable[PathLike] = (),
) -> Report:
    """Explain a model and its rows on one page, which also shows itself in a notebook.

    The page holds no value of an analysed column unless `color` or `label` names it. If the table
    is plainly about people, the same goes for its labels and its index.

    Args:
        model: From `fit` or `load`.
        data: The rows that were fitted, or new ones, in a form that can be read more than once.
        path: Where to write the page, whole or not at all.
        color: The column to colour rows by at first, or a value for each row. The default is the
            first label column with a few groups.
        lang: "en" or "ko". The default follows the locale.
        label: The column that names the rows, or a name for each. The default is a pandas index,
            or a label column with few repeats.
        weights: Those that were given to `fit`.
        alpha: The share of ordinary rows to flag as outliers.
        training: Whether these rows were fitted. By default their count and mean decide.
        title: The page's heading.
        max_rows: Past this many rows, a random sample is drawn, with the outliers added.
        inputs: Files that `path` must not overwrite, besides the data's own.

    Returns:
        A `Report`, with the page's `html`, a method `save(path)`, and `contents`.

    Raises:
        EigenaxisError: If the data does not suit the model or can be read only once, `path` is
            one of the inputs, or the extra `report` is not installed.

    >>> import eigenaxis as ea
    >>> rows = [[5, 3], [4, 4], [1, 1], [2, 0]]
    >>> "<html" in report(ea.fit(rows), rows, lang="en").html
    True
    """
    require_model(model, "report")
    lang, table = resolve_language(lang), as_table(data)
    files = () if table is None else table.paths
    inputs = (*inputs, *files)
    if path is not None:
        check_output(path, inputs)
    import_extra("vl_convert", "report")
    if table is not None:
        data = parsed_once(table)
    options = PlotOptions(
        color=color,
        label=label,
        weights=weights,
        max_rows=max_rows,
        alpha=alpha,
        training=training,
        offers_colours=True,
    )
    with ThreadPoolExecutor(1) as pool:
        # Bundling takes as long as all the rest does on a small table.
        library = pool.submit(vega_script)
        view = overview(model, data, options)
        content = _content(view, lang, is_colour_given=color is not None)
    page = render_page(
        "report/page.html",
        title=title or _title(files, lang),
        lang=lang,
        styles=[asset("report/report.css")],
        scripts=[library.result(), asset("report/report.js")],
        inputs=inputs,
        numbering=say("report.from_one" if files else "report.from_zero", lang),
        **content,
    )
    if path is not None:
        page.save(path)
    return Report(page.html, page.title, page.inputs, content["contents"])


def _title(files: Sequence[PathLike], lang: str) -> str:
    names = [clean(Path(file).name) for file in files if str(file) != "-"]
    return (
        say("report.title_of", lang, files=names)
        if 0 < len(names) <= 3
        else say("report.title", lang)
    )


def _content(view: Overview, lang: str, is_colour_given: bool) -> dict[str, Any]:
    points, is_comparable = Points(view.sample, lang), np.count_nonzero(view.model.std) > 1
    first_components = view.refits.first_components() if view.refits and is_comparable else None
    paints = [*points.color_encodings, PLAIN]
    grouped = (
        at
        for at, paint in enumerate(paints)
        if 1 < len(paint.groups) <= _MAX_DEFAULT_GROUPS and paint.is_text and not paint.notes
    )
    pairs = list(combinations(range(max(len(view.sample.drawn), 2)), 2))
    outliers = _listed_outliers(points)
    gallery = _Gallery()
    _add_fixed(gallery, view, first_components, lang)
    _add_planes(gallery, view, points, pairs, paints)
    if (found := view.sample.outliers) is not None:
        for at, paint in enumerate(paints):
            figure = outlier_charts.outliers(points, found, view.n_kept, paint)
            gallery.add("outliers", figure, paint=at)
        for rank, row in enumerate(outliers):
            figure = outlier_charts.contributions(found, rank, row["name"], MAX_BLAME_BARS, lang)
            gallery.add("blame", figure, row=rank)
    return {
        "findings": findings(view, points, first_components),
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


def _add_fixed(
    gallery: _Gallery, view: Overview, first_components: tuple[Model, Model] | None, lang: str
) -> None:
    model = view.extended
    gallery.add("scree", variance.scree(model, view.n_kept, lang))
    gallery.add("error", variance.reconstruction_error(model, view.n_kept, lang))
    described = range(described_components(view))
    gallery.add("loadings", variables.loadings(model, described, "auto", MAX_LISTED, lang))
    if view.refits is not None and first_components is not None:
        matrix = variables.correlation_matrix(model, view.refits.correlation, MAX_LISTED, lang)
        units = variables.standardizing(*first_components, _MAX_COMPARED_COLUMNS, lang)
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
