"""From a kernel's definition to a function that Python can call, without the GIL."""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from eigenaxis.floats import Dtype, Floats
from eigenaxis.storage.kernels.vectors import CACHE_LINE, Code, Processor

_lock = threading.Lock()
_compiled: dict[tuple[Any, ...], "Kernel"] = {}


def _forget_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_lock)


@cache
def host_processor() -> Processor | None:
    """None where the kernels cannot run, or are not known to beat BLAS and SciPy."""
    try:
        from llvmlite import binding as llvm

        llvm.check_jit_execution()  # Some systems forbid generated code.
        features = llvm.get_host_cpu_features()
    except (ImportError, OSError, RuntimeError):
        return None
    if not all(features.get(name) for name in ("avx2", "fma", "f16c")):
        return None
    is_wide = all(features.get(name) for name in ("avx512bw", "avx512dq", "avx512vl"))
    identity = llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten()
    return Processor(*identity, *((64, 32) if is_wide else (32, 16)))


def object_code(code: Code, machine: Any) -> bytes:
    """Machine code for the code's processor, given its `target_machine`."""
    from llvmlite import binding as llvm

    module = llvm.parse_assembly(code.text(), llvm.create_context())
    module.triple = code.processor.triple
    # Kernels are written as they should run, so of the optimiser they need only their variables
    # put in registers. The rest of it would double the time to compile.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_loop_rotate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))


def target_machine(processor: Processor) -> Any:
    """LLVM's description of a processor."""
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(processor.name, processor.features, opt=2, jit=True)


class Kernel:
    """Machine code has no bounds checks. The caller answers for the size of each array."""

    def __init__(self, code: Code) -> None:
        from llvmlite import binding as llvm

        self._arguments = code.arguments
        compiled = object_code(code, machine := target_machine(code.processor))
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(compiled))
        self._engine.finalize_object()
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(code.arguments))
        self._function = signature(self._engine.get_function_address("kernel"))

    def __call__(self, **given: Any) -> None:
        """Arguments that this variant of the kernel does not use are ignored."""
        words = []
        for name, kind in self._arguments.items():
            value = given[name]
            if kind is not None and not (value.dtype == kind and value.flags.c_contiguous):
                raise TypeError(f"{name} must be contiguous {kind}")
            words.append(value if kind is None else value.ctypes.data)
        self._function(*words)


def compiled(processor: Processor, define: Callable[..., None], *variant: Any) -> Kernel:
    """The kernel that ``define(code, *variant)`` writes. It is compiled once in a process."""
    key = processor, define, variant
    if key not in _compiled:
        with _lock:
            if key not in _compiled:
                define(code := Code(processor), *variant)
                _compiled[key] = Kernel(code)
    return _compiled[key]


def aligned_zeros(shape: tuple[int, ...], dtype: Dtype | str) -> Floats:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    spare = np.zeros(size + CACHE_LINE, np.uint8)
    return spare[-spare.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


def padded(values: Floats, size: int, dtype: Dtype | str) -> Floats:
    """A copy with zeros after each row, up to this length."""
    copy = aligned_zeros((*values.shape[:-1], size), dtype)
    copy[..., : values.shape[-1]] = values
    return copy


def round_up(count: int, multiple: int) -> int:
    """To a whole number of vectors or tiles."""
    return -(-count // multiple) * multiple
