"""Holding a fit, ours or a peer's, to the whole accuracy contract."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.data import centred

_ROUNDINGS = 16


class Bounds(NamedTuple):
    variance: float
    residual: float
    orthonormality: float
    eps: float


_DOUBLE = Bounds(1e-8, 1e-5, 1e-10, np.finfo(np.float64).eps)
_SINGLE = Bounds(1e-4, 1e-3, 1e-5, np.finfo(np.float32).eps)


def bounds_for(values):
    return _SINGLE if values.dtype in (np.float32, np.float16) else _DOUBLE


def vector_check(values, truth, standardize=False):
    """A test of whether vectors are orthonormal, with small residuals for these variances."""
    bounds, times_covariance = bounds_for(values), _covariance_product(values, standardize)
    allowed = np.maximum(bounds.residual * truth, _ROUNDINGS * bounds.eps * truth[0])

    def holds(vectors):
        vectors = np.asarray(vectors, np.float64)[: len(truth)]
        residuals = np.linalg.norm(times_covariance(vectors) - truth[:, None] * vectors, axis=1)
        skew = np.abs(vectors @ vectors.T - np.eye(len(vectors))).max()
        return bool((residuals <= allowed).all() and skew <= bounds.orthonormality)

    return holds


def _covariance_product(values, standardize):
    rows, columns = values.shape
    if sparse.issparse(values):
        matrix = values.astype(np.float64)
        mean = matrix.sum(axis=0) / rows
        return lambda vectors: (matrix.T @ (matrix @ vectors.T - vectors @ mean)).T / (rows - 1)
    matrix = centred(values, standardize)
    if rows < columns:
        return lambda vectors: (vectors @ matrix.T) @ matrix / (rows - 1)
    covariance = matrix.T @ matrix / (rows - 1)
    return lambda vectors: vectors @ covariance
