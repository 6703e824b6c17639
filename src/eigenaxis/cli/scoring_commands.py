"""`transform` and `reconstruct`, and the opening of new rows that `outliers` shares with them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from eigenaxis.analysis.imputation.contents import count_contents
from eigenaxis.analysis.interpreting.rotation import Rotation, unrotated
from eigenaxis.cli.matching import has_own_names, match_columns, read_for
from eigenaxis.cli.missing_cells import loses_most, require_most_complete
from eigenaxis.cli.outputs import Outputs
from eigenaxis.cli.table_columns import rows_to_score, take_reading_options
from eigenaxis.errors import EigenaxisError
from eigenaxis.files.roles import unique_names, without_columns
from eigenaxis.files.table import Table
from eigenaxis.loading import load
from eigenaxis.model import Model
from eigenaxis.options import Missing
from eigenaxis.sources.tables import TableSource
from eigenaxis.wording import Note


@dataclass
class NewRows:
    """Files that a saved model is applied to."""

    model: Model
    table: Table
    columns: list[str]
    """The table's name for each of the model's columns."""
    missing: Missing
    by_default: bool
    own_notes: list[Note]
    rotation: Rotation | None
    """If that is what was saved. It changes the scores alone."""

    @classmethod
    def open(
        cls,
        model_path: str,
        files: Sequence[str],
        columns: Sequence[str],
        missing: Missing | None,
        reading: dict[str, Any],
    ) -> "NewRows":
        """Without `missing`, a model that filled cells goes on doing so; others leave rows out."""
        model = unrotated(saved := load(model_path))
        if not isinstance(model, Model):
            raise EigenaxisError("command.not_a_model", path=model_path)
        table = read_for(model, files, reading)
        matched, notes = match_columns(model, table, columns)
        way = missing or ("drop" if model.missing == "error" else model.missing)
        rotation = None if saved is model else saved
        rows = cls(model, table, matched, way, missing is None, notes, rotation)
        if rows.by_default:
            rows._look_ahead()
        return rows

    def source(self, carry: bool) -> TableSource:
        """The rows, to be scored."""
        return rows_to_score(self.table, self.columns, carry)

    @property
    def notes(self) -> list[Note]:
        """What was assumed in reading and matching."""
        return [*without_columns(self.table.notes, self.columns), *self.own_notes]

    def require_most_scored(self, lost: int, n_rows: int) -> None:
        """After a pass, stop if the default has left most rows without a result."""
        if self.by_default and loses_most(lost, n_rows):
            contents = count_contents(self.table, self._needed)
            require_most_complete(self.table, contents, can_exclude=False)

    @property
    def _needed(self) -> list[str]:
        ignored = set(self.model.empty_columns)
        return [name for at, name in enumerate(self.columns) if at not in ignored]

    def _look_ahead(self) -> None:
        """A column with no values would cost every row, so the rows are scored without it."""
        head = count_contents(self.table, self._needed, batches=1)
        if not loses_most(head.count - head.n_complete, head.count):
            return
        contents = count_contents(self.table, self._needed)
        if len(empty := contents.empty) == len(contents.columns):
            raise EigenaxisError("command.no_values_for_model", columns=empty)
        if empty:
            if self.missing == "drop":
                self.missing = "impute" if self.model.preprocessing.centred else "mean"
            self.own_notes.append(Note("summary.scored_without", {"columns": empty}))
        elif self.missing == "drop":
            require_most_complete(self.table, contents, can_exclude=False)


def run_transform(whiten: bool, **given: Any) -> None:
    """`eigenaxis transform`."""

    def scores(rows: NewRows, dataset: TableSource) -> Iterator[pl.DataFrame]:
        if rows.rotation is not None:
            return rows.rotation.transform_batches(dataset, missing=rows.missing)
        return rows.model.transform_batches(dataset, whiten, missing=rows.missing)

    _apply(scores, **given)


def run_reconstruct(**given: Any) -> None:
    """`eigenaxis reconstruct`."""
    _apply(_reconstructions, **given)


def _reconstructions(rows: NewRows, dataset: TableSource) -> Iterator[pl.DataFrame]:
    model = rows.model
    for frame in model.reconstruct_batches(dataset, missing=rows.missing):
        if has_own_names(model) and not rows.table.named:
            names, _ = unique_names([*model.column_names, *frame.columns[: -model.n_columns]])
            frame.columns = names[model.n_columns :] + names[: model.n_columns]
        yield frame


def _apply(
    compute: Callable[[NewRows, TableSource], Iterable[pl.DataFrame]],
    model: str,
    files: Sequence[str],
    output: str,
    columns: Sequence[str],
    missing: Missing | None,
    lang: str | None,
    **given: Any,
) -> None:
    outputs = Outputs([model, *files], lang, ("-o", output))
    rows = NewRows.open(model, files, columns, missing, take_reading_options(given))
    outputs.write_table(_counting_lost(rows, compute, outputs.holds_labels))
    outputs.finish(rows.notes)


def _counting_lost(
    rows: NewRows, compute: Callable[[NewRows, TableSource], Iterable[pl.DataFrame]], carry: bool
) -> Iterator[pl.DataFrame]:
    dataset = rows.source(carry)
    n_carried = len(set(dataset.labels) - set(rows.columns))
    lost = n_rows = 0
    for frame in compute(rows, dataset):
        n_rows += frame.height
        # Of a row's results, only those of a column that was empty in the fit can be NaN alone.
        results = frame.get_columns()[n_carried:][: len(rows.model.empty_columns) + 1]
        lost += min(int(result.is_nan().sum()) for result in results)
        yield frame
    rows.require_most_scored(lost, n_rows)
    if lost:
        rows.own_notes.append(Note("summary.empty_results", {"count": lost}))
