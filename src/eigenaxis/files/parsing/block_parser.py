"""Parsing a block of whole records into typed columns.

Three routes give the same frame. Polars' typed parser takes clean blocks. Where it objects, or
might be wrong without objecting, the cells are cut out as text and read by their spelling. Where
even the rows are irregular, Python's csv module cuts them, and names the line at fault.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.files.cells import as_labels, looks_numeric
from eigenaxis.files.parsing import records
from eigenaxis.files.parsing.csv_layout import Survey, excerpt
from eigenaxis.files.parsing.records import NEWLINE, LineError
from eigenaxis.files.part import Numbers, frame_of, named_by_slot, slots, without_nan
from eigenaxis.files.read_options import WHITESPACE


class BlockParser:
    """Reads some columns of a surveyed file. `trusted` ones may mix 5% with 5."""

    def __init__(
        self,
        survey: Survey,
        labels: Sequence[int],
        numbers: Sequence[int],
        trusted: Sequence[int] = (),
        lenient: bool = False,
    ) -> None:
        self._survey = survey
        self._labels, self._numbers = list(labels), list(numbers)
        self._lenient = lenient
        self._checked = ~np.isin(self._numbers, trusted)
        self._fields = survey.heading.fields
        self._separator = " " if survey.separator == WHITESPACE else survey.separator
        self._typed = (
            survey.plain
            and bool(numbers)
            and not survey.spelling.numeric_markers
            and not set(labels) & set(numbers)
            and self._separator != survey.spelling.decimal
        )

    def parse(self, block: bytes) -> pl.DataFrame:
        """The labels and numbers in a block that ends with a line end."""
        parsed = self.parse_cheaply(block)
        return parsed if isinstance(parsed, pl.DataFrame) else frame_of([], parsed)

    def parse_cheaply(self, block: bytes) -> Numbers:
        """As `parse`, but floats that were read as a matrix stay one."""
        cells = None
        if records.quotes_are_regular(block, self._survey.separator):
            tidy = records.single_spaced(block) if self._survey.separator == WHITESPACE else block
            # Polars takes a block that starts with "x^" for compressed data, hence OSError.
            with suppress(pl.exceptions.PolarsError, OSError):
                if self._typed and (frame := self._parse_typed(tidy)) is not None:
                    return frame
            with suppress(pl.exceptions.PolarsError):
                cells = self._cut_at_once(tidy)
        if cells is None:
            cells = self._cut_by_record(block)
        return self._convert(cells, block)

    def _parse_typed(self, block: bytes) -> pl.DataFrame | None:
        survey = self._survey
        comma = survey.spelling.decimal == ","
        if comma and b"." in block:
            return None  # Polars would read 1.234 as a decimal.
        names = slots(self._fields)
        schema: dict[str, type[pl.DataType]] = dict.fromkeys(names, pl.String)
        schema |= {names[at]: pl.Int64 if survey.huge[at] else pl.Float64 for at in self._numbers}
        markers = {names[at]: marker for at in self._numbers for marker in survey.markers}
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
        return named_by_slot(labels + numbers, frame.height)

    def _rows_are_whole(self, frame: pl.DataFrame, block: bytes) -> bool:
        """Polars refuses long rows, but pads short and blank ones in silence."""
        nulls = frame.null_count().row(0)
        if any(count < frame.height for count in nulls[self._survey.width :]):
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
        # Without a header, Polars would skip empty cells at the start as blank lines.
        column = b"".join((b"cell\n", data.data))
        schema = {"cell": pl.String}
        cells = pl.read_csv(column, separator=self._separator, schema=schema).to_series()
        if len(cells) != len(cuts):
            return None
        filled = (cells.str.strip_chars() != "").fill_null(False).to_numpy()
        kept = np.logical_or.reduceat(filled, np.cumsum(counts) - counts)
        if (counts[kept] != self._fields).any():
            return None
        if not kept.all():
            wanted = np.repeat(kept, counts)
            cells, filled = cells.filter(wanted), filled[wanted]
        return None if filled.reshape(-1, self._fields)[:, self._survey.width :].any() else cells

    def _cut_by_record(self, block: bytes) -> pl.Series:
        flat: list[str] = []
        width = self._survey.width
        padding = [""] * (self._fields - width)
        for cells, line, _ in records.split_block(block, self._survey.separator):
            if self._survey.separator == " " and len(cells) > width:
                cells = [cell for cell in cells if cell] if any(cells[width:]) else cells
            if len(cells) < width or any(cells[width:]):
                raise LineError(line, _wrong_length(cells, width))
            flat += cells[:width] + padding
        return pl.Series(flat, dtype=pl.String)

    def _convert(self, cells: pl.Series, block: bytes) -> Numbers:
        survey, width = self._survey, len(self._numbers)
        starts = np.arange(0, len(cells), self._fields)
        labels = [as_labels(cells.gather(starts + at)) for at in self._labels]
        if self._numbers != list(range(self._fields)):
            cells = cells.gather((starts[:, None] + np.array(self._numbers, np.intp)).ravel())
        values, strays = survey.spelling.parse(cells)
        values = values.reshape(len(starts), width)
        if not self._lenient:
            if len(strays):
                raise self._fault(block, cells, int(strays[0]), _stray)
            if len(mixed := self._mixed_percents(cells, values, block)):
                raise self._fault(block, cells, int(mixed[0]), _mixed_percent)
        huge = [] if self._lenient else np.flatnonzero(survey.huge[self._numbers]).tolist()
        if not (labels or huge):
            return values
        frame = frame_of(labels, values)
        for slot in huge:
            digits = survey.spelling.digits(cells.gather_every(width, slot).str.strip_chars())
            whole = digits.cast(pl.Int64, strict=False)
            if len(lost := np.flatnonzero(whole.is_null().to_numpy() != np.isnan(values[:, slot]))):
                raise self._fault(block, cells, int(lost[0]) * width + slot, _not_whole)
            frame.replace_column(len(labels) + slot, whole.alias(str(len(labels) + slot)))
        return frame

    def _mixed_percents(
        self, cells: pl.Series, values: NDArray[np.float64], block: bytes
    ) -> NDArray[np.intp]:
        expected = self._survey.percent[self._numbers]
        if b"%" not in block and not expected.any():
            return np.empty(0, np.intp)
        marked = cells.str.contains("%", literal=True).fill_null(False).to_numpy()
        differs = marked.reshape(values.shape) != expected
        return np.flatnonzero(differs & self._checked & (np.abs(values) > 0))

    def _fault(
        self, block: bytes, cells: pl.Series, at: int, advice: Callable[[str], str]
    ) -> LineError:
        row, slot = divmod(at, len(self._numbers))
        name, cell = self._survey.names[self._numbers[slot]], cells[at].strip()
        record = records.split_block(block, self._survey.separator)[row]
        shown = repr(cell if len(cell) <= 60 else cell[:59] + "…")
        return LineError(record.line, f"Column {name!r} has {shown} in {{place}}, {advice(cell)}")


def _wrong_length(cells: list[str], width: int) -> str:
    count = len(cells) if len(cells) < width else len(records.trimmed(cells))
    advice = (
        "Write an empty field or NA for each missing cell; a remark below the table needs "
        "`skip_footer`."
        if count < width
        else "Put quotes around a cell that holds the separator, or name another with `separator`."
    )
    fields = "is 1 field" if count == 1 else f"are {count:,} fields"
    return f"There {fields} in {{place}} ({excerpt(cells)!r}), but {width:,} columns. {advice}"


# A fitted model cannot do without its columns, so this advice is for fitting alone.
_TEXT_ADVICE = "To fit a new model without this column, name it in `labels`."


def _stray(cell: str) -> str:
    if looks_numeric(cell):
        return (
            "which is not written like the other numbers. Correct it, or name the marks with "
            f"`decimal` and `thousands`. {_TEXT_ADVICE}"
        )
    return (
        "which is not a number. Correct it, or add it to `missing_markers` if it means a missing "
        f"cell. {_TEXT_ADVICE}"
    )


def _mixed_percent(_: str) -> str:
    return (
        "but some of its cells have a % sign and some have none, so 5% could be 5 or 0.05. "
        "Write them alike, or name the column in `numeric` to read 5% as 5."
    )


def _not_whole(_: str) -> str:
    return (
        "among whole numbers too long for decimals to hold exactly. "
        "Correct it, or name the column in `labels`."
    )
