"""Naming the rows that have missing cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenaxis.sources.dataset import Dataset
from eigenaxis.wording import Note

_MAX_SHOWN_NAMES, _MAX_SHOWN_NUMBERS, _MAX_LISTED = 100, 20, 1000
# Looking further would cost a large file a second pass.
MAX_SEARCHED_CELLS = 1 << 23
_MAX_LABELS = 8


def incomplete_rows_notes(dataset: Dataset, labels: Sequence[str], count: int) -> list[Note]:
    """Name the `count` rows with missing cells, by the label that tells rows apart, or by number.

    The dataset must have no step that drops them. A model never holds this note, since it is
    passed on and holds no rows.
    """
    found: list[Any] = []
    key, chosen = None, False
    for block, columns, index in dataset.batches(labels[:_MAX_LABELS]) if count else ():
        if not chosen:
            distinct = [column.to_polars().n_unique() for column in columns]
            is_telling = 2 * max(distinct, default=0) > len(block.rows)
            key, chosen = int(np.argmax(distinct)) if is_telling else None, True
        rows = np.flatnonzero(block.values.incomplete_rows())[:_MAX_LISTED].tolist()
        numbers = [block.rows[0] + row + 1 for row in rows]
        if index is not None:
            found += map(str, index[rows])
        elif key is None:
            found += numbers
        else:
            cells = columns[key].to_polars().gather(rows)
            found += [f"#{n}" if c is None else str(c) for n, c in zip(numbers, cells, strict=True)]
        is_far = (block.rows[-1] + 1) * dataset.n_columns >= MAX_SEARCHED_CELLS
        if len(found) >= min(count, _MAX_LISTED) or is_far:
            break
    if not found:
        return []
    is_named = isinstance(found[0], str)
    most = _MAX_SHOWN_NAMES if is_named else _MAX_SHOWN_NUMBERS
    shown = [" ".join(str(row).split())[:50] for row in found[:most]]
    facts = {"rows": found[:_MAX_LISTED], "text": ", ".join(shown + ["…"] * (count > len(shown)))}
    return [
        Note("formats.incomplete_rows" if is_named else "formats.incomplete_row_numbers", facts)
    ]
