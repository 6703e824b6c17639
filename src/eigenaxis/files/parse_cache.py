"""Parsed numbers in a temporary file, since reading them back costs a tenth of parsing text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.files.part import Numbers, as_matrix
from eigenaxis.files.spill import Spill


class _Recording(NamedTuple):
    batches: Spill
    slots: dict[int, int]
    """Where each of the table's columns stands in the recorded matrices."""


class ParseCache:
    """One table's numbers, by their columns' positions.

    A job of one pass should not pay for the copy, so recording starts with the second pass, unless
    `is_wanted` is set sooner.
    """

    def __init__(self) -> None:
        self.is_wanted = False
        self._recording: _Recording | None = None

    def __reduce__(self) -> Any:
        return ParseCache, ()

    def holds(self, columns: Sequence[int]) -> bool:
        """Whether `replay` can give these columns."""
        held = {} if self._recording is None else self._recording.slots
        return bool(columns) and all(column in held for column in columns)

    def replay(self, columns: Sequence[int]) -> Iterator[NDArray[np.float64]]:
        """The recorded batches."""
        assert self._recording is not None
        batches, slots = self._recording
        chosen = [slots[column] for column in columns]
        is_all = chosen == list(range(len(slots)))
        for values in batches:
            yield values if is_all else values[:, chosen]

    def record(
        self, columns: Sequence[int], batches: Iterable[Numbers], n_rows: int
    ) -> Iterator[Numbers]:
        """Pass the batches on, and keep them if they are wanted, have room and are all read."""
        recording = self._start(columns, n_rows) if self.is_wanted and columns else None
        for batch in batches:
            if recording is not None and not _append(recording, batch):
                recording = None
            yield batch
        self._recording, self.is_wanted = recording or self._recording, True

    def _start(self, columns: Sequence[int], n_rows: int) -> _Recording | None:
        with suppress(OSError):
            if 8 * n_rows * len(columns) < (spill := Spill()).room:
                return _Recording(spill, {column: at for at, column in enumerate(columns)})
        return None


def _append(recording: _Recording, batch: Numbers) -> bool:
    """False for a full disk, or for whole numbers that float64 would round."""
    if isinstance(batch, pl.DataFrame) and set(batch.dtypes) != {pl.Float64()}:
        return False
    with suppress(OSError):
        recording.batches.append(as_matrix(batch))
        return True
    return False
