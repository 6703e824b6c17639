"""The other libraries' fits, and reading what any contestant has fitted.

Each library is imported by its own job, so that a cold start pays for that one alone.
"""

import importlib.util
from types import SimpleNamespace

import numpy as np

# Past these sizes a peer's solver takes minutes, or more memory than there is.
_MAX_COVARIANCE_COLUMNS = 3_500
_MAX_ARPACK_WORK = 2e10


def fits(data, count, standardize=False):
    """Every peer that can take this job."""
    rows, columns = data.shape
    is_sparse = hasattr(data, "nnz")
    entries = data.nnz if is_sparse else rows * columns
    is_partial = count is not None and count < min(rows, columns)
    is_narrow = columns <= _MAX_COVARIANCE_COLUMNS

    def prepared():
        return _standardized(data) if standardize else data

    def estimator(package="sklearn", **options):
        module = f"{package}.decomposition"
        return lambda: importlib.import_module(module).PCA(count, **options).fit(prepared())

    jobs = {}
    if is_partial or not is_sparse:
        jobs["scikit-learn"] = estimator()
    if is_narrow:
        jobs["covariance_eigh"] = estimator(svd_solver="covariance_eigh")
    if is_partial and columns > 200 and entries * count <= _MAX_ARPACK_WORK:
        jobs["arpack"] = estimator(svd_solver="arpack")
        jobs["arpack, tol=0.01"] = estimator(svd_solver="arpack", tol=1e-2)
    if not is_sparse and is_narrow and _has("sklearnex"):
        jobs["intelex"] = estimator("sklearnex")
    if is_sparse and is_partial and _has("scanpy"):
        jobs["scanpy"] = lambda: _scanpy(data, count)
    if isinstance(data, np.ndarray) and min(rows, columns) <= 1600 and _has("faiss"):
        jobs["faiss"] = lambda: _faiss(prepared(), count or min(rows, columns))
    return jobs


def _standardized(data):
    from sklearn.preprocessing import StandardScaler

    return StandardScaler().fit_transform(data)


def _has(module):
    return importlib.util.find_spec(module) is not None


def _scanpy(data, count):
    import scanpy
    from scipy.sparse import csr_matrix

    _, components, _, variances = scanpy.pp.pca(csr_matrix(data), count, return_info=True)
    return SimpleNamespace(components_=components, explained_variance_=variances)


def variances_of(fitted, rows, standardize=False):
    """With divisor n − 1."""
    if hasattr(fitted, "PCAMat"):
        return _from_faiss(fitted.eigenvalues) / (rows if standardize else rows - 1)
    if not hasattr(fitted, "explained_variance_"):
        return fitted.variances
    # The peers standardise with StandardScaler, whose divisor is n.
    is_rescaled = standardize and not hasattr(fitted, "model_")
    return fitted.explained_variance_ * ((rows - 1) / rows if is_rescaled else 1)


def components_of(fitted):
    if hasattr(fitted, "PCAMat"):
        return _from_faiss(fitted.A).reshape(fitted.d_out, fitted.d_in)
    return fitted.components_ if hasattr(fitted, "components_") else fitted.components


def _from_faiss(vector):
    import faiss

    return faiss.vector_to_array(vector).astype(np.float64)


def _faiss(data, count):
    import faiss

    rows, columns = data.shape
    matrix = faiss.PCAMatrix(columns, count)
    matrix.max_points_per_d = rows
    matrix.train(np.ascontiguousarray(data, np.float32))
    return matrix
