"""What every kind of input offers: a reduction over its rows, and a map over them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import FLOAT64, Dtype, Floats
from eigenaxis.names import default_names
from eigenaxis.sources.blocks import Block, DataError, Step, Stripe, locate_in_memory
from eigenaxis.sources.column import Column
from eigenaxis.sources.passes import (
    RowFunction,
    is_worth_compiling,
    merge,
    products_with,
    run_on_stripes,
    run_stripe,
)
from eigenaxis.sources.progress import Progress
from eigenaxis.sources.side_columns import SideColumns, names_rows
from eigenaxis.storage.sparse import MIN_FLOAT32_DENSITY
from eigenaxis.threads import Workers
from eigenaxis.wording import Note

if TYPE_CHECKING:
    from eigenaxis.files.grid import Grid

T = TypeVar("T")

MEMORY_BYTES_PER_SECOND, SPILLED_BYTES_PER_SECOND = 30e9, 5e9
_BATCH_CELLS, _MIN_BATCH_ROWS = 1 << 22, 256
_FLOAT32_CELLS = 1 << 17
_BLAS_WAKING_CELLS = 1 << 17


class Schema(NamedTuple):
    """The columns that were analysed, by which those of new rows are found."""

    n_columns: int
    names: tuple[str, ...] | None = None
    picked: tuple[int, ...] | None = None
    """Their positions, if they were picked by position from an array."""
    grid: "Grid | None" = None
    """Where they lie, if they are the cells of an xarray field."""

    def latitudes(self) -> Floats:
        """Of each column, in degrees."""
        if self.grid is None:
            raise EigenaxisError("containers.no_grid")
        return self.grid.latitudes()

    def per_column(self, values: Any) -> Any:
        """A caller's values for the columns, in their order if they were given as a map."""
        return values if self.grid is None else self.grid.per_column(values)

    def as_facts(self) -> dict[str, Any]:
        """As format version 1 has it, where names such as #2 stand for positions by default."""
        is_unclear = self.picked is None and positions_in_names(self.names) is not None
        facts = {"columns": self.names} | ({"columns_are_positions": False} if is_unclear else {})
        return facts if self.grid is None else facts | {"grid": self.grid.as_facts()}


def positions_in_names(names: Sequence[str] | None) -> tuple[int, ...] | None:
    """For saved models alone: the positions, if every name has the form #2."""
    if names and all(name[:1] == "#" and name[1:].isdecimal() for name in names):
        return tuple(int(name[1:]) for name in names)
    return None


class Batch(NamedTuple):
    """Consecutive rows in memory, with the side columns that were asked for."""

    block: Block
    columns: list[Column]
    index: Any
    """These rows of a pandas index that names them, or None."""


