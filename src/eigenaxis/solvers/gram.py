"""The route for wide data: the n × n matrix of products between rows, built over column blocks."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from eigenaxis.limits import require_memory
from eigenaxis.solvers import costs
from eigenaxis.solvers.dense import (
    Eigenpairs,
    all_pairs,
    beyond,
    iterated_pairs,
    leading_pairs,
    singular_pairs,
    square_root,
    would_iterate,
)
from eigenaxis.solvers.lanczos import Budget, Lanczos, OverBudgetError
from eigenaxis.solvers.problem import (
    Request,
    Solution,
    Tolerance,
    eigenvalue_errors,
    is_pass_cheap,
    scaling_for,
    visible_spectrum,
)
from eigenaxis.solvers.rows import Rows
from eigenaxis.sources.arrays import gathered
from eigenaxis.sources.base import Columnwise, Source
from eigenaxis.sources.matrices import FLOAT64, Floats
from eigenaxis.sources.threads import lapack
from eigenaxis.stats.scatter import COVARIANCE_COPIES, measure

_ORTHONORMAL_ENOUGH = 1e-11
_MOST_COPIED_ENTRIES = 1_000_000


def solve(source: Source, request: Request) -> Solution:
    """Data that cannot be read by columns where it lies is copied into memory first."""
    columns = source.columnwise()
    if columns is None:
        return replace(solve(gathered(source), request), passes=1)
    require_memory(
        COVARIANCE_COPIES * 8 * columns.n_rows**2,
        f"The Gram matrix of {columns.n_rows:,} rows",
        'Use solver="auto".',
    )
    if (solution := _without_forming(source, columns, request)) is not None:
        return solution
    passes = 0
    for dtype in (source.fast_type, FLOAT64):
        scaling = scaling_for(measure(source, diagonal=True, dtype=dtype), request)
        rows = Rows(columns, scaling, source.density is not None, is_careful=False)
        gram, rounding = rows.gram()
        passes += 2
        pairs = leading_pairs(gram, request, scaling.total_variance, len(scaling.varying))
        if (solution := _directly(rows, pairs, rounding, request)) is not None:
            return replace(solution, passes=passes + 1)
        if scaling.scatter.arithmetic == FLOAT64:
            break
    rows = Rows(columns, scaling, source.density is not None, is_careful=True)
    return replace(_carefully(rows, gram, request), passes=passes + 2)


def wide_sparse_shape(source: Source) -> costs.Shape | None:
    """The source's shape, if it suits `by_iteration`, which copies its entries."""
    if source.density is None or not source.n_rows or source.column_access != "in place":
        return None
    shape = costs.Shape(source.n_rows, source.n_columns, density=source.density)
    suits = shape.columns >= 2 * shape.rows and shape.entries <= _MOST_COPIED_ENTRIES
    return shape if suits else None


def _without_forming(source: Source, columns: Columnwise, request: Request) -> Solution | None:
    """Where the matrix would only be iterated on, and the data is quicker to multiply by."""
    shape, count = wide_sparse_shape(source), request.n_axes
    if shape is None or count is None or not would_iterate(shape.rows, count):
        return None
    square = costs.symmetric(shape.rows)
    if costs.krylov_pass(shape, count) > costs.krylov_pass(square, count):
        return None
    with suppress(OverBudgetError):
        budget = Budget(costs.eigensolver(shape.rows, count))
        return by_iteration(source, columns, square, request, budget, beyond(request.tolerance))
    return None


def by_iteration(
    source: Source,
    columns: Columnwise,
    shape: costs.Shape,
    request: Request,
    budget: Budget,
    tolerance: Tolerance,
) -> Solution | None:
    """For wide sparse data: Krylov on the Gram matrix, which is never formed.

    Its vectors have one entry for each row, so keeping them orthogonal costs far less. None if
    the answer would need refining.
    """
    if request.n_axes is None:
        return None
    scaling = scaling_for(measure(source, diagonal=True), request)
    budget.charge(0.0)
    if request.n_axes >= scaling.most_axes:
        return None
    rows, total = Rows(columns, scaling, sparse=True, is_careful=False), scaling.total_variance
    apply, rounding = rows.times_gram()
    lanczos = Lanczos(
        lambda mixes: apply(mixes) / total,
        shape._replace(columns=columns.n_rows),  # Rows may have been dropped.
        len(scaling.varying),
        tolerance,
        budget,
    )
    pairs = iterated_pairs(lanczos, request.n_axes, total)
    budget.charge(0.0)
    solution = None if pairs is None else _directly(rows, pairs, rounding, request)
    return None if solution is None else replace(solution, passes=budget.passes)


def _directly(rows: Rows, pairs: Eigenpairs, rounding: Floats, request: Request) -> Solution | None:
    """From the Gram matrix's own eigenpairs, if their estimated error is within the tolerance."""
    scaling = rows.scaling
    values, mixes, is_whole, errors, tail = pairs
    mixes = mixes[: scaling.most_axes]
    wanted = values[: len(mixes)]
    noise, error = eigenvalue_errors(values, mixes, rounding, errors)
    if error > request.tolerance.variance:
        return None
    values, is_clear = visible_spectrum(values, len(mixes), noise, scaling)
    if not is_clear and is_pass_cheap(len(rounding), len(scaling.factors)):
        return None
    axes = rows.mixed(mixes / np.sqrt(wanted)[:, None])
    if error > _ORTHONORMAL_ENOUGH:
        axes = lapack(len(axes), lambda: _orthonormal(axes))
    if not scaling.all_have_variance(wanted, axes):
        return None
    return Solution(scaling, axes, values, is_whole and is_clear, error, 0, tail)


def _orthonormal(axes: Floats) -> Floats:
    """Gram–Schmidt, in order, also removes what the large axes have leaked into the small."""
    products, identity = axes @ axes.T, np.eye(len(axes))
    excess = products - identity
    if np.abs(excess).max() <= _ORTHONORMAL_ENOUGH / 100:
        return axes
    if np.square(excess).sum() <= _ORTHONORMAL_ENOUGH / 10:
        # The inverse below, to first order.
        inverse = identity - np.tril(excess) + np.diag(excess.diagonal() / 2)
    else:
        inverse = np.linalg.inv(np.linalg.cholesky(products))
    result: Floats = inverse @ axes
    return result


def _carefully(rows: Rows, gram: Floats, request: Request) -> Solution:
    """Build the matrix again from rotated rows, whose products have errors of their own size."""
    scaling = rows.scaling
    rotation = all_pairs(gram).vectors
    root = square_root(rows.gram_of_mixed(rotation))
    estimates, mixes, *_ = singular_pairs(root, request.tolerance.variance)
    estimates = estimates[: scaling.most_axes]
    count = request.count_among(estimates, scaling.total_variance)
    count = len(estimates) if is_pass_cheap(len(gram), len(scaling.factors)) else count
    while True:
        factor = rows.mixed(mixes[:count] @ rotation)[:, scaling.varying]
        variances, axes, _, errors, _ = singular_pairs(factor, request.tolerance.variance)
        axes = scaling.widen(axes)
        (real,) = scaling.has_variance(variances, axes).nonzero()
        # An axis of mere rounding may have taken the place of a real, smaller one.
        if len(real) == count or count == len(estimates):
            break
        count = len(estimates)
    wanted = real[: request.count_among(variances[real], scaling.total_variance)]
    error = float((np.asarray(errors)[wanted] / variances[wanted]).max(initial=0.0))
    spectrum = np.concatenate([variances[real], estimates[count : count + 1]])
    return Solution(scaling, axes[wanted], spectrum, count == len(estimates), error, passes=0)
