"""`report` and `explore`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import eigenaxis as ea
from eigenaxis.cli.fit_command import FitRequest, Fitted, fit_table
from eigenaxis.cli.outputs import Outputs
from eigenaxis.cli.table_columns import named_columns, take_reading_options
from eigenaxis.errors import EigenaxisError
from eigenaxis.files import read
from eigenaxis.files.atomic import is_stream
from eigenaxis.files.kept_table import parsed_once
from eigenaxis.files.roles import silent_on
from eigenaxis.files.table import Table
from eigenaxis.model import Model
from eigenaxis.views.terminal.summary import file_names, remarks, show_model
from eigenaxis.wording import Note


def run_report(
    files: Sequence[str],
    output: str,
    color: str | None,
    label: str | None,
    title: str | None,
    alpha: float,
    scores: str | None,
    save: str | None,
    lang: str | None,
    **given: Any,
) -> None:
    """`eigenaxis report`."""
    _require_html(output)
    outputs = Outputs(files, lang, ("--scores", scores), {"-o": output, "--save": save})
    reading = take_reading_options(given)
    table = parsed_once(read(files, **reading))
    color, label = (name and named_columns(table, [name])[0] for name in (color, label))
    request = FitRequest.of(given, gives_findings=True)
    fitted = _fit_recommended(table, request)
    page = ea.report(
        *_to_share(fitted, request, color, label),
        weights=fitted.weights,
        training=True,
        color=color,
        label=label,
        alpha=alpha,
        title=title,
        lang=outputs.lang,
    )
    with outputs.saving(page.save, output), outputs.saving(fitted.save, save):
        fitted.write_scores(outputs)
    show_model(outputs.summary, fitted.model, file_names(table))
    outputs.finish(remarks(fitted.model.notes))
    outputs.remarks.message("", page.contents)


def _fit_recommended(table: Table, request: FitRequest) -> Fitted:
    """Without -k, the components that the page recommends, or all where no rule can choose."""
    if request.options.n_components is None:
        with suppress(EigenaxisError):  # A fault of the table itself is raised again below.
            return fit_table(table, request.with_auto_count())
    return fit_table(table, request)


def _to_share(fitted: Fitted, request: FitRequest, *asked: str | None) -> tuple[Model, Table]:
    """The model and the table, with no trace of the columns that the options leave out."""
    model, table = fitted.model, fitted.table
    if not (request.columns or request.exclude or fitted.weights):
        return model, table
    left_out = table.names if request.columns else named_columns(table, request.exclude)
    withheld = set(left_out) - {*model.column_names, fitted.weights, *asked}
    notes = silent_on(withheld, model.notes)
    notes += [Note("report.withheld", {"count": len(withheld)})] * bool(withheld)
    shown = [name for name in table.names if name not in withheld]
    return replace(model, notes=tuple(notes)), table.only(shown)


def run_explore(
    file: str | None, output: str, columns: Sequence[str], lang: str | None, **given: Any
) -> None:
    """`eigenaxis explore`."""
    _require_html(output)
    outputs = Outputs([] if file is None else [file], lang, others={"-o": output})
    reading = take_reading_options(given)
    if file is None and (columns or reading):
        raise EigenaxisError("plot.options_without_file")
    table = None if file is None else read(file, **reading)
    shown = table.only(named_columns(table, columns)) if table and columns else table
    ea.explore(shown, output, columns or None, outputs.lang)
    outputs.wrote(output)
    outputs.finish([] if table is None else remarks(table.notes))


def _require_html(path: str) -> None:
    """A slip such as `-o data.csv` must not replace a table with a page."""
    if not is_stream(path) and Path(path).suffix.lower() not in (".html", ".htm"):
        raise EigenaxisError("plot.not_html", path=path)
