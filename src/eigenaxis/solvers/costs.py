"""Rough running times, in seconds on two cores. Only their ratios matter.

They are fixed, not measured on the spot, so that the same input always takes the same solver.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from eigenaxis.sources.dataset import MEMORY_BYTES_PER_SECOND
from eigenaxis.sources.passes import MIN_COMPILED_READS
from eigenaxis.stats.standardized import MIN_KRYLOV_PASSES
from eigenaxis.storage.sparse import SPARSE_PRODUCT_COST, Sparse
from eigenaxis.storage.sums import MAX_KERNEL_WIDTH, MIN_INT16_TERMS

FIRST_COUNT_FOR_SHARE = 16
"""How many components Krylov seeks at first, when a share of the variance is wanted."""
_BYTES_TIMES_FLOPS = 1.35e12  # 170 GFLOP/s in float64, and twice that in float32
_SPARSE_SECONDS_PER_BYTE = 1.2e-11
_BLOCK_SIZES = (4, 8, 12, 16, 24, 32, 48, 64, 128)
_SECONDS_PER_STEP = 2e-4
_SECONDS_TO_START_THREADS = 5e-4
# Kernels multiply whole vectors of this size, however few of their lanes are wanted.
_VECTOR_BYTES = 64
_KERNEL_SPEEDUP = 1.3
_KERNEL_SECONDS_PER_SPARSE_VECTOR = 9e-10


class Shape(NamedTuple):
    """What the cost of each solver depends on."""

    rows: int
    columns: int
    itemsize: int = 8
    density: float | None = None
    bytes_per_second: float = MEMORY_BYTES_PER_SECOND
    is_symmetric: bool = False
    """Whether this is a covariance or Gram matrix in memory, and not data."""

    @property
    def entries(self) -> float:
        """How many values are stored."""
        return self.rows * self.columns * (1.0 if self.density is None else self.density)

    @property
    def reading(self) -> float:
        """The time to go through the values once."""
        return self.entries * self.itemsize / self.bytes_per_second

    def readings(self, times: float) -> float:
        """The time for work that goes through the values so many times, once they are in memory."""
        in_memory = min(self.entries * self.itemsize / MEMORY_BYTES_PER_SECOND, self.reading)
        return min(times, 1) * self.reading + max(times - 1, 0) * in_memory

    @property
    def is_compiled(self) -> bool:
        """Whether Krylov's passes are likely to run through kernels."""
        reads = self.entries * (1 if self.density is None else Sparse.cost_per_value)
        return not self.is_symmetric and 2 * MIN_KRYLOV_PASSES * reads >= MIN_COMPILED_READS

    def arithmetic(self, flops: float) -> float:
        """The time for dense products. Only a GPU outruns memory, and it multiplies faster too."""
        speedup = max(self.bytes_per_second / MEMORY_BYTES_PER_SECOND, 1.0)
        return flops * self.itemsize / _BYTES_TIMES_FLOPS / speedup


def eigensolver(size: int, count: int) -> float:
    """LAPACK, on a symmetric matrix."""
    share = min(count / size, 1.0)
    return size**2 * (1.5e-8 + 4e-8 * share + (2.5e-11 + 4e-11 * share) * size)


def summary_pass(shape: Shape) -> float:
    """Means and variances."""
    is_dense = shape.density is None
    readings = (0.7 if is_dense else 3) if shape.is_compiled else (1.5 if is_dense else 6)
    return shape.readings(readings)


def _cross_products(shape: Shape, size: int, length: int) -> float:
    """All products between `size` vectors of this length."""
    if shape.density is None:
        seconds = shape.arithmetic(length * size * (size + 48))
        if shape.is_compiled and size <= MAX_KERNEL_WIDTH:
            is_int16 = shape.itemsize == 4 and length >= MIN_INT16_TERMS
            seconds /= _KERNEL_SPEEDUP * (1.8 if is_int16 else 1)
        return shape.reading / 2 + seconds + 8e-9 * size**2
    work = length * size**2 * min(1.0, SPARSE_PRODUCT_COST * shape.density**2)
    return shape.readings(6) + shape._replace(itemsize=8).arithmetic(work) + 2e-8 * size**2


def covariance(shape: Shape, count: int) -> float:
    """The whole covariance solver."""
    size = shape.columns
    return _cross_products(shape, size, shape.rows) + leading_pairs(size, count)


def gram(shape: Shape, count: int) -> float:
    """The whole Gram solver."""
    size = shape.rows
    components = krylov_pass(shape, count // 2) + 6e-11 * count**2 * shape.columns
    products = _cross_products(shape, size, shape.columns)
    return 2e-4 + summary_pass(shape) + products + leading_pairs(size, count) + components


def leading_pairs(size: int, count: int) -> float:
    """The cheaper of LAPACK and iteration, on a symmetric matrix in memory."""
    direct = eigensolver(size, count)
    if direct <= 8 * _SECONDS_PER_STEP:  # The least that the other can come to.
        return direct
    return min(direct, 2 * iteration(symmetric(size), count)[0])


def symmetric(size: int) -> Shape:
    """Multiplying by a symmetric matrix is half of a pass over data of its size, on one core."""
    return Shape(size, size, is_symmetric=True)


def krylov_pass(shape: Shape, block: int) -> float:
    """Multiplying a block of vectors by the data and then by its transpose."""
    vectors = -(-block * shape.itemsize // _VECTOR_BYTES)
    if shape.is_compiled and shape.density is not None:
        vectors = 1 << (vectors - 1).bit_length()
        products = shape.entries * _KERNEL_SECONDS_PER_SPARSE_VECTOR * vectors
        return math.hypot(shape.reading, products) + 2e-9 * shape.rows * block
    if shape.is_compiled:
        products = 2 * shape.entries * (vectors * _VECTOR_BYTES / shape.itemsize + block)
        return math.hypot(0.6 * shape.reading, shape.arithmetic(products) / _KERNEL_SPEEDUP)
    if shape.density is None:
        return (0.8 if shape.is_symmetric else 1.5) * shape.reading + shape.arithmetic(
            4 * shape.entries * block
        )
    width = block * shape.itemsize
    # Adding into one short row of the result is bound by latency, not by the row's length.
    per_entry = _SPARSE_SECONDS_PER_BYTE * (max(width, 100) + width + 16)
    return shape.reading / 2 + shape.entries * per_entry + 1e-9 * shape.rows * block


def krylov_step(shape: Shape, count: int, block: int) -> float:
    """A pass, and keeping the basis orthogonal."""
    basis = count + 6 * block
    # Dense blocks are short, so their results are added up many times over.
    per_block = 3e-8 if shape.density is None and not shape.is_compiled else 1e-8
    upkeep = (
        (3e-10 + 7e-11 * block) * basis + per_block * block
    ) * shape.columns + _SECONDS_PER_STEP
    seconds = krylov_pass(shape, block)
    return upkeep + seconds + (0 if shape.is_symmetric else min(seconds, _SECONDS_TO_START_THREADS))


def passes_in_noise(count: int, block: int) -> float:
    """About how many passes it takes to pick components out of a flat spectrum."""
    return 30 + 5 * count / block


@lru_cache
def iteration(shape: Shape, count: int) -> tuple[float, int]:
    """The time for block Krylov on a decaying spectrum, and the block size that gives it."""

    def seconds(block: int) -> float:
        passes = (5 if shape.itemsize == 8 else 4) + 2.9 * count / block
        basis = int(passes * block)
        return passes * krylov_step(shape, count, block) + 3 * eigensolver(basis, basis)

    return min((seconds(block), block) for block in _BLOCK_SIZES)
