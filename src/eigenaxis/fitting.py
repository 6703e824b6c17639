"""`fit` and `moments`: open the data, settle missing cells and k, and compute."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from eigenaxis.decompose import decompose, decompose_moments
from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.model import Missing, Model
from eigenaxis.preparing import moments_of, prepare
from eigenaxis.solvers.problem import parse_request
from eigenaxis.sources.base import Source
from eigenaxis.sources.progress import Progress
from eigenaxis.stats.moments import Moments
from eigenaxis.stats.scatter import checked_ddof


def fit(
    data: Any,
    n_components: int | float | Literal["auto"] | None = None,
    standardize: bool = False,
    ddof: int | None = None,
    weights: Any = None,
    columns: Iterable[Any] | None = None,
    missing: Missing = "error",
    solver: Literal["auto", "covariance", "gram", "krylov"] = "auto",
    *,
    log1p: bool = False,
    robust: bool = False,
) -> Model:
    """Find the principal axes of some data, whose rows are the observations.

    Args:
        data: An array, nested lists, a frame, a sparse matrix, a Dask, PyTorch or CuPy array,
            paths, an iterator of batches, a function that returns one, or a `Moments`.
        n_components: How many axes to keep. A float in (0, 1] keeps the fewest that reach that
            share of the variance, None all that have variance, and "auto" as many as
            `choose_components` recommends.
        standardize: Divide each centred column by its standard deviation.
        ddof: Variances have the divisor n − ddof. The default is 0, or a `Moments`' own.
        weights: How many times each row counts, or the name of the column that says so.
        columns: The columns to analyse, by name or position. For an array, strings name them.
        missing: Whether a row with a missing cell is an error, is left out, or is completed.
        solver: The route to take. All give the same answer.
        log1p: Analyse log(1 + x), as suits counts. The model does the same to new rows.
        robust: Leave out the rows that are far from the majority, so that they cannot bend the
            axes. It withstands outliers in a quarter of the rows, but may leave out more rows than
            that; a note says how many.

    >>> fit([[5, 3], [4, 4], [1, 1], [2, 0]]).variances.round(10).tolist()
    [4.5, 0.5]
    """
    ddof = None if ddof is None else checked_ddof(ddof)
    standardize, log1p = _flag("standardize", standardize), _flag("log1p", log1p)
    robust = _flag("robust", robust)
    if isinstance(data, Moments):
        _refuse_row_options(
            weights=weights,
            columns=columns,
            missing=None if missing == "error" else missing,
            log1p=log1p or None,
            robust=robust or None,
        )
        require_choice("For a Moments, solver", solver, ("auto", "covariance"))
        return _decompose(data, n_components, standardize, data.ddof if ddof is None else ddof)
    with Progress():
        source = prepare(data, columns, weights, missing, log1p)
        if missing == "error" and not robust:
            model = _decompose(source, n_components, standardize, ddof or 0, solver)
        else:
            solve = partial(
                _decompose,
                n_components=n_components,
                standardize=standardize,
                ddof=ddof or 0,
                solver=solver,
            )
            model = _after_cleaning(source, solve, n_components, standardize, missing, robust)
    return (
        model if missing == "error" and not log1p else replace(model, missing=missing, log1p=log1p)
    )


def _after_cleaning(
    source: Source,
    solve: Callable[[Source], Model],
    n_components: Any,
    standardize: bool,
    missing: Missing,
    robust: bool,
) -> Model:
    if missing == "drop" and not robust:
        try:
            return solve(source)
        except EigenaxisError:
            from eigenaxis.analysis.cleaning import dropped

            # Looking for empty columns costs a pass, and matters only if they left no row.
            if not source.rereadable or not (cleaned := dropped(source)).empty_columns:
                raise
        return cleaned.described(solve(cleaned.source))
    from eigenaxis.analysis.cleaning import clean

    cleaned = clean(source, n_components, standardize, missing, robust)
    return cleaned.described(solve(cleaned.source))


def _decompose(
    source: Source | Moments, n_components: Any, standardize: bool, ddof: int, solver: str = "auto"
) -> Model:
    if isinstance(n_components, str) and n_components == "auto":
        from eigenaxis.analysis.choosing.search import decompose_auto

        return decompose_auto(source, standardize, ddof, solver)
    if isinstance(source, Moments):
        return decompose_moments(source, parse_request(n_components, standardize), ddof)
    request = parse_request(n_components, standardize, source.float_type)
    return decompose(source, request, ddof, solver)


def moments(
    data: Any,
    ddof: int = 0,
    weights: Any = None,
    columns: Iterable[Any] | None = None,
    missing: Literal["error", "drop"] = "error",
) -> Moments:
    """The count, mean and covariance of some data, from one pass in float64.

    The arguments are those of `fit`.

    >>> moments([[5, 3], [4, 4], [1, 1], [2, 0]]).covariance.tolist()
    [[2.5, 2.0], [2.0, 2.5]]
    """
    ddof = checked_ddof(ddof)
    require_choice("missing", missing, ("error", "drop"))
    return moments_of(prepare(data, columns, weights, missing), ddof)


def _flag(name: str, value: object) -> bool:
    if value not in (True, False, None):
        raise EigenaxisError(f"{name} must be True or False, but is {value!r}.")
    return bool(value)


def _refuse_row_options(**options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise EigenaxisError(f"{name} applies to rows, and a Moments has none. Pass the data.")
