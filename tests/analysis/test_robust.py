import numpy as np
import pytest
from numpy.testing import assert_allclose
from row_kinds import KINDS, planted, with_holes
from scipy.linalg import subspace_angles
from sklearn.datasets import load_digits

import eigenaxis as ea


def contaminated(n_rows, n_columns, spread=1.0, seed=0):
    """The first fifth of the rows are a distant cluster."""
    rows, count = planted(n_rows, n_columns, 2, seed=seed), n_rows // 5
    rng = np.random.default_rng(seed + 100)
    centre = rows.mean(axis=0) + 8 * rng.choice([-1, 1], n_columns)
    rows[:count] = centre + spread * rng.standard_normal((count, n_columns))
    return rows, count


def degrees_between(first, second):
    return np.degrees(subspace_angles(first.components.T, second.components.T).max())


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("spread", [0.0, 0.05, 1.0])
@pytest.mark.parametrize("shape", [(60, 6), (500, 10), (100, 300), (20_000, 12)])
def test_a_cluster_cannot_hide(shape, spread, standardize):
    rows, count = contaminated(*shape, spread)
    clean, model = ea.fit(rows[count:], 2, standardize), ea.fit(rows, 2, standardize, robust=True)
    assert degrees_between(ea.fit(rows, 2, standardize), clean) > 20
    assert degrees_between(model, clean) < 5
    flagged = ea.outliers(model, rows, training=True).flagged
    assert flagged[:count].all()
    assert flagged[count:].mean() < 0.05
    assert model.notes[-1].parameters["count"] == len(rows) - model.n_rows


def test_clean_rows_are_kept():
    rows = planted(3000, 10, 3)
    model = ea.fit(rows, 3, robust=True)
    assert model.n_rows > 2990
    assert_allclose(model.variances, ea.fit(rows, 3).variances, rtol=0.02)


def correlated(rng, shape):
    return (rng.standard_normal(shape) + rng.standard_normal((shape[0], 1))) / np.sqrt(2)


def beside_normal(rng, shape, column):
    return np.column_stack([correlated(rng, (shape[0], shape[1] - 1)), column])


FEW_VALUED = {
    "a group": lambda rng, shape: beside_normal(rng, shape, 1 + (rng.random(shape[0]) < 0.2)),
    "one count": lambda rng, shape: beside_normal(rng, shape, rng.poisson(0.3, shape[0])),
    "counts": lambda rng, shape: rng.poisson(0.3, shape),
    "answers": lambda rng, shape: 1 + np.digitize(correlated(rng, shape), [0.5, 1, 1.4, 1.8]),
    "doses": lambda rng, shape: rng.choice([0, 1, 10, 100], shape, p=[0.4, 0.3, 0.2, 0.1]),
    "yes or no": lambda rng, shape: correlated(rng, shape) > 1,
}
SKEWED = {
    "log-normal": lambda rng, shape: np.exp(correlated(rng, shape)),
    "t(3)": lambda rng, shape: rng.standard_t(3, shape),
    "mostly zero": lambda rng, shape: rng.lognormal(size=shape) * (rng.random(shape) < 0.15),
    "overdispersed": lambda rng, shape: rng.negative_binomial(0.5, 0.1, shape),
}


def drawn(law, shape, seed=0):
    return (FEW_VALUED | SKEWED)[law](np.random.default_rng(seed), shape).astype(float)


def robust_fit(rows, **options):
    return ea.fit(rows, 1, standardize=True, robust=True, **options)


@pytest.mark.parametrize("shape", [(300, 2), (150, 8), (500, 30)])
@pytest.mark.parametrize("law", FEW_VALUED | SKEWED)
def test_few_valued_and_skewed_rows_are_kept(law, shape):
    for seed in range(3):
        kept = robust_fit(drawn(law, shape, seed)).n_rows / shape[0]
        assert kept > (0.95 if law in FEW_VALUED else 0.9)


@pytest.mark.parametrize("standardize", [False, True])
def test_digits_are_kept(standardize):
    pixels = load_digits().data
    assert ea.fit(pixels, 2, standardize, robust=True).n_rows > 0.95 * len(pixels)


