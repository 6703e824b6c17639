"""What a fit needs to remember of batches that are seen once, in bounded memory.

Rows are held until there are as many as columns, and are then folded into a covariance, which is
smaller from there on. Where no covariance fits, they are held up to a share of the memory. Past
that nothing exact is possible. On request, a few rows with the same leading axes replace them.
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
_SPARE_AXES = 32


class TooWideError(EigenaxisError):
    """Neither the covariance nor the rows fit in memory."""


@dataclass(frozen=True, eq=False)
class Running:
    """Immutable: `plus` gives a new one, so a batch that is refused changes nothing."""

    n_columns: int
    n_axes: int | None
    standardize: bool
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
        """How many axes can be asked for so far."""
        seen = self.by_column
        return min(int(max(seen.count, seen.weight)), self.n_columns) if seen else 0

    def plus(self, dataset: Dataset) -> "Running":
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
        if not (is_bounded or self.approximate or self.held_cells + cells <= _most_cells()):
            raise self._too_wide()
        if (scatter := measure(dataset, diagonal=True)) is None:
            return self
        running = replace(self, by_column=self._merged(scatter, dataset))
        for part in dataset.parts():
            for piece in part.dense_pieces() if self.approximate else [part]:
                running = running._holding(_kept(piece))
                if self.approximate and not is_bounded and running._is_full():
                    running = running._condensed()
        return running

    def model(self, n_axes: int, ddof: int) -> tuple[Model, Dataset | None]:
        """The fit of every row seen, and those rows if they are all still held."""
        options = FitOptions(n_axes, self.standardize, ddof)
        if self.lost is not None:
            return self._approximate_model(n_axes, ddof), None
        if self.folded is not None and (scatter := self._scatter()) is not None:
            return decompose(
                Moments(scatter, ddof, Schema(self.n_columns, self.names)), options
            ), None
        dataset = self._held_source()
        return decompose(dataset, options), dataset

    def _merged(self, by_column: Scatter, dataset: Dataset) -> Scatter:
        merged = by_column if self.by_column is None else self.by_column + by_column
        if (error := range_error(merged)) is not None:
            raise error.located(dataset.names)
        return merged

    def _emptied(self) -> "Running":
        return replace(self, held=(), held_rows=0, held_cells=0) if self.held else self

    def _holding(self, block: Block) -> "Running":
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

    def _too_wide(self) -> TooWideError:
        return TooWideError(
            f"Neither the covariance of {self.n_columns:,} columns nor more rows fit in memory, so "
            "no exact answer can come from seeing each batch once. Give eigenaxis.fit a function "
            "that returns the batches afresh, as in fit(lambda: read_batches(), n_components); or "
            "give IncrementalPCA a number of components and approximate=True."
        )

    @property
    def _sketch_axes(self) -> int:
        if self.n_axes is None:
            raise self._too_wide()
        return min(2 * self.n_axes + _SPARE_AXES, self.n_columns)

    def _is_full(self) -> bool:
        # Condensing makes the rows dense, and must leave room for new ones.
        is_large = self.held_rows * self.n_columns > _most_cells() / 2
        return is_large and self.held_rows > 4 * self._sketch_axes

    def _held_model(self, n_axes: int, scaling: Scaling) -> Model:
        """Of the held rows, centred and scaled as all the rows seen so far are."""
        centre, factors = scaling.scatter.centre, scaling.factors
        rows = np.empty((self.held_rows, self.n_columns))
        start = 0
        for block in self.held:
            rows[start : start + len(block.rows)] = block.values.centred(centre, {}).array * factors
            start += len(block.rows)
        dataset = ArraySource(
            rows, self.names, np.concatenate([*map(Block.row_weights, self.held)])
        )
        return decompose(dataset, FitOptions(n_axes))

    def _scaling(self, n_axes: int | None) -> Scaling:
        assert self.by_column is not None
        return Standardized(self.by_column, FitOptions(n_axes, self.standardize)).scaling

    def _condensed(self) -> "Running":
        """Two rows on each leading axis, either side of the mean, stand in for those held."""
        scaling = self._scaling(None)
        count = self._sketch_axes
        model = self._held_model(count, scaling)
        weight = float(model.n_rows or 0)
        reach = np.sqrt(count * model.variances)[:, None] * model.components
        rows = np.vstack([reach, -reach]) + model.mean
        rows *= scaling.std if self.standardize else 1.0
        rows += scaling.scatter.centre.point
        block = Block.of(Dense(rows), np.full(len(rows), weight / len(rows)))
        lost = (self.lost or 0.0) + weight * float(model.variances[-1])
        return replace(self._emptied(), lost=lost)._holding(block)

    def _approximate_model(self, n_axes: int, ddof: int) -> Model:
        scaling = self._scaling(n_axes)
        scatter, model = scaling.scatter, self._held_model(n_axes, scaling)
        inflation = scatter.inflation(ddof)
        factor = 1.0 if self.standardize else inflation
        least = float(model.variances[model.variances > 0][-1])
        error = model.info.error_bound + (self.lost or 0.0) / (scatter.weight * least)
        reason = "approximate: neither the covariance nor the rows fit in memory"
        return replace(
            model,
            variances=model.variances * factor,
            total_variance=scaling.total_variance * factor,
            spectrum=None,
            spectrum_estimate=None,
            preprocessing=Preprocessing.of(
                scatter.centre,
                scaling.std * math.sqrt(inflation),
                scaling.resolution,
                self.standardize,
            ),
            n_rows=scatter.n_rows,
            ddof=ddof,
            info=model.info._replace(reason=reason, passes=1, error_bound=error),
        )


def _most_cells() -> float:
    return memory_size() * _HELD_SHARE_OF_MEMORY / 8


def _kept(block: Block) -> Block:
    """A copy on the host, without the rows of weight 0."""
    block = block.without_weightless()
    block = replace(block, rows=range(len(block.rows)))
    return block.with_values(block.values.on_host()).copy()
