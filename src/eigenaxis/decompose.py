"""From a complete source and a known request to a model: solve, orient, and note."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.limits import require_memory
from eigenaxis.model import Info, Model
from eigenaxis.names import names_at
from eigenaxis.solvers import covariance, gram, krylov
from eigenaxis.solvers.choice import FEW_COLUMNS, NARROW, ONE_PASS, SOLVERS, Choice, choose_solver
from eigenaxis.solvers.costs import Shape
from eigenaxis.solvers.lanczos import Budget, OverBudgetError
from eigenaxis.solvers.problem import Request, Solution, require_count_within
from eigenaxis.solvers.tail import Tail
from eigenaxis.sources.base import Source
from eigenaxis.sources.blocks import Stripe
from eigenaxis.sources.matrices import FLOAT32, Floats, to_host
from eigenaxis.sources.threads import single_threaded_blas
from eigenaxis.stats.moments import Moments, dropped_rows_notes
from eigenaxis.wording import Note

_ROUTES = {"covariance": covariance.solve, "gram": gram.solve, "krylov": krylov.solve}
_DOMINANT_SHARE = 0.9
_UNTHREADED_COLUMNS = 32
# A stream of unknown length has shown that it has more rows than columns, or than memory holds.
_ASSUMED_ROWS_PER_COLUMN = 10


def decompose(source: Source, request: Request, ddof: int = 0, solver: str = "auto") -> Model:
    """The principal axes of a source that has no missing cells."""
    require_choice("solver", solver, SOLVERS)
    require_count_within(request.n_axes, None, source.n_columns)
    if source.n_columns <= _UNTHREADED_COLUMNS or source.runs_user_code:
        return _decompose(source, request, ddof, solver)
    # Any product between passes could wake BLAS's threads, to spin through the next pass.
    with single_threaded_blas():
        return _decompose(source, request, ddof, solver)


def _decompose(source: Source, request: Request, ddof: int, solver: str) -> Model:
    choice = _choose(source, request) if solver == "auto" else Choice(solver, "asked for")
    wasted = 0
    if choice.fallback is None:
        solution = _ROUTES[choice.solver](source, request)
    else:
        budget = Budget(choice.fallback_seconds)
        try:
            solution = krylov.solve(source, request, budget)
        except OverBudgetError:
            choice, wasted = Choice(choice.fallback, "iterating converged slowly"), budget.passes
            solution = _ROUTES[choice.solver](source, request)
    arithmetic = "float32" if solution.scaling.scatter.arithmetic == FLOAT32 else "float64"
    info = Info(*choice[:2], solution.passes + wasted, solution.error, arithmetic)
    model = _model(solution, request, ddof, source.names, info, source.notes)
    return _with_estimate(model, solution, source if source.rereadable else None)


def _with_estimate(model: Model, solution: Solution, source: Source | None) -> Model:
    """Where the solver found only some eigenvalues, the model gets all of them roughly."""
    if solution.is_whole_spectrum:
        return model
    scaling, kept = solution.scaling, model.variances[model.variances > 0]
    total, size = model.total_variance, scaling.most_axes
    rounding = 8 * np.finfo(scaling.scatter.arithmetic).eps * total
    is_resolved = total - kept.sum() > 50 * (solution.error * kept[-1] * len(kept) + rounding)
    if solution.tail is not None and is_resolved:
        rest = solution.tail.spectrum(1.0, size)[len(kept) :] * total
    elif source is None:
        rest = solution.variances[len(kept) :] * (total / scaling.total_variance)
        rest = rest[rest > 100 * rounding]
    else:
        rest = _from_residuals(model, source, scaling.scatter.count, size - len(kept))
        model = replace(model, info=model.info._replace(passes=model.info.passes + 1))
    return replace(model, spectrum_estimate=np.append(kept, np.minimum(rest, kept[-1])))


def _from_residuals(model: Model, source: Source, n_rows: int, most: int) -> Floats:
    """Eigenvalues that give SPE the mean and variance that it has in a sample of rows."""
    step = max(1, n_rows // 1000, n_rows * model.n_columns >> 24) | 1
    sums = source.reduce(partial(_residual_moments, model, min(step, max(n_rows // 64, 1))))
    if (
        sums is None
        or not sums[1]
        > sums[0] * np.square(model.resolution / model.scale).sum() / model.total_variance
    ):
        return np.empty(0)
    mean = sums[1] / sums[0]
    # Sampling spreads the eigenvalues, as Marchenko and Pastur's law has it.
    own, chance = max(sums[2] / sums[0] / mean**2 - 1, 0) / 2, 1 / n_rows
    top = min((own**0.5 + chance**0.5) ** 2, (own + chance) ** 0.5, 1.0)
    tail = Tail(np.array([top]), own + chance - top**2)
    return tail.spectrum(1.0, most) * float(mean * model.total_variance)


def _residual_moments(model: Model, step: int, stripe: Stripe) -> Floats:
    sums = np.zeros(3)
    for block in stripe.blocks_with_weight():
        for piece in block.take(np.flatnonzero(block.row_numbers() % step == 0)).dense_pieces():
            spe = np.square(to_host(model.scorer().residuals(piece))).sum(axis=1)
            powers = np.vander(spe / model.total_variance, 3, increasing=True)
            sums += powers.sum(axis=0) if piece.weights is None else piece.weights @ powers
    return sums


def decompose_moments(moments: Moments, request: Request, ddof: int) -> Model:
    """The principal axes of a covariance. With no rows to go back to, nothing can be refined."""
    solution = covariance.solve_scatter(moments.scatter, request, None)
    info = Info("covariance", "only the moments are known", 0, solution.error, "float64")
    model = _model(solution, request, ddof, moments.columns, info, moments.reading_notes)
    return _with_estimate(model, solution, None)


def _choose(source: Source, request: Request) -> Choice:
    if source.n_columns <= FEW_COLUMNS:
        return NARROW
    if not source.rereadable:
        return ONE_PASS
    rows = source.expected_rows
    shape = Shape(
        _ASSUMED_ROWS_PER_COLUMN * source.n_columns if rows is None else max(rows, 1),
        source.n_columns,
        source.fast_type.itemsize,
        source.density,
        source.bytes_per_second,
    )
    return choose_solver(shape, request, source.column_access)


def _model(
    solution: Solution,
    request: Request,
    ddof: int,
    names: tuple[str, ...] | None,
    info: Info,
    notes: Sequence[Note],
) -> Model:
    scaling, scatter = solution.scaling, solution.scaling.scatter
    if not len(solution.axes):
        raise EigenaxisError("No direction varies by more than the rounding of the values.")
    inflation = scatter.inflation(ddof)
    # Standardising with the same divisor cancels it.
    factor = 1.0 if request.standardize else inflation
    spectrum = solution.variances * factor
    axes, variances = solution.axes, spectrum[: len(solution.axes)]
    if (lacking := (request.n_axes or 0) - len(axes)) > 0:
        axes, variances = _completed(axes, lacking), np.append(variances, np.zeros(lacking))
    return Model(
        components=oriented(axes, request.tolerance.residual),
        variances=variances,
        total_variance=scaling.total_variance * factor,
        spectrum=spectrum if solution.is_whole_spectrum else None,
        centre=scatter.centre,
        std=scaling.std * math.sqrt(inflation),
        resolution=scaling.resolution,
        standardized=request.standardize,
        n_rows=scatter.n_rows,
        ddof=ddof,
        columns=names,
        info=info,
        notes=(
            *notes,
            *dropped_rows_notes(scatter),
            *_column_notes(solution, request, names),
            *_axis_notes(solution, request),
        ),
    )


def oriented(axes: Floats, tolerance: float) -> Floats:
    """Each axis with its largest entry positive; of those tied within the tolerance, the first."""
    axes = np.array(axes, order="C")
    highest = np.maximum.reduce(axes, axis=1)
    lead = highest + np.minimum.reduce(axes, axis=1)
    for row in (np.abs(lead) <= 2 * tolerance * highest).nonzero()[0]:
        sizes = np.abs(axes[row])
        lead[row] = axes[row, np.argmax(sizes >= sizes.max() * (1 - tolerance))]
    axes *= np.sign(lead)[:, None]
    axes += 0.0  # Turns −0 into 0.
    return axes


def _completed(axes: Floats, count: int) -> Floats:
    """With more axes, orthogonal to these. They depend on the axes' span alone."""
    require_memory(32 * count * axes.shape[1], f"Holding {count:,} more axes", "Ask for fewer.")
    extra = np.random.default_rng(0).standard_normal((count, axes.shape[1]))
    for _ in range(2):
        extra = np.linalg.qr((extra - (extra @ axes.T) @ axes).T)[0].T
    return np.vstack([axes, extra])


