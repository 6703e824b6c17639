"""The two pieces that every dense kernel is made of: reading a strip, and multiplying a tile."""

from typing import Any, NamedTuple

import numpy as np

from eigenaxis.storage.kernels.address import BlockAddress
from eigenaxis.storage.kernels.compiler import padded
from eigenaxis.storage.kernels.vectors import (
    CACHE_LINE,
    Code,
    Pointer,
    Processor,
    Value,
    size_of,
    transpose,
)

STRIP_VECTORS = 2


def arguments_for(memory: BlockAddress) -> dict[str, Any]:
    """As `StripReader` names them."""
    sizes = {"n_rows": memory.shape[0], "width": memory.shape[1], "stride": memory.stride}
    places = {"address": memory.address, "columns": memory.column_addresses}
    # Whole strips are read, and no strip is longer than this.
    fills = (
        None if memory.fills is None else padded(memory.fills, len(memory.fills) + 64, memory.kind)
    )
    return sizes | places | {"fills": fills}


class InputFormat(NamedTuple):
    """What a kernel must know of its input when it is compiled."""

    kind: str
    is_by_column: bool
    work: str
    """The type to compute in."""
    has_row_factors: bool = False
    has_row_origins: bool = False
    """Whether each row has an origin, as in a transposed block, and not each column."""
    has_fills: bool = False


def is_known(values: Value) -> Value:
    """Only NaN is neither below infinity nor above 0."""
    return (values < np.inf) | (values.code.constant(0, values.kind, values.lanes) < values)


def tile_rows(processor: Processor) -> int:
    """With up to three vectors for each, the accumulators fit in the registers."""
    return processor.registers // 4


