"""Arrays on a GPU: a strict double of CuPy everywhere, and the real thing where there is one.

The double refuses what CuPy refuses or does slowly: reading an array from the host, mixing it with
a host array, and computing while another GPU is the current one.
"""

import sys
import threading
from importlib.util import find_spec
from types import ModuleType

import numpy as np

_current = threading.local()


class Gpu:
    def __init__(self, number):
        self.id = number

    def __enter__(self):
        _current.stack = [*getattr(_current, "stack", [0]), self.id]

    def __exit__(self, *_):
        _current.stack.pop()


GPUS = [Gpu(0), Gpu(1)]


def _current_gpu():
    return GPUS[getattr(_current, "stack", [0])[-1]]


def _unwrap(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was mixed with a device array")
    if not isinstance(value, GpuArray):
        return value
    if value.device is not _current_gpu():
        raise ValueError("the array is not on the current GPU")
    return value.values


def _on_gpu(function):
    def call(*arguments, device=None, **options):
        assert device in (None, _current_gpu())
        result = function(*_unwrap(arguments), **options)
        is_array = isinstance(result, np.ndarray | np.generic)
        return GpuArray(np.asarray(result), _current_gpu()) if is_array else result

    return call


class GpuArray:
    __module__, __array_ufunc__, __hash__ = "cupy", None, None
    cells_fetched = 0

    def __init__(self, values, device):
        self.values, self.device = values, device
        self.shape, self.ndim, self.dtype, self.size = (
            values.shape,
            values.ndim,
            values.dtype,
            values.size,
        )

    def __array__(self, *_, **__):
        raise TypeError("implicit conversion to a NumPy array is not allowed")

    def get(self):
        GpuArray.cells_fetched += self.size
        return self.values.copy()

    def __len__(self):
        return len(self.values)

    def __bool__(self):
        return bool(self.get())

    def __getitem__(self, key):
        parts = key if isinstance(key, tuple) else (key,)
        if all(part is None or isinstance(part, slice | int) for part in parts):
            return GpuArray(np.asarray(self.values[key]), self.device)
        return _on_gpu(np.ndarray.__getitem__)(self, key)

    def reshape(self, *shape):
        return GpuArray(self.values.reshape(*shape), self.device)

    @property
    def T(self):
        return GpuArray(self.values.T, self.device)


_OPERATORS = "add sub mul matmul and xor iadd isub imul eq ne lt abs setitem"
for _name in [*(f"__{name}__" for name in _OPERATORS.split()), "any", "sum", "astype"]:
    setattr(GpuArray, _name, _on_gpu(getattr(np.ndarray, _name)))


def _asarray(values, device=None, copy=None):
    values = _unwrap(values) if isinstance(values, GpuArray) else values
    assert device in (None, _current_gpu())
    return GpuArray(np.array(values), _current_gpu())


def _function(name):
    if name.startswith("__"):
        raise AttributeError(name)
    found = getattr(np, name)
    return found if isinstance(found, type) else _on_gpu(found)


def to_double(data, monkeypatch):
    """On the second GPU, which is not the current one."""
    module = ModuleType("cupy")
    vars(module).update(ndarray=GpuArray, asarray=_asarray, __getattr__=_function)
    monkeypatch.setitem(sys.modules, "cupy", module)
    import array_api_compat

    others = array_api_compat.array_namespace
    monkeypatch.setattr(
        array_api_compat,
        "array_namespace",
        lambda array: module if isinstance(array, GpuArray) else others(array),
    )
    return GpuArray(np.array(data), GPUS[1])


def _real_gpus():
    if find_spec("cupy"):
        import cupy

        yield "CuPy", lambda data, _: cupy.asarray(data)
    if find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            yield "CUDA", lambda data, _: torch.tensor(data, device="cuda")


TO_GPU = {"GPU double": to_double, **dict(_real_gpus())}
"""Each takes a NumPy array and pytest's `monkeypatch`."""


def fetch(result):
    if hasattr(result, "cpu"):
        return result.cpu().numpy()
    return result.get() if type(result).__module__ == "cupy" else np.asarray(result)
