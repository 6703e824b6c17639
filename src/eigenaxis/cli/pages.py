"""`report` and `explore`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import eigenaxis as ea
from eigenaxis.analysis.interpreting.rotation import Rotation
from eigenaxis.analysis.report.plot_options import PlotOptions
from eigenaxis.analysis.report.refits import MAX_COVARIANCE_COLUMNS
from eigenaxis.cli.fit_command import FitRequest, Fitted, fit_table
from eigenaxis.cli.missing_cells import with_dropped_rows_named
from eigenaxis.cli.outputs import Outputs
from eigenaxis.cli.table_columns import named_columns, take_reading_options, with_shown_as_labels
from eigenaxis.errors import EigenaxisError
from eigenaxis.files import read
from eigenaxis.files.atomic import is_stream
from eigenaxis.files.kept_table import parsed_once
from eigenaxis.files.roles import Role, silent_on
from eigenaxis.files.spreadsheet import is_workbook_name
from eigenaxis.files.table import Table
from eigenaxis.model import Model
from eigenaxis.views.report import ReportRequest, composed
from eigenaxis.views.terminal.rotation_summary import show_rotation
from eigenaxis.views.terminal.summary import file_names, remarks, show_model
from eigenaxis.wording import Note

_SHOWN = ("color", "shape", "label")


def run_report(
    files: Sequence[str],
    output: str,
    title: str | None,
    alpha: float,
    scores: str | None,
    save: str | None,
    lang: str | None,
    figures: str | None = None,
    **given: Any,
) -> None:
    """`eigenaxis report`."""
    if not (is_workbook_name(output) or _is_page_name(output)):
        raise EigenaxisError("report.not_a_report", path=output)
    outputs = Outputs(files, lang, ("--scores", scores), {"-o": output, "--save": save})
    table = read(files, **take_reading_options(given))
    format = "xlsx" if is_workbook_name(output) else "html"
    wanted = ReportRequest(format, outputs.lang, title, figures, tuple(table.paths))
    shown: dict[str, Any] = {
        key: named_columns(table, [given[key]])[0] for key in _SHOWN if given.get(key)
    }
    for grouping in map(shown.get, ("color", "shape")):
        table = with_shown_as_labels(table, shown.get("label"), grouping, given["columns"])
    request = FitRequest.of(given, gives_findings=True)
    fitted = _fit_recommended(table := parsed_once(table), request)
    (model, shared), result = _to_share(fitted, request, *shown.values()), fitted.result
    reported = result.of_model(model) if isinstance(result, Rotation) else model
    options = PlotOptions(weights=fitted.weights, alpha=alpha, training=True, **shown)
    with (
        composed(reported, shared, options, wanted) as report,
        outputs.saving(report.save, output),
        outputs.saving(fitted.save, save),
    ):
        fitted.write_scores(outputs)
    if figures is not None:
        outputs.wrote(figures)
    told = with_dropped_rows_named(fitted.model, table, request.exclude)
    show_model(outputs.summary, told, file_names(table))
    if isinstance(result, Rotation):
        show_rotation(outputs.summary, result)
    outputs.finish(remarks(fitted.model.notes))
    outputs.remarks.message("", report.contents)


def _fit_recommended(table: Table, request: FitRequest) -> Fitted:
    """Without -k, the components that the page recommends, or all where no rule can choose."""
    options = request.options
    with suppress(EigenaxisError):  # A fault of the table or of -k is raised again below.
        if (count := options.n_components) is None:
            return fit_table(table, request.with_auto_count())
        # A report shows the discarded components too. Only filling and calibrating depend on k.
        is_free = options.missing != "impute" and options.solver == "auto" and not request.calibrate
        if is_free and not isinstance(count, str) and len(table.columns) <= MAX_COVARIANCE_COLUMNS:
            whole = fit_table(table, replace(request, options=replace(options, n_components=None)))
            return replace(whole, model=whole.model.truncate(count))
    return fit_table(table, request)


def _to_share(fitted: Fitted, request: FitRequest, *asked: str) -> tuple[Model, Table]:
    """The model and the table, with no trace of the columns that the options leave out."""
    model, table = fitted.model, fitted.table
    if not (request.columns or request.exclude or fitted.weights):
        return model, table
    joined = (note.parameters["columns"] for note in model.notes if note.code == Role.METADATA)
    unchosen = set(table.names).difference(*joined) if request.columns else ()
    left_out = {*unchosen, *named_columns(table, request.exclude)}
    withheld = left_out - {*model.column_names, fitted.weights, *asked}
    notes = silent_on(withheld, model.notes)
    notes += [Note("report.withheld", {"count": len(withheld)})] * bool(withheld)
    shown = [name for name in table.names if name not in withheld]
    return replace(model, notes=tuple(notes)), table.only(shown)


def run_explore(
    file: str | None, output: str, columns: Sequence[str], lang: str | None, **given: Any
) -> None:
    """`eigenaxis explore`."""
    if not _is_page_name(output):
        raise EigenaxisError("plot.not_html", path=output)
    outputs = Outputs([] if file is None else [file], lang, others={"-o": output})
    reading = take_reading_options(given)
    if file is None and (columns or reading):
        raise EigenaxisError("plot.options_without_file")
    table = None if file is None else read(file, **reading)
    shown = table.only(named_columns(table, columns)) if table and columns else table
    ea.explore(shown, output, columns or None, outputs.lang)
    outputs.wrote(output)
    outputs.finish([] if table is None else remarks(table.notes))


def _is_page_name(path: str) -> bool:
    """A slip such as `-o data.csv` must not replace a table with a page."""
    return is_stream(path) or Path(path).suffix.lower() in (".html", ".htm")
