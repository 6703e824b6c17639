"""What every kind of file offers to the table made of it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import polars as pl
from numpy.typing import NDArray

from eigenaxis.errors import Phrase
from eigenaxis.files.grid import Grid
from eigenaxis.files.roles import Role
from eigenaxis.wording import Note

BATCH_BYTES = 16 << 20
Numbers = pl.DataFrame | NDArray[Any]


@dataclass(frozen=True)
class Layout:
    """How one file is read. Lines count from 1, and None marks what its format does not have."""

    file: str
    format: str
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header_line: int | None = None
    first_data_line: int | None = None

    @property
    def is_array(self) -> bool:
        """Whether a program saved it as a matrix, which has no totals and NaN for missing cells."""
        return self.format in ("npy", "npz", "h5ad", "netcdf", "zarr")


class Part(ABC):
    """One file. Its columns are asked for by their positions in `names`."""

    layout: Layout
    names: Sequence[str]
    roles: Sequence[Role]
    named: bool = True
    notes: list[Note]
    n_rows: int | None = None
    estimated_rows: int
    is_parsed: bool = False
    """Whether each pass reads its numbers from text."""
    array: NDArray[Any] | None = None
    vectors: Mapping[str, Sequence[str]] = {}
    variable_labels: Mapping[str, str] = {}
    value_labels: Mapping[str, Mapping[Any, str]] = {}
    grid: Grid | None = None
    label_rows: Sequence[Sequence[str]] = ()
    """A heading's other rows of words, such as classes, with a cell for each column."""

    @abstractmethod
    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        """Frames of the labels and then the numbers, named by `slots`."""

    def numbers(self, numbers: Sequence[int]) -> Iterator[Numbers]:
        """Batches of numbers alone, as matrices with NaN where frames would cost more."""
        return self.batches([], numbers)

    def require_unchanged(self) -> None:  # noqa: B027
        """Refuse if the file is still read from, and has changed since it was opened."""

    def label_type(self, position: int) -> pl.DataType:
        """The type that a column has as a label."""
        return pl.String()

    def locate(self, row: int) -> Phrase:
        """Where a row of data, counted from 0, stands in the file."""
        return Phrase("read.row", row=row + 1, file=self.layout.file)


class Wrapper(Part):
    """Another part with the same columns, whose rows or cells a subclass changes."""

    def __init__(self, part: Part) -> None:
        self._part = part
        for name in Part.__annotations__.keys() - {"n_rows", "estimated_rows"}:
            setattr(self, name, getattr(part, name))

    @property
    def n_rows(self) -> int | None:  # type: ignore[override]
        return None if self._part.n_rows is None else self.estimated_rows

    @property
    def estimated_rows(self) -> int:  # type: ignore[override]
        return self._part.estimated_rows

    def require_unchanged(self) -> None:
        self._part.require_unchanged()

    def label_type(self, position: int) -> pl.DataType:
        return self._part.label_type(position)

    def locate(self, row: int) -> Phrase:
        return self._part.locate(row)


def as_matrix(batch: Numbers) -> NDArray[Any]:
    """With NaN for missing cells."""
    return batch.to_numpy() if isinstance(batch, pl.DataFrame) else batch


def in_turn(sentences: Sequence[Phrase]) -> Phrase:
    """Several sentences as one part of an error."""
    return reduce(lambda first, second: Phrase("read.both", first=first, second=second), sentences)


def slots(count: int) -> list[str]:
    """Provisional column names, since one column may be asked for in two ways."""
    return [str(slot) for slot in range(count)]


def frame_of(
    labels: Sequence[pl.Series], values: NDArray[Any], names: Sequence[str] | None = None
) -> pl.DataFrame:
    """Labels beside a matrix, with null for NaN. The columns are named by slot by default."""
    columns = [*labels, *columns_of(values)]
    named = dict(zip(names or slots(len(columns)), columns, strict=True))
    return pl.DataFrame(named or None, height=len(values))


def columns_of(values: NDArray[Any]) -> list[pl.Series]:
    """Slices of one long series, which cost a tenth as much to make as a series each."""
    height, width = values.shape
    flat = without_nan(pl.Series(values.ravel(order="F")))
    return [flat.slice(column * height, height) for column in range(width)]


def named_by_slot(columns: Sequence[pl.Series], height: int) -> pl.DataFrame:
    """A frame of columns whose own names may repeat."""
    return pl.DataFrame(dict(zip(slots(len(columns)), columns, strict=True)) or None, height=height)


def without_nan(column: pl.Series) -> pl.Series:
    """The column with null for NaN. Its sum finds one faster than a search does."""
    return column.fill_nan(None) if math.isnan(column.sum()) else column
