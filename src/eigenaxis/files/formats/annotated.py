"""What .h5ad and NetCDF files share: a matrix that is read in slices, after its rows' labels."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar

import numpy as np
import polars as pl

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.part import BATCH_BYTES, Layout, Numbers, Part, columns_of, named_by_slot
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import Role, overridden, unique_names
from eigenaxis.files.slices import RowSlices
from eigenaxis.files.stored import Stored

_LABEL_ROWS = 1 << 16


class Annotated(Part):
    """The file is open only during a pass, since HDF5 would keep its owner from writing to it."""

    kind: ClassVar[str]

    def __init__(self, stored: Stored) -> None:
        self._stored, self.layout = stored.uncompressed(), Layout(stored.name, self.kind)
        self.notes = []
        # Kept from pass to pass, since a CSC matrix is turned into rows only once.
        self._last_read, self._slices = np.empty(0), RowSlices(None)

    def _describe(self, labels: Any, columns: Sequence[str], options: ReadOptions) -> None:
        """From a pandas frame of labels, whose index comes first, and the columns' names."""
        self._labels = [labels.index.to_series(), *(column for _, column in labels.items())]
        headings = [str(labels.index.name), *map(str, labels.columns)]
        names, _ = unique_names([*columns, *headings])
        self.names = names[len(columns) :] + names[: len(columns)]
        roles = [Role.TEXT] * len(headings) + [Role.NUMBER] * len(columns)
        self.roles = overridden(roles, self.names, options)
        self.n_rows = self.estimated_rows = len(labels)

    @abstractmethod
    def _matrix(self) -> AbstractContextManager[Any]:
        """The matrix, as `RowSlices` takes it."""

    def _places(self, columns: Any) -> Any:
        """Where the matrix has the columns at these positions."""
        return columns

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except EigenaxisError:
            raise
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            facts = {"file": self.layout.file, "kind": self.layout.format}
            reason = str(error).partition("\n")[0][:200]
            raise EigenaxisError("containers.unreadable", **facts, reason=reason) from error

    def require_unchanged(self) -> None:
        self._stored.require_unchanged()

    def numbers(self, numbers: Sequence[int]) -> Iterator[Numbers]:
        """Batches of a sparse matrix stay sparse."""
        if not numbers or min(numbers) < len(self._labels):
            return self.batches([], numbers)
        return self._stored.while_unchanged(self._read(numbers))

    def _read(self, numbers: Sequence[int]) -> Iterator[Any]:
        with self._explained(), self._matrix() as matrix:
            places = self._places(np.array(numbers) - len(self._labels))
            if not np.array_equal(places, self._last_read):
                is_all = np.array_equal(places, np.arange(matrix.shape[1]))
                self._last_read, self._slices = places, RowSlices(None if is_all else places)
            yield from self._slices.of(matrix)

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        wanted = [*labels, *numbers]
        whole = {at: _as_polars(self._labels[at]) for at in wanted if at < len(self._labels)}
        for at in whole.keys() & set(numbers):
            if not whole[at].dtype.is_numeric():
                raise EigenaxisError("containers.label_as_number", name=self.names[at])
        stored, start = list(dict.fromkeys(at for at in wanted if at not in whole)), 0
        for values in self._dense(stored):
            columns = dict(zip(stored, columns_of(values), strict=True))
            columns |= {at: column.slice(start, len(values)) for at, column in whole.items()}
            yield named_by_slot([columns[at] for at in wanted], len(values))
            start += len(values)

    def _dense(self, numbers: Sequence[int]) -> Iterator[Any]:
        if not numbers:
            sizes = np.diff([*range(0, self.estimated_rows, _LABEL_ROWS), self.estimated_rows])
            yield from (np.empty((size, 0)) for size in sizes)
            return
        size = max(BATCH_BYTES // (8 * len(numbers)), 1)
        for batch in self._stored.while_unchanged(self._read(numbers)):
            for start in range(0, batch.shape[0], size):
                values = batch[start : start + size]
                values = values.toarray() if hasattr(values, "toarray") else values
                yield values.astype(np.promote_types(values.dtype, np.float32), copy=False)

    def label_type(self, position: int) -> pl.DataType:
        is_label = position < len(self._labels)
        return _as_polars(self._labels[position].iloc[:0]).dtype if is_label else pl.Float64()


def _as_polars(column: Any) -> pl.Series:
    """Numbers and dates as they are, and all else as text."""
    return pl.Series(column if column.dtype.kind in "fiubM" else column.astype("string"))
