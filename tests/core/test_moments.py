"""Merging, weights, rank and distances."""

import pickle

import numpy as np
import pandas as pd
import pytest
from exact import exact_pca
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats

import eigenaxis as ea

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32 - 1)


def correlated(seed, rows=200, columns=4):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((rows, columns)) @ (np.eye(columns) + 0.3 * rng.random(columns))


@quick
@given(seeds, st.lists(st.integers(1, 199), max_size=40, unique=True), st.sampled_from([0, 1e9]))
def test_any_grouping_merges_to_the_exact_answer(seed, cuts, offset):
    data = np.sort(correlated(seed), axis=0) * [1, -1, 1, 1] + correlated(seed + 1) + offset
    parts = [ea.moments(part) for part in np.split(data, sorted(cuts))]
    order = np.random.default_rng(seed).permutation(len(parts))
    merged = sum(parts[at] for at in order)
    assert merged.n_rows == 200
    assert_allclose(ea.fit(merged).variances, exact_pca(data).variances, rtol=1e-12)


@quick
@given(seeds, st.sampled_from(["covariance", "gram", "krylov"]), st.booleans(), st.booleans())
def test_integer_weights_equal_repeated_rows(seed, solver, standardize, is_sparse):
    data = correlated(seed, 30, 5) + 1e6
    weights = np.random.default_rng(seed).integers(0, 4, 30)
    data[weights == 0] *= 1e6
    given_data = sparse.csr_array(data) if is_sparse else data
    weighted = ea.fit(given_data, 3, standardize, ddof=1, weights=weights, solver=solver)
    repeated = ea.fit(data.repeat(weights, axis=0), 3, standardize, ddof=1)
    assert weighted.n_rows == weights.sum()
    assert_allclose(weighted.variances, repeated.variances, rtol=1e-10)
    assert_allclose(weighted.components, repeated.components, atol=1e-8)


@quick
@given(seeds, st.sampled_from(["covariance", "gram", "krylov"]))
def test_signs_survive_shuffling_and_a_change_of_solver(seed, solver):
    data = correlated(seed, 40, 2)
    shuffled = np.random.default_rng(seed).permutation(data)
    first, second = ea.fit(data, standardize=True), ea.fit(shuffled, None, True, solver=solver)
    assert_allclose(first.components, second.components, atol=1e-9)
    assert (first.components[:, 0] > 0).all()


@quick
@given(seeds)
def test_distances_do_not_depend_on_units_or_offsets(seed):
    data = correlated(seed)
    rescaled = (data + 100) * np.array([1, 1e9, 1e-9, 1e3])
    expected = ea.moments(data).mahalanobis(data, squared=True)
    assert_allclose(ea.moments(rescaled).mahalanobis(rescaled, squared=True), expected, rtol=1e-10)
    assert_allclose(expected.mean(), 4)


def _dependent(kind):
    rng = np.random.default_rng(5)
    parts = correlated(5, 5000) * [1, 1e3, 1, 1] + 50
    return {
        "sum": (np.column_stack([parts, parts.sum(axis=1)]), 4),
        "sum in float32": (np.column_stack([parts[:, 2:], parts[:, 2:].sum(1)]).astype("f4"), 2),
        "fixed total": (rng.multinomial(1000, [0.1, 0.2, 0.3, 0.4], 5000), 3),
        "constant": (np.column_stack([parts, np.full(5000, 0.1)]), 4),
        "wide": (rng.standard_normal((8, 20)), 7),
    }[kind]


