"""Fitting a filler: from which rows, of what rank, and from which columns."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from eigenaxis.analysis.imputation.iteration import Settled, settle
from eigenaxis.analysis.imputation.missing_summary import Census, take_census
from eigenaxis.analysis.imputation.rank import choose_rank
from eigenaxis.analysis.imputation.unlinked import (
    GroupedFiller,
    is_linked_after_all,
    unlinked_groups,
)
from eigenaxis.analysis.imputation.wild_rows import Fence, FencedFiller, find_fence
from eigenaxis.errors import EigenaxisError
from eigenaxis.filling import Filler
from eigenaxis.floats import FLOAT32
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.sample import Sample, sample_rows

_SAMPLE_ROWS = 2000
_TOLERANCE, _FLOAT32_TOLERANCE = 1e-8, 1e-6
_MOST_ROUNDS = 2000
# How unlinked columns go together may drift for ever, and is not worth waiting for.
_UNLINKED_ROUNDS = 200
# A lone wild row is a component by itself, and nothing holds its missing cells in place.
_WILD_TOLERANCE, _WILD_ROUNDS = 1e-5, 30
_MOST_SQUARED = 1e140


class Fitted(NamedTuple):
    """A filler, and how it came about."""

    filler: Filler
    rank: int = 0
    is_chosen: bool = True
    rounds: int = 0
    unlinked: tuple[int, ...] = ()
    """Two of the columns that were not estimated from each other, if any were not."""


def fit_filler(
    dataset: Dataset, census: Census, rank: int | None, most: int, standardize: bool
) -> Fitted:
    """The rank is chosen unless it is given and at most `most`."""
    sample = sample_rows(dataset, _SAMPLE_ROWS) if most else None
    if sample is None:
        return Fitted(census.mean_filler())
    fence, groups = find_fence(sample), unlinked_groups(sample)
    fit_rows = partial(_from_rows, rank=rank, standardize=standardize, is_linked=not groups)
    ordinary = census
    if fence is not None and fence.may_exclude(census.least, census.most):
        ordinary = take_census(dataset.with_steps(fence))
    if fence is None or ordinary.count == census.count:
        fitted = fit_rows(dataset, sample, census)
    else:
        fitted = _within(fence, dataset, census, ordinary, fit_rows, standardize)
    if groups:
        rows = sample.block()
        rows = rows if fence is None else fence(rows)
        groups = tuple(
            each for each in groups if not is_linked_after_all(each, fitted.filler, rows)
        )
    if not (fitted.rank and groups):
        return fitted
    means = np.nan_to_num(np.where(np.isnan(ordinary.mean), census.mean, ordinary.mean))
    filler = GroupedFiller(*_parts(fitted.filler), fitted.filler, groups, means)
    return fitted._replace(
        filler=filler, unlinked=(groups[0].columns[0], int(groups[0].unlinked.argmax()))
    )


def _within(
    fence: Fence,
    dataset: Dataset,
    census: Census,
    ordinary: Census,
    fit_rows: Callable[[Dataset, Sample, Census], Fitted],
    standardize: bool,
) -> Fitted:
    """The ordinary rows are filled from one another, and the wild ones from all the rows."""
    fenced = dataset.with_steps(fence)
    sample = sample_rows(fenced, _SAMPLE_ROWS)
    assert sample is not None
    # A column that only wild rows have is, to the others, a constant at its mean.
    only_wild = np.isnan(ordinary.mean)
    ordinary = replace(
        ordinary,
        sums=np.where(only_wild, census.sums, ordinary.sums),
        known_weight=np.where(only_wild, census.known_weight, ordinary.known_weight),
        least=np.where(only_wild, census.mean, ordinary.least),
        most=np.where(only_wild, census.mean, ordinary.most),
    )
    fitted = fit_rows(fenced, sample, ordinary)
    wild = Settled(ordinary.mean_filler(), 0, True)
    if np.nanmax(np.abs([census.least, census.most])) < _MOST_SQUARED:
        wild_rank = min(fitted.rank + 1, census.most_rank)
        wild = settle(dataset, fitted.filler, wild_rank, standardize, _WILD_TOLERANCE, _WILD_ROUNDS)
    filler = FencedFiller(*_parts(fitted.filler), fence, wild.filler)
    return fitted._replace(filler=filler, rounds=fitted.rounds + wild.rounds)


def _from_rows(
    dataset: Dataset,
    sample: Sample,
    census: Census,
    rank: int | None,
    standardize: bool,
    is_linked: bool,
) -> Fitted:
    start, rounds = census.mean_filler(), 0
    is_chosen = rank is None or rank > census.most_rank
    if rank is None or is_chosen:
        rank = choose_rank(sample, census.most_rank, standardize)
    most_rounds = _MOST_ROUNDS if is_linked else _UNLINKED_ROUNDS
    while rank:
        fitted, has_converged = _settled(dataset, start, rank, standardize, most_rounds)
        rounds += fitted.rounds
        if has_converged or not is_linked:
            return fitted._replace(is_chosen=is_chosen, rounds=rounds)
        if not is_chosen and rank > 1:
            raise EigenaxisError(
                f"The missing cells did not settle in {_MOST_ROUNDS:,} rounds: too few are known "
                f"to determine {rank:,} components. Ask for fewer, or leave out the emptiest "
                "columns."
            )
        rank //= 2
    return Fitted(start, rounds=rounds)


def _settled(
    dataset: Dataset, start: Filler, rank: int, standardize: bool, most_rounds: int
) -> tuple[Fitted, bool]:
    """The filler of this rank or less, and whether it has converged."""
    tolerance = _FLOAT32_TOLERANCE if dataset.float_type == FLOAT32 else _TOLERANCE
    settled = settle(dataset, start, rank, standardize, tolerance, most_rounds)
    rounds = settled.rounds
    # With no noise to hold it back, a spare component would fit any values at all in the holes.
    while rank > 1 and settled.filler.is_noiseless:
        fewer = settle(dataset, start, rank - 1, standardize, tolerance, most_rounds)
        rounds += fewer.rounds
        if not fewer.filler.is_noiseless:
            break
        settled, rank = fewer, rank - 1
    return Fitted(settled.filler, rank, rounds=rounds), settled.has_converged


def _parts(filler: Filler) -> tuple[Any, Any, Any, Any, Any]:
    return filler.centre, filler.scale, filler.components, filler.variances, filler.noise
