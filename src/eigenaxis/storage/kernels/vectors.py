"""The vocabulary that kernels are written in: vectors, pointers and loops, as portable LLVM IR.

A kernel is a Python function that runs once, and each operation in it emits an instruction. So a
Python loop is unrolled, and a loop over `Code.range` runs in the machine code.
"""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partialmethod
from typing import Any

CACHE_LINE = 64
# Scalar types go by NumPy's names.
_IR_TYPES = {"float16": "half", "float32": "float", "float64": "double", "mask": "i1"}
_SIZES = {"bool": 1, "mask": 1}


@cache
def size_of(kind: str) -> int:
    """In bytes."""
    return _SIZES.get(kind) or int("".join(filter(str.isdigit, kind))) // 8


def _ir_type(kind: str, lanes: int = 0) -> str:
    scalar = _IR_TYPES.get(kind) or f"i{8 * size_of(kind)}"
    return f"<{lanes} x {scalar}>" if lanes else scalar


def _suffix(kind: str, lanes: int) -> str:
    """As intrinsics spell a type."""
    return (
        f"v{lanes}" * bool(lanes) + f"{'f' if kind.startswith('float') else 'i'}{8 * size_of(kind)}"
    )


@dataclass(frozen=True)
class Processor:
    """What code is generated for."""

    triple: str
    name: str
    features: str
    vector_bytes: int
    registers: int

    def lanes(self, kind: str) -> int:
        """How many of these a vector holds."""
        return self.vector_bytes // size_of(kind)


class Value:
    """A scalar, or a vector of `lanes`. Numbers and scalars are broadcast to meet a vector."""

    def __init__(self, code: "Code", name: str, kind: str, lanes: int = 0) -> None:
        self.code, self.name, self.kind, self.lanes = code, name, kind, lanes
        self.type, self.is_float = _ir_type(kind, lanes), kind.startswith("float")

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def _like(self, other: "Value | float") -> "Value":
        if not isinstance(other, Value):
            return self.code.constant(other, self.kind, self.lanes)
        return other if other.lanes or not self.lanes else other.broadcast(self.lanes)

    def _binary(self, on_integers: str, on_floats: str, other: "Value | float") -> "Value":
        operation = on_floats if self.is_float else on_integers
        kind = "mask" if "cmp" in operation else self.kind
        return self.code.emit(f"{operation} {self}, {self._like(other).name}", kind, self.lanes)

    __add__ = partialmethod(_binary, "add", "fadd contract")
    __sub__ = partialmethod(_binary, "sub", "fsub")
    __mul__ = partialmethod(_binary, "mul", "fmul contract")
    __truediv__ = __floordiv__ = partialmethod(_binary, "udiv", "fdiv")
    __mod__ = partialmethod(_binary, "urem", "frem")
    __and__, __or__ = partialmethod(_binary, "and", ""), partialmethod(_binary, "or", "")
    __xor__, __lshift__ = partialmethod(_binary, "xor", ""), partialmethod(_binary, "shl", "")
    __lt__ = partialmethod(_binary, "icmp slt", "fcmp olt")

    def __rshift__(self, bits: int) -> "Value":
        return self._binary("lshr" if self.kind.startswith("u") else "ashr", "", bits)

    def _intrinsic(self, name: str) -> "Value":
        return self.code.call(
            f"{name}.{_suffix(self.kind, self.lanes)}", [self], self.kind, self.lanes
        )

    __abs__, sqrt = partialmethod(_intrinsic, "fabs"), partialmethod(_intrinsic, "sqrt")

    def choose(self, if_true: "Value", if_false: "Value | float") -> "Value":
        """For a mask."""
        text = f"select {self}, {if_true}, {if_true._like(if_false)}"
        return self.code.emit(text, if_true.kind, if_true.lanes)

    def any(self) -> "Value":
        """For a mask of 8 lanes or more."""
        bits = self.code.emit(f"bitcast {self} to i{self.lanes}", f"uint{self.lanes}")
        return self.code.index(0) < bits.to("int64")

    def min(self, other: "Value | float") -> "Value":
        return (self < (other := self._like(other))).choose(self, other)

    def max(self, other: "Value | float") -> "Value":
        return (self < (other := self._like(other))).choose(other, self)

    def to(self, kind: str) -> "Value":
        """Converted. Floats are cut towards 0 to make integers."""
        if self.kind == "bfloat16":
            return (self.bits_as("uint16").to("uint32") << 16).bits_as("float32").to(kind)
        is_signed, grows = self.kind.startswith("int"), size_of(kind) > size_of(self.kind)
        if self.is_float != kind.startswith("float"):
            operation = "fptosi" if self.is_float else "sitofp" if is_signed else "uitofp"
        elif size_of(kind) == size_of(self.kind):
            return self.bits_as(kind)
        elif self.is_float:
            operation = "fpext" if grows else "fptrunc"
        else:
            operation = ("sext" if is_signed else "zext") if grows else "trunc"
        return self.code.emit(
            f"{operation} {self} to {_ir_type(kind, self.lanes)}", kind, self.lanes
        )

    def bits_as(self, kind: str) -> "Value":
        """The same bits, read as another type."""
        lanes = self.lanes * size_of(self.kind) // size_of(kind)
        return self.code.emit(f"bitcast {self} to {_ir_type(kind, lanes)}", kind, lanes)

    def broadcast(self, lanes: int) -> "Value":
        """A scalar in every lane."""
        text = f"insertelement {_ir_type(self.kind, 1)} poison, {self}, i32 0"
        return self.code.emit(text, self.kind, 1).shuffle([0] * lanes)

    def shuffle(self, order: Sequence[int], other: "Value | None" = None) -> "Value":
        """The lanes at these positions, counting on through those of `other`."""
        positions = f"<{len(order)} x i32> <{', '.join(f'i32 {at}' for at in order)}>"
        return self.code.emit(
            f"shufflevector {self}, {other or self}, {positions}", self.kind, len(order)
        )


