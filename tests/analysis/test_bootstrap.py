import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from row_kinds import KINDS, with_holes

import eigenaxis as ea
from eigenaxis.analysis.bootstrap.drawing import draw
from eigenaxis.analysis.fitted_rows import FittedRows
from eigenaxis.analysis.uncertainty import standard_errors

OPTIONS = [
    {},
    {"standardize": True},
    {"scale": "pareto"},
    {"center": False},
    {"center": False, "standardize": True},
    {"standardize": True, "column_weights": {"x1": 0, "x2": 2}},
]


def factors(n_columns):
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((n_columns, 3)))[0]
    return axes * np.sqrt(np.array([4, 1, 0.2]) * n_columns)


def skewed(n_rows, n_columns, seed=0):
    values = np.random.default_rng(seed).exponential(size=(n_rows, 3 + n_columns)) - 1
    return values[:, :3] @ factors(n_columns).T + values[:, 3:]


def loadings_like(model, reference):
    signs = np.sign(np.vecdot(model.components, reference.components))
    return model.components.T * signs * np.sqrt(model.variances)


def widths(intervals):
    return np.diff(intervals)[..., 0]


def assert_same(found, expected, tolerance=1e-5):
    assert_allclose(found.variances, expected.variances, tolerance)
    assert_allclose(found.loadings, expected.loadings, tolerance, tolerance)


@pytest.mark.parametrize(("shape", "standardize"), [((150, 6), False), ((150, 15), True)])
def test_intervals_cover_on_skewed_data(shape, standardize):
    covariance = factors(shape[1]) @ factors(shape[1]).T + np.eye(shape[1])
    truth, hits = ea.fit(ea.Moments.from_covariance(covariance), 2, standardize), []
    for seed in range(200):
        rows = skewed(*shape, seed)
        model = ea.fit(rows, 2, standardize)
        found = ea.bootstrap(model, rows, 199, seed=seed)
        pairs = (found.variances, truth.variances), (found.loadings, loadings_like(truth, model))
        hits.append([np.mean((ends[..., 0] <= x) & (x <= ends[..., 1])) for ends, x in pairs])
    assert_allclose(np.mean(hits, axis=0), 0.95, atol=0.03)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    ("shape", "error"), [((120, 7), 1e-9), ((200, 40), 0.1), ((80, 400), 0.15)]
)
def test_resamples_are_those_that_a_loop_of_fits_gives(shape, error, options):
    """The error is a share of the resamples' own spread."""
    rows = skewed(*shape) + 3
    model = ea.fit(rows, 2, **options)
    resamples, _ = draw(FittedRows.open(model, rows), 30, 0)
    refits = [ea.fit(rows, 2, weights=counts, **options) for counts in resamples.counts[-30:, :-1]]
    variances = np.array([refit.variances for refit in refits])
    loadings = np.array([loadings_like(refit, model) for refit in refits]).T
    found = np.array([np.vstack([part for _, part in resamples.loadings(j)]) for j in range(2)])
    gaps = resamples.eigenvalues[-30:, :2] - variances
    assert (np.median(np.abs(gaps), axis=0) < error * variances.std(axis=0)).all()
    assert np.median(np.abs(found[..., -30:] - loadings)) < error * loadings.std(axis=2).mean()


def test_swaps_and_signs_do_not_widen_the_intervals():
    rows = np.random.default_rng(0).laplace(size=(400, 3))
    rows = np.vstack([rows * signs for signs in [(1, 1, 1), (-1, 1, 1), (1, -1, 1), (1, 1, -1)]])
    rows *= np.sqrt([1.3, 1, 0.1]) / rows.std(axis=0)
    model = ea.fit(rows, 2)
    found = ea.bootstrap(model, rows)
    assert found.loadings[0, 0, 0] > 0.9
    assert found.loadings[1, 1, 0] > 0.8
    turned = ea.bootstrap(ea.fit(rows * [-1, 1, 1], 2), rows * [-1, 1, 1])
    assert_allclose(turned.loadings[0, 0], found.loadings[0, 0], 1e-6)


def test_it_says_which_components_are_not_separated():
    rows = np.random.default_rng(0).standard_normal((800, 5)) * [5, 3, 3, 1, 1]
    found = ea.bootstrap(ea.fit(rows, 4), rows)
    assert found.separated.tolist() == [True, False, False, False]
    assert "PC2, PC3, PC4" in found.text("en")
    assert "신뢰구간" in found.text("ko")


@pytest.mark.parametrize("kind", ["pandas", "sparse", "dask", "batches", "csv"])
def test_every_kind_of_rows_gives_the_same_intervals(kind, tmp_path):
    rows = with_holes(skewed(400, 14), 0.005)
    expected = ea.bootstrap(ea.fit(rows, 2, True, missing="drop"), rows, 100)
    data = KINDS[kind](rows, tmp_path)
    assert_same(ea.bootstrap(ea.fit(data, 2, True, missing="drop"), data, 100), expected)


def test_sparse_columns_get_finite_intervals():
    rng = np.random.default_rng(0)
    rows = rng.poisson(np.exp(rng.standard_normal((300, 1)) + np.linspace(-7, 1, 40))) * 1.0
    rows[:, 0] = 0
    for standardize in (False, True):
        model = ea.fit(scipy.sparse.csr_array(rows), 2, standardize, log1p=True)
        found = ea.bootstrap(model, scipy.sparse.csr_array(rows), 100)
        assert_same(found, ea.bootstrap(model, rows, 100))
        assert_allclose(found.loadings[0], 0, atol=1e-12)
        assert np.abs(found.loadings).max() < 2


