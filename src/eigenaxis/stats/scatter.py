"""Count, mean and centred scatter: one pass over a dataset, mergeable in any grouping.

Each stripe is summed about an origin near its mean, so that a large mean cancels no digits.
Stripes are merged by the pairwise update of Chan, Golub and LeVeque (1979).
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import (
    EPS64,
    FLOAT32,
    FLOAT64,
    Dtype,
    Floats,
    Precision,
    blend_precision,
    float_type_for,
)
from eigenaxis.limits import fits_in_memory, memory_error
from eigenaxis.sources.blocks import Block, DataError, Stripe
from eigenaxis.sources.dataset import Dataset
from eigenaxis.storage import Centre, Shift
from eigenaxis.storage.sums import (
    MIN_INT16_TERMS,
    SMALLEST_SQUARE,
    Products,
    RunningSums,
    larger_noise,
)

UNKNOWN_COUNT = 1 << 62
COVARIANCE_COPIES = 5
"""How many d × d arrays are alive at once, at most, on the way to the components."""
# Weights that were scaled to sum to 1 may come to a little more.
_WEIGHT_ROUNDING = 1e-6
_WEIGHT_RANGE = (1e-100, 1e100)
# Stands for a variance that underflowed, so that it is refused and not taken for 0.
_TRACE_OF_VARIANCE = 1e-290


@dataclass(eq=False, slots=True)
class Scatter:
    """Sums of products about the mean."""

    count: int
    """Rows of non-zero weight."""
    weight: float
    centre: Centre
    sums: Floats
    """(d, d), or only its diagonal (d,)."""
    precision: Precision
    rounding: Floats
    """The scale of the rounding error in each diagonal sum."""
    dropped: int = 0
    """Rows left out for missing cells."""
    noise: Floats | None = None
    """As in `Products`."""
    mean_weight: float = 1.0
    """Σw² / Σw."""
    is_reliability: bool = False
    """Whether the weights say how much each row matters, and not how often it occurred."""
    is_centred: bool = True
    """False for sums about 0, whose `centre` is then 0."""

    @property
    def weight_factor(self) -> float:
        """What turns the weights into counts. Reliability weights then sum to Kish's size."""
        return 1 / self.mean_weight if self.is_reliability else 1.0

    @property
    def n_rows(self) -> float | None:
        """The sum of those counts, as an integer if it is one. None for a bare covariance."""
        if self.count == UNKNOWN_COUNT:
            return None
        size = (
            float(f"{self.weight * self.weight_factor:.14g}")
            if self.is_reliability
            else self.weight
        )
        return int(size) if size.is_integer() else size

    def inflation(self, ddof: int) -> float:
        """n / (n − ddof)."""
        if ddof and self.count == UNKNOWN_COUNT:
            raise EigenaxisError("fit.ddof_needs_count", ddof=ddof)
        if (size := self.weight * self.weight_factor) <= ddof * (1 + _WEIGHT_ROUNDING):
            code = "preprocessing.one_row_matters" if self.is_reliability else "fit.ddof_too_large"
            raise EigenaxisError(code, ddof=ddof, n_rows=size)
        return size / (size - ddof)

    @property
    def variances(self) -> Floats:
        """Each column's variance, with divisor n."""
        return (self.sums if self.sums.ndim == 1 else self.sums.diagonal()) / self.weight

    @np.errstate(over="ignore", invalid="ignore")
    def about_zero(self) -> "Scatter":
        """The sums of products of the values as they are, XᵀX."""
        mean, zeros = self.centre.point * self.weight**0.5, np.zeros(len(self.rounding))
        sums = self.sums + _outer(mean, self.sums.ndim)
        # The mean's own error is the same share of the spread as the variance's is of that.
        spread = np.sqrt(np.maximum(self.variances * self.weight, 0.0))
        inherited = np.abs(mean) * (self.rounding / np.where(spread > 0, spread, np.inf))
        rounding = self.rounding + inherited + 2 * EPS64 * mean * mean
        centre = Centre(zeros, zeros)
        return replace(self, centre=centre, sums=sums, rounding=rounding, is_centred=False)

    def __mul__(self, factor: float) -> "Scatter":
        """With every row's weight times a factor."""
        return replace(
            self,
            weight=self.weight * factor,
            sums=self.sums * factor,
            rounding=self.rounding * factor,
            mean_weight=self.mean_weight * factor,
        )

    def __add__(self, other: "Scatter") -> "Scatter":
        # Measure from the heavier side's origin, so that the offset stays small.
        base, extra = (self, other) if self.weight >= other.weight else (other, self)
        weight, dropped = self.weight + other.weight, self.dropped + other.dropped
        if not extra.count:
            return replace(base, dropped=dropped)
        gap = extra.centre.from_origin(base.centre.origin).offset - base.centre.offset
        moved = Centre(base.centre.origin, base.centre.offset + gap * (extra.weight / weight))
        with np.errstate(over="ignore", invalid="ignore"):
            between = gap * np.sqrt(self.weight * (other.weight / weight))
            sums = _outer(between, self.sums.ndim)
            sums += self.sums
            sums += other.sums
            rounding = self.rounding + other.rounding + EPS64 * between * between
        precision = blend_precision(self.precision, other.precision, other.weight / weight)
        centre, count = moved.from_origin(moved.point), self.count + other.count
        return Scatter(
            count,
            weight,
            centre,
            sums,
            precision,
            rounding,
            dropped,
            larger_noise(self.noise, other.noise),
            base.mean_weight + (extra.mean_weight - base.mean_weight) * (extra.weight / weight),
            self.is_reliability,
        )


