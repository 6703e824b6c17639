"""A matrix that is all in one place: a NumPy array or memmap, a sparse matrix, a device array."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import Phrase
from eigenaxis.floats import Dtype, Floats, Precision, float_type_for
from eigenaxis.limits import fits_in_memory, memory_error
from eigenaxis.sources.blocks import Block, DataError, Stripe, drop_incomplete_rows
from eigenaxis.sources.checks import as_positions, as_storage, as_weights, require_names
from eigenaxis.sources.dataset import MEMORY_BYTES_PER_SECOND, ColumnReader, Dataset
from eigenaxis.sources.passes import (
    OnBlock,
    RowFunction,
    fill,
    is_worth_compiling,
    merge,
    require_out_array,
    run_on_stripes,
)
from eigenaxis.sources.progress import Progress
from eigenaxis.sources.symmetry import covariance_notes
from eigenaxis.storage import Dense, Storage
from eigenaxis.storage.base import even_runs, scratch_for
from eigenaxis.wording import Note

T = TypeVar("T")
D = TypeVar("D", bound=Dataset)

_BATCH_CELLS = 1 << 22
_COLUMN_BLOCK_CELLS = 1 << 18


class ArraySource(Dataset):
    """Reads the matrix where it lies. `precision` is given where it was once stored otherwise."""

    n_rows: int
    read_from: Dataset | None = None
    """Where the values were read from, if that has anything to say about them."""

    def __init__(
        self,
        values: Storage | Floats,
        names: tuple[str, ...] | None = None,
        weights: Floats | None = None,
        precision: Precision | None = None,
    ) -> None:
        self.values = values = values if isinstance(values, Storage) else Dense(values)
        self.names, self.weights = names, weights
        self.n_rows, self.n_columns = values.shape
        self.precision = values.precision if precision is None else precision
        self.float_type = float_type_for(self.precision)
        self.has_true_float32, self.density = values.has_true_float32, values.density
        self.bytes_per_second = MEMORY_BYTES_PER_SECOND * values.relative_speed

    @classmethod
    def of_blocks(cls, blocks: Sequence[Block], read_from: Dataset) -> "ArraySource":
        """Blocks that came from another dataset, as one matrix."""
        if not blocks:
            return cls(np.empty((0, read_from.n_columns)), read_from.names)
        joined = Block.join(blocks)
        dataset = cls(joined.values, read_from.names, joined.weights, joined.precision)
        dataset.locate, dataset.read_from = read_from.locate, read_from
        dataset.picked, dataset.grid = read_from.picked, read_from.grid
        return dataset

    @property
    def notes(self) -> Sequence[Note]:
        notes = self.own_notes if self.read_from is None else self.read_from.notes
        if self.n_rows == self.n_columns and isinstance(self.values, Dense):
            return [*notes, *covariance_notes(self.values.array)]
        return notes

    def parts(self) -> Iterator[Block]:
        yield Block(self.values, self.weights, range(self.n_rows), self.precision, {})

    def map(self, function: RowFunction, out: Any = None) -> Any:
        return map_into(self, self.parts(), function, self.n_rows, self.values.empty, out)

    def map_batches(self, function: RowFunction) -> Iterator[Any]:
        (whole,) = self.parts()
        size = max(1, _BATCH_CELLS // (function.width or 1))
        for start in range(0, self.n_rows, size):
            part = whole.take(slice(start, start + size))
            yield map_into(self, [part], function, len(part.rows), self.values.empty)

    def single_block(self) -> Block | None:
        if self.steps or self.weights is not None:
            return None
        return Block(self.values, None, range(self.n_rows), self.precision, {})

    def every(self, step: int) -> Dataset | None:
        if self.steps or (values := self.values.every(step)) is None:
            return None
        return ArraySource(values, None, None if self.weights is None else self.weights[::step])

    @property
    def column_access(self) -> str:
        suit = (step is drop_incomplete_rows or hasattr(step, "of_columns") for step in self.steps)
        return "in place" if all(suit) else "by copy"

    def by_columns(self) -> ColumnReader | None:
        return _ArrayColumns(self) if self.column_access == "in place" else None


def map_into(
    dataset: Dataset,
    parts: Iterable[Block],
    function: RowFunction,
    n_rows: int,
    allocate: Callable[[tuple[int, ...], Dtype], Any],
    out: Any = None,
) -> Any:
    """The function's results for consecutive parts, in one array."""
    shape = function.shape(n_rows)
    if out is None:
        size = n_rows * (function.width or 1) * dataset.float_type.itemsize
        out = (
            allocate(shape, dataset.float_type)
            if fits_in_memory(size) or _is_off_host(dataset)
            else None
        )
        if out is None:
            work = Phrase("data.result_work", shape=shape)
            raise memory_error(size, work, Phrase("data.result_remedy"))
    else:
        require_out_array(out, shape)
    start = 0
    with Progress() as progress:
        progress.start_pass(n_rows)
        try:
            for part in parts:
                fill(out[start : start + len(part.rows)], part, dataset.steps, function, progress)
                start += len(part.rows)
        except DataError as error:
            raise error.located(dataset.names, dataset.locate) from None
    return out


