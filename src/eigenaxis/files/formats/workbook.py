"""A worksheet, read as the text table that it would be if saved as CSV."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import fastexcel
import numpy as np
import polars as pl

from eigenaxis.errors import EigenaxisError, Phrase, listing
from eigenaxis.files.formats import xlsx
from eigenaxis.files.formats.delimited import Delimited
from eigenaxis.files.parsing.csv_layout import NoTableError
from eigenaxis.files.parsing.text_file import TextFile
from eigenaxis.files.part import Layout, Part
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import Role
from eigenaxis.files.signatures import not_read
from eigenaxis.files.stored import Stored, damaged
from eigenaxis.wording import Note


class SheetText(TextFile):
    """A sheet's cells as CSV in memory."""

    def __init__(self, cells: pl.DataFrame, name: Phrase) -> None:
        self.name, self.encoding = name, "utf-8"
        self._data = cells.write_csv(include_header=False).encode() if cells.width else b""
        self.size = len(self._data)
        self._row_ends = np.empty(0, int)
        if cells.width:
            breaks = pl.sum_horizontal(pl.all().str.count_matches("\r\n|\r|\n"))
            self._row_ends = cells.select(breaks + 1).to_series().cum_sum().to_numpy()

    def blocks(self, size: int, start: int = 0) -> Iterator[bytes]:
        while start < self.size:
            end = self._data.find(b"\n", start + size) + 1 or self.size
            yield self._data[start:end]
            start = end

    def require_unchanged(self) -> None:
        """The cells are in memory."""

    def place(self, line: int) -> Phrase:
        return Phrase("read.row", row=self.row(line), file=self.name)

    def row(self, line: int) -> int:
        """The sheet's row for a line of the text, since a cell may hold several lines."""
        return int(np.searchsorted(self._row_ends, line)) + 1


def open_workbook(stored: Stored, options: ReadOptions) -> Part:
    """The sheet that was asked for, or else the first visible one with a table of numbers."""
    with stored.open() as file:
        content = file.read()
    try:
        try:
            part = _choose_sheet(fastexcel.read_excel(content), stored, options)
        except fastexcel.CalamineError as error:
            if "Unsupported cell error" not in str(error):
                raise
            book = fastexcel.read_excel(xlsx.with_plain_errors(content))
            part = _choose_sheet(book, stored, options)
    except fastexcel.FastExcelError as error:
        raise _unreadable(content, stored.name, error) from error
    part.notes += xlsx.notes_on_sheet(content, part.layout)
    return part


def _unreadable(content: bytes, name: str, error: Exception) -> EigenaxisError:
    """Other programs use the container of .xls, as does any workbook that has a password."""
    if b"HWP Document File" in content:
        return not_read(name, "HWP", "copy")
    if "WordDocument".encode("utf-16-le") in content:
        return not_read(name, "Word", "copy")
    if "EncryptedPackage".encode("utf-16-le") in content or "password" in str(error):
        return EigenaxisError("formats.workbook_password", file=name)
    return damaged(name, "workbook", error)


def _choose_sheet(book: fastexcel.ExcelReader, stored: Stored, options: ReadOptions) -> Part:
    if options.sheet is not None:
        words = _load(book, _find_sheet(book.sheet_names, options.sheet), "string")
        return _open_sheet(book, words, stored, options)
    part, hidden = _first_table(book, stored, options)
    if others := [name for name in book.sheet_names if name not in (part.layout.sheet, *hidden)]:
        part.notes.insert(0, Note("files.sheet", {"sheet": part.layout.sheet, "others": others}))
    if hidden:
        part.notes.append(Note("formats.hidden_sheets", {"sheets": hidden, "count": len(hidden)}))
    return part


def _first_table(
    book: fastexcel.ExcelReader, stored: Stored, options: ReadOptions
) -> tuple[Part, list[str]]:
    """With the hidden sheets that were passed over.

    A cover sheet may have a number or two, so a lone column is taken only as a last resort.
    """
    fallback, hidden = None, []
    for name in book.sheet_names:
        if (words := _load(book, name, "string")).visible != "visible":
            hidden.append(name)
            continue
        try:
            part = _open_sheet(book, words, stored, options)
        except NoTableError:
            continue
        if part.roles.count(Role.NUMBER) > 1 and part.estimated_rows > 1:
            return part, hidden
        if fallback is None and Role.NUMBER in part.roles:
            fallback = part
    if fallback is None:
        code = "formats.only_hidden_sheets" if hidden else "read.no_numeric_sheet"
        raise EigenaxisError(code, file=stored.name, sheets=hidden or book.sheet_names)
    return fallback, hidden


def _find_sheet(names: list[str], wanted: str | int) -> str:
    for name in sorted(names, key=lambda name: name != wanted):
        if isinstance(wanted, str) and name.strip().casefold() == wanted.strip().casefold():
            return name
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise EigenaxisError(
        "read.no_such_sheet", wanted=wanted, count=len(names), sheets=listing(names, most=20)
    )


def _open_sheet(
    book: fastexcel.ExcelReader, words: fastexcel.ExcelSheet, stored: Stored, options: ReadOptions
) -> Part:
    sheet = words.name
    cells = _cells(words.to_polars(), _load(book, sheet, "float").to_polars())
    text = SheetText(cells, Phrase("read.sheet", sheet=sheet, file=stored.name))
    part = Delimited(text, replace(options, separator=",", encoding=None))
    header, first = part.layout.header_line, part.layout.first_data_line
    part.layout = Layout(
        stored.name,
        "workbook",
        sheet=sheet,
        header_line=header and text.row(header),
        first_data_line=first and text.row(first),
    )
    return part


def _load(
    book: fastexcel.ExcelReader, sheet: str, dtype: Literal["string", "float"]
) -> fastexcel.ExcelSheet:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)


def _cells(words: pl.DataFrame, values: pl.DataFrame) -> pl.DataFrame:
    """Every cell as text. The reader rounds numbers when it words them, so they are read apart.

    Booleans are 0 and 1 in a column that has more of them than of numbers.
    """
    columns = []
    for word, value in zip(words, values, strict=True):
        inexact = (word.cast(pl.Float64, strict=False) != value).fill_null(False)
        booleans = word.is_in(["true", "false"]).fill_null(False) & value.is_not_null()
        if 2 * booleans.sum() > value.count():
            inexact |= booleans
        exact = value.cast(pl.String).zip_with(inexact, word)
        columns.append(exact.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))
    return pl.DataFrame(columns)
