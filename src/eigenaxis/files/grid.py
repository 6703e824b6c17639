"""Where a model's columns lie on the grid of an xarray field. It is saved with the model."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, import_extra
from eigenaxis.wording import Note

COMPONENT = "component"
"""The dimension that numbers the components, from 1."""
_KEPT_ATTRIBUTES = ("units", "standard_name", "long_name", "axis")
# Of a coordinate's largest value: a grid that was once stored in float32 is still the same grid.
_ROUNDING = 1e-6
_FULL_TURN = 360.0


class Coordinate(NamedTuple):
    """As xarray takes one."""

    dims: tuple[str, ...]
    values: NDArray[Any]
    attrs: dict[str, str]

    @classmethod
    def of(cls, variable: Any) -> "Coordinate":
        """With numbers, NumPy's dates or text, so that it can be saved."""
        values = np.array(variable)
        attrs = {key: str(variable.attrs[key]) for key in _KEPT_ATTRIBUTES if key in variable.attrs}
        if values.dtype.kind not in "fiubmM":
            values = np.array(list(map(str, values.flat)), str).reshape(values.shape)
        return cls(variable.dims, values, attrs)

    def measures(self, name: str, quantity: str, direction: str) -> bool:
        """Whether this is latitude or longitude, by its name or the CF conventions."""
        units = self.attrs.get("units", "").lower().replace("degrees", "degree")
        names = (quantity, quantity[:3], f"nav_{quantity[:3]}")
        return self.values.dtype.kind in "fiu" and (
            name.lower() in names
            or self.attrs.get("standard_name") == quantity
            or units in (f"degree_{direction}", f"degree_{direction[0]}", f"degree{direction[0]}")
        )