class NeedsFloat64Error(EigenaxisError):
    """Products must be made in float64, since these values or weights do not suit float32."""


def measure(dataset: Dataset, diagonal: bool = False, dtype: Dtype = FLOAT64) -> Scatter | None:
    """The scatter of a dataset, from products in `dtype` added in float64. None for no rows."""
    if dtype == FLOAT64 and (scatter := _scatter_of_small_array(dataset, diagonal)) is not None:
        return scatter
    width = dataset.n_columns
    if not diagonal:
        require_room_for_covariance(width)
    # Sums over sparse rows are bound by memory, not by their type, so they are always in float64.
    sum_type = dtype if dataset.density is None else FLOAT64
    int16 = sum_type == FLOAT32 and (dataset.expected_rows or 0) >= MIN_INT16_TERMS
    of_stripe = partial(_scatter_of_stripe, diagonal, sum_type, int16)
    scatter = dataset.reduce_stripes(of_stripe, products=1 if diagonal else width)
    if scatter is None or not scatter.count:
        return None
    # After a diagonal pass, more products in `dtype` follow, so the variances must fit it.
    error = range_error(scatter, dtype if diagonal else FLOAT64)
    # The first batch of a stream may have been float32, and later ones not.
    if dtype == FLOAT32 and (error or float_type_for(scatter.precision) == FLOAT64):
        raise NeedsFloat64Error("fit.needs_float64")
    if error is not None:
        raise error.located(dataset.names)
    return (
        replace(scatter, dropped=scatter.dropped + dataset.dropped) if dataset.dropped else scatter
    )


def require_room_for_covariance(width: int, copies: int = COVARIANCE_COPIES) -> None:
    """Refuse so many columns that these d × d arrays would not fit in memory."""
    if not fits_in_memory(size := copies * 8 * width * width):
        work = Phrase("fit.covariance_work", count=width)
        raise memory_error(size, work, Phrase("fit.covariance_remedy"))


def range_error(scatter: Scatter, dtype: Dtype = FLOAT64) -> DataError | None:
    """The error for a variance that leaves `dtype` no room for the products that follow."""
    if not _WEIGHT_RANGE[0] < scatter.weight < _WEIGHT_RANGE[1]:
        return DataError("fit.weight_out_of_range", weight=scatter.weight)
    variances, least = scatter.variances, SMALLEST_SQUARE[dtype]
    if (large := ~(variances <= 1 / least)).any():
        return DataError("fit.spread_too_large", column=int(large.argmax()))
    if (small := (variances > 0) & (variances < least)).any():
        return DataError("fit.spread_too_small", column=int(small.argmax()))
    return None


def _scatter_of_small_array(dataset: Dataset, diagonal: bool) -> Scatter | None:
    """For fits of under a millisecond. None if a column is constant or out of range."""
    block = dataset.single_block()
    if block is None or (found := block.values.sums_about_mean(diagonal)) is None:
        return None
    origin, offset, sums = found
    count, squares = len(block.rows), sums if diagonal else sums.diagonal()
    least, excess = SMALLEST_SQUARE[FLOAT64], count * offset
    # On a few values, argmax takes a fifth of the time of max.
    if not squares[squares.argmax()] <= count / least:
        return None
    # In a constant column, the offset is all that there is to the squares.
    if not (spreads := squares - 2 * excess * offset)[spreads.argmin()] >= count * least:
        return None
    rounding = squares * EPS64
    sums -= excess * offset if diagonal else _outer(offset * count**0.5, 2)
    centre = Centre(origin, offset)
    return Scatter(count, float(count), centre, sums, block.precision, rounding, dataset.dropped)


