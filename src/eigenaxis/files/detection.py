"""Which files a path stands for, and the format of each."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.atomic import FOLDER_SUFFIXES, PathLike
from eigenaxis.files.cells import natural_order
from eigenaxis.files.forking import require_polars
from eigenaxis.files.formats.delimited import Delimited
from eigenaxis.files.formats.npy import open_npy
from eigenaxis.files.parsing.text_file import TextFile
from eigenaxis.files.part import Part
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.signatures import format_of
from eigenaxis.files.stored import ZARR_HEADERS, Stored, zarr_header

if TYPE_CHECKING:
    from eigenaxis.files.formats.typed import Typed

# These keep replaced and deleted rows in their folders. Only the log says which files count.
_LOGS = {"Delta Lake": "_delta_log", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}


def files_in(path: PathLike) -> list[PathLike]:
    """The file itself, or the tables in a folder."""
    if not os.fspath(path):
        raise EigenaxisError("read.empty_name")
    folder = Path(path).expanduser()
    if not folder.is_dir() or os.fspath(path) == "-" or zarr_header(folder):
        return [path]
    files: list[PathLike] = [
        file
        for file in sorted(folder.rglob("*"), key=natural_order)
        if file.suffix.lower() in FOLDER_SUFFIXES
        and file.is_file()
        # Spark and others keep their own records under such names.
        and not any(name.startswith((".", "_")) for name in file.relative_to(folder).parts)
    ]
    _refuse_logged_tables(path, files)
    if not files:
        raise EigenaxisError("read.empty_folder", folder=os.fspath(path))
    return files


def _refuse_logged_tables(path: PathLike, files: list[PathLike]) -> None:
    parents = {Path(file).parent for file in files}
    for folder in {above for own in map(Path.resolve, parents) for above in (own, *own.parents)}:
        for name, log in _LOGS.items():
            if any(folder.glob(log)):
                code = "formats.delta_lake" if name == "Delta Lake" else "formats.logged_table"
                raise EigenaxisError(code, folder=os.fspath(path), name=name, root=str(folder))


def open_file(stored: Stored, options: ReadOptions) -> Part:
    """Open a file as what its first bytes say that it is, whatever its name."""
    if stored.path.name in ZARR_HEADERS:
        from eigenaxis.files.formats.zarr_store import open_zarr

        require_polars()
        return open_zarr(stored, options)
    if (kind := format_of(stored)) != "zip":
        return _open_as(kind, stored, options)
    from eigenaxis.files.formats.zipped import enter_table

    member, notes = enter_table(stored, options.sheet)
    kind = "workbook" if member is None else format_of(stored)
    if member is not None and str(options.sheet) in (member, Path(member).name, Path(member).stem):
        options = replace(options, sheet=None)
    part = _open_as("workbook" if kind == "zip" else kind, stored, options)
    part.notes[:0] = notes
    return part


def _open_as(kind: str, stored: Stored, options: ReadOptions) -> Part:
    """Each reader is imported only when its format arrives."""
    if kind == "npy":
        return open_npy(stored, options)
    if kind not in ("parquet", "arrow"):
        require_polars()
    if kind == "text":
        return Delimited(TextFile(stored, options.encoding), options)
    if kind == "h5ad":
        from eigenaxis.files.formats.h5ad import H5ad

        return H5ad(stored, options)
    if kind == "netcdf":
        from eigenaxis.files.formats.netcdf import NetCdf

        return NetCdf(stored, options)
    if kind == "workbook":
        from eigenaxis.files.formats.workbook import open_workbook

        return open_workbook(stored, options)
    from eigenaxis.files.formats.columnar import Columnar
    from eigenaxis.files.formats.typed import explained

    with explained(stored.name, kind):
        return Columnar(_read_typed(kind, stored, options), stored, kind, options)


def _read_typed(kind: str, stored: Stored, options: ReadOptions) -> "Typed":
    if kind in ("parquet", "arrow"):
        from eigenaxis.files.formats.typed import read_in_place

        return read_in_place(stored, kind)
    if kind == "json_lines":
        from eigenaxis.files.formats.json_lines import read_json_lines

        return read_json_lines(stored, options)
    if kind == "arff":
        from eigenaxis.files.formats.arff import read_arff

        return read_arff(stored, options)
    from eigenaxis.files.formats.statistical import read_statistical

    return read_statistical(stored, kind, options)
