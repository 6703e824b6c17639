"""Applying a function to rows of any kind, with a short way through for a row or a few."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.floats import float_type_for
from eigenaxis.sources.batches import as_one_row
from eigenaxis.sources.blocks import Block, DataError, Step
from eigenaxis.sources.checks import as_if_canonical, is_dask, is_number
from eigenaxis.sources.dataset import Schema
from eigenaxis.sources.opening import open_rows
from eigenaxis.sources.passes import RowFunction
from eigenaxis.storage import Dense, store
from eigenaxis.storage.device import is_device_array
from eigenaxis.storage.sparse import is_scipy_sparse

_FEW_CELLS = 1 << 13


def map_rows(
    rows: Any, schema: Schema, function: RowFunction, steps: Sequence[Step] = (), out: Any = None
) -> Any:
    """The function's result for each row. One flat row gives one flat result."""
    if getattr(rows, "ndim", 1) == 1 and _is_one_row(rows, schema):
        place = None if out is None else out[None]
        result = map_rows(as_one_row(rows), schema, function, steps, place)
        return getattr(result, "iloc", result)[0] if out is None else out
    is_few = type(rows) is np.ndarray and 0 < rows.size <= _FEW_CELLS and not steps and out is None
    if is_few and rows.shape[1:] == (schema.n_columns,) and rows.dtype.kind in "fiub":
        if schema.picked is None:
            return _map_few_rows(rows, schema, function)
    elif function.is_linear and not steps and is_scipy_sparse(rows):
        rows = as_if_canonical(rows)
    return open_rows(rows, schema).with_steps(*steps).map(function, out)


@np.errstate(all="ignore")
def _map_few_rows(rows: Any, schema: Schema, function: RowFunction) -> Any:
    """For a server that scores a row at a time: opening a dataset would triple its time."""
    values = Dense(rows)
    precision = values.precision
    try:
        result = function.compute(Block(values, None, range(len(rows)), precision, {}))
    except DataError as error:
        raise error.located(schema.names) from None
    array = result.array if isinstance(result, Dense) else result
    if array.dtype == (dtype := float_type_for(precision)):
        return array
    store(narrowed := np.empty(array.shape, dtype), array)
    return narrowed


def _is_one_row(rows: Any, schema: Schema) -> bool:
    """Whether this is one flat row, and not a table or a lone column."""
    is_wide = schema.n_columns > 1
    if hasattr(rows, "iloc") and not is_dask(rows):
        is_flat = rows.ndim == 1 and (is_wide or list(schema.names or ()) == list(rows.index))
        # A column of vectors is a table.
        is_flat = is_flat and not (rows.dtype == object and len(rows) and np.ndim(rows.iloc[0]))
    elif isinstance(rows, np.ndarray) or is_device_array(rows) or is_scipy_sparse(rows):
        is_flat = rows.ndim == 1
    else:
        is_listed = isinstance(rows, list | tuple) and bool(rows)
        is_flat = is_listed and (rows[0] is None or is_number(rows[0]))
    # With one column, a longer flat sequence can only be that column.
    return is_flat and (is_wide or np.shape(rows) == (1,))
