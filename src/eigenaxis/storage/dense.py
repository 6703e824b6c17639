"""Rows in a NumPy array, of any dtype and layout."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from eigenaxis.floats import EPS32, EPS64, FLOAT32, FLOAT64, Dtype, Floats, Precision
from eigenaxis.storage import small
from eigenaxis.storage.base import (
    HUGE_INTEGER,
    LOW_BITS,
    Centre,
    Mask,
    Matrix,
    Rows,
    Scratch,
    Shift,
    Storage,
)
from eigenaxis.storage.kernels.address import BlockAddress

if TYPE_CHECKING:
    from eigenaxis.storage.sums import Total

_PRECISION_BY_SIZE = {2: float(np.finfo(np.float16).eps), 4: EPS32}
_KERNEL_TYPES = frozenset(map(np.dtype, ["e", "f", "d", "?", "u1", "i1", "u2", "i2", "i4", "i8"]))
# Sums no longer than this do not drift, even where one term repeats.
_RUN_ROWS = 256
# From this length on, a call of BLAS for each row or column beats one pass over them all.
_LONG_VECTOR = 32


class Dense(Matrix):
    """It is a `Matrix` once its dtype is float32 or float64, as after `shifted`."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape = array, array.shape

    @property
    def dtype(self) -> Dtype:
        return FLOAT32 if self.array.dtype.itemsize == 4 else FLOAT64

    @property
    def precision(self) -> Precision:
        return precision_of(self.array.dtype)

    @property
    def stacking_key(self) -> Hashable:
        return Dense, self.array.dtype

    @property
    def is_by_column(self) -> bool:
        return bool(abs(self.array.strides[0]) < abs(self.array.strides[1]))

    def take(self, rows: Rows) -> Self:
        return type(self)(self.array[rows])

    def pick(self, columns: slice | list[int]) -> Self:
        return type(self)(self.array[:, columns])

    def every(self, step: int) -> Self | None:
        is_plain = type(self.array) is np.ndarray and self.array.flags.c_contiguous
        return self.take(slice(None, None, step)) if is_plain else None

    def may_share_memory(self, array: Floats) -> bool:
        return isinstance(self.array, np.ndarray) and np.may_share_memory(self.array, array)

    def _memory(self) -> BlockAddress | None:
        array = self.array
        if not suits_kernels(array):
            return None
        address, (down, across) = array.ctypes.data, array.strides
        if across == array.itemsize:
            return BlockAddress(array.dtype.name, self.shape, address, down)
        addresses = address + across * np.arange(self.shape[1])
        return BlockAddress(array.dtype.name, self.shape, column_addresses=addresses)

    def sums_about_mean(self, diagonal: bool) -> tuple[Floats, Floats, Floats] | None:
        is_small = type(self.array) is np.ndarray and small.suits(self.array, diagonal)
        return small.sums_about_mean(self.array, diagonal) if is_small else None

    def copy(self) -> Self:
        return type(self)(self.array.copy())

    def transposed(self) -> Self:
        return type(self)(self.array.T)

    def astype(self, dtype: Dtype, copy: bool = False) -> "Dense":
        """The values in float32 or float64."""
        return Dense(self.array.astype(dtype, copy=copy))

    def to_host(self) -> Floats:
        """The values as a NumPy array, without a copy if they are one."""
        array: Floats = self.array
        return array

    def to_floats(self) -> Floats:
        return column_floats(self.array)

    def place(self, host: Floats) -> "Dense":
        return Dense(host.astype(self.dtype, copy=False))

    def incomplete_rows(self) -> Mask:
        missing, found = missing_cells(self.array), np.zeros(self.shape[0], bool)
        if (count := np.count_nonzero(missing)) > len(found):
            missing.any(axis=1, out=found)
        elif count:
            found[np.flatnonzero(missing) // self.shape[1]] = True
        return found

    def missing_cells(self) -> tuple[Floats, Floats]:
        missing = missing_cells(self.array)
        if self.is_by_column:
            return np.divmod(np.flatnonzero(missing.T), self.shape[0])[::-1]
        return np.divmod(np.flatnonzero(missing), self.shape[1])

    def with_cells(self, rows: Floats, columns: Floats, values: Floats) -> Storage:
        is_single = values.dtype == FLOAT32 and np.can_cast(self.array.dtype, FLOAT32)
        filled = np.array(self.array, FLOAT32 if is_single else FLOAT64)
        filled[rows, columns] = values
        return Dense(filled)

    def with_zero_columns(self, columns: Sequence[int]) -> Storage:
        values = self.array.copy(order="K")
        values[:, list(columns)] = 0
        return type(self)(values)

    def shuffled(self, generator: "np.random.Generator") -> Storage:
        return Dense(generator.permuted(self.to_floats(), axis=0))

    def shifted(self, shift: Shift, scratch: Scratch, own: bool = False) -> "Dense":
        array = self.array
        if shift.is_zero and not own and array.dtype == shift.dtype and _suits_blas(array):
            return self
        out = shift_buffer(self, shift.dtype, scratch)
        subtract_exactly(array, None if shift.is_zero else shift.origin, out)
        return Dense(out)

    def centred(self, centre: Centre, scratch: Scratch) -> "Dense":
        return self.shifted(Shift(centre.origin), scratch, own=True).subtract_row(centre.offset)

    def subtract_row(self, row: Floats) -> Self:
        """Take a row from each of these, in place."""
        self.array -= self.place(row).array
        return self

    def scale_rows(self, factors: Floats) -> Self:
        self.array *= self.place(factors[:, None]).array
        return self

    def scale_columns(self, factors: Floats) -> Self:
        self.array *= self.place(factors).array
        return self

    def log1p(self) -> Self:
        np.log1p(self.array, out=self.array)
        return self

    def expm1(self) -> Self:
        """Undo `log1p`."""
        np.expm1(self.array, out=self.array)
        return self

    def log(self) -> Self:
        """The natural logarithm of each value, in place where possible."""
        np.log(self.array, out=self.array)
        return self

    def exp(self) -> Self:
        """Undo `log`."""
        np.exp(self.array, out=self.array)
        return self

    def has_negative(self) -> bool:
        return bool((self.array < 0).any())

    def matmul(self, right: Floats, out: Floats | None = None) -> "Dense":
        array = self.array
        if out is not None and (out.dtype != array.dtype or out.itemsize not in out.strides):
            out = None
        return Dense(np.matmul(array, right.astype(array.dtype, copy=False), out=out))

    def rmatmul(self, left: "Dense") -> Floats:
        return np.asarray(left.array.T @ self.array, FLOAT64)

    def group_sums(self, members: Any) -> Floats:
        return np.asarray(members @ self.to_host())

    def add_cross_products(self, total: "Total") -> None:
        if total.buffer is None:
            total.buffer = np.empty((self.shape[1], self.shape[1]), self.array.dtype)
        total.add(Dense(np.matmul(self.array.T, self.array, out=total.buffer)))

    def residual_squares(
        self, scores: "Dense", back: Floats, offset: Floats | None, factors: Floats | None
    ) -> Floats | None:
        out = np.empty_like(self.array) if isinstance(self.array, np.ndarray) else None
        gaps = scores.matmul(back, out)
        gaps.array -= self.array
        return (gaps if offset is None else gaps.subtract_row(-offset)).row_squares(factors)

    def column_sums(self, weights: Floats | None = None) -> Floats:
        array, (count, width) = self.array, self.shape
        factors = np.ones(count, array.dtype) if weights is None else weights.astype(array.dtype)
        if (whole := count - count % _RUN_ROWS) <= _RUN_ROWS:
            return np.asarray(factors @ array, FLOAT64)
        runs = factors[:whole].reshape(-1, 1, _RUN_ROWS) @ array[:whole].reshape(
            -1, _RUN_ROWS, width
        )
        return np.asarray(runs.sum(axis=(0, 1), dtype=FLOAT64) + factors[whole:] @ array[whole:])

    def column_squares(self) -> Floats:
        array, (count, width) = self.array, self.shape
        runs = array[: count - count % _RUN_ROWS].reshape(-1, _RUN_ROWS, width)
        rest = array[len(runs) * _RUN_ROWS :]
        squares = np.einsum("rij,rij->rj", runs, runs).sum(axis=0, dtype=FLOAT64)
        return np.asarray(squares + np.einsum("ij,ij->j", rest, rest))

    def row_squares(self, factors: Floats | None = None) -> Floats:
        if factors is None:
            return _sums_of_squares(self.array)
        return np.asarray(np.square(self.array) @ factors.astype(self.dtype, copy=False))


class Masked(Dense):
    """A masked array. Its masked cells are missing, and become NaN when it is shifted."""

    def shifted(self, shift: Shift, scratch: Scratch, own: bool = False) -> Dense:
        return super().shifted(shift, scratch, own=True)


def precision_of(dtype: Dtype) -> float:
    """The relative spacing of a NumPy dtype's values."""
    return _PRECISION_BY_SIZE.get(dtype.itemsize, EPS64) if dtype.kind == "f" else 0.0


def suits_kernels(array: NDArray[Any]) -> bool:
    """Whether an array has no mask, a type that kernels read, and one contiguous axis."""
    is_plain = array.dtype in _KERNEL_TYPES and not hasattr(array, "mask")
    return is_plain and array.itemsize in array.strides


def column_floats(array: NDArray[Any]) -> Floats:
    """A float64 copy of a plain or masked array, with NaN for masked cells."""
    floats: Any = array.astype(FLOAT64)
    return np.asarray(floats.filled(np.nan) if hasattr(floats, "mask") else floats)


def missing_cells(array: NDArray[Any]) -> Mask:
    """Where a plain or masked array is NaN or masked."""
    missing: Any = array != array
    return np.asarray(missing.filled(True) if hasattr(missing, "mask") else missing)


def shift_buffer(values: Storage, dtype: Dtype, scratch: Scratch) -> Floats:
    """An array of the values' shape and layout, in memory that the next block will use again."""
    count, width = values.shape
    # Padding keeps columns of 2**n rows from all falling into the same cache sets.
    padded = count + 16 if values.is_by_column and count % 64 == 0 else count
    buffer: Floats | None = scratch.get(dtype)
    if buffer is None or len(buffer) < padded * width:
        buffer = scratch[dtype] = np.empty(padded * width, dtype)
    used = buffer[: padded * width]
    if values.is_by_column:
        return used.reshape(width, padded).T[:count]
    return used.reshape(count, width)


def subtract_exactly(values: NDArray[Any], origin: Any, out: Floats) -> None:
    """``out = values - origin``, with NaN for masked cells. An origin of None is 0."""
    mask, values = getattr(values, "mask", None), np.asarray(values)
    if origin is None:
        out[...] = values
    elif values.dtype.kind in "iu" and values.itemsize == 8 and abs(origin).max() >= HUGE_INTEGER:
        low = values & LOW_BITS
        out[...] = ((values - low) - origin) + low
    else:
        np.subtract(values, origin, out=out, casting="unsafe")
    if mask is not None:
        np.copyto(out, np.nan, where=mask)


def _suits_blas(array: NDArray[Any]) -> bool:
    return array.flags.aligned and array.itemsize in array.strides and min(array.strides) > 0


def _sums_of_squares(rows: Floats) -> Floats:
    if rows.strides[1] == rows.itemsize and rows.shape[1] >= _LONG_VECTOR:
        return np.asarray(np.vecdot(rows, rows))
    if rows.flags.c_contiguous:
        return np.asarray(np.square(rows) @ np.ones(rows.shape[1], rows.dtype))
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
