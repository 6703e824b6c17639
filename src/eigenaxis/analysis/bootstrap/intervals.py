"""`bootstrap`, and its studentised intervals (Efron and Tibshirani, 1993, chapter 12).

A resample's distance from the estimate is divided by that resample's own standard error, which
comes from the jackknife values of the groups that it drew. The forms of interval were chosen by
their coverage on skewed data, where plain percentiles cover too rarely: see docs/bootstrap.md.
"""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenaxis.analysis.bootstrap.drawing import draw
from eigenaxis.analysis.bootstrap.groups import Dealing
from eigenaxis.analysis.bootstrap.resamples import Resamples
from eigenaxis.analysis.fitted_rows import FittedRows
from eigenaxis.analysis.loadings import loadings_of, ratio, require_model
from eigenaxis.display import Displayed, ResultTable, TableColumn, matrix_columns
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import FLOAT32, Floats
from eigenaxis.model import Model
from eigenaxis.names import component_names
from eigenaxis.threads import Workers
from eigenaxis.wording import Note, say

# Of two equal eigenvalues, about one sample in a hundred shows a gap of this many standard errors.
_MIN_GAP = 3
# A resample that lacks a sparse column's few entries would have a standard error of 0.
_MIN_RELATIVE_ERROR = 0.2
_FEW_ROWS = 30


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Displayed):
    """Confidence intervals from `bootstrap`. The last axis of each array is low and high.

    Attributes:
        variances: (k, 2), for the eigenvalues.
        loadings: (d, k, 2), for each component times the root of its eigenvalue, with the model's
            signs. If the model is standardised, these are the columns' correlations with it.
        separated: (k,): whether each eigenvalue stands clear of its neighbours. Where it does not,
            the intervals may cover less often than `level`.
        level: The share of samples in which an interval should hold the true value.
        n_resamples: How many were drawn.
        notes: What limits the intervals' meaning.
        model: The model that they are for.
    """

    variances: Floats
    loadings: Floats
    separated: NDArray[np.bool_]
    level: float
    n_resamples: int
    notes: tuple[Note, ...]
    model: Model

    _max_rows = 40

    def tables(self, lang: str = "en", max_components: int | None = 4) -> list[ResultTable]:
        """The eigenvalues, and the loadings of the leading components."""
        model, names = self.model, component_names(self.model.n_components)
        headings = [say(f"bootstrap.{name}", lang) for name in ("estimate", "low", "high")]
        values = np.column_stack([model.variances, self.variances])
        eigenvalues = [TableColumn(say("display.component", lang), names, "text")]
        eigenvalues += matrix_columns(headings, values, "number")
        loadings = [TableColumn(say("display.column", lang), model.column_names, "text")]
        values = np.dstack([loadings_of(model), self.loadings])
        for at, name in enumerate(names[:max_components]):
            kind: Any = "decimal" if model.preprocessing.has_unit_variances else "number"
            loadings += matrix_columns(headings, values[:, at], kind, name)
        facts = {"percent": 100 * self.level, "count": self.n_resamples}
        notes = [note.text(lang) for note in self.notes]
        return [
            ResultTable(say("bootstrap.eigenvalues", lang, **facts), eigenvalues, notes),
            ResultTable(say("bootstrap.loadings", lang, **facts), loadings),
        ]


def bootstrap(
    model: Model,
    data: Any,
    n_resamples: int = 1000,
    level: float = 0.95,
    seed: int | None = 0,
    *,
    weights: Any = None,
) -> Intervals:
    """Find confidence intervals for a model's eigenvalues and loadings, by resampling its rows.

    Each resample is centred and scaled anew, and its components are matched to the model's, so
    that changes of order and sign do not widen the intervals. The rows must be independent.

    Args:
        model: From `fit`. The time grows with its number of components.
        data: The rows that it was fitted to, of any kind that can be read more than once.
        n_resamples: At least 2 / (1 − level).
        level: The share of samples in which an interval should hold the true value.
        seed: For the draws. None gives other draws each time.
        weights: As given to `fit`. Whole frequency weights count rows; others stay with theirs.

    Returns:
        `Intervals`, with `variances` of shape (k, 2) and `loadings` of shape (d, k, 2).

    Raises:
        EigenaxisError: If these are not the fitted rows, there are under 10, or the fit filled in
            missing cells.

    >>> import eigenaxis as ea
    >>> rows = np.random.default_rng(0).standard_normal((500, 3)) * [3, 2, 1]
    >>> low, high = ea.bootstrap(ea.fit(rows, 2), rows).variances[0]
    >>> bool(low < 9 < high)
    True
    """
    require_model(model, "bootstrap")
    if not (isinstance(level, Real) and 0 < level < 1):
        raise EigenaxisError("bootstrap.bad_level", value=repr(level))
    least = math.ceil(round(2 / (1 - level), 6))
    if not isinstance(n_resamples, Integral) or n_resamples < least:
        raise EigenaxisError("bootstrap.bad_count", value=repr(n_resamples), least=least)
    if not (seed is None or (isinstance(seed, Integral) and seed >= 0)):
        raise EigenaxisError("bootstrap.bad_seed", value=repr(seed))
    return intervals_of(FittedRows.open(model, data, weights), n_resamples, level, seed)


