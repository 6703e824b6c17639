"""`fit` and `moments`: open the data, deal with missing cells and outliers, and decompose."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError, require_choice
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.options import ComponentCount, FitOptions, Missing, SolverName, WeightType
from eigenaxis.preprocessing import for_columns, steps_for_fitting
from eigenaxis.provenance import Provenance
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.opening import as_table, open_dataset
from eigenaxis.sources.progress import Progress
from eigenaxis.stats.moments import Moments, moments_of
from eigenaxis.step_rounding import error_from_steps, with_exact_logarithms


def fit(
    data: Any,
    n_components: ComponentCount = None,
    standardize: bool = False,
    ddof: int | None = None,
    weights: Any = None,
    columns: Iterable[Any] | None = None,
    missing: Missing = "error",
    solver: SolverName = "auto",
    *,
    log1p: bool = False,
    robust: bool = False,
    row_total: float | None = None,
    log: bool = False,
    top_columns: int | None = None,
    center: bool = True,
    scale: Any = None,
    column_weights: Any = None,
    weight_type: WeightType = "frequency",
) -> Model:
    """Find the principal components of some data, whose rows are the observations.

    Args:
        data: An array, nested lists, a frame, a sparse matrix, a Dask, PyTorch or CuPy array,
            an AnnData, an xarray field, an h5py or Zarr array, paths, an iterator of batches,
            a function that returns one, or a `Moments`.
        n_components: How many components to keep. A float in (0, 1] keeps the fewest that reach
            that share of the variance, None all that have variance, "auto" as many as
            `choose_components` recommends, and "kaiser" those above the columns' mean variance.
        standardize: Divide each centred column by its standard deviation.
        ddof: Variances have the divisor n − ddof. The default is 0, or a `Moments`' own.
        weights: How many times each row counts, or the name of the column that says so.
        columns: The columns to analyse, by name or position. For an array, strings name them.
        missing: Whether a row with a missing cell is an "error", is left out ("drop"), is completed
            from its other cells ("impute"), or gets the column's mean there ("mean").
        solver: How the eigenproblem is solved. All give the same answer.
        log1p: Analyse log(1 + x), as suits counts. The model does the same to new rows.
        robust: Leave out the rows that are far from the majority, up to a quarter of them, so that
            they cannot bend the components. A note says how many.
        row_total: First scale each row to this sum. 1e6 gives counts per million.
        log: Then take natural logarithms, in place of `log1p`. Every value must be above 0.
        top_columns: Then analyse only this many columns, those of greatest variance. New rows
            still have all d, and the others get coefficients of 0.
        center: False decomposes XᵀX / (n − ddof). The mean is then 0, and shares are of ‖X‖².
        scale: In place of `standardize`: "pareto" to divide each column by the root of its standard
            deviation, or a divisor for each column.
        column_weights: Last, a factor for each column; "latitude" is √cos(latitude) of an xarray.
            These and divisors may also be a series, or a mapping of some names to numbers.
        weight_type: "reliability" if weights say how much a row matters, and not how often it
            occurred. Their scale is then immaterial, and n is Kish's effective size.

    Returns:
        A `Model`, with `components` of shape (k, d) and their eigenvalues in `variances`.

    Raises:
        EigenaxisError: If the data cannot be analysed as asked, as when a cell is missing or
            infinite, every column is constant, or there are fewer rows or columns than components.

    >>> fit([[5, 3], [4, 4], [1, 1], [2, 0]]).variances.round(10).tolist()
    [4.5, 0.5]
    """
    if ddof is None:
        ddof = data.ddof if isinstance(data, Moments) else 0
    options = FitOptions(
        n_components=n_components,
        standardize=standardize,
        ddof=ddof,
        missing=missing,
        solver=solver,
        log1p=log1p,
        robust=robust,
        row_total=row_total,
        log=log,
        top_columns=top_columns,
        center=center,
        scale=scale,
        column_weights=column_weights,
        weight_type=weight_type,
    )
    if isinstance(data, Moments):
        _refuse_row_options(options, weights=weights, columns=columns)
        return _decompose_or_choose(data, for_columns(options, data.schema))
    with Progress():
        table = None if type(data) is np.ndarray else as_table(data)
        dataset = open_dataset(data if table is None else table, columns, weights).for_fitting()
        # The plain case skips three calls, which a fit of 150 × 4 would notice.
        model = (decompose if options.is_direct else fit_dataset)(dataset, options)
    if table is None:
        return model
    weights = weights if isinstance(weights, str) else None
    return replace(model, provenance=Provenance.of(table, model.column_names, weights))


def fit_dataset(dataset: Dataset, options: FitOptions) -> Model:
    """As `fit`, for data that has been opened and options that have been checked."""
    options = for_columns(options, dataset.schema)
    model = _fit_after_steps(dataset, options)
    if not ((has_logs := options.log1p or options.log) or options.row_total):
        return model
    error, tolerance = error_from_steps(model), options.target(dataset.float_type).tolerance
    if has_logs and error > tolerance.eigenvalue and dataset.rereadable:
        refit = partial(_fit_after_steps, dataset, options)
        model, error = with_exact_logarithms(model, refit) or (model, error)
    return replace(model, info=model.info._replace(error_bound=model.info.error_bound + error))


def _fit_after_steps(
    dataset: Dataset, options: FitOptions, log_origin: Floats | None = None
) -> Model:
    dataset = dataset.with_steps(*steps_for_fitting(options, log_origin))
    counts_rows = options.weight_type == "reliability" and isinstance(options.n_components, str)
    if options.missing in ("impute", "mean") or options.robust or counts_rows:
        from eigenaxis.analysis.cleaning import clean

        cleaned = clean(dataset, options)
        return cleaned.described(_decompose_or_choose(cleaned.rows, cleaned.options(options)))
    try:
        return _decompose_or_choose(dataset, options)
    except EigenaxisError:
        if options.missing != "drop" or not dataset.rereadable:
            raise
        from eigenaxis.analysis.cleaning import without_empty_columns

        # Looking for empty columns costs a pass, and matters only if they left no row.
        if not (cleaned := without_empty_columns(dataset)).empty_columns:
            raise
    return cleaned.described(_decompose_or_choose(cleaned.dataset, options))


def _decompose_or_choose(data: Dataset | Moments, options: FitOptions) -> Model:
    if not isinstance(options.n_components, str):
        return decompose(data, options)
    from eigenaxis.analysis.n_components.search import decompose_auto

    return decompose_auto(data, options)


def _refuse_row_options(options: FitOptions, **given: object) -> None:
    is_set = {
        "missing": options.missing != "error",
        "log1p": options.log1p,
        "robust": options.robust,
        "log": options.log,
        "row_total": options.row_total,
    }
    for name, value in (given | {name: yes or None for name, yes in is_set.items()}).items():
        if value is not None:
            raise EigenaxisError("fit.needs_rows", name=name)
    if options.solver not in ("auto", "covariance"):
        raise EigenaxisError("fit.solver_for_moments", value=options.solver)


def moments(
    data: Any,
    ddof: int = 0,
    weights: Any = None,
    columns: Iterable[Any] | None = None,
    missing: Literal["error", "drop"] = "error",
    *,
    weight_type: WeightType = "frequency",
) -> Moments:
    """Measure the count, mean and covariance of some data, in one pass in float64.

    The arguments are those of `fit`, except that missing cells cannot be filled.

    Returns:
        A `Moments`, which can be added to others, saved, and given to `fit`.

    Raises:
        EigenaxisError: If there is no complete row, or a cell is infinite or missing.

    >>> moments([[5, 3], [4, 4], [1, 1], [2, 0]]).covariance.tolist()
    [[2.5, 2.0], [2.0, 2.5]]
    """
    require_choice("missing", missing, ("error", "drop"))
    options = FitOptions(ddof=ddof, missing=missing, weight_type=weight_type)
    dataset = open_dataset(data, columns, weights).for_fitting()
    dataset = dataset.with_steps(*steps_for_fitting(options))
    return moments_of(dataset, options.ddof, weight_type == "reliability")
