"""The components that a chart shows, rotated or not."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenaxis.analysis.interpreting.rotation import Rotation, unrotated
from eigenaxis.analysis.loadings import as_correlations
from eigenaxis.analysis.report.kept_rows import ScoreSample
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import format_share


@dataclass(frozen=True, eq=False)
class Axes:
    """Some components of a model or of a rotation, counted from 0."""

    result: Model | Rotation
    positions: Sequence[int]

    @property
    def model(self) -> Model:
        """Without any rotation."""
        return unrotated(self.result)

    @property
    def rotation(self) -> Rotation | None:
        """None for a model's own components."""
        return self.result if isinstance(self.result, Rotation) else None

    @property
    def is_oblique(self) -> bool:
        """Whether the components correlate."""
        return self.rotation is not None and self.rotation.is_oblique

    @property
    def names(self) -> list[str]:
        """Such as "PC1" or "RC1"."""
        return [f"{'PC' if self.rotation is None else 'RC'}{at + 1}" for at in self.positions]

    @property
    def titles(self) -> list[str]:
        """Such as "PC1 (68.8%)"."""
        shares = map(format_share, self.result.variance_ratio[list(self.positions)])
        return [f"{name} ({share})" for name, share in zip(self.names, shares, strict=True)]

    @cached_property
    def loadings(self) -> Floats:
        """(d, shown). Of an oblique rotation, the pattern."""
        shown = list(self.positions)
        if self.rotation is not None:
            return np.asarray(self.rotation.loadings)[:, shown]
        loadings: Floats = self.model.components[shown].T * np.sqrt(self.model.variances[shown])
        return loadings

    @property
    def directions(self) -> Floats:
        """(d, shown): the loadings as unit vectors."""
        directions: Floats = self.loadings / np.linalg.norm(self.loadings, axis=0)
        return directions

    @property
    def correlations(self) -> Floats:
        """(d, shown): of each column with the scores."""
        if self.rotation is None:
            return as_correlations(self.loadings, self.model)
        return np.asarray(self.rotation.correlations)[:, list(self.positions)]

    def among(self, sample: ScoreSample) -> list[int]:
        """Which columns of the sample's scores these are."""
        first = 0 if self.rotation is None else len(sample.drawn) + 1
        return [first + sample.drawn.index(at) for at in self.positions]

    def notes(self, lang: str) -> list[str]:
        """A sentence that names any rotation."""
        method = self.rotation and self.rotation.method
        return say_if(method, f"charts.rotated_{method}", lang)
