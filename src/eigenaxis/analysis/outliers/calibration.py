"""Limits from rows that the components have not seen, for any solver and any shape of data."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.analysis.fitted_rows import FittedRows, RowTotals
from eigenaxis.analysis.outliers.control_limits import (
    SPARE_ROWS,
    Distributions,
    distributions_of,
    filled_inflation,
    needs_calibration,
    rows_and_components,
)
from eigenaxis.analysis.outliers.distributions import MAX_SKEW, CubeRoot, Distribution, Zero
from eigenaxis.analysis.outliers.fitted_sample import FittedSample, sample_fitted
from eigenaxis.analysis.outliers.tails import Tails
from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import Floats
from eigenaxis.model import Model, refit_options
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.passes import merge
from eigenaxis.sources.progress import Progress

FOLDS = 10
# With this many rows, and this many for each column, a fitted row is as good as a new one.
_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN = 20_000, 200
# A row that holds this much more of the components than its share has bent them towards itself.
# Its SPE is then no guide to a new row's, which matters if there are many such rows.
_MAX_LEVERAGE, _MAX_LEVERAGED_SHARE = 0.1, 0.002
# The skewness of few values is noisy, so it is shrunk: by half at this many.
_ROWS_FOR_SKEW = 20
_MIN_ROOT = 1e-95


def calibrate(model: Model, data: Any, *, weights: Any = None) -> Model:
    """The model, with outlier limits from held-out rows. They are saved with it.

    Each tenth of the rows in turn is judged by components fitted to the rest. The tenths are runs
    of consecutive rows, so the limits also allow for a process whose readings drift together.
    Gross faults among the rows have no say in them.

    Args:
        model: From `fit` or `load`.
        data: The data that was fitted, in a form that can be read more than once.
        weights: Those that were given to `fit`.

    Returns:
        A copy of the model with `calibration` set.

    Raises:
        EigenaxisError: If these are not the fitted rows, or are too few for the components.

    >>> import eigenaxis as ea
    >>> data = np.random.default_rng(0).lognormal(size=(500, 8))
    >>> model = ea.fit(data, 2)
    >>> ea.outliers(calibrate(model, data), data).spe_limit > ea.outliers(model, data).spe_limit
    True
    """
    n_rows, _ = rows_and_components(model)
    with Progress():
        rows = FittedRows.open(model, data, weights)
        sample = _sample(rows)
        if n_rows < max(_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN * model.n_columns):
            sample = merge(_folds(rows, sample.span))
    tails = _tails(model, sample)
    t2, spe = tails.rows.held_out
    if tails.is_inflated[0]:
        # Faults have taken components, which a refit without them would not share.
        t2 = _left_out(tails.rows.statistics[0], n_rows)
    return _calibrated(model, tails, np.array([t2, spe]))


def calibrate_if_needed(model: Model, data: Any, weights: Any) -> Model:
    """`calibrate` for a large table, in one pass where that will do.

    Nothing changes if the Gaussian limits hold. It refits only if many rows have high leverage.
    """
    n_rows, n_kept = rows_and_components(model)
    with Progress():
        sample = _sample(FittedRows.open(model, data, weights))
    if not (tails := _tails(model, sample)).departs:
        return model
    # A new row's residual is larger than a fitted one's by about what it would be for a Gaussian.
    new, fitted = (distributions_of(model, training).spe.limit(0.01) for training in (False, True))
    t2, spe = tails.rows.statistics
    is_leveraged = tails.ordinary & (t2 > n_kept + _MAX_LEVERAGE * n_rows)
    if fitted and np.average(is_leveraged, weights=tails.rows.weights) > _MAX_LEVERAGED_SHARE:
        return calibrate(model, data, weights=weights)
    growth = max(new / fitted, 1.0) if fitted else 1.0
    return _calibrated(model, tails, np.array([_left_out(t2, n_rows), spe * growth]))


def _left_out(t2: Floats, n_rows: float) -> Floats:
    """A row's T² on the same components, had it no part in their variances."""
    return np.asarray(t2 / np.maximum(1 - t2 / n_rows, 0.1))


