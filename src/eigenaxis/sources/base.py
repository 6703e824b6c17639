"""What every source offers: a reduction over its rows, and a map over them."""

import copy
import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.sources.blocks import TILE_ROWS, Block, DataError, Step, Stripe
from eigenaxis.sources.matrices import (
    FLOAT64,
    Floats,
    Matrix,
    is_on_device,
    is_sparse,
    stored_cells,
)
from eigenaxis.sources.progress import Progress
from eigenaxis.sources.threads import (
    CancelledError,
    run_together,
    single_threaded_blas,
    threaded_blas,
)
from eigenaxis.wording import Note

T = TypeVar("T")
Kernel: TypeAlias = Callable[[Stripe], T | None]
"""Sums up a stripe; None if no rows are left in it. Results are merged in order with ``+``."""

MEMORY_BYTES_PER_SECOND = 30e9
_FLOAT32_CELLS = 1 << 17
# About a millisecond: waking an idle core for less than that loses time.
_CELLS_PER_THREAD = 1_800_000
_PRODUCTS_PER_CELL_READ = 32
_SPARSE_COST = 5
_BLAS_WAKING_CELLS = 1 << 17
# From this width on, BLAS threads a block's product well, and one copy of the state is enough.
_BLAS_THREADED_WIDTH = 2048


@dataclass(frozen=True)
class RowFunction:
    """A result for each row, computed a block at a time."""

    compute: Callable[..., Matrix]
    """Gives a dense (rows, width) array, or (rows,) if `width` is None."""
    width: int | None
    names: Sequence[str] | None
    """For the columns of a frame, or the one name of a series. None: those of the input."""
    dense: bool = False
    """Whether `compute` makes sparse blocks dense."""
    takes_out: bool = False
    """Whether `compute` may be given, second, a host array in which to put its result."""
    is_linear: bool = False
    """Whether sparse entries for one cell may come apart, which spares sorting them."""
    products: int | None = None
    """How many products each cell takes part in, if not `width`."""

    def shape(self, n_rows: int) -> tuple[int, ...]:
        """The shape of the result."""
        return (n_rows,) if self.width is None else (n_rows, self.width)


