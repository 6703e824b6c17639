"""A file's typed columns as Arrow record batches, whichever format they came from."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl
import pyarrow as pa

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.formats import arrow, parquet
from eigenaxis.files.roles import Role
from eigenaxis.files.stored import Stored, damaged
from eigenaxis.wording import Note

_PARTITION = re.compile(r"([^=]+)=(.*)")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass
class Typed:
    """The columns, and what the file itself declares about them, by name."""

    schema: Any
    n_rows: int
    batches: Callable[[list[int], int], Iterator[Any]]
    """Takes the positions of some fields, in order, and about how many rows a batch may have."""
    roles: dict[str, Role] = field(default_factory=dict)
    variable_labels: Mapping[str, str] = field(default_factory=dict)
    value_labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


@contextmanager
def explained(name: str, kind: str) -> Iterator[None]:
    """Turn a decoder's errors into ours."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError, pl.exceptions.PolarsError) as error:
        if isinstance(error, OSError) and error.errno:
            raise EigenaxisError("read.unreadable", file=name, reason=str(error)) from error
        raise damaged(name, kind, error) from error


def read_in_place(stored: Stored, kind: str) -> Typed:
    """A Parquet or Arrow file, with a column for each folder above it such as `year=2024`."""
    decoder = parquet if kind == "parquet" else arrow
    schema, n_rows = decoder.describe(stored.uncompressed().path)
    roles = dict.fromkeys(_pandas_index(schema), Role.INDEX)
    partitions, width = _partitions(stored.name), len(schema)
    roles |= dict.fromkeys(partitions, Role.PARTITION)
    added = [(name, value) for name, value in partitions.items() if name not in schema.names]
    for name, _ in added:
        schema = schema.append(pa.field(name, pa.string()))
    return Typed(schema, n_rows, partial(_in_place, stored, decoder.batches, width, added), roles)


def _in_place(
    stored: Stored,
    decode: Callable[[Path, list[int], int], Iterator[Any]],
    width: int,
    constants: list[tuple[str, str | None]],
    fields: list[int],
    rows: int,
) -> Iterator[Any]:
    own = [at for at in fields if at < width]
    for batch in stored.while_unchanged(decode(stored.path, own, rows)):
        for name, value in (constants[at - width] for at in fields[len(own) :]):
            batch = batch.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(batch)))
        yield batch


def _pandas_index(schema: Any) -> list[str]:
    with suppress(ValueError, TypeError, KeyError):  # None, or another program's idea of it.
        return [name for name in schema.pandas_metadata["index_columns"] if isinstance(name, str)]
    return []


def _partitions(path: str) -> dict[str, str | None]:
    folders = (_PARTITION.fullmatch(folder.name) for folder in Path(path).parents)
    pairs = [map(unquote, match.groups()) for match in takewhile(bool, folders) if match]
    return {name: None if value == _NULL_PARTITION else value for name, value in reversed(pairs)}


def converted(pieces: Iterable[Any]) -> Typed:
    """Arrow tables from a slow decoder, which thus runs only once. They wait in temporary files.

    A later piece may have more columns, or wider types.
    """
    spill = _Spill(pieces)
    return Typed(spill.schema, spill.n_rows, spill.batches)


class _Spill:
    def __init__(self, pieces: Iterable[Any]) -> None:
        folder = Path(tempfile.mkdtemp(prefix="eigenaxis-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._paths: list[str] = []
        self.schema, self.n_rows = pa.schema([]), 0
        for piece in pieces:
            self.schema = pa.unify_schemas(
                [self.schema, piece.schema], promote_options="permissive"
            )
            self.n_rows += len(piece)
            self._paths.append(str(folder / str(len(self._paths))))
            with pa.ipc.new_stream(self._paths[-1], piece.schema) as writer:
                writer.write_table(piece)

    def batches(self, fields: list[int], rows: int) -> Iterator[Any]:
        wanted = pa.schema([self.schema.field(at) for at in fields])
        return arrow.resized(self._stored_batches(wanted), rows)

    def _stored_batches(self, wanted: Any) -> Iterator[Any]:
        for path in self._paths:
            with pa.OSFile(path) as file:
                for batch in pa.ipc.open_stream(file):
                    names = set(batch.schema.names)
                    columns = [
                        batch[name] if name in names else pa.nulls(len(batch), kind)
                        for name, kind in zip(wanted.names, wanted.types, strict=True)
                    ]
                    columns = [
                        column if column.type == kind else column.cast(kind, safe=False)
                        for column, kind in zip(columns, wanted.types, strict=True)
                    ]
                    yield pa.record_batch(columns, wanted.names) if columns else batch.select([])
