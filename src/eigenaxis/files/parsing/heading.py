"""Telling titles, the header and rows of units from the data below them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.cells import Spelling, are_missing, are_numeric, looks_numeric
from eigenaxis.files.parsing.records import (
    Record,
    has_number,
    is_comment,
    line_spacing,
    trimmed,
    usual_width,
)
from eigenaxis.files.read_options import WHITESPACE, ReadOptions

_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°℃‰$€£₩²³].{0,3}|[^/]{1,6}/[^/]{1,6}|[kmcµμn]?(?:m|g|l|s|mol|hz|pa|w)[23]?"
    r"|kwh|hpa|ppm|ppb|psi|rpm|bar|min|sec|hr?|deg ?[cf]?|lbs?|ft|in|usd|eur|krw"
    r"|years?|days?|units?|count|percent|[천만억]?\s?[명원개건톤]|세|점|년|단위",
    re.IGNORECASE,
)
_YEAR_LABEL = re.compile(
    r"|years?|yr|jahr|année|año|연도|년도|시점|기간|units?|단위", re.IGNORECASE
)
# Fewer numbers than this may run in order by chance.
_MIN_ORDERED_RUN = 8


@dataclass(frozen=True)
class Heading:
    """The header's record and the first record of data, as positions among the records."""

    header: int | None
    first: int
    names: list[str]
    fields: int
    one_short: bool = False


class Grid:
    """The first records of a file, with each cell known as a number, a word or missing."""

    def __init__(self, records: list[Record], options: ReadOptions) -> None:
        self.records = records
        rows = [record.cells for record in records]
        self.spacing = line_spacing(records)
        numeric = [cells for cells in rows if has_number(cells) and not is_comment(cells)]
        self.fields = usual_width(numeric or rows)
        padding = [""] * self.fields
        flat = [cell for cells in rows for cell in (cells + padding)[: self.fields]]
        self.cells = pl.Series(flat, dtype=pl.String)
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

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """Rough values, from before the decimal mark is known."""
        plain = self.cells.str.replace(",", ".", literal=True)
        values, _ = Spelling().parse(plain)
        return values.reshape(-1, self.fields)

    def count(self, kind: NDArray[np.bool_], row: int) -> int:
        """How many of a row's cells over numeric columns are of a kind."""
        return int(np.count_nonzero(kind[row] & self.numeric))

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


def find_heading(
    grid: Grid, separator: str, options: ReadOptions, place: Callable[[int], Phrase]
) -> Heading:
    """Find the header and the first row of data."""
    if options.skip_rows is not None:
        first = 0
        header = 0 if options.header or _is_header(grid, 0) or _is_numeric_header(grid, 0) else None
    else:
        first = _first_with_numbers(grid)
        header = _best_header(grid, first, prefer_last=separator in (" ", WHITESPACE))
        if header is None and (options.header or _is_numeric_header(grid, first)):
            header = first
    if not grid.numbers.any():
        header = 0
    if header is None or options.header is False:
        return _without_header(grid, first, options, place)
    if options.units_rows is not None:
        first = header + 1 + options.units_rows
    else:
        first = header + 1
        while first < len(grid.records) - 1 and _describes_columns(grid, first, header):
            first += 1
    names = grid.names(header)
    one_short = len(names) == grid.width - 1 and _can_name_rows(grid)
    if one_short:
        names = ["", *names]
    if len(names) < grid.width or len(trimmed(names)) > grid.fields:
        raise _length_error(grid, header, place)
    width = max(grid.width, len(trimmed(names)))
    return Heading(header, first, names[:width], grid.fields, one_short)


