from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from row_kinds import KINDS, planted, with_holes
from scipy import sparse

import eigenaxis as ea
from eigenaxis.analysis.outliers.leave_one_out import left_out


def false_alarms(fit, variances, n_rows, repeats, training=False):
    rng = np.random.default_rng(0)
    size = len(variances)
    root = np.sqrt(variances)[:, None] * np.linalg.qr(rng.standard_normal((size, size)))[0]
    new, rates = rng.standard_normal((5000, size)) @ root, []
    for _ in range(repeats):
        fitted = rng.standard_normal((n_rows, size)) @ root
        result = ea.outliers(fit(fitted), fitted if training else new, training=training)
        rates.append([np.mean(result.t2 > result.t2_limit), np.mean(result.spe > result.spe_limit)])
    return np.mean(rates, axis=0)


def assert_near_one_percent(rates):
    assert ((rates >= 0.004) & (rates <= 0.02)).all(), rates


def test_worked_t2_limits():
    rows = planted(20, 6, 3, noise=0.05)
    model = ea.fit(rows, 3)
    assert_allclose(ea.outliers(model, rows, 0.05, training=True).t2_limit, 6.819906, rtol=1e-7)
    assert_allclose(ea.outliers(model, rows, 0.05).t2_limit, 11.254535, rtol=1e-7)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("route", ["plain", "calibrated", "training"])
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "repeats"), [(30, 10, 60), (30, 150, 60), (100, 200, 15), (1000, 20, 3)]
)
def test_each_limit_holds_its_rate(n_rows, n_columns, repeats, route, standardize):
    def fit(rows):
        model = ea.fit(rows, 3, standardize)
        return ea.calibrate(model, rows) if route == "calibrated" else model

    variances = 1 / np.arange(1, n_columns + 1)
    assert_near_one_percent(false_alarms(fit, variances, n_rows, repeats, route == "training"))


def test_the_spectrum_on_which_jackson_and_mudholkar_fail():
    variances = np.array([30, 20, 1] + [0.1] * 20)
    assert_near_one_percent(false_alarms(lambda rows: ea.fit(rows, 2), variances, 1000, 4))


def test_filled_cells_do_not_tighten_the_limit_on_complete_rows():
    def fit(rows):
        return ea.fit(with_holes(rows, 0.15), 2, missing="impute")

    assert_near_one_percent(false_alarms(fit, np.array([60, 40] + [1] * 38), 500, 4))


@pytest.mark.parametrize("shape", [(25, 8), (12, 40)])
def test_the_contour_integral_equals_refitting_without_the_row(shape):
    rows, (n, k) = planted(*shape, 2), (shape[0], 3)
    left, singular, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    rank = min(n - 1, shape[1])
    values, squares = (singular[:rank] / singular[k]) ** 2, left[:, :rank] ** 2 * n / (n - 1)
    t2 = left_out(values, np.ones(len(values)), k, n, squares)[0]
    for at in range(n):
        model = ea.fit(np.delete(rows, at, axis=0), k, ddof=1)
        direct = np.square(model.transform(rows[at], whiten=True)).sum()
        to_n_rows = (n * n - 1) * (n - 1) * (n - 2 - k) / (n * n * (n - 2) * (n - 1 - k))
        assert_allclose(t2[at], direct * to_n_rows, rtol=1e-3, atol=1e-3)


def spectra(rng, n_rows):
    places = np.linspace(0, 1, 650)
    bands = np.exp(-np.square((places - np.linspace(0, 1, 25)[:, None]) / 0.05))
    heights = rng.standard_normal((n_rows, 25)) * 0.7 ** (np.arange(25) * 7 % 25)
    return heights @ bands + 0.003 * rng.standard_normal((n_rows, 650))


@pytest.mark.parametrize(
    ("n_rows", "draw"),
    [
        (460, spectra),
        (100, lambda rng, n: rng.standard_normal((n, 1000)) / np.sqrt(np.arange(1, 1001))),
        (600, lambda rng, n: rng.standard_normal((n, 300))),
    ],
    ids=["spectra", "wide", "flat"],
)
def test_limits_hold_their_rate_after_a_krylov_fit(n_rows, draw):
    rng, rates = np.random.default_rng(0), []
    new = draw(rng, 3000)
    for _ in range(8):
        model = ea.fit(rows := draw(rng, n_rows), 3, solver="krylov")
        assert model.spectrum is None
        results = ea.outliers(model, new), ea.outliers(model, rows, training=True)
        rates.append([result.flagged.mean() for result in results])
    assert_allclose(np.log2(np.mean(rates, axis=0) / 0.01), 0, atol=1)


