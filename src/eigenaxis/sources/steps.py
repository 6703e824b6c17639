"""Changes made to each block as it is read."""

import numpy as np

from eigenaxis.sources.blocks import DROPPED, Block
from eigenaxis.sources.matrices import as_floats, beside, incomplete_rows, is_sparse, with_entries

_NOT_A_COUNT = (
    "{column} is {value} at {row}, but log1p is for counts, which are never negative. "
    "Leave the column out, or fit without log1p."
)


def drop_incomplete_rows(block: Block) -> Block:
    """Leave out each row that has a missing cell."""
    incomplete = incomplete_rows(block.values)
    if not (count := np.count_nonzero(incomplete)):
        return block
    block.scratch[DROPPED] += count
    return block.take(np.flatnonzero(~incomplete))


def take_log1p(block: Block) -> Block:
    """Replace each count x with log(1 + x), which keeps sparse data sparse."""
    values = block.values
    logs = values.data.astype(np.float64) if is_sparse(values) else as_floats(values)
    if (logs < 0).any():
        for piece in block.dense_pieces():
            dense = as_floats(piece.values)
            piece.refuse(dense, dense < 0, _NOT_A_COUNT)
    np.log1p(logs, out=logs)
    if is_sparse(values):
        return block.holding(with_entries(values, logs))
    return block.holding(beside(values, logs))
