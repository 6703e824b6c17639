"""A model's rows, reopened as the fit saw them, and the test of whether rows are those.

The test compares the rows' count and mean with the model's. A robust fit left out a share p of
the rows, and the model does not say which. So deviations from its mean, in standard deviations,
are first clipped at ±c. That moves the kept rows' mean by at most 1/(4c), and the others add at
most pc. With c = 1/(2√p) the mean is within √p of 0, whichever rows were left out.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.model import Model, refit_options, scorer_of
from eigenaxis.options import Missing
from eigenaxis.preprocessing import scale_weights
from eigenaxis.scoring import Scorer, read_like
from eigenaxis.sources.blocks import Block, Step, drop_incomplete_rows
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.opening import open_dataset, open_rows
from eigenaxis.sources.sample import kept_if_small, require_rereadable
from eigenaxis.storage.base import Shift

if TYPE_CHECKING:
    from eigenaxis.analysis.robust import Screen

# In standard deviations. Cells that are filled again from the model come out a little different.
_MAX_DRIFT, _MAX_FILLED_DRIFT = 1e-3, 0.3
_ROUNDING_ALLOWANCE = 8


@dataclass(frozen=True, eq=False)
class FittedRows:
    """Data that is said to be a model's own. `mismatch` tells whether it is."""

    model: Model
    unfilled: Dataset
    fill: tuple[Step, ...]

    @classmethod
    def open(
        cls,
        model: Model,
        data: Any,
        weights: Any = None,
        missing: Missing | None = None,
        many_passes: bool = True,
    ) -> "FittedRows":
        """With the weights that `fit` was given. `missing` serves only if the fit met none."""
        missing = missing if model.missing == "error" else model.missing
        data = read_like(data, model.provenance.reading)
        if weights is None:
            dataset = open_rows(data, model.schema)
        else:
            dataset = open_dataset(data, model.schema.picked or model.columns, weights)
        if dataset.n_columns != model.n_columns:
            widths = {"count": dataset.n_columns, "fitted": model.n_columns}
            raise _other_rows(Phrase("outliers.other_width", **widths))
        drop = (drop_incomplete_rows,) if missing == "drop" else ()
        counts = (partial(scale_weights, model.weight_factor),) if model.weight_factor != 1 else ()
        dataset.stops_at_codes = False
        dataset = dataset.for_fitting().with_steps(*model.preprocessing.steps, *drop, *counts)
        if many_passes:
            require_rereadable(dataset, Phrase("data.rereading"))
            dataset = kept_if_small(dataset)
        filler = (scorer_of if model.missing == "mean" else scorer_for_outliers)(
            model, missing
        ).filler
        return cls(model, dataset, () if filler is None else (filler,))

    @cached_property
    def given(self) -> Dataset:
        """The complete rows, ready for the model's scorer, with any that a robust fit left out."""
        return self.unfilled.with_steps(*self.fill)

    @cached_property
    def judged(self) -> Dataset:
        """`given`, with cells filled as `scorer_for_outliers` fills them."""
        filler = scorer_for_outliers(self.model).filler if self.model.missing == "mean" else None
        return self.given if filler is None else self.unfilled.with_steps(filler)

    @cached_property
    def screen(self) -> "Screen | None":
        """What a robust fit left rows out by. An earlier release's may have kept other ones."""
        if not self.model.robust:
            return None
        from eigenaxis.analysis.robust import find_screen

        return find_screen(self.unfilled, refit_options(self.model), self.fill)[0]

    @cached_property
    def kept(self) -> Dataset:
        """Those that were decomposed."""
        screen = self.screen
        return self.given if screen is None else self.unfilled.with_steps(screen, *self.fill)

    @cached_property
    def totals(self) -> "RowTotals":
        """They cost a pass."""
        return self.given.reduce(partial(RowTotals.of_block, self.model)) or RowTotals()

    @property
    def mismatch(self) -> Phrase | None:
        """How these differ from the fitted rows; None if they do not."""
        return self.totals.mismatch(self.model)

    def require_match(self) -> None:
        """Refuse other rows than the fitted ones."""
        self.totals.require_match(self.model)


