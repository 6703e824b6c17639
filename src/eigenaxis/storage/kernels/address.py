"""A dense block as a kernel sees it."""

from typing import Any, NamedTuple

import numpy as np


class BlockAddress(NamedTuple):
    """Where a dense block's values lie, for a kernel. Its rows or its columns are contiguous."""

    kind: str
    shape: tuple[int, int]
    address: int = 0
    stride: int = 0
    """In bytes, from row to row."""
    column_addresses: Any = None
    """An int64 array, if it is the columns that are contiguous."""
    fills: Any = None
    """If given, what NaN is to be read as, in the values' own type: one beside each origin."""

    @property
    def is_bytes(self) -> bool:
        """Whether the values are whole numbers of one byte."""
        return self.kind in ("bool", "uint8", "int8")

    def transposed(self) -> "BlockAddress":
        """With the columns as rows, which must then be evenly spaced."""
        if (addresses := self.column_addresses) is None:
            addresses = self.address + self.stride * np.arange(self.shape[0])
            return BlockAddress(self.kind, self.shape[::-1], 0, 0, addresses, self.fills)
        first, last = int(addresses[0]), int(addresses[-1])
        stride = (last - first) // max(len(addresses) - 1, 1)
        assert (np.diff(addresses) == stride).all()
        return BlockAddress(self.kind, self.shape[::-1], first, stride, None, self.fills)
