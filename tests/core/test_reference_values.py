"""Answers computed by R, and NIST's certified values."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shared_data import shared_path

import eigenaxis as ea

SETS = ["usarrests", "iris", "decathlon", "airquality", "longley", "penguins", "gasoline"]
SETS += ["tep_normal_train", "tep_normal_test", "tep_fault01", "tep_fault04"]


def reference(name):
    return json.loads(shared_path("reference", f"{name}.json").read_text())


def first_rows(answers):
    frame = pd.read_csv(shared_path("reference", answers["file"]))
    return frame[answers["columns"]].iloc[answers["rows_used"][:10]]


@pytest.mark.parametrize("solver", ["auto", "covariance", "gram", "krylov"])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("name", SETS)
def test_prcomp(name, standardize, solver):
    answers = reference(name)
    expected = answers["prcomp_scaled" if standardize else "prcomp_unscaled"]
    path = shared_path("reference", answers["file"])

    model = ea.fit(
        path, None, standardize, ddof=1, columns=answers["columns"], missing="drop", solver=solver
    )

    assert model.n_rows == len(answers["rows_used"])
    assert model.n_components == min(model.n_rows - 1, len(answers["columns"]))
    assert_allclose(np.sqrt(model.variances), expected["sdev"][: model.n_components], rtol=5e-9)
    assert_allclose(model.mean, expected["center"], rtol=1e-13, atol=1e-16)
    if standardize:
        assert_allclose(model.scale, expected["scale"], rtol=1e-12)
    rotation, scores = np.array(expected["rotation"]).T, np.array(expected["scores"])
    count = len(rotation)
    signs = np.sign((rotation * model.components[:count]).sum(axis=1))
    assert_allclose(model.components[:count], signs[:, None] * rotation, atol=1e-9)
    found = model.transform(first_rows(answers)).to_numpy()[:, :count]
    assert_allclose(found, signs * scores, atol=1e-9 * np.abs(scores).max())


@pytest.mark.parametrize("name", [name for name in SETS if name != "gasoline"])
def test_mahalanobis(name):
    answers = reference(name)
    path = shared_path("reference", answers["file"])
    moments = ea.moments(path, ddof=1, columns=answers["columns"], missing="drop")
    found = moments.mahalanobis(first_rows(answers), squared=True)
    # R inverts the same float64 correlation matrix, so both carry its condition number.
    tolerance = max(1e-11, 2.2e-16 * answers["correlation_condition"])
    assert_allclose(found, answers["mahalanobis_sq"], rtol=tolerance)


@pytest.mark.parametrize(("number", "rounding"), [(1, 1e-15), (2, 1e-14), (3, 4e-10), (4, 6e-9)])
def test_nist_certified_values(number, rounding):
    certified = reference("nist_certified")[f"numacc{number}"]
    path = shared_path("reference", certified["file"])
    moments = ea.moments(path, ddof=1)
    assert moments.n_rows == certified["n_rows"]
    assert_allclose(moments.mean, float(certified["mean"]), rtol=1e-15)
    assert_allclose(moments.std, float(certified["sd"]), rtol=rounding)
    assert_allclose(np.sqrt(ea.fit(path, ddof=1).variances), float(certified["sd"]), rtol=rounding)
