"""From whatever the caller passed to a dataset."""

import os
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.sources.arrays import open_array
from eigenaxis.sources.batches import open_batch
from eigenaxis.sources.checks import is_anndata, is_dask, is_field, is_frame, is_sliced
from eigenaxis.sources.dataset import Dataset, Schema
from eigenaxis.sources.streams import StreamSource


def open_dataset(data: Any, columns: Iterable[Any] | None = None, weights: Any = None) -> Dataset:
    """Open any kind of data.

    `columns` picks by name or position; for an array, strings name the columns instead.
    `weights` is one number for each row, or the name of a column.
    """
    is_single = isinstance(columns, str) or not isinstance(columns, Iterable)
    chosen = None if columns is None else [columns] if is_single else list(columns)
    if chosen == []:
        raise EigenaxisError("input.no_columns_listed")
    if type(data) is np.ndarray:
        return open_array(data, chosen, weights)
    if isinstance(data, Dataset):
        if chosen is not None or weights is not None:
            raise EigenaxisError("input.already_open")
        return data
    if is_frame(data):
        return open_batch(data, chosen, weights)
    if (table := as_table(data)) is not None:
        from eigenaxis.sources.tables import open_table

        dataset = open_table(table, chosen, weights)
        dataset.grid = table.grid and table.grid.named(dataset.names or ())
        return dataset
    if is_dask(data):
        from eigenaxis.sources.dask import open_dask

        return open_dask(data, chosen, weights)
    if hasattr(data, "keys") and not (
        isinstance(data, dict) or hasattr(data, "shape") or is_field(data)
    ):
        raise EigenaxisError("containers.group", names=list(data.keys()))
    if is_batches(data):
        return StreamSource(data, chosen, weights, partial(_open_container, is_batch=True))
    return _open_container(data, chosen, weights)


def _open_container(
    data: Any, columns: Sequence[Any] | None, weights: Any, is_batch: bool = False
) -> Dataset:
    """One frame, matrix, AnnData or field: the whole data, or a batch of it."""
    if is_anndata(data):
        from eigenaxis.sources.annotated import open_anndata

        return open_anndata(data, columns, weights)
    if is_field(data):
        from eigenaxis.sources.fields import open_field

        return open_field(data, columns, weights, is_batch)
    if is_sliced(data):
        from eigenaxis.sources.sliced import SlicedSource

        return SlicedSource(data, columns, weights)
    return open_batch(data, columns, weights)


def open_rows(rows: Any, schema: Schema) -> Dataset:
    """Open rows to be scored: by name where both sides have names, otherwise by position."""
    if is_field(rows):
        from eigenaxis.sources.fields import open_field_rows

        dataset: Dataset = open_field_rows(rows, schema)
    else:
        rows = as_table(rows) or rows
        dataset = open_dataset(rows, _columns_in(rows, schema))
        if dataset.n_columns < schema.n_columns and is_frame(rows):
            from eigenaxis.sources.frames import FrameSource

            dataset = FrameSource(rows, as_given=True)  # The fitted array had the ids too.
    if dataset.n_columns != schema.n_columns:
        code = "input.other_columns" if schema.names else "input.other_width"
        counts = {"count": dataset.n_columns, "expected": schema.n_columns}
        raise EigenaxisError(code, **counts, names=list(schema.names or ()))
    dataset.names = dataset.names or schema.names
    return dataset


def _columns_in(rows: Any, schema: Schema) -> Sequence[Any] | None:
    is_named = is_frame(rows) or hasattr(rows, "map_partitions") or getattr(rows, "named", False)
    if is_named or is_anndata(rows):
        return schema.names
    if np.shape(getattr(rows, "shape", ())) == (2,):
        # Columns that were picked from an array, or from a grid, are picked from it again.
        if schema.picked and max(schema.picked) < rows.shape[1]:
            return schema.picked
        if schema.grid is not None and schema.grid.size == rows.shape[1] != schema.n_columns:
            return list(schema.grid.cells)
    # A stream may yield frames. Arrays take the names as their own, which checks their width.
    return schema.names if is_batches(rows) else None


def as_table(data: Any) -> Any:
    """The `Table` that the data is or names; None for any other data."""
    module = sys.modules.get("eigenaxis.files.table")
    if module is not None and isinstance(data, module.Table):
        return data
    first = data[0] if isinstance(data, list | tuple) and data else data
    if not isinstance(first, str | os.PathLike):
        return None
    from eigenaxis.files import read

    return read(data)


def is_batches(data: Any) -> bool:
    """Whether the data comes as batches: a list or iterator of them, or a function giving one."""
    if isinstance(data, list | tuple):
        first = data[0] if data else None
        return len(getattr(first, "shape", ())) == 2 or hasattr(first, "iloc") or is_field(first)
    is_matrix = hasattr(data, "shape") or hasattr(data, "__array__") or is_frame(data)
    is_plain = isinstance(data, dict | set | range | bytes)
    return (callable(data) or isinstance(data, Iterable)) and not (is_matrix or is_plain)
