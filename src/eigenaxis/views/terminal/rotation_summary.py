"""What the command prints about a rotation."""

from typing import Any

from eigenaxis.analysis.interpreting.rotation import Rotation
from eigenaxis.display import ResultTable
from eigenaxis.views.terminal import Terminal

_MAX_COLUMNS_WHOLE, _MOST_FOR_EACH_COMPONENT = 200, 10
_NAMES_WIDTH, _FIGURE_WIDTH = 24, 8


def show_rotation(terminal: Terminal, rotation: Rotation) -> None:
    """Its variances and loadings. Of very many columns, each component's strongest."""
    most = _MOST_FOR_EACH_COMPONENT if rotation.model.n_columns > _MAX_COLUMNS_WHOLE else None
    lang = terminal.lang
    for table in (rotation.variance_table(lang), *rotation.loading_tables(lang, most)):
        _show_table(terminal, table)


def _show_table(terminal: Terminal, table: ResultTable) -> None:
    """Columns that do not fit go on in another table below."""
    names = [column for column in table.columns if column.kind == "text"]
    figures = table.columns[len(names) :]
    room = max((terminal.width - _NAMES_WIDTH) // _FIGURE_WIDTH, 1)
    terminal.line()
    terminal.line(table.title, "bold")
    for start in range(0, len(figures), room):
        columns = [*names, *figures[start : start + room]]
        rows = ([column.shown(row) for column in columns] for row in range(table.n_rows))
        kinds = ("t" * len(names)).ljust(len(columns), "n")
        terminal.table([column.heading for column in columns], rows, kinds)
    for note in table.notes:
        terminal.line(note, "dim")


def rotation_facts(rotation: Rotation) -> dict[str, Any]:
    """For --json, under the names of the attributes."""
    names = (
        "method normalize power component_names rotation loadings structure "
        "component_correlations communalities variances variance_ratio"
    )
    return {name: getattr(rotation, name) for name in names.split()}
