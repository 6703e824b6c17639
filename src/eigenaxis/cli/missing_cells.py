"""The default for missing cells: leave the rows out, unless that loses over half of them."""

import shlex
from collections.abc import Sequence

import numpy as np

from eigenaxis.analysis.imputation.contents import Contents, columns_to_blame
from eigenaxis.cli.problems import ChoiceNeededError
from eigenaxis.files.table import Table

_MOST_NAMED = 8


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
    ways = [("--missing impute", "keeps every row, and estimates the missing cells")]
    if can_exclude and len(blamed) <= min(_MOST_NAMED, len(contents.columns) - 2):
        ways.insert(0, (f"--exclude {_as_typed(blamed)}", f"keeps {freed:,} rows"))
    if kept > can_exclude:
        ways.append(("--missing drop", f"goes ahead with the {kept:,} that are complete"))
    more = f" and {len(named) - _MOST_NAMED:,} more" * (len(named) > _MOST_NAMED)
    raise ChoiceNeededError(
        f"{n_rows - kept:,} of the {n_rows:,} rows have missing cells, which is too many to leave "
        f"out unasked. Most are missing from {', '.join(named[:_MOST_NAMED])}{more}. The ways on:",
        ways,
    )


def _as_typed(names: Sequence[str]) -> str:
    cells = ('"{}"'.format(name.replace('"', '""')) if "," in name else name for name in names)
    return shlex.quote(" ".join(",".join(cells).split()))
