"""Dask arrays and frames, reduced in a tree on the user's scheduler. Rows stay on the workers."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import dask
import numpy as np

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.slices import pick_columns
from eigenaxis.sources.arrays import choose_columns, column_blocks
from eigenaxis.sources.batches import map_batch, open_batch
from eigenaxis.sources.blocks import Block, DataError, Step, Stripe
from eigenaxis.sources.checks import as_storage, as_weights, wrong_weight_count
from eigenaxis.sources.column import Column
from eigenaxis.sources.dataset import ColumnReader, Dataset
from eigenaxis.sources.passes import (
    RowFunction,
    is_worth_compiling,
    merge,
    require_out_array,
    run_stripe,
)
from eigenaxis.storage import store, wrap
from eigenaxis.storage.base import HUGE_INTEGER
from eigenaxis.storage.device import is_device_array
from eigenaxis.threads import Workers

T = TypeVar("T")

FAN_IN = 8
_MAX_CHUNK_BYTES = 256 << 20
_ASSUMED_DENSITY = 0.01


class DaskSource(Dataset):
    """One task for each chunk of rows. Only the merged result reaches the client."""

    bytes_per_second = 5e9
    _counts: Sequence[int] | None = None
    """The rows in each chunk, if they are known."""

    def __init__(self, data: Any, no_rows: Any, columns: Sequence[Any] | None, weights: Any):
        self._data = data
        sample = open_batch(no_rows, columns, weights if isinstance(weights, str) else None)
        self.n_columns, self.names, self.labels = sample.n_columns, sample.names, sample.labels
        self.float_type, self.own_notes = sample.float_type, sample.notes
        self.headings, self.numeric_headings = sample.headings, sample.numeric_headings
        self._columns, self._weights = self.names, self.in_row_order(weights, "weights")

    @property
    def column_access(self) -> str:
        return "never"

    def _chunks(self) -> list[Any]:
        return list(np.ravel(np.array(self._data.to_delayed(), object)))

    def by_columns(self) -> ColumnReader | None:
        raise EigenaxisError("input.rows_stay_on_workers")

    def pieces(self, names: Sequence[str]) -> Iterator[Dataset]:
        return (open_batch(_plain(c.compute()), self._columns, None) for c in self._chunks())

    def side_batches(self, names: Sequence[str]) -> Iterator[list[Column]]:
        keys = {str(key): key for key in self._data.columns}
        columns = dask.compute(*(self._data[keys[name]] for name in names))
        yield list(map(Column.of, columns, names))

    def with_row_numbers(self) -> "DaskSource":
        counted = copy.copy(self)
        counted._counts = self._counts or dask.compute(*map(dask.delayed(_length), self._chunks()))
        return counted

    def _chunk_weights(self, counts: Sequence[int] | None) -> Iterable[Any]:
        weights = self._weights
        if counts is None or weights is None or isinstance(weights, str):
            return itertools.repeat(weights)
        if not dask.is_dask_collection(weights):
            return np.split(as_weights(weights, sum(counts)), np.cumsum(counts)[:-1])  # type: ignore[arg-type]
        weights = weights.to_dask_array(True) if hasattr(weights, "to_dask_array") else weights
        if math.isnan(weights.shape[0]):
            weights = weights.copy().compute_chunk_sizes()
        if weights.shape != (sum(counts),):
            raise wrong_weight_count(weights.shape, sum(counts))
        return list(weights.rechunk((tuple(counts),)).to_delayed())

    def parts(self) -> Iterator[Block]:
        raise EigenaxisError("input.rows_stay_on_workers")

    def reduce_stripes(
        self, of_stripe: Callable[[Stripe], T | None], products: int = 1, passes: int = 1
    ) -> T | None:
        result: T | None = _merge_in_tree(self._of_each_chunk(of_stripe, products, passes))
        return result

    def _of_each_chunk(self, of_stripe: Any, products: int = 1, passes: int = 1) -> list[Any]:
        is_paired = not (self._weights is None or isinstance(self._weights, str))
        counts = (self.with_row_numbers() if is_paired else self)._counts
        starts = itertools.repeat(None) if counts is None else itertools.accumulate([0, *counts])
        job = _shared(
            partial(
                _reduce_chunk,
                of_stripe,
                self._columns,
                self.names,
                self.steps,
                (self.n_rows or 0) * passes,
                products,
            )
        )
        chunks = zip(self._chunks(), self._chunk_weights(counts), starts, strict=False)
        return [_call(job, *chunk, number) for number, chunk in enumerate(chunks)]

    def map(self, function: RowFunction, out: Any = None) -> Any:
        if out is not None:
            raise EigenaxisError("input.out_for_dask")
        job = partial(_map_chunk, function, self._columns, self.steps)
        return self._data.map_partitions(job, meta=job(self._data._meta))


class DaskArraySource(DaskSource):
    """Any chunking will do: chunks that share rows are joined on the workers."""

    def __init__(self, data: Any, weights: Any) -> None:
        data = data[:, None] if data.ndim == 1 else data
        if data.ndim == 2 and math.isnan(data.shape[1]):
            data = data.copy().compute_chunk_sizes()
        super().__init__(data, np.empty((0, *data.shape[1:]), data.dtype), None, weights)
        self._as_given = data
        self._like = wrap(data._meta if is_device_array(data._meta) else np.empty((0, 0)))
        self.has_true_float32 = not is_device_array(data._meta)
        self.n_rows = None if math.isnan(data.shape[0]) else int(data.shape[0])
        if hasattr(data._meta, "tocsr"):
            self.density = _ASSUMED_DENSITY
        self._data = data if data.numblocks[1] == 1 else self._whole_along(data, 1)
        self._counts = None if self.n_rows is None else self._data.chunks[0]

    def picking(self, columns: Any) -> Any:
        """A Dask array of these columns, each chunk of which is picked from whole rows."""
        data = self._data
        chunks = data.chunks[0], (len(columns),)
        return data.map_blocks(partial(_pick, columns), chunks=chunks, meta=data._meta)

    def _whole_along(self, data: Any, axis: int) -> Any:
        other = 1 - axis
        size = max(data.chunks[other]) * data.shape[axis] * data.dtype.itemsize
        if size * (self.density or 1) > _MAX_CHUNK_BYTES:
            return data.rechunk({axis: -1, other: "auto"})
        return data.rechunk({axis: -1})

    def map(self, function: RowFunction, out: Any = None) -> Any:
        shape = function.shape(0)
        result = self._data.map_blocks(
            partial(_map_chunk, function, None, self.steps),
            chunks=(self._data.chunks[0], *((size,) for size in shape[1:])),
            drop_axis=1 if function.width is None else None,
            meta=self._like.empty((0,) * len(shape), self.float_type),
        )
        if out is None:
            return result
        result = result if self.n_rows is not None else result.compute_chunk_sizes()
        require_out_array(out, result.shape)
        for rows, chunk in zip(_spans(result.chunks[0]), result.to_delayed().ravel(), strict=True):
            store(out[rows.start : rows.stop], wrap(chunk.compute()))
        return out

    @property
    def column_access(self) -> str:
        return "never" if self.steps or self.n_rows is None else "in place"

    def by_columns(self) -> ColumnReader | None:
        if self.steps and self.density is not None:
            raise EigenaxisError("input.rows_stay_on_workers")
        if self.steps:
            return self._columns_after_steps()
        data = self._as_given
        data = data.copy().compute_chunk_sizes() if self.n_rows is None else data
        weights = as_weights(self._weights, len(data))
        if weights is not None and not weights.all():
            data, weights = data[np.flatnonzero(weights)], weights[weights > 0]
        return _DaskColumns(self._whole_along(data, 0), weights)

    def _columns_after_steps(self) -> ColumnReader:
        """The rows that the steps leave, as an array on the workers."""
        import dask.array as da

        chunks = self.with_row_numbers()._of_each_chunk(_blocks_of)
        weights = dask.compute(*(dask.delayed(_joined_weights)(chunk) for chunk in chunks))
        pieces = [
            da.from_delayed(dask.delayed(_joined_floats)(chunk), (len(own), self.n_columns), float)
            for chunk, own in zip(chunks, weights, strict=True)
            if len(own)
        ]
        return _DaskColumns(self._whole_along(da.concatenate(pieces), 0), np.concatenate(weights))


def _blocks_of(stripe: Stripe) -> list[Block]:
    return [block.copy() for block in stripe.blocks()]


def _joined_weights(blocks: list[Block] | None) -> Any:
    return np.concatenate([[], *(block.row_weights() for block in blocks or ())])


def _joined_floats(blocks: list[Block]) -> Any:
    floats = np.vstack([block.values.to_floats() for block in blocks])
    if not np.all(blocks[0].precision) and np.abs(floats).max() >= HUGE_INTEGER:
        raise EigenaxisError("input.rows_stay_on_workers")  # Floats would round them.
    return floats


class _DaskColumns(ColumnReader):
    def __init__(self, data: Any, weights: Any) -> None:
        self._data, self.weights, self.n_rows = data, weights, data.shape[0]

    def reduce(self, of_blocks: Callable[[Iterable[Block]], T], at_least: int) -> T:
        job = _shared(partial(_reduce_columns, of_blocks, at_least))
        chunks = zip(self._data.to_delayed().ravel(), _spans(self._data.chunks[1]), strict=True)
        result: T = _merge_in_tree(
            [_call(job, chunk, span.start) for chunk, span in chunks if span]
        )
        return result


def open_dask(data: Any, columns: Sequence[Any] | None, weights: Any) -> Dataset:
    """A dataset for a Dask array, frame or series."""
    if hasattr(data, "map_partitions"):
        frame = data.to_frame() if data.ndim == 1 else data
        return DaskSource(frame, frame._meta, columns, weights)
    return choose_columns(DaskArraySource(data, weights), columns)


def _spans(sizes: Iterable[int]) -> list[range]:
    return list(itertools.starmap(range, itertools.pairwise(itertools.accumulate([0, *sizes]))))


def _shared(job: Callable[..., Any]) -> Any:
    """The job as one node of the graph, so that its arrays reach each worker only once."""
    return dask.delayed(_Opaque(job), traverse=False, pure=False)


class _Opaque:
    """Hides a function's arguments from Dask, which would search and hash them."""

    def __init__(self, job: Callable[..., Any]) -> None:
        self.job = job


