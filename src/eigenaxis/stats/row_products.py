"""Products between the analysed rows, made a block of columns at a time, for wide data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from eigenaxis.floats import FLOAT32, Dtype, Floats
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.dataset import ColumnReader
from eigenaxis.stats.scaling import Estimate, Scaling
from eigenaxis.storage import Centre, Dense, Shift
from eigenaxis.storage.sums import MIN_INT16_TERMS, CrossSums, Products, Total

_MIN_BLOCK_COLUMNS, _MAX_BLOCK_COLUMNS = 1024, 4096
_BLOCK_BYTES = 16 << 20
# The rounding that a mean adds to each entry is divided by n, so a modest mean can stay in.
_UNCENTRED_SQUARES = 16.0


class RowProducts:
    """Of Z, as `Standardized` defines it. Coefficients C have a row for each combination of rows.

    Columns are only shifted to near their means. Centring is finished on the small side, by
    making each combination's coefficients sum to zero.
    """

    def __init__(
        self,
        reader: ColumnReader,
        scaling: Scaling,
        dtype: Dtype,
        centre_fully: bool,
        on_pass: Callable[[], object],
    ) -> None:
        self._reader, self._dtype, self._on_pass = reader, dtype, on_pass
        fitting = _BLOCK_BYTES // (reader.n_rows * dtype.itemsize)
        self._block_columns = min(max(fitting, _MIN_BLOCK_COLUMNS), _MAX_BLOCK_COLUMNS)
        weights = np.ones(reader.n_rows) if reader.weights is None else reader.weights
        self._shares = weights / scaling.scatter.weight
        self._roots = np.sqrt(self._shares)
        self._in_centre = self._shares * scaling.scatter.is_centred
        centre = scaling.scatter.centre
        means = centre.point * scaling.factors
        centre_fully = (
            centre_fully or not means @ means <= _UNCENTRED_SQUARES * scaling.total_variance
        )
        self._columns = _ScaledColumns(centre, scaling.std, scaling.factors, dtype, centre_fully)

    def gram(self) -> Estimate:
        """ZZᵀ."""
        self._on_pass()
        gram, rounding, noise = self._reader.reduce(self._columns.gram, self._block_columns)
        means = gram @ self._in_centre
        means -= (means @ self._in_centre) / 2
        gram -= means
        gram -= means[:, None]
        gram *= self._roots
        gram *= self._roots[:, None]
        noise = None if noise is None else noise * self._shares
        return Estimate(gram, rounding * self._shares, noise, len(self._columns.factors))

    def gram_of_combined(self, coefficients: Floats) -> Floats:
        """(CZ)(CZ)ᵀ, from the rows of CZ, so that small entries have errors of their own size."""
        self._on_pass()
        of_blocks = partial(self._columns.gram_of_combined, self._centring(coefficients))
        return self._reader.reduce(of_blocks, self._block_columns)

    def combined(self, coefficients: Floats) -> Floats:
        """CZ, over all the columns."""
        self._on_pass()
        of_blocks = partial(self._columns.combined, self._centring(coefficients))
        return np.concatenate(self._reader.reduce(of_blocks, 64), axis=1)

    def _centring(self, coefficients: Floats) -> Floats:
        """The coefficients on the shifted rows, as columns."""
        weighted = coefficients * self._roots
        centring = weighted - np.outer(weighted.sum(axis=1), self._in_centre)
        return np.ascontiguousarray(centring.T, self._dtype)


@dataclass(frozen=True)
class _ScaledColumns:
    """The work on each run of blocks. It holds only arrays, so it travels to workers as it is."""

    centre: Centre
    std: Floats
    factors: Floats
    dtype: Dtype
    centre_fully: bool

    def gram(self, blocks: Iterable[Block]) -> Products:
        sums = None
        for block in blocks:
            int16 = self.dtype == FLOAT32 and len(self.factors) >= MIN_INT16_TERMS
            sums = sums or CrossSums(self.dtype, int16_seed=block.rows[0] if int16 else None)
            shift, factors = self._shift_and_factors(block, self.centre_fully or int16)
            is_scaled = bool(np.count_nonzero(factors != 1))
            sums.add_row_products(
                block.values, shift, factors if is_scaled else None, block.scratch
            )
        assert sums is not None
        return sums.products()

    def combined(self, coefficients: Floats, blocks: Iterable[Block]) -> list[Floats]:
        return [self._combined(coefficients, block) for block in blocks]

    def gram_of_combined(self, coefficients: Floats, blocks: Iterable[Block]) -> Floats:
        total = Total()
        for block in blocks:
            Dense(self._combined(coefficients, block).T).add_cross_products(total)
        return total.to_host()

    def _combined(self, coefficients: Floats, block: Block) -> Floats:
        shift, factors = self._shift_and_factors(block, self.centre_fully)
        shifted = block.values.shifted(shift, block.scratch)
        combined: Floats = shifted.rmatmul(shifted.place(coefficients)) * factors
        return combined

    def _shift_and_factors(self, block: Block, centre_fully: bool) -> tuple[Shift, Floats]:
        span = slice(block.rows[0], block.rows[-1] + 1)
        mean = self.centre.origin[span] + self.centre.offset[span]
        columns = centre_fully and block.values.columns_to_shift(mean, self.std[span])
        return Shift(np.where(columns, mean, 0.0), self.dtype), self.factors[span]
