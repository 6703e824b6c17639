"""The kinds of in-memory matrix (dense, sparse, by column, on a device), and what differs."""

import os
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Matrix: TypeAlias = Any
"""A NumPy array, SciPy CSR array, `Columns`, or PyTorch or CuPy array."""
Floats: TypeAlias = NDArray[Any]

FLOAT32: np.dtype[Any] = np.dtype(np.float32)
FLOAT64: np.dtype[Any] = np.dtype(np.float64)
EPS32 = float(np.finfo(np.float32).eps)
EPS64 = float(np.finfo(np.float64).eps)
BY_COLUMN = np.empty((2, 2), order="F")
"""A layout to give `empty`."""
_CACHE_LINE = 64
_WORTH_ALIGNING = 1 << 14
_PRECISION_BY_SIZE = {2: float(np.finfo(np.float16).eps), 4: EPS32}


class Columns:
    """A matrix held as separate columns, each with its own dtype, as a frame holds them."""

    def __init__(self, arrays: Sequence[NDArray[Any]]) -> None:
        self.arrays = arrays
        self.shape = (len(arrays[0]), len(arrays))

    def __getitem__(self, key: Any) -> "Columns":
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        is_listed = isinstance(columns, list)
        chosen = [self.arrays[at] for at in columns] if is_listed else self.arrays[columns]
        return Columns([array[rows] for array in chosen])


def is_sparse(values: object) -> bool:
    """Whether this is a SciPy sparse matrix, without importing SciPy to find out."""
    if type(values) is np.ndarray:
        return False
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(values)


def is_on_device(values: object) -> bool:
    """Whether this is a PyTorch or CuPy array."""
    if type(values) is np.ndarray:
        return False
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    return (torch is not None and isinstance(values, torch.Tensor)) or (
        cupy is not None and isinstance(values, cupy.ndarray)
    )


def namespace(values: Matrix) -> Any:
    """The array API module that computes where these values are."""
    if not is_on_device(values):
        return np
    from array_api_compat import array_namespace

    return array_namespace(values)


def beside(values: Matrix, host: Floats, dtype: DTypeLike | None = None) -> Matrix:
    """A host array, moved to where the values are."""
    host = np.asarray(host, dtype=dtype)
    if type(values) is np.ndarray or not is_on_device(values):
        return host
    return namespace(values).asarray(np.array(host, order="C"), device=values.device)


def to_host(values: Matrix) -> Floats:
    """A dense result, as a NumPy array."""
    if type(values) is np.ndarray or not is_on_device(values):
        return np.asarray(values)
    return np.asarray(values.cpu() if hasattr(values, "cpu") else values.get())


def cast(values: Matrix, dtype: np.dtype[Any]) -> Matrix:
    """The same kind of matrix in another dtype; the same matrix if it has that dtype."""
    if not is_on_device(values):
        if values.dtype == dtype:
            return values
        return (
            with_entries(values, values.data.astype(dtype))
            if is_sparse(values)
            else values.astype(dtype)
        )
    xp = namespace(values)
    return xp.astype(values, getattr(xp, dtype.name), copy=False)


def dtype_of(values: Matrix) -> np.dtype[Any]:
    """The NumPy dtype of a float32 or float64 matrix, wherever it is."""
    return FLOAT32 if values.dtype.itemsize == 4 else FLOAT64


def is_by_column(values: Matrix) -> bool:
    """Whether each column, rather than each row, lies together in memory."""
    if isinstance(values, np.ndarray):
        return abs(values.strides[0]) < abs(values.strides[1])
    return isinstance(values, Columns)


