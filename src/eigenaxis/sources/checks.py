"""Turning what the caller passed into matrices, positions and weights, or into a clear error."""

import copy
import numbers
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.sources.blocks import DataError
from eigenaxis.storage import Storage, to_host, wrap
from eigenaxis.storage.columns import Columns
from eigenaxis.storage.dense import column_floats
from eigenaxis.storage.device import is_device_array
from eigenaxis.storage.sparse import Sparse, is_scipy_sparse, require_indices_in_range

_EXACT_INTEGERS = 2.0**53
_FRAME_TYPES = frozenset({"DataFrame", "LazyFrame", "Series", "Table", "RecordBatch"})
_FRAME_PACKAGES = frozenset({"pandas", "polars", "pyarrow", "narwhals"})


def is_frame(data: object) -> bool:
    """Whether this is a frame or series, without importing any library to find out."""
    return _is_frame_type(type(data))  # type: ignore[arg-type]


@lru_cache
def _is_frame_type(own: type) -> bool:
    return any(
        kind.__name__ in _FRAME_TYPES and kind.__module__.partition(".")[0] in _FRAME_PACKAGES
        for kind in own.__mro__
    )


def is_dask(data: object) -> bool:
    """Whether this is a Dask collection, without importing Dask to find out."""
    return hasattr(type(data), "__dask_graph__") and not is_field(data)


def is_field(data: object) -> bool:
    """Whether this is an xarray DataArray or Dataset. Only a program that has xarray has one."""
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(data, xarray.DataArray | xarray.Dataset)


def is_anndata(data: object) -> bool:
    """Whether this is an AnnData, or its `raw`."""
    anndata = sys.modules.get("anndata")
    return anndata is not None and isinstance(data, anndata.AnnData | anndata.Raw)


def is_sliced(data: Any) -> bool:
    """Whether this is a matrix with rows, of which we know only how to take slices."""
    is_known = isinstance(data, np.ndarray) or is_scipy_sparse(data) or is_device_array(data)
    if is_known or is_frame(data) or not (hasattr(data, "dtype") and hasattr(data, "__getitem__")):
        return False
    return len(getattr(data, "shape", ())) == 2 and bool(data.shape[0])


def require_names(names: Sequence[str], count: int) -> tuple[str, ...]:
    """Names for the columns of an array, checked."""
    if len(set(names)) != count or len(names) != count:
        raise EigenaxisError("input.array_names", count=count, given=len(set(names)))
    return tuple(map(str, names))


def as_positions(columns: Sequence[Any], count: int) -> list[int]:
    """Column positions, checked and counted from the front; or those that a mask chooses."""
    if all(isinstance(column, bool | np.bool_) for column in columns):
        if len(columns) != count or not any(columns):
            code = "containers.mask_length" if len(columns) != count else "containers.empty_mask"
            raise EigenaxisError(code, given=len(columns), count=count)
        return [at for at, is_chosen in enumerate(columns) if is_chosen]
    for column in columns:
        is_whole = isinstance(column, numbers.Integral) and not isinstance(column, bool)
        if not is_whole or not -count <= column < count:
            raise EigenaxisError("input.bad_position", value=repr(column), last=count - 1)
    positions = [int(column) % count for column in columns]
    if len(set(positions)) < len(positions):
        raise EigenaxisError("input.repeated_position")
    return positions


def as_storage(data: Any) -> Storage:
    """A two-dimensional matrix of real numbers, uncopied if it is one. 1-D data is one column."""
    values: Any
    if isinstance(data, Storage):
        return data
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        values = data
    elif is_device_array(data):
        values = _from_device(data)
    elif is_scipy_sparse(data):
        values = _from_sparse(data)
    else:
        values = _from_host(data)
    if isinstance(values, Columns):
        return values
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2:
        raise EigenaxisError("input.not_a_table", shape=tuple(values.shape))
    if values.shape[1] == 0:
        raise EigenaxisError("input.no_columns")
    return Sparse.of(values) if is_scipy_sparse(values) else wrap(values)


def _from_device(data: Any) -> Any:
    _require_real(data.dtype)
    if getattr(data, "is_mps", False):
        raise EigenaxisError("input.apple_gpu")
    if "sparse" in str(getattr(data, "layout", "")):
        raise EigenaxisError("input.sparse_tensor")
    return data.detach() if hasattr(data, "detach") else data


def _from_sparse(data: Any) -> Any:
    _require_real(data.dtype)
    data = data.reshape(-1, 1) if data.ndim == 1 else data
    if data.ndim != 2:
        return data
    require_indices_in_range(data)
    if (rows := data.tocsr()) is not data:
        require_indices_in_range(rows)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def as_if_canonical(data: Any) -> Any:
    """A view of sparse floats that `as_storage` will not copy and sort, as it would term counts."""
    if data.format != "csr" or data.dtype.kind != "f":
        return data
    view = copy.copy(data)
    view.has_canonical_format = True
    return view


