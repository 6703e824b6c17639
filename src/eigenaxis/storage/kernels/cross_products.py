"""Column sums and cross products about an origin, with centring and conversion fused in.

Rows are taken 256 at a time and packed into panels, which are multiplied in tiles over the lower
triangle and added to a float64 total.

With 16-bit integers that runs at twice the speed of float32. Each column of a run is scaled to a
length of 32,700, so by Cauchy–Schwarz no int32 sum can overflow. Rounding is stochastic, so that
its errors are unbiased and independent even for dummies and counts.
"""

from typing import Literal, TypeAlias

import numpy as np

from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.storage.kernels.address import BlockAddress
from eigenaxis.storage.kernels.compiler import aligned_zeros, compiled, padded, round_up
from eigenaxis.storage.kernels.tiles import (
    STRIP_VECTORS,
    InputFormat,
    Operand,
    StripReader,
    arguments_for,
    multiply_tile,
    tile_rows,
)
from eigenaxis.storage.kernels.vectors import Code, Pointer, Processor, Value

Mode: TypeAlias = Literal["squares", "floats", "rounded", "bytes"]
"""Only the diagonal; or all products of floats, of values rounded to int16, or of exact bytes."""

_RUN_ROWS = 256
# With little arithmetic to hide it behind, memory streams in best a short run at a time.
_SHORT_RUN_CELLS = 1 << 12
# For embeddings: a run of longer rows has left the near caches again by the time that it is read.
_WIDE_ROW_BYTES = 2048
# Rounding may add up to √256 to a column's length, and the limit is 32,767.
_LENGTH = 32_700
_FRACTION_BITS = 16
# Below this, float32 squares underflow and the scale would overflow.
_TINY, _TINY_BOOST = 1e-15, 2.0**80


