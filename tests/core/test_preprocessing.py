"""Each preprocessing option, through each solver and source, against plain NumPy."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from gpus import fetch, to_double
from numpy.testing import assert_allclose
from plain_pca import CASES, plain_pca

import eigenaxis as ea

SOLVERS = ["covariance", "gram", "krylov"]


def as_file(rows, folder, _):
    pd.DataFrame(rows).add_prefix("c").to_parquet(folder / "rows.parquet", row_group_size=40)
    return folder / "rows.parquet"


def as_stream(rows, _, monkeypatch):
    """Not kept in memory, as so small a stream otherwise is, and not joined into one batch."""
    monkeypatch.setattr("eigenaxis.sources.streams.StreamSource.for_fitting", lambda self: self)
    monkeypatch.setattr("eigenaxis.sources.streams._joining_small", iter)
    monkeypatch.setattr("eigenaxis.sources.sample.is_small", lambda _: False)
    return lambda: iter(np.split(rows, [1, 30, 33]))


SOURCES = {
    "dense": lambda rows, *_: np.asfortranarray(rows),
    "masked": lambda rows, *_: np.ma.masked_invalid(rows),
    "frame": lambda rows, *_: pd.DataFrame(rows).astype({0: "Float64"}),
    "sparse": lambda rows, *_: scipy.sparse.csr_array(rows),
    "device": lambda rows, _, monkeypatch: to_double(rows, monkeypatch),
    "dask": lambda rows, *_: da.from_array(rows, chunks=(50, 8)),
    "stream": as_stream,
    "file": as_file,
}


def check_fit(model, expected, rtol=1e-8):
    assert_allclose(model.variances, expected.variances, rtol)
    assert_allclose(model.total_variance, expected.total, rtol)
    assert_allclose(model.n_rows, expected.weights.sum())
    assert_allclose(model.components, expected.components, atol=rtol**0.5 / 10)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("case", CASES)
def test_every_option_on_every_source_and_solver(case, source, tmp_path, monkeypatch):
    rows, options = CASES[case]
    data, expected = SOURCES[source](rows, tmp_path, monkeypatch), plain_pca(rows, 3, **options)
    for solver in SOLVERS:
        check_fit(model := ea.fit(data, 3, solver=solver, **options), expected)
    assert_allclose(fetch(model.transform(data)), expected.scores, atol=1e-6)
    assert_allclose(fetch(model.reconstruction_error(data)), expected.errors, 1e-6)
    assert_allclose(fetch(model.reconstruct(data)), expected.rebuilt, atol=1e-6)
    assert_allclose(model.inverse_transform(expected.scores), expected.from_scores, atol=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_every_option_on_rows_that_are_read_once(case, monkeypatch):
    rows, options = CASES[case]
    model = ea.fit(as_stream(rows, None, monkeypatch)(), 3, **options)
    check_fit(model, plain_pca(rows, 3, **options))
