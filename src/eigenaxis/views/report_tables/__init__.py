"""The tables of results, which the page and the workbook share."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np

from eigenaxis.analysis.interpreting.loading_table import (
    eigenvalue_table,
    grouped_order,
    ordered_table,
)
from eigenaxis.analysis.loadings import loadings_of
from eigenaxis.analysis.report.overview import Overview
from eigenaxis.analysis.report.row_results import row_results
from eigenaxis.display import ResultTable, TableColumn
from eigenaxis.errors import EigenaxisError
from eigenaxis.model import Model
from eigenaxis.names import component_names
from eigenaxis.views.phrasing import say_if
from eigenaxis.views.report_tables.left_out import left_out_table
from eigenaxis.views.report_tables.method import method_table
from eigenaxis.views.report_tables.rows import outlier_table, score_table
from eigenaxis.wording import say

_Keyed: TypeAlias = Iterator[tuple[str, ResultTable]]
# Such as names, numbers and ranks.
_OTHER_COLUMNS = 3
# Outside this range, three decimals would show nothing of a column, or too much.
_FIXED_POINT_RANGE = (0.01, 1e12)


class Sheet(NamedTuple):
    """A table under a short name: a sheet of the workbook, or a fold of the page."""

    key: str
    name: str
    table: ResultTable

    @property
    def is_list(self) -> bool:
        """Whether it lists the data's own rows, to be sorted and filtered."""
        return self.key in ("scores", "outliers", "left_out") and bool(self.table.columns)


