"""A matrix that is all in one place: a NumPy array or memmap, a sparse matrix, a device array."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from eigenaxis.limits import require_memory
from eigenaxis.sources.base import (
    Columnwise,
    RowFunction,
    Source,
    check_output,
    fill,
    merge,
    reduce_tallying,
    run_kernel,
    sweep,
)
from eigenaxis.sources.blocks import Block, DataError, Stripe
from eigenaxis.sources.checks import array_columns, as_matrix, as_weights
from eigenaxis.sources.matrices import (
    Floats,
    Matrix,
    blended,
    copy_of,
    empty,
    float_type_for,
    has_true_float32,
    is_on_device,
    is_sparse,
    precision_of,
    sparse_transpose,
    stack_rows,
    stored_cells,
    take_rows,
)
from eigenaxis.sources.progress import Progress
from eigenaxis.sources.steps import drop_incomplete_rows
from eigenaxis.wording import Note

T = TypeVar("T")
S = TypeVar("S", bound=Source)

_BATCH_CELLS = 1 << 22
_COLUMN_BLOCK_CELLS = 1 << 18


class ArraySource(Source):
    """Reads the matrix where it lies."""

    n_rows: int
    origin: Source | None = None
    """Where the values were read from, if that has anything to say about them."""

    def __init__(
        self, values: Matrix, names: tuple[str, ...] | None = None, weights: Floats | None = None
    ) -> None:
        self.values, self.names, self.weights = values, names, weights
        self.n_rows, self.n_columns = values.shape
        self.precision = precision_of(values)
        self.float_type = float_type_for(self.precision)
        self.has_true_float32 = has_true_float32(values)
        if is_sparse(values):
            self.density = values.nnz / max(self.n_rows * self.n_columns, 1)

    @property
    def notes(self) -> Sequence[Note]:
        return () if self.origin is None else self.origin.notes

    def parts(self) -> Iterator[Block]:
        yield Block(self.values, self.weights, range(self.n_rows), self.precision, {})

    def map(self, function: RowFunction, out: Matrix | None = None) -> Any:
        return map_into(self, self.parts(), function, self.n_rows, self.values, out)

    def map_batches(self, function: RowFunction) -> Iterator[Any]:
        (whole,) = self.parts()
        size = max(1, _BATCH_CELLS // (function.width or 1))
        for start in range(0, self.n_rows, size):
            part = whole.take(slice(start, start + size))
            yield map_into(self, [part], function, len(part.rows), self.values)

    def plain_block(self) -> Block | None:
        if self.steps or self.weights is not None or type(self.values) is not np.ndarray:
            return None
        return Block(self.values, None, range(self.n_rows), self.precision, {})

    def every(self, step: int) -> Source | None:
        if self.steps or type(self.values) is not np.ndarray or not self.values.flags.c_contiguous:
            return None
        return ArraySource(
            self.values[::step], None, None if self.weights is None else self.weights[::step]
        )

    @property
    def column_access(self) -> str:
        return "in place" if all(step is drop_incomplete_rows for step in self.steps) else "by copy"

    def columnwise(self) -> Columnwise | None:
        return _ArrayColumns(self) if self.column_access == "in place" else None


def map_into(
    source: Source,
    parts: Iterable[Block],
    function: RowFunction,
    n_rows: int,
    like: Matrix,
    out: Matrix | None = None,
) -> Matrix:
    """The function's results for consecutive parts, in one array."""
    shape = function.shape(n_rows)
    if out is None:
        require_memory(
            n_rows * (function.width or 1) * source.float_type.itemsize,
            f"A result of shape {shape}",
            "Ask for it in batches, or pass a memory-mapped array as out.",
        )
        out = empty(like, shape, source.float_type)
    else:
        check_output(out, shape)
    start = 0
    with Progress() as progress:
        progress.start_pass(n_rows)
        try:
            for part in parts:
                fill(out[start : start + len(part.rows)], part, source.steps, function, progress)
                start += len(part.rows)
        except DataError as error:
            raise error.worded(source.names, source.locate) from None
    return out


def gathered(source: Source) -> ArraySource:
    """A copy in memory of the rows that the source's steps leave."""
    tallied = reduce_tallying(source, _copy_blocks)
    result = in_memory(tallied.result or [], source)
    result.dropped = tallied.dropped
    return result


def in_memory(blocks: Sequence[Block], origin: Source) -> ArraySource:
    """Blocks that came from another source, as one matrix."""
    if not blocks:
        return ArraySource(np.empty((0, origin.n_columns)), origin.names)
    joined = join_blocks(blocks)
    result = ArraySource(joined.values, origin.names, joined.weights)
    result.precision, result.float_type = joined.precision, float_type_for(joined.precision)
    result.locate, result.origin = origin.locate, origin
    return result


