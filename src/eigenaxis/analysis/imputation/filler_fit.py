"""Fitting a filler: from which rows, of what rank, and from which columns."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from eigenaxis.analysis.imputation.completion import completion_of
from eigenaxis.analysis.imputation.iteration import Iterated, iterate_imputation
from eigenaxis.analysis.imputation.missing_summary import MissingSummary, summarize_missing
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
from eigenaxis.options import FitOptions
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.sample import Sample, sample_rows

_SAMPLE_ROWS = 2000
_TOLERANCE, _FLOAT32_TOLERANCE = 1e-8, 1e-6
_MAX_ROUNDS = 2000
# How unlinked columns go together may drift for ever, and is not worth waiting for.
_UNLINKED_ROUNDS = 200
# A lone wild row is a component by itself, and nothing holds its missing cells in place.
_WILD_TOLERANCE, _WILD_ROUNDS = 1e-5, 30
_MAX_SQUARED = 1e140


class FillerFit(NamedTuple):
    """A filler, and how it came about."""

    filler: Filler
    rank: int = 0
    is_chosen: bool = True
    rounds: int = 0
    unlinked: tuple[int, ...] = ()
    """Two of the columns that were not estimated from each other, if any were not."""


def fit_filler(
    dataset: Dataset, summary: MissingSummary, rank: int | None, most: int, scaling: FitOptions
) -> FillerFit:
    """The rank is chosen unless it is given and at most `most`."""
    sample = sample_rows(dataset, _SAMPLE_ROWS) if most else None
    if sample is None:
        return FillerFit(summary.mean_filler())
    fence, groups = find_fence(sample), unlinked_groups(sample)
    fit_rows = partial(_from_rows, rank=rank, scaling=scaling, is_linked=not groups)
    ordinary = summary
    if fence is not None and fence.may_exclude(summary.least, summary.most):
        ordinary = summarize_missing(dataset.with_steps(fence))
    if fence is None or ordinary.count == summary.count:
        fitted = fit_rows(dataset, sample, summary)
    else:
        fitted = _within(fence, dataset, summary, ordinary, fit_rows, scaling)
    if groups:
        rows = sample.block() if fence is None else fence(sample.block())
        groups = tuple(g for g in groups if not is_linked_after_all(g, fitted.filler, rows))
    if not (fitted.rank and groups):
        return fitted
    means = np.nan_to_num(np.where(np.isnan(ordinary.mean), summary.mean, ordinary.mean))
    filler = GroupedFiller(*_parts(fitted.filler), fitted.filler, groups, means)
    example = groups[0].columns[0], int(groups[0].unlinked.argmax())
    return fitted._replace(filler=filler, unlinked=example)


def _within(
    fence: Fence,
    dataset: Dataset,
    summary: MissingSummary,
    ordinary: MissingSummary,
    fit_rows: Callable[[Dataset, Sample, MissingSummary], FillerFit],
    scaling: FitOptions,
) -> FillerFit:
    """The ordinary rows are filled from one another, and the wild ones from all the rows."""
    fenced = dataset.with_steps(fence)
    sample = sample_rows(fenced, _SAMPLE_ROWS)
    assert sample is not None
    # A column that only wild rows have is, to the others, a constant at its mean.
    only_wild = np.isnan(ordinary.mean)
    ordinary = replace(
        ordinary,
        sums=np.where(only_wild, summary.sums, ordinary.sums),
        known_weight=np.where(only_wild, summary.known_weight, ordinary.known_weight),
        least=np.where(only_wild, summary.mean, ordinary.least),
        most=np.where(only_wild, summary.mean, ordinary.most),
    )
    fitted = fit_rows(fenced, sample, ordinary)
    wild = Iterated(ordinary.mean_filler(), 0, True)
    if np.nanmax(np.abs([summary.least, summary.most])) < _MAX_SQUARED:
        rank, complete = min(fitted.rank + 1, summary.max_rank), completion_of(dataset)
        wild = iterate_imputation(
            complete, fitted.filler, rank, scaling, _WILD_TOLERANCE, _WILD_ROUNDS
        )
    filler = FencedFiller(*_parts(fitted.filler), fence, wild.filler)
    return fitted._replace(filler=filler, rounds=fitted.rounds + wild.rounds)


def _from_rows(
    dataset: Dataset,
    sample: Sample,
    summary: MissingSummary,
    rank: int | None,
    scaling: FitOptions,
    is_linked: bool,
) -> FillerFit:
    start, rounds = summary.mean_filler(), 0
    is_chosen = rank is None or rank > summary.max_rank
    if rank is None or is_chosen:
        rank = choose_rank(sample, summary.max_rank, scaling)
    max_rounds = _MAX_ROUNDS if is_linked else _UNLINKED_ROUNDS
    tolerance = _FLOAT32_TOLERANCE if dataset.float_type == FLOAT32 else _TOLERANCE
    complete = completion_of(dataset)

    def iterate(rank: int) -> Iterated:
        return iterate_imputation(complete, start, rank, scaling, tolerance, max_rounds)

    while rank:
        fitted, has_converged = _without_spare_components(iterate, rank)
        rounds += fitted.rounds
        if has_converged or not is_linked:
            return fitted._replace(is_chosen=is_chosen, rounds=rounds)
        if not is_chosen and rank > 1:
            raise EigenaxisError("imputation.no_convergence", rounds=_MAX_ROUNDS, rank=rank)
        rank //= 2
    return FillerFit(start, rounds=rounds)


def _without_spare_components(
    iterate: Callable[[int], Iterated], rank: int
) -> tuple[FillerFit, bool]:
    """The filler of this rank or less, and whether it has converged."""
    result = iterate(rank)
    rounds = result.rounds
    # With no noise to hold it back, a spare component would fit any values at all in the holes.
    while rank > 1 and result.filler.is_noiseless:
        fewer = iterate(rank - 1)
        rounds += fewer.rounds
        if not fewer.filler.is_noiseless:
            break
        result, rank = fewer, rank - 1
    return FillerFit(result.filler, rank, rounds=rounds), result.has_converged


def _parts(filler: Filler) -> tuple[Any, Any, Any, Any, Any]:
    return filler.centre, filler.scale, filler.components, filler.variances, filler.noise
