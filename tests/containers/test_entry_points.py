"""Containers given to what does not open them by way of `fit`."""

from types import SimpleNamespace

import anndata
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import eigenaxis as ea
from eigenaxis.analysis.imputation import unlinked
from eigenaxis.sklearn import PCA, IncrementalPCA, TruncatedSVD

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(60, 2)) @ RNG.normal(size=(2, 7)) + 0.1 * RNG.normal(size=(60, 7))


@pytest.mark.parametrize("estimator", [PCA, IncrementalPCA, TruncatedSVD])
def test_estimators_take_anndata_and_stored_arrays(estimator, tmp_path, monkeypatch):
    cells = anndata.AnnData(sparse.csr_matrix(ROWS))
    cells.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    monkeypatch.setattr(zarr.Array, "__array__", None)  # It would load the whole array.
    for data in (cells, backed, backed.X, zarr.array(ROWS, chunks=(9, 7))):
        fitted = estimator(2).fit(data)
        assert_allclose(fitted.transform(data), estimator(2).fit_transform(ROWS), atol=1e-9)
    backed.file.close()


def test_a_group_is_refused_with_the_names_of_its_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", spectra=ROWS)
    group = zarr.group()
    group["spectra"] = ROWS
    with h5py.File(tmp_path / "a.h5", "w") as file, np.load(tmp_path / "a.npz") as archive:
        file["spectra"] = ROWS
        for data in (file, group, archive):
            with pytest.raises(ea.EigenaxisError, match=r"group of arrays.*'spectra'"):
                ea.fit(data)


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
@pytest.mark.parametrize("columns", [None, ["e", "n"]])
def test_a_column_of_vectors_is_completed_in_place(library, columns):
    holed, counts = ROWS.copy(), ROWS[:, 0] * 2
    holed[[3, 9], [4, 1]] = counts[5] = np.nan
    frame = pl.DataFrame({"n": counts, "e": holed})
    frame = {"pandas": frame.to_pandas(), "polars": frame, "arrow": frame.to_arrow()}[library]
    if library == "pandas":
        frame.index = frame.index[::-1]
    result = ea.impute(frame, 2, columns=columns)
    expected = ea.impute(holed if columns is None else np.c_[holed, counts], 2)
    assert type(result) is type(frame)
    table = pa.table(result)
    assert_allclose(table["e"].to_pylist(), expected[:, :7])
    assert_allclose(table["n"].to_numpy(), counts if columns is None else expected[:, 7])


def test_a_report_passes_over_a_column_of_objects_that_are_vectors(tmp_path):
    frame = pd.DataFrame({"name": [f"row {at}" for at in range(60)], "e": list(ROWS)})
    ea.report(ea.fit(frame, 2), frame, tmp_path / "results.xlsx")
    assert (tmp_path / "results.xlsx").stat().st_size


def test_a_big_endian_column_beside_labels():
    frame = pd.DataFrame({"a": ROWS[:, 0].astype(">f8"), "t": "x", "b": ROWS[:, 1].astype(">f8")})
    expected = ea.fit(ROWS[:, :2]).transform(ROWS[:, :2])
    assert_allclose(ea.fit(frame).transform(frame)[["PC1", "PC2"]], expected)


def test_unlinked_columns_of_a_wide_table_are_found_from_a_few(monkeypatch):
    holed = RNG.normal(size=(60, 1)) + 0.3 * RNG.normal(size=(60, 300))
    holed[:30, 100:103] = holed[30:, 150:] = np.nan
    every_pair = ea.imputer(holed, 1)
    monkeypatch.setattr(unlinked, "_MAX_COMPARED", 20)
    monkeypatch.setattr(unlinked, "_PROBES", 10)
    probed = ea.imputer(holed, 1)
    assert probed.notes[-1].code == "imputing.unlinked"
    assert_array_equal(probed.complete(holed), every_pair.complete(holed))


def test_holes_at_random_in_a_wide_table_part_no_columns():
    floats = np.where(np.random.default_rng(0).random((20, 4000)) < 0.4, np.nan, 1.0)
    assert unlinked.unlinked_groups(SimpleNamespace(floats=floats)) == ()


def test_a_tensor_column_keeps_its_type():
    holed = np.where(np.eye(60, 7), np.nan, ROWS)
    table = pa.table({"e": pa.FixedShapeTensorArray.from_numpy_ndarray(holed)})
    result = ea.impute(table, 2)
    assert result.schema == table.schema
    assert_allclose(result["e"].combine_chunks().to_numpy_ndarray(), ea.impute(holed, 2))


@pytest.mark.parametrize("name", ["Rk", "Rank", "순위"])
def test_a_rank_that_numbers_the_rows_is_a_label(name):
    frame = pd.DataFrame({name: np.arange(1, 61), "a": ROWS[:, 0], "b": ROWS[:, 1]})
    assert ea.fit(frame).columns == ("a", "b")
    assert ea.fit(frame.sort_values("a")).columns == (name, "a", "b")
