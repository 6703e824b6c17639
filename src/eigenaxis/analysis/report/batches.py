"""Rows in batches, beside the cells that name, colour and weigh them."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eigenaxis.analysis.report.people import is_about_people
from eigenaxis.errors import EigenaxisError
from eigenaxis.files.forking import require_polars
from eigenaxis.model import Model
from eigenaxis.names import find_columns
from eigenaxis.sources.batches import is_frame
from eigenaxis.sources.checks import as_storage
from eigenaxis.sources.opening import as_table, is_batches, is_dask
from eigenaxis.storage import to_host
from eigenaxis.storage.device import is_device_array

_BATCH_CELLS = 1 << 22
_MOST_OFFERED_LABELS = 6
_MOST_EXAMINED_LABELS = 200
_EXAMINED_ROWS = 10_000
_TEXT_TYPES = (nw.String, nw.Object, nw.Categorical, nw.Enum)
INDEX = ""
"""The key among a batch's cells of a pandas index that is more than a count."""


@dataclass(frozen=True)
class Batch:
    """Consecutive rows."""

    rows: Any
    """A frame or matrix that the model can score."""
    count: int
    cells: dict[str, pl.Series]
    """By column name. The series have none, since Polars would take ^x$ for a pattern."""
    numeric: Sequence[str] = ()
    """All the data's numeric columns, if it names them."""
    is_personal: bool = False
    """Whether the table is plainly about people. Only the first batch need say."""
    first: int = 0
    """The number of rows before these."""


def labelled_batches(model: Model, data: Any, wanted: Sequence[str]) -> Iterator[Batch]:
    """Each batch has the `wanted` columns, under those spellings, and the first few labels.

    Numbers and analysed columns come only when wanted, since a chart is made to be passed on.
    """
    table = as_table(data)
    require_polars()
    if table is not None and (table.named or table.array is None):
        batches = _table_batches(model, table, wanted)
    else:
        pieces = _pieces(data if table is None else table.array)
        batches = (batch for piece in pieces for batch in _cut(model, piece, wanted))
    first = 0
    for batch in batches:
        if batch.count:
            is_personal = not first and _is_personal(model, batch.rows if table is None else table)
            yield replace(batch, is_personal=is_personal, first=first)
        first += batch.count


def as_cells(values: Any, purpose: str) -> pl.Series:
    """One value for each row, from a list, an array or any library's series."""
    if is_frame(values):
        series = nw.from_native(values, allow_series=True)
        if isinstance(series, nw.Series):
            return _polars_series(series)
    values = to_host(values) if is_device_array(values) else values
    array = np.asarray(values)
    if array.ndim != 1:
        raise EigenaxisError(
            f"{purpose} must be a column's name, or one value for each row, but has shape "
            f"{array.shape}."
        )
    if array.dtype.kind in "fiub":
        return pl.Series(array.astype(array.dtype.newbyteorder("=")))
    # Only NaN and NaT differ from themselves.
    return pl.Series([None if v is None or v != v else str(v) for v in values], dtype=pl.String)


def _is_personal(model: Model, data: Any) -> bool:
    """Every column counts, even one that was left out of the analysis and of the page."""
    if is_frame(data):
        frame: Any = nw.from_native(data, allow_series=True).head(_EXAMINED_ROWS)
        frame = frame.to_frame() if isinstance(frame, nw.Series) else frame
        headings, kinds = list(map(str, frame.columns)), frame.schema.dtypes()
        texts = [at for at, kind in enumerate(kinds) if kind in _TEXT_TYPES]
        labels = [
            _polars_series(frame[:, at].cast(nw.String)) for at in texts[:_MOST_EXAMINED_LABELS]
        ]
        if (index := nw.maybe_get_index(frame)) is not None:
            headings += map(str, index.names)
            levels = map(index.get_level_values, range(index.nlevels))
            labels += [pl.Series(list(map(str, level.dropna()))) for level in levels]
    elif hasattr(data, "batches"):
        headings, numbers = list(data.names), set(data.columns)
        others = [name for name in headings if name not in numbers][:_MOST_EXAMINED_LABELS]
        labels = next(data.batches([], others)).head(_EXAMINED_ROWS).get_columns() if others else []
    else:
        headings, labels = list(model.columns or ()), []
    return is_about_people(headings, model.columns or (), labels)


