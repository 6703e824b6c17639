"""Sums over each column's known cells, and a copy with the missing ones filled."""

import numpy as np

from eigenaxis.floats import FLOAT64, Dtype, Floats
from eigenaxis.storage.kernels.address import BlockAddress
from eigenaxis.storage.kernels.compiler import compiled, padded, round_up
from eigenaxis.storage.kernels.tiles import arguments_for, is_known
from eigenaxis.storage.kernels.vectors import Code, Pointer, Processor, Value, Variable

# Rows of a run are read side by side, and the prefetcher follows only so many at once.
_RUN_ROWS = 16
_N_SUMS = 4


def known_sums(
    processor: Processor, memory: BlockAddress, origin: Floats, weights: Floats
) -> Floats:
    """(4, d): Σw(x − origin), Σw(x − origin)² and Σw of the known cells, and how many are not."""
    (count, width), lanes = memory.shape, processor.lanes("float64")
    assert (len(weights), len(origin)) == memory.shape
    is_by_column, size = memory.column_addresses is not None, round_up(width, lanes)
    sums = np.zeros((_N_SUMS, size, lanes if is_by_column else 1))
    compiled(processor, define_sums_by_column if is_by_column else define_sums_by_row, memory.kind)(
        **arguments_for(memory),
        origins=padded(origin, size, FLOAT64),
        weights=padded(weights, round_up(count, lanes), FLOAT64),
        sums=sums,
        size=sums[0].size,
    )
    return np.asarray(sums[:, :width] @ np.ones(lanes) if is_by_column else sums[:, :width, 0])


def filled(processor: Processor, memory: BlockAddress, row: Floats, dtype: Dtype) -> Floats:
    """A copy in the same layout, with this row's value wherever a cell is missing."""
    assert len(row) == memory.shape[1]
    is_by_column = memory.column_addresses is not None
    out = np.empty(memory.shape, dtype, "F" if is_by_column else "C")
    compiled(processor, define_filled, memory.kind, is_by_column, dtype.name)(
        **arguments_for(memory),
        row=padded(row, round_up(len(row), processor.lanes(dtype.name)), dtype),
        out=out.T if is_by_column else out,
    )
    return out


def define_sums_by_row(code: Code, kind: str) -> None:
    """The kernel, for rows that lie together."""
    lanes, width = code.processor.lanes("float64"), code.integer("width")
    origins, weights = code.array("origins", "float64"), code.array("weights", "float64")
    for first in code.range(0, code.integer("n_rows"), _RUN_ROWS):
        for column in code.range(0, width, lanes):
            totals = code.zeros(_N_SUMS, "float64", lanes)
            for row in code.range(first, (first + _RUN_ROWS).min(code.integer("n_rows"))):
                values = (_line(code, kind, False, row) + column).load(lanes, width - column)
                (_line(code, kind, False, row + _RUN_ROWS) + column).prefetch()
                _add_terms(totals, values, (origins + column).load(lanes), weights[row])
            _add_to_sums(totals, column)


def define_sums_by_column(code: Code, kind: str) -> None:
    """The kernel, for columns that lie together. Each lane keeps sums of its own."""
    lanes, n_rows = code.processor.lanes("float64"), code.integer("n_rows")
    origins, weights = code.array("origins", "float64"), code.array("weights", "float64")
    for column in code.range(0, code.integer("width")):
        totals = code.zeros(_N_SUMS, "float64", lanes)
        for row in code.range(0, n_rows, lanes):
            values = (_line(code, kind, True, column) + row).load(lanes, n_rows - row)
            _add_terms(totals, values, origins[column], (weights + row).load(lanes))
        _add_to_sums(totals, column * lanes)


def _add_terms(totals: list[Variable], stored: Value, origin: Value, weight: Value) -> None:
    values, one = stored.to("float64"), stored.code.constant(1, "float64", stored.lanes)
    is_there = is_known(values)
    shifted, known = is_there.choose(values - origin, 0), is_there.choose(one, 0)
    weighted = shifted * weight
    terms = weighted, weighted * shifted, known * weight, one - known
    for total, term in zip(totals, terms, strict=True):
        total.value += term


def _add_to_sums(totals: list[Variable], place: Value) -> None:
    sums, size = place.code.array("sums", "float64"), place.code.integer("size")
    for at, total in enumerate(totals):
        (sums + size * at + place).add(total.value)


def define_filled(code: Code, kind: str, is_by_column: bool, work: str) -> None:
    """The kernel."""
    lanes, row, out = code.processor.lanes(work), code.array("row", work), code.array("out", work)
    n_lines, length = (code.integer("n_rows"), code.integer("width"))[:: -1 if is_by_column else 1]
    for line in code.range(0, n_lines):
        for at in code.range(0, length, lanes):
            values = (_line(code, kind, is_by_column, line) + at).load(lanes, length - at).to(work)
            fill = row[line] if is_by_column else (row + at).load(lanes)
            (out + line * length + at).store(is_known(values).choose(values, fill), length - at)


def _line(code: Code, kind: str, is_by_column: bool, number: Value) -> Pointer:
    """A row or a column, whichever lies together."""
    if is_by_column:
        return code.pointer_at(code.array("columns", "int64")[number], kind)
    return code.pointer_at(code.integer("address") + number * code.integer("stride"), kind)
