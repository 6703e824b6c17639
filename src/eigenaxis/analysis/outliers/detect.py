"""Outliers, by Hotelling's T² within the components' subspace and by SPE outside it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Number, Real
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from eigenaxis.analysis.fitted_rows import FittedRows, scorer_for_outliers
from eigenaxis.analysis.outliers.contributions import MAX_BLAMED, Contributions
from eigenaxis.analysis.outliers.control_limits import (
    Distributions,
    distributions_of,
    has_no_residual,
)
from eigenaxis.analysis.outliers.fitted_sample import sample_fitted
from eigenaxis.analysis.outliers.result import Measured, Outliers, Rule
from eigenaxis.analysis.outliers.t2_and_spe import T2AndSpe
from eigenaxis.analysis.outliers.tails import Tails
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.model import Model
from eigenaxis.options import Missing
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.passes import RowFunction

_MIN_ALPHA = 1e-30
# Squaring the rows and summing them costs as much as this many more components.
_SWEEP_PRODUCTS = 32
# A monitor judges a few rows at a time with the same arguments, and the limits take longer.
_latest: WeakKeyDictionary[Model, tuple[Rule, Missing | None, "_Detector"]] = WeakKeyDictionary()


def outliers(
    model: Model,
    rows: Any,
    alpha: float = 0.01,
    training: bool = False,
    *,
    missing: Missing | None = None,
    contributions: bool = False,
    weights: Any = None,
) -> Outliers:
    """Judge each row against limits that come from the fitted data alone.

    Args:
        model: From `fit`, `calibrate` or `load`.
        rows: Any kind of data, or one flat row.
        alpha: The share of ordinary rows to exceed each limit, and to be flagged.
        training: Whether these are the rows that were fitted, which lie closer than new ones.
            Given all of them, the limits follow their tails where those are not a Gaussian's.
        missing: As in `Model.transform`. A row that is dropped keeps its place, with NaN.
            Cells are imputed in place of "mean", since a mean there could make the row look odd.
        contributions: Compute `.contributions` in this pass, not in another when first asked
            for. Rows that can be read only once need it.
        weights: With `training`, those that were given to `fit`.

    Returns:
        An `Outliers`, with `t2`, `spe` and `flagged` of shape (n,), the limits, and `blame`.

    Raises:
        EigenaxisError: If the model `needs_calibration`, or was fitted to fewer than three more
            rows than it has components; or if the rows cannot be scored.

    >>> import eigenaxis as ea
    >>> model = ea.fit([[x, 2 * x + x % 3] for x in range(30)], n_components=1)
    >>> outliers(model, [[10, 21], [10, 35]]).flagged.tolist()
    [False, True]
    """
    rule = rule_for(model, rows, alpha, training, weights, missing)
    return outliers_by(rule, model, rows, missing, contributions)


def outliers_by(
    rule: Rule, model: Model, rows: Any, missing: Missing | None = None, contributions: bool = False
) -> Outliers:
    """As `outliers`, by a rule that has been worked out already."""
    detector = _detector(model, rule, missing)
    measure = partial(_measure, model, rows, missing)
    # Reading a file costs far more than blaming does, so it is not left for another pass.
    blames = not hasattr(rows, "shape")
    first = (
        replace(detector, with_blame=blames, with_contributions=contributions)
        if blames or contributions
        else detector
    )
    again = partial(_again, detector, None if isinstance(rows, Iterator) else measure)
    return Outliers(rule, measure(first), again)


def outlier_batches(
    model: Model,
    rows: Any,
    alpha: float = 0.01,
    training: bool = False,
    *,
    missing: Missing | None = None,
    contributions: bool = False,
    weights: Any = None,
) -> Iterator[Outliers]:
    """As `outliers`, a batch at a time and in order, for more rows than memory holds.

    Each batch is an `Outliers`, which has `.contributions` only with ``contributions=True``.

    >>> import eigenaxis as ea
    >>> rows = np.array([[x, 2 * x + x % 3] for x in range(30)])
    >>> [len(batch) for batch in outlier_batches(ea.fit(rows, 1), [rows[:20], rows[20:]])]
    [20, 10]
    """
    rule = rule_for(model, rows, alpha, training, weights, missing)
    return outlier_batches_by(rule, model, rows, missing, contributions)


def outlier_batches_by(
    rule: Rule, model: Model, rows: Any, missing: Missing | None = None, contributions: bool = False
) -> Iterator[Outliers]:
    """As `outlier_batches`, by a rule that has been worked out already."""
    detector = replace(
        _detector(model, rule, missing), with_blame=True, with_contributions=contributions
    )
    results = scorer_for_outliers(model, missing).open(rows).map_batches(detector.function)
    return (
        Outliers(rule, detector.unpack(result), partial(_again, detector, None))
        for result in results
    )


@dataclass(frozen=True)
class _Detector:
    """Gives each row its T² and SPE, then if asked its culprits, then its contributions."""

    blame: Contributions
    spe_unit: float
    """A power of two that keeps SPE in range in a float32 result."""
    with_blame: bool = False
    with_contributions: bool = False

    @cached_property
    def function(self) -> RowFunction:
        n_kept, n_columns = self.blame.statistics.scorer.components.shape
        width = 2 + self.with_blame * MAX_BLAMED + self.with_contributions * n_columns
        # No label column is called this, so none is renamed to make way.
        names = [f"\N{SECTION SIGN}eigenaxis{at}" for at in range(width)]
        return RowFunction(self, width, names, products=_SWEEP_PRODUCTS + n_kept)

    def __call__(self, block: Block) -> Floats:
        t2, spe = self.blame.statistics(block)
        parts = [np.empty((len(t2), 2), order="F")]
        parts[0][:, 0] = t2
        np.multiply(spe, 1 / self.spe_unit, out=parts[0][:, 1], dtype=FLOAT64)
        if self.with_blame:
            parts.append(self._culprits(block, t2, spe))
        if self.with_contributions:
            parts.append(_in_pieces(self.blame.contributions, block, t2, spe))
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def _culprits(self, block: Block, t2: Floats, spe: Floats) -> Floats:
        named = np.full((len(t2), MAX_BLAMED), -1.0)
        # A little wide, since the flags are set after the statistics may have been rounded.
        near = 1 - 1e-6
        if (
            beyond := (t2 > near * self.blame.t2_limit) | (spe > near * self.blame.spe_limit)
        ).any():
            rows = block.where(beyond)
            named[beyond] = _in_pieces(self.blame.culprits, rows, t2[beyond], spe[beyond])
        return named

    def unpack(self, result: Any) -> Measured:
        measured = Measured.of(
            result, self.function.names or (), self.with_blame, self.with_contributions
        )
        spe = np.multiply(measured.spe, self.spe_unit, dtype=FLOAT64)
        return measured._replace(t2=measured.t2.astype(FLOAT64), spe=spe)


def _in_pieces(compute: Any, block: Block, t2: Floats, spe: Floats) -> Floats:
    results, start = [], 0
    for piece in block.dense_pieces():
        rows = slice(start, start := start + len(piece.rows))
        results.append(compute(piece, t2[rows], spe[rows]))
    return np.vstack(results)


def rule_for(
    model: Model,
    rows: Any,
    alpha: float,
    training: bool,
    weights: Any = None,
    missing: Missing | None = None,
) -> Rule:
    """The limits for these rows. New rows are not read; fitted ones cost a pass."""
    if not isinstance(model, Model):
        raise EigenaxisError("outliers.not_a_model", kind=type(model).__name__)
    if not (isinstance(alpha, Real) and _MIN_ALPHA <= alpha < 1):
        raise EigenaxisError("outliers.bad_alpha", minimum=_MIN_ALPHA, value=repr(alpha))
    if weights is not None and not training:
        raise EigenaxisError("outliers.weights_of_new_rows")
    plain = distributions_of(model, training)
    distributions = _from_fitted_rows(model, rows, weights, missing) if training else plain
    rule = Rule(
        distributions, float(alpha), bool(training), model.column_names, distributions != plain
    )
    latest = _latest.get(model)
    return latest[0] if latest is not None and latest[0] == rule else rule


def _from_fitted_rows(
    model: Model, rows: Any, weights: Any, missing: Missing | None
) -> Distributions:
    """From one more pass. Only all the fitted rows have a say: a part could be any outliers."""
    distributions = distributions_of(model, training=True)
    is_flat_list = isinstance(rows, list | tuple) and (not rows or isinstance(rows[0], Number))
    is_one_row = len(getattr(rows, "shape", (0, 0))) < 2 and model.n_columns > 1
    if isinstance(rows, Iterator) or is_flat_list or is_one_row:
        return distributions
    fitted = FittedRows.open(model, rows, weights, missing, many_passes=False)
    sample = sample_fitted(model, fitted.judged)
    if sample is None or sample.totals.mismatch(model):
        return distributions
    return Tails.of(model, sample, distributions).revised()


def _detector(model: Model, rule: Rule, missing: Missing | None) -> _Detector:
    latest = _latest.get(model)
    if latest is None or latest[0] is not rule or latest[1] != missing:
        blame = Contributions(
            T2AndSpe.of(model, has_no_residual(model), missing), *rule.flag_limits
        )
        detector = _Detector(blame, spe_unit=2.0 ** math.frexp(model.total_variance)[1])
        _latest[model] = latest = rule, missing, detector
    return latest[2]


def _measure(model: Model, rows: Any, missing: Missing | None, detector: _Detector) -> Measured:
    return detector.unpack(scorer_for_outliers(model, missing).map(rows, detector.function))


def _again(
    detector: _Detector, measure: Callable[[_Detector], Measured] | None, with_contributions: bool
) -> Measured:
    """Read the rows once more, for the contributions or else for the blame."""
    if measure is None:
        raise EigenaxisError("outliers.rows_gone")
    return measure(
        replace(detector, with_blame=not with_contributions, with_contributions=with_contributions)
    )