class Room(NamedTuple):
    """How large a table may be."""

    rows: int
    components: int
    cells: int
    is_workbook: bool = False
    """A workbook lists the outliers and the rows left out even where the scores do not fit."""

    def rows_for(self, n_columns: int) -> int:
        """How many rows fit."""
        return min(self.rows, self.cells // max(n_columns, 1))


def result_sheets(view: Overview, room: Room, lang: str) -> list[Sheet]:
    """Those that this model and these rows have something for, in reading order."""
    model = view.model.truncate(min(view.n_kept, room.components))
    of_columns = (
        *_loadings(view, model, room, lang),
        *_intervals(view, model, lang),
        *_adequacy(view, lang),
    )
    keyed = (
        ("eigenvalues", _eigenvalues(view, lang)),
        *((key, _analysed_only(table, model, lang)) for key, table in of_columns),
        *_labels(view, lang),
        *_lists(view, model, room, lang),
        ("method", method_table(view, lang)),
    )
    sheets = []
    for key, whole in keyed:
        table = _with_labels(_cut(whole, room, lang), view, lang)
        table = table._replace(columns=list(map(_to_three_decimals, table.columns)))
        sheets.append(Sheet(key, say(f"results.{key}_sheet", lang), table))
    return sheets


def largest_size(column: TableColumn) -> float:
    """Of a column's finite numbers; 0 if it has none."""
    sizes = np.abs(np.asarray(column.cells, float))
    return float(sizes.max(initial=0, where=np.isfinite(sizes)))


def _to_three_decimals(column: TableColumn) -> TableColumn:
    low, high = _FIXED_POINT_RANGE
    suits = column.kind == "number" and low <= (largest_size(column) or low) < high
    return column._replace(kind="decimal") if suits else column


def _eigenvalues(view: Overview, lang: str) -> ResultTable:
    model, rotation = view.extended, view.rotation
    table = eigenvalue_table(model, lang, None if rotation is None else rotation.variances)
    notes = [say("results.kept", lang, count=view.n_kept)]
    notes += say_if(rotation and rotation.is_oblique, "survey.shared_variance", lang)
    notes += say_if(model.spectrum is None, "results.leading_only", lang, count=table.n_rows)
    return table._replace(notes=notes)


def _loadings(view: Overview, model: Model, room: Room, lang: str) -> _Keyed:
    """Where the columns do not all fit, each component keeps its strongest."""
    count, loadings = model.n_components, loadings_of(model)
    most = room.rows_for(count + _OTHER_COLUMNS)
    most_each = max(most // count, 1) if np.count_nonzero(model.std) > most else None
    order, title = grouped_order(loadings, model, most_each), say("survey.loadings", lang)
    tables = {
        "loadings": ordered_table(title, model, loadings, component_names(count), order, lang)
    }
    notes = [say("results.dimmed", lang)]
    if count < view.n_kept:
        notes.append(say("results.first_components", lang, count=count, total=view.n_kept))
    elif (rotation := view.rotation) is not None:
        keys = ("pattern", "structure", "between") if rotation.is_oblique else ("rotated",)
        tables |= zip(keys, rotation.loading_tables(lang, most_each), strict=True)
    for key, table in tables.items():
        yield key, table if key == "between" else table._replace(notes=[*notes, *table.notes])


def _intervals(view: Overview, model: Model, lang: str) -> _Keyed:
    if view.refits is not None and (intervals := view.refits.intervals(model.n_components)):
        eigenvalues, loadings = intervals.tables(lang, max_components=None)
        notes = [*say_if(view.rotation, "results.before_rotation", lang), *eigenvalues.notes]
        yield "eigenvalue_intervals", eigenvalues._replace(notes=notes)
        order = grouped_order(loadings_of(model), model)
        columns = [c._replace(cells=np.asarray(c.cells)[order]) for c in loadings.columns]
        is_rescaled = not model.preprocessing.has_unit_variances
        notes = [*say_if(is_rescaled, "results.own_units", lang), *notes]
        yield "loading_intervals", loadings._replace(columns=columns, notes=notes)


def _adequacy(view: Overview, lang: str) -> _Keyed:
    try:
        tables = [] if view.refits is None else view.refits.adequacy().tables(lang)
    except EigenaxisError as error:
        tables = [ResultTable(say("survey.adequacy", lang), [], [error.text(lang)])]
    if filled := view.model.filled_share:
        note = say("results.kmo_of_filled", lang, share=filled)
        tables = [t._replace(notes=[*t.notes, note]) if t.columns else t for t in tables]
    return zip(("adequacy", "kmo"), tables, strict=False)


def _labels(view: Overview, lang: str) -> _Keyed:
    if (found := view.associations) is None:
        note = say("results.too_many_labels", lang)
        yield "labels", ResultTable(say("labels.title", lang), [], [note])
    elif len(found):
        yield "labels", found.tables(lang)[0]


def _lists(view: Overview, model: Model, room: Room, lang: str) -> _Keyed:
    """The tables of the data's own rows. A page holds none besides those that it draws."""
    sample, width = view.sample, model.n_components * (1 + (view.rotation is not None))
    has_room = sample.count <= room.rows_for(width + len(sample.colourings) + _OTHER_COLUMNS)
    has_room &= room.is_workbook or sample.count == len(sample.numbers)
    found = row_results(view, model, has_room) if has_room or room.is_workbook else None
    if found is None or found.scored is None:
        code = "results.too_many_for_workbook" if room.is_workbook else "results.too_many_for_page"
        note = say(code, lang, count=sample.count)
        yield "scores", ResultTable(say("results.scores_sheet", lang), [], [note])
    else:
        yield "scores", score_table(view, model, found.scored, found.groupings, lang)
    if found is not None and found.outliers is not None:
        yield "outliers", outlier_table(view, found.outliers, lang)
    yield "left_out", left_out_table(view, found, lang)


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
    labels, heading = view.variable_labels, say("display.label", lang)
    if not (labels and _lists_columns(table, lang)) or table.columns[1].heading == heading:
        return table
    names, *others = table.columns
    described = TableColumn(heading, list(map(labels.get, names.cells)), "text")
    return table._replace(columns=[names, described, *others]) if any(described.cells) else table


def _cut(table: ResultTable, room: Room, lang: str) -> ResultTable:
    if table.n_rows <= (most := room.rows_for(len(table.columns))):
        return table
    columns = [column._replace(cells=column.cells[:most]) for column in table.columns]
    note = say("results.first_rows", lang, count=most, total=table.n_rows)
    return table._replace(columns=columns, notes=[*table.notes, note])
