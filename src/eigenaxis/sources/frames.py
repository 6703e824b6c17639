"""pandas, Polars and Arrow frames: numeric columns are read in place, the rest are labels."""

import sys
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.forking import require_polars
from eigenaxis.floats import EPS32, EPS64, float_type_for
from eigenaxis.names import find_columns
from eigenaxis.sources.arrays import ArraySource, map_into
from eigenaxis.sources.blocks import Block, DataError
from eigenaxis.sources.checks import as_positions, as_weights, is_number
from eigenaxis.sources.column import Column, unmasked
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.frame_columns import (
    BEYOND_NUMPY,
    FLOATS,
    Kind,
    contents_of,
    dated_columns,
    holds_identifiers,
    is_named_as_label,
    kinds_of,
    suspects_among,
    values_of,
)
from eigenaxis.sources.passes import RowFunction
from eigenaxis.storage import Dense, Storage
from eigenaxis.storage.columns import Columns
from eigenaxis.wording import Note

if TYPE_CHECKING:
    from eigenaxis.sources.frame_vectors import FrameVectors

# Columns that cannot be read in place (chunked, or with nulls) are copied a slice at a time.
_SLICE_CELLS = 1 << 22
_LONG_COLUMN_ROWS = 16_384


class FrameSource(Dataset):
    """Results come back as the same kind of frame, with its index and label columns."""

    n_rows: int
    names: tuple[str, ...]
    bytes_per_second = 5e9

    vectors: "FrameVectors | None" = None
    """The columns of vectors, if any is analysed."""
    _entries: list[int] | None = None
    """Where only some entries of the vectors are analysed, their places."""
    _lists: Collection[str] = ()
    _text_columns: list[str]
    _set_aside: Sequence[Note] = ()

    def __init__(
        self,
        data: Any,
        columns: Sequence[Any] | None = None,
        weights: Any = None,
        as_given: bool = False,
    ):
        """Unless `as_given`, ids and codes are labels, and a column of vectors stands alone."""
        self._native, self._library, keys = _opened(data)
        self._keys, self._dtypes = keys, kinds_of(self._native, self._library)
        self._is_pandas = self._library.is_pandas()
        self.has_text_keys = not self._is_pandas or set(map(type, keys)) == {str}
        self._all_names = tuple(keys if self.has_text_keys else map(str, keys))
        self.n_rows = len(self._native)
        self.index = self._native.index if self._is_pandas else None
        self.locate = partial(_locate, self.index)
        weight_at = (
            find_columns([weights], self._all_names)[0] if isinstance(weights, str) else None
        )
        try:
            self._weights = as_weights(self._row_weights(weights, weight_at), self.n_rows)
        except DataError as error:
            raise error.located(None, self.locate) from None
        dtypes = set(self._dtypes)
        codes = [] if as_given or columns is not None else self._identifiers(weight_at)
        self._is_whole = weight_at is None and not codes and self._takes_all(columns, dtypes)
        if self._is_whole:
            self._positions: Sequence[int] = range(len(keys))
            self._label_positions: list[int] = []
            self.names = self._all_names
        else:
            self._choose(columns, weight_at, codes, as_given)
            self.labels = tuple(self._all_names[at] for at in self._label_positions)
            dtypes = {self._dtypes[at] for at in self._positions}
        self.n_columns = len(self.names)
        # What a frame of one dtype converts to, unless nulls make it objects or rounded floats.
        is_uniform = len(dtypes) == 1 and dtypes.isdisjoint({*BEYOND_NUMPY, nw.Unknown})
        self._kinds = ("f" if dtypes <= FLOATS else "iub") if is_uniform else ""
        is_single = all(dtype.__name__ in ("Float16", "Float32") for dtype in dtypes)
        if self.vectors is not None:
            self._kinds, is_single = "", all(map(self.vectors.is_single, self._positions))
        self.float_type = float_type_for(EPS32 if is_single else EPS64)

    @cached_property
    def _frame(self) -> nw.DataFrame[Any]:
        """Narwhals takes longer to wrap a frame than a small fit does, so it waits until needed."""
        frame: nw.DataFrame[Any] = nw.from_native(self._native, eager_only=True)
        return frame

    def _takes_all(self, columns: Sequence[Any] | None, dtypes: set[Kind]) -> bool:
        is_numeric = bool(dtypes) and all(kind.is_numeric() for kind in dtypes)
        if not is_numeric or columns is None:
            return is_numeric
        return tuple(columns) == self._all_names

    @cached_property
    def headings(self) -> Sequence[str]:  # type: ignore[override]
        kinds = zip(self._all_names, self._dtypes, strict=True)
        return [name for name, kind in kinds if not (kind.is_nested() or name in self._lists)]

    @cached_property
    def numeric_headings(self) -> Sequence[str]:  # type: ignore[override]
        kinds = zip(self._all_names, self._dtypes, strict=True)
        return [name for name, kind in kinds if kind.is_numeric()]

    def named_columns(self, names: Sequence[str]) -> list[Column]:
        if nested := set(names) & (set(self._all_names) - set(self.headings)):
            raise EigenaxisError("side.holds_lists", name=min(nested))
        return super().named_columns(names)

    def side_batches(self, names: Sequence[str]) -> Iterator[list[Column]]:
        yield [Column.of(self._frame[:, self._all_names.index(name)], name) for name in names]

    def _row_weights(self, weights: Any, at: int | None) -> Any:
        if at is None:
            return self.in_row_order(weights, "weights")
        if contents_of(self._frame, at, self._dtypes[at]) != "numbers":
            raise self._not_numeric(at)
        return values_of(self._frame[:, at], self._dtypes[at])

    def _identifiers(self, weight_at: int | None) -> list[int]:
        """Numeric columns that a file's reader would keep as labels. A lone column is analysed."""
        names, kinds = self._all_names, self._dtypes
        suspects = suspects_among(names) + dated_columns(self._native, self._library, kinds)
        if not suspects or len(names) == 1:
            return []
        numeric = (at for at in sorted(set(suspects)) if kinds[at].is_numeric() and at != weight_at)
        return [at for at in numeric if holds_identifiers(self._frame[:, at], names[at])]

    def _choose(
        self, columns: Sequence[Any] | None, weight_at: int | None, codes: list[int], as_given: bool
    ) -> None:
        """Find the `names`, the `_positions` behind them, and the labels."""
        headings = self._all_names
        contents = [
            "numbers" if dtype in FLOATS else contents_of(self._frame, at, dtype)
            for at, dtype in enumerate(self._dtypes)
        ]
        lists = [at for at, content in enumerate(contents) if content == "lists" and not as_given]
        if lists:
            self._lists = {headings[at] for at in lists}
            from eigenaxis.sources.frame_vectors import FrameVectors

            self.vectors = FrameVectors.among(self._frame, headings, lists)
        vectors = set(self.vectors.lengths if self.vectors else ())
        numeric = [at for at, kind in enumerate(contents) if kind == "numbers" or at in vectors]
        if columns is None:
            self._positions = self._by_default([at for at in numeric if at != weight_at], codes)
        else:
            self._positions = self._as_asked(columns, numeric)
            codes = [at for at in suspects_among(headings) if at != weight_at]
            codes = [at for at in codes if is_named_as_label(headings[at], self._dtypes[at])]
        chosen = set(self._positions)
        for at in (
            at for at, kind in enumerate(contents) if kind != "numbers" and at not in vectors
        ):
            # Leaving out a column that is mostly numbers must be the caller's own choice.
            if contents[at] == "mixture" if columns is None else at in chosen:
                raise self._not_numeric(at)
        if not chosen and codes:
            raise EigenaxisError("formats.only_identifiers", names=[headings[at] for at in codes])
        if not chosen:
            raise EigenaxisError("input.no_numeric_columns", names=list(headings))
        others = {at for at, content in enumerate(contents) if content != "numbers"}
        self._label_positions = sorted((others | set(codes)) - chosen)
        self._text_columns = [headings[at] for at in sorted(others - vectors)]
        if self.vectors is None or not chosen & vectors:
            self.vectors, self.names = None, tuple(headings[at] for at in self._positions)
        else:
            names = self.vectors.variables(self._positions)
            self.names = tuple(names[at] for at in self._entries or range(len(names)))

    def _by_default(self, numeric: list[int], codes: list[int]) -> list[int]:
        numeric = [at for at in numeric if at not in codes]
        set_aside = {"formats.frame_identifiers": codes}
        if (vectors := self.vectors) is not None:
            others = [at for at in numeric if at not in vectors.lengths]
            if (main := vectors.main(len(others))) is not None:
                set_aside["formats.frame_vectors"] = [at for at in numeric if at != main]
                numeric = [main]
        self._set_aside = [
            _note(code, [self._all_names[at] for at in some])
            for code, some in set_aside.items()
            if some
        ]
        return numeric

    def _as_asked(self, columns: Sequence[Any], numeric: list[int]) -> list[int]:
        headings, vectors = self._all_names, self.vectors
        if vectors is not None and vectors.lengths:
            main = vectors.main(len(numeric) - len(vectors.lengths))
            variables = vectors.variables(numeric if main is None else [main])
        else:
            variables = [headings[at] for at in numeric]
        columns = unmasked(columns, headings, variables)
        if tuple(columns) == headings and vectors is None:
            return list(range(len(columns)))
        if not (all(isinstance(name, str) for name in columns) or set(columns) <= set(self._keys)):
            return as_positions(columns, len(headings))
        if vectors is None:
            return find_columns(map(str, columns), headings)
        positions, entries = vectors.find(list(map(str, columns)))
        is_all = entries == list(range(len(vectors.variables(positions))))
        self._entries = None if is_all else entries
        return positions

    @property
    def notes(self) -> Sequence[Note]:
        if self._is_whole:
            return ()
        return [
            *([_note("fit.labels", self._text_columns)] if self._text_columns else ()),
            *self._set_aside,
        ]

    def _numbers(self, rows: range) -> Any:
        """A native frame. Rows are cut first, since pandas copies scattered columns."""
        if self._is_whole and len(rows) == self.n_rows:
            return self._native
        piece = self._frame if len(rows) == self.n_rows else self._frame[rows.start : rows.stop]
        if self._is_whole:
            return piece.to_native()
        first, count = self._positions[0], len(self._positions)
        is_run = self._positions == list(range(first, first + count))
        columns = slice(first, first + count) if is_run else self._positions
        return (
            piece.to_native().iloc[:, columns] if self._is_pandas else piece[:, columns].to_native()
        )

    def _not_numeric(self, at: int) -> EigenaxisError:
        name, column = self._all_names[at], self._frame[:, at]
        for row, (cell, is_null) in enumerate(zip(column, column.is_null(), strict=True)):
            if not (is_null or is_number(cell)):
                place = self.locate(row)
                return EigenaxisError("input.text_in_frame", name=name, cell=repr(cell), row=place)
        return EigenaxisError("input.column_type", name=name, kind=self._dtypes[at].__name__)

    def parts(self) -> Iterator[Block]:
        whole = self._one_array
        size = self._slice_rows if whole is None else max(self.n_rows, 1)
        for start in range(0, self.n_rows, size):
            rows = range(start, min(start + size, self.n_rows))
            values = self._storage(rows) if whole is None else Dense(whole)
            weights = None if self._weights is None else self._weights[rows.start : rows.stop]
            yield Block.of(values, weights, start)

    @property
    def _slice_rows(self) -> int:
        return max(_SLICE_CELLS // self.n_columns, min(self.n_columns, 2048))

    @cached_property
    def _one_array(self) -> NDArray[Any] | None:
        """The frame's own array, where pandas keeps all the columns in one."""
        if not (self._kinds and self._is_pandas):
            return None
        if self.n_rows * self.n_columns > _SLICE_CELLS // 16:
            top = self._native.iloc[:1] if self._is_whole else self._numbers(range(1))
            first, second = (top.to_numpy() for _ in range(2))
            if not np.may_share_memory(first, second):
                return None
        values: NDArray[Any] = self._numbers(range(self.n_rows)).to_numpy()
        return values if values.dtype.kind in self._kinds else None

    def _storage(self, rows: range) -> Storage:
        dtypes = (self._dtypes[at] for at in self._positions)
        if self.vectors is None and nw.Unknown in self._dtypes:
            # pandas cannot pick several columns at once if one is big-endian.
            piece = self._frame[rows.start : rows.stop]
            return Columns(list(map(values_of, (piece[:, at] for at in self._positions), dtypes)))
        piece = self._numbers(rows)
        if self.vectors is not None:
            frame = nw.from_native(piece, eager_only=True)
            matrix = self.vectors.matrix(frame, self._positions, lambda at: self.locate(rows[at]))
            return Dense(matrix if self._entries is None else matrix[:, self._entries])
        if self._kinds and len(rows) < _LONG_COLUMN_ROWS:
            is_arrow = self._library.is_pyarrow()
            values = (nw.from_native(piece, eager_only=True) if is_arrow else piece).to_numpy()
            if values.dtype.kind in self._kinds:
                return Dense(values)
        if self._library.is_polars() and self._kinds == "f":
            return Columns([column.to_numpy() for column in piece.get_columns()])
        columns = nw.from_native(piece, eager_only=True).iter_columns()
        return Columns(list(map(values_of, columns, dtypes)))

    def for_fitting(self) -> Dataset:
        """A frame that is one part anyway is converted once, not on every pass."""
        if self._one_array is None and self.n_rows > self._slice_rows:
            return self
        dataset = ArraySource.of_blocks(list(self.parts()), self)
        dataset.steps = self.steps
        return dataset

    def map(self, function: RowFunction, out: Any = None) -> Any:
        result = map_into(
            self, self.parts(), function, self.n_rows, partial(np.empty, order="F"), out
        )
        if out is not None:
            return out
        names = function.names or (self._keys if self._is_whole else self._own_keys)
        if self._is_pandas:
            return self._as_pandas(result, names)
        backend: Any = self._library
        if function.width is None:
            return nw.new_series(names[0], result, backend=backend).to_native()
        if backend.is_polars():
            # Left to guess, Polars reads a square array in column order as its transpose.
            computed = sys.modules["polars"].from_numpy(result, list(names), orient="row")
        else:
            computed = nw.from_numpy(result, schema=list(names), backend=backend).to_native()
        if not self._label_positions:
            return computed
        parts = [self._label_frame(names), nw.from_native(computed, eager_only=True)]
        return nw.concat(parts, how="horizontal").to_native()

    @property
    def _own_keys(self) -> Sequence[Any]:
        return self.names if self.vectors else [self._keys[at] for at in self._positions]

    def _as_pandas(self, result: NDArray[Any], names: Sequence[Any]) -> Any:
        pandas, index = sys.modules["pandas"], self.index
        if result.ndim == 1:
            return pandas.Series(result, index=index, name=names[0], copy=False)
        is_own = self._is_whole and names is self._keys
        columns = self._native.columns if is_own else _pandas_index(*names)
        computed = pandas.DataFrame(result, index=index, columns=columns.view(), copy=False)
        if not self._label_positions:
            return computed
        return pandas.concat([self._label_frame(names).to_native(), computed], axis=1)

    def _label_frame(self, taken: Sequence[Any]) -> nw.DataFrame[Any]:
        labels = self._frame[:, self._label_positions]
        clashes = set(labels.columns).intersection(taken)
        return labels.rename({name: f"{name}_label" for name in clashes}) if clashes else labels


def _note(code: str, columns: list[str]) -> Note:
    return Note(code, {"columns": columns, "count": len(columns)})


def _locate(index: Any, row: int) -> Phrase:
    label = row if index is None else index[row : row + 1].tolist()[0]
    return Phrase("data.row" if label == row else "data.indexed_row", row=row, label=repr(label))


@lru_cache(maxsize=8, typed=True)
def _pandas_index(*names: Any) -> Any:
    """Making one takes longer than scoring a few rows."""
    return sys.modules["pandas"].Index(list(names))


def _opened(data: Any) -> tuple[Any, nw.Implementation, list[Any]]:
    """The data as a native frame, its library, and its columns' keys."""
    if nw.dependencies.is_polars_dataframe(data):
        require_polars()
        return data, nw.Implementation.POLARS, data.columns
    if nw.dependencies.is_pandas_dataframe(data) and data.columns.is_unique:
        return data, nw.Implementation.PANDAS, data.columns.tolist()
    if type(data).__name__ == "RecordBatch":
        data = sys.modules["pyarrow"].Table.from_batches([data])
    try:
        frame = nw.from_native(data, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise EigenaxisError("input.repeated_heading", detail=str(error)) from None
    if isinstance(frame, nw.LazyFrame):
        raise EigenaxisError("input.lazy_frame")
    frame = frame.to_frame() if isinstance(frame, nw.Series) else frame
    return frame.to_native(), frame.implementation, frame.columns


def concatenate(results: Sequence[Any]) -> Any:
    """Join frames, or series, of one kind."""
    pieces = [nw.from_native(result, allow_series=True) for result in results]
    if not isinstance(pieces[0], nw.Series):
        return nw.concat(pieces).to_native()
    return nw.concat([piece.to_frame() for piece in pieces])[:, 0].to_native()
