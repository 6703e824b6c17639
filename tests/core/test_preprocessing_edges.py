"""The preprocessing options on awkward data, and what they refuse."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from plain_pca import CASES, COUNTS, FACTORS, HOLED, WEIGHTS, plain_pca
from test_preprocessing import SOLVERS, as_stream, check_fit

import eigenaxis as ea

FRAME = pd.DataFrame(COUNTS).add_prefix("c")
NOISE = np.random.default_rng(0).normal(size=(200, 5)) * [5, 4, 3, 2, 1]
each_solver = pytest.mark.parametrize("solver", SOLVERS)


@each_solver
@pytest.mark.parametrize("case", CASES)
def test_float32_products_keep_the_contract(case, solver):
    rows, options = CASES[case]
    rows = np.tile(rows, (4, 30)) * np.random.default_rng(0).uniform(1, 2, (360, 420))
    counts = {"weights": 4, "scale": 30, "column_weights": 30}
    options = {n: np.tile(v, counts[n]) if np.ndim(v) else v for n, v in options.items()}
    model = ea.fit(rows := rows.astype("f4"), 3, solver=solver, **options)
    expected = plain_pca(rows, 3, **options)
    check_fit(model, expected, 1e-4)
    assert_allclose(model.reconstruction_error(rows), expected.errors, 1e-3, 1e-20)


@each_solver
@pytest.mark.parametrize("offset", [1e3, 1e6])
def test_uncentred_rows_far_from_zero_keep_their_small_eigenvalues(offset, solver):
    model = ea.fit(NOISE + offset, center=False, solver=solver)
    assert_allclose(model.variances, np.linalg.svd(NOISE + offset)[1] ** 2 / len(NOISE), 1e-8)


@each_solver
def test_uncentred_rows_have_a_component_each_and_only_zeros_are_constant(solver):
    rows = np.array([[3.0, 0, 2, 1], [3, 0, 5, 0]])
    model = ea.fit(rows, center=False, solver=solver)
    assert_allclose(model.reconstruct(rows), rows, atol=1e-12)
    assert (model.n_components, model.notes[0].parameters["columns"]) == (2, ["x2"])
    assert_allclose(ea.fit(rows[:1], center=False, solver=solver).variances, [14])


@each_solver
@pytest.mark.parametrize("width", [3, 60])
def test_a_fixed_total_costs_one_component(width, solver):
    rows = np.random.default_rng(0).poisson(1e5, (150, width))
    assert ea.fit(rows, row_total=1, solver=solver).n_components == width - 1


def test_logarithms_far_from_zero_keep_their_digits():
    rows = NOISE + 1e11
    rows[:, 4] = np.exp(NOISE[:, 4] * 1e-11)
    logs = np.log1p((rows - rows[0]) / rows[0])
    assert_allclose(ea.fit(rows, log=True).variances, ea.fit(logs).variances, 1e-8)


@pytest.mark.parametrize("is_read_once", [False, True])
def test_means_far_from_zero_and_columns_that_are_constant_or_empty(is_read_once, monkeypatch):
    rows = np.column_stack([HOLED, HOLED[:, 0] * 0 + 0.1, HOLED[:, 0] * np.nan])
    rows[:40, 2] = np.nan
    shifted = rows + 1e7 * (np.arange(16) < 14)
    data = as_stream(shifted, None, monkeypatch)() if is_read_once else shifted
    model = ea.fit(data, 3, standardize=True, missing="mean")
    assert_allclose(model.variances, plain_pca(rows[:, :14], 3, standardize=True).variances, 1e-8)
    assert model.empty_columns == (15,)
    assert model.filled_share == pytest.approx(np.isnan(rows[:, :15]).mean())
    assert [note.parameters.get("columns") for note in model.notes] == [["x16"], None, ["x15"]]


@pytest.mark.parametrize("missing", ["drop", "mean", "impute"])
def test_an_empty_column_has_no_part_in_totals_or_logarithms(missing):
    rows = np.column_stack([COUNTS + 1, np.full(len(COUNTS), np.nan)])
    model = ea.fit(rows, 14, row_total=10, log=True, missing=missing)
    rows[:, -1] = -5
    rebuilt = model.reconstruct(rows)
    assert_allclose(rebuilt[:, :-1], COUNTS + 1)
    assert np.isnan(rebuilt[:, -1]).all()


def test_a_divisor_of_zero_is_harmless_where_nothing_varies():
    rows = np.column_stack([HOLED, np.ones(len(HOLED)), HOLED[:, 0] * np.nan])
    model = ea.fit(rows, 3, scale=[*FACTORS, 0, np.nan], missing="mean")
    assert_allclose(model.variances, plain_pca(HOLED, 3, scale=FACTORS).variances)


def test_numbers_for_the_columns_are_matched_by_name():
    series = pd.Series(FACTORS, FRAME.columns)
    expected = ea.fit(COUNTS, 3, column_weights=FACTORS).components
    for given in (series[::-1], pd.concat([pd.Series({"other": 9}), series]), dict(series[::-1])):
        assert_allclose(ea.fit(FRAME, 3, column_weights=given).components, expected)
    assert ea.fit(FRAME, scale={"C1": 4}).scale.tolist() == [1, 4] + [1] * 12


def test_latitude_weights_are_not_cancelled_by_standardising():
    xr = pytest.importorskip("xarray")
    latitudes = np.array([0, 15, 30, 45, 60, 75, 90], "f4")
    field = xr.DataArray(COUNTS.reshape(-1, 7, 2), {"lat": latitudes}, ("time", "lat", "lon"))
    weights = np.sqrt(np.cos(np.radians([0, 15, 30, 45, 60, 75]))).repeat(2)
    model = ea.fit(field, 3, standardize=True, column_weights="latitude")
    expected = plain_pca(COUNTS[:, :12], 3, standardize=True, column_weights=weights)
    assert_allclose(model.variance_ratio, expected.variances / expected.total)
    assert not model.notes


def test_of_tied_columns_the_first_are_kept():
    rows = np.column_stack([np.roll(NOISE[:, 0], 7 * at) + at for at in range(9)])
    assert ea.fit(rows, top_columns=4).preprocessing.top_columns == (0, 1, 2, 3)
    assert ea.fit(rows, top_columns=99).preprocessing.top_columns is None


def test_sparse_rows_stay_sparse():
    rows = scipy.sparse.random_array((3000, 20_000), density=0.002, format="csr", rng=0)
    rows = rows.multiply(1 / np.arange(1, 20_001) ** 0.3).tocsr()
    rows.data[::97] = np.nan
    options = {"row_total": 1e4, "log1p": True, "top_columns": 200, "missing": "mean"}
    tracemalloc.start()
    model = ea.fit(rows, 3, scale="pareto", **options)
    model.transform(rows), model.reconstruction_error(rows), model.transform(rows[:20])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 20_000 * 8 / 10


def test_reliability_weights_match_numpy_at_any_scale():
    for unit in (1e-20, 1, 1e20):
        moments = ea.moments(COUNTS, 1, WEIGHTS * unit, weight_type="reliability")
        assert_allclose(moments.covariance, np.cov(COUNTS.T, aweights=WEIGHTS))
    assert ea.fit(COUNTS, weights=np.full(90, 0.1), weight_type="reliability").n_rows == 90


@pytest.mark.parametrize("weight_type", ["frequency", "reliability"])
def test_scaling_moments_is_weighting_their_rows(weight_type):
    first, *rest = (ea.moments(b, 1, weight_type=weight_type) for b in np.split(COUNTS + 1e9, 9))
    for batch in rest:
        first = np.float64(0.8) * first + batch
    weights = (0.8 ** np.arange(8, -1, -1)).repeat(10)
    expected = ea.moments(COUNTS, 1, weights, weight_type=weight_type)
    assert_allclose(first.covariance, expected.covariance, 1e-9)
    assert first.n_rows == pytest.approx(expected.n_rows)
    kish = weights.sum() ** 2 / (weights @ weights)
    assert ea.fit(first * 1e-3, weight_type="reliability").n_rows == pytest.approx(kish)


@pytest.mark.parametrize("case", ["uncentred", "pareto", "weighted columns", "top"])
def test_moments_take_the_options_on_columns(case):
    rows, options = CASES[case]
    check_fit(ea.fit(ea.moments(rows), 3, **options), plain_pca(rows, 3, **options))


def test_a_path_is_read_as_the_fitted_file_was(tmp_path):
    FRAME.mask(np.isnan(HOLED), -200).to_csv(path := tmp_path / "rows.csv", index=False)
    ea.fit(ea.read(path, missing_markers="-200"), 3, missing="mean").save(tmp_path / "model")
    model, expected = ea.load(tmp_path / "model"), plain_pca(HOLED, 3)
    assert_allclose(model.transform(path), expected.scores, atol=1e-9)
    assert_allclose(model.reconstruct(path), expected.rebuilt, atol=1e-9)


def test_the_rows_are_never_written_to():
    for rows, options in CASES.values():
        for given in (rows.copy(), scipy.sparse.csr_array(rows)):
            ea.fit(given, 2, **options).reconstruct(given)
            assert_array_equal(scipy.sparse.csr_array(given).toarray(), rows)


ZERO_ROW = COUNTS * (np.arange(90) != 5)[:, None]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (ZERO_ROW, {"row_total": 1}, "row 5, whose sum is 0"),
        (HOLED, {"row_total": 1}, "missing"),
        (COUNTS, {"row_total": 0}, "positive number"),
        (COUNTS, {"row_total": True}, "positive number"),
        (FRAME, {"log": True}, "column 'c.*' has 0 in row 0"),
        (scipy.sparse.csr_array(COUNTS), {"log": True}, "has 0 in row 0"),
        (-COUNTS - 1, {"log": True}, "above 0"),
        (COUNTS, {"log": True, "log1p": True}, "only one"),
        (COUNTS, {"top_columns": 2.5}, "whole number"),
        (COUNTS, {"top_columns": 2, "n_components": 3}, "top_columns=2"),
        (COUNTS, {"scale": True}, "standardize=True"),
        (COUNTS, {"scale": "unit"}, "pareto"),
        (COUNTS, {"scale": "pareto", "standardize": True}, "only one"),
        (COUNTS, {"scale": [1, 2]}, "each of the 14 columns"),
        (COUNTS, {"scale": ["a"] * 14}, "scale"),
        (FRAME, {"scale": {"c3": 0}}, "'c3' varies"),
        (FRAME, {"scale": {"c3": 1e-200}}, "'c3' is too large or small"),
        (FRAME, {"scale": {"c99": 1}}, "c99"),
        (FRAME, {"scale": pd.Series(FACTORS, FRAME.columns + "x")}, "no number for 'c0'"),
        (FRAME, {"column_weights": {"c3": -1}}, "-1 for column 'c3'"),
        (FRAME, {"column_weights": {"c3": np.nan}}, "nan for column 'c3'"),
        (COUNTS, {"column_weights": np.zeros(14)}, "weight 0"),
        (COUNTS, {"column_weights": "area"}, "latitude"),
        (COUNTS, {"column_weights": "latitude"}, "need an xarray"),
        (COUNTS, {"weight_type": "survey"}, "reliability"),
        (COUNTS + 1e200, {"center": False}, "too large"),
        (ea.moments(COUNTS), {"row_total": 1}, "row_total applies to rows"),
    ],
)
def test_refusals_name_their_cause(data, options, message):
    with pytest.raises(ea.EigenaxisError, match=message):
        ea.fit(data, **options)


def test_a_row_of_weight_zero_needs_no_total_or_logarithm():
    weights = 1.0 * (np.arange(90) != 5)
    model = ea.fit((COUNTS + 1) * weights[:, None], 3, weights=weights, row_total=9, log=True)
    check_fit(model, plain_pca(np.delete(COUNTS + 1, 5, 0), 3, row_total=9, log=True))


def test_moments_refuse_what_has_no_meaning():
    moments = ea.moments(COUNTS)
    with pytest.raises(ea.EigenaxisError, match="above 0"):
        -1 * moments
    with pytest.raises(ea.EigenaxisError, match="same weight_type"):
        moments + ea.moments(COUNTS, weight_type="reliability")
