"""A kernel that copies some columns of CSR rows, whose indices must be known to lie in range.

SciPy reads the entries twice and branches on each, which takes longer than the fit of the copy.
"""

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.storage.kernels.compiler import compiled
from eigenaxis.storage.kernels.vectors import Code, Processor


def pick_entries(
    processor: Processor, data: Floats, indices: Floats, indptr: Floats, places: Floats
) -> tuple[Floats, Floats, Floats]:
    """The data, indices and row ends of the copy. `places` has each column's new one, or −1."""
    room = int(indptr[-1] - indptr[0]) + 1
    kept = {"kept_data": np.empty(room, data.dtype), "kept_indices": np.empty(room, places.dtype)}
    ends = np.empty(len(indptr) - 1, np.int64)
    kinds = tuple(array.dtype.name for array in (data, indices, indptr, places))
    arrays = {"data": data, "indices": indices, "indptr": indptr, "places": places, "ends": ends}
    compiled(processor, define_picking, *kinds)(**arrays, **kept, n_rows=len(ends))
    return kept["kept_data"][: ends[-1]].copy(), kept["kept_indices"][: ends[-1]].copy(), ends


def define_picking(code: Code, value: str, index: str, offset: str, place: str) -> None:
    """The kernel. Every entry is written, and the next overwrites it if it was not wanted."""
    data, indices = code.array("data", value), code.array("indices", index)
    indptr, places = code.array("indptr", offset), code.array("places", place)
    count = code.variable(code.index(0))
    for row in code.range(0, code.integer("n_rows")):
        for entry in code.range(indptr[row], code.index(indptr[row + 1])):
            column = places[indices[entry]]
            (code.array("kept_indices", place) + count.value).store(column)
            (code.array("kept_data", value) + count.value).store(data[entry])
            count.value += code.index(column).min(0) + 1
        (code.array("ends", "int64") + row).store(count.value)
