"""A copy in a temporary file of the rows that a dataset's steps leave."""

import errno
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from eigenaxis.files.spill import Spill
from eigenaxis.sources.arrays import Copies, map_into
from eigenaxis.sources.blocks import Block, Stripe
from eigenaxis.sources.dataset import SPILLED_BYTES_PER_SECOND, Dataset
from eigenaxis.sources.passes import RowFunction

# Enough for a part to be shared among threads, and to outweigh the merging of its sums.
_PART_VALUES = 1 << 21
_AS_THE_ORIGINAL = ("n_columns", "names", "locate", "float_type", "has_true_float32", "density")


def spilled(dataset: Dataset) -> Dataset:
    """The copy; or where there is no room for one, the dataset itself."""
    try:
        spill = Spill()
        written = dataset.reduce_stripes(partial(_Writing.of, spill, dataset.expected_rows or 1))
        if written is None:
            return dataset
        written.write()
    except OSError:
        return dataset
    return _SpilledSource(dataset, written)


@dataclass
class _Writing:
    """Stripes are added in order and on one thread, so that is where they are written."""

    spill: Spill
    expected_rows: int
    waiting: Copies
    n_rows: int = 0

    @classmethod
    def of(cls, spill: Spill, expected_rows: int, stripe: Stripe) -> Self:
        # A step may reuse its buffer, but what was decoded is ours to keep.
        rows = Copies.of(stripe) if stripe.steps else Copies([stripe.whole], 0)
        return cls(spill, expected_rows, rows)

    def __iadd__(self, other: Self) -> Self:
        if sum(block.values.n_stored for block in self.waiting.blocks) >= _PART_VALUES:
            self.write()
        self.waiting += other.waiting
        return self

    def write(self) -> None:
        if not (blocks := self.waiting.blocks):
            return
        part = Block.join(blocks)
        if part.rows[-1] != blocks[-1].rows[-1]:  # Errors name rows as they were before dropping.
            part.rows = np.concatenate([block.row_numbers() for block in blocks])
        self.spill.append(part)
        self.n_rows += len(part.rows)
        blocks.clear()
        if self.spill.n_bytes > self.spill.room * min((part.rows[-1] + 1) / self.expected_rows, 1):
            raise OSError(errno.ENOSPC, "At this rate the copy would not fit")


class _SpilledSource(Dataset):
    n_rows: int
    bytes_per_second = SPILLED_BYTES_PER_SECOND

    def __init__(self, original: Dataset, written: _Writing) -> None:
        self._spill, self.n_rows = written.spill, written.n_rows
        self.dropped = original.dropped + written.waiting.dropped
        for name in _AS_THE_ORIGINAL:
            setattr(self, name, getattr(original, name))

    def parts(self) -> Iterator[Block]:
        return iter(self._spill)

    def map(self, function: RowFunction, out: Any = None) -> Any:
        return map_into(self, self.parts(), function, self.n_rows, np.empty, out)