class Dataset(SideColumns, ABC):
    """The caller's data, opened: rows of numbers, wherever and however they are kept."""

    n_columns: int
    n_rows: int | None = None
    """Before any step has dropped rows; None if only a pass would tell."""
    names: tuple[str, ...] | None = None
    picked: tuple[int, ...] | None = None
    grid: "Grid | None" = None
    own_notes: Sequence[Note] = ()
    labels: Sequence[str] = ()
    """The columns that are not numbers."""
    has_text_keys = False
    """Whether the names are a frame's own strings, and not made from other keys."""
    locate: Callable[[int], Phrase] = staticmethod(locate_in_memory)
    """Words for a row in an error."""
    steps: tuple[Step, ...] = ()
    dropped = 0
    """Rows that were left out for missing cells before this dataset was made."""

    # What decides the solver and its arithmetic.
    float_type: Dtype = FLOAT64
    """float32 if the values are stored no more finely than that."""
    has_true_float32 = True
    density: float | None = None
    bytes_per_second = MEMORY_BYTES_PER_SECOND
    """Roughly how fast a pass delivers values."""
    rereadable = True
    is_decoded = False
    """Whether each pass decodes a file again, so that many passes gain from a plain copy."""
    stops_at_codes = True
    """Whether `for_fitting` refuses a file with values such as −999. New rows are never refused."""
    runs_user_code = False
    """Whether reading calls code that may want BLAS's threads for itself."""

    @property
    def schema(self) -> Schema:
        """What a model keeps of the columns."""
        return Schema(self.n_columns, self.names, self.picked, self.grid)

    @property
    def notes(self) -> Sequence[Note]:
        """What was assumed or left out in reading. Complete only after a pass."""
        return self.own_notes

    @property
    def fast_type(self) -> Dtype:
        """The dtype to try products in first."""
        suits = (
            self.rereadable and self.has_true_float32 and (self.density or 1) >= MIN_FLOAT32_DENSITY
        )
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
    def map(self, function: RowFunction, out: Any = None) -> Any:
        """Apply a function to every row, and return the same kind of container as the input."""

    def map_batches(self, function: RowFunction) -> Iterator[Any]:
        """As `map`, a batch at a time."""
        yield self.map(function)

    def reduce(
        self,
        of_block: Callable[[Block], T | None],
        products: int = 1,
        dense: bool = False,
        keep_weightless: bool = False,
    ) -> T | None:
        """The sum, by ``+`` and in row order, of a function of each block. None for no rows.

        The function may run on any thread or Dask worker. The other arguments are those of
        `Stripe.blocks`.
        """
        of_stripe = partial(_sum_over_blocks, of_block, products, dense, keep_weightless)
        total: T | None = self.reduce_stripes(of_stripe, min(products, 1024))
        return total

    def reduce_stripes(
        self, of_stripe: Callable[[Stripe], T | None], products: int = 1, passes: int = 1
    ) -> T | None:
        """As `reduce`, for sums that keep state. `passes` counts those like it that will follow."""
        total: T | None = None
        # Where parsing takes most of the time, only wide products gain from a kernel.
        may_compile = self.bytes_per_second > 2e9 or products >= 256 or self.density is not None
        products = products_with(self.steps, products)
        with Progress() as progress:
            progress.start_pass(self.expected_rows)
            try:
                for part in self.parts():
                    values, n_rows = part.values, self.n_rows or int(part.rows.stop)  # type: ignore[union-attr]
                    compiles = may_compile and is_worth_compiling(values, n_rows * passes, products)
                    task = partial(run_stripe, of_stripe, part, self.steps, compiles)
                    with Workers() if values.n_stored >= _BLAS_WAKING_CELLS else nullcontext():
                        results = run_on_stripes(
                            task, values.even_stripes, values, products, progress
                        )
                        total = merge([total, *results])
                    del part, task, values, results  # Before the next part is read.
            except DataError as error:
                raise error.located(self.names, self.locate) from None
        return total

    def pieces(self, names: Sequence[str]) -> Iterator["Dataset"]:
        """The frames or arrays in memory that make up the data. They have these `headings`."""
        yield self

    def head(self) -> "Dataset":
        """The first of the `pieces`, with its labels. Looking at it uses up no iterator."""
        return next((piece for piece in self.pieces(()) if piece.n_rows), self)

    def side_batches(self, names: Sequence[str]) -> Iterator[list[Column]]:
        return (piece.named_columns(names) for piece in self.pieces(names))

    def batches(self, side: Sequence[str | Column]) -> Iterator[Batch]:
        """The rows in order on this machine, in flat memory. No step may drop any.

        Each of `side` is a heading, an analysed column's name, or a whole `column`.
        """
        names = list({item: 0 for item in side if isinstance(item, str) and item in self.headings})
        size, count = max(_BATCH_CELLS // self.n_columns, _MIN_BATCH_ROWS), 0
        for piece in self.pieces(names):
            stored = dict(zip(names, piece.named_columns(names), strict=True))
            index = piece.index if names_rows(piece.index) else None
            for part in piece.parts():
                for start in range(0, len(part.rows), size):
                    block = part.take(slice(start, start + size))
                    rows = slice(block.rows[0], block.rows[-1] + 1)
                    block.rows = range(count, count := count + len(block.rows))
                    for step in self.steps if piece is self else piece.steps + self.steps:
                        block = step(block)
                    columns = [
                        stored[item][rows] if item in stored else self._beside(block, item)
                        for item in side
                    ]
                    yield Batch(block, columns, None if index is None else index[rows])
        for item in side:
            if isinstance(item, Column):
                item.require_length(count)

    def _beside(self, block: Block, item: str | Column) -> Column:
        if isinstance(item, Column):
            item.require_length(block.rows[-1] + 1, at_least=True)
            return item[block.rows[0] : block.rows[-1] + 1]
        at = (self.names or default_names(self.n_columns)).index(item)
        return Column(item, block.values.pick([at]).to_floats()[:, 0])

    def with_row_numbers(self) -> "Dataset":
        """The same data, in a form whose blocks are sure to know their `rows`."""
        return self

    def with_steps(self, *steps: Step) -> Self:
        """The same data, with more changes made to each block as it is read."""
        if not steps:
            return self
        changed = copy.copy(self)
        changed.steps = (*self.steps, *steps)
        return changed

    def without_step(self, unwanted: Step) -> Self:
        """The same data, with one change fewer."""
        changed = copy.copy(self)
        changed.steps = tuple(step for step in self.steps if step is not unwanted)
        return changed

    def with_columns(self, positions: Sequence[int]) -> Self:
        """Only these columns. Picking them a block at a time spares a copy of the whole."""
        narrow = self.with_steps(partial(_pick_columns, list(positions)))
        narrow.n_columns = len(positions)
        narrow.names = self.names and tuple(self.names[at] for at in positions)
        narrow.grid = self.grid and self.grid.narrowed(positions)
        return narrow

    def for_fitting(self) -> "Dataset":
        """The same rows in the form that is cheapest to pass over, perhaps without labels."""
        return self

    def single_block(self) -> Block | None:
        """All the rows, if they are in one place with no weights and no steps."""
        return None

    def every(self, step: int) -> "Dataset | None":
        """Every so many rows, if a pass over only those costs that much less."""
        return None

    @property
    def column_access(self) -> str:
        """How blocks of columns can be read: "in place", "by copy" or "never"."""
        return "by copy"

    def by_columns(self) -> "ColumnReader | None":
        """Access by blocks of columns, if that takes no copy of the data."""
        return None


class ColumnReader(ABC):
    """A dataset's values by blocks of columns. In its blocks, `rows` numbers the columns."""

    weights: Floats | None
    n_rows: int

    @abstractmethod
    def reduce(self, of_blocks: Callable[[Iterable[Block]], T], at_least: int) -> T:
        """The sum, in order, of a function of runs of blocks of `at_least` columns."""


def _sum_over_blocks(
    of_block: Callable[[Block], Any],
    products: int,
    dense: bool,
    keep_weightless: bool,
    stripe: Stripe,
) -> Any:
    return merge(map(of_block, stripe.blocks(products, dense, keep_weightless=keep_weightless)))


def _pick_columns(positions: list[int], block: Block) -> Block:
    picked = block.with_values(block.values.pick(positions))
    if not isinstance(picked.precision, float):
        picked.precision = picked.precision[positions]
    return picked
