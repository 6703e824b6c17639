"""Data that arrives in batches: an iterator, or a function that returns a fresh one."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import float_type_for
from eigenaxis.limits import memory_size
from eigenaxis.sources.arrays import ArraySource
from eigenaxis.sources.batches import as_one_row, join_results, map_batch, open_batch
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.checks import as_weights, is_anndata, is_field, is_frame, wrong_weight_count
from eigenaxis.sources.dataset import Dataset, Schema
from eigenaxis.sources.passes import RowFunction, require_out_array
from eigenaxis.sources.progress import Progress

_SMALL_BATCH_CELLS = 1 << 16
# Merging d × d sums takes as long as the products of about this many rows.
_FEW_ROWS = 4096
_JOINED_BYTES = 16 << 20
_MAX_JOINED_BATCHES = 1024
_ALWAYS_KEPT_CELLS = 1 << 19
_MAX_KEPT_CELLS_IF_REREADABLE = 1 << 25


@dataclass
class _Reading:
    """Shared by the copies that `with_steps` makes, since they read the same stream."""

    begun_batches: Iterator[Dataset] | None
    begun_parts: Iterator[Block] | None = None
    counted: int | None = None


class StreamSource(Dataset):
    """The first batch settles the columns. A batch's buffer may be reused by its producer."""

    bytes_per_second = 3e9
    runs_user_code = True
    _first: Schema | None = None
    """The columns as they are read, which a step may then narrow."""

    def __init__(
        self,
        data: Any,
        columns: Sequence[Any] | None,
        weights: Any,
        open_one: Callable[[Any, Sequence[Any] | None, Any], Dataset] = open_batch,
    ) -> None:
        start: Callable[[], Iterable[Any]] = data if callable(data) else lambda: data
        self._start, self._columns, self._open_one = start, columns, open_one
        self.rereadable = not isinstance(data, Iterator)
        self._weight_column = weights if isinstance(weights, str) else None
        batches = self._open(start)
        first = next(batches, None)
        if first is None:
            raise EigenaxisError("input.no_batches")
        self.n_columns, self.names, self.labels = first.n_columns, first.names, first.labels
        self.float_type, self.density = first.float_type, first.density
        self.has_true_float32, self.picked = first.has_true_float32, first.picked
        self.own_notes = first.notes
        self.grid, self._first = self.grid or first.grid, first.schema
        if not self.headings:
            self.headings, self.numeric_headings = first.headings, first.numeric_headings
        self._reading = _Reading(itertools.chain([first], batches))
        given = None if isinstance(weights, str) else self.in_row_order(weights, "weights")
        self._weights = as_weights(given, None)

    def _open(self, start: Callable[[], Iterable[Any]]) -> Iterator[Dataset]:
        batches = start()
        if is_frame(batches) or hasattr(batches, "shape") or not isinstance(batches, Iterable):
            raise EigenaxisError("input.not_batches", kind=type(batches).__name__)
        first_row = 0
        for number, batch in enumerate(batches):
            if _is_empty(batch):
                continue
            dataset = self._open_batch(batch, number)
            if dataset.n_rows:
                dataset.locate = partial(self._locate_from, first_row)
                first_row += dataset.n_rows
                yield dataset

    def _locate_from(self, first_row: int, row: int) -> Phrase:
        return self.locate(first_row + row)

    def _open_batch(self, batch: Any, number: int) -> Dataset:
        # As a DataLoader gives the batches of a TensorDataset of one tensor.
        is_wrapped = isinstance(batch, list | tuple) and len(batch) == 1
        batch = batch[0] if is_wrapped and getattr(batch[0], "ndim", 0) == 2 else batch
        is_named = is_frame(batch) or is_anndata(batch) or is_field(batch)
        is_flat_list = isinstance(batch, list | tuple) and not hasattr(batch[0], "__len__")
        if is_flat_list or getattr(batch, "ndim", None) == 1:
            batch = as_one_row(batch)
        first = self._first
        columns = first.names if is_named and first and first.names else self._columns
        try:
            dataset = self._open_one(batch, columns, self._weight_column)
        except EigenaxisError as error:
            raise EigenaxisError("input.in_batch", number=number, error=error) from None
        if first and dataset.n_columns != first.n_columns:
            raise EigenaxisError(
                "input.batch_width", number=number, count=dataset.n_columns, first=first.n_columns
            )
        return dataset

    def _batches(self) -> Iterator[Dataset]:
        begun, self._reading.begun_batches = self._reading.begun_batches, None
        if begun is not None:
            return begun
        if not self.rereadable:
            raise EigenaxisError("input.iterator_used_up")
        return self._open(self._start)

    def pieces(self, names: Sequence[str]) -> Iterator[Dataset]:
        return self._batches()

    def head(self) -> Dataset:
        first = next(batches := self._batches(), None)
        if first is None:
            raise EigenaxisError("input.no_batches")
        self._reading.begun_batches = itertools.chain([first], batches)
        return first

    def parts(self) -> Iterator[Block]:
        begun, self._reading.begun_parts = self._reading.begun_parts, None
        return begun or _joining_small(self._numbered(self._batches()))

    def _numbered(self, batches: Iterable[Dataset]) -> Iterator[Block]:
        count = 0
        for batch in batches:
            for part in batch.parts():
                part.rows = rows = range(count, count + len(part.rows))
                count = rows.stop
                for step in batch.steps:
                    part = step(part)
                if self._weights is not None:
                    if count > len(self._weights):
                        shape = self._weights.shape
                        raise EigenaxisError("input.weights_too_few", shape=shape, n_rows=count)
                    part.weights = self._weights[rows.start : count]
                yield part
        self._check_count(count)

    def _check_count(self, count: int) -> None:
        if self._weights is not None and count != len(self._weights):
            raise wrong_weight_count(self._weights.shape, count)
        if self._reading.counted not in (None, count):
            raise EigenaxisError("input.rows_changed", before=self._reading.counted, count=count)
        self._reading.counted = count

    @property
    def expected_rows(self) -> int | None:
        return self._reading.counted or self.n_rows

    def for_fitting(self) -> Dataset:
        """Rows that are few, or smaller than their covariance would be, are kept in memory."""
        most = _MAX_KEPT_CELLS_IF_REREADABLE
        if not self.rereadable and self.n_columns**2 > most:
            most = memory_size() // 32
        room = max(_ALWAYS_KEPT_CELLS, min(self.n_columns**2, most))
        parts, kept = self.parts(), deque[Block]()
        for part in parts:
            if (room := room - part.values.n_stored) < 0:
                kept.append(part)
                draining = (kept.popleft() for _ in range(len(kept)))
                self._reading.begun_parts = itertools.chain(draining, parts)
                return self
            kept.append(part.copy())
        dataset = ArraySource.of_blocks(list(kept), self)
        dataset.steps, dataset.n_columns = self.steps, self.n_columns
        return dataset

    def map_batches(self, function: RowFunction) -> Iterator[Any]:
        for batch in self._with_progress(self._batches()):
            yield map_batch(batch, self.steps, function)

    def map(self, function: RowFunction, out: Any = None) -> Any:
        if out is None:
            return join_results(list(self.map_batches(function)))
        require_out_array(out, function.shape(len(out)))
        start = 0
        for batch in self._with_progress(self._batches()):
            stop = start + (batch.n_rows or 0)
            if stop > len(out):
                raise EigenaxisError("input.out_too_short", count=len(out))
            map_batch(batch, self.steps, function, out[start:stop])
            start = stop
        require_out_array(out, function.shape(start))
        return out

    def _with_progress(self, batches: Iterable[Dataset]) -> Iterator[Dataset]:
        with closing(Progress()) as progress:
            progress.start_pass(self.expected_rows)
            for batch in batches:
                yield batch
                progress.advance(batch.n_rows or 0)


