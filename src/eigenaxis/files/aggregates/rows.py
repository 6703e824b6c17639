"""Rows under examination, and summaries of runs of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.floats import Floats

Mask = NDArray[np.bool_]
Positions = NDArray[np.intp]
_MAX_DECIMALS = 7


class Summary(NamedTuple):
    """Of several groups of rows. Each array is (groups, columns), and skips missing cells."""

    size: Floats
    total: Floats
    mean: Floats
    deviation: Floats
    least: Floats
    most: Floats

    def of_groups(self, groups: Positions) -> "Summary":
        """The summaries of these groups."""
        return Summary(*(array[groups] for array in self))

    def spans(self, values: Floats) -> Mask:
        """Which cells lie within the range of their group."""
        return (self.least <= values) & (values <= self.most)


@dataclass(frozen=True)
class Rows:
    """Some columns of consecutive rows.

    Attributes:
        values: (n, d), with NaN for missing cells.
        weights: How many cells each value stands for: 1, or 0 if missing, unless `condensed`.
        positions: In the file, or −1 for a row that only stands in for others.
        labels: Columns of text.
    """

    values: Floats
    weights: Floats
    positions: Positions
    labels: list[pl.Series]

    @classmethod
    def of(cls, values: Floats, labels: list[pl.Series], start: int = 0) -> "Rows":
        """Rows of a file, from the position `start` on."""
        present = np.isfinite(values)
        values = np.where(present, values, np.nan).astype(float, copy=False)
        return cls(values, present.astype(float), start + np.arange(len(values)), labels)

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Positions | Mask) -> "Rows":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        labels = [label.gather(rows) for label in self.labels]
        return Rows(self.values[rows], self.weights[rows], self.positions[rows], labels)

    def names(self, chosen: Mask) -> dict[int, str]:
        """The chosen rows' names by their positions. One without labels goes by its first cells."""
        rows = self[chosen]
        names = row_names(rows.labels).to_list() if rows.labels else [""] * len(rows)
        cells = (", ".join(f"{value:g}" for value in row[:3]) for row in rows.values)
        named = (name or excerpt for name, excerpt in zip(names, cells, strict=True))
        return dict(zip(rows.positions.tolist(), named, strict=True))

    @classmethod
    def joined(cls, *pieces: "Rows") -> "Rows":
        """One below another."""
        fields = ((rows.values, rows.weights, rows.positions, rows.labels) for rows in pieces)
        *arrays, labels = zip(*fields, strict=True)
        values, weights, positions = map(np.concatenate, arrays)
        return cls(values, weights, positions, list(map(pl.concat, zip(*labels, strict=True))))

    @cached_property
    def amounts(self) -> Floats:
        """What each row adds to a sum."""
        amounts = self.values * self.weights
        amounts[self.weights == 0] = 0
        return amounts

    @cached_property
    def unit(self) -> Floats:
        """The last decimal place that each column is written to."""
        sample = self.values[self.positions >= 0][-200:]
        places = 10.0 ** np.arange(_MAX_DECIMALS)
        scaled = sample[:, :, None] * places
        is_finer = (np.abs(scaled - scaled.round()) > 1e-6).any(axis=0)
        unit: Floats = 10.0 ** -is_finer.sum(axis=1)
        return unit

    def summary(self, starts: Positions, stops: Positions, of: Positions | None = None) -> Summary:
        """Of each range of the rows, or of the positions in `of`. No range is empty."""
        firsts = np.cumsum(lengths := stops - starts) - lengths
        chosen = np.arange(lengths.sum()) + np.repeat(starts - firsts, lengths)
        chosen = chosen if of is None else of[chosen]
        values, weights, amounts = (a[chosen] for a in (self.values, self.weights, self.amounts))
        size, total = np.add.reduceat(weights, firsts), np.add.reduceat(amounts, firsts)
        squares = np.add.reduceat(np.where(weights > 0, amounts * values, 0), firsts)
        deviation = np.sqrt(np.maximum(squares - total**2 / size, 0) / np.maximum(size - 1, 1))
        least, most = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
        return Summary(size, total, total / size, deviation, least, most)

    def condensed(self, kept: Mask) -> "Rows":
        """With four rows in place of each run of the others, which have the same `summary`."""
        edges = np.flatnonzero(np.diff(kept, prepend=True, append=True))
        starts, runs = edges[::2], self.summary(edges[::2], edges[1::2])
        spread = runs.deviation * np.sqrt(1 - 1 / runs.size)
        values = np.concatenate([runs.least, runs.mean - spread, runs.mean + spread, runs.most])
        weights = np.concatenate([share * runs.size for share in (0, 0.5, 0.5, 0)])
        blank = [label.clear(len(values)) for label in self.labels]
        rows = Rows.joined(self[kept], Rows(values, weights, np.full(len(values), -1), blank))
        return rows[np.argsort(np.r_[np.flatnonzero(kept), np.tile(starts, 4)], kind="stable")]


def row_names(labels: list[pl.Series]) -> pl.Series:
    """The first few labels of each row, joined."""
    return pl.select(pl.concat_str(labels[:3], separator=" ", ignore_nulls=True)).to_series()
