"""Whatever the solver, a model knows enough of its discarded eigenvalues to set limits."""

import numpy as np
import pytest
from exact import svd_pca
from hard_cases import with_spectrum
from numpy.testing import assert_allclose
from scipy import sparse

import eigenaxis as ea


def _planted(rng, shape, variances, noise):
    return with_spectrum(rng, *shape, variances) + noise * rng.standard_normal(shape) + 1


CASES = {
    "spectra": lambda rng: _planted(rng, (460, 650), 0.3 ** np.arange(12), 1e-3),
    "flat tail": lambda rng: _planted(rng, (700, 700), [900, 500, 300], 1),
    "flat and wide": lambda rng: _planted(rng, (100, 3000), [900, 500, 300], 1),
    "tall": lambda rng: _planted(rng, (20_000, 120), 1 / np.arange(1, 40), 0.05),
    "1/j": lambda rng: with_spectrum(rng, 800, 700, 1 / np.arange(1, 701)),
    "tied after k": lambda rng: _planted(rng, (500, 300), [9, 8, 7, 1, 1, 1], 1e-3),
    "faint noise": lambda rng: _planted(rng, (700, 660), [9, 4, 1], 1e-8),
    "faint noise in float32": lambda rng: _planted(rng, (700, 660), [9, 4, 1], 1e-4).astype("f4"),
    "faint structure": lambda rng: _planted(rng, (500, 300), [9, 4, 1, 3e-14, 1e-14], 0),
    "counts": lambda rng: rng.poisson(3 / np.arange(3, 2003), (300, 2000)).astype(float),
}


def _limit_rate(estimated, true, rng):
    """How often Σ λχ² over the true eigenvalues passes its 99% point over the estimated ones."""
    draws = np.square(rng.standard_normal((4000, max(len(estimated), len(true)))))
    limit = np.quantile(draws[:, : len(estimated)] @ estimated, 0.99)
    return np.mean(draws[:, : len(true)] @ true > limit)


@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov"])
@pytest.mark.parametrize("name", CASES)
def test_the_estimate_gives_the_limit_of_the_true_spectrum(name, solver):
    rng = np.random.default_rng(list(CASES).index(name))
    data = CASES[name](rng)
    if max(data.shape) > 1000 and solver == ("gram" if name == "tall" else "covariance"):
        solver = "auto"
    model = ea.fit(sparse.csr_array(data) if name == "counts" else data, 3, solver=solver)
    estimate = model.estimated_spectrum
    assert_allclose(estimate[:3], model.variances)
    assert (np.diff(estimate) <= 0).all()
    assert 0.005 <= _limit_rate(estimate[3:], svd_pca(data).variances[3:], rng) <= 0.02


@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov"])
def test_data_of_rank_k_has_no_tail(solver):
    data = _planted(np.random.default_rng(0), (700, 660), [9, 4, 1], 0)
    assert ea.fit(data, 3, solver=solver).estimated_spectrum[3:].sum() < 1e-24


def test_the_estimate_is_saved(tmp_path):
    model = ea.fit(CASES["spectra"](np.random.default_rng(0)), 3, solver="krylov")
    model.save(tmp_path / "model")
    loaded = ea.load(tmp_path / "model")
    assert loaded.spectrum is None
    assert (loaded.estimated_spectrum == model.estimated_spectrum).all()
