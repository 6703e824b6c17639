"""Each column's mean over the cells that it has, and the scatter of rows filled with those means.

Data that can be read only once cannot be filled after its means are known. But with Z the known
cells less their means (0 elsewhere) and K the 0/1 matrix of known cells, moving the means by δ
turns Z into Z + K diag(δ). So ZᵀZ, ZᵀK and KᵀK merge exactly, and ZᵀZ is the filled rows' scatter.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import EPS64, Floats, Precision, blend_precision
from eigenaxis.sources.blocks import Block, Stripe
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.passes import merge
from eigenaxis.stats.scatter import Scatter, range_error, require_room_for_covariance
from eigenaxis.storage import Centre
from eigenaxis.storage.missing import known_sums

_PRODUCT_COPIES = 16


@dataclass(frozen=True, eq=False)
class KnownCells:
    """Sums over rows of non-zero weight. Each array has one entry for each column."""

    count: int
    weight: float
    squared_weight: float
    precision: Precision
    n_missing: Floats
    known_weight: Floats
    centre: Centre
    """0 where no cell is known."""
    squares: Floats
    """About each block's own mean, so no more than those about `centre`."""
    products: Floats | None
    """(3, d, d): ZᵀZ, ZᵀK and KᵀK, if they were asked for."""

    @property
    def empty_columns(self) -> tuple[int, ...]:
        """The positions of those with no values."""
        return tuple(np.flatnonzero(self.n_missing == self.count).tolist())

    @property
    def n_filled(self) -> int:
        """How many cells are missing from the other columns."""
        return int(self.n_missing.sum()) - self.count * len(self.empty_columns)

    @property
    def filled_share(self) -> float:
        """Their share of those columns' cells."""
        return self.n_filled / self.count / max(len(self.squares) - len(self.empty_columns), 1)

    @property
    def least_std(self) -> Floats:
        """No more than each filled column's standard deviation."""
        return np.sqrt(self.squares / self.weight)

    def scatter(self, names: tuple[str, ...] | None) -> Scatter:
        """Of the filled rows."""
        assert self.products is not None
        sums = self.products[0] / 2 + self.products[0].T / 2
        rounding, mean_weight = 4 * EPS64 * sums.diagonal(), self.squared_weight / self.weight
        parts = self.count, self.weight, self.centre, sums, self.precision, rounding
        if (error := range_error(scatter := Scatter(*parts, mean_weight=mean_weight))) is not None:
            raise error.located(names)
        return scatter

    def __add__(self, other: "KnownCells") -> "KnownCells":
        known, weight = self.known_weight + other.known_weight, self.weight + other.weight
        origin = np.where(self.known_weight > 0, self.centre.origin, other.centre.origin)
        ours, theirs = (side.centre.from_origin(origin).offset for side in (self, other))
        offset = _per(ours * self.known_weight + theirs * other.known_weight, known)
        products = None
        if self.products is not None and other.products is not None:
            products = _moved(self.products, ours - offset)
            products += _moved(other.products, theirs - offset)
        return KnownCells(
            self.count + other.count,
            weight,
            self.squared_weight + other.squared_weight,
            blend_precision(self.precision, other.precision, other.weight / weight),
            self.n_missing + other.n_missing,
            known,
            Centre(origin, offset),
            self.squares + other.squares,
            products,
        )


def measure_known(dataset: Dataset) -> KnownCells:
    """From one pass, with the `products` if there can be no other."""
    with_products = not dataset.rereadable
    if with_products:
        require_room_for_covariance(dataset.n_columns, _PRODUCT_COPIES)
    known = dataset.reduce_stripes(partial(_of_stripe, with_products), passes=3)
    if known is None:
        raise EigenaxisError("fit.no_rows")
    return known


def _of_stripe(with_products: bool, stripe: Stripe) -> KnownCells | None:
    blocks = stripe.blocks(
        1, with_products, cross_products=with_products, is_fused=not with_products
    )
    known: KnownCells | None = merge(_of_block(with_products, block) for block in blocks)
    return known


def _of_block(with_products: bool, block: Block) -> KnownCells:
    origin, (sums, squares, known, n_missing) = known_sums(
        block.values, block.weights, block.scratch
    )
    if not np.isfinite(sums).all():
        block.require_finite(allow_missing=True)
    centre, weights = Centre(origin, _per(sums, known)), block.row_weights()
    squares = np.maximum(squares - sums * centre.offset, 0.0)
    products = _products(block, centre) if with_products else None
    totals = len(weights), float(weights.sum()), float(weights @ weights), block.precision
    return KnownCells(*totals, n_missing, known, centre, squares, products)


def _products(block: Block, centre: Centre) -> Floats:
    centred = block.values.centred(centre, {}).to_host()
    is_known, roots = ~np.isnan(centred), np.sqrt(block.row_weights())[:, None]
    centred, known = np.where(is_known, centred, 0.0) * roots, is_known * roots
    return np.array([centred.T @ centred, centred.T @ known, known.T @ known])


def _moved(products: Floats, change: Floats) -> Floats:
    """After each known cell has grown by its column's change."""
    squares, mixed, known = products
    moved = mixed + change[:, None] * known
    return np.array([squares + moved * change + (mixed * change).T, moved, known])


def _per(sums: Floats, weights: Floats) -> Floats:
    return sums / np.where(weights > 0, weights, 1.0)
