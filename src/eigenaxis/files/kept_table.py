"""A table of moderate size, decoded once into memory with its labels."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.part import Numbers
from eigenaxis.files.table import Table
from eigenaxis.floats import Floats

_MAX_KEPT_CELLS = 1 << 23
_SLOW_FORMATS = ("text", "parquet")


def parsed_once(table: Table) -> Table:
    """For a job of several passes. Larger text keeps only its numbers, in a temporary file."""
    if isinstance(table, _KeptTable) or table.layout.format not in _SLOW_FORMATS:
        return table
    table.expect_passes()
    if table.estimated_rows * len(table.names) <= _MAX_KEPT_CELLS:
        with suppress(EigenaxisError):  # A bad cell matters only if its column is asked for.
            return _KeptTable(table)
    return table


class _KeptTable(Table):
    def __init__(self, table: Table) -> None:
        vars(self).update(vars(table))
        self._slots = {name: at for at, name in enumerate(table.columns)}
        texts = [name for name in table.names if name not in self._slots]
        self._texts, self._frames = set(texts), list(table.batches(table.columns, texts))
        # Taking a wide frame apart by column on each pass would cost more than the pass.
        self._matrices = [_as_matrix(frame[:, len(texts) :]) for frame in self._frames]

    def batches(
        self, columns: Sequence[str] | None = None, labels: Sequence[str] = ()
    ) -> Iterator[pl.DataFrame]:
        columns = self.columns if columns is None else columns
        if not (self._slots.keys() >= set(columns) and self._texts.issuperset(labels)):
            return super().batches(columns, labels)
        names = [*labels, *columns]
        return (pl.DataFrame(list(map(frame.get_column, names))) for frame in self._frames)

    def numbers(self, columns: Sequence[str] | None = None) -> Iterator[Numbers]:
        columns = self.columns if columns is None else columns
        matrices = [matrix for matrix in self._matrices if matrix is not None]
        if len(matrices) < len(self._frames) or not self._slots.keys() >= set(columns):
            return self.batches(columns)
        chosen = [self._slots[name] for name in columns]
        is_all = chosen == list(range(len(self._slots)))
        return (matrix if is_all else matrix[:, chosen] for matrix in matrices)


def _as_matrix(frame: pl.DataFrame) -> Floats | None:
    """None where one type would round whole numbers, or change the precision of a fit."""
    types = set(frame.dtypes)
    if not types or (pl.Float32() in types and len(types) > 1):
        return None
    matrix = frame.to_numpy()
    if types not in ({pl.Float32()}, {pl.Float64()}):
        matrix = matrix.astype(float, copy=False)
        if (np.abs(matrix) >= 2.0**53).any():
            return None
    matrix.flags.writeable = False
    return matrix
