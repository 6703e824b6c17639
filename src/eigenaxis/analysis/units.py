"""Whether a table's findings would be ruled by the units of a few of its columns."""

import re
from collections.abc import Sequence

import numpy as np

from eigenaxis.fit_notes import dominant_columns
from eigenaxis.names import default_names
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.sample import sample_rows
from eigenaxis.wording import Note

_SAMPLE_ROWS = 20_000
_MIN_SERIES_COLUMNS = 64
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")


def reason_to_standardize(dataset: Dataset) -> Note | None:
    """From a sample of the rows, which may have missing cells. None if there is no reason."""
    names = dataset.names or default_names(dataset.n_columns)
    if _is_one_series(names) or (sample := sample_rows(dataset, _SAMPLE_ROWS)) is None:
        return None
    with np.errstate(all="ignore"):
        values = np.ma.masked_invalid(sample.floats)
        deviations = values - np.ma.average(values, 0, sample.weights)
        std = np.ma.sqrt(np.ma.average(deviations**2, 0, sample.weights)).filled(0.0)
    if not (dominant := dominant_columns(std)):
        return None
    variances = np.square(std / std.max())
    share = float(variances[dominant].sum() / variances.sum())
    return Note(
        "fit.chose_to_standardize", {"columns": [names[at] for at in dominant], "share": share}
    )


def _is_one_series(names: Sequence[str]) -> bool:
    """Many columns that differ only in a number share a unit, as wavelengths and pixels do."""
    stems = {_NUMBER.sub("", name) for name in names}
    return len(names) >= _MIN_SERIES_COLUMNS and len(stems) == 1