def _sample(rows: FittedRows) -> FittedSample:
    sample = sample_fitted(rows.model, rows.judged)
    (RowTotals() if sample is None else sample.totals).require_match(rows.model)
    assert sample is not None
    return sample


def _tails(model: Model, sample: FittedSample) -> Tails:
    plain = replace(model, calibration=None) if model.calibration else model
    weights, statistics, *_ = sample.drawn()
    if needs_calibration(plain):
        distributions = _matched(model, statistics, weights, has_spe=statistics[1].any())
    else:
        distributions = distributions_of(plain, training=True)
    return Tails.of(model, sample, distributions)


def _calibrated(model: Model, tails: Tails, held_out: Floats) -> Model:
    weights, own, *_ = tails.rows
    count, has_spe = model.n_rows or 0, not isinstance(tails.distributions.spe, Zero)
    new, fitted = (
        tails.revised_for(_matched(model, values, weights * tails.ordinary, has_spe), values, count)
        for values in (held_out, own)
    )
    stretch = filled_inflation(model) ** (1 / 3)
    calibration = {
        "t2": _shape(new.t2),
        "spe": _shape(new.spe, stretch),
        "fitted_spe": _shape(fitted.spe, stretch),
    }
    return replace(model, calibration=calibration)


def _shape(distribution: Distribution, stretch: float = 1.0) -> list[float] | None:
    if not isinstance(distribution, CubeRoot):
        return None
    return [distribution.mean * stretch, distribution.spread * stretch, distribution.skew]


def _matched(model: Model, statistics: Floats, weights: Floats, has_spe: Any) -> Distributions:
    t2, spe = (_by_moments(np.cbrt(values), weights, model.n_rows or 0) for values in statistics)
    return Distributions(t2, spe if has_spe else Zero())


def _by_moments(roots: Floats, weights: Floats, count: float) -> CubeRoot:
    mean = max(np.average(roots, weights=weights), _MIN_ROOT)
    second, third = (np.average((roots / mean - 1) ** power, weights=weights) for power in (2, 3))
    # Rows that all tie still differ by this much from one fit to the next.
    second = max(second, count**-2.0, 1e-9)
    skew = min(max(third / second**1.5, 0.0), MAX_SKEW) * count / (count + _ROWS_FOR_SKEW)
    spread = mean * (second * count / (count - 1)) ** 0.5
    return CubeRoot(count, float(mean), float(spread), float(skew))


def _folds(rows: FittedRows, span: int) -> Iterator[FittedSample | None]:
    """The rows that a robust fit left out are judged too: most of a long tail is among them."""
    model, n_kept = rows.model, rows_and_components(rows.model)[1]
    options = refit_options(model, n_kept)
    # Few rows are held out one at a time, which leaves the most for the components.
    count = span if span < 2 * FOLDS else FOLDS
    for fold in range(count):
        run = (span * fold // count, span * (fold + 1) // count)
        try:
            rest = decompose(rows.kept.with_steps(partial(_in_run, *run, False)), options)
        except EigenaxisError as error:
            raise EigenaxisError("outliers.fold_failed", cause=error) from None
        if (rest.n_rows or 0) < n_kept + SPARE_ROWS - 1:
            cause = Phrase("outliers.fold_too_small", n_rows=rest.n_rows, count=n_kept)
            raise EigenaxisError("outliers.fold_failed", cause=cause)
        yield sample_fitted(model, rows.judged.with_steps(partial(_in_run, *run, True)), rest)


def _in_run(start: int, stop: int, wanted: bool, block: Block) -> Block:
    numbers = block.row_numbers()
    return block.where(((start <= numbers) & (numbers < stop)) == wanted)
