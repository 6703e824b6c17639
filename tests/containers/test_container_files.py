""".h5ad and NetCDF files by their paths, in the library and in the command."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from test_anndata import GENES, LAYOUTS, VALUES, make_cells
from test_fields import EXPECTED, FIELD, SEA

import eigenaxis as ea
from eigenaxis.cli import run
from eigenaxis.files import field as field_module
from eigenaxis.files import slices


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(slices, "_BATCH_ENTRIES", 1000)
    monkeypatch.setattr(slices, "_WIDE_BATCH_BYTES", 3000)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_h5ad_is_a_table_with_obs_as_labels(layout):
    (cells := make_cells(layout)).write_h5ad("cells.h5ad", compression="gzip")
    assert ea.read("cells.h5ad").labels == ("obs_names", "kind", "copies")
    model = ea.fit("cells.h5ad", 2)
    assert model.columns == tuple(GENES)
    assert_allclose(model.components, ea.fit(VALUES, 2).components, atol=1e-5)
    scores = model.transform("cells.h5ad")
    assert scores["kind"].to_list() == list(cells.obs["kind"])
    assert_allclose(scores["PC1", "PC2"], model.transform(VALUES), atol=1e-4)
    options = {"columns": GENES[:-4:-1], "weights": "copies"}
    counts = ea.fit(ea.read("cells.h5ad", layer="counts"), 2, log1p=True, **options)
    assert_allclose(counts.components, ea.fit(cells, 2, **options).components, atol=1e-5)
    cells.write_h5ad("cells.h5ad")  # Nothing has kept it open.


def test_the_command_fits_scores_and_inspects_an_h5ad(capsys):
    (cells := make_cells()).write_h5ad("cells.h5ad")
    assert run(["fit", "cells.h5ad", "-k", "2", "--scores", "a.csv", "--save", "m.eax"]) == 0
    assert run(["transform", "m.eax", "cells.h5ad", "-o", "b.csv"]) == 0
    for scores in map(pl.read_csv, ["a.csv", "b.csv"]):
        assert scores["obs_names"].to_list() == list(cells.obs_names)
        assert_allclose(scores["PC1", "PC2"], ea.fit(VALUES, 2).transform(VALUES), atol=1e-4)
    capsys.readouterr()
    assert run(["inspect", "cells.h5ad", "--json"]) == 0
    assert_allclose(json.loads(capsys.readouterr().out)["mean"], VALUES.mean(axis=0), rtol=1e-5)
    assert run(["fit", "cells.h5ad", "--layer", "raw"]) != 0
    assert "no layer 'raw'" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize("is_large", [False, True])
def test_a_netcdf_file_gives_a_model_with_its_grid(kind, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(field_module, "MAX_LOADED_BYTES", 0)
    FIELD.to_netcdf("sst.nc", format=kind, encoding={"sst": {"_FillValue": -999.0}})
    FIELD.sortby("lat").to_netcdf("flipped.nc", format=kind)
    model = ea.fit("sst.nc", 3)
    assert_allclose(model.transform(FIELD.sortby("lat")), EXPECTED.transform(SEA), atol=1e-9)
    scores = model.transform("flipped.nc")
    assert np.array_equal(scores["time"], FIELD.time)
    assert_allclose(scores["PC1", "PC2", "PC3"], EXPECTED.transform(SEA), atol=1e-9)


def test_the_command_asks_which_field_and_joins_files_in_time(capsys):
    both = FIELD.to_dataset().assign(wind=FIELD * 2).drop_vars("season")
    both["time"] = ("time", np.arange(30.0), {"units": "months since 1960-01-01"})
    both.isel(time=slice(20)).to_netcdf("a.nc")
    both.isel(time=slice(20, None)).sortby("lat").to_netcdf("b.nc")
    assert run(["fit", "a.nc"]) != 0
    assert "--variable" in capsys.readouterr().err
    assert run(["fit", "a.nc", "b.nc", "--variable", "sst", "-k", "3", "--json"]) == 0
    assert_allclose(json.loads(capsys.readouterr().out)["variances"], EXPECTED.variances)


@pytest.mark.parametrize("name", ["cut.h5ad", "cut.nc", "classic.nc"])
def test_a_file_that_is_cut_short_is_named(name, tmp_path):
    if name.endswith("h5ad"):
        make_cells().write_h5ad(name)
    else:
        FIELD.to_netcdf(name, format="NETCDF3_CLASSIC" if "classic" in name else "NETCDF4")
    path = tmp_path / name
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ea.EigenaxisError, match=f"{name} cannot be read"):
        ea.fit(name)
