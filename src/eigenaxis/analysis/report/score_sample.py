"""One pass that keeps what charts of the rows need: a sample, the outliers, and the groups."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eigenaxis.analysis.fitted_rows import RowTotals
from eigenaxis.analysis.interpreting.rotation import Rotation
from eigenaxis.analysis.outliers.detect import outliers_by, rule_for
from eigenaxis.analysis.outliers.result import Outliers, Rule
from eigenaxis.analysis.report.groups import GroupTally, as_text
from eigenaxis.analysis.report.kept_rows import Colouring, ScoreSample
from eigenaxis.analysis.report.plot_options import PlotOptions, choose_shown_columns
from eigenaxis.analysis.report.timeline import Timeline, TimelineTally
from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.forking import require_polars
from eigenaxis.floats import Floats
from eigenaxis.model import Model, scorer_of
from eigenaxis.scoring import Scorer
from eigenaxis.sources.blocks import Block, DataError
from eigenaxis.sources.checks import as_weights
from eigenaxis.sources.column import Column
from eigenaxis.sources.dataset import Batch
from eigenaxis.sources.dates import read_dates
from eigenaxis.sources.opening import as_table, open_rows
from eigenaxis.sources.passes import RowFunction
from eigenaxis.sources.sample import lottery_keys

_WORST_ROWS = (10, 100)
_WORST_CELLS = 1 << 21
_MIN_DISTINCT_DATES = 5


def sample_scores(
    model: Model,
    data: Any,
    drawn: Sequence[int],
    limits_from: Model | None,
    options: PlotOptions,
    extended: Model | None = None,
) -> ScoreSample:
    """Score the rows on some components of the model, or of `extended`, which has more.

    `limits_from` is the model by which outliers are found, if there is one.
    """
    require_polars()
    state = _Pass(model, extended or model, tuple(drawn), limits_from, options, data)
    shown = state.shown
    wanted = shown.label, shown.weights, shown.times and shown.times.column, *shown.colours
    side = [item for item in dict.fromkeys(wanted) if item is not None]
    for batch in state.dataset.batches(side):
        state.add(batch, dict(zip(side, batch.columns, strict=True)))
    return state.result()


def _rules(model: Model | None, data: Any, options: PlotOptions) -> Sequence[Rule | None]:
    """For new rows, and for fitted ones. Only the end of the pass may tell which these are."""
    if model is None:
        return None, None
    new = rule_for(model, data, options.alpha, training=False)
    if options.training is not None and not options.training:
        return new, new
    return new, rule_for(model, data, options.alpha, True, options.weights)


def _excess(t2: Floats, spe: Floats, rule: Rule | None) -> Floats:
    """Above 1 for a flagged row."""
    return t2 if rule is None else rule.excess(t2, spe)


@dataclass
class _Highest:
    """The rows with the highest keys so far."""

    size: int
    keys: Floats = field(default_factory=lambda: np.empty(0))
    records: list[Any] = field(default_factory=list)

    def offer(self, keys: Floats, fetch: Callable[[Floats], Iterator[Any]]) -> None:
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
    """Its row of `ScoreSample.scores`, then T² and SPE."""
    weight: float
    name: Any
    colours: list[Any]
    cells: Floats | None = None
    """The analysed columns as they were given, if it may be an outlier."""


class _Pass:
    """What is known of the rows read so far."""

    def __init__(
        self,
        model: Model,
        extended: Model,
        drawn: tuple[int, ...],
        limits_from: Model | None,
        options: PlotOptions,
        data: Any,
    ) -> None:
        self.model, self.drawn, self.options = model, drawn, options
        table = as_table(data)
        data, self.first_number = (data, 0) if table is None else (table, 1)
        self.rules = _rules(limits_from, data, options)
        self.dataset = open_rows(data, model.schema)
        self.shown = choose_shown_columns(model, self.dataset, options)
        # A batch's columns have been picked already.
        schema = model.schema._replace(picked=None)
        self.limits_from = limits_from and replace(limits_from, schema=schema)
        self.row_scorer = replace(scorer_of(model), schema=schema)
        components, variances = extended.components[list(drawn)], extended.variances[list(drawn)]
        self.scorer = scorer_of(replace(extended, components=components, variances=variances))
        self.rotated = _rotated_scorer(options.rotation, drawn)
        self.timeline: TimelineTally | None = None
        if limits_from and (self.shown.times or options.times_by_order):
            limits = np.min([rule.flag_limits for rule in self.rules if rule], axis=0)
            self.timeline = TimelineTally(options.max_rows, limits)
        self.sample = _Highest(options.max_rows)
        # A page tells what is to blame for any flagged row that its reader picks.
        is_narrow = options.max_rows * model.n_columns <= 2 * _WORST_CELLS
        self.keeps_cells = options.offers_colours and limits_from is not None and is_narrow
        self.worst = _Highest(int(np.clip(_WORST_CELLS // model.n_columns, *_WORST_ROWS)))
        self.tallies = [GroupTally() for _ in self.shown.colours]
        self.read = self.count = self.incomplete = 0
        self.totals, self.n_flagged = RowTotals(), np.zeros(2, int)

    def add(self, batch: Batch, columns: dict[Any, Column]) -> None:
        block, shown = batch.block, self.shown
        values, numbers = self._statistics(block), block.row_numbers()
        label = columns.get(shown.label)
        if shown.is_named_by_index and batch.index is not None:
            label = Column.of(batch.index)
        names = None if label is None else _as_names(label.to_polars())
        colours = [_as_colours(columns[colour].to_polars()) for colour in shown.colours]
        weights = None if shown.weights is None else self._weights(columns[shown.weights])
        is_complete = ~np.isnan(values[:, 0])
        is_scored = is_complete if weights is None else is_complete & (weights > 0)
        self.read += len(numbers)
        self.incomplete += int(np.count_nonzero(~is_complete))
        self._tally(is_scored, values, weights, colours)
        if self.timeline is not None:
            times = self._times(batch, columns)[is_scored]
            self.timeline.add(times, numbers[is_scored] + self.first_number, values[is_scored, -2:])
        excess = _excess(values[:, -2], values[:, -1], self.rules[True])

        def fetch(rows: Floats) -> Iterator[_Row]:
            named = [None] * len(rows) if names is None else names[rows].to_list()
            cells = [column[rows].to_list() for column in colours]
            for at, (row, name) in enumerate(zip(rows, named, strict=True)):
                weight, own = 1.0 if weights is None else weights[row], [c[at] for c in cells]
                yield _Row(int(numbers[row]), values[row].copy(), weight, name, own)

        def fetch_with_cells(rows: Floats) -> Iterator[_Row]:
            cells = block.values.take(rows).to_floats().astype(self.dataset.float_type)
            return (row._replace(cells=own) for row, own in zip(fetch(rows), cells, strict=True))

        keys = np.where(is_scored, -lottery_keys(numbers), -np.inf)
        self.sample.offer(keys, fetch_with_cells if self.keeps_cells else fetch)
        if isinstance(wanted := self.options.row, str) and names is not None:
            is_scored = is_scored & (names.cast(pl.String) == wanted).fill_null(False).to_numpy()
        elif wanted is not None:
            is_scored = is_scored & (numbers + self.first_number == wanted)
        self.worst.offer(np.where(is_scored, excess, -np.inf), fetch_with_cells)

    def _times(self, batch: Batch, columns: dict[Any, Column]) -> Floats:
        if (times := self.shown.times) is None:
            return batch.block.row_numbers() + float(self.first_number)
        cells = Column.of(batch.index) if times.column is None else columns[times.column]
        if times.date_format is None:
            return cells.to_polars().cast(pl.Float64, strict=False).to_numpy()
        return read_dates(cells.to_polars(), times.date_format)

    def _weights(self, column: Column) -> Floats | None:
        try:
            return as_weights(column.cells(), None)
        except DataError as error:
            raise error.located(None, self._locate) from None

    def _locate(self, row: int) -> Phrase:
        """For a row of the batch that is being read."""
        return self.dataset.locate(self.read + row)

    def _outliers(self, rows: Any, training: bool) -> Outliers | None:
        model, rule = self.limits_from, self.rules[training]
        return None if model is None or rule is None else outliers_by(rule, model, rows)

    def _statistics(self, block: Block) -> Floats:
        """The `_Row.values` of each row."""
        width, rows = len(self.drawn), self.row_scorer.open(block.values)
        rows.locate = self._locate
        n_rotated = 0 if self.rotated is None else len(self.rotated.components)
        values = np.zeros((len(block.rows), width + n_rotated + 3))
        if self.rotated is not None:
            rows.map(RowFunction(self.rotated.scores, n_rotated, None), values[:, width + 1 : -2])
        scores = rows.map(RowFunction(self.scorer.scores, width, None), values[:, :width])
        if (found := self._outliers(block.values, True)) is not None:
            values[:, -2], values[:, -1] = found.t2, found.spe
        else:
            values[:, -2] = np.square(scores / np.sqrt(self.scorer.variances)).sum(axis=1)
            rows.map(RowFunction(self.scorer.errors, None, None), values[:, -1])
        values[:, width] = np.sqrt(values[:, -1])
        return values

    def _tally(
        self, is_scored: Floats, values: Floats, weights: Floats | None, colours: list[pl.Series]
    ) -> None:
        if not is_scored.all():
            values, colours = values[is_scored], [cells.filter(is_scored) for cells in colours]
            weights = None if weights is None else weights[is_scored]
        self.count += len(values)
        each = np.ones(len(values)) if weights is None else weights
        self.totals += RowTotals.of_scores(self.model, values[:, : len(self.drawn)], each)
        if self.limits_from is not None:
            excesses = (_excess(values[:, -2], values[:, -1], rule) for rule in self.rules)
            self.n_flagged += [np.count_nonzero(excess > 1) for excess in excesses]
        for tally, cells in zip(self.tallies, colours, strict=True):
            tally.add(cells, values[:, :-2], weights)

    def _worst_first(self, rows: list[_Row], is_fitted: bool, least: float = -1) -> list[_Row]:
        """Those of the rows that are more than `least` times a limit."""
        t2, spe = np.reshape([row.values[-2:] for row in rows], (-1, 2)).T
        excess = _excess(t2, spe, self.rules[is_fitted])
        return [rows[at] for at in np.argsort(-excess, kind="stable") if excess[at] > least]

    def _judged(self, rows: list[_Row], kept: Floats, is_fitted: bool) -> tuple[Floats, Any]:
        """The rows' positions among the `kept` numbers, and their `Outliers`."""
        positions = np.searchsorted(kept, [row.number for row in rows])
        return positions, self._outliers(np.array([row.cells for row in rows]), is_fitted)

    def _timeline(self) -> Timeline | None:
        if (tally := self.timeline) is None:
            return None
        if (times := self.shown.times) is None:
            return tally.timeline(None, False)
        if tally.undated == tally.count:
            if self.options.times_by_order:
                raise EigenaxisError("charts.no_times")
            return None
        name = times.column if isinstance(times.column, str) else ""
        timeline = tally.timeline(name, times.date_format is not None)
        is_telling = len(np.unique(timeline.times)) >= _MIN_DISTINCT_DATES
        return timeline if is_telling or self.options.times_by_order else None

    def _colourings(self, kept: Sequence[_Row]) -> Iterator[Colouring]:
        for at, (colour, tally) in enumerate(zip(self.shown.colours, self.tallies, strict=True)):
            values, groups = [row.colours[at] for row in kept], tally.groups()
            if colour == self.shown.shape and groups is None:
                raise EigenaxisError("charts.bad_shape")
            is_asked = colour == self.shown.shape or (at == 0 and self.options.color is not None)
            # Text that hardly repeats, such as addresses, groups nothing and is not ours to share.
            is_grouping = groups is not None and 2 * len(groups) <= self.count
            if is_asked or (len(set(values)) > 1 and is_grouping):
                yield Colouring(colour if isinstance(colour, str) else "", values, groups)

    def result(self) -> ScoreSample:
        if not self.count:
            raise EigenaxisError("plot.no_usable_rows")
        model, shown, training = self.model, self.shown, self.options.training
        is_fitted = self.totals.mismatch(model) is None if training is None else bool(training)
        if not (worst := self._worst_first(self.worst.records, is_fitted)):
            span = {"first": self.first_number, "last": self.first_number + self.read - 1}
            raise EigenaxisError("plot.unknown_row", row=repr(self.options.row), **span)
        random, extreme = ({row.number: row for row in r} for r in (self.sample.records, worst))
        by_number = random | extreme
        others = [row for at, row in random.items() if row.cells is not None and at not in extreme]
        others = self._worst_first(others, is_fitted, least=1)
        numbers = np.array(sorted(by_number))
        kept = [by_number[number] for number in numbers]
        values = np.array([row.values for row in kept])
        positions, outliers = self._judged(worst, numbers, is_fitted)
        used = {*model.column_names, shown.weights}
        unused = [name for name in self.dataset.numeric_headings if name not in used]
        return ScoreSample(
            drawn=self.drawn,
            numbers=numbers + self.first_number,
            names=[None if row.name is None else as_text(row.name) for row in kept],
            label=shown.label if isinstance(shown.label, str) else None,
            is_personal=shown.is_personal,
            scores=values[:, :-2],
            weights=np.array([row.weight for row in kept]),
            is_random=np.isin(numbers, list(random)),
            t2=values[:, -2],
            spe=values[:, -1],
            colourings=tuple(self._colourings(kept)),
            shaped_by=None if shown.shape is None else shown.colours.index(shown.shape),
            unused=tuple(unused) if model.columns else (),
            count=self.count,
            incomplete=self.incomplete,
            is_fitted=is_fitted,
            n_flagged=int(self.n_flagged[int(is_fitted)]),
            worst=positions,
            outliers=outliers,
            also_flagged=self._judged(others, numbers, is_fitted) if others else None,
            timeline=self._timeline(),
            dataset=self.dataset,
            shown=shown,
        )


def _rotated_scorer(rotation: Rotation | None, drawn: Sequence[int]) -> Scorer | None:
    """Its scores are those on the rotated components among `drawn`."""
    if rotation is None:
        return None
    model, shown = rotation.model, [at for at in drawn if at < rotation.n_components]
    mixes = rotation.score_matrix[:, shown].T / np.sqrt(model.variances)
    variances = np.ones(len(shown))
    return scorer_of(replace(model, components=mixes @ model.components, variances=variances))


def _as_names(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Float64 if cells.dtype.is_float() else pl.String)


def _as_colours(cells: pl.Series) -> pl.Series:
    """Text or finite floats, with null for the rest."""
    if not cells.dtype.is_numeric():
        return cells.cast(pl.String).replace("", None)
    cells = cells.cast(pl.Float64)
    return cells.set(cells.is_finite().not_().fill_null(False), None)
