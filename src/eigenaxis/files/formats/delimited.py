"""A text table: its layout is found from the head, and then it is streamed in blocks."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase, listing
from eigenaxis.files.cells import looks_numeric
from eigenaxis.files.forking import require_polars
from eigenaxis.files.parsing import records
from eigenaxis.files.parsing.block_parser import MAX_NARROW_COLUMNS, BlockParser, Parsed
from eigenaxis.files.parsing.csv_layout import CsvLayout, excerpt, role_of_cells
from eigenaxis.files.parsing.records import LineError, Record, is_footnote
from eigenaxis.files.parsing.text_file import TextFile
from eigenaxis.files.part import Layout, Numbers, Part, frame_of, in_turn
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import Role, overridden, role_notes
from eigenaxis.names import find_columns
from eigenaxis.wording import Note

BLOCK_BYTES = 6 << 20
_BLOCKS_PER_WIDE_BATCH = 6
_TAIL_LINES, _TAIL_BYTES = 40, 1 << 16
_READING_THREADS = 2
_MAX_QUOTED_FAULTS = 10


class Lines(NamedTuple):
    """Whole records, and where they start in the text."""

    data: bytes
    offset: int


class Delimited(Part):
    """CSV and its relatives.

    Attributes:
        on_block: Is shown each block and its first row's position, before its cells are checked.
        glimpsed: The columns of text that it sees.
        unchecked_rows: Positions of rows that will be left out, and so may hold anything.
    """

    is_parsed = True
    on_block: Callable[[Parsed, int], None] | None = None
    glimpsed: Sequence[int] = ()
    unchecked_rows: NDArray[np.intp] = np.empty(0, np.intp)

    def __init__(self, text: TextFile, options: ReadOptions) -> None:
        self._text, self._options = text, options
        self._csv = csv = CsvLayout(text, options)
        self.names, self.named = csv.names, csv.header_line is not None
        self.notes = list(csv.notes)
        if text.encoding != "utf-8" and not options.encoding:
            self.notes.insert(0, Note("files.encoding", {"encoding": text.encoding}))
        self.estimated_rows = max(1, round((text.size - csv.start) / csv.bytes_per_row))
        self.label_rows = csv.label_rows
        self._footer: int | None = None  # Where the footnotes start, once known.
        self.roles = csv.roles
        self.roles = overridden(self._with_late_columns(), self.names, options)
        self.notes += role_notes(self.roles, self.names)
        self.layout = Layout(
            str(text.name),
            "text",
            encoding=text.encoding,
            separator=csv.separator,
            decimal=csv.spelling.decimal,
            thousands=csv.thousands,
            header_line=csv.header_line,
            first_data_line=csv.rows[0].line + 1,
        )
        if csv.complete:
            blocks = self._blocks()
            self.n_rows = self.estimated_rows = sum(len(self._records(block)) for block in blocks)

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        blocks = self._checked(self._parser(labels, numbers))
        if len(numbers) > MAX_NARROW_COLUMNS and not self._csv.huge[list(numbers)].any():
            return _wide_frames(blocks)
        return map(Parsed.as_frame, blocks)

    def numbers(self, numbers: Sequence[int]) -> Iterator[Numbers]:
        return (parsed.numbers for parsed in self._checked(self._parser([], numbers)))

    def unchecked_batches(
        self, labels: Sequence[int], numbers: Sequence[int]
    ) -> Iterator[pl.DataFrame]:
        """As `batches`, but a cell that is no number is missing."""
        return map(Parsed.as_frame, self._counted(self._parser(labels, numbers)))

    def require_unchanged(self) -> None:
        self._text.require_unchanged()

    def locate(self, row: int) -> Phrase:
        return next(self._places([row]), None) or super().locate(row)

    def _places(self, rows: list[int]) -> Iterator[Phrase]:
        """Where these rows, in order, stand."""
        numeric = [at for at, role in enumerate(self.roles) if role is Role.NUMBER]
        parser, start = BlockParser(self._csv, [], numeric[:1]), 0
        for block in self._blocks():
            stop = start + self._parse(parser, block).n_rows
            if within := [row - start for row in rows if start <= row < stop]:
                found = self._records(block)
                yield from (self._place(block, found[row].line) for row in within)
            start = stop

    def _parser(self, labels: Sequence[int], numbers: Sequence[int]) -> BlockParser:
        trusted = find_columns(self._options.numeric, self.names)
        return BlockParser(self._csv, labels, numbers, trusted, self.glimpsed)

    def _counted(self, parser: BlockParser) -> Iterator[Parsed]:
        count = 0
        for parsed in self._parsed(parser):
            count += parsed.n_rows
            yield parsed
        self.n_rows = self.estimated_rows = count

    def _checked(self, parser: BlockParser) -> Iterator[Parsed]:
        """After a cell that is no number, the rest is read only to find the other such columns."""
        start, faults = 0, None
        try:
            for parsed in self._counted(parser):
                if self.on_block is not None:
                    self.on_block(parsed, start)
                if parsed.faults is not None:
                    found = parsed.faults.with_columns(pl.col("row") + start).sort("row", "column")
                    found = found.filter(~np.isin(found["row"], self.unchecked_rows))
                    found = found if faults is None else pl.concat([faults, found])
                    faults = (
                        found.filter(pl.col("column").is_first_distinct()) if len(found) else None
                    )
                if faults is None:
                    yield parsed
                start += parsed.n_rows
        except EigenaxisError:
            if faults is None:
                raise
        if faults is not None:
            raise self._cell_error(faults)

    def _cell_error(self, faults: pl.DataFrame) -> EigenaxisError:
        quoted, told = faults.head(_MAX_QUOTED_FAULTS), []
        places = self._places(quoted["row"].to_list())
        for (_, column, cell, code), place in zip(quoted.rows(), places, strict=False):
            reason = "other_spelling" if code == "not_a_number" and looks_numeric(cell) else code
            shown = cell if len(cell) <= 60 else cell[:59] + "…"
            facts = {"name": self.names[column], "cell": shown, "place": place}
            if len(faults) == 1:
                return EigenaxisError(f"read.{reason}", **facts)
            told.append(Phrase("read.bad_cell", reason=Phrase(f"read.is_{reason}"), **facts))
        if rest := [self.names[column] for column in faults["column"][len(told) :]]:
            told.append(Phrase("read.more_bad_columns", names=listing(rest, most=200)))
        return EigenaxisError("read.bad_cells", count=len(faults), cells=in_turn(told))

    def _with_late_columns(self) -> list[Role]:
        """Look further down for columns that are empty in the head."""
        roles = list(self._csv.roles)
        empty = [position for position, role in enumerate(roles) if role is Role.EMPTY]
        if empty and not self._csv.complete:
            parser = BlockParser(self._csv, empty, [])
            for parsed in self._parsed(parser):
                for position, cells in zip(empty, parsed.labels, strict=True):
                    if roles[position] is Role.EMPTY and cells.null_count() < len(cells):
                        roles[position] = role_of_cells(cells, self._options.missing_markers)
                if Role.EMPTY not in roles:
                    break
        return roles

    def _parsed(self, parser: BlockParser) -> Iterator[Parsed]:
        parse, blocks = partial(self._parse, parser), self._blocks()
        results = map(parse, blocks) if self._csv.complete else _map_ahead(parse, blocks)
        return (parsed for parsed in results if parsed.n_rows)

    def _parse(self, parser: BlockParser, block: Lines) -> Parsed:
        with self._placing(block):
            return parser.parse(block.data)

    def _blocks(self) -> Iterator[Lines]:
        """The rows below the heading and above the footnotes, in blocks of whole records."""
        require_polars()
        # Cells cut out as text take several times the memory of cells parsed in place.
        size = BLOCK_BYTES if self._csv.plain else BLOCK_BYTES // 2
        held, start = b"", self._csv.start
        for data in self._text.blocks(size, start):
            # A short last piece joins the one before, so that the footer lies in one block.
            if held and len(data) >= size // 8 and not self._is_open(Lines(held, start)):
                yield Lines(held, start)
                start, held = start + len(held), b""
            held += data
        last = Lines(held if held.endswith(b"\n") else held + b"\n", start)
        if self._is_open(last):
            self._fail_at_open_quote(last)
        if (end := self._find_footer(last) - start) > 0:
            yield Lines(last.data[:end], start)

    def _is_open(self, block: Lines) -> bool:
        is_open = records.ends_inside_quotes(block.data, self._csv.separator)
        if is_open and len(block.data) > 2 * records.MAX_CELL_BYTES:
            self._fail_at_open_quote(block)
        return is_open

    def _fail_at_open_quote(self, block: Lines) -> None:
        with self._placing(block):
            raise LineError(self._records(block)[-1].line, "read.unclosed_quote")

    def _tail(self, block: Lines) -> list[tuple[Record, int]]:
        """A block's last records, each with its offset in the text."""
        data, cut = block.data, len(block.data.rstrip(b"\r\n\t ,;"))
        lines = 2 * (self._options.skip_footer or 0) + _TAIL_LINES
        separator = self._csv.separator
        while cut > 0 and (lines > 0 or records.ends_inside_quotes(data[:cut], separator)):
            cut = data.rfind(b"\n", 0, cut - 1) + 1
            lines -= 1 + (len(data) - cut) // _TAIL_BYTES
        tail = Lines(data[cut:], block.offset + cut)
        starts = np.cumsum([tail.offset, *map(len, tail.data.splitlines(keepends=True))])
        return [(record, int(starts[record.line])) for record in self._records(tail)]

    def _find_footer(self, block: Lines) -> int:
        if self._footer is None:
            tail = self._tail(block)
            count = self._options.skip_footer
            if count is None:
                count = self._count_footnotes([record for record, _ in tail])
                if count:
                    text = excerpt(tail[-count][0].cells)
                    self.notes.append(Note("files.footnotes", {"count": count, "text": text}))
            count = min(count, len(tail))
            self._footer = tail[-count][1] if count else block.offset + len(block.data)
        return self._footer

    def _count_footnotes(self, tail: list[Record]) -> int:
        """A lone cell counts as one only after a blank line, or in a column of numbers."""
        if legend := records.legend_length(tail, self._csv.width):
            return legend + self._count_footnotes(tail[:-legend])
        first, spacing = len(tail), records.line_spacing(tail)
        while first > 1 and is_footnote(tail[first - 1].cells, self._csv.width, True):
            first -= 1
        for at in range(first, len(tail)):
            unlabelled = self.roles[0] is Role.NUMBER or tail[at].line - tail[at - 1].end > spacing
            if is_footnote(tail[at].cells, self._csv.width, unlabelled):
                return len(tail) - at
        return 0

    def _records(self, block: Lines) -> list[Record]:
        with self._placing(block):
            return records.split_block(block.data, self._csv.separator)

    @contextmanager
    def _placing(self, block: Lines) -> Iterator[None]:
        try:
            yield
        except LineError as error:
            raise error.at(self._place(block, error.line)) from None

    def _place(self, block: Lines, line: int) -> Phrase:
        """Lines are counted only when one must be named, by reading up to it again."""
        rest = block.offset
        for data in self._text.blocks(BLOCK_BYTES):
            line += data.count(b"\n", 0, rest)
            rest -= len(data)
            if rest <= 0:
                break
        return self._text.place(line + 1)


def _wide_frames(blocks: Iterator[Parsed]) -> Iterator[pl.DataFrame]:
    """A frame costs time for each column, so several blocks of few rows share one."""
    while group := list(islice(blocks, _BLOCKS_PER_WIDE_BATCH)):
        labels, matrices, *_ = zip(*group, strict=True)
        joined = [pl.concat(pieces) for pieces in zip(*labels, strict=True)]
        yield frame_of(joined, np.concatenate(matrices))


def _map_ahead(parse: Callable[[Lines], Parsed], blocks: Iterator[Lines]) -> Iterator[Parsed]:
    """`map`, with the next results prepared while the caller uses this one."""
    pending: deque[Future[Parsed]] = deque()
    with ThreadPoolExecutor(_READING_THREADS, thread_name_prefix="eigenaxis-read") as pool:
        for block in blocks:
            pending.append(pool.submit(parse, block))
            if len(pending) > _READING_THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