@dataclass(frozen=True, eq=False)
class Grid:
    """A field's dimensions besides that of its rows, and which of their cells are columns."""

    sizes: dict[str, int]
    coordinates: dict[str, Coordinate]
    cells: NDArray[np.intp]
    """Each column's position in the grid, flattened in C order."""
    variable: str | None = None
    """The field's name."""

    @classmethod
    def of(cls, field: Any, row_dim: str | None) -> "Grid":
        """With every cell."""
        sizes = {dim: size for dim, size in field.sizes.items() if dim != row_dim}
        coordinates = {
            name: Coordinate.of(coordinate)
            for name, coordinate in field.coords.items()
            if coordinate.dims and row_dim not in coordinate.dims
        }
        variable = None if field.name is None else str(field.name)
        return cls(sizes, coordinates, np.arange(math.prod(sizes.values())), variable)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each dimension."""
        return tuple(self.sizes.values())

    @property
    def size(self) -> int:
        """The number of cells, whether or not they are columns."""
        return math.prod(self.shape)

    def notes_on_empty_cells(self) -> list[Note]:
        """For a grid whose columns are all the cells that have values."""
        facts = {"count": self.size - len(self.cells), "size": self.size}
        return [Note("containers.cells_set_aside", facts)] if facts["count"] else []

    def narrowed(self, columns: Sequence[int] | NDArray[Any]) -> "Grid":
        """With only the columns at these positions."""
        return replace(self, cells=self.cells[np.asarray(columns)])

    def named(self, names: Sequence[str]) -> "Grid | None":
        """With only the columns of these `names`; None if some are not its cells."""
        positions = {name: at for at, name in enumerate(self.names())}
        columns = [positions.get(name, -1) for name in names]
        return self.narrowed(columns) if min(columns, default=-1) >= 0 else None

    def names(self) -> tuple[str, ...]:
        """A name for each column, such as "lat=10 lon=20". A lone dimension's text stands alone."""
        dims = [dim for dim in self.sizes if self.sizes[dim] > 1] or list(self.sizes)
        ticks = [self._ticks(dim, is_alone=len(dims) == 1) for dim in dims]
        names = list(map(" ".join, itertools.product(*ticks)))
        return tuple(map(names.__getitem__, self.cells.tolist()))

    def _ticks(self, dim: str, is_alone: bool) -> list[str]:
        values = self._index(dim)
        if values is None:
            values = np.arange(self.sizes[dim])
        elif values.dtype.kind == "U" and is_alone:
            return list(values.tolist())
        elif dim == COMPONENT:
            return [f"PC{number}" for number in values]
        short = (
            [f"{dim}={x + 0.0:.6g}" for x in values.tolist()] if values.dtype.kind == "f" else []
        )
        return (
            short if len(set(short)) == len(values) else [f"{dim}={x}" for x in values.astype(str)]
        )

    def _index(self, dim: str) -> NDArray[Any] | None:
        """The dimension's own coordinate, if that tells its places apart."""
        values = self.coordinates[dim].values if dim in self.coordinates else None
        return values if values is not None and np.unique(values).shape == values.shape else None

    def at_cells(self, coordinate: Coordinate) -> NDArray[Any]:
        """Its value in each column."""
        places = dict(zip(self.sizes, np.unravel_index(self.cells, self.shape), strict=True))
        return coordinate.values[tuple(places[dim] for dim in coordinate.dims)]

    def latitudes(self) -> NDArray[np.float64]:
        """Of each column, in degrees."""
        for name, coordinate in self.coordinates.items():
            if coordinate.measures(name, "latitude", "north"):
                values = self.at_cells(coordinate).astype(float)
                is_radians = coordinate.attrs.get("units", "").startswith("rad")
                degrees = np.degrees(values) if is_radians else values
                if not (np.abs(degrees) <= 90 * (1 + _ROUNDING)).all():
                    raise EigenaxisError("containers.bad_latitude", name=name)
                return degrees
        raise EigenaxisError("containers.no_latitude", names=list(self.coordinates or self.sizes))

    def found_in(self, other: "Grid", broadcast: bool = False) -> "Grid":
        """The other grid with these columns, wherever its coordinates put them.

        It may be flipped, transposed or larger; with `broadcast`, it may lack dimensions.
        """
        if other.sizes.keys() != self.sizes.keys() & (other.sizes if broadcast else self.sizes):
            raise EigenaxisError("containers.other_dims", dims=[*other.sizes], fitted=[*self.sizes])
        own = dict(zip(self.sizes, np.unravel_index(self.cells, self.shape), strict=True))
        places = [self._places_in(other, dim, own[dim]) for dim in other.sizes]
        found = replace(other, cells=np.ravel_multi_index(places, other.shape))
        for name in self.coordinates.keys() & other.coordinates.keys():
            ours, theirs = self.coordinates[name], other.coordinates[name]
            # Where no index has placed the cells, as on a curvilinear grid, these must agree.
            is_unplaced = any(self._key(other, dim) is None for dim in ours.dims)
            if (
                is_unplaced
                and not self._agree(name, self.at_cells(ours), found.at_cells(theirs)).all()
            ):
                raise EigenaxisError("containers.other_coordinate", name=name)
        return found

    def _key(self, other: "Grid", dim: str) -> str | None:
        """A coordinate of both grids that tells this dimension's places apart."""
        for name in (dim, *self.coordinates):
            pair = self.coordinates.get(name), other.coordinates.get(name)
            if all(
                c and c.dims == (dim,) and len(np.unique(c.values)) == len(c.values) for c in pair
            ):
                return name
        return None

    def _places_in(self, other: "Grid", dim: str, places: NDArray[np.intp]) -> NDArray[np.intp]:
        if (key := self._key(other, dim)) is None:
            if other.sizes[dim] != self.sizes[dim]:
                sizes = {"size": other.sizes[dim], "fitted": self.sizes[dim]}
                raise EigenaxisError("containers.other_size", dim=dim, **sizes)
            return places
        ours, theirs = self.coordinates[key].values, other.coordinates[key].values
        found = np.full(len(ours), -1)
        for turn in (0, _FULL_TURN, -_FULL_TURN) if self._is_longitude(key) else (0,):
            nearest = _nearest(ours + turn if turn else ours, theirs)
            found = np.where((found < 0) & self._agree(key, ours, theirs[nearest]), nearest, found)
        if (is_absent := found[places] < 0).any():
            value = str(ours[places[is_absent.argmax()]])
            raise EigenaxisError("containers.absent_place", name=key, value=value)
        return found[places]

    def _is_longitude(self, name: str) -> bool:
        return self.coordinates[name].measures(name, "longitude", "east")

    def _agree(self, name: str, ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[np.bool_]:
        if not _are_measured(ours, theirs):
            return np.asarray(ours == theirs)
        gaps = np.abs(ours.astype(float) - theirs)
        if self._is_longitude(name):
            gaps = np.minimum(gaps, np.abs(gaps - _FULL_TURN))
        distinct = np.unique(ours[np.isfinite(ours)])
        slack = _ROUNDING * np.abs(distinct).max(initial=0)
        if self.coordinates[name].dims == (name,):  # Never as far as the next place.
            slack = min(slack, np.diff(distinct).min(initial=np.inf) / 10)
        return np.asarray((gaps <= slack) | (np.isnan(ours) & np.isnan(theirs)))

    def per_column(self, values: Any) -> Any:
        """A DataArray on some of the dimensions, or an array over every cell, as (d,)."""
        if hasattr(values, "dims") and values.dims:
            return np.ravel(values)[self.found_in(Grid.of(values, None), broadcast=True).cells]
        shape = getattr(values, "shape", None)
        is_per_cell = shape != self.cells.shape and shape in (self.shape, (self.size,))
        return np.ravel(values)[self.cells] if is_per_cell else values

    def spread(self, values: Any) -> Any:
        """From (..., d) to (..., *shape), with NaN in the cells that are not columns."""
        columns = np.full(self.size, -1)
        columns[self.cells] = np.arange(len(self.cells))
        if not np.array_equal(columns, np.arange(self.size)):
            values = np.where(columns < 0, np.nan, np.take(values, columns.clip(0), axis=-1))
        return values.reshape(*values.shape[:-1], *self.shape)

    def maps(self, values: Any, dims: Sequence[str] = (), coords: Any = ()) -> Any:
        """(..., d) values as a DataArray, with these dimensions and then the grid's."""
        coords = dict(coords) | {name: tuple(own) for name, own in self.coordinates.items()}
        xarray = import_extra("xarray", "netcdf")
        return xarray.DataArray(self.spread(values), coords, (*dims, *self.sizes), self.variable)

    def as_facts(self) -> dict[str, Any]:
        """JSON values. The cells are runs of positions, each from a start up to a stop."""
        runs = np.split(self.cells, np.flatnonzero(np.diff(self.cells) != 1) + 1)
        coordinates = {
            name: {
                "dims": dims,
                "dtype": values.dtype.str,
                "values": _as_json(values),
                "attrs": attrs,
            }
            for name, (dims, values, attrs) in self.coordinates.items()
        }
        cells = [[int(run[0]), int(run[-1]) + 1] for run in runs]
        sizes = [[dim, size] for dim, size in self.sizes.items()]
        return {
            "variable": self.variable,
            "sizes": sizes,
            "coordinates": coordinates,
            "cells": cells,
        }

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any] | None, n_columns: int) -> "Grid | None":
        """What `as_facts` gave, checked."""
        from eigenaxis.files.archive import DamagedError

        if facts is None:
            return None
        try:
            sizes, runs = dict(facts["sizes"]), [range(*run) for run in facts["cells"]]
            coordinates = {
                name: _coordinate_from(saved, sizes) for name, saved in facts["coordinates"].items()
            }
            if sum(map(len, runs)) == n_columns:
                cells = np.fromiter(itertools.chain(*runs), np.intp)
                np.unravel_index(cells, tuple(sizes.values()))  # Refuses a cell outside the grid.
                if len(np.unique(cells)) == n_columns:
                    return cls(sizes, coordinates, cells, facts["variable"])
        except (TypeError, ValueError, LookupError, AttributeError, OverflowError):
            pass
        raise DamagedError("containers.bad_grid")


