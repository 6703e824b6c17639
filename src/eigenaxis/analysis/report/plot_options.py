"""What a survey is asked to keep, and the cells of each batch that those wishes name."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.analysis.report.batches import INDEX, Batch, as_cells
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.sources.checks import as_weights
from eigenaxis.sources.opening import as_table
from eigenaxis.sources.row_order import in_row_order

SAMPLE_ROWS = 3000
_MOST_SAMPLE_ROWS = 100_000
_PURPOSES = ("color", "label", "weights")
_NAMING_SHARE = 0.75
_NAMING_ROWS = 10_000


@dataclass(frozen=True, kw_only=True)
class PlotOptions:
    """`color`, `label` and `weights` are each a column's name, or a value for each row."""

    color: Any = None
    label: Any = None
    weights: Any = None
    max_rows: int = SAMPLE_ROWS
    alpha: float = 0.01
    training: bool | None = None
    """Whether these are the fitted rows. None leaves it to their count and mean."""
    row: int | str | None = None
    """The number or name of the one row to keep as the worst."""
    offer: bool = False
    """Whether to keep label columns to colour by."""

    def __post_init__(self) -> None:
        if not (
            isinstance(self.max_rows, int | np.integer) and 0 < self.max_rows <= _MOST_SAMPLE_ROWS
        ):
            raise EigenaxisError(
                f"max_rows must be a whole number from 1 to {_MOST_SAMPLE_ROWS:,}, but is "
                f"{self.max_rows!r}."
            )


class WishedCells:
    """Finds each batch's names, colours and weights, in its columns or among the values given."""

    def __init__(self, wishes: PlotOptions, data: Any) -> None:
        self._offer = wishes.offer
        stated = {purpose: getattr(wishes, purpose) for purpose in _PURPOSES}
        self.columns = {key: wish for key, wish in stated.items() if isinstance(wish, str)}
        self._given = {
            purpose: as_cells(in_row_order(wish, as_table(data) or data, purpose), purpose)
            for purpose, wish in stated.items()
            if not isinstance(wish, str | None)
        }
        self._offered: list[str] = []
        self._seeks_name = isinstance(wishes.row, str)
        self.is_personal = False

    def settle(self, first: Batch) -> list[str]:
        """Choose a column to name the rows, and return the names of those to colour by.

        In a table about people, only the columns that were asked for are used.
        """
        self.is_personal = first.is_personal
        free = sorted(first.cells, key=INDEX.__ne__)
        if self.is_personal and not self._seeks_name:
            free = []
        naming = (key for key in free if _names_rows(key, first))
        if "label" not in {*self.columns, *self._given} and (key := next(naming, None)) is not None:
            self.columns["label"] = key
        taken = {*self.columns.values(), INDEX}
        self._offered = [key for key in free if self._offer and key not in taken]
        is_asked = "color" in {*self.columns, *self._given}
        return [self.columns.get("color", "")] * is_asked + self._offered

    def names(self, batch: Batch) -> pl.Series | None:
        """As text, or as floats."""
        cells = self._cells("label", batch)
        return (
            None
            if cells is None
            else cells.cast(pl.Float64 if cells.dtype.is_float() else pl.String)
        )

    def colours(self, batch: Batch) -> list[pl.Series]:
        """Each is text or finite floats, with null for the rest."""
        asked = self._cells("color", batch)
        columns = [
            *([] if asked is None else [asked]),
            *(batch.cells[key] for key in self._offered),
        ]
        return [_plain(cells) for cells in columns]

    def weights(self, batch: Batch) -> Floats | None:
        """Checked as `fit` checks them."""
        cells = self._cells("weights", batch)
        return None if cells is None else as_weights(cells.to_numpy(), batch.count)

    def require_count(self, count: int, is_all: bool = True) -> None:
        """Refuse values that are not one for each row."""
        for purpose, given in self._given.items():
            if len(given) < count or (is_all and len(given) > count):
                raise EigenaxisError(
                    f"{purpose} has {len(given):,} values, and the data has "
                    f"{'' if is_all else 'at least '}{count:,} rows. Give one value for each row, "
                    "or the name of a column."
                )

    def _cells(self, purpose: str, batch: Batch) -> pl.Series | None:
        if purpose in self._given:
            self.require_count(batch.first + batch.count, is_all=False)
            return self._given[purpose].slice(batch.first, batch.count).alias("")
        return batch.cells.get(self.columns[purpose]) if purpose in self.columns else None


def _names_rows(key: str, batch: Batch) -> bool:
    cells = batch.cells[key].head(_NAMING_ROWS)
    is_distinct = not cells.dtype.is_numeric() and cells.n_unique() > _NAMING_SHARE * len(cells)
    return key == INDEX or is_distinct


def _plain(cells: pl.Series) -> pl.Series:
    if not cells.dtype.is_numeric():
        return cells.cast(pl.String).replace("", None)
    cells = cells.cast(pl.Float64)
    return cells.set(cells.is_finite().not_().fill_null(False), None)
