"""Rows as the arithmetic sees them: blocks that fit in cache, within one thread's stripe."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import Floats, Precision, blend_precision
from eigenaxis.storage import Scratch, Storage, stack, to_host
from eigenaxis.storage.base import MAX_BLOCK_CELLS, Rows, processor_in

_ONE_BLOCK_CELLS = 1 << 19


@dataclass(slots=True)
class Block:
    """Some rows of the data, with what is known about them."""

    values: Storage
    weights: Floats | None
    rows: range | NDArray[np.intp]
    """Where each row stands in the whole data."""
    precision: Precision
    """Of the values as the caller stored them, whatever has been done to them since."""
    scratch: Scratch

    @classmethod
    def of(cls, values: Storage, weights: Floats | None = None, first_row: int = 0) -> "Block":
        """Consecutive rows, as they are stored."""
        return cls(
            values, weights, range(first_row, first_row + values.shape[0]), values.precision, {}
        )

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        """Consecutive blocks as one."""
        first = blocks[0]
        if len(blocks) == 1:
            rows = range(first.rows[0], first.rows[0] + len(first.rows))
            return cls(first.values, first.weights, rows, first.precision, {})
        is_weighted = any(block.weights is not None for block in blocks)
        weights = np.concatenate([block.row_weights() for block in blocks]) if is_weighted else None
        precision, count = first.precision, 0
        for block in blocks:
            count += len(block.rows)
            precision = blend_precision(precision, block.precision, len(block.rows) / count)
        rows = range(first.rows[0], first.rows[0] + count)
        return cls(stack([block.values for block in blocks]), weights, rows, precision, {})

    def take(self, rows: Rows) -> "Block":
        """The rows in a slice, or at the given positions."""
        numbers = self.rows[rows] if isinstance(rows, slice) else self.row_numbers()[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Block(self.values.take(rows), weights, numbers, self.precision, self.scratch)

    def where(self, chosen: NDArray[np.bool_]) -> "Block":
        """The rows that a mask chooses."""
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    def without_weightless(self) -> "Block":
        """Without the rows of weight 0, whose values must not matter."""
        return self if self.weights is None else self.where(self.weights > 0)

    def with_values(self, values: Storage) -> "Block":
        """The same rows with other values."""
        return Block(values, self.weights, self.rows, self.precision, self.scratch)

    def copy(self) -> "Block":
        """A block that outlives the buffers that its producer may fill again."""
        weights = None if self.weights is None else self.weights.copy()
        return Block(self.values.copy(), weights, self.rows, self.precision, {})

    def row_numbers(self) -> NDArray[np.intp]:
        """`rows`, as an array."""
        rows = self.rows
        return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows

    def row_weights(self) -> Floats:
        """`weights`, or ones."""
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    def dense_pieces(self) -> Iterator["Block"]:
        """Pieces small enough to make dense."""
        size = max(1, MAX_BLOCK_CELLS // self.values.shape[1])
        return (self.take(slice(at, at + size)) for at in range(0, len(self.rows), size))

    def refuse_cells(self, is_bad: Callable[[Floats], Floats], code: str | None = None) -> None:
        """Raise for the first bad cell, if any. It is slow, so call it once one is suspected."""
        for piece in self.dense_pieces():
            if (bad := is_bad(values := piece.values.to_floats())).any():
                row, column = np.argwhere(bad)[0]
                value = float(values[row, column])
                code = code or ("data.missing_cell" if np.isnan(value) else "data.infinite_cell")
                raise DataError(code, row=int(piece.rows[row]), column=int(column), value=value)

    def require_finite(self, allow_missing: bool = False) -> None:
        """Raise for the first cell that is infinite or missing."""
        self.refuse_cells(np.isinf if allow_missing else lambda values: ~np.isfinite(values))

    def require_finite_result(self, witness: Any, allow_missing: bool = False) -> None:
        """Name the bad cell, if the witness, a result in which every cell takes part, shows one."""
        if abs(witness.sum()) < np.inf:
            return
        self.require_finite(allow_missing)
        overflowed = ~np.isfinite(to_host(witness).reshape(len(self.rows), -1)).all(axis=1)
        if (overflowed := overflowed & ~self.values.incomplete_rows()).any():
            raise DataError("data.values_too_large", row=int(self.rows[int(overflowed.argmax())]))


Step: TypeAlias = Callable[[Block], Block]
"""Changes each block on its way to the arithmetic: drops rows, fills cells, takes logarithms."""


def drop_incomplete_rows(block: Block) -> Block:
    """A step that leaves out each row with a missing cell. A stripe counts those rows."""
    return block.where(~block.values.incomplete_rows())


def locate_in_memory(row: int) -> Phrase:
    """Words for a row that has only its number."""
    return Phrase("data.row", row=row)


class DataError(EigenaxisError):
    """A fault at a numbered `row` or `column`, which the dataset then puts in the user's terms."""

    def text(self, lang: str | None = None, for_command: bool = False) -> str:
        return self.located(None).text(lang, for_command)

    def located(
        self, names: Sequence[str] | None, locate: Callable[[int], Phrase] = locate_in_memory
    ) -> EigenaxisError:
        """The error to show."""
        facts = dict(self.parameters)
        if "row" in facts:
            facts["row"] = locate(facts["row"])
        if "column" in facts:
            at = facts["column"]
            facts["column"] = repr(names[at]) if names else Phrase("data.position", at=at)
        return EigenaxisError(self.code, **facts)


class Stripe:
    """One thread's share of the rows. It can be walked more than once."""

    def __init__(
        self, whole: Block, steps: Sequence[Step], on_block: Callable[[int], None] | None = None
    ) -> None:
        self.whole, self.steps, self._on_block = whole, steps, on_block
        self.dropped = 0
        """How many rows the latest walk left out for their missing cells."""

    def blocks(
        self,
        products: int = 1,
        dense: bool = False,
        cross_products: bool = False,
        keep_weightless: bool = False,
        is_fused: bool = False,
    ) -> Iterator[Block]:
        """The rows after the steps, a block at a time.

        Args:
            products: How many results each row gives.
            dense: Whether the blocks will be made dense.
            cross_products: Whether each block gives d × d sums.
            keep_weightless: Whether to include the rows of weight 0.
            is_fused: Whether a kernel, if the job has any, will do all the work on a block.
        """
        count, width = self.whole.values.shape
        size = count
        if count * max(width, products) > _ONE_BLOCK_CELLS:
            is_fused = is_fused and not self.steps and processor_in(self.whole.scratch) is not None
            size = self.whole.values.block_rows(products, cross_products, is_fused)
            size = min(size, max(MAX_BLOCK_CELLS // width, 1)) if dense else size
        self.dropped = 0
        for start in range(0, count, size or 1):
            block = self.whole if size >= count else self.whole.take(slice(start, start + size))
            if self._on_block is not None:
                self._on_block(len(block.rows))
            for step in self.steps:
                before, block = len(block.rows), step(block)
                self.dropped += (before - len(block.rows)) * (step is drop_incomplete_rows)
            if len((block := block if keep_weightless else block.without_weightless()).rows):
                yield block
