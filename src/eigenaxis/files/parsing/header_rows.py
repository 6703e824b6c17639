"""One name for each column, from a header of several rows."""

import re
from collections.abc import Iterable
from itertools import compress

from eigenaxis.files.parsing.cell_grid import CellGrid

# What pandas writes for the blank part of a merged cell.
_PLACEHOLDER = re.compile(r"Unnamed: \d+(?:_level_\d+)?")


def join_header(
    grid: CellGrid, rows: list[int], header: int, width: int
) -> tuple[list[int], list[str]]:
    """The rows that the names need, and the names. `header` is the best of `rows` by itself.

    A row that says the same of every column is no part of a name, so that next month's file has
    the same names as this month's.
    """
    cells = dict(zip(rows, _unmerged(grid, rows, width), strict=True))

    def count_distinct(chosen: Iterable[int]) -> int:
        columns = compress(zip(*(cells[row] for row in chosen), strict=True), grid.numeric)
        return len(set(filter(any, columns)))

    varied = [row for row in rows if len(set(compress(cells[row], grid.numeric))) > 1]
    used = [row for row in varied if grid.count(grid.filled, row) > 1 and not grid.is_units(row)]
    if header not in used and (
        header in varied or not any(grid.count(grid.words, r) for r in used)
    ):
        used.append(header)
    for row in varied:
        if count_distinct([*used, row]) > count_distinct(used):
            used.append(row)
    is_needed = count_distinct(used) > count_distinct([header])
    if not (is_needed or any(_shares_labels(grid, row, header) for row in used)):
        return [header], grid.names(header)[:width]
    used.sort()
    names = []
    for at in range(width):
        is_label = at >= grid.fields or not grid.numeric[at]
        parts = [] if is_label else [cells[row][at] for row in used]
        parts = parts if any(parts) else [cells[row][at] for row in rows]
        names.append(" ".join(dict.fromkeys(filter(None, parts))))
    return used, names


def _shares_labels(grid: CellGrid, row: int, header: int) -> bool:
    """Whether another row of words repeats the header's corner, as a merged cell is exported."""
    labels = grid.labels(row)
    is_worded = row != header and grid.count(grid.words, row) > 0
    return is_worded and any(labels) and labels == grid.labels(header)


def _unmerged(grid: CellGrid, rows: list[int], width: int) -> list[list[str]]:
    """The rows, with the text of a merged cell in each of the columns that it spans."""
    padded = ((grid.names(row) + [""] * width)[:width] for row in rows)
    levels = [["" if _PLACEHOLDER.fullmatch(cell) else cell for cell in row] for row in padded]
    for depth, cells in enumerate(levels):
        above, below = levels[:depth], levels[depth + 1 :]
        for at in range(1, min(width, grid.fields)):
            # It spans columns of one kind under one parent, which lower rows tell apart.
            if (
                not cells[at]
                and grid.textual[at] == grid.textual[at - 1]
                and all(row[at] == row[at - 1] for row in above)
                and any(row[at] and row[at - 1] for row in below)
            ):
                cells[at] = cells[at - 1]
    return levels