def intervals_of(
    rows: FittedRows, n_resamples: int = 1000, level: float = 0.95, seed: int | None = 0
) -> Intervals:
    """As `bootstrap`, for rows that are open and arguments that are checked."""
    model = rows.model
    if model.filled_share:
        raise EigenaxisError("bootstrap.filled_cells", share=model.filled_share)
    rows.require_match()
    resamples, dealing = draw(rows, n_resamples, seed)
    method, count = _Method.of(resamples, n_resamples, level), resamples.n_components
    # Components without variance keep these zeros.
    factors, margins = np.zeros((model.n_components, 2)), np.zeros(model.components.shape)
    separated = np.zeros(model.n_components, bool)
    with Workers():
        eigenvalues, inflation = resamples.eigenvalues.T, resamples.inflation(n_resamples)
        factors[:count] = method.eigenvalue_factors(eigenvalues[:count], inflation)
        separated[:count] = method.separated(eigenvalues)[:count]
        for j in range(count):
            for columns, values in resamples.loadings(j):
                margins[j, columns] = method.margins(values)
    # The resamples have the divisor n, whatever the model has.
    margins[:count] *= np.sqrt(model.variances[:count, None] / eigenvalues[:count, :1])
    variances = model.variances[:, None] * factors
    loadings = loadings_of(model)[:, :, None] + margins.T[:, :, None] * [-1, 1]
    if model.standardized:
        longest = (model.std / model.scale)[:, None, None]
        variances = variances.clip(0, model.total_variance)
        loadings = loadings.clip(-longest, longest)
    notes = _notes(model, separated[:count], dealing)
    return Intervals(variances, loadings, separated, level, n_resamples, notes, model)


@dataclass(frozen=True)
class _Method:
    """Its methods take statistics as rows: the estimate, the jackknife values, the resamples."""

    counts: Floats
    """(groups, resamples)."""
    level: float

    @classmethod
    def of(cls, resamples: Resamples, n_resamples: int, level: float) -> "_Method":
        has_rows = resamples.counts[0, :-1] > 0
        return cls(resamples.counts[-n_resamples:, :-1].T[has_rows].astype(FLOAT32), level)

    def margins(self, values: Floats) -> Floats:
        """Half the width of the symmetric studentised interval."""
        errors, parts = self._influence(values)
        deviations = values[:, -self.counts.shape[1] :] - values[:, :1]
        distances = ratio(deviations, errors[:, None]).astype(FLOAT32)
        distances /= self._relative_errors(parts)
        rank = min(math.ceil(self.level * (distances.shape[1] + 1)), distances.shape[1]) - 1
        np.abs(distances, out=distances).partition(rank)
        return np.asarray(errors * distances[:, rank])

    def eigenvalue_factors(self, values: Floats, inflation: Floats) -> Floats:
        """Low and high, over the estimate: the span of the studentised and percentile intervals."""
        values = values / values[:, :1]
        resampled, tails = values[:, -self.counts.shape[1] :], (1 + self.level * np.r_[-1, 1]) / 2
        errors = self._relative_errors(self._influence(values)[1])
        distances = np.quantile((resampled - 1) / errors, tails, 1, method="weibull")
        # Taken on the scale of the root, which lengthens the upper side. There lie most misses,
        # since a sample that lacks the rare large rows has both a small estimate and a small error.
        studentised = np.square(np.maximum(1 - distances / 2, 0))
        # The resamples are inflated twice over: as the estimate is, and again from that.
        percentiles = np.quantile(resampled, tails, 1, method="weibull") / (1 + inflation) ** 2
        ends = [*studentised, *percentiles, values[:, 0]]
        return np.column_stack([np.min(ends, axis=0), np.max(ends, axis=0)])

    def separated(self, eigenvalues: Floats) -> NDArray[np.bool_]:
        """Whether each is far from both its neighbours, beside the error of their ratio."""
        gaps = -np.diff(np.log(eigenvalues), axis=0)
        is_wide = np.r_[True, gaps[:, 0] > _MIN_GAP * self._influence(gaps)[0], True]
        return np.asarray(is_wide[:-1] & is_wide[1:])

    def _influence(self, values: Floats) -> tuple[Floats, Floats]:
        """The jackknife's standard errors, and each group's part in them, of length 1."""
        parts = values[:, 1 : 1 + len(self.counts)]
        parts = parts - parts.mean(axis=1, keepdims=True)
        errors = np.linalg.norm(parts, axis=1)
        return errors, ratio(parts, errors[:, None]).astype(FLOAT32)

    def _relative_errors(self, parts: Floats) -> Floats:
        """Each resample's standard error over the data's own."""
        variances = np.square(parts) @ self.counts
        variances -= np.square((parts / np.float32(math.sqrt(len(self.counts)))) @ self.counts)
        return np.asarray(
            np.sqrt(np.maximum(variances, _MIN_RELATIVE_ERROR**2, out=variances), out=variances)
        )


def _notes(model: Model, separated: NDArray[np.bool_], dealing: Dealing) -> tuple[Note, ...]:
    notes = []
    if mixed := [f"PC{at + 1}" for at in np.flatnonzero(~separated)]:
        notes.append(Note("bootstrap.not_separated", {"axes": mixed}))
    if dealing.n_rows < _FEW_ROWS:
        notes.append(Note("bootstrap.few_rows", {"count": int(dealing.n_rows)}))
    if dealing.has_fractions:
        notes.append(Note("bootstrap.weights_stay"))
    if model.preprocessing.top_columns is not None:
        notes.append(Note("bootstrap.same_columns"))
    if model.outliers_left_out:
        notes.append(Note("bootstrap.without_outliers"))
    return tuple(notes)
