"""Regularised iterative PCA: fill the holes, fit, and repeat until nothing moves.

The filled cells follow from a `Filler`, so only a small array's are stored. Each round is one pass
with flat memory, and it is the filler's few parameters that are iterated and extrapolated.
"""

import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from eigenaxis.decompose import decompose
from eigenaxis.filling import Filler, Holes, noise_variance
from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.model import Model
from eigenaxis.options import FitOptions
from eigenaxis.solvers.choice import FEW_COLUMNS
from eigenaxis.sources.arrays import ArraySource, gather
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.sample import is_small
from eigenaxis.storage import Centre, Dense

_REMEMBERED_STEPS = 7
_RIDGE = 1e-13
_PLAIN_ROUNDS = 2
_MOST_STORED_CELLS = 1 << 19
# Rounding, or an iterative solver, may keep the parameters moving by up to this much for ever.
_JITTER = 1e-4
_PATIENCE = 12


class Settled(NamedTuple):
    """Where the rounds ended."""

    filler: Filler
    rounds: int
    has_converged: bool


def settle(
    dataset: Dataset,
    start: Filler,
    rank: int,
    standardize: bool,
    tolerance: float,
    most_rounds: int,
) -> Settled:
    """Iterate until no parameter moves by more than `tolerance` of its column's spread."""
    complete = _completion(dataset)
    # With one axis more than the rank, which bounds the noise.
    options = FitOptions(rank + 1, standardize)
    model = decompose(complete(start), options)
    filler = _filler_of(model, rank)
    if not len(filler.variances):
        return Settled(filler, 1, True)
    coding, history = _Coding(model, filler), _History()
    point = coding.encode(filler, None)
    best, stalled = np.inf, 0
    for rounds in range(2, most_rounds + 1):
        filler = _filler_of(decompose(complete(filler), options), rank)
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


def _completion(dataset: Dataset) -> Callable[[Filler], Dataset]:
    """Gives the rows with a filler's values in their holes, valid until its next call."""
    block = dataset.single_block()
    if (
        block is None
        or math.prod(block.values.shape) > _MOST_STORED_CELLS
        or not np.all(block.precision)
    ):
        return partial(_filled_while_read, dataset)
    values = np.ascontiguousarray(block.values.to_floats())
    holes, completed = Holes.of(values), ArraySource(values, dataset.names, None, block.precision)
    block = block.with_values(Dense(values.copy()))

    def complete(filler: Filler) -> Dataset:
        with np.errstate(all="ignore"):
            values.ravel()[holes.cells] = filler.estimates(block, holes)[1]
        return completed

    return complete


def _filled_while_read(dataset: Dataset, filler: Filler) -> Dataset:
    completed = dataset.with_steps(filler)
    completed.float_type = FLOAT64
    if dataset.n_columns > FEW_COLUMNS and isinstance(dataset, ArraySource) and is_small(dataset):
        # The solver may make many passes, and filling costs more than any of them.
        return gather(completed)
    return completed


def _filler_of(model: Model, rank: int) -> Filler:
    count = min(rank, int(np.count_nonzero(model.variances)))
    varying = int(np.count_nonzero(model.std))
    leading = model.variances
    noise = (
        noise_variance(leading, count, model.total_variance, model.n_rows, varying) if count else 1
    )
    variances = np.maximum(leading[:count], noise)
    return Filler(
        model.preprocessing.centre, model.scale, model.components[:count], variances, noise
    )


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
        # Against the rounds' own direction lie only resting points that they would move away from.
        return blend if (blend - point) @ change > 0 else image
