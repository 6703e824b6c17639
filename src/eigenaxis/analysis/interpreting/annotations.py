"""Columns that describe the rows but take no part in the axes: names and supplementary ones."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenaxis.analysis.labelled import row_names_of
from eigenaxis.errors import EigenaxisError
from eigenaxis.files.roles import may_number_rows
from eigenaxis.floats import Floats
from eigenaxis.names import find_columns
from eigenaxis.sources.batches import is_frame
from eigenaxis.sources.checks import is_number
from eigenaxis.sources.opening import as_table
from eigenaxis.sources.row_order import column_as_text, in_row_order, row_order
from eigenaxis.storage import to_host

MOST_CATEGORIES = 1000
_UNNAMED = "supplementary"
_GLANCE = 100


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
        columns = dict(_each_column(_named_columns(data, list(given))))
    else:
        columns = _matched(data, given.compute() if hasattr(given, "compute") else given)
    return {name: _typed(name, values) for name, values in columns.items()}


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


def _matched(data: Any, given: Any) -> dict[str, Any]:
    """The columns in the data's order: by one that names the rows, or else each by its index."""
    columns = dict(_each_column(given))
    for key, values in columns.items():
        if len(columns) > 1 and (order := _order_by_key(data, key, values)) is not None:
            return {name: _taken(name, own, order) for name, own in columns.items() if name != key}
    if is_frame(given):
        return dict(_each_column(in_row_order(given, data, "supplementary")))
    return {name: in_row_order(values, data, repr(name)) for name, values in columns.items()}


def _order_by_key(data: Any, key: str, values: Any) -> list[int] | None:
    """Where each of the data's rows is in this column, if the column names them."""
    cells = _as_array(values)
    head = cells[:_GLANCE].tolist() if cells.ndim == 1 else []
    is_text = all(isinstance(cell, str) for cell in head)
    # Whole numbers that do not repeat may well be a measurement.
    if not (head and (is_text or may_number_rows(key))) or len(set(head)) < len(head):
        return None
    given = list(map(str, cells.tolist()))
    if len(distinct := set(given)) < len(given):
        return None
    names, index = column_as_text(data, key), data.index if hasattr(data, "iloc") else None
    if names is None and index is not None and index.name == key:
        names = list(map(str, index))
    if names is not None:
        return row_order(given, names, f"Supplementary column {key!r}")
    if not is_text:
        return None
    others = itertools.chain(
        [] if index is None else [list(map(str, index))],
        (column_as_text(data, name) for name in _text_columns(data)),
    )
    names = next((other for other in others if other and set(other) == distinct), None)
    return None if names is None else row_order(given, names, f"Supplementary column {key!r}")


def _text_columns(data: Any) -> Sequence[Any]:
    if not is_frame(data):
        return getattr(data, "labels", ())
    import narwhals as nw

    schema = getattr(nw.from_native(data, allow_series=True), "schema", {})
    return [name for name, dtype in schema.items() if not dtype.is_numeric()]


def _taken(name: str, values: Any, order: list[int]) -> Any:
    if len(values) <= max(order):
        raise EigenaxisError(f"{name!r} has fewer values than the column that names its rows.")
    if is_frame(values) or type(values).__name__ == "ChunkedArray":
        import narwhals as nw

        return nw.from_native(values, series_only=True)[order].to_native()
    return _as_array(values)[order]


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
