"""Threads, memory, interruption, repeatability, and the choice of solver."""

import gc
import multiprocessing
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from exact import assert_meets_contract, svd_pca
from hard_cases import with_spectrum
from numpy.testing import assert_allclose
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import eigenaxis as ea
from eigenaxis.options import FitOptions
from eigenaxis.solvers.choice import choose_by_cost
from eigenaxis.solvers.costs import Shape
from eigenaxis.solvers.lanczos import Budget, SlowConvergenceError
from eigenaxis.sources.opening import open_dataset
from eigenaxis.threads import Workers

RNG = np.random.default_rng(0)
TALL = RNG.standard_normal((60_011, 40)) * np.linspace(3, 1, 40) + 1e6


def blas_threads():
    return {lib["filepath"]: lib["num_threads"] for lib in threadpool_info()}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8])
@pytest.mark.parametrize("columns", [1, 2, 10, 33, 65, 300])
def test_blocks_of_every_width(columns, dtype, order, monkeypatch):
    monkeypatch.setattr("eigenaxis.sources.passes._CELLS_PER_THREAD", 100_000)
    rows = 700_003 // max(columns, 4)
    data = np.asarray(RNG.random((rows, columns)) * np.linspace(200, 50, columns), dtype, order)
    exact, single = svd_pca(data), dtype == np.float32
    model = ea.fit(data, min(columns, 5), solver="covariance")
    assert_meets_contract(model, exact, single, 1e-5 if single else 1e-12)
    expected = exact.centred @ model.components.T
    assert_allclose(model.transform(data), expected, atol=2e-3 if single else 1e-10)


def test_float32_sums_of_repeated_values_do_not_drift():
    """Adding the same term again and again rounds the same way each time."""
    flips = RNG.random((400_000, 1)) < 0.5
    data = np.where(flips ^ (RNG.random((400_000, 24)) < 0.1), 0.1, 0.7).astype(np.float32)
    assert_meets_contract(ea.fit(data), svd_pca(data), single=True, tolerance=1e-5)


@pytest.mark.parametrize("solver", ["covariance", "krylov"])
def test_concurrent_fits_give_the_same_bits_and_restore_blas(solver):
    expected = ea.fit(TALL, 3, solver=solver)
    before = blas_threads()
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: ea.fit(TALL, 3, solver=solver), range(8)))
    assert blas_threads() == before
    for model in models:
        assert model.components.tobytes() == expected.components.tobytes()
        assert model.variances.tobytes() == expected.variances.tobytes()


def test_a_failed_fit_restores_blas():
    before, data = blas_threads(), TALL.copy()
    data[-1, 0] = np.nan
    with pytest.raises(ea.EigenaxisError):
        ea.fit(data)
    assert blas_threads() == before


def test_the_users_thread_limit_is_obeyed():
    def kernel(_stripe):
        return [threading.get_ident()]

    with threadpool_limits(1):
        assert open_dataset(TALL).reduce_stripes(kernel, 40) == [threading.get_ident()]
    with threadpool_limits(2):
        assert len(set(open_dataset(TALL).reduce_stripes(kernel, 40))) == 2


def _fit_in_child(connection):
    connection.send((ea.fit(TALL, 3).variances, blas_threads()))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_fit_works():
    expected, before = ea.fit(TALL, 3).variances, blas_threads()
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with Workers():
        child = context.Process(target=_fit_in_child, args=(sender,))
        child.start()
    assert receiver.poll(60)
    variances, threads = receiver.recv()
    child.join()
    assert (variances == expected).all()
    assert threads == before


_ENDLESS_FIT = """
import signal, threading, numpy as np, threadpoolctl, eigenaxis as ea
from eigenaxis.sources.opening import open_dataset
signal.signal(signal.SIGINT, signal.default_int_handler)
endless = np.lib.stride_tricks.as_strided(np.arange(50.0), (10**12, 50), (0, 8))
def announce(block):
    if block.rows[0] == 0:
        print("running", flush=True)
    return block
before = threadpoolctl.threadpool_info()
try:
    ea.fit(open_dataset(endless).with_steps(announce))
except KeyboardInterrupt:
    for helper in set(threading.enumerate()) - {threading.main_thread()}:
        helper.join(10)
    print(threading.active_count(), threadpoolctl.threadpool_info() == before)
"""


def test_iterating_is_not_given_up_just_short_of_its_end():
    budget = Budget(seconds=1.0, spent=1.05)
    budget.require(0.1)
    with pytest.raises(SlowConvergenceError):
        budget.require(0.5)


def test_ctrl_c_stops_every_thread():
    command = [sys.executable, "-c", _ENDLESS_FIT]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0].splitlines()[-1] == "1 True"
        finally:
            process.kill()


