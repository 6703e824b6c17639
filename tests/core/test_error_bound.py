"""`info.error_bound` holds where the columns' roundings are anything but independent."""

import mpmath
import numpy as np
import pytest
from scipy import sparse

import eigenaxis as ea

KINDS = {
    "dummies": lambda rng, n, d: (rng.random((n, d)) < 0.3) * 0.1,
    "twins": lambda rng, n, d: rng.random((n, 4))[:, np.arange(d) % 4] + 1e-4 * rng.random((n, d)),
    "one-hot": lambda rng, n, d: (rng.integers(0, d, (n, 1)) == np.arange(d)) * 0.7,
    "periodic": lambda rng, n, d: np.arange(n)[:, None] // (1 + np.arange(d) % 7) % 3 * 0.3,
}


def relative_error(model, data):
    """Against each component's own variance, summed pairwise from exactly centred rows."""
    rows = data.astype(np.longdouble)
    rows -= rows.mean(axis=0)
    if model.standardized:
        rows /= np.where(model.std > 0, np.sqrt(np.square(rows).mean(axis=0)), np.inf)
    components = model.components.astype(np.longdouble)
    variances = np.square(components @ rows.T).mean(axis=1) / np.square(components).sum(axis=1)
    return float(np.abs(model.variances / variances - 1).max())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov"])
@pytest.mark.parametrize("wild", ["scattered", "first", "none"])
@pytest.mark.parametrize("kind", KINDS)
def test_repeated_values_and_wild_rows(kind, wild, solver, dtype):
    rng = np.random.default_rng([len(kind), len(wild), len(solver)])
    n_rows, width = (120, 2000) if solver == "gram" else (2400, 100)
    data = KINDS[kind](rng, n_rows, width).astype(dtype)
    if wild != "none":
        data[slice(n_rows // 100) if wild == "first" else slice(7, None, 100)] = 9999
    for standardize in (False, True):
        model = ea.fit(data, 1, standardize, solver=solver)
        assert relative_error(model, data) <= model.info.error_bound


def test_many_dummies_with_a_sentinel():
    rng = np.random.default_rng(0)
    data = KINDS["dummies"](rng, 8000, 300).astype(np.float32)
    data[rng.choice(8000, 80, replace=False)] = 9999
    model = ea.fit(data, 1)
    assert relative_error(model, data) <= model.info.error_bound <= 1e-4


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array, iter])
@pytest.mark.parametrize(("offset", "dtype"), [(1e6, float), (1e9, float), (10**12, np.int64)])
def test_logarithms_far_from_zero(offset, dtype, wrap):
    counts = np.random.default_rng(0).integers(0, 40, (60, 3))
    data = (counts + offset).astype(dtype)
    with mpmath.workdps(50):
        logs = [[mpmath.log1p(x) - mpmath.log1p(offset) for x in row] for row in data.tolist()]
    logs = np.array(logs, float)
    expected = np.linalg.eigvalsh(np.cov(logs.T, ddof=0))[::-1]
    model = ea.fit(wrap(data), log1p=True)
    assert np.abs(model.variances / expected - 1).max() <= model.info.error_bound <= 1e-8
    np.testing.assert_allclose(model.mean, np.log1p(data).mean(axis=0), rtol=1e-14)
    np.testing.assert_allclose(model.reconstruct(data), data, rtol=1e-13)
