"""Cutting delimited text into records, one by one or a whole block at once."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.cells import looks_numeric
from eigenaxis.files.read_options import WHITESPACE

MAX_CELL_BYTES = 16 << 20
NEWLINE, RETURN, QUOTE, SPACE = b'\n\r" '
# In order of preference: the later ones also occur inside labels and numbers.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_UNSPLIT = re.compile(r"\d[,;|\t]|[,;|\t]-?\d")
# Where blanks separate numbers with decimal commas, a cut at the commas leaves cells like "5 12".
_UNSPLIT_BY_COMMA = re.compile(rf"{_UNSPLIT.pattern}|^\d+\S? |\d%? +\S?-?(?=\d)")
_FOOTNOTE = re.compile(
    r"[*※©†!]|#(?![\w/!?]+$)|(?:sources?|notes?|quelle|자료|출처|주|注|資料|资料来源|出典)\s*\d?\s*[:)：）]",
    re.IGNORECASE,
)


class Record(NamedTuple):
    """A row that is not blank: its stripped cells, and its lines as a range counted from 0."""

    cells: list[str]
    line: int
    end: int


class LineError(Exception):
    """An error's code and facts, at a line of a block, counted from 0."""

    def __init__(self, line: int, code: str, **facts: object) -> None:
        self.line, self.code, self.facts = line, code, facts

    def at(self, place: Phrase) -> EigenaxisError:
        """The error to show, once the place in the file is known."""
        return EigenaxisError(self.code, place=place, **self.facts)


def lines_of(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only CR and LF end one."""
    return io.StringIO(text, newline="").readlines()


def split(lines: list[str], separator: str, start: int = 0) -> Iterator[Record]:
    """The records in `lines`, from line `start` on."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_CELL_BYTES))
    if separator == WHITESPACE:
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    delimiter = " " if separator == WHITESPACE else separator
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=separator != " ")
    line = start
    for row in reader:
        end = start + reader.line_num
        if end > line + 1:
            _check_quotes(lines[line:end], delimiter, line)
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield Record(cells, line, end)
        line = end


def split_block(block: bytes, separator: str) -> list[Record]:
    """The records in a block of UTF-8."""
    try:
        lines = lines_of(block.decode())
    except UnicodeDecodeError as error:
        line = block.count(b"\n", 0, error.start)
        raise LineError(line, "read.undecodable", encoding="utf-8") from None
    return list(split(lines, separator))


def _check_quotes(lines: list[str], delimiter: str, line: int) -> None:
    """A quote left open would swallow the rows below it."""
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise LineError(line, "read.unclosed_quote") from None


def choose_separator(lines: list[str], start: int) -> str:
    """The separator that most steadily cuts the lines into equal rows with numbers in them."""
    text = "".join(lines[start:])
    marks = [mark for mark in _SEPARATORS if mark in text]
    marks += [WHITESPACE] if " " in text or "\t" in text else []
    scores = {mark: _score_separator(lines, mark, start) for mark in marks}
    if " " in scores:
        # Two spaces in a row are padding, unless the rows are more even with a cell between them.
        padded = re.search(r"\t|  |^ | \r?$", text, re.MULTILINE)
        del scores[" " if padded and scores[WHITESPACE][0] >= scores[" "][0] else WHITESPACE]
    if _is_one_column_with_commas(lines[start:]):
        return "\t"
    most = max((count for count, _ in scores.values()), default=0)
    if not most:
        # One column, or no numbers at all.
        return next((mark for mark in "\t;," if all(mark in line for line in lines[-2:])), "\t")
    return max(
        (mark for mark in scores if 2 * scores[mark][0] > most), key=lambda mark: scores[mark][1]
    )


def _is_one_column_with_commas(lines: list[str]) -> bool:
    name, *cells = [line.strip() for line in lines if line.strip()] or [""]
    lone = re.fullmatch(r"[^,;|\t]+", name) and not looks_numeric(name)
    return bool(lone) and "," in "".join(cells) and all(map(looks_numeric, cells))


