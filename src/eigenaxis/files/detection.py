"""Which files a path stands for, and the format of each."""

import os
from pathlib import Path

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.atomic import FOLDER_SUFFIXES, PathLike
from eigenaxis.files.cells import natural_order
from eigenaxis.files.forking import require_polars
from eigenaxis.files.formats.delimited import Delimited
from eigenaxis.files.formats.npy import open_npy
from eigenaxis.files.parsing.text_file import TextFile
from eigenaxis.files.part import Part
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.stored import Stored

_COLUMNAR = {b"PAR1": "parquet", b"ARRO": "arrow", b"\xff\xff\xff\xff": "arrow"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def files_in(path: PathLike) -> list[PathLike]:
    """The file itself, or the tables in a folder."""
    if not os.fspath(path):
        raise EigenaxisError("read.empty_name")
    folder = Path(path).expanduser()
    if not folder.is_dir() or os.fspath(path) == "-":
        return [path]
    files: list[PathLike] = [
        file
        for file in sorted(folder.rglob("*"), key=natural_order)
        if file.suffix.lower() in FOLDER_SUFFIXES
        and file.is_file()
        # Spark and others keep their own records under such names.
        and not any(name.startswith((".", "_")) for name in file.relative_to(folder).parts)
    ]
    if not files:
        raise EigenaxisError("read.empty_folder", folder=os.fspath(path))
    return files


def open_file(stored: Stored, options: ReadOptions) -> Part:
    """Open a file as what its first bytes say that it is, whatever its name."""
    if kind := _COLUMNAR.get(stored.magic[:4]):
        from eigenaxis.files.formats.columnar import Columnar

        return Columnar(stored.uncompressed(), kind, options)
    if stored.magic.startswith(b"\x93NUMPY"):
        return open_npy(stored, options)
    require_polars()
    if stored.magic.startswith(_WORKBOOKS):
        from eigenaxis.files.formats.workbook import open_workbook

        return open_workbook(stored, options)
    return Delimited(TextFile(stored, options.encoding), options)