def test_offsets_units_and_divisors_change_nothing():
    rows = skewed(300, 15)
    expected = ea.bootstrap(ea.fit(rows, 2, True), rows, 100)
    moved = (rows + 1e7) * np.logspace(-9, 9, 15)
    assert_same(ea.bootstrap(ea.fit(moved, 2, True, ddof=1), moved, 100), expected)


@pytest.mark.parametrize("factor", [1e-100, 1e100])
def test_intervals_scale_with_the_data(factor):
    rows = skewed(50, 20)
    expected, found = (ea.bootstrap(ea.fit(x, 2), x, 100) for x in (rows, rows * factor))
    assert_allclose(found.variances / factor**2, expected.variances, 1e-5)


def test_columns_in_very_different_units_each_get_their_interval():
    rows = np.random.default_rng(0).standard_normal((2000, 4)) * [1e9, 1e6, 1e3, 1]
    model = ea.fit(rows)
    relative = widths(ea.bootstrap(model, rows).variances) / model.variances
    assert_allclose(relative, 2 * 1.96 * np.sqrt(2 / 2000), 0.25)


@pytest.mark.parametrize("most", [4, 3000])
def test_whole_weights_count_rows(most):
    rows, weights = skewed(60, 5), np.random.default_rng(0).integers(0, most, 60)
    model = ea.fit(rows, 2, weights=weights)
    found = ea.bootstrap(model, rows, weights=weights)
    expected = ea.bootstrap(model, rows.repeat(weights, axis=0))
    assert_allclose(widths(found.variances), widths(expected.variances), 0.3)
    assert_allclose(widths(found.loadings).mean(), widths(expected.loadings).mean(), 0.2)


def test_other_weights_stay_with_their_rows():
    rows, weights = skewed(100, 5), np.full(100, 7.5)
    found = ea.bootstrap(ea.fit(rows, 2, weights=weights), rows, weights=weights)
    assert_same(found, ea.bootstrap(ea.fit(rows, 2), rows))
    assert "bootstrap.weights_stay" in [note.code for note in found.notes]


def test_reliability_weights_stay_with_their_rows_at_any_scale():
    rows, weights = skewed(100, 5), np.random.default_rng(0).integers(1, 9, 100)
    model = ea.fit(rows, 2, weights=weights, weight_type="reliability")
    expected = ea.bootstrap(ea.fit(rows, 2, weights=weights / 10), rows, weights=weights / 10)
    assert_same(ea.bootstrap(model, rows, weights=weights), expected)


def test_row_steps_and_chosen_columns_are_those_of_the_fit():
    counts = np.exp(skewed(100, 30) / 4)
    model = ea.fit(counts, 2, True, row_total=100, log=True, top_columns=20)
    found, kept = ea.bootstrap(model, counts, 100), model.std > 0
    logs = np.log(counts / counts.sum(axis=1, keepdims=True))[:, kept]
    expected = ea.bootstrap(ea.fit(logs, 2, True), logs, 100)
    assert_allclose(found.variances, expected.variances, 1e-5)
    assert_allclose(found.loadings[kept], expected.loadings, atol=1e-5)
    assert not found.loadings[~kept].any()


@pytest.mark.parametrize("options", [OPTIONS[2], OPTIONS[5]], ids=str)
def test_standard_errors_allow_for_scales_and_column_weights(options):
    samples = np.random.default_rng(0).normal(size=(400, 300, 3)) @ [
        [3, 2, 1],
        [0, 1, 2],
        [0, 0, 1],
    ]
    models = [ea.fit(rows, **options) for rows in samples]
    spread = np.std([model.variances for model in models], axis=0)
    assert_allclose(standard_errors(models[0]), spread, 0.25)


def test_sorted_rows_give_intervals_as_wide_as_shuffled_ones():
    rows = skewed(5120, 4)
    model = ea.fit(rows, 1)
    ordered = rows[np.argsort(model.transform(rows)[:, 0])]
    found, expected = (widths(ea.bootstrap(model, x).variances) for x in (ordered, rows))
    assert_allclose(found, expected, 0.25)


def test_components_without_variance_and_a_single_column():
    rows = skewed(50, 3) @ np.ones((3, 3))
    found = ea.bootstrap(ea.fit(rows, 3), rows)
    assert found.variances[0, 0] > 0
    assert not found.variances[1:].any()
    assert_allclose(ea.bootstrap(ea.fit(rows[:, :1], 1, True), rows[:, :1]).loadings, 1)


def test_memory_does_not_grow_with_resamples_times_columns():
    rows = skewed(30, 10_000)
    model = ea.fit(rows, 1)
    tracemalloc.start()
    ea.bootstrap(model, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 1000 * 10_000 / 2


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m, x: ea.bootstrap(m, x + 1), "fitted"),
        (lambda m, x: ea.bootstrap(m, x, level=95), "such as 0.95"),
        (lambda m, x: ea.bootstrap(m, x, 10), "at least 40"),
        (lambda m, x: ea.bootstrap(m, x, seed=-1), "seed"),
        (lambda m, x: ea.bootstrap(x, m), "model"),
        (lambda m, x: ea.bootstrap(ea.fit(x[:5]), x[:5]), "at least 10 rows"),
        (lambda m, x: ea.bootstrap(ea.fit(h := with_holes(x, 0.1), missing="impute"), h), "filled"),
    ],
)
def test_refusals_name_the_cause(call, words):
    rows = skewed(50, 4)
    with pytest.raises(ea.EigenaxisError, match=words):
        call(ea.fit(rows, 2), rows)
