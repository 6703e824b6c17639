"""One value for each row, from any library's series, an array on any device, or a list."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError
from eigenaxis.sources.checks import is_frame, is_number
from eigenaxis.storage import to_host

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Column:
    """Its values are converted only when asked for, so a slice of a long one is cheap."""

    name: str
    values: Any
    """A narwhals series, or a NumPy array."""
    is_categorical: bool = False
    """Whether its type says that it holds categories, even if they look like numbers."""

    @classmethod
    def of(cls, values: Any, name: str = "") -> "Column":
        """In the order given."""
        values = values.compute() if hasattr(values, "compute") else values
        values = values.to_flat_index().to_series() if hasattr(values, "to_flat_index") else values
        if is_frame(values) or type(values).__name__ == "ChunkedArray":
            import narwhals as nw

            if isinstance(series := nw.from_native(values, allow_series=True), nw.Series):
                # Polars would take a name such as ^x$ for a pattern.
                is_categorical = not (series.dtype.is_numeric() or series.dtype == nw.Object)
                return cls(name, series.alias(""), is_categorical)
        if (array := as_cells(values)).ndim != 1:
            raise EigenaxisError("side.not_a_column", name=name, shape=array.shape)
        return cls(name, array)

    @classmethod
    def join(cls, pieces: Sequence["Column"]) -> "Column":
        """Consecutive pieces as one."""
        if len(pieces) == 1:
            return pieces[0]
        cells = np.concatenate([piece.cells() for piece in pieces])
        return cls(pieces[0].name, cells, any(piece.is_categorical for piece in pieces))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | list[int]) -> "Column":
        return Column(self.name, self.values[rows], self.is_categorical)

    def require_length(self, n_rows: int | None, at_least: bool = False) -> None:
        """Refuse another number of values than there are rows, or than there are so far."""
        if n_rows is not None and (len(self) < n_rows if at_least else len(self) != n_rows):
            code = "side.too_few_values" if at_least else "side.wrong_length"
            raise EigenaxisError(code, name=self.name, count=len(self), n_rows=n_rows)

    def cells(self) -> NDArray[Any]:
        """Numbers in their own type, or else objects. `is_missing` finds the gaps."""
        if isinstance(self.values, np.ndarray):
            return self.values
        if self.values.dtype.is_numeric():
            return np.asarray(self.values.to_numpy())
        cells = np.fromiter(self.values.to_list(), object, len(self))
        cells[self.values.is_null().to_numpy()] = None
        return cells

    def texts(self) -> list[str]:
        """Every value as text, by which rows are matched."""
        return list(map(str, self.cells().tolist()))

    def holds_numbers(self) -> bool:
        """Whether every value that is present is a number. Booleans are categories."""
        if self.is_categorical or (cells := self.cells()).dtype.kind not in "fiuO":
            return False
        others = cells[~is_missing(cells)] if cells.dtype == object else ()
        return all(is_number(cell) and not isinstance(cell, bool | np.bool_) for cell in others)

    def to_polars(self) -> "pl.Series":
        """With no name. Objects and categories become text."""
        import narwhals as nw
        import polars as pl

        values = self.values
        if isinstance(values, np.ndarray):
            if values.dtype.kind in "fiub":
                return pl.Series(values.astype(values.dtype.newbyteorder("=")))
            cells, missing = values, is_missing(values)
        elif values.dtype in (nw.Object, nw.Unknown, nw.Binary):
            cells, missing = values.to_list(), values.is_null().to_numpy()
        else:
            is_coded = values.dtype in (nw.Categorical, nw.Enum)
            series: pl.Series = (values.cast(nw.String) if is_coded else values).to_polars()
            return series.dt.to_string("polars") if series.dtype == pl.Duration else series
        return pl.Series(list(map(str, cells)), dtype=pl.String).set(pl.Series(missing), None)


def unmasked(columns: Sequence[Any], every: Sequence[str], numeric: Sequence[str]) -> Sequence[Any]:
    """The names that a Boolean mask picks from either list. Other choices stay as they are."""
    if not all(isinstance(item, bool | np.bool_) for item in columns):
        return columns
    if len(columns) not in (len(every), len(numeric)):
        counts = {"given": len(columns), "count": len(every), "numeric": len(numeric)}
        raise EigenaxisError("formats.mask_length", **counts)
    if not any(columns):
        raise EigenaxisError("input.no_columns_listed")
    return list(compress(every if len(columns) == len(every) else numeric, columns))


def as_cells(values: Any) -> NDArray[Any]:
    """An array on the host, with None for masked cells."""
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), None, values)  # type: ignore[call-overload, no-any-return]
    is_listed = isinstance(values, list | tuple)
    # NumPy would turn a NaN among strings into the text "nan".
    if is_listed and not all(map(is_number, values)):
        return np.array(values, dtype=object)
    return np.asarray(to_host(values))


def is_missing(cells: NDArray[Any]) -> NDArray[np.bool_]:
    """Where there is None, NaN or NaT. Only the last two differ from themselves."""
    is_none = np.equal(cells, np.array(None)) if cells.dtype == object else False
    return np.asarray((cells != cells) | is_none)
