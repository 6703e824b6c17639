"""T², SPE, scores and some cells of a bounded sample of the fitted rows, from one pass."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.outliers.control_limits import has_no_residual
from eigenaxis.analysis.outliers.t2_and_spe import Oddness
from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.model import Model
from eigenaxis.scoring import Scorer
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.sample import lottery_keys

# A hundred of these lie beyond a limit at α/2, which fixes its rate to within a tenth.
_SAMPLE_ROWS = 20_000
# Gross faults have so much variance that the components which they take are among the first.
_MOST_SCORES = 32
_MOST_COLUMNS = 16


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
    population: float
    """The weight of all the rows, drawn or not."""
    span: int
    """One past the last row's number."""
    most: float
    """Rows of more weight than this are not the fitted ones, and none of them is kept."""

    def __add__(self, other: "FittedSample") -> "FittedSample":
        population = self.population + other.population
        pieces = self.pieces + other.pieces if population <= self.most else []
        return FittedSample(pieces, population, max(self.span, other.span), self.most)

    def drawn(self) -> Drawn:
        """All the pieces as one."""
        parts = zip(*self.pieces, strict=True)
        return Drawn(*(np.concatenate(part, axis=-1, dtype=FLOAT64) for part in parts))


def rows_given(model: Model) -> float:
    """The weight of the complete rows that `fit` was given, with those that it left out."""
    return float((model.n_rows or 0) + model.outliers_left_out)


def sample_fitted(
    model: Model, dataset: Dataset, refit: Model | None = None
) -> FittedSample | None:
    """The rows must be ready for the model's scorer. `refit` was fitted without them."""
    own = Oddness.of(model, has_no_residual(model))
    held_out = None if refit is None else Oddness.of(refit, is_spanning=False)
    varying = np.flatnonzero(model.std)
    columns = np.union1d(varying[:: -(-len(varying) // _MOST_COLUMNS)], model.std.argmax())
    picks = np.zeros((len(columns), model.n_columns))
    picks[range(len(columns)), columns] = 1.0
    directions = np.vstack([picks, own.scorer.components[:_MOST_SCORES]])
    projector = replace(own.scorer, components=directions, variances=np.ones(len(directions)))
    return dataset.reduce(
        _Sampler(own, held_out, projector, len(columns), rows_given(model)), len(directions)
    )


@dataclass(frozen=True)
class _Sampler:
    own: Oddness
    held_out: Oddness | None
    projector: Scorer
    """Gives `n_cells` cells, and then the leading scores."""
    n_cells: int
    total: float

    def __call__(self, block: Block) -> FittedSample:
        # Heavier rows are likelier to be drawn, and each stands for at least this much weight.
        weights, unit = block.row_weights(), self.total / _SAMPLE_ROWS
        chosen = np.flatnonzero(lottery_keys(block.row_numbers()) / 2.0**64 * unit < weights)
        pieces = []
        if len(chosen):
            rows = block if len(chosen) == len(weights) else block.take(chosen)
            pieces.append(self._measured(rows, np.maximum(weights[chosen], unit)))
        return FittedSample(pieces, float(weights.sum()), int(block.rows[-1]) + 1, 2 * self.total)

    def _measured(self, rows: Block, weights: Floats) -> Drawn:
        statistics = np.array(self.own(rows))
        held_out = statistics if self.held_out is None else np.array(self.held_out(rows))
        cells, scores = np.split(self.projector.scores(rows).to_host().T.copy(), [self.n_cells])
        return Drawn(weights, statistics, held_out, scores, cells)
