"""One pass that keeps what pictures of the rows need: a sample, the oddest rows, and the groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eigenaxis.analysis.groups import Group, GroupTally, as_text
from eigenaxis.analysis.labelled_batches import INDEX, Batch, as_cells, labelled_batches
from eigenaxis.analysis.outliers import outliers
from eigenaxis.analysis.verdicts import Outliers
from eigenaxis.errors import EigenaxisError
from eigenaxis.model import Model
from eigenaxis.scoring import Scorer
from eigenaxis.sources.base import RowFunction, Source
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.checks import as_weights
from eigenaxis.sources.matrices import Floats, as_floats, to_host
from eigenaxis.sources.opening import as_table

SAMPLE_ROWS = 3000
_WORST_ROWS = (10, 100)
_WORST_CELLS = 1 << 21
_NAMING_SHARE = 0.75
# In standard deviations. Cells that are filled again from the model move the mean a little.
_MOST_DRIFT = {False: 1e-3, True: 0.1}


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What to keep. `color`, `label` and `weights` are a column's name, or a value for each row."""

    color: Any = None
    label: Any = None
    weights: Any = None
    max_rows: int = SAMPLE_ROWS
    alpha: float = 0.01
    training: bool | None = None
    """Whether these are the fitted rows. None leaves it to their count and mean."""
    row: int | str | None = None
    """The number or name of the one row to keep as the worst."""
    offer: bool = False
    """Whether to keep other columns to colour by."""


class Colouring(NamedTuple):
    """A column to colour by."""

    name: str
    values: list[Any]
    """For each kept row: text, a number, or None."""
    groups: tuple[Group, ...] | None
    """Measured on all the rows. None for a column with too many values."""


@dataclass(frozen=True, eq=False)
class Survey:
    """The kept rows are in the data's order."""

    axes: tuple[int, ...]
    """Those that were scored, counted from 0."""
    numbers: Floats
    """Of the kept rows: from 1 in a file, as people count, and from 0 in memory, as Python does."""
    names: list[str | None]
    scores: Floats
    """(kept, axes + 1). The last column is the distance from the axes that judge the rows."""
    t2: Floats
    spe: Floats
    colourings: tuple[Colouring, ...]
    """The one that was asked for comes first."""
    count: int
    """All the rows that were scored."""
    incomplete: int
    """Rows that were not, for their missing cells."""
    sampled: int
    """How many of them were drawn at random. The other kept rows are there for being odd."""
    is_fitted: bool
    n_flagged: int
    worst: Floats
    """Positions among the kept rows, oddest first."""
    verdicts: Outliers | None
    """On the `worst` rows; None without limits."""

    @property
    def flagged(self) -> Floats:
        """For each kept row."""
        if (verdicts := self.verdicts) is None:
            return np.zeros(len(self.t2), bool)
        return _excess(self.t2, self.spe, verdicts) > 1


def survey(
    model: Model,
    data: Any,
    axes: Sequence[int],
    judge: Model | None,
    wishes: Wishes,
    pictured: Model | None = None,
) -> Survey:
    """Score the rows on some axes of `pictured`, which extends `model`, and judge them.

    `judge` is a model that has outlier limits, if there is one.
    """
    if not (isinstance(wishes.max_rows, int | np.integer) and wishes.max_rows > 0):
        raise EigenaxisError(f"max_rows must be a whole number from 1 up, not {wishes.max_rows!r}.")
    table = as_table(data)
    state = _Pass(model, pictured or model, tuple(axes), judge, wishes)
    if table is not None:
        state.locate, state.first_number = table.locate, 1
    named = [wish for wish in (wishes.color, wishes.label, wishes.weights) if isinstance(wish, str)]
    for batch in labelled_batches(model, data if table is None else table, named, wishes.offer):
        state.add(batch)
    return state.result()


