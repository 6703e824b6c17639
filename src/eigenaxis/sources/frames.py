"""pandas, Polars and Arrow frames: numeric columns are read in place, the rest are labels."""

import sys
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dtypes import DType
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, listing
from eigenaxis.names import find_columns
from eigenaxis.sources.arrays import in_memory, map_into
from eigenaxis.sources.base import RowFunction, Source
from eigenaxis.sources.blocks import Block, DataError
from eigenaxis.sources.checks import as_positions, as_weights, is_number
from eigenaxis.sources.matrices import (
    EPS32,
    EPS64,
    FLOAT64,
    Columns,
    Matrix,
    float_type_for,
    precision_of,
)

# Columns that cannot be read in place (chunked, or with nulls) are copied a slice at a time.
_SLICE_CELLS = 1 << 22
_LONG_COLUMN_ROWS = 4096
_BY_COLUMN = np.empty((2, 2), order="F")
_FLOATS = {nw.Float32, nw.Float64}
_TRANSLATED: dict[nw.Implementation, dict[Any, type[DType]]] = {}


class FrameSource(Source):
    """Results come back as the same kind of frame, with its index and label columns."""

    n_rows: int
    names: tuple[str, ...]

    def __init__(self, data: Any, columns: Sequence[Any] | None = None, weights: Any = None):
        self._frame = frame = _as_frame(data)
        keys, self._dtypes = frame.columns, _dtypes_of(frame)
        self._is_pandas = frame.implementation.is_pandas()
        self._all_names = list(map(str, keys))
        self._keys = keys
        self.n_rows = len(frame)
        self.locate = partial(_locate, frame.to_native().index if self._is_pandas else None)
        weight_at = None
        if isinstance(weights, str):
            (weight_at,) = find_columns([weights], self._all_names)
            self._require_numeric(weight_at)
            weights = np.ma.filled(
                _column_values(frame[:, weight_at], self._dtypes[weight_at]).astype(FLOAT64), np.nan
            )
        try:
            self._weights = as_weights(weights, self.n_rows)
        except DataError as error:
            raise error.worded(None, self.locate) from None
        self._choose(columns, weight_at)
        self.n_columns = len(self._positions)
        self.names = tuple(self._all_names[at] for at in self._positions)
        self.labels = tuple(self._all_names[at] for at in self._label_positions)
        dtypes = {self._dtypes[at] for at in self._positions}
        self._same_floats = len(dtypes) == 1 and dtypes <= _FLOATS
        is_single = all(dtype.__name__ in ("Float16", "Float32") for dtype in dtypes)
        self.float_type = float_type_for(EPS32 if is_single else EPS64)
        everything = self._positions == list(range(len(keys)))
        self._numbers = frame if everything else frame[:, self._positions]

    def _choose(self, columns: Sequence[Any] | None, weight_at: int | None) -> None:
        numeric = [
            dtype in _FLOATS or self._is_numeric(at, columns is None)
            for at, dtype in enumerate(self._dtypes)
        ]
        self._label_positions = [at for at, is_numeric in enumerate(numeric) if not is_numeric]
        if columns is None:
            self._positions = [at for at, yes in enumerate(numeric) if yes and at != weight_at]
        elif columns == self._all_names:
            self._positions = list(range(len(columns)))
        elif all(isinstance(name, str) for name in columns) or set(columns) <= set(self._keys):
            self._positions = find_columns(map(str, columns), self._all_names)
        else:
            self._positions = as_positions(columns, len(self._keys))
        for at in set(self._positions).intersection(self._label_positions):
            self._require_numeric(at)
        if not self._positions:
            raise EigenaxisError(
                f"The frame has no numeric columns; its columns are {listing(self._all_names)}. "
                "Convert those to be analysed to numbers."
            )

    def _is_numeric(self, at: int, refuse_mixed: bool) -> bool:
        dtype = self._dtypes[at]
        if dtype.is_numeric() or dtype == nw.Boolean:
            return True
        if dtype not in (nw.Object, nw.String) or not self._is_pandas_object(at):
            return False
        kinds = {is_number(cell) for cell in self._frame[:, at].to_native().dropna()}
        if kinds == {True, False} and refuse_mixed:
            raise self._not_numeric(at)
        return kinds == {True}

    def _is_pandas_object(self, at: int) -> bool:
        return self._is_pandas and bool(self._frame.to_native().iloc[:0, at].dtype == object)

    def _require_numeric(self, at: int) -> None:
        if not self._is_numeric(at, refuse_mixed=False):
            raise self._not_numeric(at)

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
        if not (self._same_floats and self._is_pandas):
            return None
        native = self._numbers.to_native()
        if self.n_rows * self.n_columns > _SLICE_CELLS // 16:
            head = native.iloc[:1]
            if not np.may_share_memory(head.to_numpy(), head.to_numpy()):
                return None
        values: NDArray[Any] = native.to_numpy()
        return values if values.dtype.kind == "f" else None

    def _matrix(self, rows: range) -> Matrix:
        piece = self._numbers if len(rows) == self.n_rows else self._numbers[rows.start : rows.stop]
        if self._same_floats and len(rows) < _LONG_COLUMN_ROWS:
            values = piece.to_numpy()
            if values.dtype.kind == "f":
                return values
        dtypes = (self._dtypes[at] for at in self._positions)
        return Columns(list(map(_column_values, piece.iter_columns(), dtypes)))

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


def _dtypes_of(frame: nw.DataFrame[Any]) -> list[type[DType]]:
    """Translating a dtype takes microseconds, which wide frames would pay for each column."""
    native = frame.to_native()
    own = list(native.schema.types if frame.implementation.is_pyarrow() else native.dtypes)
    known = _TRANSLATED.setdefault(frame.implementation, {}).copy()
    for at, dtype in enumerate(own):
        if dtype not in known:
            known[dtype] = translated = type(frame[:, at].dtype)
            if translated.is_numeric():
                _TRANSLATED[frame.implementation][dtype] = translated
    return [known[dtype] for dtype in own]


def _column_values(column: nw.Series[Any], dtype: type[DType]) -> NDArray[Any]:
    """A column's numbers, with NaN or a mask for its nulls."""
    if dtype in (nw.Int64, nw.UInt64) and column.null_count():
        # Floats, with NaN for null, would round large integers such as timestamps.
        return np.ma.masked_array(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    values: NDArray[Any] = column.to_numpy()
    if values.dtype.kind in "fiub":
        return values
    return np.where(column.is_null().to_numpy(), np.nan, values).astype(FLOAT64)


def concatenate(results: Sequence[Any]) -> Any:
    """Join frames, or series, of one kind."""
    pieces = [nw.from_native(result, allow_series=True) for result in results]
    if not isinstance(pieces[0], nw.Series):
        return nw.concat(pieces).to_native()
    return nw.concat([piece.to_frame() for piece in pieces])[:, 0].to_native()
