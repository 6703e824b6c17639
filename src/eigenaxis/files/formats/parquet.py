"""Streaming a Parquet file in bounded memory, whatever the size of its row groups."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

# A column being decoded holds a page, and its dictionary if it has one.
_PLAIN_COLUMN_BYTES, _DICTIONARY_COLUMN_BYTES = 1 << 20, 3 << 20
DECODER_BYTES = 128 << 20


def describe(path: Path) -> tuple[Any, int]:
    """The Arrow schema and the number of rows."""
    with pq.ParquetFile(path) as file:
        return file.schema_arrow, file.metadata.num_rows


def batches(path: Path, fields: list[int], rows: int) -> Iterator[Any]:
    """Record batches of some fields, with at most `rows` rows each."""
    with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        every = file.schema_arrow.names
        if len(set(every)) < len(every):
            yield from (batch.select(fields) for batch in file.iter_batches(rows))
            return
        names = [every[at] for at in fields]
        groups = range(file.num_row_groups)
        at_once = min((_columns_at_once(file.metadata.row_group(at)) for at in groups), default=1)
        if len(names) <= at_once:
            yield from file.iter_batches(rows, columns=names)
            return
        shares = [names[start : start + at_once] for start in range(0, len(names), at_once)]
        for group in groups:
            yield from _rejoined(file, group, shares, rows)


def _columns_at_once(group: Any) -> int:
    if not group.num_columns:
        return 1
    coded = group.column(group.num_columns - 1).has_dictionary_page
    most = _DICTIONARY_COLUMN_BYTES if coded else _PLAIN_COLUMN_BYTES
    return max(1, DECODER_BYTES // min(most, int(group.total_byte_size) // group.num_columns + 1))


def _rejoined(file: Any, group: int, shares: list[list[str]], rows: int) -> Iterator[Any]:
    """Decode a few columns at a time into temporary files, then read those side by side."""
    if not file.metadata.row_group(group).num_rows:
        return
    with ExitStack() as stack:
        readers = []
        for names in shares:
            spill = stack.enter_context(TemporaryFile(prefix="eigenaxis-"))
            pieces = file.iter_batches(rows, row_groups=[group], columns=names)
            first = next(pieces)
            with pa.ipc.new_stream(spill, first.schema) as writer:
                writer.write_batch(first)
                for batch in pieces:
                    writer.write_batch(batch)
            spill.seek(0)
            readers.append(pa.ipc.open_stream(spill))
        names = [name for share in shares for name in share]
        for pieces in zip(*readers, strict=True):
            yield pa.record_batch([column for piece in pieces for column in piece.columns], names)