@dask.delayed(pure=False)  # type: ignore[untyped-decorator]
def _call(shared: _Opaque, *arguments: Any) -> Any:
    # The scheduler already runs a task on each core.
    with Workers():
        return shared.job(*arguments)


def _merge_in_tree(results: list[Any]) -> Any:
    merged = dask.delayed(_merge_copies, pure=False)
    while len(results) > 1:
        results = [merged(*results[at : at + FAN_IN]) for at in range(0, len(results), FAN_IN)]
    return results[0].compute()


def _merge_copies(*results: Any) -> Any:
    """A task must leave its inputs alone, since it may be run again after a worker dies."""
    present = [result for result in results if result is not None]
    return merge([present[0] + present[1], *present[2:]] if len(present) > 1 else present)


def _length(chunk: Any) -> int:
    return int(chunk.shape[0])


def _plain(chunk: Any) -> Any:
    """Chunks from the `sparse` package convert themselves to SciPy's."""
    return chunk.tocsr() if hasattr(chunk, "tocsr") else chunk


def _pick(columns: Any, chunk: Any) -> Any:
    return pick_columns(_plain(chunk), columns)


def _reduce_chunk(
    of_stripe: Callable[[Stripe], Any],
    columns: Sequence[Any] | None,
    names: Sequence[str] | None,
    steps: Sequence[Step],
    n_rows: int,
    products: int,
    chunk: Any,
    weights: Any,
    first_row: int | None,
    number: int,
) -> Any:
    results = []
    start = first_row or 0
    try:
        for part in open_batch(_plain(chunk), columns, weights).parts():
            part.rows = range(start, start + len(part.rows))
            start = part.rows.stop
            results.append(
                run_stripe(
                    of_stripe, part, steps, is_worth_compiling(part.values, n_rows, products)
                )
            )
    except DataError as error:
        code = "data.row_of_chunk" if first_row is None else "data.row"
        raise error.located(names, lambda row: Phrase(code, row=row, chunk=number)) from None
    return merge(results)


def _reduce_columns(
    of_blocks: Callable[[Iterable[Block]], T], at_least: int, chunk: Any, first: int
) -> T:
    values = as_storage(_plain(chunk))
    columns = range(first, first + values.shape[1])
    with np.errstate(all="ignore"), values.device_context():
        return of_blocks(
            column_blocks(
                values,
                columns,
                at_least,
                first,
                compiles=is_worth_compiling(values, 0, values.shape[0]),
            )
        )


def _map_chunk(
    function: RowFunction, columns: Sequence[Any] | None, steps: Sequence[Step], chunk: Any
) -> Any:
    batch = open_batch(_plain(chunk), columns, None)
    batch.locate = lambda row: Phrase("data.row_of_its_chunk", row=row)
    return map_batch(batch, steps, function)