class Pointer:
    """To scalars of one type. Offsets count scalars."""

    def __init__(self, code: "Code", name: str, kind: str) -> None:
        self.code, self.name, self.kind = code, name, kind

    def __str__(self) -> str:
        return f"ptr {self.name}"

    def __add__(self, offset: Value | int) -> "Pointer":
        text = f"getelementptr {_ir_type(self.kind)}, {self}, {self.code.index(offset)}"
        return Pointer(self.code, self.code.emit(text, self.kind).name, self.kind)

    def __getitem__(self, offset: Value | int) -> Value:
        return (self + offset).load(0)

    def load(self, lanes: int, count: Value | None = None) -> Value:
        """A vector. With `count`, no more than so many scalars are read, and the rest are 0."""
        code, kind, ir_type = self.code, self.kind, _ir_type(self.kind, lanes)
        if count is None:
            return code.emit(f"load {ir_type}, {self}, align 1", kind, lanes)
        arguments = [self, "i32 1", code.first_lanes(count, lanes), code.constant(0, kind, lanes)]
        name = f"masked.load.{_suffix(kind, lanes)}.p0"
        if size_of(kind) >= 4 or code.processor.vector_bytes == 64:
            return code.call(name, arguments, kind, lanes)
        # Without AVX-512, narrow types are masked one by one.
        result = code.variable(code.constant(0, kind, lanes))
        with code.when(count < lanes):
            result.value = code.call(name, arguments, kind, lanes)
        with code.when(code.index(lanes - 1) < count):
            result.value = self.load(lanes)
        return result.value

    def store(self, value: Value, count: Value | None = None) -> None:
        """With `count`, no more than so many scalars are written."""
        if count is None:
            self.code.lines.append(f"store {value}, {self}, align 1")
        else:
            arguments = [value, self, "i32 1", self.code.first_lanes(count, value.lanes)]
            self.code.call(f"masked.store.{_suffix(value.kind, value.lanes)}.p0", arguments)

    def add(self, value: Value) -> None:
        """Add to what is stored, in its type."""
        self.store(self.load(value.lanes) + value.to(self.kind))

    def move_to(self, totals: "Pointer", count: Value, lanes: int) -> None:
        """Add so many sums to totals of a wider type, and start them again from 0."""
        for at in self.code.range(0, count, lanes):
            (totals + at).add((self + at).load(lanes))
            (self + at).store(self.code.constant(0, self.kind, lanes))

    def prefetch(self) -> None:
        """Into the second level of cache. The address need not be valid."""
        self.code.call("prefetch.p0", [self, "i32 0", "i32 2", "i32 1"])


class Variable:
    """A value that changes from one turn of a loop to the next. It stays in a register."""

    def __init__(self, slot: Pointer, lanes: int) -> None:
        self._slot, self._lanes = slot, lanes

    @property
    def value(self) -> Value:
        return self._slot.load(self._lanes)

    @value.setter
    def value(self, value: Value) -> None:
        self._slot.store(value)


