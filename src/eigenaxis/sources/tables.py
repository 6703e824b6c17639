"""Tables in files, as a stream of frames."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from eigenaxis.errors import EigenaxisError, listing
from eigenaxis.names import find_columns
from eigenaxis.sources.arrays import open_array
from eigenaxis.sources.base import RowFunction, Source
from eigenaxis.sources.batches import map_batch
from eigenaxis.sources.checks import as_positions
from eigenaxis.sources.streams import StreamSource
from eigenaxis.wording import Note

if TYPE_CHECKING:
    from eigenaxis.files.table import Table


class TableSource(StreamSource):
    """Results come back as Polars frames. Labels are parsed only when results will carry them."""

    bytes_per_second = 0.7e9

    def __init__(self, table: "Table", columns: Sequence[str], weights: Any) -> None:
        self.table = table
        self.locate = table.locate
        self._read = list(columns)
        if isinstance(weights, str):
            (at,) = find_columns([weights], table.columns + table.labels)
            weights = (table.columns + table.labels)[at]
            self._read += [] if weights in columns else [weights]
        super().__init__(partial(table.batches, self._read), columns, weights)
        self.labels, self.n_rows = table.labels, table.n_rows

    @property
    def notes(self) -> Sequence[Note]:
        return self.table.notes

    @property
    def expected_rows(self) -> int | None:
        return super().expected_rows or self.table.estimated_rows

    def map_batches(self, function: RowFunction) -> Iterator[Any]:
        carried = [name for name in self.labels if name not in self._read]
        if not carried or function.width is None:
            return super().map_batches(function)
        self._reading.begun_batches = None
        batches = self._open(partial(self.table.batches, self._read, carried))
        return (map_batch(batch, self.steps, function) for batch in self._with_progress(batches))


def open_table(table: "Table", columns: Sequence[Any] | None, weights: Any) -> Source:
    """`columns` are names, or positions among the numeric columns."""
    everything = table.columns + table.labels
    if columns is None:
        skipped = find_columns([weights], everything) if isinstance(weights, str) else []
        positions = [at for at in range(len(table.columns)) if at not in skipped]
    elif all(isinstance(name, str) for name in columns):
        positions = find_columns(columns, everything)
    else:
        positions = as_positions(columns, len(table.columns))
    if not positions:
        raise EigenaxisError(
            f"The table has no numeric columns; its columns are {listing(everything)}. "
            "Run `eigenaxis inspect` on it to see how it is read."
        )
    if table.array is None or table.named or isinstance(weights, str):
        return TableSource(table, [everything[at] for at in positions], weights)
    is_all = positions == list(range(len(table.columns)))
    return open_array(table.array, None if is_all else positions, weights)
