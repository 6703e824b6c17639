"""An .h5ad file: X or a layer, with the variables as its columns and `obs` as its labels."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from eigenaxis.errors import EigenaxisError, import_extra
from eigenaxis.files.formats.annotated import Annotated
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.stored import Stored


class H5ad(Annotated):
    """Read element by element, since anndata's backed mode loads every layer and embedding."""

    kind = "h5ad"

    def __init__(self, stored: Stored, options: ReadOptions) -> None:
        super().__init__(stored)
        self._anndata = import_extra("anndata", "anndata")
        self._key = "X" if options.layer is None else f"layers/{options.layer}"
        with self._explained(), self._file() as file:
            obs, var = self._annotations(file)
            if self._key not in file:
                layers = list(file.get("layers", ()))
                code = "containers.unknown_layer" if layers else "containers.no_layers"
                code = "containers.no_matrix" if self._key == "X" else code
                raise EigenaxisError(code, name=options.layer, names=layers)
        obs.index.name = obs.index.name or "obs_names"
        self._describe(obs, list(map(str, var.index)), options)

    def _file(self) -> AbstractContextManager[Any]:
        file: AbstractContextManager[Any] = import_extra("h5py", "anndata").File(self._stored.path)
        return file

    def _annotations(self, file: Any) -> tuple[Any, Any]:
        if "encoding-type" in file["obs"].attrs:
            return self._anndata.io.read_elem(file["obs"]), self._anndata.io.read_elem(file["var"])
        # Before anndata 0.7 the categories were kept elsewhere, where only its whole reader looks.
        backed = self._anndata.read_h5ad(self._stored.path, backed="r")
        backed.file.close()
        return backed.obs, backed.var

    @contextmanager
    def _matrix(self) -> Iterator[Any]:
        with self._file() as file:
            is_sparse = not hasattr(stored := file[self._key], "dtype")
            yield self._anndata.io.sparse_dataset(stored) if is_sparse else stored
