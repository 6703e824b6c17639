"""The headline workloads, each with the floor that it must pass and the target that it aims at."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks import contests
from benchmarks.data import dense, term_counts


class Workload(NamedTuple):
    name: str
    floor: float
    target: float
    make: Callable
    """Takes a random generator and gives a `Contest`."""


def _table(rng, rows, columns, dtype=np.float64, **options):
    """The rows vary from run to run, so that nothing can be tuned to one shape."""
    return dense(rng, round(rows * rng.uniform(0.97, 1.03)), columns, dtype, **options)


def _fit(rows, columns, count, dtype=np.float64, standardize=False, spectrum="decaying"):
    return lambda rng: contests.fit(
        _table(rng, rows, columns, dtype, spectrum=spectrum), count, standardize
    )


def _sparse(rng):
    counts = term_counts(rng, 50_000, 5_000, 11_000_000)
    return contests.fit(counts, 50, prefix=f"fit sparse, {counts.nnz / 1e6:.0f}M entries, ")


SINGLE = np.float32
WORKLOADS = [
    Workload("tiny", 1.7, 2, _fit(150, 4, None)),
    Workload("narrow", 2.02, 2.5, _fit(5_000_000, 10, 3)),
    Workload("tall", 2.03, 2.5, _fit(1_000_000, 50, 10)),
    Workload("standardised", 4.25, 5, _fit(1_000_000, 50, 10, standardize=True)),
    Workload("128", 1.53, 2, _fit(500_000, 128, 32, SINGLE)),
    Workload("384", 1.13, 1.5, _fit(200_000, 384, 64, SINGLE)),
    Workload("784", 1.0, 1.5, _fit(70_000, 784, 50, SINGLE)),
    Workload("few-axes", 2.55, 3, _fit(70_000, 784, 2)),
    Workload("large", 2.41, 3, _fit(20_000, 3_000, 50, SINGLE)),
    Workload("square", 2.2, 3, _fit(5_000, 5_000, 20)),
    Workload("wide", 3.04, 4, _fit(500, 50_000, 10)),
    Workload("sparse", 3.35, 4, _sparse),
    Workload("batches", 12.75, 15, lambda r: contests.batches(_table(r, 200_000, 100), 10, 5_000)),
    Workload(
        "transform", 1.7, 2, lambda r: contests.transform(_table(r, 500_000, 128, SINGLE), 32)
    ),
    Workload("one-row", 4.25, 5, lambda r: contests.transform(_table(r, 5_000, 128), 32, rows=1)),
    Workload("mahalanobis", 6.8, 8, lambda r: contests.mahalanobis(_table(r, 200_000, 100))),
    Workload("dask", 2.55, 3, lambda r: contests.dask_fit(_table(r, 1_000_000, 50), 10, 100_000)),
]
