"""Finding the rows to leave out of a robust fit.

The half of a sample that stands out least in any direction is taken as clean. It then grows, by
every row within the limits that the clean rows set, until it stops changing. A cluster of
outliers is never in the clean set, so it cannot bend the axes that it is judged by.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from eigenaxis.analysis.outliers.control_limits import has_no_residual, laws_of
from eigenaxis.analysis.outliers.oddness import Oddness
from eigenaxis.analysis.row_sample import Sample, sample_rows
from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError
from eigenaxis.filling import zero_columns
from eigenaxis.solvers.problem import parse_request
from eigenaxis.sources.base import Source
from eigenaxis.sources.blocks import Block, Step
from eigenaxis.sources.matrices import Floats

_SAMPLE_ROWS = 4000
_WIDE_SAMPLE_ROWS, _WIDE = 1000, 300
_FEWEST_ROWS = 10
# So few clean rows are lost at this rate that the variances need no correction.
_ALPHA = 5e-4
_MOST_AXES, _ROWS_PER_AXIS = 64, 10
_PURGES, _MOST_ROUNDS = 2, 30
_DIRECTIONS = 200
_MOST_WHITENED, _ROWS_PER_WHITENED = 50, 8
_SKEW_STARTS, _SKEW_ROUNDS = 20, 10


@dataclass(frozen=True, eq=False)
class Screen:
    """A step that leaves out the rows beyond either limit."""

    oddness: Oddness
    t2_limit: float
    spe_limit: float
    steps: tuple[Step, ...] = ()
    """Done to the rows only for judging them."""

    def passes(self, block: Block) -> NDArray[np.bool_]:
        """Which rows are ordinary."""
        for step in self.steps:
            block = step(block)
        t2, spe = self.oddness(block)
        return (t2 <= self.t2_limit) & (spe <= self.spe_limit)

    def __call__(self, block: Block) -> Block:
        passes = self.passes(block)
        return block if passes.all() else block.take(np.flatnonzero(passes))


def find_screen(
    source: Source, standardize: bool, steps: tuple[Step, ...] = ()
) -> tuple[Screen, float]:
    """The screen, and the weight of all the rows. `steps` make each row complete."""
    for step in steps:
        source = source.with_step(step)
    most = _SAMPLE_ROWS if source.n_columns <= _WIDE else _WIDE_SAMPLE_ROWS
    sample = sample_rows(source.with_step(_finite), most)
    if sample is None or min(len(sample.weights), sample.weights.sum()) < _FEWEST_ROWS:
        raise EigenaxisError(
            f"A robust fit needs at least {_FEWEST_ROWS} rows to tell the many from the odd ones "
            "(weights count as repeats of a row). Fit without robust."
        )
    if indicators := _indicator_columns(sample.values):
        steps = (*steps, partial(zero_columns, indicators))
        sample.values[:, indicators] = 0.0
    everything = Block(sample.values, None, range(len(sample.values)), sample.precision, {})
    clean = _lower_half(_outlyingness(sample, standardize), sample.weights)
    for _ in range(_PURGES):
        # A stray outlier in the half would open the way for the rest of its cluster.
        screen = _screen_of(sample, clean, standardize)
        t2, spe = screen.oddness(everything)
        excess = np.where(spe > 0, spe / (screen.spe_limit or spe[spe > 0].min(initial=1.0)), 0.0)
        clean = _lower_half(np.maximum(t2 / screen.t2_limit, excess), sample.weights)
    for _ in range(_MOST_ROUNDS):
        screen = _screen_of(sample, clean, standardize)
        with np.errstate(all="ignore"):
            grown = clean | screen.passes(everything)
        if (grown == clean).all():
            break
        clean = grown
    return Screen(screen.oddness, screen.t2_limit, screen.spe_limit, steps), sample.population


def _indicator_columns(values: Floats) -> list[int]:
    """A column of 0s and 1s would make its minority a distant cluster, so it has no say."""
    is_indicator = ((values == 0) | (values == 1)).all(axis=0)
    others_vary = np.ptp(values[:, ~is_indicator], axis=0).any()
    return np.flatnonzero(is_indicator & others_vary).tolist()


def _finite(block: Block) -> Block:
    """Names a bad cell in the data's own terms, which the sample could not."""
    block.require_finite()
    return block


def _screen_of(sample: Sample, clean: NDArray[np.bool_], standardize: bool) -> Screen:
    source = sample.source(rows=clean)
    if not np.ptp(sample.values[clean], axis=0).any():
        raise EigenaxisError(
            "Over half of the rows are the same, so a robust fit would have no variance to "
            "analyse. Fit without robust."
        )
    model = decompose(source, parse_request(None, standardize))
    rows = min(np.count_nonzero(clean), model.n_rows or 0)
    model = model.truncate(min(model.n_components, _MOST_AXES, max(int(rows) // _ROWS_PER_AXIS, 2)))
    laws = laws_of(model, training=False)
    oddness = Oddness.of(model, has_no_residual(model))
    return Screen(oddness, laws.t2.limit(_ALPHA), laws.spe.limit(_ALPHA))


def _outlyingness(sample: Sample, standardize: bool) -> Floats:
    """Stahel and Donoho's measure: the largest robust z-score along any of many directions."""
    model = decompose(sample.source(), parse_request(None, standardize))
    scores, weights = model.transform(sample.values), sample.weights
    count = min(model.n_components, _MOST_WHITENED, max(len(scores) // _ROWS_PER_WHITENED, 2))
    whitened = scores[:, :count] / np.sqrt(model.variances[:count])
    first, second = np.random.default_rng(0).integers(len(scores), size=(2, _DIRECTIONS))
    projections = np.vstack(
        [
            whitened.T,
            (scores[first] - scores[second]) @ scores.T,
            (whitened[first] - whitened[second]) @ whitened.T,
            _most_skewed(whitened, weights, whitened[first[:_SKEW_STARTS]]) @ whitened.T,
        ]
    )
    deviations = np.abs(projections - _median(projections, weights))
    spreads = _median(deviations, weights)
    # Along a direction where most rows coincide, there is no scale to measure the others by.
    has_scale = spreads > 1e-12 * deviations.max(axis=1, keepdims=True)
    return np.asarray((deviations / np.where(has_scale, spreads, np.inf)).max(axis=0))


def _lower_half(outlyingness: Floats, weights: Floats) -> NDArray[np.bool_]:
    order = np.argsort(outlyingness, kind="stable")
    before = np.cumsum(weights[order]) - weights[order]
    half = max(int(np.sum(before <= weights.sum() / 2)), _FEWEST_ROWS // 2)
    return np.asarray(outlyingness <= outlyingness[order[half - 1]])


def _most_skewed(whitened: Floats, weights: Floats, directions: Floats) -> Floats:
    """A cluster skews the rows along its direction, even where it adds little variance."""
    for _ in range(_SKEW_ROUNDS):
        directions = (np.square(directions @ whitened.T) * weights) @ whitened
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300
    return directions


def _median(rows: Floats, weights: Floats) -> Floats:
    if (weights == weights[0]).all():
        middle = (len(weights) - 1) // 2
        return np.partition(rows, middle, axis=1)[:, middle : middle + 1].copy()
    return np.quantile(rows, 0.5, axis=1, keepdims=True, weights=weights, method="inverted_cdf")
