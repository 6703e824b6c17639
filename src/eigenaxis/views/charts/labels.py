"""Placing labels so that no two overlap. Everything here is in pixels, with y downwards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eigenaxis.floats import Floats
from eigenaxis.views.charts.style import SMALL_FONT_SIZE
from eigenaxis.views.charts.text import fitted, text_width

_MAX_WIDTH = 135
"""At the small font's size."""
_LINE_HEIGHT = 1.2
_BOLD = 1.08
_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_GAPS = np.array([5.0, 12.0, 20.0, 32.0, 46.0, 64.0, 86.0])
LEADER_GAP = 9
"""A label further than this from its anchor is tied to it by a line."""
_DIRECTIONS = np.tile(np.array([np.cos(_ANGLES), np.sin(_ANGLES)]).T, (len(_GAPS), 1))
_DISTANCES = np.repeat(_GAPS, len(_ANGLES))
# Each costs as much as this many pixels of distance from the anchor.
_COVERING_COST, _TURNING_COST, _CROSSING_COST = 14.0, 5.0, 40.0
_ALONG_LEADER = np.linspace(0.15, 0.9, 6)[:, None, None]


class Label(NamedTuple):
    """Text that belongs to a point."""

    text: str
    anchor: Floats
    colour: str
    size: float = SMALL_FONT_SIZE
    bold: bool = False
    direction: tuple[float, float] = (0.0, -0.3)
    """The side to prefer; a longer vector is a stronger preference."""
    reach: float = float(_GAPS[-1])
    """The furthest that it may be from the anchor."""
    is_optional: bool = False
    """Whether to leave it out where it would hide a point."""
    ringed: bool = False
    """Whether its point is circled, to be found in a crowd."""
    row: int | None = None
    """The position among the kept rows of the one that it names."""


class Placed(NamedTuple):
    """A label with a box of its own."""

    number: int
    """The label's position among those that were offered."""
    label: Label
    text: str
    centre: Floats
    half: Floats
    """Half the box's width and height."""

    @property
    def nearest(self) -> Floats:
        """The point of the box that is nearest the anchor."""
        return np.clip(self.label.anchor, self.centre - self.half, self.centre + self.half)


def place(
    labels: Sequence[Label], points: Floats, lines: Floats, width: float, height: float
) -> list[Placed]:
    """Each label in turn takes its best free spot; one that finds none is left out.

    Boxes never overlap or leave the plot. Where they can, they also keep off the `points` and
    `lines`, which are both (n, 2).
    """
    size = np.array([width, height])
    hidden, covered = _InkCounter(points, size), _InkCounter(np.vstack([points, lines]), size)
    placed: list[Placed] = []
    centres, halves = np.empty((0, 2)), np.empty((0, 2))
    texts = fitted([label.text for label in labels], _MAX_WIDTH, SMALL_FONT_SIZE)
    for number, (label, text) in enumerate(zip(labels, texts, strict=True)):
        font = label.size * (_BOLD if label.bold else 1)
        half = np.array([text_width(text, font) + 3, label.size * _LINE_HEIGHT + 1]) / 2
        near = label.anchor + _DIRECTIONS * _DISTANCES[:, None]
        spots = near + np.clip(2 * _DIRECTIONS, -1, 1) ** 3 * half
        is_free = ((spots >= half) & (spots <= size - half)).all(axis=1)
        is_free &= (label.reach >= _DISTANCES) & ~_inside(spots, centres, halves + half)
        if label.is_optional:
            is_free &= hidden(spots - half, spots + half) == 0
        (free,) = is_free.nonzero()
        if not len(free):
            continue
        costs = _DISTANCES[free] - _TURNING_COST * (_DIRECTIONS[free] @ label.direction)
        costs += _COVERING_COST * np.sqrt(covered(spots[free] - half, spots[free] + half))
        leaders = label.anchor + _ALONG_LEADER * (near[free] - label.anchor)
        costs += _CROSSING_COST * _inside(leaders, centres, halves).any(axis=0)
        placed.append(Placed(number, label, text, spots[free[costs.argmin()]], half))
        centres, halves = np.vstack([centres, placed[-1].centre]), np.vstack([halves, half])
        covered.add(along(label.anchor, placed[-1].nearest)[2:])
    return placed


def along(start: Floats, end: Floats) -> Floats:
    """Points a few pixels apart on a line, for labels to keep off."""
    return np.linspace(start, end, 2 + int(np.hypot(*(end - start)) / 4))


def _inside(points: Floats, centres: Floats, halves: Floats) -> Floats:
    """Whether each point is in any of the boxes."""
    within_x = np.abs(points[..., :1] - centres[:, 0]) < halves[:, 0]
    inside: Floats = (within_x & (np.abs(points[..., 1:] - centres[:, 1]) < halves[:, 1])).any(-1)
    return inside


class _InkCounter:
    """Counts the points in or beside a box from a summed-area table."""

    _CELL = 3

    def __init__(self, ink: Floats, size: Floats) -> None:
        self._last = size // self._CELL + 1
        counts = np.zeros(self._last.astype(int) + 1)
        np.add.at(counts, self._cells(ink + self._CELL), 1)
        self._sums = counts.cumsum(axis=0).cumsum(axis=1)

    def _cells(self, points: Floats) -> tuple[Floats, Floats]:
        cells = np.clip(points // self._CELL, 0, self._last).astype(int)
        return cells[:, 0], cells[:, 1]

    def add(self, ink: Floats) -> None:
        for x, y in zip(*self._cells(ink + self._CELL), strict=True):
            self._sums[x:, y:] += 1

    def __call__(self, low: Floats, high: Floats) -> Floats:
        (left, top), (right, bottom) = self._cells(low - 1), self._cells(high + 1 + self._CELL)
        sums = self._sums
        counts: Floats = (
            sums[right, bottom] - sums[left, bottom] - sums[right, top] + sums[left, top]
        )
        return counts
