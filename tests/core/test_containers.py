"""What goes in comes back in kind: frames, sparse matrices, streams and tensors."""

import datetime
import decimal
import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from exact import assert_meets_contract, exact_pca, svd_pca
from numpy.testing import assert_allclose
from scipy import sparse
from shared_data import unavailable

import eigenaxis as ea

RNG = np.random.default_rng(0)
VALUES = RNG.standard_normal((60, 3)) * [3, 2, 1] + 10
NAMES = ["키", "Weight", "age"]
FRAMES = {"pandas": pd.DataFrame, "Polars": pl.DataFrame, "Arrow": pa.table}


def columns_of(values=VALUES):
    return {
        "name": [f"row{at}" for at in range(len(values))],
        **dict(zip(NAMES, values.T, strict=True)),
    }


def names_of(frame):
    return list(getattr(frame, "column_names", None) or frame.columns)


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_frames_come_back_as_frames_with_their_labels(make):
    frame, plain = make(columns_of()), ea.fit(VALUES, 2)
    model = ea.fit(frame, 2)
    assert model.columns == tuple(NAMES)
    assert "name" in str(model.notes[0])

    scores = model.transform(frame)
    assert type(scores) is type(frame)
    assert names_of(scores) == ["name", "PC1", "PC2"]
    assert np.asarray(scores["name"]).tolist() == columns_of()["name"]
    assert_allclose(np.asarray(scores["PC2"]), plain.transform(VALUES)[:, 1])
    for rebuilt in (model.reconstruct(frame), model.inverse_transform(scores)):
        assert names_of(rebuilt) == ["name", *NAMES]
        assert_allclose(np.asarray(rebuilt["age"]), plain.reconstruct(VALUES)[:, 2])
    assert_allclose(model.reconstruction_error(frame), plain.reconstruction_error(VALUES))


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_columns_match_by_name(make):
    model = ea.fit(make(columns_of()))
    other = {
        " AGE": VALUES[:, 2],
        "extra": np.arange(60),
        "weight": VALUES[:, 1],
        "키": VALUES[:, 0],
    }
    assert_allclose(np.asarray(model.transform(make(other))["PC1"]), model.transform(VALUES)[:, 0])


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_a_square_result_is_not_transposed(make):
    model = ea.fit(make(columns_of()))
    scores = model.transform(make(columns_of(VALUES[:3])))
    assert_allclose(np.asarray(scores["PC1"]), model.transform(VALUES[:3])[:, 0])


def test_the_index_is_kept_even_if_it_repeats():
    frame = pd.DataFrame(columns_of(), index=pd.Index([5, 5, 7] * 20, name="batch"))
    assert ea.fit(frame).transform(frame).index.equals(frame.index)
    assert ea.moments(frame).mahalanobis(frame).index.equals(frame.index)


def test_columns_and_weights_are_picked_by_name_or_position():
    weights = RNG.integers(1, 4, 60)
    frame = pd.DataFrame(columns_of()).assign(w=weights)
    expected = ea.fit(VALUES[:, [2, 0]], weights=weights).variances
    assert_allclose(ea.fit(frame, columns=["age", "키"], weights="w").variances, expected)
    assert_allclose(ea.fit(VALUES, columns=[2, 0], weights=weights).variances, expected)
    assert ea.fit(frame, weights="w").columns == tuple(NAMES)


def test_every_numeric_column_type_is_read():
    whole = RNG.integers(0, 50, (40, 5))
    frame = pd.DataFrame(
        {
            "nullable": pd.array(whole[:, 0], "Int32"),
            "arrow": pd.array(whole[:, 1], "float64[pyarrow]"),
            "objects": pd.Series(whole[:, 2].tolist(), dtype=object),
            "decimals": [decimal.Decimal(int(value)) for value in whole[:, 3]],
            "flag": whole[:, 4] > 20,
            "day": datetime.datetime(2020, 1, 1),
            "kind": pd.Categorical([1, 2] * 20),
        }
    )
    whole[:, 4] = whole[:, 4] > 20
    assert_meets_contract(ea.fit(frame), exact_pca(whole), tolerance=1e-12)


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_timestamps_stay_exact_beside_floats_and_nulls(make):
    ticks = RNG.integers(0, 9, 60)
    stamps = [None, *(1_700_000_000_000_000_001 + ticks[1:]).tolist()]
    stamps = pd.array(stamps, "Int64") if make is pd.DataFrame else stamps
    model = ea.fit(make({"time": stamps, "x": VALUES[:, 0]}), missing="drop")
    assert_meets_contract(model, exact_pca(np.c_[ticks, VALUES[:, 0]][1:]), tolerance=1e-12)


