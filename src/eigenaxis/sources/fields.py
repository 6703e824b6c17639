"""xarray fields. Results are DataArrays, with the coordinates of the rows and of the grid."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError, import_extra
from eigenaxis.files.field import StackedField, choose_variable, time_dim
from eigenaxis.files.grid import COMPONENT, Coordinate, Grid
from eigenaxis.sources.annotated import AnnotatedSource, chosen_positions
from eigenaxis.sources.dataset import Schema
from eigenaxis.sources.passes import RowFunction

_LONE_ROW = "__row__"
_COLUMN = "column"


class FieldSource(AnnotatedSource):
    """The grid's `cells` are the columns."""

    def __init__(
        self,
        field: Any,
        stacked: StackedField,
        grid: Grid,
        names: Sequence[str] | None,
        weights: Any = None,
    ) -> None:
        super().__init__(stacked.row_labels())
        self._field, self._row_dim, self._own_grid = field, stacked.row_dim, grid
        self.grid = grid if grid.sizes else None  # A lone series is only a column.
        self.open(stacked.matrix(), grid.cells, names, weights)

    def map(self, function: RowFunction, out: Any = None) -> Any:
        values = super().map(function, out)
        return self._labelled(values, function, self._field) if out is None else out

    def map_batches(self, function: RowFunction) -> Iterator[Any]:
        stop = 0
        for values in super().map_batches(function):
            rows = slice(stop, stop := stop + len(values))
            yield self._labelled(values, function, self._field.isel({self._row_dim: rows}))

    def _labelled(self, values: Any, function: RowFunction, field: Any) -> Any:
        dim, names, xarray = self._row_dim, function.names, sys.modules["xarray"]
        coords = field.drop_vars([n for n, c in field.coords.items() if set(c.dims) - {dim}]).coords
        if names is None:
            grid = self._own_grid
            maps = xarray.DataArray(grid.spread(values), dims=(dim, *grid.sizes))
            maps = maps.expand_dims([other for other in field.dims if other not in maps.dims])
            data = maps.transpose(*field.dims).data
            result = xarray.DataArray(data, field.coords, field.dims, field.name, field.attrs)
        elif function.width is None:
            result = xarray.DataArray(values, coords, [dim], names[0])
        elif all(name.endswith(f"C{at}") for at, name in enumerate(names, 1)):  # PC1, or RC1.
            result = xarray.DataArray(values, coords, [dim, COMPONENT], "scores")
            result.coords[COMPONENT] = np.arange(1, len(names) + 1)
        else:
            result = xarray.DataArray(values, coords, [dim, _COLUMN])
            result.coords[_COLUMN] = np.array(names, object)
        return result.isel({dim: 0}) if dim == _LONE_ROW else result


def open_field(
    data: Any, columns: Sequence[Any] | None, weights: Any, is_batch: bool = False
) -> FieldSource:
    """Cells that are empty in every row are set aside, which one batch of the rows cannot tell."""
    field = choose_variable(data) if hasattr(data, "data_vars") else data
    stacked = StackedField.of(field)
    grid = stacked.occupied_grid() if columns is None and not is_batch else stacked.grid()
    notes = grid.notes_on_empty_cells()
    if columns is not None:
        grid = grid.narrowed(chosen_positions(columns, grid.names()))
    dataset = FieldSource(field, stacked, grid, grid.names() if grid.sizes else None, weights)
    dataset.own_notes = notes
    return dataset


def open_field_rows(data: Any, schema: Schema) -> FieldSource:
    """Matched by coordinates to a fitted grid, or else by the names of a lone dimension."""
    fitted = schema.grid
    usual = None if fitted is None else fitted.variable
    field = choose_variable(data, usual=usual) if hasattr(data, "data_vars") else data
    row_dim = _row_dim(field, schema)
    field = field.expand_dims(row_dim) if row_dim == _LONE_ROW else field
    # A level or a member of its own, which the fitted field did not have, changes nothing.
    lone = [dim for dim in field.dims if field.sizes[dim] == 1 and dim != row_dim]
    spare = [] if fitted is None else [dim for dim in lone if dim not in fitted.sizes]
    stacked = StackedField.of(field.squeeze(spare), row_dim)
    grid = stacked.grid()
    if fitted is not None:
        grid = fitted.found_in(grid)
    elif schema.picked:
        grid = grid.narrowed(chosen_positions(schema.picked, grid.names()))
    elif schema.names and _has_names(grid):
        grid = grid.narrowed(chosen_positions(schema.names, grid.names()))
    return FieldSource(field, stacked, grid, schema.names)


def _row_dim(field: Any, schema: Schema) -> str:
    """The dimension that the model's columns do not account for. One map alone has none."""
    if schema.grid is None:
        if field.ndim == 1 and (schema.n_columns > 1 or field.dims == (COMPONENT,)):
            return _LONE_ROW
        return time_dim(field) or next((d for d in field.dims if d != COMPONENT), _LONE_ROW)
    others = [dim for dim in field.dims if dim not in schema.grid.sizes]
    if len(long := [dim for dim in others if field.sizes[dim] > 1]) > 1:
        raise EigenaxisError(
            "containers.other_dims", dims=list(field.dims), fitted=list(schema.grid.sizes)
        )
    dated = [dim for dim in others if dim == time_dim(field)]
    return next(iter([*long, *dated, *others]), _LONE_ROW)


def _has_names(grid: Grid) -> bool:
    dim = next(iter(grid.sizes)) if len(grid.sizes) == 1 else None
    if dim is None or dim not in grid.coordinates:
        return False
    return dim == COMPONENT or grid.coordinates[dim].values.dtype.kind == "U"


def rows_as_maps(rows: Any, grid: Grid) -> Any:
    """A DataArray with the model's columns last, as fields on its grid."""
    rows = rows.drop_vars(_COLUMN, errors="ignore")
    return grid.maps(rows.data, rows.dims[:-1], rows.coords)


def model_as_dataset(model: Any) -> Any:
    """What `Model.to_xarray` returns. Without a grid, the columns are one dimension."""
    xarray, grid = import_extra("xarray", "netcdf"), model.schema.grid
    if grid is None:
        names = Coordinate((_COLUMN,), np.array(model.column_names), {})
        grid = Grid({_COLUMN: model.n_columns}, {_COLUMN: names}, np.arange(model.n_columns))
    blank = np.zeros(model.n_columns)
    blank[list(model.empty_columns)] = np.nan
    variables = {
        "components": grid.maps(model.components + blank, [COMPONENT]),
        "variances": (COMPONENT, model.variances.copy()),
        "variance_ratio": (COMPONENT, model.variance_ratio),
        "mean": grid.maps(model.mean + blank),
        "std": grid.maps(model.std + blank),
    }
    return xarray.Dataset(variables, {COMPONENT: np.arange(1, model.n_components + 1)})