def _without_header(
    grid: Grid, first: int, options: ReadOptions, place: Callable[[int], Phrase]
) -> Heading:
    # Rows with nothing but missing cells are data too, unlike a title padded with separators.
    while first and grid.spans(first - 1) and grid.filled[first - 1].sum() > 1:
        if is_comment(grid.records[first - 1].cells):
            break
        first -= 1
    if first and options.header is None:
        above = grid.records[first - 1]
        adjacent = not _follows_blank(grid, first) and not above.cells[0].startswith("#")
        if adjacent and len(trimmed(above.cells)) > max(1, grid.width // 2):
            raise _length_error(grid, first - 1, place)
    width = max(grid.width, min(grid.fields, len(trimmed(grid.records[first].cells))))
    return Heading(None, first, [""] * width, grid.fields)


def _length_error(grid: Grid, row: int, place: Callable[[int], Phrase]) -> EigenaxisError:
    record = grid.records[row]
    facts = {"count": len(record.cells), "width": grid.width, "skip": record.end}
    return EigenaxisError("read.header_length", place=place(record.line + 1), **facts)


def _first_with_numbers(grid: Grid) -> int:
    """The first row with a number in it that is not part of what stands above a header."""
    rows = range(len(grid.records))
    wordy = np.flatnonzero((grid.words & grid.numeric).any(axis=1))
    headers = [row for row in map(int, wordy) if row < grid.body[-1] and _is_header(grid, row)]
    for row in rows:
        remark = is_comment(grid.records[row].cells) and row < grid.body[-1]
        if remark or not grid.count(grid.numbers, row) or row in headers[:1]:
            continue
        later = next((header for header in headers if header > row), None)
        if later is None or not _is_metadata(grid, row, later, headed=headers[0] < row):
            return row
    return grid.body[0]


def _is_metadata(grid: Grid, row: int, header: int, headed: bool) -> bool:
    """Whether a row with numbers in it belongs with the titles above a later row of names."""
    key = grid.records[row].cells[0]
    if key.endswith(":") or key.startswith("#"):
        return True
    set_apart = _follows_blank(grid, header)
    if not grid.spans(row):
        return not headed or set_apart
    sparse = grid.filled[row].sum() < grid.filled[header].sum()
    keyed = bool(grid.words[row, 0] and grid.numeric[0])
    if headed:
        return keyed and set_apart
    return bool(keyed or sparse or _is_years(grid, row)) and all(
        not grid.spans(at) or grid.words[at, 0] for at in range(row + 1, header)
    )


def _is_header(grid: Grid, row: int) -> bool:
    """Whether a row has words over the numbers, and about the right number of them."""
    names = grid.names(row)
    if len(names) < grid.width - 1 or len(trimmed(names)) > grid.fields:
        return False
    if len(names) == grid.width - 1:
        return bool(grid.words[row].sum() > grid.numbers[row].sum()) and _can_name_rows(grid)
    if grid.filled[row].sum() == 1 and grid.filled[row, 0] and grid.width > 1:
        return False
    return grid.count(grid.words, row) > grid.count(grid.numbers, row)


def _best_header(grid: Grid, first: int, prefer_last: bool) -> int | None:
    """Of the rows of words above the data, the one that best tells the columns apart."""
    rows = [row for row in range(first) if _is_header(grid, row)]
    # A comment is the header only where it touches the data, as numpy.savetxt writes one.
    touching = [] if _follows_blank(grid, first) else [first - 1]
    if not prefer_last:
        touching += [row for row in rows if grid.records[row].cells[0] == "#"]
    rows = [row for row in rows if row in touching or not is_comment(grid.records[row].cells)]
    prefer_last |= any(grid.records[row].cells[0].endswith(":") for row in rows)

    # A blank line parts titles from the header, but not the header from its units.
    apart = [row for row in rows[1:] if _follows_blank(grid, row) and not _is_units(grid, row)]
    rows = [row for row in rows if row >= max(apart, default=0)]

    def merit(row: int) -> tuple[bool, int, int]:
        names = grid.names(row)
        names = [""] * (grid.width - len(names)) + names
        distinct = {name for name, numeric in zip(names, grid.numeric, strict=False) if numeric}
        words = sum(not looks_numeric(name) for name in distinct - {""})
        units = row != rows[0] and _is_units(grid, row)
        return not units, words, row if prefer_last else -row

    return max(rows, key=merit, default=None)


def _describes_columns(grid: Grid, row: int, header: int) -> bool:
    """Whether a row below the header gives units, years or second names."""
    cells = grid.records[row].cells
    if all(re.fullmatch(r"|:?[-=_]{3,}:?", cell) for cell in cells):
        return True
    above = grid.names(header)
    labels = [cells[at] for at in np.flatnonzero(grid.textual) if at < len(cells)]
    unlabelled = all(_YEAR_LABEL.fullmatch(label) or label in above for label in labels)
    if _is_years(grid, row) and unlabelled:
        return bool(labels) or _stands_out(grid, row)
    words = grid.count(grid.words, row)
    if _is_units(grid, row) and words > grid.count(grid.numbers, row):
        return True
    if grid.count(grid.numbers, row) or any(cell.startswith(tuple("<>≤≥")) for cell in cells):
        return False
    return words > 1 or (words == 1 and bool(labels) and unlabelled)


def _follows_blank(grid: Grid, row: int) -> bool:
    return grid.records[row - 1].end + grid.spacing < grid.records[row].line


def _is_units(grid: Grid, row: int) -> bool:
    cells = grid.records[row].cells
    words = [cells[at] for at in np.flatnonzero(grid.words[row] & grid.numeric)[:50]]
    return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) > len(words)


