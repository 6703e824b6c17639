"""Two columns of any data: their exact moments, and a sample of rows to draw."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.names import default_names, find_columns
from eigenaxis.sources.arrays import ArraySource
from eigenaxis.sources.blocks import drop_incomplete_rows
from eigenaxis.sources.checks import as_positions
from eigenaxis.sources.dataset import Dataset, Schema
from eigenaxis.sources.opening import open_dataset
from eigenaxis.sources.sample import Sample, sample_rows
from eigenaxis.sources.sampled_on_the_way import SampledOnTheWay
from eigenaxis.stats.algebra import reordered
from eigenaxis.stats.moments import Moments, moments_of
from eigenaxis.wording import Note

MAX_POINTS = 1500
_MAX_CANDIDATES = 200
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
        code = "plot.not_two_columns" if wanted else "plot.no_columns_listed"
        raise EigenaxisError(code, count=len(wanted), columns=wanted)
    if isinstance(data, Moments):
        return _from_moments(data, wanted)
    dataset, choice = _open_pair(data, wanted)
    sampling = SampledOnTheWay(dataset.with_steps(drop_incomplete_rows), MAX_POINTS)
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
        raise EigenaxisError("plot.one_column", names=list(names))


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
    stride = -(-count // _MAX_CANDIDATES)
    sample = sample_rows(dataset.with_columns(range(0, count, stride)), MAX_POINTS)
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
    """The two columns whose scatter plot, on equal scales, is most plainly a tilted ellipse."""
    std, strength = candidates.std, np.abs(candidates.correlation)
    larger = np.maximum.outer(std, std)
    likeness = np.minimum.outer(std, std) / np.where(larger > 0, larger, 1.0)
    appeal = np.where(strength > _NEARLY_A_LINE, 1 - strength, strength) * np.sqrt(likeness)
    # Whatever the appeal, a column that varies beats one that does not.
    appeal += np.add.outer(np.sign(std), np.sign(std))
    firsts, seconds = np.triu_indices(len(std), 1)
    best = np.argmax(appeal[firsts, seconds])
    return int(firsts[best]), int(seconds[best])
