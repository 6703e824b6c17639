"""An xarray field as a matrix: a row for each time, and a column for each cell of its grid."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.grid import Grid
from eigenaxis.files.slices import MAX_LOADED_BYTES, RowSlices


def choose_variable(dataset: Any, name: str | None = None, usual: str | None = None) -> Any:
    """The named variable of a Dataset, or else the `usual` one, or else its only field."""
    fields = {str(key): field for key, field in dataset.data_vars.items() if _is_field(field)}
    bounds = {variable.attrs.get("bounds") for variable in dataset.variables.values()}
    if name is not None and name not in fields:
        raise EigenaxisError("containers.unknown_variable", name=name, names=list(fields))
    if (chosen := name or usual) in fields:
        return fields[chosen]
    fields = {
        key: field
        for key, field in fields.items()
        if key not in bounds and not key.endswith(("_bnds", "_bounds"))
    }
    # A land mask or the cells' areas may come with the field, but do not change in time.
    fields = {key: field for key, field in fields.items() if time_dim(field)} or fields
    if len(fields) != 1:
        code = "containers.several_variables" if fields else "containers.no_variable"
        raise EigenaxisError(code, names=list(fields or dataset.data_vars))
    return fields.popitem()[1]


def _is_field(variable: Any) -> bool:
    return bool(variable.ndim >= 2 and variable.dtype.kind in "fiub")


def time_dim(field: Any) -> str | None:
    """The dimension that is called time, or else one that holds dates by the CF conventions."""
    named = (dim for dim in field.dims if str(dim).lower() == "time")
    dated = (dim for dim in field.dims if dim in field.coords and _holds_dates(field[dim]))
    return next(named, None) or next(dated, None)


def _holds_dates(coordinate: Any) -> bool:
    units = coordinate.attrs.get("units") or coordinate.encoding.get("units")
    return (
        coordinate.dtype.kind == "M"
        or type(coordinate.to_index()).__name__ == "CFTimeIndex"
        or coordinate.attrs.get("axis") == "T"
        or " since " in str(units)
    )


@dataclass(frozen=True)
class StackedField:
    """A field that has its rows first. Slices of them are matrices, with every cell."""

    field: Any

    @classmethod
    def of(cls, field: Any, row_dim: str | None = None) -> "StackedField":
        """The rows are along `row_dim`, or else time, or else the first dimension."""
        if not field.ndim:
            raise EigenaxisError("input.not_a_table", shape=field.shape)
        if not field.size:
            raise EigenaxisError("containers.empty_field", sizes=dict(field.sizes))
        if field.dtype.kind not in "fiub":
            raise EigenaxisError("containers.field_type", dtype=str(field.dtype))
        if field.chunks is None and field.nbytes <= MAX_LOADED_BYTES:
            field = field.compute()
        return cls(field.transpose(row_dim or time_dim(field) or field.dims[0], ...))

    @property
    def row_dim(self) -> str:
        """The dimension along which the rows lie."""
        return self.field.dims[0]  # type: ignore[no-any-return]

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and cells."""
        return len(self.field), self.field.size // len(self.field)

    @property
    def dtype(self) -> Any:
        """Of the values, once they are unpacked."""
        return self.field.dtype

    @property
    def chunks(self) -> tuple[int]:
        """How many rows the file compresses together."""
        return (self.field.encoding.get("preferred_chunks", {}).get(self.row_dim, 1),)

    @property
    def is_loaded(self) -> bool:
        """Whether the values are in memory, and not in a file or on Dask."""
        return bool(self.field._in_memory)

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        return np.asarray(self.field.variable[rows]).reshape(-1, self.shape[1])

    def matrix(self) -> Any:
        """A NumPy or Dask matrix; or this itself, for a large field that is still in its file."""
        is_at_hand = self.field.chunks is not None or self.is_loaded
        return self.field.data.reshape(self.shape) if is_at_hand else self

    def grid(self) -> Grid:
        """With every cell."""
        return Grid.of(self.field, self.row_dim)

    def occupied_grid(self) -> Grid:
        """Without the cells that are empty in every row."""
        is_empty = np.isnan(self[:1][0])
        if is_empty.any() and self.field.chunks is not None:
            is_empty = np.asarray(self.field.isnull().all(self.row_dim)).ravel()
        elif is_empty.any():
            for batch in RowSlices(None).of(self):
                is_empty &= np.isnan(np.fmax.reduce(batch))
        if is_empty.all():
            raise EigenaxisError("containers.no_values")
        return self.grid().narrowed(~is_empty)

    def row_labels(self) -> Any:
        """A pandas frame of the coordinates along the rows, with the dimension's as its index."""
        dim = self.row_dim
        along = {
            name: coordinate.to_numpy()
            for name, coordinate in self.field.coords.items()
            if coordinate.dims == (dim,) and name != dim
        }
        return sys.modules["pandas"].DataFrame(along, self.field.get_index(dim))
