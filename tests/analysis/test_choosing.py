import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition._pca import _infer_dimension

import eigenaxis as ea
from eigenaxis.analysis.n_components import rules, search
from eigenaxis.analysis.n_components.noise import noise_edge


def planted(rng, n_rows, n_columns, rank, strongest=8):
    axes = np.linalg.qr(rng.normal(size=(n_columns, rank)))[0]
    sizes = np.geomspace(strongest, 4, rank) * (1 + (n_columns / n_rows) ** 0.5)
    return rng.normal(size=(n_rows, rank)) * sizes @ axes.T + rng.normal(size=(n_rows, n_columns))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(400, 12), (6000, 24), (30, 200), (100, 1000)])
def test_a_planted_rank_is_found_and_noise_gives_zero(shape, standardize):
    rng = np.random.default_rng(0)
    found = [ea.choose_components(planted(rng, *shape, 3), standardize) for _ in range(20)]
    assert sum(choice.n_components == 3 for choice in found) >= 19
    found = [ea.choose_components(rng.normal(size=shape), standardize) for _ in range(20)]
    assert sum(choice.n_components == 0 for choice in found) >= 18


@pytest.mark.parametrize(("standardize", "rule"), [(False, "gavish_donoho"), (True, "noise_floor")])
def test_strong_axes_do_not_hide_weak_ones(standardize, rule):
    rows = planted(np.random.default_rng(1), 400, 12, 3, strongest=30)
    choice = ea.choose_components(rows, standardize)
    assert (choice.n_components, choice.rule) == (3, rule)
    assert choice.parallel < 3


def test_unequal_units_alone_are_not_structure():
    rng = np.random.default_rng(2)
    assert (
        ea.choose_components(rng.normal(size=(300, 9)) * np.geomspace(1, 1e3, 9)).n_components == 0
    )


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
def test_rare_values_alone_are_not_structure(kind):
    rng = np.random.default_rng(3)
    tables = (kind(1.0 * (rng.random((1000, 200)) < 0.01)) for _ in range(20))
    assert sum(ea.choose_components(table, True).n_components == 0 for table in tables) >= 18


def test_the_simple_rules_on_a_known_spectrum():
    moments = ea.Moments.from_covariance(np.diag([5, 2.2, 1.1, 0.9, 0.8]), n_rows=100)
    choice = ea.choose_components(moments, share=0.72)
    assert (choice.kaiser, choice.broken_stick, choice.variance_share) == (2, 1, 2)


@pytest.mark.parametrize(("aspect", "factor"), [(1, 2.85836), (0.5, 2.17119), (0.1, 1.60877)])
def test_gavish_donoho_factor(aspect, factor):
    assert rules.gavish_donoho_factor(aspect) == pytest.approx(factor, abs=1e-5)


def test_the_noise_edge_of_equal_columns_is_johnstones():
    roots = 500**0.5 + 80**0.5
    expected = roots * (roots + 2.0234 * (500**-0.5 + 80**-0.5) ** (1 / 3)) / 500
    assert noise_edge(np.full(80, 3.0), 500) == pytest.approx(3 * expected, rel=1e-5)


def test_minka_equals_scikit_learn_in_any_unit():
    rng = np.random.default_rng(4)
    for _ in range(150):
        width = rng.integers(2, 16)
        n_rows = width + rng.integers(2, 200)
        rows = rng.normal(size=(n_rows, width)) * rng.lognormal(0, rng.uniform(0, 1), width)
        variances = np.linalg.eigvalsh(np.cov(rows.T))[::-1]
        expected = _infer_dimension(variances, n_rows)
        assert rules.minka_rank(variances, n_rows) == expected
        assert rules.minka_rank(variances * 1e-40, n_rows) == expected


