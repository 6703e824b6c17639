"""Estimating the eigenvalues that a solver did not find, which outlier limits depend on.

Their sum is the total variance less the known ones. The sum of their squares is the mean of
‖Σg‖² over random vectors g, once the known directions are taken out (Hutchinson's estimator).
A smooth curve with those two sums then stands in for them.
"""

from typing import NamedTuple

import numpy as np

from eigenaxis.floats import Floats

_FLATTEST_CURVE = 0.2


class Tail(NamedTuple):
    """What is known of a spectrum that was not found whole."""

    leading: Floats
    """The largest eigenvalues. Those past the wanted ones are rough."""
    squares: float
    """The sum of the squares of all the others."""

    def spectrum(self, total: float, size: int) -> Floats:
        """`size` descending eigenvalues that sum to `total`, or fewer if the others are 0."""
        count, rest = size - len(self.leading), total - self.leading.sum()
        if count <= 0 or rest <= 0:
            return self.leading[:size]
        top, mean = self.leading[-1], rest / count
        spread = self.squares / count - mean * mean
        curve = np.full(count, min(mean, top))
        if mean < top and spread > 0:
            # floor + (top − floor)·uᵖ has this mean and spread, for u uniform on (0, 1).
            power = max(((top - mean) ** 2 / spread - 1) / 2, _FLATTEST_CURVE)
            floor = top - (top - mean) * (power + 1) / power
            cells = -np.diff(np.linspace(1, 0, count + 1) ** (power + 1)) * count / (power + 1)
            curve = np.maximum(floor + (top - floor) * cells, 1e-6 * mean)
            curve = np.minimum(curve * (rest / curve.sum()), top)
        return np.concatenate([self.leading, curve])