def _is_off_host(dataset: Dataset) -> bool:
    return isinstance(dataset, ArraySource) and not dataset.values.uses_host_memory


def gather(dataset: Dataset) -> ArraySource:
    """A copy in memory of the rows that the dataset's steps leave."""
    copies = dataset.reduce_stripes(Copies.of) or Copies([], 0)
    gathered = ArraySource.of_blocks(copies.blocks, dataset)
    gathered.dropped = copies.dropped + dataset.dropped
    return gathered


@dataclass(frozen=True)
class Copies:
    """Blocks after their steps, and the number of incomplete rows that those left out."""

    blocks: list[Block]
    dropped: int

    @classmethod
    def of(cls, stripe: Stripe) -> "Copies":
        """Of one stripe."""
        return cls([block.copy() for block in stripe.blocks(keep_weightless=True)], stripe.dropped)

    def __add__(self, other: "Copies") -> "Copies":
        return Copies(self.blocks + other.blocks, self.dropped + other.dropped)


class _ArrayColumns(ColumnReader):
    def __init__(self, dataset: ArraySource) -> None:
        self._dataset, self.weights, self.n_rows = dataset, dataset.weights, dataset.n_rows
        self._kept: NDArray[np.intp] | None = None
        self._steps = [step.of_columns for step in dataset.steps if hasattr(step, "of_columns")]
        may_drop = drop_incomplete_rows in dataset.steps
        if may_drop or (self.weights is not None and not self.weights.all()):
            numbers = dataset.reduce(lambda block: [block.row_numbers()]) or []
            if len(kept := np.concatenate([np.empty(0, np.intp), *numbers])) < self.n_rows:
                self._kept, self.n_rows = kept, len(kept)
                self.weights = None if self.weights is None else self.weights[kept]

    def reduce(self, of_blocks: Callable[[Iterable[Block]], T], at_least: int) -> T:
        values, kept = self._dataset.values, self._kept
        columns, compiles = range(values.shape[1]), is_worth_compiling(values, 0, self.n_rows)

        def task(share: slice, on_block: OnBlock) -> T:
            blocks = column_blocks(values, columns[share], at_least, 0, on_block, compiles)
            if kept is not None:
                blocks = (block.with_values(block.values.take(kept)) for block in blocks)
            for step in self._steps:
                blocks = map(step, blocks)
            with np.errstate(all="ignore"), values.device_context():
                return of_blocks(blocks)

        split = partial(even_runs, len(columns))
        with Progress() as progress:
            progress.start_pass(len(columns))
            total: T = merge(run_on_stripes(task, split, values, self.n_rows, progress))
        return total


def column_blocks(
    values: Storage,
    columns: range,
    at_least: int,
    first: int = 0,
    on_block: OnBlock | None = None,
    compiles: bool = False,
) -> Iterator[Block]:
    """These columns in blocks, where `values` begins with column `first`."""
    size = max(at_least, _COLUMN_BLOCK_CELLS * values.shape[1] // (values.n_stored + 1))
    scratch = scratch_for(compiles)
    for start in range(0, len(columns), size):
        chosen = columns[start : start + size]
        if on_block is not None:
            on_block(len(chosen))
        is_all = len(chosen) == values.shape[1]
        piece = values if is_all else values.pick(slice(chosen[0] - first, chosen[-1] + 1 - first))
        yield Block(piece, None, chosen, 0.0, scratch)


def open_array(data: Any, columns: Sequence[Any] | None, weights: Any) -> ArraySource:
    """`columns` picks some by position, or names them all."""
    values = as_storage(data)
    return choose_columns(ArraySource(values, None, as_weights(weights, values.shape[0])), columns)


def choose_columns(array: D, columns: Sequence[Any] | None) -> D:
    """An array has no names, so strings name its columns, and numbers pick some."""
    if columns is None:
        return array
    if all(isinstance(column, str) for column in columns):
        array.names = require_names(columns, array.n_columns)
        return array
    positions = as_positions(columns, array.n_columns)
    narrow = array.with_columns(positions)
    narrow.names, narrow.picked = tuple(f"#{at}" for at in positions), tuple(positions)
    return narrow
