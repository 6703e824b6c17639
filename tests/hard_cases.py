"""Data that other implementations get wrong, each with what the right answer must show."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from exact import exact_pca, svd_pca


@dataclass
class Case:
    data: np.ndarray
    k: int | None = None
    standardize: bool = False
    rank: int | None = None
    """How many of the returned axes have variance, where that is not all of them."""
    constant: tuple[int, ...] = ()
    tolerance: float | None = None
    """On the variances, where the case asks for more than the general bound."""
    direct_tolerance: float | None = None
    needs_refining: bool = False

    @property
    def single(self):
        return self.data.dtype.kind == "f" and self.data.itemsize <= 4

    @cached_property
    def exact(self):
        if min(self.data.shape) <= 24:
            return exact_pca(self.data, self.standardize, self.constant)
        return svd_pca(self.data, self.standardize)


def with_spectrum(rng, rows, columns, variances):
    """Centred data whose covariance has exactly these eigenvalues."""
    scores = rng.standard_normal((rows, len(variances)))
    scores = np.linalg.qr(scores - scores.mean(axis=0))[0] * np.sqrt(rows)
    axes = np.linalg.qr(rng.standard_normal((columns, len(variances))))[0]
    return (scores * np.sqrt(variances)) @ axes.T


def _noise(rng, rows=120, columns=6):
    return with_spectrum(rng, rows, columns, np.linspace(9, 1, min(columns, rows - 1)))


def _offset(size, dtype, shape=(120, 6)):
    tolerance = 1e-12 if dtype == np.float64 else 1e-5
    return lambda rng: Case(
        (_noise(rng, *shape) + size).astype(dtype), 4, direct_tolerance=tolerance
    )


def _integers(base, spread, dtype):
    return lambda rng: Case(
        rng.integers(0, spread, (150, 5)).astype(dtype) + dtype(base), direct_tolerance=1e-12
    )


def _graded(rng, rows=100, columns=10):
    units = rng.permutation(np.logspace(0, 9, columns))
    return Case(_noise(rng, rows, columns) * units, tolerance=1e-8, needs_refining=True)


def _few_huge_columns(rng):
    data = rng.standard_normal((12, 150))
    data[:, [3, 77]] *= [1e9, 1e5]
    return Case(data, tolerance=1e-8, needs_refining=True)


def _sum_column(rng, dtype=np.float64, units=1.0):
    parts = ((_noise(rng) + 50) * units).astype(dtype)
    return Case(np.column_stack([parts, parts.sum(axis=1)]), 7, rank=6, needs_refining=units != 1)


def _near_constants(rng):
    real = _noise(rng, 120, 3)
    mixed = np.where(rng.random(120) < 0.5, 0.3, 0.1 + 0.2)
    data = np.column_stack([np.full(120, 0.1), mixed, real[:, 0] * 1e-12, real[:, 1:]])
    return Case(data, standardize=True, rank=3, constant=(0, 1))


def _far_first_rows(rng):
    data = _noise(rng, 6000, 4) + 1e9
    data[:70] += 1e3
    return Case(data)


def _mostly_zeros(rng):
    data = rng.poisson(0.1, (400, 40)).astype(float)
    data[:, 5] = 1e9 + rng.standard_normal(400)
    data[:, 9] = 0
    return Case(data, 5, direct_tolerance=1e-12)


def _low_rank(rng, shape, dtype):
    return Case((with_spectrum(rng, *shape, [9.0, 4, 1]) + 2).astype(dtype), 6, rank=3)


_MAKERS = {
    "offset 1e6": _offset(1e6, np.float64),
    "offset 1e9": _offset(1e9, np.float64),
    "offset 1e9, wide": _offset(1e9, np.float64, (12, 200)),
    "float32 offset 1e2": _offset(1e2, np.float32),
    "float32 offset 1e6": _offset(1e6, np.float32),
    "float32 offset 1e4, large": _offset(1e4, np.float32, (700, 200)),
    "float16": _offset(10, np.float16),
    "latitude and longitude": lambda rng: Case(
        (rng.normal([37.55, 126.99], [0.004, 0.009], (300, 2))).astype(np.float32), tolerance=1e-5
    ),
    "timestamps in seconds": _integers(1_700_000_000, 1000, np.int64),
    "timestamps in nanoseconds": _integers(1_700_000_000_000_000_123, 3, np.int64),
    "uint8": _integers(0, 256, np.uint8),
    "bool": lambda rng: Case(rng.random((150, 5)) < 0.4, direct_tolerance=1e-12),
    "condition 1e8": lambda rng: Case(
        with_spectrum(rng, 100, 9, np.logspace(0, -16, 9)), tolerance=1e-7, needs_refining=True
    ),
    "condition 1e8, wide": lambda rng: Case(
        with_spectrum(rng, 10, 120, np.logspace(0, -16, 9)), tolerance=1e-7, needs_refining=True
    ),
    "condition 1e4 in large float32": lambda rng: Case(
        with_spectrum(rng, 900, 150, np.logspace(0, -8, 20)).astype(np.float32), 20
    ),
    "units from 1 to 1e9": _graded,
    "units from 1 to 1e9, wide": _few_huge_columns,
    "sum of other columns": _sum_column,
    "sum of other columns in float32": lambda rng: _sum_column(rng, np.float32),
    "counts with a fixed total": lambda rng: Case(rng.multinomial(500, [0.2] * 5, 90), rank=4),
    "near constants": _near_constants,
    "far first rows": _far_first_rows,
    "sorted and drifting": lambda rng: Case(np.sort(_noise(rng, 300), axis=0).cumsum(0) + 1e7, 3),
    "flat spectrum": lambda rng: Case(rng.standard_normal((400, 150)) + 3, 8),
    "1/j": lambda rng: Case(with_spectrum(rng, 400, 200, 1 / np.arange(1, 201)), 64),
    "1/j² in float32": lambda rng: Case(
        with_spectrum(rng, 700, 200, 1 / np.arange(1, 201) ** 2).astype(np.float32), 64
    ),
    "40 equal eigenvalues": lambda rng: Case(
        with_spectrum(rng, 500, 400, np.r_[np.full(40, 5.0), np.linspace(1, 0.1, 360)]), 42
    ),
    "ties across k": lambda rng: Case(
        with_spectrum(rng, 300, 200, np.r_[9, 5 + 1e-7 * np.arange(30), np.full(100, 0.5)]), 3
    ),
    "rank below k": lambda rng: _low_rank(rng, (300, 120), np.float64),
    "rank below k, wide float32": lambda rng: _low_rank(rng, (40, 4000), np.float32),
    "mostly zeros, one large mean": _mostly_zeros,
    "standardised, wide": lambda rng: Case(
        rng.standard_normal((15, 300)) * rng.lognormal(0, 4, 300) + 7, standardize=True, rank=14
    ),
    "variance share": lambda rng: Case(
        with_spectrum(rng, 300, 120, 1 / np.arange(1, 121)), 0.75, rank=31
    ),
    "values near 1e100": lambda rng: Case(_noise(rng) * 1e100, direct_tolerance=1e-12),
    "values near 1e-100": lambda rng: Case(_noise(rng) * 1e-100, direct_tolerance=1e-12),
    "float32 near 1e30": lambda rng: Case((_noise(rng, 700, 200) * 1e30).astype(np.float32), 3),
    "float32 near 1e-30": lambda rng: Case((_noise(rng, 700, 200) * 1e-30).astype(np.float32), 3),
}
NAMES = list(_MAKERS)


@cache
def case(name):
    made = _MAKERS[name](np.random.default_rng(NAMES.index(name)))
    made.data.setflags(write=False)
    return made
