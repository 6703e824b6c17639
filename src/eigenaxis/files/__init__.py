"""Tables and models on disk. Polars is imported only when a table is read or written."""

from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.atomic import PathLike, Spare, check_output, replacing
from eigenaxis.files.forking import require_polars

if TYPE_CHECKING:
    import polars as pl

    from eigenaxis.files.table import Table


def read(paths: PathLike | Iterable[PathLike], *, strict: bool = True, **options: Any) -> "Table":
    """Open a table: delimited text, a workbook, Parquet, SPSS, or any other format in the manual.

    `paths` is a file, a folder of Parquet files, ``"-"`` for standard input, or a list of these
    with the same columns. The layout is worked out from the head of each file, and `notes` tells
    what was assumed. The `options` are the fields of `ReadOptions`, and override it. Without
    `strict`, a label in `exclude_rows` need not occur, as suits the later files of a saved model.

    Returns:
        A `Table`, which `fit` and a model's methods take as data.

    Raises:
        EigenaxisError: If a file is absent, damaged or no table, or can be read in two ways.

    >>> read("examples/penguins.csv", labels="year").labels
    ('species', 'island', 'sex', 'year')
    """
    from eigenaxis.files.read_options import ReadOptions
    from eigenaxis.files.table import Table

    return Table(paths, ReadOptions(**options), strict)


def write_table(
    batches: Iterable["pl.DataFrame"],
    path: PathLike,
    inputs: Iterable[PathLike] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Write frames as one table, in the format of the path's extension; ``"-"`` is CSV on a pipe.

    The file appears whole or not at all, and is never one of `inputs`. A workbook that was made or
    changed elsewhere is replaced only with `overwrite`.

    Raises:
        EigenaxisError: If the extension is unknown, there are no rows, or the path is refused.
    """
    from eigenaxis.files.writers import choose_writer

    require_polars()
    writer, frames = choose_writer(path), iter(batches)
    with replacing(path, inputs, _spared(overwrite)) as file:
        if (first := next(frames, None)) is None:
            raise EigenaxisError("write.no_rows")
        writer(chain([first], frames), file)


def check_table_output(
    path: PathLike, inputs: Iterable[PathLike] = (), *, overwrite: bool = False
) -> None:
    """Refuse now a path that `write_table` would refuse, before any long work."""
    from eigenaxis.files.writers import choose_writer

    choose_writer(path)
    check_output(path, inputs, _spared(overwrite))


def _spared(overwrite: bool) -> Spare:
    return Spare.NOTHING if overwrite else Spare.FOREIGN_WORKBOOKS
