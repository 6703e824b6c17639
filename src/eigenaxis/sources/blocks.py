"""Rows as the arithmetic sees them: cache-sized blocks, within one thread's stripe."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError
from eigenaxis.sources.matrices import (
    Floats,
    Matrix,
    as_floats,
    is_by_column,
    is_on_device,
    is_sparse,
    take_rows,
)

DROPPED = "dropped"
"""The key in `Block.scratch` under which a step counts the rows that it leaves out."""
# Smaller blocks would stay in a nearer cache, but their threads would queue for the GIL.
_BLOCK_CELLS = 1 << 19
_MOST_BLOCK_CELLS = 1 << 21
_MOST_PRODUCT_CELLS = 6 << 20
TILE_ROWS = 256
# A block costs a call for each column of a frame, and a kernel launch on a device.
_FRAME_BLOCK_ROWS = 1 << 14
_DEVICE_BLOCK_CELLS = {True: 1 << 20, False: 1 << 25}
_SPARSE_BLOCK_ENTRIES = 1 << 20


@dataclass(slots=True)
class Block:
    """Some rows of the data. The values may be the caller's own, and are never written to."""

    values: Matrix
    weights: Floats | None
    rows: range | NDArray[np.intp]
    """Where each row stands in the whole data."""
    precision: Any
    """The relative spacing of the values as stored, in all columns or in each."""
    scratch: dict[Any, Any]
    """Buffers that last from one block of a stripe to the next."""

    def take(self, rows: slice | NDArray[np.intp]) -> "Block":
        """The rows in a slice, or at the given positions."""
        numbers = self.rows[rows] if isinstance(rows, slice) else self.row_numbers()[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Block(take_rows(self.values, rows), weights, numbers, self.precision, self.scratch)

    def counted(self) -> "Block":
        """Without the rows of weight 0."""
        weights = self.weights
        return self if weights is None or weights.all() else self.take(np.flatnonzero(weights))

    def holding(self, values: Matrix) -> "Block":
        """The same rows with other values."""
        return Block(values, self.weights, self.rows, self.precision, self.scratch)

    def row_numbers(self) -> NDArray[np.intp]:
        """`rows`, as an array."""
        rows = self.rows
        return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows

    def dense_pieces(self) -> Iterator["Block"]:
        """Pieces small enough to make dense."""
        size = max(1, _MOST_BLOCK_CELLS // self.values.shape[1])
        return (self.take(slice(at, at + size)) for at in range(0, len(self.rows), size))

    def require_finite(self, allow_missing: bool = False) -> None:
        """Raise for the first cell that is infinite or missing. Slow: for after a bad result."""
        for piece in self.dense_pieces():
            values = as_floats(piece.values)
            piece.refuse(values, np.isinf(values) if allow_missing else ~np.isfinite(values))

    def refuse(self, values: Floats, bad: NDArray[np.bool_], problem: str | None = None) -> None:
        """Raise for the first bad cell, if there is one."""
        if not bad.any():
            return
        row, column = np.argwhere(bad)[0]
        value = float(values[row, column])
        problem = problem or (_MISSING if np.isnan(value) else _INFINITE)
        raise DataError(problem.replace("{value}", f"{value:g}"), int(self.rows[row]), int(column))


_MISSING = (
    '{column} has a missing value at {row}. Pass missing="drop" to leave such rows out, '
    'or missing="impute" to estimate the missing cells.'
)
_INFINITE = "{column} is {value} at {row}. Correct the value, or leave the row or column out."

Step: TypeAlias = Callable[[Block], Block]
"""Changes each block on its way to the arithmetic: drops rows, fills cells, takes logarithms."""


class DataError(EigenaxisError):
    """A fault at a numbered row or column, which the source then puts into the user's terms."""

    def __init__(self, problem: str, row: int | None = None, column: int | None = None) -> None:
        super().__init__(problem, row, column)
        self.problem, self.row, self.column = problem, row, column

    def __str__(self) -> str:
        return str(self.worded(None, "row {}".format))

    def worded(self, names: Sequence[str] | None, locate: Callable[[int], str]) -> EigenaxisError:
        """The error to show, with ``{row}`` and ``{column}`` filled in."""
        row = "" if self.row is None else locate(self.row)
        column = "" if self.column is None else repr(names[self.column] if names else self.column)
        return EigenaxisError(self.problem.format(row=row, column=f"Column {column}"))


class Stripe:
    """One thread's share of the rows. It can be walked more than once."""

    def __init__(
        self, rows: Block, steps: Sequence[Step], on_block: Callable[[int], None] | None = None
    ) -> None:
        self.whole = rows
        self.steps = steps
        self._on_block = on_block

    def blocks(self, at_least: int = 1, width: int = 1, dense: bool = False) -> Iterator[Block]:
        """Blocks that fit in cache, of `at_least` rows where that stays within reason.

        `width` is the number of values computed for each row, and `dense` says that sparse
        blocks will be made dense.
        """
        count = len(self.whole.rows)
        self.whole.scratch[DROPPED] = 0
        size = self._block_rows(at_least, width, dense)
        values = self.whole.values
        is_tiled = count * values.shape[1] > _BLOCK_CELLS // 8 and not is_sparse(values)
        stop = 0
        while (start := stop) < count:
            length = min(size, count - start)
            # Whole tiles (see `products`), with the last few rows on their own.
            stop += length - length % TILE_ROWS if is_tiled and length > TILE_ROWS else length
            block = self.whole if stop - start == count else self.whole.take(slice(start, stop))
            self.count(len(block.rows))
            for step in self.steps:
                block = step(block)
            if len(block.rows):
                yield block

    def blocks_with_weight(
        self, at_least: int = 1, width: int = 1, dense: bool = False
    ) -> Iterator[Block]:
        """As `blocks`, without the rows of weight 0, whose values must not matter."""
        for block in self.blocks(at_least, width, dense):
            if len((block := block.counted()).rows):
                yield block

    @property
    def dropped(self) -> int:
        """How many rows the latest walk left out for their missing cells."""
        return int(self.whole.scratch[DROPPED])

    def count(self, rows: int) -> None:
        """Report progress. This is also where a cancelled thread stops."""
        if self._on_block is not None:
            self._on_block(rows)

    def _block_rows(self, at_least: int, width: int, dense: bool) -> int:
        values = self.whole.values
        count, per_row = values.shape[0], max(values.shape[1], width)
        if count * per_row <= _BLOCK_CELLS:
            return count or 1
        if is_on_device(values):
            return max(1, _DEVICE_BLOCK_CELLS[str(values.device) == "cpu"] // per_row)
        if is_sparse(values) and not dense:
            # Each block also costs a few operations on every column.
            entries = max(_SPARSE_BLOCK_ENTRIES, 8 * values.shape[1])
            return int(max(1, min(entries * count // (values.nnz + 1), entries // width)))
        if is_by_column(values):
            at_least = max(at_least, min(_FRAME_BLOCK_ROWS, _MOST_BLOCK_CELLS // 2 // per_row))
        most = max(_MOST_BLOCK_CELLS // per_row, 1)
        if dense:
            # Each block also costs adding a d × d product to the total.
            most = max(_MOST_PRODUCT_CELLS // per_row, min(per_row // 2, 2048))
        size = int(min(max(_BLOCK_CELLS // per_row, at_least), most))
        return size - size % TILE_ROWS if size >= TILE_ROWS else 1 << (size.bit_length() - 1)
