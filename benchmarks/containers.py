"""The recipes for single cells and for climate fields, beside scanpy and xeofs."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

import eigenaxis as ea
from benchmarks import timing
from benchmarks.data import dense, relative_error, single_cell, true_variances
from benchmarks.page import RESULT_HEADER, milliseconds, publish, result_cells, table
from benchmarks.processes import COMMAND, measured
from benchmarks.timing import Contest
from eigenaxis.scanpy import pca

_TOLERANCE = 1e-4
_VARIABLE_GENES = 2000
_BACKED = """
import sys, anndata
from eigenaxis.scanpy import pca
pca(anndata.read_h5ad(sys.argv[1], backed="r"))
"""


def make_cells(rng, cells, genes):
    """Log counts, with 2,000 of the genes marked as highly variable."""
    import anndata

    is_variable = rng.permutation(genes) < _VARIABLE_GENES
    return anndata.AnnData(single_cell(rng, cells, genes), var={"highly_variable": is_variable})


def cells_contest(data):
    """From the AnnData to its `obsm`, `varm` and `uns`."""
    import scanpy

    def variances(function):
        function(data)
        return data.uns["pca"]["variance"]

    truth = true_variances(data.X[:, data.var["highly_variable"].to_numpy()], 50)
    label = f"{data.n_obs:,} cells × {data.n_vars:,} genes, {_VARIABLE_GENES:,} variable, k=50"
    peers = {"scanpy": lambda: variances(scanpy.pp.pca)}
    return Contest(label, lambda: variances(pca), peers, relative_error(truth), _TOLERANCE)


def make_field(rng, months, degrees):
    """Monthly float32 values over the globe, three tenths of which is land."""
    import xarray

    lat, lon = np.arange(degrees / 2 - 90, 90, degrees), np.arange(0, 360, degrees)
    values = dense(rng, months, len(lat) * len(lon), np.float32).reshape(months, len(lat), -1)
    height = ndimage.gaussian_filter(rng.standard_normal(values.shape[1:]), 8 / degrees)
    values[:, height > np.quantile(height, 0.7)] = np.nan
    time = pd.date_range("1970", periods=months, freq="MS")
    return xarray.DataArray(values, {"time": time, "lat": lat, "lon": lon}, name="sst")


def field_contest(field, count=10):
    """From the DataArray to maps of the components, and scores in time."""
    import xeofs

    def ours():
        model = ea.fit(field, count, ddof=1, column_weights="latitude")
        model.to_xarray(), model.transform(field)
        return model.variances

    def peer():
        model = xeofs.single.EOF(n_modes=count, use_coslat=True).fit(field, "time")
        model.components(), model.scores()
        return model.explained_variance()

    weighted = (field * np.sqrt(np.cos(np.radians(field.lat)))).to_numpy().reshape(len(field), -1)
    truth = true_variances(weighted[:, ~np.isnan(weighted[0])], count)
    label = "{:,} months × {} × {} float32, with land, k={}".format(*field.shape, count)
    return Contest(label, ours, {"xeofs": peer}, relative_error(truth), _TOLERANCE)


def write_repeated(path, data, cells):
    """An .h5ad of the variable genes, with the cells repeated. It is never whole in memory."""
    import anndata
    import h5py

    block = data.X[:, data.var["highly_variable"].to_numpy()]
    obs = pd.DataFrame(index=[f"AAACCTGAGCGATATA-{number}" for number in range(cells)])
    anndata.AnnData(obs=obs, var=data.var[data.var["highly_variable"]]).write_h5ad(path)
    with h5py.File(path, "a") as file:
        block.indptr = block.indptr.astype(np.int64)
        anndata.io.write_elem(file, "X", block)
        for _ in range(cells // block.shape[0] - 1):
            anndata.io.sparse_dataset(file["X"]).append(block)


def file_usages(data, cells):
    """Label, seconds and peak megabytes of whole processes."""
    with tempfile.TemporaryDirectory() as folder:
        write_repeated(path := Path(folder, "cells.h5ad"), data, cells)
        size = f"{cells:,} cells × {_VARIABLE_GENES:,} genes, {path.stat().st_size / 1e9:.1f} GB"
        for label, command in {
            "`eigenaxis fit -k 50`": [COMMAND, "fit", path, "-k", 50],
            "`pca` of the backed AnnData, with its scores": [sys.executable, "-c", _BACKED, path],
        }.items():
            if (usage := measured(*command)).status:
                raise AssertionError(usage.output)
            yield size, label, milliseconds(usage.seconds), f"{usage.megabytes:.0f}"


def containers(rng):
    """The part of the benchmark."""
    data = make_cells(rng, 50_000, 12_000)
    contests = cells_contest(data), field_contest(make_field(rng, 720, 1))
    rows = [result_cells(timing.run(contest, rounds=3)) for contest in contests]
    usages = table([".h5ad file", "job", "ms", "MB peak"], file_usages(data, 1_000_000))
    publish("containers", f"{table(RESULT_HEADER, rows)}\n\n{usages}")
