"""A model's arithmetic on one block of rows: scores, reconstructions and residuals."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.sources.blocks import Block
from eigenaxis.sources.mapping import require_finite_result
from eigenaxis.sources.matrices import (
    BY_COLUMN,
    EPS32,
    EPS64,
    FLOAT32,
    FLOAT64,
    Floats,
    Matrix,
    as_floats,
    beside,
    cast,
    dtype_of,
    empty,
    is_on_device,
    is_sparse,
    namespace,
    stack_rows,
    to_host,
)
from eigenaxis.stats.centring import Centre, centred
from eigenaxis.stats.products import row_squares, subtract_row, times
from eigenaxis.stats.projection import Product, Projection

# ‖x‖² − ‖z‖² is trusted while it keeps this share of ‖x‖²; below that, cancellation shows.
_TRUSTED_RESIDUAL = {FLOAT32: 0.02, FLOAT64: 1e-3}
_JITTER_ULPS = 4
_NARROW = 8
# In standard deviations: no more than the rounding of a reconstruction.
_HARMLESS_OFFSET = 4 * EPS64


@dataclass(frozen=True, eq=False)
class Scorer:
    """Holds only arrays, so it travels to threads and workers as it is.

    With `allow_missing`, a row with a missing cell gives NaN; otherwise it is an error.
    """

    centre: Centre
    std: Floats
    scale: Floats
    components: Floats
    variances: Floats
    log1p: bool
    empty_columns: tuple[int, ...]
    allow_missing: bool
    resolution: Floats | float = 0.0

    @cached_property
    def _plain(self) -> Projection:
        matrix = (self.components / self.scale).T
        return Projection(self.centre, self.std, matrix, np.sqrt(self.variances))

    @cached_property
    def _whitening(self) -> Projection:
        has_variance = self.variances > 0
        factors = has_variance / np.sqrt(self.variances + ~has_variance)
        return Projection(self.centre, self.std, self._plain.matrix * factors, 1.0 * has_variance)

    @cached_property
    def _factors(self) -> Floats | None:
        return None if (self.scale == 1).all() else 1 / self.scale

    @cached_property
    def _weights(self) -> Floats | None:
        return None if self._factors is None else np.square(self._factors)

    @cached_property
    def _total_variance(self) -> Any:
        return np.square(self.std / self.scale).sum()

    @cached_property
    def _residual_share(self) -> float:
        return float(1 - self.variances.sum() / self._total_variance)

    @cached_property
    def _uncentred_growth(self) -> float:
        """How many times larger the terms of a squared length are if the mean stays in."""
        with np.errstate(over="ignore"):
            mean = np.square(self.centre.point / self.scale).sum()
        return float(1 + 2 * mean / self._total_variance)

    @cached_property
    def _jitter(self) -> Floats | None:
        """How far each constant column may stray by rounding; None if that could never show."""
        jitter: Floats = _JITTER_ULPS * self.resolution * (self.std == 0)
        left = max(self._residual_share, 0) * self._total_variance
        return jitter if jitter.max() > 1e-5 * left**0.5 else None

    @cached_property
    def _squares_fit_float32(self) -> bool:
        return bool(1e-10 < self.std[self.std > 0].min() <= self.std.max() < 1e10)

    @cached_property
    def _back(self) -> Floats:
        return self.components * self.scale

    @cached_property
    def _back_with_mean(self) -> dict[np.dtype[Any], Floats]:
        matrix = np.vstack([self._back, self.centre.point])
        return {FLOAT64: matrix, FLOAT32: matrix.astype(FLOAT32)}

    def scores(self, block: Block, out: Floats | None = None) -> Matrix:
        """(rows, k)."""
        return self._checked(block, self._plain(block, out))

    def whitened_scores(self, block: Block, out: Floats | None = None) -> Matrix:
        """(rows, k), of variance 1; 0 along an axis that has no variance."""
        return self._checked(block, self._whitening(block, out))

    def _checked(self, block: Block, scores: Matrix) -> Matrix:
        require_finite_result(block, scores[:, 0], self.allow_missing)
        return scores

    def reconstructions(self, block: Block, out: Floats | None = None) -> Matrix:
        """(rows, d), in the data's units."""
        return self._restored(self.scores(block), out)

    def from_scores(self, whitened: bool, block: Block, out: Floats | None = None) -> Matrix:
        """(rows, d), from a block whose values are scores."""
        values = block.values
        scores = cast(values, FLOAT64) if is_on_device(values) else as_floats(values)
        require_finite_result(block, scores, self.allow_missing)
        if whitened:
            scores = scores * beside(scores, np.sqrt(self.variances))
        is_single = np.min(block.precision) >= EPS32 and not is_on_device(values)
        return self._restored(cast(scores, FLOAT32) if is_single else scores, out)

    def _restored(self, scores: Matrix, out: Floats | None) -> Matrix:
        # A column of ones lets the same product add the mean.
        dtype = dtype_of(scores)
        count, width = scores.shape
        # Copying a few columns at a time is quicker where each lies together.
        is_narrow = width < _NARROW and isinstance(out, np.ndarray)
        padded = empty(BY_COLUMN if is_narrow else scores, (count, width + 1), dtype)
        padded[:, :width], padded[:, width] = scores, 1
        rows = times(padded, beside(scores, self._back_with_mean[dtype]), out)
        if self.empty_columns:
            rows[:, list(self.empty_columns)] = np.nan
        return namespace(rows).expm1(rows) if self.log1p else rows

    def analysed(self, block: Block) -> Matrix:
        """(rows, d): dense, centred, in float64 and the analysed units, until the next block."""
        return centred(block, self.centre, self._factors)

    def residuals(self, block: Block) -> Matrix:
        """(rows, d): what the axes leave of each row, dense, in float64 and the analysed units."""
        rows = self.analysed(block)
        axes = beside(rows, self.components)
        residuals = rows - times(times(rows, axes.T), axes)
        if self._jitter is not None:
            residuals *= abs(residuals) > beside(residuals, self._jitter)
        return residuals

    def scores_and_errors(self, block: Block) -> tuple[Matrix, Matrix]:
        """The scores, and each row's squared residual in the analysed units."""
        if not self._squares_fit_float32:
            block = replace(block, precision=EPS64)
        product = self._plain.for_block(block)
        if self._residual_share < 10 * _TRUSTED_RESIDUAL[product.dtype] * self._uncentred_growth:
            product = self._plain.for_block(block, centre_fully=True)
        shifted = product.shift(block)
        scores = self._checked(block, product.of_shifted(shifted))
        trusted = _TRUSTED_RESIDUAL[product.dtype]
        if self._residual_share < 10 * trusted and not is_sparse(shifted):
            errors = self._by_subtracting_rows(product, shifted, scores)
            lengths, trusted = errors + row_squares(scores), trusted**2
        else:
            lengths, pulls = self._lengths(product, shifted)
            errors = lengths - pulls - row_squares(scores)
        trusted = trusted if self._jitter is None else np.inf
        # Put this way round, it also doubts the NaN of a square that overflowed.
        doubtful = np.flatnonzero(~to_host(errors >= trusted * lengths))
        if len(doubtful):
            chosen = block if len(doubtful) == len(block.rows) else block.take(doubtful)
            exact = [row_squares(self.residuals(piece)) for piece in chosen.dense_pieces()]
            errors[beside(errors, doubtful)] = cast(stack_rows(exact), product.dtype)
        return scores, errors

    def _lengths(self, product: Product, shifted: Matrix) -> tuple[Matrix, Matrix]:
        """Two terms whose difference is each row's squared distance from the mean."""
        weights, offset = self._weights, product.centre.offset
        pulled = offset if weights is None else offset * weights
        lengths = row_squares(shifted, weights, product.dtype) + float(offset @ pulled)
        return lengths, shifted @ beside(shifted, 2 * pulled, product.dtype)

    def _by_subtracting_rows(self, product: Product, shifted: Matrix, scores: Matrix) -> Matrix:
        """Dearer than subtracting squared lengths, but cancels only half as many digits."""
        out = np.empty_like(shifted) if type(shifted) is np.ndarray else None
        gaps = times(scores, beside(scores, self._back, product.dtype), out)
        gaps -= shifted
        offset = product.centre.offset
        if (np.abs(offset) > _HARMLESS_OFFSET * self.std).any():
            subtract_row(gaps, beside(gaps, -offset, product.dtype), gaps)
        return row_squares(gaps, self._weights, product.dtype)

    def errors(self, block: Block) -> Matrix:
        """(rows,): the squared residuals."""
        return self.scores_and_errors(block)[1]
