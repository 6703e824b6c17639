"""pandas, Polars and Arrow frames: numeric columns are read in place, the rest are labels."""

import sys
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, listing
from eigenaxis.names import find_columns
from eigenaxis.sources.arrays import in_memory, map_into
from eigenaxis.sources.base import RowFunction, Source
from eigenaxis.sources.blocks import Block, DataError
from eigenaxis.sources.checks import aligned, as_positions, as_weights, is_number
from eigenaxis.sources.frame_columns import BEYOND_NUMPY, FLOATS, contents_of, kinds_of, values_of
from eigenaxis.sources.matrices import (
    EPS32,
    EPS64,
    Columns,
    Matrix,
    float_type_for,
    precision_of,
)

# Columns that cannot be read in place (chunked, or with nulls) are copied a slice at a time.
_SLICE_CELLS = 1 << 22
_LONG_COLUMN_ROWS = 16_384
_BY_COLUMN = np.empty((2, 2), order="F")


class FrameSource(Source):
    """Results come back as the same kind of frame, with its index and label columns."""

    n_rows: int
    names: tuple[str, ...]
    bytes_per_second = 5e9

    def __init__(self, data: Any, columns: Sequence[Any] | None = None, weights: Any = None):
        self._frame = frame = _as_frame(data)
        keys, self._dtypes = frame.columns, kinds_of(frame)
        self._is_pandas = frame.implementation.is_pandas()
        self._all_names = list(map(str, keys))
        self._keys = keys
        self.n_rows = len(frame)
        self.locate = partial(_locate, frame.to_native().index if self._is_pandas else None)
        weight_at = (
            find_columns([weights], self._all_names)[0] if isinstance(weights, str) else None
        )
        try:
            self._weights = as_weights(self._in_row_order(weights, weight_at), self.n_rows)
        except DataError as error:
            raise error.worded(None, self.locate) from None
        self._choose(columns, weight_at)
        self.n_columns = len(self._positions)
        self.names = tuple(self._all_names[at] for at in self._positions)
        self.labels = tuple(self._all_names[at] for at in self._label_positions)
        dtypes = {self._dtypes[at] for at in self._positions}
        # What a frame of one dtype converts to, unless nulls make it objects or rounded floats.
        is_uniform = len(dtypes) == 1 and dtypes.isdisjoint(BEYOND_NUMPY)
        self._kinds = ("f" if dtypes <= FLOATS else "iub") if is_uniform else ""
        is_single = all(dtype.__name__ in ("Float16", "Float32") for dtype in dtypes)
        self.float_type = float_type_for(EPS32 if is_single else EPS64)

    def _in_row_order(self, weights: Any, column: int | None) -> Any:
        if column is not None:
            if contents_of(self._frame, column, self._dtypes[column]) != "numbers":
                raise self._not_numeric(column)
            return values_of(self._frame[:, column], self._dtypes[column])
        return aligned(weights, self._frame.to_native().index) if self._is_pandas else weights

    def _choose(self, columns: Sequence[Any] | None, weight_at: int | None) -> None:
        contents = [
            "numbers" if dtype in FLOATS else contents_of(self._frame, at, dtype)
            for at, dtype in enumerate(self._dtypes)
        ]
        numeric = [content == "numbers" for content in contents]
        self._label_positions = [at for at, is_numeric in enumerate(numeric) if not is_numeric]
        if columns is None:
            self._positions = [at for at, yes in enumerate(numeric) if yes and at != weight_at]
        elif columns == self._all_names:
            self._positions = list(range(len(columns)))
        elif all(isinstance(name, str) for name in columns) or set(columns) <= set(self._keys):
            self._positions = find_columns(map(str, columns), self._all_names)
        else:
            self._positions = as_positions(columns, len(self._keys))
        for at in self._label_positions:
            # Leaving out a column that is mostly numbers must be the caller's own choice.
            if contents[at] != "labels" if columns is None else at in self._positions:
                raise self._of_vectors(at) if contents[at] == "vectors" else self._not_numeric(at)
        if not self._positions:
            raise EigenaxisError(
                f"The frame has no numeric columns; its columns are {listing(self._all_names)}. "
                "Convert those to be analysed to numbers."
            )

    def _of_vectors(self, at: int) -> EigenaxisError:
        name = self._all_names[at]
        return EigenaxisError(
            f"Column {name!r} holds a vector in each row. To analyse those, pass "
            f"numpy.stack(frame[{name!r}].to_numpy()); otherwise list the columns in columns=."
        )

    def _numbers(self, rows: range) -> nw.DataFrame[Any]:
        """Rows are cut first, since pandas copies a selection of columns that is not a range."""
        piece = self._frame if len(rows) == self.n_rows else self._frame[rows.start : rows.stop]
        first, count = self._positions[0], self.n_columns
        if self._positions != list(range(first, first + count)):
            return piece[:, self._positions]
        return piece if count == len(self._keys) else piece[:, first : first + count]

    def _not_numeric(self, at: int) -> EigenaxisError:
        column = self._frame[:, at]
        cells = enumerate(zip(column, column.is_null(), strict=True))
        odd = ((row, cell) for row, (cell, null) in cells if not (null or is_number(cell)))
        row, cell = next(odd, (None, None))
        found = (
            f"is {self._dtypes[at].__name__}"
            if row is None
            else f"holds {cell!r} at {self.locate(row)}"
        )
        return EigenaxisError(
            f"Column {self._all_names[at]!r} {found}, which is not a number. "
            "Convert the column to numbers, or list the ones to analyse in columns=."
        )

    def parts(self) -> Iterator[Block]:
        whole = self._one_array
        size = self._slice_rows if whole is None else max(self.n_rows, 1)
        for start in range(0, self.n_rows, size):
            rows = range(start, min(start + size, self.n_rows))
            values = self._matrix(rows) if whole is None else whole
            weights = None if self._weights is None else self._weights[rows.start : rows.stop]
            yield Block(values, weights, rows, precision_of(values), {})

    @property
    def _slice_rows(self) -> int:
        return max(_SLICE_CELLS // self.n_columns, min(self.n_columns, 2048))

    @cached_property
    def _one_array(self) -> NDArray[Any] | None:
        """The frame's own array, where pandas keeps all the columns in one."""
        if not (self._kinds and self._is_pandas):
            return None
        if self.n_rows * self.n_columns > _SLICE_CELLS // 16:
            first, second = (self._numbers(range(1)).to_native().to_numpy() for _ in range(2))
            if not np.may_share_memory(first, second):
                return None
        values: NDArray[Any] = self._numbers(range(self.n_rows)).to_native().to_numpy()
        return values if values.dtype.kind in self._kinds else None

    def _matrix(self, rows: range) -> Matrix:
        piece = self._numbers(rows)
        if self._kinds and len(rows) < _LONG_COLUMN_ROWS:
            values = piece.to_numpy()
            if values.dtype.kind in self._kinds:
                return values
        dtypes = (self._dtypes[at] for at in self._positions)
        return Columns(list(map(values_of, piece.iter_columns(), dtypes)))

    def for_fitting(self) -> Source:
        """A frame that is one part anyway is converted once, not on every pass."""
        if self._one_array is None and self.n_rows > self._slice_rows:
            return self
        source = in_memory(list(self.parts()), self)
        source.steps = self.steps
        return source

    def map(self, function: RowFunction, out: Matrix | None = None) -> Any:
        result = map_into(self, self.parts(), function, self.n_rows, _BY_COLUMN, out)
        if out is not None:
            return out
        names = function.names or [self._keys[at] for at in self._positions]
        if self._is_pandas:
            return self._as_pandas(result, names)
        backend = self._frame.implementation
        if function.width is None:
            return nw.new_series(names[0], result, backend=backend).to_native()
        if backend.is_polars():
            # Left to guess, Polars reads a square array in column order as its transpose.
            computed = nw.from_native(sys.modules["polars"].from_numpy(result, names, orient="row"))
        else:
            computed = nw.from_numpy(result, schema=list(names), backend=backend)
        if not self._label_positions:
            return computed.to_native()
        return nw.concat([self._label_frame(names), computed], how="horizontal").to_native()

    def _as_pandas(self, result: NDArray[Any], names: Sequence[Any]) -> Any:
        pandas, index = sys.modules["pandas"], self._frame.to_native().index
        if result.ndim == 1:
            return pandas.Series(result, index=index, name=names[0], copy=False)
        computed = pandas.DataFrame(result, index=index, columns=list(names), copy=False)
        if not self._label_positions:
            return computed
        return pandas.concat([self._label_frame(names).to_native(), computed], axis=1)

    def _label_frame(self, taken: Sequence[Any]) -> nw.DataFrame[Any]:
        labels = self._frame[:, self._label_positions]
        clashes = set(labels.columns).intersection(taken)
        return labels.rename({name: f"{name}_label" for name in clashes}) if clashes else labels


def _locate(index: Any, row: int) -> str:
    label = row if index is None else index[row : row + 1].tolist()[0]
    return f"row {row}" if label == row else f"row {row} (index {label!r})"


def _as_frame(data: Any) -> nw.DataFrame[Any]:
    if type(data).__name__ == "RecordBatch":
        data = sys.modules["pyarrow"].Table.from_batches([data])
    try:
        frame = nw.from_native(data, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise EigenaxisError(f"Give each column a name of its own. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise EigenaxisError("This frame is lazy. Collect it, or pass the path of its file.")
    return frame.to_frame() if isinstance(frame, nw.Series) else frame


def concatenate(results: Sequence[Any]) -> Any:
    """Join frames, or series, of one kind."""
    pieces = [nw.from_native(result, allow_series=True) for result in results]
    if not isinstance(pieces[0], nw.Series):
        return nw.concat(pieces).to_native()
    return nw.concat([piece.to_frame() for piece in pieces])[:, 0].to_native()
