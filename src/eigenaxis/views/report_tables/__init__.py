"""The tables of results, which the page and the workbook share."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from eigenaxis.analysis.interpreting.loading_table import eigenvalue_table, loading_table
from eigenaxis.analysis.report.overview import Overview
from eigenaxis.analysis.report.row_results import row_results
from eigenaxis.display import ResultTable, TableColumn
from eigenaxis.errors import EigenaxisError
from eigenaxis.model import Model
from eigenaxis.views.phrasing import say_if
from eigenaxis.views.report_tables.left_out import left_out_table
from eigenaxis.views.report_tables.method import method_table
from eigenaxis.views.report_tables.rows import outlier_table, score_table
from eigenaxis.wording import say

_COLUMNS_BESIDE_SCORES = 3


class Sheet(NamedTuple):
    """Tables that belong together: a sheet of the workbook, or a fold of the page."""

    key: str
    name: str
    tables: Sequence[ResultTable]

    @property
    def is_list(self) -> bool:
        """Whether it is one table of the data's own rows, to be sorted and filtered."""
        return self.key in ("scores", "outliers", "left_out")


class Room(NamedTuple):
    """How large a table may be."""

    rows: int
    components: int
    cells: int
    is_workbook: bool = False
    """A workbook lists the outliers and the rows left out even where the scores do not fit."""


def result_sheets(view: Overview, room: Room, lang: str, lists_rows: bool = True) -> list[Sheet]:
    """Those that this model and these rows have something for, in reading order."""
    model = view.model.truncate(min(view.n_kept, room.components))
    named = {
        "eigenvalues": [_eigenvalues(view, lang)],
        **_loadings(view, model, lang),
        **_intervals(view, model, lang),
        "adequacy": _adequacy(view, lang),
        "labels": _labels(view, lang),
        **_lists(view, model, room if lists_rows else room._replace(rows=0), lang),
        "method": [method_table(view, lang)],
    }
    sheets = []
    for key, tables in named.items():
        if key != "labels":
            tables = [_analysed_only(table, model, lang) for table in tables]
        tables = [_with_labels(_cut(table, room, lang), view, lang) for table in tables]
        sheets += [Sheet(key, say(f"results.{key}_sheet", lang), tables)] * bool(tables)
    return sheets


def _lists_columns(table: ResultTable, lang: str) -> bool:
    return bool(table.columns) and table.columns[0].heading == say("display.column", lang)


def _analysed_only(table: ResultTable, model: Model, lang: str) -> ResultTable:
    """Without the columns that the model set aside, which are listed among those left out."""
    if model.std.all() or not _lists_columns(table, lang):
        return table
    analysed = set(compress(model.column_names, model.std))
    kept = [name in analysed for name in table.columns[0].cells]
    columns = [c._replace(cells=list(compress(c.cells, kept))) for c in table.columns]
    return table._replace(columns=columns)


def _with_labels(table: ResultTable, view: Overview, lang: str) -> ResultTable:
    """Beside each column's name, what an SPSS, Stata or SAS file says of it."""
    if not ((labels := view.variable_labels) and _lists_columns(table, lang)):
        return table
    names, *others = table.columns
    described = TableColumn(say("results.label", lang), list(map(labels.get, names.cells)), "text")
    return table._replace(columns=[names, described, *others]) if any(described.cells) else table


def _cut(table: ResultTable, room: Room, lang: str) -> ResultTable:
    most = min(room.rows, room.cells // max(len(table.columns), 1))
    if table.n_rows <= most:
        return table
    columns = [column._replace(cells=column.cells[:most]) for column in table.columns]
    note = say("results.first_rows", lang, count=most, total=table.n_rows)
    return table._replace(columns=columns, notes=[*table.notes, note])


def _eigenvalues(view: Overview, lang: str) -> ResultTable:
    model, rotation = view.extended, view.rotation
    table = eigenvalue_table(model, lang, None if rotation is None else rotation.variances)
    notes = [say("results.kept", lang, count=view.n_kept)]
    notes += say_if(rotation and rotation.is_oblique, "survey.shared_variance", lang)
    notes += say_if(model.spectrum is None, "results.leading_only", lang, count=table.n_rows)
    return table._replace(notes=notes)


def _loadings(view: Overview, model: Model, lang: str) -> dict[str, list[ResultTable]]:
    tables, notes = {"loadings": loading_table(model, lang)}, [say("results.dimmed", lang)]
    if model.n_components < view.n_kept:
        counts = {"count": model.n_components, "total": view.n_kept}
        notes.append(say("results.first_components", lang, **counts))
    elif (rotation := view.rotation) is not None:
        keys = ("pattern", "structure", "between") if rotation.is_oblique else ("rotated",)
        tables |= zip(keys, rotation.loading_tables(lang), strict=True)
    return {
        key: [table if key == "between" else table._replace(notes=[*notes, *table.notes])]
        for key, table in tables.items()
    }


def _intervals(view: Overview, model: Model, lang: str) -> dict[str, list[ResultTable]]:
    if view.refits is None or (intervals := view.refits.intervals(model.n_components)) is None:
        return {}
    eigenvalues, loadings = intervals.tables(lang, max_components=None)
    notes = [*say_if(view.rotation, "results.before_rotation", lang), *eigenvalues.notes]
    return {
        "eigenvalue_intervals": [eigenvalues._replace(notes=notes)],
        "loading_intervals": [loadings._replace(notes=notes)],
    }


def _adequacy(view: Overview, lang: str) -> list[ResultTable]:
    try:
        return [] if view.refits is None else view.refits.adequacy().tables(lang)
    except EigenaxisError as error:
        return [ResultTable(say("survey.adequacy", lang), [], [error.text(lang)])]


def _labels(view: Overview, lang: str) -> list[ResultTable]:
    if (found := view.associations) is None:
        return [ResultTable(say("labels.title", lang), [], [say("results.too_many_labels", lang)])]
    return found.tables(lang) if len(found) else []


def _lists(view: Overview, model: Model, room: Room, lang: str) -> dict[str, list[ResultTable]]:
    """The tables of the data's own rows."""
    sample, width = view.sample, model.n_components * (1 + (view.rotation is not None))
    cells = sample.count * (width + len(sample.colourings) + _COLUMNS_BESIDE_SCORES)
    has_room = sample.count <= room.rows and cells <= room.cells
    found = row_results(view, model, has_room) if has_room or room.is_workbook else None
    if found is None or found.scored is None:
        code = "results.too_many_for_workbook" if room.is_workbook else "results.too_many_for_page"
        note = say(code, lang, count=sample.count)
        scores = ResultTable(say("results.scores_sheet", lang), [], [note])
    else:
        scores = score_table(view, model, found.scored, found.groupings, lang)
    flagged = None if found is None else found.outliers
    return {
        "scores": [scores],
        "outliers": [] if flagged is None else [outlier_table(view, flagged, lang)],
        "left_out": [left_out_table(view, found, lang)],
    }