@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov"])
@pytest.mark.parametrize(
    "wrap",
    [np.array, np.ma.masked_invalid, sparse.csr_array, pl.from_numpy, lambda x: np.split(x, 6)],
)
def test_dropped_rows_are_counted_and_keep_their_place(wrap, solver):
    holed = VALUES.copy()
    holed[[0, 31], [1, 2]] = np.nan
    holed[10:20, 0] = np.nan
    complete = ~np.isnan(holed).any(axis=1)
    model = ea.fit(wrap(holed), missing="drop", solver=solver)
    assert_meets_contract(model, exact_pca(holed[complete]))
    assert "12 rows" in str(model.notes[0])
    assert (np.isnan(np.asarray(model.transform(wrap(holed)))).all(axis=1) == ~complete).all()


def test_log1p_is_remembered():
    counts = RNG.poisson(1.5, (50, 4))
    for data in (counts, sparse.csr_array(counts)):
        model = ea.fit(data, log1p=True)
        assert_allclose(model.transform(data), ea.fit(np.log1p(counts)).transform(np.log1p(counts)))
        assert_allclose(model.reconstruct(data), counts, atol=1e-12)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.coo_matrix])
def test_every_sparse_format(kind, layout):
    dense = RNG.poisson(0.3, (40, 12))
    matrix = kind(dense).asformat(layout)
    model = ea.fit(matrix, 0.8, standardize=True)
    assert_meets_contract(model, exact_pca(dense, standardize=True))
    assert_allclose(model.transform(matrix), model.transform(dense), atol=1e-13)


def test_repeated_sparse_entries_are_summed_in_a_copy():
    matrix = sparse.csr_array(([1.0, 2, 5, 4], [0, 0, 1, 0], [0, 2, 3, 4]), (3, 2))
    assert_meets_contract(ea.fit(matrix, solver="krylov"), exact_pca(matrix.toarray()))
    assert matrix.nnz == 4


def test_a_producer_may_reuse_its_buffer():
    data = RNG.standard_normal((90_000, 12)) + 1e6

    def batches(size):
        buffer = np.empty((size, 12))
        for start in range(0, len(data), size):
            buffer[:] = data[start : start + size]
            yield buffer

    for size in (30, 9000):
        assert_meets_contract(ea.fit(batches(size)), svd_pca(data), tolerance=1e-12)


def test_streams_of_rows_and_of_frames():
    expected = ea.fit(VALUES)
    assert_allclose(ea.fit(iter(VALUES)).variances, expected.variances)
    assert_allclose(ea.fit(row for row in VALUES.tolist()).variances, expected.variances)
    frame = pd.DataFrame(columns_of())
    batches = [frame[:20], frame[20:20], frame[20:][["age", "Weight", "name", "키"]]]
    model = ea.fit(iter(batches))
    assert_allclose(model.variances, expected.variances)
    pd.testing.assert_frame_equal(model.transform(batches), model.transform(frame))
    weights = RNG.random(60)
    assert_allclose(ea.fit(batches, weights=weights).mean, np.average(VALUES, 0, weights))


def test_a_function_that_gives_other_rows_each_time_is_refused():
    used_up = iter(np.split(RNG.standard_normal((60_000, 20)), 6))
    with pytest.raises(ea.EigenaxisError, match="60,000 rows on one pass and 0"):
        ea.fit(lambda: used_up, 2, solver="krylov")


def test_scores_in_batches_or_into_an_array(tmp_path):
    data = RNG.standard_normal((5000, 6)).astype(np.float16)
    paths = [tmp_path / "a.npy", tmp_path / "b.npy"]
    for path, part in zip(paths, np.split(data, 2), strict=True):
        np.save(path, part)
    model = ea.fit(paths, 2)
    expected = model.transform(data)
    assert_meets_contract(model, svd_pca(data), single=True)
    assert_allclose(np.vstack(list(model.transform_batches(paths))), expected, atol=1e-5)
    assert_allclose(np.vstack(list(model.transform_batches(data))), expected)
    for rows in (data, paths, iter(np.split(data, 10))):
        out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, (5000, 2))
        assert model.transform(rows, out=out) is out
        assert_allclose(out, expected, atol=1e-5)


