"""Rows on a GPU give the host's answers, and stay where they are."""

import numpy as np
import pytest
from gpus import TO_GPU, GpuArray, fetch, to_double
from numpy.testing import assert_allclose

import eigenaxis as ea
from eigenaxis.options import FitOptions
from eigenaxis.solvers import costs
from eigenaxis.solvers.choice import choose_by_cost

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(20 * RNG.lognormal(0, 0.4, (3000, 3)) @ RNG.random((3, 40))).astype(float)
HOLED = np.where(RNG.random(COUNTS.shape) < 0.002, np.nan, COUNTS)
WEIGHTS = RNG.integers(0, 3, len(COUNTS)).astype(float)
MODEL, MOMENTS = ea.fit(COUNTS, 3), ea.moments(COUNTS)

# Each takes a function that puts an array where the rows are.
JOBS = {
    "fit": lambda put: ea.fit(put(COUNTS), 3, standardize=True).components,
    "weights": lambda put: ea.fit(put(COUNTS), 3, weights=put(WEIGHTS)).variances,
    "log1p": lambda put: ea.fit(put(COUNTS), 3, log1p=True).transform(put(COUNTS)),
    "drop": lambda put: ea.fit(put(HOLED), 3, missing="drop").variances,
    "impute": lambda put: ea.fit(put(HOLED), 3, missing="impute").variances,
    "batches": lambda put: ea.fit(map(put, np.split(COUNTS, 3)), 3).variances,
    "columns": lambda put: ea.fit(put(COUNTS), 2, columns=[4, 1, 9]).variances,
    "transform": lambda put: MODEL.transform(put(COUNTS), whiten=True),
    "one row": lambda put: MODEL.transform(put(COUNTS[0])),
    "inverse": lambda put: MODEL.inverse_transform(put(COUNTS[:, :3])),
    "reconstruct": lambda put: MODEL.reconstruct(put(COUNTS)),
    "errors": lambda put: MODEL.reconstruction_error(put(COUNTS)),
    "host out": lambda put: MODEL.transform(put(COUNTS), out=np.empty((3000, 3))),
    "device out": lambda put: MODEL.transform(COUNTS, out=put(np.empty((3000, 3)))),
    "Mahalanobis": lambda put: MOMENTS.mahalanobis(put(COUNTS)),
    "outliers": lambda put: ea.outliers(MODEL, put(COUNTS)).spe,
    "interpret": lambda put: ea.interpret(MODEL, put(COUNTS)).row_cos2,
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("gpu", TO_GPU)
def test_same_as_on_the_host(gpu, job, monkeypatch):
    found = JOBS[job](lambda array: TO_GPU[gpu](array, monkeypatch))
    assert_allclose(fetch(found), JOBS[job](np.asarray), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("job", JOBS)
def test_rows_are_not_copied_to_the_host(job, monkeypatch):
    monkeypatch.setattr(GpuArray, "cells_fetched", 0)
    JOBS[job](lambda array: to_double(array, monkeypatch))
    # Imputing takes many rounds, so it makes one copy and works on that.
    assert GpuArray.cells_fetched <= COUNTS.size * (1 if job == "impute" else 0.4)


@pytest.mark.parametrize("gpu", TO_GPU)
def test_a_result_on_the_gpu_is_not_held_to_the_hosts_memory(gpu, monkeypatch):
    rows = TO_GPU[gpu](COUNTS, monkeypatch)
    monkeypatch.setattr("eigenaxis.sources.arrays.fits_in_memory", lambda _: False)
    assert type(MODEL.reconstruct(rows)) is type(rows)


def test_dask_declares_the_chunks_that_it_makes(monkeypatch):
    import dask
    import dask.array as da

    parts = [to_double(part, monkeypatch) for part in np.split(COUNTS, 2)]
    graph = {("rows", at, 0): part for at, part in enumerate(parts)}
    rows = da.Array(graph, "rows", ((1500, 1500), (40,)), meta=parts[0][:0, :0])
    assert_allclose(ea.fit(rows, 3).variances, MODEL.variances)
    scores = MODEL.transform(rows)
    (chunk,) = dask.compute(scores.to_delayed()[0, 0])
    assert type(scores._meta) is type(chunk) is GpuArray
    assert_allclose(fetch(chunk), MODEL.transform(COUNTS[:1500]), atol=1e-9)


def test_wide_rows_on_a_gpu_are_not_iterated_from_the_host():
    on_host = costs.Shape(2000, 500_000, 4)
    on_gpu = on_host._replace(bytes_per_second=30 * on_host.bytes_per_second)
    target = FitOptions(10).target(np.dtype("float32"))
    solvers = [choose_by_cost(shape, target, "in place").solver for shape in (on_host, on_gpu)]
    assert [solver.name for solver in solvers] == ["krylov", "gram"]
