"""Rows with a filler's values in their missing cells, for round after round of fitting."""

import copy
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from eigenaxis.filling import Filler, MissingCells
from eigenaxis.floats import FLOAT64
from eigenaxis.limits import memory_size
from eigenaxis.solvers.choice import FEW_COLUMNS
from eigenaxis.sources.arrays import ArraySource, gather
from eigenaxis.sources.blocks import Step
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.streams import StreamSource

Completion: TypeAlias = Callable[[Filler], Dataset]
"""Its result is valid until its next call."""
EXACT_INTEGERS = 2**53

_SMALL_CELLS = 1 << 19
_MAX_SHARE_OF_MEMORY = 1 / 16


def completion_of(dataset: Dataset) -> Completion:
    """Through one working copy, of which only the missing cells change, where that pays."""
    cells = (dataset.expected_rows or np.inf) * dataset.n_columns
    is_small = cells <= _SMALL_CELLS and isinstance(dataset, ArraySource)
    if not (is_small or (dataset.density is None and _is_worth_copying(dataset))):
        return partial(_in_float64, dataset)
    is_at_hand = isinstance(dataset, ArraySource) and not dataset.steps
    (given,) = (dataset if is_at_hand else gather(dataset)).parts()
    given = given.without_weightless()
    values = np.ascontiguousarray(given.values.to_floats())
    if not np.all(given.precision) and np.nanmax(np.abs(values)) >= EXACT_INTEGERS:
        return partial(_in_float64, dataset)
    working = ArraySource(values, dataset.names, given.weights, given.precision)
    working.float_type = FLOAT64
    (whole,) = working.parts()
    pieces = [(p, MissingCells.of(p.values.to_floats())) for p in whole.dense_pieces()]

    @np.errstate(all="ignore")
    def complete(filler: Filler) -> Dataset:
        for piece, missing in pieces:
            values[piece.rows[0] :].ravel()[missing.cells] = filler.estimates(piece, missing)[1]
        return working

    return complete


def completed(dataset: Dataset, *fill: Step) -> Dataset:
    """The rows after the steps that fill them."""
    filled = dataset.with_steps(*fill)
    return gather(filled) if _is_worth_copying(dataset) else filled


def on_host(dataset: Dataset) -> Dataset:
    """Cells are estimated on the host, so a device's array is copied there once, not each round."""
    if not isinstance(dataset, ArraySource) or (host := dataset.values.on_host()) is dataset.values:
        return dataset
    moved = copy.copy(dataset)
    moved.values = host
    return moved


def _in_float64(dataset: Dataset, filler: Filler) -> Dataset:
    filled = completed(dataset, filler)
    filled.float_type = FLOAT64
    return filled


def _is_worth_copying(dataset: Dataset) -> bool:
    """With many columns a solver makes several passes, and filling costs more than any of them."""
    if dataset.n_columns <= FEW_COLUMNS or not isinstance(dataset, ArraySource | StreamSource):
        return False
    size = 8 * (dataset.expected_rows or np.inf) * dataset.n_columns * (dataset.density or 1)
    return bool(size <= _MAX_SHARE_OF_MEMORY * memory_size())
