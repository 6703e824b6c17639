"""A .npy file, mapped into memory."""

from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.matrix import Matrix
from eigenaxis.files.part import Layout, Part
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import overridden, role_notes
from eigenaxis.files.stored import Stored, damaged
from eigenaxis.names import default_names


def open_npy(stored: Stored, options: ReadOptions) -> Part:
    """Map a .npy file into memory."""
    values = _mapped(stored)
    part = Matrix(values, default_names(values.shape[1]))
    part.mapped_from = stored
    part.named, part.layout = False, Layout(stored.name, "npy")
    part.roles = overridden(list(part.roles), part.names, options)
    part.notes = role_notes(part.roles, part.names)
    if options.labels:
        part.array = None
    return part


def read_header(file: IO[bytes], name: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The array's shape, whether it is in column order, and its type."""
    try:
        is_first_version = npy.read_magic(file) == (1, 0)
        return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(file)
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise damaged(name, "npy", error) from error


def _mapped(stored: Stored) -> NDArray[Any]:
    with stored.open_for_mapping() as file:
        shape, is_fortran, dtype = read_header(file, stored.name)
        if len(shape) != 2 or dtype.kind not in "biuf":
            raise EigenaxisError("read.not_a_matrix", file=stored.name, dtype=dtype, shape=shape)
        try:
            return np.memmap(file, dtype, "r", file.tell(), shape, "F" if is_fortran else "C")
        except ValueError as error:
            raise damaged(stored.name, "npy", error) from error
