"""Everything that a report says about a model and its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.analysis.n_components.recommendation import ComponentChoice
from eigenaxis.analysis.outliers.calibration import calibrate
from eigenaxis.analysis.outliers.control_limits import (
    SPARE_ROWS,
    has_no_residual,
    laws_of,
    needs_calibration,
)
from eigenaxis.analysis.report.plot_options import PlotOptions
from eigenaxis.analysis.report.refits import Refits
from eigenaxis.analysis.report.score_sample import ScoreSample, survey
from eigenaxis.errors import EigenaxisError
from eigenaxis.model import Model, scorer_of
from eigenaxis.stats.moments import Moments
from eigenaxis.wording import Note

PICTURED_AXES = 5


@dataclass(frozen=True, eq=False)
class Overview:
    """Views word and draw this."""

    model: Model
    pictured: Model
    """The model, with some of the axes that it discarded."""
    n_kept: int
    """The model's number of axes, or the recommended number if it kept them all."""
    choice: ComponentChoice | None
    """None where the rows are too few for any rule."""
    limit_notes: tuple[Note, ...]
    """Why the survey has no verdicts, if it has none."""
    survey: ScoreSample
    refits: Refits | None
    """None if the rows are not those that were fitted."""


def overview(model: Model, data: Any, wishes: PlotOptions) -> Overview:
    """From three passes over the rows, or a few more if the table is very wide."""
    if isinstance(data, Iterator):
        raise EigenaxisError(
            "A report takes several passes over the data, but an iterator can be read only once. "
            "Pass a function that returns a fresh iterator each time it is called."
        )
    if isinstance(data, Moments):
        raise EigenaxisError("A report draws the rows, and a Moments has none. Pass the data.")
    scorer_of(model).open(data)  # Names a missing column before any long work.
    refits = Refits(model, data, wishes.weights)
    pictured = refits.extended
    rank = int(np.count_nonzero(pictured.variances))
    known = rank if pictured.spectrum is None else len(pictured.spectrum)
    choice = refits.choice() if (model.n_rows or 0) > max(known, 2) else None
    n_kept = min(model.n_components, rank)
    if choice is not None and has_no_residual(model):
        n_kept = min(max(choice.n_components, 1), n_kept)
    judge, notes = _judge(refits, n_kept)
    axes = range(min(rank, PICTURED_AXES))
    found = survey(model, data, axes, judge, wishes, pictured)
    return Overview(
        model, pictured, n_kept, choice, notes, found, refits if found.is_fitted else None
    )


def _judge(refits: Refits, n_kept: int) -> tuple[Model | None, tuple[Note, ...]]:
    """The model that has limits, or else a note on why there is none."""
    model = refits.model
    if (model.n_rows or 0) < n_kept + SPARE_ROWS:
        return None, (
            Note("report.too_few_rows", {"count": n_kept, "needed": n_kept + SPARE_ROWS}),
        )
    if model.estimated_spectrum is None:
        model = replace(model, spectrum=refits.extended.spectrum)
    judge = model.truncate(n_kept)
    if needs_calibration(judge):
        try:
            judge = calibrate(judge, refits.data, weights=refits.weights)
        except EigenaxisError:
            cause = "too_few_to_calibrate" if refits.are_fitted_rows() else "not_calibrated"
            return None, (Note(f"report.{cause}"),)
    try:
        laws_of(judge, training=True)
    except EigenaxisError:
        return None, (Note("report.no_sample_size"),)
    return judge, ()
