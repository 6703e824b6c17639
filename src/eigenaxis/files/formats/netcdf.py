"""A NetCDF file: one field, with a row for each time and a column for each cell that has values."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from eigenaxis.errors import import_extra
from eigenaxis.files.field import StackedField, choose_variable
from eigenaxis.files.formats.annotated import Annotated
from eigenaxis.files.grid import Grid
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.stored import Stored
from eigenaxis.wording import Note, say


class NetCdf(Annotated):
    """The columns are named by their coordinates, so those of another file are matched by them."""

    kind = "netcdf"
    grid: Grid

    def __init__(self, stored: Stored, options: ReadOptions) -> None:
        super().__init__(stored)
        self._variable = options.variable
        self._loaded: StackedField | None = None
        with self._explained(), self._matrix() as stacked:
            self.grid, labels = stacked.occupied_grid(), stacked.row_labels()
        self._loaded = stacked if stacked.is_loaded else None
        self._describe(labels, self.grid.names(), options)
        facts = {"name": stacked.field.name, "dim": stacked.row_dim}
        self.notes = [Note("containers.variable", facts), *self.grid.notes_on_empty_cells()]

    @contextmanager
    def _matrix(self) -> Iterator[StackedField]:
        if self._loaded is not None:
            yield self._loaded
            return
        try:
            dataset = self._open(cache=False)
        except ValueError:  # Times such as "months since 1960" have no calendar, and stay numbers.
            dataset = self._open(cache=False, decode_times=False)
        with dataset:
            # The library reads zeros past the end of a classic file that was cut short.
            if self._stored.head(3) == b"CDF" and _stored_bytes(dataset) > self._stored.size:
                raise OSError(say("common.shorter_than_header"))
            yield StackedField.of(choose_variable(dataset, self._variable))

    def _open(self, **options: Any) -> Any:
        import_extra("netCDF4", "netcdf")
        xarray = import_extra("xarray", "netcdf")
        return xarray.open_dataset(self._stored.path, engine="netcdf4", **options)

    def _places(self, columns: Any) -> Any:
        return self.grid.cells[columns]


def _stored_bytes(dataset: Any) -> int:
    variables = dataset.variables.values()
    return sum(own.size * own.encoding.get("dtype", own.dtype).itemsize for own in variables)
