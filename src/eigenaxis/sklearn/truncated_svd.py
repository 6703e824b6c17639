"""`TruncatedSVD`: scikit-learn's names and meanings, on `eigenaxis.fit` without centring."""

from typing import Any, Self

import numpy as np
from sklearn import decomposition

from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import FLOAT64
from eigenaxis.options import FitOptions
from eigenaxis.sklearn.base import BaseProjection, FittedAttributes, last_digit_solver
from eigenaxis.sklearn.inputs import on_host, placed, take
from eigenaxis.sources.progress import Progress
from eigenaxis.stats.scatter import measure


class TruncatedSVD(BaseProjection, decomposition.TruncatedSVD):  # type: ignore[misc]
    """The leading singular vectors of `X` as it is, with scikit-learn's interface.

    Nothing is centred, as suits tf-idf matrices and vectors that are compared by their cosine.

    Args:
        n_components: How many to keep. With fewer rows than that, one for each row is kept.

    `algorithm`, `n_iter`, `n_oversamples`, `power_iteration_normalizer`, `random_state` and `tol`
    are accepted. The answer is exact regardless, and `X` is never written to.

    As in scikit-learn, `explained_variance_` is the variance of the scores about their own mean,
    so it need not descend. `model_` is the `eigenaxis.Model`, whose eigenvalues are about 0.

    Raises:
        EigenaxisError: If there are fewer columns than components, or every value is 0.

    >>> TruncatedSVD(1).fit([[3, 0], [0, 2], [4, 0]]).singular_values_.round(10).tolist()
    [5.0]
    """

    whiten = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components. `y` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Exactly `fit`, then `transform`: (n_samples, n_components)."""
        self._check_parameters()
        rows = take(self, X)
        dataset, (n_rows, n_columns) = rows.dataset(), rows.shape
        is_arpack = self.algorithm == "arpack"
        if self.n_components > (limit := min(rows.shape) - 1 if is_arpack else n_columns):
            code = "estimators.too_many_for_arpack" if is_arpack else "estimators.above_features"
            raise EigenaxisError(code, count=self.n_components, limit=limit)
        solver = last_digit_solver(dataset) if is_arpack else "auto"
        options = FitOptions(min(self.n_components, n_rows), solver=solver, center=False)
        with Progress():
            self.model_ = model = rows.attempt(decompose, dataset, options)
            about_mean = measure(dataset, diagonal=True)
        assert about_mean is not None
        rows.record_features()
        self._originals = FittedAttributes(model, model.n_components, rows.dtype, ["components_"])
        self.components_ = placed(model.components.astype(rows.dtype), rows.like)
        scores = self._scores(rows)
        variances, total = on_host(scores).var(axis=0, dtype=FLOAT64), about_mean.variances.sum()
        self.explained_variance_, self.explained_variance_ratio_, self.singular_values_ = (
            placed(values.astype(rows.dtype), rows.like)
            for values in (
                variances,
                variances / (total or np.nan),
                np.sqrt(model.variances * n_rows),
            )
        )
        return scores
