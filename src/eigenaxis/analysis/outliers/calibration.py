"""Limits from rows that the axes have not seen, for any solver and any shape of data."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.analysis.outliers.control_limits import (
    SPARE_ROWS,
    Laws,
    filled_inflation,
    laws_of,
    needs_calibration,
    rows_and_components,
)
from eigenaxis.analysis.outliers.distributions import MOST_SKEW, CubeRoot, Law, Zero
from eigenaxis.analysis.outliers.fitted_sample import FittedSample, sample_fitted
from eigenaxis.analysis.outliers.tails import Tails
from eigenaxis.analysis.outliers.training import open_fitted, other_data, tails_of
from eigenaxis.analysis.robust import find_screen
from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.model import Model, scorer_of
from eigenaxis.options import FitOptions
from eigenaxis.sources.blocks import Block, drop_incomplete_rows
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.passes import merge
from eigenaxis.sources.progress import Progress
from eigenaxis.sources.sample import kept_if_small, require_rereadable
from eigenaxis.stats.scatter import measure

FOLDS = 10
# With this many rows, and this many for each column, a fitted row is as good as a new one.
_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN = 20_000, 200
# A row that holds this much more of the components than its share has bent them towards itself.
# Its SPE is then no guide to a new row's, which matters if there are many such rows.
_MOST_LEVERAGE, _MOST_LEVERAGED_SHARE = 0.1, 0.002
# The skewness of this many values is half noise, and is believed by half.
_ROWS_FOR_SKEW = 20
_LEAST_ROOT = 1e-95
_MOST_DRIFT = 1e-2


def calibrate(model: Model, data: Any, *, weights: Any = None) -> Model:
    """The model, with outlier limits from held-out rows. They are saved with it.

    Each tenth of the rows in turn is judged by axes fitted to the rest. The tenths are runs of
    consecutive rows, so the limits also allow for a process whose readings drift together.
    Gross faults among the rows have no say in them.

    Args:
        model: From `fit` or `load`.
        data: The data that was fitted, in a form that can be read more than once.
        weights: Those that were given to `fit`.

    >>> import eigenaxis as ea
    >>> data = np.random.default_rng(0).lognormal(size=(500, 8))
    >>> model = ea.fit(data, 2)
    >>> ea.outliers(calibrate(model, data), data).spe_limit > ea.outliers(model, data).spe_limit
    True
    """
    n_rows, _ = rows_and_components(model)
    with Progress():
        given = _given_rows(model, data, weights)
        fitted = _screened(model, given)
        require_same_data(model, fitted)
        sample = _sample(model, given)
        if n_rows < max(_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN * model.n_columns):
            sample = merge(_folds(model, fitted, given, sample.span))
    tails = _tails(model, sample)
    t2, spe = tails.rows.held_out
    if tails.is_inflated[0]:
        # Faults have taken components, which a refit without them would not share.
        t2 = _left_out(tails.rows.statistics[0], n_rows)
    return _calibrated(model, tails, np.array([t2, spe]))


def calibrate_if_needed(model: Model, data: Any, weights: Any) -> Model:
    """For a large table: one pass, and more fits only if its limits fail and rows bend it."""
    n_rows, n_kept = rows_and_components(model)
    with Progress():
        sample = _sample(model, _given_rows(model, data, weights))
    if not (tails := _tails(model, sample)).departs:
        return model
    # A new row's residual is larger than a fitted one's by about what it would be for a Gaussian.
    new, fitted = (laws_of(model, training).spe.limit(0.01) for training in (False, True))
    t2, spe = tails.rows.statistics
    is_leveraged = tails.ordinary & (t2 > n_kept + _MOST_LEVERAGE * n_rows)
    if fitted and np.average(is_leveraged, weights=tails.rows.weights) > _MOST_LEVERAGED_SHARE:
        return calibrate(model, data, weights=weights)
    growth = max(new / fitted, 1.0) if fitted else 1.0
    return _calibrated(model, tails, np.array([_left_out(t2, n_rows), spe * growth]))


def _left_out(t2: Floats, n_rows: float) -> Floats:
    """A row's T² on the same components, had it no part in their variances."""
    return np.asarray(t2 / np.maximum(1 - t2 / n_rows, 0.1))


def _sample(model: Model, dataset: Dataset) -> FittedSample:
    if (sample := sample_fitted(model, dataset)) is None or not sample.pieces:
        raise other_data("has another number of rows")
    return sample


def _tails(model: Model, sample: FittedSample) -> Tails:
    plain = replace(model, calibration=None) if model.calibration else model
    weights, statistics, *_ = sample.drawn()
    if needs_calibration(plain):
        laws = _matched(model, statistics, weights, has_spe=statistics[1].any())
    else:
        laws = laws_of(plain, training=True)
    return tails_of(model, sample, laws)