def empty(like: Matrix, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Matrix:
    """An uninitialised dense array, placed and laid out as `like` is."""
    if not is_on_device(like):
        return np.empty(shape, dtype, "F" if is_by_column(like) else "C")
    xp = namespace(like)
    return xp.empty(shape, dtype=getattr(xp, dtype.name), device=like.device)


def aligned_buffer(size: int, dtype: np.dtype[Any]) -> Floats:
    """A buffer that starts on a cache line, so that no vector load straddles two."""
    if size < _WORTH_ALIGNING:
        return np.empty(size, dtype)
    spare = np.empty(size + _CACHE_LINE // dtype.itemsize, dtype)
    return spare[-spare.ctypes.data % _CACHE_LINE // dtype.itemsize :][:size]


def as_floats(values: Matrix) -> Floats:
    """A dense float64 copy on the host, with NaN for masked cells. Meant for a block at a time."""
    if type(values) is np.ndarray:
        return values.astype(FLOAT64)
    if isinstance(values, Columns):
        return np.array([as_floats(column) for column in values.arrays]).T
    if is_sparse(values):
        return np.asarray(values.toarray(), dtype=FLOAT64)
    if is_on_device(values):
        return to_host(cast(values, FLOAT64)).copy()
    return np.asarray(values.astype(FLOAT64).filled(np.nan))


def precision_of(values: Matrix) -> Any:
    """The relative spacing of the stored values, in all columns or in each; 0 for integers."""
    if isinstance(values, Columns):
        return np.array([precision_of(column) for column in values.arrays])
    if is_on_device(values):
        xp = namespace(values)
        is_float = xp.isdtype(values.dtype, "real floating")
        return float(xp.finfo(values.dtype).eps) if is_float else 0.0
    dtype = values.dtype
    return _PRECISION_BY_SIZE.get(dtype.itemsize, EPS64) if dtype.kind == "f" else 0.0


def blended(first: Any, second: Any, share: float) -> Any:
    """The typical precision of two sets of rows, where the second is this share of them."""
    if first is second or np.all(first == second):
        return first
    return (first**2 * (1 - share) + second**2 * share) ** 0.5


def float_type_for(precision: Any) -> np.dtype[Any]:
    """float32 if no column is stored more finely than that, else float64."""
    finest = precision if isinstance(precision, float) else precision.min()
    return FLOAT32 if finest >= EPS32 else FLOAT64


def has_true_float32(values: Matrix) -> bool:
    """Whether float32 products keep all their bits here, and are not cut to TF32 or half."""
    if not is_on_device(values):
        return True
    if not hasattr(values, "cpu"):
        return os.environ.get("CUPY_TF32", "0") == "0"
    torch = sys.modules["torch"]
    matmul = (torch.backends.cuda if values.is_cuda else torch.backends.mkldnn).matmul
    exact = matmul.fp32_precision in ("none", "ieee")
    return exact and not torch.is_autocast_enabled(values.device.type)


def take_rows(values: Matrix, rows: slice | NDArray[Any]) -> Matrix:
    """Some rows, chosen by a slice or by a host array of positions."""
    if not isinstance(rows, slice):
        return values[beside(values, rows)]
    if not is_sparse(values):
        return values[rows]
    start, stop, _ = rows.indices(values.shape[0])
    first, last = values.indptr[start], values.indptr[stop]
    entries = values.data[first:last], values.indices[first:last]
    shape = (stop - start, values.shape[1])
    return _sparse_view(type(values), shape, *entries, values.indptr[start : stop + 1] - first)


def sparse_transpose(values: Matrix) -> Matrix:
    """A view of CSR rows as CSC columns, or the other way round."""
    sparse = sys.modules["scipy.sparse"]
    kind = sparse.csc_array if values.format == "csr" else sparse.csr_array
    return _sparse_view(kind, values.shape[::-1], values.data, values.indices, values.indptr)


def _sparse_view(kind: Any, shape: tuple[int, int], *arrays: NDArray[Any]) -> Matrix:
    """SciPy's slicing and constructors would copy arrays that are part of larger ones."""
    view = kind.__new__(kind)
    vars(view).update(vars(_blank_sparse(kind, shape)))
    view.data, view.indices, view.indptr = arrays
    return view


@lru_cache(maxsize=16)
def _blank_sparse(kind: Any, shape: tuple[int, int]) -> Matrix:
    """Constructing one takes as long as a small product. Only its shape is used."""
    blank = kind(shape)
    blank.indptr = None
    return blank


def with_entries(values: Matrix, entries: NDArray[Any]) -> Matrix:
    """A sparse matrix with other values in the same cells."""
    return _sparse_view(type(values), values.shape, entries, values.indices, values.indptr)


def stack_rows(pieces: Sequence[Matrix]) -> Matrix:
    """Join matrices top to bottom."""
    if len(pieces) == 1:
        return pieces[0]
    if any(isinstance(piece, Columns) for piece in pieces):
        pieces = [piece.toarray() if is_sparse(piece) else piece for piece in pieces]
        split = (piece.arrays if isinstance(piece, Columns) else piece.T for piece in pieces)
        return Columns([stack_rows(column) for column in zip(*split, strict=True)])
    if any(map(is_sparse, pieces)):
        sparse = sys.modules["scipy.sparse"]
        return sparse.vstack([sparse.csr_array(piece) for piece in pieces], format="csr")
    if any(hasattr(piece, "mask") for piece in pieces):
        return np.ma.concatenate(pieces)  # type: ignore[no-untyped-call]
    return namespace(pieces[0]).concat(pieces)


def kind_of(values: Matrix) -> object:
    """Equal for matrices that `stack_rows` can join without changing a value."""
    if isinstance(values, Columns):
        return tuple(column.dtype for column in values.arrays)
    return is_sparse(values), is_on_device(values) and str(values.device), str(values.dtype)


def copy_of(values: Matrix) -> Matrix:
    """A copy of any kind of matrix."""
    if isinstance(values, Columns):
        return Columns([column.copy() for column in values.arrays])
    if is_on_device(values):
        return namespace(values).asarray(values, copy=True)
    return values.copy()


def largest(vector: Floats) -> Any:
    """``vector.max()`` in a quarter of the time, which adds up in a fit of 0.1 ms."""
    return vector[vector.argmax()]


def smallest(vector: Floats) -> Any:
    """``vector.min()``, likewise."""
    return vector[vector.argmin()]


def stored_cells(values: Matrix) -> int:
    """How many numbers the matrix holds."""
    return int(values.nnz if is_sparse(values) else values.shape[0] * values.shape[1])


def incomplete_rows(values: Matrix) -> NDArray[np.bool_]:
    """Which rows have a missing cell."""
    found = np.zeros(values.shape[0], dtype=bool)
    if is_sparse(values):
        entries = np.flatnonzero(np.isnan(values.data))
        found[np.searchsorted(values.indptr, entries, side="right") - 1] = True
    elif isinstance(values, Columns):
        for column in values.arrays:
            found |= _missing_cells(column)
    elif (count := np.count_nonzero(missing := _missing_cells(values))) > len(found):
        found[...] = missing.any(axis=1)
    elif count:
        found[np.flatnonzero(missing) // values.shape[1]] = True
    return found


def _missing_cells(values: Matrix) -> NDArray[np.bool_]:
    missing = values != values
    return to_host(missing.filled(True) if hasattr(missing, "mask") else missing)
