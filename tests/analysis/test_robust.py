import numpy as np
import pytest
from numpy.testing import assert_allclose
from row_kinds import KINDS, planted, with_holes
from scipy.linalg import subspace_angles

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


def test_an_indicator_column_is_not_a_cluster():
    rows = np.column_stack([planted(500, 5, 2), np.arange(500) % 5 == 0])
    assert ea.fit(rows, standardize=True, robust=True).n_rows > 495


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
        (np.vstack([rows, np.ones((60, 3))]), "rows are the same"),
        (ea.moments(rows), "robust applies to rows"),
        (with_holes(rows, 0.1), "missing value at row"),
        (iter([np.zeros((300_000, 3))] * 2), "read only once"),
    ):
        with pytest.raises(ea.EigenaxisError, match=words):
            ea.fit(data, robust=True)
