"""Which rows lie beyond any tail that the others could have."""

import numpy as np
from numpy.typing import ArrayLike

from eigenaxis.analysis.outliers.fitted_sample import Drawn
from eigenaxis.floats import Floats

# The values below were set by simulation.
_FENCE_POWER, _FENCE_POWER_ROWS = 1.6, 35
_LEAST_GROWTH = 1.25
_SCALE_ROWS = 2000
_MOSTLY_TIED = 0.75
# In such a column, a cell this many times as far out as the nearer ones is no fault.
_ORDINARY_STEPS = 30
FEWEST_ROWS = 10
"""Fewer than this show nothing of a tail."""


def fault_excess(rows: Drawn, has_spe: bool, most_faults: float, count: float) -> Floats:
    """Above 1 for a gross fault. `count` is the effective number of rows."""
    some = slice(None, None, len(rows.weights) // _SCALE_ROWS | 1)
    weights, spe = rows.weights[some], rows.statistics[1] * has_spe
    scores, cells = (
        np.abs(values - np.array([[upper(row[some], weights, 0.5)] for row in values]))
        for values in (rows.scores, rows.cells)
    )
    if np.mean(cells == 0) > _MOSTLY_TIED:
        return _among_ties(np.square(cells), np.square(scores).sum(axis=0) + spe, rows, most_faults)
    # Unlike the variances that divide T², these spreads are not inflated by faults.
    spreads = np.array([upper(row[some], weights, 1.5 * most_faults) for row in scores])
    spreads = np.maximum(spreads, 1e-9 * scores.max(axis=1) + 1e-300)
    distances = np.square(scores / spreads[:, None]).sum(axis=0)
    excesses = [x / _fence(x, rows.weights, most_faults, count) for x in (distances, spe)]
    return np.asarray(np.maximum(*excesses))


def _among_ties(squares: Floats, distances: Floats, rows: Drawn, most_faults: float) -> Floats:
    """Where most cells are their column's usual value, only the others have a spread."""
    excess = np.zeros(len(distances))
    for column in squares[np.count_nonzero(squares, axis=1) >= FEWEST_ROWS]:
        others, weights = column[column > 0], rows.weights[column > 0]
        least = _ORDINARY_STEPS**2 * float(upper(others, weights, 0.75))
        excess = np.maximum(excess, column / _fence(others, weights, 0.75, len(others), least))
    apart = distances[squares.any(axis=0)]
    least = _ORDINARY_STEPS * float(np.quantile(apart, 0.25)) if len(apart) else np.inf
    fence = _fence(distances, rows.weights, most_faults, len(distances), least)
    return np.asarray(np.maximum(excess, distances / fence))


def _fence(values: Floats, weights: Floats, start: float, count: float, least: float = 0) -> float:
    """Grows from the inner rows for as long as a power tail would account for the next ones."""
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    fence, within = max(float(upper(values, weights, start)), least), 0
    power = _FENCE_POWER * (1 + (_FENCE_POWER_ROWS / count) ** 1.5)
    while within < (within := int(np.searchsorted(values, fence, "right"))):
        low, high = upper(values[:within], weights[:within], [0.25, 0.05])
        if not low:
            return np.inf
        fence = max(fence, high * max(min(high / low, 1e3) ** power, _LEAST_GROWTH))
    return fence


def upper(values: Floats, weights: Floats, rates: ArrayLike) -> Floats:
    """The values that these shares of the weight exceed."""
    unequal = None if (weights == weights[0]).all() else weights
    shares = 1 - np.asarray(rates)
    return np.asarray(np.quantile(values, shares, weights=unequal, method="inverted_cdf"))
