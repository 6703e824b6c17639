import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from shared_data import shared_path

import eigenaxis as ea


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(80, 1)) + rng.normal(size=(80, 5))
    return pd.DataFrame(values, columns=list("abcde"))


def figures(result):
    return [result.kmo, result.bartlett_chi2, result.bartlett_df, result.bartlett_p]


def test_it_matches_r():
    reference = json.loads(shared_path("survey", "bfi.json").read_text())
    result = ea.adequacy(shared_path("survey", "bfi.csv"), missing="drop")
    for name in ("kmo", "kmo_by_column", "bartlett_chi2", "bartlett_df", "n_rows"):
        assert_allclose(getattr(result, name), reference[name], rtol=1e-9)


def test_equal_correlations_have_a_closed_form():
    """With 4 columns that correlate at 1/2, each partial correlation is 1/4, and |R| is 5/16."""
    result = ea.adequacy(ea.Moments.from_covariance(np.eye(4) + 1, n_rows=30))
    assert_allclose([result.kmo, *result.kmo_by_column], 0.8)
    chi2 = -(29 - 13 / 6) * np.log(5 / 16)
    p = np.exp(-chi2 / 2) * (1 + chi2 / 2 + chi2**2 / 8)
    assert_allclose(figures(result), [0.8, chi2, 6, p])


def test_unrelated_columns_are_called_so():
    result = ea.adequacy(ea.Moments.from_covariance(np.eye(3), n_rows=30))
    assert figures(result) == [0.5, 0, 3, 1]
    assert "due to chance" in str(result)


def test_units_constants_and_labels_change_nothing(frame):
    result = ea.adequacy((frame * [1e9, 1, 1e-9, 1, 1] + [0, 1e6, 0, 0, 0]).assign(same=3, tag="x"))
    assert_allclose(figures(result), figures(ea.adequacy(frame)), rtol=1e-6)
    assert np.isnan(result.kmo_by_column["same"])
    assert "set aside: same" in str(result)


def test_weights_are_repeats_and_incomplete_rows_can_be_dropped(frame):
    counts = np.arange(80) % 3
    expected = figures(ea.adequacy(frame.loc[frame.index.repeat(counts)]))
    assert_allclose(figures(ea.adequacy(frame.assign(w=counts), weights="w")), expected)
    holed = frame.assign(a=frame.a.mask(frame.index < 5))
    assert_allclose(figures(ea.adequacy(holed, missing="drop")), figures(ea.adequacy(frame[5:])))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_total_is_named_with_its_parts(frame, dtype):
    with pytest.raises(ea.EigenaxisError, match="singular") as caught:
        ea.adequacy(frame.assign(total=frame.a + frame.c + 100).astype(dtype))
    assert caught.value.parameters == {"columns": ["a", "c", "total"], "count": 1}


def test_refusals(frame):
    for data, options, words in [
        (frame[:5], {}, "5 rows and 5 columns"),
        (np.zeros((3, 500_000), "float32"), {}, "3 rows and 500,000 columns"),
        (frame.assign(a=frame.a[:4]), {"missing": "drop"}, "only 4 rows have all 5"),
        (frame, {"weights": np.full(80, 1 / 80)}, "weights add up to n = 1"),
        (frame[["a"]], {}, "at least 2 columns"),
        (ea.fit(frame), {}, "not a model"),
        (ea.Moments.from_covariance(np.eye(2)), {}, "needs the number of rows"),
    ]:
        with pytest.raises(ea.EigenaxisError, match=words):
            ea.adequacy(data, **options)
