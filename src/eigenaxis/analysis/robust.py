"""Finding the rows to leave out of a robust fit.

The half of a sample that stands out least in any direction is taken as clean. It then grows, by
every row within the limits that the clean rows set, until it stops changing. The limits follow the
clean rows' own tail, so a long tail is taken in step by step and a cluster beyond a gap is not.

The start is the outlyingness of Stahel (1981) and Donoho (1982), as in ROBPCA (Hubert, Rousseeuw
and Vanden Branden, 2005). The growth is like that of BACON (Billor, Hadi and Velleman, 2000).
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from eigenaxis.analysis.column_spread import ColumnSpread, exceeded_by, scaled
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.options import FitOptions
from eigenaxis.sources.blocks import Block, Step
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.sample import Sample, sample_rows
from eigenaxis.storage.base import Mask

_SAMPLE_ROWS = 4000
_WIDE_SAMPLE_ROWS, _WIDE = 1000, 300
_MIN_ROWS = 10
_MIN_KEPT = 0.75
# So few clean rows are lost at this rate that the variances need no correction.
_ALPHA = 5e-4
_ONE_DIRECTION_LIMIT = float(special.chdtri(1, _ALPHA))
# These leave about 2% of any power-law tail beyond the limit.
_TAIL_RATE, _TAIL_POWER = 0.05, 0.6
_SHORT_TAIL, _TAIL_MARGIN = 2.5, 10.0
_CLUSTER_WIDTH, _CLUSTER_SHARE, _CLUSTER_ROWS = 2.0, 0.08, 5
_MAX_COMPONENTS, _ROWS_PER_COMPONENT = 64, 10
_PURGES, _MAX_ROUNDS = 2, 30
_DIRECTIONS = 200
_MAX_WHITENED, _ROWS_PER_WHITENED = 50, 8
_SKEW_STARTS, _SKEW_ROUNDS = 20, 10
_MAX_START_SPREADS = 1e3
_MIN_GRAIN, _UNRESOLVED_SHARE = 1e-6, 1e-12
_TIE = 1 + 1e-6
_CUTOFFS = np.append(np.exp2(np.arange(1 << 14) / 32), np.inf)


@dataclass(frozen=True, eq=False)
class _Subspace:
    """The leading components of the clean rows, with limits on T² and SPE."""

    mean: Floats
    components: Floats
    whitening: Floats
    t2_limit: float = np.inf
    spe_limit: float = np.inf

    def distances(self, rows: Floats) -> tuple[Floats, Floats]:
        residuals = rows - self.mean
        scores = residuals @ self.components.T
        residuals -= scores @ self.components
        return _squares(scores @ self.whitening), _squares(residuals)

    def excess(self, t2: Floats, spe: Floats) -> Floats:
        """Above 1 for a row beyond either limit."""
        return np.maximum(t2 / self.t2_limit, spe / self.spe_limit)


@dataclass(frozen=True, eq=False)
class Screen:
    """A step that leaves out the rows beyond either limit."""

    median: Floats
    unit: Floats
    subspace: _Subspace
    steps: tuple[Step, ...]
    """Done to the rows only for judging them."""
    cutoff: float = 1.0

    def excess(self, block: Block) -> Floats:
        """Each row's distance, as a multiple of the limit."""
        pieces = (_completed(piece, self.steps) for piece in block.dense_pieces())
        rows = (scaled(values, self.median, self.unit) for values in pieces)
        return np.concatenate([self.subspace.excess(*self.subspace.distances(r)) for r in rows])

    def __call__(self, block: Block) -> Block:
        return block.where(self.excess(block) <= self.cutoff) if len(block.rows) else block


def find_screen(
    dataset: Dataset, options: FitOptions, steps: tuple[Step, ...] = ()
) -> tuple[Screen, float]:
    """The screen, and the weight of all the rows, in two passes. `steps` make each row complete."""
    most = _SAMPLE_ROWS if dataset.n_columns <= _WIDE else _WIDE_SAMPLE_ROWS
    sample = sample_rows(dataset.with_steps(partial(_finite, bool(steps))), most)
    if sample is None or min(len(sample.weights), sample.weights.sum()) < _MIN_ROWS:
        raise EigenaxisError("outliers.too_few_for_robust", minimum=_MIN_ROWS)
    # Filled cells would hide that a column has few values, so only the known ones are measured.
    columns = ColumnSpread.of(sample.floats, sample.weights)
    unit = _units(columns, options)
    rounding = np.maximum(_MIN_GRAIN * columns.spread, sample.precision * np.abs(columns.median))
    grain = np.maximum(columns.grain, rounding) / unit
    block = sample.block()
    rows = scaled(_completed(block, steps), columns.median, unit)
    subspace = _clean_subspace(rows, sample.weights, grain, _least_clean(sample))
    screen = Screen(columns.median, unit, subspace, steps)
    # Only a count of all the rows can promise that three quarters of them stay.
    kept = np.asarray(dataset.reduce(partial(_weight_by_cutoff, screen))).cumsum()
    cutoff = _CUTOFFS[np.searchsorted(kept, _MIN_KEPT * kept[-1] * (1 - 1e-12))]
    return replace(screen, cutoff=float(cutoff)), sample.population


