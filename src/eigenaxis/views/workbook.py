"""The report as a workbook: a sheet for each of its tables."""

import io
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import polars as pl

from eigenaxis.analysis.report.overview import Overview
from eigenaxis.display import WEAK_LOADING, ResultTable, TableColumn
from eigenaxis.files.atomic import PathLike, replacing
from eigenaxis.files.spreadsheet import (
    EXCEL_ROWS,
    Book,
    Cells,
    new_workbook,
    spared_by_report,
)
from eigenaxis.views.charts.points import Points
from eigenaxis.views.findings import contents, findings
from eigenaxis.views.report_tables import Room, Sheet, largest_size, result_sheets
from eigenaxis.wording import format_share, say

# Ten rows are left for headings and notes.
_ROOM = Room(EXCEL_ROWS - 10, components=256, cells=20_000_000, is_workbook=True)
_NUMBER_FORMATS = {
    "text": "General",
    "count": "General",
    "number": "0.000E+00",
    "decimal": "#,##0.000",
    "loading": "0.000",
    "share": "0.0%",
    "p": '[<0.001]"<0.001";0.000',
}
_HEADING = {"bold": True, "bg_color": "#EEF2F6", "valign": "bottom"}
_TEXT = {"align": "left", "indent": 1}
_GREY = "#8A8A8A"
# In characters.
_MIN_WIDTH, _MAX_WIDTH, _MIN_TABLE_WIDTH = 9, 100, 70
_MEASURED_ROWS = 200
_LINE_POINTS = 15


