"""Running sums over blocks of rows, about one origin."""

from typing import Any

import numpy as np

from eigenaxis.floats import EPS, FLOAT32, FLOAT64, Dtype, Floats
from eigenaxis.storage.base import Matrix, Scratch, Shift
from eigenaxis.storage.dense import Dense

# Smaller squares have lost digits to underflow, or soon will in the products that follow.
SMALLEST_SQUARE = {FLOAT32: 1e-28, FLOAT64: 1e-280}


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


class RunningSums:
    """Σw, Σw(x − origin), and Σw(x − origin)(x − origin)ᵀ or only its diagonal, in float64.

    `remainder` is a second, small part of the origin, for columns whose spread is no more than
    the spacing of floats near their mean.
    """

    def __init__(
        self, origin: Floats, dtype: Dtype, diagonal: bool, remainder: Floats | None = None
    ) -> None:
        self.shift, self.diagonal = Shift(origin, dtype), diagonal
        self.remainder = None if remainder is None else Shift(remainder, dtype)
        self.sums, self._squares = np.zeros(len(origin)), np.zeros(len(origin))
        self.varies = np.zeros(len(origin), bool)
        """True in some columns that differ from the origin, and in all whose squares underflow."""
        self._products = Total()
        self._may_underflow: bool | None = None

    def needs_copy(self, weights: Floats | None) -> bool:
        """Whether `add` will write to the rows that it is given."""
        return weights is not None or self.remainder is not None

    def add(self, shifted: Matrix, weights: Floats | None, scratch: Scratch) -> None:
        """Add rows that have been shifted to the origin."""
        if self.remainder is not None:
            shifted = shifted.shifted(self.remainder, scratch, own=True)
        self.sums += shifted.column_sums(weights)
        if weights is not None:
            shifted = shifted.scale_rows(np.sqrt(weights))
        if self.diagonal:
            self._squares += shifted.column_squares()
        else:
            shifted.add_cross_products(self._products)
        if self._may_underflow is None:
            least = SMALLEST_SQUARE[self.shift.dtype] * shifted.shape[0]
            self._may_underflow = bool(self.squares().min() < least)
        if self._may_underflow:
            # Under irregular weights, only a column of zeros sums to zero.
            self.varies |= shifted.column_sums(2 + np.sin(np.arange(shifted.shape[0]))) != 0

    def products(self) -> Floats:
        """(d, d), or (d,) for the diagonal alone."""
        return self._squares if self.diagonal else self._products.to_host()

    def squares(self) -> Floats:
        """(d,): the diagonal of the products."""
        return self._squares if self.diagonal else self.products().diagonal()

    def rounding(self) -> Floats:
        """(d,): the scale of the error in `squares`."""
        return self.squares() * (EPS[self.shift.dtype] * self._products.roundings)