@pytest.mark.parametrize("kind", ["sum", "sum in float32", "fixed total", "constant", "wide"])
def test_singular_covariance(kind):
    data, rank = _dependent(kind)
    moments = ea.moments(data)
    assert moments.rank == rank == ea.fit(data).n_components == ea.fit(moments).n_components
    assert_allclose(moments.mahalanobis(data, squared=True).mean(), rank, rtol=1e-5)
    far_along_the_plane = moments.mean + 1000 * (data[0] - moments.mean)
    if data.dtype != np.float32:
        assert_allclose(
            moments.mahalanobis(far_along_the_plane), 1000 * moments.mahalanobis(data[0])
        )

    rows = np.array([data[0], moments.mean], dtype=float)
    rows[1, -1] += 0.1
    with pytest.raises(ea.EigenaxisError, match=r'row 1.*"ignore".*"infinite".*shrink'):
        moments.mahalanobis(rows)
    assert np.isinf(moments.mahalanobis(rows, off_subspace="infinite")).tolist() == [False, True]
    assert np.isfinite(moments.mahalanobis(rows, off_subspace="ignore")).all()
    assert moments.shrink(0.1).rank == data.shape[1]
    assert moments.shrink(0.1).mahalanobis(rows)[1] > 0
    with pytest.raises(ea.EigenaxisError, match=f"rank {rank}"):
        moments.log_density(data)


@pytest.mark.parametrize("ddof", [0, 1])
def test_log_density_matches_scipy(ddof):
    data = correlated(1, 5000) * [1, 10, 100, 0.1] + 7
    gaussian = stats.multivariate_normal(data.mean(axis=0), np.cov(data.T, ddof=ddof))
    assert_allclose(ea.moments(data, ddof).log_density(data), gaussian.logpdf(data), rtol=1e-10)


def test_shrinking_keeps_the_trace():
    moments = ea.moments(correlated(2) * [1, 2, 3, 4])
    covariance = moments.covariance
    target = np.trace(covariance) / 4 * np.eye(4)
    assert_allclose(moments.shrink(0.25).covariance, 0.75 * covariance + 0.25 * target)
    assert_allclose(moments.shrink(1, "diagonal").covariance, np.diag(covariance.diagonal()))


def test_a_map_onto_a_null_direction_is_constant():
    data, _ = _dependent("sum")
    mapped = ea.moments(data).linear_map(np.array([[1, 1, 1, 1, -1], [1, 0, 0, 0, 0]]).T)
    assert mapped.rank == 1
    assert mapped.std[0] == 0


def test_merging_matches_columns_by_name():
    frame = pd.DataFrame(correlated(3), columns=list("abcd"))
    merged = ea.moments(frame[:50]) + ea.moments(frame[50:][list("dcab")])
    assert_allclose(merged.covariance, frame.cov(ddof=0))
    with pytest.raises(ea.EigenaxisError, match="no column 'a'"):
        merged + ea.moments(frame.rename(columns={"a": "z"}))


def test_row_counts_do_not_overflow():
    moments = ea.moments(correlated(4))
    doubled = moments
    for _ in range(40):
        doubled += doubled
    assert doubled.n_rows == 200 * 2**40
    assert_allclose(ea.fit(doubled).variances, ea.fit(moments).variances)


def test_moments_state_their_bound_and_zero_what_lies_below_it():
    from hard_cases import case

    hard = case("condition 1e8")
    model = ea.fit(ea.moments(hard.data), 9)
    found = model.variances[model.variances > 0]
    assert 5 < len(found) < 9
    assert 1e-8 < model.info.error_bound < 1
    assert_allclose(found, hard.exact.variances[: len(found)], rtol=model.info.error_bound)


def test_fit_takes_the_divisor_of_the_moments():
    data = correlated(6)
    given_covariance = ea.Moments.from_covariance(np.cov(data.T), data.mean(0), 200, ddof=1)
    for moments in (ea.moments(data, ddof=1), given_covariance):
        assert_allclose(ea.fit(moments).variances, ea.fit(data, ddof=1).variances)
        assert_allclose(ea.fit(moments, ddof=0).variances, ea.fit(data).variances)


def test_results_are_immutable_and_survive_pickling():
    data = correlated(7)
    moments, model = ea.moments(data), ea.fit(data, 2)
    before = moments.mahalanobis(data), model.transform(data)
    for derived in (moments.covariance, moments.mean, moments.std, model.mean, model.scale):
        derived[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        model.components[0] = 0
    moments, model = pickle.loads(pickle.dumps((moments, model)))
    assert (moments.mahalanobis(data) == before[0]).all()
    assert (model.transform(data) == before[1]).all()
