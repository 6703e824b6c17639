"""What every kind of storage offers, and the small values that its products take."""

import copy
import itertools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eigenaxis.floats import FLOAT64, Dtype, Floats, Precision
from eigenaxis.storage.kernels.address import BlockAddress

if TYPE_CHECKING:
    from eigenaxis.storage.dense import Dense
    from eigenaxis.storage.sums import Total

Scratch: TypeAlias = dict[Any, Any]
"""Buffers that one thread reuses from block to block."""
Rows: TypeAlias = slice | NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# Smaller blocks would stay in a nearer cache, but their threads would queue for the GIL.
BLOCK_CELLS = 1 << 19
MAX_BLOCK_CELLS = 1 << 21
_MAX_CROSS_PRODUCT_CELLS = 6 << 20
_FUSED_BLOCK_CELLS = 1 << 23
_ROW_MULTIPLE = 256
# Past these, a score kernel's buffers leave the cache, and BLAS is as quick in less memory.
_MAX_SCORED_WIDTH, _MAX_SCORE_MATRIX_CELLS = 1 << 15, 1 << 21
# Only the choice of solver rests on these.
_GPU_SPEEDUP, _BY_COLUMN_SPEED = 30.0, 0.45
HUGE_INTEGER, LOW_BITS = 2.0**52, 0x7FF
"""Integers from here on lose digits as floats, so they are subtracted in two parts."""


@dataclass(frozen=True, eq=False)
class Centre:
    """A point held as ``origin + offset``, with more digits than one float has.

    Arithmetic subtracts the origin from each value, which is exact for nearby values, and allows
    for the offset in the small result.
    """

    origin: Floats
    offset: Floats

    @property
    def point(self) -> Floats:
        """The point, rounded to float64."""
        return self.origin + self.offset

    def from_origin(self, origin: Floats) -> "Centre":
        """The same point, measured from another origin."""
        return Centre(origin, (self.origin - origin) + self.offset)

    def for_shifting(self, dtype: Dtype, columns: Mask | bool) -> "Centre":
        """From the nearest origin that `dtype` holds in these columns, and from 0 in the others."""
        return self.from_origin(np.where(columns, self.point, 0.0).astype(dtype).astype(FLOAT64))


class Shift:
    """An origin to subtract from every row, and the dtype of the result, which must hold it."""

    def __init__(self, origin: Floats, dtype: Dtype = FLOAT64) -> None:
        self.origin, self.dtype = origin.astype(dtype, copy=False), dtype
        self.is_zero = not np.count_nonzero(origin)


class Affine:
    """``(rows - centre) @ matrix + plus``. The origin comes off before, and the offset after."""

    def __init__(self, centre: Centre, matrix: Floats, dtype: Dtype, plus: Floats | float = 0.0):
        self.centre, self.dtype = centre, dtype
        self.shift = Shift(centre.origin, dtype)
        self.matrix = np.ascontiguousarray(matrix, dtype)
        self.bias = (centre.offset @ self.matrix - plus).astype(dtype)

    @cached_property
    def after_shift(self) -> Self:
        """The same map, for rows from which the origin has been subtracted already."""
        rest = copy.copy(self)
        rest.shift = Shift(np.zeros(len(self.matrix)), self.dtype)
        return rest


def scratch_for(compiles: bool) -> Scratch:
    """For one thread of a job, which may be large enough to repay compiling its kernels."""
    if not compiles:
        return {}
    from eigenaxis.storage.kernels import compiler

    return {"processor": compiler.host_processor()}


def processor_in(scratch: Scratch) -> Any:
    """What kernels are compiled for; None if this job is to use plain products."""
    return scratch.get("processor")


