"""The route for wide data: the n × n matrix of products between rows, built over column blocks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.limits import require_memory
from eigenaxis.solvers.dense import all_pairs, leading_pairs, singular_pairs, square_root
from eigenaxis.solvers.problem import (
    Request,
    Solution,
    eigenvalue_errors,
    is_pass_cheap,
    scaling_for,
    visible_spectrum,
)
from eigenaxis.sources.arrays import gathered
from eigenaxis.sources.base import Columnwise, Source
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.matrices import (
    EPS32,
    EPS64,
    FLOAT32,
    FLOAT64,
    Floats,
    Matrix,
    beside,
    is_sparse,
    to_host,
)
from eigenaxis.sources.threads import lapack
from eigenaxis.stats.centring import Centre, Shift
from eigenaxis.stats.cross_products import CrossProducts
from eigenaxis.stats.products import scale_rows, transposed_times
from eigenaxis.stats.projection import centre_for
from eigenaxis.stats.rank import Scaling
from eigenaxis.stats.scatter import COVARIANCE_COPIES, measure

_FEWEST_BLOCK_COLUMNS, _MOST_BLOCK_COLUMNS = 1024, 4096
_BLOCK_BYTES = 16 << 20
# The rounding that a mean adds to each entry is divided by n, so a modest mean can stay in.
_UNCENTRED_SQUARES = 16.0
_ORTHONORMAL_ENOUGH = 1e-11


def solve(source: Source, request: Request) -> Solution:
    """Data that cannot be read by columns where it lies is copied into memory first."""
    columns = source.columnwise()
    if columns is None:
        return replace(solve(gathered(source), request), passes=1)
    require_memory(
        COVARIANCE_COPIES * 8 * columns.n_rows**2,
        f"The Gram matrix of {columns.n_rows:,} rows",
        'Use solver="auto".',
    )
    passes = 0
    for dtype in dict.fromkeys([source.fast_type, FLOAT64]):
        scaling = scaling_for(measure(source, diagonal=True, dtype=dtype), request)
        rows = _Rows(columns, scaling, source.density is not None, is_careful=False)
        gram, rounding = rows.gram()
        passes += 2
        if (solution := _directly(rows, gram, rounding, request)) is not None:
            return replace(solution, passes=passes + 1)
    rows = _Rows(columns, scaling, source.density is not None, is_careful=True)
    return replace(_carefully(rows, gram, request), passes=passes + 2)


def _directly(rows: "_Rows", gram: Floats, rounding: Floats, request: Request) -> Solution | None:
    """From the Gram matrix's own eigenpairs, if their estimated error is within the tolerance."""
    scaling = rows.scaling
    values, mixes, is_whole, errors = leading_pairs(
        gram, request, scaling.total_variance, len(scaling.varying)
    )
    mixes = mixes[: scaling.most_axes]
    wanted = values[: len(mixes)]
    noise, error = eigenvalue_errors(values, mixes, rounding, errors)
    if error > request.tolerance.variance:
        return None
    values, is_clear = visible_spectrum(values, len(mixes), noise, scaling)
    if not is_clear and is_pass_cheap(len(gram), len(scaling.factors)):
        return None
    axes = rows.mixed(mixes / np.sqrt(wanted)[:, None])
    if error > _ORTHONORMAL_ENOUGH:
        axes = lapack(len(axes), lambda: _orthonormal(axes))
    if not scaling.all_have_variance(wanted, axes):
        return None
    return Solution(scaling, axes, values, is_whole and is_clear, error, passes=0)


def _orthonormal(axes: Floats) -> Floats:
    """Gram–Schmidt, in order, also removes what the large axes have leaked into the small."""
    products, identity = axes @ axes.T, np.eye(len(axes))
    excess = products - identity
    if np.abs(excess).max() <= _ORTHONORMAL_ENOUGH / 100:
        return axes
    if np.square(excess).sum() <= _ORTHONORMAL_ENOUGH / 10:
        # The inverse below, to first order.
        inverse = identity - np.tril(excess) + np.diag(excess.diagonal() / 2)
    else:
        inverse = np.linalg.inv(np.linalg.cholesky(products))
    result: Floats = inverse @ axes
    return result


def _carefully(rows: "_Rows", gram: Floats, request: Request) -> Solution:
    """Build the matrix again from rotated rows, whose products have errors of their own size."""
    scaling = rows.scaling
    rotation = all_pairs(gram).vectors
    root = square_root(rows.gram_of_mixed(rotation))
    estimates, mixes, *_ = singular_pairs(root, request.tolerance.variance)
    estimates = estimates[: scaling.most_axes]
    count = request.count_among(estimates, scaling.total_variance)
    count = len(estimates) if is_pass_cheap(len(gram), len(scaling.factors)) else count
    while True:
        factor = rows.mixed(mixes[:count] @ rotation)[:, scaling.varying]
        variances, axes, _, errors = singular_pairs(factor, request.tolerance.variance)
        axes = scaling.widen(axes)
        (real,) = scaling.has_variance(variances, axes).nonzero()
        # An axis of mere rounding may have taken the place of a real, smaller one.
        if len(real) == count or count == len(estimates):
            break
        count = len(estimates)
    wanted = real[: request.count_among(variances[real], scaling.total_variance)]
    error = float((np.asarray(errors)[wanted] / variances[wanted]).max(initial=0.0))
    spectrum = np.concatenate([variances[real], estimates[count : count + 1]])
    return Solution(scaling, axes[wanted], spectrum, count == len(estimates), error, passes=0)


class _Rows:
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
        gram = self._columns.reduce(_Products(self._shifted, None), self._block_columns)
        eps = EPS32 if self._dtype == FLOAT32 else EPS64
        rounding = eps * gram.diagonal() * self._shares
        # The blocks were only shifted to near the mean; this centres them exactly.
        means = gram @ self._shares
        means -= (means @ self._shares) / 2
        gram -= means
        gram -= means[:, None]
        gram *= self._roots
        gram *= self._roots[:, None]
        return gram, rounding

    def gram_of_mixed(self, mixes: Floats) -> Floats:
        """(MZ)(MZ)ᵀ, from the rows of MZ."""
        kernel = _Products(self._shifted, self._centring(mixes))
        return self._columns.reduce(kernel, self._block_columns)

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
        values = values.T.tocsr() if is_sparse(values) else values.T
        return scale_rows(values, factors, self.dtype) if is_scaled else values


@dataclass(frozen=True)
class _Products:
    shifted: _Shifted
    coefficients: Floats | None

    def __call__(self, blocks: Iterable[Block]) -> Floats:
        products = CrossProducts()
        for block in blocks:
            products.add(self.shifted(block, self.coefficients))
        return products.total()


@dataclass(frozen=True)
class _Mixed:
    shifted: _Shifted
    coefficients: Floats

    def __call__(self, blocks: Iterable[Block]) -> list[Floats]:
        return [to_host(self.shifted(block, self.coefficients)).T for block in blocks]
