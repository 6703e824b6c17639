"""The sums that a resample is made of, from one pass over the rows.

Up to a few hundred rows, each is a group of its own. More are dealt into that many groups at
random. The groups are independent and alike, as the rows are, so drawing groups with replacement is
still a bootstrap, and its cost no longer depends on the number of rows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.model import Model
from eigenaxis.sources.blocks import Block, Stripe
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.sample import lottery_keys
from eigenaxis.storage import Dense, Shift

_MAX_COPIES_IN_ALL = 50_000


@dataclass(frozen=True)
class Dealing:
    """Which group each row goes to.

    A row whose weight is a count is dealt as that many rows. Where that is too many,
    each of its m copies stands for w/m rows: √(w/m) of them are resampled, which gives the right
    variance, and the rest go to a last group that every resample holds once.
    """

    n_groups: int
    n_rows: float
    """The independent observations."""
    has_own_groups: bool
    has_fractions: bool
    """Whether weights that were given as counts are not whole."""
    max_copies: int
    """0 if a weight is not a count, and stays with its row."""

    @classmethod
    def of(cls, dataset: Dataset, max_groups: int, weights_may_count: bool) -> "Dealing":
        """It costs a pass."""
        rows, weight, fractions = dataset.reduce(_count_weights)  # type: ignore[misc]
        are_counts = weights_may_count and not fractions and weight > rows
        copies = max(_MAX_COPIES_IN_ALL // int(rows), 1) if are_counts else 0
        numbered = dataset.n_rows or dataset.expected_rows or np.inf
        has_own_groups = not copies and rows <= numbered <= max_groups
        count = int(numbered) if has_own_groups else max_groups
        return cls(
            count,
            weight if copies else rows,
            has_own_groups,
            weights_may_count and fractions > 0,
            copies,
        )

    def deal(self, block: Block) -> tuple[Floats, Floats, Floats]:
        """For each copy of a row: its position in the block, its group, and its weight."""
        numbers, weights = block.row_numbers(), block.row_weights()
        positions = np.arange(len(numbers))
        if not self.max_copies:
            groups = numbers % self.n_groups if self.has_own_groups else self._drawn(numbers)
            return positions, groups, weights
        copies = np.minimum(weights, self.max_copies).astype(int)
        repeated, share = positions.repeat(copies), np.sqrt(weights / copies)
        serial = np.arange(len(repeated)) - (copies.cumsum() - copies)[repeated]
        groups = self._drawn(numbers[repeated] * self.max_copies + serial)
        (fixed,) = (weights > copies).nonzero()
        return (
            np.append(repeated, fixed),
            np.append(groups, np.full(len(fixed), self.n_groups)),
            np.append(share[repeated], (weights - copies * share)[fixed]),
        )

    def _drawn(self, numbers: Floats) -> Floats:
        return np.asarray((lottery_keys(numbers) // 2**32 % self.n_groups).astype(int))


def _count_weights(block: Block) -> Floats:
    weights = block.row_weights()
    return np.array([len(weights), weights.sum(), np.count_nonzero(weights % 1)])


@dataclass
class GroupSums:
    """Weighted sums for each group. With z a row's scores and x its analysed values, y = (1, z)."""

    scores: Floats
    """(groups, 1 + r, 1 + r): Σ y yᵀ."""
    columns: Floats
    """(groups, leading, d): Σ y xᵀ, for the leading entries of y. x need not be centred."""
    squares: Floats
    """(groups, d): Σ x². No columns if the scales are not estimated from the rows."""

    def __add__(self, other: "GroupSums") -> "GroupSums":
        return GroupSums(
            self.scores + other.scores, self.columns + other.columns, self.squares + other.squares
        )

    @classmethod
    def of(
        cls, dataset: Dataset, basis: Model, dealing: Dealing, n_leading: int, has_squares: bool
    ) -> "GroupSums":
        """The fixed group is the last. Others may be empty."""
        task = partial(_sum_stripe, basis, dealing, n_leading, has_squares)
        sums = dataset.reduce_stripes(task, n_leading * dealing.n_groups)
        assert sums is not None
        factors = (basis.std > 0) / basis.scale
        sums.columns *= factors
        if has_squares:
            sums.squares *= np.square(factors)
        return sums


def _sum_stripe(
    basis: Model, dealing: Dealing, n_leading: int, has_squares: bool, stripe: Stripe
) -> GroupSums:
    count, size, width = dealing.n_groups + 1, 1 + basis.n_components, basis.n_columns
    shapes = (count, size, size), (count, n_leading, width), (count, width * has_squares)
    sums, matrix = GroupSums(*map(np.zeros, shapes)), (basis.components / basis.scale).T
    mean = basis.preprocessing.analysed_centre
    for block in stripe.blocks():
        values = block.values.on_host()
        centre = mean.for_shifting(FLOAT64, values.columns_to_shift(mean.point, basis.std))
        positions, groups, weights = dealing.deal(block)
        order = np.argsort(groups, kind="stable")
        rows = values.take(positions[order]).shifted(Shift(centre.origin), {}, own=True)
        scores = rows.matmul(matrix).to_host() - centre.offset @ matrix
        roots = np.sqrt(weights[order])
        y, rows = np.column_stack([roots, scores * roots[:, None]]), rows.scale_rows(roots)
        present, starts = np.unique(groups[order], return_index=True)
        for group, own in zip(present, map(slice, starts, [*starts[1:], None]), strict=True):
            sums.scores[group] += y[own].T @ y[own]
            if n_leading:
                sums.columns[group] += rows.take(own).rmatmul(Dense(y[own, :n_leading]))
            if has_squares:
                sums.squares[group] += rows.take(own).column_squares()
    return sums