def _pieces(data: Any) -> Iterator[Any]:
    if is_dask(data):
        by_rows = data.rechunk({1: -1}) if getattr(data, "numblocks", ())[1:] else data
        return (chunk.compute() for chunk in np.ravel(np.array(by_rows.to_delayed(), object)))
    if is_batches(data):
        batches: Iterator[Any] = iter(data() if callable(data) else data)
        return batches
    return iter([data])


def _chosen(
    model: Model, labels: Sequence[str], numbers: Sequence[str], wanted: Sequence[str]
) -> dict[str, str]:
    """The column to read for each key of a batch's cells."""
    everything = [*labels, *numbers]
    found = {name: everything[find_columns([name], everything)[0]] for name in wanted}
    analysed = set(model.column_names)
    offered = [name for name in labels if name not in analysed][:_MOST_OFFERED_LABELS]
    return found | {name: name for name in offered if name not in found.values()}


def _table_batches(model: Model, table: Any, wanted: Sequence[str]) -> Iterator[Batch]:
    chosen = _chosen(model, table.labels, table.columns, wanted)
    everything = table.columns + table.labels
    analysed = table.columns
    if model.columns and table.named:
        analysed = [everything[at] for at in find_columns(model.columns, everything)]
    numbers = [*analysed, *(name for name in chosen.values() if name in table.columns)]
    numbers = list(dict.fromkeys(numbers))
    labels = [name for name in dict.fromkeys(chosen.values()) if name not in numbers]
    absent: dict[str, list[str]] = {}
    for frame in table.batches(numbers, labels):
        absent = absent or {name: table.missing_labels(frame[name]) for name in labels}
        cells = {
            key: _blanked(frame[name].alias(""), absent.get(name)) for key, name in chosen.items()
        }
        rows = frame[:, len(labels) : len(labels) + len(analysed)]
        yield Batch(
            rows if table.named else rows.to_numpy(),
            frame.height,
            cells,
            table.columns if table.named else (),
        )


def _blanked(cells: pl.Series, spellings: list[str] | None) -> pl.Series:
    return cells.set(cells.is_in(spellings).fill_null(False), None) if spellings else cells


def _cut(model: Model, piece: Any, wanted: Sequence[str]) -> Iterator[Batch]:
    size = max(_BATCH_CELLS // model.n_columns, 256)
    if is_frame(piece):
        frame: Any = nw.from_native(piece, allow_series=True)
        frame = frame.to_frame() if isinstance(frame, nw.Series) else frame
        positions = _frame_positions(model, frame, wanted)
        for start in range(0, len(frame), size):
            yield _frame_batch(frame[start : start + size], positions, start)
        return
    matrix, names = as_storage(piece), model.column_names
    chosen = _chosen(model, (), names, wanted)
    for start in range(0, matrix.shape[0], size):
        rows = matrix.take(slice(start, start + size))
        cells = {}
        if matrix.shape[1] == len(names):
            columns = {key: rows.pick([names.index(name)]) for key, name in chosen.items()}
            cells = {key: pl.Series(column.to_floats()[:, 0]) for key, column in columns.items()}
        yield Batch(rows, rows.shape[0], cells)


def _frame_positions(model: Model, frame: Any, wanted: Sequence[str]) -> dict[str, int]:
    names = [str(name) for name in frame.columns]
    kinds = list(zip(names, frame.schema.dtypes(), strict=True))
    labels = [name for name, dtype in kinds if not (dtype.is_numeric() or dtype.is_nested())]
    numbers = [name for name, dtype in kinds if dtype.is_numeric()]
    chosen = _chosen(model, labels, numbers, wanted)
    return {key: names.index(name) for key, name in chosen.items()}


def _frame_batch(frame: Any, positions: Mapping[str, int], start: int) -> Batch:
    cells = {key: _polars_series(frame[:, at]).alias("") for key, at in positions.items()}
    index = nw.maybe_get_index(frame)
    if index is not None and not index.equals(
        sys.modules["pandas"].RangeIndex(start, start + len(index))
    ):
        cells.setdefault(INDEX, as_cells(index.to_flat_index().to_series(), "The index"))
    numeric = [str(name) for name, dtype in frame.schema.items() if dtype.is_numeric()]
    return Batch(frame.to_native(), len(frame), cells, numeric)


def _polars_series(series: Any) -> pl.Series:
    converted: pl.Series = (
        series.cast(nw.String) if series.dtype == nw.Object else series
    ).to_polars()
    return converted
