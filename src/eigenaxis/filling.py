"""Filling a block's missing cells from the cells that each row has.

Rows are taken to be the kept components plus noise of equal variance in every direction, and a
missing cell gets its expected value given the rest of its row. That is also the fixed point of
regularised iterative PCA, which shrinks each score by (λ − noise)/λ (Josse and Husson, 2012).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.sources.blocks import Block
from eigenaxis.storage import Centre
from eigenaxis.storage.base import Mask

# Up to this size, eliminating across all the rows at once beats a LAPACK call for each.
_SMALL_SYSTEM = 12
# Diagonals are raised by more than their rounding, so that every system stays positive definite.
_RIDGE = 1 + 1e-13
_NOISELESS_RATIO = 1e6
_WORK_CELLS = 1 << 18
_MAX_PAIR_CELLS = 1 << 18


class MissingCells(NamedTuple):
    """Where a matrix's missing cells are, in reading order."""

    mask: Mask
    cells: NDArray[np.intp]
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]

    @classmethod
    def of(cls, values: Floats) -> "MissingCells":
        """Find them."""
        mask = np.isnan(values)
        cells = np.flatnonzero(mask)
        rows = cells // values.shape[1]
        return cls(mask, cells, rows, cells - rows * values.shape[1])


@dataclass(frozen=True, eq=False)
class Filler:
    """A step. It holds only arrays, so it travels to threads and workers as it is."""

    centre: Centre
    scale: Floats
    components: Floats
    variances: Floats
    """All positive, and at least `noise`."""
    noise: float

    def __call__(self, block: Block) -> Block:
        """The block with no missing cell. The other cells stay exactly as they are."""
        (incomplete,) = block.values.incomplete_rows().nonzero()
        if not len(incomplete):
            return block
        if 2 * len(incomplete) > len(block.rows):
            # Picking out most of the rows would cost more than it spares.
            holed, incomplete = block, np.arange(len(block.rows))
        else:
            holed = block.take(incomplete)
        rows, columns, values, start = [], [], [], 0
        for piece in holed.dense_pieces():
            holes, estimates = self.estimates(piece)
            rows.append(incomplete[start + holes.rows])
            columns.append(holes.columns)
            values.append(estimates)
            start += len(piece.rows)
        return block.with_values(
            block.values.with_cells(*map(np.concatenate, (rows, columns, values)))
        )

    def estimates(
        self, block: Block, holes: MissingCells | None = None
    ) -> tuple[MissingCells, Floats]:
        """The block's holes, if they are not known already, and what belongs in each."""
        rows = block.values.centred(self.centre, block.scratch)
        rows = rows if self._factors is None else rows.scale_columns(self._factors)
        analysed = np.ascontiguousarray(rows.to_host())
        holes = holes or MissingCells.of(analysed)
        analysed.ravel()[holes.cells] = 0.0
        values = self._expected(analysed, holes)
        if not np.isfinite(values).all():
            block.require_finite(allow_missing=True)
        columns = holes.columns
        values = values * self.scale.take(columns) + self.centre.offset.take(columns)
        return holes, values + self.centre.origin.take(columns)

    @cached_property
    def _factors(self) -> Floats | None:
        return 1 / self.scale if np.count_nonzero(self.scale != 1) else None

    def _expected(self, rows: Floats, holes: MissingCells) -> Floats:
        """A value for each missing cell, of analysed rows that have 0 in those cells."""
        count, width = self.components.shape
        if not count:
            return np.zeros(len(holes.cells))
        if count > _SMALL_SYSTEM or count * count * width > _MAX_PAIR_CELLS:
            return self._by_number_missing(rows, holes)
        size = _WORK_CELLS // (count * count)
        runs = (slice(start, start + size) for start in range(0, len(rows), size))
        scores = np.hstack([self._few_scores(rows[run], holes.mask[run]) for run in runs])
        return np.asarray(scores.T @ self._loadings).take(holes.cells)

    @property
    def is_noiseless(self) -> bool:
        """Whether the components give every column all but exactly."""
        explained = np.square(self._loadings).sum(axis=0)
        return bool(explained.any() and explained[explained > 0].min() > _NOISELESS_RATIO)

    @cached_property
    def _loadings(self) -> Floats:
        """(k, d), in units of the noise's standard deviation."""
        return self.components * np.sqrt(self.variances / self.noise - 1)[:, None]

    @cached_property
    def _pairs(self) -> Floats:
        return (self._loadings[:, None] * self._loadings).reshape(-1, len(self.scale))

    def _few_scores(self, rows: Floats, missing: Mask) -> Floats:
        """(k, rows): a ridge regression of each row's known cells on the loadings."""
        count = len(self.variances)
        systems = self._pairs @ (~missing).astype(FLOAT64).T
        systems[:: count + 1] = 1.0 + systems[:: count + 1] * _RIDGE
        return _eliminate(systems.reshape(count, count, -1), self._loadings @ rows.T)

    def _by_number_missing(self, rows: Floats, holes: MissingCells) -> Floats:
        """Rows that lack equally many cells have systems of one size, at most k."""
        count, scores = len(self.variances), rows @ self.components.T
        result, numbers = np.empty(len(holes.cells)), np.bincount(holes.rows, minlength=len(rows))
        firsts = numbers.cumsum() - numbers
        for number in np.unique(numbers[numbers > 0]).tolist():
            (alike,) = (numbers == number).nonzero()
            size = max(1, _WORK_CELLS // (number * count))
            solve = self._for_cells if number <= count else self._for_scores
            for start in range(0, len(alike), size):
                chosen = alike[start : start + size]
                cells = firsts[chosen, None] + np.arange(number)
                result[cells] = solve(self.components.T[holes.columns[cells]], scores[chosen])
        return result

    def _for_cells(self, coefficients: Floats, scores: Floats) -> Floats:
        """The values that minimise each row's Mahalanobis distance under the model."""
        has_residual = len(self.variances) < len(self.scale)
        weighted = coefficients * (self.noise / self.variances - has_residual)
        hessian = weighted @ coefficients.mT + np.eye(coefficients.shape[1]) * (
            _RIDGE * has_residual
        )
        return -np.linalg.solve(hessian, weighted @ scores[..., None])[..., 0]

    def _for_scores(self, coefficients: Floats, scores: Floats) -> Floats:
        """The same values, by way of k unknowns."""
        kept = np.sqrt(1 - self.noise / self.variances)
        coefficients = coefficients * kept
        systems = np.eye(len(kept)) * _RIDGE - coefficients.mT @ coefficients
        values: Floats = coefficients @ np.linalg.solve(systems, (scores * kept)[..., None])
        return values[..., 0]


def _eliminate(systems: Floats, sides: Floats) -> Floats:
    """Solve in place (k, k, rows) systems that are positive definite."""
    for at in range(len(sides) - 1):
        pivot, column = systems[at, at], systems[at + 1 :, at]
        np.divide(column, pivot, out=systems[at, at + 1 :])
        sides[at] /= pivot
        sides[at + 1 :] -= column * sides[at]
        systems[at + 1 :, at + 1 :] -= column[:, None] * systems[at, at + 1 :]
    sides[-1] /= systems[-1, -1]
    for at in range(len(sides) - 1, 0, -1):
        sides[:at] -= systems[:at, at] * sides[at]
    return sides


def filler_of(model: Any, spectrum: Floats | None) -> Filler:
    """From a `Model`'s components. The next eigenvalue, if `spectrum` has one, caps the noise."""
    count, varying = int(np.count_nonzero(model.variances)), int(np.count_nonzero(model.std))
    leading = model.variances[:count] if spectrum is None else spectrum
    noise = _noise_variance(leading, count, model.total_variance, model.n_rows, varying)
    variances, centre = np.maximum(model.variances[:count], noise), model.preprocessing.centre
    return Filler(centre, model.scale, model.components[:count], variances, noise)


def _noise_variance(
    leading: Floats, n_kept: int, total: float, n_rows: float | None, n_columns: int
) -> float:
    """What the kept components leave to each direction, and no more than the next component has.

    `leading` holds the kept variances, and then the next if it is known. The estimate allows for
    the freedom that fitting used up, as Josse and Husson's (2012) does.
    """
    least = float(leading[n_kept - 1])
    if n_kept >= n_columns:
        return least  # With every component kept, any value gives the same cells.
    noise = (total - leading[:n_kept].sum()) / (n_columns - n_kept)
    if n_rows is not None and n_rows - 1 > n_kept:
        noise *= n_rows * n_columns / min(n_columns, n_rows - 1) / (n_rows - 1 - n_kept)
    # Without any noise, a row with fewer cells than components would have no one answer.
    floor = min(max(1e-11 * leading[0], 1e-9 * least), 1e-3 * least)
    return float(max(min(noise, leading[: n_kept + 1][-1]), floor))
