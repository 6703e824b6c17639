"""The rounding in row totals and logarithms: how much it costs a fit, and how to avoid most."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from eigenaxis.floats import EPS64, Floats
from eigenaxis.model import Model
from eigenaxis.storage import Centre

_FAR_DEVIATIONS = 1000


def error_from_steps(model: Model) -> float:
    """A bound on the eigenvalues' relative error from rounding each logarithm or quotient."""
    rounding = EPS64 * (np.abs(model.mean) + model.std) * (model.std > 0) / model.scale
    real = model.variances > 0
    errors = np.abs(model.components[real]) @ rounding / model.variances[real] ** 0.5
    return float(4 * errors.max())


def with_exact_logarithms(
    rough: Model, refit: Callable[[Floats], Model]
) -> tuple[Model, float] | None:
    """A refit and its `error_from_steps`, if in some columns the logarithms lie far from 0.

    There they differ only in their last digits. `refit` takes them about the given values.
    """
    is_far = (rough.std > 0) & (np.abs(rough.mean) > _FAR_DEVIATIONS * rough.std)
    if not is_far.any():
        return None
    log, undo = (np.log1p, np.expm1) if rough.log1p else (np.log, np.exp)
    model = refit(origin := np.where(is_far, undo(rough.mean), 0.0))
    fitted, taken_off = model.preprocessing, log(origin, where=is_far, out=np.zeros(len(origin)))
    centre = Centre(
        taken_off + fitted.centre.origin * ~is_far,
        np.where(is_far, model.mean, fitted.centre.offset),
    )
    resolution = fitted.resolution + EPS64 * np.abs(taken_off)
    fitted = replace(fitted, centre=centre, resolution=resolution)
    info = model.info._replace(passes=model.info.passes + rough.info.passes)
    return replace(model, preprocessing=fitted, info=info), error_from_steps(model)
