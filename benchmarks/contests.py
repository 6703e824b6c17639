"""Each kind of job, set up for us and for the peers."""

import numpy as np
from sklearn.covariance import EmpiricalCovariance
from sklearn.decomposition import PCA, IncrementalPCA

import eigenaxis as ea
from benchmarks import peers
from benchmarks.contract import bounds_for, vector_check
from benchmarks.data import relative_error, scaled_error, true_variances
from benchmarks.timing import Contest
from eigenaxis import sklearn as ours

_CHECKED_ROWS = 500
_CHECKED_CELLS = 5_000_000


def describe(data, count=None):
    rows, columns = data.shape
    dtype = getattr(data, "dtype", np.float64)
    kind = "" if dtype == np.float64 else f" {dtype}"
    kind += f", sparse with {data.nnz / 1e6:.2g}M entries" if hasattr(data, "nnz") else ""
    return f"{rows:,} × {columns:,}{kind}" + ("" if count is None else f", k={count}")


def fit(values, count, standardize=False, container=None):
    """`container` holds the same values in the form that the contestants are given."""
    data = values if container is None else container
    rows, columns = values.shape
    truth = true_variances(values, min(count or columns, rows - 1), standardize)
    error, holds = relative_error(truth), vector_check(values, truth, standardize)
    return Contest(
        "fit " + describe(values, count) + (", standardised" if standardize else ""),
        lambda: ea.fit(data, count, standardize, ddof=1),
        peers.fits(data, count, standardize),
        lambda fitted: error(peers.variances_of(fitted, rows, standardize)),
        bounds_for(values).variance,
        {"estimator": lambda: ours.PCA(count, standardize=standardize).fit(data)},
        lambda fitted: holds(peers.components_of(fitted)),
    )


def batches(data, count, size):
    def stream():
        return (data[start : start + size] for start in range(0, len(data), size))

    def incremental(kind):
        estimator = kind(count)
        for batch in stream():
            estimator.partial_fit(batch)
        return estimator.explained_variance_

    return Contest(
        f"fit {describe(data, count)}, in batches of {size:,}",
        lambda: ea.fit(stream(), count, ddof=1).variances,
        {"IncrementalPCA": lambda: incremental(IncrementalPCA)},
        relative_error(true_variances(data, count)),
        bounds_for(data).variance,
        {"estimator": lambda: incremental(ours.IncrementalPCA)},
    )


def dask_fit(data, count, chunk_rows):
    import dask.array as da
    from dask_ml.decomposition import PCA as DaskPCA

    chunked = da.from_array(data, chunks=(chunk_rows, -1)).persist()
    return Contest(
        f"fit Dask {describe(data, count)}",
        lambda: ea.fit(chunked, count, ddof=1).variances,
        {
            f"dask-ml {solver}": lambda solver=solver: (
                DaskPCA(count, svd_solver=solver).fit(chunked).explained_variance_
            )
            for solver in ("full", "randomized")
        },
        relative_error(true_variances(data, count)),
        bounds_for(data).variance,
    )


def with_same_components(model, data):
    """A peer's estimator holding our components, so that only the scoring is compared."""
    estimator = PCA(1).fit(data[:20])
    dtype = estimator.components_.dtype
    estimator.n_components_ = model.n_components
    estimator.explained_variance_ = model.variances.astype(dtype)
    estimator.components_ = model.components.astype(dtype)
    estimator.mean_ = model.mean.astype(dtype)
    return estimator


def head_of(values):
    head = values[: min(_CHECKED_ROWS, _CHECKED_CELLS // values.shape[1])]
    return (head.toarray() if hasattr(head, "nnz") else head).astype(np.float64)


def transform(values, count, rows=None, container=None):
    data = values if container is None else container
    model = ea.fit(data, count)
    estimator = with_same_components(model, data)
    our_estimator = ours.PCA(count).fit(data)
    scored = data if rows is None else data[:rows]
    truth = (head_of(values[:rows]) - model.mean) @ model.components.T
    return Contest(
        "transform " + ("one row" if rows == 1 else describe(values, count)),
        lambda: model.transform(scored),
        {"scikit-learn": lambda: estimator.transform(scored)},
        scaled_error(truth),
        bounds_for(values).variance,
        {"estimator": lambda: our_estimator.transform(scored)},
    )


def reconstruct(values, count, container=None):
    data = values if container is None else container
    model = ea.fit(data, count)
    estimator = with_same_components(model, data)
    truth = (head_of(values) - model.mean) @ model.components.T @ model.components + model.mean
    return Contest(
        f"reconstruct {describe(values, count)}",
        lambda: model.reconstruct(data),
        {"scikit-learn": lambda: estimator.inverse_transform(estimator.transform(data))},
        scaled_error(truth),
        bounds_for(values).variance,
    )


def mahalanobis(values, container=None):
    data = values if container is None else container
    moments, estimator = ea.moments(data), EmpiricalCovariance().fit(data)
    centred = head_of(values) - moments.mean
    covariance = np.cov(values.astype(np.float64).T, ddof=0)
    truth = (np.linalg.solve(covariance, centred.T).T * centred).sum(axis=1)
    return Contest(
        f"Mahalanobis {describe(values)}",
        lambda: moments.mahalanobis(data, squared=True),
        {"EmpiricalCovariance": lambda: estimator.mahalanobis(data)},
        scaled_error(truth),
        bounds_for(values).variance,
    )