def _excess(t2: Floats, spe: Floats, limits: Outliers | None) -> Floats:
    """Above 1 for a flagged row."""
    if limits is None:
        return t2
    with np.errstate(all="ignore"):
        excess: Floats = np.fmax(t2 / limits.t2_flag_limit, spe / limits.spe_flag_limit)
    return excess


def _scores(scorer: Scorer, block: Block) -> Floats:
    return to_host(scorer.scores(block))


def _plain(cells: pl.Series) -> pl.Series:
    """Text or finite floats, with null for the rest."""
    if not cells.dtype.is_numeric():
        return cells.cast(pl.String).replace("", None)
    cells = cells.cast(pl.Float64)
    return cells.set(cells.is_finite().not_().fill_null(False), None)


@dataclass
class _Best:
    """The rows with the highest keys so far."""

    size: int
    keys: Floats = field(default_factory=lambda: np.empty(0))
    records: list[Any] = field(default_factory=list)

    def offer(self, keys: Floats, fetch: Callable[[Floats], Sequence[Any]]) -> None:
        (chosen,) = (keys > (self.keys[-1] if len(self.keys) == self.size else -np.inf)).nonzero()
        if len(chosen) > self.size:
            chosen = np.sort(chosen[np.argpartition(-keys[chosen], self.size)[: self.size]])
        if len(chosen):
            keys, records = np.append(self.keys, keys[chosen]), [*self.records, *fetch(chosen)]
            order = np.argsort(-keys, kind="stable")[: self.size]
            self.keys, self.records = keys[order], [records[at] for at in order]


class _Row(NamedTuple):
    number: int
    values: Floats
    """The scores, the distance from the axes, T² and SPE."""
    name: Any
    colours: tuple[Any, ...]
    cells: Floats | None = None
    """The analysed columns as they were given."""


