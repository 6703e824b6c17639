"""Each quicker way through gives what the general one does, on seeded random inputs."""

import gc
import threading
import time
import weakref

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from exact import assert_meets_contract, exact_pca, svd_pca
from hard_cases import with_spectrum
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

import eigenaxis as ea
from eigenaxis.sources.opening import open_dataset


@pytest.mark.parametrize("seed", range(40))
def test_a_small_array_is_centred_exactly(seed):
    rng = np.random.default_rng(seed)
    count, width = int(rng.choice([9, 150, 1024, 1025, 2999])), int(rng.integers(1, 7))
    dtype, offset = [
        (np.float64, 1e9), (np.float32, 1e4), (np.int64, 1.7e9), (np.int64, 2**60), (np.uint8, 128)
    ][seed % 5]  # fmt: skip
    data = (20 * rng.standard_normal((count, width))).astype(np.result_type(dtype, np.int8))
    data = np.asarray(data + dtype(offset), dtype, order="CF"[seed % 2])
    assert_meets_contract(ea.fit(data), exact_pca(data), tolerance=1e-12)
    covariance = ea.moments(data).covariance
    assert_array_equal(covariance, covariance.T)


@pytest.mark.parametrize("constant", [0.0, 0.1, 1e9 / 3, 1e-200, 1e200])
@pytest.mark.parametrize("count", [7, 3001])
def test_a_constant_column_of_a_small_array_has_no_variance(count, constant):
    data = np.column_stack([np.arange(count), np.full(count, constant)])
    assert ea.moments(data).std[1] == 0
    assert ea.fit(data, standardize=True).variances.tolist() == pytest.approx([1])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("width", [7, 8, 13, 47])
def test_bytes_at_their_extremes_multiply_exactly(width, order, dtype):
    limits = np.iinfo(dtype)
    is_high = np.random.default_rng(width).random((150_001, width)) < 0.999
    is_high[:3000] ^= True  # So the first rows mislead about the mean.
    data = np.asarray(np.where(is_high, limits.max, limits.min), dtype, order)
    flags = is_high.astype(np.int64)
    sums, count = flags.sum(axis=0), len(flags)
    expected = (count * (flags.T @ flags) - np.outer(sums, sums)) * (255 / count) ** 2
    assert_allclose(ea.moments(data).covariance, expected, rtol=1e-12)


@pytest.mark.parametrize("width", [128, 256, 384])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_widths_that_are_padded(width, dtype):
    data = np.random.default_rng(width).standard_normal((9000, width)).astype(dtype)
    data[:, -1] = data[:, 0]
    model = ea.fit(data)
    assert model.components.shape == (width - 1, width)
    assert_meets_contract(model, svd_pca(data), single=dtype == np.float32)


@pytest.mark.parametrize("seed", range(16))
def test_wide_sparse_data(seed):
    rng = np.random.default_rng(seed)
    count, width = int(rng.integers(60, 200)), int(rng.integers(500, 3000))
    data = rng.poisson(3 / np.arange(3, width + 3), (count, width)) * (0.7 if seed % 2 else 1.0)
    if seed % 4 == 3:
        data[:, 7] += 1e9
    weights = rng.integers(0, 3, count) if seed % 3 == 0 else None
    repeated = data if weights is None else data.repeat(weights, axis=0)
    standardize, axes = seed % 5 == 0, int(rng.integers(1, 20))
    model = ea.fit(sparse.csr_array(data), axes, standardize, weights=weights, solver="krylov")
    assert model.n_components == axes
    assert assert_meets_contract(model, svd_pca(repeated, standardize)) <= model.info.error_bound


@pytest.mark.parametrize("copies", [3, 9])
def test_wide_sparse_data_with_repeated_variances_and_low_rank(copies):
    data = np.kron(np.eye(copies + 1), np.ones((20, 300)))
    model = ea.fit(sparse.csr_array(data), copies + 2, solver="krylov")
    assert_allclose(model.variances, [300 / (copies + 1)] * copies + [0, 0], rtol=1e-10)


