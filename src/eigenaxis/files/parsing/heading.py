"""Telling titles, the header, and rows of units or codes from the data below them."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.aggregates.names import is_aggregate_name
from eigenaxis.files.cells import looks_numeric
from eigenaxis.files.parsing.cell_grid import CellGrid
from eigenaxis.files.parsing.header_rows import join_header
from eigenaxis.files.parsing.records import is_comment, trimmed
from eigenaxis.files.read_options import WHITESPACE, ReadOptions

_RULE = re.compile(r"|:?[-=_]{3,}:?")
_DATED = re.compile(r"(?<!\w)(?:19|20)\d\d|\d[-/.]\d+[-/.]\d|\d:\d\d|[A-Za-z]{3}-\d\d$")
_YEAR_LABEL = re.compile(
    r"|years?|yr|jahr|année|año|연도|년도|시점|기간|units?|단위", re.IGNORECASE
)
# Fewer numbers than this may run in order by chance.
_MIN_ORDERED_RUN = 8
_MAX_ROWS_ABOVE = 3


@dataclass(frozen=True)
class Heading:
    """Rows are positions among the records.

    Attributes:
        header: The rows that name the columns, if any.
        first: The first row of data.
        others: The other rows around the header that have something to say of each column.
    """

    header: list[int]
    first: int
    names: list[str]
    fields: int
    one_short: bool = False
    others: tuple[int, ...] = ()


def find_heading(
    grid: CellGrid, separator: str, options: ReadOptions, place: Callable[[int], Phrase]
) -> Heading:
    """Find the header and the first row of data."""
    if options.skip_rows is not None:
        first = 0
        header = 0 if options.header or _is_header(grid, 0) or _is_numeric_header(grid, 0) else None
    else:
        first = _first_with_numbers(grid)
        header = _best_header(grid, first, prefer_last=separator in (" ", WHITESPACE))
        if header is not None and _is_remark_above(grid, header, first):
            header = None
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
    return _with_header(grid, header, first, options, place)


def _with_header(
    grid: CellGrid, header: int, first: int, options: ReadOptions, place: Callable[[int], Phrase]
) -> Heading:
    names = grid.names(header)
    one_short = len(names) == grid.width - 1 and _can_name_rows(grid)
    if one_short:
        names = ["", *names]
    if len(names) < grid.width or len(trimmed(names)) > grid.fields:
        raise _length_error(grid, header, place)
    width = max(grid.width, len(trimmed(names)))
    rows, names = [header], names[:width]
    around = [header] if one_short else _rows_around(grid, header, first)
    if len(around) > 1:
        joinable = around if options.units_rows is None else around[: around.index(header) + 1]
        joinable = [row for row in joinable if not _is_codes(grid, row)]
        rows, names = join_header(grid, sorted({header, *joinable}), header, width)
    if first > header + 1 and _names_labels(grid, first - 1):
        rows.append(first - 1)
        given = grid.records[first - 1].cells + [""] * width
        names = [own or name for own, name in zip(given, names, strict=False)]
    others = tuple(row for row in around if row != header)
    return Heading(rows, first, names, grid.fields, one_short, others)


def _rows_around(grid: CellGrid, header: int, first: int) -> list[int]:
    """The header, and the rows that touch it and have cells over the numbers."""

    def describes(row: int) -> bool:
        cells = grid.records[row].cells
        is_remark = is_comment(cells) or all(map(_RULE.fullmatch, cells))
        return grid.spans(row) and grid.count(grid.filled, row) > 0 and not is_remark

    top = header
    while top > max(0, header - _MAX_ROWS_ABOVE) and describes(top - 1):
        is_apart = grid.follows_blank(top) and not _has_corner_of(grid, top - 1, header)
        if is_apart or grid.records[top - 1].cells[0].endswith(":"):
            break
        top -= 1
    below = range(header + 1, min(first, len(grid.records)))
    return [*range(top, header + 1), *filter(describes, below)]


def _without_header(
    grid: CellGrid, first: int, options: ReadOptions, place: Callable[[int], Phrase]
) -> Heading:
    # Rows with nothing but missing cells are data too, unlike a title padded with separators.
    while first and grid.spans(first - 1) and grid.filled[first - 1].sum() > 1:
        if is_comment(grid.records[first - 1].cells):
            break
        first -= 1
    if first and options.header is None:
        above = grid.records[first - 1]
        adjacent = not grid.follows_blank(first) and not above.cells[0].startswith("#")
        if adjacent and len(trimmed(above.cells)) > max(1, grid.width // 2):
            raise _length_error(grid, first - 1, place)
    width = max(grid.width, min(grid.fields, len(trimmed(grid.records[first].cells))))
    return Heading([], first, [""] * width, grid.fields)


def _length_error(grid: CellGrid, row: int, place: Callable[[int], Phrase]) -> EigenaxisError:
    record = grid.records[row]
    facts = {"count": len(record.cells), "width": grid.width, "skip": record.end}
    return EigenaxisError("read.header_length", place=place(record.line + 1), **facts)


def _first_with_numbers(grid: CellGrid) -> int:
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


def _is_metadata(grid: CellGrid, row: int, header: int, headed: bool) -> bool:
    """Whether a row with numbers in it belongs with the titles above a later row of names."""
    key = grid.records[row].cells[0]
    if key.endswith(":") or key.startswith("#"):
        return True
    set_apart = grid.follows_blank(header)
    if not grid.spans(row):
        return not headed or set_apart
    sparse = grid.filled[row].sum() < grid.filled[header].sum()
    keyed = bool(grid.words[row, 0] and grid.numeric[0])
    if headed:
        return keyed and set_apart
    stacked = grid.is_years(row) or _repeats(grid, row) or _has_corner_of(grid, row, header)
    return bool(keyed or sparse or stacked) and not any(
        grid.spans(at) and grid.numbers[at, 0] for at in range(row + 1, header)
    )


def _repeats(grid: CellGrid, row: int) -> bool:
    """Whether each of a row's numbers comes again, as under or in merged cells."""
    counts = Counter(grid.pick(grid.numbers, row))
    return min(counts.values(), default=0) > 1


