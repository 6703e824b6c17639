"""`Moments`: the mean and covariance of some data, and the geometry that they imply."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from eigenaxis.errors import EigenaxisError, listing, require_choice
from eigenaxis.names import default_names, find_columns
from eigenaxis.sources.base import RowFunction
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.checks import aligned, as_numbers
from eigenaxis.sources.mapping import map_rows, require_finite_result
from eigenaxis.sources.matrices import Floats, Matrix
from eigenaxis.stats.algebra import mapped, reordered, scatter_from_covariance, shrunk
from eigenaxis.stats.centring import centred
from eigenaxis.stats.distance import OFF_SUBSPACE_WAYS, Whitening
from eigenaxis.stats.rank import Scaling
from eigenaxis.stats.scatter import UNKNOWN_COUNT, Scatter, checked_ddof, range_error
from eigenaxis.wording import Note


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """Immutable and mergeable: ``moments(a) + moments(b)`` is the moments of both sets of rows.

    Make one with `eigenaxis.moments` or `Moments.from_covariance`. Variances have the divisor
    n − `ddof`. Methods that take `rows` accept any kind of data and return the same kind.
    """

    scatter: Scatter
    ddof: int = 0
    columns: tuple[str, ...] | None = None
    """The column names; None if the data had none."""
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
        """Moments with a given covariance, whose divisor was `n_rows` − `ddof`."""
        ddof = checked_ddof(ddof)
        own_names = getattr(covariance, "columns", None)
        mean = aligned(mean, None if own_names is None else [str(name) for name in own_names])
        scatter = scatter_from_covariance(covariance, mean, n_rows, ddof)
        columns = own_names if columns is None else columns
        return cls(scatter, ddof, _names(columns, len(scatter.rounding)))

    @property
    def n_rows(self) -> float | None:
        """The number of rows, or the sum of their weights. None if it was never given."""
        return self.scatter.n_rows

    @property
    def notes(self) -> tuple[Note, ...]:
        """What was assumed or left out."""
        return self.reading_notes + dropped_rows_notes(self.scatter)

    @property
    def n_columns(self) -> int:
        """The number of variables."""
        return len(self.scatter.rounding)

    @property
    def mean(self) -> Floats:
        """(d,)."""
        return self.scatter.centre.point

    @property
    def covariance(self) -> Floats:
        """(d, d)."""
        return self.scatter.sums * (self._inflation / self.scatter.weight)

    @property
    def std(self) -> Floats:
        """(d,); exactly 0 for a constant column."""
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
        """The rows less the mean."""
        return self._map(
            rows, RowFunction(partial(self._centred, None), self.n_columns, None, True)
        )

    def standardize(self, rows: Any) -> Any:
        """The centred rows divided by the standard deviations; 0 in a constant column."""
        factors = self._scaling.factors / math.sqrt(self._inflation)
        return self._map(
            rows, RowFunction(partial(self._centred, factors), self.n_columns, None, True)
        )

    def variance_along(self, direction: ArrayLike) -> float:
        """wᵀΣw, for the unit vector w in this direction."""
        unit = self._unit(direction)
        return max(float(unit @ self.covariance @ unit), 0.0)

    def reconstruction_error_along(self, direction: ArrayLike) -> float:
        """The mean squared distance of the rows from the line through the mean: tr Σ − wᵀΣw."""
        return max(float(np.trace(self.covariance)) - self.variance_along(direction), 0.0)

    def linear_map(self, matrix: ArrayLike, columns: Iterable[str] | None = None) -> "Moments":
        """The moments of y = Aᵀx, for A of shape (d, m), or a vector for one projection."""
        values = as_numbers(aligned(matrix, self.columns), "The matrix")
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or len(values) != self.n_columns or not values.size:
            raise EigenaxisError(
                f"The matrix must have one row for each of the {self.n_columns} columns, "
                f"but has shape {values.shape}. For axes held as rows, pass their transpose."
            )
        return Moments(mapped(self._scaling, values), self.ddof, _names(columns, values.shape[1]))

    def shrink(
        self, amount: float, toward: Literal["identity", "diagonal"] = "identity"
    ) -> "Moments":
        """Blend the covariance with (tr Σ / d)·I, or with its own diagonal, which keeps units."""
        require_choice("toward", toward, ("identity", "diagonal"))
        if not 0 <= amount <= 1:
            raise EigenaxisError(f"amount must lie between 0 and 1, but is {amount!r}.")
        return replace(self, scatter=shrunk(self.scatter, amount, toward == "diagonal"))

    def mahalanobis(
        self,
        rows: Any,
        squared: bool = False,
        off_subspace: Literal["error", "ignore", "infinite"] = "error",
    ) -> Any:
        """Each row's distance from the mean, in standard deviations.

        With a singular covariance, the distance is measured within the data's subspace.
        `off_subspace` says what becomes of a row that leaves it by more than rounding.
        """
        require_choice("off_subspace", off_subspace, OFF_SUBSPACE_WAYS)
        compute = partial(_distances, self._whitening, self._inflation, squared, off_subspace)
        return self._map(rows, RowFunction(compute, None, ["mahalanobis"]))

    def log_density(self, rows: Any) -> Any:
        """The logarithm of the Gaussian density N(row; mean, covariance)."""
        size = self.n_columns
        if self.rank < size:
            raise EigenaxisError(
                f"The covariance has rank {self.rank} of {size}, so there is no density. "
                "Use shrink(amount) first, or leave out the constant or dependent columns."
            )
        peak = self._whitening.log_determinant + size * math.log(2 * math.pi * self._inflation)
        compute = partial(_log_densities, self._whitening, self._inflation, -peak / 2)
        return self._map(rows, RowFunction(compute, None, ["log_density"]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an archive that `eigenaxis.load` reads back exactly."""
        from eigenaxis.files.archive import write_archive

        scatter = self.scatter
        facts = {
            "count": None if scatter.count == UNKNOWN_COUNT else scatter.count,
            "weight": scatter.weight,
            "dropped": scatter.dropped,
            "ddof": self.ddof,
            "columns": self.columns,
            "notes": [vars(note) for note in self.reading_notes],
        }
        arrays = {
            "origin": scatter.centre.origin,
            "offset": scatter.centre.offset,
            "sums": scatter.sums,
            "precision": np.broadcast_to(scatter.precision, self.n_columns),
            "rounding": scatter.rounding,
        }
        write_archive(path, "moments", facts, arrays)

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        if self.n_rows is None or other.n_rows is None:
            raise EigenaxisError("Merging needs both row counts. Give from_covariance n_rows.")
        if self.ddof != other.ddof:
            raise EigenaxisError(f"One has ddof={self.ddof} and one {other.ddof}. Use the same.")
        if self.n_columns != other.n_columns:
            raise EigenaxisError(
                f"Moments of {self.n_columns} and of {other.n_columns} columns cannot be merged. "
                "Use the same columns for both."
            )
        addend = other.scatter
        if self.columns and other.columns and self.columns != other.columns:
            addend = reordered(addend, find_columns(self.columns, other.columns))
        scatter, columns = self.scatter + addend, self.columns or other.columns
        if (error := range_error(scatter)) is not None:
            raise error.worded(columns, str)
        new_notes = tuple(note for note in other.reading_notes if note not in self.reading_notes)
        return Moments(scatter, self.ddof, columns, self.reading_notes + new_notes)

    def __radd__(self, other: int) -> "Moments":
        """So that the built-in `sum`, which starts from 0, works."""
        return self if other == 0 else NotImplemented

    def __repr__(self) -> str:
        rows = "" if self.n_rows is None else f"{self.n_rows:,.10g} rows × "
        names = listing(self.columns or default_names(self.n_columns))
        with np.printoptions(precision=5, threshold=8, suppress=True):
            return (
                f"Moments of {rows}{self.n_columns:,} columns, divisor {divisor_name(self.ddof)}\n"
                f"  columns {names}\n  mean    {self.mean}\n  std     {self.std}"
            )

    @property
    def _inflation(self) -> float:
        return self.scatter.inflation(self.ddof)

    @cached_property
    def _scaling(self) -> Scaling:
        return Scaling.of(self.scatter, standardize=True)

    @cached_property
    def _whitening(self) -> Whitening:
        return Whitening(self.scatter)

    def _map(self, rows: Any, function: RowFunction) -> Any:
        return map_rows(rows, self.columns, self.n_columns, function)

    def _centred(self, factors: Floats | None, block: Block) -> Matrix:
        values = centred(block, self.scatter.centre, factors)
        require_finite_result(block, values)
        return values

    def _unit(self, direction: ArrayLike) -> Floats:
        vector = as_numbers(aligned(direction, self.columns), "The direction").squeeze().reshape(-1)
        if len(vector) != self.n_columns or not vector.any():
            raise EigenaxisError(
                f"The direction must be {self.n_columns} numbers, not all zero, but is {vector}."
            )
        vector = vector / np.abs(vector).max()
        unit: Floats = vector / np.linalg.norm(vector)
        return unit


def divisor_name(ddof: int) -> str:
    """The divisor of a variance, as it is written."""
    return f"n − {ddof}" if ddof else "n"


def _distances(
    whitening: Whitening, inflation: float, squared: bool, off_subspace: str, block: Block
) -> Matrix:
    squares = whitening.squared_distances(block, off_subspace) / inflation
    return squares if squared else squares**0.5


def _log_densities(whitening: Whitening, inflation: float, peak: float, block: Block) -> Matrix:
    return peak - whitening.squared_distances(block, "error") / (2 * inflation)


def _names(columns: Iterable[Any] | None, count: int) -> tuple[str, ...] | None:
    names = None if columns is None else tuple(map(str, columns))
    if names is not None and (len(names) != count or len(set(names)) != count):
        raise EigenaxisError(f"columns must give {count} different names, not {listing(names)}.")
    return names


def dropped_rows_notes(scatter: Scatter) -> tuple[Note, ...]:
    """The note on rows left out for missing cells, if any were."""
    return (Note("fit.rows_dropped", {"count": scatter.dropped}),) if scatter.dropped else ()
