"""Rows so far from the rest that they would take the components for themselves."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.analysis.column_spread import ColumnSpread, exceeded_by, scaled
from eigenaxis.filling import Filler, MissingCells
from eigenaxis.floats import Floats
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.sample import Sample
from eigenaxis.storage.base import Mask

_MIN_ROWS, _SAMPLE_ROWS = 10, 500
_MAX_WILD_SHARE, _TAIL_RATE = 0.25, 0.05
# No normal row comes near this multiple, so ordinary data is imputed from all its rows.
_GAP = 4.0


@dataclass(frozen=True, eq=False)
class Fence:
    """A step that leaves out the wild rows."""

    median: Floats
    unit: Floats
    limit: float

    def is_wild(self, block: Block) -> Mask:
        """Judged by the cells that each row has."""
        pieces = (piece.values.to_floats() for piece in block.dense_pieces())
        return np.concatenate([_sizes(p, self.median, self.unit) for p in pieces]) > self.limit

    def may_exclude(self, least: Floats, most: Floats) -> bool:
        """Whether a row within these extremes could be wild. If not, a pass is spared."""
        extremes = scaled(np.array([least, most]), self.median, self.unit)
        return bool((np.abs(extremes) > self.limit).any())

    def __call__(self, block: Block) -> Block:
        return block.where(~self.is_wild(block)) if len(block.rows) else block


def find_fence(sample: Sample) -> Fence | None:
    """It starts around three quarters of the rows, and widens until it comes to a gap."""
    drawn = np.argsort(sample.keys)[:_SAMPLE_ROWS]
    values, weights = sample.floats[drawn], sample.weights[drawn]
    if weights.sum() < _MIN_ROWS:
        return None
    columns = ColumnSpread.of(values, weights)
    unit = np.where(columns.spread > 0, np.maximum(columns.spread, columns.grain), np.inf)
    sizes = _sizes(values, columns.median, unit)
    limit = float(exceeded_by(sizes, weights, _MAX_WILD_SHARE))
    while True:
        high = float(exceeded_by(sizes, weights * (sizes <= limit), _TAIL_RATE))
        if (wider := _GAP * max(high, 1.0)) <= limit:
            return Fence(columns.median, unit, limit)
        limit = wider


@dataclass(frozen=True, eq=False)
class FencedFiller(Filler):
    """Fitted to the rows within a fence. Those beyond it have a filler of their own."""

    fence: Fence
    beyond: Filler

    def estimates(
        self, block: Block, holes: MissingCells | None = None
    ) -> tuple[MissingCells, Floats]:
        holes, values = super().estimates(block, holes)
        is_wild = self.fence.is_wild(block)
        if (cells := is_wild[holes.rows]).any():
            values[cells] = self.beyond.estimates(block.take(np.flatnonzero(is_wild)))[1]
        return holes, values


def _sizes(values: Floats, median: Floats, unit: Floats) -> Floats:
    """Each row's root mean square distance from the medians, in spreads."""
    squares = np.square(scaled(values, median, unit))
    counts = np.count_nonzero(~np.isnan(squares) & np.isfinite(unit), axis=1)
    return np.asarray(np.sqrt(np.nansum(squares, axis=1) / np.maximum(counts, 1)))