class Source(ABC):
    """Rows of numbers, wherever they are kept."""

    n_columns: int
    n_rows: int | None = None
    """Before any step has dropped rows; None if only a pass would tell."""
    names: tuple[str, ...] | None = None
    has_text_keys = False
    """Whether the names are a frame's own strings, and not made from other keys."""
    float_type: np.dtype[Any] = FLOAT64
    """float32 if the values are stored no more finely than that."""
    has_true_float32 = True
    """False where float32 products would be cut to fewer bits, as TF32 does."""
    density: float | None = None
    """The share of cells stored, if the data is sparse."""
    rereadable = True
    runs_user_code = False
    """Whether reading calls code that may want BLAS's threads for itself."""
    bytes_per_second = MEMORY_BYTES_PER_SECOND
    """Roughly how fast a pass delivers values, for choosing a solver."""
    steps: tuple[Step, ...] = ()
    locate: Callable[[int], str] = "row {}".format
    """Words for a row in an error."""
    dropped = 0
    """Rows that were left out for missing cells before this source was made."""
    labels: Sequence[str] = ()
    """The columns that are not numbers."""

    @property
    def notes(self) -> Sequence[Note]:
        """What was assumed or left out in reading. Complete only after a pass."""
        if not self.labels:
            return ()
        return [Note("fit.labels", {"columns": list(self.labels), "count": len(self.labels)})]

    @property
    def fast_type(self) -> np.dtype[Any]:
        """The dtype to try products in first."""
        # Sparse products add thousands of terms one by one, which float32 does not bear.
        suits = self.rereadable and self.has_true_float32 and self.density is None
        is_small = self.n_rows is not None and self.n_rows * self.n_columns < _FLOAT32_CELLS
        return self.float_type if suits and not is_small else FLOAT64

    @property
    def expected_rows(self) -> int | None:
        """`n_rows`, or a guess at it."""
        return self.n_rows

    @abstractmethod
    def parts(self) -> Iterator[Block]:
        """The rows in order, in pieces that are each in memory at once, before any step."""

    @abstractmethod
    def map(self, function: RowFunction, out: Matrix | None = None) -> Any:
        """Apply a function to every row, and return the same kind of container as the input."""

    def map_batches(self, function: RowFunction) -> Iterator[Any]:
        """As `map`, a batch at a time."""
        yield self.map(function)

    def reduce(self, kernel: Kernel[T], width: int = 1) -> T | None:
        """One pass over the rows. `width` is about how many products each cell takes part in."""
        with Progress() as progress:
            progress.start_pass(self.expected_rows)
            try:
                reduced = partial(self._reduce_part, kernel, width, progress)
                total: T | None = merge(map(reduced, self.parts()))
            except DataError as error:
                raise error.worded(self.names, self.locate) from None
        return total

    def _reduce_part(self, kernel: Kernel[T], width: int, progress: Progress, part: Block) -> Any:
        # BLAS would wake its threads for the column sums, and they would spin through the reading.
        is_held = stored_cells(part.values) >= _BLAS_WAKING_CELLS
        with single_threaded_blas() if is_held else nullcontext():
            return merge(sweep(part, self.steps, kernel, width, progress))

    def with_step(self, step: Step) -> Self:
        """The same data, with one more change made to each block as it is read."""
        changed = copy.copy(self)
        changed.steps = (*self.steps, step)
        return changed

    def for_fitting(self) -> "Source":
        """The same rows in the form that is cheapest to pass over, perhaps without labels."""
        return self

    def plain_block(self) -> Block | None:
        """All the rows, if they are one NumPy array with no weights and no steps."""
        return None

    def every(self, step: int) -> "Source | None":
        """Every so many rows, if a pass over only those costs that much less."""
        return None

    @property
    def column_access(self) -> str:
        """How blocks of columns can be read: "in place", "by copy" or "never"."""
        return "by copy"

    def columnwise(self) -> "Columnwise | None":
        """Access by blocks of columns, if that takes no copy of the data."""
        return None


class Columnwise(ABC):
    """A source's values by blocks of columns. In its blocks, `rows` numbers the columns."""

    weights: Floats | None
    n_rows: int

    @abstractmethod
    def reduce(self, kernel: Callable[[Iterable[Block]], T], at_least: int) -> T:
        """Merge, in order, the kernel's results for runs of blocks of `at_least` columns."""


@dataclass(frozen=True)
class Tallied(Generic[T]):
    """A kernel's result, with the number of rows that its stripe dropped."""

    result: T | None
    dropped: int

    def __add__(self, other: "Tallied[T]") -> "Tallied[T]":
        first: Any = self.result
        both = first is not None and other.result is not None
        result = first + other.result if both else other.result if first is None else first
        return Tallied(result, self.dropped + other.dropped)


def reduce_tallying(source: Source, kernel: Kernel[T], width: int = 1) -> Tallied[T]:
    """One pass, which also counts the rows left out for missing cells."""
    tallied = source.reduce(partial(_tallying, kernel), width) or Tallied(None, 0)
    return Tallied(tallied.result, tallied.dropped + source.dropped)


def _tallying(kernel: Kernel[T], stripe: Stripe) -> Tallied[T]:
    return Tallied(kernel(stripe), stripe.dropped)


def merge(results: Iterable[Any]) -> Any:
    """Add results in order, skipping None. The first may be updated in place."""
    total = None
    for result in results:
        if total is None:
            total = result
        elif result is not None:
            total += result
    return total


