"""The table of the columns and rows that were not analysed, each with the reason."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from eigenaxis.analysis.report.overview import Overview
from eigenaxis.analysis.report.row_results import RowResults
from eigenaxis.display import ResultTable, TableColumn
from eigenaxis.views.findings import shared_notes
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import phrases, say

_TOTALS = ("files.first_total", "files.last_total", "files.totals")
_NAMED_ROWS = dict.fromkeys(_TOTALS, "total") | {"files.excluded_rows": "excluded"}
_SKIPPED_ROWS = {"files.titles", "files.units", "files.footnotes", *_NAMED_ROWS}
_UNFITTED_ROWS = {"fit.rows_dropped", "outliers.left_out"}


class _Entry(NamedTuple):
    kind: str
    name: Any
    number: int | None
    reason: str


def left_out_table(view: Overview, found: RowResults | None, lang: str) -> ResultTable:
    """Without `found`, the rows that the fit left out are only counted."""
    title = say("results.left_out_sheet", lang)
    entries = [*_columns(view, lang), *_from_notes(view, found is None, lang)]
    notes = []
    if found is not None:
        entries += _rows(found, lang)
        counts = {"count": len(found.left_out), "total": found.n_left_out}
        notes = say_if(found.n_left_out > len(found.left_out), "results.first_rows", lang, **counts)
    entries += _set_aside(view, {entry.name for entry in entries if entry.kind == "column"}, lang)
    if not entries:
        return ResultTable(title, [], [say("results.none_left_out", lang)])
    kinds, names, numbers, reasons = zip(*entries, strict=True)
    worded = {kind: say(f"results.{kind}", lang) for kind in set(kinds)}
    columns = {
        "what": [worded[kind] for kind in kinds],
        "name": [None if name is None else str(name) for name in names],
        "row_number": numbers,
        "reason": reasons,
    }
    shown = [
        TableColumn(say(f"results.{key}", lang), cells, "text")
        for key, cells in columns.items()
        if any(cell is not None for cell in cells)
    ]
    return ResultTable(title, shown, notes)


def _columns(view: Overview, lang: str) -> Iterator[_Entry]:
    """A note tells why it leaves columns out if there is a phrase ``why_`` for its code."""
    reasons = dict.fromkeys(view.sample.unused, say("results.why_unused", lang))
    for note in shared_notes(view):
        if (name := f"why_{note.code.partition('.')[2]}") in phrases("results"):
            reasons |= dict.fromkeys(note.parameters["columns"], say(f"results.{name}", lang))
    return (_Entry("column", name, None, reason) for name, reason in reasons.items())


def _set_aside(view: Overview, told: set[str], lang: str) -> Iterator[_Entry]:
    """These may be thousands, so they come last."""
    names, fitted = view.model.column_names, view.model.preprocessing
    top = set(range(len(names)) if fitted.top_columns is None else fitted.top_columns)
    not_top, weightless = say("results.why_not_top", lang), say("results.why_weightless", lang)
    for at in np.flatnonzero(~fitted.is_analysed):
        if names[at] not in told:
            yield _Entry("column", names[at], None, weightless if at in top else not_top)


def _from_notes(view: Overview, counts_rows: bool, lang: str) -> Iterator[_Entry]:
    """Where the names cannot be given, the note's own sentence stands for them all."""
    for note in shared_notes(view):
        names = note.parameters.get("rows", "")
        has_names = isinstance(names, list) and len(names) == note.parameters.get("count")
        if note.code in _NAMED_ROWS and has_names:
            reason = say(f"results.row_{_NAMED_ROWS[note.code]}", lang)
            yield from (_Entry("row", name, None, reason) for name in names)
        elif note.code in _SKIPPED_ROWS or (counts_rows and note.code in _UNFITTED_ROWS):
            yield _Entry("row", None, None, note.text(lang))
        elif note.code == "report.withheld":
            yield _Entry("column", None, None, note.text(lang))


def _rows(found: RowResults, lang: str) -> Iterator[_Entry]:
    for number, name, reason, columns in found.left_out.iter_rows():
        yield _Entry("row", name, number, say(f"results.row_{reason}", lang, columns=columns))
