"""Tables and models on disk. Polars is imported only when a table is read or written."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from eigenaxis.files.atomic import PathLike, check_output

if TYPE_CHECKING:
    import polars as pl

    from eigenaxis.files.table import Table


def read(paths: PathLike | Iterable[PathLike], **options: Any) -> "Table":
    """Open a table: CSV or other delimited text, a workbook, Parquet, Arrow or `.npy`.

    `paths` is a file, a folder of Parquet files, ``"-"`` for standard input, or a list of these
    with the same columns. The layout is worked out from the head of each file, and `notes` tells
    what was assumed. The `options` are the fields of `ReadOptions`, and override it.
    """
    from eigenaxis.files.options import ReadOptions
    from eigenaxis.files.table import Table

    return Table(paths, ReadOptions(**options))


def write_table(
    batches: Iterable["pl.DataFrame"], path: PathLike, inputs: Iterable[PathLike] = ()
) -> None:
    """Write frames as one table, in the format of the path's extension; ``"-"`` is CSV on a pipe.

    The file appears whole or not at all, and is never one of `inputs`.
    """
    from eigenaxis.files.writers import write

    write(batches, path, inputs)


def check_table_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse now a path that `write_table` would refuse, before any long work."""
    from eigenaxis.files.writers import choose_writer

    choose_writer(path)
    check_output(path, inputs)
