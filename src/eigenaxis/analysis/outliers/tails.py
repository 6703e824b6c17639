"""Limits that follow the fitted rows' own tails, where those are not a Gaussian's.

Gross faults are set aside first; the other rows are the inliers. The Gaussian limits then stand,
unless the inliers exceed them too often (heavy tails), or the faults hold so much variance that
they widened them (inflation). In either case the inliers' own quantiles take their place.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from eigenaxis.analysis.column_spread import exceeded_by
from eigenaxis.analysis.fitted_rows import share_left_out
from eigenaxis.analysis.outliers.control_limits import Distributions
from eigenaxis.analysis.outliers.distributions import CubeRoot, Distribution, Zero
from eigenaxis.analysis.outliers.fitted_sample import Drawn, FittedSample
from eigenaxis.analysis.outliers.gross_faults import MIN_ROWS, fault_excess
from eigenaxis.floats import Floats
from eigenaxis.model import Model

# The share of the rows that may be gross faults. A larger group is part of the data.
_MAX_FAULTS = 0.1
# Revised limits are the rows' own quantiles at these two rates. The second flags rows at α = 1%.
_SHOULDER_RATE, _FLAG_RATE = 0.1, 0.005
# A limit is rejected if its exceedances have this p-value, even with its rate times the slack.
_TESTED_RATES, _RATE_SLACK, _SIGNIFICANCE = np.array([0.02, 0.005, 0.001, 1e-4]), 1.3, 0.004
# The values below were set by simulation.
_MASKING_RATES = (0.04, 0.02)
_CERTAIN_EXCESS = 2.0
_MIN_INFLATION = 1.08
_BROAD_BODY, _BROAD_BODY_NOISE = 1.12, 1.5
_MIN_KURTOSIS, _MAX_KURTOSIS = 0.05, 0.4
_MIN_SKEW, _SKEWED_SHARE = 0.1, 0.25
_MAX_EXTRAPOLATION = 0.2
_GAUSSIAN_BODY_RATE = 1e-3
# Limits lie just above a quantile, so that rows which tie there are all within them.
_ABOVE_TIES = 1.001


@dataclass(frozen=True, eq=False)
class Tails:
    """What a sample of the fitted rows says of the distributions that were worked out for them."""

    distributions: Distributions
    rows: Drawn
    max_faults: float

    @classmethod
    def of(cls, model: Model, sample: FittedSample, distributions: Distributions) -> "Tails":
        """Any of the rows that a robust fit left out may be faults, however many they are."""
        return cls(
            distributions, sample.drawn(), min(max(_MAX_FAULTS, 1.1 * share_left_out(model)), 0.5)
        )

    def revised(self) -> Distributions:
        """The distributions of the fitted rows."""
        return (
            self.revised_for(self.distributions, self.rows.statistics)
            if self.departs
            else self.distributions
        )

    def revised_for(
        self, distributions: Distributions, statistics: Floats, count: float = 1e9
    ) -> Distributions:
        """The same revision, for other statistics of these rows. `count` is as in `CubeRoot`."""
        before = np.array([distribution.limit(_FLAG_RATE) for distribution in distributions])
        limits = np.array([self._limit(at, distributions[at], statistics[at]) for at in (0, 1)])
        limits = self._below_faults(limits) if self.departs else limits
        t2, spe = (
            distribution if limit == old else self._through(values, limit, count)
            for distribution, values, limit, old in zip(
                distributions, statistics, limits, before, strict=True
            )
        )
        return Distributions(t2, spe)

    @cached_property
    def departs(self) -> bool:
        """Whether either distribution fails these rows."""
        return self._has_heavy_tails or any(self.is_inflated)

    @cached_property
    def ordinary(self) -> NDArray[np.bool_]:
        """The rows that are no faults, gross or, among otherwise Gaussian rows, lesser."""
        if self._has_broad_body or self._count < MIN_ROWS:
            return self._inliers
        return self._inliers & ~self._beyond(0.01 / self._count)

    def _limit(self, at: int, distribution: Distribution, values: Floats) -> float:
        limit = distribution.limit(_FLAG_RATE)
        if isinstance(distribution, Zero) or not self.departs:
            return limit
        found = self._flag_quantile(values)
        if not self._has_heavy_tails:
            return min(found, limit) if self.is_inflated[at] and found else limit
        if not self._has_broad_body:
            # Where most rows are as a Gaussian's, a long tail is likelier to be lesser faults.
            found = min(found, distribution.limit(_GAUSSIAN_BODY_RATE))
        return found if self.is_inflated[at] and found else max(found, limit)

    def _below_faults(self, limits: Floats) -> Floats:
        """Lower the limits below faults that mask one another: a cluster's T² is 1/(its share).

        They drop no further than the Gaussian limit, clipped to the quantiles at `_MASKING_RATES`.
        """
        faults = self.rows.statistics[:, self._certain_faults]
        hidden = faults[:, (faults <= limits[:, None]).all(axis=0)]
        if not hidden.size:
            return limits
        low, high = self._quantiles(self.rows.statistics, _MASKING_RATES)
        floors = np.clip(
            [distribution.limit(_FLAG_RATE) for distribution in self.distributions], low, high
        )
        floors[floors == 0] = np.inf
        excess = hidden / floors[:, None]
        nearer = np.where(excess.max(axis=0) > _ABOVE_TIES**2, excess.argmax(axis=0), -1)
        lowest = [hidden[at, nearer == at].min(initial=np.inf) / _ABOVE_TIES for at in (0, 1)]
        return np.asarray(np.minimum(limits, lowest))

    def _through(self, values: Floats, limit: float, count: float) -> CubeRoot:
        median, shoulder = self._quantiles(values, [0.5, _SHOULDER_RATE])
        return CubeRoot.through(count, median, (_SHOULDER_RATE, shoulder), (_FLAG_RATE, limit))

    def _quantiles(self, values: Floats, rates: Sequence[float]) -> Floats:
        """The values that these shares of the inliers exceed."""
        return exceeded_by(values[..., self._inliers], self.rows.weights[self._inliers], rates)

    def _flag_quantile(self, values: Floats) -> float:
        """Beyond the last few rows, the tail goes on as a power of the rate."""
        outer = min(max(_FLAG_RATE, 1.5 / self._count), 0.2)
        inner = min(8 * outer, 0.5)
        low, high = self._quantiles(values, [inner, outer])
        power = np.log(high / low) / np.log(inner / outer) if low else 0.0
        return float(high * (outer / _FLAG_RATE) ** min(power, _MAX_EXTRAPOLATION) * _ABOVE_TIES)

    @cached_property
    def _count(self) -> float:
        """Kish's effective number of rows, or their weight if that is less."""
        shares = self.rows.weights / self.rows.weights.sum()
        return float(min(1 / (shares @ shares), self.rows.weights.sum()))

    @cached_property
    def _inliers(self) -> NDArray[np.bool_]:
        return np.asarray(self._excess <= 1)

    @cached_property
    def _certain_faults(self) -> NDArray[np.bool_]:
        """So far out that no ordinary tail, however long, accounts for them."""
        return np.asarray(self._excess > _CERTAIN_EXCESS)

    @cached_property
    def _excess(self) -> Floats:
        if self._count < MIN_ROWS:
            return np.zeros(len(self.rows.weights))
        has_spe = not isinstance(self.distributions.spe, Zero)
        return fault_excess(self.rows, has_spe, self.max_faults, self._count)

    @cached_property
    def _has_heavy_tails(self) -> bool:
        if self._count < MIN_ROWS:
            return False
        shares = self.rows.weights * self._inliers / (self.rows.weights @ self._inliers)
        beyond = np.array([shares @ self._beyond(rate) for rate in _TESTED_RATES])
        expected = (
            _TESTED_RATES
            * _RATE_SLACK
            * sum(not isinstance(distribution, Zero) for distribution in self.distributions)
        )
        # The chance of a Poisson count at least as large.
        chances = special.gammainc(self._count * beyond, self._count * expected)
        return bool(
            chances.min() < _SIGNIFICANCE
            or ((beyond > expected).any() and self._has_non_normal_cells)
        )

    def _beyond(self, rate: float) -> NDArray[np.bool_]:
        limits = np.array([[distribution.limit(rate)] for distribution in self.distributions])
        return np.asarray((self.rows.statistics > limits).any(axis=0))

    @cached_property
    def _has_non_normal_cells(self) -> bool:
        """Among the rows within the limits. This shows in fewer rows than a count of flags does."""
        inner = self._inliers & ~self._beyond(_FLAG_RATE)
        if np.count_nonzero(inner) < MIN_ROWS:
            return False
        weights = self.rows.weights[inner]
        return _is_skewed_or_peaked(self.rows.cells[:, inner], weights / weights.sum(), self._count)

    @cached_property
    def is_inflated(self) -> list[bool]:
        """For T² and SPE, whether gross faults hold much of its sum."""
        overall = np.average(self.rows.statistics, 1, self.rows.weights)
        without = np.average(self.rows.statistics, 1, self.rows.weights * ~self._certain_faults)
        return list(overall > _MIN_INFLATION * without)

    @cached_property
    def _has_broad_body(self) -> bool:
        """Whether the middle rows, which hold no faults, differ more than a Gaussian's do."""
        allowed = _BROAD_BODY + _BROAD_BODY_NOISE / self._count**0.5
        for distribution, values in zip(self.distributions, self.rows.statistics, strict=True):
            low, high = self._quantiles(values, [0.75, 0.25])
            expected = distribution.limit(0.25) / (distribution.limit(0.75) or np.inf)
            if expected and high > low * expected**allowed:
                return True
        return self._has_non_normal_cells


def _is_skewed_or_peaked(cells: Floats, shares: Floats, count: float) -> bool:
    """Of (columns, n) cells. No one column decides, since it may be where lesser faults are."""
    varies = np.ptp(cells, axis=1) > 0
    if np.mean(~varies) > _SKEWED_SHARE:
        return True
    cells = cells[varies]
    cells = (cells - (cells @ shares)[:, None]) / np.ptp(cells, axis=1, keepdims=True)
    cells /= np.sqrt(np.square(cells) @ shares)[:, None]
    squares = np.square(cells)
    is_skewed = np.abs((squares * cells) @ shares) > _MIN_SKEW + 2 * (6 / count) ** 0.5
    variance = 24 / count
    kurtosis = np.minimum(np.square(squares) @ shares - 3, max(3 * variance**0.5, _MAX_KURTOSIS))
    error = (variance * np.mean(((cells * shares) @ cells.T) ** 4)) ** 0.5
    return bool(is_skewed.mean() > _SKEWED_SHARE or kurtosis.mean() > _MIN_KURTOSIS + 2 * error)
