"""AnnData in memory, backed and on Dask, and `eigenaxis.scanpy.pca` beside scanpy's own."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import eigenaxis as ea
from eigenaxis.files import slices
from eigenaxis.scanpy import pca

anndata = pytest.importorskip("anndata")

LAYOUTS = {"dense": np.array, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}
GENES = [f"gene{number}" for number in range(40)]
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def make_cells(layout="csr"):
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=300)
    counts = rng.poisson(rng.gamma(0.5, 2, (3, 40))[kinds]).astype(np.float32)
    obs = pd.DataFrame(
        {"kind": pd.Categorical(np.array(["B", "T", "NK"])[kinds]), "copies": kinds + 1},
        [f"cell{number}" for number in range(300)],
    )
    var = pd.DataFrame({"highly_variable": np.arange(40) % 3 > 0}, GENES)
    layers = {"counts": LAYOUTS[layout](counts)}
    return anndata.AnnData(LAYOUTS[layout](np.log1p(counts)), obs, var, layers=layers)


VALUES = make_cells("dense").X


@pytest.fixture(params=["memory", "backed", "dask"])
def place(request):
    return request.param


@pytest.fixture(params=LAYOUTS)
def cells(request, place, tmp_path, monkeypatch):
    monkeypatch.setattr(slices, "_BATCH_ENTRIES", 1000)
    monkeypatch.setattr(slices, "_WIDE_BATCH_BYTES", 10_000)
    data = make_cells(request.param)
    if place == "backed":
        data.write_h5ad(tmp_path / "cells.h5ad")
        data = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    elif place == "dask":
        chunks = (300, 15) if request.param == "csc" else (110, 40)
        data.X = pytest.importorskip("dask.array").from_array(data.X, chunks, asarray=False)
    yield data
    data.file.close()


def test_every_form_gives_the_model_of_its_values(cells):
    model, expected = ea.fit(cells, 3), ea.fit(VALUES, 3)
    assert model.columns == tuple(GENES)
    assert_allclose(model.components, expected.components, atol=1e-5)
    assert_allclose(np.asarray(model.transform(cells)), expected.transform(VALUES), atol=1e-4)


def test_genes_are_picked_in_any_order_and_obs_gives_weights(cells):
    order = [31, 2, 17, 5, 39]
    model = ea.fit(cells, 2, columns=[GENES[at] for at in order], weights="copies")
    expected = ea.fit(VALUES[:, order], 2, weights=cells.obs["copies"].to_numpy())
    assert_allclose(model.components, expected.components, atol=1e-5)
    scores = np.asarray(model.transform(cells))
    assert_allclose(scores, expected.transform(VALUES[:, order]), atol=1e-4)


def test_a_mask_keeps_the_names_and_new_cells_are_matched_by_them():
    cells = make_cells()
    model = ea.fit(cells, 2, columns=cells.var["highly_variable"])
    assert model.columns == tuple(cells.var_names[cells.var["highly_variable"]])
    assert_allclose(model.transform(cells[:, ::-1]), model.transform(cells), atol=1e-5)
    with pytest.raises(ea.EigenaxisError, match="no column 'gene1'"):
        model.transform(cells[:, 2:])
    with pytest.raises(ea.EigenaxisError, match="mask has 2 values"):
        ea.fit(cells, columns=[True, False])


def test_several_anndata_are_batches_matched_by_name():
    cells = make_cells()
    model = ea.fit([cells[:100], cells[100:, ::-1]], 2)
    assert_allclose(model.components, ea.fit(cells, 2).components, atol=1e-5)


def test_repeated_gene_names_are_numbered_so_that_the_model_can_be_saved(tmp_path):
    cells = make_cells()
    cells.var_names = ["a", "a", *GENES[2:]]
    ea.fit(cells, 2).save(tmp_path / "m.eax")
    model = ea.load(tmp_path / "m.eax")
    assert model.columns[:2] == ("a", "a_2")
    assert_allclose(model.transform(cells), model.transform(VALUES), atol=1e-5)


def test_an_error_names_the_cell_and_the_gene():
    cells = make_cells("dense")
    cells.X[7, 3] = np.nan
    with pytest.raises(ea.EigenaxisError, match=r"'gene3'.*cell7"):
        ea.fit(cells)


def test_obs_and_genes_serve_as_side_columns(cells):
    from eigenaxis.sources.opening import open_dataset

    batches = list(open_dataset(cells).batches(["kind", "gene4"]))
    kinds, values = (np.concatenate([b.columns[at].cells() for b in batches]) for at in (0, 1))
    assert_array_equal(kinds, cells.obs["kind"])
    assert_array_equal(values, VALUES[:, 4])
    assert [name for batch in batches for name in batch.index] == list(cells.obs_names)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"n_comps": 4, "layer": "counts", "key_added": "own"},
        {"n_comps": 4, "mask_var": None, "dtype": "float64"},
        {"n_comps": 4, "mask_var": np.arange(40) < 12},
        {"n_comps": 4, "use_highly_variable": False},
        {"n_comps": 4, "zero_center": False, "svd_solver": "arpack"},
    ],
    ids=lambda arguments: "-".join(arguments),
)
def test_pca_leaves_what_scanpy_leaves(arguments):
    scanpy = pytest.importorskip("scanpy")
    given = make_cells()
    ours, theirs = (run(given, copy=True, **arguments) for run in (pca, scanpy.pp.pca))
    assert not given.obsm
    for mapping in ("obsm", "varm"):
        ((key, expected),) = getattr(theirs, mapping).items()
        found = getattr(ours, mapping)[key]
        assert found.shape == expected.shape
        assert found.dtype == expected.dtype or mapping == "varm"
        assert_allclose(found[:, :4], expected[:, :4], atol=2e-3)
    ((key, expected),) = theirs.uns.items()
    np.testing.assert_equal(ours.uns[key]["params"], expected["params"])
    for name in ("variance", "variance_ratio"):
        assert_allclose(ours.uns[key][name], expected[name], rtol=1e-4)


def test_pca_streams_every_form_and_its_results_can_be_written(cells, tmp_path):
    assert pca(cells, 3) is None
    expected = pca(VALUES, 3, mask_var=cells.var["highly_variable"].to_numpy())
    assert_allclose(np.asarray(cells.obsm["X_pca"]), expected, atol=1e-4)
    kept = anndata.AnnData(obs=cells.obs, var=cells.var, varm=cells.varm, uns=cells.uns)
    kept.write_h5ad(tmp_path / "results.h5ad")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layer": "raw"}, "no layer 'raw'.*'counts'"),
        ({"mask_var": "hvg"}, "no such column"),
        ({"mask_var": np.arange(40)}, "must be Boolean"),
        ({"mask_var": None, "use_highly_variable": True}, "not both"),
    ],
)
def test_pca_names_a_bad_argument(arguments, message):
    with pytest.raises(ea.EigenaxisError, match=message):
        pca(make_cells(), **arguments)


def test_no_container_library_is_imported_for_other_data():
    code = """
import sys, eigenaxis.scanpy
eigenaxis.scanpy.pca([[5, 3], [4, 4], [1, 1], [2, 0]])
assert not {"anndata", "scanpy", "xarray", "h5py", "zarr", "dask", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_scanpy_goes_on_from_the_results(cells, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    scanpy = pytest.importorskip("scanpy")
    pca(cells, 5)
    scanpy.pp.neighbors(cells, use_rep="X_pca", method="gauss")  # UMAP's is slow to compile.
    nearest = cells.obsp["connectivities"].toarray().argmax(axis=1)
    kinds = cells.obs["kind"].to_numpy()
    assert np.mean(kinds[nearest] == kinds) > 0.9
    for draw in (scanpy.pl.pca, scanpy.pl.pca_variance_ratio, scanpy.pl.pca_loadings):
        draw(cells, show=False)
    sys.modules["matplotlib.pyplot"].close("all")