@pytest.mark.parametrize(
    ("variances", "rank"),
    [([1] * 30, 1), ([9, 9, 1, 1, 1, 1], 2), ([3, 2, 0, 0], 2), ([0, 0], 1), ([2], 1)],
)
def test_minka_on_ties_and_zeros(variances, rank):
    assert rules.minka_rank(np.array(variances, dtype=float), 1000) == rank


def test_weights_row_order_and_containers_do_not_matter():
    rng = np.random.default_rng(5)
    rows, weights = planted(rng, 60, 8, 2), rng.integers(0, 4, 60)
    repeated = rows.repeat(weights, axis=0)
    expected = ea.choose_components(rows, True, weights=weights)
    same = rng.permutation(repeated), pd.DataFrame(repeated), scipy.sparse.csr_array(repeated)
    for data in (*same, iter(np.array_split(repeated, 3))):
        choice = ea.choose_components(data, True)
        assert choice.rules == expected.rules
        assert_allclose(choice.thresholds, expected.thresholds)
    assert_array_equal(
        ea.choose_components(rows, True, weights=weights).thresholds, expected.thresholds
    )


def test_moments_models_and_long_iterators_suffice():
    rows = planted(np.random.default_rng(6), 60_000, 12, 3)
    for data in (ea.moments(rows), ea.fit(rows), ea.fit(rows, 1), iter(np.array_split(rows, 9))):
        assert ea.choose_components(data).n_components == 3


@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_missing_cells(missing):
    rng = np.random.default_rng(7)
    rows = planted(rng, 300, 15, 3)
    rows[rng.random(rows.shape) < 0.03] = np.nan
    rows[:, 4] = np.nan
    choice = ea.choose_components(rows, missing=missing)
    assert choice.n_components == 3 == ea.fit(rows, "auto", missing=missing).n_components
    assert "x5" in choice.text()


def test_exact_rank_and_one_column():
    rng = np.random.default_rng(8)
    rows = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 9))
    assert ea.choose_components(rows).reason.code == "choosing.exact_rank"
    assert ea.choose_components(rows, True).n_components == 3
    assert ea.choose_components(rows[:, 0]).n_components == 1


def test_auto_decomposes_once_and_says_why(monkeypatch):
    calls, decompose = [], search.decompose
    monkeypatch.setattr(search, "decompose", lambda *given: calls.append(1) or decompose(*given))
    rows = planted(np.random.default_rng(9), 200, 20, 4)
    model = ea.fit(rows, "auto", ddof=1)
    assert len(calls) == 1
    assert_allclose(model.variances, ea.fit(rows, 4, ddof=1).variances)
    assert "4개" in model.notes[-1].text("ko")
    assert not model.truncate(2).notes


def test_auto_keeps_one_axis_of_noise():
    model = ea.fit(np.random.default_rng(10).normal(size=(100, 6)), "auto")
    assert model.n_components == 1
    assert [note.code for note in model.notes] == ["choosing.only_noise", "choosing.kept_one"]


@pytest.mark.parametrize(("rank", "count", "is_lower_bound"), [(1, 1, 0), (4, 4, 0), (12, 6, 1)])
def test_large_data_is_searched_from_the_front(monkeypatch, rank, count, is_lower_bound):
    monkeypatch.setattr(search, "_WHOLE_SPECTRUM_COMPONENTS", 10)
    monkeypatch.setattr(search, "_LEADING_COMPONENTS", (2, 6))
    rows = planted(np.random.default_rng(11), 1500, 1200, rank)
    choice = ea.choose_components(rows)
    assert (choice.n_components, choice.is_lower_bound, choice.minka) == (
        count,
        is_lower_bound,
        None,
    )
    assert ea.fit(rows, "auto").n_components == count


def test_it_prints_converts_and_pickles():
    choice = ea.choose_components(planted(np.random.default_rng(12), 200, 20, 2), True)
    assert "평행분석" in choice.text("ko")
    assert choice.to_frame().loc["parallel", "n_components"] == 2
    assert repr(pickle.loads(pickle.dumps(choice))) == repr(choice)


