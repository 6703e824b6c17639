"""Each column's median and spread, which neither outliers nor tied values can upset.

All of it follows a shift, a change of unit or a change of sign in a column.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from eigenaxis.floats import Floats

# Far beyond any limit, and small enough to square.
_MAX_SPREADS = 1e50
# Outliers may be most of the values that differ from a tied median, so a low quantile caps it.
_LOW_SHARE, _LOW_MULTIPLE = 0.1, 10.0
_MAX_LEVELS, _LEVEL_SHARE, _LEVEL_ROWS = 10, 0.05, 3
_GRAINS_TO_A_LEVEL = 3.0
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class ColumnSpread:
    """Of the known cells. Each array has one entry for each column."""

    median: Floats
    spread: Floats
    """The typical distance from the median of the values that differ from it; 0 if none does."""
    grain: Floats
    """A difference that means nothing: about a step between few values, and 0 without ties."""
    n_values: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "ColumnSpread":
        """NaN marks a missing cell."""
        order = np.argsort(values.T, axis=1)
        columns = np.take_along_axis(values.T, order, axis=1)
        is_known = ~np.isnan(columns)
        columns, masses = np.nan_to_num(columns), weights[order] * is_known
        lower, upper = (_quantile(columns, masses, 0.5 + side) for side in (-_TIE, _TIE))
        median = lower + (upper / 2 - lower / 2)
        distances = np.abs(columns - median[:, None])
        spread = _typical(distances, masses * (distances > 0))
        is_first = is_known & (np.diff(columns, axis=1, prepend=np.nan) != 0)
        n_values = is_first.sum(axis=1)

        # For each cell, the rows that have its value: how many, and their share of the weight.
        runs = (is_first | (np.arange(len(values)) == 0)).cumsum().reshape(columns.shape)
        shares = masses / np.maximum(masses.sum(axis=1, keepdims=True), 1e-300)
        run_share = np.bincount(runs.ravel(), shares.ravel())[runs]
        run_rows = np.bincount(runs.ravel(), is_known.ravel())[runs]
        tie_chance = (shares * (run_share - shares)).sum(axis=1)
        # A common value among few is a category, however far from the others its code lies.
        is_level = is_known & (run_share >= _LEVEL_SHARE - _TIE) & (run_rows >= _LEVEL_ROWS)
        # So is a rare one that is next in line, as the top of a scale of answers is.
        step = distances.min(axis=1, initial=np.inf, where=is_known & (distances > 0))
        is_level |= is_known & (distances / step[:, None] <= n_values[:, None] + 0.25)
        has_few = n_values <= np.minimum(_MAX_LEVELS, is_known.sum(axis=1) / 2)
        farthest = (distances * is_level).max(axis=1) * has_few
        grain = np.maximum(spread * tie_chance, farthest / _GRAINS_TO_A_LEVEL)
        return cls(median, spread, grain, n_values)


@np.errstate(over="ignore")
def scaled(values: Floats, median: Floats, unit: Floats) -> Floats:
    """Distances from the median. A column whose unit is infinite has no say."""
    distances: Floats = (values - median) / unit
    return distances.clip(-_MAX_SPREADS, _MAX_SPREADS, out=distances)


def exceeded_by(values: Floats, weights: Floats, rates: ArrayLike) -> Floats:
    """Along the last dimension, the least values that only these shares of the weight exceed."""
    unequal = None if (weights == weights[0]).all() else weights
    shares = np.maximum(1 - _TIE - np.asarray(rates), 0.0)
    return np.asarray(np.quantile(values, shares, -1, weights=unequal, method="inverted_cdf"))


def _typical(distances: Floats, masses: Floats) -> Floats:
    order = np.argsort(distances, axis=1)
    distances, masses = (np.take_along_axis(array, order, 1) for array in (distances, masses))
    low, middle = (_quantile(distances, masses, share - _TIE) for share in (_LOW_SHARE, 0.5))
    # Among a few untied values, the low quantile is one chance gap.
    is_tied = distances[:, distances.shape[1] // 4] == 0
    return np.where(is_tied, np.minimum(middle, _LOW_MULTIPLE * low), middle) * masses.any(axis=1)


def _quantile(ordered: Floats, masses: Floats, share: float) -> Floats:
    totals = masses.cumsum(axis=-1)
    at = (totals < share * totals[..., -1:]).sum(axis=-1, keepdims=True)
    return np.take_along_axis(ordered, at, -1)[..., 0]
