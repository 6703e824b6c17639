"""The tables of scores and of outliers."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from eigenaxis.analysis.report.overview import Overview
from eigenaxis.display import ResultTable, TableColumn, matrix_columns
from eigenaxis.model import Model
from eigenaxis.names import component_names
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import say

# Equal rows can get scores that differ by rounding, and must share a rank.
_RANKED_DIGITS = 10


def score_table(
    view: Overview, model: Model, scored: pl.DataFrame, groupings: Sequence[str], lang: str
) -> ResultTable:
    """In the data's order, with each row's rank on the first component. Rotated scores lead."""
    scores = scored.select(f"z{at}" for at in range(model.n_components)).to_numpy()
    columns = matrix_columns(component_names(model.n_components), scores, "number")
    if (rotation := view.rotation) is not None and model.n_components == view.n_kept:
        rotated = scores / np.sqrt(model.variances) @ rotation.score_matrix
        columns = [*matrix_columns(rotation.component_names, rotated), *columns]
    first = pl.Series(columns[0].cells / (np.abs(columns[0].cells).max() or 1))
    ranks = first.round(_RANKED_DIGITS).rank("min", descending=True)
    rank = TableColumn(say("results.rank", lang, component=columns[0].heading), ranks, "count")
    groups = [
        TableColumn(name or say("report.holds_colours", lang), scored[f"c{at}"], "text")
        for at, name in enumerate(groupings)
    ]
    identity = _identity(view, scored, lang)
    return ResultTable(say("results.scores_sheet", lang), [*identity, *groups, rank, *columns])


def outlier_table(view: Overview, flagged: pl.DataFrame, lang: str) -> ResultTable:
    """Most extreme first."""
    title, total = say("results.outliers_sheet", lang), view.sample.n_flagged
    if flagged.is_empty():
        facts = {"total": view.sample.count, "alpha": view.options.alpha}
        return ResultTable(title, [], [say("report.no_outliers", lang, **facts)])
    columns = [
        *_identity(view, flagged, lang),
        TableColumn("T²", flagged["t2"], "number"),
        TableColumn("SPE", flagged["spe"], "number"),
        TableColumn(say("results.excess", lang), flagged["excess"], "number"),
        TableColumn("p", flagged["p"], "p"),
        TableColumn(say("report.to_blame", lang), flagged["blame"], "text"),
    ]
    counts = {"count": len(flagged), "total": total}
    notes = say_if(len(flagged) < total, "report.outliers_caption", lang, **counts)
    return ResultTable(title, columns, notes)


def _identity(view: Overview, rows: pl.DataFrame, lang: str) -> list[TableColumn]:
    """The rows' names, if they have any, and their numbers."""
    numbers = TableColumn(say("results.row_number", lang), rows["number"], "text")
    if rows["name"].dtype == pl.Null:
        return [numbers]
    heading = view.sample.label or say("report.holds_names", lang)
    return [TableColumn(heading, rows["name"], "text"), numbers]
