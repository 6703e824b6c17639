"""The laws by which the fitted rows themselves are judged."""

from collections.abc import Iterator
from numbers import Number
from typing import Any

from eigenaxis.analysis.outliers.control_limits import Laws, laws_of
from eigenaxis.analysis.outliers.fitted_sample import FittedSample, rows_given, sample_fitted
from eigenaxis.analysis.outliers.tails import MOST_FAULTS, Tails
from eigenaxis.errors import EigenaxisError
from eigenaxis.model import Missing, Model
from eigenaxis.preparing import prepare
from eigenaxis.sources.base import Source
from eigenaxis.sources.steps import drop_incomplete_rows


def training_laws(model: Model, rows: Any, weights: Any, missing: Missing | None = None) -> Laws:
    """From one more pass. Only all the fitted rows have a say: some of them could be any."""
    laws = laws_of(model, training=True)
    is_one_row = len(getattr(rows, "shape", (0, 0))) < 2 and model.n_columns > 1
    if isinstance(rows, Iterator) or is_one_row or _is_flat_list(rows):
        return laws
    # The rows count as they did in the fit. `missing` matters only if it had no missing cell.
    missing = missing if model.missing == "error" else model.missing
    source = model.open(rows, missing) if weights is None else open_fitted(model, rows, weights)
    if missing == "drop":
        source = source.with_step(drop_incomplete_rows)
    sample = sample_fitted(model, source)
    if sample is None or abs(sample.population / rows_given(model) - 1) > 1e-6:
        return laws
    return tails_of(model, sample, laws).revised()


def _is_flat_list(rows: Any) -> bool:
    return isinstance(rows, list | tuple) and (not rows or isinstance(rows[0], Number))


def open_fitted(model: Model, data: Any, weights: Any) -> Source:
    """The data with its weights, in blocks that are ready for the model's scorer."""
    source = prepare(data, None if isinstance(data, Source) else model.columns, weights)
    if source.n_columns != model.n_columns:
        raise other_data(f"has {source.n_columns:,} columns, and the model {model.n_columns:,}")
    for step in model.steps():
        source = source.with_step(step)
    return source


def other_data(difference: str) -> EigenaxisError:
    """For data that is not what the model was fitted to."""
    return EigenaxisError(
        f"This data {difference}. Limits come from the fitted data alone: pass the data, and any "
        "weights, that were given to fit."
    )


def tails_of(model: Model, sample: FittedSample, laws: Laws) -> Tails:
    """Any of the rows that a robust fit left out may be faults, however many they are."""
    left_out = 1 - (model.n_rows or 0) / rows_given(model)
    return Tails(laws, sample.drawn(), min(max(MOST_FAULTS, 1.1 * left_out), 0.5))
