"""One pass that keeps what pictures of the rows need: a sample, the oddest rows, and the groups."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eigenaxis.analysis.outliers.detect import outliers_by, rule_for
from eigenaxis.analysis.outliers.fitted_sample import rows_given
from eigenaxis.analysis.outliers.result import Outliers, Rule
from eigenaxis.analysis.report.batches import Batch, labelled_batches
from eigenaxis.analysis.report.groups import Group, GroupTally, as_text
from eigenaxis.analysis.report.plot_options import PlotOptions, WishedCells
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.model import Model, scorer_of
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.opening import as_table
from eigenaxis.sources.passes import RowFunction
from eigenaxis.sources.sample import lottery_keys

_WORST_ROWS = (10, 100)
_WORST_CELLS = 1 << 21
# In standard deviations. Cells that are filled again from the model move the mean a little.
_MOST_DRIFT = {False: 1e-3, True: 0.1}


class Colouring(NamedTuple):
    """A column to colour by."""

    name: str
    values: list[Any]
    """For each kept row: text, a number, or None."""
    groups: tuple[Group, ...] | None
    """Measured on all the rows. None for a column with too many values."""


@dataclass(frozen=True, eq=False)
class ScoreSample:
    """The kept rows are in the data's order."""

    axes: tuple[int, ...]
    """Those that were scored, counted from 0."""
    numbers: Floats
    """Of the kept rows: from 1 in a file, as people count, and from 0 in memory, as Python does."""
    names: list[str | None]
    label: str | None
    """The column that the names come from, if they come from one."""
    is_personal: bool
    """Whether the table is about people, so that no label was kept unless asked for."""
    scores: Floats
    """(kept, axes + 1). The last column is the distance from the axes that judge the rows."""
    t2: Floats
    spe: Floats
    colourings: tuple[Colouring, ...]
    """The one that was asked for comes first."""
    unused: tuple[str, ...]
    """Numeric columns that the model does not analyse."""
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
        return _excess(self.t2, self.spe, verdicts.rule) > 1


def survey(
    model: Model,
    data: Any,
    axes: Sequence[int],
    judge: Model | None,
    wishes: PlotOptions,
    pictured: Model | None = None,
) -> ScoreSample:
    """Score the rows on some axes of the model, or of `pictured`, which extends it.

    `judge` is a model that has outlier limits, if there is one.
    """
    table, wished = as_table(data), WishedCells(wishes, data)
    data = data if table is None else table
    state = _Pass(model, pictured or model, tuple(axes), judge, wishes, wished)
    if table is not None:
        state.locate, state.first_number = table.locate, 1
    if judge is not None:
        state.rules = _rules(judge, data, wishes)
    for batch in labelled_batches(model, data, list(wished.columns.values())):
        state.add(batch)
    return state.result()


def _rules(judge: Model, data: Any, wishes: PlotOptions) -> list[Rule | None]:
    """For new rows, and for fitted ones. Only the end of the pass may tell which these are."""
    new = rule_for(judge, data, wishes.alpha, training=False)
    if wishes.training is not None and not wishes.training:
        return [new, new]
    return [new, rule_for(judge, data, wishes.alpha, True, wishes.weights)]


