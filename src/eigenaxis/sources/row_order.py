"""Pairing values given for each row with the data's rows, by name where both have names."""

from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.sources.batches import is_frame


def in_row_order(values: Any, data: Any, purpose: str) -> Any:
    """A pandas series or frame in the order of the data's rows; other values as they are.

    Its index is matched with the data's column of that name, or else with the data's index.
    """
    if not hasattr(values, "iloc"):
        return values
    index = values.index
    has_index = is_frame(data) and hasattr(data, "iloc")
    if has_index and index.equals(data.index):
        return values
    if (names := column_as_text(data, index.name)) is not None:
        return values.iloc[row_order(list(map(str, index)), names, purpose)]
    if not has_index or len(index) != len(data):
        return values
    # An index of 0, 1, 2, … may only count the rows of an array.
    if _counts_rows(index) and not (data.index.is_unique and data.index.isin(index).all()):
        return values
    if _counts_rows(data.index) and index.inferred_type != "integer":
        return values
    return values.iloc[row_order(index.tolist(), data.index.tolist(), purpose)]


def row_order(given: list[Any], names: list[Any], purpose: str) -> list[int]:
    """The position among `given` of each of the rows' `names`."""
    if given == names:
        return list(range(len(names)))
    positions = {name: at for at, name in enumerate(given)}
    if len(positions) < len(given):
        cause = "it repeats a name, and is not in the data's order"
    elif absent := [name for name in names if name not in positions]:
        cause = f"it has no row {absent[0]!r}"
    else:
        return [positions[name] for name in names]
    raise EigenaxisError(
        f"{purpose} cannot be matched with the data's rows by name: {cause}. Give it the data's "
        "row names, or pass the values alone, as from to_numpy(), to pair them by position."
    )


def column_as_text(data: Any, name: Any) -> list[str] | None:
    """A column of a frame, or a label of a `Table`; None if there is no such column."""
    if is_frame(data):
        import narwhals as nw

        frame = nw.from_native(data, allow_series=True)
        has_column = isinstance(frame, nw.DataFrame) and name in frame.columns
        return list(map(str, frame.get_column(name).to_list())) if has_column else None
    if name not in getattr(data, "labels", ()):
        return None
    return [str(cell) for batch in data.batches([], [name]) for cell in batch.to_series()]


def _counts_rows(index: Any) -> bool:
    return index.inferred_type == "integer" and np.array_equal(index, np.arange(len(index)))
