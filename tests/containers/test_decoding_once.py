"""Krylov decodes a stored matrix once, and makes its other passes over a temporary copy."""

import shutil

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import eigenaxis as ea
from eigenaxis.files import slices
from eigenaxis.files.formats import parquet
from eigenaxis.files.spill import Spill
from eigenaxis.sources import spilled, streams

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(RNG.gamma(1, 1, (900, 4)) @ RNG.gamma(0.5, 1, (4, 40))).astype(float)
GAPPED = np.where(RNG.random(COUNTS.shape) < 0.005, np.nan, COUNTS)
WEIGHTS = np.arange(900) % 3


class Stored:
    """It counts the rows that are read from it."""

    def __init__(self, values):
        self.values, self.shape, self.dtype, self.n_read = values, values.shape, values.dtype, 0

    def __getitem__(self, rows):
        self.n_read += len(self.values[rows])
        return self.values[rows]


@pytest.fixture(autouse=True)
def _many_batches(monkeypatch):
    monkeypatch.setattr(slices, "_WIDE_BATCH_BYTES", 20_000)
    monkeypatch.setattr(spilled, "_PART_VALUES", 7_000)
    for name in ("_ALWAYS_KEPT_CELLS", "_MAX_KEPT_CELLS_IF_REREADABLE", "_MAX_JOINED_BATCHES"):
        monkeypatch.setattr(streams, name, 0)


@pytest.mark.parametrize(
    ("values", "options", "readings"),
    [
        (COUNTS, {}, 1),
        (COUNTS + 1e9, {"standardize": True, "weights": WEIGHTS}, 1),
        (COUNTS.astype(np.uint8), {"columns": [9, 2, 30, 4, 7, 11]}, 1),
        (COUNTS + 1, {"row_total": 100, "log1p": True, "top_columns": 20}, 2),
        (GAPPED, {"missing": "drop", "weights": WEIGHTS, "ddof": 1}, 1),
        (GAPPED, {"missing": "mean"}, 1),
    ],
)
def test_the_copy_gives_what_the_values_give(values, options, readings):
    model = ea.fit(stored := Stored(values), 3, solver="krylov", **options)
    expected = ea.fit(values, 3, solver="covariance", **options)
    assert model.info.passes > readings
    assert stored.n_read == readings * len(values)
    assert_allclose(model.variances, expected.variances, rtol=1e-8)
    assert_allclose(model.components, expected.components, atol=1e-5)
    assert (model.n_rows, model.rows_dropped) == (expected.n_rows, expected.rows_dropped)


def test_a_bad_cell_is_found_at_its_own_row_among_dropped_ones():
    values = GAPPED.copy()
    values[801], values[801, 5] = 1, np.inf
    with pytest.raises(ea.EigenaxisError, match="801"):
        ea.fit(Stored(values), 3, solver="krylov", missing="drop")


def test_no_row_left_is_an_error():
    values = np.where(np.arange(900)[:, None] % 40 == np.arange(40), np.nan, COUNTS)
    with pytest.raises(ea.EigenaxisError, match="rows"):
        ea.fit(Stored(values), 3, solver="krylov", missing="drop")


def test_without_room_the_matrix_is_read_again(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=COUNTS.nbytes))
    model = ea.fit(stored := Stored(COUNTS), 3, solver="krylov")
    assert 0 < stored.n_read / len(COUNTS) - model.info.passes < 0.5
    assert_allclose(model.variances, ea.fit(COUNTS, 3).variances)


def test_one_pass_makes_no_copy(monkeypatch):
    monkeypatch.setattr(spilled, "Spill", None)
    assert ea.fit(Stored(COUNTS), 3).info.passes == 1


def test_parquet_of_mixed_types_is_decoded_once(tmp_path, monkeypatch):
    frame = pl.DataFrame(COUNTS, orient="row").with_columns(pl.nth(0, 1).cast(pl.Int32))
    frame.write_parquet(path := tmp_path / "a.parquet")
    ended, batches = [], parquet.batches

    def counting(*arguments):
        yield from batches(*arguments)
        ended.append(1)

    monkeypatch.setattr(parquet, "batches", counting)
    table = ea.read(path)
    ended.clear()  # Opening a short table looks through it.
    model = ea.fit(table, 3, solver="krylov")
    assert len(ended) == 1 < model.info.passes
    assert_allclose(model.variances, ea.fit(COUNTS, 3).variances)


def test_a_compressed_sparse_h5ad_gives_what_its_values_give(tmp_path):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(sparse.csr_matrix(COUNTS))
    data.write_h5ad(path := tmp_path / "a.h5ad", compression="gzip")
    assert_allclose(ea.fit(path, 3, solver="krylov").variances, ea.fit(COUNTS, 3).variances)


def test_a_spill_returns_each_array_as_it_was():
    arrays = [COUNTS, COUNTS.T, COUNTS[::3, ::2], COUNTS[:0], np.arange(7, dtype=np.uint8)]
    spill = Spill()
    for array in arrays:
        spill.append((array, array[:0]))
    for (found, _), array in zip(spill, arrays, strict=True):
        assert_array_equal(found, array, strict=True)
        assert found.flags.aligned
