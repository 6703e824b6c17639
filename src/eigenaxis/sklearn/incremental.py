"""`IncrementalPCA`: batches are merged exactly, and solved only when a result is read."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

from sklearn import decomposition
from sklearn.exceptions import NotFittedError

from eigenaxis.analysis.incremental_state import Running, TooWideError
from eigenaxis.analysis.probabilistic_pca import discarded_variance
from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import FLOAT64
from eigenaxis.model import Model
from eigenaxis.options import TOLERANCES, FitOptions
from eigenaxis.sklearn.base import FittedAxes, count_rows, require_enough_weight, results
from eigenaxis.sklearn.inputs import Rows, take
from eigenaxis.sources.dataset import Dataset

_SOLVED = frozenset(
    {"components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"}
    | {"noise_variance_", "mean_", "var_", "scale_", "model_", "_originals"}
)


class NoAxesYetError(EigenaxisError, NotFittedError):  # type: ignore[misc]
    """The batches so far give no axes. It is an `AttributeError` too, so `hasattr` works."""


class IncrementalPCA(FittedAxes, decomposition.IncrementalPCA):  # type: ignore[misc]
    """PCA of batches, with the interface of `sklearn.decomposition.IncrementalPCA`.

    Batches of any size, in any order, give the result of one fit.

    Args:
        n_components: How many axes to keep; None for min(n_samples_seen_, n_features).
        whiten: Scale the scores to variance 1.
        standardize: Divide each centred column by its standard deviation, with divisor n − 1.
        approximate: Where neither the covariance nor the rows fit in memory, let `partial_fit`
            go on from the leading axes alone, rather than refuse. `model_.info.error_bound` then
            says how far off the variances can be.

    `copy` and `batch_size` are accepted, and change nothing. Beside scikit-learn's attributes
    there are `scale_` and `model_`, as for `PCA`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **decomposition.IncrementalPCA._parameter_constraints,
        "standardize": ["boolean"],
        "approximate": ["boolean"],
    }
    # So that a pipeline that routes weights to its other steps runs as it did.
    _auto_request_sample_weight = False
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
        running = None
        with suppress(TooWideError):
            running = rows.attempt(start.plus, dataset)
        model = rows.attempt(self._exact_model, running, dataset, self.n_components or most)
        solved = _results(model, most, dataset)
        rows.record_features()
        self.__dict__.update(solved)
        self._running = running
        self.n_components_ = model.n_components
        self.n_samples_seen_ = model.n_rows if running is None else running.n_rows
        self.batch_size_ = self.batch_size or 5 * dataset.n_columns
        return self

    def partial_fit(
        self, X: Any, y: Any = None, check_input: bool = True, sample_weight: Any = None
    ) -> Self:
        """Add a batch of any size. One that is refused leaves the estimator as it was."""
        rows = take(self, X, least_rows=0)
        dataset = rows.dataset(rows.weights(sample_weight))
        is_first = "_running" not in vars(self)
        running = self._start(dataset) if is_first else self._continued(rows)
        if getattr(self, "n_samples_seen_", 0) != running.n_rows:
            raise EigenaxisError(
                "n_samples_seen_ has been assigned to, but partial_fit goes on from its own record "
                "of the batches. To resume later, pickle the estimator. To make older rows count "
                "for less, give newer ones a larger sample_weight."
            )
        running = rows.attempt(running.plus, dataset)
        if is_first:
            rows.record_features()
        for name in _SOLVED.intersection(vars(self)):
            delattr(self, name)
        self._running = running
        self.n_samples_seen_ = running.n_rows
        self.n_components_ = running.n_axes or running.max_rank
        return self

    def _start(self, dataset: Dataset) -> Running:
        self._check_parameters()
        if (self.n_components or 0) > dataset.n_columns:
            raise EigenaxisError(
                f"n_components={self.n_components} invalid for n_features={dataset.n_columns}. "
                "Ask for fewer, or pass None to keep all."
            )
        options = self.n_components, self.standardize, self.approximate
        return Running(dataset.n_columns, *options, dataset.names)

    def _continued(self, rows: Rows) -> Running:
        rows.check_features()
        running = self._running
        if running is None:
            raise TooWideError(
                "The fitted rows and their covariance were both too large to remember, so no "
                "batch can be added. Fit all the rows at once, or start with approximate=True."
            )
        if (self.n_components, self.standardize) != (running.n_axes, running.standardize):
            raise EigenaxisError(
                f"The earlier batches had n_components={running.n_axes} and standardize="
                f"{running.standardize}. Set those again, or call fit to start afresh."
            )
        if self.approximate and not running.approximate:
            return replace(running, approximate=True)
        return running

    def _exact_model(self, running: Running | None, dataset: Dataset, count: int) -> Model:
        """From the covariance already measured, unless the rows would give more digits."""
        if running is not None and running.folded is not None:
            model, _ = running.model(count, ddof=1)
            is_precise = model.info.error_bound <= TOLERANCES[dataset.float_type].eigenvalue
            if is_precise and model.variances[-1] > 0:
                return model
        return decompose(dataset, FitOptions(count, self.standardize, ddof=1))

    def __getattr__(self, name: str) -> Any:
        known = self.__dict__
        running: Running | None = known.get("_running")
        if name not in _SOLVED or running is None:
            # Raises the usual error, or that of a property which failed.
            return object.__getattribute__(self, name)
        if name in ("mean_", "var_") and (seen := running.by_column) is not None:
            return known.setdefault(name, seen.centre.point if name == "mean_" else seen.variances)
        for solved, value in _solved(running).items():
            known.setdefault(solved, value)
        return known[name]


def _solved(running: Running) -> dict[str, Any]:
    most = running.max_rank
    try:
        if not most:
            raise EigenaxisError("Every batch was empty.")
        if running.by_column and running.by_column.count > 1:
            require_enough_weight(running.n_rows)
        model, dataset = running.model(running.n_axes or most, ddof=1)
    except EigenaxisError as error:
        raise NoAxesYetError(f"The batches so far give no axes. {error}") from None
    return _results(model, most, dataset)


def _results(model: Model, most: int, dataset: Dataset | None) -> dict[str, Any]:
    count, n_rows = model.n_components, model.n_rows or 0
    noise = discarded_variance(model, dataset) / (most - count) if count < most else 0.0
    return results(model, count, noise, FLOAT64) | {"var_": model.std**2 * (1 - 1 / n_rows)}