def _from_host(data: Any) -> Any:
    if len(shape := getattr(data, "shape", ())) > 2:  # Before it is read from any file.
        raise EigenaxisError("input.not_a_table", shape=tuple(shape))
    if hasattr(data, "mask") and np.ma.is_masked(data):
        _require_real(data.dtype)
        return data
    try:
        values = np.asarray(data)
    except ValueError:
        raise _ragged(data) from None
    _require_real(values.dtype)
    if values.dtype.kind in "fiub":
        is_listed = isinstance(data, list | tuple) and values.dtype == FLOAT64 and values.size
        if not (is_listed and (np.abs(values) > _EXACT_INTEGERS).any()):
            return values
    if values.ndim == 0 or values.dtype.names:
        raise EigenaxisError("input.unknown_kind", kind=type(data).__name__)
    if values.dtype.kind in "mM":
        raise EigenaxisError("input.dates")
    return _from_objects(np.asarray(data, dtype=object))


def _from_objects(cells: Any) -> Any:
    """Numbers from Python objects, where None is a missing cell and text is an error."""
    if cells.ndim > 2 or not cells.size:
        return np.empty(cells.shape)
    table = cells.reshape(len(cells), -1)
    for (row, column), cell in np.ndenumerate(table):
        if not (cell is None or is_number(cell)):
            raise EigenaxisError("input.text_in_array", column=column, cell=repr(cell), row=row)
    columns = [column_from_objects(column) for column in table.T]
    if any(column.dtype != FLOAT64 for column in columns):
        return Columns(columns)
    return np.column_stack(columns).reshape(cells.shape)


def column_from_objects(cells: Any) -> Floats:
    """Floats, with NaN for None; or masked integers, where floats would round them."""
    try:
        floats = np.asarray(cells, dtype=FLOAT64)
    except OverflowError:
        raise EigenaxisError("input.beyond_floats") from None
    present = ~np.isnan(floats)
    if not _EXACT_INTEGERS < np.abs(floats[present]).max(initial=0) < 2.0**63:
        return floats
    if any(isinstance(cell, float) or cell != int(cell) for cell in cells[present]):
        return floats
    return np.ma.masked_array(np.where(present, cells, 0).astype(np.int64), ~present)


def aligned(data: Any, labels: Sequence[Any] | None) -> Any:
    """A pandas series or frame whose index is these labels, put in their order; else as it is."""
    if labels is None or not hasattr(data, "iloc") or len(data) != len(labels):
        return data
    index = data.index if hasattr(labels, "get_indexer") else data.index.map(str)
    if not index.is_unique or index.equals(labels):
        return data
    order = index.get_indexer(labels)
    return data.iloc[order] if order.min() >= 0 and len(set(order.tolist())) == len(order) else data


def is_number(cell: object) -> bool:
    """Whether a Python object is a real number. Decimal counts, though it is not a `Real`."""
    return isinstance(cell, numbers.Number | np.bool_) and not isinstance(cell, complex)


def _ragged(rows: Any) -> EigenaxisError:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    row = next((index for index, length in enumerate(lengths) if length != lengths[0]), None)
    if row is None:
        return EigenaxisError("input.nested_cells")
    return EigenaxisError("input.ragged", row=row, count=lengths[row], first=lengths[0])


def _require_real(dtype: object) -> None:
    if "complex" in str(dtype):
        raise EigenaxisError("input.complex")


def as_numbers(data: Any, what: str) -> Floats:
    """A small argument, as a new array of finite floats. `what` is the code of its name."""
    try:
        _require_real((given := to_host(data)).dtype)
        values = np.array(given, dtype=FLOAT64)
    except (TypeError, ValueError):
        raise EigenaxisError("input.not_numbers", what=Phrase(what)) from None
    if not np.isfinite(values).all():
        raise EigenaxisError("input.not_finite", what=Phrase(what))
    return values


def as_weights(weights: Any, n_rows: int | None) -> Floats | None:
    """Row weights as floats, checked."""
    if weights is None:
        return None
    if isinstance(weights, str):
        raise EigenaxisError("input.weights_by_name", name=weights)
    try:
        is_masked = isinstance(weights, np.ndarray) and hasattr(weights, "mask")
        values = (
            column_floats(weights) if is_masked else np.asarray(to_host(weights), dtype=FLOAT64)
        )
    except (TypeError, ValueError):
        raise EigenaxisError("input.weights_not_numbers") from None
    if values.ndim != 1 or n_rows not in (None, len(values)):
        raise wrong_weight_count(values.shape, n_rows)
    if len(values) and not (values.min() >= 0 and values.max() < np.inf):
        row = int(np.flatnonzero(~(values >= 0) | np.isinf(values))[0])
        raise DataError("data.bad_weight", row=row, value=values[row])
    return values


def wrong_weight_count(shape: tuple[int, ...], n_rows: int | None) -> EigenaxisError:
    """The error for weights that do not pair off with the rows."""
    code = "input.weights_shape" if n_rows is None else "input.weights_count"
    return EigenaxisError(code, shape=shape, n_rows=n_rows)
