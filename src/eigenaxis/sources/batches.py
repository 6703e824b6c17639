"""Opening data that is all in memory, be it the whole input or one batch of it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from eigenaxis.errors import EigenaxisError
from eigenaxis.sources.arrays import open_array
from eigenaxis.sources.blocks import Step
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.passes import RowFunction
from eigenaxis.storage import concatenate_arrays

_FRAME_TYPES = frozenset({"DataFrame", "LazyFrame", "Series", "Table", "RecordBatch"})
_FRAME_PACKAGES = frozenset({"pandas", "polars", "pyarrow", "narwhals"})


def is_frame(data: object) -> bool:
    """Whether this is a frame or series, without importing any library to find out."""
    return _is_frame_type(type(data))  # type: ignore[arg-type]


@lru_cache
def _is_frame_type(own: type) -> bool:
    return any(
        kind.__name__ in _FRAME_TYPES and kind.__module__.partition(".")[0] in _FRAME_PACKAGES
        for kind in own.__mro__
    )


def open_batch(data: Any, columns: Sequence[Any] | None, weights: Any) -> Dataset:
    """A dataset for one frame or matrix."""
    if not is_frame(data):
        return open_array(data, columns, weights)
    from eigenaxis.sources.frames import FrameSource

    return FrameSource(data, columns, weights)


def as_one_row(row: Any) -> Any:
    """A flat row as a table of one row. A pandas series' labels become the column names."""
    if hasattr(row, "iloc"):
        return row.to_frame().T.infer_objects()
    return [row] if isinstance(row, list | tuple) else row.reshape(1, -1)


def map_batch(batch: Dataset, steps: Sequence[Step], function: RowFunction, out: Any = None) -> Any:
    """Map one batch of a larger dataset, through that dataset's steps."""
    batch.steps = (*batch.steps, *steps)
    return batch.map(function, out)


def join_results(results: Sequence[Any]) -> Any:
    """Join what `map` gave for each batch."""
    if any(type(result) is not type(results[0]) for result in results):
        raise EigenaxisError(
            "The batches are of different kinds, so their results cannot be joined. "
            "Make them all frames or all arrays, or ask for the results in batches."
        )
    if not is_frame(results[0]):
        return concatenate_arrays(results)
    from eigenaxis.sources.frames import concatenate

    return concatenate(results)
