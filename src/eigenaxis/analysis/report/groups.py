"""Groups of rows among the scores: their means, and the ellipses about them."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from eigenaxis.files.cells import natural_order
from eigenaxis.floats import Floats
from eigenaxis.sources.arrays import ArraySource
from eigenaxis.sources.passes import merge
from eigenaxis.stats.scatter import Scatter, measure

EllipseKind: TypeAlias = Literal["data", "mean"]
MIN_ELLIPSE_ROWS = 3
MAX_TEXT_GROUPS = 100
MAX_NUMBER_GROUPS = 10
_OUTLINE_POINTS = 49
# An ellipse thinner than this, as the variance ratio on the correlation scale, is a line.
_FLAT = 1e-10


@dataclass(frozen=True)
class Group:
    """All the rows that share a value."""

    name: str
    scatter: Scatter
    """Of their scores."""

    @classmethod
    def of(cls, name: str, scores: Floats, weights: Floats | None) -> "Group":
        """From its rows' scores, (n, k)."""
        scatter = measure(ArraySource(scores, None, weights))
        assert scatter is not None
        return cls(name, scatter)

    def mean(self, pair: tuple[int, int]) -> Floats:
        """(2,), on two components counted from 0."""
        mean: Floats = self.scatter.centre.point[list(pair)]
        return mean

    def ellipse(self, pair: tuple[int, int], kind: EllipseKind, level: float) -> Floats | None:
        """(points, 2): a closed outline; None if the rows are too few, or lie on one line.

        The squared Mahalanobis radius is χ²(2) for the data. For the mean it is Hotelling's
        2(n − 1)/(n(n − 2)) · F(2, n − 2). Both quantiles have closed forms.
        """
        count = self.scatter.weight
        if min(count, self.scatter.count) < MIN_ELLIPSE_ROWS:
            return None
        covariance = self.scatter.sums[np.ix_(pair, pair)] / (count - 1)
        spreads = np.sqrt(covariance.diagonal())
        if not spreads.all() or 1 - (covariance[0, 1] / spreads.prod()) ** 2 < _FLAT:
            return None
        squared_radius = -2 * np.log1p(-level)
        if kind == "mean":
            squared_radius = (count - 1) / count * np.expm1(squared_radius / (count - 2))
        angles = np.linspace(0, 2 * np.pi, _OUTLINE_POINTS)
        circle = np.sqrt(squared_radius) * np.array([np.cos(angles), np.sin(angles)])
        outline: Floats = self.mean(pair) + (np.linalg.cholesky(covariance) @ circle).T
        return outline


@dataclass
class GroupTally:
    """Follows one column through the batches, until it has too many values to be a grouping."""

    scatters: dict[str | float, Scatter] | None = field(default_factory=dict)

    def add(self, cells: pl.Series, scores: Floats, weights: Floats | None) -> None:
        """`cells` is text or Float64, with null for a row that is in no group."""
        if self.scatters is None:
            return
        is_number = cells.dtype.is_numeric()
        most = MAX_NUMBER_GROUPS if is_number else MAX_TEXT_GROUPS
        for piece in (cells.head(4 * most), cells):
            values = piece.drop_nulls().unique()
            is_measure = is_number and bool((values != values.round()).any())
            if is_measure or len(values) > most or len({*self.scatters, *values}) > most:
                self.scatters = None
                return
        numbered = pl.DataFrame({"value": cells}).with_row_index().drop_nulls()
        for value, positions in zip(*numbered.group_by("value").agg("index"), strict=True):
            rows = positions.to_numpy()
            own_weights = None if weights is None else weights[rows]
            scatter = measure(ArraySource(scores[rows], None, own_weights))
            self.scatters[value] = merge([self.scatters.get(value), scatter])

    def groups(self) -> tuple[Group, ...] | None:
        """In the order of their values; None if the column is no grouping."""
        if self.scatters is None:
            return None
        values = sorted(self.scatters, key=lambda v: natural_order(v) if isinstance(v, str) else v)
        return tuple(Group(as_text(value), self.scatters[value]) for value in values)


def as_text(value: str | float) -> str:
    """A cell as it names a row or a group: 2007, not 2007.0."""
    return value if isinstance(value, str) else f"{value:.15g}"
