"""From whatever the caller passed to a dataset."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.sources.arrays import open_array
from eigenaxis.sources.batches import open_batch
from eigenaxis.sources.checks import is_frame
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
    if (table := as_table(data)) is not None:
        from eigenaxis.sources.tables import open_table

        return open_table(table, chosen, weights)
    if is_dask(data):
        from eigenaxis.sources.dask import open_dask

        return open_dask(data, chosen, weights)
    if is_batches(data):
        return StreamSource(data, chosen, weights)
    return open_batch(data, chosen, weights)


def open_rows(rows: Any, schema: Schema) -> Dataset:
    """Open rows to be scored: by name where both sides have names, otherwise by position."""
    rows = as_table(rows) or rows
    n_columns, names, picked = schema
    is_named = is_frame(rows) or hasattr(rows, "map_partitions") or getattr(rows, "named", False)
    # A stream may yield frames. Arrays take the names as their own, which checks their width.
    columns: Sequence[Any] | None = names if is_named or is_batches(rows) else None
    # Columns that were picked from an array by position are picked from it again.
    if picked and np.shape(getattr(rows, "shape", ())) == (2,):
        columns = picked if max(picked) < rows.shape[1] and not is_named else columns
    dataset = open_dataset(rows, columns)
    if dataset.n_columns != n_columns:
        code = "input.other_columns" if names else "input.other_width"
        raise EigenaxisError(
            code, count=dataset.n_columns, expected=n_columns, names=list(names or ())
        )
    dataset.names = dataset.names or names
    return dataset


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


def is_dask(data: object) -> bool:
    """Whether this is a Dask collection, without importing Dask to find out."""
    return hasattr(type(data), "__dask_graph__")


def is_batches(data: Any) -> bool:
    """Whether the data comes as batches: a list or iterator of them, or a function giving one."""
    if isinstance(data, list | tuple):
        first = data[0] if data else None
        return len(getattr(first, "shape", ())) == 2 or hasattr(first, "iloc")
    is_matrix = hasattr(data, "shape") or hasattr(data, "__array__") or is_frame(data)
    is_plain = isinstance(data, dict | set | range | bytes)
    return (callable(data) or isinstance(data, Iterable)) and not (is_matrix or is_plain)
