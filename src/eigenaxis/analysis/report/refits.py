"""Other fits of a model's rows: with more axes, and with the other choice of standardising."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from eigenaxis.analysis.loadings import as_correlations, loadings_of
from eigenaxis.analysis.n_components.noise import is_cheap_to_shuffle
from eigenaxis.analysis.n_components.recommendation import ComponentChoice
from eigenaxis.analysis.n_components.search import choose_components
from eigenaxis.analysis.outliers.calibration import fitted_rows, require_same_data
from eigenaxis.analysis.outliers.control_limits import has_no_residual
from eigenaxis.decompose import decompose
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.options import FitOptions
from eigenaxis.sources.dataset import Dataset
from eigenaxis.stats.moments import Moments, moments_of

# Up to this width, one covariance answers every question for the cost of one pass.
_MOST_COVARIANCE_COLUMNS = 1024
_MOST_WHOLE_ROWS = 1024
_LEADING_AXES = 12
# Cells that are filled again from the model move the axes a little.
_MOST_DISAGREEMENT = {False: 1e-3, True: 0.1}


@dataclass(frozen=True, eq=False)
class Refits:
    """Each is computed when first asked for."""

    model: Model
    data: Any
    weights: Any = None

    @cached_property
    def _dataset(self) -> Dataset:
        return fitted_rows(self.model, self.data, self.weights)

    @cached_property
    def _moments(self) -> Moments | None:
        is_wide = self.model.n_columns > _MOST_COVARIANCE_COLUMNS
        return None if is_wide else moments_of(self._dataset, self.model.ddof)

    def _fit(self, standardize: bool, count: int | None) -> Model:
        return decompose(
            self._moments or self._dataset, FitOptions(count, standardize, self.model.ddof)
        )

    @cached_property
    def extended(self) -> Model:
        """The model with the axes that follow its own; itself if these rows do not give its own."""
        model, count = self.model, self.model.n_components
        is_whole = (
            model.n_columns <= _MOST_COVARIANCE_COLUMNS or (model.n_rows or 0) <= _MOST_WHOLE_ROWS
        )
        if has_no_residual(model) or (count >= _LEADING_AXES and not is_whole):
            return model
        try:
            wider = self._fit(model.standardized, None if is_whole else _LEADING_AXES)
        except EigenaxisError:
            # New rows may be too few to fit. Faults in the cells come out when they are scored.
            return model
        slack = _MOST_DISAGREEMENT[model.filled_share > 0]
        if wider.n_components < count or not np.allclose(
            wider.variances[:count], model.variances, slack, 0
        ):
            return model
        if np.abs(wider.components[count:] @ model.components.T).max(initial=0) > slack:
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
        # Cells that are filled again would give slightly other shares than the model's.
        is_cheap = is_cheap_to_shuffle(model.n_rows or 0, model.n_columns)
        if is_cheap and not model.filled_share and self.are_fitted_rows():
            return choose_components(self._dataset, model.standardized)
        return choose_components(self.extended)

    def require_fitted_rows(self) -> None:
        """Refuse other rows, whose axes would say nothing of the model's."""
        if not self.are_fitted_rows():
            raise EigenaxisError(
                "These are not the rows that the model was fitted to. Pass the data, and any "
                "weights, that were given to fit."
            )

    def are_fitted_rows(self) -> bool:
        """Judged by their count and mean."""
        try:
            require_same_data(self.model, self._dataset)
        except EigenaxisError:
            return False
        return True

    def first_axes(self) -> tuple[Model, Model]:
        """The first axis with the columns only centred, and standardised."""
        own, other = self.model.truncate(1), self._fit(not self.model.standardized, 1)
        # An axis's sign is a convention, which must not look like a difference.
        sign = np.copysign(1.0, own.components @ other.components.T)
        other = replace(other, components=sign * other.components + 0.0, schema=own.schema)
        return (other, own) if own.standardized else (own, other)

    def correlation(self, positions: Sequence[int]) -> Floats:
        """Among some of the columns. Without data, the model must have kept every axis."""
        if self.data is None:
            if not has_no_residual(self.model):
                raise EigenaxisError(
                    "This model discarded some axes, so it cannot give the correlations. "
                    "Pass the data after it."
                )
            links = as_correlations(loadings_of(self.model), self.model)[list(positions)]
            correlation: Floats = np.clip(links @ links.T, -1.0, 1.0)
            return correlation
        if self._moments is not None:
            return self._moments.correlation[np.ix_(positions, positions)]
        return moments_of(self._dataset.with_columns(positions)).correlation


def degrees_between(first: Model, second: Model) -> float:
    """The angle between two models' first axes."""
    return math.degrees(math.acos(min(abs(first.components[0] @ second.components[0]), 1.0)))
