"""Two columns of any data: their exact moments, and a sample of rows to draw."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from eigenaxis.errors import EigenaxisError, listing
from eigenaxis.floats import Floats
from eigenaxis.names import default_names, find_columns
from eigenaxis.sources.arrays import ArraySource
from eigenaxis.sources.blocks import Block, Stripe, drop_incomplete_rows
from eigenaxis.sources.checks import as_positions
from eigenaxis.sources.dataset import Dataset, Schema
from eigenaxis.sources.opening import open_dataset
from eigenaxis.sources.passes import RowFunction, merge
from eigenaxis.sources.sample import Sample, sample_stripe
from eigenaxis.stats.algebra import reordered
from eigenaxis.stats.moments import Moments, moments_of
from eigenaxis.wording import Note

T = TypeVar("T")

MAX_POINTS = 1500
_MOST_CANDIDATES = 200
_NEARLY_A_LINE = 0.95


@dataclass(frozen=True)
class TwoColumnSample:
    """What the explorer shows."""

    moments: Moments
    """Of the two columns, over all complete rows."""
    points: Floats
    """(at most `MAX_POINTS`, 2): rows less the mean, in their order in the data."""
    notes: tuple[Note, ...]


def sample_two_columns(data: Any, columns: Iterable[Any] | None = None) -> TwoColumnSample:
    """Rows that lack either of the two cells are left out."""
    wanted = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
    if wanted is not None and len(wanted) != 2:
        raise EigenaxisError(
            f"The explorer shows two columns, but columns gives {len(wanted)}: "
            f"{listing(wanted) or 'none'}. Name two, or none to have a pair chosen."
        )
    if isinstance(data, Moments):
        return _from_moments(data, wanted)
    dataset, choice = _open_pair(data, wanted)
    sampling = _Sampling(dataset.with_steps(drop_incomplete_rows))
    measured = moments_of(sampling)
    assert sampling.sample is not None
    points = sampling.sample.values.centred(measured.scatter.centre, {}).to_host()
    notes = (*choice, *measured.notes)
    if len(points) < measured.scatter.count:
        notes += (Note("explorer.sampled", {"shown": len(points), "count": measured.n_rows}),)
    return TwoColumnSample(measured, points, notes)


def _from_moments(whole: Moments, wanted: list[Any] | None) -> TwoColumnSample:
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
    narrow = Moments(reordered(whole.scatter, pair), 0, Schema(2, tuple(names[at] for at in pair)))
    return TwoColumnSample(narrow, np.empty((0, 2)), tuple(notes))


def _require_two(names: tuple[str, ...]) -> None:
    if len(names) < 2:
        raise EigenaxisError(
            f"The explorer needs two numeric columns, and the data has only {listing(names)}. "
            "Add another, or pass no data to explore the built-in examples."
        )


def _open_pair(data: Any, wanted: list[Any] | None) -> tuple[Dataset, tuple[Note, ...]]:
    """A dataset whose blocks have two columns, and a note on how they were chosen if they were."""
    dataset = open_dataset(data, wanted).for_fitting()
    count = dataset.n_columns
    names = dataset.names or default_names(count)
    _require_two(names)
    if count == 2:
        return dataset, ()
    if not dataset.rereadable:
        note = Note("explorer.first_two", {"count": count})
        return dataset.with_columns([0, 1]), (note,)
    stride = -(-count // _MOST_CANDIDATES)
    sample = dataset.with_columns(range(0, count, stride)).reduce_stripes(_sample)
    pair = (0, 1) if sample is None else _clearest_pair(_rough_moments(sample))
    first, second = (at * stride for at in pair)
    if isinstance(dataset, ArraySource):
        # These may be the kept rows of an iterator, which cannot be opened again.
        narrow: Dataset = dataset.with_columns([first, second])
        narrow.names = names[first], names[second]
    else:
        narrow = open_dataset(
            data, [names[first], names[second]] if dataset.names else [first, second]
        ).for_fitting()
    return narrow, (Note("explorer.chosen", {"count": count}),)


def _rough_moments(sample: Sample) -> Moments:
    """Missing cells are put at the mean, so that a column with many of them is less appealing."""
    values = np.ma.masked_invalid(sample.floats)
    filled = np.where(values.mask, values.mean(axis=0).filled(0.0), values.data)
    return moments_of(ArraySource(filled))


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
    return sample_stripe(MAX_POINTS, stripe)


@dataclass(frozen=True)
class _WithSample:
    result: Any
    sample: Sample | None

    @classmethod
    def of(cls, kernel: Callable[[Stripe], Any | None], stripe: Stripe) -> "_WithSample":
        return cls(kernel(stripe), _sample(stripe))

    def __add__(self, other: "_WithSample") -> "_WithSample":
        return _WithSample(merge([self.result, other.result]), merge([self.sample, other.sample]))


class _Sampling(Dataset):
    """Draws a sample during a reduction, since an iterator allows no second pass."""

    n_columns = 2
    sample: Sample | None = None

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self.dropped = dataset, dataset.dropped
        self.names = dataset.names and dataset.names[:2]

    @property
    def notes(self) -> tuple[Note, ...]:
        return tuple(self._dataset.notes)

    def parts(self) -> Iterator[Block]:
        return self._dataset.parts()

    def map(self, function: RowFunction, out: Any = None) -> Any:
        return self._dataset.map(function, out)

    def reduce_stripes(self, kernel: Callable[[Stripe], T | None], width: int = 1) -> T | None:
        both = self._dataset.reduce_stripes(partial(_WithSample.of, kernel), width)
        self.sample = None if both is None else both.sample
        return None if both is None else both.result
