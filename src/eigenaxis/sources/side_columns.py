"""Weights, labels, colours and other columns beside the analysed ones, and their alignment.

Values are paired with the data's rows by name where both have names, and otherwise by position.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError
from eigenaxis.names import find_columns
from eigenaxis.sources.checks import is_frame
from eigenaxis.sources.column import Column, as_cells

_UNNAMED = "supplementary"
# Most columns that repeat a value do so this soon, which spares a look at the whole.
_HEAD_ROWS = 100


class SideColumns:
    """The part of a `Dataset` that reads and aligns them. Adapters supply `side_batches`."""

    n_rows: int | None
    rereadable: bool
    labels: Sequence[str]
    headings: Sequence[str] = ()
    """Every column of a frame or a file that can be asked for by name."""
    numeric_headings: Sequence[str] = ()
    index: Any = None
    """A pandas frame's."""

    def side_batches(self, names: Sequence[str]) -> Iterator[list[Column]]:
        """These `headings`, a batch of rows at a time."""
        raise NotImplementedError

    def named_columns(self, names: Sequence[str]) -> list[Column]:
        """The data's own columns, whole, from one pass."""
        if not names:
            return []
        if not (self.headings and self.rereadable):
            raise EigenaxisError("side.no_headings", name=names[0])
        batches = self.side_batches(
            [self.headings[at] for at in find_columns(names, self.headings)]
        )
        return [Column.join(pieces) for pieces in zip(*batches, strict=True)]

    def column(self, name_or_values: Any, purpose: str) -> Column:
        """One of the data's columns, or values put in its rows' order and named `purpose`."""
        if isinstance(name_or_values, str):
            return self.named_columns([name_or_values])[0]
        column = Column.of(self.in_row_order(name_or_values, purpose), purpose)
        column.require_length(self.n_rows)
        return column

    def columns(self, given: Any) -> list[Column]:
        """As `column`, from names, a frame, a mapping, or one value for each row.

        If one of several given columns names the rows, it puts the others in order and is left out.
        """
        given = [given] if isinstance(given, str) else given
        if isinstance(given, list | tuple) and self._are_names(given):
            return self.named_columns(given)
        named = _by_name(given.compute() if hasattr(given, "compute") else given)
        columns = [Column.of(values, name) for name, values in named.items()]
        for key in columns if len(columns) > 1 else ():
            if (names := self._names_like(key)) is not None:
                order = _row_order(key.texts(), names, key.name)
                for column in columns:
                    column.require_length(len(key))
                return [column[order] for column in columns if column is not key]
        return [self.column(values, name) for name, values in named.items()]

    def row_names(self) -> Any:
        """A pandas index of names, else a label column with no repeats, else any index or None."""
        is_needed = self.rereadable and not names_rows(self.index)
        labels = [name for name in self.labels if is_needed and name in self.headings]
        return row_names_among(self.named_columns(labels), self.index)

    def labels_at(self, rows: NDArray[np.intp], names: Sequence[str]) -> tuple[str, list[Any]]:
        """Which of these columns best tells the first rows apart, and its cells in `rows`."""
        cells, start, best = np.full(len(rows), None), 0, None
        for columns in self.side_batches(names):
            if best is None:
                best = int(np.argmax([column.to_polars().n_unique() for column in columns]))
            here = (start <= rows) & (rows < start + len(columns[best]))
            cells[here] = columns[best].to_polars()[rows[here] - start].to_list()
            if (start := start + len(columns[best])) > rows.max():
                break
        return names[best or 0], cells.tolist()

    def in_row_order(self, values: Any, purpose: str) -> Any:
        """A pandas series in the order of the data's rows; other values as they are.

        Its index is matched with the data's column of that name, or else with the data's index.
        """
        if not (hasattr(values, "iloc") and is_frame(values)):
            return values
        given, own = values.index, self.index
        if own is not None and given.equals(own):
            return values
        if (names := self._texts(given.name)) is not None:
            return values.iloc[_row_order(list(map(str, given)), names, purpose)]
        if own is None or len(given) != len(own):
            return values
        # An index of 0, 1, 2, … may only count the rows of an array.
        if not names_rows(given) and not (own.is_unique and own.isin(given).all()):
            return values
        if not names_rows(own) and given.inferred_type != "integer":
            return values
        return values.iloc[_row_order(given.tolist(), own.tolist(), purpose)]

    def _texts(self, heading: object) -> list[str] | None:
        is_there = heading is not None and self.rereadable and str(heading) in self.headings
        return self.named_columns([str(heading)])[0].texts() if is_there else None

    def _are_names(self, given: Sequence[Any]) -> bool:
        """As opposed to one label for each row."""
        if not all(isinstance(item, str) for item in given) or len(set(given)) < len(given):
            return False
        return len(given) != self.n_rows or set(given) <= set(self.headings)

    def _names_like(self, key: Column) -> list[str] | None:
        """If a given column names rows, the data's names: with its heading, or else its texts."""
        from eigenaxis.files.roles import may_hold_labels

        is_text = all(isinstance(cell, str) for cell in key[:_HEAD_ROWS].cells())
        # Whole numbers that do not repeat may well be a measurement.
        if not (len(key) and (is_text or may_hold_labels(key.name)) and _is_unique(key)):
            return None
        if (names := self._texts(key.name)) is not None:
            return names
        index = None if self.index is None else list(map(str, self.index))
        if index is not None and self.index.name == key.name:
            return index
        if not is_text:
            return None
        given = set(key.texts())
        others = itertools.chain([index], map(self._texts, self.labels))
        return next((names for names in others if names and set(names) == given), None)


def names_rows(index: Any) -> bool:
    """Whether there is a pandas index, and it is more than 0, 1, 2, …"""
    return index is not None and not (
        index.inferred_type == "integer" and np.array_equal(index, np.arange(len(index)))
    )


def row_names_among(labels: Iterable[Column], index: Any) -> Any:
    """As `SideColumns.row_names`, for label columns and an index that are at hand."""
    if names_rows(index):
        return index
    return next((label.cells().tolist() for label in labels if _is_unique(label)), index)


def _is_unique(column: Column) -> bool:
    return all(len(set(part.texts())) == len(part) for part in (column[:_HEAD_ROWS], column))


def _row_order(given: list[Any], names: list[Any], purpose: str) -> list[int]:
    """The position among `given` of each of the rows' `names`."""
    if given == names:
        return list(range(len(names)))
    positions = {name: at for at, name in enumerate(given)}
    if len(positions) < len(given):
        raise EigenaxisError("side.repeated_name", purpose=purpose)
    if absent := [name for name in names if name not in positions]:
        raise EigenaxisError("side.absent_name", purpose=purpose, name=repr(absent[0]))
    return [positions[name] for name in names]


def _by_name(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {str(name): values for name, values in given.items()}
    if is_frame(given):
        import narwhals as nw

        frame = nw.from_native(given, allow_series=True, eager_only=True)
        columns = [frame] if isinstance(frame, nw.Series) else frame.iter_columns()
        return {_UNNAMED if c.name in (None, "") else str(c.name): c.to_native() for c in columns}
    if (values := as_cells(given)).ndim == 2:
        return {f"{_UNNAMED}{at + 1}": column for at, column in enumerate(values.T)}
    return {_UNNAMED: values}
