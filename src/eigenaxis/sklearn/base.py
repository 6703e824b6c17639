"""What the estimators do once they are fitted."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from eigenaxis.analysis.probabilistic_pca import ProbabilisticPCA
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.model import Model, scorer_of
from eigenaxis.options import ComponentCount, FitOptions, SolverName
from eigenaxis.preprocessing import Preprocessing
from eigenaxis.scoring import Scorer
from eigenaxis.sklearn.exporting import ConvertsToOnnx
from eigenaxis.sklearn.inputs import Rows, float_type, home_of, on_host, placed, take
from eigenaxis.solvers.choice import FEW_COLUMNS
from eigenaxis.sources.dataset import Dataset, Schema
from eigenaxis.sources.passes import RowFunction
from eigenaxis.storage import Centre

# Stands in for a variance that is not known, and makes the scorer take its most careful way.
_UNKNOWN_VARIANCE = 1e-200
_PLAIN_TYPES = frozenset({bool, int, float, str, type(None)})
_MAX_ACCEPTED = 4096
_CHEAP_DIRECT_PRODUCTS = 1e9
_accepted: set[tuple[Any, ...] | None] = set()


class FittedAttributes:
    """The attributes that programs may change, as they were fitted.

    Until one is changed, the model does the arithmetic, with more digits than `mean_` holds.
    """

    def __init__(
        self, model: Model, count: int, dtype: np.dtype[Any], only: list[str] | None = None
    ) -> None:
        self.model, self.count = model, count
        arrays = {
            "components_": model.components[:count].astype(dtype, copy=False),
            "explained_variance_": model.variances[:count].astype(dtype, copy=False),
            "mean_": model.mean.astype(dtype, copy=False),
            "scale_": model.scale.astype(dtype, copy=False),
        }
        self.arrays = arrays if only is None else {name: arrays[name] for name in only}

    def changed_in(self, estimator: Any) -> list[str]:
        """Which of them have been assigned to, or written into."""
        return [
            name
            for name, original in self.arrays.items()
            if not _is_same(getattr(estimator, name, None), original)
        ]


def _is_same(current: Any, original: Floats) -> bool:
    current = current if type(current) is np.ndarray else np.asarray(on_host(current))
    if current.shape != original.shape:
        return False
    if original.size < 1 << 12 and current.dtype == original.dtype:
        return bool(current.tobytes() == original.tobytes())
    return bool((current == original).all())


def results(
    model: Model, count: int, noise: float, dtype: np.dtype[Any], like: Any = None
) -> dict[str, Any]:
    """The fitted attributes that both estimators have, for the model's first `count` components."""
    originals = FittedAttributes(model, count, dtype)
    variances = model.variances[:count]
    arrays = originals.arrays | {
        "explained_variance_ratio_": variances / model.total_variance,
        "singular_values_": np.sqrt(variances * ((model.n_rows or 0) - 1)),
    }
    return {name: placed(array.astype(dtype), like) for name, array in arrays.items()} | {
        "noise_variance_": dtype.type(noise) if like is None else noise,
        "model_": model,
        "_originals": originals,
    }


