"""`TruncatedSVD` beside scikit-learn's. Its own tests for it run in test_their_suite.py."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.utils import estimator_checks

from eigenaxis.sklearn import TruncatedSVD

ROWS = np.random.default_rng(0).poisson(np.geomspace(0.1, 5, 12), (80, 12)).astype(float)
ATTRIBUTES = ["components_", "explained_variance_", "explained_variance_ratio_", "singular_values_"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks():
    results = estimator_checks.check_estimator(TruncatedSVD())
    assert sum(result["status"] == "passed" for result in results) > 35


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csc_matrix, pd.DataFrame, np.float32])
def test_it_gives_what_arpack_does(kind):
    ours = pickle.loads(pickle.dumps(TruncatedSVD(4).fit(kind(ROWS))))
    theirs = decomposition.TruncatedSVD(4, algorithm="arpack", random_state=0).fit(kind(ROWS))
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4, strict=True)
    scores = ours.transform(kind(ROWS))
    assert_allclose(scores, theirs.transform(kind(ROWS)), atol=1e-3, strict=True)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-3)
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


def test_the_explained_variance_keeps_its_digits_far_from_zero():
    svd = TruncatedSVD(12).fit(ROWS + 1e6)
    assert_allclose(svd.explained_variance_ratio_.sum(), 1, 1e-8)


def test_components_that_a_program_assigns_are_followed():
    svd = TruncatedSVD(4).fit(ROWS)
    svd.components_ = -svd.components_[:2]
    assert_allclose(svd.transform(ROWS), ROWS @ svd.components_.T, atol=1e-12)


def test_with_fewer_rows_than_components_each_row_gives_one():
    assert TruncatedSVD(5).fit_transform(ROWS[:3]).shape == (3, 3)


def test_a_frame_comes_back_if_asked_for():
    scores = TruncatedSVD().set_output(transform="pandas").fit_transform(pd.DataFrame(ROWS))
    assert list(scores.columns) == ["truncatedsvd0", "truncatedsvd1"]
