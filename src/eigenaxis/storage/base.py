"""What every kind of storage offers, and the small values that its products take."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eigenaxis.floats import FLOAT64, Dtype, Floats, Precision

if TYPE_CHECKING:
    from eigenaxis.storage.dense import Dense
    from eigenaxis.storage.sums import RunningSums, Total

Scratch: TypeAlias = dict[Any, Any]
"""Buffers that one thread reuses from block to block."""
Rows: TypeAlias = slice | NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# Smaller blocks would stay in a nearer cache, but their threads would queue for the GIL.
BLOCK_CELLS = 1 << 19
MAX_BLOCK_CELLS = 1 << 21
_MAX_CROSS_PRODUCT_CELLS = 6 << 20
_ROW_MULTIPLE = 256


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


class ScoreSums(NamedTuple):
    """Weighted sums over rows x with scores z, in float64."""

    with_rows: Floats
    """(k, d): Σ z (x − origin)ᵀ."""
    plain: Floats
    """(k,): Σ z."""
    with_scores: Floats | float = 0.0
    """(k, k): Σ z zᵀ, if it was asked for."""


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
    def kind(self) -> Hashable:
        """Equal for blocks that can be stacked without changing a value."""

    @property
    def n_stored(self) -> int:
        """How many numbers are held."""
        return self.shape[0] * self.shape[1]

    @property
    def is_by_column(self) -> bool:
        """Whether each column, rather than each row, lies together in memory."""
        return False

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
    def with_cells(self, rows: Floats, columns: Floats, values: Floats) -> "Storage":
        """A copy with its missing cells, which are given in reading order, set to these values."""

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

    def add_sums(self, sums: "RunningSums", weights: Floats | None, scratch: Scratch) -> None:
        """Add the rows to running sums and sums of products."""
        sums.add(self.shifted(sums.shift, scratch, sums.needs_copy(weights)), weights, scratch)

    def project(self, affine: Affine, scratch: Scratch, out: Floats | None = None) -> "Dense":
        """The scores under an affine map. They are put in `out` where that saves a copy."""
        return self.shifted(affine.shift, scratch).scores(affine, out)

    def score_sums(
        self, affine: Affine, weights: Floats | None, scratch: Scratch, with_scores: bool = False
    ) -> ScoreSums:
        """Project the rows and multiply back: the two halves of a product with the covariance."""
        shifted = self.shifted(affine.shift, scratch)
        scores = shifted.scores(affine)
        weighted = scores if weights is None else scores.copy().scale_rows(weights)
        products = scores.rmatmul(weighted) if with_scores else 0.0
        return ScoreSums(shifted.rmatmul(weighted), weighted.column_sums(), products)

    def add_row_products(
        self, total: "Total", shift: Shift, factors: Floats | None, scratch: Scratch
    ) -> None:
        """Add XXᵀ to a total, with each column shifted and then times its factor."""
        shifted = self.shifted(shift, scratch, own=factors is not None)
        scaled = shifted if factors is None else shifted.scale_columns(factors)
        scaled.transposed().add_cross_products(total)

    def sums_about_mean(self, diagonal: bool) -> tuple[Floats, Floats, Floats] | None:
        """See `small.sums_about_mean`. None unless this is a small array."""
        return None

    def guess_origin(self, harmless_squared_drift: float) -> Floats:
        """A point near the mean, and equal to it in a constant column; 0 if that is near enough."""
        mean, is_far = self._sample_mean(harmless_squared_drift)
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

    def block_rows(self, products: int, cross_products: bool) -> int:
        """Rows to a block, for work that gives so many results a row, or d × d sums."""
        per_row = max(self.shape[1], products)
        at_least, most = 2 * _ROW_MULTIPLE, max(MAX_BLOCK_CELLS // per_row, 1)
        if cross_products:
            # Each block also costs adding a d × d product to the total.
            at_least, most = 4096, max(_MAX_CROSS_PRODUCT_CELLS // per_row // 2, min(per_row, 2048))
        elif products == 1:
            at_least = 32
        if self.is_by_column:
            # Each block also costs a call, or a cache miss, for each column.
            at_least = max(at_least, min(1 << 14, MAX_BLOCK_CELLS // 2 // per_row))
        size = min(max(BLOCK_CELLS // per_row, at_least), most)
        return size - size % _ROW_MULTIPLE if size > _ROW_MULTIPLE else size

    def even_shares(self, count: int) -> list[slice]:
        """Up to `count` runs of rows that each take about as long."""
        return runs_between([self.shape[0] * at // count for at in range(count + 1)])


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

    def scores(self, affine: Affine, out: Floats | None = None) -> "Dense":
        """As `project`, for rows that have been shifted already."""
        return self.matmul(affine.matrix, out).subtract_row(affine.bias)


def runs_between(cuts: Sequence[int]) -> list[slice]:
    """The slices between distinct cuts."""
    return [slice(*pair) for pair in itertools.pairwise(sorted(set(cuts)))]
