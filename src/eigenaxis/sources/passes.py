"""One pass over rows that are in memory, shared among threads."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.limits import fits_in_memory
from eigenaxis.sources.blocks import Block, Step, Stripe
from eigenaxis.sources.progress import Progress
from eigenaxis.storage import Dense, Storage, store
from eigenaxis.storage.base import scratch_for
from eigenaxis.storage.sums import MAX_KERNEL_WIDTH
from eigenaxis.threads import ThreadedBlas, Workers

T = TypeVar("T")
OnBlock: TypeAlias = Callable[[int], None]

# About a millisecond: waking an idle core for less than that loses time.
_CELLS_PER_THREAD = 1_800_000
_PRODUCTS_PER_CELL_READ = 32
# With this many products a cell, BLAS threads a block well, and one copy of the sums is enough.
_BLAS_THREADED_PRODUCTS = MAX_KERNEL_WIDTH + 1
MIN_COMPILED_READS = 8_000_000
"""About 4 ms. A smaller job loads no compiler."""


@dataclass(frozen=True)
class RowFunction:
    """A result for each row, computed a block at a time."""

    compute: Callable[..., Dense | Floats]
    """Takes a block and gives (rows, width) values, or (rows,) if `width` is None."""
    width: int | None
    names: Sequence[str] | None
    """For the columns of a frame, or the one name of a series. None: those of the input."""
    dense: bool = False
    """Whether `compute` makes sparse blocks dense."""
    takes_out: bool = False
    """Whether `compute` may be given, second, a NumPy array in which to put its result."""
    is_linear: bool = False
    """Whether sparse entries for one cell may come apart, which spares sorting them."""
    products: int | None = None
    """How many products each cell takes part in, if not `width`."""

    def shape(self, n_rows: int) -> tuple[int, ...]:
        """The shape of the result."""
        return (n_rows,) if self.width is None else (n_rows, self.width)


class _CancelledError(Exception):
    """Ends a thread whose result is no longer wanted."""


def merge(results: Iterable[Any]) -> Any:
    """Add results in order, skipping None. The first may be updated in place."""
    total = None
    for result in results:
        if total is None:
            total = result
        elif result is not None:
            total += result
    return total


def run_on_stripes(
    task: Callable[[slice, OnBlock], T],
    split: Callable[[int], list[slice]],
    values: Storage,
    products: int,
    progress: Progress,
) -> list[T]:
    """Run a task on each thread's share of some values. The shares are fixed, so bits repeat."""
    most = int(reads_in(values, products)) // _CELLS_PER_THREAD
    if most < 2:
        return [task(slice(None), progress.advance)]
    if products >= _BLAS_THREADED_PRODUCTS or values.has_own_threads:
        with ThreadedBlas():
            return [task(slice(None), progress.advance)]
    cancel = threading.Event()

    def on_block(is_first: bool, rows: int) -> None:
        if cancel.is_set():
            raise _CancelledError
        if is_first:  # The calling thread reports progress on behalf of all.
            progress.advance(rows * len(shares))

    with Workers() as workers:
        # Each thread may hold products × products sums, and as many again for its next term.
        while most > 1 and not fits_in_memory(4 * min(workers.count, most) * 16 * products**2):
            most = min(workers.count, most) - 1
        shares = split(min(workers.count, most))
        tasks = [partial(task, share, partial(on_block, not at)) for at, share in enumerate(shares)]
        return workers.run(tasks, cancel)


def run_stripe(
    of_stripe: Callable[[Stripe], T],
    part: Block,
    steps: Sequence[Step],
    compiles: bool,
    rows: slice = slice(None),
    on_block: OnBlock | None = None,
) -> T:
    """NaN and overflow are found in results and traced to their cell, so nothing need warn."""
    part = part if rows == slice(None) else part.take(rows)
    part = Block(part.values, part.weights, part.rows, part.precision, scratch_for(compiles))
    with np.errstate(all="ignore"), part.values.device_context():
        return of_stripe(Stripe(part, steps, on_block))


def reads_in(values: Storage, products: int) -> float:
    """The work of a pass over these values, in readings of one cell of a dense array."""
    return values.n_stored * values.cost_per_value * (1 + products / _PRODUCTS_PER_CELL_READ)


def is_worth_compiling(values: Storage, n_rows: int, products: int) -> bool:
    """Whether a pass over so many rows like these repays the wait for its kernel."""
    reads = reads_in(values, products) * max(n_rows / max(values.shape[0], 1), 1.0)
    return values.uses_host_memory and reads >= MIN_COMPILED_READS


def products_with(steps: Sequence[Step], products: int) -> int:
    """The products that a pass is worth, counting each step as two more readings of a cell."""
    with_steps = products + 2 * len(steps) * _PRODUCTS_PER_CELL_READ
    return max(min(with_steps, _BLAS_THREADED_PRODUCTS - 1), products)


def fill(
    out: Any, part: Block, steps: Sequence[Step], function: RowFunction, progress: Progress
) -> None:
    """Write a part's results into `out`, which has one row for each of the part's."""
    first, values = int(part.rows[0]) if len(part.rows) else 0, part.values
    is_direct = function.takes_out and type(out) in (np.ndarray, np.memmap)
    # Rows that are their own output must be checked before they are written over.
    is_direct = is_direct and not values.may_share_memory(out)

    def of_stripe(stripe: Stripe) -> None:
        for block in stripe.blocks(
            function.width or 2,
            function.dense,
            keep_weightless=True,
            is_fused=is_direct and function.is_linear,
        ):
            start = block.rows[0] - first
            place = out[start : start + len(block.rows)]
            store(place, function.compute(block, place) if is_direct else function.compute(block))

    products = min(function.products or function.width or 1, 1024)
    task = partial(run_stripe, of_stripe, part, steps, is_worth_compiling(values, 0, products))
    run_on_stripes(task, values.even_stripes, values, products_with(steps, products), progress)


def require_out_array(out: Any, shape: tuple[int, ...]) -> None:
    """Refuse an output array that cannot take the result as it is."""
    dtype = getattr(out, "dtype", None)
    is_float = dtype.kind == "f" if isinstance(dtype, np.dtype) else "float" in str(dtype)
    if not is_float or tuple(out.shape) != shape:
        kind = type(out).__name__ if dtype is None else str(dtype)
        raise EigenaxisError("data.bad_out", shape=shape, kind=kind, found=tuple(np.shape(out)))
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise EigenaxisError("data.read_only_out")
