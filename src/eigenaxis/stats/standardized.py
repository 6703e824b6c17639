"""The matrix that is decomposed: the rows centred, scaled and weighted. It is never formed."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import EPS, FLOAT32, FLOAT64, Dtype, Floats
from eigenaxis.limits import fits_in_memory, memory_error
from eigenaxis.options import FitOptions, require_count_within
from eigenaxis.sources.arrays import gather
from eigenaxis.sources.blocks import DataError, Stripe, drop_incomplete_rows
from eigenaxis.sources.dataset import ColumnReader, Dataset
from eigenaxis.stats.row_products import RowProducts
from eigenaxis.stats.scaling import ERROR_MARGIN, REPEATED_TERM_BIAS, Estimate, Scaling
from eigenaxis.stats.scatter import (
    COVARIANCE_COPIES,
    NeedsFloat64Error,
    Scatter,
    measure,
    range_error,
)
from eigenaxis.storage import Affine, Centre
from eigenaxis.storage.sparse import roundings_in_sum
from eigenaxis.storage.sums import SMALLEST_SQUARE, ScoreSums

# Rounding in a product with the covariance grows only with the first power of mean / spread, so
# up to these ratios the rows need no shifting.
_UNCENTRED_RATIO = {FLOAT32: 10.0, FLOAT64: 1024.0}
MIN_KRYLOV_PASSES = 4


@dataclass
class _PassCount:
    """Shared by the views of one matrix."""

    passes: int = 0
    is_on_copy: bool = False


class Standardized:
    """Z = √(w/n) (X − mean) / scale, so that ZᵀZ is the covariance, with divisor n.

    Each method makes the passes over the rows that it needs. Constant columns are left out, so
    vectors have an entry for each of `scaling.varying`.

    Attributes:
        dataset: None if only the scatter is known.
        arithmetic: The dtype of the products. Their sums are always in float64.
        column_means: Set by the first pass, where the rows are not centred on them.
    """

    column_means: Floats | None = None

    def __init__(
        self, rows: Dataset | Scatter, options: FitOptions, arithmetic: Dtype | None = None
    ) -> None:
        self.dataset = rows if isinstance(rows, Dataset) else None
        self.arithmetic = arithmetic or (
            FLOAT64 if self.dataset is None else self.dataset.fast_type
        )
        self._options, self._count = options, _PassCount()
        self._is_int16 = False
        self._reader: ColumnReader | None = None
        self._scaling = self._scale(rows) if isinstance(rows, Scatter) else None

    @property
    def passes(self) -> int:
        """How many times the caller's data has been read."""
        return self._count.passes

    @property
    def arithmetic_name(self) -> str:
        """As `Info` gives it."""
        return "int16" if self._is_int16 else self.arithmetic.type.__name__

    @property
    def rereadable(self) -> bool:
        """Whether there are rows to go back to."""
        return self.dataset is not None and self.dataset.rereadable

    @property
    def scaling(self) -> Scaling:
        """The columns' means and scales."""
        if self._scaling is None:
            self._scaling = self._scale(measure(self._read(), True, self.arithmetic))
        return self._scaling

    def expect_passes(self) -> None:
        """Have a file decoded only once, however many passes follow."""
        if self.dataset is not None and self.dataset.is_decoded:
            from eigenaxis.sources.spilled import spilled

            self.dataset = spilled(self.dataset)

    def more_precise(self) -> "Standardized":
        """The same matrix, with products in float64."""
        assert self.dataset is not None
        precise = Standardized(self.dataset, self._options, FLOAT64)
        precise._count = self._count
        return precise

    def as_correlation(self) -> "Standardized":
        """The same rows with each column scaled to variance 1, so no unit can drown another."""
        scaling = Scaling.of(self.scaling.scatter, True).times(self.scaling.std > 0)
        return self._view(self.dataset, scaling, self._count)

    def sampled(self, step: int) -> "Standardized | None":
        """Every so many rows, centred and scaled as all are, if reading only those saves time."""
        sample = None if self.dataset is None else self.dataset.every(step)
        return None if sample is None else self._view(sample, self.scaling, _PassCount())

    def covariance(self) -> Estimate:
        """ZᵀZ, from one pass."""
        if self._scaling is None or self._scaling.scatter.sums.ndim == 1:
            self._require_dense_for_float32()
            self._scaling = self._scale(measure(self._read(), False, self.arithmetic))
        scaling, scatter = self._scaling, self._scaling.scatter
        self._is_int16 = scatter.noise is not None
        noise = scatter.noise
        if noise is not None:
            noise = scaling.narrow(noise * scaling.factors**2 / scatter.weight)
        return Estimate(
            scaling.covariance(), scaling.narrow(scaling.rounding()), noise, scatter.count
        )

    def gram(self) -> Estimate:
        """ZZᵀ, from a pass for the scaling and one by columns."""
        self._require_dense_for_float32()
        gram = self.row_products().gram()
        self._is_int16 = gram.noise is not None
        return gram

    def _require_dense_for_float32(self) -> None:
        """SciPy's sparse cross products add thousands of terms one by one."""
        if self.arithmetic == FLOAT32 and self.dataset and self.dataset.density is not None:
            raise NeedsFloat64Error("fit.needs_float64")

    def row_products(self, centre_fully: bool = False) -> RowProducts:
        """Combinations of the rows of Z. Data that cannot be read by columns is copied first."""
        assert self.dataset is not None
        if (reader := self._reader or self.dataset.by_columns()) is None:
            self.dataset = gather(self._read())
            self._count.is_on_copy = True
            return self.row_products(centre_fully)
        self._reader = reader
        if not fits_in_memory(size := COVARIANCE_COPIES * 8 * reader.n_rows**2):
            work = Phrase("fit.gram_work", count=reader.n_rows)
            raise memory_error(size, work, Phrase("fit.gram_remedy"))
        return RowProducts(reader, self.scaling, self.arithmetic, centre_fully, self._read)

    def normal_product(self, vectors: Floats, centre_fully: bool = False) -> Floats:
        """V ZᵀZ over the total variance, for vectors in the rows of V, from one pass.

        `centre_fully` subtracts the mean even where that matters only to the smallest eigenvalues.
        """
        return self._multiply(vectors, centre_fully, False)[0]

    def score_covariance(self, vectors: Floats) -> tuple[Floats, Floats]:
        """V ZᵀZ, and V ZᵀZ Vᵀ from the scores themselves, whose rounding is relative to each."""
        images, of_scores = self._multiply(vectors, True, True)
        return images * self.scaling.total_variance, of_scores * self.scaling.total_variance

    def product_errors(self, eigenvalues: Floats, vectors: Floats) -> Floats:
        """Bounds on the error that rounding in `normal_product` gives these eigenvalues."""
        scaling, dataset = self.scaling, self.dataset
        assert dataset is not None
        mean = np.abs(scaling.scatter.centre.point)
        is_sparse = dataset.density is not None
        # What is left of the mean in the rows as they are multiplied.
        left_in = np.minimum(mean, scaling.std * is_sparse) if self._is_far_from_zero else mean
        sizes = ((scaling.std + left_in) * scaling.factors)[scaling.varying]
        terms = np.sqrt(np.square(vectors) @ np.square(sizes))
        roundings = (
            roundings_in_sum(max(scaling.scatter.count, len(sizes)), self.arithmetic)
            if is_sparse
            else 1.0
        )
        errors: Floats = (
            ERROR_MARGIN * EPS[self.arithmetic] * roundings * terms * np.sqrt(eigenvalues)
        )
        errors += REPEATED_TERM_BIAS * EPS[self.arithmetic] * eigenvalues
        if self._options.standardize or self._options.is_pareto:  # The scales were rounded too.
            errors += (
                REPEATED_TERM_BIAS
                * eigenvalues
                * (np.square(vectors) @ scaling.narrow(scaling.rounding()))
            )
        return errors

    @property
    def _is_far_from_zero(self) -> bool:
        scaling = self.scaling
        is_far = (
            np.abs(scaling.scatter.centre.point) > _UNCENTRED_RATIO[self.arithmetic] * scaling.std
        )
        return bool(is_far[scaling.varying].any())

    def _multiply(
        self, vectors: Floats, centre_fully: bool, with_scores: bool
    ) -> tuple[Floats, Floats]:
        scaling, weight = self.scaling, self.scaling.scatter.weight
        # Dividing by the total spread keeps the products in range whatever the units.
        factors = scaling.factors / scaling.total_variance**0.5
        matrix = (scaling.widen(vectors) * factors).T
        centre_fully = centre_fully or self._is_far_from_zero
        of_stripe = _ScoreProducts(
            scaling.scatter.centre, scaling.std, matrix, self.arithmetic, centre_fully, with_scores
        )
        passes = 1 if with_scores else MIN_KRYLOV_PASSES
        sums = self._read().reduce_stripes(of_stripe, min(4 * len(vectors), 1024), passes)
        if sums is None or not np.isfinite(sums.score_sums).all():
            raise EigenaxisError("fit.changed")
        images = scaling.narrow(sums.row_products * (factors / weight))
        if not with_scores:
            return images, sums.score_products
        # About the scores' own mean, or the rounding of the data's mean would pass for variance.
        means = sums.score_sums / weight * scaling.scatter.is_centred
        return images, sums.score_products / weight - np.outer(means, means)

    @property
    def _names(self) -> tuple[str, ...] | None:
        return None if self.dataset is None else self.dataset.names

    def _read(self) -> Dataset:
        assert self.dataset is not None
        self._count.passes += not self._count.is_on_copy
        return self.dataset

    def _view(self, dataset: Dataset | None, scaling: Scaling, count: _PassCount) -> "Standardized":
        view = copy.copy(self)
        view.dataset, view._scaling, view._count = dataset, scaling, count
        return view

    def _scale(self, scatter: Scatter | None) -> Scaling:
        """The scaling, once a pass has shown that there is something to analyse."""
        options = self._options
        if scatter is None or scatter.count <= options.center:
            raise EigenaxisError("fit.no_rows" if scatter is None else "fit.one_row")
        if self.dataset is not None and self.dataset.steps and not scatter.dropped:
            # Looking for incomplete rows again would keep later passes from their fused kernels.
            self.dataset = self.dataset.without_step(drop_incomplete_rows)
        if options.weight_type == "reliability":
            scatter = replace(scatter, is_reliability=True)
        if not options.center:
            self.column_means, scatter = scatter.centre.point, scatter.about_zero()
            self._refuse(range_error(scatter, self.arithmetic))
        scaling = Scaling.of(scatter, options.standardize)
        if options.scale is not None or options.column_weights is not None:
            scaling = self._rescaled(scaling)
        if not len(scaling.varying):
            raise EigenaxisError("fit.all_constant")
        n_rows = max(scatter.count, scatter.n_rows or 0)
        require_count_within(options.count, n_rows, len(scaling.std))
        return scaling

    @np.errstate(all="ignore")
    def _rescaled(self, scaling: Scaling) -> Scaling:
        """Divided by `scale`, and times `column_weights`."""
        options, least = self._options, SMALLEST_SQUARE[self.arithmetic]
        divisors = np.sqrt(scaling.std) if options.is_pareto else options.scale
        multipliers = 1.0 * (scaling.std > 0)
        if options.column_weights is not None:
            multipliers *= options.column_weights
        if divisors is not None:
            if (is_bad := (multipliers > 0) & ~(divisors > 0)).any():
                error = DataError("preprocessing.no_divisor", column=int(is_bad.argmax()))
                raise error.located(self._names)
            multipliers /= np.where(multipliers > 0, divisors, 1.0)
        scaling = scaling.times(multipliers)
        squares = np.square([scaling.spreads, scaling.narrow(scaling.factors)])
        if len(beyond := np.nonzero(~((least < squares) & (squares < 1 / least)))[1]):
            column = int(scaling.varying[beyond[0]])
            self._refuse(DataError("preprocessing.scaled_out_of_range", column=column))
        return scaling

    def _refuse(self, out_of_range: DataError | None) -> None:
        """What is out of float32's range may yet be within float64's."""
        if out_of_range is not None and self.arithmetic == FLOAT32:
            raise NeedsFloat64Error("fit.needs_float64")
        if out_of_range is not None:
            raise out_of_range.located(self._names)


@dataclass(frozen=True)
class _ScoreTotals:
    """Over the rows: the scores times the centred row, the scores, and their products."""

    row_products: Floats
    score_sums: Floats
    score_products: Floats

    def __add__(self, other: "_ScoreTotals") -> "_ScoreTotals":
        return _ScoreTotals(*map(np.add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class _ScoreProducts:
    centre: Centre
    std: Floats
    matrix: Floats
    dtype: Dtype
    centre_fully: bool
    with_scores: bool

    def __call__(self, stripe: Stripe) -> _ScoreTotals | None:
        sums = None
        for block in stripe.blocks(self.matrix.shape[1], is_fused=not self.with_scores):
            if sums is None:
                columns = self.centre_fully and block.values.columns_to_shift(
                    self.centre.point, self.std
                )
                centre = self.centre.for_shifting(self.dtype, columns)
                sums = ScoreSums(Affine(centre, self.matrix, self.dtype), self.with_scores)
            sums.add(block.values, block.weights, block.scratch)
        return None if sums is None else _ScoreTotals(*sums.totals())
