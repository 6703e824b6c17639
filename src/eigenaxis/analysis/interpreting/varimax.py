"""Varimax (Kaiser, 1958): rotating the kept components so that each has a few large loadings.

It maximises Σⱼ Σᵢ (xᵢⱼ² − meanᵢ xᵢⱼ²)² over X = L R, for loadings L and orthogonal R. That depends
on L only through its second and fourth moments, so for many columns those are summed once, and a
step then costs the same however many columns there are.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats

_MAX_STEPS = 20_000
_STALLED_GAIN = 1e-11
_CONVERGED_SLOPE = 1e-9
# Summing the fourth moments costs as much as k²/16 steps on the loadings, and takes k⁴/4 numbers.
_MAX_SUMMED_COMPONENTS = 64
_SUMMED_ROWS = 1024


def varimax_matrix(loadings: Floats) -> Floats:
    """R, (k, k). Turn all components at once while that gains, then pairs until none can gain.

    The first alone would stay at a saddle or a minimum, which is where symmetric data starts.
    """
    (count, size), cross = loadings.shape, loadings.T @ loadings
    summed = summed_products(loadings)
    moments = partial(_from_sums, summed) if summed else partial(_from_loadings, loadings)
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
    raise EigenaxisError("survey.diverges", method="varimax", count=size)


def _from_loadings(loadings: Floats, rotation: Floats) -> tuple[Floats, Floats]:
    """For each pair of rotated components, Σ xᵢ³xⱼ and Σ xᵢ²xⱼ² over the columns."""
    squares = np.square(rotated := loadings @ rotation)
    return (squares * rotated).T @ rotated, squares.T @ squares


def _from_sums(summed: Callable[[Floats], Floats], rotation: Floats) -> tuple[Floats, Floats]:
    """As `_from_loadings`, from `summed_products`."""
    halves = summed(rotation) @ rotation
    return np.einsum("iai->ia", halves) @ rotation, np.einsum("iaj,aj->ij", halves, rotation)


def summed_products(loadings: Floats) -> Callable[[Floats], Floats] | None:
    """A function from R to Σ xᵢ² lₐ l_b, (i, a, b), for X = L R. None if L is not worth summing."""
    count, size = loadings.shape
    # A step takes k⁵/2 operations on the sums, and 6dk² on the loadings.
    if size > _MAX_SUMMED_COMPONENTS or count <= size**3 / 8:
        return None
    first, second = np.triu_indices(size)
    slots = np.empty((size, size), int)
    slots[first, second] = slots[second, first] = np.arange(len(first))
    sums = np.zeros((len(first), len(first)))
    for start in range(0, len(loadings), _SUMMED_ROWS):
        piece = loadings[start : start + _SUMMED_ROWS].T.copy()
        pairs = piece[first] * piece[second]
        sums += pairs @ pairs.T

    def products(rotation: Floats) -> Floats:
        squaring = rotation[first] * rotation[second] * (1 + (first != second))[:, None]
        with_squares: Floats = (squaring.T @ sums).take(slots, axis=1)
        return with_squares

    return products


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
