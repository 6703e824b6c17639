"""Columns that are seldom or never observed together, as when two tables are stacked.

The data says little of how they go together, but the components would supply an answer anyway.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, pdtr

from eigenaxis.filling import Filler, MissingCells
from eigenaxis.floats import Floats
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.sample import Sample
from eigenaxis.storage import Dense
from eigenaxis.storage.base import Mask

# Seldom is this share of the rows that holes at random would leave two columns in common.
_SELDOM = 0.6
# Holes at random also part some columns, and there the components do link them.
_CHANCE_OF_NONE, _CHANCE_OF_FEW = 0.01, 1e-6
# The fit can bend to about this many shared rows, whatever they hold.
_FREE_ROWS = 3
_MAX_GROUPS = 100
_MAX_COMPARED, _PROBES = 2048, 256
_WORK_CELLS = 1 << 20


class Group(NamedTuple):
    """Some columns, and those that they are seldom or never observed with."""

    columns: list[int]
    unlinked: Mask


def unlinked_groups(sample: Sample) -> tuple[Group, ...]:
    """Empty if there are so many groups that the missing cells are scattered, not in blocks."""
    known = (~np.isnan(sample.floats)).astype(np.float32)
    n_rows, counts = len(known), known.sum(axis=0).astype(np.intp)
    fewest = counts.min(initial=n_rows, where=counts > 0)
    candidates = np.flatnonzero(counts + fewest - n_rows <= _SELDOM * counts * fewest / n_rows)
    probes, groups = _probes(counts), dict[bytes, Group]()
    size, probed = max(_WORK_CELLS // len(probes), 1), known[:, probes]
    for start in range(0, len(candidates), size):
        chosen = candidates[start : start + size]
        together = known[:, chosen].T @ probed
        are_unlinked = _are_unlinked(together, counts[chosen, None], counts[probes], n_rows)
        for row in np.flatnonzero(are_unlinked.any(axis=1)):
            at, key = int(chosen[row]), are_unlinked[row].tobytes()
            if key not in groups:
                if len(groups) == _MAX_GROUPS:
                    return ()
                unlinked = _are_unlinked(known[:, at] @ known, counts[at], counts, n_rows)
                groups[key] = Group([], unlinked)
            groups[key].columns.append(at)
    found = tuple(groups.values())
    return () if len(probes) < len(counts) and _are_scattered(found, known, counts) else found


def _are_scattered(groups: tuple[Group, ...], known: Floats, counts: Floats) -> bool:
    """Whether the columns that the probes met would make too many groups, if compared with all."""
    is_met = np.zeros(len(counts), bool)
    for columns, unlinked in groups:
        is_met |= unlinked
        is_met[columns] = True
    met = np.flatnonzero(is_met)
    some = met[:: max(len(met) // _PROBES, 1)]
    masks = (_are_unlinked(known[:, at] @ known, counts[at], counts, len(known)) for at in some)
    return len({np.packbits(mask).tobytes() for mask in masks}) > _MAX_GROUPS


def _probes(counts: Floats) -> Floats:
    """The columns that all are compared with, since comparing every pair takes quadratic time.

    Of a wide table, they are the emptiest that have values, and others evenly spread.
    """
    if len(counts) <= _MAX_COMPARED:
        return np.arange(len(counts))
    emptiest = np.argsort(np.where(counts > 0, counts, np.inf), kind="stable")[:_PROBES]
    return np.union1d(emptiest, np.linspace(0, len(counts) - 1, _PROBES).astype(np.intp))


def _are_unlinked(together: Floats, first: Floats, second: Floats, n_rows: int) -> Mask:
    """By the hypergeometric chance of no shared row, or the Poisson chance of so few."""
    logs = gammaln(np.arange(n_rows + 1) + 1)
    neither = np.maximum(n_rows - first - second, 0)
    chance_of_none = logs[n_rows - first] + logs[n_rows - second] - logs[neither] - logs[n_rows]
    expected = first * second / n_rows
    are_seldom = together <= _SELDOM * expected
    are_seldom[are_seldom] = pdtr(together[are_seldom], expected[are_seldom]) < _CHANCE_OF_FEW
    return np.asarray(are_seldom | ((together == 0) & (chance_of_none < np.log(_CHANCE_OF_NONE))))


def is_linked_after_all(group: Group, filler: Filler, rows: Block) -> bool:
    """Whether, in the few rows that have both, the unlinked columns clearly help to predict."""
    known = ~np.isnan(values := rows.values.to_floats())
    shared = np.flatnonzero(known[:, group.columns].any(1) & known[:, group.unlinked].any(1))
    if len(shared) <= _FREE_ROWS:
        return False
    rows = rows.take(shared)
    truth, hidden = values[shared][:, group.columns], values[shared]
    hidden[:, group.columns] = np.nan

    def squared_errors(given: Floats) -> Floats:
        filled = filler(rows.with_values(Dense(given))).values.to_floats()
        return np.asarray(np.nansum(np.square(filled[:, group.columns] - truth), axis=0))

    with_them = squared_errors(hidden)
    without = squared_errors(np.where(group.unlinked, np.nan, hidden))
    ratios = with_them[without > 0] / without[without > 0]
    return bool(ratios.sum() < len(ratios) * (1 - _FREE_ROWS / len(shared)))


@dataclass(frozen=True, eq=False)
class GroupedFiller(Filler):
    """Estimates each column only from those that it was observed with."""

    inner: Filler
    groups: tuple[Group, ...]
    means: Floats

    def estimates(
        self, block: Block, holes: MissingCells | None = None
    ) -> tuple[MissingCells, Floats]:
        holes, values = self.inner.estimates(block, holes)
        given = block.values.to_floats()
        for columns, unlinked in self.groups:
            rows = np.flatnonzero(holes.mask[:, columns].any(axis=1))
            if not len(rows):
                continue
            linked = np.where(unlinked, np.nan, given[rows])
            hidden, found = self.inner.estimates(block.take(rows).with_values(Dense(linked)))
            is_blank = np.asarray(hidden.mask[:, self.components.any(axis=0)].all(axis=1))
            found = np.where(is_blank[hidden.rows], self.means[hidden.columns], found)
            values[np.isin(holes.columns, columns)] = found[np.isin(hidden.columns, columns)]
        return holes, values
