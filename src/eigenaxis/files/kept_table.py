"""A text table of moderate size, parsed once into memory with its labels."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import polars as pl

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.part import Numbers
from eigenaxis.files.table import Table

_MAX_KEPT_CELLS = 1 << 23
# Past this, a frame's cost for each column outweighs the parsing that it saves.
_MAX_KEPT_COLUMNS = 1000


def parsed_once(table: Table) -> Table:
    """For a job of several passes. A larger table keeps only its numbers, in a temporary file."""
    if isinstance(table, _KeptTable) or table.layout.format != "text":
        return table
    table.expect_passes()
    width = len(table.names)
    if width <= _MAX_KEPT_COLUMNS and table.estimated_rows * width <= _MAX_KEPT_CELLS:
        with suppress(EigenaxisError):  # A bad cell matters only if its column is asked for.
            return _KeptTable(table)
    return table


class _KeptTable(Table):
    def __init__(self, table: Table) -> None:
        vars(self).update(vars(table))
        self._numbers = set(table.columns)
        texts = [name for name in table.names if name not in self._numbers]
        self._texts, self._frames = set(texts), list(table.batches(table.columns, texts))

    def batches(
        self, columns: Sequence[str] | None = None, labels: Sequence[str] = ()
    ) -> Iterator[pl.DataFrame]:
        columns = self.columns if columns is None else columns
        if not (self._numbers.issuperset(columns) and self._texts.issuperset(labels)):
            return super().batches(columns, labels)
        names = [*labels, *columns]
        return (pl.DataFrame(list(map(frame.get_column, names))) for frame in self._frames)

    def numbers(self, columns: Sequence[str] | None = None) -> Iterator[Numbers]:
        return self.batches(columns)