def sweep(
    part: Block,
    steps: Sequence[Step],
    kernel: Callable[[Stripe], T],
    width: int,
    progress: Progress,
) -> list[T]:
    """Run a kernel on each thread's stripe. The split is fixed, so the bits are repeatable."""
    work = (
        stored_cells(part.values)
        * (_PRODUCTS_PER_CELL_READ * (1 + 2 * len(steps)) + width)
        // _PRODUCTS_PER_CELL_READ
    )
    work *= _SPARSE_COST if is_sparse(part.values) else 1
    if work < 2 * _CELLS_PER_THREAD:
        return [run_kernel(kernel, Stripe(part, steps, progress.advance))]
    if width >= _BLAS_THREADED_WIDTH or is_on_device(part.values):
        with threaded_blas():
            return [run_kernel(kernel, Stripe(part, steps, progress.advance))]
    cancel = threading.Event()

    def on_block(progress_factor: int, rows: int) -> None:
        if cancel.is_set():
            raise CancelledError
        if progress_factor:
            progress.advance(rows * progress_factor)

    with single_threaded_blas() as threads:
        shares = _even_shares(part.values, min(threads, work // _CELLS_PER_THREAD))
        tasks: list[Callable[[], T]] = []
        for rows in shares:
            share = part.take(rows)
            share.scratch = {}
            # The calling thread alone reports progress, on behalf of all.
            stripe = Stripe(share, steps, partial(on_block, 0 if tasks else len(shares)))
            tasks.append(partial(run_kernel, kernel, stripe))
        return run_together(tasks, cancel)


@np.errstate(all="ignore")
def run_kernel(kernel: Callable[[Any], T], rows: Any) -> T:
    """Kernels find NaN and overflow in their results and name the cell, so nothing need warn."""
    return kernel(rows)


def _even_shares(values: Matrix, count: int) -> list[slice]:
    n_rows = values.shape[0]
    if is_sparse(values):
        cuts = np.searchsorted(values.indptr, np.arange(1, count) * (values.nnz / count)).tolist()
    else:
        unit = TILE_ROWS if n_rows >= 8 * TILE_ROWS * count else 1
        cuts = [round(n_rows * index / count / unit) * unit for index in range(1, count)]
    return [slice(*pair) for pair in itertools.pairwise(sorted({0, *cuts, n_rows}))]


def fill(
    out: Matrix, part: Block, steps: Sequence[Step], function: RowFunction, progress: Progress
) -> None:
    """Write a part's results into `out`, which has one row for each of the part's."""
    first = int(part.rows[0]) if len(part.rows) else 0
    width = function.width or 1
    is_direct = function.takes_out and type(out) in (np.ndarray, np.memmap)
    if is_direct and isinstance(part.values, np.ndarray):
        # Rows that are their own output must be checked before they are written over.
        is_direct = not np.may_share_memory(part.values, out)

    def kernel(stripe: Stripe) -> None:
        for block in stripe.blocks(at_least=256, width=width, dense=function.dense):
            start = block.rows[0] - first
            place = out[start : start + len(block.rows)]
            result = function.compute(block, place) if is_direct else function.compute(block)
            if result is not place:
                store(place, result)

    sweep(part, steps, kernel, min(function.products or width, _BLAS_THREADED_WIDTH - 1), progress)


def store(place: Matrix, result: Matrix) -> None:
    """``place[...] = result``, unless it is too large for the dtype there."""
    try:
        with np.errstate(over="raise"):
            place[...] = result
    except FloatingPointError:
        raise EigenaxisError(
            f"A result is too large for {place.dtype}. Pass the rows as float64."
        ) from None


def check_output(out: Matrix, shape: tuple[int, ...]) -> None:
    """Refuse an output array that cannot take the result as it is."""
    dtype = getattr(out, "dtype", "")
    is_float = dtype.kind == "f" if isinstance(dtype, np.dtype) else "float" in str(dtype)
    if not is_float or tuple(out.shape) != shape:
        raise EigenaxisError(
            f"out must be a floating-point array of shape {shape}, but it is "
            f"{getattr(out, 'dtype', type(out).__name__)} of shape {tuple(np.shape(out))}."
        )
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise EigenaxisError("out is read-only. Pass an array that can be written to.")
