"""Each error names the cause, the place and a remedy."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import eigenaxis as ea

GOOD = np.random.default_rng(0).standard_normal((20, 3))


def with_cell(value, shape=(20, 3), at=(7, 2), dtype=float):
    data = np.random.default_rng(0).standard_normal(shape).astype(dtype)
    data[at] = value
    return data


BAD_DATA = {
    "no rows": (np.empty((0, 3)), "no rows"),
    "empty list": ([], "no rows"),
    "no columns": (np.empty((5, 0)), "no columns"),
    "one row": ([[1, 2, 3]], "only one row"),
    "constant": (np.full((5, 3), 0.1), "Every column is constant"),
    "NaN": (with_cell(np.nan), r'Column 2 has a missing value at row 7.*missing="drop"'),
    "NaN, far in": (with_cell(np.nan, (4000, 200), (3001, 3), "f4"), "Column 3 .* row 3001"),
    "None": ([[1, 2], [3, None], [4, 4]], "Column 1 has a missing value at row 1"),
    "masked": (np.ma.masked_equal([[1, 2], [3, 9], [4, 4]], 9), "Column 1 .* missing .* row 1"),
    "sparse NaN": (sparse.csr_array(with_cell(np.nan)), "Column 2 .* row 7"),
    "infinity": (with_cell(-np.inf), "Column 2 is -inf at row 7"),
    "1e200": (GOOD * [1, 1e200, 1], "Column 1 .* too large"),
    "1e-200": (GOOD * [1, 1, 1e-200], "Column 2 .* too small"),
    "±1e-200": ([[1e-200, 1], [-1e-200, 2]], "Column 0 .* too small"),
    "text": ([[1, 2], [3, "four"]], "Column 1 holds 'four' at row 1"),
    "ragged": ([[1, 2], [3]], "Row 1 has 1 values, but row 0 has 2"),
    "3-D": (np.zeros((4, 2, 2)), "reshape"),
    "complex": (GOOD.astype(complex), "Complex"),
    "dates": (np.zeros((3, 2), "datetime64[D]"), "dates"),
    "a number": (3, "rows and columns"),
    "None for data": (None, "Cannot read a table"),
    "a dict": ({"a": [1, 2]}, "Cannot read a table of numbers from this dict"),
    "only text": (pd.DataFrame({"a": ["x", "y"]}), "no numeric columns"),
    "stray word": (
        pd.DataFrame({"a": [1.5, "n/a", 2], "b": [1, 2, 4]}),
        "'a' holds 'n/a' at row 1",
    ),
    "frame NaN": (
        pd.DataFrame({"a": [1, 2, 3], "b": [1, None, 2]}, index=["x", "y", "z"]),
        r"Column 'b' has a missing value at row 1 \(index 'y'\)",
    ),
    "null": (pl.DataFrame({"a": [1, 2, 3], "b": [1, None, 2]}), "Column 'b' .* row 1"),
    "repeated names": (pd.DataFrame(GOOD, columns=["a", "a", "b"]), "name of its own"),
    "lazy frame": (pl.LazyFrame({"a": [1, 2]}), "Collect it"),
    "no such file": ("no-such-file.csv", "no-such-file"),
    "batches of two widths": ([GOOD, GOOD[:, :2]], "Batch 1 has 2 columns"),
    "NaN in a batch": ([GOOD, with_cell(np.nan)], "Column 2 .* row 27"),
    "function giving an array": (lambda: GOOD, "not an iterator"),
}


@pytest.mark.parametrize("solver", ["auto", "gram", "krylov"])
@pytest.mark.parametrize("name", BAD_DATA)
def test_bad_data(name, solver):
    data, message = BAD_DATA[name]
    with pytest.raises(ea.EigenaxisError, match=message):
        ea.fit(data, solver=solver)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 4}, "3 columns has at most 3 components"),
        *(({"n_components": bad}, "whole number") for bad in (0, -1, 1.5, True, "all", np.nan)),
        ({"ddof": -1}, "ddof must be"),
        ({"ddof": 1, "weights": np.full(20, 0.05 + 1e-16)}, "n is their sum"),
        ({"weights": [1, 2]}, "20 rows"),
        ({"weights": [1] * 19 + [-1]}, "weight at row 19 is -1"),
        ({"weights": [np.nan] * 20}, "weight at row 0 is nan"),
        ({"weights": [0] * 20}, "no rows"),
        ({"weights": "w"}, "no column names"),
        ({"columns": [0, 3]}, "3 is not a column position"),
        ({"columns": [0, 0]}, "twice"),
        ({"columns": ["a", "b"]}, "3 different names"),
        ({"columns": []}, "empty"),
        ({"standardize": "no"}, "True or False"),
        ({"solver": "svd"}, "solver must be one of"),
        ({"missing": "skip"}, "missing must be one of"),
        ({"log1p": True}, "Column 1 is -0.13.* at row 0.*never negative"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ea.EigenaxisError, match=message):
        ea.fit(GOOD, **options)


def test_more_axes_than_rows():
    with pytest.raises(ea.EigenaxisError, match="3 rows has at most 3 components"):
        ea.fit(GOOD.T, 4)


def test_bad_rows_to_score():
    frame = pd.DataFrame(GOOD, columns=["height", "weight", "age"])
    model, moments = ea.fit(frame, 2), ea.moments(frame)
    scorers = [model.transform, model.reconstruct, model.reconstruction_error]
    for score in [*scorers, moments.mahalanobis, moments.center, moments.log_density]:
        with pytest.raises(ea.EigenaxisError, match="2 numeric columns, but 3 are expected"):
            score(GOOD[:, :2])
        with pytest.raises(ea.EigenaxisError, match=r"no column 'weight'\. Did you mean 'wieght'"):
            score(frame.rename(columns={"weight": "wieght"}))
        with pytest.raises(ea.EigenaxisError, match="Column 'age' has a missing value at row 7"):
            score(with_cell(np.nan))
        with pytest.raises(ea.EigenaxisError, match="Column 'age' is inf at row 7"):
            score(with_cell(np.inf, (9000, 3)))
    with pytest.raises(ea.EigenaxisError, match="row 7 are too large"):
        moments.mahalanobis(with_cell(1e300))
    with pytest.raises(ea.EigenaxisError, match="only 2 components"):
        model.truncate(3)
    with pytest.raises(ea.EigenaxisError, match=r"shape \(20, 2\)"):
        model.transform(GOOD, out=np.empty((20, 3)))


@pytest.mark.parametrize(
    ("covariance", "message"),
    [
        ([[1, 2, 3]], "square"),
        ([[1, 0.5], [0.4, 1]], "symmetric"),
        ([[1, 2], [2, 1]], "negative eigenvalue"),
        ([[-1, 0], [0, 1]], "below zero"),
        ([[np.nan]], "finite"),
    ],
)
def test_bad_covariance(covariance, message):
    with pytest.raises(ea.EigenaxisError, match=message):
        ea.Moments.from_covariance(covariance)


def test_what_cannot_fit_in_memory_is_refused_before_it_is_allocated(monkeypatch):
    monkeypatch.setattr("eigenaxis.limits.memory_size", lambda: 16 << 30)
    with pytest.raises(ea.EigenaxisError, match=r"207,400 columns needs .* GB.*fit\(data"):
        ea.moments(np.broadcast_to(1.0, (103, 207_400)))
    huge = sparse.random_array(
        (200_000, 100_000), density=1e-5, random_state=np.random.default_rng(0)
    )
    with pytest.raises(ea.EigenaxisError, match="Ask for fewer with n_components"):
        ea.fit(huge)
