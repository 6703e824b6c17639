"""Varimax (Kaiser, 1958): rotating the kept components so that each has a few large loadings.

It maximises Σⱼ Σᵢ (xᵢⱼ² − meanᵢ xᵢⱼ²)² over X = L R, for loadings L and orthogonal R. That depends
on L only through its second and fourth moments, so for many columns those are summed once, and a
step then costs the same however many columns there are.
"""

from collections.abc import Callable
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

MAX_COMPONENTS = 256
_MAX_STEPS = 20_000
_STALLED_GAIN = 1e-11
_CONVERGED_SLOPE = 1e-9
_SIGN_TOLERANCE = 1e-5
# A column with less than this share of its spread in the components has no direction among them.
_MIN_COMMUNAL_SHARE = 1e-9
# Summing the fourth moments costs as much as k²/16 steps on the loadings, and takes k⁴/4 numbers.
_MAX_SUMMED_COMPONENTS = 64
_SUMMED_ROWS = 1024


@dataclass(frozen=True, eq=False, repr=False)
class Rotation:
    """Rotated components RC1, RC2, … by descending variance, each with its top loading positive."""

    model: Model
    """The one that was rotated, without any components that have no variance."""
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
        """(k,): the variance that each rotated component accounts for. The sum is unchanged."""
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
    """Rotate all the components that have variance. To rotate fewer, truncate the model first.

    Args:
        model: From `fit`.
        normalize: Kaiser's normalisation, under which every column counts alike, however
            little of it the components explain.

    Returns:
        A `Rotation`, with `loadings` (d, k), `rotation` (k, k), and `transform` for the scores.

    Raises:
        EigenaxisError: If there are more than 256 components, or the rotation does not converge.

    >>> from eigenaxis import fit
    >>> varimax(fit([[5, 3], [4, 4], [1, 1], [2, 0]])).variances.round(6).tolist()
    [2.5, 2.5]
    """
    require_model(model, "varimax")
    model = model.truncate(int(np.count_nonzero(model.variances)))
    if model.n_components > MAX_COMPONENTS:
        raise EigenaxisError(
            "interpreting.too_many_to_rotate", count=model.n_components, limit=MAX_COMPONENTS
        )
    loadings = loadings_of(model)
    lengths = np.linalg.norm(loadings, axis=1)
    counted = lengths > _MIN_COMMUNAL_SHARE * model.std / model.scale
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
        Labelled(rotation, component_names(model.n_components), names, "component"),
    )


def _maximise(loadings: Floats) -> Floats:
    """Rotate all components at once while that gains, then pairs of them until none can gain.

    The first alone would stay at a saddle or a minimum, which is where symmetric data starts.
    """
    (count, size), cross = loadings.shape, loadings.T @ loadings
    # A step takes k⁵/2 operations on the sums, and 6dk² on the loadings.
    is_tall = size <= _MAX_SUMMED_COMPONENTS and count > size**3 / 8
    moments = _from_sums(loadings) if is_tall else partial(_from_loadings, loadings)
    rotation = trial = np.eye(size)
    best = -np.inf
    for _ in range(_MAX_STEPS):
        products = trial.T @ cross @ trial
        gradient = moments(trial)[0].T - products * products.diagonal() / count
        if (criterion := gradient.trace()) <= best + _STALLED_GAIN * max(best, 0):
            break
        rotation, best = trial, criterion
        left, _, right = np.linalg.svd(trial @ gradient)
        trial = left @ right
    for _ in range(_MAX_STEPS):
        turn = _turn_pairs(count, rotation.T @ cross @ rotation, *moments(rotation))
        if turn is None:
            return rotation
        rotation = rotation @ turn
    raise EigenaxisError("interpreting.varimax_diverges", count=size)


def _from_loadings(loadings: Floats, rotation: Floats) -> tuple[Floats, Floats]:
    """For each pair of rotated components, Σ xᵢ³xⱼ and Σ xᵢ²xⱼ² over the columns."""
    squares = np.square(rotated := loadings @ rotation)
    return (squares * rotated).T @ rotated, squares.T @ squares


def _from_sums(loadings: Floats) -> Callable[[Floats], tuple[Floats, Floats]]:
    """As `_from_loadings`, from the sums of the products of any four components' loadings."""
    first, second = np.triu_indices(size := loadings.shape[1])
    slots = np.empty((size, size), int)
    slots[first, second] = slots[second, first] = np.arange(len(first))
    sums = np.zeros((len(first), len(first)))
    for start in range(0, len(loadings), _SUMMED_ROWS):
        piece = loadings[start : start + _SUMMED_ROWS].T.copy()
        pairs = piece[first] * piece[second]
        sums += pairs @ pairs.T

    def moments(rotation: Floats) -> tuple[Floats, Floats]:
        squaring = rotation[first] * rotation[second] * (1 + (first != second))[:, None]
        with_squares = sums @ squaring
        with_cubes = np.einsum("abi,bi->ia", with_squares[slots], rotation)
        return with_cubes @ rotation, squaring.T @ with_squares

    return moments


def _turn_pairs(count: int, products: Floats, thirds: Floats, fourths: Floats) -> Floats | None:
    """Kaiser's best angle for the separate pairs that gain most; None at a maximum."""
    size = len(products)
    differences = np.subtract.outer(products.diagonal(), products.diagonal())
    # Turning a pair by θ changes the criterion by a multiple of cosine·cos 4θ + sine·sin 4θ.
    sine = 4 * (thirds - thirds.T - differences * products / count)
    cosine = np.add.outer(fourths.diagonal(), fourths.diagonal()) - 6 * fourths
    cosine -= (np.square(differences) - 4 * np.square(products)) / count
    slopes = np.triu(np.hypot(sine, np.minimum(cosine, 0.0)), 1)
    firsts, seconds = (slopes > _CONVERGED_SLOPE * fourths.trace() / size).nonzero()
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