def _excess(t2: Floats, spe: Floats, rule: Rule | None) -> Floats:
    """Above 1 for a flagged row."""
    return t2 if rule is None else rule.excess(t2, spe)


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
    """What is known of the rows read so far."""

    locate: Callable[[int], str] | None = None
    first_number = 0
    rules: Sequence[Rule | None] = (None, None)

    def __init__(
        self,
        model: Model,
        pictured: Model,
        axes: tuple[int, ...],
        judge: Model | None,
        wishes: PlotOptions,
        wished: WishedCells,
    ) -> None:
        self.model, self.axes, self.judge = model, axes, judge
        self.wishes, self.wished = wishes, wished
        components, variances = pictured.components[list(axes)], pictured.variances[list(axes)]
        self.scorer = scorer_of(replace(pictured, components=components, variances=variances))
        self.sample = _Best(wishes.max_rows)
        self.worst = _Best(int(np.clip(_WORST_CELLS // model.n_columns, *_WORST_ROWS)))
        self.tallies: list[tuple[str, GroupTally]] = []
        self.unused: tuple[str, ...] = ()
        self.read = self.count = self.incomplete = 0
        self.weight, self.sums, self.n_flagged = 0.0, np.zeros(len(axes)), np.zeros(2, int)

    def add(self, batch: Batch) -> None:
        dataset = scorer_of(self.model).open(batch.rows)
        if self.locate is not None or batch.first:
            dataset.locate = lambda row: (self.locate or "row {}".format)(batch.first + row)
        values = self._measured(dataset, batch)
        if not batch.first:
            self._settle(batch)
        names, colours, weights = (
            self.wished.names(batch),
            self.wished.colours(batch),
            self.wished.weights(batch),
        )
        is_complete = ~np.isnan(values[:, 0])
        is_scored = is_complete if weights is None else is_complete & (weights > 0)
        self.read += batch.count
        self.incomplete += int(np.count_nonzero(~is_complete))
        self._tally(is_scored, values, weights, colours)
        fetch = partial(_fetch, batch.first, values, names, colours)
        keys = lottery_keys(batch.first + np.arange(batch.count))
        self.sample.offer(np.where(is_scored, -keys, -np.inf), fetch)
        if self.wishes.row is not None:
            is_scored = is_scored & self._is_wanted(batch, names)
        excess = _excess(values[:, -2], values[:, -1], self.rules[True])
        self.worst.offer(np.where(is_scored, excess, -np.inf), partial(_with_cells, fetch, dataset))

    def _verdicts(self, rows: Any, training: bool) -> Outliers | None:
        judge, rule = self.judge, self.rules[training]
        return None if judge is None or rule is None else outliers_by(rule, judge, rows)

    def _settle(self, first: Batch) -> None:
        used = {*self.model.column_names, self.wished.columns.get("weights")}
        self.unused = tuple(
            name for name in first.numeric if self.model.columns and name not in used
        )
        self.tallies = [(name, GroupTally()) for name in self.wished.settle(first)]

    def _measured(self, dataset: Dataset, batch: Batch) -> Floats:
        """The scores, the distance from the axes, T² and SPE."""
        width = len(self.axes)
        values = np.zeros((batch.count, width + 3))
        scoring = RowFunction(self.scorer.scores, width, None)
        scores = dataset.map(scoring, values[:, :width])
        if (verdicts := self._verdicts(batch.rows, True)) is not None:
            values[:, -2], values[:, -1] = verdicts.t2, verdicts.spe
        else:
            values[:, -2] = np.square(scores / np.sqrt(self.scorer.variances)).sum(axis=1)
            dataset.map(RowFunction(self.scorer.errors, None, None), values[:, -1])
        values[:, width] = np.sqrt(values[:, -1])
        return values

    def _tally(
        self, is_scored: Floats, values: Floats, weights: Floats | None, colours: list[pl.Series]
    ) -> None:
        if not is_scored.all():
            values, colours = values[is_scored], [cells.filter(is_scored) for cells in colours]
            weights = None if weights is None else weights[is_scored]
        each = np.ones(len(values)) if weights is None else weights
        self.count += len(values)
        self.weight += each.sum()
        self.sums += each @ values[:, :-3]
        if self.judge is not None:
            excesses = (_excess(values[:, -2], values[:, -1], rule) for rule in self.rules)
            self.n_flagged += [np.count_nonzero(excess > 1) for excess in excesses]
        for (_, tally), cells in zip(self.tallies, colours, strict=True):
            tally.add(cells, values[:, :-2], weights)

    def _is_wanted(self, batch: Batch, names: pl.Series | None) -> Floats:
        if isinstance(self.wishes.row, str) and names is not None:
            return (names.cast(pl.String) == self.wishes.row).fill_null(False).to_numpy()
        return np.asarray(
            np.arange(batch.count) + batch.first + self.first_number == self.wishes.row
        )

    def _is_fitted(self) -> bool:
        model, n_rows = self.model, self.model.n_rows or 0
        if self.wishes.training is not None:
            return bool(self.wishes.training)
        if model.robust:
            return bool(np.isclose(self.weight, rows_given(model), 1e-9, 1e-6))
        slack = _MOST_DRIFT[model.filled_share > 0] * np.sqrt(self.scorer.variances.max())
        is_centred = np.abs(self.sums / self.weight).max() <= slack
        return bool(np.isclose(self.weight, n_rows, 1e-9, 0) and is_centred)

    def _oddest_first(self, is_fitted: bool) -> list[_Row]:
        if not (worst := self.worst.records):
            raise EigenaxisError(
                f"No complete row has the name or number {self.wishes.row!r}. The rows are "
                f"numbered {self.first_number} to {self.first_number + self.read - 1:,}, and "
                "label= gives their names."
            )
        t2, spe = np.array([row.values[-2:] for row in worst]).T
        return [
            worst[at] for at in np.argsort(-_excess(t2, spe, self.rules[is_fitted]), kind="stable")
        ]

    def _colourings(self, kept: Sequence[_Row]) -> Iterator[Colouring]:
        for at, (name, tally) in enumerate(self.tallies):
            values, groups = [row.colours[at] for row in kept], tally.groups()
            is_asked = at == 0 and self.wishes.color is not None
            # Text that hardly repeats, such as addresses, groups nothing and is not ours to share.
            is_grouping = groups is not None and 2 * len(groups) <= self.count
            if is_asked or (len(set(values)) > 1 and is_grouping):
                yield Colouring(name, values, groups)

    def result(self) -> ScoreSample:
        self.wished.require_count(self.read)
        if not self.count:
            raise EigenaxisError("The data has no rows, or none that is complete and has weight.")
        is_fitted = self._is_fitted()
        worst = self._oddest_first(is_fitted)
        by_number = {row.number: row for row in (*self.sample.records, *worst)}
        numbers = np.array(sorted(by_number))
        kept = [by_number[number] for number in numbers]
        values, cells = (
            np.array([row.values for row in kept]),
            np.array([row.cells for row in worst]),
        )
        return ScoreSample(
            axes=self.axes,
            numbers=numbers + self.first_number,
            names=[None if row.name is None else as_text(row.name) for row in kept],
            label=self.wished.columns.get("label") or None,
            is_personal=self.wished.is_personal,
            scores=values[:, :-2],
            t2=values[:, -2],
            spe=values[:, -1],
            colourings=tuple(self._colourings(kept)),
            unused=self.unused,
            count=self.count,
            incomplete=self.incomplete,
            sampled=len(self.sample.records),
            is_fitted=is_fitted,
            n_flagged=int(self.n_flagged[int(is_fitted)]),
            worst=np.searchsorted(numbers, [row.number for row in worst]),
            verdicts=self._verdicts(cells, is_fitted),
        )


def _fetch(
    first: int, values: Floats, names: pl.Series | None, colours: list[pl.Series], rows: Floats
) -> list[_Row]:
    named = [None] * len(rows) if names is None else names[rows].to_list()
    cells = [column[rows].to_list() for column in colours]
    return [
        _Row(first + int(row), numbers, name, tuple(own))
        for row, numbers, name, *own in zip(rows, values[rows], named, *cells, strict=True)
    ]


def _with_cells(
    fetch: Callable[[Floats], list[_Row]], dataset: Dataset, rows: Floats
) -> list[_Row]:
    pieces = []
    for part in dataset.parts():
        first, last = part.rows[0], part.rows[-1]
        pieces.append(part.take(rows[(first <= rows) & (rows <= last)] - first).values.to_floats())
    cells = np.vstack(pieces).astype(dataset.float_type)
    return [row._replace(cells=own) for row, own in zip(fetch(rows), cells, strict=True)]