def _has_corner_of(grid: CellGrid, row: int, header: int) -> bool:
    """Whether a row has the header's own words over the columns of text, as the data has not."""
    corner = grid.labels(header)
    below = (grid.labels(at) for at in grid.body if at > max(row, header))
    return any(corner) and grid.labels(row) == corner and corner not in below


def _is_header(grid: CellGrid, row: int) -> bool:
    """Whether a row has words over the numbers, and about the right number of them."""
    names = grid.names(row)
    if len(names) < grid.width - 1 or len(trimmed(names)) > grid.fields:
        return False
    if len(names) == grid.width - 1:
        return bool(grid.words[row].sum() > grid.numbers[row].sum()) and _can_name_rows(grid)
    if grid.filled[row].sum() == 1 and grid.filled[row, 0] and grid.width > 1:
        return False
    return grid.count(grid.words, row) > grid.count(grid.numbers, row)


def _best_header(grid: CellGrid, first: int, prefer_last: bool) -> int | None:
    """Of the rows of words above the data, the one that best tells the columns apart."""
    rows = [row for row in range(first) if _is_header(grid, row)]
    # A comment is the header only where it touches the data, as numpy.savetxt writes one.
    touching = [] if grid.follows_blank(first) else [first - 1]
    if not prefer_last:
        touching += [row for row in rows if grid.records[row].cells[0] == "#"]
    rows = [row for row in rows if row in touching or not is_comment(grid.records[row].cells)]
    prefer_last |= any(grid.records[row].cells[0].endswith(":") for row in rows)

    # A blank line parts titles from the header, but not the header from its units.
    apart = [row for row in rows[1:] if grid.follows_blank(row) and not grid.is_units(row)]
    rows = [row for row in rows if row >= max(apart, default=0)]

    def merit(row: int) -> tuple[bool, int, int]:
        names = grid.names(row)
        names = [""] * (grid.width - len(names)) + names
        distinct = {name for name, numeric in zip(names, grid.numeric, strict=False) if numeric}
        words = sum(not looks_numeric(name) for name in distinct - {""})
        units = row != rows[0] and grid.is_units(row)
        return not units, words, row if prefer_last else -row

    return max(rows, key=merit, default=None)


def _is_remark_above(grid: CellGrid, row: int, first: int) -> bool:
    """Whether a row such as "Unit,,Percent" is a title, apart from a header of years below."""
    is_sparse = 2 * grid.count(grid.filled, row) <= grid.count(grid.filled, first)
    return is_sparse and grid.follows_blank(first) and _is_numeric_header(grid, first)


def _describes_columns(grid: CellGrid, row: int, header: int) -> bool:
    """Whether a row below the header gives units, years, codes or second names."""
    cells, labels, above = grid.records[row].cells, grid.labels(row), grid.names(header)
    if all(map(_RULE.fullmatch, cells)) or _is_codes(grid, row) or _names_labels(grid, row):
        return True
    is_within_header = (grid.is_years(row) and _is_header(grid, row + 1)) or (
        _is_set_apart(grid, row) and _names_labels(grid, row + 1)
    )
    if is_within_header or (labels and not any(labels) and set(cells) <= {"", "-"}):
        return True
    unlabelled = all(_YEAR_LABEL.fullmatch(label) or label in above for label in labels)
    if grid.is_years(row) and unlabelled:
        return bool(labels) or _stands_out(grid, row)
    words, numbers = grid.count(grid.words, row), grid.count(grid.numbers, row)
    if grid.is_units(row) and words > numbers:
        return True
    if numbers:
        return _numbers_columns(grid, row, header)
    if any(cell.startswith(tuple("<>≤≥")) for cell in cells) and not (labels and unlabelled):
        return False
    return words > 1 or (words == 1 and bool(labels) and unlabelled)


