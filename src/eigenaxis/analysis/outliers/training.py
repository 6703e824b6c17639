"""The laws by which the fitted rows themselves are judged."""

from collections.abc import Iterator
from numbers import Number
from typing import Any

from eigenaxis.analysis.outliers.control_limits import Laws, laws_of
from eigenaxis.analysis.outliers.fitted_sample import FittedSample, rows_given, sample_fitted
from eigenaxis.analysis.outliers.tails import MOST_FAULTS, Tails
from eigenaxis.errors import EigenaxisError
from eigenaxis.model import Model, scorer_of
from eigenaxis.options import Missing
from eigenaxis.sources.blocks import drop_incomplete_rows
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.opening import open_dataset


def training_laws(model: Model, rows: Any, weights: Any, missing: Missing | None = None) -> Laws:
    """From one more pass. Only all the fitted rows have a say: some of them could be any."""
    laws = laws_of(model, training=True)
    is_one_row = len(getattr(rows, "shape", (0, 0))) < 2 and model.n_columns > 1
    if isinstance(rows, Iterator) or is_one_row or _is_flat_list(rows):
        return laws
    # The rows count as they did in the fit. `missing` matters only if it had no missing cell.
    missing = missing if model.missing == "error" else model.missing
    dataset = (
        scorer_of(model, missing).open(rows)
        if weights is None
        else open_fitted(model, rows, weights)
    )
    if missing == "drop":
        dataset = dataset.with_steps(drop_incomplete_rows)
    sample = sample_fitted(model, dataset)
    if sample is None or abs(sample.population / rows_given(model) - 1) > 1e-6:
        return laws
    return tails_of(model, sample, laws).revised()


def _is_flat_list(rows: Any) -> bool:
    return isinstance(rows, list | tuple) and (not rows or isinstance(rows[0], Number))


def open_fitted(model: Model, data: Any, weights: Any) -> Dataset:
    """The data with its weights, in blocks that are ready for the model's scorer."""
    dataset = open_dataset(
        data, None if isinstance(data, Dataset) else model.schema.picked or model.columns, weights
    ).for_fitting()
    if dataset.n_columns != model.n_columns:
        raise other_data(f"has {dataset.n_columns:,} columns, and the model {model.n_columns:,}")
    return dataset.with_steps(*scorer_of(model).steps)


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
