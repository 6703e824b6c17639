"""Zarr stores by their paths, and files that are left free to be written."""

import gc

import anndata
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose
from scipy import sparse

import eigenaxis as ea
from eigenaxis.cli import run

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROWS = np.random.default_rng(0).normal(size=(40, 12)).cumsum(axis=1)


def write(kind, path):
    if kind == "field":
        coords = {"time": np.arange(40), "lat": [0.0, 10, 20], "lon": np.arange(4.0)}
        xr.DataArray(ROWS.reshape(40, 3, 4), coords, name="sst").to_zarr(path)
    elif kind in ("dense", "sparse"):
        anndata.AnnData(ROWS if kind == "dense" else sparse.csr_matrix(ROWS)).write_zarr(path)
    else:
        zarr.create_array(path, data=ROWS, chunks=(7, 5), zarr_format=kind)


@pytest.mark.parametrize("kind", ["field", "dense", "sparse", 2, 3])
def test_a_store_is_read_by_its_path(kind, tmp_path):
    write(kind, path := str(tmp_path / "data.zarr"))
    model, expected = ea.fit(path, 3), ea.fit(ROWS, 3)
    assert_allclose(model.transform(path)[:, -3:], expected.transform(ROWS), atol=1e-10)
    assert run(["fit", path, "-k", "3", "--save", str(tmp_path / "model.eax")]) == 0
    assert_allclose(ea.load(tmp_path / "model.eax").variances, expected.variances)
    assert run(["inspect", path]) == 0
    assert_allclose(ea.fit(path, columns=[5, 1]).variances, ea.fit(ROWS[:, [5, 1]]).variances)


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "zarr.json").write_text("{")
    with pytest.raises(ea.EigenaxisError, match="cannot be read as a Zarr store"):
        ea.fit(tmp_path)


def test_a_refused_fit_leaves_the_file_closed(tmp_path):
    (cells := anndata.AnnData(ROWS)).write_h5ad(path := tmp_path / "cells.h5ad")
    gc.disable()
    try:
        ea.fit(path, 2).transform_batches(path)
        assert run(["fit", str(path), "--column-weights", "latitude"]) != 0
        cells.write_h5ad(path)
    finally:
        gc.enable()
