"""The report: findings and linked charts, in one file that reaches no network."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eigenaxis.analysis.loadings import require_model
from eigenaxis.analysis.report.overview import overview
from eigenaxis.analysis.report.plot_options import SAMPLE_ROWS, PlotOptions
from eigenaxis.errors import import_extra
from eigenaxis.files.atomic import PathLike, check_output
from eigenaxis.files.kept_table import parsed_once
from eigenaxis.model import Model
from eigenaxis.sources.opening import as_table
from eigenaxis.views.charts.text import clean
from eigenaxis.views.language import resolve_language
from eigenaxis.views.pages import Page, asset, render_page, vega_script
from eigenaxis.views.report_page import page_content
from eigenaxis.wording import say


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
        content = page_content(view, lang, is_colour_given=color is not None)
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
