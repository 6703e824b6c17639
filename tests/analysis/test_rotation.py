import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shared_data import shared_path

import eigenaxis as ea
from eigenaxis.analysis.interpreting import varimax


@pytest.mark.parametrize(("key", "normalize"), [("varimax", True), ("varimax_raw", False)])
def test_loadings_match_r(key, normalize):
    compared = 0
    for path in sorted(shared_path("reference").glob("*.json")):
        reference = json.loads(path.read_text())
        if not reference.get(key):
            continue
        frame = pd.read_csv(path.with_suffix(".csv"))[reference["columns"]].dropna()
        loadings = ea.varimax(ea.fit(frame, 3, True), normalize).loadings
        expected = np.array(reference[key]["loadings"])
        expected = expected[:, np.argsort(-np.square(expected).sum(axis=0))]
        assert_allclose(loadings * np.sign((loadings * expected).sum(axis=0)), expected, atol=1e-5)
        compared += 1
    assert compared


def criterion(loadings):
    return np.var(loadings**2 / (loadings**2).sum(axis=1, keepdims=True), axis=0).sum()


@pytest.mark.parametrize(("width", "count"), [(2, 2), (3, 2), (5, 5), (12, 3), (60, 20), (4, 1)])
def test_it_is_a_maximum_and_keeps_the_reconstruction(width, count):
    rng = np.random.default_rng(width)
    rows = rng.normal(size=(200, width)) @ rng.normal(size=(width, width))
    model = ea.fit(rows, count, True)
    rotated = ea.varimax(model)
    loadings, scores = np.asarray(rotated.loadings), rotated.transform(rows)
    assert_allclose(loadings, ea.interpret(model).loadings @ rotated.rotation, atol=1e-12)
    assert_allclose(scores.T @ scores / 200, np.eye(count), atol=1e-9)
    assert_allclose(scores @ loadings.T * model.scale + model.mean, model.reconstruct(rows))
    assert_allclose(rotated.transform(rows[0]), scores[0])
    assert (np.diff(rotated.variances) <= 1e-8).all()
    for _ in range(30):
        nudge = np.linalg.qr(np.eye(count) + 1e-3 * rng.normal(size=(count, count)))[0]
        assert criterion(loadings @ nudge) <= criterion(loadings) + 1e-12


def test_blocks_of_columns_come_apart_and_frames_stay_frames():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 2)).repeat([3, 2], axis=1) + 0.2 * rng.normal(size=(500, 5))
    frame = pd.DataFrame(values, columns=list("abcde")).assign(same=1.0).astype("float32")
    rotated = ea.varimax(ea.fit(frame, 2, True))
    assert rotated.loadings.round().tolist() == [[1, 0]] * 3 + [[0, 1]] * 2 + [[0, 0]]
    assert rotated.transform(frame).dtypes.to_dict() == {"RC1": "float32", "RC2": "float32"}


def test_axes_without_variance_are_left_out_and_too_many_are_refused():
    assert ea.varimax(ea.fit([[1, 2], [2, 4], [4, 8]], 2)).loadings.shape == (2, 1)
    with pytest.raises(ea.EigenaxisError, match="truncate"):
        ea.varimax(ea.fit(np.random.default_rng(0).normal(size=(300, 260))))


@pytest.mark.parametrize("rotate", [ea.varimax, ea.oblimin])
def test_many_columns_are_gone_over_once_and_give_the_same_rotation(monkeypatch, rotate):
    model = ea.fit(np.random.default_rng(0).laplace(size=(8, 2500)), 6)
    with monkeypatch.context() as patch:
        patch.delattr(varimax, "_from_loadings")
        summed = rotate(model)
    monkeypatch.setattr(varimax, "_MAX_SUMMED_COMPONENTS", 0)
    assert_allclose(summed.rotation, rotate(model).rotation, atol=1e-6)


ROTATIONS = [ea.varimax, ea.promax, ea.oblimin]


@pytest.fixture(scope="module")
def survey():
    """Three correlated traits, with four questions on each, in shuffled order."""
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(400, 3)) + 0.7 * rng.normal(size=(400, 1))
    answers = traits.repeat(4, axis=1) + rng.uniform(0.5, 1.2, 12) * rng.normal(size=(400, 12))
    names = [f"{trait}{number}" for trait in "abc" for number in range(4)]
    return pd.DataFrame(answers, columns=names).iloc[:, rng.permutation(12)]


@pytest.mark.parametrize("method", ["promax", "oblimin"])
def test_oblique_rotations_match_r(method):
    reference = json.loads(shared_path("survey", "bfi.json").read_text())
    model = ea.fit(shared_path("survey", "bfi.csv"), 5, True, missing="drop")
    rotated = getattr(ea, method)(model)
    assert_allclose(rotated.loadings, reference[method]["pattern"], atol=1e-6)
    assert_allclose(rotated.component_correlations, reference[method]["correlations"], atol=1e-6)
    assert_allclose(rotated.communalities, reference["communalities"], atol=1e-9)