@dataclass(frozen=True)
class RowTotals:
    """What the test needs of some rows, for callers that add it up in a pass of their own."""

    weight: float = 0.0
    deviations: Floats | float = 0.0
    """Weighted sums of the clipped deviations from the model's mean, in standard deviations."""

    def __add__(self, other: "RowTotals") -> "RowTotals":
        return RowTotals(self.weight + other.weight, self.deviations + other.deviations)

    @classmethod
    def of_block(cls, model: Model, block: Block) -> "RowTotals":
        """From a block of `FittedRows.given`."""
        fitted, weight = model.preprocessing, float(block.row_weights().sum())
        units = fitted.std + _ROUNDING_ALLOWANCE / _MAX_DRIFT * fitted.resolution + 1e-300
        units[~fitted.is_analysed] = np.inf
        if model.outliers_left_out:
            pieces = block.dense_pieces()
            rows = ((p.values.centred(fitted.centre, {}).to_host(), p) for p in pieces)
            return sum((cls._clipped(model, x / units, p.row_weights()) for x, p in rows), cls())
        far = block.values.columns_to_shift(model.mean, units)
        centre = fitted.centre.for_shifting(FLOAT64, far)
        sums = block.values.shifted(Shift(centre.origin), block.scratch).column_sums(block.weights)
        if not np.isfinite(sums).all():
            block.require_finite()
        offset = centre.offset if fitted.uncentred_mean is None else fitted.uncentred_mean
        return cls(weight, (sums - weight * offset) / units)

    @classmethod
    def of_scores(cls, model: Model, scores: Floats, weights: Floats) -> "RowTotals":
        """From complete rows' scores on the leading components, where the rows are gone."""
        rounding = np.linalg.norm(model.preprocessing.resolution / model.scale)
        unit = model.variances[0] ** 0.5 + _ROUNDING_ALLOWANCE / _MAX_DRIFT * rounding
        return cls._clipped(model, scores / unit, weights)

    @classmethod
    def _clipped(cls, model: Model, deviations: Floats, weights: Floats) -> "RowTotals":
        if share := share_left_out(model):
            deviations = deviations.clip(-0.5 / math.sqrt(share), 0.5 / math.sqrt(share))
        return cls(float(weights.sum()), weights @ deviations)

    def mismatch(self, model: Model) -> Phrase | None:
        """How the rows differ from the model's own; None if they do not."""
        if not math.isclose(self.weight, rows_given(model), rel_tol=1e-9, abs_tol=1e-6):
            return Phrase("outliers.other_count", count=self.weight, fitted=rows_given(model))
        drift = _MAX_FILLED_DRIFT if model.filled_share else _MAX_DRIFT
        means = np.abs(self.deviations) / self.weight
        if np.max(means) <= drift + math.sqrt(share_left_out(model)):
            return None
        # With sums of scores the column is only a guess, but those serve no message.
        return Phrase("outliers.other_mean", column=model.column_names[int(np.argmax(means))])

    def require_match(self, model: Model) -> None:
        """Refuse other rows than the model's own."""
        if (difference := self.mismatch(model)) is not None:
            raise _other_rows(difference)


def scorer_for_outliers(model: Model, missing: Missing | None = None) -> Scorer:
    """It imputes in place of filling in a mean, which would make a row look odd, and be blamed."""
    return scorer_of(model, "impute" if (missing or model.missing) == "mean" else missing)


def rows_given(model: Model) -> float:
    """The weight of the complete rows that `fit` was given, with those that it left out."""
    return float((model.n_rows or 0) + model.outliers_left_out)


def share_left_out(model: Model) -> float:
    """Of those rows, by a robust fit."""
    return model.outliers_left_out and model.outliers_left_out / rows_given(model)


def _other_rows(difference: Phrase) -> EigenaxisError:
    return EigenaxisError("outliers.other_rows", difference=difference)
