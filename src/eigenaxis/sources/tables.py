"""Tables in files, as a stream of batches."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.missing_codes import CodeWatch
from eigenaxis.files.part import frame_of
from eigenaxis.files.roles import unique_names, without_columns
from eigenaxis.files.table import Table
from eigenaxis.files.vectors import spread
from eigenaxis.limits import fits_in_memory
from eigenaxis.names import find_columns
from eigenaxis.sources.arrays import ArraySource, choose_columns
from eigenaxis.sources.batches import map_batch, open_batch
from eigenaxis.sources.blocks import Block, DataError
from eigenaxis.sources.checks import as_positions, as_storage, as_weights
from eigenaxis.sources.column import Column, unmasked
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.passes import RowFunction
from eigenaxis.sources.streams import StreamSource
from eigenaxis.wording import Note

_ONE_FLOAT_TYPE = ({pl.Float32()}, {pl.Float64()})
# From here on a solver may iterate, and one pass's products outweigh a copy of the numbers.
_MIN_WIDE_COLUMNS = 1000
# The parsed batches, the matrix that joins them, and room for the solver.
_GATHERED_COPIES = 4
# Text keeps its own parsed numbers, and the other formats are mapped or in memory.
_DECODED_FORMATS = ("parquet", "h5ad", "netcdf", "zarr")
_MAX_HEAD_LABELS = 200
_MIN_MATRIX_COLUMNS = 64
_Labelled = tuple[list[pl.Series], Any]


class TableSource(StreamSource):
    """Results come back as Polars frames, after the columns in `labels`, as they were written.

    Those are parsed only when results will carry them, and may be any that are not analysed.
    """

    bytes_per_second = 0.7e9

    def __init__(self, table: Table, columns: Sequence[str], weights: Any = None) -> None:
        self.table = table
        self.locate = table.place
        self.headings, self.numeric_headings = table.columns + table.labels, table.columns
        self._read = list(columns)
        start = partial(_plain_batches, table, self._read)
        if isinstance(weights, str):
            weights = table.names[find_columns([weights], table.names)[0]]
            self._read += [] if weights in columns else [weights]
            start = partial(_weighted_batches, table, self._read, weights)
        self._codes = codes = CodeWatch(table, columns)
        super().__init__(lambda: codes.checked(start()), columns, weights)
        self.labels, self.n_rows = table.labels, table.n_rows
        self.is_decoded = table.layout.format in _DECODED_FORMATS
        if table.layout.is_array:
            self.bytes_per_second = StreamSource.bytes_per_second  # Nothing is parsed.
            self.runs_user_code = False
            # A pass that is begun keeps the file open, and so its owner from writing to it.
            self._reading.begun_batches = None

    @property
    def notes(self) -> Sequence[Note]:
        return without_columns(self.table.notes, self._read)

    @property
    def expected_rows(self) -> int | None:
        return super().expected_rows or self.table.estimated_rows

    def for_fitting(self) -> Dataset:
        """Wide rows are parsed once: into memory if they fit, or else into a temporary file."""
        if self.stops_at_codes:
            self._codes.stop_at_codes()
        n_rows, width = self.table.estimated_rows, self.n_columns
        if n_rows <= width and fits_in_memory(_GATHERED_COPIES * 8 * n_rows * width):
            # A table never reuses a batch's buffer, so the batches are copied only once.
            blocks = list(self._numbered(self._batches()))
            return ArraySource.of_blocks(blocks, self).with_steps(*self.steps)
        if width < _MIN_WIDE_COLUMNS:
            return super().for_fitting()
        self.table.expect_passes()
        self._reading.begun_batches = None  # That pass was not being recorded.
        return self

    def pieces(self, names: Sequence[str]) -> Iterator[Dataset]:
        return (open_batch(frame, self._columns, None) for frame in self._frames(names, self._read))

    def head(self) -> Dataset:
        """It has even the columns that `Table.only` withheld, as text."""
        numeric = set(self.table.columns)
        others = [name for name in self.table.names if name not in numeric][:_MAX_HEAD_LABELS]
        return next(self.pieces(others))

    def side_batches(self, names: Sequence[str]) -> Iterator[list[Column]]:
        return ([Column.of(f[name], name) for name in names] for f in self._frames(names, []))

    def _frames(self, names: Sequence[str], numbers: list[str]) -> Iterator[pl.DataFrame]:
        """The `numbers` and other columns, where N/A becomes null and a code its meaning."""
        numeric = {*self.table.columns, *self._read}
        numbers = list(dict.fromkeys([*numbers, *(name for name in names if name in numeric)]))
        labels = [name for name in names if name not in numeric]
        markers: list[list[str]] = []
        for frame in self.table.batches(numbers, labels):
            markers = markers or [self.table.missing_labels(frame[name]) for name in labels]
            for at, name in enumerate(labels):
                if markers[at]:
                    cells = frame[name].alias("")
                    cells = cells.set(cells.is_in(markers[at]).fill_null(False), None)
                    frame.replace_column(at, cells.alias(name))
                if meanings := self.table.value_labels.get(name):
                    frame.replace_column(at, _worded(frame[name], meanings))
            yield frame

    def map_batches(self, function: RowFunction) -> Iterator[Any]:
        self._reading.begun_batches = None
        read = set(self._read)
        carried = [name for name in self.labels if name not in read and function.width is not None]
        # Text is parsed once for both. Elsewhere a wide matrix need not be taken apart by column.
        is_text = self.table.layout.format in ("text", "workbook")
        is_apart = not is_text and self.n_columns == len(self._read) >= _MIN_MATRIX_COLUMNS
        labels: list[pl.Series] = []

        def numbers() -> Iterator[Any]:
            for beside, batch in (_apart if is_apart else _together)(
                self.table, self._read, carried
            ):
                labels[:] = beside
                yield batch

        for batch in self._with_progress(self._open(numbers)):
            result = map_batch(batch, self.steps, function)
            if isinstance(result, np.ndarray):
                names = list(function.names or self._read)
                is_flat = result.ndim == 1
                result = (
                    pl.Series(names[0], result)
                    if is_flat
                    else pl.from_numpy(result, names, orient="row")
                )
            yield _after(labels, result) if labels else result


def _together(table: Table, columns: list[str], labels: list[str]) -> Iterator[_Labelled]:
    for frame in table.batches(columns, labels):
        yield list(map(frame.get_column, labels)), frame[:, len(labels) :] if labels else frame


def _apart(table: Table, columns: list[str], labels: list[str]) -> Iterator[_Labelled]:
    """The labels come in batches of their own size, and are cut to fit."""
    frames, held = table.batches([], labels), pl.DataFrame()
    for batch in table.numbers(columns):
        count = batch.shape[0]
        while labels and held.height < count:
            held = held.vstack(next(frames)) if held.width else next(frames)
        yield held[:count].get_columns(), batch
        held = held[count:]


def _worded(codes: pl.Series, meanings: Mapping[Any, str]) -> pl.Series:
    """Codes as the labels that the file gives them. One that has none stays, as text."""
    texts = {str(code).removesuffix(".0"): label for code, label in meanings.items()}
    return codes.alias("").cast(pl.String).str.strip_suffix(".0").replace(texts).alias(codes.name)


class _TableArray(ArraySource):
    """A table that is one matrix. If that is mapped, its file may change while it is read."""

    table: Table

    @property
    def notes(self) -> Sequence[Note]:
        """A fit asks for these last, whichever way it has read the matrix."""
        self.table.require_unchanged()
        return ()

    def parts(self) -> Iterator[Block]:
        yield from super().parts()
        self.table.require_unchanged()

    def map_batches(self, function: RowFunction) -> Iterator[Any]:
        for result in super().map_batches(function):
            self.table.require_unchanged()
            yield result


def _after(labels: list[pl.Series], result: pl.DataFrame) -> pl.DataFrame:
    taken = set(result.columns)
    wanted = [label.name + "_label" * (label.name in taken) for label in labels]
    names = unique_names([*taken, *wanted])[0][len(taken) :]
    first, *others = (label.alias(name) for label, name in zip(labels, names, strict=True))
    return first.to_frame().hstack(others).hstack(result)


def _plain_batches(table: Table, columns: list[str]) -> Iterator[Any]:
    """Floats of one size as a matrix, which spares a short job the import of narwhals."""
    for batch in table.numbers(columns):
        if isinstance(batch, pl.DataFrame) and set(batch.dtypes) in _ONE_FLOAT_TYPE:
            yield batch.to_numpy()
        else:
            yield batch


def _weighted_batches(table: Table, columns: list[str], weights: str) -> Iterator[Any]:
    """Checked here, where a bad weight's line in the file is known."""
    start = 0
    for batch in table.numbers(columns):
        frame = batch if isinstance(batch, pl.DataFrame) else frame_of([], batch, columns)
        try:
            as_weights(frame[weights].to_numpy(), None)
        except DataError as error:
            error.parameters["row"] += start
            raise error.located(None, table.place) from None
        start += frame.height
        yield frame


def open_table(table: Table, columns: Sequence[Any] | None, weights: Any) -> Dataset:
    """`columns` are names, a Boolean mask, or positions among the numeric columns."""
    columns = columns and unmasked(columns, table.names, table.columns)
    if columns is None:
        skipped = find_columns([weights], table.names) if isinstance(weights, str) else []
        chosen = [name for name in table.columns if name not in (table.names[at] for at in skipped)]
    elif all(isinstance(name, str) for name in columns):
        chosen = [
            table.names[at] for at in find_columns(spread(columns, table.vectors), table.names)
        ]
    else:
        chosen = [table.columns[at] for at in as_positions(columns, len(table.columns))]
    if not chosen:
        raise EigenaxisError("read.no_numeric_columns", names=list(table.names))
    if table.array is None or table.named or table.labels or isinstance(weights, str):
        return TableSource(table, chosen, weights)
    is_all = tuple(chosen) == table.columns
    matrix = _TableArray(as_storage(table.array), None, as_weights(weights, len(table.array)))
    matrix.table = table
    dataset = choose_columns(matrix, None if is_all else find_columns(chosen, table.columns))
    dataset.locate, dataset.names = table.place, None if is_all else tuple(chosen)
    dataset.picked = None
    return dataset
