"""Count, mean and centred scatter: one pass over a source, mergeable in any grouping."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.limits import require_memory
from eigenaxis.sources.base import Source, reduce_tallying
from eigenaxis.sources.blocks import Block, DataError, Stripe
from eigenaxis.sources.matrices import (
    EPS32,
    EPS64,
    FLOAT32,
    FLOAT64,
    Floats,
    Matrix,
    as_floats,
    blended,
    float_type_for,
    is_on_device,
    is_sparse,
    largest,
    smallest,
    take_rows,
    to_host,
)
from eigenaxis.stats import in_cache
from eigenaxis.stats.centring import Centre, Shift
from eigenaxis.stats.cross_products import CrossProducts, Squares
from eigenaxis.stats.products import add_to, column_sums, scale_rows, sparse_column_sums

UNKNOWN_COUNT = 1 << 62
COVARIANCE_COPIES = 5
"""How many d × d arrays are alive at once, at most, on the way to the axes."""
# Weights that were scaled to sum to 1 may come to a little more.
_WEIGHT_ROUNDING = 1e-6
_TINY_FLOAT32 = 1e-10
_SAMPLE_ROWS = 64
# With fewer, a block is so long that its column sums could pass float32's 24 bits.
_BYTE_COLUMNS = 8
_SAMPLE_CELLS = 1 << 17
_FEW_CELLS = 1 << 14
_LONG_BLOCK_ROWS = 4096
_LONG_BLOCK_BYTES = 24 << 20
# Variances outside this range leave no room for the products and sums that follow.
_VARIANCE_RANGE = {FLOAT32: (1e-28, 1e28), FLOAT64: (1e-280, 1e280)}
_WEIGHT_RANGE = (1e-100, 1e100)
_TRACE_OF_VARIANCE = 1e-290


@dataclass(frozen=True, eq=False)
class Scatter:
    """Sums of products about the mean."""

    count: int
    """Rows of non-zero weight."""
    weight: float
    centre: Centre
    sums: Floats
    """(d, d), or only its diagonal (d,)."""
    precision: Any
    """The relative spacing of the stored values, in all columns or in each."""
    rounding: Floats
    """The scale of the rounding error in each diagonal sum."""
    dropped: int = 0
    """Rows left out for missing cells."""
    arithmetic: np.dtype[Any] = FLOAT64
    """The dtype of the products, which is float64 where float32 was asked for and overflowed."""

    @property
    def n_rows(self) -> float | None:
        """The sum of the weights, as an integer if it is one. None for a bare covariance."""
        if self.count == UNKNOWN_COUNT:
            return None
        return int(self.weight) if self.weight.is_integer() else self.weight

    def inflation(self, ddof: int) -> float:
        """n / (n − ddof)."""
        if ddof and self.count == UNKNOWN_COUNT:
            raise EigenaxisError(f"ddof={ddof} needs the row count. Give from_covariance n_rows.")
        if self.weight <= ddof * (1 + _WEIGHT_ROUNDING):
            raise EigenaxisError(
                f"The divisor n − {ddof} needs n above {ddof}, but n is {self.weight:g}. Weights "
                "count as repeats of a row, and n is their sum. Scale them up, or use ddof=0."
            )
        return self.weight / (self.weight - ddof)

    @property
    def variances(self) -> Floats:
        """Each column's variance, with divisor n."""
        return (self.sums if self.sums.ndim == 1 else self.sums.diagonal()) / self.weight

    def __add__(self, other: "Scatter") -> "Scatter":
        weight = self.weight + other.weight
        # From the heavier side, so that a distant speck does not leave the mean a large offset.
        base, extra = (self, other) if self.weight >= other.weight else (other, self)
        gap = extra.centre.from_origin(base.centre.origin).offset - base.centre.offset
        moved = Centre(base.centre.origin, base.centre.offset + gap * (extra.weight / weight))
        with np.errstate(over="ignore", invalid="ignore"):
            between = gap * np.sqrt(self.weight * (other.weight / weight))
            sums = _outer(between, self.sums.ndim)
            sums += self.sums
            sums += other.sums
            rounding = self.rounding + other.rounding + EPS64 * between * between
        return Scatter(
            self.count + other.count,
            weight,
            moved.from_origin(moved.point),
            sums,
            blended(self.precision, other.precision, other.weight / weight),
            rounding,
            self.dropped + other.dropped,
        )