def test_oblimin_matches_statsmodels(survey):
    from statsmodels.multivariate.factor_rotation import rotate_factors

    model = ea.fit(survey, 3, True)
    unrotated = np.asarray(ea.interpret(model).loadings)
    expected = rotate_factors(unrotated, "quartimin", tol=1e-8, max_tries=5000)[0]
    pattern = ea.oblimin(model, normalize=False).loadings
    assert_allclose(np.sort(np.abs(pattern)), np.sort(np.abs(expected)), atol=1e-5)


def test_promax_of_power_one_is_varimax(survey):
    model = ea.fit(survey, 3, True)
    assert_allclose(ea.promax(model, 1).loadings, ea.varimax(model).loadings, atol=1e-12)
    for power in (0.5, "4", True, np.nan):
        with pytest.raises(ea.EigenaxisError, match="power must be"):
            ea.promax(model, power)


@pytest.mark.parametrize("rotate", ROTATIONS)
@pytest.mark.parametrize(("count", "standardize"), [(1, True), (3, True), (4, False)])
def test_scores_bear_out_every_table(survey, rotate, count, standardize):
    rows = survey.assign(same=2.0).to_numpy()
    model = ea.fit(rows, count, standardize)
    rotated = rotate(model)
    scores, pattern = rotated.transform(rows), np.asarray(rotated.loadings)
    analysed = (rows - model.mean) / model.scale
    assert_allclose(scores.T @ scores / 400, rotated.component_correlations, atol=1e-9)
    assert_allclose(analysed.T @ scores / 400, rotated.structure, atol=1e-9)
    assert_allclose(pattern @ rotated.component_correlations, rotated.structure, atol=1e-9)
    assert_allclose(scores @ pattern.T * model.scale + model.mean, model.reconstruct(rows))
    assert_allclose((scores @ pattern.T).var(axis=0), rotated.communalities, atol=1e-9)
    assert_allclose(rotated.correlations[0, 0], np.corrcoef(rows[:, 0], scores[:, 0])[0, 1])
    assert_allclose(rotated.variances, (pattern * rotated.structure).sum(axis=0))
    assert_allclose(rotated.variances.sum(), model.variances.sum())
    assert (np.diff(rotated.variances) <= 0).all()
    assert (pattern.max(axis=0) == np.abs(pattern).max(axis=0)).all()
    assert_allclose(np.vstack(list(rotated.transform_batches([rows[:9], rows[9:]]))), scores)


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_it_prints_whole_and_grouped_by_component(survey, rotate):
    table = rotate(ea.fit(survey, 3, True)).loading_tables()[0]
    traits = [name[0] for name in table.columns[0].cells]
    assert traits == [trait for trait in traits[::4] for _ in range(4)]
    for at, column in enumerate(table.columns[1:4]):
        assert (np.diff(column.cells[4 * at : 4 * at + 4]) <= 0).all()
    wide = rotate(ea.fit(np.random.default_rng(0).laplace(size=(20, 300)), 2))
    assert all(f"x{number + 1} " in str(wide) for number in range(300))
    assert wide.loading_tables(most_each=7)[0].n_rows == 14


def test_tables_are_on_the_scale_of_correlations_whatever_the_units(survey):
    rotated = ea.varimax(ea.fit(survey * 1000, 3))
    names, first, *_, communalities = rotated.loading_tables()[0].columns
    assert_allclose(first.cells, rotated.correlations[names.cells, "RC1"])
    assert_allclose(communalities.cells, np.square(rotated.correlations[names.cells]).sum(axis=1))


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_scores_rise_with_the_column_that_the_model_was_oriented_by(survey, rotate):
    survey = survey.assign(a0=-survey.a0)
    assert (rotate(ea.fit(survey, 3, True)).correlations["a0"] < 0).any()
    assert (rotate(ea.fit(survey, 3, True).oriented("a0")).correlations["a0"] > 0).all()


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_it_asks_for_k_unless_that_was_chosen(survey, rotate):
    with pytest.raises(ea.EigenaxisError, match="Choose k first"):
        rotate(model := ea.fit(survey, standardize=True))
    rotated = rotate(model.truncate(3))
    assert rotated.n_components == 3
    with pytest.raises(ea.EigenaxisError, match=r"rotation\.model"):
        rotate(rotated)
    assert rotate(ea.fit(survey[["a0", "a1", "b0"]], 3)).n_components == 3


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_it_is_saved_and_scores_new_rows(survey, rotate, tmp_path):
    rotated = rotate(ea.fit(survey[:300], 3, True), normalize=False)
    rotated.save(path := tmp_path / "rotated.eax")
    loaded = ea.load(path)
    assert str(loaded) == str(rotated)
    assert loaded.transform(survey[300:].iloc[:, ::-1]).equals(rotated.transform(survey[300:]))
    for matrix in (rotated.matrix * 2, rotated.matrix * 0):
        replace(rotated, matrix=matrix).save(path)
        with pytest.raises(ea.EigenaxisError, match="rotation does not fit"):
            ea.load(path)


def test_columns_that_were_set_aside_are_not_listed(survey):
    table = ea.varimax(ea.fit(survey, 2, top_columns=7)).loading_tables()[0]
    assert set(table.columns[0].cells) == set(survey.var().nlargest(7).index)
