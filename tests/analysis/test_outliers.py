import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from row_kinds import KINDS, planted, reference, with_holes

import eigenaxis as ea

SETS = ["usarrests", "iris", "decathlon", "airquality", "longley", "penguins", "gasoline"]


@pytest.fixture(scope="module")
def monitored():
    rows = planted(600, 12, 3)
    fitted, new = rows[:400], rows[400:].copy()
    new[5, 7] += 6
    new[9, [2, 10]] += 9, -6
    return ea.fit(fitted, 3), new


@pytest.mark.parametrize("key", ["mdatools_scaled", "mdatools_unscaled"])
@pytest.mark.parametrize("name", [*SETS, "tep_normal_train"])
def test_statistics_match_mdatools(name, key):
    answers, frame = reference(name)
    expected, frame = answers[key], frame.dropna()
    model = ea.fit(frame, expected["ncomp"], expected["scale"], ddof=1)
    result = ea.outliers(model, frame)
    assert_allclose(result.t2, expected["t2"], rtol=1e-9)
    assert_allclose(result.spe, expected["q"], rtol=1e-9)
    # mdatools leaves out the factor that a new row's distance from the sample mean adds.
    limit = expected["limits"]["jm"]["alpha_0.01"]["t2"] * (len(frame) + 1) / len(frame)
    assert_allclose(result.t2_limit, limit, rtol=1e-9)


def test_tennessee_eastman():
    answers, fitted = reference("tep_normal_train")
    model = ea.calibrate(ea.fit(fitted, 9, standardize=True, ddof=1), fitted)
    results = {}
    for expected in answers["mdatools_scaled"]["new_data"]:
        name = expected["file"].removesuffix(".csv")
        results[name] = result = ea.outliers(model, reference(name)[1])
        assert_allclose([result.t2, result.spe], [expected["t2"], expected["q"]], rtol=1e-9)
    normal = results["tep_normal_test"]
    assert (normal.spe > normal.spe_limit).mean() <= 0.026
    assert results["tep_fault01"].flagged[160:].mean() > 0.99
    assert results["tep_fault04"].flagged[160:].mean() > 0.95


def test_each_biased_tennessee_eastman_sensor_is_named_first():
    fitted, normal = reference("tep_normal_train")[1], reference("tep_normal_test")[1]
    model = ea.fit(fitted, 9, standardize=True)
    for sensor, std in zip(model.columns, model.std, strict=True):
        result = ea.outliers(model, normal.assign(**{sensor: normal[sensor] + 5 * std}))
        assert np.mean([names[0] == sensor for names in result.blame if names]) >= 0.95


@pytest.mark.parametrize("standardize", [False, True])
def test_a_biased_sensor_is_named_first(standardize):
    rows = planted(700, 15, 4, noise=0.7)
    model = ea.fit(rows[:500], 4, standardize)
    for sensor in range(15):
        result = ea.outliers(model, rows[500:] + 5 * model.std * (np.arange(15) == sensor))
        assert result.flagged.mean() > 0.5
        assert (result.contributions[result.flagged].argmax(axis=1) == sensor).mean() >= 0.95


def test_blame_names_each_faulty_variable_and_no_other(monitored):
    result = ea.outliers(*monitored)
    assert (result.blame[5], result.blame[9]) == (("x8",), ("x3", "x11"))
    assert [bool(names) for names in result.blame] == result.flagged.tolist()


def test_a_contribution_is_the_fall_from_the_best_correction(monitored):
    model, rows = monitored
    shifts = np.array([-1.0, 0.0, 1.0])
    for column in range(12):
        result = ea.outliers(model, rows[9] + np.outer(shifts, np.arange(12) == column))
        oddness = result.t2 / result.t2_flag_limit + result.spe / result.spe_flag_limit
        curvature, slope, _ = np.polyfit(shifts, oddness, 2)
        assert_allclose(result.contributions[1, column], slope**2 / (4 * curvature), rtol=1e-7)


@pytest.mark.parametrize("calibrated", [False, True])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("alpha", [0.3, 0.01, 1e-6])
def test_limits_flags_and_p_values_agree(calibrated, training, alpha):
    rows = planted(240, 30, 2)
    model = ea.fit(rows[:40], 4)
    model = ea.calibrate(model, rows[:40]) if calibrated else model
    wild = model.mean + (rows[40:] - model.mean) * np.geomspace(0.1, 30, 200)[:, None]
    result = ea.outliers(model, wild, alpha, training)
    halved = ea.outliers(model, wild, alpha / 2, training)
    assert 0 < result.flagged.sum() < 200
    assert_array_equal(
        result.flagged, (result.t2 > halved.t2_limit) | (result.spe > halved.spe_limit)
    )
    assert_array_equal(result.flagged, result.p_value < alpha)
    assert_array_equal(result.t2 > result.t2_limit, result.t2_p < alpha)
    assert_array_equal(result.spe > result.spe_limit, result.spe_p < alpha)


