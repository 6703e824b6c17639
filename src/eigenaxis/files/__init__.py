"""Tables and models on disk. Polars is imported only when a table is read or written."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from eigenaxis.files.atomic import PathLike

if TYPE_CHECKING:
    from eigenaxis.files.table import Table


def read(paths: PathLike | Iterable[PathLike], **options: Any) -> "Table":
    """Open one table, or several with the same columns."""
    from eigenaxis.files.table import Table

    return Table(paths, **options)