def peak_megabytes(job):
    """With the collector off, so that a reference cycle holding batches shows up."""
    gc.disable()
    tracemalloc.start()
    try:
        with threadpool_limits(2):
            job()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.parametrize("kind", ["float64", "float16", "Fortran", "pandas", "Polars", "batches"])
def test_the_input_is_never_copied(kind):
    data = np.tile(TALL - 1e6, (8, 1))
    source = {
        "float64": lambda: data,
        "float16": lambda: data.astype(np.float16),
        "Fortran": lambda: np.asfortranarray(data),
        "pandas": lambda: pd.DataFrame({at: data[:, at].copy() for at in range(40)}, copy=False),
        "Polars": lambda: pl.from_numpy(data),
        "batches": lambda: lambda: (pd.DataFrame(part.copy()) for part in np.array_split(data, 40)),
    }[kind]()
    assert data.nbytes > 150e6
    assert peak_megabytes(lambda: ea.fit(source, 2).reconstruction_error(source)) < 40


def test_wide_and_sparse_data_build_nothing_large():
    wide = RNG.standard_normal((103, 207_400), np.float32)
    assert peak_megabytes(lambda: ea.fit(wide, 3)) < 64
    matrix = sparse.random_array((50_000, 20_000), density=5e-4, format="csr", random_state=RNG)
    matrix = matrix @ sparse.diags_array(1 / np.arange(1, 20_001) ** 0.5)
    assert peak_megabytes(lambda: ea.fit(matrix, 3).reconstruction_error(matrix)) < 64


def test_importing_loads_little_besides_numpy():
    code = "import sys, eigenaxis; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {"scipy", "polars", "pandas", "narwhals", "sklearn", "rich", "altair", "dask", "jinja2"}
    assert not heavy.intersection(loaded)


@pytest.mark.parametrize(
    ("shape", "count", "solver"),
    [
        (Shape(1_000_000, 128, 4), 32, "covariance"),
        (Shape(70_000, 784, 4), 50, "covariance"),
        (Shape(70_000, 784), 2, "krylov"),
        (Shape(70_000, 784, bytes_per_second=0.7e9), 2, "covariance"),
        (Shape(5_000, 5_000), 20, "krylov"),
        (Shape(5_000, 3_000), None, "covariance"),
        (Shape(103, 207_400), None, "gram"),
        (Shape(500, 50_000), 10, "gram"),
        (Shape(50_000, 5_000, density=0.04), 50, "krylov"),
        (Shape(10**6, 10**6, density=1e-5), 10, "krylov"),
    ],
)
def test_the_solver_follows_from_the_shape(shape, count, solver):
    assert choose_by_cost(shape, FitOptions(count).target(), "in place").solver.name == solver


def test_krylov_is_chosen_for_a_steep_spectrum_and_left_for_a_flat_one():
    noise = RNG.standard_normal((1500, 1500))
    steep = noise * 0.01 + with_spectrum(RNG, 1500, 1500, 1 / np.arange(1, 41) ** 2) * 10
    model = ea.fit(steep, 10)
    assert (model.info.solver, model.spectrum) == ("krylov", None)
    assert_meets_contract(model, svd_pca(steep))
    flat = with_spectrum(RNG, 1500, 1500, 1 - 1e-3 * np.linspace(0, 1, 1499) ** 2)
    model = ea.fit(flat, 10)
    assert model.info.reason == "iterating converged slowly"
    assert_meets_contract(model, svd_pca(flat))


def test_krylov_never_returns_an_unconverged_answer(monkeypatch):
    monkeypatch.setattr("eigenaxis.solvers.lanczos.MAX_PASSES", 6)
    with pytest.raises(ea.EigenaxisError, match="had not converged"):
        ea.fit(RNG.standard_normal((600, 500)), 3, solver="krylov")


def test_an_axis_that_a_sample_of_rows_misses_is_found():
    data = np.zeros((20_000, 150))
    data[:, 1:] = with_spectrum(RNG, 20_000, 149, 1 / np.arange(1, 150))
    data[[1, 2], 1:] = 0
    data[[1, 2], 0] = np.array([1, -1]) * np.sqrt(0.505 * 10_000)
    assert_meets_contract(ea.fit(data, 2, solver="krylov"), svd_pca(data))


@pytest.mark.parametrize("solver", ["covariance", "gram"])
@pytest.mark.parametrize("spectrum", ["decaying", "tied", "flat"])
def test_large_matrices_in_memory(spectrum, solver):
    values = {
        "decaying": 1 / np.arange(1, 1051),
        "tied": np.r_[np.full(25, 3.0), 1 / np.arange(1, 1026)],
        "flat": np.linspace(1, 0.99, 1050),
    }[spectrum]
    data = with_spectrum(RNG, 1100, 1060, values)
    assert_allclose(ea.fit(data, 30, solver=solver).variances, values[:30], rtol=1e-12)