@pytest.mark.parametrize("offset", [0, 0.3, 3, 30, 1e4])
@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 1e-4), (np.float64, 1e-11)])
def test_residuals_are_right_whether_or_not_the_mean_is_taken_out(dtype, bound, offset):
    rng = np.random.default_rng(0)
    data = with_spectrum(rng, 2000, 40, np.arange(1, 41) ** -0.25)
    data = ((data - data.mean(axis=0)) / data.std() + offset).astype(dtype)
    model = ea.fit(data, 3)
    # These rows lie all but within the axes, so their lengths cancel.
    data[:20] = model.reconstruct(data[:20]) + 1e-2 * rng.standard_normal((20, 40))
    centred = (data - model.preprocessing.centre.origin) - model.preprocessing.centre.offset
    residuals = centred - centred @ model.components.T @ model.components
    assert_allclose(model.reconstruction_error(data), np.square(residuals).sum(axis=1), rtol=bound)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_imputing_an_array_as_its_batches_would_be(dtype):
    rng = np.random.default_rng(0)
    data = with_spectrum(rng, 300, 12, 1 / np.arange(1, 13)).astype(dtype)
    data[rng.random(data.shape) < 0.15] = np.nan
    given = data.copy()
    stepwise = ea.impute(data, 2, weights=np.ones(300))
    assert_allclose(ea.impute(data, 2), stepwise, atol=1e-5 * np.nanstd(data))
    assert_array_equal(data, given)


def test_wide_sparse_dask_data_with_steps():
    values = sparse.random_array(
        (200, 5000), density=0.01, random_state=np.random.default_rng(0)
    ).toarray()
    chunked = da.from_array(values, chunks=(100, -1)).map_blocks(sparse.csr_array)
    assert_meets_contract(ea.fit(chunked, 2, log1p=True), svd_pca(np.log1p(values)))


def test_gram_gives_a_flat_spectrum_whole_and_iterates_on_a_falling_one():
    flat = sparse.random_array(
        (700, 14_000), density=0.001, random_state=np.random.default_rng(0), format="csr"
    )
    assert len(ea.fit(flat, 20).spectrum) == 699
    falling = sparse.diags_array(np.arange(1, 701) ** -0.5) @ flat
    model = ea.fit(falling, 5, solver="gram")
    assert model.spectrum is None
    assert_meets_contract(model, svd_pca(falling.toarray()), tolerance=1e-12)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("kind", [np.ma.masked_array, np.matrix])
def test_out_may_be_a_subclass(kind):
    data = np.random.default_rng(0).standard_normal((5000, 6))
    model = ea.fit(data, 2)
    for method, width in [(model.transform, 2), (model.reconstruct, 6)]:
        assert_allclose(method(data, out=kind(np.zeros((5000, width)))), method(data), atol=1e-14)


def test_rows_that_are_their_own_output_survive_an_error():
    data = np.random.default_rng(0).standard_normal((30, 4))
    model = ea.fit(data, 2)
    data[27, 2] = np.nan
    given = data.copy()
    with pytest.raises(ea.EigenaxisError, match="Column 2 has a missing value at row 27"):
        model.transform(data, out=data[:, :2])
    assert_array_equal(data, given)


def test_results_do_not_share_their_column_index():
    frame = pd.DataFrame(np.random.default_rng(0).random((9, 3)), columns=list("abc"))
    model = ea.fit(frame, 2)
    model.transform(frame).columns.name = model.reconstruct(frame).columns.name = "changed"
    assert model.transform(frame).columns.name is frame.columns.name is None


def test_polars_columns_that_are_read_in_place():
    values = np.random.default_rng(0).random((20_000, 3))
    frame = pl.from_numpy(values, list("abc"), orient="row")
    frame = pl.concat([frame[:7], frame[7:]], rechunk=False)
    frame[5, "b"] = None
    kept = np.delete(values, 5, axis=0)
    assert_allclose(ea.fit(frame, missing="drop").variances, ea.fit(kept).variances, rtol=1e-12)


def test_kept_limits_follow_the_arguments_and_let_the_model_go():
    data = np.random.default_rng(0).standard_normal((200, 5))
    model = ea.fit(data, 2)
    for options in [{}, {"alpha": 0.2}, {"training": True}, {}]:
        found, fresh = (ea.outliers(m, data, **options) for m in (model, ea.fit(data, 2)))
        assert (found.t2_limit, found.spe_flag_limit) == (fresh.t2_limit, fresh.spe_flag_limit)
    reference = weakref.ref(model)
    del model, found
    gc.collect()
    assert reference() is None


def test_helper_threads_end_when_idle_and_hold_no_rows():
    data = np.zeros((100_000, 40))
    reference = weakref.ref(data)
    with threadpool_limits(2):
        threads = open_dataset(data).reduce_stripes(
            lambda _stripe: [threading.current_thread()], 40
        )
    del data
    for _ in range(1000):
        if reference() is None and not threads[1].is_alive():
            break
        time.sleep(0.01)
    assert reference() is None
    assert not threads[1].is_alive()
