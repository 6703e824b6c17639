"""Rows held as separate columns, each with its own dtype, as a frame holds them."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eigenaxis.floats import Floats, Precision
from eigenaxis.storage.base import Centre, Mask, Rows, Scratch, Shift, Storage
from eigenaxis.storage.dense import (
    Dense,
    column_floats,
    missing_cells,
    precision_of,
    shift_buffer,
    subtract_exactly,
    suits_kernels,
)
from eigenaxis.storage.kernels.address import BlockAddress


class Columns(Storage):
    """Each column is a plain or masked NumPy array. Shifting gathers them into one."""

    def __init__(self, arrays: Sequence[NDArray[Any]]) -> None:
        self.arrays, self.shape = arrays, (len(arrays[0]), len(arrays))

    @classmethod
    def stack(cls, pieces: Sequence[Storage]) -> Self:
        """Join blocks of any kind, top to bottom."""
        stacked = []
        for parts in zip(*map(_columns_of, pieces), strict=True):
            is_masked = any(hasattr(part, "mask") for part in parts)
            concatenate: Any = np.ma.concatenate if is_masked else np.concatenate
            stacked.append(concatenate(parts))
        return cls(stacked)

    @property
    def precision(self) -> Precision:
        return np.array([precision_of(array.dtype) for array in self.arrays])

    @property
    def stacking_key(self) -> Hashable:
        return tuple(array.dtype for array in self.arrays)

    @property
    def is_by_column(self) -> bool:
        return True

    def take(self, rows: Rows) -> Self:
        return type(self)([array[rows] for array in self.arrays])

    def pick(self, columns: slice | list[int]) -> Self:
        if isinstance(columns, slice):
            return type(self)(self.arrays[columns])
        return type(self)([self.arrays[at] for at in columns])

    def copy(self) -> Self:
        return type(self)([array.copy() for array in self.arrays])

    def to_floats(self) -> Floats:
        return np.array([column_floats(array) for array in self.arrays]).T

    def incomplete_rows(self) -> Mask:
        found = np.zeros(self.shape[0], bool)
        for array in self.arrays:
            found |= missing_cells(array)
        return found

    def missing_cells(self) -> tuple[Floats, Floats]:
        rows = [np.flatnonzero(missing_cells(array)) for array in self.arrays]
        return np.concatenate(rows), np.arange(len(rows)).repeat([len(each) for each in rows])

    def with_cells(self, rows: Floats, columns: Floats, values: Floats) -> Storage:
        """Columns without a missing cell keep their types."""
        arrays = list(self.arrays)
        order = np.argsort(columns.astype(np.min_scalar_type(len(arrays))), kind="stable")
        for at, cells in enumerate(np.split(order, np.cumsum(np.bincount(columns))[:-1])):
            if len(cells):
                arrays[at] = column_floats(arrays[at])
                arrays[at][rows[cells]] = values[cells]
        return Columns(arrays)

    def with_zero_columns(self, columns: Sequence[int]) -> Storage:
        zeros, chosen = np.zeros(self.shape[0]), set(columns)
        return Columns([zeros if at in chosen else array for at, array in enumerate(self.arrays)])

    def shuffled(self, generator: "np.random.Generator") -> Storage:
        return Dense(generator.permuted(self.to_floats(), axis=0))

    def _memory(self) -> BlockAddress | None:
        arrays, dtype = self.arrays, self.arrays[0].dtype
        if not all(array.dtype == dtype and suits_kernels(array) for array in arrays):
            return None
        addresses = np.array([array.ctypes.data for array in arrays], np.int64)
        return BlockAddress(dtype.name, self.shape, column_addresses=addresses)

    def shifted(self, shift: Shift, scratch: Scratch, own: bool = False) -> Dense:
        out = shift_buffer(self, shift.dtype, scratch)
        for at, array in enumerate(self.arrays):
            subtract_exactly(array, None if shift.is_zero else shift.origin[at], out[:, at])
        return Dense(out)

    def centred(self, centre: Centre, scratch: Scratch) -> Dense:
        return self.shifted(Shift(centre.origin), scratch).subtract_row(centre.offset)


def _columns_of(values: Storage) -> Any:
    if isinstance(values, Columns):
        return values.arrays
    return (values.to_host() if isinstance(values, Dense) else values.to_floats()).T
