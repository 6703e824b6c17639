"""Opening data that is all in memory, be it the whole input or one batch of it."""

import sys
from collections.abc import Sequence
from typing import Any

from eigenaxis.errors import EigenaxisError
from eigenaxis.sources.arrays import open_array
from eigenaxis.sources.blocks import Step
from eigenaxis.sources.checks import is_field, is_frame
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.passes import RowFunction
from eigenaxis.storage import concatenate_arrays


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
        raise EigenaxisError("input.mixed_batches")
    if is_field(results[0]):
        return sys.modules["xarray"].concat(results, results[0].dims[0])
    if not is_frame(results[0]):
        return concatenate_arrays(results)
    from eigenaxis.sources.frames import concatenate

    return concatenate(results)
