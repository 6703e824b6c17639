"""Parsing a block of whole records into typed columns.

Three ways give the same result. Polars' typed parser takes clean blocks. Where it objects, or
might be wrong without objecting, the cells are cut out as text and read by their spelling. Where
even the rows are irregular, Python's csv module cuts them, and names the line at fault.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.files.cells import as_labels, narrowed, with_exponents
from eigenaxis.files.parsing import records
from eigenaxis.files.parsing.csv_layout import CsvLayout, excerpt
from eigenaxis.files.parsing.records import NEWLINE, LineError
from eigenaxis.files.part import Numbers, frame_of, named_by_slot, slots, without_nan
from eigenaxis.files.read_options import WHITESPACE
from eigenaxis.files.roles import Role

# Beyond this, the typed parser's cost for each column outweighs its speed within one.
MAX_NARROW_COLUMNS = 2000


class Parsed(NamedTuple):
    """One block's label columns, and its numbers as a matrix or a frame, whichever was cheaper.

    Attributes:
        glimpses: More columns of text, untrimmed.
        faults: The row, column, text and error code of each cell that could not be read.
    """

    labels: list[pl.Series]
    numbers: Numbers
    n_rows: int
    glimpses: list[pl.Series]
    faults: pl.DataFrame | None = None

    def as_frame(self) -> pl.DataFrame:
        """The labels and then the numbers, named by slot."""
        if not isinstance(self.numbers, pl.DataFrame):
            return frame_of(self.labels, self.numbers)
        if not self.labels:
            return self.numbers
        return named_by_slot([*self.labels, *self.numbers], self.n_rows)


class BlockParser:
    """Reads some columns of a file. `trusted` ones may mix 5% or 5K with 5."""

    def __init__(
        self,
        layout: CsvLayout,
        labels: Sequence[int],
        numbers: Sequence[int],
        trusted: Sequence[int] = (),
        glimpsed: Sequence[int] = (),
    ) -> None:
        self._layout = layout
        self._labels, self._numbers = list(labels), list(numbers)
        self._glimpsed = [at for at in glimpsed if at not in self._numbers]
        self._checked = ~np.isin(self._numbers, trusted)
        # A few new rows may be too few to show that 5K is an amount.
        unmeasured = np.array([layout.roles[at] is not Role.NUMBER for at in numbers], bool)
        self._suffixed = layout.suffixed[self._numbers] | ~self._checked | unmeasured
        self._fields = layout.heading.fields
        self._separator = " " if layout.separator == WHITESPACE else layout.separator
        self._typed = (
            layout.plain
            and bool(numbers)
            and not layout.spelling.numeric_markers
            and not set(labels) & set(numbers)
            and self._separator != layout.spelling.decimal
        )

    def parse(self, block: bytes) -> Parsed:
        """The labels and numbers in a block that ends with a line end."""
        cells = None
        if records.quotes_are_regular(block, self._layout.separator):
            tidy = records.single_spaced(block) if self._layout.separator == WHITESPACE else block
            # Polars takes a block that starts with "x^" for compressed data, hence OSError.
            with suppress(pl.exceptions.PolarsError, OSError):
                if self._typed and (parsed := self._parse_typed(tidy)) is not None:
                    return parsed
            with suppress(pl.exceptions.PolarsError):
                cells = self._cut_at_once(tidy)
        if cells is None:
            cells = self._cut_by_record(block)
        return self._convert(cells, block)

    def _parse_typed(self, block: bytes) -> Parsed | None:
        layout = self._layout
        comma = layout.spelling.decimal == ","
        if comma and b"." in block:
            return None  # Polars would read 1.234 as a decimal.
        if self._fields > MAX_NARROW_COLUMNS:
            return self._parse_as_one_column(block, comma)
        names = slots(self._fields)
        schema: dict[str, type[pl.DataType]] = dict.fromkeys(names, pl.String)
        schema |= {names[at]: pl.Int64 if layout.huge[at] else pl.Float64 for at in self._numbers}
        markers = {names[at]: marker for at in self._numbers for marker in layout.markers}
        frame = pl.read_csv(
            block,
            has_header=False,
            separator=self._separator,
            schema=schema,
            null_values=markers or None,
            decimal_comma=comma,
        )
        if not self._rows_are_whole(frame, block):
            return None
        columns = frame.get_columns()
        labels = [as_labels(columns[at]) for at in self._labels]
        numbers = [columns[at] for at in self._numbers]
        if b"n" in block or b"N" in block:
            numbers = list(map(without_nan, numbers))
        glimpses = [columns[at] for at in self._glimpsed]
        return Parsed(labels, named_by_slot(numbers, frame.height), frame.height, glimpses)

    def _parse_as_one_column(self, block: bytes, comma: bool) -> Parsed | None:
        """Wide rows: any labels, then numbers, which are read with each on a line of its own."""
        layout, mark, n_cuts = self._layout, self._separator.encode(), self._fields - 1
        first, last = min(self._numbers), max(self._numbers)
        last_text = max(self._labels + self._glimpsed, default=-1)
        if last_text > first or layout.huge.any() or layout.width <= n_cuts:
            return None
        lines = [line for line in block.splitlines() if line]
        if not lines or not all(_has_plain_cuts(line, mark, n_cuts) for line in lines):
            return None
        *leading, rests = zip(*(line.split(mark, first) for line in lines), strict=True)
        spans = (rest.rsplit(mark, n_cuts - last)[0] for rest in rests)
        cells = pl.read_csv(
            _as_column(spans).replace(mark, b"\n"),
            separator=self._separator,
            schema={"cell": pl.Float64},
            null_values=layout.markers or None,
            decimal_comma=comma,
        )
        if cells.height != len(lines) * (last + 1 - first):
            return None
        values = cells.to_series().to_numpy().reshape(len(lines), -1)
        if self._numbers != list(range(first, last + 1)):
            values = values[:, np.array(self._numbers) - first]
        if np.isnan(values).all(axis=1).any():
            return None  # That row may be blank, and is then no row.
        labels = [as_labels(self._read_texts(_as_column(leading[at]))) for at in self._labels]
        glimpses = [self._read_texts(_as_column(leading[at])) for at in self._glimpsed]
        return Parsed(labels, values, len(lines), glimpses)

    def _read_texts(self, column: bytes) -> pl.Series:
        return pl.read_csv(column, separator=self._separator, schema={"cell": pl.String})["cell"]

    def _rows_are_whole(self, frame: pl.DataFrame, block: bytes) -> bool:
        """Polars refuses long rows, but pads short and blank ones in silence."""
        nulls = frame.null_count().row(0)
        if any(count < frame.height for count in nulls[self._layout.width :]):
            return False
        if all(nulls[at] for at in self._numbers):
            blank = pl.all_horizontal(pl.col(pl.Float64, pl.Int64).is_null())
            texts = [pl.col(pl.String).str.strip_chars().fill_null("") == ""]
            texts = texts if len(self._numbers) < self._fields else []
            if frame.select(pl.all_horizontal(blank, *texts).any()).item():
                return False
        if not nulls[-1]:
            return True
        separators = np.count_nonzero(records.unquoted(block, ord(self._separator)))
        return int(separators) == frame.height * (self._fields - 1)

    def _cut_at_once(self, block: bytes) -> pl.Series | None:
        """Every cell in one long column, row after row, or None if the rows are irregular."""
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n")
            if b"\r" in block:
                return None
        data = np.frombuffer(block, np.uint8).copy()
        separators = records.unquoted(block, ord(self._separator))
        cuts = np.flatnonzero(separators | records.unquoted(block, NEWLINE))
        counts = np.diff(np.flatnonzero(data[cuts] == NEWLINE), prepend=-1)
        data[cuts] = NEWLINE
        cells = self._read_texts(_as_column([data.data[:-1]]))
        if len(cells) != len(cuts):
            return None
        filled = (cells.str.strip_chars() != "").fill_null(False).to_numpy()
        kept = np.logical_or.reduceat(filled, np.cumsum(counts) - counts)
        if (counts[kept] != self._fields).any():
            return None
        if not kept.all():
            wanted = np.repeat(kept, counts)
            cells, filled = cells.filter(wanted), filled[wanted]
        return None if filled.reshape(-1, self._fields)[:, self._layout.width :].any() else cells

    def _cut_by_record(self, block: bytes) -> pl.Series:
        flat: list[str] = []
        width = self._layout.width
        padding = [""] * (self._fields - width)
        for cells, line, _ in records.split_block(block, self._layout.separator):
            if self._layout.separator == " " and len(cells) > width:
                cells = [cell for cell in cells if cell] if any(cells[width:]) else cells
            if len(cells) < width or any(cells[width:]):
                raise _length_error(line, cells, width)
            flat += cells[:width] + padding
        return pl.Series(flat, dtype=pl.String)

    def _convert(self, cells: pl.Series, block: bytes) -> Parsed:
        layout, width = self._layout, len(self._numbers)
        starts = np.arange(0, len(cells), self._fields)
        labels = [as_labels(cells.gather(starts + at)) for at in self._labels]
        glimpses = [cells.gather(starts + at) for at in self._glimpsed]
        if self._numbers != list(range(self._fields)):
            cells = cells.gather((starts[:, None] + np.array(self._numbers, np.intp)).ravel())
        values, strays = layout.spelling.parse(cells)
        if len(retried := strays[self._suffixed[strays % max(width, 1)]]):
            values[retried], _ = layout.spelling.parse(with_exponents(narrowed(cells[retried])))
            strays = strays[np.isnan(values[strays])]
        values = values.reshape(len(starts), width)
        faults = {
            "not_a_number": strays,
            "mixed_percent": self._mixed_percents(cells, values, block),
        }
        numbers: Numbers = values
        if huge := np.flatnonzero(layout.huge[self._numbers]).tolist():
            numbers, lost = frame_of([], values), []
            for slot in huge:
                digits = layout.spelling.digits(cells.gather_every(width, slot).str.strip_chars())
                whole = digits.cast(pl.Int64, strict=False)
                is_lost = whole.is_null().to_numpy() != np.isnan(values[:, slot])
                lost.append(np.flatnonzero(is_lost) * width + slot)
                numbers.replace_column(slot, whole.alias(str(slot)))
            faults["not_whole"] = np.concatenate(lost)
        found = [self._faults(cells, at, code) for code, at in faults.items() if len(at)]
        return Parsed(labels, numbers, len(values), glimpses, pl.concat(found) if found else None)

    def _mixed_percents(
        self, cells: pl.Series, values: NDArray[np.float64], block: bytes
    ) -> NDArray[np.intp]:
        expected = self._layout.percent[self._numbers]
        if b"%" not in block and not expected.any():
            return np.empty(0, np.intp)
        marked = cells.str.contains("%", literal=True).fill_null(False).to_numpy()
        differs = marked.reshape(values.shape) != expected
        return np.flatnonzero(differs & self._checked & (np.abs(values) > 0))

    def _faults(self, cells: pl.Series, at: NDArray[np.intp], code: str) -> pl.DataFrame:
        rows, slots = np.divmod(at, len(self._numbers))
        columns, texts = np.array(self._numbers)[slots], cells.gather(at).str.strip_chars()
        return pl.DataFrame({"row": rows, "column": columns, "cell": texts, "code": code})


def _as_column(lines: Iterable[bytes | memoryview]) -> bytes:
    """CSV of one column. Without a header, Polars would skip empty cells at the start."""
    return b"\n".join([b"cell", *lines, b""])


def _has_plain_cuts(line: bytes, separator: bytes, count: int) -> bool:
    """Whether a line has so many separators, with none of them, nor its end, between quotes."""
    pieces = line.split(b'"')
    is_closed = len(pieces) % 2 == 1
    return is_closed and line.count(separator) == count and separator not in b"".join(pieces[1::2])


def _length_error(line: int, cells: list[str], width: int) -> LineError:
    count = len(cells) if len(cells) < width else len(records.trimmed(cells))
    code = "read.long_row" if count > width else "read.short_row" if count > 1 else "read.one_field"
    return LineError(line, code, count=count, width=width, text=excerpt(cells))
