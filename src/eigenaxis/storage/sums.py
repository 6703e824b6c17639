"""Running totals over blocks of rows. A block is added by a kernel, or else by plain products."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from eigenaxis.floats import EPS, EPS64, FLOAT32, FLOAT64, Dtype, Floats
from eigenaxis.storage.base import Affine, Scratch, Shift, Storage, processor_in
from eigenaxis.storage.dense import Dense

if TYPE_CHECKING:
    from eigenaxis.storage.kernels.cross_products import CrossProducts

# Smaller squares have lost digits to underflow, or soon will in the products that follow.
SMALLEST_SQUARE = {FLOAT32: 1e-28, FLOAT64: 1e-280}
MAX_KERNEL_WIDTH = 4096
MIN_INT16_TERMS = 1 << 15
"""With this many terms in each sum, rounding to int16 moves an eigenvalue by under 1e-5."""
_MIN_INT16_WIDTH = 48


class Total:
    """A float64 sum of matrices, which stays where they are until it is read."""

    def __init__(self) -> None:
        self.sum: Dense | None = None
        self.roundings = 1.0
        """How many typical roundings each entry may be off by."""
        self.buffer: Any = None
        """For the next term."""

    def add(self, term: Dense) -> None:
        """The term is not kept, so its memory may be used again."""
        if self.sum is None:
            self.sum = term.astype(FLOAT64, copy=True)
        else:
            self.sum.array += term.array

    def to_host(self) -> Floats:
        """The sum so far, of at least one term."""
        assert self.sum is not None
        return self.sum.to_host()


class Products(NamedTuple):
    """Sums of products over rows, with what is known of their errors."""

    sums: Floats
    """(d, d), or only the diagonal (d,)."""
    rounding: Floats
    """(d,): the scale of the error that arithmetic left in the diagonal."""
    noise: Floats | None = None
    """(d,): where values were rounded to int16, the largest variance that this gave any one."""

    @property
    def squares(self) -> Floats:
        """The diagonal."""
        return self.sums if self.sums.ndim == 1 else self.sums.diagonal()

    def __add__(self, other: "Products") -> "Products":  # type: ignore[override]
        noise = larger_noise(self.noise, other.noise)
        return Products(self.sums + other.sums, self.rounding + other.rounding, noise)


def larger_noise(first: Floats | None, second: Floats | None) -> Floats | None:
    """The `Products.noise` of two sets of rows."""
    if first is None or second is None:
        return second if first is None else first
    return np.maximum(first, second)


class CrossSums:
    """Sums of products between the columns of blocks, or between their rows.

    Args:
        dtype: Of the products.
        int16_seed: If given, values may be rounded to int16 at random.
    """

    def __init__(self, dtype: Dtype, diagonal: bool = False, int16_seed: int | None = None):
        self.dtype, self.diagonal, self._int16_seed = dtype, diagonal, int16_seed
        self._plain = Total()
        self._kernel: CrossProducts | None = None

    def add_row_products(
        self, values: Storage, shift: Shift, factors: Floats | None, scratch: Scratch
    ) -> None:
        """Add XXᵀ, with each column shifted and then times its factor."""
        memory = values.memory(shift, scratch) if isinstance(values, Dense) else None
        if memory and self._takes_kernel(values.shape[0]):
            kernel = self._kernel_for(values.shape[0], scratch, is_exact=False)
            kernel.add(memory.transposed(), shift.origin, factors, by_row=True)
            return
        shifted = values.shifted(shift, scratch, own=factors is not None)
        scaled = shifted if factors is None else shifted.scale_columns(factors)
        scaled.transposed().add_cross_products(self._plain)

    def products(self) -> Products:
        """Of at least one block. They may be written to."""
        parts = []
        if self._plain.sum is not None:
            sums = self._plain.to_host()
            parts.append(
                _with_rounding(
                    sums[0] if self.diagonal else sums, EPS[self.dtype] * self._plain.roundings
                )
            )
        if (kernel := self._kernel) is not None:
            eps = EPS[self.dtype] if kernel.mode in ("squares", "floats") else EPS64
            parts.append(_with_rounding(kernel.products(), eps)._replace(noise=kernel.noise()))
        return sum(parts[1:], parts[0])

    def _takes_kernel(self, width: int) -> bool:
        return self.diagonal or width <= MAX_KERNEL_WIDTH

    def _kernel_for(self, width: int, scratch: Scratch, is_exact: bool) -> "CrossProducts":
        from eigenaxis.storage.kernels.cross_products import CrossProducts, Mode

        if self._kernel is None:
            mode: Mode = "squares" if self.diagonal else "bytes" if is_exact else "floats"
            if mode == "floats" and self._int16_seed is not None and width >= _MIN_INT16_WIDTH:
                mode = "rounded"
            work = "float32" if is_exact else self.dtype.name
            self._kernel = CrossProducts(
                processor_in(scratch), width, work, mode, self._int16_seed or 0
            )
        return self._kernel


def _with_rounding(sums: Floats, eps: float) -> Products:
    return Products(sums, eps * (sums if sums.ndim == 1 else sums.diagonal()))


class RunningSums(CrossSums):
    """Σw(x − origin), and Σw(x − origin)(x − origin)ᵀ or only its diagonal, in float64.

    `remainder` is a second, small part of the origin, for columns whose spread is no more than
    the spacing of floats near their mean.
    """

    def __init__(
        self, shift: Shift, diagonal: bool, int16_seed: int | None, remainder: Shift | None = None
    ) -> None:
        super().__init__(shift.dtype, diagonal, int16_seed)
        self.shift, self.remainder = shift, remainder
        self._sums, self._varies = np.zeros(len(shift.origin)), np.zeros(len(shift.origin), bool)
        self._may_underflow: bool | None = None

    def add(self, values: Storage, weights: Floats | None, scratch: Scratch) -> None:
        """Add a block."""
        width, origin = values.shape[1], self.shift.origin
        memory = values.memory(self.shift, scratch) if self.remainder is None else None
        if memory and self._takes_kernel(width):
            # Pixels and flags about a whole-number origin multiply exactly as int16.
            is_exact = (
                memory.is_bytes and weights is None and not self.diagonal and not (origin % 1).any()
            )
            if self._kernel is None or is_exact == (self._kernel.mode == "bytes"):
                factors = None if weights is None else np.sqrt(weights)
                self._kernel_for(width, scratch, is_exact).add(memory, origin, factors)
                return
        if (
            self.diagonal
            and self.remainder is None
            and (found := values.column_statistics(self.shift, weights, scratch)) is not None
        ):
            self._sums += found[0]
            self._plain.add(Dense(found[1:2]))
            self._varies |= found[2] > 0
            return
        shifted = values.shifted(
            self.shift, scratch, weights is not None or self.remainder is not None
        )
        if self.remainder is not None:
            shifted = shifted.shifted(self.remainder, scratch, own=True)
        self._sums += shifted.column_sums(weights)
        if weights is not None:
            shifted = shifted.scale_rows(np.sqrt(weights))
        if self.diagonal:
            self._plain.add(Dense(shifted.column_squares()[None]))
        else:
            shifted.add_cross_products(self._plain)
        if self._may_underflow is None:
            sums = self._plain.to_host()
            smallest = (sums if self.diagonal else sums.diagonal()).min()
            self._may_underflow = bool(smallest < SMALLEST_SQUARE[self.dtype] * shifted.shape[0])
        if self._may_underflow:
            # Squares may be 0 by underflow, but under irregular weights only zeros sum to 0.
            self._varies |= shifted.column_sums(2 + np.sin(np.arange(shifted.shape[0]))) != 0

    @property
    def squares_may_underflow(self) -> bool:
        """Kernels scale tiny columns up, and plain float32 products do not."""
        return self.dtype == FLOAT32 and self._plain.sum is not None

    def sums(self) -> Floats:
        """(d,)."""
        return self._sums if self._kernel is None else self._sums + self._kernel.sums()

    def varies(self) -> Floats:
        """True in some columns that differ from the origin, and in all whose squares underflow."""
        return self._varies if self._kernel is None else self._varies | self._kernel.varies()


class ScoreSums:
    """Over rows x with scores z: Σw z(x − centre)ᵀ, Σw z and, if asked, Σw zzᵀ, in float64.

    The first is VXᵀX, computed as (XVᵀ)ᵀX while each row is in cache.
    """

    def __init__(self, affine: Affine, with_scores: bool) -> None:
        self._affine, (width, count) = affine, affine.matrix.shape
        self._row_products, self._score_sums = np.zeros((count, width)), np.zeros(count)
        self._score_products = np.zeros((count, count)) if with_scores else None
        self._kernels: list[Any] = []

    def add(self, values: Storage, weights: Floats | None, scratch: Scratch) -> None:
        """Add a block."""
        affine = self._affine
        if self._score_products is None and (found := values.score_kernel(affine, scratch)):
            kernel, rows = found
            self._kernels += [kernel] * (kernel not in self._kernels)
            kernel.multiply_back(rows, weights)
            return
        shifted = values.shifted(affine.shift, scratch)
        scores = shifted.project(affine.after_shift, scratch)
        weighted = scores if weights is None else scores.copy().scale_rows(weights)
        self._row_products += shifted.rmatmul(weighted)
        self._score_sums += weighted.column_sums()
        if self._score_products is not None:
            self._score_products += scores.rmatmul(weighted)

    def totals(self) -> tuple[Floats, Floats, Floats]:
        """(k, d), (k,) and (k, k), once all is added. The last is empty unless it was asked for."""
        row_products, score_sums = self._row_products, self._score_sums
        for more_row_products, more_score_sums in (kernel.totals() for kernel in self._kernels):
            row_products += more_row_products
            score_sums += more_score_sums
        row_products -= score_sums[:, None] * self._affine.centre.offset
        of_scores = np.empty((0, 0)) if self._score_products is None else self._score_products
        return row_products, score_sums, of_scores
