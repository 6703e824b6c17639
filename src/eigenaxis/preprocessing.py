"""How rows become analysed values, and back: blank columns, logarithms, centre and scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from eigenaxis.floats import EPS64, Floats
from eigenaxis.options import FitOptions
from eigenaxis.sources.blocks import Block, Step, drop_incomplete_rows
from eigenaxis.storage import Centre, Dense, Shift


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """The fitted values, which are saved with the model. Each array has one for each column.

    A row goes through `steps`, has `centre` subtracted, and is divided by `scale`.
    """

    centre: Centre
    scale: Floats
    std: Floats
    """0 for a constant column."""
    resolution: Floats
    """The spread that rounding alone accounts for."""
    standardized: bool = False
    log1p: bool = False
    empty_columns: tuple[int, ...] = ()
    """Positions of the columns that had no values."""

    @classmethod
    def of(
        cls,
        centre: Centre,
        std: Floats,
        resolution: Floats,
        standardized: bool,
        log1p: bool = False,
    ) -> "Preprocessing":
        """With the scale that the options call for. A constant column is not divided."""
        scale = np.where(std > 0, std, 1.0) if standardized else np.ones(len(std))
        for array in (centre.origin, centre.offset, scale, std, resolution):
            array.setflags(write=False)
        return cls(centre, scale, std, resolution, standardized, log1p)

    @property
    def steps(self) -> tuple[Step, ...]:
        """What is done to each block before it is centred."""
        blank = (partial(zero_columns, self.empty_columns),) if self.empty_columns else ()
        return (*blank, Log1p()) if self.log1p else blank

    @cached_property
    def factors(self) -> Floats | None:
        """1 / `scale`, or None if that changes nothing."""
        return None if (self.scale == 1).all() else 1 / self.scale

    def analysed(self, block: Block) -> Dense:
        """A block that has been through `steps`, centred and scaled. Valid until the next block."""
        rows = block.values.centred(self.centre, block.scratch)
        return rows if self.factors is None else rows.scale_columns(self.factors)

    def undo_steps(self, rows: Dense) -> Dense:
        """Back to the data's own values, in place where possible."""
        if self.empty_columns:
            rows.array[:, list(self.empty_columns)] = np.nan
        return rows.expm1() if self.log1p else rows


def steps_for_fitting(options: FitOptions, log_origin: Floats | None = None) -> tuple[Step, ...]:
    """What the options do to the rows before they are measured, short of filling cells."""
    logs = (Log1p(log_origin),) if options.log1p else ()
    return (*logs, drop_incomplete_rows) if options.missing == "drop" else logs


@dataclass(frozen=True, eq=False)
class Log1p:
    """A step that replaces each count x with log(1 + x), which keeps sparse data sparse.

    With an `origin` r it gives log(1 + x) − log(1 + r), with none of the digits lost that the
    subtraction would cancel.
    """

    origin: Floats | None = None

    def __call__(self, block: Block) -> Block:
        values = block.values.shifted(Shift(np.zeros(block.values.shape[1])), {}, own=True)
        if values.has_negative():
            block.refuse_cells(lambda cells: cells < 0, "data.negative_count")
        if self.origin is not None:
            values = block.values.shifted(Shift(self.origin), {}, own=True)
            values = values.scale_columns(1 / (1 + self.origin))
        logs = block.with_values(values.log1p())
        # Integers are exact, and their logarithms are not.
        logs.precision = np.maximum(block.precision, EPS64)
        return logs


def zero_columns(positions: Sequence[int], block: Block) -> Block:
    """A step that sets these columns aside, by making them 0 in every row."""
    return block.with_values(block.values.with_zero_columns(positions))
