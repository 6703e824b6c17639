"""Limits from rows that the axes have not seen, for any solver and any shape of data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.analysis.outliers.control_limits import SPARE_ROWS, filled_inflation, rows_and_axes
from eigenaxis.analysis.outliers.oddness import Oddness
from eigenaxis.analysis.outliers.robust import find_screen
from eigenaxis.analysis.row_sample import kept_if_small, require_rereadable, weights_of
from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError
from eigenaxis.model import Model
from eigenaxis.preparing import prepare
from eigenaxis.solvers.problem import parse_request
from eigenaxis.sources.base import Source, merge
from eigenaxis.sources.blocks import Block, Stripe
from eigenaxis.sources.matrices import FLOAT64, Floats
from eigenaxis.sources.progress import Progress
from eigenaxis.sources.steps import drop_incomplete_rows
from eigenaxis.stats.scatter import measure

FOLDS = 10
# With this many rows, and this many for each column, a fitted row is as good as a new one.
_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN = 20_000, 200
# The skewness of this many values is half noise, and is believed by half.
_ROWS_FOR_SKEW = 20
_MOST_SKEW = 1.0
_LEAST_ROOT = 1e-95
_MOST_DRIFT = 1e-2


def calibrate(model: Model, data: Any, *, weights: Any = None) -> Model:
    """The model, with outlier limits from held-out rows. They are saved with it.

    Each tenth of the rows in turn is judged by axes fitted to the rest. The tenths are runs of
    consecutive rows, so the limits also allow for a process whose readings drift together.

    Args:
        model: From `fit` or `load`.
        data: The data that was fitted, in a form that can be read more than once.
        weights: Those that were given to `fit`.

    >>> import eigenaxis as ea
    >>> data = np.random.default_rng(0).standard_normal((50, 400))
    >>> ea.needs_calibration(calibrate(ea.fit(data, 2, solver="krylov"), data))
    False
    """
    n_rows, n_kept = rows_and_axes(model)
    with Progress():
        source = fitted_rows(model, data, weights)
        require_same_data(model, source)
        fitted = _tally(source, Oddness.of(model, is_spanning=True))
        is_spanning = not fitted.powers[1, 1]
        held_out = fitted
        if n_rows < max(_AMPLE_ROWS, _AMPLE_ROWS_PER_COLUMN * model.n_columns):
            held_out = merge(_folds(model, source, n_kept, fitted.span))
    stretch = filled_inflation(model) ** (1 / 3)
    calibration = {
        "t2": held_out.shape(0),
        "spe": None if is_spanning else held_out.shape(1, stretch),
        "fitted_spe": None if is_spanning else fitted.shape(1, stretch),
    }
    return replace(model, calibration=calibration)


def fitted_rows(model: Model, data: Any, weights: Any) -> Source:
    """The rows as the fit saw them."""
    source = prepare(data, None if isinstance(data, Source) else model.columns, weights)
    if source.n_columns != model.n_columns:
        raise _other_data(f"has {source.n_columns:,} columns, and the model {model.n_columns:,}")
    require_rereadable(source, "Calibrating")
    for step in model.steps():
        source = source.with_step(step)
    if model.missing == "drop":
        source = source.with_step(drop_incomplete_rows)
    source = kept_if_small(source)
    if model.robust:
        source = source.with_step(find_screen(source, model.standardized)[0])
    return source


def require_same_data(model: Model, source: Source) -> None:
    """Refuse rows whose count or mean is not the model's."""
    scatter, n_rows = measure(source, diagonal=True), model.n_rows or 0
    found = 0 if scatter is None else scatter.weight
    # Cells are filled again from the model, which moves them a little, and with them the screen.
    slack = 10 * _MOST_DRIFT if model.filled_share else 0.0
    if scatter is None or abs(found / n_rows - 1) > 1e-9 + slack * model.robust:
        difference = f"has {found:,.10g} rows, and the model was fitted to {n_rows:,.10g}"
    else:
        gaps = np.abs(scatter.centre.from_origin(model.centre.origin).offset - model.centre.offset)
        moved = gaps > (_MOST_DRIFT + 3 * slack) * model.std + 8 * model.resolution
        if not moved.any():
            return
        difference = f"has another mean in column {model.column_names[int(moved.argmax())]!r}"
    raise _other_data(difference)


def _other_data(difference: str) -> EigenaxisError:
    return EigenaxisError(
        f"This data {difference}. Limits come from the fitted data alone: pass the data, and any "
        "weights, that were given to fit."
    )


def _folds(model: Model, source: Source, n_kept: int, span: int) -> Iterator["_Tally | None"]:
    request = parse_request(n_kept, model.standardized, source.float_type)
    # Few rows are held out one at a time, which leaves the most for the axes.
    count = span if span < 2 * FOLDS else FOLDS
    for fold in range(count):
        run = (span * fold // count, span * (fold + 1) // count)
        try:
            rest = decompose(source.with_step(partial(_in_run, *run, False)), request, model.ddof)
        except EigenaxisError as error:
            raise _too_few(str(error)) from None
        if (rest.n_rows or 0) < n_kept + SPARE_ROWS - 1:
            raise _too_few(f"That leaves {rest.n_rows:,.10g} rows for {n_kept:,} axes.")
        held_out = source.with_step(partial(_in_run, *run, True))
        yield held_out.reduce(partial(_sum_up, Oddness.of(rest, is_spanning=False)), n_kept)


def _too_few(cause: str) -> EigenaxisError:
    return EigenaxisError(
        f"Calibrating fits the data again without each tenth of its rows. {cause} "
        "Keep fewer axes, or fit more rows."
    )


def _in_run(start: int, stop: int, wanted: bool, block: Block) -> Block:
    numbers = block.row_numbers()
    chosen = ((start <= numbers) & (numbers < stop)) == wanted
    return block if chosen.all() else block.take(np.flatnonzero(chosen))


@dataclass(frozen=True)
class _Tally:
    powers: Floats
    """(2, 4): for T² and SPE, the sums of the cube roots to the powers 0 to 3."""
    span: int
    """One past the last row's number."""

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(self.powers + other.powers, max(self.span, other.span))

    def shape(self, statistic: int, stretch: float = 1.0) -> list[float]:
        """The mean, standard deviation and skewness of the cube roots."""
        count = self.powers[statistic, 0]
        mean, second, third = self.powers[statistic, 1:] / count
        mean = max(mean, _LEAST_ROOT)
        variance = max(second - mean**2, (1e-6 * mean) ** 2)
        skew = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
        skew = min(max(skew, 0.0), _MOST_SKEW) * count / (count + _ROWS_FOR_SKEW)
        spread = (variance * count / (count - 1)) ** 0.5
        return [float(mean * stretch), float(spread * stretch), float(skew)]


def _tally(source: Source, oddness: Oddness) -> _Tally:
    tally: Any = source.reduce(partial(_sum_up, oddness), len(oddness.t2_factors))
    return tally  # type: ignore[no-any-return]


def _sum_up(oddness: Oddness, stripe: Stripe) -> _Tally | None:
    tallies = (_of_block(oddness, block) for block in stripe.blocks(256, len(oddness.t2_factors)))
    total: _Tally | None = merge(tallies)
    return total


def _of_block(oddness: Oddness, block: Block) -> _Tally:
    roots = np.cbrt(np.array(oddness(block), FLOAT64))
    weights = weights_of(block)
    powers = [np.full(2, weights.sum()), *((roots**power) @ weights for power in (1, 2, 3))]
    return _Tally(np.array(powers).T, int(block.rows[-1]) + 1)
