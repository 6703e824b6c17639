"""A copy of some columns, such as the variable genes, on which a fit's passes then cost less."""

from functools import partial
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenaxis.files.slices import pick_columns
from eigenaxis.storage.base import processor_in, scratch_for
from eigenaxis.storage.dense import suits_kernels
from eigenaxis.storage.sparse import is_scipy_sparse, require_indices_in_range
from eigenaxis.threads import Workers

_MIN_SHARED_VALUES = 1 << 21
_RUN_ENTRIES = 1 << 19


def copy_columns(matrix: Any, columns: NDArray[np.intp] | None) -> Any:
    """As `pick_columns`, but a large array or CSR matrix is shared among threads."""
    is_rows = type(matrix) is np.ndarray and matrix.flags.c_contiguous
    is_csr = is_scipy_sparse(matrix) and matrix.format == "csr"
    if columns is None or not (is_rows or is_csr) or matrix.size < _MIN_SHARED_VALUES:
        return pick_columns(matrix, columns)
    return _copy_dense(matrix, columns) if is_rows else _copy_sparse(matrix, columns)


def _copy_dense(matrix: NDArray[Any], columns: NDArray[np.intp]) -> NDArray[Any]:
    copy = np.empty((len(matrix), len(columns)), matrix.dtype)
    with Workers() as workers:
        # In its default mode, `take` would fill a second copy first.
        workers.run_on_shares(
            lambda rows: matrix[rows].take(columns, 1, copy[rows], "clip"), len(copy), len(copy)
        )
    return copy


def _copy_sparse(matrix: Any, columns: NDArray[np.intp]) -> Any:
    processor, indptr = processor_in(scratch_for(compiles=True)), matrix.indptr
    if processor is None or not all(map(suits_kernels, (matrix.data, matrix.indices, indptr))):
        return pick_columns(matrix, columns)
    from eigenaxis.storage.kernels.sparse_columns import pick_entries

    require_indices_in_range(matrix)
    places = np.full(matrix.shape[1], -1, matrix.indices.dtype)
    places[columns] = np.arange(len(columns))
    cuts = np.searchsorted(indptr, np.arange(0, indptr[-1], _RUN_ENTRIES)).tolist()
    runs = [indptr[start : stop + 1] for start, stop in pairwise(sorted({*cuts, len(indptr) - 1}))]
    pick = partial(pick_entries, processor, matrix.data, matrix.indices, places=places)
    with Workers() as workers:
        shares = workers.run_on_shares(lambda at: list(map(pick, runs[at])), len(runs), len(runs))
    data, indices, ends = zip(*chain(*shares), strict=True)
    offsets = np.cumsum([0, *map(len, data)])
    bounds = np.concatenate([[0], *map(np.add, ends, offsets)]).astype(indptr.dtype)
    shape = matrix.shape[0], len(columns)
    return type(matrix)((np.concatenate(data), np.concatenate(indices), bounds), shape)