def _finite(allow_missing: bool, block: Block) -> Block:
    """Names a bad cell in the data's own terms, which the sample could not."""
    block.require_finite(allow_missing)
    return block


def _completed(block: Block, steps: tuple[Step, ...]) -> Floats:
    for step in steps:
        block = step(block)
    return block.values.to_floats()


def _units(columns: ColumnSpread, options: FitOptions) -> Floats:
    """Columns of two values mark groups, so they have a say only where there are no others."""
    has_say = columns.n_values > (2 if columns.n_values.max() > 2 else 1)
    if options.column_weights is not None:
        has_say &= options.column_weights > 0
    spread = (
        columns.spread if options.evens_units else columns.spread.max(initial=0.0, where=has_say)
    )
    return np.where(has_say, spread, np.inf)


def _least_clean(sample: Sample) -> float:
    """A sample may hold a larger share of outliers than the data does: three standard errors."""
    unsampled = max(1 - sample.weights.sum() / sample.population, 0.0)
    variance = _MIN_KEPT * (1 - _MIN_KEPT) * unsampled / len(sample.weights)
    return _MIN_KEPT - 3 * float(np.sqrt(variance))


def _weight_by_cutoff(screen: Screen, block: Block) -> Floats:
    bins = np.searchsorted(_CUTOFFS[:-1], screen.excess(block))
    return np.bincount(bins, block.row_weights(), len(_CUTOFFS))


def _clean_subspace(rows: Floats, weights: Floats, grain: Floats, least: float) -> _Subspace:
    excess = _outlyingness(rows.clip(-_MAX_START_SPREADS, _MAX_START_SPREADS), weights, grain)
    # A stray outlier in the half would open the way for the rest of its cluster.
    for _ in range(1 + _PURGES):
        clean = _lowest(excess, weights, 0.5)
        subspace, excess = _fit(rows, weights, grain, clean)
    for _ in range(_MAX_ROUNDS):
        grown = clean | (excess <= 1)
        if (grown == clean).all():
            grown |= _lowest(np.where(clean, 0.0, excess), weights, least)
        if (grown == clean).all():
            break
        clean = grown
        subspace, excess = _fit(rows, weights, grain, clean)
    return subspace


