"""Which of a frame's columns hold numbers, and those numbers as NumPy arrays."""

from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from narwhals.dtypes import DType
from numpy.typing import NDArray

from eigenaxis.sources.checks import column_from_objects, is_number

Kind: TypeAlias = type[DType]

FLOATS = {nw.Float32, nw.Float64}
BEYOND_NUMPY = {nw.Int128, nw.UInt128, nw.Decimal}
_TRANSLATED: dict[tuple[nw.Implementation, Any], Kind] = {}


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
        if kind.is_numeric():
            _TRANSLATED[library, dtype] = kind
        known[dtype] = kind
    return [*known.values()] * len(own) if len(known) == 1 else [known[dtype] for dtype in own]


def contents_of(frame: nw.DataFrame[Any], at: int, kind: Kind) -> str:
    """What a column holds: "numbers", "labels", a "mixture" of both, or "vectors" of numbers."""
    if kind.is_numeric() or kind == nw.Boolean:
        return "numbers"
    if kind not in (nw.Object, nw.String, nw.Unknown, nw.List, nw.Array):
        return "labels"
    column = frame[:, at]
    if kind in (nw.List, nw.Array):
        return "vectors" if column.dtype.inner.is_float() else "labels"  # type: ignore[attr-defined]
    native = column.to_native()
    if not (frame.implementation.is_pandas() and native.dtype == object):
        # Narwhals has no name for pandas' sparse, big-endian and long floats, nor for all-null.
        is_real = getattr(getattr(native, "dtype", None), "kind", "O") in "fiub"
        is_blank = kind == nw.Unknown and 0 < len(column) == column.null_count()
        return "numbers" if is_real or is_blank else "labels"
    cells = native.dropna()
    if len(cells) and getattr(cells.iloc[0], "ndim", 0) == 1:
        return "vectors"
    found = {is_number(cell) for cell in cells}
    if not len(column) or found == {False}:
        return "labels"
    return "mixture" if len(found) == 2 else "numbers"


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
