"""Subtracting a nearby point from a block, exactly, before anything is multiplied."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenaxis.sources.blocks import Block
from eigenaxis.sources.matrices import (
    FLOAT64,
    Columns,
    Floats,
    Matrix,
    aligned_buffer,
    beside,
    cast,
    is_by_column,
    is_on_device,
    is_sparse,
    with_entries,
)
from eigenaxis.stats.products import subtract_row

_EXACT_INTEGERS = 2.0**52
_LOW_BITS = 0x7FF


@dataclass(frozen=True, eq=False)
class Centre:
    """A point held as ``origin + offset``, with more digits than one float has.

    Arithmetic subtracts the origin from each value, which is exact for nearby values, and allows
    for the offset in the small result.
    """

    origin: Floats
    offset: Floats

    @property
    def point(self) -> Floats:
        """The point, rounded to float64."""
        return self.origin + self.offset

    def from_origin(self, origin: Floats) -> "Centre":
        """The same point, measured from another origin."""
        return Centre(origin, (self.origin - origin) + self.offset)

    def for_subtracting(self, dtype: np.dtype[Any], needed: NDArray[np.bool_] | bool) -> "Centre":
        """From the nearest origin that `dtype` holds in the `needed` columns, and 0 elsewhere."""
        return self.from_origin(np.where(needed, self.point, 0.0).astype(dtype).astype(FLOAT64))


class Shift:
    """Subtracts an origin, which `dtype` must be able to hold, from block after block."""

    def __init__(self, origin: Floats, dtype: np.dtype[Any]) -> None:
        self._origin, self._dtype = origin, dtype
        self._typed = origin if dtype == FLOAT64 else origin.astype(dtype)
        self._is_zero = not np.count_nonzero(origin)

    def __call__(self, block: Block, own: bool = False) -> Matrix:
        """The shifted values, valid until the stripe's next block.

        Sparse values stay sparse. Unless `own` is set, the result may be the caller's own array.
        """
        values = block.values
        if type(values) is not np.ndarray:
            if is_sparse(values):
                return self._shift_sparse(values)
            if is_on_device(values):
                return self._shift_on_device(values, own)
        elif self._is_zero and not own and values.dtype == self._dtype and _suits_blas(values):
            return values
        out = self._buffer(block)
        if isinstance(values, Columns):
            for at, column in enumerate(values.arrays):
                self._subtract(column, at, out[:, at])
        else:
            self._subtract(values, slice(None), out)
        return out

    def _buffer(self, block: Block) -> Floats:
        values = block.values
        count, width = values.shape
        by_column = is_by_column(values)
        # Padding keeps columns of 2**n rows from all falling into the same cache sets.
        padded = count + 16 if by_column and count % 64 == 0 else count
        buffer: Floats | None = block.scratch.get(self._dtype)
        if buffer is None or len(buffer) < padded * width:
            buffer = block.scratch[self._dtype] = aligned_buffer(padded * width, self._dtype)
        used = buffer[: padded * width]
        return used.reshape(width, padded).T[:count] if by_column else used.reshape(count, width)

    def _subtract(self, values: NDArray[Any], columns: int | slice, out: Floats) -> None:
        mask = getattr(values, "mask", None)
        values = values if mask is None else np.asarray(values)
        origin = self._typed[columns]
        if values.dtype.kind in "iu" and values.itemsize == 8 and _is_huge(origin):
            low = values & _LOW_BITS
            out[...] = ((values - low) - origin) + low
        elif self._is_zero:
            out[...] = values
        elif values.ndim == 1:
            np.subtract(values, origin, out=out, casting="unsafe")
        else:
            subtract_row(values, origin, out)
        if mask is not None:
            np.copyto(out, np.nan, where=mask)

    def _shift_on_device(self, values: Matrix, own: bool) -> Matrix:
        if "int64" in str(values.dtype) and _is_huge(self._origin):
            low = values & _LOW_BITS
            high = cast(values ^ low, FLOAT64) - beside(values, self._origin)
            return cast(high + cast(low, FLOAT64), self._dtype)
        values = cast(values, self._dtype)
        return values if self._is_zero and not own else values - beside(values, self._typed)

    def _shift_sparse(self, values: Matrix) -> Matrix:
        """Only a column that is mostly filled has a mean worth subtracting, so little fills in."""
        if self._is_zero:
            return cast(values, self._dtype)
        sparse, values = sys.modules["scipy.sparse"], values.tocsr()
        heavy = np.flatnonzero(self._origin)
        count, width = values.shape
        dense = Block(values[:, heavy].toarray(), None, range(count), 0.0, {})
        shifted = Shift(self._origin[heavy], self._dtype)(dense)
        positions = np.tile(heavy, count), np.arange(count + 1) * len(heavy)
        light = np.where(self._origin[values.indices] == 0, values.data, 0).astype(self._dtype)
        filled = sparse.csr_array((shifted.ravel(), *positions), (count, width))
        return with_entries(values, light) + filled


def centred(block: Block, centre: Centre, factors: Floats | None = None) -> Matrix:
    """The block less the centre, times each column's factor: dense, in float64.

    Like a shifted block, it is valid until the stripe's next one.
    """
    if is_sparse(block.values):
        block = block.holding(block.values.toarray())
    values = Shift(centre.origin, FLOAT64)(block, own=True)
    subtract_row(values, beside(values, centre.offset), values)
    if factors is not None:
        values *= beside(values, factors)
    return values


def _is_huge(origin: Any) -> bool:
    """Whether integers near here lose digits as floats, and so are subtracted in two parts."""
    return bool(np.abs(origin).max() >= _EXACT_INTEGERS)


def _suits_blas(values: NDArray[Any]) -> bool:
    return values.flags.aligned and values.itemsize in values.strides and min(values.strides) > 0
