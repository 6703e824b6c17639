"""Typed columns, as all formats but text, workbooks and matrices hold them.

PyArrow reads them because it decodes a page at a time. Polars holds a whole row group, and one
row group of embeddings is commonly gigabytes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.cells import Spelling
from eigenaxis.files.forking import require_polars
from eigenaxis.files.formats.typed import Typed, explained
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
    MAX_SEARCHED_FOR_DATES,
    SAMPLE_ROWS,
    Role,
    may_hold_labels,
    overridden,
    role_notes,
    role_of_values,
    unique_names,
)
from eigenaxis.files.stored import Stored
from eigenaxis.files.vectors import as_matrix, entry_names, main_vector, spread, usual_length

_NUMBERED_LABELS = (Role.CODE, Role.COUNTER, Role.IDENTIFIER)


class Columnar(Part):
    """Typed columns, with each list of numbers of one length spread into columns of its own."""

    def __init__(self, typed: Typed, stored: Stored, kind: str, options: ReadOptions) -> None:
        self._typed, self._size, self.layout = typed, stored.size, Layout(stored.name, kind)
        self._types = [_plain_type(kind) for kind in typed.schema.types]
        self._spelling = Spelling(options.decimal or ".", "", tuple(options.missing_markers))
        self.n_rows = self.estimated_rows = typed.n_rows
        self.variable_labels, self.value_labels = typed.variable_labels, typed.value_labels
        self._lengths: dict[int, int] = {}
        roles = self._field_roles(options)
        self._name_columns()
        options = replace(options, numeric=spread(options.numeric, self.vectors))
        self.roles = overridden([roles[at] for at, _ in self._sources], self.names, options)
        firsts = [at for at, (_, entry) in enumerate(self._sources) if not entry]
        names = [typed.schema.field(self._sources[at][0]).name for at in firsts]
        self.notes = [*typed.notes, *role_notes([self.roles[at] for at in firsts], names)]

    def _field_roles(self, options: ReadOptions) -> list[Role]:
        """Also finds the `_lengths` of the columns of vectors."""
        names, types = self._typed.schema.names, self._types
        is_narrow = len(names) <= MAX_SEARCHED_FOR_DATES
        doubtful = [
            at
            for at, (name, kind) in enumerate(zip(names, types, strict=True))
            if (_is_vector(kind) and name not in options.labels)
            or (_is_number(kind) and may_hold_labels(name))
            or (is_narrow and pa.types.is_integer(kind) and kind.bit_width > 16)
        ]
        head = next(self._read(doubtful, SAMPLE_ROWS), None) if doubtful else None
        roles = [_role_of_type(kind) for kind in types]
        for at, sample in zip(doubtful, () if head is None else head.columns, strict=False):
            if not _is_vector(types[at]):
                roles[at] = role_of_values(names[at], sample.to_pylist())
            elif length := usual_length(sample):
                roles[at], self._lengths[at] = Role.NUMBER, length
        for at, name in enumerate(names):
            declared = self._typed.roles.get(name)
            if declared and not (declared is Role.INDEX and roles[at] is Role.TEXT):
                roles[at] = declared
        others = [at for at, r in enumerate(roles) if r is Role.NUMBER and at not in self._lengths]
        vectors = {
            at: (not pa.types.is_integer(types[at].value_type), length)
            for at, length in self._lengths.items()
        }
        if (main := main_vector(vectors, len(others))) is not None:
            for at in {*others, *vectors} - {main}:
                roles[at] = Role.OTHER_VECTORS if at in vectors else Role.BESIDE_VECTORS
        return roles

    def _name_columns(self) -> None:
        """Name the columns, and note in `_sources` the field and list entry behind each."""
        fields, names, starts = self._typed.schema.names, list[str](), {}
        self._sources: list[tuple[int, int | None]] = []
        for at, name in enumerate(fields):
            starts[at], length = len(names), self._lengths.get(at)
            names += entry_names(name, length) if length else [name]
            self._sources += [(at, entry) for entry in (range(length) if length else [None])]
        self.names, _ = unique_names(names)
        self.vectors = {
            fields[at]: self.names[starts[at] : starts[at] + length]
            for at, length in self._lengths.items()
        }

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        require_polars()
        asked = [self._sources[at] for at in (*labels, *numbers)]
        fields = sorted({field for field, _ in asked})
        start = 0
        with explained(self.layout.file, self.layout.format):
            for batch in self._read(fields, self._batch_rows(fields)):
                columns = self._columns(batch, fields, start)
                chosen = [columns[field][entry or 0] for field, entry in asked]
                for slot, position in enumerate(labels):
                    if self._is_float_code(position):
                        chosen[slot] = chosen[slot].cast(pl.String).str.strip_suffix(".0")
                for slot, position in enumerate(numbers, len(labels)):
                    if asked[slot][1] is None or self._spelling.numeric_markers:
                        chosen[slot] = self._as_numbers(chosen[slot], self.names[position], start)
                yield named_by_slot(chosen, len(batch))
                start += len(batch)

    def numbers(self, numbers: Sequence[int]) -> Iterator[Numbers]:
        """Plain columns of floats need no Polars, and so can be fitted in a forked process."""
        asked = [self._sources[at] for at in numbers]
        fields = sorted({field for field, _ in asked})
        types = {self._types[field] for field in fields}
        one_list = len(fields) == 1 and len(asked) == self._lengths.get(fields[0])
        floats = types in ({pa.float32()}, {pa.float64()})
        if not (one_list or floats) or asked != sorted(asked) or self._spelling.numeric_markers:
            yield from self.batches([], numbers)
            return
        start = 0
        with explained(self.layout.file, self.layout.format):
            for batch in self._read(fields, self._batch_rows(fields)):
                if one_list:
                    yield self._matrix(batch.column(0), fields[0], start)
                else:
                    yield batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
                start += len(batch)

    def label_type(self, position: int) -> pl.DataType:
        if self._is_float_code(position):
            return pl.String()
        field, entry = self._sources[position]
        kind = self._types[field]
        return pl.Series(pa.nulls(0, kind if entry is None else kind.value_type)).dtype

    def _is_float_code(self, position: int) -> bool:
        """SPSS and SAS have only floats, but an id should not read 17.0."""
        kind = self._types[self._sources[position][0]]
        return self.roles[position] in _NUMBERED_LABELS and bool(pa.types.is_floating(kind))

    def _batch_rows(self, fields: list[int]) -> int:
        width = sum(self._lengths.get(field, 1) for field in fields)
        # Text may be long, so a row is also taken to be as large as it is on disk.
        row_bytes = max(8 * width, self._size // max(1, self.estimated_rows), 8)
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

    def _matrix(self, lists: Any, field: int, start: int) -> NDArray[Any]:
        name = self._typed.schema.field(field).name
        return as_matrix(lists, name, self._lengths[field], lambda row: self.locate(start + row))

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
                "read.not_numeric_type", name=name, file=self.layout.file, dtype=column.dtype
            )
        if markers := self._spelling.numeric_markers:
            column = column.clone().scatter(np.flatnonzero(np.isin(column, markers)), None)
        return without_nan(column)

    def _read(self, fields: list[int], rows: int) -> Iterator[Any]:
        stored = self._typed.schema.types
        changed = [slot for slot, at in enumerate(fields) if self._types[at] != stored[at]]
        for batch in self._typed.batches(fields, rows):
            if changed:
                columns = batch.columns
                for slot in changed:
                    columns[slot] = _as_type(columns[slot], self._types[fields[slot]])
                batch = pa.record_batch(columns, batch.schema.names)
            yield batch


def _is_number(kind: Any) -> bool:
    types = pa.types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def _is_vector(kind: Any) -> bool:
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists) and not pa.types.is_map(kind) and _is_number(kind.value_type)


def _role_of_type(kind: Any) -> Role:
    if pa.types.is_null(kind):
        return Role.EMPTY
    return Role.NUMBER if _is_number(kind) or pa.types.is_boolean(kind) else Role.TEXT


def _plain_type(kind: Any) -> Any:
    """For numbers in a wrapping, or of a type that Polars lacks, the one that they are read as."""
    if isinstance(kind, pa.FixedShapeTensorType):
        return kind.storage_type
    if isinstance(kind, pa.DictionaryType) and _role_of_type(kind.value_type) is Role.NUMBER:
        return _plain_type(kind.value_type)
    if _is_vector(kind) and pa.types.is_decimal256(kind.value_type):
        return pa.large_list(pa.float64())
    return pa.float64() if isinstance(kind, pa.Decimal256Type) else kind


def _as_type(column: Any, kind: Any) -> Any:
    if isinstance(column, pa.ExtensionArray):
        return column.storage
    column = column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column
    # By way of text, a decimal becomes the nearest float.
    return (column.cast(pa.string()) if pa.types.is_decimal256(column.type) else column).cast(kind)


def _plain_numbers(column: pl.Series) -> pl.Series:
    """Numbers in a type that NumPy computes with."""
    if column.dtype in (pl.Decimal, pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    return column.cast(pl.Float32) if str(column.dtype) == "Float16" else column
