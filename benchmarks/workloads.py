"""The named workloads. Each takes a random generator."""

import numpy as np

from benchmarks import analyses, contests, processes
from benchmarks.data import dense, single_cell, term_counts

SINGLE = np.float32


def _about(rng, rows):
    """The rows vary from run to run, so that nothing can be tuned to one shape."""
    return round(rows * rng.uniform(0.97, 1.03))


def _table(rng, rows, columns, dtype=np.float64):
    return dense(rng, _about(rng, rows), columns, dtype)


def _fit(rows, columns, count, dtype=np.float64, standardize=False):
    return lambda rng: contests.fit(_table(rng, rows, columns, dtype), count, standardize)


def _tiny(rng):
    contest = contests.fit(_table(rng, 150, 4), None)
    # No Python call can match faiss's C++ here. The random workloads count it where it is right.
    contest.peers.pop("faiss", None)
    return contest


def _on_table(make, rows, columns, *arguments, dtype=np.float64):
    return lambda rng: make(_table(rng, rows, columns, dtype), *arguments)


FITS = [
    _tiny,
    _fit(5_000_000, 10, 3),
    _fit(1_000_000, 50, 10),
    _fit(1_000_000, 50, 10, standardize=True),
    _fit(500_000, 128, 32, SINGLE),
    _fit(200_000, 384, 64, SINGLE),
    _fit(70_000, 784, 50, SINGLE),
    _fit(70_000, 784, 2),
    _fit(20_000, 3_000, 50, SINGLE),
    _fit(5_000, 5_000, 20),
    _fit(500, 50_000, 10),
    lambda rng: contests.fit(term_counts(rng, _about(rng, 50_000), 5_000, 11e6), 50),
]
"""Each gives a `Contest`."""
LARGE_FITS = [
    lambda rng: (_table(rng, 2_000_000, 96, SINGLE), 16),
    lambda rng: (_table(rng, 1_000_000, 416, SINGLE), 64),
    lambda rng: (_table(rng, 500_000, 512, np.float16), 64),
    lambda rng: (_table(rng, 300_000, 768, SINGLE), 128),
    lambda rng: (_table(rng, 400_000, 1_536, SINGLE), 256),
    lambda rng: (_table(rng, 150_000, 1_024), 4),
    lambda rng: (_table(rng, 12_000, 9_000, SINGLE), 25),
    lambda rng: (single_cell(rng, _about(rng, 200_000), 2_000), 50),
    lambda rng: (term_counts(rng, _about(rng, 40_000), 6_000, 8e6).astype(SINGLE), 40),
]
"""Each gives the data and the number of components."""
OTHER_JOBS = [
    _on_table(contests.batches, 200_000, 100, 10, 5_000),
    _on_table(contests.dask_fit, 1_000_000, 50, 10, 100_000),
    _on_table(contests.transform, 500_000, 128, 32, dtype=SINGLE),
    _on_table(contests.transform, 5_000, 128, 32, 1),
    _on_table(contests.mahalanobis, 200_000, 100),
    _on_table(processes.csv_fit, 570_000, 50, 10),
    _on_table(processes.csv_fit, 2_000, 20_000, 10),
    _on_table(analyses.interpretation, 150, 4, 2),
    _on_table(analyses.interpretation, 200_000, 50, 10),
    lambda rng: analyses.imputation(rng, _table(rng, 20_000, 50), 5),
    _on_table(analyses.outliers, 1_000_000, 50, 10),
]
QUICK = [FITS[at] for at in (0, 2, 5, 9, 10)] + [OTHER_JOBS[at] for at in (2, 3, 5)]
