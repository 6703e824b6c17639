"""A matrix with names for its columns and a frame of labels for its rows, as AnnData has."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.roles import unique_names
from eigenaxis.names import find_columns
from eigenaxis.sources.arrays import open_array
from eigenaxis.sources.blocks import Block, DataError, Stripe
from eigenaxis.sources.checks import as_positions, is_dask, is_field, is_sliced
from eigenaxis.sources.column import Column
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.passes import RowFunction
from eigenaxis.sources.picking import copy_columns
from eigenaxis.sources.sliced import SlicedSource

T = TypeVar("T")

_AS_THE_VALUES = (
    "n_columns",
    "float_type",
    "has_true_float32",
    "density",
    "bytes_per_second",
    "is_decoded",
)


class AnnotatedSource(Dataset):
    """The numbers are another dataset's, in memory, in a file or on Dask. So are the results."""

    n_rows: int
    _values: Dataset

    def __init__(self, labels: Any) -> None:
        self._labels, self.n_rows, self.index = labels, len(labels), labels.index
        self.locate = partial(_locate, self.index)
        self._keys = {str(key): key for key in labels.columns}
        self.headings = list(self._keys)
        self.labels = [str(key) for key, dtype in labels.dtypes.items() if dtype.kind not in "fiu"]

    def open(
        self, matrix: Any, kept: NDArray[np.intp], names: Sequence[str] | None, weights: Any
    ) -> None:
        """Take these columns of the matrix. `weights` may name a label."""
        if weights is not None:
            weights = weights.to_series() if is_field(weights) else weights
            weights = self.column(weights, "weights").cells()
        is_all = np.array_equal(kept, np.arange(matrix.shape[1]))
        try:
            self._take(_open_matrix(matrix, None if is_all else kept, weights), names)
        except DataError as error:
            raise error.located(None, self.locate) from None

    def _take(self, values: Dataset, names: Sequence[str] | None) -> None:
        self._values, self.names = values, None if names is None else tuple(names)
        self._stored_names = self.names or ()
        self.headings = list(dict.fromkeys([*self._keys, *self._stored_names]))
        numeric = (name for name in self._keys if name not in self.labels)
        self.numeric_headings = [*numeric, *self._stored_names]
        for name in _AS_THE_VALUES:
            setattr(self, name, getattr(values, name))

    @property
    def _numbers(self) -> Dataset:
        """The values with this dataset's steps and names, but none of its labels."""
        values = self._values.with_steps(*self.steps)
        values.n_columns, values.names, values.grid = self.n_columns, self.names, self.grid
        values.locate, values.own_notes = self.locate, self.own_notes
        return values

    def for_fitting(self) -> Dataset:
        return self._numbers.for_fitting()

    def parts(self) -> Iterator[Block]:
        return self._values.parts()

    def reduce_stripes(
        self, of_stripe: Callable[[Stripe], T | None], products: int = 1, passes: int = 1
    ) -> T | None:
        return self._numbers.reduce_stripes(of_stripe, products, passes)

    def map(self, function: RowFunction, out: Any = None) -> Any:
        return self._numbers.map(function, out)

    def map_batches(self, function: RowFunction) -> Iterator[Any]:
        return self._numbers.map_batches(function)

    def side_batches(self, names: Sequence[str]) -> Iterator[list[Column]]:
        yield [Column.of(self._cells_of(name), name) for name in names]

    def _cells_of(self, name: str) -> Any:
        if name in self._keys:
            return self._labels[self._keys[name]]
        at = self._stored_names.index(name)
        parts = (part for piece in self._values.pieces(()) for part in piece.parts())
        return np.concatenate([part.values.pick([at]).to_floats()[:, 0] for part in parts])

    def pieces(self, names: Sequence[str]) -> Iterator[Dataset]:
        stop = 0
        for values in self._values.pieces(()):
            rows = slice(stop, stop := stop + (values.n_rows or 0))
            piece = AnnotatedSource(self._labels.iloc[rows])
            piece._take(values, self.names)
            yield piece


def _locate(index: Any, row: int) -> Phrase:
    return Phrase("data.row" if index[row] == row else "data.named_row", row=row, name=index[row])


def _open_matrix(matrix: Any, kept: NDArray[np.intp] | None, weights: Any) -> Dataset:
    if is_dask(matrix):
        from eigenaxis.sources.dask import DaskArraySource

        # On whole rows, since Dask would shuffle picked columns, which its sparse chunks cannot.
        whole = DaskArraySource(matrix, weights)
        return whole if kept is None else DaskArraySource(whole.picking(kept), weights)
    if is_sliced(matrix):
        return SlicedSource(matrix, None, weights, kept)
    return open_array(copy_columns(matrix, kept), None, weights)


def chosen_positions(columns: Sequence[Any] | None, names: Sequence[str]) -> NDArray[np.intp]:
    """Of the columns that are given by name, position or mask; of all, for None."""
    if columns is None:
        return np.arange(len(names))
    is_by_name = all(isinstance(column, str) for column in columns)
    return np.array(
        find_columns(columns, names) if is_by_name else as_positions(columns, len(names))
    )


def matrix_of(data: Any, layer: str | None = None) -> Any:
    """An AnnData's X, or one of its layers."""
    if layer is not None and layer not in data.layers:
        code = "containers.unknown_layer" if len(data.layers) else "containers.no_layers"
        raise EigenaxisError(code, name=layer, names=list(data.layers))
    if (matrix := data.X if layer is None else data.layers[layer]) is None:
        raise EigenaxisError("containers.no_matrix", names=list(data.layers))
    return matrix


def open_anndata(
    data: Any, columns: Sequence[Any] | None, weights: Any, layer: str | None = None
) -> Dataset:
    """X or a layer, with the variables' names as the columns' and `obs` as the labels."""
    matrix = matrix_of(data, layer)
    names, _ = unique_names(list(map(str, data.var_names)))
    kept = chosen_positions(columns, names)
    obs = data.obs if hasattr(data, "obs") else data.obs_names.to_frame().iloc[:, :0]
    # From anndata's lazy reader, obs is still on disk.
    dataset = AnnotatedSource(obs.to_memory() if hasattr(obs, "to_memory") else obs)
    dataset.open(matrix, kept, [names[at] for at in kept], weights)
    return dataset
