"""A model's arithmetic on one block of rows: scores, reconstructions and residuals."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from eigenaxis.files import read
from eigenaxis.floats import EPS, EPS32, EPS64, FLOAT32, FLOAT64, Dtype, Floats
from eigenaxis.names import component_names, default_names
from eigenaxis.preprocessing import Preprocessing
from eigenaxis.sources.blocks import Block, Step
from eigenaxis.sources.checks import is_field
from eigenaxis.sources.dataset import Dataset, Schema
from eigenaxis.sources.mapping import map_rows
from eigenaxis.sources.opening import open_rows
from eigenaxis.sources.passes import RowFunction
from eigenaxis.stats.projection import Projection
from eigenaxis.storage import Affine, Centre, Dense, Matrix

# ‖x‖² − ‖z‖² is trusted while it keeps this share of ‖x‖²; below that, cancellation shows.
_TRUSTED_RESIDUAL = {FLOAT32: 0.02, FLOAT64: 1e-3}
_JITTER_ULPS = 4
# In standard deviations: no more than the rounding of a reconstruction.
_HARMLESS_OFFSET = 4 * EPS64


@dataclass(frozen=True, eq=False)
class Scorer:
    """It holds only arrays, so it travels to threads and workers as it is.

    Its methods on blocks expect rows that have been through `steps`, as `open` and `map` give them.
    """

    preprocessing: Preprocessing
    components: Floats
    variances: Floats
    schema: Schema
    allow_missing: bool = False
    """Whether a row with a missing cell gives NaN, and not an error."""
    filler: Step | None = None
    """Fills missing cells, where they are to be filled."""
    reading: Mapping[str, Any] | None = None
    """The options with which a path is read."""

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """What is done to each block of rows before it is scored."""
        steps = self.preprocessing.steps
        return steps if self.filler is None else (*steps, self.filler)

    def open(self, rows: Any) -> Dataset:
        """Any kind of rows, matched to the model's columns."""
        return open_rows(read_like(rows, self.reading), self.schema).with_steps(*self.steps)

    def map(self, rows: Any, function: RowFunction, out: Any = None) -> Any:
        """A function's result for each row, in the rows' own kind of container."""
        return map_rows(read_like(rows, self.reading), self.schema, function, self.steps, out)

    def score_function(self, whiten: bool) -> RowFunction:
        """`scores` or `whitened_scores`, as `map` takes them."""
        compute, names = self.whitened_scores if whiten else self.scores, self._component_names
        return RowFunction(compute, len(names), names, takes_out=True, is_linear=True)

    def reconstruct(self, rows: Any, out: Any = None) -> Any:
        """`reconstructions`, in the rows' own kind of container."""
        return map_rows(read_like(rows, self.reading), self.schema, self._reconstructing, (), out)

    def reconstruct_batches(self, rows: Any) -> Iterator[Any]:
        """The same, a batch at a time."""
        dataset = open_rows(read_like(rows, self.reading), self.schema)
        return dataset.map_batches(self._reconstructing)

    def rows_from_scores(self, scores: Any, whitened: bool) -> Any:
        """In the scores' own kind of container. A DataArray gives fields, if there is a grid."""
        (count, width), grid = self.components.shape, self.schema.grid
        compute, names = partial(self.from_scores, whitened), self._column_names
        function = RowFunction(compute, width, names, dense=True, takes_out=True)
        rows = map_rows(scores, Schema(count, self._component_names), function)
        if grid is None or not is_field(rows):
            return rows
        from eigenaxis.sources.fields import rows_as_maps

        return rows_as_maps(rows, grid)

    def scores(self, block: Block, out: Floats | None = None) -> Dense:
        """(rows, k)."""
        return self._checked(block, self._projection(block, out))

    def whitened_scores(self, block: Block, out: Floats | None = None) -> Dense:
        """(rows, k), of variance 1; 0 along a component that has no variance."""
        return self._checked(block, self._whitening(block, out))

    def projection(self, whiten: bool) -> Projection:
        """What `scores` or `whitened_scores` computes."""
        return self._whitening if whiten else self._projection

    def reconstructions(self, block: Block, out: Floats | None = None) -> Dense:
        """(rows, d), in the data's units, of rows as they were given, before any of `steps`."""
        prepared = block
        for step in self.steps:
            prepared = step(prepared)
        return self._restore(self.scores(prepared), out, block)

    def from_scores(self, whitened: bool, block: Block, out: Floats | None = None) -> Dense:
        """(rows, d), from a block whose values are scores."""
        zeros = np.zeros(len(self.variances))
        scores = block.values.centred(Centre(zeros, zeros), {})
        block.require_finite_result(scores.array, self.allow_missing)
        if whitened:
            scores = scores.scale_columns(np.sqrt(self.variances))
        is_single = np.min(block.precision) >= EPS32 and block.values.has_true_float32
        return self._restore(scores.astype(FLOAT32) if is_single else scores, out)

    def residuals(self, block: Block) -> Dense:
        """(rows, d): what the components leave of each row, in float64 and the analysed units."""
        rows = self.preprocessing.analysed(block)
        rows.array -= rows.matmul(self.components.T).matmul(self.components).array
        if self._jitter is not None:
            rows.array *= abs(rows.array) > rows.place(self._jitter).array
        return rows

    def errors(self, block: Block) -> Floats:
        """(rows,): the squared residuals, in the analysed units."""
        return self.scores_and_errors(block)[1]

    def scores_and_errors(self, block: Block) -> tuple[Dense, Floats]:
        """Both, by the cheapest of three ways that keeps each error's digits."""
        if not self._squares_fit_float32:
            block = replace(block, precision=EPS64)
        affine = self._projection.affine_for(block)
        if self._residual_share < 10 * _TRUSTED_RESIDUAL[affine.dtype] * self._uncentred_growth:
            affine = self._projection.affine_for(block, centre_fully=True)
        shifted = block.values.shifted(affine.shift, block.scratch)
        scores = self._checked(block, shifted.project(affine.after_shift, block.scratch))
        trusted, errors = _TRUSTED_RESIDUAL[affine.dtype], None
        if self._residual_share < 10 * trusted:
            # Dearer than subtracting squared lengths, but it cancels only half as many digits.
            offset = affine.centre.offset
            matters = (np.abs(offset) > _HARMLESS_OFFSET * self.preprocessing.std).any()
            errors = shifted.residual_squares(
                scores, self._back, offset if matters else None, self._squared_factors
            )
        if errors is None:
            lengths, correction = self._squared_lengths(affine, shifted)
            errors = lengths - correction - scores.row_squares()
        else:
            lengths, trusted = errors + scores.row_squares(), trusted**2
        trusted = trusted if self._jitter is None else np.inf
        # Put this way round, it also doubts the NaN of a square that overflowed.
        if (is_doubtful := ~(errors >= trusted * lengths)).any():
            pieces = block.where(is_doubtful).dense_pieces()
            errors[is_doubtful] = np.concatenate([self.residuals(p).row_squares() for p in pieces])
        return scores, errors

    def _squared_lengths(self, affine: Affine, shifted: Matrix) -> tuple[Floats, Floats]:
        """Two terms whose difference is each row's squared distance from the mean."""
        factors, offset = self._squared_factors, affine.centre.offset
        scaled = offset if factors is None else offset * factors
        lengths = shifted.row_squares(factors) + float(offset @ scaled)
        return lengths, shifted.matmul(2 * scaled[:, None]).to_host()[:, 0]

    def _checked(self, block: Block, scores: Dense) -> Dense:
        block.require_finite_result(scores.array[:, 0], self.allow_missing)
        return scores

    def _restore(self, scores: Dense, out: Floats | None, given: Block | None = None) -> Dense:
        rows = scores.project(self._back_affines[scores.dtype], {}, out)
        return self.preprocessing.undo_steps(rows, given)

    @cached_property
    def _component_names(self) -> tuple[str, ...]:
        return component_names(len(self.components))

    @property
    def _reconstructing(self) -> RowFunction:
        count, width = self.components.shape
        return RowFunction(self.reconstructions, width, None, takes_out=True, products=2 * count)

    @property
    def _column_names(self) -> tuple[str, ...]:
        return self.schema.names or default_names(self.schema.n_columns)

    @cached_property
    def _projection(self) -> Projection:
        fitted = self.preprocessing
        matrix = (self.components / fitted.scale).T
        return Projection(fitted.analysed_centre, fitted.std, matrix, np.sqrt(self.variances))

    @cached_property
    def _whitening(self) -> Projection:
        has_variance, plain = self.variances > 0, self._projection
        factors = has_variance / np.sqrt(self.variances + ~has_variance)
        return Projection(plain.centre, plain.std, plain.matrix * factors, 1.0 * has_variance)

    @cached_property
    def _back(self) -> Floats:
        return self.components * self.preprocessing.scale

    @cached_property
    def _back_affines(self) -> dict[Dtype, Affine]:
        zeros, mean = np.zeros(len(self.variances)), self.preprocessing.centre.point
        return {dtype: Affine(Centre(zeros, zeros), self._back, dtype, mean) for dtype in EPS}

    @cached_property
    def _squared_factors(self) -> Floats | None:
        factors = self.preprocessing.factors
        return None if factors is None else np.square(factors)

    @cached_property
    def _total_variance(self) -> Any:
        return np.square(self.preprocessing.std / self.preprocessing.scale).sum()

    @cached_property
    def _residual_share(self) -> float:
        return float(1 - self.variances.sum() / self._total_variance)

    @cached_property
    def _uncentred_growth(self) -> float:
        """How many times larger the terms of a squared length are if the mean stays in."""
        with np.errstate(over="ignore"):
            fitted = self.preprocessing
            mean = np.square(fitted.analysed_centre.point / fitted.scale).sum()
        return float(1 + 2 * mean / self._total_variance)

    @cached_property
    def _jitter(self) -> Floats | None:
        """How far each constant column may stray by rounding; None if that could never show."""
        jitter: Floats = (
            _JITTER_ULPS * self.preprocessing.resolution * (self.preprocessing.std == 0)
        )
        left = max(self._residual_share, 0) * self._total_variance
        return jitter if jitter.max() > 1e-5 * left**0.5 else None

    @cached_property
    def _squares_fit_float32(self) -> bool:
        std = self.preprocessing.std
        return bool(1e-10 < std[std > 0].min() <= std.max() < 1e10)


def read_like(rows: Any, reading: Mapping[str, Any] | None) -> Any:
    """Paths, opened with the fitted file's options. Any other rows as they are."""
    first = rows[0] if reading and isinstance(rows, list | tuple) and rows else rows
    if reading and isinstance(first, str | os.PathLike):
        return read(rows, strict=False, **reading)
    return rows
