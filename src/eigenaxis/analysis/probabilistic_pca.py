"""Probabilistic PCA (Tipping and Bishop, 1999): the kept components plus isotropic noise."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import EPS64, Floats
from eigenaxis.limits import fits_in_memory, memory_error
from eigenaxis.model import Model, scorer_of
from eigenaxis.scoring import Scorer
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.dataset import Dataset

# A smaller share of the total is lost in the rounding of the kept variances.
_TRUSTED_REMAINDER = {False: 1e-3, True: 1e-6}
# A row of the data itself may stray this many times the typical rounding.
_ROUNDING_ALLOWANCE = 8.0


def discarded_variance(model: Model, dataset: Dataset | None) -> float:
    """The variance that the kept components leave. Where that is tiny, the rows are read for it."""
    count = model.n_components
    if model.spectrum is not None:
        remainder = float(model.spectrum[count:].sum())
        if not remainder:
            return 0.0
    else:
        remainder = model.total_variance - float(model.variances.sum())
    if remainder > _TRUSTED_REMAINDER[model.info.arithmetic == "float64"] * model.total_variance:
        return remainder
    if dataset is None or model.n_rows is None:
        is_lost = remainder <= model.n_columns * EPS64 * model.total_variance
        return 0.0 if is_lost and model.spectrum is None else remainder
    squares = dataset.reduce(partial(_squared_residuals, scorer_of(model)), count) or 0.0
    remainder = squares / (model.n_rows - model.ddof)
    is_rounding = remainder <= np.square(model.preprocessing.resolution / model.scale).sum()
    return 0.0 if is_rounding and model.spectrum is None else remainder


def _squared_residuals(scorer: Scorer, block: Block) -> float:
    return float(scorer.errors(block) @ block.row_weights())


@dataclass(frozen=True, eq=False)
class ProbabilisticPCA:
    """In the analysed units, Σ = Qᵀ max(Λ − noise, 0) Q + noise · I, with orthonormal rows in Q."""

    scorer: Scorer
    noise: float
    precision: float
    """The relative spacing of the values that were fitted."""

    def rediagonalised(self) -> "ProbabilisticPCA":
        """The same Σ on orthonormal components, from components of any length at any angles."""
        root = np.sqrt(self._variances - self.noise)[:, None] * self.scorer.components
        _, sizes, components = np.linalg.svd(root, full_matrices=False)
        sizes[sizes <= len(sizes) * EPS64 * sizes[0]] = 0.0
        scorer = replace(self.scorer, components=components, variances=sizes**2 + self.noise)
        return replace(self, scorer=scorer)

    def covariance(self) -> Floats:
        """(d, d), in the data's units."""
        return self._matrix(self._variances, self.noise, self.scorer.preprocessing.scale)

    def inverse_covariance(self) -> Floats:
        """(d, d), in the data's units."""
        if self._rank < self._size:
            raise EigenaxisError("estimators.singular", rank=self._rank, size=self._size)
        elsewhere = 1 / self.noise if len(self._variances) < self._size else 0.0
        return self._matrix(1 / self._variances, elsewhere, 1 / self.scorer.preprocessing.scale)

    def log_densities(self, block: Block) -> Floats:
        """(rows,). A singular Gaussian has its density within its subspace, and −∞ outside."""
        if self._rank < self._size:
            return self._within_subspace(block)
        if len(self._variances) == self._size:
            return (
                self._log_normaliser
                - self.scorer.scores(block).row_squares(1 / self._variances) / 2
            )
        scores, errors = self.scorer.scores_and_errors(block)
        return (
            self._log_normaliser
            - (scores.row_squares(1 / self._variances) + errors / self.noise) / 2
        )

    def _within_subspace(self, block: Block) -> Floats:
        scorer = self._spanning
        scores, errors = scorer.scores_and_errors(replace(block, precision=EPS64))
        squares = scores.row_squares(1 / scorer.variances)
        fitted = scorer.preprocessing
        magnitudes = np.square(np.hypot(fitted.centre.point, fitted.std) / fitted.scale).sum()
        spacing = max(self.precision, float(np.max(block.precision)))
        # A distant row shows up the rounding of the components, as well as its own.
        tilt = (spacing**2 + self._size * EPS64**2) * scorer.variances.sum() * (1 + squares)
        allowed = _ROUNDING_ALLOWANCE**2 * (spacing**2 * magnitudes + tilt)
        return np.where(errors > allowed, -np.inf, self._log_normaliser - squares / 2)

    def _matrix(self, along_components: Floats, elsewhere: float, scale: Floats) -> Floats:
        if not fits_in_memory(size := 8 * self._size**2):
            work = Phrase("estimators.matrix_work", size=self._size)
            raise memory_error(size, work, Phrase("estimators.matrix_remedy"))
        components = self.scorer.components * scale
        matrix: Floats = (components.T * (along_components - elsewhere)) @ components
        matrix.flat[:: self._size + 1] += elsewhere * scale**2
        return matrix

    @property
    def _size(self) -> int:
        return len(self.scorer.preprocessing.scale)

    @cached_property
    def _variances(self) -> Floats:
        return np.maximum(self.scorer.variances, self.noise)

    @cached_property
    def _rank(self) -> int:
        return self._size if self.noise else int(np.count_nonzero(self._variances))

    @cached_property
    def _spanning(self) -> Scorer:
        scorer, rank = self.scorer, self._rank
        components, variances = scorer.components[:rank], scorer.variances[:rank]
        return replace(scorer, components=components, variances=variances)

    @cached_property
    def _log_normaliser(self) -> float:
        variances, scale = self._variances[: self._rank], self.scorer.preprocessing.scale
        logs = np.log(variances).sum() + self._rank * math.log(2 * math.pi)
        if self._rank == self._size:
            logs += 2 * np.log(scale).sum()
            logs += (self._size - len(variances)) * math.log(self.noise or 1.0)
        else:
            stretch = np.linalg.qr((self._spanning.components * scale).T, mode="r")
            logs += 2 * np.log(np.abs(np.diagonal(stretch))).sum()
        return float(-logs / 2)
