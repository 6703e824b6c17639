"""A text table: surveyed once, then streamed in blocks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice, repeat
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from eigenaxis.files.forking import require_polars
from eigenaxis.files.parsing import records
from eigenaxis.files.parsing.block_parser import BlockParser
from eigenaxis.files.parsing.csv_layout import WIDEST_PLAIN, Survey, excerpt, role_of_cells
from eigenaxis.files.parsing.records import LineError, Record
from eigenaxis.files.parsing.totals import Vector, is_footnote, is_total, is_total_label
from eigenaxis.files.part import Layout, Numbers, Part, ahead, frame_of
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import Role, overridden, role_notes
from eigenaxis.files.stored import Text
from eigenaxis.names import find_columns
from eigenaxis.wording import Note

BLOCK_BYTES = 6 << 20
_BLOCKS_PER_WIDE_BATCH = 6
_TAIL_LINES, _TAIL_BYTES = 40, 1 << 16
_Batch = TypeVar("_Batch", bound=Numbers)


class Block(NamedTuple):
    """Whole records, and where they start in the text."""

    data: bytes
    offset: int


class Delimited(Part):
    """CSV and its relatives."""

    def __init__(self, text: Text, options: ReadOptions) -> None:
        self._text, self._options = text, options
        self._survey = survey = Survey(text, options)
        self.names, self.named = survey.names, survey.header_line is not None
        self.notes = list(survey.notes)
        if text.encoding != "utf-8" and not options.encoding:
            self.notes.insert(0, Note("files.encoding", {"encoding": text.encoding}))
        self.estimated_rows = max(1, round((text.size - survey.start) / survey.bytes_per_row))
        # Where the rows of data start and end, and where the footnotes start, once known.
        self._start = survey.start
        self._end: int | None = None
        self._footer: int | None = None
        self.roles = survey.roles
        self.roles = overridden(self._with_late_columns(), self.names, options)
        self.notes += role_notes(self.roles, self.names)
        first = self._set_aside_first_total()
        self.layout = Layout(
            text.name,
            "text",
            encoding=text.encoding,
            separator=survey.separator,
            decimal=survey.spelling.decimal,
            thousands=survey.thousands,
            header_line=survey.header_line,
            first_data_line=first.line + 1,
        )
        if survey.complete:
            blocks = self._data_blocks()
            self.n_rows = self.estimated_rows = sum(len(self._records(block)) for block in blocks)

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        if len(numbers) > WIDEST_PLAIN and not self._survey.huge[list(numbers)].any():
            return self._wide_batches(labels, numbers)
        return self._counted(self._parser(labels, numbers).parse)

    def numbers(self, numbers: Sequence[int]) -> Iterator[Numbers]:
        return self._counted(self._parser([], numbers).parse_cheaply)

    def require_unchanged(self) -> None:
        self._text.require_unchanged()

    def locate(self, row: int) -> str:
        parser = BlockParser(self._survey, [], self._numeric[:1], lenient=True)
        rest = row
        for block in self._data_blocks():
            with self._placing(block):
                height = len(parser.parse_cheaply(block.data))
            if rest < height:
                return self._place(block, self._records(block)[rest].line)
            rest -= height
        return super().locate(row)

    def _wide_batches(
        self, labels: Sequence[int], numbers: Sequence[int]
    ) -> Iterator[pl.DataFrame]:
        """A frame costs time for each column, so several blocks of few rows share one."""
        texts = self.batches(labels, []) if labels else repeat(pl.DataFrame())
        pairs = zip(texts, self.numbers(numbers), strict=False)
        while group := list(islice(pairs, _BLOCKS_PER_WIDE_BATCH)):
            frames, matrices = zip(*group, strict=True)
            yield frame_of(pl.concat(frames).get_columns(), np.concatenate(matrices))

    def _parser(self, labels: Sequence[int], numbers: Sequence[int]) -> BlockParser:
        trusted = find_columns(self._options.numeric, self.names)
        return BlockParser(self._survey, labels, numbers, trusted)

    def _counted(self, parse: Callable[[bytes], _Batch]) -> Iterator[_Batch]:
        count = 0
        for batch in self._parsed(parse, self._data_blocks()):
            count += len(batch)
            yield batch
        self.n_rows = self.estimated_rows = count

    @property
    def _numeric(self) -> list[int]:
        return [position for position, role in enumerate(self.roles) if role is Role.NUMBER]

    def _with_late_columns(self) -> list[Role]:
        """Look further down for columns that are empty in the head."""
        roles = list(self._survey.roles)
        empty = [position for position, role in enumerate(roles) if role is Role.EMPTY]
        if empty and not self._survey.complete:
            parser = BlockParser(self._survey, empty, [])
            for frame in self._parsed(parser.parse, self._body_blocks()):
                for position, cells in zip(empty, frame, strict=True):
                    if roles[position] is Role.EMPTY and cells.null_count() < len(cells):
                        roles[position] = role_of_cells(cells, self._options.missing_markers)
                if Role.EMPTY not in roles:
                    break
        return roles

    def _parsed(
        self, parse: Callable[[bytes], _Batch], blocks: Iterator[Block]
    ) -> Iterator[_Batch]:
        def placed(block: Block) -> _Batch:
            with self._placing(block):
                return parse(block.data)

        batches = map(placed, blocks) if self._survey.complete else ahead(placed, blocks)
        return (batch for batch in batches if len(batch))

    def _data_blocks(self) -> Iterator[Block]:
        """The rows of data alone."""
        return self._blocks(self._start, self._find_end)

    def _body_blocks(self) -> Iterator[Block]:
        """The rows of data and any totals."""
        return self._blocks(self._survey.start, self._find_footer)

    def _blocks(self, start: int, find_end: Callable[[Block], int]) -> Iterator[Block]:
        """Blocks that end where a record does. The last is cut where `find_end` says."""
        require_polars()
        # Cells cut out as text take several times the memory of cells parsed in place.
        size = BLOCK_BYTES if self._survey.plain else BLOCK_BYTES // 2
        held = b""
        for data in self._text.blocks(size, start):
            # A short last piece joins the one before, so that the footer lies in one block.
            if held and len(data) >= size // 8 and not self._is_open(Block(held, start)):
                yield Block(held, start)
                start, held = start + len(held), b""
            held += data
        last = Block(held if held.endswith(b"\n") else held + b"\n", start)
        if self._is_open(last):
            self._fail_at_open_quote(last)
        if (end := find_end(last) - start) > 0:
            yield Block(last.data[:end], start)

    def _is_open(self, block: Block) -> bool:
        is_open = records.ends_inside_quotes(block.data, self._survey.separator)
        if is_open and len(block.data) > 2 * records.LONGEST_CELL:
            self._fail_at_open_quote(block)
        return is_open

    def _fail_at_open_quote(self, block: Block) -> None:
        with self._placing(block):
            raise LineError(self._records(block)[-1].line, records.UNCLOSED_QUOTE)

    def _tail(self, block: Block) -> list[tuple[Record, int]]:
        """A block's last records, each with its offset in the text."""
        data, cut = block.data, len(block.data.rstrip(b"\r\n\t ,;"))
        lines = 2 * (self._options.skip_footer or 0) + _TAIL_LINES
        separator = self._survey.separator
        while cut > 0 and (lines > 0 or records.ends_inside_quotes(data[:cut], separator)):
            cut = data.rfind(b"\n", 0, cut - 1) + 1
            lines -= 1 + (len(data) - cut) // _TAIL_BYTES
        tail = Block(data[cut:], block.offset + cut)
        starts = np.cumsum([tail.offset, *map(len, tail.data.splitlines(keepends=True))])
        return [(record, int(starts[record.line])) for record in self._records(tail)]

    def _find_footer(self, block: Block) -> int:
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
        """Below a blank line, or over a column of numbers, a lone word labels no row."""
        first, spacing = len(tail), records.line_spacing(tail)
        while first > 1 and is_footnote(tail[first - 1].cells, self._survey.width, True):
            first -= 1
        for at in range(first, len(tail)):
            unlabelled = self.roles[0] is Role.NUMBER or tail[at].line - tail[at - 1].end > spacing
            if is_footnote(tail[at].cells, self._survey.width, unlabelled):
                return len(tail) - at
        return 0

    def _find_end(self, block: Block) -> int:
        if self._end is None:
            end = self._find_footer(block)
            tail = self._tail(Block(block.data[: end - block.offset], block.offset))
            self._end = tail[-1][1] if tail and self._is_total(tail[-1][0], "last") else end
        return self._end

    def _set_aside_first_total(self) -> Record:
        first, *others = self._survey.rows
        if not (others and self._is_total(first, "first")):
            return first
        self._start = self._survey.second_start
        return others[0]

    def _is_total(self, record: Record, end: str) -> bool:
        survey, numeric = self._survey, self._numeric
        if self._options.keep_totals or len(record.cells) < survey.width:
            return False
        row = survey.spelling.parse(pl.Series(record.cells))[0][numeric]
        labelled = is_total_label(record.cells)
        sample = None if survey.complete else survey.values[1:, numeric]
        found = is_total(row, labelled, sample, lambda: self._sums)
        if found or labelled:
            code = f"{end}_total" if found else "total_kept"
            self.notes.append(Note(f"files.{code}", {"text": excerpt(record.cells)}))
        return found

    @cached_property
    def _sums(self) -> tuple[Vector, int]:
        parser = BlockParser(self._survey, [], self._numeric, lenient=True)
        sums, count = np.zeros(len(self._numeric)), 0
        for batch in self._parsed(parser.parse_cheaply, self._body_blocks()):
            sums += np.nansum(np.asarray(batch), axis=0, dtype=np.float64)
            count += len(batch)
        return sums, count

    def _records(self, block: Block) -> list[Record]:
        with self._placing(block):
            return records.split_block(block.data, self._survey.separator)

    @contextmanager
    def _placing(self, block: Block) -> Iterator[None]:
        try:
            yield
        except LineError as error:
            raise error.at(self._place(block, error.line)) from None

    def _place(self, block: Block, line: int) -> str:
        """Lines are counted only when one must be named, by reading up to it again."""
        rest = block.offset
        for data in self._text.blocks(BLOCK_BYTES):
            line += data.count(b"\n", 0, rest)
            rest -= len(data)
            if rest <= 0:
                break
        return self._text.place(line + 1)