def _score_separator(lines: list[str], separator: str, start: int) -> tuple[int, float]:
    """How many rows of numbers a separator makes, and how cleanly."""
    rows = []
    try:
        for record in split(lines, separator, start):
            if not is_comment(record.cells):
                rows.append(record.cells)
    except LineError:
        pass  # Reported later, if this separator is chosen.
    numeric = [cells for cells in rows if len(cells) > 1 and has_number(cells)]
    if not numeric:
        return 0, 0.0
    width = usual_width(numeric)
    good = [at for at, cells in enumerate(rows) if len(cells) == width and has_number(cells)]
    steady = sum(len(cells) == width for cells in rows[good[0] : good[-1] + 1])
    unsplit = _UNSPLIT_BY_COMMA if separator == "," else _UNSPLIT
    sample = [cell for at in good[-20:] for cell in rows[at][:20] + rows[at][-20:]]
    others = [cell for cell in sample if not looks_numeric(cell)]
    numbers = len(sample) - len(others) + 1
    tidy = numbers / (numbers + sum(len(unsplit.findall(cell)) for cell in others))
    return len(good), tidy * steady / (good[-1] - good[0] + 1)


def is_comment(cells: list[str]) -> bool:
    """Whether a row starts with # and a blank."""
    return cells[0] == "#" or cells[0].startswith(("# ", "##"))


def is_footnote(cells: list[str], width: int, needs_number: bool) -> bool:
    """Whether a row at the end of the file is a remark.

    `needs_number` says that a lone first cell cannot be the label of a row of missing cells.
    """
    if _FOOTNOTE.match(cells[0]):
        return len(cells) != width or not has_number(cells[1:])
    if has_number(cells) or width == 1:
        return False
    sentence = " " in cells[0]
    if len(cells) < width:
        return sentence or len(cells) == 1
    return sentence and needs_number and len(trimmed(cells)) == 1


def legend_length(found: list[Record], width: int) -> int:
    """How many last rows, below a blank line, explain marks, as ":,not available" does."""
    spacing, length = line_spacing(found), 0
    for at in range(len(found) - 1, 1, -1):
        cells = found[at].cells
        if has_number(cells) or len(trimmed(cells)) > min(2, width - 2):
            break
        is_apart = found[at].line - found[at - 1].end > spacing
        if is_apart and any(len(trimmed(row.cells)) == 2 for row in found[at:]):
            length = len(found) - at
    return length


def line_spacing(found: list[Record]) -> int:
    """The blank lines between any two records, as in a file with doubled line ends."""
    return min((below.line - above.end for above, below in pairwise(found)), default=0)


def has_number(cells: list[str]) -> bool:
    """Whether any cell is a number in some spelling."""
    return any(map(looks_numeric, cells))


def usual_width(rows: list[list[str]]) -> int:
    """The length of row that accounts for the most cells."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width] * width, counts[width]))


def trimmed(cells: list[str]) -> list[str]:
    """The cells up to the last that holds something."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def quotes_are_regular(block: bytes, separator: str) -> bool:
    """Whether quotes only ever enclose whole cells, so that counting them finds what is inside."""
    if b'"' not in block:
        return True
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == QUOTE)
    edge = np.zeros(256, bool)
    edge[[NEWLINE, RETURN, QUOTE, *_bytes_of(separator)]] = True
    before, after = quotes[::2] - 1, quotes[1::2] + 1
    return bool(
        edge[data.take(before, mode="clip")].all() & edge[data.take(after, mode="clip")].all()
    )


def ends_inside_quotes(block: bytes, separator: str) -> bool:
    """Whether the block's last line end belongs to a quoted cell."""
    if b'"' not in block:
        return False
    if quotes_are_regular(block, separator):
        return bool(np.count_nonzero(np.frombuffer(block, np.uint8) == QUOTE) % 2)
    marks = re.escape(_bytes_of(separator))
    closers = re.findall(rb'(?<![^\r\n%s]) *+"(?:[^"]++|"")*+("?)' % marks, block)
    return bool(closers) and not closers[-1]


def unquoted(block: bytes, byte: int) -> NDArray[np.bool_]:
    """Where a byte occurs outside quotes, in a block whose quotes are regular."""
    data = np.frombuffer(block, np.uint8)
    found: NDArray[np.bool_] = data == byte
    if b'"' in block:
        quotes = np.flatnonzero(data == QUOTE)
        stretches = np.diff(quotes, prepend=0, append=len(data))
        found &= np.repeat(np.arange(len(stretches)) % 2 == 0, stretches)
    return found


def single_spaced(block: bytes) -> bytes:
    """The block with one space for each run of blanks, and none at either end of a line."""
    block = block.replace(b"\t", b" ").replace(b"\r", b" ")
    data = np.frombuffer(block, np.uint8)
    blank = unquoted(block, SPACE)
    blank[1:] &= blank[:-1] | (data[:-1] == NEWLINE)
    squeezed = data[~blank].tobytes()
    return squeezed.replace(b" \n", b"\n")


def _bytes_of(separator: str) -> bytes:
    return b" \t" if separator == WHITESPACE else separator.encode()
