"""Every preprocessing option in plain NumPy, and the options and sources to hold against it."""

from types import SimpleNamespace

import numpy as np

N_ROWS, N_COLUMNS = 90, 14
_RNG = np.random.default_rng(5)
_RATES = np.exp(_RNG.normal(size=(N_ROWS, 3)) @ _RNG.normal(size=(3, N_COLUMNS)) / 2)
COUNTS = _RNG.poisson(_RATES * np.geomspace(0.4, 30, N_COLUMNS)).astype(float)
HOLED = np.where(_RNG.random(COUNTS.shape) < 0.06, np.nan, COUNTS)
WEIGHTS = 0.97 ** np.arange(N_ROWS) / 50
FACTORS = _RNG.uniform(0.5, 2, N_COLUMNS)
SOME_ZERO = FACTORS * (np.arange(N_COLUMNS) % 5 != 3)

CASES = {
    "uncentred": (COUNTS, {"center": False}),
    "uncentred, standardised": (COUNTS, {"center": False, "standardize": True, "ddof": 1}),
    "pareto": (COUNTS, {"scale": "pareto", "ddof": 1}),
    "divisors": (COUNTS, {"scale": FACTORS}),
    "weighted columns": (COUNTS, {"standardize": True, "column_weights": SOME_ZERO}),
    "row total": (COUNTS, {"row_total": 100}),
    "log": (COUNTS + 0.5, {"log": True}),
    "top": (COUNTS, {"top_columns": 6, "standardize": True}),
    "counts": (COUNTS, {"row_total": 1e4, "log1p": True, "top_columns": 8}),
    "mean": (HOLED, {"missing": "mean", "scale": FACTORS}),
    "reliability": (COUNTS, {"weights": WEIGHTS, "weight_type": "reliability", "ddof": 1}),
    "all at once": (
        HOLED + 1,
        {"row_total": 50, "log": True, "top_columns": 9, "scale": "pareto", "missing": "mean"}
        | {
            "column_weights": SOME_ZERO,
            "weights": WEIGHTS,
            "weight_type": "reliability",
            "ddof": 1,
        },
    ),
    "all, uncentred": (
        HOLED,
        {"row_total": 50, "log1p": True, "top_columns": 9, "center": False, "missing": "mean"},
    ),
}


def plain_pca(rows, count, weights=None, ddof=0, **options):
    x, w = np.array(rows, float), np.ones(len(rows)) if weights is None else weights
    if options.get("weight_type") == "reliability":
        w = w * w.sum() / (w @ w)
    sizes = np.ones((len(x), 1))
    if "row_total" in options:
        sizes = np.nansum(x, axis=1, keepdims=True) / options["row_total"]
    forward, back = (np.log1p, np.expm1) if options.get("log1p") else (np.array, np.array)
    forward, back = (np.log, np.exp) if options.get("log") else (forward, back)
    x = forward(x / sizes)
    mean = w @ np.nan_to_num(x) / (w @ ~np.isnan(x))
    x = np.where(np.isnan(x), mean, x)
    kept = np.argsort(-(w @ (x - mean) ** 2))[: options.get("top_columns")]
    centre = mean * options.get("center", True)
    std = np.sqrt(w @ (x - centre) ** 2 / (w.sum() - ddof))
    scale = options.get("scale", std if options.get("standardize") else 1.0)
    factors = options.get("column_weights", 1.0) / (std**0.5 if isinstance(scale, str) else scale)
    factors = factors * np.isin(np.arange(x.shape[1]), kept)
    z = (x - centre) * factors
    _, singular, vectors = np.linalg.svd(z * np.sqrt(w / (w.sum() - ddof))[:, None], False)
    q = vectors[:count]
    q = q * np.sign(q[np.arange(count), np.abs(q).argmax(axis=1)])[:, None]
    rebuilt = z @ q.T @ q / np.where(factors > 0, factors, np.inf) + centre
    return SimpleNamespace(
        analysed=z[:, factors > 0],
        is_analysed=factors > 0,
        weights=w,
        variances=singular[:count] ** 2,
        total=singular @ singular,
        components=q,
        scores=z @ q.T,
        errors=((z - z @ q.T @ q) ** 2).sum(axis=1),
        from_scores=back(rebuilt),
        rebuilt=back(rebuilt) * sizes,
    )
