"""Rows in a PyTorch or CuPy array. Products are made where it is, and only sums come back."""

import os
import sys
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import numpy as np

from eigenaxis.floats import FLOAT64, Dtype, Floats, Precision
from eigenaxis.storage.base import (
    HUGE_INTEGER,
    LOW_BITS,
    Mask,
    Rows,
    Scratch,
    Shift,
    Storage,
)
from eigenaxis.storage.dense import Dense
from eigenaxis.storage.kernels.address import BlockAddress
from eigenaxis.storage.sums import Total

# A block costs several launches and a wait on a GPU, and should stay in cache on a processor.
_GPU_BLOCK_CELLS, _CPU_BLOCK_CELLS = 1 << 26, 1 << 20
# A device may add a long block's terms one by one. Summing in runs keeps them from drifting.
_RUN_ROWS = 1024
_MAX_RUN_RESULT_CELLS = 1 << 27


def is_device_array(data: object) -> bool:
    """Whether this is a PyTorch or CuPy array, without importing either to find out."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    return (torch is not None and isinstance(data, torch.Tensor)) or (
        cupy is not None and isinstance(data, cupy.ndarray)
    )


class Device(Dense):
    """`Dense`, through the array API. Nothing moves to or from the host unless it is asked to."""

    def __init__(self, array: Any) -> None:
        from array_api_compat import array_namespace

        self.array, self.shape = array, tuple(array.shape)
        self._xp: Any = array_namespace(array)
        self._is_torch = hasattr(array, "cpu")
        self.uses_host_memory = str(array.device) == "cpu"
        self.has_own_threads = not self.uses_host_memory

    @classmethod
    def stack(cls, arrays: Sequence[Any]) -> Self:
        """Join arrays that are on one device, top to bottom."""
        first = cls(arrays[0])
        with first.device_context():
            return cls(first._xp.concat(arrays))

    def device_context(self) -> AbstractContextManager[object]:
        """CuPy computes on the current GPU, whichever one the array is on."""
        return nullcontext() if self._is_torch else self.array.device

    @property
    def precision(self) -> Precision:
        is_float = self._xp.isdtype(self.array.dtype, "real floating")
        return float(self._xp.finfo(self.array.dtype).eps) if is_float else 0.0

    @property
    def stacking_key(self) -> Hashable:
        return str(self.array.device), str(self.array.dtype)

    @property
    def is_by_column(self) -> bool:
        return False

    @property
    def has_true_float32(self) -> bool:  # type: ignore[override]
        if not self._is_torch:
            return os.environ.get("CUPY_TF32", "0") == "0"
        torch, array = sys.modules["torch"], self.array
        matmul = getattr(
            torch.backends.cuda if array.is_cuda else torch.backends.mkldnn, "matmul", None
        )
        # Up to PyTorch 2.8 there is only the general setting, which later ones may refuse to give.
        setting = getattr(matmul, "fp32_precision", None) or torch.get_float32_matmul_precision()
        is_exact = setting in ("none", "ieee", "highest")
        return is_exact and not torch.is_autocast_enabled(array.device.type)

    def _to_device(self, host: Floats) -> Any:
        with self.device_context():
            return self._xp.asarray(np.array(host, order="C"), device=self.array.device)

    def place(self, host: Floats) -> "Device":
        return Device(self._to_device(host.astype(self.dtype, copy=False)))

    def assign(self, values: Dense | Floats) -> None:
        """Write values from any device, or from the host, into this array."""
        if not (isinstance(values, Device) and values.array.device == self.array.device):
            values = Device(
                self._to_device(values.to_host() if isinstance(values, Dense) else values)
            )
        with self.device_context():
            self.array[...] = values.array

    def to_host(self) -> Floats:
        if not self._is_torch:
            return np.asarray(self.array.get())
        # NumPy has no bfloat16.
        is_bfloat = self.array.dtype == sys.modules["torch"].bfloat16
        return np.asarray((self.array.float() if is_bfloat else self.array).detach().cpu().numpy())

    def _memory(self) -> BlockAddress | None:
        """A tensor on the processor is read by the kernels where it lies."""
        if not self.uses_host_memory:
            return None
        torch, array = sys.modules["torch"], self.array
        if array.dtype != torch.bfloat16:
            return Dense(array.numpy())._memory()
        memory = Dense(array.view(torch.int16).numpy())._memory()
        return memory and memory._replace(kind="bfloat16")

    def _holding_scores(self, scores: Floats) -> Dense:
        return Device(self._xp.asarray(scores))

    def on_host(self) -> Storage:
        return Dense(self.to_host())

    def to_floats(self) -> Floats:
        return self.to_host().astype(FLOAT64)

    def empty(self, shape: tuple[int, ...], dtype: Dtype) -> Any:
        with self.device_context():
            return self._xp.empty(
                shape, dtype=getattr(self._xp, dtype.name), device=self.array.device
            )

    def astype(self, dtype: Dtype, copy: bool = False) -> "Device":
        with self.device_context():
            return Device(self._xp.astype(self.array, getattr(self._xp, dtype.name), copy=copy))

    def take(self, rows: Rows) -> Self:
        with self.device_context():
            return type(self)(
                self.array[rows if isinstance(rows, slice) else self._to_device(rows)]
            )

    def copy(self) -> Self:
        with self.device_context():
            return type(self)(self._xp.asarray(self.array, copy=True))

    def incomplete_rows(self) -> Mask:
        return Device(self._xp.any(self.array != self.array, axis=1)).to_host()

    def missing_cells(self) -> tuple[Floats, Floats]:
        cells = Device(self._xp.argwhere(self.array != self.array)).to_host()
        return cells[:, 0], cells[:, 1]

    def with_cells(self, rows: Floats, columns: Floats, values: Floats) -> Storage:
        filled = self.astype(FLOAT64, copy=True)
        filled.array[self._to_device(rows), self._to_device(columns)] = filled.place(values).array
        return filled

    def with_zero_columns(self, columns: Sequence[int]) -> Storage:
        values = self.copy()
        values.array[:, self._to_device(np.array(columns))] = 0
        return values

    def shifted(self, shift: Shift, scratch: Scratch, own: bool = False) -> "Device":
        if "int64" in str(self.array.dtype) and abs(shift.origin).max() >= HUGE_INTEGER:
            low = self.array & LOW_BITS
            high = Device(self.array ^ low).astype(FLOAT64).subtract_row(shift.origin)
            return Device(high.array + Device(low).astype(FLOAT64).array).astype(shift.dtype)
        values = self.astype(shift.dtype)
        if shift.is_zero and not own:
            return values
        return Device(values.array - values.place(shift.origin).array)

    def log1p(self) -> Self:
        return type(self)(self._xp.log1p(self.array))

    def expm1(self) -> Self:
        return type(self)(self._xp.expm1(self.array))

    def log(self) -> Self:
        return type(self)(self._xp.log(self.array))

    def exp(self) -> Self:
        return type(self)(self._xp.exp(self.array))

    def matmul(self, right: Floats, out: Floats | None = None) -> "Device":
        return Device(self.array @ self.place(right).array)

    def rmatmul(self, left: Dense) -> Floats:
        return Device(self._sum_in_runs(left.array)).to_floats()

    def add_cross_products(self, total: Total) -> None:
        total.add(Device(self._sum_in_runs(self.array)))

    def _sum_in_runs(self, left: Any) -> Any:
        xp, (count, width) = self._xp, self.shape
        size = max(_RUN_ROWS, count * width * left.shape[1] // _MAX_RUN_RESULT_CELLS)
        if not (whole := count - count % size):
            return left.T @ self.array
        lefts, rights = (a[:whole].reshape(-1, size, a.shape[1]) for a in (left, self.array))
        total = xp.sum(xp.matrix_transpose(lefts) @ rights, axis=0, dtype=xp.float64)
        return total + left[whole:].T @ self.array[whole:]

    def column_sums(self, weights: Floats | None = None) -> Floats:
        if weights is not None:
            sums: Floats = self.rmatmul(self.place(weights[:, None]))[0]
            return sums
        return Device(self._xp.sum(self.array, axis=0)).to_floats()

    def column_squares(self) -> Floats:
        return Device(self.array * self.array).column_sums()

    def row_squares(self, factors: Floats | None = None) -> Floats:
        squares = self.array * self.array
        if factors is None:
            return Device(self._xp.sum(squares, axis=1)).to_host()
        return Device(squares @ self.place(factors).array).to_host()

    def block_rows(self, products: int, cross_products: bool, is_fused: bool) -> int:
        cells = _CPU_BLOCK_CELLS if self.uses_host_memory else _GPU_BLOCK_CELLS
        return max(1, cells // max(self.shape[1], products))
