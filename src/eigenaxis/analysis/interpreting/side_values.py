"""Reading a column that took no part in the fit as numbers or as categories."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import EPS64, Floats
from eigenaxis.model import Model
from eigenaxis.sources.checks import as_weights
from eigenaxis.sources.column import Column, is_missing
from eigenaxis.sources.dataset import Dataset

MAX_CATEGORIES = 1000
# So few dates mark batches, whose effects need not rise or fall with time.
_MAX_BATCH_DATES = 10
_MICROSECONDS_A_DAY = 86_400e6
_HEAD_ROWS = 100


class Numbers(NamedTuple):
    """A numeric column, or a column of dates in days."""

    name: str
    values: Floats
    """Deviations from the median, at most 1 in size, so that sums of squares stay exact."""
    unit: float
    is_time: bool = False


class Categories(NamedTuple):
    """A column that groups the rows."""

    name: str
    names: tuple[str, ...]
    codes: Floats
    """For each row, a position in `names`, or −1 where it is missing."""


class SideValues(NamedTuple):
    """Columns by kind, each in the order given."""

    numbers: list[Numbers]
    categories: list[Categories]
    refused: list[EigenaxisError]
    """Why each of the others is of no use. Each has the parameter `name`."""

    @classmethod
    def of(cls, columns: Iterable[Column], weights: Floats) -> "SideValues":
        """Rows of weight 0 do not count."""
        values = cls([], [], [])
        for column in columns:
            column.require_length(len(weights))
            try:
                read = _read(column, weights)
            except EigenaxisError as error:
                values.refused.append(error)
                continue
            if isinstance(read, Numbers):
                values.numbers.append(read)
            else:
                values.categories.append(read)
        return values


def row_counts(model: Model, dataset: Dataset, weights: Any) -> Floats:
    """The weights that `fit` was given, as it counted them."""
    given = as_weights(dataset.column(weights, "weights").cells(), None)
    return np.asarray(np.asarray(given) * model.weight_factor)


def _read(column: Column, weights: Floats) -> Numbers | Categories:
    if column.holds_numbers() and not _are_keys(column.name, numbers := _as_numbers(column)):
        return _rescaled(column.name, numbers, weights)
    import polars as pl

    from eigenaxis.files.cells import natural_order
    from eigenaxis.sources.dates import as_times

    if any(isinstance(c, list | dict | set | np.ndarray) for c in column[:_HEAD_ROWS].cells()):
        raise EigenaxisError("interpreting.nested_values", name=column.name)
    cells = column.to_polars()
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    if cells.dtype == pl.String:
        cells = cells.set((cells.str.strip_chars() == "").fill_null(False), None)
    times = as_times(cells)
    if times is not None and not _marks_batches(times.drop_nulls().n_unique(), times.count()):
        days = times.to_physical().cast(pl.Float64).to_numpy() / _MICROSECONDS_A_DAY
        return _rescaled(column.name, days, weights)._replace(is_time=True)
    if not len(distinct := cells.drop_nulls().unique()):
        raise EigenaxisError("interpreting.no_values", name=column.name)
    if len(distinct) > MAX_CATEGORIES:
        facts = {"name": column.name, "count": len(distinct), "limit": MAX_CATEGORIES}
        raise EigenaxisError("interpreting.too_many_categories", **facts)
    names = list(map(str, distinct.to_list()))
    order = sorted(range(len(names)), key=lambda at: natural_order(names[at]))
    codes = cells.replace_strict(distinct[order], range(len(order)), default=-1)
    return Categories(column.name, tuple(names[at] for at in order), codes.to_numpy())


def _are_keys(name: str, numbers: Floats) -> bool:
    """Whether they name rows or groups, as under subject_id."""
    from eigenaxis.files.roles import Role, role_of_values

    return role_of_values(name, numbers[:_HEAD_ROWS].tolist()) in (Role.COUNTER, Role.IDENTIFIER)


def _marks_batches(n_dates: int, n_rows: int) -> bool:
    return n_dates <= min(_MAX_BATCH_DATES, n_rows / 2)


def _as_numbers(column: Column) -> Floats:
    cells = column.cells()
    if cells.dtype.kind in "iu" and len(cells) and cells.min() > 2**52:
        # Only deviations matter, and timestamps have more digits than a float.
        cells = cells - cells.min()
    numbers = np.where(is_missing(cells), np.nan, cells).astype(float)
    if (infinite := np.isinf(numbers)).any():
        raise EigenaxisError("interpreting.infinite", name=column.name, row=int(infinite.argmax()))
    return numbers


def _rescaled(name: str, values: Floats, weights: Floats) -> Numbers:
    counted = values[~np.isnan(values) & (weights > 0)]
    if not len(counted):
        raise EigenaxisError("interpreting.no_values", name=name)
    middle = np.median(counted[:: 1 + len(counted) // 1024])
    unit = float(np.abs(counted - middle).max())
    if unit <= 2 * EPS64 * abs(middle):
        return Numbers(name, values * 0, 0.0)
    return Numbers(name, (values - middle) / unit, unit)
