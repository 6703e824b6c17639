"""The distributions of a model's T² and SPE, from its eigenvalues or its calibration.

T² of a fitted row is a multiple of a Beta variable, and of a new row of an F variable (Tracy,
Young and Mason, 1992). SPE is a weighted sum of χ² variables, approximated by its first three
moments (Pearson, 1959). Where rows are few, `leave_one_out` corrects these textbook formulas.
"""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from eigenaxis.analysis.outliers.distributions import Beta, ChiSquare, CubeRoot, Distribution, Zero
from eigenaxis.analysis.outliers.leave_one_out import draw
from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import Floats
from eigenaxis.model import Model, require_centred

SPARE_ROWS = 3
"""Limits need this many more rows than components."""
# With this many rows for each eigenvalue, there is nothing to correct.
_AMPLE_ROWS_PER_EIGENVALUE = 2000
# A textbook formula stands while its limit at 1% has a rate in this range.
_HELD_RATES = (0.007, 0.012)
# The T² formula is the one that users check against, so on tall data it is given more room.
_HELD_TALL_T2_RATES = (0.004, 0.014)
_CHANCE_MARGIN = 1.0
_MAX_FILLED_INFLATION = 4.0


class Distributions(NamedTuple):
    """Of one model's statistics."""

    t2: Distribution
    spe: Distribution


_known: WeakKeyDictionary[Model, tuple[Distributions, Distributions]] = WeakKeyDictionary()


def needs_calibration(model: Model) -> bool:
    """Whether `outliers` will refuse this model until it has been through `calibrate`.

    That is so only of a model that 0.1 saved with its leading variances alone, and of an
    approximate `IncrementalPCA`.

    >>> import eigenaxis as ea
    >>> needs_calibration(ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]], n_components=1))
    False
    """
    return model.calibration is None and model.estimated_spectrum is None


def distributions_of(model: Model, training: bool) -> Distributions:
    """For the rows that were fitted, or for new ones."""
    if model not in _known:
        n_rows, n_kept = rows_and_components(model)
        if needs_calibration(model):
            raise EigenaxisError("outliers.needs_calibration")
        _known[model] = _distributions(model, n_rows, n_kept)
    return _known[model][bool(training)]


def rows_and_components(model: Model) -> tuple[float, int]:
    """n, and the number of kept components that have variance; an error if n is too small."""
    require_centred(model, "outliers")
    n_rows, n_kept = model.n_rows, int(np.count_nonzero(model.variances))
    if n_rows is None:
        raise EigenaxisError("outliers.unknown_row_count")
    if n_rows < n_kept + SPARE_ROWS:
        most = int(n_rows) - SPARE_ROWS
        remedy = Phrase("outliers.keep_fewer" if most > 0 else "outliers.fit_more", count=most)
        facts = {"count": n_kept, "needed": n_kept + SPARE_ROWS, "n_rows": n_rows}
        raise EigenaxisError("outliers.too_many_components", remedy=remedy, **facts)
    if model.spectrum is not None and len(model.spectrum) > n_rows - 1 + 1e-9:
        raise EigenaxisError("outliers.rank_above_rows", rank=len(model.spectrum), n_rows=n_rows)
    return n_rows, n_kept


def has_no_residual(model: Model) -> bool:
    """Whether the kept components span the fitted rows."""
    if model.calibration is not None:
        return model.calibration["spe"] is None
    spectrum = model.estimated_spectrum
    return spectrum is not None and len(spectrum) <= model.n_components