class StripReader:
    """Reads ``(x − origin) × factor``, whatever the type and layout, into a buffer by rows.

    Reading prefetches the next rows, or with `strips_ahead` a later strip of the same rows.
    """

    def __init__(self, code: Code, layout: InputFormat, strips_ahead: int = 0) -> None:
        self._code, self._layout = code, layout
        self.lanes = code.processor.lanes(layout.work)
        self.strip_width = STRIP_VECTORS * self.lanes
        self._ahead = strips_ahead * self.strip_width
        self.n_rows, self.width = code.integer("n_rows"), code.integer("width")
        self._origins = code.array("origins", layout.work)
        self._fills = code.array("fills", layout.kind) if layout.has_fills else None
        self.factors = code.array("factors", layout.work) if layout.has_row_factors else None
        self._walk = [code.variable(code.index(1)) for _ in range(3)]

    def read(
        self, first: Value, count: Value, column: Value, out: Pointer, stride: Value | int
    ) -> None:
        """A strip of `count` rows. Past the edges, whole tiles get values of no meaning."""
        read = self._read_columns if self._layout.is_by_column else self._read_rows
        read(first, count, column, out, stride)

    def _read_rows(
        self, first: Value, count: Value, column: Value, out: Pointer, stride: Any
    ) -> None:
        code, layout, lanes = self._code, self._layout, self.lanes
        start, step = (
            code.integer("address") + column * size_of(layout.kind),
            code.integer("stride"),
        )
        for row in code.range(0, count):
            values = code.pointer_at(start + (first + row) * step, layout.kind)
            for at in range(0, self.strip_width, lanes):
                vector = (values + at).load(lanes, self.width - column - at)
                if self._ahead:
                    (values + at + self._ahead).prefetch()
                else:
                    self.prefetch()
                place = first + row if layout.has_row_origins else column + at
                factor = self.factors[first + row] if self.factors else None
                (out + row * stride + at).store(
                    self._analysed(vector, place, not layout.has_row_origins, factor)
                )

    def _read_columns(
        self, first: Value, count: Value, column: Value, out: Pointer, stride: Any
    ) -> None:
        code, layout, lanes = self._code, self._layout, self.lanes
        addresses = code.array("columns", "int64")
        for left in code.range(column, (column + self.strip_width).min(self.width), lanes):
            for row in code.range(0, count, lanes):
                vectors, top = [], first + row
                factor = (self.factors + top).load(lanes) if self.factors else None
                for at in ((left + offset).min(self.width - 1) for offset in range(lanes)):
                    values = code.pointer_at(addresses[at], layout.kind) + top
                    vector = values.load(lanes, count - row)
                    (values + count).prefetch()
                    place = top if layout.has_row_origins else at
                    vectors.append(self._analysed(vector, place, layout.has_row_origins, factor))
                for offset, vector in enumerate(transpose(vectors)):
                    (out + (row + offset) * stride + (left - column)).store(vector)

    def _analysed(self, vector: Value, place: Value, is_along: bool, factor: Value | None) -> Value:
        """`place` is among the origins. `is_along` them, each lane has the next one."""

        def entry(array: Pointer) -> Value:
            return (array + place).load(self.lanes) if is_along else array[place]

        if self._fills is not None:
            vector = is_known(vector).choose(vector, entry(self._fills))
        exact = "float64" if size_of(vector.kind) == 8 else self._layout.work
        shifted = (vector.to(exact) - entry(self._origins).to(exact)).to(self._layout.work)
        return shifted if factor is None else shifted * factor

    def look_ahead(self, first: Value, count: Value | int) -> None:
        """Have `prefetch` spread these rows over as many calls as the last run made.

        Memory is slower than the arithmetic asks for it, so a quicker walk would stall.
        """
        if self._layout.is_by_column:
            return
        code, (start, position, pace) = self._code, self._walk
        calls = (position.value - start.value) // pace.value + 1
        size = self.width * count * size_of(self._layout.kind)
        pace.value = (size // calls + 1).min(CACHE_LINE)
        start.value = position.value = code.integer("address") + first * code.integer("stride")

    def prefetch(self) -> None:
        """A little of the next rows. Called amid the arithmetic, it hides the wait for memory."""
        if not self._layout.is_by_column:
            _, position, pace = self._walk
            self._code.pointer_at(position.value, "uint8").prefetch()
            position.value += pace.value


class Operand(NamedTuple):
    """Element (t, i) lies at ``start + t × term_step + i × step``."""

    start: Pointer
    term_step: Value | int
    step: Value | int = 1
    last_pair: Value | None = None
    """If given, a term is two neighbours, for the even and odd lanes. None starts beyond this."""

    def spread(self, start: Pointer, term: Value, lanes: int) -> Value:
        """A term of the row that begins at `start`, in every lane."""
        offset = term * self.term_step
        if self.last_pair is None:
            return start[offset].broadcast(lanes)
        return (start + offset.min(self.last_pair)).load(2).shuffle([0, 1] * (lanes // 2))


def multiply_tile(
    reader: StripReader, n_terms: Value, shape: tuple[int, int], left: Operand, right: Operand
) -> list[list[Value]]:
    """Σₜ left[t, row] × right[t], for a tile of rows × vectors that stays in registers.

    For int32, each element is a pair of 16-bit integers, and a product is the sum of two.
    """
    code, kind = n_terms.code, left.start.kind
    lanes = code.processor.lanes(kind)
    starts = [left.start + code.index(left.step) * row for row in range(shape[0])]
    sums = [code.zeros(shape[1], kind, lanes) for _ in starts]
    for term in code.range(0, n_terms):
        reader.prefetch()
        line = right.start + term * right.term_step
        vectors = [(line + at * lanes).load(lanes) for at in range(shape[1])]
        for start, row_sums in zip(starts, sums, strict=True):
            scalar = left.spread(start, term, lanes)
            for vector, total in zip(vectors, row_sums, strict=True):
                total.value += (
                    _pair_products(scalar, vector) if kind == "int32" else scalar * vector
                )
    return [[total.value for total in row_sums] for row_sums in sums]


def _pair_products(first: Value, second: Value) -> Value:
    """On x86, LLVM makes this and the addition that follows one instruction."""
    products = first.bits_as("int16").to("int32") * second.bits_as("int16").to("int32")
    return add_neighbours(products)


def add_neighbours(vector: Value) -> Value:
    """Each even lane plus the odd one after it."""
    even, odd = (vector.shuffle(range(start, vector.lanes, 2)) for start in (0, 1))
    return even + odd
