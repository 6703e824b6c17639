"""Regularised iterative PCA: fill the holes, fit, and repeat until nothing moves.

The filled cells are never stored. They follow from a `Filler`, so each round is one pass with
flat memory, and it is the filler's few parameters that are iterated and extrapolated.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.row_sample import is_small
from eigenaxis.decompose import decompose
from eigenaxis.filling import Filler, noise_variance
from eigenaxis.model import Model
from eigenaxis.solvers.choice import FEW_COLUMNS
from eigenaxis.solvers.problem import parse_request
from eigenaxis.sources.arrays import ArraySource, gathered
from eigenaxis.sources.base import Source
from eigenaxis.sources.matrices import FLOAT64, Floats
from eigenaxis.stats.centring import Centre

_REMEMBERED_ROUNDS = 8
_PLAIN_ROUNDS = 2
# Rounding, or an iterative solver, may keep the parameters moving by up to this much for ever.
_JITTER = 1e-4
_PATIENCE = 12


class Settled(NamedTuple):
    """Where the rounds ended."""

    filler: Filler
    rounds: int
    has_converged: bool


def settle(
    source: Source, start: Filler, rank: int, standardize: bool, tolerance: float, most_rounds: int
) -> Settled:
    """Iterate until no parameter moves by more than `tolerance` of its column's spread."""
    model = _refit(source, start, rank, standardize)
    filler = _filler_of(model, rank)
    if not len(filler.variances):
        return Settled(filler, 1, True)
    coding, history = _Coding(model, filler), _History()
    point = coding.encode(filler, None)
    best, stalled = np.inf, 0
    for rounds in range(2, most_rounds + 1):
        filler = _filler_of(_refit(source, filler, rank, standardize), rank)
        image = coding.encode(filler, point)
        change = float(np.abs(image - point).max())
        best, stalled = (change, 0) if change < 0.9 * best else (best, stalled + 1)
        if change <= tolerance or (stalled >= _PATIENCE and change <= _JITTER):
            return Settled(filler, rounds, True)
        point = image if rounds <= _PLAIN_ROUNDS else history.next(point, image)
        if coding.is_plausible(point, image):
            filler = filler if point is image else coding.decode(point)
        else:
            point, history = image, _History()
    return Settled(filler, most_rounds, False)


def _refit(source: Source, filler: Filler, rank: int, standardize: bool) -> Model:
    """With one axis more than the rank, which bounds the noise."""
    completed = source.with_step(filler)
    completed.float_type = FLOAT64
    if source.n_columns > FEW_COLUMNS and isinstance(source, ArraySource) and is_small(source):
        # The solver may make many passes, and filling costs more than any of them.
        completed = gathered(completed)
    return decompose(completed, parse_request(rank + 1, standardize))


def _filler_of(model: Model, rank: int) -> Filler:
    count = min(rank, int(np.count_nonzero(model.variances)))
    varying = int(np.count_nonzero(model.std))
    leading = model.variances
    noise = (
        noise_variance(leading, count, model.total_variance, model.n_rows, varying) if count else 1
    )
    variances = np.maximum(leading[:count], noise)
    return Filler(model.centre, model.scale, model.components[:count], variances, noise)


class _Coding:
    """A filler as one vector, in units of each column's spread, and back."""

    def __init__(self, model: Model, first: Filler) -> None:
        self._first, self._rank = first, model.n_components - 1
        self._std = np.where(model.std > 0, model.std, 1.0)
        self._spread, self._varies = self._std / first.scale, model.std > 0

    def encode(self, filler: Filler, near: Floats | None) -> Floats:
        """Loadings matter only up to a rotation, so take those closest to the `near` point's."""
        loadings = np.zeros((self._rank, len(self._std)))
        sizes = np.sqrt(filler.variances - filler.noise)[:, None]
        loadings[: len(sizes)] = filler.components * sizes / self._spread
        if near is not None:
            left, _, right = np.linalg.svd(self._parts(near)[3] @ loadings.T)
            loadings = left @ right @ loadings
        noise = np.sqrt(filler.noise / self._first.noise)
        offset = filler.centre.from_origin(self._first.centre.origin).offset
        scale = filler.scale / self._first.scale
        return np.concatenate([[noise], scale, offset / self._std, loadings.ravel()])

    def decode(self, point: Floats) -> Filler:
        (noise,), scale, offset, loadings = self._parts(point)
        noise = float(noise**2 * self._first.noise)
        _, sizes, axes = np.linalg.svd(loadings * self._spread, full_matrices=False)
        centre = Centre(self._first.centre.origin, offset * self._std)
        return Filler(
            centre, scale * self._first.scale, axes * self._varies, sizes**2 + noise, noise
        )

    def is_plausible(self, point: Floats, image: Floats) -> bool:
        """Whether extrapolating has left the noise and the scales within a factor of two."""
        ratios = point[: 1 + len(self._std)] / image[: 1 + len(self._std)]
        return bool(ratios.min() > 0.5 and ratios.max() < 2 and np.abs(point - image).max() < 1)

    def _parts(self, point: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        rows = point[1:].reshape(-1, len(self._std))
        return point[:1], rows[0], rows[1], rows[2:]


class _History:
    """Anderson's extrapolation: the blend of recent rounds whose changes best cancel."""

    def __init__(self) -> None:
        self._images: deque[Floats] = deque(maxlen=_REMEMBERED_ROUNDS)
        self._changes: deque[Floats] = deque(maxlen=_REMEMBERED_ROUNDS)

    def next(self, point: Floats, image: Floats) -> Floats:
        change = image - point
        if self._changes and change @ change > self._changes[-1] @ self._changes[-1]:
            self._images.clear()
            self._changes.clear()
        self._images.append(image)
        self._changes.append(change)
        if len(self._changes) < 2:
            return image
        weights = np.linalg.lstsq(np.diff(self._changes, axis=0).T, change, rcond=1e-8)[0]
        blend: Floats = image - weights @ np.diff(self._images, axis=0)
        # Against the rounds' own direction lie only resting points that they would move away from.
        return blend if (blend - point) @ change > 0 else image
