"""Columns that describe the rows but take no part in the axes: names and supplementary ones."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenaxis.analysis.labelled import row_names_of
from eigenaxis.errors import EigenaxisError
from eigenaxis.names import find_columns
from eigenaxis.sources.batches import is_frame
from eigenaxis.sources.checks import is_number
from eigenaxis.sources.matrices import Floats, to_host
from eigenaxis.sources.opening import as_table

MOST_CATEGORIES = 1000
_UNNAMED = "supplementary"


class Categories(NamedTuple):
    """A categorical column."""

    names: tuple[str, ...]
    codes: NDArray[np.intp]
    """For each row, a position in `names`, or −1 where it is missing."""


def read_row_names(data: Any, labels: Sequence[str]) -> Any:
    """From the index or the `labels` of a frame or a file; None for other data."""
    if labels and (table := as_table(data)) is not None:
        data = _from_table(table, list(labels))
    if not is_frame(data) or type(data).__name__ == "RecordBatch":
        return None
    import narwhals as nw

    frame = nw.from_native(data, allow_series=True, eager_only=True)
    frame = frame.to_frame() if isinstance(frame, nw.Series) else frame
    return row_names_of(frame, [at for at, key in enumerate(frame.columns) if str(key) in labels])


def read_annotations(data: Any, given: Any) -> dict[str, Floats | Categories]:
    """Columns by name, from names in the data, a frame, a mapping, or one value for each row."""
    if isinstance(given, str):
        given = [given]
    if isinstance(given, list | tuple) and given and _are_names(given, data):
        given = _named_columns(data, list(given))
    if hasattr(given, "compute"):
        given = given.compute()
    _require_same_index(data, given)
    return {name: _typed(name, values) for name, values in _each_column(given)}


def _are_names(given: Any, data: Any) -> bool:
    """As opposed to one label for each row."""
    if not all(isinstance(item, str) for item in given) or len(set(given)) < len(given):
        return False
    shape = getattr(data, "shape", None)
    count = len(data) if isinstance(data, list) else shape[0] if shape else None
    if not isinstance(count, int) or count != len(given):
        return True
    return is_frame(data) and set(given) <= set(getattr(data, "column_names", data.columns))


def _named_columns(data: Any, names: list[str]) -> Any:
    if (table := as_table(data)) is not None:
        return _from_table(table, names)
    if not (is_frame(data) or hasattr(data, "map_partitions")):
        raise EigenaxisError(
            f"{names[0]!r} is given as the name of a column, but only a frame or a file has "
            f"columns to look up. Pass the values themselves, as in {{{names[0]!r}: values}}."
        )
    keys = list(data.column_names if hasattr(type(data), "column_names") else data.columns)
    chosen = [keys[at] for at in find_columns(names, [str(key) for key in keys])]
    return {key: data[key] for key in chosen}


def _from_table(table: Any, names: list[str]) -> Any:
    import polars as pl

    everything = table.columns + table.labels
    names = [everything[at] for at in find_columns(names, everything)]
    labels = [name for name in names if name in table.labels]
    numbers = [name for name in names if name not in labels]
    frame = pl.concat(table.batches(numbers, labels), how="vertical_relaxed")
    return pl.DataFrame([frame.get_column(name) for name in names])


def _require_same_index(data: Any, given: Any) -> None:
    """Rows pair off by position, which is wrong for the same index in another order."""
    if not (is_frame(data) and hasattr(data, "index")):
        return
    for part in given.values() if isinstance(given, Mapping) else [given]:
        differs = is_frame(part) and hasattr(part, "index") and not part.index.equals(data.index)
        if differs and len(part) == len(data) and part.index.isin(data.index).all():
            raise EigenaxisError(
                "The supplementary rows have the data's index, but in another order. "
                "Pass supplementary.loc[data.index]."
            )


def _each_column(given: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return [(str(name), values) for name, values in given.items()]
    if is_frame(given):
        import narwhals as nw

        frame = nw.from_native(given, allow_series=True, eager_only=True)
        columns = [frame] if isinstance(frame, nw.Series) else frame.iter_columns()
        return [(_UNNAMED if c.name in (None, "") else str(c.name), c.to_native()) for c in columns]
    if isinstance(given, list | tuple) and not given:
        return []
    values = _as_array(given)
    if values.ndim == 2:
        return [(f"{_UNNAMED}{at + 1}", column) for at, column in enumerate(values.T)]
    return [(_UNNAMED, values)]


def _as_array(values: Any) -> NDArray[Any]:
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), None, values)  # type: ignore[call-overload, no-any-return]
    # NumPy would turn the NaN among some strings into the text "nan".
    return np.array(values, dtype=object) if isinstance(values, list | tuple) else to_host(values)


def _typed(name: str, values: Any) -> Floats | Categories:
    values = values.compute() if hasattr(values, "compute") else values
    if is_frame(values) or type(values).__name__ == "ChunkedArray":
        import narwhals as nw

        series = nw.from_native(values, series_only=True).alias("")
        if series.dtype.is_numeric():
            return _numbers(name, series.to_numpy(), series.is_null().to_numpy())
        if series.dtype != nw.Object and series.dtype != nw.String:
            return _categories(name, series.to_list(), series.is_null().to_numpy())
        cells, absent = np.array(series.to_list(), dtype=object), series.is_null().to_numpy()
    else:
        cells = _as_array(values)
        if cells.ndim != 1:
            raise EigenaxisError(
                f"Supplementary column {name!r} has shape {cells.shape}. Give one value a row."
            )
        absent = (cells != cells) | (
            np.equal(cells, np.array(None)) if cells.dtype == object else False
        )
    is_numeric = cells.dtype.kind in "fiu" or all(
        is_number(cell) and not isinstance(cell, bool | np.bool_) for cell in cells[~absent]
    )
    return (
        _numbers(name, cells, absent) if is_numeric else _categories(name, cells.tolist(), absent)
    )


def _numbers(name: str, cells: NDArray[Any], absent: NDArray[np.bool_]) -> Floats:
    if cells.dtype.kind in "iu" and len(cells):
        # Only deviations matter, and timestamps have more digits than a float.
        cells = cells - cells.min() if cells.min() > 2**52 else cells
    numbers = np.where(absent, np.nan, cells).astype(float)
    if (infinite := np.isinf(numbers)).any():
        raise EigenaxisError(
            f"Supplementary column {name!r} is infinite at row {int(infinite.argmax())}. "
            "Correct the value, or make it missing."
        )
    return numbers


def _categories(name: str, cells: list[Any], absent: NDArray[np.bool_]) -> Categories:
    present = list(itertools.compress(cells, (~absent).tolist()))
    distinct = set(present)
    if len(distinct) > MOST_CATEGORIES:
        raise EigenaxisError(
            f"Supplementary column {name!r} has {len(distinct):,} categories, and the limit is "
            f"{MOST_CATEGORIES:,}. If it holds numbers or dates, convert it to numbers; "
            "otherwise merge categories, or leave it out."
        )
    is_ordered = all(map(is_number, distinct))
    ordered = sorted(distinct) if is_ordered else sorted(distinct, key=str)
    positions = {cell: at for at, cell in enumerate(ordered)}
    codes = np.full(len(cells), -1)
    codes[~absent] = np.fromiter(map(positions.__getitem__, present), int, len(present))
    return Categories(tuple(map(str, ordered)), codes)
