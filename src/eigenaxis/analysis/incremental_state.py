"""What a fit needs to remember of batches that are seen once, in bounded memory.

Rows are held until there are as many as columns, and are then folded into a covariance, which is
smaller from there on. Where no covariance fits, they are held up to a share of the memory. Past
that nothing exact is possible. On request, a few rows with the same leading components
replace them.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError
from eigenaxis.limits import memory_size
from eigenaxis.model import Model
from eigenaxis.options import FitOptions
from eigenaxis.preprocessing import Preprocessing
from eigenaxis.solvers.choice import direct_solver_fits
from eigenaxis.sources.arrays import ArraySource
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.dataset import Dataset, Schema
from eigenaxis.stats.moments import Moments
from eigenaxis.stats.scaling import Scaling
from eigenaxis.stats.scatter import Scatter, measure, range_error
from eigenaxis.stats.standardized import Standardized
from eigenaxis.storage import Dense

_HELD_SHARE_OF_MEMORY = 1 / 8
_SPARE_COMPONENTS = 32


class TooWideError(EigenaxisError):
    """Neither the covariance nor the rows fit in memory."""


@dataclass(frozen=True, eq=False)
class IncrementalState:
    """Immutable: `plus` gives a new one, so a batch that is refused changes nothing."""

    n_columns: int
    options: FitOptions
    approximate: bool
    names: tuple[str, ...] | None = None
    by_column: Scatter | None = None
    """Each column's mean and variance over every row seen. Always exact."""
    folded: Scatter | None = None
    held: tuple[Block, ...] = ()
    held_rows: int = 0
    held_cells: int = 0
    lost: float | None = None
    """Once rows have been replaced: the most scatter that any one direction has lost by it."""

    @property
    def n_rows(self) -> float:
        """The number of rows seen, or the sum of their weights."""
        return (self.by_column.n_rows or 0) if self.by_column else 0

    @property
    def max_rank(self) -> int:
        """How many components can be asked for so far."""
        seen = self.by_column
        return min(int(max(seen.count, seen.weight)), self.n_columns) if seen else 0

    def plus(self, dataset: Dataset) -> "IncrementalState":
        """With one more batch, which is not kept: the caller may fill it again."""
        rows = dataset.n_rows or 0
        is_bounded = direct_solver_fits(self.n_columns)
        if is_bounded and self.held_rows + rows >= self.n_columns:
            if (scatter := measure(dataset)) is None:
                return self
            by_column = self._merged(replace(scatter, sums=scatter.sums.diagonal().copy()), dataset)
            folded = scatter if (earlier := self._scatter()) is None else earlier + scatter
            return replace(self._emptied(), by_column=by_column, folded=folded)
        cells = rows * self.n_columns * (dataset.density or 1.0)
        if not (is_bounded or self.approximate or self.held_cells + cells <= _max_held_cells()):
            raise TooWideError("estimators.too_wide", n_columns=self.n_columns)
        if (scatter := measure(dataset, diagonal=True)) is None:
            return self
        running = replace(self, by_column=self._merged(scatter, dataset))
        for part in dataset.parts():
            for piece in part.dense_pieces() if self.approximate else [part]:
                running = running._holding(_kept(piece))
                if self.approximate and not is_bounded and running._is_full():
                    running = running._condensed()
        return running

    def model(self, n_components: int) -> tuple[Model, Dataset | None]:
        """The fit of every row seen, and those rows if they are all still held."""
        options = replace(self.options, n_components=n_components)
        if self.lost is not None:
            return self._approximate_model(n_components), None
        if self.folded is not None and (scatter := self._scatter()) is not None:
            moments = Moments(scatter, options.ddof, Schema(self.n_columns, self.names))
            return decompose(moments, options), None
        dataset = self._held_source()
        return decompose(dataset, options), dataset

    def _merged(self, by_column: Scatter, dataset: Dataset) -> Scatter:
        merged = by_column if self.by_column is None else self.by_column + by_column
        if (error := range_error(merged)) is not None:
            raise error.located(dataset.names)
        return merged

    def _emptied(self) -> "IncrementalState":
        return replace(self, held=(), held_rows=0, held_cells=0) if self.held else self

    def _holding(self, block: Block) -> "IncrementalState":
        rows, cells = len(block.rows), block.values.n_stored
        if not rows:
            return self
        return replace(
            self,
            held=(*self.held, block),
            held_rows=self.held_rows + rows,
            held_cells=self.held_cells + cells,
        )

    def _scatter(self) -> Scatter | None:
        recent = measure(self._held_source()) if self.held else None
        return self.folded + recent if self.folded and recent else self.folded or recent

    def _held_source(self) -> ArraySource:
        joined = Block.join(self.held)
        return ArraySource(joined.values, self.names, joined.weights, joined.precision)

    @property
    def _sketch_size(self) -> int:
        if self.options.count is None:
            raise TooWideError("estimators.too_wide", n_columns=self.n_columns)
        return min(2 * self.options.count + _SPARE_COMPONENTS, self.n_columns)

    def _is_full(self) -> bool:
        # Condensing makes the rows dense, and must leave room for new ones.
        is_large = self.held_rows * self.n_columns > _max_held_cells() / 2
        return is_large and self.held_rows > 4 * self._sketch_size

    def _held_model(self, n_components: int, scaling: Scaling) -> Model:
        """Of the held rows, centred and scaled as all the rows seen so far are."""
        centre, factors = scaling.scatter.centre, scaling.factors
        rows = np.empty((self.held_rows, self.n_columns))
        start = 0
        for block in self.held:
            rows[start : start + len(block.rows)] = block.values.centred(centre, {}).array * factors
            start += len(block.rows)
        weights = np.concatenate([*map(Block.row_weights, self.held)])
        return decompose(ArraySource(rows, self.names, weights), FitOptions(n_components))

    def _scaling(self, n_components: int | None) -> Scaling:
        assert self.by_column is not None
        return Standardized(
            self.by_column, replace(self.options, n_components=n_components)
        ).scaling

    def _condensed(self) -> "IncrementalState":
        """Two rows on each leading component, either side of the mean, stand in for those held."""
        scaling = self._scaling(None)
        count = self._sketch_size
        model = self._held_model(count, scaling)
        weight = float(model.n_rows or 0)
        reach = np.sqrt(count * model.variances)[:, None] * model.components
        rows = np.vstack([reach, -reach]) + model.mean
        rows *= scaling.std if self.options.standardize else 1.0
        rows += scaling.scatter.centre.point
        block = Block.of(Dense(rows), np.full(len(rows), weight / len(rows)))
        lost = (self.lost or 0.0) + weight * float(model.variances[-1])
        return replace(self._emptied(), lost=lost)._holding(block)

    def _approximate_model(self, n_components: int) -> Model:
        ddof, scaling = self.options.ddof, self._scaling(n_components)
        scatter, model = scaling.scatter, self._held_model(n_components, scaling)
        inflation = scatter.inflation(ddof)
        standardize, std = self.options.standardize, scaling.std * math.sqrt(inflation)
        factor = 1.0 if standardize else inflation
        least = float(model.variances[model.variances > 0][-1])
        error = model.info.error_bound + (self.lost or 0.0) / (scatter.weight * least)
        reason = "approximate: neither the covariance nor the rows fit in memory"
        return replace(
            model,
            variances=model.variances * factor,
            total_variance=scaling.total_variance * factor,
            spectrum=None,
            spectrum_estimate=None,
            preprocessing=Preprocessing.of(scatter.centre, std, scaling.resolution, self.options),
            n_rows=scatter.n_rows,
            ddof=ddof,
            info=model.info._replace(reason=reason, passes=1, error_bound=error),
        )


def _max_held_cells() -> float:
    return memory_size() * _HELD_SHARE_OF_MEMORY / 8


def _kept(block: Block) -> Block:
    """A copy on the host, without the rows of weight 0."""
    block = block.without_weightless()
    block = replace(block, rows=range(len(block.rows)))
    return block.with_values(block.values.on_host()).copy()
