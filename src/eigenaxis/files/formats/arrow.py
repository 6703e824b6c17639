"""Streaming an Arrow file, in the random-access (Feather) or the streaming form."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from eigenaxis.files.part import BATCH_BYTES

_RANDOM_ACCESS = b"ARROW1"


def describe(path: Path) -> tuple[Any, int]:
    """The Arrow schema and the number of rows."""
    with pa.memory_map(str(path)) as source:
        if source.read_at(len(_RANDOM_ACCESS), 0) != _RANDOM_ACCESS:
            reader = pa.ipc.open_stream(source)
            return reader.schema, sum(map(len, reader))
        # Only one column is uncompressed to count the rows.
        narrow = pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(included_fields=[0]))
        return pa.ipc.open_file(source).schema, sum(map(len, _each_batch(narrow)))


def batches(path: Path, fields: list[int], rows: int) -> Iterator[Any]:
    """Record batches of some fields, with about `rows` rows each."""
    return resized((batch.select(fields) for batch in _stored_batches(path)), rows)


def resized(stored: Iterable[Any], rows: int) -> Iterator[Any]:
    """Record batches, cut or joined to about `rows` rows each."""
    held: list[Any] = []
    count = 0
    for batch in stored:
        for start in range(0, len(batch), rows):
            held.append(batch.slice(start, rows))
            count += len(held[-1])
            if 2 * count >= rows:
                yield from pa.Table.from_batches(held).combine_chunks().to_batches()
                held, count = [], 0
    if held:
        yield from pa.Table.from_batches(held).combine_chunks().to_batches()


def _stored_batches(path: Path) -> Iterator[Any]:
    with pa.OSFile(str(path)) as source:
        is_random_access = source.read(len(_RANDOM_ACCESS)) == _RANDOM_ACCESS
        source.seek(0)
        reader = (pa.ipc.open_file if is_random_access else pa.ipc.open_stream)(source)
        # Mapped pages count as memory in use, so only batches too large to copy are mapped.
        if is_random_access and source.size() > 8 * BATCH_BYTES * reader.num_record_batches:
            reader = pa.ipc.open_file(pa.memory_map(str(path)))
        yield from _each_batch(reader) if is_random_access else reader


def _each_batch(reader: Any) -> Iterator[Any]:
    return map(reader.get_batch, range(reader.num_record_batches))