def _scatter_of_stripe(diagonal: bool, dtype: Dtype, int16: bool, stripe: Stripe) -> Scatter:
    # Squares about a point 4 standard deviations from the mean lose about one digit. Lone float64
    # variances can spare three, since no small eigenvalue is a difference between them.
    max_squared_drift = 2048.0 if diagonal and dtype == FLOAT64 else 16.0
    earlier: Scatter | None = None
    while True:
        sums, count, weight, squared_weight = None, 0, 0.0, 0.0
        for block in stripe.blocks(cross_products=not diagonal, is_fused=True):
            weights, precision = block.weights, block.precision
            if weights is not None and dtype == FLOAT32 and not 1e-6 < weights.max() < 1e6:
                raise NeedsFloat64Error("fit.needs_float64")
            if sums is None:
                # The first rows only estimate the drift, so they are held to a quarter of it.
                shift, remainder = (
                    (Shift(block.values.guess_origin(max_squared_drift / 16), dtype), None)
                    if earlier is None
                    else _origin_at_mean(block, dtype, earlier)
                )
                sums = RunningSums(
                    shift, diagonal, int(block.rows[0]) if int16 else None, remainder
                )
            sums.add(block.values, weights, block.scratch)
            count += len(block.rows)
            weight += len(block.rows) if weights is None else float(weights.sum())
            squared_weight += len(block.rows) if weights is None else float(weights @ weights)
        if sums is None:
            nothing = np.empty(0)
            return Scatter(0, 0.0, Centre(nothing, nothing), nothing, 0.0, nothing, stripe.dropped)
        products = sums.products()
        squares = products.squares / weight
        _require_squares_in_range(squares, dtype, stripe)
        centre = _move_to_mean(products, sums, weight)
        others = products.rounding, stripe.dropped, products.noise, squared_weight / weight
        scatter = Scatter(count, weight, centre, products.sums, precision, *others)
        if earlier is not None or not (squares > (1 + max_squared_drift) * scatter.variances).any():
            return scatter
        # The first rows were a poor guide to the mean, as in sorted data with a far tail.
        earlier = scatter


def _origin_at_mean(first: Block, dtype: Dtype, earlier: Scatter) -> tuple[Shift, Shift | None]:
    """A point near the mean, and what it lacks of the mean where that shows beside the spread."""
    std = np.sqrt(np.maximum(earlier.variances, 0.0))
    columns = first.values.columns_to_shift(earlier.centre.point, std)
    centre = earlier.centre.for_shifting(dtype, columns)
    remainder = np.where(columns, centre.offset, 0.0)
    is_small = (np.abs(remainder) <= std / 4).all()
    return Shift(centre.origin, dtype), None if is_small else Shift(remainder, dtype)


def _require_squares_in_range(squares: Floats, dtype: Dtype, stripe: Stripe) -> None:
    if (large := ~(squares <= 1 / SMALLEST_SQUARE[dtype])).any():
        for block in stripe.blocks():
            block.require_finite()
        if dtype == FLOAT32:
            raise NeedsFloat64Error("fit.needs_float64")
        raise DataError("fit.spread_too_large", column=int(large.argmax()))


def _move_to_mean(products: Products, sums: RunningSums, weight: float) -> Centre:
    """Move the products, in place, from the origin to the mean, and return the mean."""
    underflowed = np.flatnonzero((products.squares == 0) & sums.varies())
    matrix, offset = products.sums, sums.sums() / weight
    matrix -= _outer(offset * weight**0.5, matrix.ndim)
    matrix[(underflowed,) * matrix.ndim] = _TRACE_OF_VARIANCE * max(weight, 1e-10)
    if sums.squares_may_underflow and matrix.ndim == 2:
        variances = products.squares / weight
        if ((variances > 0) & (variances < SMALLEST_SQUARE[FLOAT32])).any():
            raise NeedsFloat64Error("fit.needs_float64")
    if sums.remainder is not None:
        offset += sums.remainder.origin
    return Centre(sums.shift.origin.astype(FLOAT64), offset)


def _outer(vector: Floats, ndim: int) -> Floats:
    return vector * vector if ndim == 1 else vector[:, None] * vector
