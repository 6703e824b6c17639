"""The first records of a text table, as a grid of numbers, words and missing cells."""

import re
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.files.cells import (
    SUFFIXED,
    Spelling,
    are_amounts,
    are_missing,
    are_numeric,
    narrowed,
    with_exponents,
)
from eigenaxis.files.parsing.records import (
    Record,
    has_number,
    is_comment,
    line_spacing,
    trimmed,
    usual_width,
)
from eigenaxis.files.read_options import ReadOptions

_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°℃‰$€£₩²³].{0,3}|[^/]{1,6}/[^/]{1,6}|[kmcµμn]?(?:m|g|l|s|mol|hz|pa|w)[23]?"
    r"|kwh|hpa|ppm|ppb|psi|rpm|bar|min|sec|hr?|deg ?[cf]?|lbs?|ft|in|usd|eur|krw"
    r"|years?|days?|units?|count|percent|[천만억]?\s?[명원개건톤]|세|점|년|단위",
    re.IGNORECASE,
)
# A year, perhaps with its month or a footnote's mark.
_YEAR = re.compile(r"(?:19|20)\d\d(?:\.(?:0[1-9]|1[0-2]))?\W*")


class CellGrid:
    """Arrays have a row for each record, and a column for each of the usual number of fields.

    Attributes:
        numbers, words, filled: Which cells are so. A marker of a missing cell is only filled.
        numeric, textual: Which columns are mostly so.
        suffixed: The columns of amounts such as 1.2M, whose `cells` have an exponent instead.
        body: Rows that are surely data.
    """

    def __init__(self, records: list[Record], options: ReadOptions) -> None:
        self.records = records
        rows = [record.cells for record in records]
        self.spacing = line_spacing(records)
        numeric = [cells for cells in rows if has_number(cells) and not is_comment(cells)]
        self.fields = usual_width(numeric or rows)
        padding = [""] * self.fields
        flat = [cell for cells in rows for cell in (cells + padding)[: self.fields]]
        self.cells = narrowed(pl.Series(flat, dtype=pl.String))
        self._expand_suffixes()
        self.numbers = are_numeric(self.cells).reshape(-1, self.fields)
        others = np.flatnonzero(~self.numbers)
        self.words = np.zeros_like(self.numbers)
        self.words.flat[others] = ~are_missing(self.cells.gather(others), options.missing_markers)
        self.filled = (self.cells != "").to_numpy().reshape(-1, self.fields)
        body = [at for at, cells in enumerate(rows) if len(cells) == self.fields]
        body = [at for at in body if self.numbers[at].any()] or body
        # The first rows may be titles that happen to hold numbers.
        self.body = body[len(body) // 3 :]
        counts = self.numbers[self.body].sum(axis=0)
        self.textual: NDArray[np.bool_] = self.words[self.body].sum(axis=0) > counts
        self.numeric: NDArray[np.bool_] = ~self.textual & self.numbers[body].any(axis=0)
        # Separators at the end of every line make no column.
        self.width = max(len(trimmed(rows[at])) for at in body)

    def _expand_suffixes(self) -> None:
        found = self.cells.str.contains(SUFFIXED).to_numpy().reshape(-1, self.fields)
        self.suffixed = found.sum(axis=0) > 1
        for at in np.flatnonzero(self.suffixed).tolist():
            self.suffixed[at] = are_amounts(self.cells.gather_every(self.fields, at))
        if self.suffixed.any():
            chosen = pl.Series((found & self.suffixed).ravel())
            self.cells = with_exponents(self.cells).zip_with(chosen, self.cells)

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """Rough values, from before the decimal mark is known."""
        plain = self.cells.str.replace(",", ".", literal=True)
        values, _ = Spelling().parse(plain)
        return values.reshape(-1, self.fields)

    def count(self, kind: NDArray[np.bool_], row: int) -> int:
        """How many of a row's cells over numeric columns are of a kind."""
        return int(np.count_nonzero(kind[row] & self.numeric))

    def pick(self, kind: NDArray[np.bool_], row: int) -> list[str]:
        """Those cells."""
        cells = self.records[row].cells
        return [cells[at] for at in np.flatnonzero(kind[row] & self.numeric)]

    def labels(self, row: int) -> list[str]:
        """A row's cells over columns of text."""
        cells = self.records[row].cells
        return [cells[at] for at in np.flatnonzero(self.textual) if at < len(cells)]

    def spans(self, row: int) -> bool:
        """Whether a row has a field for each column and nothing beyond them."""
        cells = self.records[row].cells
        return len(cells) >= self.width and len(trimmed(cells)) <= self.fields

    def names(self, row: int) -> list[str]:
        """A row's cells as names, without the mark of a comment."""
        cells = self.records[row].cells
        if cells[0] == "#" and len(cells) > self.fields:
            return cells[1:]
        return [re.sub("^# (?!of )", "", cells[0]), *cells[1:]]

    def follows_blank(self, row: int) -> bool:
        """Whether a blank line parts a row from the one above."""
        return self.records[row - 1].end + self.spacing < self.records[row].line

    def is_units(self, row: int) -> bool:
        """Whether most of a row's words are units."""
        words = self.pick(self.words, row)[:50]
        return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) > len(words)

    def is_years(self, row: int) -> bool:
        """Whether all of a row's numbers could be years."""
        numbers = self.pick(self.numbers, row)
        return len(numbers) > 1 and all(map(_YEAR.fullmatch, numbers))
