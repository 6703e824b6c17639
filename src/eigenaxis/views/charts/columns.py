"""Which columns a chart shows when there are too many for all."""

import re
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.views.charts.text import distinct
from eigenaxis.wording import say

_MIN_SPECTRUM_COLUMNS = 30
# A questionnaire's components look smooth too, where each scale's items stand together.
_MIN_SMOOTH_NAMED_COLUMNS = 100
_LEADING_NUMBER = re.compile(r"\s*(\d+(?:\.\d+)?)")
_MAX_ROUGHNESS = 0.2
_spectra: WeakKeyDictionary[Model, bool] = WeakKeyDictionary()


def is_spectrum(model: Model) -> bool:
    """Whether the columns run along something, as wavelengths do, by names or smoothness."""
    if model not in _spectra:
        _spectra[model] = _looks_like_spectrum(model)
    return _spectra[model]


def _looks_like_spectrum(model: Model) -> bool:
    if model.n_columns < _MIN_SPECTRUM_COLUMNS:
        return False
    numbers = [float(found[1]) for found in map(_LEADING_NUMBER.match, model.column_names) if found]
    steps = np.diff(numbers)
    # Names that count from 0 or 1 are only positions.
    is_named = len(numbers) > 0.9 * model.n_columns and min(numbers) > 1
    if is_named and ((steps > 0).all() or (steps < 0).all()):
        return True
    if model.columns and model.n_columns < _MIN_SMOOTH_NAMED_COLUMNS:
        return False
    roughness = np.square(np.diff(model.components[:3])).sum(axis=1)
    return bool(roughness.max() < _MAX_ROUGHNESS)


def leading(model: Model, sizes: Floats, count: int, always: Sequence[int] = ()) -> Floats:
    """Positions of up to `count` varying columns, largest first.

    Neighbours in a spectrum are all but alike, so there each band gives its largest. The
    positions in `always` are chosen first.
    """
    varying = np.flatnonzero(model.std)
    if len(varying) > count and is_spectrum(model):
        varying = np.array([band[sizes[band].argmax()] for band in np.array_split(varying, count)])
    varying = np.union1d(varying, np.array(always, int))
    ranked = varying[np.argsort(-sizes[varying].round(12), kind="stable")]
    claims = np.argsort(~np.isin(ranked, always), kind="stable")
    chosen: Floats = ranked[np.sort(claims[:count])]
    return chosen


def display_names(model: Model, positions: Sequence[int] | Floats) -> list[str]:
    """These columns' names, cleaned for drawing."""
    names = model.column_names
    return distinct([names[at] for at in positions])


def leading_notes(model: Model, count: int, lang: str) -> list[str]:
    """A sentence if only `count` of the columns are shown."""
    if count >= np.count_nonzero(model.std):
        return []
    code = "charts.band_columns" if is_spectrum(model) else "charts.leading_columns"
    return [say(code, lang, count=count, total=model.n_columns)]
