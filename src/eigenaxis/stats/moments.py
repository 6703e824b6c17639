"""`Moments`: the mean and covariance of some data, and the geometry that they imply."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from eigenaxis.errors import EigenaxisError, listing, require_choice
from eigenaxis.floats import Floats
from eigenaxis.names import default_names, find_columns
from eigenaxis.options import checked_ddof
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.checks import aligned, as_numbers
from eigenaxis.sources.dataset import Dataset, Schema
from eigenaxis.sources.mapping import map_rows
from eigenaxis.sources.passes import RowFunction
from eigenaxis.stats.algebra import mapped, reordered, scatter_from_covariance, shrunk
from eigenaxis.stats.mahalanobis import OFF_SUBSPACE_WAYS, Whitening
from eigenaxis.stats.scaling import Scaling
from eigenaxis.stats.scatter import UNKNOWN_COUNT, Scatter, measure, range_error
from eigenaxis.storage import Centre, Dense
from eigenaxis.wording import Note, say


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """The count, mean and covariance of d columns. Immutable, and mergeable with ``+``.

    A positive number times a `Moments` multiplies every row's weight, so ``0.99 * old + new``
    forgets old rows gradually.

    Make one with `eigenaxis.moments` or `Moments.from_covariance`. Methods that take `rows` accept
    any kind of data and return the same kind of container. They raise `EigenaxisError` for other
    columns than these, and for missing or infinite cells.

    Attributes:
        ddof: Variances have the divisor n − ddof.

    >>> import eigenaxis as ea
    >>> both = ea.moments([[5, 3], [4, 4]]) + ea.moments([[1, 1], [2, 0]])
    >>> both.mean.tolist(), both.covariance.round(10).tolist()
    ([3.0, 2.0], [[2.5, 2.0], [2.0, 2.5]])
    """

    scatter: Scatter
    ddof: int
    schema: Schema
    reading_notes: tuple[Note, ...] = ()

    @classmethod
    def from_covariance(
        cls,
        covariance: ArrayLike,
        mean: ArrayLike | None = None,
        n_rows: float | None = None,
        ddof: int = 0,
        columns: Iterable[str] | None = None,
    ) -> "Moments":
        """Return the moments that have this covariance.

        Args:
            covariance: (d, d), whose divisor was `n_rows` − `ddof`.
            mean: (d,); zeros by default.
            n_rows: Needed to merge, to change the divisor, and for outlier limits.
            ddof: 0 or 1.
            columns: The d names; by default a frame's own.

        Raises:
            EigenaxisError: If the matrix is not symmetric, or has a negative eigenvalue.

        >>> Moments.from_covariance([[4, 0], [0, 1]]).std.tolist()
        [2.0, 1.0]
        """
        ddof = checked_ddof(ddof)
        own_names = getattr(covariance, "columns", None)
        mean = aligned(mean, None if own_names is None else [str(name) for name in own_names])
        scatter = scatter_from_covariance(covariance, mean, n_rows, ddof)
        columns = own_names if columns is None else columns
        return cls(scatter, ddof, _schema(columns, len(scatter.rounding)))

    @property
    def n_rows(self) -> float | None:
        """The number of rows, the sum of their weights, or Kish's effective number; or None."""
        return self.scatter.n_rows

    @property
    def n_columns(self) -> int:
        """d, the number of variables."""
        return self.schema.n_columns

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The column names; None if the data had none."""
        return self.schema.names

    @property
    def notes(self) -> tuple[Note, ...]:
        """What was assumed or left out."""
        return self.reading_notes + dropped_rows_notes(self.scatter)

    @property
    def mean(self) -> Floats:
        """(d,): each column's mean."""
        return self.scatter.centre.point

    @property
    def covariance(self) -> Floats:
        """(d, d), with the divisor n − `ddof`."""
        return self.scatter.sums * (self._inflation / self.scatter.weight)

    @property
    def std(self) -> Floats:
        """(d,): each column's standard deviation; exactly 0 for a constant one."""
        return self._scaling.std * math.sqrt(self._inflation)

    @property
    def correlation(self) -> Floats:
        """(d, d). A constant column is set aside: its row and column are 0."""
        factors = self._scaling.factors
        correlation: Floats = self.scatter.sums / self.scatter.weight * np.outer(factors, factors)
        np.fill_diagonal(correlation, factors > 0)
        return np.clip(correlation, -1.0, 1.0)

    @property
    def rank(self) -> int:
        """How many directions have variance, judged on the correlation scale."""
        return self._whitening.rank

    def center(self, rows: Any) -> Any:
        """Return the rows less the mean, (n, d).

        >>> Moments.from_covariance([[4, 0], [0, 1]], [1, 1]).center([5, 3]).tolist()
        [4.0, 2.0]
        """
        return self._map_centred(rows, None)

    def standardize(self, rows: Any) -> Any:
        """Return the centred rows over the standard deviations, (n, d); 0 in a constant column.

        >>> Moments.from_covariance([[4, 0], [0, 1]], [1, 1]).standardize([5, 3]).tolist()
        [2.0, 2.0]
        """
        return self._map_centred(rows, self._scaling.factors / math.sqrt(self._inflation))

    def variance_along(self, direction: ArrayLike) -> float:
        """Return wᵀΣw, for the unit vector w along d numbers that are not all 0.

        >>> Moments.from_covariance([[4, 0], [0, 1]]).variance_along([3, 0])
        4.0
        """
        unit = self._unit(direction)
        return max(float(unit @ self.covariance @ unit), 0.0)

    def reconstruction_error_along(self, direction: ArrayLike) -> float:
        """Return the mean squared distance of the rows from a line through the mean: tr Σ − wᵀΣw.

        >>> Moments.from_covariance([[4, 0], [0, 1]]).reconstruction_error_along([3, 0])
        1.0
        """
        return max(float(np.trace(self.covariance)) - self.variance_along(direction), 0.0)

    def linear_map(self, matrix: ArrayLike, columns: Iterable[str] | None = None) -> "Moments":
        """Return the moments of y = Aᵀx, for A of shape (d, m) or (d,), with m names in `columns`.

        >>> Moments.from_covariance([[4, 0], [0, 1]]).linear_map([1, 10]).covariance.tolist()
        [[104.0]]
        """
        values = as_numbers(aligned(matrix, self.columns), "moments.matrix")
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or len(values) != self.n_columns or not values.size:
            raise EigenaxisError("moments.map_shape", count=self.n_columns, shape=values.shape)
        return Moments(mapped(self._scaling, values), self.ddof, _schema(columns, values.shape[1]))

    def shrink(
        self, amount: float, toward: Literal["identity", "diagonal"] = "identity"
    ) -> "Moments":
        """Return moments whose covariance is blended, by 0 to 1, with a diagonal one.

        That is (tr Σ / d)·I for "identity", or its own diagonal, which keeps the units.

        >>> Moments.from_covariance([[4, 0], [0, 1]]).shrink(0.5).covariance.tolist()
        [[3.25, 0.0], [0.0, 1.75]]
        """
        require_choice("toward", toward, ("identity", "diagonal"))
        if not 0 <= amount <= 1:
            raise EigenaxisError("moments.bad_amount", value=amount)
        return replace(self, scatter=shrunk(self.scatter, amount, toward == "diagonal"))

    def mahalanobis(
        self,
        rows: Any,
        squared: bool = False,
        off_subspace: Literal["error", "ignore", "infinite"] = "error",
    ) -> Any:
        """Return each row's distance from the mean in standard deviations, (n,), or its square.

        With a singular covariance, the distance is measured within the data's subspace.
        `off_subspace` says what becomes of a row that leaves it by more than rounding.

        >>> float(Moments.from_covariance([[4, 0], [0, 1]]).mahalanobis([2, 1], squared=True))
        2.0
        """
        require_choice("off_subspace", off_subspace, OFF_SUBSPACE_WAYS)
        compute = partial(_distances, self._whitening, self._inflation, squared, off_subspace)
        function = RowFunction(compute, None, ["mahalanobis"], products=self.n_columns)
        return map_rows(rows, self.schema, function)

    def log_density(self, rows: Any) -> Any:
        """Return the logarithm of the Gaussian density N(row; mean, covariance), (n,).

        Raises:
            EigenaxisError: If the covariance is singular.

        >>> float(Moments.from_covariance([[1]]).log_density([0]).round(4))
        -0.9189
        """
        size = self.n_columns
        if self.rank < size:
            raise EigenaxisError("moments.singular", rank=self.rank, size=size)
        peak = self._whitening.log_determinant + size * math.log(2 * math.pi * self._inflation)
        compute = partial(_log_densities, self._whitening, self._inflation, -peak / 2)
        return map_rows(
            rows, self.schema, RowFunction(compute, None, ["log_density"], products=size)
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file, whole or not at all, that `eigenaxis.load` reads back exactly.

        Raises:
            EigenaxisError: If the path cannot be written to, or holds a table.
        """
        from eigenaxis.files.archive import write_archive

        scatter = self.scatter
        facts = {
            "count": None if scatter.count == UNKNOWN_COUNT else scatter.count,
            "weight": scatter.weight,
            "mean_weight": scatter.mean_weight,
            "is_reliability": scatter.is_reliability,
            "dropped": scatter.dropped,
            "ddof": self.ddof,
            "notes": [vars(note) for note in self.reading_notes],
        }
        arrays = vars(scatter.centre) | {
            "sums": scatter.sums,
            "precision": np.broadcast_to(scatter.precision, self.n_columns),
            "rounding": scatter.rounding,
        }
        write_archive(path, "moments", facts | self.schema.as_facts(), arrays)

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        if self.n_rows is None or other.n_rows is None:
            raise EigenaxisError("moments.merge_without_count")
        if self.ddof != other.ddof:
            raise EigenaxisError("moments.merge_ddof", first=self.ddof, second=other.ddof)
        if self.scatter.is_reliability != other.scatter.is_reliability:
            raise EigenaxisError("preprocessing.merge_weight_types")
        if self.n_columns != other.n_columns:
            raise EigenaxisError(
                "moments.merge_columns", first=self.n_columns, second=other.n_columns
            )
        addend = other.scatter
        if self.columns and other.columns and self.columns != other.columns:
            addend = reordered(addend, find_columns(self.columns, other.columns))
        scatter, schema = self.scatter + addend, self.schema if self.columns else other.schema
        if (error := range_error(scatter)) is not None:
            raise error.located(schema.names)
        new_notes = tuple(note for note in other.reading_notes if note not in self.reading_notes)
        return Moments(scatter, self.ddof, schema, self.reading_notes + new_notes)

    def __radd__(self, other: int) -> "Moments":
        """So that the built-in `sum`, which starts from 0, works."""
        return self if other == 0 else NotImplemented

    def __mul__(self, factor: float) -> "Moments":
        if not isinstance(factor, Real):
            return NotImplemented
        if self.n_rows is None:
            raise EigenaxisError("moments.merge_without_count")
        if not 0 < factor < math.inf:
            raise EigenaxisError("preprocessing.bad_factor", value=factor)
        if (error := range_error(scatter := self.scatter * float(factor))) is not None:
            raise error.located(self.columns)
        return replace(self, scatter=scatter)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        code = "display.moments_of_columns" if self.n_rows is None else "display.moments"
        divisor = divisor_name(self.ddof)
        title = say(code, n_rows=self.n_rows, n_columns=self.n_columns, divisor=divisor)
        names = listing(self.columns or default_names(self.n_columns))
        with np.printoptions(precision=5, threshold=8, suppress=True):
            values = {"mean": self.mean, "std": self.std}
            return say("display.moments_values", title=title, names=names, **values)

    @property
    def _inflation(self) -> float:
        return self.scatter.inflation(self.ddof)

    @cached_property
    def _scaling(self) -> Scaling:
        return Scaling.of(self.scatter, standardize=True)

    @cached_property
    def _whitening(self) -> Whitening:
        return Whitening(self.scatter)

    def _map_centred(self, rows: Any, factors: Floats | None) -> Any:
        compute = partial(_centred, self.scatter.centre, factors)
        return map_rows(rows, self.schema, RowFunction(compute, self.n_columns, None, dense=True))

    def _unit(self, direction: ArrayLike) -> Floats:
        vector = (
            as_numbers(aligned(direction, self.columns), "moments.direction").squeeze().reshape(-1)
        )
        if len(vector) != self.n_columns or not vector.any():
            raise EigenaxisError("moments.bad_direction", count=self.n_columns, value=str(vector))
        vector = vector / np.abs(vector).max()
        unit: Floats = vector / np.linalg.norm(vector)
        return unit


def moments_of(dataset: Dataset, ddof: int = 0, is_reliability: bool = False) -> Moments:
    """From one pass. It is an error if no row is left."""
    if (scatter := measure(dataset)) is None:
        raise EigenaxisError("fit.no_complete_rows")
    scatter = replace(scatter, is_reliability=True) if is_reliability else scatter
    return Moments(scatter, ddof, dataset.schema, tuple(dataset.notes))


def divisor_name(ddof: int) -> str:
    """The divisor of a variance, as it is written."""
    return f"n − {ddof}" if ddof else "n"


def dropped_rows_notes(scatter: Scatter) -> tuple[Note, ...]:
    """The note on rows left out for missing cells, if any were."""
    return (Note("fit.rows_dropped", {"count": scatter.dropped}),) if scatter.dropped else ()


def _centred(centre: Centre, factors: Floats | None, block: Block) -> Dense:
    rows = block.values.centred(centre, block.scratch)
    rows = rows if factors is None else rows.scale_columns(factors)
    block.require_finite_result(rows.array)
    return rows


def _distances(
    whitening: Whitening, inflation: float, squared: bool, off_subspace: str, block: Block
) -> Floats:
    squares = whitening.squared_distances(block, off_subspace) / inflation
    return squares if squared else np.sqrt(squares)


def _log_densities(whitening: Whitening, inflation: float, peak: float, block: Block) -> Floats:
    return peak - whitening.squared_distances(block, "error") / (2 * inflation)


def _schema(columns: Iterable[Any] | None, count: int) -> Schema:
    names = None if columns is None else tuple(map(str, columns))
    if names is not None and (len(names) != count or len(set(names)) != count):
        raise EigenaxisError("moments.bad_names", count=count, names=list(names))
    return Schema(count, names)
