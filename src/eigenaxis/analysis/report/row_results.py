"""One pass that lists every row: its scores, whether it is an outlier, or why it was left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eigenaxis.analysis.outliers.detect import outliers_by
from eigenaxis.analysis.outliers.result import Rule
from eigenaxis.analysis.report.overview import Overview
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.sources.blocks import Block, Step
from eigenaxis.sources.checks import as_weights
from eigenaxis.sources.column import Column
from eigenaxis.sources.opening import as_table

MAX_LISTED = 100_000
"""Of the outliers, and of the rows left out."""
_MAX_NAMED_COLUMNS = 8


class RowResults(NamedTuple):
    """Each frame starts with `number` and `name`, which is null where a row has none."""

    scored: pl.DataFrame | None
    """Then `z0`, `z1`, …, and `c0`, `c1`, … for the `groupings`. None if not asked for."""
    groupings: list[str]
    """The label columns that the report colours rows by; "" for values that were given."""
    outliers: pl.DataFrame | None
    """Most extreme first, with `t2`, `spe`, `excess`, `p` and `blame`. None without limits."""
    left_out: pl.DataFrame
    """With a `reason`, "missing", "weightless" or "robust", and the missing `columns`."""
    n_left_out: int


def row_results(view: Overview, model: Model, with_scores: bool) -> RowResults:
    """Scores are on the components of `model`. Only they take memory for each row."""
    dataset, shown = view.sample.dataset, view.sample.shown
    first_number = int(as_table(view.data) is not None)
    offered = {colouring.name for colouring in view.sample.colourings}
    groupings = [item for item in shown.colours if _name_of(item) in offered]
    side = [item for item in (shown.label, shown.weights, *groupings) if item is not None]
    lister = _Lister.of(view, model)
    scored, outliers, left_out, n_left_out = [], None, None, 0
    for block, values, index in dataset.batches(side):
        columns = dict(zip(side, values, strict=True))
        by_index = shown.is_named_by_index and index is not None
        label = Column.of(index) if by_index else columns.get(shown.label)  # type: ignore[arg-type]
        rows = pl.DataFrame({"number": block.row_numbers() + first_number})
        rows = rows.with_columns(name=None if label is None else _plain(label))
        scores = lister.model.transform(block.values, out=np.empty((len(rows), model.n_components)))
        is_complete = ~np.isnan(scores[:, 0])
        weights = (
            None if shown.weights is None else as_weights(columns[shown.weights].cells(), None)
        )
        is_scored = is_complete if weights is None else is_complete & (weights > 0)
        if with_scores:
            cells = {f"z{at}": pl.Series(column) for at, column in enumerate(scores.T)}
            cells |= {f"c{at}": _plain(columns[item]) for at, item in enumerate(groupings)}
            scored.append(rows.with_columns(**cells).filter(is_scored))
        if (flagged := lister.outliers(block, rows, is_scored)) is not None:
            outliers = _joined([outliers, flagged]).sort(-pl.col("excess"), "number")[:MAX_LISTED]
        for piece in lister.left_out(block, rows, is_complete, is_scored):
            left_out = _joined([left_out, piece]).sort("number")[:MAX_LISTED]
            n_left_out += len(piece)
    assert left_out is not None
    names = list(map(_name_of, groupings))
    return RowResults(_joined(scored) if scored else None, names, outliers, left_out, n_left_out)


@dataclass(frozen=True)
class _Lister:
    """Its models take a batch's columns, which have been picked already."""

    model: Model
    limits_from: Model | None
    rule: Rule | None
    screening: Sequence[Step]
    """The steps by which a robust fit left rows out."""

    @classmethod
    def of(cls, view: Overview, model: Model) -> "_Lister":
        schema, found = model.schema._replace(picked=None), view.sample.outliers
        limits_from = view.limits_from and replace(view.limits_from, schema=schema)
        screening: Sequence[Step] = ()
        if view.refits is not None and (screen := view.refits.rows.screen) is not None:
            screening = (*model.preprocessing.steps, screen)
        rule = None if found is None else found.rule
        return cls(replace(model, schema=schema), limits_from, rule, screening)

    def outliers(self, block: Block, rows: pl.DataFrame, is_scored: Floats) -> pl.DataFrame | None:
        if self.limits_from is None or self.rule is None:
            return None
        found = outliers_by(self.rule, self.limits_from, block.values)
        (flagged,) = (found.flagged & is_scored).nonzero()
        t2, spe = found.t2[flagged], found.spe[flagged]
        numbers = {"t2": t2, "spe": spe, "excess": self.rule.excess(t2, spe)}
        blame = pl.Series("blame", [", ".join(found.blame[at]) for at in flagged], pl.String)
        facts = pl.DataFrame(numbers | {"p": self.rule.p_values(t2, spe)})
        return rows[flagged].hstack(facts).with_columns(blame)

    def left_out(
        self, block: Block, rows: pl.DataFrame, is_complete: Floats, is_scored: Floats
    ) -> Iterator[pl.DataFrame]:
        missing = pl.Series(list(self._missing_columns(block.where(~is_complete))), dtype=pl.String)
        yield rows.filter(~is_complete).with_columns(reason=pl.lit("missing"), columns=missing)
        others = {"weightless": is_complete & ~is_scored}
        if self.screening:
            kept = block.where(is_scored)
            for step in self.screening:
                kept = step(kept)
            others["robust"] = is_scored & ~np.isin(block.row_numbers(), kept.row_numbers())
        for reason, chosen in others.items():
            yield rows.filter(chosen).with_columns(reason=pl.lit(reason), columns=pl.lit(""))

    def _missing_columns(self, block: Block) -> Iterator[str]:
        names = self.model.column_names
        for piece in block.dense_pieces():
            is_missing = np.isnan(piece.values.to_floats())
            is_missing[:, list(self.model.empty_columns)] = False
            for (found,) in map(np.nonzero, is_missing):
                named = ", ".join(names[at] for at in found[:_MAX_NAMED_COLUMNS])
                yield named + ", …" * (len(found) > _MAX_NAMED_COLUMNS)


def _joined(frames: Sequence[pl.DataFrame | None]) -> pl.DataFrame:
    return pl.concat((frame for frame in frames if frame is not None), how="vertical_relaxed")


def _name_of(item: Any) -> str:
    return item if isinstance(item, str) else ""


def _plain(column: Column) -> pl.Series:
    """Text or numbers, without empty decimals: 2007, and a day without its midnight."""
    cells = column.to_polars()
    if cells.dtype == pl.Datetime:
        return cells.cast(pl.String).str.replace(r"(?: 00:00:00)?\.0+$", "")
    if not cells.dtype.is_numeric():
        return cells.cast(pl.String)
    whole = cells.cast(pl.Int64, strict=False)
    return whole if cells.dtype.is_float() and whole.equals(cells.fill_nan(None)) else cells
