"""The default for missing cells: leave the rows out, unless that loses over half of them."""

import shlex
from collections.abc import Sequence

import numpy as np

from eigenaxis.analysis.imputation.contents import Contents, columns_to_blame
from eigenaxis.cli.problems import ChoiceNeededError
from eigenaxis.errors import Phrase
from eigenaxis.files.table import Table
from eigenaxis.wording import say

_MAX_NAMED = 8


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
            0, Phrase("command.way_exclude", flag=f"--exclude {_as_typed(blamed)}", count=freed)
        )
    if kept > can_exclude:
        ways.append(Phrase("command.way_drop", count=kept))
    columns = ", ".join(named[:_MAX_NAMED])
    if len(named) > _MAX_NAMED:
        columns = say("common.and_more", shown=columns, count=len(named) - _MAX_NAMED)
    facts = {"lost": n_rows - kept, "n_rows": n_rows, "columns": columns, "ways": tuple(ways)}
    raise ChoiceNeededError("command.mostly_incomplete", **facts)


def _as_typed(names: Sequence[str]) -> str:
    cells = ('"{}"'.format(name.replace('"', '""')) if "," in name else name for name in names)
    return shlex.quote(" ".join(",".join(cells).split()))
