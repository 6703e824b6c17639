"""A table on disk, read in batches."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from eigenaxis.files.atomic import PathLike
from eigenaxis.names import default_names, find_columns
from eigenaxis.wording import Note


class Table:
    """Numeric columns and labels."""

    def __init__(self, paths: PathLike | Iterable[PathLike]) -> None:
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        self.paths = tuple(Path(path) for path in given)
        first = self.paths[0]
        self.array = None
        if first.suffix == ".npy":
            self.array = np.load(first, mmap_mode="r")
            self._frame = pl.LazyFrame(self.array, schema=default_names(self.array.shape[1]))
        else:
            scan = {".parquet": pl.scan_parquet, ".arrow": pl.scan_ipc}
            self._frame = scan.get(first.suffix, pl.scan_csv)(list(self.paths))
        schema = self._frame.collect_schema()
        self.columns = tuple(name for name in schema if schema[name].is_numeric())
        self.labels = tuple(name for name in schema if not schema[name].is_numeric())
        self.named = self.array is None
        self.notes: tuple[Note, ...] = ()
        self.estimated_rows = self.n_rows = self._frame.select(pl.len()).collect().item()
        self.size_bytes = sum(path.stat().st_size for path in self.paths)

    def batches(
        self, columns: Sequence[str] | None = None, labels: Sequence[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """The asked labels, then the asked numeric columns."""
        names = self.labels + self.columns
        asked = find_columns([*labels, *(self.columns if columns is None else columns)], names)
        yield from self._frame.select(names[at] for at in asked).collect_batches()

    def locate(self, row: int) -> str:
        """Words for a data row."""
        return f"row {row + 1} of {self.paths[0].name}"
