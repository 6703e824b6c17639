"""Kernels on CSR rows: column statistics, scores, and for Krylov their products with the rows.

A row's scores are gathered in a few vectors, and scattered back at once, while its entries are in
cache. The indices must have been checked to lie in range.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from eigenaxis.floats import FLOAT64, LEADING_BITS, Floats
from eigenaxis.storage.kernels.compiler import aligned_zeros, compiled, padded
from eigenaxis.storage.kernels.vectors import Code, Pointer, Processor, Value

_MAX_VECTORS = 4
# Additions in flight at once, which hide one another's latency.
_CHAINS = 4


class Entries(NamedTuple):
    """The contiguous arrays of a CSR block."""

    data: Floats
    indices: Floats
    indptr: Floats
    run: int
    """Products are added to float64 after so many rows."""

    @property
    def kinds(self) -> tuple[str, ...]:
        """What a kernel must know of them when it is compiled."""
        return tuple(array.dtype.name for array in self[:3])

    def arguments(self) -> dict[str, Any]:
        """As `_open` names them."""
        return self._asdict() | {"n_rows": len(self.indptr) - 1}


def _open(code: Code, kinds: tuple[str, ...]) -> list[Pointer]:
    return [code.array(name, kind) for name, kind in zip(Entries._fields[:3], kinds, strict=True)]


def column_statistics(
    processor: Processor, entries: Entries, width: int, weights: Floats | None
) -> Floats:
    """(3, d), in float64: Σ w x, Σ w x² and Σ w |x| over the stored entries."""
    totals = aligned_zeros((width, 4), FLOAT64)
    kernel = compiled(processor, define_statistics, entries.kinds, weights is not None)
    given = {} if weights is None else {"weights": np.ascontiguousarray(weights, FLOAT64)}
    kernel(**entries.arguments(), totals=totals, **given)
    return np.array([totals[:, 0] + totals[:, 1], totals[:, 2], totals[:, 3]])


def define_statistics(code: Code, kinds: tuple[str, ...], is_weighted: bool) -> None:
    """The kernel. The sums do not drift, since the leading bits add up exactly by themselves."""
    (data, indices, indptr), totals = _open(code, kinds), code.array("totals", "float64")
    first_bits = code.constant([LEADING_BITS, -1, -1, (1 << 63) - 1], "int64", 4)
    for row in code.range(0, code.integer("n_rows")):
        for entry in code.range(indptr[row], code.index(indptr[row + 1])):
            value = data[entry].to("float64").broadcast(4)
            weighted = value * code.array("weights", "float64")[row] if is_weighted else value
            parts = (weighted.bits_as("int64") & first_bits).bits_as("float64")
            rest = weighted - parts.shuffle([0] * 4)
            terms = parts.shuffle([0, 5, 2, 3], rest).shuffle([0, 1, 6, 3], weighted * value)
            (totals + code.index(indices[entry]) * 4).add(terms)


class SparseScores:
    """``rows @ matrix − bias``, for blocks of one width. One for each thread."""

    def __init__(self, processor: Processor, matrix: Floats, bias: Floats) -> None:
        self._processor, self._work = processor, matrix.dtype.name
        self._width, self._count = matrix.shape
        lanes = processor.lanes(self._work)
        n_groups = -(-self._count // (_MAX_VECTORS * lanes))
        # LLVM handles vectors well only if their length is a power of two.
        self._size = size = max(1 << (-(-self._count // n_groups) - 1).bit_length(), lanes)
        self._groups = [
            (
                at,
                padded(matrix[:, at : at + size], size, self._work),
                padded(bias[at : at + size], size, self._work),
            )
            for at in range(0, self._count, size)
        ]

    def project(self, entries: Entries, out: Floats) -> None:
        """Write the scores into a C-ordered array."""
        assert (*out.shape, out.flags.writeable) == (len(entries.indptr) - 1, self._count, True)
        kernel = compiled(
            self._processor, define_scores, entries.kinds, self._work, self._size, False, False
        )
        for first, matrix, bias in self._groups:
            kernel(
                **entries.arguments(),
                matrix=matrix,
                bias=bias,
                out=out,
                first=first,
                count=self._count,
            )

    def multiply_back(self, entries: Entries, weights: Floats | None) -> None:
        """Add Σ w z xᵀ and Σ w z, over the rows x with scores z, to the totals."""
        variant = entries.kinds, self._work, self._size, True, weights is not None
        kernel = compiled(self._processor, define_scores, *variant)
        given = {} if weights is None else {"weights": padded(weights, len(weights), self._work)}
        recent, totals = self._sums
        for (_, matrix, bias), total in zip(self._groups, totals, strict=True):
            arrays = {"matrix": matrix, "bias": bias, "recent": recent, "total": total}
            kernel(**entries.arguments(), **arrays, **given, width=self._width)

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        shape = self._width + 1, self._size
        return aligned_zeros(shape, self._work), aligned_zeros((len(self._groups), *shape), FLOAT64)

    def totals(self) -> tuple[Floats, Floats]:
        """(k, d) and (k,)."""
        totals = self._sums[1].swapaxes(1, 2).reshape(-1, self._width + 1)[: self._count]
        return totals[:, :-1], totals[:, -1]


def define_scores(
    code: Code,
    kinds: tuple[str, ...],
    work: str,
    size: int,
    multiplies_back: bool,
    is_weighted: bool,
) -> None:
    """The kernel, for `size` scores. After the last column's products come the scores' own sums."""
    (data, indices, indptr), n_rows = _open(code, kinds), code.integer("n_rows")
    matrix, bias = code.array("matrix", work), code.array("bias", work).load(size)
    chains = max(_CHAINS * code.processor.lanes(work) // size, 1)

    def term(entry: Value, vector: Value | None = None) -> tuple[Value, Value]:
        at = code.index(indices[entry]) * size
        return at, ((matrix + at).load(size) if vector is None else vector) * data[entry].to(work)

    for start in code.range(0, n_rows, code.integer("run")):
        for row in code.range(start, (start + code.integer("run")).min(n_rows)):
            first, stop = code.index(indptr[row]), code.index(indptr[row + 1])
            sums, whole = code.zeros(chains, work, size), stop - (stop - first) % chains
            for entry in code.range(first, whole, chains):
                for offset, total in enumerate(sums):
                    total.value += term(entry + offset)[1]
            for entry in code.range(whole, stop):
                sums[0].value += term(entry)[1]
            scores = sum((total.value for total in sums[1:]), sums[0].value) - bias
            if not multiplies_back:
                count, column = code.integer("count"), code.integer("first")
                (code.array("out", work) + row * count + column).store(scores, count - column)
                continue
            scores = scores * code.array("weights", work)[row] if is_weighted else scores
            recent = code.array("recent", work)
            (recent + code.integer("width") * size).add(scores)
            for entry in code.range(first, stop):
                at, product = term(entry, scores)
                (recent + at).add(product)
        if multiplies_back:
            recent.move_to(code.array("total", "float64"), (code.integer("width") + 1) * size, size)