def _column_notes(
    solution: Solution, request: Request, names: tuple[str, ...] | None
) -> Iterator[Note]:
    scaling = solution.scaling
    std = scaling.std
    if len(scaling.varying) < len(std):
        constant = names_at(np.flatnonzero(std == 0).tolist(), names)
        yield Note("fit.constant_columns", {"columns": constant, "count": len(constant)})
    if not request.standardize and len(scaling.varying) > 1:
        largest = int(std.argmax())
        if (share := float(std[largest]) ** 2 / scaling.total_variance) > _DOMINANT_SHARE:
            (name,) = names_at([largest], names)
            yield Note("fit.dominant_column", {"column": name, "share": share})


def _axis_notes(solution: Solution, request: Request) -> Iterator[Note]:
    count = len(solution.axes)
    if (request.n_axes or 0) > count:
        yield Note("fit.beyond_rank", {"rank": count, "first_axis": count + 1})
    variances = solution.variances
    tied = variances[1:] >= variances[:-1] * (1 - request.tolerance.variance)
    if not np.count_nonzero(tied[:count]):
        return
    edges = np.flatnonzero(np.diff(tied, prepend=False, append=False)).reshape(-1, 2)
    for first, last in edges[edges[:, 0] < count].tolist():
        is_open = last + 1 == len(variances) and not solution.is_whole_spectrum
        yield Note(
            "fit.tied_onward" if is_open else "fit.tied_axes",
            {"first_axis": first + 1, "last_axis": last + 1},
        )
