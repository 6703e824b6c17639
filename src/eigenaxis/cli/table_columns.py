"""From a command's options to a table's columns."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.table import Table
from eigenaxis.files.vectors import spread
from eigenaxis.names import find_columns
from eigenaxis.sources.tables import TableSource


def take_reading_options(given: dict[str, Any]) -> dict[str, Any]:
    """Remove the reading options from a command's, and return those that were set."""
    options = {field.name: given.pop(field.name) for field in fields(ReadOptions)}
    return {name: value for name, value in options.items() if value not in (None, [])}


def named_columns(table: Table, names: Sequence[str]) -> list[str]:
    """The names as the table spells them. One that holds commas need not have been quoted."""
    if len(names) > 1:
        whole = ",".join(names).replace(" ", "")
        names = [name for name in table.names if name.replace(" ", "") == whole][:1] or names
    return [table.names[at] for at in find_columns(spread(names, table.vectors), table.names)]


def with_shown_as_labels(
    table: Table, label: str | None, color: str | None, columns: Sequence[str]
) -> Table:
    """A column that names the rows, or colours them in groups, is not analysed unless asked for."""
    free = set(table.columns) - set(named_columns(table, columns or table.options.numeric))
    shown = [label] if label and label in free else []
    if color and color in free and color != label and _forms_groups(table, color):
        shown.append(color)
    return table.with_labels(shown) if shown else table


def _forms_groups(table: Table, column: str) -> bool:
    from eigenaxis.analysis.report.groups import MAX_NUMBER_GROUPS

    found: set[float] = set()
    count = 0
    for frame in table.batches([column]):
        cells = frame.to_series().drop_nulls()
        found.update(cells.unique()[: MAX_NUMBER_GROUPS + 1])
        count += len(cells)
        if len(found) > MAX_NUMBER_GROUPS or any(value % 1 for value in found):
            return False
    return len(found) < count


def rows_to_score(table: Table, columns: Sequence[str], carry: bool) -> TableSource:
    """These columns, with results that carry all the others but vectors."""
    dataset = TableSource(table, columns)
    filled, used = {*table.columns, *table.labels}, set(columns)
    for entries in table.vectors.values():
        if used.isdisjoint(entries):
            filled -= set(entries)
    dataset.labels = [name for name in table.names if name in filled] if carry else []
    return dataset
