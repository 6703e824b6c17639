"""Telling the bulk of the rows from the few that lie so far out that they would set a scale."""

import numpy as np

from eigenaxis.floats import Floats

_MIN_ROWS = 6
_TRIMMED_SHARE = 0.1
# In widths of the trimmed range, beyond its ends: 6.4 standard deviations for Gaussian values.
_FENCE = 2
_FEW_ROWS, _FEW_SHARE = 3, 0.01
# How many times smaller the bulk may be drawn. More than a few far rows may well be a finding.
_SHRINKING_FOR_FEW, _SHRINKING_FOR_MANY = 2.5, 8


def far_rows(values: Floats, is_random: Floats) -> Floats:
    """Which rows of (n, d) values are far on any axis. The `is_random` ones stand for the data."""
    typical = np.sort(values[is_random], axis=0)
    if len(typical) < _MIN_ROWS:
        return np.zeros(len(values), bool)
    trimmed = int(np.ceil(_TRIMMED_SHARE * len(typical)))
    low, high = typical[trimmed], typical[-1 - trimmed]
    is_out = (values < low - _FENCE * (high - low)) | (values > high + _FENCE * (high - low))
    inner = np.ptp(np.where(is_out, low, values), axis=0)
    are_few = is_out[is_random].sum(axis=0) <= max(_FEW_ROWS, _FEW_SHARE * len(typical))
    allowed = np.where(are_few, _SHRINKING_FOR_FEW, _SHRINKING_FOR_MANY)
    # Where most rows are alike to rounding, the others are all there is to see.
    has_spread = high - low > 1e-9 * np.maximum(np.abs(low), np.abs(high))
    is_far: Floats = (is_out & has_spread & (np.ptp(values, axis=0) > allowed * inner)).any(axis=1)
    return is_far
