import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.exceptions import NotFittedError

from eigenaxis.analysis import incremental_state as running
from eigenaxis.sklearn import PCA, IncrementalPCA

SHARED = ["components_", "explained_variance_", "singular_values_", "mean_", "noise_variance_"]


def table(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, d)) * 5 / np.arange(1, d + 1) + rng.uniform(1, 3, d)


def fed(estimator, X, size):
    for start in range(0, len(X), size):
        estimator.partial_fit(X[start : start + size])
    return estimator


def assert_same_fit(ours, expected):
    for name in SHARED:
        assert_allclose(getattr(ours, name), getattr(expected, name), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("shape", [(90, 5), (90, 25), (40, 70)])
def test_any_batches_equal_one_fit(seed, shape):
    rng = np.random.default_rng(seed)
    X, weights = table(*shape, seed), rng.integers(0, 3, shape[0])
    X = np.sort(X, axis=0) / 4 + X + (1e9 if seed % 2 else 0)
    kinds = [np.array, pd.DataFrame, scipy.sparse.csr_array, np.ndarray.tolist]
    ours = IncrementalPCA(3, standardize=seed % 3 == 0)
    for rows in np.split(np.arange(len(X)), np.sort(rng.integers(0, len(X), 25))):
        batch = kinds[rng.integers(4 if len(rows) else 3)](X[rows])
        if rng.random() < 0.5:
            weights[rows] = 1
            ours.partial_fit(batch)
        else:
            ours.partial_fit(batch, sample_weight=weights[rows])
        if rng.random() < 0.2:
            hasattr(ours, "components_")
            ours = pickle.loads(pickle.dumps(ours))
    assert_same_fit(ours, PCA(3, standardize=ours.standardize).fit(X, sample_weight=weights))
    assert ours.n_samples_seen_ == weights.sum()
    assert_allclose(ours.var_, (X - X[0]).repeat(weights, axis=0).var(axis=0), rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_attributes_match_where_scikit_learn_is_exact(dtype):
    X = table(200, 6).astype(dtype)
    ours, peer = IncrementalPCA().fit(X), decomposition.IncrementalPCA().fit(X)
    assert {name for name in vars(peer) if name.endswith("_")} <= set(vars(ours))
    assert (ours.batch_size_, ours.n_samples_seen_) == (peer.batch_size_, peer.n_samples_seen_)
    for name in [*SHARED[:-1], "var_", "explained_variance_ratio_"]:
        assert getattr(ours, name).dtype == getattr(peer, name).dtype
        assert_allclose(getattr(ours, name), getattr(peer, name), atol=1e-4)
    assert ours.transform(X).dtype == peer.transform(X).dtype


@pytest.mark.parametrize("shape", [(60, 5), (30, 80)])
def test_partial_fit_goes_on_from_fit_and_copies_are_independent(shape):
    X = table(*shape)
    first = IncrementalPCA(2).fit(X[:20])
    assert_same_fit(copy.copy(first).partial_fit(X[20:]), PCA(2).fit(X))
    assert_same_fit(first.partial_fit(X[20:25]), PCA(2).fit(X[:25]))


def test_fit_reads_the_rows_again_for_a_small_variance():
    X = table(300, 3) * [1, 1, 1e-7] @ np.linalg.qr(table(3, 3))[0]
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    assert_allclose(IncrementalPCA().fit(X).singular_values_, expected, rtol=1e-7)


def test_it_solves_once_and_only_when_a_result_is_read(monkeypatch):
    solves, solve = [], running.IncrementalState.model
    monkeypatch.setattr(
        running.IncrementalState, "model", lambda *a, **k: solves.append(1) or solve(*a, **k)
    )
    X = table(100, 4)
    ours = fed(IncrementalPCA(2), X, 7)
    assert_allclose(ours.mean_, X.mean(axis=0))
    assert not solves
    ours.explained_variance_ = np.ones(2)
    assert_array_equal(ours.transform(X), ours.set_params(whiten=True).transform(X))
    assert ours.get_feature_names_out().tolist() == ["incrementalpca0", "incrementalpca1"]
    assert len(solves) == 1


def test_a_reused_buffer_and_a_refused_batch_do_no_harm():
    X, buffer, ours = table(30, 50), np.empty((3, 50)), IncrementalPCA(2)
    for batch in np.split(X, 10):
        buffer[:] = batch
        ours.partial_fit(buffer)
        buffer[1, 1] = np.nan
        with pytest.raises(ValueError, match="Input X contains NaN"):
            ours.partial_fit(buffer)
    assert_same_fit(ours, PCA(2).fit(X))


@pytest.mark.parametrize(
    ("n", "cause"), [(0, "empty"), (1, "only one row"), (2, "at most 2 components")]
)
def test_too_few_rows_so_far(n, cause):
    X = table(10, 5)
    ours = IncrementalPCA(3).partial_fit(X[:n])
    assert not hasattr(ours, "components_")
    with pytest.raises(NotFittedError, match=cause):
        ours.transform(X)
    assert_same_fit(ours.partial_fit(X[n:]), PCA(3).fit(X))


def test_an_assigned_row_count_is_refused():
    ours = IncrementalPCA(2).fit(table(20, 4))
    ours.n_samples_seen_ //= 2
    with pytest.raises(ValueError, match="n_samples_seen_ has been assigned to"):
        ours.partial_fit(table(20, 4))


@pytest.fixture
def _room_for_400_rows(monkeypatch):
    monkeypatch.setattr(running, "memory_size", lambda: 400 * 600 * 8 * 8)
    monkeypatch.setattr(running, "direct_solver_fits", lambda size: False)


@pytest.mark.usefixtures("_room_for_400_rows")
def test_without_room_it_is_exact_or_says_what_to_use():
    X = table(1000, 600)
    ours = fed(IncrementalPCA(3), X[:400], 50)
    with pytest.raises(ValueError, match=r"fit\(lambda.*approximate=True"):
        ours.partial_fit(X[400:450])
    assert_allclose(ours.singular_values_, PCA(3).fit(X[:400]).singular_values_, rtol=1e-8)
    ours.set_params(approximate=True).partial_fit(X[400:])
    assert ours.n_samples_seen_ == 1000
    ours = IncrementalPCA(3).fit(X)
    assert_same_fit(ours, PCA(3).fit(X))
    with pytest.raises(ValueError, match="too large to remember"):
        ours.partial_fit(X[:5])


@pytest.mark.usefixtures("_room_for_400_rows")
@pytest.mark.parametrize("standardize", [False, True])
def test_the_approximation_is_bounded_in_memory_and_in_error(standardize):
    X = table(1500, 100) @ np.random.default_rng(1).standard_normal((100, 600)) + 1e6
    ours, sizes = IncrementalPCA(4, standardize=standardize, approximate=True), []
    for batch in np.split(X, 30):
        sizes.append(len(pickle.dumps(ours.partial_fit(batch))))
    assert max(sizes) < X[:250].nbytes
    exact = PCA(4, standardize=standardize).fit(X)
    error = np.abs(ours.explained_variance_ / exact.explained_variance_ - 1).max()
    assert error < min(ours.model_.info.error_bound, 1e-3)
    assert ours.model_.info.error_bound < 0.1
    assert "approximate" in ours.model_.info.reason
    assert_allclose(ours.transform(X), exact.transform(X), atol=0.01 * exact.transform(X).std())
    assert_allclose(ours.var_, X.var(axis=0), rtol=1e-9)
