"""Noticing a covariance matrix that was given as if its rows were observations."""

from typing import Any

import numpy as np

from eigenaxis.wording import Note

_MIN_SIZE, _COMPARED_ROWS = 3, 32


def covariance_notes(values: Any) -> list[Note]:
    """A note if this is a square NumPy array that is symmetric, as far as its first rows show."""
    if not (isinstance(values, np.ndarray) and _MIN_SIZE <= len(values) == values.shape[1]):
        return []
    rows, columns = values[:_COMPARED_ROWS].astype(float), values[:, :_COMPARED_ROWS].T
    is_diagonal = np.count_nonzero(rows) == np.count_nonzero(rows.diagonal())
    # The room for rounding goes by the rows' spread, since a large offset makes any cells alike.
    with np.errstate(all="ignore"):
        is_symmetric = (np.abs(rows - columns) <= 1e-5 * np.ptp(rows, axis=1, keepdims=True)).all()
    return [Note("formats.covariance")] if is_symmetric and not is_diagonal else []
