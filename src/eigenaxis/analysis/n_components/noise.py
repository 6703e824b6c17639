"""Parallel analysis (Horn, 1965): the eigenvalues that independent columns give by chance."""

import math
from functools import partial

import numpy as np

from eigenaxis.analysis.uncertainty import TIED
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.preprocessing import Preprocessing
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.dataset import Dataset
from eigenaxis.threads import run_small_products

SHUFFLES = 99
"""Noise exceeds the largest of this many once in a hundred times."""
_TRACY_WIDOM_99 = 2.0234
_MAX_SHUFFLING_SECONDS = 0.08
_BATCH_CELLS = 1 << 18
_EXACT_THRESHOLDS = 16
_INTERPOLATED_THRESHOLDS = 16
# A column that makes up a component by itself has no residual to estimate its noise from.
_MIN_ROOM = 1e-6


def column_variances(model: Model) -> Floats:
    """(d,), in the analysed units."""
    variances: Floats = np.square(model.std / model.scale)
    return variances


def noise_edge(variances: Floats, freedom: float) -> float:
    """The 99% point of the first eigenvalue, for independent columns with these variances.

    This is the edge of the general Marchenko–Pastur law, plus Tracy–Widom fluctuation
    (El Karoui, 2007).
    """
    unit = float(variances.max())
    if unit <= 0:
        return 0.0
    sizes = variances / unit
    # Solves Σ (s / (pole − s))² = freedom. Newton's steps on its inverse root never overshoot.
    pole, step = 1 + freedom**-0.5, math.inf
    while step > 1e-6 * (pole - 1):
        gaps = pole - sizes
        ratios = sizes / gaps
        # Not by BLAS, which would wake its threads for each of these short products.
        squares = np.square(ratios)
        total = float(squares.sum())
        step = total * (math.sqrt(total / freedom) - 1) / float((squares / gaps).sum())
        pole += step
    centre = 1 + ratios.sum() / freedom
    spread = (1 + (ratios * squares).sum() / freedom) ** (1 / 3) / freedom ** (2 / 3)
    return float(unit * pole * (centre + _TRACY_WIDOM_99 * spread))


def closed_form_thresholds(model: Model, n_rows: float, count: int) -> Floats:
    """For each of the first components, a variance that shuffled data would rarely exceed.

    By interlacing, the j-th eigenvalue is at most the first one of what is left without the
    j − 1 largest columns.
    """
    variances = np.sort(column_variances(model)[model.std > 0])[::-1]
    spaced = np.geomspace(min(_EXACT_THRESHOLDS, count), count, _INTERPOLATED_THRESHOLDS)
    knots = np.union1d(np.arange(min(_EXACT_THRESHOLDS, count)), spaced.round().astype(int) - 1)
    edges = [noise_edge(variances[knot:], n_rows - 1) for knot in knots]
    thresholds: Floats = np.interp(np.arange(count), knots, edges)
    return thresholds


def residual_edge(model: Model, n_rows: float, count: int) -> float:
    """`noise_edge` for what the first `count` components leave of each column."""
    squares = np.square(model.components[:count])
    left = np.maximum(column_variances(model) - model.variances[:count] @ squares, 0.0)
    # The components took some of each column's noise with them, in proportion to its leverage.
    return noise_edge(left / np.maximum(1 - squares.sum(axis=0), _MIN_ROOM), n_rows - 1 - count)


def is_cheap_to_shuffle(n_rows: float, n_columns: int) -> bool:
    """A fixed estimate, so that the same data always meets the same test."""
    smaller = min(n_rows, n_columns)
    seconds = n_rows * n_columns * (1.2e-8 + 5e-11 * smaller) + 5e-8 * smaller**2
    return SHUFFLES * seconds <= _MAX_SHUFFLING_SECONDS


def shuffled_thresholds(dataset: Dataset, model: Model, seed: int) -> Floats | None:
    """Each eigenvalue's maximum over shuffled copies. None if rows have fractional weights."""
    pieces = dataset.reduce(partial(_repeated_rows, model.preprocessing), dense=True) or []
    whole = [piece for piece in pieces if piece is not None]
    if len(whole) < len(pieces):
        return None
    # Sorting makes the outcome independent of the order of the rows.
    columns = np.sort(np.concatenate(whole).T[model.std > 0], axis=1)
    width, n_rows = columns.shape
    generator = np.random.default_rng(seed)
    batch = max(1, _BATCH_CELLS // columns.size)
    largest = np.zeros(min(width, n_rows))
    for done in range(0, SHUFFLES, batch):
        copies = np.tile(columns, (min(batch, SHUFFLES - done), 1, 1))
        generator.permuted(copies, axis=2, out=copies)
        eigenvalues = run_small_products(partial(_eigenvalues, copies))
        largest = np.maximum(largest, eigenvalues.max(axis=0))
    thresholds: Floats = largest[::-1] * ((1 + TIED) / (n_rows - model.ddof))
    return thresholds


def _eigenvalues(tables: Floats) -> Floats:
    is_wide = tables.shape[1] <= tables.shape[2]
    return np.linalg.eigvalsh(tables @ tables.mT if is_wide else tables.mT @ tables)


def _repeated_rows(preprocessing: Preprocessing, block: Block) -> list[Floats | None]:
    rows, weights = preprocessing.analysed(block).to_host(), block.row_weights()
    return [None if (weights % 1).any() else rows.repeat(weights.astype(int), axis=0)]