def _fit(rows: Floats, weights: Floats, grain: Floats, clean: Mask) -> tuple[_Subspace, Floats]:
    """The clean rows' subspace, and each row's excess as if it had no part in the fit."""
    total = weights[clean].sum()
    shares, count = weights[clean] / total, max(float(min(clean.sum(), total)), 4.0)
    most = min(_MAX_COMPONENTS, max(int(count) // _ROWS_PER_COMPONENT, 2))
    mean, components, variances = _leading(rows[clean], shares, most)
    # Each column is blurred by its grain, so that a step to a neighbouring value is never far.
    blur = components * grain
    blurred, rotation = np.linalg.eigh(np.diag(variances) + blur @ blur.T)
    subspace = _Subspace(mean, components, rotation / np.sqrt(blurred))
    t2, spe = subspace.distances(rows)
    freedom = max(float(shares @ t2[clean]), 1.0)
    unexplained = np.maximum(1 - shares * (1 + t2[clean]), 0.1)
    t2[clean] /= unexplained
    spe[clean] /= unexplained**2
    quantile = special.fdtri(freedom, max(count - freedom, 1), 1 - _ALPHA)
    hotelling = freedom * (count + 1) / max(count - freedom, 1) * quantile
    leftover = np.square(grain) * (1 - _squares(components.T))
    noise = max(leftover.max(), _UNRESOLVED_SHARE * blurred.sum(), 1e-100)
    t2_limit = max(_limit(t2 + 1, weights, clean, count) - 1, hotelling)
    spe_limit = max(_limit(spe + noise, weights, clean, count), _ONE_DIRECTION_LIMIT * noise)
    subspace = replace(subspace, t2_limit=t2_limit, spe_limit=spe_limit)
    return subspace, subspace.excess(t2, spe)


def _limit(distances: Floats, weights: Floats, clean: Mask, count: float) -> float:
    """For squared distances: the wider of a normal limit and one that extends the clean tail."""
    shares, roots = weights[clean] / weights[clean].sum(), np.cbrt(distances[clean])
    # Cube roots of squared distances are near normal (Wilson and Hilferty, 1931).
    mean = shares @ roots
    width = np.sqrt(shares @ np.square(roots - mean) * (count + 1) / (count - 1))
    normal = (mean - special.stdtrit(count - 1, _ALPHA) * width) ** 3
    middle, high = exceeded_by(roots, shares, [0.5, _TAIL_RATE]) ** 3
    tail = high * (high / middle) ** _TAIL_POWER
    # Few rows leave wide gaps in a long tail by chance. Those are crossed, but not into a cluster.
    reach = tail * max(high / middle / _SHORT_TAIL, 1.0) ** (_TAIL_MARGIN / np.sqrt(count))
    beyond = distances > tail
    has_cluster = _has_cluster(distances[beyond], weights[beyond] / weights.sum(), reach)
    return float(max(normal, tail if has_cluster else reach) * _TIE)


def _has_cluster(distances: Floats, shares: Floats, reach: float) -> bool:
    """Whether most of these rows lie at much the same distance, within reach. A tail's do not."""
    order = np.argsort(distances)
    ends = np.searchsorted(distances[order], _CLUSTER_WIDTH * distances[order])
    totals = np.append(0.0, shares[order].cumsum())
    is_heavy = (totals[ends] - totals[:-1]) * _TIE >= max(_CLUSTER_SHARE, totals[-1] * 2 / 3)
    is_many = ends - np.arange(len(ends)) >= _CLUSTER_ROWS
    return bool((is_heavy & is_many & (distances[order] <= _CLUSTER_WIDTH * reach)).any())


def _leading(rows: Floats, shares: Floats, most: int) -> tuple[Floats, Floats, Floats]:
    """The mean, and up to `most` components that have variance, with their variances."""
    mean = shares @ rows
    centred = (rows - mean) * np.sqrt(shares)[:, None]
    is_tall = len(rows) >= rows.shape[1]
    variances, vectors = np.linalg.eigh(centred.T @ centred if is_tall else centred @ centred.T)
    least = _UNRESOLVED_SHARE * max(variances[-1], float(mean @ mean))
    # Components that tie with the first one left out would be picked by rounding.
    least = max(least, _TIE * variances[-most - 1]) if most < len(variances) else least
    vectors, variances = vectors.T[variances > least], variances[variances > least]
    return mean, vectors if is_tall else vectors @ centred / np.sqrt(variances)[:, None], variances


def _outlyingness(rows: Floats, weights: Floats, grain: Floats) -> Floats:
    """Stahel and Donoho's measure: the largest robust z-score along any of many directions."""
    most = min(_MAX_WHITENED, max(len(rows) // _ROWS_PER_WHITENED, 2))
    mean, components, variances = _leading(rows, weights / weights.sum(), most)
    whitening = components / np.sqrt(variances)[:, None]
    whitened = (rows - mean) @ whitening.T
    first, second = np.random.default_rng(0).integers(len(rows), size=(2, _DIRECTIONS))
    skewed = _most_skewed(whitened, weights, whitened[first[:_SKEW_STARTS]])
    whitened_directions = np.vstack([whitened[first] - whitened[second], skewed])
    directions = np.vstack([whitening, whitened_directions @ whitening, rows[first] - rows[second]])
    projections = directions @ rows.T
    lower, upper = (exceeded_by(side * projections, weights, 0.5) for side in (1, -1))
    deviations = np.abs(projections - (lower - upper)[:, None] / 2)
    blur = np.sqrt(_squares(directions * grain))
    spreads = np.hypot(exceeded_by(deviations, weights, 0.5), blur)
    # Two rows that are the same give no direction.
    spreads[blur <= _UNRESOLVED_SHARE * blur.max()] = np.inf
    return np.asarray((deviations / spreads[:, None]).max(axis=0))


def _lowest(values: Floats, weights: Floats, share: float) -> Mask:
    """The rows with the lowest values that hold this share of the weight, and any that tie."""
    fewest = np.partition(values, _MIN_ROWS // 2)[_MIN_ROWS // 2]
    return np.asarray(values <= _TIE * max(float(exceeded_by(values, weights, 1 - share)), fewest))


def _most_skewed(whitened: Floats, weights: Floats, directions: Floats) -> Floats:
    """A cluster skews the rows along its direction, even where it adds little variance."""
    for _ in range(_SKEW_ROUNDS):
        directions = (np.square(directions @ whitened.T) * weights) @ whitened
        directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300
    return directions


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.vecdot(rows, rows))
