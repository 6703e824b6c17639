"""How a block of rows is stored, and the products that each kind of storage offers.

Outside this package a block's kind is not asked. Only its `density` bears on costs and errors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.storage.base import Affine, Centre, Matrix, Scratch, Shift, Storage
from eigenaxis.storage.columns import Columns
from eigenaxis.storage.dense import Dense, Masked
from eigenaxis.storage.device import Device, is_device_array
from eigenaxis.storage.sparse import Sparse

__all__ = ["Affine", "Centre", "Dense", "Matrix", "Scratch", "Shift", "Storage"]
__all__ += ["concatenate_arrays", "stack", "store", "to_host", "wrap"]


def wrap(array: Any) -> Dense:
    """A NumPy, masked, PyTorch or CuPy array as storage, without a copy."""
    if type(array) is np.ndarray:
        return Dense(array)
    if is_device_array(array):
        return Device(array)
    return Masked(array) if hasattr(array, "mask") else Dense(array)


def to_host(array: Any) -> Any:
    """An array of any library, or a sequence, as a NumPy array."""
    return Device(array).to_host() if is_device_array(array) else np.asarray(array)


def stack(pieces: Sequence[Storage]) -> Storage:
    """Join blocks top to bottom, in the kind of storage that can hold them all."""
    if len(pieces) == 1:
        return pieces[0]
    kinds = set(map(type, pieces))
    if Columns in kinds:
        return Columns.stack(pieces)
    if Sparse in kinds:
        return Sparse.stack(pieces)
    return wrap(concatenate_arrays([piece.array for piece in pieces if isinstance(piece, Dense)]))


def concatenate_arrays(arrays: Sequence[Any]) -> Any:
    """Join NumPy, masked or device arrays along their first axis."""
    if all(map(is_device_array, arrays)):
        return Device.stack(arrays).array
    is_masked = any(hasattr(array, "mask") for array in arrays)
    concatenate: Any = np.ma.concatenate if is_masked else np.concatenate
    return concatenate([to_host(array) if is_device_array(array) else array for array in arrays])


def store(place: Any, result: Dense | Floats) -> None:
    """``place[...] = result``, wherever each is. An error if it is too large for the dtype."""
    if is_device_array(place):
        Device(place).assign(result)
        return
    if isinstance(result, Dense):
        if result.array is place:
            return
        result = result.to_host()
    try:
        with np.errstate(over="raise"):
            place[...] = result
    except FloatingPointError:
        raise EigenaxisError("data.result_too_large", dtype=str(place.dtype)) from None
