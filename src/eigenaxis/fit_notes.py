"""What a reader of any fit must be told: columns set aside or dominant, ties, and a low rank."""

from collections.abc import Iterator

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.names import names_at
from eigenaxis.options import FitOptions, Target
from eigenaxis.solvers.spectrum import Spectrum
from eigenaxis.stats.moments import dropped_rows_notes
from eigenaxis.stats.scaling import Scaling
from eigenaxis.wording import Note

_DOMINANT_SHARE = 0.9
_MAX_DOMINANT = 10
# In variance, so five times the standard deviation.
_DOMINANT_RATIO = 25.0


def notes_on_fit(
    spectrum: Spectrum,
    scaling: Scaling,
    target: Target,
    options: FitOptions,
    names: tuple[str, ...] | None,
) -> Iterator[Note]:
    """Those on the rows, then on the columns, then on the components."""
    yield from dropped_rows_notes(scaling.scatter)
    std, weights = scaling.std, options.column_weights
    if len(scaling.varying) < len(std):
        is_constant = (std == 0) & (True if weights is None else weights > 0)
        if constant := names_at(np.flatnonzero(is_constant).tolist(), names):
            yield Note("fit.constant_columns", {"columns": constant, "count": len(constant)})
    is_plain = options.center and not options.evens_units and weights is None
    if is_plain and (dominant := dominant_columns(std)):
        share = float(np.square(std[dominant]).sum() / scaling.total_variance)
        columns = names_at(dominant, names)
        if len(columns) == 1:
            yield Note("fit.dominant_column", {"column": columns[0], "share": share})
        else:
            yield Note("fit.dominant_columns", {"columns": columns, "share": share})
    count = len(spectrum.vectors)
    if (target.count or 0) > count:
        yield Note("fit.beyond_rank", {"rank": count, "first_axis": count + 1})
    yield from _tie_notes(spectrum, target.tolerance.eigenvalue)


def dominant_columns(std: Floats) -> list[int]:
    """The few columns that hold nearly all the variance by their scale, largest first, if any do.

    One column does so with nine tenths of it. Several do so if they are a small part of the
    columns, and the typical other column is far smaller than they are.
    """
    if (largest := float(std[std.argmax()])) < 3 * std[std.argmin()]:
        return []
    count = int(np.count_nonzero(std))
    most = max(_MAX_DOMINANT, count // 10)
    if count < 2 or (variances := np.square(std / largest)).sum() > most / _DOMINANT_SHARE:
        return []
    order = np.argsort(-variances, kind="stable")[:count]
    held = np.cumsum(variances[order])
    few = int(np.argmax(held > _DOMINANT_SHARE * held[-1])) + 1
    if few > 1:
        is_few = few <= min(most, count // 2)
        typical = variances[order[(few + count) // 2]] if is_few else np.inf
        if not variances[order[few - 1]] > _DOMINANT_RATIO * typical:
            return []
    return [int(at) for at in order[:few]]


def _tie_notes(spectrum: Spectrum, tolerance: float) -> Iterator[Note]:
    values, count = spectrum.values, len(spectrum.vectors)
    tied = values[1:] >= values[:-1] * (1 - tolerance)
    if not np.count_nonzero(tied[:count]):
        return
    edges = np.flatnonzero(np.diff(tied, prepend=False, append=False)).reshape(-1, 2)
    for first, last in edges[edges[:, 0] < count].tolist():
        is_open = last + 1 == len(values) and not spectrum.is_whole
        code = "fit.tied_onward" if is_open else "fit.tied_axes"
        yield Note(code, {"first_axis": first + 1, "last_axis": last + 1})
