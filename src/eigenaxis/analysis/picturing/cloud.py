"""Two columns of any data: their exact moments, and a sample of rows to draw."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from eigenaxis.analysis.row_sample import Sample, sample_stripe
from eigenaxis.errors import EigenaxisError, listing
from eigenaxis.names import default_names, find_columns
from eigenaxis.preparing import moments_of, prepare
from eigenaxis.sources.arrays import ArraySource
from eigenaxis.sources.base import Kernel, RowFunction, Source, merge
from eigenaxis.sources.blocks import Block, Stripe
from eigenaxis.sources.checks import as_positions
from eigenaxis.sources.matrices import Floats, Matrix, as_floats, to_host
from eigenaxis.sources.steps import drop_incomplete_rows
from eigenaxis.stats.algebra import reordered
from eigenaxis.stats.centring import centred
from eigenaxis.stats.moments import Moments
from eigenaxis.wording import Note

T = TypeVar("T")

MOST_POINTS = 1500
_MOST_CANDIDATES = 200
_NEARLY_A_LINE = 0.95


@dataclass(frozen=True)
class Cloud:
    """What the explorer shows."""

    moments: Moments
    """Of the two columns, over all complete rows."""
    points: Floats
    """(at most `MOST_POINTS`, 2): rows less the mean, in their order in the data."""
    notes: tuple[Note, ...]


def read_cloud(data: Any, columns: Iterable[Any] | None = None) -> Cloud:
    """Rows that lack either of the two cells are left out."""
    wanted = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
    if wanted is not None and len(wanted) != 2:
        raise EigenaxisError(
            f"The explorer shows two columns, but columns gives {len(wanted)}: "
            f"{listing(wanted) or 'none'}. Name two, or none to have a pair chosen."
        )
    if isinstance(data, Moments):
        return _from_moments(data, wanted)
    source, choice = _open_pair(data, wanted)
    sampling = _Sampling(source.with_step(drop_incomplete_rows))
    measured = moments_of(sampling)
    assert sampling.sample is not None
    values = sampling.sample.values
    block = Block(values, None, range(values.shape[0]), 0.0, {})
    points = to_host(centred(block, measured.scatter.centre))
    notes = (*choice, *measured.notes)
    if len(points) < measured.scatter.count:
        notes += (Note("explorer.sampled", {"shown": len(points), "count": measured.n_rows}),)
    return Cloud(measured, points, notes)


def _from_moments(whole: Moments, wanted: list[Any] | None) -> Cloud:
    names = whole.columns or default_names(whole.n_columns)
    _require_two(names)
    notes = [*whole.notes, Note("explorer.no_rows")]
    if wanted is None:
        pair = list(_clearest_pair(whole)) if len(names) > 2 else [0, 1]
        notes += [Note("explorer.chosen", {"count": len(names)})] if len(names) > 2 else []
    elif all(isinstance(name, str) for name in wanted):
        pair = find_columns(wanted, names)
    else:
        pair = as_positions(wanted, len(names))
    narrow = Moments(reordered(whole.scatter, pair), 0, tuple(names[at] for at in pair))
    return Cloud(narrow, np.empty((0, 2)), tuple(notes))


def _require_two(names: tuple[str, ...]) -> None:
    if len(names) < 2:
        raise EigenaxisError(
            f"The explorer needs two numeric columns, and the data has only {listing(names)}. "
            "Add another, or pass no data to explore the built-in examples."
        )


def _open_pair(data: Any, wanted: list[Any] | None) -> tuple[Source, tuple[Note, ...]]:
    """A source whose blocks have two columns, and a note on how they were chosen if they were."""
    source = prepare(data, wanted)
    count = source.n_columns
    names = source.names or default_names(count)
    _require_two(names)
    if count == 2:
        return source, ()
    if not source.rereadable:
        note = Note("explorer.first_two", {"count": count})
        return source.with_step(partial(_keep_columns, slice(2))), (note,)
    stride = -(-count // _MOST_CANDIDATES)
    sample = source.with_step(partial(_keep_columns, slice(0, count, stride))).reduce(_sample)
    pair = (0, 1) if sample is None else _clearest_pair(_rough_moments(sample))
    first, second = (at * stride for at in pair)
    if isinstance(source, ArraySource):
        # These may be the kept rows of an iterator, which cannot be opened again.
        both = slice(first, second + 1, second - first)
        narrow: Source = source.with_step(partial(_keep_columns, both))
        narrow.names = names[first], names[second]
    else:
        narrow = prepare(data, [names[first], names[second]] if source.names else [first, second])
    return narrow, (Note("explorer.chosen", {"count": count}),)


def _keep_columns(columns: slice, block: Block) -> Block:
    precision = block.precision[columns] if np.ndim(block.precision) else block.precision
    return replace(block, values=block.values[:, columns], precision=precision)


def _rough_moments(sample: Sample) -> Moments:
    """Missing cells are put at the mean, so that a column with many of them is less appealing."""
    values = np.ma.masked_invalid(as_floats(sample.values))
    filled = np.where(values.mask, values.mean(axis=0).filled(0.0), values.data)
    return moments_of(prepare(filled))


def _clearest_pair(candidates: Moments) -> tuple[int, int]:
    """The two columns whose cloud, drawn to equal scales, is most plainly a tilted ellipse."""
    std, strength = candidates.std, np.abs(candidates.correlation)
    larger = np.maximum.outer(std, std)
    likeness = np.minimum.outer(std, std) / np.where(larger > 0, larger, 1.0)
    appeal = np.where(strength > _NEARLY_A_LINE, 1 - strength, strength) * np.sqrt(likeness)
    # Whatever the appeal, a column that varies beats one that does not.
    appeal += np.add.outer(np.sign(std), np.sign(std))
    firsts, seconds = np.triu_indices(len(std), 1)
    best = np.argmax(appeal[firsts, seconds])
    return int(firsts[best]), int(seconds[best])


def _sample(stripe: Stripe) -> Sample | None:
    """In the data's own types, since large integers have more digits than floats."""
    return sample_stripe(MOST_POINTS, lambda values: values, stripe)


@dataclass(frozen=True)
class _WithSample:
    result: Any
    sample: Sample | None

    @classmethod
    def of(cls, kernel: Kernel[Any], stripe: Stripe) -> "_WithSample":
        return cls(kernel(stripe), _sample(stripe))

    def __add__(self, other: "_WithSample") -> "_WithSample":
        return _WithSample(merge([self.result, other.result]), merge([self.sample, other.sample]))


class _Sampling(Source):
    """Draws a sample during a reduction, since an iterator allows no second pass."""

    n_columns = 2
    sample: Sample | None = None

    def __init__(self, source: Source) -> None:
        self._source, self.dropped = source, source.dropped
        self.names = source.names and source.names[:2]

    @property
    def notes(self) -> tuple[Note, ...]:
        return tuple(self._source.notes)

    def parts(self) -> Iterator[Block]:
        return self._source.parts()

    def map(self, function: RowFunction, out: Matrix | None = None) -> Any:
        return self._source.map(function, out)

    def reduce(self, kernel: Kernel[T], width: int = 1) -> T | None:
        both = self._source.reduce(partial(_WithSample.of, kernel), width)
        self.sample = None if both is None else both.sample
        return None if both is None else both.result
