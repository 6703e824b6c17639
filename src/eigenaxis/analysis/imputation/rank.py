"""The rank for imputing, by cross-validation: the one that best predicts hidden cells."""

import math

import numpy as np

from eigenaxis.analysis.imputation.completion import completion_of
from eigenaxis.analysis.imputation.iteration import iterate_imputation
from eigenaxis.analysis.imputation.missing_summary import summarize_missing
from eigenaxis.floats import Floats
from eigenaxis.options import FitOptions
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.sample import Sample
from eigenaxis.storage import Dense

_HIDDEN_SHARE = 0.1
_ENOUGH_HIDDEN = 500
_MAX_TRIALS = 10
_MAX_RANK = 64
# Ranks are compared after a few rounds, each starting where the last rank ended.
_TOLERANCE, _MAX_ROUNDS = 1e-2, 6
_MIN_GAIN = 0.01
_PATIENCE = 3


def choose_rank(sample: Sample, most: int, scaling: FitOptions) -> int:
    """From 1 to `most`. Always the same for the same data."""
    if most <= 1:
        return most
    known = int(np.count_nonzero(~np.isnan(sample.floats)))
    count = min(math.ceil(_ENOUGH_HIDDEN / (_HIDDEN_SHARE * max(known, 1))), _MAX_TRIALS)
    lots = np.random.default_rng(0).random(sample.floats.shape)
    trials = [_Trial(sample, lots // _HIDDEN_SHARE == at) for at in range(count)]
    most = min(most, _MAX_RANK, *(trial.max_rank for trial in trials))
    rank, best, least, failures = 1, 1, math.inf, 0
    while rank <= most and failures < _PATIENCE:
        error = sum(trial.error(rank, scaling) for trial in trials)
        failures += 1
        if error < least * (1 - _MIN_GAIN):
            best, least, failures = rank, error, 0
        if all(trial.filler.is_noiseless for trial in trials):
            break
        rank += 1 + rank // 12
    return best


class _Trial:
    """The sample with some of its known cells hidden."""

    def __init__(self, sample: Sample, chosen: Floats) -> None:
        known = ~np.isnan(sample.floats)
        self._hidden = chosen & known & (known & ~chosen).any(axis=0)
        self._values = np.where(self._hidden, np.nan, sample.floats)
        self._values[:, ~known.any(axis=0)] = 0.0
        dataset = sample.dataset(self._values)
        summary, self._complete = summarize_missing(dataset), completion_of(dataset)
        self.max_rank, self.filler = summary.max_rank, summary.mean_filler()
        rows, columns = self._hidden.nonzero()
        self._truth = sample.floats[self._hidden]
        # Each column counts alike, whatever its unit.
        variances = np.nanvar(self._values, axis=0)
        factors = (summary.most > summary.least) / np.where(variances > 0, variances, np.inf)
        self._factors = sample.weights[rows] * factors[columns]

    def error(self, rank: int, scaling: FitOptions) -> float:
        result = iterate_imputation(
            self._complete, self.filler, rank, scaling, _TOLERANCE, _MAX_ROUNDS
        )
        self.filler = result.filler
        with np.errstate(all="ignore"):
            filled = self.filler(Block.of(Dense(self._values)))
        errors = filled.values.to_floats()[self._hidden] - self._truth
        return float(self._factors @ np.square(errors))
