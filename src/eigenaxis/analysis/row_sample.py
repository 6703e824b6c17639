"""The rows that count, and a bounded number of them in memory for work of many passes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.sources.arrays import ArraySource, gathered
from eigenaxis.sources.base import Source, merge
from eigenaxis.sources.blocks import Block, Stripe
from eigenaxis.sources.matrices import Floats, Matrix, as_floats, blended, stack_rows, take_rows
from eigenaxis.sources.streams import StreamSource

_MOST_KEPT_CELLS = 1 << 22
_SAMPLE_CELLS = 1 << 21
_FEWEST_SAMPLE_ROWS = 100


def require_rereadable(source: Source, what: str) -> None:
    """Refuse a long one-shot iterator before any more of it is used up."""
    if not source.rereadable:
        raise EigenaxisError(
            f"{what} takes several passes over the data, but an iterator can be read only once. "
            "Pass a function that returns a fresh iterator each time it is called."
        )


def kept_if_small(source: Source) -> Source:
    """A file or stream in memory, with its steps done, where that takes little room."""
    return gathered(source) if isinstance(source, StreamSource) and is_small(source) else source


def is_small(source: Source) -> bool:
    """Whether a copy of the rows would take little memory."""
    rows = source.expected_rows
    return rows is not None and rows * source.n_columns <= _MOST_KEPT_CELLS


def weights_of(block: Block) -> Floats:
    """Ones, where the rows have no weights."""
    return np.ones(len(block.rows)) if block.weights is None else block.weights


@dataclass(frozen=True)
class Sample:
    """The rows whose numbers hash lowest, so the same ones however the data is split up."""

    values: Matrix
    weights: Floats
    keys: Floats
    precision: Floats | float
    size: int
    population: float
    """The weight of all the rows, sampled or not."""

    def __add__(self, other: "Sample") -> "Sample":
        keys = np.concatenate([self.keys, other.keys])
        kept = np.sort(np.argsort(keys, kind="stable")[: self.size])
        ours, theirs = kept[kept < len(self.keys)], kept[kept >= len(self.keys)] - len(self.keys)
        return Sample(
            stack_rows([take_rows(self.values, ours), take_rows(other.values, theirs)]),
            np.concatenate([self.weights[ours], other.weights[theirs]]),
            keys[kept],
            blended(self.precision, other.precision, len(theirs) / max(len(kept), 1)),
            self.size,
            self.population + other.population,
        )

    def source(self, values: Floats | None = None, rows: Floats | slice = slice(None)) -> Source:
        """Some of the rows, perhaps with other values in their cells."""
        weights = self.weights[rows]
        values = self.values if values is None else values
        source = ArraySource(values[rows], None, None if (weights == 1).all() else weights)
        source.precision = self.precision
        return source


def sample_rows(source: Source, most: int) -> Sample | None:
    """Up to `most` rows of non-zero weight, and fewer if they are very wide, from one pass.

    Their values are dense float64, with NaN for missing cells.
    """
    size = min(most, max(_SAMPLE_CELLS // source.n_columns, _FEWEST_SAMPLE_ROWS))
    return source.reduce(partial(sample_stripe, size, as_floats))


def sample_stripe(size: int, convert: Callable[[Matrix], Matrix], stripe: Stripe) -> Sample | None:
    """A kernel. `convert` is done to the values of the rows drawn."""
    total: Sample | None = None
    for block in stripe.blocks():
        is_full = total is not None and len(total.keys) == size
        bound = total.keys.max() if total is not None and is_full else np.inf
        total = merge([total, _sample_block(size, convert, bound, block)])
    return total


def _sample_block(
    size: int, convert: Callable[[Matrix], Matrix], bound: float, block: Block
) -> Sample:
    keys = lottery_keys(block.row_numbers())
    weights = weights_of(block)
    chosen = np.flatnonzero((keys < bound) & (weights > 0))
    if len(chosen) > size:
        chosen = np.sort(chosen[np.argpartition(keys[chosen], size)[:size]])
    values = convert(block.take(chosen).values)
    return Sample(values, weights[chosen], keys[chosen], block.precision, size, weights.sum())


def lottery_keys(numbers: Floats) -> Floats:
    """For row numbers. Those with the lowest keys are a random sample, the same every time."""
    # Multiplying by odd constants and folding the high bits down leaves no period to alias.
    bits = numbers.astype(np.uint64) + np.uint64(1)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        bits *= np.uint64(multiplier)
        bits ^= bits >> np.uint64(29)
    return bits.astype(float)
