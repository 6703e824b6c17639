"""A Zarr folder, which holds an AnnData, an xarray Dataset, or one matrix."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from eigenaxis.errors import EigenaxisError, import_extra
from eigenaxis.files.formats.annotated import Annotated
from eigenaxis.files.formats.h5ad import H5ad
from eigenaxis.files.formats.netcdf import NetCdf
from eigenaxis.files.part import Part
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import Role, overridden
from eigenaxis.files.stored import Stored
from eigenaxis.names import default_names


def open_zarr(stored: Stored, options: ReadOptions) -> Part:
    """`stored` is the file that describes the store."""
    try:
        root = _root(stored)
    except (ValueError, TypeError, KeyError, OSError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise EigenaxisError("containers.bad_zarr", file=stored.name, reason=reason) from error
    if not hasattr(root, "shape"):
        is_anndata = root.attrs.get("encoding-type") == "anndata"
        return (_AnnDataStore if is_anndata else _FieldStore)(stored, options)
    if root.ndim != 2 or root.dtype.kind not in "biuf":
        raise EigenaxisError(
            "read.not_a_matrix", file=stored.name, dtype=root.dtype, shape=root.shape
        )
    return _MatrixStore(stored, options, root)


def _root(stored: Stored) -> Any:
    return import_extra("zarr", "zarr").open(str(stored.path.parent), mode="r")


class _MatrixStore(Annotated):
    kind = "zarr"

    def __init__(self, stored: Stored, options: ReadOptions, array: Any) -> None:
        super().__init__(stored)
        self._array, self._labels, self.named = array, [], False
        self.names = default_names(array.shape[1])
        self.roles = overridden([Role.NUMBER] * len(self.names), self.names, options)
        self.n_rows = self.estimated_rows = array.shape[0]

    def _matrix(self) -> AbstractContextManager[Any]:
        return nullcontext(self._array)


class _AnnDataStore(H5ad):
    kind = "zarr"

    def _file(self) -> AbstractContextManager[Any]:
        return nullcontext(_root(self._stored))


class _FieldStore(NetCdf):
    kind = "zarr"

    def _open(self, **options: Any) -> Any:
        xarray, folder = import_extra("xarray", "netcdf"), self._stored.path.parent
        return xarray.open_dataset(folder, engine="zarr", consolidated=False, **options)