def test_limits_on_sparse_rows_do_not_depend_on_the_solver():
    rng = np.random.default_rng(0)
    rows = sparse.csr_array(rng.poisson(0.05, (6000, 400)).astype(float))
    rows, new = rows[:3000], rows[3000:]
    model, whole = (ea.fit(rows, 3, solver=solver) for solver in ("krylov", "covariance"))
    assert_allclose(ea.outliers(model, new).spe_limit, ea.outliers(whole, new).spe_limit, 0.02)
    results = ea.outliers(model, rows, training=True), ea.outliers(ea.calibrate(model, rows), new)
    assert all(0.005 <= result.flagged.mean() <= 0.02 for result in results)


def test_a_model_with_only_its_leading_variances_asks_for_calibration():
    rows = planted(200, 300, 3)
    model = replace(ea.fit(rows, 3, solver="krylov"), spectrum_estimate=None)
    assert ea.needs_calibration(model)
    with pytest.raises(ea.EigenaxisError, match=r"calibrate\(model, data\)"):
        ea.outliers(model, rows)
    whole = ea.outliers(ea.fit(rows, 3, solver="covariance"), rows)
    assert_allclose(
        ea.outliers(ea.calibrate(model, rows), rows).spe_limit, whole.spe_limit, rtol=0.03
    )


@pytest.mark.parametrize("kind", KINDS)
def test_calibrating_on_every_kind_of_data(kind, tmp_path):
    rows = with_holes(planted(300, 8, 2), 0.01)
    data = KINDS[kind](rows, tmp_path)
    found, expected = (ea.calibrate(ea.fit(x, 2, missing="drop"), x) for x in (data, rows))
    # The partitions of a Dask frame each number their rows from 0, which makes other folds.
    for name, shape in expected.calibration.items():
        assert_allclose(found.calibration[name][:2], shape[:2], rtol=0.02)


def test_weights_count_as_repeats():
    rows, weights = planted(80, 6, 2), np.arange(80) % 3
    weighted, repeated = ea.fit(rows, 2, weights=weights), ea.fit(rows.repeat(weights, axis=0), 2)
    assert_allclose(ea.outliers(weighted, rows).p_value, ea.outliers(repeated, rows).p_value)
    found = ea.calibrate(weighted, rows, weights=weights).calibration
    expected = ea.calibrate(repeated, rows.repeat(weights, axis=0)).calibration
    assert_allclose(found["fitted_spe"], expected["fitted_spe"])


@pytest.mark.parametrize(
    ("fit", "words"),
    [
        (lambda rows: ea.fit(rows[:6]), "keep at most 3"),
        (lambda rows: ea.fit(rows[:3], 1), "at least 4 fitted rows"),
        (lambda rows: ea.fit(rows, 2, weights=np.full(40, 1 / 40)), "weights count"),
        (lambda rows: ea.fit(ea.Moments.from_covariance(np.cov(rows.T)), 2), "n_rows"),
    ],
)
def test_too_few_rows_are_an_error(fit, words):
    rows = planted(40, 10, 2)
    with pytest.raises(ea.EigenaxisError, match=words):
        ea.outliers(fit(rows), rows)


@pytest.mark.parametrize("training", [False, True])
def test_every_allowed_size_gives_finite_limits(training):
    rng = np.random.default_rng(0)
    tables = [rng.standard_normal((n, d)) for n in (4, 5, 7) for d in (1, 2, 3, 50)]
    for rows in [*tables, np.eye(7), np.vstack([np.eye(4), -np.eye(4)])]:
        for k in range(1, min(rows.shape[1], len(rows) - 3) + 1):
            model = ea.fit(rows, k, standardize=k == 2)
            for limited in (model, ea.calibrate(model, rows)):
                result = ea.outliers(limited, rows, training=training)
                assert np.isfinite([result.t2_limit, result.spe_limit, *result.p_value]).all()


def test_calibrating_refuses_other_data():
    rows = planted(100, 6, 2)
    model = ea.fit(rows, 2)
    for other, words in (
        (rows[:90], "90 rows"),
        (rows + 1, "another mean"),
        (rows[:, :5], "5 numeric col"),
    ):
        with pytest.raises(ea.EigenaxisError, match=words):
            ea.calibrate(model, other)


@pytest.mark.parametrize(
    "damage",
    [{"t2": None}, {"spe": None}, {"spe": [1.0, 0.0, 0.0]}, {"t2": [1.0]}, {"t2": "abc"}, {"x": 1}],
)
def test_a_damaged_calibration_is_not_loaded(damage, tmp_path):
    rows = planted(50, 6, 2)
    model = ea.calibrate(ea.fit(rows, 2), rows)
    replace(model, calibration={**model.calibration, **damage}).save(tmp_path / "model")
    with pytest.raises(ea.EigenaxisError, match="its calibration"):
        ea.load(tmp_path / "model")


def test_a_designed_experiment_with_tied_axes_flags_none_of_its_runs():
    design = np.array(np.meshgrid(*[[-1.0, 1.0]] * 5)).reshape(5, -1).T
    assert not ea.outliers(ea.fit(design, 2), design).flagged.any()