def _calibrated(model: Model, tails: Tails, held_out: Floats) -> Model:
    weights, own, *_ = tails.rows
    count, has_spe = model.n_rows or 0, not isinstance(tails.laws.spe, Zero)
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


def _shape(law: Law, stretch: float = 1.0) -> list[float] | None:
    if not isinstance(law, CubeRoot):
        return None
    return [law.mean * stretch, law.spread * stretch, law.skew]


def _matched(model: Model, statistics: Floats, weights: Floats, has_spe: Any) -> Laws:
    t2, spe = (_by_moments(np.cbrt(values), weights, model.n_rows or 0) for values in statistics)
    return Laws(t2, spe if has_spe else Zero())


def _by_moments(roots: Floats, weights: Floats, count: float) -> CubeRoot:
    mean = max(np.average(roots, weights=weights), _LEAST_ROOT)
    second, third = (np.average((roots / mean - 1) ** power, weights=weights) for power in (2, 3))
    # Rows that all tie still differ by this much from one fit to the next.
    second = max(second, count**-2.0, 1e-9)
    skew = min(max(third / second**1.5, 0.0), MOST_SKEW) * count / (count + _ROWS_FOR_SKEW)
    spread = mean * (second * count / (count - 1)) ** 0.5
    return CubeRoot(count, float(mean), float(spread), float(skew))


def fitted_rows(model: Model, data: Any, weights: Any) -> Dataset:
    """The rows as the fit saw them."""
    return _screened(model, _given_rows(model, data, weights))


def _given_rows(model: Model, data: Any, weights: Any) -> Dataset:
    dataset = open_fitted(model, data, weights)
    require_rereadable(dataset, "Calibrating")
    if model.missing == "drop":
        dataset = dataset.with_steps(drop_incomplete_rows)
    return dataset if model.robust and model.missing == "impute" else kept_if_small(dataset)


def _screened(model: Model, dataset: Dataset) -> Dataset:
    """As in the fit, rows are screened before their cells are filled."""
    if not model.robust:
        return dataset
    filler = scorer_of(model).filler
    fill = (filler,) if filler is not None and filler in dataset.steps else ()
    unfilled = copy.copy(dataset)
    unfilled.steps = tuple(step for step in dataset.steps if step is not filler)
    return unfilled.with_steps(find_screen(unfilled, model.standardized, fill)[0], *fill)


def require_same_data(model: Model, dataset: Dataset) -> None:
    """Refuse rows whose count or mean is not the model's."""
    scatter, n_rows = measure(dataset, diagonal=True), model.n_rows or 0
    found = 0 if scatter is None else scatter.weight
    # Cells are filled again from the model, which moves them a little, and with them the screen.
    slack = 10 * _MOST_DRIFT if model.filled_share else 0.0
    if scatter is None or abs(found / n_rows - 1) > 1e-9 + slack * model.robust:
        difference = f"has {found:,.10g} rows, and the model was fitted to {n_rows:,.10g}"
    else:
        gaps = np.abs(
            scatter.centre.from_origin(model.preprocessing.centre.origin).offset
            - model.preprocessing.centre.offset
        )
        moved = gaps > (_MOST_DRIFT + 3 * slack) * model.std + 8 * model.preprocessing.resolution
        if not moved.any():
            return
        difference = f"has another mean in column {model.column_names[int(moved.argmax())]!r}"
    raise other_data(difference)


def _folds(
    model: Model, dataset: Dataset, given: Dataset, span: int
) -> Iterator[FittedSample | None]:
    """The rows that a robust fit left out are judged too: most of a long tail is among them."""
    n_kept = rows_and_components(model)[1]
    options = FitOptions(n_kept, model.standardized, model.ddof)
    # Few rows are held out one at a time, which leaves the most for the axes.
    count = span if span < 2 * FOLDS else FOLDS
    for fold in range(count):
        run = (span * fold // count, span * (fold + 1) // count)
        try:
            rest = decompose(dataset.with_steps(partial(_in_run, *run, False)), options)
        except EigenaxisError as error:
            raise _too_few(str(error)) from None
        if (rest.n_rows or 0) < n_kept + SPARE_ROWS - 1:
            raise _too_few(f"That leaves {rest.n_rows:,.10g} rows for {n_kept:,} axes.")
        yield sample_fitted(model, given.with_steps(partial(_in_run, *run, True)), rest)


def _too_few(cause: str) -> EigenaxisError:
    return EigenaxisError(
        f"Calibrating fits the data again without each tenth of its rows. {cause} "
        "Keep fewer axes, or fit more rows."
    )


def _in_run(start: int, stop: int, wanted: bool, block: Block) -> Block:
    numbers = block.row_numbers()
    chosen = ((start <= numbers) & (numbers < stop)) == wanted
    return block if chosen.all() else block.take(np.flatnonzero(chosen))