def checked_ddof(ddof: object) -> int:
    """Refuse a divisor that makes no sense, before any work is done."""
    if not isinstance(ddof, int | np.integer) or ddof < 0:
        raise EigenaxisError(f"ddof must be 0 (divisor n) or 1 (divisor n − 1), but is {ddof!r}.")
    return int(ddof)


def _outer(vector: Floats, ndim: int) -> Floats:
    return vector * vector if ndim == 1 else vector[:, None] * vector


class _BeyondFloat32Error(EigenaxisError):
    """These values or weights would over- or underflow in float32."""


def measure(
    source: Source, diagonal: bool = False, dtype: np.dtype[Any] = FLOAT64
) -> Scatter | None:
    """The scatter of a source, from products in `dtype` added in float64. None for no rows."""
    if dtype == FLOAT64 and (scatter := _of_small_array(source, diagonal)) is not None:
        return scatter
    width = source.n_columns
    if not diagonal:
        require_memory(
            COVARIANCE_COPIES * 8 * width * width,
            f"The covariance of {width:,} columns",
            "Call fit(data, n_components) on the rows instead: it finds the leading axes "
            "without a covariance. It needs data that it can read more than once.",
        )
    try:
        tallied = reduce_tallying(source, _Measure(diagonal, dtype), 1 if diagonal else width)
    except _BeyondFloat32Error:
        return measure(source, diagonal)
    if (scatter := tallied.result) is None:
        return None
    # A whole scatter is done with float32; after a diagonal one, more such products follow.
    error = range_error(scatter, dtype if diagonal else FLOAT64)
    # The first batch of a stream may have been float32, and later ones not.
    if dtype == FLOAT32 and (error or float_type_for(scatter.precision) == FLOAT64):
        return measure(source, diagonal)
    if error is not None:
        raise error.worded(source.names, str)
    is_plain = not tallied.dropped and dtype == FLOAT64
    return scatter if is_plain else replace(scatter, dropped=tallied.dropped, arithmetic=dtype)


def _of_small_array(source: Source, diagonal: bool) -> Scatter | None:
    """None unless every column plainly varies: the pass knows what to make of the rest."""
    if (block := source.plain_block()) is None or not in_cache.suits(block.values, diagonal):
        return None
    origin, offset, sums = in_cache.about_mean(block.values, diagonal)
    count, squares = len(block.rows), sums if diagonal else sums.diagonal()
    least, most = _VARIANCE_RANGE[FLOAT64]
    if not largest(squares) <= most * count:
        return None
    excess = count * offset
    # In a constant column, the offset is all that there is to the squares.
    if not smallest(squares - 2 * excess * offset) >= least * count:
        return None
    rounding = squares * EPS64
    sums -= excess * offset if diagonal else _outer(offset * count**0.5, 2)
    centre = Centre(origin, offset)
    return Scatter(count, float(count), centre, sums, block.precision, rounding, source.dropped)


def range_error(scatter: Scatter, dtype: np.dtype[Any] = FLOAT64) -> DataError | None:
    """The error for a column whose variance `dtype` cannot hold, if there is one."""
    if not _WEIGHT_RANGE[0] < scatter.weight < _WEIGHT_RANGE[1]:
        return DataError(f"The weights sum to {scatter.weight:g}. Scale them to nearer 1.")
    variances = scatter.variances
    least, most = _VARIANCE_RANGE[dtype]
    if least <= smallest(variances) and largest(variances) <= most:
        return None
    if (large := ~(variances <= most)).any():
        return _out_of_range(int(np.argmax(large)), "large")
    small = (variances > 0) & (variances < least)
    return _out_of_range(int(np.argmax(small)), "small") if small.any() else None


def _out_of_range(column: int, size: str) -> DataError:
    return DataError(
        f"{{column}} varies on a scale too {size} to square in floating point. "
        "Change its unit, so that its spread lies between 1e-140 and 1e140.",
        column=column,
    )


