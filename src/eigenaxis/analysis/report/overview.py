"""Everything that a report says about a model and its rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.analysis.fitted_rows import FittedRows
from eigenaxis.analysis.interpreting.associations import Associations, associations
from eigenaxis.analysis.interpreting.rotation import Rotation, unrotated
from eigenaxis.analysis.n_components.recommendation import ComponentChoice
from eigenaxis.analysis.outliers.calibration import calibrate
from eigenaxis.analysis.outliers.control_limits import (
    SPARE_ROWS,
    distributions_of,
    has_no_residual,
    needs_calibration,
)
from eigenaxis.analysis.report.kept_rows import ScoreSample
from eigenaxis.analysis.report.plot_options import PlotOptions
from eigenaxis.analysis.report.refits import Refits
from eigenaxis.analysis.report.score_sample import sample_scores
from eigenaxis.errors import EigenaxisError
from eigenaxis.model import Model, require_centred
from eigenaxis.sources.opening import as_table
from eigenaxis.stats.moments import Moments
from eigenaxis.wording import Note

_MIN_DRAWN_COMPONENTS, _MAX_DRAWN_COMPONENTS = 5, 10
_MAX_LABEL_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class Overview:
    """Views word and draw this."""

    model: Model
    rotation: Rotation | None
    data: Any
    options: PlotOptions
    extended: Model
    """The model, with some of the components that it discarded."""
    n_kept: int
    """The model's number of components, or the recommended number if it kept them all."""
    choice: ComponentChoice | None
    """None where the rows are too few for any rule."""
    limits_from: Model | None
    """The model by which outliers were found, if any were sought."""
    limit_notes: tuple[Note, ...]
    """Why no outliers were sought, if none were."""
    sample: ScoreSample
    refits: Refits | None
    """None if the rows are not those that were fitted."""

    @property
    def variable_labels(self) -> Mapping[str, str]:
        """What an SPSS, Stata or SAS file says of its columns, by name."""
        of_table = getattr(as_table(self.data), "variable_labels", {})
        return {**self.model.provenance.variable_labels, **of_table}

    @property
    def n_described(self) -> int:
        """How many components are described: those kept, and at least the two drawn first."""
        return min(max(self.n_kept, 2), len(self.sample.drawn))

    @cached_property
    def first_components(self) -> tuple[Model, Model] | None:
        """With the columns only centred, and standardised. None where that cannot be compared."""
        fitted = self.model.preprocessing
        is_plain = not fitted.pareto and fitted.divisors is None and fitted.column_weights is None
        is_comparable = is_plain and np.count_nonzero(fitted.std) > 1
        return self.refits.first_components() if self.refits and is_comparable else None

    @cached_property
    def associations(self) -> Associations | None:
        """Of the described components with the other columns. None if those would fill memory."""
        n_others = len(set(self.sample.dataset.headings) - set(self.model.column_names))
        if self.sample.count * n_others > _MAX_LABEL_CELLS:
            return None
        result = self.rotation or self.extended.truncate(self.n_described)
        return associations(result, self.data, weights=self.options.weights)


def overview(result: Model | Rotation, data: Any, options: PlotOptions) -> Overview:
    """From four passes over the rows, or a few more if the table is very wide."""
    if isinstance(data, Iterator):
        raise EigenaxisError("plot.report_of_iterator")
    if isinstance(data, Moments):
        raise EigenaxisError("plot.report_of_moments")
    model, rotation = unrotated(result), result if isinstance(result, Rotation) else None
    require_centred(model, "correlations")
    refits = Refits(model, FittedRows.open(model, data, options.weights))
    options = replace(options, rotation=rotation)
    if options.training is None:
        options = replace(options, training=refits.rows.mismatch is None)
    extended = refits.extended
    rank = int(np.count_nonzero(extended.variances))
    known = rank if extended.spectrum is None else len(extended.spectrum)
    choice = refits.choice() if (model.n_rows or 0) > max(known, 2) else None
    n_kept = min(model.n_components, rank)
    if choice is not None and rotation is None and has_no_residual(model):
        n_kept = min(max(choice.n_components, 1), n_kept)
    limits_from, notes = _with_limits(refits, n_kept, data, options.weights)
    drawn = range(min(rank, max(n_kept, _MIN_DRAWN_COMPONENTS), _MAX_DRAWN_COMPONENTS))
    sample = sample_scores(model, data, drawn, limits_from, options, extended)
    given = model, rotation, data, options
    fitted = refits if sample.is_fitted else None
    return Overview(*given, extended, n_kept, choice, limits_from, notes, sample, fitted)


def _with_limits(
    refits: Refits, n_kept: int, data: Any, weights: Any
) -> tuple[Model | None, tuple[Note, ...]]:
    """The model that has outlier limits, or else a note on why there is none."""
    model = refits.model
    if (model.n_rows or 0) < n_kept + SPARE_ROWS:
        return None, (
            Note("report.too_few_rows", {"count": n_kept, "needed": n_kept + SPARE_ROWS}),
        )
    if model.estimated_spectrum is None:
        model = replace(model, spectrum=refits.extended.spectrum)
    kept = model.truncate(n_kept)
    if needs_calibration(kept):
        try:
            kept = calibrate(kept, data, weights=weights)
        except EigenaxisError:
            cause = "too_few_to_calibrate" if refits.rows.mismatch is None else "not_calibrated"
            return None, (Note(f"report.{cause}"),)
    try:
        distributions_of(kept, training=True)
    except EigenaxisError:
        return None, (Note("report.no_sample_size"),)
    return kept, ()
