"""Rows in compressed sparse form. Centring stays implicit, so that they stay sparse."""

import sys
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import FLOAT32, FLOAT64, LEADING_BITS, Dtype, Floats, Precision
from eigenaxis.storage.base import (
    Affine,
    Centre,
    Mask,
    Matrix,
    Rows,
    Scratch,
    Shift,
    Storage,
    processor_in,
    runs_between,
)
from eigenaxis.storage.dense import Dense, precision_of, suits_kernels
from eigenaxis.storage.sums import Total

if TYPE_CHECKING:
    from eigenaxis.storage.kernels.sparse_rows import Entries

SPARSE_PRODUCT_COST = 400
"""A sparse cross product costs about this many times as much as a dense one."""
_SCATTERING_COST = 8
_BLOCK_ENTRIES = 1 << 20
# SciPy adds terms one by one, and where they repeat, each sum rounds the same way. So rows are
# summed in runs, and the error estimate allows for the drift within one.
_RUN_ROWS, _TERMS_PER_ROUNDING = {FLOAT32: 512, FLOAT64: 8192}, 32
MIN_FLOAT32_DENSITY = 2 / _RUN_ROWS[FLOAT32]
"""With fewer entries, adding up the runs would cost more than float32 saves."""


def is_scipy_sparse(data: object) -> bool:
    """Whether this is a SciPy sparse matrix, without importing SciPy to find out."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


def require_indices_in_range(matrix: Any) -> None:
    """Neither SciPy nor the kernels check bounds, so a damaged matrix would corrupt memory."""
    if matrix.format == "coo":
        for indices, limit in zip(matrix.coords, matrix.shape, strict=True):
            _require_below(indices, limit)
    if matrix.format not in ("csr", "csc"):
        return
    count, limit = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
    indptr, indices = matrix.indptr, matrix.indices
    is_ordered = len(indptr) == count + 1 and indptr[0] == 0 and (indptr[:-1] <= indptr[1:]).all()
    if not (is_ordered and indptr[-1] <= min(len(indices), len(matrix.data))):
        raise EigenaxisError("data.bad_indptr")
    _require_below(indices[: indptr[-1]], limit)


def _require_below(indices: Floats, limit: int) -> None:
    # Read without its sign, a negative index is huge.
    if len(indices) and indices.view(f"u{indices.itemsize}").max() >= limit:
        raise EigenaxisError("data.bad_indices", last=limit - 1)


def roundings_in_sum(terms: int, dtype: Dtype = FLOAT64) -> float:
    """How many typical roundings a sum over this many sparse rows may drift by."""
    return max(min(terms, _RUN_ROWS[dtype]) / _TERMS_PER_ROUNDING, 1.0)


class Sparse(Matrix):
    """The three arrays of CSR. A slice of rows is a view of them."""

    cost_per_value = 5

    def __init__(self, data: Floats, indices: Floats, indptr: Floats, n_columns: int) -> None:
        self.data, self.indices, self.indptr = data, indices, indptr
        self.shape = len(indptr) - 1, n_columns
        self.density = len(data) / max(self.shape[0] * n_columns, 1)

    @classmethod
    def of(cls, matrix: Any) -> Self:
        """From any SciPy matrix, without a copy if it is CSR."""
        rows = matrix.tocsr()
        count = rows.indptr[-1]
        return cls(rows.data[:count], rows.indices[:count], rows.indptr, rows.shape[1])

    @classmethod
    def stack(cls, pieces: Sequence[Storage]) -> Self:
        """Join sparse and dense blocks, top to bottom."""
        sparse = sys.modules["scipy.sparse"]
        parts = [
            p.scipy
            if isinstance(p, Sparse)
            else sparse.csr_array(p.array if type(p) is Dense else p.to_floats())
            for p in pieces
        ]
        return cls.of(sparse.vstack(parts, format="csr"))

    @cached_property
    def scipy(self) -> Any:
        """A view as a SciPy CSR array."""
        return self._view("csr_array", self.shape)

    @cached_property
    def _scipy_transpose(self) -> Any:
        return self._view("csc_array", self.shape[::-1])

    def _view(self, kind: str, shape: tuple[int, ...]) -> Any:
        """SciPy's constructors would copy arrays that are part of larger ones."""
        blank = _blank(kind, shape)
        view = object.__new__(type(blank))
        vars(view).update(vars(blank), data=self.data, indices=self.indices, indptr=self.indptr)
        return view

    def _with_data(self, data: Floats) -> Self:
        return type(self)(data, self.indices, self.indptr, self.shape[1])

    @property
    def dtype(self) -> Dtype:
        return self.data.dtype

    @property
    def precision(self) -> Precision:
        return precision_of(self.data.dtype)

    @property
    def stacking_key(self) -> Hashable:
        return Sparse, self.data.dtype

    @property
    def n_stored(self) -> int:
        return len(self.data)

    def take(self, rows: Rows) -> Self:
        if not isinstance(rows, slice):
            return self.of(self.scipy[rows])
        start, stop, _ = rows.indices(self.shape[0])
        entries = slice(first := self.indptr[start], self.indptr[stop])
        indptr = self.indptr[start : stop + 1] - first
        return type(self)(self.data[entries], self.indices[entries], indptr, self.shape[1])

    def pick(self, columns: slice | list[int]) -> Self:
        if isinstance(columns, slice) and columns.step is None:
            # Runs of columns are asked for one after another, so the transpose is worth keeping.
            return self._transpose.take(columns).transposed()
        return self.of(self.scipy[:, columns])

    @cached_property
    def _transpose(self) -> Self:
        return self.transposed()

    def transposed(self) -> Self:
        return self.of(self._scipy_transpose)

    def copy(self) -> Self:
        return type(self)(self.data.copy(), self.indices.copy(), self.indptr.copy(), self.shape[1])

    def to_floats(self) -> Floats:
        return np.asarray(self.scipy.toarray(), FLOAT64)

    def place(self, host: Floats) -> Dense:
        return Dense(host.astype(self.dtype, copy=False))

    def incomplete_rows(self) -> Mask:
        found = np.zeros(self.shape[0], bool)
        found[self.missing_cells()[0]] = True
        return found

    def missing_cells(self) -> tuple[Floats, Floats]:
        entries = np.flatnonzero(np.isnan(self.data))
        return np.searchsorted(self.indptr, entries, "right") - 1, self.indices[entries]

    def with_cells(self, rows: Floats, columns: Floats, values: Floats) -> Storage:
        data = self.data.astype(FLOAT64)
        data[np.isnan(data)] = values
        return self._with_data(data)

    def with_zero_columns(self, columns: Sequence[int]) -> Storage:
        return self._with_data(np.where(np.isin(self.indices, columns), 0, self.data))

    def sum_of_fourth_powers(self, mean: Floats, factors: Floats) -> float:
        squares = np.square((self.data - mean[self.indices]) * factors[self.indices])
        return float(squares @ squares)

    def shuffled(self, generator: "np.random.Generator") -> Storage:
        """After one common shuffle, each column takes its own one-to-one map a·row + b (mod n)."""
        (count, width), entries = self.shape, self.scipy.tocoo()
        strides = np.flatnonzero(np.gcd(np.arange(count), count) == 1)
        stride, shift = generator.choice(strides, width), generator.integers(count, size=width)
        rows = generator.permutation(count)[entries.row] * stride[entries.col] + shift[entries.col]
        return self.of(type(entries)((entries.data, (rows % count, entries.col)), self.shape))

    def columns_to_shift(self, mean: Floats, std: Floats) -> Mask | bool:
        """Only a column that is mostly filled has a mean above its spread, so little fills in."""
        return np.asarray(np.abs(mean) > std)

    def guess_origin(self, harmless_squared_drift: float) -> Floats:
        mean, is_far = self._sample_mean(harmless_squared_drift)
        if (is_far := is_far & (mean != 0)).any():
            head = self.take(slice(1024))
            is_far &= np.bincount(head.indices, minlength=len(mean)) > head.shape[0] / 2
        return np.where(is_far, mean, 0.0)

    def shifted(self, shift: Shift, scratch: Scratch, own: bool = False) -> "Sparse":
        if shift.is_zero:
            return self._with_data(self.data.astype(shift.dtype, copy=False))
        (full,), count = shift.origin.nonzero(), self.shape[0]
        dense = Dense(self.scipy[:, full].toarray())
        values = dense.shifted(Shift(shift.origin[full], shift.dtype), {}).array.ravel()
        filled = np.tile(full, count), np.arange(count + 1) * len(full)
        others = np.where(shift.origin[self.indices] == 0, self.data, 0).astype(shift.dtype)
        csr_array = sys.modules["scipy.sparse"].csr_array
        return self.of(self._with_data(others).scipy + csr_array((values, *filled), self.shape))

    def centred(self, centre: Centre, scratch: Scratch) -> Dense:
        return Dense(self.scipy.toarray()).centred(centre, scratch)

    def scale_rows(self, factors: Floats) -> Self:
        return self._with_data(self.data * factors.astype(self.dtype).repeat(np.diff(self.indptr)))

    def scale_columns(self, factors: Floats) -> Self:
        return self._with_data(self.data * factors.astype(self.dtype)[self.indices])

    def log1p(self) -> Self:
        return self._with_data(np.log1p(self.data))

    def has_negative(self) -> bool:
        return bool((self.data < 0).any())

    def matmul(self, right: Floats, out: Floats | None = None) -> Dense:
        return Dense(self.scipy @ right.astype(self.dtype, copy=False))

    def rmatmul(self, left: Dense) -> Floats:
        total = Total()
        for rows in _runs(self.shape[0], self._run_rows(self.dtype)):
            total.add(Dense(self.take(rows)._scipy_transpose @ left.array[rows]))
        return total.to_host().T

    def _run_rows(self, dtype: Dtype) -> int:
        # Each run also costs adding its result, so it needs a few entries for each column.
        longer = 2 * self.shape[0] * self.shape[1] // (self.n_stored + 1) if dtype == FLOAT64 else 0
        return max(_RUN_ROWS[dtype], longer)

    def _entries(self, shift: Shift, scratch: Scratch) -> "Entries | None":
        """The shifted rows as a kernel takes them, if this job uses kernels."""
        if processor_in(scratch) is None:
            return None
        shifted = self if shift.is_zero else self.shifted(shift, scratch)
        if not all(map(suits_kernels, arrays := (shifted.data, shifted.indices, shifted.indptr))):
            return None
        from eigenaxis.storage.kernels.sparse_rows import Entries

        return Entries(*arrays, self._run_rows(shift.dtype))

    def column_statistics(
        self, shift: Shift, weights: Floats | None, scratch: Scratch
    ) -> Floats | None:
        if (entries := self._entries(shift, scratch)) is None:
            return None
        from eigenaxis.storage.kernels.sparse_rows import column_statistics

        return column_statistics(processor_in(scratch), entries, self.shape[1], weights)

    def score_kernel(self, affine: Affine, scratch: Scratch) -> tuple[Any, Any] | None:
        if (entries := self._entries(affine.shift, scratch)) is None:
            return None
        assert len(affine.matrix) == self.shape[1]
        if (affine, Sparse) not in scratch:
            from eigenaxis.storage.kernels.sparse_rows import SparseScores

            scratch[affine, Sparse] = SparseScores(
                processor_in(scratch), affine.matrix, affine.bias
            )
        return scratch[affine, Sparse], entries

    def group_sums(self, members: Any) -> Floats:
        return np.asarray((members @ self.scipy).toarray())

    def column_sums(self, weights: Floats | None = None) -> Floats:
        """With no drift: the entries' leading bits add up exactly by themselves."""
        values = self._with_data(np.ascontiguousarray(self.data, FLOAT64))
        data = values.data if weights is None else values.scale_rows(weights).data
        leading = (data.view(np.int64) & LEADING_BITS).view(FLOAT64)
        sums = self._sums_of(leading)
        return sums if np.array_equal(leading, data) else sums + self._sums_of(data - leading)

    def column_squares(self) -> Floats:
        return self._sums_of(np.square(self.data))

    def _sums_of(self, data: Floats) -> Floats:
        ones = Dense(np.ones((self.shape[0], 1), data.dtype))
        sums: Floats = self._with_data(data).rmatmul(ones)[0]
        return sums

    def row_squares(self, factors: Floats | None = None) -> Floats:
        factors = np.ones(self.shape[1]) if factors is None else factors
        return np.asarray(self._with_data(np.square(self.data)).scipy @ factors)

    def add_cross_products(self, total: Total) -> None:
        """Rows with few entries are multiplied as they are, and the others are made dense."""
        if self.dtype != FLOAT64:  # SciPy adds thousands of terms one by one.
            self._with_data(self.data.astype(FLOAT64)).add_cross_products(total)
            return
        (count, width), data = self.shape, self.data
        # Counts multiply and add exactly.
        is_exact = np.array_equal(data, np.rint(data)) and data @ data < 2.0**53
        if not is_exact:
            total.roundings = max(total.roundings, roundings_in_sum(count))
        is_full = SPARSE_PRODUCT_COST * np.square(np.diff(self.indptr), dtype=FLOAT64) > width**2
        if not is_full.all():
            thin = self.take(np.flatnonzero(~is_full)) if is_full.any() else self
            for rows in _runs(thin.shape[0], count if is_exact else _RUN_ROWS[FLOAT64]):
                thin.take(rows)._add_sparse_products(total)
        if is_full.any():
            full = self if is_full.all() else self.take(np.flatnonzero(is_full))
            for rows in _runs(full.shape[0], max(1024, (1 << 18) // width)):
                Dense(full.take(rows).scipy.toarray()).add_cross_products(total)

    def _add_sparse_products(self, total: Total) -> None:
        products = self.transposed().scipy @ self.scipy
        if total.sum is None or _SCATTERING_COST * products.nnz > total.sum.n_stored:
            total.add(Dense(products.toarray()))
        else:
            entries = products.tocoo()
            total.sum.array[entries.coords] += entries.data

    def block_rows(self, products: int, cross_products: bool, is_fused: bool) -> int:
        # Each block also costs a few operations on every column.
        entries = max(_BLOCK_ENTRIES, 8 * self.shape[1])
        return max(1, min(entries * self.shape[0] // (self.n_stored + 1), entries // products))

    def even_stripes(self, count: int) -> list[slice]:
        cuts = np.searchsorted(self.indptr, np.arange(count) * (self.n_stored / count))
        return runs_between([*cuts.tolist(), self.shape[0]])


def _runs(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, max(count, 1), size))


@lru_cache(maxsize=16)
def _blank(kind: str, shape: tuple[int, ...]) -> Any:
    """Constructing one takes as long as a small product. Only its shape is used."""
    blank = getattr(sys.modules["scipy.sparse"], kind)(shape)
    blank.indptr = None
    return blank