def _row_numbers(grid: Grid, row: int) -> NDArray[np.float64]:
    values: NDArray[np.float64] = grid.values[row, grid.numbers[row] & grid.numeric]
    return values


def _is_years(grid: Grid, row: int) -> bool:
    cells = grid.records[row].cells
    numbers = [cells[at] for at in np.flatnonzero(grid.numbers[row] & grid.numeric)]
    return len(numbers) > 1 and all(re.fullmatch(r"(?:19|20)\d\d", cell) for cell in numbers)


def _stands_out(grid: Grid, row: int) -> bool:
    """Whether each number in a row lies far from all the values below it."""
    columns = grid.numbers[row] & grid.numeric
    below = grid.values[row + 1 :, columns]
    if len(below) < 2:
        return False
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    values = grid.values[row, columns]
    with np.errstate(invalid="ignore", over="ignore"):
        return bool(((values > high + (high - low)) | (values < low / 2 - (high - low) / 50)).all())


def _is_numeric_header(grid: Grid, row: int) -> bool:
    """Whether a row of numbers is a header: years, wavelengths, or 0, 1, 2 and so on."""
    if row + 1 >= len(grid.records) or not grid.count(grid.numbers, row):
        return False
    if grid.textual[0] and not grid.filled[row, 0] and grid.filled[row + 1 :, 0].all():
        return True
    with np.errstate(invalid="ignore"):
        steps = np.diff(_row_numbers(grid, row))
        below = [np.diff(_row_numbers(grid, at)) for at in range(row + 1, len(grid.records))[:10]]
    if not (len(steps) and _is_monotonic(steps)):
        return False
    even = len(steps) > 1 and bool((steps == steps[0]).all())
    if _is_years(grid, row):
        return even or (steps[0] == 1 and not _is_years(grid, row + 1)) or _stands_out(grid, row)
    corner = not grid.filled[row, 0] and _can_name_rows(grid)
    if corner or (even and grid.count(grid.words, row)):
        return True
    if len(steps) + 1 >= _MIN_ORDERED_RUN and not any(map(_is_monotonic, below)):
        return True
    if (
        even
        and _stands_out(grid, row)
        and not any(np.ptp(gaps) == 0 for gaps in below if len(gaps))
    ):
        return len(below) > 3
    # pandas numbers the columns of a frame that has no names.
    counted = grid.records[row].cells == [str(at) for at in range(grid.fields)]
    return counted and bool((np.nan_to_num(grid.values[row + 1 :], posinf=0, neginf=0) % 1).any())


def _is_monotonic(steps: NDArray[np.float64]) -> bool:
    return bool((steps > 0).all() or (steps < 0).all())


def _can_name_rows(grid: Grid) -> bool:
    """Whether the first column could be R's row names, which have no header."""
    firsts = [grid.records[row].cells[0] for row in grid.body]
    whole = all(cell.isdigit() for cell in firsts) and len(set(firsts)) == len(firsts)
    return bool(grid.textual[0]) or whole