def _is_empty(batch: Any) -> bool:
    """An empty batch often has no columns, or no types, so it is passed over unopened."""
    shape = (len(batch),) if isinstance(batch, list | tuple) else getattr(batch, "shape", ())
    return tuple(shape[:1]) == (0,)


def _joining_small(parts: Iterable[Block]) -> Iterator[Block]:
    """Each part costs a merge of the whole state, so small neighbours are copied into one."""
    waiting: list[Block] = []
    cells = 0
    for part in parts:
        count, width = len(part.rows), part.values.shape[1]
        size, most = part.values.n_stored, _JOINED_BYTES // float_type_for(part.precision).itemsize
        is_small = size < _SMALL_BATCH_CELLS or (count < _FEW_ROWS and size < most)
        if waiting and not (
            is_small and part.values.stacking_key == waiting[0].values.stacking_key
        ):
            cells = 0
            yield _emptied_into_one(waiting)
        if not is_small:
            yield part
            continue
        waiting.append(part.copy())
        cells += size
        enough = min(max(4 * _SMALL_BATCH_CELLS, 2 * _FEW_ROWS * width), most)
        if cells >= enough or len(waiting) >= _MAX_JOINED_BATCHES:
            cells = 0
            yield _emptied_into_one(waiting)
    if waiting:
        yield _emptied_into_one(waiting)


def _emptied_into_one(blocks: list[Block]) -> Block:
    """So that the pieces are not held while their rows are worked on."""
    joined = Block.join(blocks)
    blocks.clear()
    return joined