def test_axes_beyond_the_rank_whiten_to_zero():
    data = VALUES[:, :2] @ RNG.standard_normal((2, 5))
    model = ea.fit(data, 4)
    assert model.variances[2:].tolist() == [0, 0]
    assert not model.transform(data + 1, whiten=True)[:, 2:].any()
    assert "rank 2" in repr(model)
    assert "rank" not in repr(model.truncate(2))
    assert_allclose(ea.fit(data[::-1], 4, solver="gram").components, model.components, atol=1e-9)


@pytest.fixture
def torch():
    try:
        import torch
    except ImportError:
        unavailable("PyTorch is not installed")
    return torch


def test_tensors_come_back_as_tensors(torch):
    tensor = torch.tensor(np.tile(VALUES, (100, 1)), dtype=torch.float32, requires_grad=True)
    array = tensor.detach().numpy()
    model, moments = ea.fit(tensor, 2, weights=torch.ones(6000)), ea.moments(tensor)
    methods = [model.transform, model.reconstruct, model.reconstruction_error]
    for method in [*methods, moments.mahalanobis, moments.standardize, moments.log_density]:
        result = method(tensor)
        assert (type(result), result.dtype) == (torch.Tensor, torch.float32)
        assert_allclose(result.numpy(), method(array), rtol=1e-4, atol=1e-5)
    rebuilt = model.inverse_transform(model.transform(tensor))
    assert_allclose(rebuilt.numpy(), model.reconstruct(array), rtol=1e-5)
    assert ea.fit(tensor.bfloat16()).n_components == 3


def test_a_data_loader_is_a_stream_of_batches(torch):
    from torch.utils.data import DataLoader, TensorDataset

    loader = DataLoader(TensorDataset(torch.tensor(VALUES)), batch_size=7)
    assert_allclose(ea.fit(loader, 2).variances, ea.fit(VALUES, 2).variances)


def test_reduced_precision_settings_do_not_reach_the_products(torch):
    data = (RNG.standard_normal((3000, 100)) * np.linspace(3, 1, 100)).astype(np.float32)
    assert ea.fit(torch.tensor(data), 5).info.arithmetic == "float32"
    with torch.autocast("cpu"):
        autocast = ea.fit(torch.tensor(data), 5)
        scores = autocast.transform(torch.tensor(data))
    torch.set_float32_matmul_precision("medium")
    try:
        lowered = ea.fit(torch.tensor(data), 5)
    finally:
        torch.set_float32_matmul_precision("highest")
    for model in (autocast, lowered):
        assert model.info.arithmetic == "float64"
        assert_meets_contract(model, svd_pca(data), tolerance=1e-10)
    assert_allclose(scores.numpy(), autocast.transform(data), atol=1e-4)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_on_a_terminal_only(is_terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr("eigenaxis.sources.progress.QUIET_SECONDS", -1)
    ea.fit(VALUES, missing="drop")
    assert ("pass 1" in stream.getvalue() and "60 rows" in stream.getvalue()) == is_terminal
    assert not stream.getvalue().rstrip("\r").rpartition("\r")[2].strip()


def test_names_that_look_like_positions_are_only_names(tmp_path):
    named = ea.fit(VALUES, 2, columns=["#2", "#1", "#0"])
    picked = ea.fit(VALUES, 2, columns=[2, 0])
    for model, columns in [(named, [0, 1, 2]), (picked, [2, 0])]:
        expected = ea.fit(VALUES[:, columns], 2).transform(VALUES[:, columns])
        model.save(tmp_path / "model")
        for version in (model, ea.load(tmp_path / "model")):
            assert_allclose(version.transform(VALUES), expected, atol=1e-12)
    moments = ea.moments(pd.DataFrame(VALUES, columns=["#2", "#1", "#0"]))
    assert_allclose(moments.center(VALUES), VALUES - VALUES.mean(axis=0), atol=1e-12)


@pytest.mark.parametrize(("setting", "arithmetic"), [("highest", "float32"), ("high", "float64")])
def test_pytorch_before_its_settings_for_each_backend(torch, monkeypatch, setting, arithmetic):
    monkeypatch.setattr(torch, "backends", SimpleNamespace(mkldnn=SimpleNamespace()))
    monkeypatch.setattr(torch, "get_float32_matmul_precision", lambda: setting)
    data = (RNG.standard_normal((3000, 100)) * np.linspace(3, 1, 100)).astype(np.float32)
    assert ea.fit(torch.tensor(data), 5).info.arithmetic == arithmetic
