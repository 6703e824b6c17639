"""Dask data, on the threaded scheduler and on real worker processes."""

import os
import pickle
import signal
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from exact import assert_meets_contract, svd_pca
from numpy.testing import assert_allclose
from scipy import sparse

import eigenaxis as ea

RNG = np.random.default_rng(0)
DATA = RNG.standard_normal((2000, 30)) / np.arange(1, 31) + 1e8
SOLVERS = ["covariance", "gram", "krylov"]


@pytest.mark.parametrize("solver", SOLVERS)
def test_unknown_chunk_sizes(solver):
    array = da.from_array(DATA[:400], chunks=(30, 11))
    chosen = array[array[:, 0] > 1e8 + 1]
    expected = DATA[:400][DATA[:400, 0] > 1e8 + 1]
    model = ea.fit(chosen, 4, solver=solver)
    assert_meets_contract(model, svd_pca(expected))
    assert_allclose(model.transform(chosen).compute(), model.transform(expected), atol=1e-12)


@pytest.mark.parametrize("solver", SOLVERS)
def test_sparse_chunks(solver):
    dense = RNG.poisson(0.2, (300, 25)).astype(float)
    array = da.from_array(dense, chunks=(70, 10)).map_blocks(sparse.csr_array)
    model = ea.fit(array, 3, standardize=True, solver=solver)
    assert_meets_contract(model, svd_pca(dense, standardize=True))
    assert_allclose(model.transform(array).compute(), model.transform(dense), atol=1e-12)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("wrap", [np.array, lambda weights: da.from_array(weights, chunks=77)])
def test_weights(wrap, solver):
    weights = RNG.integers(0, 3, 300)
    model = ea.fit(da.from_array(DATA[:300], chunks=90), 3, weights=wrap(weights), solver=solver)
    assert_meets_contract(model, svd_pca(DATA[:300].repeat(weights, axis=0)))


def test_frames_keep_labels_and_index():
    frame = pd.DataFrame(DATA[:, :3], columns=list("abc")).assign(name="x", w=RNG.random(2000))
    frame.loc[5, "b"] = np.nan
    lazy = dd.from_pandas(frame, npartitions=7)
    model, expected = (ea.fit(data, 2, weights="w", missing="drop") for data in (lazy, frame))
    assert_allclose(model.variances, expected.variances, rtol=1e-12)
    assert model.notes == expected.notes
    scores = model.transform(lazy[["c", "name", "b", "a"]])
    assert isinstance(scores, dd.DataFrame)
    pd.testing.assert_frame_equal(scores.compute(), model.transform(frame), check_dtype=False)
    assert_allclose(model.reconstruction_error(lazy).compute(), model.reconstruction_error(frame))


def test_transform_is_lazy():
    def explode(_block):
        raise RuntimeError("computed")

    model = ea.fit(DATA, 2)
    unreadable = da.from_array(DATA, chunks=500).map_blocks(explode, meta=DATA[:0])
    assert model.transform(unreadable).shape == (2000, 2)
    assert model.reconstruction_error(unreadable).shape == (2000,)
    out = model.transform(da.from_array(DATA, chunks=500), out=np.empty((2000, 2)))
    assert_allclose(out, model.transform(DATA), atol=1e-12)


def test_a_bad_cell_is_named():
    holed = DATA.copy()
    holed[1234, 7] = np.inf
    with pytest.raises(ea.EigenaxisError, match="Column 7 is inf at row 1234"):
        ea.fit(da.from_array(holed, chunks=(500, 4)))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _remote_rows(before_chunk=lambda number: None):
    """Rows that are made on the workers, and the same rows in memory."""

    def chunk(number):
        before_chunk(number)
        return make(number)

    def make(number):
        return np.random.default_rng(number).standard_normal((500, 30)) / np.arange(1, 31) + 1e8

    chunks = [da.from_delayed(dask.delayed(chunk)(n), (500, 30), float) for n in range(20)]
    return da.concatenate(chunks), np.vstack([make(number) for number in range(20)])


@pytest.mark.parametrize("solver", ["covariance", "krylov"])
def test_rows_stay_on_the_workers(client, solver):
    array, local = _remote_rows()
    received = []

    def watched(*arguments, **options):
        result = client.get(*arguments, **options)
        received.append(len(pickle.dumps(result)))
        return result

    with dask.config.set(scheduler=watched):
        model = ea.fit(array, 3, solver=solver)
    assert len(received) == model.info.passes
    assert max(received) < 2 * 30 * 30 * 8
    assert_meets_contract(model, svd_pca(local))
    assert_allclose(model.transform(array).var(axis=0).compute(), model.variances)


def test_killing_a_worker_changes_nothing(client, tmp_path):
    marker = str(tmp_path / "killed")

    def die_once(number):
        if number == 11 and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)

    undisturbed = ea.fit(_remote_rows()[0], 3)
    disturbed = ea.fit(_remote_rows(die_once)[0], 3)
    assert Path(marker).exists()
    assert disturbed.components.tobytes() == undisturbed.components.tobytes()
    assert disturbed.variances.tobytes() == undisturbed.variances.tobytes()
