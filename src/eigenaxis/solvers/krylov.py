"""The route for a few axes of large data: block Krylov, at one pass over the rows a step."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError
from eigenaxis.limits import require_memory
from eigenaxis.solvers import costs, gram
from eigenaxis.solvers.dense import singular_pairs, square_root
from eigenaxis.solvers.lanczos import Budget, Lanczos, Pairs, basis_size
from eigenaxis.solvers.passes import CovariancePass
from eigenaxis.solvers.problem import TOLERANCES, Request, Solution, scaling_for
from eigenaxis.solvers.space import Space
from eigenaxis.sources.base import Source
from eigenaxis.sources.matrices import EPS32, EPS64, FLOAT32, FLOAT64, Floats, smallest
from eigenaxis.stats.products import sparse_roundings
from eigenaxis.stats.rank import ERROR_MARGIN, Scaling
from eigenaxis.stats.scatter import measure

FIRST_COUNT_FOR_SHARE = 16
# A prime, so that rows with a daily or weekly rhythm are sampled evenly.
_SAMPLE_STEP = 17


def solve(source: Source, request: Request, budget: Budget | None = None) -> Solution:
    """Raises `OverBudgetError` rather than return an answer that has not converged."""
    if not source.rereadable:
        raise EigenaxisError(
            'solver="krylov" makes several passes, but an iterator can be read only once. '
            "Pass a function that returns a fresh iterator each time it is called."
        )
    budget = budget or Budget()
    if (found := _on_rows(source, request, budget)) is not None:
        return found
    solution = _solve_in(source.fast_type, source, request, budget)
    is_single = solution.scaling.scatter.arithmetic == FLOAT32
    if is_single and solution.error > request.tolerance.variance:
        solution = _solve_in(FLOAT64, source, request, budget)
    return replace(solution, passes=budget.passes)


def _on_rows(source: Source, request: Request, budget: Budget) -> Solution | None:
    if request.n_axes is None or (shape := gram.wide_sparse_shape(source)) is None:
        return None
    # The axes themselves are as long as ever.
    _require_affordable(shape, request.n_axes, Budget())
    if (columns := source.columnwise()) is None:
        return None
    by_rows = shape._replace(rows=shape.columns, columns=shape.rows)
    return gram.by_iteration(source, columns, by_rows, request, budget, request.tolerance)


def _solve_in(dtype: np.dtype[Any], source: Source, request: Request, budget: Budget) -> Solution:
    scaling = scaling_for(measure(source, diagonal=True, dtype=dtype), request)
    budget.charge(0.0)
    search = _Search(CovariancePass(source, scaling, is_careful=False), request, budget)
    if request.share is None:
        return search.leading(request.n_axes or scaling.most_axes)
    count = FIRST_COUNT_FOR_SHARE
    while True:
        solution = search.leading(count)
        found = solution.variances[: len(solution.axes)]
        lacking = request.share * scaling.total_variance - found.sum()
        if lacking <= 0 or len(found) < count or solution.error > 1:
            kept = request.count_among(found, scaling.total_variance)
            return replace(solution, axes=solution.axes[:kept])
        count = max(2 * count, count + math.ceil(1.5 * lacking / found[-1]))


def _require_affordable(shape: costs.Shape, count: int, budget: Budget) -> None:
    seconds, block = costs.iteration(shape, count)
    budget.require(seconds)
    size = min(basis_size(count, block), shape.columns)
    require_memory(
        8 * (2 * size * shape.columns + 4 * size * size),
        f"Finding {count:,} axes of {shape.columns:,} columns",
        "Ask for fewer with n_components.",
    )


class _Search:
    """Resolves variances in stages, each from what the larger ones leave."""

    def __init__(self, multiply: CovariancePass, request: Request, budget: Budget) -> None:
        self._multiply, self._request, self._budget = multiply, request, budget
        self._scaling: Scaling = multiply.scaling
        source = multiply.source
        self._shape = costs.Shape(
            self._scaling.scatter.count,
            len(self._scaling.varying),
            self._scaling.scatter.arithmetic.itemsize,
            source.density,
            source.bytes_per_second,
        )

    def leading(self, count: int) -> Solution:
        scaling = self._scaling
        count = min(count, scaling.most_axes)
        _require_affordable(self._shape, count, self._budget)
        pairs = self._stage(count, None)
        while (lacking := count - int(self._are_real(pairs).sum())) > 0:
            if scaling.scatter.arithmetic == FLOAT32:
                return Solution(scaling, pairs.vectors, pairs.values, False, math.inf, 0)
            room = scaling.most_axes - len(pairs.values)
            if not room or not len((more := self._stage(min(lacking, room), pairs)).values):
                break
            known, pairs = len(pairs.values), self._joined(pairs, more)
            if len(pairs.values) == known:
                break
        kept = np.flatnonzero(self._are_real(pairs))[:count]
        is_whole = len(kept) < count or count == scaling.most_axes
        variances = np.append(pairs.values[kept], [] if is_whole else [pairs.following])
        error = float(self._errors(pairs)[kept].max(initial=0.0))
        axes = scaling.widen(pairs.vectors[kept])
        return Solution(scaling, axes, variances, is_whole, error, 0, pairs.tail)

    def _are_real(self, pairs: Pairs) -> NDArray[np.bool_]:
        return self._scaling.has_variance(pairs.values, self._scaling.widen(pairs.vectors))

    def _joined(self, first: Pairs, second: Pairs) -> Pairs:
        """The best axes within the span of both, from the scores, whose rounding is relative."""
        vectors = np.vstack([first.vectors, second.vectors])
        products = replace(self._multiply, is_careful=True)(vectors).of_scores
        self._budget.charge(0.0)
        values, mixes, _, rounding, _ = singular_pairs(
            square_root(products), self._request.tolerance.variance
        )
        errors = np.concatenate([first.errors, second.errors])[: len(values)] + rounding
        return Pairs(values, mixes @ vectors, errors, np.zeros(len(values)), second.following)

    def _stage(self, count: int, found: Pairs | None) -> Pairs:
        multiply = replace(self._multiply, is_careful=found is not None)
        locked = np.empty((0, self._shape.columns)) if found is None else found.vectors
        # What the axes already found leak into the rest.
        leak = 0.0 if found is None else (4 * ERROR_MARGIN * EPS64) ** 2 * found.values[0]
        total = self._scaling.total_variance
        lanczos = Lanczos(
            multiply.relative,
            self._shape,
            self._shape.rows,
            self._request.tolerance,
            self._budget,
            lambda values, space: self._count_worth_resolving(values * total - leak, space),
            self._on_sample() if found is None else None,
        )
        pairs = lanczos.leading(count, locked)
        return Pairs(
            pairs.values * total,
            pairs.vectors,
            pairs.errors * total,
            pairs.cancelled * total,
            pairs.following * total,
            pairs.tail,
        )

    def _on_sample(self) -> Callable[[Floats], Floats] | None:
        """The float32 tolerance leaves too few passes for an axis unseen in a sample to emerge."""
        is_tall = self._shape.rows >= _SAMPLE_STEP * max(2 * self._shape.columns, 1000)
        if not is_tall or self._request.tolerance != TOLERANCES[FLOAT64]:
            return None
        if (sample := self._multiply.source.every(_SAMPLE_STEP)) is None:
            return None
        return replace(self._multiply, source=sample).relative

    def _count_worth_resolving(self, variances: Floats, space: Space) -> int:
        """Mere rounding never converges. It is passed over if no real axis could lie beneath it."""
        scaling = self._scaling
        if not (is_negligible := 100 * variances < smallest(scaling.spreads) ** 2).any():
            return len(variances)
        axes = scaling.widen(space.vectors(len(variances)))
        is_negligible &= ~scaling.has_variance(variances, axes)
        return int(np.argmax(is_negligible)) if is_negligible.any() else len(variances)

    def _errors(self, pairs: Pairs) -> Floats:
        scaling = self._scaling
        eps = EPS32 if scaling.scatter.arithmetic == FLOAT32 else EPS64
        sizes = (scaling.std + np.abs(self._multiply.centre.offset)) * scaling.factors
        terms = np.square(scaling.widen(pairs.vectors)) @ np.square(sizes)
        rounding = ERROR_MARGIN * np.sqrt(terms) * np.sqrt(pairs.values)
        if eps == EPS32:
            rounding += pairs.cancelled
        elif self._shape.density is not None:
            rounding *= sparse_roundings(max(self._shape.rows, self._shape.columns))
        errors: Floats = (pairs.errors + eps * rounding) / pairs.values
        return errors
