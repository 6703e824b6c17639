"""The kernels for missing cells against plain NumPy, between pages that may not be touched."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_pca import plain_pca
from test_kernels import LAYOUTS, pytestmark, scratch  # noqa: F401

import eigenaxis as ea
from eigenaxis.storage.missing import filled, known_sums


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_known_sums_and_filling(layout, dtype, scratch):  # noqa: F811
    rng = np.random.default_rng(0)
    for count, width in rng.integers(1, 70, (6, 2)):
        rows = rng.normal(3, 1, (count, width)).astype(dtype)
        rows[rng.random(rows.shape) < rng.choice([0.05, 0.9])] = np.nan
        values, weights = LAYOUTS[layout](rows, count % 2), rng.random(count)
        is_missing, row = np.isnan(rows), rng.normal(size=width).astype("f4").astype(float)
        for work in (scratch, {}):
            origin, sums = known_sums(values, weights, work)
            shifted = np.nan_to_num(rows - origin)
            expected = weights @ np.array([shifted, shifted**2, ~is_missing])
            assert_allclose(sums, [*expected, is_missing.sum(axis=0)], atol=1e-11)
            result = filled(values, row, bool(width % 2), work)
            assert_array_equal(result.to_floats(), np.where(is_missing, row, rows))


@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov"])
@pytest.mark.parametrize("offset", [0, 1e5])
def test_a_compiled_float32_fit_with_means(solver, offset, monkeypatch):
    monkeypatch.setattr("eigenaxis.sources.passes.MIN_COMPILED_READS", 0)
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 300)) + rng.normal(size=(500, 300))
    rows = np.where(rng.random(rows.shape) < 0.1, np.nan, rows + offset).astype("f4")
    model, expected = ea.fit(rows, 3, missing="mean", solver=solver), plain_pca(rows, 3)
    assert_allclose(model.variances, expected.variances, 1e-5)
    assert_allclose(model.transform(rows), expected.scores, atol=0.02)
    rows[7, 5] = -np.inf
    with pytest.raises(ea.EigenaxisError, match="row 7"):
        ea.fit(rows, 3, missing="mean")


@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov"])
@pytest.mark.parametrize("order", "CF")
def test_kernels_fill_cells_as_they_read_them(solver, order, monkeypatch):
    monkeypatch.setattr("eigenaxis.sources.passes.MIN_COMPILED_READS", 0)
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(203, 3)) @ rng.normal(size=(3, 77)) + rng.normal(9, 1, (203, 77))
    rows = np.asarray(np.where(rng.random(rows.shape) < 0.1, np.nan, rows), order=order)
    model, expected = ea.fit(rows, 3, missing="mean", solver=solver), plain_pca(rows, 3)
    assert_allclose(model.variances, expected.variances, 1e-9)
    assert_allclose(model.transform(rows), expected.scores, atol=1e-4)
