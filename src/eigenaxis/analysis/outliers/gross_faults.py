"""Gross faults: rows beyond any tail that the others could have.

A fence starts at a high quantile of the rows' distances. It moves out for as long as a power-law
tail through the rows within it reaches further rows, and so stops at the first wide gap.
"""

import numpy as np

from eigenaxis.analysis.column_spread import exceeded_by
from eigenaxis.analysis.outliers.fitted_sample import Drawn
from eigenaxis.floats import Floats

# The values below were set by simulation.
_FENCE_POWER, _FENCE_POWER_ROWS = 1.6, 35
_MIN_GROWTH = 1.25
_SCALE_ROWS = 2000
_MOSTLY_TIED = 0.75
# In a mostly tied column, a cell this many times as far out as the nearer ones is no fault.
_ORDINARY_STEPS = 30
MIN_ROWS = 10
"""Fewer than this show nothing of a tail."""


def fault_excess(rows: Drawn, has_spe: bool, max_faults: float, count: float) -> Floats:
    """Above 1 for a gross fault. `count` is the effective number of rows."""
    some = slice(None, None, len(rows.weights) // _SCALE_ROWS | 1)
    weights, spe = rows.weights[some], rows.statistics[1] * has_spe
    scores, cells = (
        np.abs(values - exceeded_by(values[:, some], weights, 0.5)[:, None])
        for values in (rows.scores, rows.cells)
    )
    if np.mean(cells == 0) > _MOSTLY_TIED:
        return _among_ties(np.square(cells), np.square(scores).sum(axis=0) + spe, rows, max_faults)
    # Unlike the variances that divide T², these spreads are not inflated by faults.
    spreads = exceeded_by(scores[:, some], weights, 1.5 * max_faults)
    spreads = np.maximum(spreads, 1e-9 * scores.max(axis=1) + 1e-300)
    distances = np.square(scores / spreads[:, None]).sum(axis=0)
    excesses = [x / _fence(x, rows.weights, max_faults, count) for x in (distances, spe)]
    return np.asarray(np.maximum(*excesses))


def _among_ties(squares: Floats, distances: Floats, rows: Drawn, max_faults: float) -> Floats:
    """Where most cells are their column's usual value, only the others have a spread."""
    excess = np.zeros(len(distances))
    for column in squares[np.count_nonzero(squares, axis=1) >= MIN_ROWS]:
        others, weights = column[column > 0], rows.weights[column > 0]
        least = _ORDINARY_STEPS**2 * float(exceeded_by(others, weights, 0.75))
        excess = np.maximum(excess, column / _fence(others, weights, 0.75, len(others), least))
    apart = distances[squares.any(axis=0)]
    least = _ORDINARY_STEPS * float(np.quantile(apart, 0.25)) if len(apart) else np.inf
    fence = _fence(distances, rows.weights, max_faults, len(distances), least)
    return np.asarray(np.maximum(excess, distances / fence))


def _fence(values: Floats, weights: Floats, start: float, count: float, least: float = 0) -> float:
    """Grows from the inner rows for as long as a power tail would account for the next ones."""
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    fence, within = max(float(exceeded_by(values, weights, start)), least), 0
    power = _FENCE_POWER * (1 + (_FENCE_POWER_ROWS / count) ** 1.5)
    while within < (within := int(np.searchsorted(values, fence, "right"))):
        low, high = exceeded_by(values[:within], weights[:within], [0.25, 0.05])
        if not low:
            return np.inf
        fence = max(fence, high * max(min(high / low, 1e3) ** power, _MIN_GROWTH))
    return fence