class CrossProducts:
    """Running totals over blocks of one width, in the kernel's own layout."""

    def __init__(self, processor: Processor, width: int, work: str, mode: Mode, seed: int = 0):
        self._processor, self._width, self.work, self.mode = processor, width, work, mode
        self._strip = strip = STRIP_VECTORS * processor.lanes(work)
        size = round_up(width, strip)
        # "largest" is each column's largest magnitude or, for int16, its largest step.
        self._arrays: dict[str, Floats] = dict(
            zip(("sums", "squares", "largest"), aligned_zeros((3, size), FLOAT64), strict=True)
        )
        # One row more, of zeros, pairs with the last of an odd number.
        self._arrays["strip"] = aligned_zeros((_RUN_ROWS + 1, strip), work)
        if mode != "squares":
            is_float = mode == "floats"
            shape = (size, _RUN_ROWS if is_float else _RUN_ROWS // 2)
            self._arrays["panels"] = aligned_zeros(shape, work if is_float else "int32")
            self._arrays["total"] = aligned_zeros((size // strip, size, strip), FLOAT64)
            self._arrays["steps"] = aligned_zeros((size,), FLOAT64)
        if mode in ("rounded", "bytes"):
            state = np.random.default_rng(seed).integers(1, 1 << 32, strip, np.uint32)
            self._arrays["random_state"] = state

    def add(
        self, memory: BlockAddress, origins: Floats, factors: Floats | None, by_row: bool = False
    ) -> None:
        """Add a block, less the origin of each column (or row), and times each row's factor."""
        assert (memory.shape[1], len(origins)) == (self._width, memory.shape[0 if by_row else 1])
        layout = InputFormat(
            memory.kind, memory.column_addresses is not None, self.work, factors is not None, by_row
        )._replace(has_fills=memory.fills is not None)
        size = round_up(len(origins), self._strip)
        vectors = {"origins": padded(origins, size, self.work)}
        if factors is not None:
            vectors["factors"] = padded(factors, round_up(len(factors), self._strip), self.work)
        is_wide = self.mode != "squares" and memory.stride > _WIDE_ROW_BYTES
        kernel = compiled(self._processor, define_cross_products, layout, self.mode, is_wide)
        kernel(**arguments_for(memory), **vectors, **self._arrays)

    def sums(self) -> Floats:
        """Of each column, with each row times its factor squared."""
        return self._arrays["sums"][: self._width] * self._length_corrections()

    def _length_corrections(self) -> Floats:
        """Factors that give the rounded columns their true lengths, so that variances are exact."""
        at = np.arange(self._width)
        if self.mode != "rounded":
            return np.ones(len(at))
        rounded = self._arrays["total"][at // self._strip, at, at % self._strip]
        return np.asarray(np.sqrt(self._arrays["squares"][at] / np.where(rounded, rounded, 1)))

    def varies(self) -> Floats:
        """Which columns differ from their origin."""
        return self._arrays["largest"][: self._width] > 0

    def noise(self) -> Floats | None:
        """For each column, the largest variance that rounding gave any one value."""
        if self.mode != "rounded":
            return None
        return np.asarray(self._arrays["largest"][: self._width] ** 2 / 4)

    def products(self) -> Floats:
        """(d, d), or (d,) for the squares alone."""
        width, strip = self._width, self._strip
        if self.mode == "squares":
            return self._arrays["squares"][:width].copy()
        products, total = np.empty((width, width)), self._arrays["total"]
        stretch = self._length_corrections()
        for start, panel in zip(range(0, width, strip), total, strict=True):
            lower = panel[start:width, : width - start]
            if self.mode == "rounded":
                lower = lower * (stretch[start:, None] * stretch[start : start + strip])
            products[start:, start : start + strip] = lower
            products[start : start + strip, start:] = lower.T
        return products


def define_cross_products(
    code: Code, layout: InputFormat, mode: Mode, is_wide: bool = False
) -> None:
    """The kernel."""
    reader = StripReader(code, layout, strips_ahead=2 if is_wide else 0)
    size, strip = reader.strip_width, code.array("strip", layout.work)
    run = code.index(_RUN_ROWS)
    if mode == "squares" and not layout.is_by_column:
        run = (code.index(_SHORT_RUN_CELLS) // reader.width).max(8).min(run)
    for first in code.range(0, reader.n_rows, run):
        count = (reader.n_rows - first).min(run)
        reader.look_ahead(first + run, run)
        for column in code.range(0, reader.width, size):
            values = (
                code.array("panels", layout.work) + column * _RUN_ROWS
                if mode == "floats"
                else strip
            )
            reader.read(first, count, column, values, size)
            sums, squares, largest = _summarize(reader, values, first, count)
            if mode in ("rounded", "bytes"):
                sums, largest = _quantize(
                    reader, values, first, count, column, squares, largest, mode
                )
            elif mode == "squares":
                (code.array("squares", "float64") + column).add(squares)
            elif layout.work == "float32":
                _boost_tiny_columns(values, count, column, largest)
            (code.array("sums", "float64") + column).add(sums)
            known = code.array("largest", "float64") + column
            known.store(known.load(size).max(largest.to("float64")))
        if mode != "squares":
            _multiply_panels(reader, count, layout.work if mode == "floats" else "int32")


def _summarize(reader: StripReader, strip: Pointer, first: Value, count: Value) -> list[Value]:
    """Each column's sum, sum of squares and largest magnitude."""
    code, size = count.code, reader.strip_width
    sums, squares, largest = code.zeros(3, strip.kind, size)
    for row in code.range(0, count):
        values = (strip + row * size).load(size)
        sums.value += values * reader.factors[first + row] if reader.factors else values
        squares.value += values * values
        largest.value = largest.value.max(abs(values))
    return [sums.value, squares.value, largest.value]


def _boosts(largest: Value) -> tuple[Value, Value]:
    """Which columns are tiny, and a factor for each column that brings it into range.

    Unused dimensions of real embeddings hold values such as 1e-33, whose squares underflow.
    """
    one = largest.code.constant(1, "float32", largest.lanes)
    is_tiny = (one * 0 < largest) & (largest < _TINY)
    return is_tiny, is_tiny.choose(one * _TINY_BOOST, 1)


def _boost_tiny_columns(panel: Pointer, count: Value, column: Value, largest: Value) -> None:
    code, size, (is_tiny, boost) = count.code, largest.lanes, _boosts(largest)
    steps = code.constant(1, "float32", size) / boost
    (code.array("steps", "float64") + column).store(steps.to("float64"))
    with code.when(is_tiny.any()):
        for row in code.range(0, count):
            (panel + row * size).store((panel + row * size).load(size) * boost)


def _quantize(
    reader: StripReader,
    strip: Pointer,
    first: Value,
    count: Value,
    column: Value,
    squares: Value,
    largest: Value,
    mode: Mode,
) -> tuple[Value, Value]:
    """Pack a strip as pairs of int16. Returns the rounded columns' sums, and their steps."""
    code, size = count.code, reader.strip_width
    one = code.constant(1, "float32", size)
    boost = scale = one
    if mode == "rounded":
        is_tiny, boost = _boosts(largest)
        length = is_tiny.choose(largest * boost * _RUN_ROWS**0.5, squares.sqrt())
        scale = one * _LENGTH / length.max(1e-24)
    step = one.to("float64") / (scale.to("float64") * boost.to("float64"))
    # 0 for a column that equals its origin, and NaN for one that is not finite.
    step = (largest < 1e-45).choose(one * 0, one).to("float64") * step + (squares * 0).to("float64")
    (code.array("steps", "float64") + column).store(step)
    # With a random start and stride, the dither of any two rows is independent.
    dither, stride = code.variable(_random_bits(code, size)), _random_bits(code, size)
    sums, exact_squares = code.zeros(2, "float32", size)
    (strip + count * size).store(one * 0)
    panel, scale = (
        code.array("panels", "int32") + column * (_RUN_ROWS // 2),
        scale * 2.0**_FRACTION_BITS,
    )
    for row in code.range(0, count, 2):
        pair = []
        reader.prefetch()
        for at in (row, row + 1):
            scaled = (strip + at * size).load(size) * boost * scale
            exact_squares.value += scaled * scaled
            fixed = scaled.to("int32")
            dither.value += stride
            pair.append(
                (fixed + (dither.value >> 32 - _FRACTION_BITS).bits_as("int32")) >> _FRACTION_BITS
            )
            rounded = pair[-1].to("float32")
            sums.value += rounded * reader.factors[first + at] if reader.factors else rounded
        (panel + row // 2 * size).store((pair[0] & 0xFFFF) | (pair[1] << 16))
    unit = step * 2.0**-_FRACTION_BITS
    (code.array("squares", "float64") + column).add(exact_squares.value.to("float64") * unit * unit)
    return sums.value.to("float64") * step, step


def _random_bits(code: Code, lanes: int) -> Value:
    """Marsaglia's xorshift (2003), with a state for each lane."""
    state = code.array("random_state", "uint32")
    bits = state.load(lanes)
    bits ^= bits << 13
    bits ^= bits >> 17
    bits ^= bits << 5
    state.store(bits)
    return bits


def _multiply_panels(reader: StripReader, count: Value, kind: str) -> None:
    code, size, lanes = count.code, reader.strip_width, reader.lanes
    is_packed, height = kind == "int32", tile_rows(code.processor)
    depth, n_terms = (_RUN_ROWS // 2, (count + 1) // 2) if is_packed else (_RUN_ROWS, count)
    panels, padded_width = code.array("panels", kind), (reader.width + (size - 1)) // size * size
    for column in code.range(0, reader.width, size):
        right = panels + column * depth
        for top in code.range(column, reader.width, height):
            left = panels + top // size * (size * depth) + top % size
            total = code.array("total", "float64") + column * padded_width + top * size
            for line in code.range(0, height * size, 8):
                (total + line).prefetch()
            operands = Operand(left, size), Operand(right, size)
            tile = multiply_tile(reader, n_terms, (height, STRIP_VECTORS), *operands)
            for row, vectors in enumerate(tile):
                for at, vector in enumerate(vectors):
                    products = vector.to("float64")
                    if kind != "float64":
                        steps = code.array("steps", "float64")
                        products *= (steps + column + at * lanes).load(lanes) * steps[top + row]
                    (total + (row * size + at * lanes)).add(products)