@dataclass(frozen=True)
class _Measure:
    diagonal: bool
    dtype: np.dtype[Any]

    def __call__(self, stripe: Stripe) -> Scatter | None:
        scatter, squares = self._about(stripe, None)
        if scatter is None:
            return None
        limit = 1 + _most_squared_drift(self.diagonal, self.dtype)
        if np.count_nonzero(squares > limit * scatter.variances):
            # The first rows were a poor guide to the mean, as in sorted data with a far tail.
            scatter, _ = self._about(stripe, scatter)
        return scatter

    def _about(self, stripe: Stripe, earlier: Scatter | None) -> tuple[Scatter | None, Any]:
        """The scatter, and each column's mean square about the origin that was used."""
        totals: _Totals | None = None
        width = stripe.whole.values.shape[1]
        fitting = _LONG_BLOCK_BYTES // (width * self.dtype.itemsize)
        at_least = 32 if self.diagonal else min(_LONG_BLOCK_ROWS, max(fitting, width // 2))
        is_dense = not (self.diagonal or is_sparse(stripe.whole.values))
        for block in stripe.blocks_with_weight(at_least, dense=is_dense):
            if totals is None:
                totals = _Totals(
                    block, self.diagonal, self.dtype, earlier, earlier is None and not stripe.steps
                )
            totals.add(block)
        return (None, None) if totals is None else totals.finish(stripe)


class _Totals:
    """One stripe's running sums about one origin."""

    def __init__(
        self,
        first: Block,
        diagonal: bool,
        dtype: np.dtype[Any],
        earlier: Scatter | None,
        is_unchanged: bool,
    ) -> None:
        self._dtype, self._precision = dtype, first.precision
        self._remainder: Floats | None = None
        if earlier is None:
            self._origin = _guess_origin(first, dtype, _most_squared_drift(diagonal, dtype) / 16)
        else:
            needed = not is_sparse(first.values) or earlier.centre.point**2 > earlier.variances
            exact = earlier.centre.for_subtracting(dtype, needed)
            self._origin, self._remainder = exact.origin, np.where(needed, exact.offset, 0.0)
        # Pixels and flags about a whole-number origin multiply exactly in float32, twice as fast.
        self._is_bytes = is_unchanged and not diagonal and _holds_bytes(first)
        if self._is_bytes:
            self._origin = np.rint(self._origin)
        self._work_type = FLOAT32 if self._is_bytes else dtype
        self._shift = Shift(self._origin, self._work_type)
        self._products = Squares() if diagonal else CrossProducts()
        self._count, self._weight = 0, 0.0
        self._sums: Matrix = None
        self._probe: Matrix = None
        self._is_probing: bool | None = None
        self._may_boost = dtype == FLOAT32 and not diagonal and not is_on_device(first.values)
        self._boosts: Floats | None = None

    def add(self, block: Block) -> None:
        weights, remainder = block.weights, self._remainder
        if weights is not None and self._dtype == FLOAT32 and not 1e-6 < weights.max() < 1e6:
            raise _BeyondFloat32Error
        values = self._shift(block, own=weights is not None or remainder is not None)
        if remainder is not None:
            values = Shift(remainder, self._dtype)(block.holding(values))
        if self._may_boost:
            values = self._boosted(block, values)
        self._count += values.shape[0]
        self._weight += values.shape[0] if weights is None else float(weights.sum())
        if is_sparse(values):
            self._sums = add_to(self._sums, sparse_column_sums(values, weights))
        else:
            self._sums = add_to(self._sums, column_sums(values, weights, self._work_type))
        if weights is not None:
            values = scale_rows(values, np.sqrt(weights), self._dtype)
        if self._is_bytes and isinstance(self._products, CrossProducts):
            self._products.add_integers(values)
        else:
            self._products.add(values)
        if self._is_probing is None:
            least = _VARIANCE_RANGE[self._dtype][0]
            self._is_probing = bool(smallest(self._products.diagonal()) < least * self._weight)
        if self._is_probing:
            # Squares that underflow look like a constant column. Under irregular factors,
            # only a column that really is constant sums to zero.
            factors = 2 + np.sin(np.arange(values.shape[0]))
            self._probe = add_to(self._probe, column_sums(values, factors, self._work_type))

    def _boosted(self, block: Block, values: Floats) -> Floats:
        """Scale up columns whose squares would underflow, as embeddings' unused ones do."""
        if self._boosts is None:
            sizes = np.abs(values[:_SAMPLE_ROWS]).max(axis=0)
            is_tiny = (sizes > 0) & (sizes < _TINY_FLOAT32)
            self._boosts = 2.0 ** np.where(is_tiny, np.minimum(-np.frexp(sizes)[1], 120), 0)
            self._may_boost = bool(is_tiny.any())
        if self._may_boost:
            values = self._shift(block, own=True) if values is block.values else values
            for column in np.flatnonzero(self._boosts != 1):
                values[:, column] *= float(self._boosts[column])
        return values

    def finish(self, stripe: Stripe) -> tuple[Scatter, Floats]:
        squares = self._products.diagonal() / self._weight
        most = _VARIANCE_RANGE[self._dtype][1]
        if not largest(squares) <= most:
            for block in stripe.blocks_with_weight():
                block.require_finite()
            if self._dtype == FLOAT32:
                raise _BeyondFloat32Error
            raise _out_of_range(int(np.argmax(~(squares <= most))), "large")
        sums = self._products.total()
        offset = to_host(self._sums) / self._weight
        sums -= _outer(offset * self._weight**0.5, sums.ndim)
        if self._is_probing:
            underflowed = np.flatnonzero((squares == 0) & (to_host(self._probe) != 0))
            sums[(underflowed,) * sums.ndim] = _TRACE_OF_VARIANCE * max(self._weight, 1e-10)
        if self._dtype == FLOAT32 and sums.ndim == 2:
            variances = sums.diagonal() / self._weight
            if ((variances > 0) & (variances < _VARIANCE_RANGE[FLOAT32][0])).any():
                raise _BeyondFloat32Error
        if self._may_boost and self._boosts is not None:
            sums /= _outer(self._boosts, 2)
            offset, squares = offset / self._boosts, squares / self._boosts**2
        if self._remainder is not None:
            offset += self._remainder.astype(self._dtype)
        eps = EPS64 if self._dtype == FLOAT64 else EPS32
        rounding = squares * (self._weight * eps * self._products.roundings)
        centre = Centre(self._origin, offset)
        return Scatter(self._count, self._weight, centre, sums, self._precision, rounding), squares


def _holds_bytes(block: Block) -> bool:
    values = block.values
    is_plain = type(values) in (np.ndarray, np.memmap) and block.weights is None
    return is_plain and values.itemsize == 1 and values.shape[1] >= _BYTE_COLUMNS


def _most_squared_drift(diagonal: bool, dtype: np.dtype[Any]) -> float:
    """Squares about a point 4 standard deviations from the mean lose about one digit.

    Lone float64 variances can spare three: no small eigenvalue is a difference between them.
    """
    return 2048.0 if diagonal and dtype == FLOAT64 else 16.0


def _guess_origin(block: Block, dtype: np.dtype[Any], harmless_drift: float) -> Floats:
    """A point near the mean, and equal to it in a constant column; 0 where that is near enough."""
    count, width = block.values.shape
    size = min(count, max(16, count // 32), _SAMPLE_ROWS, max(_SAMPLE_CELLS // width, 4))
    sample = as_floats(take_rows(block.values, slice(0, size)))
    first = sample[0].copy()
    sample -= first
    offset = column_sums(sample, None, FLOAT64) / size
    origin: Floats = first + offset
    if is_sparse(block.values) or count * width > _FEW_CELLS:
        is_far = (
            origin**2 / harmless_drift >= np.einsum("ij,ij->j", sample, sample) / size - offset**2
        )
        if is_sparse(block.values):
            if (is_far := is_far & (origin != 0)).any():
                is_far &= np.bincount(block.values.indices, minlength=width) > count / 2
            origin = np.where(is_far, origin, 0.0)
        elif not origin[is_far].any():
            origin = np.zeros(width)
    return origin if dtype == FLOAT64 else origin.astype(dtype).astype(FLOAT64)
