"""Batches in a temporary file, from which they are mapped far faster than they were read."""

import pickle
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

_ALIGNMENT = 64


class Spill:
    """A list of things that hold arrays, which is filled and then read.

    Each item is mapped alone, so that memory stays flat. Making or filling one may raise `OSError`.

    Attributes:
        room: The bytes that a copy made only for speed may take: half of the free space.
    """

    def __init__(self) -> None:
        self.n_bytes, self.room = 0, shutil.disk_usage(tempfile.gettempdir()).free // 2
        self._file = tempfile.TemporaryFile(prefix="eigenaxis-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._spans: list[list[tuple[int, int]]] = []

    def append(self, item: Any) -> int:
        """Write an item, and return its position."""
        arrays: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(item, 5, buffer_callback=arrays.append)
        pieces = memoryview(outline), *(array.raw() for array in arrays)
        self._spans.append(list(map(self._write, pieces)))
        return len(self._spans) - 1

    def _write(self, piece: memoryview) -> tuple[int, int]:
        start, stop = self.n_bytes, self.n_bytes + len(piece)
        for rest in (piece, memoryview(bytes(-stop % _ALIGNMENT))):
            while rest:  # The system may write only a part.
                rest = rest[self._file.write(rest) :]
        self.n_bytes = self._file.tell()
        return start, stop

    def __getitem__(self, position: int) -> Any:
        spans = self._spans[position]
        first, last = spans[0][0], spans[-1][1]
        mapped = np.memmap(self._file, np.uint8, "c", first, last - first).data
        outline, *arrays = (mapped[start - first : stop - first] for start, stop in spans)
        return pickle.loads(outline, buffers=arrays)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self._spans)))
