"""`report`: a model and its rows explained in one file, a web page or a workbook."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from eigenaxis.analysis.interpreting.rotation import Rotation, unrotated
from eigenaxis.analysis.loadings import require_model
from eigenaxis.analysis.report.overview import Overview, overview
from eigenaxis.analysis.report.plot_options import SAMPLE_ROWS, PlotOptions
from eigenaxis.display import resolve_language
from eigenaxis.errors import import_extra, require_choice
from eigenaxis.files.atomic import PathLike, check_output
from eigenaxis.files.kept_table import parsed_once
from eigenaxis.files.spreadsheet import is_workbook_name, spared_by_report
from eigenaxis.model import Model
from eigenaxis.sources.opening import as_table
from eigenaxis.views.charts.files import check_folder, saving_figures
from eigenaxis.views.charts.gallery import Gallery
from eigenaxis.views.charts.text import clean
from eigenaxis.views.findings import row_numbering
from eigenaxis.views.pages import Page, asset, render_page, vega_script
from eigenaxis.views.report_page import page_content
from eigenaxis.views.report_tables import Room, result_sheets
from eigenaxis.views.workbook import Workbook, workbook
from eigenaxis.wording import say

_ROOM = Room(rows=1000, components=20, cells=15_000)


@dataclass(frozen=True, repr=False)
class Report(Page):
    """A report's page."""

    contents: str = ""
    """One line on what it holds of each row."""


def report(
    model: Model | Rotation,
    data: Any,
    path: PathLike | None = None,
    color: Any = None,
    lang: str | None = None,
    *,
    shape: Any = None,
    label: Any = None,
    weights: Any = None,
    alpha: float = 0.01,
    training: bool | None = None,
    title: str | None = None,
    max_rows: int = SAMPLE_ROWS,
    inputs: Iterable[PathLike] = (),
    figures: PathLike | None = None,
    format: Literal["html", "xlsx"] | None = None,
    overwrite: bool = False,
) -> Report | Workbook:
    """Explain a model and its rows: in a web page with charts and tables, or in a workbook.

    Either holds no value of an analysed column unless `color`, `shape` or `label` names it. If the
    table is plainly about people, the same goes for its labels and its index.

    Args:
        model: From `fit` or `load`, or a `Rotation` of one.
        data: The rows that were fitted, or new ones, in a form that can be read more than once.
        path: Where to write the file, whole or not at all. A name that ends with .xlsx gives a
            workbook, which needs no extra.
        color: The column to colour rows by at first, or a value for each row. The default is the
            first label column with a few groups.
        lang: "en" or "ko". The default follows the locale.
        shape: A second grouping, shown by the points' shapes, given as `color` is.
        label: The column that names the rows, or a name for each. The default is a pandas index,
            or a label column with few repeats.
        weights: Those that were given to `fit`.
        alpha: The share of ordinary rows to flag as outliers.
        training: Whether these rows were fitted. By default their count and mean decide.
        title: The heading.
        max_rows: Past this many rows, a random sample is drawn, with the outliers added.
        inputs: Files that `path` must not overwrite, besides the data's own.
        figures: A folder to write each chart to, as PNG and as SVG. It needs the extra `report`.
        format: In place of the one that `path` implies.
        overwrite: Replace a workbook even if it was made or changed elsewhere.

    Returns:
        A `Report`, which has the page's `html` and shows itself in a notebook, or a `Workbook`.
        Both have a method `save(path)`, and `contents`.

    Raises:
        EigenaxisError: If the data does not suit the model or can be read only once, `path` is
            an input or holds other work, or a page lacks the extra `report`.

    >>> import eigenaxis as ea
    >>> rows = [[5, 3], [4, 4], [1, 1], [2, 0]]
    >>> "<html" in report(ea.fit(rows), rows, lang="en").html
    True
    """
    require_model(unrotated(model), "report")
    data = data if (table := as_table(data)) is None else table
    inputs = (*inputs, *(() if table is None else table.paths))
    format = format or ("xlsx" if path is not None and is_workbook_name(path) else "html")
    if path is not None:
        check_output(path, inputs, spared_by_report(path, overwrite))
    request = ReportRequest(format, resolve_language(lang), title, figures, inputs)
    options = PlotOptions(
        color=color,
        shape=shape,
        label=label,
        weights=weights,
        max_rows=max_rows,
        alpha=alpha,
        training=training,
    )
    with composed(model, data, options, request) as result:
        if path is not None and isinstance(result, Workbook):
            result.save(path, overwrite)
        elif path is not None:
            result.save(path)
    return result


@dataclass(frozen=True)
class ReportRequest:
    """What is to be made. Making one checks that it can be, before any long work."""

    format: str
    lang: str
    title: str | None
    figures: PathLike | None
    inputs: tuple[PathLike, ...]

    def __post_init__(self) -> None:
        require_choice("format", self.format, ("html", "xlsx"))
        if self.format == "html":
            import_extra("vl_convert", "report")
        if self.figures is not None:
            check_folder(self.figures)


@contextmanager
def composed(
    model: Model | Rotation, data: Any, options: PlotOptions, request: ReportRequest
) -> Iterator[Report | Workbook]:
    """The report, for the block to save. Its figures take their names only if that succeeds."""
    table, lang, inputs = as_table(data), request.lang, request.inputs
    title = request.title or _title(() if table is None else table.paths, lang)
    is_page, folder = request.format == "html", request.figures
    options = replace(options, offers_colours=True, with_timeline=is_page or folder is not None)
    with ThreadPoolExecutor(1) as pool:
        # Bundling takes as long as all the rest does on a small table.
        library = pool.submit(vega_script) if is_page else None
        view = overview(model, data if table is None else parsed_once(table), options)
        if library is None:
            result: Report | Workbook = workbook(view, title, lang, inputs)
        else:
            result = _page(view, title, lang, inputs, library)
    if folder is None:
        yield result
    else:
        with saving_figures(Gallery(view, lang).first_figures(), folder, inputs):
            yield result


def _page(
    view: Overview, title: str, lang: str, inputs: tuple[PathLike, ...], library: Future[str]
) -> Report:
    content = page_content(view, lang)
    page = render_page(
        "report/page.html",
        title=title,
        lang=lang,
        styles=[asset("report/report.css"), asset("report/tables.css")],
        scripts=[library.result(), asset("report/report.js"), asset("report/tables.js")],
        inputs=inputs,
        numbering=row_numbering(view, lang),
        sheets=result_sheets(view, _ROOM, lang),
        **content,
    )
    return Report(page.html, page.title, page.inputs, content["contents"])


def _title(files: Sequence[PathLike], lang: str) -> str:
    names = [clean(Path(file).name) for file in files if str(file) != "-"]
    return (
        say("report.title_of", lang, files=names)
        if 0 < len(names) <= 3
        else say("report.title", lang)
    )
