"""How far another sample of the same size would move the eigenvalues and the components."""

import math

import numpy as np

from eigenaxis.analysis.labelled import Labelled
from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import Floats
from eigenaxis.model import Model, require_centred
from eigenaxis.names import component_names
from eigenaxis.wording import Note

TIED = 1e-9
"""Eigenvalues that differ by less than this share are equal but for rounding."""
_MIN_ROWS = 3
_MAX_MODELLED_COMPONENTS = 64


def sample_size(model: Model, purpose: Phrase) -> float:
    """The model's n, where that can stand for a number of independent rows."""
    require_centred(model, "uncertainty")
    if model.n_rows is None:
        raise EigenaxisError("interpreting.unknown_sample_size", purpose=purpose)
    if not _has_sample_size(model):
        raise EigenaxisError(
            "interpreting.small_sample", purpose=purpose, least=_MIN_ROWS, n_rows=model.n_rows
        )
    return model.n_rows


def _has_sample_size(model: Model) -> bool:
    rank = np.count_nonzero(model.variances) if model.spectrum is None else len(model.spectrum)
    return model.n_rows is not None and model.n_rows >= max(_MIN_ROWS, rank) * (1 - TIED)


def standard_errors(model: Model) -> Labelled:
    """(k,): the standard error of each eigenvalue, for many independent Gaussian rows.

    Raises:
        EigenaxisError: If the model's number of rows is unknown, or is below 3 or its rank.

    >>> from eigenaxis import fit
    >>> standard_errors(fit([[5, 3], [4, 4], [1, 1], [2, 0]])).round(2).tolist()
    [3.67, 0.41]
    """
    freedom = sample_size(model, Phrase("interpreting.standard_error")) - 1
    factors = _correlation_factors(model) if scale_power(model) else 1.0
    errors = model.variances * np.sqrt(2 * factors / freedom)
    return Labelled(errors, component_names(model.n_components), ["standard_error"], "component")


def scale_power(model: Model) -> float:
    """The power of a column's estimated variance that its squared scale follows."""
    return 0.5 if model.preprocessing.pareto else float(model.standardized)


def _correlation_factors(model: Model) -> Floats:
    """1 + p²Σ qₐ²q_b²ρₐ_b² − 2pλΣ qₐ⁴/sₐ² for each component, which allows for estimated scales.

    p is the `scale_power`, and s a column's analysed spread. The correlations ρ are rebuilt from
    the leading components, with the rest taken to be alike.
    """
    count = min(model.n_components, _MAX_MODELLED_COMPONENTS)
    leading = model.variances[:count]
    rest = (model.total_variance - leading.sum()) / max(np.count_nonzero(model.std) - count, 1)
    power, spreads = scale_power(model), np.where(model.std > 0, model.std / model.scale, np.inf)
    loadings = (model.components[:count] / spreads).T * np.sqrt(np.maximum(leading - rest, 0.0))
    squares = np.square(model.components)
    shared = [np.square((loadings.T * row) @ loadings).sum() for row in squares]
    fourths = np.square(squares)
    own = fourths @ (1 - np.square(loadings).sum(axis=1) ** 2)
    along = model.variances * (fourths @ spreads**-2)
    factors: Floats = np.maximum(1 + power**2 * (own + shared) - 2 * power * along, 0.0)
    return factors


def close_axes(model: Model) -> tuple[tuple[int, int], ...]:
    """The first and last number, from 1, of each run of components whose neighbours are close.

    Two are close if the gap between their eigenvalues is under the larger one's sampling error,
    λ√(2/n) (North, Bell, Cahalan and Moeng, 1982). Only the kept components are compared, and the
    next one if its eigenvalue is known. Without a sample size or centring there are no runs.

    >>> from eigenaxis import Moments, fit
    >>> close_axes(fit(Moments.from_covariance(np.diag([9, 4, 3.9, 1]), n_rows=100)))
    ((2, 3),)
    """
    if model.n_rows is None or not (_has_sample_size(model) and model.preprocessing.centred):
        return ()
    variances = model.variances if model.spectrum is None else model.spectrum
    variances = variances[variances > 0][: model.n_components + 1]
    is_close = -np.diff(variances) < variances[:-1] * math.sqrt(2 / model.n_rows)
    edges = np.flatnonzero(np.diff(is_close, prepend=False, append=False)).reshape(-1, 2)
    return tuple((first + 1, last + 1) for first, last in edges.tolist())


def close_axes_notes(model: Model) -> tuple[Note, ...]:
    """A note on `close_axes`, if there are any that the model does not already call tied."""
    tied = {
        (note.parameters["first_axis"], min(note.parameters["last_axis"], model.n_components + 1))
        for note in model.notes
        if note.code == "fit.tied_axes"
    }
    count = model.n_components
    runs = [run for run in close_axes(model) if run not in tied]
    if not runs:
        return ()
    has_unknown = model.spectrum is None and model.variance_ratio.sum() < 1 - TIED
    code = "close_onward" if has_unknown and runs[-1][1] == count else "close_axes"
    axes = [f"PC{first}–PC{last}" for first, last in runs]
    return (Note(f"interpreting.{code}", {"axes": axes, "n_rows": model.n_rows}),)
