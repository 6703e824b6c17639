"""Varimax: turning the kept axes within their span, so that each has a few large loadings."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.analysis.labelled import Labelled
from eigenaxis.analysis.loadings import as_correlations, loadings_of, require_model
from eigenaxis.decompose import flip_signs
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.model import Model, scorer_of
from eigenaxis.names import component_names
from eigenaxis.scoring import Scorer
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.passes import RowFunction
from eigenaxis.storage import Dense
from eigenaxis.threads import run_lapack

MOST_AXES = 256
_MOST_STEPS = 20_000
_STALLED_GAIN = 1e-11
_SETTLED_SLOPE = 1e-9
_SIGN_TOLERANCE = 1e-5
# A column with less than this share of its spread in the kept axes has no direction among them.
_LEAST_REACH = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Rotation:
    """Rotated axes, RC1, RC2, …, by descending variance, each with its largest loading positive."""

    model: Model
    loadings: Labelled
    """(d, k): the model's loadings times `rotation`."""
    rotation: Labelled
    """(k, k), orthogonal."""

    @property
    def correlations(self) -> Labelled:
        """(d, k): of each column with each rotated score."""
        values = as_correlations(np.asarray(self.loadings), self.model)
        return Labelled(values, self.model.column_names, self._names, "column")

    @property
    def variances(self) -> Floats:
        """(k,): the variance that each rotated axis accounts for. Their sum is unchanged."""
        variances: Floats = np.square(self.loadings).sum(axis=0)
        return variances

    @property
    def variance_ratio(self) -> Floats:
        """(k,): `variances` as shares of the total."""
        return self.variances / self.model.total_variance

    @property
    def _names(self) -> tuple[str, ...]:
        return _rotated_names(len(self.rotation))

    def transform(self, rows: Any) -> Any:
        """The rotated scores, (n, k). On the fitted rows they are uncorrelated, of variance 1.

        Times the transposed `loadings`, they give the centred reconstruction.
        """
        compute = partial(_rotated_scores, scorer_of(self.model), np.asarray(self.rotation))
        return scorer_of(self.model).map(rows, RowFunction(compute, len(self._names), self._names))

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.1%}" for share in self.variance_ratio[:8])
        more = ", …" * (len(self.rotation) > 8)
        return f"Varimax loadings; shares of the variance {shares}{more}\n{self.loadings}"


def _rotated_names(count: int) -> tuple[str, ...]:
    return tuple(f"RC{number}" for number in range(1, count + 1))


def _rotated_scores(scorer: Scorer, rotation: Floats, block: Block) -> Dense:
    return scorer.whitened_scores(block).matmul(rotation)


def varimax(model: Model, normalize: bool = True) -> Rotation:
    """Rotate all of the model's axes that have variance. To rotate fewer, truncate it first.

    Args:
        model: From `fit`.
        normalize: Kaiser's normalisation, under which every column counts alike, however
            little of it the axes explain.

    >>> from eigenaxis import fit
    >>> varimax(fit([[5, 3], [4, 4], [1, 1], [2, 0]])).variances.round(6).tolist()
    [2.5, 2.5]
    """
    require_model(model, "varimax")
    model = model.truncate(int(np.count_nonzero(model.variances)))
    if model.n_components > MOST_AXES:
        raise EigenaxisError(
            f"The model has {model.n_components:,} axes, and varimax rotates at most {MOST_AXES}. "
            "Pass model.truncate(k), with the k axes that you mean to interpret."
        )
    loadings = loadings_of(model)
    lengths = np.linalg.norm(loadings, axis=1)
    counted = lengths > _LEAST_REACH * model.std / model.scale
    scaled = loadings[counted] / (lengths[counted, None] if normalize else lengths.max())
    rotation = run_lapack(model.n_components, partial(_maximise, scaled))
    shares = np.square(loadings @ rotation).sum(axis=0) / model.total_variance
    rotation = rotation[:, np.argsort(-shares.round(9), kind="stable")]
    rotated = (loadings @ rotation).T
    rotation *= np.sign(np.vecdot(flip_signs(rotated, _SIGN_TOLERANCE), rotated))
    names = _rotated_names(model.n_components)
    return Rotation(
        model,
        Labelled(loadings @ rotation, model.column_names, names, "column"),
        Labelled(rotation, component_names(model.n_components), names, "axis"),
    )


def _maximise(loadings: Floats) -> Floats:
    """Turn all axes at once while that gains, then pairs of them until none can gain.

    The first alone would stay at a saddle or a minimum, which is where symmetric data starts.
    """
    rotation, best = np.eye(loadings.shape[1]), -np.inf
    trial = rotation
    for _ in range(_MOST_STEPS):
        rotated = loadings @ trial
        excess = np.square(rotated)
        excess -= excess.mean(axis=0)
        criterion = float(np.vdot(excess, excess))
        if criterion <= best * (1 + _STALLED_GAIN):
            break
        rotation, best = trial, criterion
        left, _, right = np.linalg.svd(loadings.T @ (rotated * excess))
        trial = left @ right
    for _ in range(_MOST_STEPS):
        if (turn := _turn_pairs(loadings @ rotation)) is None:
            return rotation
        rotation = rotation @ turn
    raise EigenaxisError(
        f"Varimax did not converge on {len(rotation)} axes. Rotate fewer, with model.truncate(k)."
    )


def _turn_pairs(loadings: Floats) -> Floats | None:
    """Kaiser's best angle for the separate pairs that gain most; None at a maximum."""
    count, size = loadings.shape
    squares = np.square(loadings)
    products, fourths, thirds = (
        loadings.T @ loadings,
        squares.T @ squares,
        (squares * loadings).T @ loadings,
    )
    differences = np.subtract.outer(products.diagonal(), products.diagonal())
    # Turning a pair by θ changes the criterion by a multiple of cosine·cos 4θ + sine·sin 4θ.
    sine = 4 * (thirds - thirds.T - differences * products / count)
    cosine = np.add.outer(fourths.diagonal(), fourths.diagonal()) - 6 * fourths
    cosine -= (np.square(differences) - 4 * np.square(products)) / count
    slopes = np.triu(np.hypot(sine, np.minimum(cosine, 0.0)), 1)
    firsts, seconds = (slopes > _SETTLED_SLOPE * fourths.trace() / size).nonzero()
    if not len(firsts):
        return None
    sine, cosine = sine[firsts, seconds], cosine[firsts, seconds]
    angles = np.arctan2(sine, cosine) / 4
    gains = np.hypot(sine, cosine) * np.square(np.sin(2 * angles))
    turn, is_free = np.eye(size), [True] * size
    for at in np.argsort(-gains, kind="stable")[: 4 * size].tolist():
        first, second = firsts[at], seconds[at]
        if is_free[first] and is_free[second]:
            is_free[first] = is_free[second] = False
            turn[first, first] = turn[second, second] = np.cos(angles[at])
            turn[second, first], turn[first, second] = np.sin(angles[at]), -np.sin(angles[at])
    return turn