def _distributions(model: Model, n: float, k: int) -> tuple[Distributions, Distributions]:
    """For new rows, and for fitted ones."""
    new_t2 = ChiSquare(k, n - k, (n * n - 1) / n)
    fitted_t2 = Beta(k / 2, (n - k - 1) / 2, (n - 1) ** 2 / n)
    if model.calibration is not None:
        shapes = model.calibration.items()
        distributions: dict[str, Distribution] = {
            name: CubeRoot(n, *shape) if shape else Zero() for name, shape in shapes
        }
        return Distributions(distributions["t2"], distributions["spe"]), Distributions(
            fitted_t2, distributions["fitted_spe"]
        )
    if (spectrum := model.estimated_spectrum) is None or has_no_residual(model):
        return Distributions(new_t2, Zero()), Distributions(fitted_t2, Zero())
    # Means in missing cells have added to the discarded variance, and not taken from it.
    inflation = 1.0 if model.missing == "mean" else filled_inflation(model)
    discarded = spectrum[k:] * ((n - model.ddof) / (n - 1)) * inflation
    new_spe = fitted_spe = _textbook_spe(discarded)
    if n < _AMPLE_ROWS_PER_EIGENVALUE * len(spectrum):
        draws, total = draw(spectrum, k, n), discarded.sum()
        scaling, freedom = _scaling_inflation(model, n), new_spe.a * (n - 1 - k)
        studentised = replace(new_spe, b=freedom, shift=new_spe.shift / freedom)
        rates = _HELD_TALL_T2_RATES if len(spectrum) < n - 1 else _HELD_RATES
        new_t2 = _textbook_if_it_holds(new_t2, _corrected_t2(model, new_t2, draws.new_t2, n), rates)
        new_spe = _textbook_if_it_holds(
            new_spe, studentised.matched(draws.new_spe * total * scaling)
        )
        fitted_spe = _textbook_if_it_holds(fitted_spe, fitted_spe.matched(draws.fitted_spe * total))
    return Distributions(new_t2, new_spe), Distributions(fitted_t2, fitted_spe)


def _corrected_t2(model: Model, textbook: ChiSquare, draws: Floats, n_rows: float) -> ChiSquare:
    """Components that were picked partly by chance show less variance in new rows than they did."""
    # Even a component picked wholly by chance has the variance of the average direction.
    average = model.total_variance / np.count_nonzero(model.std)
    least = float(np.mean(np.minimum(average / model.variances, 1.0)))
    floor, corrected = (
        ChiSquare(textbook.a, None, least * (1 + 3 / n_rows)),
        textbook.matched(draws),
    )
    # The correction is itself a noisy estimate. This margin for that was set by simulation.
    chance = max(1 - corrected.limit(0.01) / textbook.limit(0.01), 0.0)
    margin = 1 + chance * _CHANCE_MARGIN / n_rows**0.5
    corrected = replace(corrected, scale=corrected.scale * margin)
    return max(corrected, floor, key=lambda distribution: distribution.limit(0.01))


def _textbook_spe(discarded: Floats) -> ChiSquare:
    """θ₁ + (θ₃/θ₂)(χ²(ν) − ν), which has the first three moments of Σ λⱼ χ²(1)."""
    first, second, third = (float(np.sum((discarded / discarded[0]) ** i)) for i in (1, 2, 3))
    freedom, scale = second**3 / third**2, third / second
    return ChiSquare(freedom, None, scale * discarded[0], max(first / scale - freedom, 0.0))


def _textbook_if_it_holds(
    textbook: ChiSquare, corrected: ChiSquare, rates: tuple[float, float] = _HELD_RATES
) -> ChiSquare:
    rate = corrected.p_values(np.array(textbook.limit(0.01)))
    return textbook if rates[0] <= rate <= rates[1] else corrected


def _scaling_inflation(model: Model, n_rows: float) -> float:
    """A new row had no part in the standard deviations that divide it, so it comes out larger.

    That shows in a column's residual as far as the residual is what the column consists of. The
    mean grows by 2/n there, and the third 1/n stands for the wider spread.
    """
    if not model.standardized:
        return 1.0
    whole = np.square(model.std / model.scale)[model.std > 0]
    left = whole - (model.variances @ np.square(model.components))[model.std > 0]
    left = np.maximum(left, 1e-12 * whole)
    return float(1 + 3 * (left @ (left / whole)) / left.sum() / (n_rows - 2))


def filled_inflation(model: Model) -> float:
    """How much larger a complete row's SPE is than a fitted one's, as imputed cells have none."""
    varying = int(np.count_nonzero(model.std))
    free = max(varying - model.n_components, 1)
    return float(free / max(free - varying * model.filled_share, free / _MAX_FILLED_INFLATION))
