import json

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


def test_many_columns_are_gone_over_once_and_give_the_same_rotation(monkeypatch):
    model = ea.fit(np.random.default_rng(0).laplace(size=(8, 2500)), 6)
    with monkeypatch.context() as patch:
        patch.delattr(varimax, "_from_loadings")
        summed = ea.varimax(model)
    monkeypatch.setattr(varimax, "_MAX_SUMMED_COMPONENTS", 0)
    assert_allclose(summed.rotation, ea.varimax(model).rotation, atol=1e-6)
