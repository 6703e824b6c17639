"""The other libraries' fits, and reading what any contestant has fitted."""

import importlib.util

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

# Past these sizes a peer's route takes minutes, or more memory than there is.
_MOST_COVARIANCE_COLUMNS = 3_500
_MOST_ARPACK_WORK = 2e10


def fits(data, count, standardize=False):
    """Every peer that can take this job."""
    rows, columns = data.shape
    is_sparse = sparse.issparse(data)
    entries = data.nnz if is_sparse else rows * columns
    estimators = {}
    is_partial = count is not None and count < min(rows, columns)
    if is_partial or not is_sparse:
        estimators["scikit-learn"] = lambda: PCA(count)
    if columns <= _MOST_COVARIANCE_COLUMNS:
        estimators["covariance_eigh"] = lambda: PCA(count, svd_solver="covariance_eigh")
    if is_partial and columns > 200 and entries * count <= _MOST_ARPACK_WORK:
        estimators["arpack"] = lambda: PCA(count, svd_solver="arpack")
        estimators["arpack, tol=0.01"] = lambda: PCA(count, svd_solver="arpack", tol=1e-2)
    if not is_sparse and columns <= _MOST_COVARIANCE_COLUMNS and _has("sklearnex"):
        from sklearnex.decomposition import PCA as IntelPCA

        estimators["intelex"] = lambda: IntelPCA(count)

    def prepared():
        return StandardScaler().fit_transform(data) if standardize else data

    jobs = {name: lambda make=make: make().fit(prepared()) for name, make in estimators.items()}
    if isinstance(data, np.ndarray) and min(rows, columns) <= 1600 and _has("faiss"):
        jobs["faiss"] = lambda: _faiss(prepared(), count or min(rows, columns))
    return jobs


def _has(module):
    return importlib.util.find_spec(module) is not None


def variances_of(fitted, rows, standardize=False):
    """With divisor n − 1."""
    if hasattr(fitted, "PCAMat"):
        return _from_faiss(fitted.eigenvalues) / (rows if standardize else rows - 1)
    if not hasattr(fitted, "explained_variance_"):
        return fitted.variances
    # The peers standardise with StandardScaler, whose divisor is n.
    is_rescaled = standardize and not hasattr(fitted, "model_")
    return fitted.explained_variance_ * ((rows - 1) / rows if is_rescaled else 1)


def axes_of(fitted):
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
