"""The analysed rows as a matrix to multiply by, read a block of columns at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.sources.arrays import ArraySource
from eigenaxis.sources.base import Columnwise, merge
from eigenaxis.sources.blocks import Block, Stripe
from eigenaxis.sources.matrices import (
    EPS32,
    EPS64,
    FLOAT32,
    Floats,
    Matrix,
    beside,
    is_sparse,
    sparse_transpose,
    stack_rows,
    to_host,
)
from eigenaxis.stats.centring import Centre, Shift
from eigenaxis.stats.cross_products import CrossProducts
from eigenaxis.stats.products import column_squares, scale_rows, sparse_roundings, transposed_times
from eigenaxis.stats.projection import centre_for
from eigenaxis.stats.rank import Scaling

_FEWEST_BLOCK_COLUMNS, _MOST_BLOCK_COLUMNS = 1024, 4096
_BLOCK_BYTES = 16 << 20
# The rounding that a mean adds to each entry is divided by n, so a modest mean can stay in.
_UNCENTRED_SQUARES = 16.0


class Rows:
    """The centred, scaled rows Z, each times √(weight / n), so that ZᵀZ is the covariance."""

    def __init__(
        self, columns: Columnwise, scaling: Scaling, sparse: bool, is_careful: bool
    ) -> None:
        self.scaling, self._columns = scaling, columns
        self._dtype = dtype = scaling.scatter.arithmetic
        fitting = _BLOCK_BYTES // (columns.n_rows * dtype.itemsize)
        self._block_columns = min(max(fitting, _FEWEST_BLOCK_COLUMNS), _MOST_BLOCK_COLUMNS)
        scatter = scaling.scatter
        weights = np.ones(columns.n_rows) if columns.weights is None else columns.weights
        self._shares = weights / scatter.weight
        self._roots = np.sqrt(self._shares)
        means = scatter.centre.point * scaling.factors
        subtract = is_careful or not means @ means <= _UNCENTRED_SQUARES * scaling.total_variance
        centre = centre_for(scatter.centre, scaling.std, dtype, sparse, subtract)
        self._shifted = _Shifted(centre, scaling.factors, dtype)

    def gram(self) -> tuple[Floats, Floats]:
        """ZZᵀ, and the scale of the error in its diagonal."""
        sums = self._columns.reduce(_Products(self._shifted, None), self._block_columns)
        eps = EPS32 if self._dtype == FLOAT32 else EPS64
        gram, rounding = sums.products, eps * sums.rounded * self._shares
        # The blocks were only shifted to near the mean; this centres them exactly.
        means = gram @ self._shares
        means -= (means @ self._shares) / 2
        gram -= means
        gram -= means[:, None]
        gram *= self._roots
        gram *= self._roots[:, None]
        return gram, rounding

    def times_gram(self) -> tuple[Callable[[Floats], Floats], Floats]:
        """For sparse rows, a function that gives MZZᵀ, and the scale of its error in each row."""
        columns = stack_rows(self._columns.reduce(self._shifted.each, _MOST_BLOCK_COLUMNS))
        source = ArraySource(columns[self.scaling.varying])

        def apply(mixes: Floats) -> Floats:
            kernel = partial(_there_and_back, self._centring(mixes))
            images = np.ascontiguousarray(source.reduce(kernel, 4 * len(mixes)))
            centred: Floats = images - (images @ self._shares)[:, None]
            return centred * self._roots

        # Every product passes through the mean, which is taken out only at the end.
        squares = column_squares(source.values) @ self._shares
        roundings = sparse_roundings(max(source.values.shape))
        return apply, np.full(len(self._shares), EPS64 * squares * roundings)

    def gram_of_mixed(self, mixes: Floats) -> Floats:
        """(MZ)(MZ)ᵀ, from the rows of MZ."""
        kernel = _Products(self._shifted, self._centring(mixes))
        return self._columns.reduce(kernel, self._block_columns).products

    def mixed(self, mixes: Floats) -> Floats:
        """MZ."""
        kernel = _Mixed(self._shifted, self._centring(mixes))
        pieces = self._columns.reduce(kernel, 64)
        out = np.empty((len(mixes), len(self.scaling.factors)))
        return np.concatenate(pieces, axis=1, out=out)

    def _centring(self, mixes: Floats) -> Floats:
        """Coefficients on the shifted rows, as columns. They sum to zero, which centres."""
        weighted = mixes * self._roots
        centring: Floats = weighted - np.outer(weighted.sum(axis=1), self._shares)
        return np.ascontiguousarray(centring.T, self._dtype)


@dataclass(frozen=True)
class _Shifted:
    centre: Centre
    factors: Floats
    dtype: np.dtype[Any]

    def __call__(self, block: Block, coefficients: Floats | None) -> Matrix:
        """A block's columns as rows: shifted, mixed if there are coefficients, and scaled."""
        span = slice(block.rows[0], block.rows[-1] + 1)
        factors = self.factors[span]
        is_scaled = bool(np.count_nonzero(factors != 1))
        shift = Shift(self.centre.origin[span], self.dtype)
        values = shift(block, own=is_scaled and coefficients is None)
        if coefficients is not None:
            values = transposed_times(beside(values, coefficients), values)
        values = sparse_transpose(values).tocsr() if is_sparse(values) else values.T
        return scale_rows(values, factors, self.dtype) if is_scaled else values

    def each(self, blocks: Iterable[Block]) -> list[Matrix]:
        """A kernel, for sparse blocks."""
        return [self(block, None) for block in blocks]


def _there_and_back(coefficients: Floats, stripe: Stripe) -> Any:
    blocks = stripe.blocks(width=coefficients.shape[1])
    return merge(transposed_times(block.values @ coefficients, block.values) for block in blocks)


@dataclass(frozen=True)
class _Gram:
    products: Floats
    rounded: Floats
    """The diagonal, times the roundings that it may be off by."""

    def __add__(self, other: "_Gram") -> "_Gram":
        return _Gram(self.products + other.products, self.rounded + other.rounded)


@dataclass(frozen=True)
class _Products:
    shifted: _Shifted
    coefficients: Floats | None

    def __call__(self, blocks: Iterable[Block]) -> _Gram:
        products = CrossProducts()
        for block in blocks:
            products.add(self.shifted(block, self.coefficients))
        return _Gram(products.total(), products.diagonal() * products.roundings)


@dataclass(frozen=True)
class _Mixed:
    shifted: _Shifted
    coefficients: Floats

    def __call__(self, blocks: Iterable[Block]) -> list[Floats]:
        return [to_host(self.shifted(block, self.coefficients)).T for block in blocks]
