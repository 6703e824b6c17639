"""Scores of dense rows, and for Krylov their products with the rows, while those are in cache."""

import math
from typing import Any

from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.storage.kernels.address import BlockAddress
from eigenaxis.storage.kernels.compiler import aligned_zeros, compiled, padded, round_up
from eigenaxis.storage.kernels.tiles import (
    STRIP_VECTORS,
    InputFormat,
    Operand,
    StripReader,
    add_neighbours,
    arguments_for,
    multiply_tile,
    tile_rows,
)
from eigenaxis.storage.kernels.vectors import Code, Pointer, Processor, Value, size_of

_MAX_VECTORS = 3
_MIN_PAIRED_WIDTH = 64
_BUFFER_BYTES = 1 << 17
# Memory streams in slowly if each column gives only a line or two at a time.
_BY_COLUMN_BUFFER_BYTES = 1 << 19
_MIN_RUN_ROWS, _MAX_RUN_ROWS = 16, 128
# Sums in the working type are added to float64 after this many runs.
_RUNS_PER_FLUSH = 32


class DenseScores:
    """``(rows − origin) @ matrix − bias``, for blocks of one width. One for each thread."""

    def __init__(
        self,
        processor: Processor,
        origin: Floats,
        matrix: Floats,
        bias: Floats,
        is_by_column: bool = False,
    ) -> None:
        self._processor, self._work = processor, matrix.dtype.name
        self._width, self._count = width, count = matrix.shape
        lanes = processor.lanes(self._work)
        self._is_paired = width >= _MIN_PAIRED_WIDTH and 2 * count <= _MAX_VECTORS * lanes
        per_vector = lanes // 2 if self._is_paired else lanes
        n_groups = -(-count // (_MAX_VECTORS * per_vector))
        self._vectors = -(-count // (n_groups * per_vector))
        self._padded_count = round_up(n_groups * self._vectors * per_vector, lanes)
        # One vector more keeps rows that are 2**n long out of the same cache sets.
        self._stride = round_up(width, STRIP_VECTORS * lanes) + lanes
        buffer_bytes = _BY_COLUMN_BUFFER_BYTES if is_by_column else _BUFFER_BYTES
        fitting = buffer_bytes // (self._stride * matrix.itemsize) // 16 * 16
        self._run = run = min(max(fitting, _MIN_RUN_ROWS), _MAX_RUN_ROWS)
        self._buffer, self._is_shifted = (
            aligned_zeros((run, self._stride), self._work),
            origin.any(),
        )
        groups = padded(matrix, n_groups * self._vectors * per_vector, self._work)
        groups = groups.reshape(width, n_groups, -1).swapaxes(0, 1)
        self._arguments: dict[str, Any] = {
            "origins": padded(origin, self._stride, self._work),
            "matrix": _in_pairs(groups[0])
            if self._is_paired
            else padded(groups, groups.shape[2], self._work),
            "bias": padded(bias, self._padded_count, self._work),
            "buffer": self._buffer.ctypes.data,
            # The last tile of `_multiply_back` may read past the last row of scores.
            "scores": aligned_zeros((run + 1, self._padded_count), self._work),
            "count": count,
            "padded_count": self._padded_count,
            "row_length": self._stride,
            "run": run,
        }

    def project(self, memory: BlockAddress, out: Floats) -> None:
        """Write the scores into a C-ordered array."""
        assert (*out.shape, out.flags.writeable) == (memory.shape[0], self._count, True)
        self._run_kernel(memory, 0, False, out=out)

    def multiply_back(self, memory: BlockAddress, weights: Floats | None) -> None:
        """Add Σ w z (x − origin)ᵀ and Σ w z, over the rows x with scores z, to the totals."""
        height = 4 if self._count <= 4 else tile_rows(self._processor)
        if "images" not in (arrays := self._arguments):
            shape = round_up(self._count, height), self._stride
            arrays["images"], arrays["recent"] = (
                aligned_zeros(shape, FLOAT64),
                aligned_zeros(shape, self._work),
            )
            arrays["score_sums"] = aligned_zeros((self._padded_count,), FLOAT64)
        given = {} if weights is None else {"weights": padded(weights, memory.shape[0], self._work)}
        self._run_kernel(memory, height, weights is not None, **given)

    def totals(self) -> tuple[Floats, Floats]:
        """(k, d) and (k,)."""
        count, arrays = self._count, self._arguments
        return arrays["images"][:count, : self._width], arrays["score_sums"][:count]

    def _run_kernel(
        self, memory: BlockAddress, back_rows: int, is_weighted: bool, **arrays: Floats
    ) -> None:
        assert memory.shape[1] == self._width
        layout = InputFormat(memory.kind, memory.column_addresses is not None, self._work)
        layout = layout._replace(has_fills=memory.fills is not None)
        variant = layout, self._vectors, back_rows, is_weighted, self._is_paired
        kernel = compiled(self._processor, define_scores, *variant)
        is_ready = memory.kind == self._work and not self._is_shifted and memory.stride > 0
        is_ready = is_ready and not layout.has_fills and memory.stride % size_of(self._work) == 0
        # Tiles read past the end of a row, into those that follow.
        overrun = (self._stride - self._width) * size_of(self._work)
        in_place = memory.shape[0] - math.ceil(overrun / memory.stride) if is_ready else 0
        kernel(**arguments_for(memory), **self._arguments, **arrays, rows_in_place=in_place)


def _in_pairs(matrix: Floats) -> Floats:
    """Every two rows interleaved, for the few vectors of a Krylov pass.

    One load of two neighbouring values then feeds twice as many multiplications, and half as many
    vectors fill the lanes. An odd last row pairs with zeros, which stand for the row before it.
    """
    width, count = matrix.shape
    pairs = aligned_zeros(((width + 1) // 2, count, 2), matrix.dtype)
    pairs[: width // 2, :, 0], pairs[: width // 2, :, 1] = matrix[:-1:2], matrix[1::2]
    pairs[-1, :, 1] = matrix[-1]
    return pairs


def define_scores(
    code: Code,
    layout: InputFormat,
    vectors: int,
    back_rows: int,
    is_weighted: bool,
    is_paired: bool,
) -> None:
    """The kernel. With `back_rows`, the height of their tiles, it makes the products too."""
    reader = StripReader(code, layout)
    scores = code.array("scores", layout.work)
    run, row_length = code.integer("run"), code.integer("row_length")
    for start in code.range(0, reader.n_rows, run * _RUNS_PER_FLUSH):
        for first in code.range(start, (start + run * _RUNS_PER_FLUSH).min(reader.n_rows), run):
            count = (reader.n_rows - first).min(run)
            reader.look_ahead(first + run, run)
            rows = _rows_of_run(reader, layout, first, count)
            _score(reader, rows, scores, count, vectors, is_paired)
            if back_rows:
                _weigh_and_sum(scores, first, count, reader.lanes, is_weighted)
                _multiply_back(reader, rows, scores, count, back_rows)
            else:
                _copy_out(scores, first, count, reader.lanes)
        if back_rows:
            recent, images = code.array("recent", layout.work), code.array("images", "float64")
            recent.move_to(images, code.integer("count") * row_length, reader.lanes)


def _rows_of_run(reader: StripReader, layout: InputFormat, first: Value, count: Value) -> Operand:
    """Where they lie, if they need no conversion; or else a shifted copy."""
    code, stride = first.code, first.code.integer("stride")
    address, length = code.integer("address") + first * stride, stride // size_of(layout.work)
    buffer, row_length = code.integer("buffer"), code.integer("row_length")
    needs_copy = code.integer("rows_in_place") < first + count
    with code.when(needs_copy):
        for column in code.range(0, reader.width, reader.strip_width):
            reader.read(
                first, count, column, code.pointer_at(buffer, layout.work) + column, row_length
            )
    start = code.pointer_at(needs_copy.choose(buffer, address), layout.work)
    return Operand(start, 1, needs_copy.choose(row_length, length))


def _score(
    reader: StripReader, rows: Operand, scores: Pointer, count: Value, vectors: int, is_paired: bool
) -> None:
    code, per_term = count.code, 2 if is_paired else 1
    padded_count, kind, size = code.integer("padded_count"), scores.kind, reader.lanes // per_term
    # Each pair takes a register, which a tile of three vectors cannot spare for eight rows.
    height = (
        4 if is_paired and vectors == 3 else max(tile_rows(code.processor), 8 // vectors // 4 * 4)
    )
    n_terms, last_pair = (reader.width + (per_term - 1)) // per_term, reader.width - 2
    for group in code.range(0, code.integer("count"), vectors * size):
        right = Operand(code.array("matrix", kind) + group * reader.width, vectors * reader.lanes)
        for top in code.range(0, count, height):
            start = rows.start + top * rows.step
            left = Operand(start, per_term, rows.step, last_pair if is_paired else None)
            tile = multiply_tile(reader, n_terms, (height, vectors), left, right)
            for at in range(vectors):
                bias = (code.array("bias", kind) + group + at * size).load(size)
                for row, sums in enumerate(tile):
                    found = add_neighbours(sums[at]) if is_paired else sums[at]
                    (scores + (top + row) * padded_count + group + at * size).store(found - bias)


def _copy_out(scores: Pointer, first: Value, count: Value, lanes: int) -> None:
    code = count.code
    out, width = code.array("out", scores.kind), code.integer("count")
    for row in code.range(0, count):
        for at in code.range(0, width, lanes):
            vector = (scores + row * code.integer("padded_count") + at).load(lanes)
            (out + (first + row) * width + at).store(vector, width - at)


def _weigh_and_sum(
    scores: Pointer, first: Value, count: Value, lanes: int, is_weighted: bool
) -> None:
    code = count.code
    padded_count = code.integer("padded_count")
    for at in code.range(0, padded_count, lanes):
        (total,) = code.zeros(1, scores.kind, lanes)
        for row in code.range(0, count):
            vector = (place := scores + row * padded_count + at).load(lanes)
            if is_weighted:
                place.store(vector := vector * code.array("weights", scores.kind)[first + row])
            total.value += vector
        (code.array("score_sums", "float64") + at).add(total.value)


def _multiply_back(
    reader: StripReader, rows: Operand, scores: Pointer, count: Value, height: int
) -> None:
    code, lanes = count.code, reader.lanes
    row_length, padded_count = code.integer("row_length"), code.integer("padded_count")
    for column in code.range(0, reader.width, reader.strip_width):
        for top in code.range(0, code.integer("count"), height):
            left, right = (
                Operand(scores + top, padded_count),
                Operand(rows.start + column, rows.step),
            )
            tile = multiply_tile(reader, count, (height, STRIP_VECTORS), left, right)
            for row, vectors in enumerate(tile):
                recent = code.array("recent", scores.kind) + (top + row) * row_length + column
                for at, vector in enumerate(vectors):
                    (recent + at * lanes).add(vector)
