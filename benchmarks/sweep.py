"""Random workloads that nothing was tuned to."""

import math

import numpy as np
import pandas as pd
import polars as pl

from benchmarks import analyses, contests, processes
from benchmarks.data import dense, term_counts

_MAX_CELLS = 4e7
# The peers' full SVD, and our reference answer, cost rows × columns × the smaller of the two.
_MAX_PRODUCTS = 3e10
_JOBS = {
    "fit": 0.55,
    "transform": 0.14,
    "reconstruct": 0.08,
    "mahalanobis": 0.08,
    "outliers": 0.06,
    "impute": 0.05,
    "command": 0.04,
}
_DENSE_ONLY_JOBS = ("mahalanobis", "outliers")
# Imputing repeats a fit dozens of times, and the peers read text slowly.
_MAX_CELLS_BY_JOB = {"impute": 2e5, "command": 5e6}
_CONTAINERS = {"C": 0.42, "Fortran": 0.16, "pandas": 0.15, "Polars": 0.12, "sparse": 0.15}


def _log_uniform(rng, low, high):
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def _pick(rng, chances):
    return rng.choice(list(chances), p=list(chances.values()))


def _shape(rng, job, container):
    while True:
        rows, columns = _log_uniform(rng, 10, 1e7), _log_uniform(rng, 2, 1e5)
        cells = rows * columns
        if container == "sparse":
            suits = min(rows, columns) >= 200 and rows <= 3e5
            suits &= job != "reconstruct" or cells <= _MAX_CELLS
        else:
            suits = cells <= _MAX_CELLS_BY_JOB.get(job, _MAX_CELLS)
            suits &= cells * min(rows, columns) <= _MAX_PRODUCTS
        suits &= job not in ("outliers", "impute") or min(rows // 8, columns // 2) >= 4
        if suits and (job != "mahalanobis" or rows >= 3 * columns):
            return rows, columns


def make(seed):
    """The same contest for the same seed."""
    rng = np.random.default_rng([2027, seed])
    job, container = _pick(rng, _JOBS), _pick(rng, _CONTAINERS)
    if job in _MAX_CELLS_BY_JOB or (job in _DENSE_ONLY_JOBS and container == "sparse"):
        container = "C"
    rows, columns = _shape(rng, job, container)
    dtype = np.dtype(_pick(rng, {"float64": 0.45, "float32": 0.4, "uint8": 0.15}))
    most = min(rows - 1, columns)
    if job in ("outliers", "impute"):
        most = min(rows // 8, columns // 2, 20)
    count = _log_uniform(rng, 1, most)
    if container == "sparse":
        entries = min(rows * columns // 20, rows * _log_uniform(rng, 5, 200), 4_000_000)
        values, count = term_counts(rng, rows, columns, entries).astype(dtype), min(count, 60)
        spectrum = "topics"
    else:
        spectrum = _pick(rng, {"decaying": 0.4, "steep": 0.3, "flat": 0.3})
        spectrum = "steep" if job == "impute" else spectrum
        values = dense(rng, rows, columns, dtype, spectrum, mean=rng.choice([0, 5]))
        count = None if job == "fit" and rng.random() < 0.2 else count
    held = _held_as(container, values)
    if job == "fit":
        standardize = container != "sparse" and rng.random() < 0.15
        contest = contests.fit(values, count, standardize, held)
    elif job == "mahalanobis":
        contest = contests.mahalanobis(values, held)
    elif job == "outliers":
        contest = analyses.outliers(values, count, held)
    elif job == "impute":
        contest = analyses.imputation(rng, values.astype(float), count)
    elif job == "command":
        contest = processes.csv_fit(values, count)
    else:
        contest = getattr(contests, job)(values, count, container=held)
    contest.label += f" ({container}, {spectrum})"
    return contest


def _held_as(container, values):
    if container == "Fortran":
        return np.asfortranarray(values)
    if container not in ("pandas", "Polars"):
        return values
    names = [f"c{at}" for at in range(values.shape[1])]
    if container == "pandas":
        return pd.DataFrame(values, columns=names)
    return pl.from_numpy(values, names, orient="row")