def _numbers_columns(grid: CellGrid, row: int, header: int) -> bool:
    """Whether a row has months or grades, under a header that cannot tell its columns apart."""
    if not grid.textual[0] or 3 * len(set(grid.pick(grid.filled, header))) > 2 * grid.numeric.sum():
        return False
    is_unnamed = not any(grid.labels(row)) and any(grid.labels(grid.body[-1]))
    is_heading = grid.count(grid.words, row) > 0 or _repeats(grid, row)
    return (is_unnamed and is_heading) or _has_corner_of(grid, row, header)


def _key(grid: CellGrid, row: int) -> int:
    """The column of a row's first word."""
    return int(grid.words[row].argmax())


def _is_set_apart(grid: CellGrid, row: int) -> bool:
    """Whether a row has a word where the rows of data have a date."""
    key = _key(grid, row)
    if not grid.words[row, key] or _DATED.search(grid.records[row].cells[key]):
        return False
    below = (grid.records[at].cells[key] for at in grid.body if at > row)
    return row < grid.body[-1] and all(_DATED.search(cell) for cell in below if cell)


def _is_codes(grid: CellGrid, row: int) -> bool:
    """Whether a row holds small whole numbers that are about the columns, as "Method:,5,2" does."""
    key, columns = _key(grid, row), grid.numbers[row] & grid.numeric
    name, is_dated = grid.records[row].cells[key], _is_set_apart(grid, row)
    has_colon = name.endswith(":") and not grid.records[grid.body[-1]].cells[key].endswith(":")
    if not (has_colon or is_dated) or columns.sum() < 2 or is_aggregate_name(name):
        return False
    codes = grid.values[row, columns]
    if not np.isin(codes, np.arange(-9, 100 if has_colon else 10)).all():
        return False
    below = grid.values[row + 1 :, columns][len(grid.body) // 4 :]
    low, high = np.fmin.reduce(below, initial=np.nan), np.fmax.reduce(below, initial=np.nan)
    is_far = (codes < low - np.abs(low) / 2) | (codes > 2 * np.abs(high))
    return has_colon or bool(len(below) > 4 and codes.any() and is_far.mean() >= 0.5)


def _names_labels(grid: CellGrid, row: int) -> bool:
    """Whether a row only names the row labels, as pandas writes below a header of several rows."""
    key = _key(grid, row)
    over_numbers = grid.numeric & (np.arange(grid.fields) != key)
    if row < 2 or (grid.filled[row] & over_numbers).any() or not grid.spans(row):
        return False
    if not grid.filled[row - 2 : row, over_numbers].all():
        return False
    return _is_set_apart(grid, row) or not grid.filled[row - 2 : row, key].any()


def _row_numbers(grid: CellGrid, row: int) -> NDArray[np.float64]:
    values: NDArray[np.float64] = grid.values[row, grid.numbers[row] & grid.numeric]
    return values


def _stands_out(grid: CellGrid, row: int) -> bool:
    """Whether each number in a row lies far from all the values below it."""
    columns = grid.numbers[row] & grid.numeric
    below = grid.values[row + 1 :, columns]
    if len(below) < 2:
        return False
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    values = grid.values[row, columns]
    with np.errstate(invalid="ignore", over="ignore"):
        return bool(((values > high + (high - low)) | (values < low / 2 - (high - low) / 50)).all())


def _is_numeric_header(grid: CellGrid, row: int) -> bool:
    """Whether a row of numbers is a header: years, wavelengths, or 0, 1, 2 and so on."""
    if row + 1 >= len(grid.records) or not grid.count(grid.numbers, row):
        return False
    if grid.textual[0] and not grid.filled[row, 0] and grid.filled[row + 1 :, 0].all():
        return True
    with np.errstate(invalid="ignore"):
        steps = np.diff(_row_numbers(grid, row))
        below = [np.diff(_row_numbers(grid, at)) for at in range(row + 1, len(grid.records))[:10]]
    if grid.textual[0] and grid.is_years(row) and len(steps) > 1 and _repeats(grid, row):
        return not grid.is_years(grid.body[-1])
    if not (len(steps) and _is_monotonic(steps)):
        return False
    even = len(steps) > 1 and bool((steps == steps[0]).all())
    if grid.is_years(row):
        return even or (steps[0] == 1 and not grid.is_years(row + 1)) or _stands_out(grid, row)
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


def _can_name_rows(grid: CellGrid) -> bool:
    """Whether the first column could be R's row names, which have no header."""
    firsts = [grid.records[row].cells[0] for row in grid.body]
    whole = all(cell.isdigit() for cell in firsts) and len(set(firsts)) == len(firsts)
    return bool(grid.textual[0]) or whole