class Code:
    """One function as it is written. Its arguments are named as they are first needed."""

    def __init__(self, processor: Processor) -> None:
        self.processor = processor
        self.arguments: dict[str, str | None] = {}
        """For each, the type that it points to; None for an integer."""
        self.lines: list[str] = []
        self._slots: list[str] = []
        self._declarations: set[str] = set()

    def text(self) -> str:
        """The module, with one function, `kernel`."""
        arguments = ", ".join(
            f"{'ptr' if kind else 'i64'} %{n}" for n, kind in self.arguments.items()
        )
        bits = 8 * self.processor.vector_bytes
        widths = f'"prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}"'
        head = f"define void @kernel({arguments}) nounwind {widths} {{"
        return "\n".join(
            [*sorted(self._declarations), head, *self._slots, *self.lines, "ret void }"]
        )

    def integer(self, name: str) -> Value:
        """An argument."""
        self.arguments[name] = None
        return Value(self, f"%{name}", "int64")

    def array(self, name: str, kind: str) -> Pointer:
        """An argument."""
        self.arguments[name] = kind
        return Pointer(self, f"%{name}", kind)

    def pointer_at(self, address: Value, kind: str) -> Pointer:
        """From an integer."""
        return Pointer(self, self.emit(f"inttoptr {address} to ptr", kind).name, kind)

    def emit(self, instruction: str, kind: str, lanes: int = 0) -> Value:
        """Append an instruction that gives a value."""
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return Value(self, f"%v{len(self.lines) - 1}", kind, lanes)

    def call(
        self, intrinsic: str, arguments: Sequence[Any], kind: str = "", lanes: int = 0
    ) -> Value:
        """One of LLVM's own functions. Without `kind`, its result is void."""
        function = f"{_ir_type(kind, lanes) if kind else 'void'} @llvm.{intrinsic}"
        types = (
            getattr(argument, "type", None) or str(argument).split()[0] for argument in arguments
        )
        self._declarations.add(f"declare {function}({', '.join(types)})")
        text = f"call {function}({', '.join(map(str, arguments))})"
        if kind:
            return self.emit(text, kind, lanes)
        self.lines.append(text)
        return self.index(0)

    def constant(self, number: float | Sequence[float], kind: str, lanes: int = 0) -> Value:
        """One number for all the lanes, or one for each."""
        if lanes:
            numbers = number if isinstance(number, Sequence) else [number] * lanes
            cells = ", ".join(str(self.constant(each, kind)) for each in numbers)
            return Value(self, f"<{cells}>" if any(numbers) else "zeroinitializer", kind, lanes)
        if not kind.startswith("float"):
            return Value(self, str(number), kind)
        rounded = struct.unpack("f", struct.pack("f", number))[0] if kind == "float32" else number
        return Value(self, "0x" + struct.pack(">d", rounded).hex(), kind)

    def index(self, number: Value | int) -> Value:
        """As a 64-bit integer."""
        return number.to("int64") if isinstance(number, Value) else self.constant(number, "int64")

    def first_lanes(self, count: Value, lanes: int) -> Value:
        """The mask of the first `count` lanes, which may be none or all."""
        return self.constant(range(lanes), "int32", lanes) < count.min(lanes).to("int32")

    def variable(self, initial: Value) -> Variable:
        """Set at this point of the code."""
        self._slots.append(f"%s{len(self._slots)} = alloca {initial.type}")
        variable = Variable(Pointer(self, f"%s{len(self._slots) - 1}", initial.kind), initial.lanes)
        variable.value = initial
        return variable

    def zeros(self, count: int, kind: str, lanes: int) -> list[Variable]:
        """Accumulators."""
        return [self.variable(self.constant(0, kind, lanes)) for _ in range(count)]

    @contextmanager
    def when(self, condition: Value, then: str | None = None) -> Iterator[None]:
        """Code that runs only if the condition holds."""
        label = f"if{len(self.lines)}"
        self.lines += [f"br {condition}, label %{label}, label %end{label}", f"{label}:"]
        yield
        self.lines += [f"br label %{then or 'end' + label}", f"end{label}:"]

    def range(
        self, start: Value | int, stop: Value | int, step: Value | int = 1
    ) -> Iterator[Value]:
        """A loop, for use in a ``for`` statement."""
        counter, label = self.variable(self.index(start)), f"loop{len(self.lines)}"
        self.lines += [f"br label %{label}", f"{label}:"]
        with self.when((position := counter.value) < stop, then=label):
            yield position
            counter.value = position + step


def transpose(vectors: list[Value]) -> list[Value]:
    """Of as many vectors as each has lanes, by interleaving their halves again and again."""
    size, half = len(vectors), len(vectors) // 2
    orders = [[start + at // 2 + at % 2 * size for at in range(size)] for start in (0, half)]
    for _ in range(size.bit_length() - 1):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [first.shuffle(order, second) for first, second in pairs for order in orders]
    return vectors
