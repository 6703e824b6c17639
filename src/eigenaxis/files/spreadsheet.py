"""Writing an xlsx workbook.

XlsxWriter makes the workbook, with blank cells where the rows belong. Polars then writes those
rows in bulk, as XlsxWriter's calls, one for each cell, take several times as long.
"""

import io
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

import polars as pl

from eigenaxis.files.atomic import PathLike, Spare
from eigenaxis.files.occupants import seal_workbook

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
_EXCEL_DIGITS = 15
_BATCH_CELLS = 1 << 18
# XML cannot hold these codes, so a sheet spells them out.
_CONTROL = (*range(9), 11, 12, *range(13, 32), 0xFFFE, 0xFFFF)
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {chr(c): f"_x{c:04X}_" for c in _CONTROL}


class Cells(NamedTuple):
    """Consecutive cells of one column. A null or NaN leaves its cell empty."""

    values: pl.Series
    """Numbers, Booleans, or text, which is never taken for a formula."""
    style: int | pl.Series = 0
    """From `Book.style`: one for all the cells, or one for each."""


def is_workbook_name(path: PathLike) -> bool:
    """Whether a path ends with .xlsx."""
    return Path(path).suffix.lower() == ".xlsx"


def spared_by_report(path: PathLike, overwrite: bool) -> Spare:
    """A workbook of results may replace an earlier one of ours, and no other table."""
    if not is_workbook_name(path):
        return Spare.TABLES
    return Spare.NOTHING if overwrite else Spare.FOREIGN_WORKBOOKS


class _Rows(NamedTuple):
    first: int
    columns: Sequence[Cells]
    heights: Sequence[int]
    samples: dict[int, tuple[int, int]]
    """For each style, the row and column of a blank cell that has it."""


class Book:
    """A workbook being made. `layout` is XlsxWriter's, for its sheets, widths and merged cells."""

    def __init__(self) -> None:
        import xlsxwriter

        self._laid_out = io.BytesIO()
        self.layout = xlsxwriter.Workbook(self._laid_out, {"in_memory": True})
        self._formats = [self.layout.add_format()]
        self._rows: dict[Any, list[_Rows]] = {}

    def style(self, **properties: Any) -> int:
        """A number for the XlsxWriter format that has these properties."""
        self._formats.append(self.layout.add_format(properties))
        return len(self._formats) - 1

    def write_rows(
        self, sheet: Any, first: int, columns: Sequence[Cells], heights: Sequence[int] = ()
    ) -> int:
        """Add rows below the earlier ones, and return the next number. Heights are in points."""
        if not (count := len(columns[0].values)):
            return first
        # The corners, so that the sheet knows its size.
        sheet.write_blank(first, 0, None, self._formats[0])
        sheet.write_blank(first + count - 1, len(columns) - 1, None, self._formats[0])
        samples = {}
        for column, (_, style) in enumerate(columns):
            for row, own in enumerate([style] if isinstance(style, int) else style.unique(), first):
                sheet.write_blank(row, column, None, self._formats[own])
                samples[own] = row, column
        self._rows.setdefault(sheet, []).append(_Rows(first, columns, heights, samples))
        return first + count

    def pack(self, path: Path) -> None:
        """Write the file, with the help of another beside it."""
        import zipfile

        self.layout.close()
        sheets = enumerate(self.layout.worksheets(), 1)
        rows = {f"xl/worksheets/sheet{at}.xml": self._rows.get(sheet, []) for at, sheet in sheets}
        # Digits shrink little further at the usual level, which takes three times as long.
        packed = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        with packed, zipfile.ZipFile(self._laid_out) as laid_out:
            for name in laid_out.namelist():
                with (member := path.with_suffix(".xml")).open("wb") as file:
                    xml = laid_out.read(name).decode()
                    file.writelines(map(str.encode, _filled(xml, rows.get(name, []))))
                packed.write(member, name)


@contextmanager
def new_workbook(file: BinaryIO) -> Iterator[Book]:
    """A workbook that goes to `file` at the end, sealed as one of ours."""
    yield (book := Book())
    with TemporaryDirectory(prefix="eigenaxis-") as scratch:
        book.pack(draft := Path(scratch, "draft.xlsx"))
        seal_workbook(draft)
        with draft.open("rb") as packed:
            shutil.copyfileobj(packed, file)


def _filled(xml: str, runs: Sequence[_Rows]) -> Iterator[str]:
    """A sheet's XML, with each run of rows in place of its blanks, which tell its styles' codes."""
    from xlsxwriter.utility import xl_rowcol_to_cell

    codes, done = dict(re.findall(r'<c r="(\w+)" s="(\d+)"', xml)), 0
    for rows in runs:
        start = xml.index(f'<row r="{rows.first + 1}"', done)
        last = xml.index(f'<row r="{rows.first + len(rows.columns[0].values)}"', start)
        yield xml[done:start]
        places = rows.samples.items()
        yield from _as_rows(rows, {s: codes.get(xl_rowcol_to_cell(*at), "0") for s, at in places})
        done = xml.index("</row>", last) + len("</row>")
    yield xml[done:]


def _as_rows(rows: _Rows, codes: dict[int, str]) -> Iterator[str]:
    count, size = len(rows.columns[0].values), max(_BATCH_CELLS // len(rows.columns), 1)
    attributes = (pl.int_range(count, eager=True) + rows.first + 1).cast(pl.String)
    if rows.heights:
        attributes += '" customHeight="1" ht="' + pl.Series(rows.heights).cast(pl.String)
    for start in range(0, count, size):
        some = slice(start, start + size)
        cells = [
            _as_cells(v[some], codes[s] if isinstance(s, int) else s[some].replace_strict(codes))
            for v, s in rows.columns
        ]
        xml = pl.concat_str(pl.format('<row r="{}">', attributes[some]), *cells, pl.lit("</row>"))
        yield pl.select(xml.str.join()).item()


def _as_cells(values: pl.Series, code: str | pl.Series) -> pl.Expr:
    content = _content(pl.lit(values), values.dtype).fill_null("/>")
    return pl.format('<c s="{}"{}', pl.lit(code), content)


def _content(cells: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype == pl.Boolean:
        return pl.format(' t="b"><v>{}</v></c>', cells.cast(pl.Int8))
    if not dtype.is_numeric():
        text = cells.cast(pl.String).str.slice(0, EXCEL_CHARACTERS)
        text = text.str.replace_all("_(x[0-9A-Fa-f]{4}_)", "_x005F_$1").str.replace_many(_ESCAPES)
        return pl.format(' t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>', text)
    number, size = pl.format("><v>{}</v></c>", cells), cells.cast(pl.Float64).abs().fill_nan(None)
    if dtype.is_integer():
        return (
            pl.when(size < 10.0**_EXCEL_DIGITS).then(number).otherwise(_content(cells, pl.String()))
        )
    infinite = pl.lit(' t="e"><v>#DIV/0!</v></c>')
    return pl.when(size.is_finite()).then(number).when(size.is_infinite()).then(infinite)
