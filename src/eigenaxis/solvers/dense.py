"""Eigenvalues and singular values of small matrices in memory."""

from contextlib import nullcontext, suppress
from typing import NamedTuple

import numpy as np

from eigenaxis.solvers import costs
from eigenaxis.solvers.lanczos import Budget, Lanczos, OverBudgetError
from eigenaxis.solvers.problem import Request, Tolerance
from eigenaxis.solvers.tail import Tail
from eigenaxis.sources.matrices import EPS64, Floats, is_by_column
from eigenaxis.sources.threads import THREADED_SIZE, lapack, threaded_blas
from eigenaxis.stats.products import times
from eigenaxis.stats.rank import ERROR_MARGIN

_PARTIAL_SIZE = 100
# A smaller matrix always gives its whole spectrum, which outlier limits need.
_ITERATED_SIZE = 640
# Inverse iteration beats divide and conquer for up to one vector in this many.
_FEW_AXES = 6
_SLOW_MULTIPLE = 128
_GRADED_RATIO = 100.0


class Eigenpairs(NamedTuple):
    """Descending values, with vectors (as rows) for the leading ones."""

    values: Floats
    vectors: Floats
    is_whole_spectrum: bool = True
    errors: Floats | float = 0.0
    """Absolute, beyond LAPACK's own."""
    tail: Tail | None = None
    """Of the matrix over its trace."""


def all_pairs(matrix: Floats) -> Eigenpairs:
    """Every eigenpair of a positive semi-definite matrix."""
    size = len(matrix)
    if size and size % _SLOW_MULTIPLE == 0:
        # LAPACK crawls where columns lie 2**n apart. An extra coordinate on its own, with a value
        # below all the others, changes nothing else.
        padded = np.pad(matrix, (0, 1))
        padded[-1, -1] = -np.abs(matrix.diagonal()).max() or -1.0
        values, vectors, *_ = all_pairs(padded)
        return Eigenpairs(values[:-1], vectors[:-1, :-1])
    values, vectors = lapack(size, lambda: np.linalg.eigh(matrix))
    return Eigenpairs(values[::-1], vectors.T[::-1])


