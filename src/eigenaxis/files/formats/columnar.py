"""Typed columns, as Parquet and Arrow files hold them.

PyArrow reads them because it decodes a page at a time. Polars holds a whole row group, and one
row group of embeddings is commonly gigabytes.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.cells import Spelling
from eigenaxis.files.forking import require_polars
from eigenaxis.files.formats import arrow, parquet
from eigenaxis.files.part import (
    BATCH_BYTES,
    Layout,
    Numbers,
    Part,
    columns_of,
    named_by_slot,
    slots,
    without_nan,
)
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import (
    Role,
    may_number_rows,
    overridden,
    role_notes,
    role_of_whole_numbers,
    unique_names,
)
from eigenaxis.files.stored import Stored, damaged

_SAMPLE_ROWS = 1000


class Columnar(Part):
    """Typed columns, with each list of numbers of one length spread into columns of its own."""

    def __init__(self, stored: Stored, kind: str, options: ReadOptions) -> None:
        self._stored, self.layout = stored, Layout(stored.name, kind)
        self._format = parquet if kind == "parquet" else arrow
        self._spelling = Spelling(options.decimal or ".", "", tuple(options.missing_markers))
        with self._explained():
            self._schema, self.n_rows = self._format.describe(stored.path)
            self.estimated_rows = self.n_rows
            self._lengths: dict[int, int] = {}
            names, roles = self._name_columns()
        self.names, _ = unique_names(names)
        self.roles = overridden(roles, self.names, options)
        self.notes = role_notes(self.roles, self.names)

    def _name_columns(self) -> tuple[list[str], list[Role]]:
        """Name the columns, and note in `_sources` the field and list entry behind each."""
        fields = list(self._schema)
        doubtful = [
            at
            for at, field in enumerate(fields)
            if _is_vector(field.type)
            or (pa.types.is_integer(field.type) and may_number_rows(field.name))
        ]
        if doubtful:
            require_polars()
        head = next(self._read(doubtful, _SAMPLE_ROWS), None) if doubtful else None
        samples = {} if head is None else dict(zip(doubtful, head.columns, strict=True))
        names, roles = [], []
        self._sources: list[tuple[int, int | None]] = []
        for at, field in enumerate(fields):
            if _is_vector(field.type) and (length := _usual_length(field.type, samples.get(at))):
                self._lengths[at] = length
                names += [f"{field.name}_{entry}" for entry in range(length)]
                roles += [Role.NUMBER] * length
                self._sources += [(at, entry) for entry in range(length)]
            else:
                names.append(field.name)
                roles.append(_role(field, samples.get(at)))
                self._sources.append((at, None))
        return names, roles

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        require_polars()
        asked = [self._sources[at] for at in (*labels, *numbers)]
        fields = sorted({field for field, _ in asked})
        start = 0
        with self._explained():
            for batch in self._read(fields, self._batch_rows(fields)):
                columns = self._columns(batch, fields, start)
                chosen = [columns[field][entry or 0] for field, entry in asked]
                for slot, position in enumerate(numbers, len(labels)):
                    if asked[slot][1] is None or self._spelling.numeric_markers:
                        chosen[slot] = self._as_numbers(chosen[slot], self.names[position], start)
                yield named_by_slot(chosen, len(batch))
                start += len(batch)

    def numbers(self, numbers: Sequence[int]) -> Iterator[Numbers]:
        """Plain columns of floats need no Polars, and so can be fitted in a forked process."""
        asked = [self._sources[at] for at in numbers]
        fields = sorted({field for field, _ in asked})
        types = {self._schema.field(field).type for field in fields}
        one_list = len(fields) == 1 and len(asked) == self._lengths.get(fields[0])
        floats = types in ({pa.float32()}, {pa.float64()})
        if not (one_list or floats) or asked != sorted(asked) or self._spelling.numeric_markers:
            yield from self.batches([], numbers)
            return
        start = 0
        with self._explained():
            for batch in self._read(fields, self._batch_rows(fields)):
                if one_list:
                    yield self._matrix(batch.column(0), fields[0], start)
                else:
                    yield batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
                start += len(batch)

    def label_type(self, position: int) -> pl.DataType:
        field, entry = self._sources[position]
        kind = self._schema.field(field).type
        return pl.Series(pa.nulls(0, kind if entry is None else kind.value_type)).dtype

    def _batch_rows(self, fields: list[int]) -> int:
        width = sum(self._lengths.get(field, 1) for field in fields)
        # Text may be long, so a row is also taken to be as large as it is on disk.
        row_bytes = max(8 * width, self._stored.size // max(1, self.estimated_rows), 8)
        return max(64, BATCH_BYTES // row_bytes)

    def _columns(self, batch: Any, fields: list[int], start: int) -> dict[int, list[pl.Series]]:
        batch = batch.rename_columns(slots(len(fields)))
        plain = [slot for slot, field in enumerate(fields) if field not in self._lengths]
        frame = pl.DataFrame(batch.select(plain)) if plain else pl.DataFrame()
        columns = {fields[slot]: [column] for slot, column in zip(plain, frame, strict=True)}
        for slot, field in enumerate(fields):
            if field in self._lengths:
                matrix = self._matrix(batch.column(slot), field, start)
                columns[field] = columns_of(matrix)
        return columns

    def _matrix(self, vectors: Any, field: int, start: int) -> NDArray[Any]:
        require_polars()
        length = self._lengths[field]
        lengths = pl.Series(vectors.value_lengths())
        if len(wrong := (lengths != length).arg_true()):
            sizes, place = (
                {"found": lengths[wrong[0]], "length": length},
                self.locate(start + wrong[0]),
            )
            raise EigenaxisError(
                "read.list_length", name=self._schema.names[field], place=place, **sizes
            )
        entries = pl.Series(vectors.flatten())
        values: NDArray[Any] = _plain_numbers(entries).to_numpy().reshape(-1, length)
        if not vectors.null_count:
            return values
        padded = np.full((len(vectors), length), np.nan, np.result_type(values, np.float32))
        padded[lengths.is_not_null().to_numpy()] = values
        return padded

    def _as_numbers(self, column: pl.Series, name: str, start: int) -> pl.Series:
        if column.dtype in (pl.String, pl.Categorical):
            values, strays = self._spelling.parse(column.cast(pl.String))
            if len(strays):
                cell, place = column[int(strays[0])], self.locate(start + int(strays[0]))
                raise EigenaxisError("read.not_a_number", name=name, cell=cell, place=place)
            return pl.Series(values, nan_to_null=True)
        column = _plain_numbers(column)
        if not column.dtype.is_numeric():
            raise EigenaxisError(
                "read.not_numeric_type", name=name, file=self._stored.name, dtype=column.dtype
            )
        if markers := self._spelling.numeric_markers:
            column = column.clone().scatter(np.flatnonzero(np.isin(column, markers)), None)
        return without_nan(column)

    def _read(self, fields: list[int], rows: int) -> Iterator[Any]:
        return self._stored.while_unchanged(self._format.batches(self._stored.path, fields, rows))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError, pl.exceptions.PolarsError) as error:
            if isinstance(error, OSError) and error.errno:
                raise EigenaxisError(
                    "read.unreadable", file=self._stored.name, reason=str(error)
                ) from error
            raise damaged(self._stored.name, self.layout.format, error) from error


def _is_number(kind: Any) -> bool:
    types = pa.types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def _is_vector(kind: Any) -> bool:
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists) and not pa.types.is_map(kind) and _is_number(kind.value_type)


def _usual_length(kind: Any, sample: Any) -> int:
    """The length of a column's lists, or 0 if they have many, as lists of tokens do."""
    if pa.types.is_fixed_size_list(kind):
        return int(kind.list_size)
    lengths = pl.Series([] if sample is None else sample.value_lengths()).drop_nulls()
    if lengths.is_empty():
        return 0
    usual = int(lengths.mode().sort()[-1])
    return usual if (lengths == usual).sum() > len(lengths) / 2 else 0


def _role(field: Any, sample: Any) -> Role:
    if pa.types.is_null(field.type):
        return Role.EMPTY
    if not (_is_number(field.type) or pa.types.is_boolean(field.type)):
        return Role.TEXT
    if sample is None:
        return Role.NUMBER
    return role_of_whole_numbers(field.name, pl.Series(sample).drop_nulls().cast(str).to_list())


def _plain_numbers(column: pl.Series) -> pl.Series:
    """Numbers in a type that NumPy computes with."""
    if column.dtype in (pl.Decimal, pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    return column.cast(pl.Float32) if str(column.dtype) == "Float16" else column