@pytest.mark.parametrize("standardize", [False, True])
def test_no_verdict_depends_on_the_divisor(standardize):
    rows = planted(130, 10, 2)
    first, second = (
        ea.outliers(ea.fit(rows[:30], 3, standardize, ddof), rows[30:]) for ddof in (0, 1)
    )
    assert_allclose([first.t2, first.t2_p, first.spe_p], [second.t2, second.t2_p, second.spe_p])


def test_a_row_gets_the_same_verdict_alone(monitored):
    model, rows = monitored
    together = ea.outliers(model, rows)
    for at in (0, 5, 9):
        alone = ea.outliers(model, rows[at])
        assert_allclose(alone.p_value, together.p_value[[at]], rtol=1e-7)
        assert alone.blame == [together.blame[at]]
        assert_allclose(alone.contributions, together.contributions[[at]], atol=1e-12)


@pytest.mark.parametrize("missing", ["drop", "impute"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rows(monitored, kind, missing, tmp_path):
    model, rows = monitored
    rows = with_holes(rows, 0.01)
    expected = ea.outliers(model, rows, missing=missing)
    result = ea.outliers(model, KINDS[kind](rows, tmp_path), missing=missing)
    assert_array_equal(np.isnan(result.t2), np.isnan(rows).any(axis=1) & (missing == "drop"))
    assert_allclose([result.t2, result.spe], [expected.t2, expected.spe], rtol=1e-9)
    assert_allclose(result.contributions, expected.contributions, atol=1e-9)
    assert result.blame == expected.blame
    assert np.asarray(result.to_frame()["flagged"]).tolist() == expected.flagged.tolist()


def test_a_frame_keeps_its_index_and_labels(monitored):
    model, rows = monitored
    frame = pd.DataFrame(rows, index=[f"run {at}" for at in range(200)])
    result = ea.outliers(model, frame.assign(blame="nobody", shift="night"))
    table = result.to_frame()
    assert list(table) == ["blame_label", "shift", "t2", "spe", "t2_p", "spe_p", "flagged", "blame"]
    assert table.loc["run 9", "blame"] == "x3, x11"
    assert result.contributions.to_frame().loc["run 5"].idxmax() == "x8"
    assert "Row run 9" in repr(result)
    assert "run 9 행" in result.summary("ko")


def test_batches_of_a_file_keep_labels_and_order(tmp_path):
    rows = planted(150_000, 6, 2)
    model = ea.fit(rows, 2)
    rows[[3, 149_000], 1] = np.nan
    ids = [f"id{at}" for at in range(len(rows))]
    frame = pl.DataFrame(rows, nan_to_null=True).with_columns(id=pl.Series(ids))
    frame.write_csv(tmp_path / "rows.csv")
    batches = [
        b.to_frame() for b in ea.outlier_batches(model, tmp_path / "rows.csv", missing="drop")
    ]
    table, expected = pl.concat(batches), ea.outliers(model, rows, missing="drop")
    assert len(batches) > 1
    assert table["id"].to_list() == ids
    assert_allclose(table["spe"], expected.spe, rtol=1e-9)
    assert table["blame"].to_list() == [", ".join(names) for names in expected.blame]


def test_an_iterator_gives_contributions_only_if_asked_beforehand(monitored):
    model, rows = monitored
    result = ea.outliers(model, iter([rows[:50], rows[50:]]))
    assert result.blame[5] == ("x8",)
    with pytest.raises(ea.EigenaxisError, match="contributions=True"):
        _ = result.contributions
    result = ea.outliers(model, iter([rows[:50], rows[50:]]), contributions=True)
    assert_allclose(result.contributions, ea.outliers(model, rows).contributions, atol=1e-12)


def test_rows_that_changed_are_not_explained(monitored):
    model, rows = monitored
    rows = rows.copy()
    result = ea.outliers(model, rows)
    rows[5] = rows[6]
    with pytest.raises(ea.EigenaxisError, match="have changed"):
        _ = result.blame


def test_no_rows_give_no_verdicts(monitored):
    result = ea.outliers(monitored[0], np.empty((0, 12)))
    assert (len(result), result.blame, len(result.to_frame())) == (0, [], 0)


@pytest.mark.parametrize("standardize", [False, True])
def test_with_every_axis_t2_is_mahalanobis(standardize):
    rows = planted(60, 5, 2) * np.geomspace(1, 1e9, 5)
    result = ea.outliers(ea.fit(rows, standardize=standardize), rows)
    assert_allclose(result.t2, ea.moments(rows, ddof=1).mahalanobis(rows, squared=True), rtol=1e-7)
    assert not result.spe.any()


@pytest.mark.parametrize("n_components", [None, 7])
@pytest.mark.parametrize("route", ["rows", "moments", "calibrated"])
@pytest.mark.parametrize(("dtype", "n_rows"), [("f8", 100), ("f4", 100), ("f4", 30_000)])
def test_with_every_axis_spe_flags_just_the_rows_off_the_subspace(
    dtype, n_rows, route, n_components
):
    free = planted(n_rows + 100, 5, 5) + 50
    free[-50:] = (free[-50:] - 50) * 1000
    rows = np.column_stack([free, free[:, :3].sum(axis=1), np.full(len(free), 0.1)]).astype(dtype)
    fitted = rows[:n_rows]
    model = ea.fit(ea.moments(fitted) if route == "moments" else fitted, n_components)
    model = ea.calibrate(model, fitted) if route == "calibrated" else model
    rows[3, 5] += 0.02
    rows[4, 6] += 0.02
    result = ea.outliers(model, rows)
    assert np.flatnonzero(result.spe > result.spe_limit).tolist() == [3, 4]
    assert result.blame[3][0] in ("x1", "x2", "x3", "x6")
    assert result.blame[4] == ("x7",)


@pytest.mark.parametrize("unit", [1e-30, 1e-24, 1e-12, 1e12, 1e24])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_verdicts_do_not_depend_on_the_unit(unit, dtype):
    rows = planted(2000, 8, 2)
    plain, scaled = (ea.outliers(ea.fit(x, 2), x) for x in (rows, (rows * unit).astype(dtype)))
    assert_allclose(scaled.p_value, plain.p_value, atol=1e-3)
    assert scaled.blame == plain.blame


def test_limits_travel_with_the_model(tmp_path):
    rows = planted(200, 300, 3)
    model = ea.calibrate(ea.fit(rows, 3, solver="krylov"), rows)
    model.save(tmp_path / "model")
    for copy in (ea.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(ea.outliers(copy, rows).p_value, ea.outliers(model, rows).p_value)
    assert model.truncate(2).calibration is None


@pytest.mark.parametrize("alpha", [0, 1, 5, -0.1, float("nan"), "0.01", None])
def test_a_bad_alpha_is_refused(monitored, alpha):
    with pytest.raises(ea.EigenaxisError, match="alpha is the share"):
        ea.outliers(*monitored, alpha=alpha)


def test_bad_rows_are_named(monitored):
    model, rows = monitored
    with pytest.raises(ea.EigenaxisError, match="must be a fitted model"):
        ea.outliers(rows, model)
    for value, words in ((np.nan, "missing value at row 2"), (np.inf, "inf at row 2")):
        with pytest.raises(ea.EigenaxisError, match=words):
            ea.outliers(model, np.where(np.arange(200)[:, None] == 2, value, rows))


@pytest.mark.parametrize(("dtype", "sentinel"), [("f4", 9.97e36), ("f4", -9999), ("f8", 1e100)])
def test_a_sentinel_value_is_flagged_and_named(dtype, sentinel):
    rows = planted(3000, 8, 2).astype(dtype)
    model = ea.fit(rows, 2)
    rows[17, 4] = sentinel
    result = ea.outliers(model, rows)
    assert (result.p_value[17], result.blame[17][0]) == (0, "x5")


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    ("dtype", "offset", "rtol"), [("f8", 0, 1e-9), ("f8", 1e9, 1e-9), ("f4", 99, 1e-3)]
)
@pytest.mark.parametrize("noise", [1, 0.05, 1e-4])
def test_spe_keeps_its_digits_however_small_the_residual(noise, dtype, offset, rtol, standardize):
    rows = (planted(3000, 12, 3, noise) + offset).astype(dtype)
    model = ea.fit(rows, 3, standardize)
    analysed = (
        rows.astype(float) - model.preprocessing.centre.origin - model.preprocessing.centre.offset
    ) / model.scale
    residuals = analysed - analysed @ model.components.T @ model.components
    assert_allclose(ea.outliers(model, rows).spe, np.square(residuals).sum(axis=1), rtol=rtol)
