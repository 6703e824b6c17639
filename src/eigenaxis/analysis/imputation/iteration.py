"""Regularised iterative PCA (Josse and Husson, 2012): fill the missing cells, fit, and repeat.

The filled cells follow from a `Filler`, so it is the filler's few parameters that are iterated and
extrapolated. Data that is not copied is filled as it is read, in flat memory.
"""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.imputation.completion import Completion
from eigenaxis.decompose import decompose
from eigenaxis.filling import Filler, filler_of
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.options import FitOptions
from eigenaxis.storage import Centre

_REMEMBERED_STEPS = 7
_RIDGE = 1e-13
_PLAIN_ROUNDS = 2
# Rounding, or an iterative solver, may keep the parameters moving by up to this much for ever.
_JITTER = 1e-4
_PATIENCE = 12


class Iterated(NamedTuple):
    """Where the rounds ended."""

    filler: Filler
    rounds: int
    has_converged: bool


def iterate_imputation(
    complete: Completion,
    start: Filler,
    rank: int,
    scaling: FitOptions,
    tolerance: float,
    max_rounds: int,
) -> Iterated:
    """Iterate until no parameter moves by more than `tolerance` of its column's spread."""
    options = replace(scaling, n_components=min(rank, scaling.top_columns or rank))
    model = decompose(complete(start), options)
    filler = _filler_of(model)
    parameters, acceleration = _Parameters(model, filler), AndersonAcceleration()
    point = parameters.encode(filler, None)
    best, stalled = np.inf, 0
    for rounds in range(2, max_rounds + 1):
        filler = _filler_of(decompose(complete(filler), options))
        image = parameters.encode(filler, point)
        change = float(np.abs(image - point).max())
        best, stalled = (change, 0) if change < 0.9 * best else (best, stalled + 1)
        if change <= tolerance or (stalled >= _PATIENCE and change <= _JITTER):
            return Iterated(filler, rounds, True)
        point = image if rounds <= _PLAIN_ROUNDS else acceleration.next(point, image)
        if parameters.is_plausible(point, image):
            filler = filler if point is image else parameters.decode(point)
        else:
            point, acceleration = image, AndersonAcceleration()
    return Iterated(filler, max_rounds, False)


def _filler_of(model: Model) -> Filler:
    # The next eigenvalue only caps the noise. Converging it would take most of a solver's passes.
    spectrum = model.variances if model.estimated_spectrum is None else model.estimated_spectrum
    return filler_of(model, np.append(spectrum, 0.0))


class _Parameters:
    """A filler as one vector, in units of each column's spread, and back."""

    def __init__(self, model: Model, first: Filler) -> None:
        self._first, self._rank = first, model.n_components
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
        _, sizes, vectors = np.linalg.svd(loadings * self._spread, full_matrices=False)
        centre = Centre(self._first.centre.origin, offset * self._std)
        components = vectors * self._varies
        return Filler(centre, scale * self._first.scale, components, sizes**2 + noise, noise)

    def is_plausible(self, point: Floats, image: Floats) -> bool:
        """Whether extrapolating has left the noise and the scales within a factor of two."""
        ratios = point[: 1 + len(self._std)] / image[: 1 + len(self._std)]
        return bool(ratios.min() > 0.5 and ratios.max() < 2 and np.abs(point - image).max() < 1)

    def _parts(self, point: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        rows = point[1:].reshape(-1, len(self._std))
        return point[:1], rows[0], rows[1], rows[2:]


class AndersonAcceleration:
    """The blend of recent rounds whose changes best cancel (Anderson, 1965)."""

    def __init__(self) -> None:
        self._latest: Floats | None = None
        self._steps: deque[Floats] = deque(maxlen=_REMEMBERED_STEPS)

    def next(self, point: Floats, image: Floats) -> Floats:
        change, before = image - point, self._latest
        self._latest = np.array([change, image])
        if before is None or change @ change > before[0] @ before[0]:
            self._steps.clear()
            return image
        step = self._latest - before
        # Steps shrink by orders of magnitude, and the normal equations need them of one size.
        self._steps.append(step / (math.sqrt(step[0] @ step[0]) or 1.0))
        changes, images = np.array(self._steps).swapaxes(0, 1)
        products = changes @ changes.T
        products.flat[:: len(products) + 1] += _RIDGE
        blend: Floats = image - np.linalg.solve(products, changes @ change) @ images
        # A step against the plain round's direction could only lead to an unstable fixed point.
        return blend if (blend - point) @ change > 0 else image
