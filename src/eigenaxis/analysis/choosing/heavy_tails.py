"""Checking the formula for noise by a few shuffles, where rare large values could upset it."""

import math

import numpy as np

from eigenaxis.analysis.choosing.choice import known_variances
from eigenaxis.analysis.choosing.rules import leading_count
from eigenaxis.decompose import decompose
from eigenaxis.model import Model
from eigenaxis.solvers.problem import Request, Tolerance
from eigenaxis.sources.arrays import ArraySource, gathered
from eigenaxis.sources.base import Source
from eigenaxis.sources.matrices import Floats, Matrix, as_floats, is_sparse

FEW_SHUFFLES = 5
_PREDICTION_99 = 3.747 * math.sqrt(1 + 1 / FEW_SHUFFLES)  # Student's t with 4 degrees of freedom
_MOST_COPIED_CELLS = 1 << 23
_MARGINAL_RATIO = 3.0
_HEAVY_EXCESS_PER_ROW = 0.01
_ROUGHLY = Tolerance(variance=1e-3, residual=3e-2)


def tail_allowance(source: Source, model: Model, thresholds: Floats, seed: int) -> float:
    """The factor by which the first variance of shuffled data may exceed the formula's.

    It is 1, at little cost, unless it could change the answer and the tails are heavy.
    """
    variances = known_variances(model)
    count = leading_count(variances > thresholds)
    cells = (model.n_rows or 0) * model.n_columns * (source.density or 1)
    is_marginal = count and variances[count - 1] < _MARGINAL_RATIO * thresholds[count - 1]
    if not (is_marginal and source.rereadable and cells <= _MOST_COPIED_CELLS):
        return 1.0
    rows = source if isinstance(source, ArraySource) and not source.steps else gathered(source)
    values = rows.values if is_sparse(rows.values) else as_floats(rows.values)
    if rows.weights is not None:
        if (rows.weights % 1).any():
            return 1.0
        values = values[np.arange(rows.n_rows).repeat(rows.weights.astype(int))]
    if _excess_kurtosis(values, model) < _HEAVY_EXCESS_PER_ROW * values.shape[0]:
        return 1.0
    generator = np.random.default_rng(seed)
    request = Request(1, None, model.standardized, _ROUGHLY)
    firsts = [
        decompose(ArraySource(_shuffled(values, generator)), request, model.ddof).variances[0]
        for _ in range(FEW_SHUFFLES)
    ]
    limit = np.mean(firsts) + _PREDICTION_99 * np.std(firsts, ddof=1)
    return max(float(limit / thresholds[0]), 1.0)


def _excess_kurtosis(values: Matrix, model: Model) -> float:
    """The average over the columns. Of sparse data, only the stored cells can be extreme."""
    std = np.where(model.std > 0, model.std, np.inf)
    columns = values.indices if is_sparse(values) else slice(None)
    squares = (values.data if is_sparse(values) else values) - model.mean[columns]
    squares /= std[columns]
    squares *= squares
    flat = squares.ravel("K")
    return float(flat @ flat / (values.shape[0] * np.count_nonzero(model.std)) - 3)


def _shuffled(values: Matrix, generator: np.random.Generator) -> Matrix:
    if not is_sparse(values):
        return generator.permuted(values, axis=0)
    n_rows, n_columns = values.shape
    # After one common shuffle, each column takes its own one-to-one map a·row + b (mod n).
    entries = values.tocoo()
    strides = np.flatnonzero(np.gcd(np.arange(n_rows), n_rows) == 1)
    stride, shift = generator.choice(strides, n_columns), generator.integers(n_rows, size=n_columns)
    rows = generator.permutation(n_rows)[entries.row] * stride[entries.col] + shift[entries.col]
    return type(values)((entries.data, (rows % n_rows, entries.col)), values.shape)
