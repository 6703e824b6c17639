"""Every solver meets every hard case through every kind of source."""

import hard_cases
import numpy as np
import pytest
from exact import assert_meets_contract
from gpus import TO_GPU, fetch
from shared_data import unavailable

import eigenaxis as ea


def uneven_batches(data):
    cuts = [0, 0, 1, 2, len(data) // 3, len(data) // 3, len(data) - 1]
    return np.split(data, cuts)


def as_sparse(data, _):
    from scipy import sparse

    return sparse.csr_array(data.astype(np.float32) if data.dtype == np.float16 else data)


def as_pandas(data, _):
    import pandas as pd

    return pd.DataFrame(data).assign(label="text")


def as_polars(data, _):
    import polars as pl

    return pl.concat([pl.from_numpy(part, orient="row") for part in np.array_split(data, 2)])


def as_parquet(data, folder):
    as_polars(data, folder).write_parquet(folder / "data.parquet", row_group_size=50)
    return folder / "data.parquet"


def as_npy(data, folder):
    np.save(folder / "data.npy", data)
    return folder / "data.npy"


def as_dask(data, _):
    import dask.array as da

    return da.from_array(data, chunks=tuple(size // 2 + 1 for size in data.shape))


def as_torch(data, _):
    try:
        import torch
    except ImportError:
        unavailable("PyTorch is not installed")
    return torch.tensor(data)


SOURCES = {
    "array": lambda data, _: data,
    "Fortran": lambda data, _: np.asfortranarray(data),
    "strided": lambda data, _: np.repeat(data[::-1], 2, axis=1)[::-1, ::2],
    "big-endian": lambda data, _: data.astype(data.dtype.newbyteorder(">")),
    "masked": lambda data, _: np.ma.masked_array(data, False),
    "sparse": as_sparse,
    "pandas": as_pandas,
    "Polars": as_polars,
    "Parquet": as_parquet,
    "npy": as_npy,
    "batches": lambda data, _: lambda: iter(uneven_batches(data)),
    "iterator": lambda data, _: iter(uneven_batches(data)),
    "Dask": as_dask,
    "PyTorch": as_torch,
}


KINDS = [*SOURCES, *TO_GPU]


def source_of(kind, data, folder, monkeypatch):
    return TO_GPU[kind](data, monkeypatch) if kind in TO_GPU else SOURCES[kind](data, folder)


@pytest.fixture(autouse=True)
def _really_stream(monkeypatch):
    """Streams this small would otherwise be joined into one array."""
    monkeypatch.setattr("eigenaxis.sources.streams.StreamSource.for_fitting", lambda self: self)
    monkeypatch.setattr("eigenaxis.sources.streams._joining_small", iter)


@pytest.fixture(autouse=True, params=["plain", "kernels"])
def _with_and_without_kernels(request, monkeypatch):
    """Jobs this small would otherwise never be compiled."""
    if request.param == "kernels":
        monkeypatch.setattr("eigenaxis.sources.passes.MIN_COMPILED_READS", 0)
        monkeypatch.setattr("eigenaxis.storage.small.suits", lambda *_: False)


@pytest.mark.parametrize("name", hard_cases.NAMES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov"])
def test_contract(solver, kind, name, tmp_path, monkeypatch):
    case = hard_cases.case(name)
    data = case.data
    if solver == "covariance":
        data = data[:, :400]
    elif solver == "gram":
        data = data[:900]
    if data.shape != case.data.shape:
        case = hard_cases.Case(**{**_settings(case), "data": data})
    if kind == "sparse" and data.dtype == np.float16:
        case = hard_cases.Case(data.astype(np.float32), case.k)
    source = source_of(kind, data, tmp_path, monkeypatch)
    if kind == "iterator" and solver == "krylov":
        with pytest.raises(ea.EigenaxisError, match="only once"):
            ea.fit(source, case.k, solver=solver)
        return

    model = ea.fit(source, case.k, standardize=case.standardize, solver=solver)

    assert model.info.solver == solver
    if kind == "iterator" and solver == "covariance":
        _assert_within_stated_bound(model, case)
        return
    tolerance = case.tolerance or (case.direct_tolerance if solver != "krylov" else None)
    error = assert_meets_contract(model, case.exact, case.single, tolerance)
    assert error <= max(model.info.error_bound, 1e-14)
    expected = case.rank or case.k or min(len(data) - 1, data.shape[1])
    assert np.count_nonzero(model.variances) == expected
    assert not model.components[model.variances > 0][:, list(case.constant)].any()


def _settings(case):
    return {name: getattr(case, name) for name in case.__dataclass_fields__}


def _assert_within_stated_bound(model, case):
    """One pass cannot be refined: it is held to what `info` says, and mostly to the contract."""
    found = model.variances[model.variances > 0]
    errors = np.abs(found / case.exact.variances[: len(found)] - 1)
    assert errors.max() <= max(model.info.error_bound, 1e-14)
    if not case.needs_refining:
        assert_meets_contract(model, case.exact, case.single, case.direct_tolerance)
        assert len(found) == (case.rank or model.n_components)


@pytest.mark.parametrize("name", hard_cases.NAMES)
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "iterator"])
def test_scores_and_errors(kind, name, tmp_path, monkeypatch):
    case = hard_cases.case(name)
    model = ea.fit(case.data, case.k, standardize=case.standardize)
    model = model.truncate(max(1, np.count_nonzero(model.variances) - 1))
    source = source_of(kind, case.data, tmp_path, monkeypatch)
    expected = case.exact.centred @ model.components.T
    spread = np.sqrt(model.variances)
    stored = 1e-4 if case.single else 1e-12

    scores = model.transform(source)
    scores = fetch(scores.drop(columns="label") if kind == "pandas" else scores)

    assert scores.dtype == (np.float32 if case.single else np.float64)
    assert (np.abs(scores - expected) <= stored * spread + 1e-14 * spread[0]).all()
    if "e30" in name or "e-30" in name:
        return  # Their squares do not fit in the float32 that would be returned.
    residuals = case.exact.centred - expected @ model.components
    np.testing.assert_allclose(
        fetch(model.reconstruction_error(source)),
        np.square(residuals).sum(axis=1),
        rtol=1e-4 if case.single else 1e-6,
        atol=1e-22 * model.variances[0],
    )
