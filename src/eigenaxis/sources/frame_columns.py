"""Which of a frame's columns hold numbers, and those numbers as NumPy arrays."""

import sys
from functools import lru_cache
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from narwhals.dtypes import DType
from numpy.typing import NDArray

from eigenaxis.files.identifiers import Naming, are_group_codes, hinting, may_be_date, naming_of
from eigenaxis.files.roles import (
    MAX_SEARCHED_FOR_DATES,
    SAMPLE_ROWS,
    Role,
    may_hold_labels,
    role_of_values,
)
from eigenaxis.sources.checks import column_from_objects, is_number

Kind: TypeAlias = type[DType]

FLOATS = {nw.Float32, nw.Float64}
BEYOND_NUMPY = {nw.Int128, nw.UInt128, nw.Decimal}
_LONG_INTEGERS = {nw.Int32, nw.UInt32, nw.Int64, nw.UInt64}
_TRANSLATED: dict[tuple[nw.Implementation, Any], Kind] = {
    (nw.Implementation.PANDAS, np.dtype(object)): nw.Object  # `contents_of` looks at the cells.
}


def kinds_of(native: Any, library: nw.Implementation) -> list[Kind]:
    """Translating a dtype takes microseconds, which wide frames would pay for each column."""
    if library.is_polars():
        own = list(map(type, native.dtypes))
    else:
        own = native.schema.types if library.is_pyarrow() else native.dtypes.tolist()
    distinct = own[:1] if own and own.count(own[0]) == len(own) else set(own)
    known = {}
    for dtype in distinct:
        if (kind := _TRANSLATED.get((library, dtype))) is None:
            kind = type(nw.from_native(native, eager_only=True)[:, own.index(dtype)].dtype)
        if kind.is_numeric() or kind is nw.String:
            _TRANSLATED[library, dtype] = kind
        known[dtype] = kind
    return [*known.values()] * len(own) if len(known) == 1 else [known[dtype] for dtype in own]


def contents_of(frame: nw.DataFrame[Any], at: int, kind: Kind) -> str:
    """What a column holds: "numbers", "labels", a "mixture" of both, or "lists"."""
    if kind.is_numeric() or kind == nw.Boolean:
        return "numbers"
    if kind in (nw.List, nw.Array):
        return "lists"
    if kind not in (nw.Object, nw.String, nw.Unknown):
        return "labels"
    column = frame[:, at]
    native = column.to_native()
    if not (frame.implementation.is_pandas() and native.dtype == object):
        # Narwhals has no name for pandas' sparse, big-endian and long floats, nor for all-null.
        is_real = getattr(getattr(native, "dtype", None), "kind", "O") in "fiub"
        is_blank = kind == nw.Unknown and 0 < len(column) == column.null_count()
        # It has none for Arrow's tensors either, nor for pandas' periods and intervals.
        is_arrow = not frame.implementation.is_pandas() or hasattr(native.dtype, "pyarrow_dtype")
        may_be_lists = kind == nw.Unknown and is_arrow
        return "numbers" if is_real or is_blank else "lists" if may_be_lists else "labels"
    if sys.modules["pandas"].api.types.infer_dtype(native) == "string":
        return "labels"
    cells = native.dropna()
    if len(cells) and (
        isinstance(first := cells.iloc[0], list | tuple) or getattr(first, "ndim", 0)
    ):
        return "lists"
    found = {is_number(cell) for cell in cells}
    if not len(column) or found == {False}:
        return "labels"
    if len(found) <= 1:
        return "numbers"
    texts = [str(cell).removesuffix(".0") for cell in cells.iloc[:SAMPLE_ROWS]]
    return "labels" if are_group_codes(str(native.name), texts) else "mixture"


@lru_cache(maxsize=16)
def suspects_among(names: tuple[str, ...]) -> list[int]:
    """The columns whose names allow that their numbers are ids, codes or dates."""
    return [at for at in hinting(names) if may_hold_labels(names[at])]


def dated_columns(native: Any, library: nw.Implementation, kinds: list[Kind]) -> list[int]:
    """The columns of whole numbers whose first could be a date, such as 20240131."""
    if len(kinds) > MAX_SEARCHED_FOR_DATES or _LONG_INTEGERS.isdisjoint(kinds) or not len(native):
        return []
    if library.is_pandas():
        is_cheap = len(native) <= SAMPLE_ROWS and len(set(kinds)) == 1  # Cheaper than a slice.
        first = (native if is_cheap else native.iloc[:1]).to_numpy()[0].tolist()
    else:
        first = (native if library.is_polars() else nw.from_native(native)).row(0)
    return [
        at for at, kind in enumerate(kinds) if kind in _LONG_INTEGERS and may_be_date(first[at])
    ]


def holds_identifiers(column: nw.Series[Any], name: str) -> bool:
    """By the rule for files. With no rows to look at, as on Dask, the name and type decide."""
    if not len(column):
        return column.dtype.is_integer() and naming_of(name) is Naming.KEY
    head = column.head(SAMPLE_ROWS).alias("").drop_nulls()
    return role_of_values(name, head.to_list()) is not Role.NUMBER


def is_named_as_label(name: str, kind: Kind) -> bool:
    """For a numeric column that was not chosen. Every batch of a stream must get one answer."""
    return naming_of(name) in (Naming.KEY, Naming.NONE) or kind.is_integer()


def values_of(column: nw.Series[Any], kind: Kind) -> NDArray[Any]:
    """A column's numbers, with NaN or a mask for its nulls."""
    if kind not in FLOATS:
        column = column.alias("")  # Polars would take a name such as ^x$ for a pattern.
    if kind in (nw.Int64, nw.UInt64) and column.null_count():
        # Floats, with NaN for null, would round large integers such as timestamps.
        return np.ma.masked_array(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    values = np.array(column.to_list(), object) if kind in BEYOND_NUMPY else column.to_numpy()
    if values.dtype.kind in "fiub":
        return values
    return column_from_objects(np.where(column.is_null().to_numpy(), np.array(None), values))
