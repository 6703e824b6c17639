"""Columns that hold a vector in each row, such as embeddings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.atomic import FOLDER_SUFFIXES

if TYPE_CHECKING:
    import polars as pl

_Key = TypeVar("_Key")


def entry_names(name: str, length: int) -> list[str]:
    """The names of the variables in a column of vectors."""
    return [f"{name}_{entry}" for entry in range(length)]


def usual_length(lists: Any) -> int:
    """That of most of an Arrow array's lists; 0 if they have many, as lists of tokens do."""
    if hasattr(lists.type, "list_size"):
        return int(lists.type.list_size)
    if not (known := lists.value_lengths().drop_null().to_pylist()):
        return 0
    values, counts = np.unique(known, return_counts=True)
    return int(values[counts.argmax()]) if 2 * counts.max() > len(known) else 0


def as_matrix(lists: Any, name: str, length: int, locate: Callable[[int], object]) -> NDArray[Any]:
    """An Arrow array of lists as rows, without a copy if none is absent. Those are rows of NaN."""
    lengths = lists.value_lengths().to_numpy(zero_copy_only=False)
    is_there = ~np.isnan(lengths)
    if len(wrong := np.flatnonzero(is_there & (lengths != length))):
        facts = {"found": int(lengths[wrong[0]]), "place": locate(int(wrong[0]))}
        raise EigenaxisError("formats.vector_length", name=name, length=length, **facts)
    values: NDArray[Any] = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, length)
    if values.dtype.kind not in "iuf" or values.dtype == np.float16:
        values = values.astype(np.float32 if values.dtype == np.float16 else np.float64)
    if is_there.all():
        return values
    padded = np.full((len(lists), length), np.nan, np.result_type(values, np.float32))
    padded[is_there] = values
    return padded


def main_vector(vectors: Mapping[_Key, tuple[bool, int]], n_others: int) -> _Key | None:
    """The column that is analysed alone by default, from whether each holds floats, and its length.

    Embeddings come before tokens and short lists. A list that is shorter than the table has other
    numeric columns, such as a pair of coordinates, is only some more variables.
    """
    best = max(vectors, key=vectors.__getitem__, default=None)
    return best if best is not None and vectors[best][1] >= n_others else None


def spread(names: Iterable[str], vectors: Mapping[str, Sequence[str]]) -> list[str]:
    """The names, with that of a column of vectors standing for its entries."""
    folded = {name.casefold(): entries for name, entries in vectors.items()} | dict(vectors)
    return [
        entry for name in names for entry in folded.get(name, folded.get(name.casefold(), [name]))
    ]


def require_vector_format(path: str | None) -> None:
    """Refuse an output that has no type for a column of vectors."""
    if path is None:
        raise EigenaxisError("formats.vector_without_scores")
    if not path.lower().endswith(FOLDER_SUFFIXES):
        raise EigenaxisError("formats.vector_format", path=path)


def with_scores_as_vector(frame: "pl.DataFrame", name: str) -> "pl.DataFrame":
    """The frame with its last columns, PC1, PC2 and so on, as one column of vectors."""
    import polars as pl

    count = int(frame.columns[-1].removeprefix("PC"))
    scores = frame[:, -count:].to_numpy(order="c")
    is_scored = pl.Series(~np.isnan(scores).any(axis=1))
    vectors = pl.select(pl.when(is_scored).then(pl.Series(scores))).to_series().alias(name)
    labels = frame.get_columns()[:-count]
    return pl.DataFrame(
        [*(c.alias(f"{name}_label") if c.name == name else c for c in labels), vectors]
    )
