"""Eigenvalues and singular values of small matrices in memory."""

from contextlib import nullcontext, suppress

import numpy as np

from eigenaxis.floats import EPS64, Floats
from eigenaxis.options import Target, Tolerance
from eigenaxis.solvers import costs
from eigenaxis.solvers.lanczos import Budget, Lanczos, SlowConvergenceError
from eigenaxis.solvers.spectrum import Spectrum
from eigenaxis.stats.scaling import ERROR_MARGIN
from eigenaxis.stats.symmetric import eigh_descending
from eigenaxis.threads import THREADED_SIZE, ThreadedBlas, run_lapack

_PARTIAL_SIZE = 100
# A smaller matrix gives its whole spectrum for little more than the leading pairs.
_ITERATED_SIZE = 640
# Inverse iteration beats divide and conquer for up to one vector in this many.
_FEW_VECTORS = 6
_GRADED_RATIO = 100.0


def leading_eigenpairs(matrix: Floats, target: Target, trace: float, samples: int) -> Spectrum:
    """The wanted pairs of a mean of `samples` outer products, to a few ε of the largest value."""
    size, count = len(matrix), target.count
    if size < _PARTIAL_SIZE or (target.share is None and (count or size) > size // 2):
        values, vectors = eigh_descending(matrix)
        return Spectrum(values, vectors[: target.count_among(values, trace)])
    if count is not None and size >= _ITERATED_SIZE:
        with suppress(SlowConvergenceError):
            spectrum = _by_iteration(matrix, trace, count, samples, target.tolerance)
            # Fewer come back if some are too small to resolve beside the others.
            if len(spectrum.vectors) == count:
                return spectrum
    import scipy.linalg  # noqa: F401  (loaded first, so that the thread limit covers its BLAS)

    return _through_tridiagonal(matrix, target, trace)


def _by_iteration(
    matrix: Floats, trace: float, count: int, samples: int, contract: Tolerance
) -> Spectrum:
    size = len(matrix)
    shape, budget = costs.symmetric(size), Budget(costs.eigensolver(size, count))
    budget.require(costs.iteration(shape, count)[0])
    # A direct solver is expected to be well within the contract, even where it iterates.
    tolerance = Tolerance(contract.residual**2 * 1e-3, contract.eigenvalue * 1e-1)
    lanczos = Lanczos(lambda vectors: vectors @ matrix / trace, shape, samples, tolerance, budget)
    with ThreadedBlas() if size >= 3 * THREADED_SIZE else nullcontext():
        return lanczos.leading(count).scaled(trace)


def _through_tridiagonal(matrix: Floats, target: Target, trace: float) -> Spectrum:
    """Every value, but only the wanted vectors are transformed back, which is the costly part."""
    from scipy.linalg import eigh_tridiagonal
    from scipy.linalg import lapack as routines

    size = len(matrix)
    # Narrow panels are quicker while the matrix fits in cache.
    panel = 8 if size < 1000 else 32

    def solve() -> Spectrum:
        packed, diagonal, off_diagonal, factors, _ = routines.dsytrd(
            matrix.T / trace, lower=1, lwork=panel * size, overwrite_a=1
        )
        status = 1
        if target.share is not None or _FEW_VECTORS * (target.count or size) <= size:
            values = routines.dsterf(diagonal, off_diagonal)[0]
            count = target.count_among(values[::-1], 1.0)
            if _FEW_VECTORS * count <= size:
                one_block = np.ones(size, np.intc), np.full(size, size, np.intc)
                vectors, status = routines.dstein(
                    diagonal, off_diagonal, values[-count:], *one_block
                )
        if status != 0:
            values, vectors = eigh_tridiagonal(diagonal, off_diagonal, check_finite=False)
            count = target.count_among(values[::-1], 1.0)
        vectors = np.array(vectors[:, -count:], order="F")
        reflectors = np.asfortranarray(packed[1:, :-1])
        vectors[1:] = routines.dormqr("L", "N", reflectors, factors, vectors[1:], 64 * size)[0]
        return Spectrum(values[::-1] * trace, vectors.T[::-1])

    return run_lapack(size, solve)


def square_root(matrix: Floats, least: float = 0.0) -> Floats:
    """F with ``F.T @ F == matrix``, as accurate in its small columns as in its large ones.

    Directions lost in rounding are left out, as are columns whose diagonal is at most `least`.
    """
    (kept,) = (matrix.diagonal() > least).nonzero()
    sizes = np.sqrt(matrix.diagonal()[kept])
    values, vectors = eigh_descending(matrix[np.ix_(kept, kept)] / sizes / sizes[:, None])
    real = values > ERROR_MARGIN * EPS64 * values[:1]
    root = np.zeros((np.count_nonzero(real), len(matrix)))
    root[:, kept] = np.sqrt(values[real])[:, None] * vectors[real] * sizes
    return root


def of_factor(factor: Floats, tolerance: float) -> Spectrum:
    """The eigenpairs of ``factor.T @ factor``, for a factor with no more rows than columns.

    Where its columns differ widely in size, small values keep their relative accuracy.
    """
    if not len(factor):
        return Spectrum(np.empty(0), factor, np.empty(0))
    _, singular, vectors = run_lapack(
        len(factor), lambda: np.linalg.svd(factor, full_matrices=False)
    )
    errors = 2 * ERROR_MARGIN * EPS64 * singular[0] * singular
    sizes = np.abs(factor).max(axis=0)
    is_graded = sizes.max() > _GRADED_RATIO * sizes[sizes > 0].min(initial=np.inf)
    if is_graded and errors[-1] >= tolerance * singular[-1] ** 2:
        singular, vectors = _jacobi(factor)
        errors = 2 * ERROR_MARGIN * EPS64 * np.sqrt(vectors**2 @ (factor**2).sum(axis=0)) * singular
    return Spectrum(singular**2, vectors, errors)


def _jacobi(factor: Floats) -> tuple[Floats, Floats]:
    """The preconditioned Jacobi SVD of Drmač and Veselić (2008)."""
    from scipy.linalg.lapack import dgejsv

    # Options, in order: allow for scaling on both sides; left vectors; no right vectors.
    singular, vectors, _, work, _, status = run_lapack(
        len(factor), lambda: dgejsv(factor.T, joba=2, jobu=0, jobv=3, jobp=1)
    )
    if status != 0:
        raise np.linalg.LinAlgError(f"The Jacobi SVD did not converge (status {status}).")
    return singular * (work[0] / work[1]), vectors.T
