"""Checking the formula for noise by a few shuffles, where rare large values could upset it."""

import math
from dataclasses import replace

import numpy as np

from eigenaxis.analysis.n_components.recommendation import known_variances
from eigenaxis.analysis.n_components.rules import leading_count
from eigenaxis.decompose import decompose
from eigenaxis.floats import Floats
from eigenaxis.model import Model, refit_options
from eigenaxis.options import Tolerance
from eigenaxis.sources.arrays import ArraySource, gather
from eigenaxis.sources.dataset import Dataset

FEW_SHUFFLES = 5
_PREDICTION_99 = 3.747 * math.sqrt(1 + 1 / FEW_SHUFFLES)  # Student's t with 4 degrees of freedom
_MAX_COPIED_CELLS = 1 << 23
_MARGINAL_RATIO = 3.0
_HEAVY_EXCESS_PER_ROW = 0.01
_ROUGHLY = Tolerance(eigenvalue=1e-3, residual=3e-2)


def tail_allowance(dataset: Dataset, model: Model, thresholds: Floats, seed: int) -> float:
    """The factor by which the first variance of shuffled data may exceed the formula's.

    It is 1, at little cost, unless it could change the answer and the tails are heavy.
    """
    variances = known_variances(model)
    count = leading_count(variances > thresholds)
    cells = (model.n_rows or 0) * model.n_columns * (dataset.density or 1)
    is_marginal = count and variances[count - 1] < _MARGINAL_RATIO * thresholds[count - 1]
    if not (is_marginal and dataset.rereadable and cells <= _MAX_COPIED_CELLS):
        return 1.0
    rows = dataset if isinstance(dataset, ArraySource) and not dataset.steps else gather(dataset)
    values = rows.values
    if rows.weights is not None:
        if (rows.weights % 1).any():
            return 1.0
        values = values.take(np.arange(rows.n_rows).repeat(rows.weights.astype(int)))
    factors = (model.std > 0) / np.where(model.std > 0, model.std, 1.0)
    fourth_powers = values.sum_of_fourth_powers(model.mean, factors)
    excess_kurtosis = fourth_powers / (values.shape[0] * np.count_nonzero(model.std)) - 3
    if excess_kurtosis < _HEAVY_EXCESS_PER_ROW * values.shape[0]:
        return 1.0
    generator = np.random.default_rng(seed)
    options = replace(refit_options(model, 1), tolerance=_ROUGHLY)
    shuffles = (ArraySource(values.shuffled(generator)) for _ in range(FEW_SHUFFLES))
    firsts = [decompose(shuffle, options).variances[0] for shuffle in shuffles]
    limit = np.mean(firsts) + _PREDICTION_99 * np.std(firsts, ddof=1)
    return max(float(limit / thresholds[0]), 1.0)
