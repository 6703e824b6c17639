"""Turning what the caller passed into matrices, positions and weights, or into a clear error."""

import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.names import default_names
from eigenaxis.sources.blocks import DataError
from eigenaxis.sources.matrices import FLOAT64, Floats, Matrix, is_on_device, is_sparse, to_host


def array_columns(
    columns: Sequence[Any] | None, count: int
) -> tuple[tuple[str, ...] | None, list[int] | None]:
    """The names, and the positions to pick if not all."""
    if columns is None:
        return None, None
    if all(isinstance(column, str) for column in columns):
        if len(set(columns)) != count or len(columns) != count:
            raise EigenaxisError(
                f"An array has no column names, so columns must give {count} different names, "
                f"one for each column, or else positions to pick. It gives {len(set(columns))}."
            )
        return tuple(map(str, columns)), None
    positions = as_positions(columns, count)
    names = default_names(count)
    return tuple(names[position] for position in positions), positions


def as_positions(columns: Sequence[Any], count: int) -> list[int]:
    """Column positions, checked and counted from the front."""
    for column in columns:
        is_whole = isinstance(column, numbers.Integral) and not isinstance(column, bool)
        if not is_whole or not -count <= column < count:
            raise EigenaxisError(
                f"{column!r} is not a column position: give whole numbers from 0 to {count - 1}."
            )
    positions = [int(column) % count for column in columns]
    if len(set(positions)) < len(positions):
        raise EigenaxisError("columns gives the same column twice. List each one once.")
    return positions


def as_matrix(data: Any) -> Matrix:
    """A two-dimensional matrix of real numbers, uncopied if it is one. 1-D data is one column."""
    if is_on_device(data):
        values = _from_device(data)
    elif is_sparse(data):
        values = _from_sparse(data)
    elif type(data) is np.ndarray and data.dtype.kind in "fiub":
        values = data
    else:
        values = _from_host(data)
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2:
        raise EigenaxisError(
            f"The data must be a table of rows and columns, but has shape {tuple(values.shape)}. "
            "For a stack of images, use data.reshape(len(data), -1)."
        )
    if values.shape[1] == 0:
        raise EigenaxisError("The data has no columns.")
    return values


def _from_device(data: Any) -> Matrix:
    _require_real(data.dtype)
    if getattr(data, "is_mps", False):
        raise EigenaxisError("Apple's GPU has no float64, which exact sums need. Pass data.cpu().")
    if "sparse" in str(getattr(data, "layout", "")):
        raise EigenaxisError("Sparse tensors are not supported. Pass a SciPy sparse matrix.")
    return data.detach() if hasattr(data, "detach") else data


def _from_sparse(data: Any) -> Matrix:
    _require_real(data.dtype)
    data = data.reshape(-1, 1) if data.ndim == 1 else data
    if data.ndim != 2:
        return data
    rows = data.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return sys.modules["scipy.sparse"].csr_array(rows)


def _from_host(data: Any) -> Matrix:
    if hasattr(data, "mask") and np.ma.is_masked(data):
        _require_real(data.dtype)
        return data
    try:
        values = np.asarray(data)
    except ValueError:
        raise _ragged(data) from None
    _require_real(values.dtype)
    if values.dtype.kind in "fiub":
        return values
    if values.ndim == 0 or values.dtype.names:
        raise EigenaxisError(
            f"Cannot read a table of numbers from this {type(data).__name__}. Pass an array, "
            "nested lists, a frame, a sparse matrix, a path, or an iterator of batches."
        )
    if values.dtype.kind in "mM":
        raise EigenaxisError("The array holds dates or durations. Convert them to numbers first.")
    return numbers_from_objects(np.asarray(data, dtype=object))


def numbers_from_objects(cells: Any) -> Floats:
    """Floats from Python objects, where None is a missing cell and text is an error."""
    table = cells.reshape(len(cells), -1) if len(cells) else cells
    for (row, column), cell in np.ndenumerate(table):
        if not (cell is None or is_number(cell)):
            raise EigenaxisError(
                f"Column {column} holds {cell!r} at row {row}, which is not a number. Remove the "
                "column, or pass a frame, whose text columns are kept as labels."
            )
    return np.asarray(cells, dtype=FLOAT64)


def is_number(cell: object) -> bool:
    """Whether a Python object is a real number. Decimal counts, though it is not a `Real`."""
    return isinstance(cell, numbers.Number | np.bool_) and not isinstance(cell, complex)


def _ragged(rows: Any) -> EigenaxisError:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    odd = next((index for index, length in enumerate(lengths) if length != lengths[0]), None)
    if odd is None:
        return EigenaxisError("Some cells are themselves lists. Each cell must be one number.")
    return EigenaxisError(
        f"Row {odd} has {lengths[odd]} values, but row 0 has {lengths[0]}. "
        "Give every row the same length, with None for a missing cell."
    )


def _require_real(dtype: object) -> None:
    if "complex" in str(dtype):
        raise EigenaxisError(
            "Complex data is not supported. Put the real and imaginary parts in separate columns."
        )


def as_numbers(data: Any, what: str) -> Floats:
    """A small argument, as a new array of finite floats."""
    try:
        _require_real(np.asarray(data).dtype)
        values = np.array(data, dtype=FLOAT64)
    except (TypeError, ValueError):
        raise EigenaxisError(f"{what} must be an array of real numbers.") from None
    if not np.isfinite(values).all():
        raise EigenaxisError(f"{what} has a missing or infinite value. Each must be finite.")
    return values


def as_weights(weights: Any, n_rows: int | None) -> Floats | None:
    """Row weights as floats, checked."""
    if weights is None:
        return None
    if isinstance(weights, str):
        raise EigenaxisError(
            f"weights={weights!r} names a column, but this data has no column names. "
            "Pass one weight for each row."
        )
    try:
        values = np.asarray(to_host(weights), dtype=FLOAT64)
    except (TypeError, ValueError):
        raise EigenaxisError("The weights must be numbers, one for each row.") from None
    if values.ndim != 1 or n_rows not in (None, len(values)):
        raise wrong_weight_count(values.shape, n_rows)
    if len(values) and not (values.min() >= 0 and values.max() < np.inf):
        row = int(np.flatnonzero(~(values >= 0) | np.isinf(values))[0])
        problem = (
            f"The weight at {{row}} is {values[row]:g}. Weights must be finite, and 0 or more."
        )
        raise DataError(problem, row)
    return values


def wrong_weight_count(shape: tuple[int, ...], n_rows: object) -> EigenaxisError:
    """The error for weights that do not pair off with the rows."""
    rows = "" if n_rows is None else f", and the data has {n_rows} rows"
    return EigenaxisError(f"The weights have shape {shape}{rows}. Give one weight for each row.")
