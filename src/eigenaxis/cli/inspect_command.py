"""`inspect`."""

from collections.abc import Sequence
from typing import Any

from eigenaxis.analysis.imputation.contents import count_contents
from eigenaxis.cli.missing_cells import notes_on_contents
from eigenaxis.cli.outputs import Outputs
from eigenaxis.cli.table_columns import take_reading_options
from eigenaxis.files import read
from eigenaxis.files.missing_codes import CodeWatch
from eigenaxis.views.terminal.summary import show_reading


def run_inspect(files: Sequence[str], as_json: bool, lang: str | None, **given: Any) -> None:
    """`eigenaxis inspect`. Here the notes are the result, so they go to standard output."""
    outputs = Outputs(files, lang)
    table = read(files, **take_reading_options(given))
    contents = count_contents(table, table.columns)
    more = CodeWatch(table, table.columns).notes(contents.least, contents.most)
    more += notes_on_contents(table, contents)
    if not as_json:
        show_reading(outputs.summary, table, contents, more)
        return
    facts = {
        "n_rows": contents.count,
        "columns": table.columns,
        "labels": table.labels,
        "mean": contents.mean,
        "min": contents.least,
        "max": contents.most,
        "n_missing": int(contents.holes.sum()),
        "missing_by_column": contents.holes,
        "n_complete_rows": contents.n_complete,
        "layouts": [vars(layout) for layout in table.layouts],
    }
    outputs.print_json(facts, [*table.notes, *more])
