"""`IncrementalPCA`: batches are merged exactly, and solved only when a result is read."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

from sklearn import decomposition
from sklearn.exceptions import NotFittedError

from eigenaxis.analysis.incremental_state import IncrementalState, TooWideError
from eigenaxis.analysis.probabilistic_pca import discarded_variance
from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import FLOAT64
from eigenaxis.model import Model
from eigenaxis.options import TOLERANCES
from eigenaxis.sklearn.base import BasePCA, count_rows, require_enough_weight, results
from eigenaxis.sklearn.inputs import Rows, take
from eigenaxis.sources.dataset import Dataset

_SOLVED = frozenset(
    {"components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"}
    | {"noise_variance_", "mean_", "var_", "scale_", "model_", "_originals"}
)


class NoComponentsYetError(EigenaxisError, NotFittedError):  # type: ignore[misc]
    """The batches so far give no components. It is an `AttributeError` too, so `hasattr` works."""


class IncrementalPCA(BasePCA, decomposition.IncrementalPCA):  # type: ignore[misc]
    """PCA of batches, with the interface of `sklearn.decomposition.IncrementalPCA`.

    Batches of any size, in any order, give the result of one fit.

    Args:
        n_components: How many components to keep; None for min(n_samples_seen_, n_features).
        whiten: Scale the scores to variance 1.
        standardize: Divide each centred column by its standard deviation, with divisor n − 1.
        approximate: Where neither the covariance nor the rows fit in memory, let `partial_fit`
            go on from the leading components alone, rather than refuse.
            `model_.info.error_bound` then says how far off the variances can be.

    `copy` and `batch_size` are accepted, and change nothing. Beside scikit-learn's attributes
    there are `scale_` and `model_`, as for `PCA`.

    >>> pca = IncrementalPCA(1).partial_fit([[5, 3], [4, 4]]).partial_fit([[1, 1], [2, 0]])
    >>> pca.explained_variance_.round(10).tolist()
    [6.0]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **decomposition.IncrementalPCA._parameter_constraints,
        "standardize": ["boolean"],
        "approximate": ["boolean"],
    }
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"sample_weight": False}
    __metadata_request__partial_fit: ClassVar[dict[str, Any]] = {"sample_weight": False}

    def __init__(
        self,
        n_components: int | None = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
        standardize: bool = False,
        approximate: bool = False,
    ) -> None:
        super().__init__(n_components, whiten=whiten, copy=copy, batch_size=batch_size)
        self.standardize = standardize
        self.approximate = approximate

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Start afresh from these rows. A weight counts as that many repeats of its row."""
        rows = take(self, X)
        weights = rows.weights(sample_weight)
        dataset = rows.dataset(weights)
        start = self._start(dataset)
        most = min(count_rows(rows, weights), dataset.n_columns)
        state = None
        with suppress(TooWideError):
            state = rows.attempt(start.plus, dataset)
        model = rows.attempt(self._exact_model, state, dataset, self.n_components or most)
        solved = _results(model, most, dataset)
        rows.record_features()
        self.__dict__.update(solved)
        self._state = state
        self.n_components_ = model.n_components
        self.n_samples_seen_ = model.n_rows if state is None else state.n_rows
        self.batch_size_ = self.batch_size or 5 * dataset.n_columns
        return self

    def partial_fit(
        self, X: Any, y: Any = None, check_input: bool = True, sample_weight: Any = None
    ) -> Self:
        """Add a batch of any size. One that is refused leaves the estimator as it was."""
        rows = take(self, X, least_rows=0)
        dataset = rows.dataset(rows.weights(sample_weight))
        is_first = "_state" not in vars(self)
        state = self._start(dataset) if is_first else self._continued(rows)
        if getattr(self, "n_samples_seen_", 0) != state.n_rows:
            raise EigenaxisError("estimators.assigned_count")
        state = rows.attempt(state.plus, dataset)
        if is_first:
            rows.record_features()
        for name in _SOLVED.intersection(vars(self)):
            delattr(self, name)
        self._state = state
        self.n_samples_seen_ = state.n_rows
        self.n_components_ = state.options.count or state.max_rank
        return self

    def _start(self, dataset: Dataset) -> IncrementalState:
        self._check_parameters()
        if (self.n_components or 0) > dataset.n_columns:
            raise EigenaxisError(
                "estimators.more_than_features", count=self.n_components, limit=dataset.n_columns
            )
        options = self._options(self.n_components)
        return IncrementalState(dataset.n_columns, options, self.approximate, dataset.names)

    def _continued(self, rows: Rows) -> IncrementalState:
        rows.check_features()
        state = self._state
        if state is None:
            raise TooWideError("estimators.cannot_continue")
        options = state.options
        if (self.n_components, self.standardize) != (options.count, options.standardize):
            raise EigenaxisError(
                "estimators.other_options", count=options.count, standardize=options.standardize
            )
        if self.approximate and not state.approximate:
            return replace(state, approximate=True)
        return state

    def _exact_model(self, state: IncrementalState | None, dataset: Dataset, count: int) -> Model:
        """From the covariance already measured, unless the rows would give more digits."""
        if state is not None and state.folded is not None:
            model, _ = state.model(count)
            is_precise = model.info.error_bound <= TOLERANCES[dataset.float_type].eigenvalue
            if is_precise and model.variances[-1] > 0:
                return model
        return decompose(dataset, self._options(count))

    def __getattr__(self, name: str) -> Any:
        known = self.__dict__
        state: IncrementalState | None = known.get("_state")
        if name not in _SOLVED or state is None:
            # Raises the usual error, or that of a property which failed.
            return object.__getattribute__(self, name)
        if name in ("mean_", "var_") and (seen := state.by_column) is not None:
            return known.setdefault(name, seen.centre.point if name == "mean_" else seen.variances)
        for solved, value in _solved(state).items():
            known.setdefault(solved, value)
        return known[name]


def _solved(state: IncrementalState) -> dict[str, Any]:
    most = state.max_rank
    try:
        if not most:
            raise EigenaxisError("estimators.empty_batches")
        if state.by_column and state.by_column.count > 1:
            require_enough_weight(state.n_rows)
        model, dataset = state.model(state.options.count or most)
    except EigenaxisError as error:
        raise NoComponentsYetError("estimators.no_components_yet", cause=error) from None
    return _results(model, most, dataset)


def _results(model: Model, most: int, dataset: Dataset | None) -> dict[str, Any]:
    count, n_rows = model.n_components, model.n_rows or 0
    noise = discarded_variance(model, dataset) / (most - count) if count < most else 0.0
    return results(model, count, noise, FLOAT64) | {"var_": model.std**2 * (1 - 1 / n_rows)}
