"""Anything with a shape, a dtype and row slices, such as an h5py or Zarr array, in flat memory."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenaxis.files.slices import MAX_LOADED_BYTES, RowSlices
from eigenaxis.sources.arrays import map_into
from eigenaxis.sources.checks import as_weights
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.passes import RowFunction
from eigenaxis.sources.picking import copy_columns
from eigenaxis.sources.streams import StreamSource


class SlicedSource(StreamSource):
    """Results are NumPy arrays. Only the columns in `kept` are read, if it is given."""

    n_rows: int
    runs_user_code = False
    is_decoded = True

    def __init__(
        self,
        matrix: Any,
        columns: Sequence[Any] | None,
        weights: Any,
        kept: NDArray[np.intp] | None = None,
    ) -> None:
        self.n_rows = int(matrix.shape[0])
        weights = as_weights(weights, self.n_rows)
        super().__init__(partial(RowSlices(kept, copy_columns).of, matrix), columns, weights)

    @property
    def column_access(self) -> str:
        size = self.n_rows * self.n_columns * (self.density or 1) * self.float_type.itemsize
        return "by copy" if size <= MAX_LOADED_BYTES else "never"

    def for_fitting(self) -> Dataset:
        return super().for_fitting() if self.column_access == "by copy" else self

    def map(self, function: RowFunction, out: Any = None) -> Any:
        return map_into(self, self.parts(), function, self.n_rows, np.empty, out)
