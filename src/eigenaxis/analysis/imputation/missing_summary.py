"""One pass that finds where the missing cells are, and what the others hold."""

from dataclasses import dataclass

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.filling import Filler
from eigenaxis.floats import Floats
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.dataset import Dataset
from eigenaxis.storage import Centre


@dataclass(frozen=True)
class MissingSummary:
    """Of the rows of non-zero weight. Each array has one entry for each column."""

    count: int
    n_complete: int
    weight: float
    holes: Floats
    known_weight: Floats
    sums: Floats
    least: Floats
    most: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, values: Floats, weights: Floats) -> "MissingSummary":
        """Of one matrix, with NaN for its missing cells."""
        missing = np.isnan(values)
        return cls(
            len(values),
            len(values) - int(np.count_nonzero(missing.any(axis=1))),
            float(weights.sum()),
            missing.sum(axis=0),
            np.einsum("i,ij->j", weights, ~missing),
            np.einsum("i,ij->j", weights, np.where(missing, 0, values)),
            np.fmin.reduce(values, initial=np.nan),
            np.fmax.reduce(values, initial=np.nan),
        )

    def __add__(self, other: "MissingSummary") -> "MissingSummary":
        return MissingSummary(
            self.count + other.count,
            self.n_complete + other.n_complete,
            self.weight + other.weight,
            self.holes + other.holes,
            self.known_weight + other.known_weight,
            self.sums + other.sums,
            np.fmin(self.least, other.least),
            np.fmax(self.most, other.most),
        )

    @property
    def empty_columns(self) -> tuple[int, ...]:
        """The positions of the columns that have no values."""
        return tuple(np.flatnonzero(self.holes == self.count).tolist())

    @property
    def n_filled(self) -> int:
        """The missing cells outside the empty columns."""
        return int(self.holes[self.holes < self.count].sum())

    @property
    def filled_share(self) -> float:
        """Of the cells outside the empty columns, by weight."""
        known = self.known_weight[self.holes < self.count]
        return max(float(1 - known.mean() / self.weight), 0.0) if self.n_filled else 0.0

    @property
    def max_rank(self) -> int:
        """The most components that leave something to call noise."""
        return max(min(int(np.count_nonzero(self.most > self.least)) - 1, self.count - 2), 0)

    @property
    @np.errstate(all="ignore")
    def mean(self) -> Floats:
        """NaN, as are the extremes, for a column with no values."""
        return np.asarray(np.clip(self.sums / self.known_weight, self.least, self.most))

    def mean_filler(self) -> Filler:
        """Fills each hole with its column's mean, which in a constant column is that constant."""
        mean = np.nan_to_num(self.mean)
        zeros = np.zeros(len(mean))
        return Filler(Centre(mean, zeros), zeros + 1, np.empty((0, len(mean))), np.empty(0), 1.0)


def summarize_missing(dataset: Dataset) -> MissingSummary:
    """An error if there is not one value."""
    summary = dataset.reduce(_of_block, dense=True)
    if summary is None or not summary.known_weight.any():
        raise EigenaxisError("imputation.no_values")
    return summary


def _of_block(block: Block) -> MissingSummary:
    summary = MissingSummary.of(block.values.to_floats(), block.row_weights())
    if np.isinf([summary.least, summary.most]).any():
        block.require_finite(allow_missing=True)
    return summary