def _are_measured(ours: NDArray[Any], theirs: NDArray[Any]) -> bool:
    kinds = {ours.dtype.kind, theirs.dtype.kind}
    return "f" in kinds and kinds <= set("fiu")


def _nearest(wanted: NDArray[Any], available: NDArray[Any]) -> NDArray[np.intp]:
    """The position of each wanted value, or else of one near it."""
    if _are_measured(wanted, available):
        order = np.argsort(available)
        ordered = available[order].astype(float)
        return order[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, wanted)]
    if wanted.dtype.kind in "mM" and wanted.dtype.kind == available.dtype.kind:
        available = available.astype(wanted.dtype)
    positions = {value: at for at, value in enumerate(available.tolist())}
    return np.array([positions.get(value, 0) for value in wanted.tolist()])


def _as_json(values: NDArray[Any]) -> list[Any]:
    """Flat, with dates as counts of their unit, and null for NaN."""
    if values.dtype.kind == "f":
        return [x if math.isfinite(x) else None for x in values.ravel().tolist()]
    return list((values.view(np.int64) if values.dtype.kind in "mM" else values).ravel().tolist())


def _coordinate_from(saved: Mapping[str, Any], sizes: Mapping[str, int]) -> Coordinate:
    dims, dtype = tuple(saved["dims"]), np.dtype(saved["dtype"])
    # The text itself decides its width, so that the file accounts for what is allocated.
    values = np.array(saved["values"], dtype if dtype.kind in "fiubmM" else str)
    attrs = {key: str(value) for key, value in saved["attrs"].items()}
    return Coordinate(dims, values.reshape([sizes[dim] for dim in dims]), attrs)