def leading_pairs(matrix: Floats, request: Request, total: float, samples: int) -> Eigenpairs:
    """The wanted pairs of a mean of `samples` outer products, to a few ε of the largest value."""
    size, count = len(matrix), request.n_axes
    if size < _PARTIAL_SIZE or (request.share is None and (count or size) > size // 2):
        values, vectors, *_ = all_pairs(matrix)
        return Eigenpairs(values, vectors[: request.count_among(values, total)])
    if count is not None and would_iterate(size, count):
        with suppress(OverBudgetError):
            if (
                pairs := _by_iteration(matrix, total, count, samples, request.tolerance)
            ) is not None:
                return pairs
    import scipy.linalg  # noqa: F401  (loaded first, so that the thread limit covers its BLAS)

    return _through_tridiagonal(matrix, request, total)


def would_iterate(size: int, count: int) -> bool:
    """Whether only the leading pairs of a matrix of this size are sought."""
    if size < _ITERATED_SIZE:
        return False
    return costs.iteration(costs.symmetric(size), count)[0] <= costs.eigensolver(size, count)


def beyond(contract: Tolerance) -> Tolerance:
    """A direct route is expected to be well within the contract, even where it iterates."""
    return Tolerance(contract.residual**2 * 1e-3, contract.variance * 1e-1)


def _by_iteration(
    matrix: Floats, total: float, count: int, samples: int, contract: Tolerance
) -> Eigenpairs | None:
    size = len(matrix)
    shape, budget = costs.symmetric(size), Budget(costs.eigensolver(size, count))
    # Its own transpose, and quicker to multiply by rows.
    matrix = matrix.T if is_by_column(matrix) else matrix
    tolerance = beyond(contract)
    lanczos = Lanczos(
        lambda vectors: times(matrix, vectors.T.copy()).T / total, shape, samples, tolerance, budget
    )
    with threaded_blas() if size >= 3 * THREADED_SIZE else nullcontext():
        return iterated_pairs(lanczos, count, total)


def iterated_pairs(lanczos: Lanczos, count: int, total: float) -> Eigenpairs | None:
    """Of `total` times the operator. None if some are too small to resolve beside the others."""
    pairs = lanczos.leading(count, np.empty((0, lanczos.shape.columns)))
    if len(pairs.values) < count:
        return None
    values = np.append(pairs.values, pairs.following)
    return Eigenpairs(values * total, pairs.vectors, False, pairs.errors * total, pairs.tail)


def _through_tridiagonal(matrix: Floats, request: Request, total: float) -> Eigenpairs:
    """Every value, but only the wanted vectors are transformed back, which is the costly part."""
    from scipy.linalg import eigh_tridiagonal
    from scipy.linalg import lapack as routines

    size = len(matrix)
    # Narrow panels are quicker while the matrix fits in cache.
    panel = 8 if size < 1000 else 32

    def solve() -> Eigenpairs:
        packed, diagonal, beside, factors, _ = routines.dsytrd(
            matrix.T / total, lower=1, lwork=panel * size, overwrite_a=1
        )
        status = 1
        if request.share is not None or _FEW_AXES * (request.n_axes or size) <= size:
            values = routines.dsterf(diagonal, beside)[0]
            count = request.count_among(values[::-1], 1.0)
            if _FEW_AXES * count <= size:
                one_block = np.ones(size, np.intc), np.full(size, size, np.intc)
                vectors, status = routines.dstein(diagonal, beside, values[-count:], *one_block)
        if status != 0:
            values, vectors = eigh_tridiagonal(diagonal, beside, check_finite=False)
            count = request.count_among(values[::-1], 1.0)
        vectors = np.array(vectors[:, -count:], order="F")
        reflectors = np.asfortranarray(packed[1:, :-1])
        vectors[1:] = routines.dormqr("L", "N", reflectors, factors, vectors[1:], 64 * size)[0]
        return Eigenpairs(values[::-1] * total, vectors.T[::-1])

    return lapack(size, solve)


def square_root(matrix: Floats, least: float = 0.0) -> Floats:
    """F with ``F.T @ F == matrix``, as accurate in its small columns as in its large ones.

    Directions lost in rounding are left out, as are columns whose diagonal is at most `least`.
    """
    (kept,) = (matrix.diagonal() > least).nonzero()
    sizes = np.sqrt(matrix.diagonal()[kept])
    values, vectors, *_ = all_pairs(matrix[np.ix_(kept, kept)] / sizes / sizes[:, None])
    real = values > ERROR_MARGIN * EPS64 * values[:1]
    root = np.zeros((np.count_nonzero(real), len(matrix)))
    root[:, kept] = np.sqrt(values[real])[:, None] * vectors[real] * sizes
    return root


def singular_pairs(factor: Floats, tolerance: float) -> Eigenpairs:
    """The eigenpairs of ``factor.T @ factor``, for a factor with no more rows than columns.

    Where its columns differ widely in size, small values keep their relative accuracy.
    """
    if not len(factor):
        return Eigenpairs(np.empty(0), factor)
    _, singular, vectors = lapack(len(factor), lambda: np.linalg.svd(factor, full_matrices=False))
    errors = 2 * ERROR_MARGIN * EPS64 * singular[0] * singular
    sizes = np.abs(factor).max(axis=0)
    is_graded = sizes.max() > _GRADED_RATIO * sizes[sizes > 0].min(initial=np.inf)
    if is_graded and errors[-1] >= tolerance * singular[-1] ** 2:
        singular, vectors = _jacobi(factor)
        errors = 2 * ERROR_MARGIN * EPS64 * np.sqrt(vectors**2 @ (factor**2).sum(axis=0)) * singular
    return Eigenpairs(singular**2, vectors, True, errors)


def _jacobi(factor: Floats) -> tuple[Floats, Floats]:
    from scipy.linalg.lapack import dgejsv

    # Options, in order: allow for scaling on both sides; left vectors; no right vectors.
    singular, vectors, _, work, _, status = lapack(
        len(factor), lambda: dgejsv(factor.T, joba=2, jobu=0, jobv=3, jobp=1)
    )
    if status != 0:
        raise np.linalg.LinAlgError(f"The Jacobi SVD did not converge (status {status}).")
    return singular * (work[0] / work[1]), vectors.T
