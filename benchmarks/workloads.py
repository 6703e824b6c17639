"""The headline workloads, each with the floor that it must pass and the target that it aims at."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks import analyses, contests, processes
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


def _tiny(rng):
    contest = contests.fit(_table(rng, 150, 4), None)
    # No Python call can match faiss's C++ here. The random workloads count it where it is right.
    contest.peers.pop("faiss", None)
    return contest


def _on_table(make, rows, columns, *arguments, dtype=np.float64):
    return lambda rng: make(_table(rng, rows, columns, dtype), *arguments)


SINGLE = np.float32
WORKLOADS = [
    Workload("fit 150 × 4", 1.7, 2, _tiny),
    Workload("fit 5M × 10", 2.02, 2.5, _fit(5_000_000, 10, 3)),
    Workload("fit 1M × 50", 2.03, 2.5, _fit(1_000_000, 50, 10)),
    Workload("fit 1M × 50, standardised", 4.25, 5, _fit(1_000_000, 50, 10, standardize=True)),
    Workload("fit 500k × 128", 1.53, 2, _fit(500_000, 128, 32, SINGLE)),
    Workload("fit 200k × 384", 1.13, 1.5, _fit(200_000, 384, 64, SINGLE)),
    Workload("fit 70k × 784, k=50", 1.0, 1.5, _fit(70_000, 784, 50, SINGLE)),
    Workload("fit 70k × 784, k=2", 2.55, 3, _fit(70_000, 784, 2)),
    Workload("fit 20k × 3,000", 2.41, 3, _fit(20_000, 3_000, 50, SINGLE)),
    Workload("fit 5,000 × 5,000", 2.2, 3, _fit(5_000, 5_000, 20)),
    Workload("fit 500 × 50k", 3.04, 4, _fit(500, 50_000, 10)),
    Workload("fit sparse 50k × 5,000", 3.35, 4, _sparse),
    Workload("fit in batches", 12.75, 15, _on_table(contests.batches, 200_000, 100, 10, 5_000)),
    Workload("fit a Dask array", 2.55, 3, _on_table(contests.dask_fit, 1_000_000, 50, 10, 100_000)),
    Workload("transform", 1.7, 2, _on_table(contests.transform, 500_000, 128, 32, dtype=SINGLE)),
    Workload("transform one row", 4.25, 5, _on_table(contests.transform, 5_000, 128, 32, 1)),
    Workload("Mahalanobis", 6.8, 8, _on_table(contests.mahalanobis, 200_000, 100)),
    Workload("command, 270 MB CSV", 1.49, 2, _on_table(processes.csv_fit, 570_000, 50, 10)),
]
ANALYSES = [
    Workload("interpret, small", 4.25, 5, _on_table(analyses.interpretation, 150, 4, 2)),
    Workload("interpret", 4.25, 5, _on_table(analyses.interpretation, 200_000, 50, 10)),
    Workload("impute", 4.25, 5, lambda rng: analyses.imputation(rng, _table(rng, 20_000, 50), 5)),
    Workload(
        "outliers", 0.283, 1 / 3, _on_table(analyses.outliers_beside_transform, 10**6, 50, 10)
    ),
]
