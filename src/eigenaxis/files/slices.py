"""Reading a matrix that stays where it is, such as in HDF5 or Zarr, a slice of rows at a time."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.spill import Spill

MAX_LOADED_BYTES = 256 << 20
"""A matrix that is larger than this is never read whole."""
_BATCH_BYTES = 16 << 20
_BATCH_ENTRIES = 1 << 22
# Each batch costs a merge of d × d sums, which must be small beside its own products.
_ROWS_PER_COLUMN, _WIDE_BATCH_BYTES = 4, 64 << 20


def pick_columns(matrix: Any, columns: NDArray[np.intp] | None) -> Any:
    """A copy of these columns of a dense or sparse matrix; for None, the matrix itself."""
    if columns is None:
        return matrix
    if isinstance(matrix, np.ndarray):
        # Indexing would give the copy in column order, which is slow to make from rows.
        return matrix.take(columns, axis=1) if matrix.flags.c_contiguous else matrix[:, columns]
    return (_checked(matrix) if hasattr(matrix, "indptr") else matrix)[:, columns]


def _checked(sparse: Any) -> Any:
    """SciPy trusts the indices, so damaged ones would corrupt memory."""
    try:
        sparse.check_format()
    except ValueError as error:
        raise EigenaxisError("containers.damaged_sparse", reason=str(error)) from None
    return sparse


class RowSlices:
    """Batches of some columns of a matrix, or of all. Sparse ones come as CSR.

    The matrix is passed anew for each pass, so that its file can be closed in between.
    """

    def __init__(
        self, columns: NDArray[np.intp] | None, pick: Callable[[Any, Any], Any] = pick_columns
    ) -> None:
        self.columns, self._pick = columns, pick
        self._bands: _RowBands | None = None

    def of(self, matrix: Any) -> Iterator[Any]:
        """For anything with a shape, a dtype and row slices, or anndata's sparse datasets."""
        layout = matrix.format if hasattr(matrix, "group") and hasattr(matrix, "format") else None
        if layout == "csc":
            self._bands = self._bands or _RowBands(matrix, self.columns)
            return iter(self._bands)
        runs = _even_entries(matrix) if layout == "csr" else _whole_chunks(matrix)
        return (self._pick(matrix[rows], self.columns) for rows in runs)


def _whole_chunks(matrix: Any) -> list[slice]:
    """Runs of rows that cut through no chunk, which would then be decompressed twice."""
    count, width = matrix.shape
    row_bytes = max(width, 1) * getattr(matrix.dtype, "itemsize", 8)
    wanted = min(max(_ROWS_PER_COLUMN * width * row_bytes, _BATCH_BYTES), _WIDE_BATCH_BYTES)
    chunk = (getattr(matrix, "chunks", None) or (1,))[0]
    size = max(wanted // row_bytes // chunk, 1) * chunk
    size = max(min(size, MAX_LOADED_BYTES // row_bytes), 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _even_entries(sparse: Any) -> list[slice]:
    """Runs of CSR's rows, or of CSC's columns, with about as many entries each."""
    indptr = sparse.group["indptr"][:]
    starts = np.searchsorted(indptr, np.arange(0, max(indptr[-1], 1), _BATCH_ENTRIES))
    return [slice(*ends) for ends in pairwise(sorted({*starts.tolist(), len(indptr) - 1}))]


class _RowBands:
    """A stored CSC matrix, turned into bands of rows through a temporary file.

    Any slice of its rows is spread over all of it, so reading slices would take quadratic time.
    """

    def __init__(self, matrix: Any, columns: NDArray[np.intp] | None) -> None:
        count, width = matrix.shape
        wanted = np.arange(width) if columns is None else np.sort(columns)
        self._order = None if columns is None else np.searchsorted(wanted, columns)
        entries = int(np.diff(matrix.group["indptr"][:])[wanted].sum())
        size = max(count // (entries // _BATCH_ENTRIES + 1), 1)
        self._pieces: dict[int, list[int]] = {start: [] for start in range(0, count, size)}
        self._spill = Spill()
        for run in _even_entries(matrix):
            if len(here := wanted[(run.start <= wanted) & (wanted < run.stop)] - run.start):
                rows = pick_columns(matrix[:, run], here).tocsr()
                for start, pieces in self._pieces.items():
                    pieces.append(self._spill.append(rows[start : start + size]))

    def __iter__(self) -> Iterator[Any]:
        from scipy.sparse import hstack

        for pieces in self._pieces.values():
            # Copied one by one, since each mapping keeps a file descriptor open.
            band = hstack([self._spill[at].copy() for at in pieces], format="csr")
            yield pick_columns(band, self._order)