def test_refusals():
    rows = np.random.default_rng(13).normal(size=(40, 3))
    for data, options, words in [
        (rows, {"weights": np.full(40, 1 / 40)}, "scale them"),
        (rows, {"share": 80}, "share must"),
        (rows, {"seed": -1}, "seed must"),
        (ea.Moments.from_covariance(np.eye(3)), {}, "number of rows"),
        (ea.fit(rows), {"standardize": True}, "fitted without"),
        (ea.fit(rows), {"columns": [0]}, "has none"),
    ]:
        with pytest.raises(ea.EigenaxisError, match=words):
            ea.choose_components(data, **options)


@pytest.mark.parametrize("rank", [3, 36])
def test_a_very_wide_table_gets_every_rule_and_enough_axes(rank):
    rows = planted(np.random.default_rng(14), 150, 15_000, rank, strongest=5)
    choice = ea.choose_components(rows)
    assert choice.n_components == choice.gavish_donoho == ea.fit(rows, "auto").n_components == rank


@pytest.mark.parametrize("n_left", [5, 20])
@pytest.mark.parametrize("shape", [(150, 15_000), (2100, 2100)])
def test_auto_asks_for_no_more_axes_than_rows_are_left(shape, n_left):
    rows = planted(np.random.default_rng(15), *shape, 2, strongest=60)
    expected = ea.fit(rows[:n_left], "auto").variances
    weights = np.arange(len(rows)) < n_left
    assert_allclose(ea.fit(rows, "auto", weights=weights * 1.0).variances, expected)
    rows[n_left:, 0] = np.nan
    assert_allclose(ea.fit(rows, "auto", missing="drop").variances, expected)


@pytest.mark.parametrize(("sizes", "asked"), [([9] * 3, [8]), ([300] * 3 + [1] * 9, [8, 16])])
def test_large_data_is_searched_only_as_far_as_the_noise(monkeypatch, sizes, asked):
    counts, decompose = [], search.decompose
    monkeypatch.setattr(search, "_WHOLE_SPECTRUM_COMPONENTS", 10)
    monkeypatch.setattr(search, "decompose", lambda *a: counts.append(a[1].count) or decompose(*a))
    rng = np.random.default_rng(16)
    rows = (rng.normal(size=(900, len(sizes))) * sizes) @ rng.normal(size=(len(sizes), 700))
    assert ea.fit(rows + rng.normal(size=rows.shape), "auto").n_components == len(sizes)
    assert counts == [*asked, len(sizes)]  # The search is rough, and the last fit exact.


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(200, 12), (20, 50)])
def test_kaiser_keeps_the_eigenvalues_above_average(shape, standardize):
    rows = np.random.default_rng(0).normal(size=shape) * np.linspace(1, 3, shape[1])
    values = np.linalg.eigvalsh((np.corrcoef if standardize else np.cov)(rows.T))
    for data in (np.column_stack([rows, np.ones(len(rows))]), ea.moments(rows), iter([rows])):
        model = ea.fit(data, "kaiser", standardize)
        assert model.n_components == np.count_nonzero(values > values.mean())
        assert model.count_choice.rule == "kaiser"
        assert ("above 1, so" in repr(model)) == standardize


def test_kaiser_looks_further_while_every_component_passes(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(200, 60))
    expected = ea.fit(rows, "kaiser").variances
    monkeypatch.setattr("eigenaxis.analysis.n_components.search._WHOLE_SPECTRUM_COMPONENTS", 4)
    np.testing.assert_allclose(ea.fit(rows, "kaiser", solver="krylov").variances, expected)


def test_kaiser_keeps_one_of_equal_eigenvalues():
    model = ea.fit(ea.Moments.from_covariance(np.eye(3), n_rows=50), "kaiser")
    assert model.n_components == 1
    assert "one was kept all the same" in repr(model)