@dataclass(frozen=True, repr=False)
class Workbook:
    """A workbook that `report` made.

    Attributes:
        xlsx: The whole file.
        contents: One line on what it holds of each row.
        inputs: The files that it was made from, which `save` refuses to overwrite.
    """

    xlsx: bytes
    contents: str
    inputs: tuple[PathLike, ...] = ()

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the file whole or not at all.

        Raises:
            EigenaxisError: If the path cannot be written to or is an input; or, without
                `overwrite`, if it is a workbook that was made or changed elsewhere.
        """
        with replacing(path, self.inputs, spared_by_report(path, overwrite)) as file:
            file.write(self.xlsx)

    def __repr__(self) -> str:
        return say("display.workbook", size=len(self.xlsx))


def workbook(view: Overview, title: str, lang: str, inputs: tuple[PathLike, ...]) -> Workbook:
    """Numbers keep their full precision, and only their format rounds them."""
    points = Points(view.sample, lang)
    held = contents(points, is_workbook=True)
    said = {one.heading: [*one.sentences, *one.details] for one in findings(view, points)}
    said[say("results.contents_heading", lang)] = [held]
    lines = [(None if at else key, text) for key in said for at, text in enumerate(said[key])]
    table = ResultTable(
        title, [TableColumn("", cells, "text") for cells in zip(*lines, strict=True)]
    )
    first = Sheet("findings", say("results.findings_sheet", lang), table)
    with new_workbook(file := io.BytesIO()) as book:
        for sheet in (first, *result_sheets(view, _ROOM, lang)):
            _SheetWriter(book, sheet).write()
    return Workbook(file.getvalue(), held, inputs)


class _SheetWriter:
    """Writes a title, a table and its notes. A list has no title, so that programs can read it."""

    def __init__(self, book: Book, sheet: Sheet) -> None:
        self.book, self.sheet, self.page = book, sheet, book.layout.add_worksheet(sheet.name)
        self.style = cache(book.style)
        self.widths, self.row = _column_widths(sheet.table), 0

    def write(self) -> None:
        page, table = self.page, self.sheet.table
        for at, width in enumerate(self.widths):
            page.set_column(at, at, width)
        page.set_paper(9)  # A4
        page.fit_to_pages(1, 0)
        if not self.sheet.is_list:
            page.hide_gridlines(2)
            self._line([(table.title, self.style(bold=True, font_size=13))])
        if any(column.heading for column in table.columns):
            self._table(table)
        elif table.columns:
            self._prose(*(pl.Series(column.cells) for column in table.columns))
        for note in table.notes:
            self._note(note)

    def _table(self, table: ResultTable) -> None:
        self._headings(table)
        self.page.freeze_panes(self.row, int(self.widths[0] < _MAX_WIDTH / 2))
        self.page.repeat_rows(0, self.row - 1)
        if self.sheet.is_list:
            last = self.row - 1 + table.n_rows
            self.page.autofilter(self.row - 1, 0, last, len(table.columns) - 1)
        columns = list(map(self._cells, table.columns))
        self.row = self.book.write_rows(self.page, self.row, columns, _heights(columns))
        self.row += self.sheet.is_list  # So that sorting the list leaves its notes alone.

    def _prose(self, topics: pl.Series, sentences: pl.Series) -> None:
        style = partial(self.style, valign="top", text_wrap=True)
        cells = [Cells(topics, style(bold=True)), Cells(sentences, style())]
        heights = [_height(text, self.widths[1]) for text in sentences]
        self.row = self.book.write_rows(self.page, self.row, cells, heights)

    def _headings(self, table: ResultTable) -> None:
        if table.groups:
            upper = self.style(**_HEADING, align="center_across", top=1)
            spans = ([name or " ", *[None] * (span - 1)] for name, span in table.groups)
            self._line([(name, upper) for span in spans for name in span])
        style = partial(self.style, **_HEADING, top=int(not table.groups), bottom=1)
        # A filter's button covers the right end of its heading.
        left, right = style(**_TEXT), style(align="right", indent=2 * self.sheet.is_list)
        self._line([(c.heading, left if c.kind == "text" else right) for c in table.columns])

    def _line(self, texts: Sequence[tuple[str | None, int]]) -> None:
        cells = [Cells(pl.Series([text], dtype=pl.String), style) for text, style in texts]
        self.row = self.book.write_rows(self.page, self.row, cells, _heights(cells))

    def _note(self, text: str) -> None:
        ends = np.cumsum(self.widths)
        last = min(int(np.searchsorted(ends, _MAX_WIDTH)), len(ends) - 1)
        style = self.book.layout.add_format(
            {"text_wrap": True, "valign": "top", "font_color": "#566170"}
        )
        self.page.set_row(self.row, _height(text, ends[last]))
        if last:
            self.page.merge_range(self.row, 0, self.row, last, "", style)
        self.page.write_string(self.row, 0, text, style)
        self.row += 1

    def _cells(self, column: TableColumn) -> Cells:
        values = column.cells
        if not isinstance(values, pl.Series):
            is_array = isinstance(values, np.ndarray) and values.dtype != object
            values = pl.Series(np.asarray(values) if is_array else list(values), strict=False)
        if column.kind == "text" or not values.dtype.is_numeric():
            return Cells(values, self.style(**_TEXT, text_wrap=bool(_heights([Cells(values)]))))
        style = partial(self.style, num_format=_NUMBER_FORMATS[column.kind])
        if column.kind == "loading":
            is_weak = (values.abs() < WEAK_LOADING).fill_null(False).to_numpy()
            return Cells(values, pl.Series(np.where(is_weak, style(font_color=_GREY), style())))
        if column.kind == "share":
            # "<0.1%" and ">99.9%" are formats too, so that the cell stays a number.
            shown = [format_share(share or 0) for share in values]
            styles = [style(num_format=f'"{s}"') if s[0] in "<>" else style() for s in shown]
            return Cells(values, pl.Series(styles))
        return Cells(values, style())


def _column_widths(table: ResultTable) -> list[int]:
    """Wide enough for the cells, the upper headings, and the title and notes across them all."""
    groups = table.groups or [("", len(table.columns))]
    shares = [math.ceil(_width(name) / span) + 1 for name, span in groups for _ in range(span)]
    pairs = zip(table.columns, shares, strict=True)
    needed = [max(_MIN_WIDTH, _width_of(column), share) for column, share in pairs] or [_MAX_WIDTH]
    return [round(width * max(_MIN_TABLE_WIDTH / sum(needed), 1)) for width in needed]


def _width_of(column: TableColumn) -> int:
    if column.kind == "text":
        step = len(column.cells) // _MEASURED_ROWS + 1
        widest = max(map(_width, map(column.shown, range(0, len(column.cells), step))), default=0)
    else:
        widest = len("-1.000E+00" if column.kind == "number" else f"-{largest_size(column):,.3f}")
    return min(max(widest + 3, _width(column.heading) + 5), _MAX_WIDTH)


def _heights(columns: Sequence[Cells]) -> list[int]:
    """Of the rows, if a name has a line break and so would overprint its neighbour."""
    breaks = [v.str.count_matches("\n").fill_null(0) for v, _ in columns if v.dtype == pl.String]
    if not any(counts.sum() for counts in breaks):
        return []
    return [_LINE_POINTS * (1 + int(most)) for most in np.max(breaks, axis=0)]


def _height(text: str, width: int) -> int:
    """Of wrapped text, since not every program makes a row grow to fit."""
    return _LINE_POINTS * math.ceil(_width(text) / width) + 3


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