class BaseProjection(ConvertsToOnnx, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Every method follows the public attributes as they stand, since programs change them."""

    # So that a pipeline that routes weights to its other steps runs as it did.
    _auto_request_sample_weight = False

    def transform(self, X: Any) -> Any:
        """The scores, (n_samples, n_components)."""
        return self._scores(self._new_rows(X, "transform"))

    def inverse_transform(self, X: Any) -> Any:
        """The rows, (n_samples, n_features), that have these scores and no residual."""
        self._require_fitted(X, "inverse_transform")
        scorer = self._scorer(needs_variances=self.whiten)
        compute = partial(scorer.from_scores, self.whiten)
        function = RowFunction(compute, scorer.schema.n_columns, None, True, takes_out=True)
        scores, dtype = take(self, X), float_type(self.components_)
        return scores.map(function, len(self.components_), dtype)

    def _check_parameters(self) -> None:
        """Checking takes as long as a small fit, so plain values that passed once are let by."""
        values = [getattr(self, name, None) for name in self._parameter_constraints]
        types = tuple(map(type, values))
        key = (type(self), types, *values) if _PLAIN_TYPES.issuperset(types) else None
        if key in _accepted or get_config()["skip_parameter_validation"]:
            return
        self._validate_params()
        if key is not None and len(_accepted) < _MAX_ACCEPTED:
            _accepted.add(key)

    def _require_fitted(self, X: Any = None, method: str | None = None) -> None:
        if "components_" not in vars(self):
            check_is_fitted(self)
            self.components_  # noqa: B018  (solves, if that was put off, or says why it cannot)
        if method is None or type(self.components_) is np.ndarray:
            return
        if get_config()["array_api_dispatch"] and home_of(X) != home_of(self.components_):
            raise EigenaxisError(
                "estimators.other_device", method=f"{type(self).__name__}.{method}"
            )

    def _new_rows(self, X: Any, method: str) -> Rows:
        self._require_fitted(X, method)
        rows = take(self, X)
        rows.check_features()
        return rows

    def _scores(self, rows: Rows) -> Any:
        scorer = self._scorer(needs_variances=self.whiten)
        compute = scorer.whitened_scores if self.whiten else scorer.scores
        function = RowFunction(compute, len(scorer.components), None, takes_out=True)
        scores = rows.map(function, scorer.schema.n_columns, float_type(self.components_))
        return scores if self.components_.shape[0] else scores[:, :0]

    def _scorer(self, needs_variances: bool) -> Scorer:
        originals: FittedAttributes | None = getattr(self, "_originals", None)
        if originals is None:
            return self._assigned_scorer(needs_variances)
        changed, fitted = originals.changed_in(self), scorer_of(originals.model)
        if not changed and originals.count:
            return fitted
        scorer = self._assigned_scorer(needs_variances)
        if scorer.schema.n_columns != fitted.schema.n_columns:
            return scorer
        own, known = scorer.preprocessing, fitted.preprocessing
        centre = own.centre if "mean_" in changed else known.centre
        return replace(scorer, preprocessing=replace(own, std=known.std, centre=centre))

    def _assigned_scorer(self, needs_variances: bool) -> Scorer:
        """From the attributes alone, as when a program has loaded them from a file."""
        components = self._floats("components_", None)
        count, width = components.shape
        variances = self._floats("explained_variance_", ())
        if needs_variances and variances.shape != (count,):
            raise EigenaxisError("estimators.unequal_attributes", count=count, size=variances.size)
        if not count:
            # A component with no variance of its own changes no density, and the scorer needs one.
            components, variances = np.eye(1, width), np.zeros(1)
        elif variances.size < count:
            variances = np.full(count, _UNKNOWN_VARIANCE)
        mean = np.broadcast_to(self._floats("mean_", 0.0).squeeze(), width)
        scale = np.broadcast_to(self._floats("scale_", 1.0), width)
        zeros = np.zeros(width)
        assigned = Preprocessing(Centre(mean, zeros), scale, np.ones(width), zeros)
        return Scorer(assigned, components, variances[: len(components)], Schema(width))

    def _floats(self, name: str, default: Any) -> Floats:
        value = getattr(self, name, None)
        return np.asarray(default if value is None else on_host(value), dtype=FLOAT64)


class BasePCA(BaseProjection):
    """With the Gaussian model that centred components imply."""

    def get_covariance(self) -> Any:
        """The covariance, (n_features, n_features), of the kept components plus equal noise."""
        return self._like_components(self._gaussian().covariance())

    def get_precision(self) -> Any:
        """The inverse of `get_covariance`."""
        return self._like_components(self._gaussian().inverse_covariance())

    def _options(self, n_components: ComponentCount, solver: SolverName = "auto") -> FitOptions:
        """scikit-learn's variances have the divisor n − 1."""
        return FitOptions(n_components, self.standardize, ddof=1, solver=solver)

    def _gaussian(self) -> ProbabilisticPCA:
        self._require_fitted()
        scorer = self._scorer(needs_variances=True)
        precision = float(np.finfo(float_type(self.components_)).eps)
        gaussian = ProbabilisticPCA(scorer, float(self.noise_variance_), precision)
        is_as_fitted = hasattr(self, "model_") and scorer is scorer_of(self.model_)
        return gaussian if is_as_fitted else gaussian.rediagonalised()

    def _like_components(self, matrix: Floats) -> Any:
        return placed(matrix.astype(float_type(self.components_), copy=False), self.components_)


def last_digit_solver(dataset: Dataset) -> SolverName:
    """Iterating stops once it is accurate enough, so do without it where that costs little."""
    shorter, longer = sorted((dataset.n_rows or 0, dataset.n_columns))
    if dataset.n_columns <= FEW_COLUMNS or shorter**2 * longer > _CHEAP_DIRECT_PRODUCTS:
        return "auto"
    return "covariance" if shorter == dataset.n_columns else "gram"


def count_rows(rows: Rows, weights: Floats | None) -> int:
    """How many rows there are to fit, counting a weight as that many repeats."""
    count = rows.shape[0] if weights is None else int(np.count_nonzero(weights))
    if count == 0:
        raise EigenaxisError("estimators.no_weight")
    if count == 1:
        raise EigenaxisError("estimators.one_sample")
    if weights is None:
        return count
    require_enough_weight(total := float(weights.sum()))
    return max(count, int(total))


def require_enough_weight(total: float) -> None:
    """Weights scaled to sum to 1 may round to just over it, and leave a divisor of noise."""
    if total < 1 + 1e-5:
        raise EigenaxisError("estimators.little_weight", total=total)
