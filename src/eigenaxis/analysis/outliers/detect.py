"""Which rows are odd, and why: Hotelling's T² within the axes, and SPE off them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from eigenaxis.analysis.outliers.contributions import MOST_BLAMED, Blame
from eigenaxis.analysis.outliers.control_limits import has_no_residual, laws_of
from eigenaxis.analysis.outliers.result import Measured, Outliers, Rule
from eigenaxis.analysis.outliers.t2_and_spe import Oddness
from eigenaxis.analysis.outliers.training import training_laws
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.model import Model, scorer_of
from eigenaxis.options import Missing
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.passes import RowFunction

_LEAST_ALPHA = 1e-30
# Squaring the rows and summing them costs as much as this many more axes.
_SWEEP_PRODUCTS = 32
# A monitor judges a few rows at a time with the same arguments, and the limits take longer.
_latest: WeakKeyDictionary[Model, tuple[Rule, Missing | None, "_Judge"]] = WeakKeyDictionary()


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
        contributions: Compute `.contributions` in this pass, not in another when first asked
            for. Rows that can be read only once need it.
        weights: With `training`, those that were given to `fit`.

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
    """As `outliers`, by a rule that is settled already."""
    judge = _judge(model, rule, missing)
    measure = partial(_measure, model, rows, missing)
    # Reading a file costs far more than blaming does, so it is not left for another pass.
    names = not hasattr(rows, "shape")
    measured = measure(
        replace(judge, names=names, shares=contributions) if names or contributions else judge
    )
    return Outliers(
        rule, measured, partial(_again, judge, None if isinstance(rows, Iterator) else measure)
    )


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

    A batch has `.contributions` only with ``contributions=True``.
    """
    rule = rule_for(model, rows, alpha, training, weights, missing)
    return outlier_batches_by(rule, model, rows, missing, contributions)


def outlier_batches_by(
    rule: Rule, model: Model, rows: Any, missing: Missing | None = None, contributions: bool = False
) -> Iterator[Outliers]:
    """As `outlier_batches`, by a rule that is settled already."""
    judge = replace(_judge(model, rule, missing), names=True, shares=contributions)
    results = scorer_of(model, missing).open(rows).map_batches(judge.function)
    return (
        Outliers(rule, judge.unpack(result), partial(_again, judge, None)) for result in results
    )


@dataclass(frozen=True)
class _Judge:
    """Gives each row its T² and SPE, then if asked its culprits, then its contributions."""

    blame: Blame
    spe_unit: float
    """A power of two that keeps SPE in range in a float32 result."""
    names: bool = False
    shares: bool = False

    @cached_property
    def function(self) -> RowFunction:
        n_axes, n_columns = self.blame.oddness.scorer.components.shape
        width = 2 + self.names * MOST_BLAMED + self.shares * n_columns
        # No label column is called this, so none is renamed to make way.
        names = [f"\N{SECTION SIGN}eigenaxis{at}" for at in range(width)]
        return RowFunction(self, width, names, products=_SWEEP_PRODUCTS + n_axes)

    def __call__(self, block: Block) -> Floats:
        t2, spe = self.blame.oddness(block)
        parts = [np.empty((len(t2), 2), order="F")]
        parts[0][:, 0] = t2
        np.multiply(spe, 1 / self.spe_unit, out=parts[0][:, 1], dtype=FLOAT64)
        if self.names:
            parts.append(self._culprits(block, t2, spe))
        if self.shares:
            parts.append(_in_pieces(self.blame.contributions, block, t2, spe))
        return np.hstack(parts) if len(parts) > 1 else parts[0]

    def _culprits(self, block: Block, t2: Floats, spe: Floats) -> Floats:
        named = np.full((len(t2), MOST_BLAMED), -1.0)
        # A little wide, since the flags are set after the statistics may have been rounded.
        near = 1 - 1e-6
        odd = np.flatnonzero(
            (t2 > near * self.blame.t2_limit) | (spe > near * self.blame.spe_limit)
        )
        if len(odd):
            named[odd] = _in_pieces(self.blame.culprits, block.take(odd), t2[odd], spe[odd])
        return named

    def unpack(self, result: Any) -> Measured:
        measured = Measured.of(result, self.function.names or (), self.names, self.shares)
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
    """New rows are not looked at. Fitted ones cost a pass."""
    if not isinstance(model, Model):
        raise EigenaxisError(
            f"The first argument must be a fitted model, but is a {type(model).__name__}. "
            "Call outliers(fit(data, n_components), data, training=True)."
        )
    if not (isinstance(alpha, Real) and _LEAST_ALPHA <= alpha < 1):
        raise EigenaxisError(
            f"alpha is the share of ordinary rows to flag, such as 0.01 for 1%. It must be at "
            f"least {_LEAST_ALPHA:g} and below 1, but is {alpha!r}."
        )
    if weights is not None and not training:
        raise EigenaxisError("weights are those of the fitted rows, and need training=True.")
    plain = laws_of(model, training)
    laws = training_laws(model, rows, weights, missing) if training else plain
    rule = Rule(laws, float(alpha), bool(training), model.column_names, laws != plain)
    latest = _latest.get(model)
    return latest[0] if latest is not None and latest[0] == rule else rule


def _judge(model: Model, rule: Rule, missing: Missing | None) -> _Judge:
    latest = _latest.get(model)
    if latest is None or latest[0] is not rule or latest[1] != missing:
        blame = Blame(Oddness.of(model, has_no_residual(model), missing), *rule.flag_limits)
        judge = _Judge(blame, spe_unit=2.0 ** math.frexp(model.total_variance)[1])
        _latest[model] = latest = rule, missing, judge
    return latest[2]


def _measure(model: Model, rows: Any, missing: Missing | None, judge: _Judge) -> Measured:
    return judge.unpack(scorer_of(model, missing).map(rows, judge.function))


def _again(judge: _Judge, measure: Callable[[_Judge], Measured] | None, shares: bool) -> Measured:
    if measure is None:
        raise EigenaxisError(
            "These rows are no longer at hand. Pass contributions=True to have the "
            "contributions computed while the rows are read."
        )
    return measure(replace(judge, names=not shares, shares=shares))