class _Pass:
    locate: Callable[[int], str] | None = None
    first_number = 0

    def __init__(
        self,
        model: Model,
        pictured: Model,
        axes: tuple[int, ...],
        judge: Model | None,
        wishes: Wishes,
    ) -> None:
        self.model, self.axes, self.judge, self.wishes = model, axes, judge, wishes
        self.pictured = replace(
            pictured,
            components=pictured.components[list(axes)],
            variances=pictured.variances[list(axes)],
        )
        self.given = {
            purpose: as_cells(wish, purpose)
            for purpose in ("color", "label", "weights")
            if not isinstance(wish := getattr(wishes, purpose), str | None)
        }
        anywhere = np.zeros((1, model.n_columns))
        self.limits = [
            judge and outliers(judge, anywhere, wishes.alpha, own) for own in (False, True)
        ]
        self.sample = _Best(wishes.max_rows)
        self.worst = _Best(int(np.clip(_WORST_CELLS // model.n_columns, *_WORST_ROWS)))
        self.random = np.random.default_rng(0)
        self.tallies: dict[str, GroupTally] | None = None
        self.naming: str | None = None
        self.read = self.count = self.incomplete = 0
        self.weight, self.sums, self.n_flagged = 0.0, np.zeros(len(axes)), np.zeros(2, int)

    def add(self, batch: Batch) -> None:
        source = self.model.open(batch.rows)
        if self.locate is not None or self.read:
            source.locate = partial(self._locate_from, self.read)
        values, weights = self._measured(source, batch), self._weights(batch)
        is_scored = ~np.isnan(values[:, 0]) & (True if weights is None else weights > 0)
        (scored,) = is_scored.nonzero()
        if self.tallies is None:
            self._choose_columns(batch)
        colours = [_plain(cells) for cells in self._colour_cells(batch)]
        self._tally(
            values[scored],
            None if weights is None else weights[scored],
            [c[scored] for c in colours],
        )
        fetch = partial(self._fetch, batch, values, colours)
        self.sample.offer(np.where(is_scored, self.random.random(batch.count), -np.inf), fetch)
        excess = _excess(values[:, -2], values[:, -1], self.limits[True])
        if self.wishes.row is not None:
            is_scored &= self._is_wanted(batch)
        self.worst.offer(np.where(is_scored, excess, -np.inf), partial(_with_cells, fetch, source))
        self.read += batch.count
        self.incomplete += int(np.isnan(values[:, 0]).sum())

    def _locate_from(self, first: int, row: int) -> str:
        return (self.locate or "row {}".format)(first + row)

    def _measured(self, source: Source, batch: Batch) -> Floats:
        width, variances = len(self.axes), self.pictured.variances
        values = np.zeros((batch.count, width + 3))
        scorer = self.pictured.scorer(self.model.missing)
        scores = source.map(RowFunction(partial(_scores, scorer), width, None), values[:, :width])
        if self.judge is not None:
            verdicts = outliers(self.judge, batch.rows, self.wishes.alpha)
            values[:, -2], values[:, -1] = verdicts.t2, verdicts.spe
        else:
            values[:, -2] = np.square(scores) @ (1 / np.where(variances > 0, variances, np.inf))
            errors = RowFunction(partial(_errors, scorer), None, None)
            source.map(errors, values[:, -1])
        values[:, width] = np.sqrt(values[:, -1])
        return values

    def _wished(self, purpose: str, batch: Batch) -> pl.Series | None:
        if (given := self.given.get(purpose)) is None:
            name = getattr(self.wishes, purpose)
            return None if name is None else batch.cells[name]
        if len(given) < self.read + batch.count:
            raise _wrong_count(purpose, len(given), "more")
        return given.slice(self.read, batch.count)

    def _weights(self, batch: Batch) -> Floats | None:
        cells = self._wished("weights", batch)
        return None if cells is None else as_weights(cells.to_numpy(), batch.count)

    def _choose_columns(self, batch: Batch) -> None:
        """By the first batch: a column to name the rows, and the others to colour by."""
        wishes = self.wishes
        names = (name for name in sorted(batch.cells, key=INDEX.__ne__) if _names_rows(name, batch))
        self.naming = wishes.label if isinstance(wishes.label, str) else next(names, None)
        asked = (
            []
            if wishes.color is None
            else [wishes.color if isinstance(wishes.color, str) else INDEX]
        )
        taken = {*asked, self.naming, INDEX}
        offered = [name for name in batch.cells if wishes.offer and name not in taken]
        self.tallies = {name: GroupTally() for name in [*asked, *offered]}

    def _colour_cells(self, batch: Batch) -> list[pl.Series]:
        asked = self._wished("color", batch)
        names = list(self.tallies or ())[asked is not None :]
        return [*([] if asked is None else [asked]), *(batch.cells[name] for name in names)]

    def _tally(self, values: Floats, weights: Floats | None, colours: list[pl.Series]) -> None:
        self.count += len(values)
        each = np.ones(len(values)) if weights is None else weights
        self.weight += each.sum()
        self.sums += each @ values[:, :-3]
        if self.judge is not None:
            excesses = (_excess(values[:, -2], values[:, -1], limits) for limits in self.limits)
            self.n_flagged += [np.count_nonzero(excess > 1) for excess in excesses]
        for tally, cells in zip((self.tallies or {}).values(), colours, strict=True):
            tally.add(cells, values[:, :-2], weights)

    def _names(self, batch: Batch) -> pl.Series | None:
        names = self._wished("label", batch)
        return batch.cells.get(self.naming) if names is None and self.naming is not None else names

    def _is_wanted(self, batch: Batch) -> Floats:
        row, names = self.wishes.row, self._names(batch)
        if isinstance(row, str) and names is not None:
            return (names.cast(pl.String) == row).fill_null(False).to_numpy()
        numbers = np.arange(batch.count) + self.read + self.first_number
        return np.asarray(numbers == row)

    def _fetch(
        self, batch: Batch, values: Floats, colours: list[pl.Series], rows: Floats
    ) -> list[_Row]:
        naming = self._names(batch)
        names = [None] * len(rows) if naming is None else naming[rows].cast(_name_type(naming))
        cells = [column[rows].to_list() for column in colours]
        return [
            _Row(self.read + int(row), numbers, name, tuple(own))
            for row, numbers, name, *own in zip(rows, values[rows], names, *cells, strict=True)
        ]

    def _is_fitted(self) -> bool:
        model, n_rows = self.model, self.model.n_rows or 0
        if self.wishes.training is not None:
            return self.wishes.training
        if model.robust:
            # Such a fit counts only the rows that it kept, which are over half of them.
            return bool(n_rows <= self.weight <= 2 * n_rows)
        slack = _MOST_DRIFT[model.filled_share > 0] * np.sqrt(self.pictured.variances.max())
        is_centred = np.abs(self.sums / self.weight).max() <= slack
        return bool(abs(self.weight - n_rows) <= 1e-9 * n_rows and is_centred)

    def result(self) -> Survey:
        for purpose, given in self.given.items():
            if len(given) != self.read:
                raise _wrong_count(purpose, len(given), f"{self.read:,}")
        if not self.count:
            raise EigenaxisError("The data has no rows, or none that is complete and has weight.")
        if not self.worst.records:
            raise EigenaxisError(
                f"No complete row has the name or number {self.wishes.row!r}. The rows are numbered "
                f"{self.first_number} to {self.first_number + self.read - 1:,}; label= gives their names."
            )
        is_fitted, worst = self._is_fitted(), self.worst.records
        oddness = np.array([row.values[-2:] for row in worst]).T
        order = np.argsort(-_excess(oddness[0], oddness[1], self.limits[is_fitted]), kind="stable")
        worst = [worst[at] for at in order]
        by_number = {row.number: row for row in (*self.sample.records, *worst)}
        numbers = np.array(sorted(by_number))
        kept = [by_number[number] for number in numbers]
        values = np.array([row.values for row in kept])
        cells = np.array([row.cells for row in worst])
        return Survey(
            axes=self.axes,
            numbers=numbers + self.first_number,
            names=[None if row.name is None else as_text(row.name) for row in kept],
            scores=values[:, :-2],
            t2=values[:, -2],
            spe=values[:, -1],
            colourings=tuple(
                Colouring(name, [row.colours[at] for row in kept], tally.groups())
                for at, (name, tally) in enumerate((self.tallies or {}).items())
            ),
            count=self.count,
            incomplete=self.incomplete,
            sampled=len(self.sample.records),
            is_fitted=is_fitted,
            n_flagged=int(self.n_flagged[int(is_fitted)]),
            worst=np.searchsorted(numbers, [row.number for row in worst]),
            verdicts=self.judge and outliers(self.judge, cells, self.wishes.alpha, is_fitted),
        )


def _errors(scorer: Scorer, block: Block) -> Floats:
    return to_host(scorer.errors(block))


def _with_cells(fetch: Callable[[Floats], list[_Row]], source: Source, rows: Floats) -> list[_Row]:
    pieces = [
        as_floats(
            part.take(rows[(part.rows[0] <= rows) & (rows <= part.rows[-1])] - part.rows[0]).values
        )
        for part in source.parts()
    ]
    cells = np.vstack(pieces).astype(source.float_type)
    return [row._replace(cells=own) for row, own in zip(fetch(rows), cells, strict=True)]


def _names_rows(name: str, batch: Batch) -> bool:
    cells = batch.cells[name]
    if name == INDEX:
        return True
    return not cells.dtype.is_numeric() and cells.n_unique() > _NAMING_SHARE * len(cells)


def _name_type(cells: pl.Series) -> Any:
    return pl.Float64 if cells.dtype.is_float() else pl.String


def _wrong_count(purpose: str, given: int, rows: str) -> EigenaxisError:
    return EigenaxisError(
        f"{purpose} has {given:,} values, and the data has {rows} rows. Give one value for each "
        "row, or the name of a column."
    )
