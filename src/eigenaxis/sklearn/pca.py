"""`PCA`: scikit-learn's names and meanings, on `eigenaxis.fit`."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import decomposition

from eigenaxis.analysis.n_components.rules import minka_rank
from eigenaxis.analysis.probabilistic_pca import discarded_variance
from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError
from eigenaxis.model import Model
from eigenaxis.sklearn.base import BasePCA, count_rows, last_digit_solver, results
from eigenaxis.sklearn.inputs import Rows, float_type, on_host, take
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.passes import RowFunction
from eigenaxis.sources.progress import Progress
from eigenaxis.storage.sparse import is_scipy_sparse

# scikit-learn keeps components until a share is exceeded, where `fit` stops once it is reached.
_JUST_OVER = 1 + 4e-12
# These give components to the last digits, and programs compare them that closely.
_LAST_DIGIT_SOLVERS = ("full", "covariance_eigh", "arpack")


class PCA(BasePCA, decomposition.PCA):  # type: ignore[misc]
    """Principal component analysis, with the interface of `sklearn.decomposition.PCA`.

    Args:
        n_components: How many components to keep: a count, a share of the variance in (0, 1) to
            exceed, "mle" for Minka's rule, or None for min(n_samples, n_features).
        whiten: Scale the scores to variance 1.
        standardize: Divide each centred column by its standard deviation, with divisor n − 1.

    `copy`, `svd_solver`, `tol`, `iterated_power`, `n_oversamples`, `power_iteration_normalizer`
    and `random_state` are accepted. The answer is exact regardless, and `X` is never written to.

    Beside scikit-learn's attributes there are `scale_`, what each centred column is divided by,
    and `model_`, the `eigenaxis.Model` for charts, outliers and saving.

    >>> PCA(1).fit([[5, 3], [4, 4], [1, 1], [2, 0]]).explained_variance_.round(10).tolist()
    [6.0]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **decomposition.PCA._parameter_constraints,
        "standardize": ["boolean"],
    }
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"sample_weight": False}

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        standardize: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            copy=copy,
            whiten=whiten,
            svd_solver=svd_solver,
            tol=tol,
            iterated_power=iterated_power,
            n_oversamples=n_oversamples,
            power_iteration_normalizer=power_iteration_normalizer,
            random_state=random_state,
        )
        self.standardize = standardize

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components. A weight counts as that many repeats of its row; `y` is ignored."""
        self._fit_rows(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Exactly `fit`, then `transform`."""
        return self._scores(self._fit_rows(X, sample_weight))

    def score_samples(self, X: Any) -> Any:
        """Each row's log-likelihood under probabilistic PCA, (n_samples,)."""
        rows, gaussian = self._new_rows(X, "score_samples"), self._gaussian()
        function = RowFunction(gaussian.log_densities, None, ["log_likelihood"])
        return rows.map(function, gaussian.scorer.schema.n_columns, float_type(self.components_))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(on_host(self.score_samples(X)).mean(dtype=float))

    def _fit_rows(self, X: Any, sample_weight: Any) -> Rows:
        self._check_parameters()
        rows = take(self, X)
        weights = rows.weights(sample_weight)
        n_rows, dataset = count_rows(rows, weights), rows.dataset(weights)
        most = min(n_rows, dataset.n_columns)
        model = rows.attempt(self._solve, dataset, self._wanted(rows, n_rows, most))
        count = 0 if self.n_components == 0 else model.n_components
        if count == most:
            noise = 0.0
        else:
            left = discarded_variance(model, dataset) if count else model.total_variance
            noise = left / (most - count)
        rows.record_features()
        self.__dict__.update(results(model, count, noise, rows.dtype, rows.like))
        self.n_components_, self.n_samples_ = count, model.n_rows
        return rows

    def _wanted(self, rows: Rows, n_rows: int, most: int) -> int | float | None:
        """What to ask `fit` for."""
        wanted = self.n_components
        if wanted is None:
            # ARPACK cannot give the last component, and programs may count on that width.
            solver = self.svd_solver
            is_arpack = solver == "arpack" or (solver == "auto" and is_scipy_sparse(rows.values))
            return max(most - is_arpack, 1)
        if isinstance(wanted, str):
            if n_rows < rows.shape[1]:
                raise EigenaxisError("estimators.mle_of_wide_data")
            return None
        if 0 < wanted < 1:
            return min(float(wanted) * _JUST_OVER, 1.0)
        if wanted > most:
            raise EigenaxisError("estimators.too_many", count=wanted, limit=most)
        return max(int(wanted), 1)

    def _solve(self, dataset: Dataset, wanted: int | float | None) -> Model:
        solver = last_digit_solver(dataset) if self.svd_solver in _LAST_DIGIT_SOLVERS else "auto"
        with Progress():
            model = decompose(dataset, self._options(wanted, solver))
        if wanted is not None:
            return model
        variances = np.pad(model.variances, (0, model.n_columns - model.n_components))
        return model.truncate(minka_rank(variances, model.n_rows or 0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = tags.input_tags.sparse = True
        return tags