def _copy_blocks(stripe: Stripe) -> list[Block]:
    return [copied(block) for block in stripe.blocks()]


def copied(block: Block) -> Block:
    """A block that outlives the buffers that its producer may fill again."""
    weights = None if block.weights is None else block.weights.copy()
    return Block(copy_of(block.values), weights, block.rows, block.precision, {})


def join_blocks(blocks: Sequence[Block]) -> Block:
    """Consecutive blocks as one."""
    first = blocks[0]
    values = stack_rows([block.values for block in blocks])
    weights = None if first.weights is None else stack_rows([block.weights for block in blocks])
    rows = range(first.rows[0], first.rows[0] + values.shape[0])
    precision, count = first.precision, 0
    for block in blocks:
        count += len(block.rows)
        precision = blended(precision, block.precision, len(block.rows) / count)
    return Block(values, weights, rows, precision, {})


class _ArrayColumns(Columnwise):
    def __init__(self, source: ArraySource) -> None:
        self.weights, self.n_rows = source.weights, source.n_rows
        self._kept: NDArray[np.intp] | None = None
        if source.steps or (self.weights is not None and not self.weights.all()):
            kept = np.concatenate([np.empty(0, np.intp), *(source.reduce(_counting_rows) or [])])
            if len(kept) < self.n_rows:
                self._kept, self.n_rows = kept, len(kept)
                self.weights = None if self.weights is None else self.weights[kept]
        self._source = source
        self._values = source.values.tocsc() if is_sparse(source.values) else source.values

    def reduce(self, kernel: Callable[[Iterable[Block]], T], at_least: int) -> T:
        count = self._source.n_columns
        is_whole = self._kept is None and not is_on_device(self._values)
        if is_whole and stored_cells(self._values) <= _COLUMN_BLOCK_CELLS // 2:
            whole = Block(self._values, None, range(count), self._source.precision, {})
            result: T = run_kernel(kernel, [whole])
            return result
        # A stand-in with the transposed shape lets `sweep` share out the columns.
        shape = np.broadcast_to(0.0, (count, self.n_rows))
        everything = Block(shape, None, range(count), self._source.precision, {})

        def on_stripe(stripe: Stripe) -> T:
            blocks = column_blocks(self._values, stripe, at_least)
            if (kept := self._kept) is not None:
                blocks = (block.holding(take_rows(block.values, kept)) for block in blocks)
            return kernel(blocks)

        with Progress() as progress:
            progress.start_pass(count)
            width = sys.maxsize if is_on_device(self._values) else self.n_rows
            total: T = merge(sweep(everything, (), on_stripe, width, progress))
        return total


def _counting_rows(stripe: Stripe) -> list[NDArray[np.intp]]:
    return [block.row_numbers() for block in stripe.blocks_with_weight()]


def column_blocks(values: Matrix, stripe: Stripe, at_least: int, first: int = 0) -> Iterator[Block]:
    """The columns that a stripe numbers, where `values` begins with column `first`.

    Sparse values must be CSC, and so are their blocks.
    """
    columns = stripe.whole.rows
    size = max(at_least, _COLUMN_BLOCK_CELLS // max(values.shape[0], 1))
    if is_sparse(values):
        size = max(size, _COLUMN_BLOCK_CELLS * values.shape[1] // (values.nnz + 1))
    for start in range(0, len(columns), size):
        chosen = columns[start : start + size]
        stripe.count(len(chosen))
        span = slice(chosen[0] - first, chosen[-1] + 1 - first)
        if is_sparse(values):
            piece = sparse_transpose(take_rows(sparse_transpose(values), span))
        else:
            piece = values[:, span]
        yield Block(piece, None, chosen, stripe.whole.precision, stripe.whole.scratch)


def open_array(data: Any, columns: Sequence[Any] | None, weights: Any) -> ArraySource:
    """`columns` picks some by position, or names them all."""
    values = as_matrix(data)
    names, positions = array_columns(columns, values.shape[1])
    source = ArraySource(values, names, as_weights(weights, values.shape[0]))
    return picking(source, positions)


def picking(source: S, positions: list[int] | None) -> S:
    """The source with only these columns. Picking a block at a time spares a copy of the whole."""
    if positions is not None:
        source = source.with_step(partial(_pick_columns, positions))
        source.n_columns = len(positions)
    return source


def _pick_columns(positions: list[int], block: Block) -> Block:
    return block.holding(block.values[:, positions])
