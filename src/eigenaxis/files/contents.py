"""Counting what a table's numeric columns hold, and which of them cost the most rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.files.table import Table


@dataclass(frozen=True)
class Contents:
    """The arrays have one entry for each column. Missing cells are skipped."""

    columns: tuple[str, ...]
    n_rows: int
    n_complete: int
    missing: NDArray[np.int64]
    mean: NDArray[np.float64]
    """NaN, as are the extremes, for a column with no values."""
    least: NDArray[np.float64]
    greatest: NDArray[np.float64]

    @property
    def empty(self) -> list[str]:
        """The columns with no values."""
        return [self.columns[at] for at in np.flatnonzero(self.missing == self.n_rows)]


def count_contents(table: Table, columns: Sequence[str], batches: int | None = None) -> Contents:
    """One pass over the table, or over its first few batches."""
    n_rows = n_complete = 0
    missing, sums = np.zeros(len(columns), np.int64), np.zeros(len(columns))
    least = greatest = np.full(len(columns), np.nan)
    with np.errstate(all="ignore"):
        for values in islice(_matrices(table, columns), batches):
            holes = np.isnan(values)
            n_rows += len(values)
            n_complete += len(values) - int(np.count_nonzero(holes.any(axis=1)))
            missing += np.count_nonzero(holes, axis=0)
            sums += np.where(holes, 0, values).sum(axis=0, dtype=np.float64)
            least = np.fmin(least, np.fmin.reduce(values))
            greatest = np.fmax(greatest, np.fmax.reduce(values))
        mean = np.clip(sums / (n_rows - missing), least, greatest)
    return Contents(tuple(columns), n_rows, n_complete, missing, mean, least, greatest)


def columns_to_blame(table: Table, contents: Contents, wanted_rows: float) -> tuple[list[str], int]:
    """The emptiest columns, as few as leave so many rows complete, and how many they leave."""
    order = [contents.columns[at] for at in np.argsort(-contents.missing, kind="stable")]
    order = order[: np.count_nonzero(contents.missing)]
    # A row is complete once every column up to its last hole, in this order, is gone.
    freed = np.zeros(len(order) + 1, np.int64)
    for values in _matrices(table, order):
        holes = np.isnan(values)
        last = np.where(holes.any(axis=1), len(order) - holes[:, ::-1].argmax(axis=1), 0)
        freed += np.bincount(last, minlength=len(freed))
    complete = np.cumsum(freed)
    count = int(np.argmax(complete >= wanted_rows))
    return order[:count], int(complete[count])


def _matrices(table: Table, columns: Sequence[str]) -> Iterator[NDArray[Any]]:
    batches: Iterable[Any] = table.numbers(columns)
    if not columns:
        batches = (np.empty((len(frame), 0)) for frame in table.batches([], table.names[:1]))
    for batch in batches:
        if len(batch):
            yield batch.to_numpy() if isinstance(batch, pl.DataFrame) else batch
