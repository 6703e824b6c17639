"""Distributions of T² and SPE over ordinary rows. Each gives limits and p-values."""

import math
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from eigenaxis.floats import Floats

# The upper tail is compared with draws at these rates, as far out as a few thousand reach.
_MATCHED_RATES = np.geomspace(0.15, 0.003, 12)
MAX_SKEW = 1.0
"""Of a `CubeRoot`. The model format allows no more."""


class Distribution(Protocol):
    """A distribution, seen from its upper tail."""

    def limit(self, alpha: float) -> float:
        """The value that this share of ordinary rows exceed."""

    def p_values(self, values: Floats) -> Floats:
        """The share of ordinary rows that exceed each value."""


@dataclass(frozen=True)
class Zero:
    """Ordinary rows give exactly 0."""

    def limit(self, alpha: float) -> float:
        return 0.0

    def p_values(self, values: Floats) -> Floats:
        return 1.0 - np.sign(values)


@dataclass(frozen=True)
class Beta:
    """``scale · Beta(a, b)``."""

    a: float
    b: float
    scale: float

    def limit(self, alpha: float) -> float:
        return self.scale * float(special.betainccinv(self.a, self.b, alpha))

    def p_values(self, values: Floats) -> Floats:
        return np.asarray(special.betaincc(self.a, self.b, np.minimum(values / self.scale, 1.0)))


@dataclass(frozen=True)
class ChiSquare:
    """``scale · (shift + χ²(a) / χ²(b)) ** power``. Without `b` there is no denominator."""

    a: float
    b: float | None
    scale: float
    shift: float = 0.0
    power: float = 1.0

    def _bases(self, alpha: ArrayLike) -> Floats:
        if self.b is None:
            return np.asarray(self.shift + special.chdtri(self.a, alpha))
        numerator = special.betainccinv(self.a / 2, self.b / 2, alpha)
        return np.asarray(
            self.shift + numerator / special.betaincinv(self.b / 2, self.a / 2, alpha)
        )

    def limit(self, alpha: float) -> float:
        return float(self.scale * self._bases(alpha) ** self.power)

    @np.errstate(over="ignore")
    def p_values(self, values: Floats) -> Floats:
        bases = np.maximum((values / self.scale) ** (1 / self.power) - self.shift, 0.0)
        if self.b is None:
            return np.asarray(special.chdtrc(self.a, bases))
        return np.asarray(special.fdtrc(self.a, self.b, bases * (self.b / self.a)))

    def matched(self, draws: Floats) -> "ChiSquare":
        """With the scale and power at which the upper tail is that of the draws."""
        found = np.log(np.maximum(np.quantile(draws, 1 - _MATCHED_RATES), 1e-300))
        bases = np.log(self._bases(_MATCHED_RATES))
        # Draws that all but coincide would give a power of 0, which has no inverse.
        power = max(float(found.std() / bases.std()), 1e-6)
        return replace(self, scale=math.exp(found.mean() - power * bases.mean()), power=power)


@dataclass(frozen=True)
class CubeRoot:
    """Student's prediction for values whose cube roots are near normal, from `count` of them.

    Those of χ² variables are (Wilson and Hilferty, 1931).
    `skew` is what asymmetry the cube roots have left; it stretches the upper tail.
    """

    count: float
    mean: float
    spread: float
    skew: float

    @classmethod
    def through(
        cls, count: float, median: float, inner: tuple[float, float], outer: tuple[float, float]
    ) -> "CubeRoot":
        """With the limits of two (rate, limit) pairs, and the skew that best gives the median."""
        top = float(np.cbrt(outer[1]))
        rise = max(top - np.cbrt(inner[1]), 1e-4 * top)
        distributions = []
        for skew in np.linspace(0, MAX_SKEW, 11).tolist():
            unit = cls(count, 0.0, 1.0, skew)
            low, high = unit._root(inner[0]), unit._root(outer[0])
            spread = float(min(rise / (high - low), 0.99 * top / high))
            distributions.append(cls(count, top - spread * high, spread, skew))
        return min(
            distributions, key=lambda distribution: abs(distribution._root(0.5) - np.cbrt(median))
        )

    @property
    def _width(self) -> float:
        return self.spread * math.sqrt(1 + 1 / self.count)

    @property
    def _bend(self) -> float:
        return max(self.skew / 3, 1e-6)

    def _root(self, alpha: float) -> float:
        t = -float(special.stdtrit(self.count - 1, alpha))
        stretched = np.expm1(self._bend * t) / self._bend - self._bend / 2
        return float(self.mean + self._width * stretched)

    @np.errstate(over="ignore")
    def limit(self, alpha: float) -> float:
        return float(np.maximum(self._root(alpha), 0.0) ** 3)

    @np.errstate(divide="ignore")
    def p_values(self, values: Floats) -> Floats:
        stretched = (np.cbrt(values) - self.mean) / self._width + self._bend / 2
        t = np.log1p(np.maximum(stretched * self._bend, -1.0)) / self._bend
        return np.asarray(special.stdtr(self.count - 1, -t))
