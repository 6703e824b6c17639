"""Limits that follow the fitted rows' own tails, where those are not a Gaussian's.

Gross faults are set aside first, so that they have no say. A law then stands unless the other
rows exceed its limits too often, or the faults hold so much variance that they widened it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from eigenaxis.analysis.outliers.control_limits import Laws
from eigenaxis.analysis.outliers.distributions import CubeRoot, Law, Zero
from eigenaxis.analysis.outliers.fitted_sample import Drawn
from eigenaxis.analysis.outliers.gross_faults import FEWEST_ROWS, fault_excess, upper
from eigenaxis.floats import Floats

MOST_FAULTS = 0.1
"""The share of the rows that may be gross faults. A larger group is part of the data."""
# A revised law has the rows' own limits at these two rates. The second flags rows at α = 1%.
_SHOULDER_RATE, _FLAG_RATE = 0.1, 0.005
# A law falls if, even were its rates this much higher, the rows would have so small a chance.
_TESTED_RATES, _RATE_SLACK, _CHANCE = np.array([0.02, 0.005, 0.001, 1e-4]), 1.3, 0.004
# The values below were set by simulation.
_YIELDING_RATES = (0.04, 0.02)
_PLAINLY_GROSS = 2.0
_LEAST_INFLATION = 1.08
_BROAD_BODY, _BROAD_BODY_NOISE = 1.12, 1.5
_LEAST_KURTOSIS, _MOST_KURTOSIS = 0.05, 0.4
_LEAST_SKEW, _SKEWED_SHARE = 0.1, 0.25
_MOST_EXTRAPOLATION = 0.2
_GAUSSIAN_BODY_RATE = 1e-3
# Few-valued rows tie, and rounding must not part them.
_ABOVE_TIES = 1.001


@dataclass(frozen=True, eq=False)
class Tails:
    """What a sample of the fitted rows says of the laws that were worked out for them."""

    laws: Laws
    rows: Drawn
    most_faults: float = MOST_FAULTS

    def revised(self) -> Laws:
        """The laws of the fitted rows."""
        return self.revised_for(self.laws, self.rows.statistics) if self.departs else self.laws

    def revised_for(self, laws: Laws, statistics: Floats, count: float = 1e9) -> Laws:
        """Other laws, of other values for the same rows. `count` goes to each `CubeRoot`."""
        before = np.array([law.limit(_FLAG_RATE) for law in laws])
        limits = np.array([self._limit(at, laws[at], statistics[at]) for at in (0, 1)])
        limits = self._below_faults(limits) if self.departs else limits
        t2, spe = (
            law if limit == old else self._through(values, limit, count)
            for law, values, limit, old in zip(laws, statistics, limits, before, strict=True)
        )
        return Laws(t2, spe)

    @cached_property
    def departs(self) -> bool:
        """Whether either law fails these rows."""
        return self._is_heavy or any(self.is_inflated)

    @cached_property
    def ordinary(self) -> NDArray[np.bool_]:
        """The rows that are no faults, gross or, among otherwise Gaussian rows, lesser."""
        if self._is_broad or self._count < FEWEST_ROWS:
            return self._sound
        return self._sound & ~self._beyond(0.01 / self._count)

    def _limit(self, at: int, law: Law, values: Floats) -> float:
        limit = law.limit(_FLAG_RATE)
        if isinstance(law, Zero) or not self.departs:
            return limit
        found = self._flag_quantile(values[self._sound], self.rows.weights[self._sound])
        if not self._is_heavy:
            return min(found, limit) if self.is_inflated[at] and found else limit
        if not self._is_broad:
            # Where most rows are as a Gaussian's, a long tail is likelier to be lesser faults.
            found = min(found, law.limit(_GAUSSIAN_BODY_RATE))
        return found if self.is_inflated[at] and found else max(found, limit)

    def _below_faults(self, limits: Floats) -> Floats:
        """Faults that take a component hold one another's T² down, a cluster's to 1/(its share).

        A limit gives way to them as far as the textbook's, but within two rates.
        """
        faults = self.rows.statistics[:, self._plain_faults]
        hidden = faults[:, (faults <= limits[:, None]).all(axis=0)]
        if not hidden.size:
            return limits
        weights, sound = self.rows.weights[self._sound], self.rows.statistics[:, self._sound]
        low, high = np.array([upper(values, weights, _YIELDING_RATES) for values in sound]).T
        floors = np.clip([law.limit(_FLAG_RATE) for law in self.laws], low, high)
        floors[floors == 0] = np.inf
        excess = hidden / floors[:, None]
        nearer = np.where(excess.max(axis=0) > _ABOVE_TIES**2, excess.argmax(axis=0), -1)
        lowest = [hidden[at, nearer == at].min(initial=np.inf) / _ABOVE_TIES for at in (0, 1)]
        return np.asarray(np.minimum(limits, lowest))

    def _through(self, values: Floats, limit: float, count: float) -> CubeRoot:
        rates = [0.5, _SHOULDER_RATE]
        median, shoulder = upper(values[self._sound], self.rows.weights[self._sound], rates)
        return CubeRoot.through(count, median, (_SHOULDER_RATE, shoulder), (_FLAG_RATE, limit))

    def _flag_quantile(self, values: Floats, weights: Floats) -> float:
        """Beyond the last few rows, the tail goes on as a power of the rate."""
        outer = min(max(_FLAG_RATE, 1.5 / self._count), 0.2)
        inner = min(8 * outer, 0.5)
        low, high = upper(values, weights, [inner, outer])
        power = np.log(high / low) / np.log(inner / outer) if low else 0.0
        return float(high * (outer / _FLAG_RATE) ** min(power, _MOST_EXTRAPOLATION) * _ABOVE_TIES)

    @cached_property
    def _count(self) -> float:
        """Kish's effective number of rows, or their weight if that is less."""
        shares = self.rows.weights / self.rows.weights.sum()
        return float(min(1 / (shares @ shares), self.rows.weights.sum()))

    @cached_property
    def _sound(self) -> NDArray[np.bool_]:
        return np.asarray(self._excess <= 1)

    @cached_property
    def _plain_faults(self) -> NDArray[np.bool_]:
        """So far out that no ordinary tail, however long, accounts for them."""
        return np.asarray(self._excess > _PLAINLY_GROSS)

    @cached_property
    def _excess(self) -> Floats:
        if self._count < FEWEST_ROWS:
            return np.zeros(len(self.rows.weights))
        has_spe = not isinstance(self.laws.spe, Zero)
        return fault_excess(self.rows, has_spe, self.most_faults, self._count)

    @cached_property
    def _is_heavy(self) -> bool:
        if self._count < FEWEST_ROWS:
            return False
        shares = self.rows.weights * self._sound / (self.rows.weights @ self._sound)
        beyond = np.array([shares @ self._beyond(rate) for rate in _TESTED_RATES])
        expected = _TESTED_RATES * _RATE_SLACK * sum(not isinstance(law, Zero) for law in self.laws)
        # The chance of a Poisson count at least as large.
        chances = special.gammainc(self._count * beyond, self._count * expected)
        return bool(chances.min() < _CHANCE or ((beyond > expected).any() and self._has_odd_cells))

    def _beyond(self, rate: float) -> NDArray[np.bool_]:
        limits = np.array([[law.limit(rate)] for law in self.laws])
        return np.asarray((self.rows.statistics > limits).any(axis=0))

    @cached_property
    def _has_odd_cells(self) -> bool:
        """Among the rows within the limits. This shows in fewer rows than a count of flags does."""
        inner = self._sound & ~self._beyond(_FLAG_RATE)
        if np.count_nonzero(inner) < FEWEST_ROWS:
            return False
        weights = self.rows.weights[inner]
        return _is_skewed_or_peaked(self.rows.cells[:, inner], weights / weights.sum(), self._count)

    @cached_property
    def is_inflated(self) -> list[bool]:
        """For T² and SPE, whether gross faults hold much of its sum."""
        overall = np.average(self.rows.statistics, 1, self.rows.weights)
        without = np.average(self.rows.statistics, 1, self.rows.weights * ~self._plain_faults)
        return list(overall > _LEAST_INFLATION * without)

    @cached_property
    def _is_broad(self) -> bool:
        """Whether the middle rows, which hold no faults, differ more than a Gaussian's do."""
        allowed = _BROAD_BODY + _BROAD_BODY_NOISE / self._count**0.5
        for at, law in enumerate(self.laws):
            values = self.rows.statistics[at, self._sound]
            low, high = upper(values, self.rows.weights[self._sound], [0.75, 0.25])
            expected = law.limit(0.25) / (law.limit(0.75) or np.inf)
            if expected and high > low * expected**allowed:
                return True
        return self._has_odd_cells


def _is_skewed_or_peaked(cells: Floats, shares: Floats, count: float) -> bool:
    """Of (columns, n) cells. No one column decides, since it may be where lesser faults are."""
    varies = np.ptp(cells, axis=1) > 0
    if np.mean(~varies) > _SKEWED_SHARE:
        return True
    cells = cells[varies]
    cells = (cells - (cells @ shares)[:, None]) / np.ptp(cells, axis=1, keepdims=True)
    cells /= np.sqrt(np.square(cells) @ shares)[:, None]
    squares = np.square(cells)
    is_skewed = np.abs((squares * cells) @ shares) > _LEAST_SKEW + 2 * (6 / count) ** 0.5
    variance = 24 / count
    kurtosis = np.minimum(np.square(squares) @ shares - 3, max(3 * variance**0.5, _MOST_KURTOSIS))
    error = (variance * np.mean(((cells * shares) @ cells.T) ** 4)) ** 0.5
    return bool(is_skewed.mean() > _SKEWED_SHARE or kurtosis.mean() > _LEAST_KURTOSIS + 2 * error)
