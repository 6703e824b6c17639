"""A frame's columns of vectors, such as embeddings, spread into one variable for each entry."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eigenaxis.errors import Phrase
from eigenaxis.files.vectors import as_matrix, entry_names, main_vector, spread, usual_length
from eigenaxis.names import find_columns
from eigenaxis.sources.blocks import locate_in_memory
from eigenaxis.sources.frame_columns import values_of

_SAMPLE_ROWS = 100


@dataclass(frozen=True)
class FrameVectors:
    """Columns go by their positions in the frame."""

    headings: Sequence[str]
    lengths: dict[int, int]
    types: dict[int, Any]
    """Of the entries, as Arrow has them."""

    @classmethod
    def among(
        cls, frame: nw.DataFrame[Any], headings: Sequence[str], positions: list[int]
    ) -> "FrameVectors":
        """Those of these columns that hold lists of numbers, mostly of one length."""
        lengths, types = {}, {}
        for at in positions:
            try:
                lists = _as_lists(frame[:, at].head(_SAMPLE_ROWS))
                kind, length = lists.type.value_type, usual_length(lists)
            except (pa.ArrowException, AttributeError, TypeError, ValueError):  # Some other object.
                continue
            if length and (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
                lengths[at], types[at] = length, kind
        return cls(headings, lengths, types)

    def main(self, n_others: int) -> int | None:
        """The one that is analysed alone by default, if any."""
        kinds = {at: (pa.types.is_floating(self.types[at]), n) for at, n in self.lengths.items()}
        return main_vector(kinds, n_others)

    def is_single(self, at: int) -> bool:
        """Whether a column's entries are stored no more finely than float32."""
        return self.types.get(at) in (pa.float16(), pa.float32())

    def variables(self, positions: Sequence[int]) -> list[str]:
        """The names of what these columns hold."""
        return [name for at in positions for name in self._entries(at)]

    def find(self, names: Sequence[str]) -> tuple[list[int], list[int]]:
        """The columns that hold these variables, and where each is among those columns' own."""
        every = range(len(self.headings))
        owners = [at for at in every for _ in range(self.lengths.get(at, 1))]
        vectors = {self.headings[at]: self._entries(at) for at in self.lengths}
        available = self.variables(every)
        found = find_columns(spread(names, vectors), available)
        positions = list(dict.fromkeys(owners[at] for at in found))
        return positions, find_columns([available[at] for at in found], self.variables(positions))

    def matrix(
        self, piece: nw.DataFrame[Any], positions: Sequence[int], locate: Callable[[int], Phrase]
    ) -> NDArray[Any]:
        """The numbers in some rows of these columns, which are all that `piece` has."""
        blocks = [
            as_matrix(_as_lists(column), self.headings[at], self.lengths[at], locate)
            if at in self.lengths
            else np.ma.filled(values_of(column, type(column.dtype)).astype(float), np.nan)[:, None]
            for at, column in zip(positions, piece.iter_columns(), strict=True)
        ]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def with_entries(
        self, frame: nw.DataFrame[Any], at: int, names: Sequence[str], values: NDArray[Any]
    ) -> nw.Series[Any] | None:
        """A column of vectors, with holes filled from these variables. None if it has none."""
        lists, places = _as_lists(column := frame[:, at]), {name: n for n, name in enumerate(names)}
        given = as_matrix(lists, self.headings[at], self.lengths[at], locate_in_memory)
        found = np.array([places.get(name, -1) for name in self._entries(at)])
        if not (holes := np.isnan(given) & (found >= 0)).any():
            return None
        filled = np.where(holes, values[:, found], given).astype(given.dtype)
        vectors = pa.FixedSizeListArray.from_arrays(filled.ravel(), self.lengths[at])
        if pa.types.is_floating(self.types[at]):
            # Through Python's objects, since PyArrow 16 can crash in casting between list types.
            vectors = vectors if vectors.type == lists.type else pa.array(list(filled), lists.type)
            kind = column.to_native().type if column.implementation.is_pyarrow() else None
            if isinstance(kind, pa.BaseExtensionType):  # A tensor.
                vectors = kind.wrap_array(vectors)
        backend: Any = column.implementation
        result: nw.Series[Any] = nw.from_arrow(pa.table({"v": vectors}), backend=backend)["v"]
        return result.alias(column.name)

    def _entries(self, at: int) -> list[str]:
        name = self.headings[at]
        return entry_names(name, self.lengths[at]) if at in self.lengths else [name]


def _as_lists(column: nw.Series[Any]) -> Any:
    native = column.to_native()
    if column.implementation.is_pandas() and native.dtype == object:
        lists = pa.array([np.asarray(c) if hasattr(c, "__len__") else None for c in native])
    else:
        lists = pa.array(native) if column.implementation.is_pandas() else column.to_arrow()
    lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
    lists = lists.storage if isinstance(lists, pa.ExtensionArray) else lists
    return lists.cast(pa.list_(pa.float64())) if lists.type == pa.null() else lists
