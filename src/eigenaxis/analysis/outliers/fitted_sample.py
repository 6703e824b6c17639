"""T², SPE, scores and some cells of a bounded sample of the fitted rows, from one pass."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.fitted_rows import RowTotals, rows_given
from eigenaxis.analysis.outliers.control_limits import has_no_residual
from eigenaxis.analysis.outliers.t2_and_spe import T2AndSpe
from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.model import Model
from eigenaxis.scoring import Scorer
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.sample import lottery_keys

# A hundred of these lie beyond a limit at α/2, which fixes its rate to within a tenth.
_SAMPLE_ROWS = 20_000
# Gross faults have so much variance that the components which they take are among the first.
_MAX_SCORES = 32
_MAX_COLUMNS = 16


class Drawn(NamedTuple):
    """Some of the fitted rows, which run along the last dimension."""

    weights: Floats
    statistics: Floats
    """(2, n): T² and SPE."""
    held_out: Floats
    """The same by a model that was fitted without the row, if there was one."""
    scores: Floats
    """On the leading components."""
    cells: Floats
    """Centred, of a few evenly spaced columns and the one that varies most."""


@dataclass(frozen=True)
class FittedSample:
    """Rows drawn by their numbers, so the same ones however the data is split up."""

    pieces: list[Drawn]
    totals: RowTotals
    """Of all the rows, drawn or not."""
    span: int
    """One past the last row's number."""
    max_weight: float
    """Rows of more weight than this are not the fitted ones, so none of them is kept."""

    def __add__(self, other: "FittedSample") -> "FittedSample":
        totals = self.totals + other.totals
        pieces = self.pieces + other.pieces if totals.weight <= self.max_weight else []
        return FittedSample(pieces, totals, max(self.span, other.span), self.max_weight)

    def drawn(self) -> Drawn:
        """All the pieces as one."""
        parts = zip(*self.pieces, strict=True)
        return Drawn(*(np.concatenate(part, axis=-1, dtype=FLOAT64) for part in parts))


def sample_fitted(
    model: Model, dataset: Dataset, refit: Model | None = None
) -> FittedSample | None:
    """The rows must be ready for the model's scorer. `refit` was fitted without them."""
    own = T2AndSpe.of(model, has_no_residual(model))
    held_out = None if refit is None else T2AndSpe.of(refit, is_spanning=False)
    varying = np.flatnonzero(model.std)
    columns = np.union1d(varying[:: -(-len(varying) // _MAX_COLUMNS)], model.std.argmax())
    picks = np.zeros((len(columns), model.n_columns))
    picks[range(len(columns)), columns] = 1.0
    directions = np.vstack([picks, own.scorer.components[:_MAX_SCORES]])
    projector = replace(own.scorer, components=directions, variances=np.ones(len(directions)))
    measure = partial(_measure, own, held_out, projector, len(columns))
    return dataset.reduce(partial(_sample_block, model, measure), len(directions))


def _sample_block(
    model: Model, measure: Callable[[Block, Floats], Drawn], block: Block
) -> FittedSample:
    # Heavier rows are likelier to be drawn, and each stands for at least this much weight.
    weights, unit = block.row_weights(), rows_given(model) / _SAMPLE_ROWS
    chosen = lottery_keys(block.row_numbers()) / 2.0**64 * unit < weights
    drawn = (
        [measure(block.where(chosen), np.maximum(weights[chosen], unit))] if chosen.any() else []
    )
    totals = RowTotals.of_block(model, block)
    return FittedSample(drawn, totals, int(block.rows[-1]) + 1, 2 * rows_given(model))


def _measure(
    own: T2AndSpe,
    refit: T2AndSpe | None,
    projector: Scorer,
    n_cells: int,
    rows: Block,
    weights: Floats,
) -> Drawn:
    """The projector gives `n_cells` cells, and then the leading scores."""
    statistics = np.array(own(rows))
    held_out = statistics if refit is None else np.array(refit(rows))
    cells, scores = np.split(projector.scores(rows).to_host().T.copy(), [n_cells])
    return Drawn(weights, statistics, held_out, scores, cells)
