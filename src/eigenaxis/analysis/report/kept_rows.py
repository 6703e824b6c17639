"""The rows that charts draw, and what is known of all the others."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from eigenaxis.analysis.outliers.result import Outliers
from eigenaxis.analysis.report.groups import Group
from eigenaxis.analysis.report.plot_options import ShownColumns
from eigenaxis.analysis.report.timeline import Timeline
from eigenaxis.floats import Floats
from eigenaxis.sources.dataset import Dataset


class Colouring(NamedTuple):
    """A column to colour by."""

    name: str
    values: list[Any]
    """For each kept row: text, a number, or None."""
    groups: tuple[Group, ...] | None
    """Measured on all the rows. None for a column with too many values."""


@dataclass(frozen=True, eq=False)
class ScoreSample:
    """The kept rows are in the data's order."""

    drawn: tuple[int, ...]
    """The components that were scored, counted from 0."""
    numbers: Floats
    """Of the kept rows: from 1 in a file, as people count, and from 0 in memory, as Python does."""
    names: list[str | None]
    label: str | None
    """The column that the names come from, if they come from one."""
    is_personal: bool
    """Whether the table is about people, so that no label was kept unless asked for."""
    scores: Floats
    """A column for each of `drawn`, one for the root of `spe`, then any rotated scores."""
    weights: Floats
    is_random: Floats
    """Which kept rows were drawn at random. The others are there for being outlying."""
    t2: Floats
    spe: Floats
    colourings: tuple[Colouring, ...]
    """The one that was asked for comes first."""
    shaped_by: int | None
    """Which of them was asked for as the points' shapes."""
    unused: tuple[str, ...]
    """Numeric columns that the model does not analyse."""
    count: int
    """All the rows that were scored."""
    incomplete: int
    """Rows that were not, for their missing cells."""
    is_fitted: bool
    n_flagged: int
    worst: Floats
    """Positions among the kept rows, most outlying first."""
    outliers: Outliers | None
    """On the `worst` rows; None without limits."""
    also_flagged: tuple[Floats, Outliers] | None
    """The positions and verdicts of other kept rows that are flagged, most outlying first."""
    timeline: Timeline | None
    dataset: Dataset
    shown: ShownColumns
    """With `dataset`, what another pass over the rows needs."""

    @property
    def flagged(self) -> Floats:
        """For each kept row."""
        if (outliers := self.outliers) is None:
            return np.zeros(len(self.t2), bool)
        return outliers.rule.excess(self.t2, self.spe) > 1
