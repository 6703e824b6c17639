"""An array that knows the names of its rows and columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.display import ResultTable, TableColumn, ends, notebook_html
from eigenaxis.errors import EigenaxisError
from eigenaxis.names import find_columns

_MAX_ROWS_WHOLE, _ROWS_OF_LONGER = 100, 20
_MAX_COLUMNS_SHOWN = 10


class Labelled(np.ndarray[Any, np.dtype[Any]]):
    """A read-only NumPy array, of one or two dimensions, that prints and converts with names.

    A name can stand for a position in an index. Whatever is indexed or computed from it is
    a plain array; only `round` keeps the names.

    Args:
        values: Not copied.
        row_names: Anything with a length and integer indexing, such as a pandas index.
            None numbers the rows from 0.
        column_names: For one dimension, the single name of the values.
        row_title: What the rows are, which heads the column of their names in a frame.

    >>> table = Labelled([[0.6, 0.8], [0.8, -0.6]], ["height", "weight"], ["PC1", "PC2"])
    >>> table
            PC1   PC2
    height  0.6   0.8
    weight  0.8  -0.6
    >>> float(table["weight", "PC2"])
    -0.6
    """

    row_names: Any = None
    column_names: tuple[str, ...] | None = None
    row_title: str = "name"

    def __new__(
        cls, values: Any, row_names: Any, column_names: Sequence[str], row_title: str = "name"
    ) -> "Labelled":
        table = np.asarray(values).view(cls)
        count = len(table) if row_names is None else len(row_names)
        if (*table.shape, 1)[:2] != (count, len(column_names)) or table.ndim > 2:
            raise EigenaxisError(
                "interpreting.names_do_not_fit",
                rows=count,
                columns=len(column_names),
                shape=table.shape,
            )
        table.row_names, table.column_names = row_names, tuple(column_names)
        table.row_title = row_title
        table.setflags(write=False)
        return table

    def to_frame(self) -> Any:
        """A pandas frame if pandas is installed, and otherwise a Polars one."""
        from importlib.util import find_spec

        return self.to_pandas() if find_spec("pandas") else self.to_polars()

    def to_pandas(self) -> Any:
        """A pandas frame, with the row names as its index."""
        import pandas

        index = self.row_names
        if index is not None and not isinstance(index, pandas.Index):
            index = pandas.Index(list(index), name=self.row_title, tupleize_cols=False)
        return pandas.DataFrame(self._matrix(), index, list(self._headings()), copy=True)

    def to_polars(self) -> Any:
        """A Polars frame, with the row names, if there are any, as its first column."""
        import polars as pl

        frame = pl.DataFrame(self._matrix(), schema=list(self._headings()), orient="row")
        if self.row_names is None:
            return frame
        title = self.row_title + "_label" * (self.row_title in frame.columns)
        return frame.insert_column(0, pl.Series(title, list(self.row_names), strict=False))

    def round(self, decimals: Any = 0, out: Any = None) -> Any:
        """Rounded, with the same names."""
        rounded = np.asarray(self).round(decimals, out)
        if self.column_names is None or out is not None:
            return rounded
        return Labelled(rounded, self.row_names, self.column_names, self.row_title)

    def _matrix(self) -> Any:
        return np.asarray(self).reshape(len(self), len(self._headings()))

    def _headings(self) -> tuple[str, ...]:
        if self.column_names is None:
            raise EigenaxisError("interpreting.names_dropped")
        return self.column_names

    def __getitem__(self, key: Any) -> Any:
        if self.column_names is not None:
            if not isinstance(key, tuple):
                key = _positions(key, self.row_names)
            elif len(key) == 2:
                key = _positions(key[0], self.row_names), _positions(key[1], self.column_names)
        return np.asarray(self)[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if return_scalar else plain

    def __reduce__(self) -> Any:
        if self.column_names is None:
            return np.asarray(self).__reduce__()
        return Labelled, (np.asarray(self), self.row_names, self.column_names, self.row_title)

    def __deepcopy__(self, memo: Any) -> Any:
        if self.column_names is None:
            return np.array(self)
        return Labelled(np.array(self), self.row_names, self.column_names, self.row_title)

    def __repr__(self) -> str:
        return repr(np.asarray(self)) if self.column_names is None else self._shown().text()

    __str__ = __repr__

    def _repr_html_(self) -> str | None:
        return None if self.column_names is None else notebook_html([self._shown()])

    def _shown(self) -> ResultTable:
        values = self._matrix()
        rows = ends(len(values), _ROWS_OF_LONGER if len(values) > _MAX_ROWS_WHOLE else None)
        names = range(len(values)) if self.row_names is None else self.row_names
        columns = [TableColumn("", ["…" if at is None else str(names[at]) for at in rows], "text")]
        for at in ends(values.shape[1], _MAX_COLUMNS_SHOWN):
            cells = ["…" if at is None or row is None else _cell(values[row, at]) for row in rows]
            columns.append(TableColumn("…" if at is None else self._headings()[at], cells))
        is_cut = None in rows or values.shape[1] > _MAX_COLUMNS_SHOWN
        return ResultTable("", columns, [f"[{len(values):,} × {values.shape[1]:,}]"] * is_cut)


def _positions(key: Any, names: Any) -> Any:
    """The key with any names replaced by their positions."""
    is_list = isinstance(key, list) and bool(key) and all(isinstance(name, str) for name in key)
    if not (is_list or isinstance(key, str)):
        return key
    available = [] if names is None else [str(name) for name in names]
    try:
        found = find_columns(key if is_list else [key], available)
    except EigenaxisError:
        code = "interpreting.unknown_name" if available else "interpreting.no_names"
        raise EigenaxisError(code, key=repr(key), names=available) from None
    return found if is_list else found[0]


def _cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, np.floating) else str(value)
