"""The default for missing cells: leave the rows out, unless that loses over half of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eigenaxis.analysis.imputation.contents import Contents, columns_to_blame
from eigenaxis.cli.problems import ChoiceNeededError
from eigenaxis.cli.table_columns import named_columns
from eigenaxis.errors import Phrase
from eigenaxis.files.read_options import as_typed
from eigenaxis.files.table import Table
from eigenaxis.model import Model
from eigenaxis.sources.incomplete_rows import incomplete_rows_notes
from eigenaxis.sources.symmetry import covariance_notes
from eigenaxis.sources.tables import TableSource
from eigenaxis.wording import Note, joined

_MAX_NAMED = 8
_MAX_SQUARE = 3000


def loses_most(lost: int, n_rows: int) -> bool:
    """Whether leaving out so many rows needs the user's word."""
    return 2 * lost > n_rows


def require_most_complete(table: Table, contents: Contents, can_exclude: bool) -> None:
    """Stop if over half of the rows have missing cells, and say what can be done."""
    n_rows, kept = contents.count, contents.n_complete
    if not loses_most(n_rows - kept, n_rows):
        return
    blamed, freed = columns_to_blame(table, contents, n_rows / 2)
    counts = np.sort(contents.holes)[::-1]
    named = [f"{name!r} ({count:,})" for name, count in zip(blamed, counts, strict=False)]
    ways = [Phrase("command.way_impute")]
    if can_exclude and len(blamed) <= min(_MAX_NAMED, len(contents.columns) - 2):
        ways.insert(
            0, Phrase("command.way_exclude", flag=f"--exclude {as_typed(blamed)}", count=freed)
        )
    if kept > can_exclude:
        ways.append(Phrase("command.way_drop", count=kept))
    columns = joined(named)
    facts = {"lost": n_rows - kept, "n_rows": n_rows, "columns": columns, "ways": tuple(ways)}
    raise ChoiceNeededError("command.mostly_incomplete", **facts)


def with_dropped_rows_named(model: Model, table: Table, excluded: Sequence[str]) -> Model:
    """The model as the summary tells of it. The names are never saved."""
    if not model.rows_dropped:
        return model
    empty = set(model.empty_columns)
    columns = [name for at, name in enumerate(model.column_names) if at not in empty]
    unwanted = {*model.column_names, *named_columns(table, excluded)}
    labels = [name for name in table.labels if name not in unwanted]
    named = incomplete_rows_notes(TableSource(table, columns), labels, model.rows_dropped)
    return replace(model, notes=(*model.notes, *named))


def notes_on_contents(table: Table, contents: Contents) -> list[Note]:
    """What `inspect` adds to the reader's notes: incomplete rows, or the look of a covariance."""
    if not (contents.columns and contents.count):
        return []
    dataset, lost = TableSource(table, table.columns), contents.count - contents.n_complete
    if not lost and contents.count == len(contents.columns) <= _MAX_SQUARE:
        return covariance_notes(np.vstack(list(table.numbers())))
    return [] if contents.empty else incomplete_rows_notes(dataset, table.labels, lost)
