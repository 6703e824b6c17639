"""`bootstrap` against a loop of scikit-learn fits, and how often its intervals cover.

python -m benchmarks.bootstrap [speed | coverage [SAMPLES]]
"""

import sys
import time

import numpy as np

import eigenaxis as ea

RESAMPLES, LOOPED, K = 1000, 20, 3
SHAPES = [(5_000, 20), (100_000, 50), (5_000, 500), (100, 10_000)]
DRAWS = {
    "normal": lambda rng, shape: rng.standard_normal(shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape) - 1,
    "lognormal": lambda rng, shape: (rng.lognormal(0, 0.75, shape) - 1.324785) / 1.151155,
    "lognormal, σ = 1": lambda rng, shape: (rng.lognormal(0, 1, shape) - 1.648721) / 2.161197,
}
COVERAGE_CASES = [
    ("normal", 50, 6),
    ("normal", 1000, 30),
    ("exponential", 100, 6),
    ("exponential", 200, 30),
    ("lognormal", 500, 6),
    ("lognormal, σ = 1", 200, 6),
    ("exponential", 80, 300),
]


def factors(n_columns):
    """The loadings of three factors, beside which every column has unit noise."""
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal((n_columns, 3)))[0]
    return axes * np.sqrt(np.array([4, 1, 0.2]) * n_columns)


def sample(draw, rng, n_rows, loadings):
    return draw(rng, (n_rows, 3)) @ loadings.T + draw(rng, (n_rows, len(loadings)))


def looped_seconds(rows, standardize):
    """Of the fits alone: matching them and taking quantiles would add to it."""
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import scale

    rng = np.random.default_rng(0)
    PCA(K).fit(rows)
    start = time.perf_counter()
    for _ in range(LOOPED):
        drawn = rows[rng.integers(len(rows), size=len(rows))]
        PCA(K).fit(scale(drawn) if standardize else drawn)
    return (time.perf_counter() - start) * RESAMPLES / LOOPED


def speed():
    print("| table | standardised | loop, s | bootstrap, s | times faster |")
    for n_rows, n_columns in SHAPES:
        rows = sample(DRAWS["normal"], np.random.default_rng(0), n_rows, factors(n_columns))
        for standardize in (False, True):
            model = ea.fit(rows, K, standardize)
            ea.bootstrap(model, rows, 40)
            start = time.perf_counter()
            ea.bootstrap(model, rows, RESAMPLES)
            ours, loop = time.perf_counter() - start, looped_seconds(rows, standardize)
            shape = f"{n_rows:,} × {n_columns:,}"
            print(f"| {shape} | {standardize} | {loop:.1f} | {ours:.3f} | {loop / ours:.0f} |")


def covered(draw, n_rows, n_columns, standardize, n_samples):
    """How often two components' 95% intervals hold the truth: eigenvalues, and loadings."""
    loadings, rng, hits = factors(n_columns), np.random.default_rng(1), []
    covariance = loadings @ loadings.T + np.eye(n_columns)
    truth = ea.fit(ea.Moments.from_covariance(covariance), 2, standardize)
    for seed in range(n_samples):
        rows = sample(draw, rng, n_rows, loadings)
        model = ea.fit(rows, 2, standardize)
        found = ea.bootstrap(model, rows, 399, seed=seed)
        signs = np.sign(np.vecdot(truth.components, model.components))
        true_loadings = truth.components.T * signs * np.sqrt(truth.variances)
        pairs = (found.variances, truth.variances), (found.loadings, true_loadings)
        hits.append([np.mean((ends[..., 0] <= x) & (x <= ends[..., 1])) for ends, x in pairs])
    return np.mean(hits, axis=0)


def coverage(n_samples=400):
    print("| data | table | eigenvalues | loadings | eigenvalues, standardised | loadings |")
    for name, n_rows, n_columns in COVERAGE_CASES:
        shares = [covered(DRAWS[name], n_rows, n_columns, way, int(n_samples)) for way in (0, 1)]
        cells = " | ".join(f"{share:.1%}" for share in np.ravel(shares))
        print(f"| {name} | {n_rows:,} × {n_columns} | {cells} |", flush=True)


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or ["speed"]
    {"speed": speed, "coverage": coverage}[name](*arguments)
