"""What counts as variance, and what as rounding. Every decision on rank is made here."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenaxis.floats import EPS64, Floats
from eigenaxis.stats.scatter import Scatter

# Turns the typical size of a rounding error into a bound; the accuracy tests hold it to that.
ERROR_MARGIN = 8.0
# In roundings: how far a term that repeats, and so rounds the same way each time, moves a sum.
REPEATED_TERM_BIAS = 96.0


class Estimate(NamedTuple):
    """A computed covariance or Gram matrix, with what is known of its errors."""

    matrix: Floats
    rounding: Floats
    """The scale of the error that arithmetic left in each entry of the diagonal."""
    noise: Floats | None
    """Where values were rounded to int16: for each variable, a bound on the variance of that."""
    n_terms: int
    """How many products each entry is the sum of."""


def resolution_of(scatter: Scatter, std: Floats) -> Floats:
    """For each column, the spread that rounding alone accounts for.

    That is an ulp or two of the stored values (none for integers), plus what float64 arithmetic
    on the centred values adds.
    """
    centre = scatter.centre
    arithmetic = (4 + len(std) ** 0.5) * EPS64 * (std + np.abs(centre.offset))
    resolution: Floats = scatter.precision * (np.abs(centre.point) + std) + arithmetic
    return resolution


def has_variance(
    variances: Floats, vectors: Floats, resolution: Floats, count: int
) -> NDArray[np.bool_]:
    """Which unit vectors have more variance than rounding `count` rows would give them."""
    rounding: Floats = np.square(vectors) @ np.square(resolution)
    return variances > _crowding(len(resolution), count) * rounding


def _crowding(n_columns: int, count: int) -> float:
    """With fewer rows than columns, rounding piles up in the few directions that the rows span."""
    return max(1.0, n_columns / (4 * count))


@dataclass(eq=False)
class Scaling:
    """How centred columns become the analysed ones: constant ones are zeroed."""

    scatter: Scatter
    std: Floats
    """In the data's units, with divisor n; 0 for a constant column."""
    resolution: Floats
    """In the data's units."""
    factors: Floats
    """What each centred column is multiplied by."""
    varying: NDArray[np.intp]
    """The positions of the columns that are not constant."""
    total_variance: float
    """In the analysed units."""

    @classmethod
    def of(cls, scatter: Scatter, standardize: bool) -> "Scaling":
        """Find the constant columns, and scale the others to variance 1 if asked."""
        std = np.sqrt(np.maximum(scatter.variances, 0.0))
        resolution = resolution_of(scatter, std)
        varies = std > resolution
        (varying,) = varies.nonzero()
        if len(varying) < len(std):
            std *= varies
        factors = varies / (std + ~varies) if standardize else varies.astype(float)
        total = len(varying) if standardize else std.dot(std)
        return cls(scatter, std, resolution, factors, varying, float(total))

    def times(self, multipliers: Floats) -> "Scaling":
        """With each column multiplied again. One that is multiplied by 0 counts as constant."""
        std, factors = self.std * (multipliers != 0), self.factors * multipliers
        spreads = std * factors
        total = float(spreads @ spreads)
        return Scaling(self.scatter, std, self.resolution, factors, np.flatnonzero(std), total)

    @property
    def max_rank(self) -> int:
        """No more components than this can have variance."""
        return min(len(self.varying), self.scatter.count - self.scatter.is_centred)

    @cached_property
    def spreads(self) -> Floats:
        """The standard deviations of the varying columns, in the analysed units."""
        spreads: Floats = (self.std * self.factors)[self.varying]
        return spreads

    @property
    def coarsest(self) -> float:
        """The largest `resolution`, in the analysed units."""
        resolution = self.resolution * self.factors
        return float(resolution[resolution.argmax()])

    def has_variance(self, variances: Floats, vectors: Floats) -> NDArray[np.bool_]:
        """For vectors over the varying columns, in the analysed units."""
        resolution = self.narrow(self.resolution * self.factors)
        return has_variance(variances, vectors, resolution, self.scatter.count)

    def all_have_variance(self, variances: Floats, vectors: Floats) -> bool:
        """For descending variances. If the last is clear of all rounding, so are they all."""
        crowding = _crowding(len(self.factors), self.scatter.count)
        is_clear = variances[-1] > crowding * self.coarsest**2
        return bool(is_clear or self.has_variance(variances, vectors).all())

    def covariance(self) -> Floats:
        """Of the varying columns, in the analysed units."""
        sums, factors = self.scatter.sums, self.factors
        if len(self.varying) < len(factors):
            sums, factors = sums[np.ix_(self.varying, self.varying)], factors[self.varying]
        covariance: Floats = sums * (factors / self.scatter.weight)
        covariance *= factors[:, None]
        return covariance

    def rounding(self) -> Floats:
        """The scale of the error in each column's variance, in the analysed units."""
        rounding: Floats = self.scatter.rounding * np.square(self.factors) / self.scatter.weight
        return rounding

    def narrow(self, vectors: Floats) -> Floats:
        """Vectors over all the columns, without the constant ones."""
        is_whole = len(self.varying) == len(self.factors)
        return vectors if is_whole else vectors.take(self.varying, axis=-1)

    def widen(self, vectors: Floats) -> Floats:
        """Vectors over the varying columns, with zeros put in for the constant ones."""
        if len(self.varying) == len(self.factors):
            return vectors
        widened = np.zeros((len(vectors), len(self.factors)))
        # Many times quicker than one assignment to scattered columns, if the rows are long.
        for row, vector in zip(widened, vectors, strict=True):
            row[self.varying] = vector
        return widened


def correlation_floor(standardized: Scaling, first: float) -> float:
    """The eigenvalue of a correlation matrix below which its own rounding hides the data's."""
    entries = np.sqrt(len(standardized.varying)) * standardized.rounding().max()
    return float(4 * ERROR_MARGIN * (entries + EPS64 * first))
