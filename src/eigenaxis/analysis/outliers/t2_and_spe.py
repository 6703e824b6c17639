"""T² and SPE of one block of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenaxis.analysis.fitted_rows import scorer_for_outliers
from eigenaxis.floats import EPS32, EPS64, FLOAT64, Floats
from eigenaxis.model import Model
from eigenaxis.options import Missing
from eigenaxis.scoring import Scorer
from eigenaxis.sources.blocks import Block
from eigenaxis.storage import Dense

# A row of the data itself may stray this many times the typical rounding, squared.
_ROUNDING_ALLOWANCE = 64.0
# The share of the variance that one pass in float64 cannot tell from none.
_UNRESOLVED_SHARE = 32 * EPS64


@dataclass(frozen=True, eq=False)
class T2AndSpe:
    """Holds only arrays, so it travels to threads and workers as it is."""

    scorer: Scorer
    t2_factors: Floats
    """(k,): 1/λ with divisor n − 1; 0 for a component without variance."""
    is_spanning: bool
    """Whether the components span the data, so a residual is either rounding or a departure."""
    rounding: float
    """The SPE that the fit's rounding gives a row at the mean..."""
    rounding_growth: float
    """...and how much more for each unit of T²."""

    @classmethod
    def of(cls, model: Model, is_spanning: bool, missing: Missing | None = None) -> "T2AndSpe":
        """For a model whose number of rows is known."""
        if not model.variances[-1]:
            model = model.truncate(int(np.count_nonzero(model.variances)))
        n_rows, info, total = model.n_rows or 0, model.info, model.total_variance
        factors = (n_rows - 1) / (n_rows - model.ddof) / model.variances
        rounding = float(np.square(model.preprocessing.resolution / model.scale).sum())
        rounding += _UNRESOLVED_SHARE * total * (info.passes < 2)
        eps = EPS64 if info.arithmetic == "float64" else EPS32
        growth = info.error_bound**2 * model.variances[-1] + eps**2 * total * model.n_columns**0.5
        return cls(
            scorer_for_outliers(model, missing), factors, is_spanning, rounding, float(growth)
        )

    def __call__(self, block: Block) -> tuple[Floats, Floats]:
        """T² and SPE, on the host. Both are NaN for a row with a missing cell."""
        components = self.scorer.components
        if len(components) == components.shape[1]:
            t2 = self._t2(self.scorer.scores(block))
            return t2, np.where(np.isnan(t2), t2, 0.0)
        scores, spe = self.scorer.scores_and_errors(block)
        t2 = self._t2(scores)
        if self.is_spanning:
            spe = np.where(spe <= self._allowance(block, t2), 0.0, spe)
        return t2, spe

    def _t2(self, scores: Dense) -> Floats:
        scores = scores if self._suits_float32 else scores.astype(FLOAT64)
        return scores.row_squares(self.t2_factors)

    @cached_property
    def _suits_float32(self) -> bool:
        return bool(self.t2_factors[0] > 1e-20 and self.t2_factors[-1] < 1e20)

    def _allowance(self, block: Block, t2: Floats) -> Floats:
        """The SPE that rounding alone can give each row."""
        fitted = self.scorer.preprocessing
        at_mean = np.square(block.precision * fitted.analysed_centre.point / fitted.scale).sum()
        growth = np.square(block.precision * fitted.std / fitted.scale).sum()
        typical: Floats = self.rounding + at_mean + (1 + t2) * (self.rounding_growth + growth)
        return _ROUNDING_ALLOWANCE * typical
