"""Multiplying directions by the covariance, in one pass and without forming it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.sources.base import Source
from eigenaxis.sources.blocks import Stripe
from eigenaxis.sources.matrices import FLOAT32, FLOAT64, Floats, beside, to_host
from eigenaxis.stats.centring import Centre
from eigenaxis.stats.products import add_to, column_sums, transposed_times
from eigenaxis.stats.projection import Product, centre_for
from eigenaxis.stats.rank import Scaling
from eigenaxis.stats.tiles import block_rows_for

# Rounding in a pass grows only with the first power of mean / spread, so up to these ratios the
# rows need no shifting.
_UNCENTRED_RATIO = {FLOAT32: 10.0, FLOAT64: 1024.0}


class Images(NamedTuple):
    """For directions Q (rows): Q Σ, and if asked Q Σ Qᵀ, taken from the scores themselves."""

    of_directions: Floats
    of_scores: Floats


@dataclass
class _Sums:
    """Over the rows: the scores times the shifted row, the scores, and their products."""

    with_rows: Floats
    plain: Floats
    with_scores: Floats

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(
            self.with_rows + other.with_rows,
            self.plain + other.plain,
            self.with_scores + other.with_scores,
        )


@dataclass(frozen=True)
class CovariancePass:
    """Directions and their images are over the varying columns, in the scaling's units."""

    source: Source
    scaling: Scaling
    is_careful: bool = True
    """Whether to centre even where that matters only to the smallest variances."""

    @cached_property
    def centre(self) -> Centre:
        """The mean, with the part to subtract from each block as its origin."""
        scaling, scatter = self.scaling, self.scaling.scatter
        far = np.abs(scatter.centre.point) > _UNCENTRED_RATIO[scatter.arithmetic] * scaling.std
        subtract = self.is_careful or bool(far[scaling.varying].any())
        is_sparse = self.source.density is not None
        return centre_for(scatter.centre, scaling.std, scatter.arithmetic, is_sparse, subtract)

    @cached_property
    def _factors(self) -> Floats:
        """Dividing by the total spread keeps the products in range whatever the units."""
        factors: Floats = self.scaling.factors / self.scaling.total_variance**0.5
        return factors

    def __call__(self, directions: Floats) -> Images:
        images, of_scores = self._relative(directions, with_scores=True)
        total = self.scaling.total_variance
        return Images(images * total, of_scores * total)

    def relative(self, directions: Floats) -> Floats:
        """Q Σ over the total variance."""
        return self._relative(directions, with_scores=False).of_directions

    def _relative(self, directions: Floats, with_scores: bool) -> Images:
        scaling, scatter = self.scaling, self.scaling.scatter
        matrix = (scaling.widen(directions) * self._factors).T
        kernel = _Multiply(
            Product(self.centre, matrix, scatter.arithmetic), len(directions), with_scores
        )
        sums = self.source.reduce(kernel, min(4 * len(directions), 1024))
        if sums is None or not np.isfinite(sums.plain).all():
            raise EigenaxisError("The data changed between passes. It must stay as it is.")
        images = np.ascontiguousarray(sums.with_rows)
        images -= sums.plain[:, None] * self.centre.offset
        images *= self._factors / scatter.weight
        if len(scaling.varying) < len(scaling.factors):
            images = images.take(scaling.varying, axis=1)
        if not with_scores:
            return Images(images, sums.with_scores)
        # About the scores' own mean, or the rounding of the data's mean would pass for variance.
        means = sums.plain / scatter.weight
        return Images(images, sums.with_scores / scatter.weight - np.outer(means, means))


@dataclass(frozen=True)
class _Multiply:
    product: Product
    width: int
    with_scores: bool

    def __call__(self, stripe: Stripe) -> _Sums | None:
        product = self.product
        images = score_sums = score_products = None
        at_least = block_rows_for(len(product.centre.origin) * product.dtype.itemsize, self.width)
        for block in stripe.blocks_with_weight(at_least, self.width):
            shifted = product.shift(block)
            weighted = scores = product.of_shifted(shifted)
            if block.weights is not None:
                weighted = scores * beside(scores, block.weights[:, None], product.dtype)
            images = add_to(images, transposed_times(weighted, shifted))
            score_sums = add_to(score_sums, column_sums(weighted, None, product.dtype))
            if self.with_scores:
                score_products = add_to(score_products, weighted.T @ scores)
        if images is None:
            return None
        products = to_host(score_products) if self.with_scores else np.empty(0)
        return _Sums(to_host(images), to_host(score_sums), products)
