"""`outliers`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

import eigenaxis as ea
from eigenaxis.analysis.outliers.detect import outlier_batches_by, rule_for
from eigenaxis.analysis.outliers.result import Outliers
from eigenaxis.cli.fit_command import FitRequest, fit_table
from eigenaxis.cli.missing_cells import with_dropped_rows_named
from eigenaxis.cli.outputs import Outputs
from eigenaxis.cli.scoring_commands import NewRows
from eigenaxis.cli.table_columns import named_columns, take_reading_options
from eigenaxis.errors import EigenaxisError
from eigenaxis.files import read
from eigenaxis.sources.dataset import Dataset
from eigenaxis.views.terminal.outlier_summary import (
    MAX_ROWS,
    FlaggedRow,
    OutlierTally,
    show_outliers,
)
from eigenaxis.views.terminal.summary import file_names, remarks


def run_outliers(
    files: Sequence[str],
    model_path: str | None,
    alpha: float,
    output: str | None,
    save: str | None,
    as_json: bool,
    lang: str | None,
    **given: Any,
) -> None:
    """`eigenaxis outliers`."""
    inputs = files if model_path is None else [model_path, *files]
    outputs = Outputs(inputs, lang, ("-o", output), {"--save": save}, as_json)
    reading = take_reading_options(given)
    found = OutlierTally(alpha, training=model_path is None)
    most = None if as_json else MAX_ROWS
    if model_path is None:
        request = FitRequest.of(given, gives_findings=True).with_auto_count()
        fitted = fit_table(read(files, **reading), request)
        model = with_dropped_rows_named(fitted.model, table := fitted.table, given["exclude"])
        notes = list(model.notes)
        rule = rule_for(model, fitted.dataset, alpha, True)
        dataset = fitted.rows(outputs.holds_labels)
        batches = outlier_batches_by(rule, model, dataset)
        with outputs.saving(fitted.save, save):
            _write(outputs, _tallied(batches, found, most))
    else:
        _refuse_fitting(given | {"save": save})
        rows = NewRows.open(model_path, files, given["columns"], given["missing"], reading)
        dataset = rows.source(outputs.holds_labels)
        batches = ea.outlier_batches(rows.model, dataset, alpha, missing=rows.missing)
        _write(outputs, _tallied(batches, found, most, rows.require_most_scored))
        model, table, notes = rows.model, rows.table, rows.notes
    unwanted = {*model.column_names, *named_columns(table, given["exclude"])}
    _add_labels(found, dataset, [name for name in table.labels if name not in unwanted])
    if as_json:
        facts = vars(found) | {"flagged": [outlier._asdict() for outlier in found.flagged]}
        outputs.print_json(facts | {"n_components": model.n_components}, notes)
    else:
        show_outliers(outputs.summary, found, model, file_names(table))
    outputs.finish(remarks(notes) if found.training and not as_json else notes)


def _refuse_fitting(given: dict[str, Any]) -> None:
    for name, value in given.items():
        if name not in ("columns", "missing") and not (
            value is None or (value is False and name != "standardize") or value == []
        ):
            flag = "-k" if name == "n_components" else f"--{name}"
            raise EigenaxisError("command.fitted_already", flag=flag)


def _write(outputs: Outputs, batches: Iterable[Outliers]) -> None:
    if outputs.table is None:
        deque(batches, maxlen=0)
    else:
        outputs.write_table(map(_as_frame, batches))


def _as_frame(result: Outliers) -> pl.DataFrame:
    """A row that was not tested must not read as ordinary."""
    frame: pl.DataFrame = result.to_frame()
    flagged = pl.when(pl.col("t2").is_not_nan()).then("flagged")
    return frame.with_columns(flagged, pl.col("blame").replace("", None))


def _tallied(
    batches: Iterable[Outliers],
    found: OutlierTally,
    most: int | None,
    at_end: Callable[[int, int], None] | None = None,
) -> Iterator[Outliers]:
    """The same batches, counted in `found` with at most so many of their most extreme rows."""
    for result in batches:
        found.t2_flag_limit, found.spe_flag_limit = result.t2_flag_limit, result.spe_flag_limit
        found.limits_from_rows = result.rule.from_rows
        found.flagged += _flagged_rows(result, found.n_rows, most)
        found.n_rows += len(result)
        found.n_not_judged += int(np.isnan(result.t2).sum())
        found.n_flagged += int(result.flagged.sum())
        yield result
    found.flagged.sort(key=lambda outlier: (outlier.p_value, -outlier.t2 - outlier.spe))
    found.flagged = found.flagged[:most]
    if at_end is not None:
        at_end(found.n_not_judged, found.n_rows)


def _flagged_rows(result: Outliers, before: int, most: int | None) -> list[FlaggedRow]:
    """The p-values of all the rows would cost more than finding these did."""
    flagged = np.flatnonzero(result.flagged)
    t2, spe = result.t2[flagged], result.spe[flagged]
    p_values = result.rule.p_values(t2, spe)
    return [
        FlaggedRow(
            before + int(flagged[at]) + 1,
            None,
            t2[at],
            spe[at],
            p_values[at],
            result.blame[flagged[at]],
        )
        for at in np.lexsort((-t2 - spe, p_values))[:most]
    ]


def _add_labels(found: OutlierTally, dataset: Dataset, labels: list[str]) -> None:
    if labels and found.flagged:
        rows = np.array([outlier.row - 1 for outlier in found.flagged])
        found.label_column, cells = dataset.labels_at(rows, labels)
        found.flagged = [
            outlier._replace(label=None if cell is None else str(cell))
            for outlier, cell in zip(found.flagged, cells, strict=True)
        ]
