"""Seeded data, and reference answers for it."""

import numpy as np
import scipy.linalg
from scipy import sparse

_MAX_FACTORS = 200


def dense(rng, rows, columns, dtype=np.float64, spectrum="decaying", mean=5.0):
    """Variances of 1/j ("decaying") or 1/j² ("steep") above noise, or noise alone ("flat")."""
    factors = min(rows, columns, _MAX_FACTORS)
    power = {"decaying": 0.5, "steep": 1.0, "flat": 0.0}[spectrum]
    components = np.linalg.qr(rng.standard_normal((columns, factors)))[0].T
    loadings = (components * (np.arange(1, factors + 1) ** -power)[:, None]).astype(np.float32)
    # The noise stays below the last factor even where few rows inflate it.
    noise = 1.0 if spectrum == "flat" else 0.5 * factors**-power / (1 + (columns / rows) ** 0.5)
    centre = mean * rng.uniform(-1, 1, columns) * (np.square(loadings).sum() / columns) ** 0.5
    data = np.empty((rows, columns), dtype)
    step = max(1, (1 << 21) // columns)
    for start in range(0, rows, step):
        count = min(step, rows - start)
        block = noise * rng.standard_normal((count, columns), np.float32)
        if spectrum != "flat":
            block += rng.standard_normal((count, factors), np.float32) @ loadings
        block = block + centre
        data[start : start + count] = _as_pixels(block) if dtype == np.uint8 else block
    return data


def _as_pixels(block):
    return np.clip(128 + 30 * block / np.sqrt(np.square(block).mean()), 0, 255)


def term_counts(rng, rows, columns, entries):
    """Sparse counts from a topic model with Zipf's word frequencies."""
    topics = 60
    base = 1 / np.arange(20, columns + 20) ** 0.8
    popularity = 1 / np.arange(1, topics + 1) ** 0.7
    sizes = rng.multinomial(rows, popularity / popularity.sum())
    length = max(1, round(1.25 * entries / rows))
    blocks = []
    for size in sizes:
        chances = base * rng.lognormal(0, 1, columns)
        words = rng.choice(columns, size * length, p=chances / chances.sum()).astype(np.int32)
        documents = np.arange(size, dtype=np.int32).repeat(length)
        blocks.append(sparse.csr_array((np.ones(len(words)), (documents, words)), (size, columns)))
    return sparse.vstack(blocks, format="csr")[rng.permutation(rows)]


def single_cell(rng, cells, genes):
    """Log counts of cells that mix 40 types, with about a tenth of the entries stored."""
    types = rng.lognormal(-3, 1.2, genes) * rng.lognormal(0, 0.7, (40, genes))
    blocks = []
    for size in np.diff([*range(0, cells, 10_000), cells]):
        mixtures = rng.dirichlet(0.3 / np.arange(1, 41) ** 0.7, size)
        rates = mixtures @ types * rng.lognormal(0, 0.3, (size, 1))
        blocks.append(sparse.csr_array(np.log1p(rng.poisson(rates), dtype=np.float32)))
    return sparse.vstack(blocks, format="csr")


def centred(data, standardize=False):
    """A float64 copy. The second round removes the rounding of the first mean."""
    matrix = data.astype(np.float64)
    for _ in range(2):
        matrix -= matrix.mean(axis=0)
    if standardize:
        matrix /= matrix.std(axis=0, ddof=1)
    return matrix


def true_variances(data, count, standardize=False):
    """The leading variances with divisor n − 1, by LAPACK on centred float64 values."""
    rows, columns = data.shape
    if sparse.issparse(data):
        return _true_sparse_variances(data.astype(np.float64), count)
    matrix = centred(data, standardize)
    if rows * columns * min(rows, columns) < 1e9:
        return scipy.linalg.svdvals(matrix)[:count] ** 2 / (rows - 1)
    products = matrix.T @ matrix if rows >= columns else matrix @ matrix.T
    size = len(products)
    wanted = (size - min(count, size), size - 1)
    return scipy.linalg.eigvalsh(products, subset_by_index=wanted)[::-1] / (rows - 1)


def _true_sparse_variances(data, count):
    from scipy.sparse.linalg import LinearOperator, eigsh

    rows, columns = data.shape
    mean = data.sum(axis=0) / rows
    if columns <= 2000:
        blocks = (data[at : at + 5000].toarray() for at in range(0, rows, 5000))
        covariance = sum(block.T @ block for block in blocks) - rows * np.outer(mean, mean)
        return np.linalg.eigvalsh(covariance)[::-1][:count] / (rows - 1)
    operator = LinearOperator((columns, columns), lambda v: data.T @ (data @ v - mean @ v))
    values = eigsh(operator, count, tol=1e-9, return_eigenvectors=False)
    return np.sort(values)[::-1] / (rows - 1)


def relative_error(truth):
    """A function giving the worst relative error of an answer's leading entries."""

    def error(answer):
        found = np.asarray(answer, float)[: len(truth)]
        return np.abs(found / truth - 1).max() if len(found) == len(truth) else np.inf

    return error


def scaled_error(truth):
    """A function giving an answer's worst error in its first rows, beside the truth's size."""
    size = np.sqrt(np.square(truth).mean(axis=0))
    size = np.maximum(size, size.mean())
    return lambda answer: (np.abs(np.asarray(answer[: len(truth)], float) - truth) / size).max()
