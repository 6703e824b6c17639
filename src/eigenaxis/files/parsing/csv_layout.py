"""Working out a text table's layout from its first lines."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress, takewhile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.aggregates.names import is_aggregate_name
from eigenaxis.files.cells import (
    FLAG,
    FOOTNOTE_MARK,
    SIGNS,
    are_missing,
    are_numeric,
    as_labels,
    choose_spelling,
    narrowed,
)
from eigenaxis.files.parsing import records
from eigenaxis.files.parsing.cell_grid import CellGrid
from eigenaxis.files.parsing.heading import find_heading
from eigenaxis.files.parsing.text_file import TextFile
from eigenaxis.files.read_options import WHITESPACE, ReadOptions
from eigenaxis.files.roles import (
    Role,
    are_group_codes,
    counts_rows,
    may_hold_labels,
    role_of_whole_numbers,
    unique_names,
)
from eigenaxis.wording import Note

_HEAD_BYTES = 1 << 17
_MIN_LINES, _ENOUGH_LINES = 16, 200
_MAX_HEAD_BYTES, _MAX_METADATA_BYTES = 2 << 20, 64 << 20
_METADATA = re.compile(r'"?[#!^]|[\s,;]*$')
# An id may be written 11010.0, as pandas does where one is missing, or 11,010.
_DRESSING = re.compile(r"[.,]00?$|(?<!^0)[, ](?=\d{3}\b)")
# A sheet holds 2023.10 as 2023.1.
_MONTH = r"^(?:19|20)\d\d\.(?:0[1-9]|1[0-2]?)\b"
# A header or its units may be written as a comment.
_MAX_COMMENTED_HEADING = 4


class NoTableError(EigenaxisError):
    """There are no rows of data to read."""


class CsvLayout:
    """What the head of a file shows: its separator, heading, spelling and kinds of column."""

    def __init__(self, text: TextFile, options: ReadOptions) -> None:
        self._options = options
        lines, self.complete = _head(text, options.skip_rows or 0)
        sizes = np.cumsum([0, *(len(line.encode()) for line in lines)])
        if lines and lines[0].startswith("\ufeff"):
            lines[0], sizes[0] = lines[0][1:], len(codecs.BOM_UTF8)
        marked = list(takewhile(_METADATA.match, lines)) if options.skip_rows is None else []
        marked = marked if len(marked) < len(lines) else []  # Rows may be named so, as colours are.
        metadata = _without_heading(marked)
        self.separator, found = self._split(lines, len(metadata), len(marked), text)
        grid = CellGrid(found, options)
        self.heading = heading = find_heading(grid, self.separator, options, text.place)
        self.rows = found[heading.first :]
        if not self.rows:
            raise NoTableError("read.no_rows", file=text.name)
        self.header_line = found[heading.header[0]].line + 1 if heading.header else None
        self.start = int(sizes[self.rows[0].line])
        self.bytes_per_row = (sizes[self.rows[-1].end] - self.start) / len(self.rows)
        self.width = len(heading.names)
        self._take_sample(grid)
        given = as_labels(pl.Series(heading.names)).fill_null("").to_list()
        self.roles = [self._role(position, name) for position, name in enumerate(given)]
        if heading.header and not given[0] and self.roles[0] is not Role.NUMBER:
            given[0] = "" if self.roles[0] is Role.EMPTY or "row" in given else "row"
        self.names, renamed = unique_names(given)
        self.label_rows = self._label_rows(grid, metadata)
        self.notes = self._heading_notes(found, metadata, renamed)
        self._study_numbers(text.name)

    def _split(
        self, lines: list[str], start: int, unmarked: int, text: TextFile
    ) -> tuple[str, list[records.Record]]:
        start = self._options.skip_rows or start
        declared = re.fullmatch(r'"?sep=([ -~\t])"?[,;\t]*[\r\n]*', "".join(lines[:1]), re.I)
        start = max(start, 1 if declared else 0)
        separator = self._options.separator or (declared and declared[1])
        separator = separator or records.choose_separator(lines, max(start, unmarked))
        found: list[records.Record] = []
        try:
            found.extend(records.split(lines, separator, start))
        except records.LineError as error:
            # The head may end within a quoted cell. A real fault is met again in the body.
            if self.complete or len(found) < 2:
                raise error.at(text.place(error.line + 1)) from None
        if not found:
            raise NoTableError(
                "read.empty_below" if start else "read.empty", file=text.name, line=start
            )
        return separator, found

    def _take_sample(self, grid: CellGrid) -> None:
        """Keep the rows that show what columns hold: not footnotes, totals or broken rows."""
        rows = [at for at in range(self.heading.first, len(grid.records)) if grid.spans(at)]
        if self.complete:
            footer = len(grid.records) - (self._options.skip_footer or 0)
            footer -= records.legend_length(grid.records[:footer], self.width)
            rows = [at for at in rows if at < footer] or rows
            while rows[1:] and records.is_footnote(grid.records[rows[-1]].cells, self.width, True):
                rows.pop()
        ends = {at for at in rows[:1] + rows[-1:] if is_aggregate_name(grid.records[at].cells[0])}
        rows = [at for at in rows if at not in ends] or rows
        index = np.array(rows, dtype=np.intp)[:, None] * grid.fields + np.arange(self.width)
        self.cells = grid.cells.gather(index.ravel())
        self.suffixed = grid.suffixed[: self.width]
        self._rows = [grid.records[at].cells for at in rows]
        self._numbers: NDArray[np.bool_] = grid.numbers[rows, : self.width]
        self._words = grid.words[rows, : self.width]
        self._whole = self._always("^[0-9]+$")
        self._months = self._always(_MONTH) & (self._numbers.sum(axis=0) > 3)
        self._flagged = self._always(FLAG)
        self._coded = self._matching("^0[0-9]|^[0-9]{8}$").sum(axis=0) > 0
        self._counts = list(zip(self._numbers.sum(axis=0), self._words.sum(axis=0), strict=True))

    def _role(self, position: int, name: str) -> Role:
        numbers, words = self._counts[position]
        if position == 0 and self.heading.one_short:
            return Role.TEXT if words else Role.COUNTER
        role = role_by_count(numbers, words)
        if role is not Role.NUMBER:
            return role
        if not self._whole[position]:
            return self._role_of_other_numbers(position, name)
        if words:
            cells = self._cells_of(position, self._numbers | self._words)
            if are_group_codes(name, [cell for cell in cells if not is_aggregate_name(cell)]):
                return Role.GROUP
        # Gathering every column's cells would be half the cost of opening a wide table of counts.
        if position and not (self._coded[position] or (name and may_hold_labels(name))):
            return role
        cells = self._cells_of(position, self._numbers)
        if name or (position == 0 and self.heading.header):
            return role_of_whole_numbers(name, cells)
        # With no name to go by, only a first column that counts from the start is no measurement.
        enough = len(cells) > 4 and self.width > 2
        if position == 0 and enough and cells[0] in ("0", "1") and counts_rows(cells):
            return Role.COUNTER
        return role_of_whole_numbers("unnamed", cells)

    def _role_of_other_numbers(self, position: int, name: str) -> Role:
        if self._flagged[position]:
            return Role.TEXT  # Such as 7 d and 14 d.
        if self._months[position]:
            return Role.CODE
        if name and may_hold_labels(name):
            digits = [_DRESSING.sub("", cell) for cell in self._cells_of(position, self._numbers)]
            if all(map(str.isdigit, digits)):
                return role_of_whole_numbers(name, digits)
        return Role.NUMBER

    def _cells_of(self, position: int, kind: NDArray[np.bool_]) -> list[str]:
        return [row[position] for row in compress(self._rows, kind[:, position])]

    def _label_rows(self, grid: CellGrid, metadata: list[str]) -> list[list[str]]:
        """The rows of the heading or its metadata that sort the columns into classes."""
        rows = [grid.records[at].cells for at in self.heading.others]
        with suppress(records.LineError):
            rows += [record.cells for record in records.split(metadata, self.separator)]
        rows = [row[: self.width] for row in rows if len(row) >= self.width]
        return [row for row in rows if len(set(compress(row, grid.numeric))) > 1]

    def _study_numbers(self, name: str | Phrase) -> None:
        numeric = np.array([role is Role.NUMBER for role in self.roles])
        chosen = {label.casefold() for label in self._options.labels}
        numeric &= [column.casefold() not in chosen for column in self.names]
        numbers = self.cells.filter((self._numbers & numeric).ravel())
        self.spelling = choose_spelling(numbers, self.separator, self._options, name)
        grouped = numbers.str.extract(f"[0-9]([{self.spelling.grouping or 'x'}])[0-9]").drop_nulls()
        self.thousands: str | None = grouped[0] if len(grouped) else None
        absent = ~self._numbers & ~self._words & numeric
        markers = self.cells.filter(absent.ravel())
        self.markers = markers.filter(markers != "").unique(maintain_order=True).to_list()
        marked = {
            "signs": self._matching(SIGNS).any(axis=0) & numeric,
            "footnote_marks": self._matching(FOOTNOTE_MARK).any(axis=0) & numeric,
            "suffixes": self.suffixed & numeric,
        }
        percents = self._matching("%").sum(axis=0)
        self.percent = 2 * percents > self._numbers.sum(axis=0)
        self.plain = not (np.any(list(marked.values())) or self.thousands or len(self.markers) > 1)
        values = self.spelling.parse(self.cells)[0].reshape(-1, self.width)
        largest = np.fmax.reduce(np.abs(values), initial=0)
        self.huge = (largest >= 2**53) & (largest < 2**63)
        if self.huge.any():
            self.huge &= self._always("^[-+]?[0-9]+$")
        self.notes += self._spelling_notes(marked, numbers)

    def _matching(self, pattern: str) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = (
            self.cells.str.contains(pattern).to_numpy().reshape(-1, self.width)
        )
        return found & self._numbers

    def _always(self, pattern: str) -> NDArray[np.bool_]:
        """The columns whose every number matches."""
        return np.asarray((self._matching(pattern) == self._numbers).all(axis=0))

    def _heading_notes(
        self, found: Sequence[records.Record], metadata: list[str], renamed: list[str]
    ) -> list[Note]:
        header, first, options = self.heading.header, self.heading.first, self._options
        top = min(header, default=first)
        skipped = [at for at in range(first) if at not in header]
        if options.transpose:
            skipped = [at for at in skipped if found[at].cells[: self.width] not in self.label_rows]
        titles = [[line] for line in metadata if line.strip("\r\n\t ,;")]
        titles += [found[at].cells for at in skipped if at < top]
        below = [found[at].cells for at in skipped if at > top]
        notes = [
            Note(f"files.{code}", {"count": len(rows), "text": excerpt(rows[0])})
            for code, rows in (("titles", titles), ("units", below))
            if rows
        ]
        if not header:
            notes.append(Note("files.no_header"))
        elif len(header) > 1:
            notes.append(
                Note(
                    "files.joined_header", {"count": len(header), "text": max(self.names, key=len)}
                )
            )
        elif records.has_number(found[top].cells[-1:]) and options.header is None:
            notes.append(Note("files.numeric_header", {"text": excerpt(found[top].cells)}))
        if self.heading.one_short:
            notes.append(Note("files.one_short"))
        if renamed:
            notes.append(Note("files.renamed", {"columns": renamed}))
        return notes

    def _spelling_notes(
        self, marked: dict[str, NDArray[np.bool_]], numbers: pl.Series
    ) -> list[Note]:
        options, notes = self._options, []
        if self.separator != "," and self.width > 1 and options.separator is None:
            blank = {"\t": "tabs", " ": "spaces", WHITESPACE: "spaces"}.get(self.separator)
            notes.append(Note(f"files.{blank or 'separator'}", {"mark": self.separator}))
        if self.spelling.decimal == "," and numbers.str.contains(",").any() and not options.decimal:
            notes.append(Note("files.decimal_comma"))
        if self.thousands and options.thousands is None:
            notes.append(Note("files.thousands", {"mark": self.thousands}))
        for code, chosen in marked.items():
            if columns := list(compress(self.names, chosen)):
                notes.append(Note(f"files.{code}", {"columns": columns}))
        if self.markers:
            notes.append(Note("files.markers", {"markers": [f"'{m}'" for m in self.markers]}))
        return notes


def role_by_count(numbers: int, words: int) -> Role:
    """A column is numeric if half its cells are; the others are then errors, not text."""
    if numbers >= words:
        return Role.NUMBER if numbers else Role.EMPTY
    return Role.MIXED if numbers else Role.TEXT


def role_of_cells(cells: pl.Series, markers: Sequence[str]) -> Role:
    """The role of a column of stripped cells."""
    numbers = are_numeric(narrowed(cells))
    return role_by_count(int(numbers.sum()), int((~numbers & ~are_missing(cells, markers)).sum()))


def excerpt(cells: Sequence[str]) -> str:
    """The start of a row, to recognise it by."""
    text = " ".join(", ".join(cell for cell in cells[:20] if cell).split())
    return text if len(text) <= 50 else text[:49] + "…"


def _without_heading(marked: list[str]) -> list[str]:
    """Lines of metadata, but for the last comments, which may name the columns."""
    filled = [at for at, line in enumerate(marked) if line.strip("\r\n\t ,;")]
    comments = list(takewhile(lambda at: "#" in marked[at][:2], reversed(filled)))
    return marked[: min(comments[:_MAX_COMMENTED_HEADING], default=len(marked))]


def _head(text: TextFile, skipped: int) -> tuple[list[str], bool]:
    """The first lines, and whether they are all there is."""
    head, count, complete = bytearray(), -skipped, True
    for block in text.blocks(_HEAD_BYTES):
        if count >= (_MIN_LINES if len(head) > _MAX_HEAD_BYTES else _ENOUGH_LINES):
            complete = False
            break
        head += block
        count += block.count(b"\n") - block.count(b"\n\n")
        if len(head) < _MAX_METADATA_BYTES:
            count -= block.count(b"\n#") + block.count(b"\n!")
    if b"\0" in head:
        place = text.place(head.count(b"\n", 0, head.index(0)) + 1)
        raise EigenaxisError("read.nul_byte", place=place)
    try:
        return records.lines_of(head.decode()), complete
    except UnicodeDecodeError as error:
        place = text.place(head.count(b"\n", 0, error.start) + 1)
        raise EigenaxisError("read.undecodable", place=place, encoding=text.encoding) from None