@pytest.mark.parametrize("law", FEW_VALUED | SKEWED)
def test_the_same_rows_are_kept_however_columns_are_coded(law):
    rows, rng = drawn(law, (400, 6)), np.random.default_rng(1)
    rows[:5] += 30 * rows.std(axis=0)
    scale = rng.choice([-1, 1], 6) * 10 ** rng.uniform(-4, 4, 6)
    shift = 100 * scale * rng.standard_normal(6)
    model, recoded = robust_fit(rows), robust_fit(rows * scale + shift)
    assert recoded.n_rows == model.n_rows <= 395
    assert_allclose((recoded.mean - shift) / scale, model.mean, atol=1e-9)


@pytest.mark.parametrize("law", FEW_VALUED | SKEWED)
def test_a_cluster_is_found_among_few_valued_and_skewed_rows(law):
    rows, rng = drawn(law, (500, 10)), np.random.default_rng(1)
    offsets = 8 * rng.choice([-1, 1], 10) + 0.5 * rng.standard_normal((100, 10))
    rows[:100] = rows.mean(axis=0) + rows.std(axis=0) * offsets
    model = robust_fit(rows)
    assert 360 < model.n_rows <= 400
    assert (np.abs(model.mean - rows[100:].mean(axis=0)) < 0.2 * rows[100:].std(axis=0)).all()


@pytest.mark.parametrize("wild", [99, 1e300])
def test_a_rare_wild_code_among_answers_is_left_out(wild):
    rows = drawn("answers", (300, 6))
    rows[:6, 2] = wild
    assert_allclose(robust_fit(rows).mean, rows[6:].mean(axis=0))


def test_a_group_with_missing_cells_is_kept():
    holed = with_holes(drawn("a group", (400, 5)), 0.1)
    model = robust_fit(holed, missing="impute")
    assert model.n_rows > 392
    assert ea.calibrate(model, holed).n_rows == model.n_rows


@pytest.mark.parametrize("n_rows", [200, 12_000])
@pytest.mark.parametrize("share", [0.25, 0.26, 0.4])
def test_a_quarter_is_withstood_and_no_more_is_left_out(share, n_rows):
    rows, count = planted(n_rows, 6, 2), round(share * n_rows)
    rows[:count] += np.geomspace(100, 1e9, count)[:, None]
    model = robust_fit(rows)
    assert model.n_rows >= 0.75 * n_rows
    if share == 0.25:
        assert_allclose(model.mean, rows[count:].mean(axis=0))


def test_rows_that_are_mostly_the_same_can_be_fitted():
    rows = np.random.default_rng(0).poisson(0.1, (300, 3))
    assert robust_fit(rows).n_rows == 300


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_data(kind, tmp_path):
    rows = contaminated(300, 8)[0]
    model = ea.fit(KINDS[kind](rows, tmp_path), 2, robust=True)
    assert_allclose(model.variances, ea.fit(rows, 2, robust=True).variances, rtol=1e-8)


@pytest.mark.parametrize("n_components", [2, "auto", 0.9])
@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_with_missing_cells_and_calibration(missing, n_components, tmp_path):
    rows, count = contaminated(500, 10)
    holed = with_holes(rows, 0.03)
    ea.fit(holed, n_components, missing=missing, robust=True).save(tmp_path / "model")
    model = ea.calibrate(ea.load(tmp_path / "model"), holed)
    assert degrees_between(model, ea.fit(rows[count:], 2)) < 5
    flagged = ea.outliers(model, rows).flagged
    assert flagged[:count].all()
    assert flagged[count:].mean() < 0.03


def test_weights_decide_who_the_majority_is():
    rows, count = contaminated(200, 6)
    weights = np.where(np.arange(200) < count, 20, 1)
    model = ea.fit(rows, 2, weights=weights, robust=True)
    assert_allclose(model.mean, rows[:count].mean(axis=0), atol=0.3)


def test_what_cannot_be_fitted_robustly_says_why():
    rows = planted(40, 3, 1)
    for data, words in (
        (rows[:9], "at least 10 rows"),
        (ea.moments(rows), "robust applies to rows"),
        (with_holes(rows, 0.1), "missing value at row"),
        (iter([np.zeros((300_000, 3))] * 2), "read only once"),
    ):
        with pytest.raises(ea.EigenaxisError, match=words):
            ea.fit(data, robust=True)
