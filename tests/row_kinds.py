"""Rows with planted axes, the same rows in every kind of container, and R's reference answers."""

import json

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse
from shared_data import shared_path, unavailable


def planted(n_rows, n_columns, rank, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal((n_rows, rank)) @ rng.standard_normal((rank, n_columns))
    return signal + noise * rng.standard_normal((n_rows, n_columns)) + np.arange(n_columns)


def with_holes(rows, share, seed=0):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


def names_for(rows):
    return [f"v{at}" for at in range(rows.shape[1])]


def _csv(rows, folder):
    path = folder / "rows.csv"
    pd.DataFrame(rows, columns=names_for(rows)).to_csv(path, index=False)
    return path


def as_tensor(rows):
    try:
        import torch
    except ImportError:
        unavailable("PyTorch is not installed")
    return torch.tensor(rows)


KINDS = {
    "lists": lambda rows, _: rows.tolist(),
    "fortran": lambda rows, _: np.asfortranarray(rows),
    "masked": lambda rows, _: np.ma.masked_array(np.nan_to_num(rows), np.isnan(rows)),
    "pandas": lambda rows, _: pd.DataFrame(rows),
    "polars": lambda rows, _: pl.DataFrame(rows, names_for(rows), nan_to_null=True),
    "arrow": lambda rows, _: pa.table(list(rows.T), names_for(rows)),
    "sparse": lambda rows, _: scipy.sparse.csr_matrix(rows),
    "torch": lambda rows, _: as_tensor(rows),
    "dask": lambda rows, _: da.from_array(rows, chunks=(70, 5)),
    "dask_frame": lambda rows, _: dd.from_pandas(pd.DataFrame(rows, columns=names_for(rows)), 3),
    "batches": lambda rows, _: lambda: iter(np.array_split(rows, 7)),
    "csv": _csv,
}


def as_array(result):
    result = result.compute() if hasattr(result, "compute") else result
    return result.toarray() if scipy.sparse.issparse(result) else np.asarray(result)


def reference(name):
    """R's answers, and the analysed columns."""
    answers = json.loads(shared_path("reference", f"{name}.json").read_text())
    return answers, pd.read_csv(shared_path("reference", f"{name}.csv"))[answers["columns"]]
