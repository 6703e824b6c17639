"""What a report needs beyond the model: the discarded components, and the other scaling.

Up to 1,024 columns, all of it comes from one covariance, and so from one pass over the rows.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from eigenaxis.analysis.bootstrap.drawing import expected_seconds
from eigenaxis.analysis.bootstrap.intervals import Intervals, intervals_of
from eigenaxis.analysis.fitted_rows import FittedRows
from eigenaxis.analysis.interpreting.adequacy import Adequacy, adequacy
from eigenaxis.analysis.n_components.noise import is_cheap_to_shuffle
from eigenaxis.analysis.n_components.recommendation import (
    ComponentChoice,
    known_variances,
    weigh_rules,
)
from eigenaxis.analysis.n_components.search import DEFAULT_SHARE, recommend_count
from eigenaxis.analysis.outliers.control_limits import has_no_residual
from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.model import Model, refit_options, with_discarded
from eigenaxis.orientation import rising, trends_of
from eigenaxis.sources.dataset import Schema
from eigenaxis.stats.moments import Moments, moments_of

MAX_COVARIANCE_COLUMNS = _MAX_GRAM_ROWS = 1024
_LEADING_COMPONENTS = 12
_MAX_BOOTSTRAP_SECONDS = 1.5
# Cells that are filled again from the model move the components a little.
_MAX_DISAGREEMENT, _MAX_FILLED_DISAGREEMENT = 1e-3, 0.1


@dataclass(frozen=True, eq=False)
class Refits:
    """Each is computed when first asked for."""

    model: Model
    rows: FittedRows

    @cached_property
    def _moments(self) -> Moments | None:
        is_wide = self.model.n_columns > MAX_COVARIANCE_COLUMNS
        return None if is_wide else moments_of(self.rows.kept, self.model.ddof)

    def _fit(self, standardize: bool, count: int | None) -> Model:
        options = replace(refit_options(self.model, count), standardize=standardize)
        return decompose(self._moments or self.rows.kept, options)

    @cached_property
    def extended(self) -> Model:
        """The model, with the components that follow its own: the fit's, or else these rows'."""
        wider = self._widened(with_discarded(self.model))
        if wider is self.model:
            return wider
        return replace(wider, components=rising(wider.components, trends_of(wider)))

    def _widened(self, model: Model) -> Model:
        count, is_narrow = model.n_components, model.n_columns <= MAX_COVARIANCE_COLUMNS
        is_whole = is_narrow or (model.n_rows or 0) <= _MAX_GRAM_ROWS
        gains_by_more = is_narrow or (is_whole and model.spectrum is None)
        has_enough = count >= _LEADING_COMPONENTS and not gains_by_more
        if has_enough or has_no_residual(model) or self.rows.mismatch is not None:
            return model
        try:
            wider = self._fit(model.standardized, None if is_whole else _LEADING_COMPONENTS)
        except EigenaxisError:  # A report can do without them, as when memory is short.
            return model
        if not _agree(model, wider):
            return model
        spectrum = wider.spectrum if model.spectrum is None else model.spectrum
        later = (wider.variances if spectrum is None else spectrum)[count : wider.n_components]
        return replace(
            model,
            components=np.vstack([model.components, wider.components[count : count + len(later)]]),
            variances=np.append(model.variances, later),
            spectrum=spectrum,
            calibration=None,
        )

    def choice(self) -> ComponentChoice:
        """As `choose_components` gives for the rows, but with no more passes over a large table."""
        model = self.model
        if (made := model.count_choice) is not None and made.thresholds is not None:
            # The fit ran parallel analysis, and the other rules need only the components.
            count = len(known_variances(self.extended))
            thresholds = np.pad(made.thresholds, (0, count), "edge")
            return weigh_rules(self.extended, model.n_rows or 0, thresholds, DEFAULT_SHARE)
        # Cells that are filled again would give slightly other shares than the model's.
        is_cheap = is_cheap_to_shuffle(model.n_rows or 0, model.n_columns)
        may_shuffle = is_cheap and not model.filled_share and self.rows.mismatch is None
        rows = self.rows.kept if may_shuffle else None
        return recommend_count(self.extended, rows, DEFAULT_SHARE, 0)

    def first_components(self) -> tuple[Model, Model]:
        """The first component with the columns only centred, and standardised."""
        own, other = self.model.truncate(1), self._fit(not self.model.standardized, 1)
        # A component's sign is a convention, which must not look like a difference.
        sign = np.copysign(1.0, own.components @ other.components.T)
        other = replace(other, components=sign * other.components + 0.0, schema=own.schema)
        return (other, own) if own.standardized else (own, other)

    def adequacy(self) -> Adequacy:
        """Of the analysed columns. An `EigenaxisError` tells why if there is none."""
        is_analysed, n_rows = self.model.preprocessing.is_analysed, int(self.model.n_rows or 0)
        if (width := int(is_analysed.sum())) > MAX_COVARIANCE_COLUMNS:
            code = "report.too_wide_for_kmo" if n_rows > width else "survey.too_few_rows"
            raise EigenaxisError(code, n_rows=n_rows, n_columns=width)
        moments = self._moments
        if moments is None or not is_analysed.all():
            moments = moments_of(self.rows.kept.with_columns(np.flatnonzero(is_analysed).tolist()))
        names = tuple(compress(self.model.column_names, is_analysed))
        return adequacy(Moments(moments.scatter, moments.ddof, Schema(width, names)))

    def intervals(self, count: int) -> Intervals | None:
        """For the first components. None if they would take long, or these rows allow none."""
        model = self.extended.truncate(count)
        if expected_seconds(model) <= _MAX_BOOTSTRAP_SECONDS:
            with suppress(EigenaxisError):
                return intervals_of(replace(self.rows, model=model))
        return None

    def correlation(self, positions: Sequence[int]) -> Floats:
        """Among some of the columns."""
        if self._moments is not None:
            return self._moments.correlation[np.ix_(positions, positions)]
        return moments_of(self.rows.kept.with_columns(positions)).correlation


def _agree(model: Model, wider: Model) -> bool:
    """Other rows can have the fitted count and mean, as any two standardised tables do."""
    count = model.n_components
    slack = _MAX_FILLED_DISAGREEMENT if model.filled_share else _MAX_DISAGREEMENT
    return bool(
        wider.n_components >= count
        and np.allclose(wider.variances[:count], model.variances, slack, 0)
        and np.abs(wider.components[count:] @ model.components.T).max(initial=0) <= slack
    )


def degrees_between(first: Model, second: Model) -> float:
    """The angle between two models' first components."""
    return math.degrees(math.acos(min(abs(first.components[0] @ second.components[0]), 1.0)))
