"""Counting what a table's numeric columns hold, and which of them cost the most rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.analysis.imputation.missing_summary import MissingSummary
from eigenaxis.files.table import Table

_DENSE_CELLS = 1 << 21


@dataclass(frozen=True)
class Contents(MissingSummary):
    """The summary of some of a table's columns, where an infinite value is no error."""

    columns: tuple[str, ...]

    @property
    def empty(self) -> list[str]:
        """The columns with no values."""
        return [self.columns[at] for at in self.empty_columns]


@np.errstate(all="ignore")
def count_contents(table: Table, columns: Sequence[str], batches: int | None = None) -> Contents:
    """One pass over the table, or over its first few batches."""
    summary = MissingSummary.of(np.empty((0, len(columns))), np.empty(0))
    for values in islice(_matrices(table, columns), batches):
        summary += MissingSummary.of(values.astype(float, copy=False), np.ones(len(values)))
    return Contents(**vars(summary), columns=tuple(columns))


def columns_to_blame(table: Table, contents: Contents, wanted_rows: float) -> tuple[list[str], int]:
    """The emptiest columns, as few as leave so many rows complete, and how many they leave."""
    order = [contents.columns[at] for at in np.argsort(-contents.holes, kind="stable")]
    order = order[: np.count_nonzero(contents.holes)]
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
        if hasattr(batch, "toarray"):  # Sparse, from an .h5ad file.
            size = max(_DENSE_CELLS // batch.shape[1], 1)
            yield from (batch[at : at + size].toarray() for at in range(0, batch.shape[0], size))
        elif len(batch):
            yield batch.to_numpy() if isinstance(batch, pl.DataFrame) else batch
