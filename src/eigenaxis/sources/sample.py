"""A bounded number of rows in memory, for work that takes many passes."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import Floats, Precision, blend_precision
from eigenaxis.sources.arrays import ArraySource, gather
from eigenaxis.sources.blocks import Block, Stripe
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.passes import merge
from eigenaxis.sources.streams import StreamSource
from eigenaxis.storage import Dense, Storage, stack

_MAX_KEPT_CELLS = 1 << 22
_SAMPLE_CELLS = 1 << 21
_MIN_SAMPLE_ROWS = 100


def require_rereadable(dataset: Dataset, work: Phrase | str) -> None:
    """Refuse a long one-shot iterator before any more of it is used up."""
    if not dataset.rereadable:
        raise EigenaxisError("data.read_only_once", work=work)


def kept_if_small(dataset: Dataset) -> Dataset:
    """A file or stream in memory, with its steps done, where that takes little room."""
    return gather(dataset) if isinstance(dataset, StreamSource) and is_small(dataset) else dataset


def is_small(dataset: Dataset) -> bool:
    """Whether a copy of the rows would take little memory."""
    rows = dataset.expected_rows
    return rows is not None and rows * dataset.n_columns <= _MAX_KEPT_CELLS


@dataclass(frozen=True)
class Sample:
    """The rows whose numbers hash lowest, so the same ones however the data is split up."""

    values: Storage
    weights: Floats
    keys: Floats
    precision: Precision
    size: int
    population: float
    """The weight of all the rows, sampled or not."""

    def __add__(self, other: "Sample") -> "Sample":
        keys = np.concatenate([self.keys, other.keys])
        kept = np.sort(np.argsort(keys, kind="stable")[: self.size])
        ours, theirs = kept[kept < len(self.keys)], kept[kept >= len(self.keys)] - len(self.keys)
        return Sample(
            stack([self.values.take(ours), other.values.take(theirs)]),
            np.concatenate([self.weights[ours], other.weights[theirs]]),
            keys[kept],
            blend_precision(self.precision, other.precision, len(theirs) / max(len(kept), 1)),
            self.size,
            self.population + other.population,
        )

    @cached_property
    def floats(self) -> Floats:
        """The values in a float64 array, with NaN for missing cells."""
        return self.values.to_floats()

    def block(self) -> Block:
        """`floats`, with no weights."""
        return Block(Dense(self.floats), None, range(len(self.keys)), self.precision, {})

    def dataset(self, values: Floats | None = None, rows: Floats | slice = slice(None)) -> Dataset:
        """Some of the rows, perhaps with other values in their cells."""
        weights, values = self.weights[rows], self.floats if values is None else values
        weights_given = None if (weights == 1).all() else weights
        return ArraySource(values[rows], None, weights_given, self.precision)


def sample_rows(dataset: Dataset, most: int) -> Sample | None:
    """Up to `most` rows of non-zero weight, and fewer if they are very wide, from one pass."""
    size = min(most, max(_SAMPLE_CELLS // dataset.n_columns, _MIN_SAMPLE_ROWS))
    return dataset.reduce_stripes(partial(sample_stripe, size))


def sample_stripe(size: int, stripe: Stripe) -> Sample | None:
    """The sample of one thread's rows."""
    total: Sample | None = None
    for block in stripe.blocks():
        keys, weights = lottery_keys(block.row_numbers()), block.row_weights()
        bound = total.keys.max() if total is not None and len(total.keys) == size else np.inf
        if len(chosen := np.flatnonzero(keys < bound)) > size:
            chosen = np.sort(chosen[np.argpartition(keys[chosen], size)[:size]])
        drawn = block.values.take(chosen), weights[chosen], keys[chosen]
        total = merge([total, Sample(*drawn, block.precision, size, weights.sum())])
    return total


def lottery_keys(numbers: Floats) -> Floats:
    """For row numbers. Those with the lowest keys are a random sample, the same every time."""
    # Multiplying by odd constants and folding the high bits down leaves no period to alias.
    bits = numbers.astype(np.uint64) + np.uint64(1)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        bits *= np.uint64(multiplier)
        bits ^= bits >> np.uint64(29)
    return bits.astype(float)