class Storage(ABC):
    """Some rows as the caller holds them, in any dtype. They are never written to.

    To compute, `shifted` turns them into a `Matrix`. The products that whole passes are made of
    have methods here, so that a kind of storage can fuse their steps.
    """

    shape: tuple[int, int]
    cost_per_value = 1
    """Of a pass, beside that of a dense array."""
    has_own_threads = False
    """Whether its products use every core, or a GPU, by themselves."""
    uses_host_memory = True
    has_true_float32 = True
    """False where float32 products would be cut to fewer bits, as TF32 does."""
    density: float | None = None
    """The share of the cells that are stored, where some are not."""

    @property
    @abstractmethod
    def precision(self) -> Precision:
        """The relative spacing of the stored values."""

    @property
    @abstractmethod
    def stacking_key(self) -> Hashable:
        """Equal for blocks that can be stacked without changing a value."""

    @property
    def n_stored(self) -> int:
        """How many numbers are held."""
        return self.shape[0] * self.shape[1]

    @property
    def is_by_column(self) -> bool:
        """Whether each column, rather than each row, lies together in memory."""
        return False

    @property
    def relative_speed(self) -> float:
        """Of a pass, beside one over rows that lie together in the host's memory."""
        if not self.uses_host_memory:
            return _GPU_SPEEDUP
        return _BY_COLUMN_SPEED if self.is_by_column else 1.0

    @abstractmethod
    def take(self, rows: Rows) -> Self:
        """The rows in a slice, without a copy, or those at some positions."""

    @abstractmethod
    def pick(self, columns: slice | list[int]) -> Self:
        """Some of the columns."""

    def on_host(self) -> "Storage":
        """The same values in the host's memory."""
        return self

    def every(self, step: int) -> Self | None:
        """Every so many rows, if reading only those costs that much less."""
        return None

    def may_share_memory(self, array: Floats) -> bool:
        """Whether writing to a NumPy array could change these values."""
        return False

    @abstractmethod
    def copy(self) -> Self:
        """The same values in memory of their own."""

    @abstractmethod
    def to_floats(self) -> Floats:
        """A dense float64 copy on the host, with NaN for missing cells. For a block at a time."""

    @abstractmethod
    def incomplete_rows(self) -> Mask:
        """Which rows have a missing cell."""

    @abstractmethod
    def missing_cells(self) -> tuple[Floats, Floats]:
        """Their rows and their columns, in an order that `with_cells` takes."""

    @abstractmethod
    def with_cells(self, rows: Floats, columns: Floats, values: Floats) -> "Storage":
        """A copy with its missing cells, which are given in reading order, set to these values.

        It may be in float32 if the values are, and the other cells fit.
        """

    @abstractmethod
    def with_zero_columns(self, columns: Sequence[int]) -> "Storage":
        """A copy in which these columns are 0."""

    @abstractmethod
    def shifted(self, shift: Shift, scratch: Scratch, own: bool = False) -> "Matrix":
        """The rows less an origin, valid until `scratch` is used again.

        Unless `own` is set, the result may share memory with the caller's data.
        """

    @abstractmethod
    def centred(self, centre: Centre, scratch: Scratch) -> "Dense":
        """The rows less a centre: dense, in float64, and valid until `scratch` is used again."""

    def sum_of_fourth_powers(self, mean: Floats, factors: Floats) -> float:
        """Of the stored values, less their column's mean and times its factor."""
        squares = np.square((self.to_floats() - mean) * factors).ravel("K")
        return float(squares @ squares)

    @abstractmethod
    def shuffled(self, generator: "np.random.Generator") -> "Storage":
        """A copy with each column in a random order of its own."""

    def columns_to_shift(self, mean: Floats, std: Floats) -> Mask | bool:
        """Which columns should have an origin near their mean subtracted."""
        return True

    def empty(self, shape: tuple[int, ...], dtype: Dtype) -> Any:
        """An uninitialised array for results, placed and laid out as these rows are."""
        return np.empty(shape, dtype, "F" if self.is_by_column else "C")

    def device_context(self) -> AbstractContextManager[object]:
        """Within it, new arrays are made where these values are."""
        return nullcontext()

    def memory(self, shift: Shift, scratch: Scratch) -> BlockAddress | None:
        """Where the values lie, if this job uses kernels and they can read and shift these."""
        memory = None if processor_in(scratch) is None else self._memory()
        is_rounded = memory and memory.kind == "int64" and abs(shift.origin).max() >= HUGE_INTEGER
        return None if is_rounded else memory

    def _memory(self) -> BlockAddress | None:
        return None

    def column_statistics(
        self, shift: Shift, weights: Floats | None, scratch: Scratch
    ) -> Floats | None:
        """(3, d): Σwx, Σwx² and Σw|x| of the shifted values, if this kind has a kernel for them."""
        return None

    def score_kernel(self, affine: Affine, scratch: Scratch) -> tuple[Any, Any] | None:
        """The kernel that scores these rows, and the rows as it takes them, if there is one."""
        memory = self.memory(affine.shift, scratch)
        if memory is None or not _suits_score_kernel(*affine.matrix.shape):
            return None
        if (affine, BlockAddress) not in scratch:
            from eigenaxis.storage.kernels.dense_scores import DenseScores

            arrays = affine.shift.origin, affine.matrix, affine.bias, self.is_by_column
            scratch[affine, BlockAddress] = DenseScores(processor_in(scratch), *arrays)
        return scratch[affine, BlockAddress], memory

    def project(self, affine: Affine, scratch: Scratch, out: Floats | None = None) -> "Dense":
        """The scores under an affine map. They are put in `out` where that saves a copy."""
        if (found := self.score_kernel(affine, scratch)) is None:
            scores = self.shifted(affine.shift, scratch).matmul(affine.matrix, out)
            return scores.subtract_row(affine.bias)
        if out is None or out.dtype != affine.dtype or not out.flags.c_contiguous:
            out = np.empty((self.shape[0], len(affine.bias)), affine.dtype)
        found[0].project(found[1], out)
        return self._holding_scores(out)

    def _holding_scores(self, scores: Floats) -> "Dense":
        """A host array as the result of a product with these rows."""
        from eigenaxis.storage.dense import Dense

        return Dense(scores)

    def sums_about_mean(self, diagonal: bool) -> tuple[Floats, Floats, Floats] | None:
        """See `small.sums_about_mean`. None unless this is a small array."""
        return None

    def guess_origin(self, harmless_squared_drift: float) -> Floats:
        """A point near the mean, and equal to it in a constant column; 0 if that is near enough."""
        mean, is_far = self._sample_mean(harmless_squared_drift)
        mean = mean if np.any(self.precision) else np.rint(mean)
        return mean if mean[is_far].any() else np.zeros(len(mean))

    def _sample_mean(self, harmless_squared_drift: float) -> tuple[Floats, Mask]:
        """Of the first rows, and where it is far from 0 beside their spread."""
        count, width = self.shape
        size = min(count, max(16, count // 32), 64, max((1 << 17) // width, 4))
        sample = self.take(slice(size)).to_floats()
        first = sample[0].copy()
        sample -= first
        offset = np.ones(size) @ sample / size
        variances = np.einsum("ij,ij->j", sample, sample) / size - offset**2
        mean = first + offset
        return mean, mean**2 / harmless_squared_drift >= variances

    def block_rows(self, products: int, cross_products: bool, is_fused: bool) -> int:
        """Rows to a block, for work that gives so many results a row, or d × d sums.

        A kernel, which `is_fused` says will do the work, keeps to the cache by itself.
        """
        per_row = max(self.shape[1], products)
        at_least, most = 2 * _ROW_MULTIPLE, max(MAX_BLOCK_CELLS // per_row, 1)
        if cross_products:
            # Each block also costs adding a d × d product to the total.
            at_least, most = 4096, max(_MAX_CROSS_PRODUCT_CELLS // per_row // 2, min(per_row, 2048))
        elif products == 1:
            at_least = 32
        if is_fused and _suits_score_kernel(self.shape[1], products) and self._memory():
            at_least = most = max(_FUSED_BLOCK_CELLS // per_row, most)
        elif self.is_by_column:
            # Each block also costs a call, or a cache miss, for each column.
            at_least = max(at_least, min(1 << 14, MAX_BLOCK_CELLS // 2 // per_row))
        size = min(max(BLOCK_CELLS // per_row, at_least), most)
        return size - size % _ROW_MULTIPLE if size > _ROW_MULTIPLE else size

    def even_stripes(self, count: int) -> list[slice]:
        """Up to `count` runs of rows that each take about as long."""
        return even_runs(self.shape[0], count)


class Matrix(Storage):
    """Storage in float32 or float64, which can be multiplied. Small results come to the host."""

    @property
    @abstractmethod
    def dtype(self) -> Dtype:
        """Of the values."""

    @abstractmethod
    def transposed(self) -> "Matrix":
        """With the columns as rows."""

    @abstractmethod
    def matmul(self, right: Floats, out: Floats | None = None) -> "Dense":
        """X B. It is put in `out` where BLAS can write there."""

    @abstractmethod
    def rmatmul(self, left: "Dense") -> Floats:
        """AᵀX, for an A with few columns, placed as these rows are."""

    @abstractmethod
    def group_sums(self, members: Any) -> Floats:
        """AᵀX, given Aᵀ as a SciPy sparse matrix."""

    @abstractmethod
    def add_cross_products(self, total: "Total") -> None:
        """Add XᵀX to a total."""

    @abstractmethod
    def column_sums(self, weights: Floats | None = None) -> Floats:
        """The sum of the rows, each times its weight."""

    @abstractmethod
    def column_squares(self) -> Floats:
        """The sum of squares of each column."""

    @abstractmethod
    def row_squares(self, factors: Floats | None = None) -> Floats:
        """The sum of squares of each row, with each column's square times its factor."""

    @abstractmethod
    def scale_rows(self, factors: Floats) -> Self:
        """Each row times its factor. It may work in place, so the values must be our own."""

    @abstractmethod
    def scale_columns(self, factors: Floats) -> Self:
        """Likewise, each column."""

    @abstractmethod
    def log1p(self) -> Self:
        """Likewise, log(1 + x) of each value."""

    @abstractmethod
    def has_negative(self) -> bool:
        """Whether any value is below 0."""

    @abstractmethod
    def place(self, host: Floats) -> "Dense":
        """A host array in this dtype, where it can be multiplied with these rows."""

    def residual_squares(
        self, scores: "Dense", back: Floats, offset: Floats | None, factors: Floats | None
    ) -> Floats | None:
        """The `row_squares` of ``rows - offset - scores @ back``. None if rows are not dense."""
        return None


def _suits_score_kernel(width: int, count: int) -> bool:
    return width <= _MAX_SCORED_WIDTH and width * count <= _MAX_SCORE_MATRIX_CELLS


def even_runs(length: int, count: int) -> list[slice]:
    """Up to `count` slices of nearly equal size that cover a length."""
    return runs_between([length * at // count for at in range(count + 1)])


def runs_between(cuts: Sequence[int]) -> list[slice]:
    """The slices between distinct cuts."""
    return [slice(*pair) for pair in itertools.pairwise(sorted(set(cuts)))]
