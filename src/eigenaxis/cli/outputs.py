"""Where a command's words and files go."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click
import numpy as np
import polars as pl

from eigenaxis.cli.flags import may_overwrite, vector_name
from eigenaxis.display import resolve_language
from eigenaxis.errors import EigenaxisError
from eigenaxis.files import check_table_output, write_table
from eigenaxis.files.atomic import Spare, check_output, is_stdout, is_stream, replacing
from eigenaxis.files.spreadsheet import spared_by_report
from eigenaxis.files.vectors import require_vector_format, with_scores_as_vector
from eigenaxis.wording import Note

if TYPE_CHECKING:
    from eigenaxis.views.terminal import Terminal


class Outputs:
    """A command's outputs, checked before any work so that no file can be lost.

    Args:
        inputs: The paths that will be read.
        table: The flag and path of a table to write.
        others: Flags and paths of other files.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        lang: str | None,
        table: tuple[str, str | None] = ("", None),
        others: Mapping[str, str | None] | None = None,
        as_json: bool = False,
    ) -> None:
        self.lang, self.table = resolve_language(lang), table[1]
        self._overwrite, self._vector = may_overwrite(), vector_name()
        metadata = click.get_current_context().params.get("metadata")
        self._inputs = inputs = [*inputs, metadata] if metadata else inputs
        if self._vector is not None:
            require_vector_format(self.table)
        self._written: list[Note] = []
        self._report = (others or {}).get("-o")
        wanted = dict([table]) | dict(others or {})
        paths = {flag: path for flag, path in wanted.items() if path is not None}
        for flag, path in paths.items():
            if flag == table[0]:
                check_table_output(path, inputs, overwrite=self._overwrite)
            else:
                check_output(path, inputs, self._spared(path))
        if is_stdout(paths.get("--save", "")) and sys.stdout.isatty():
            raise EigenaxisError("command.model_to_terminal")
        _require_apart(paths | ({"--json": "-"} if as_json else {}))
        self._stdout_is_taken = any(map(is_stdout, paths.values()))

    def _spared(self, path: str) -> Spare:
        return spared_by_report(path, self._overwrite) if path == self._report else Spare.TABLES

    @cached_property
    def remarks(self) -> "Terminal":
        """Standard error."""
        from eigenaxis.views.terminal import Terminal

        return Terminal(sys.stderr, self.lang)

    @cached_property
    def summary(self) -> "Terminal":
        """Standard output, unless a file is going there."""
        from eigenaxis.views.terminal import Terminal

        return self.remarks if self._stdout_is_taken else Terminal(sys.stdout, self.lang)

    @property
    def holds_labels(self) -> bool:
        """An array does not: there a carried column would pass for a result."""
        return self.table is not None and not self.table.lower().endswith(".npy")

    def write_table(self, frames: Iterable[pl.DataFrame]) -> None:
        """With empty cells where results are NaN."""
        count = 0

        def tidied() -> Iterator[pl.DataFrame]:
            nonlocal count
            for frame in frames:
                count += frame.height
                frame = frame.fill_nan(None)
                yield with_scores_as_vector(frame, self._vector) if self._vector else frame

        assert self.table is not None
        write_table(tidied(), self.table, self._inputs, overwrite=self._overwrite)
        self.wrote(self.table, "summary.wrote_rows", count=count)

    @contextmanager
    def saving(self, save: Callable[[Path], None], path: str | None) -> Iterator[None]:
        """The file is on disk before the block runs, but takes its name only if that succeeds."""
        if path is None:
            yield
            return
        with replacing(path, self._inputs, self._spared(path)) as file:
            with TemporaryDirectory(prefix="eigenaxis-") as scratch:
                save(draft := Path(scratch, "draft"))
                file.write(draft.read_bytes())
            file.flush()
            yield
        self.wrote(path)

    def wrote(self, path: str, code: str = "summary.wrote", **parameters: Any) -> None:
        """Remember to say that a file was written."""
        if not is_stream(path):
            self._written.append(Note(code, {"path": path, **parameters}))

    def finish(self, notes: Sequence[Note]) -> None:
        """Print the notes, and then the files written."""
        sys.stdout.flush()
        if not (notes or self._written):
            return
        if "summary" in vars(self) and sys.stdout.isatty():
            self.remarks.line()
        self.remarks.notes(notes)
        for note in self._written:
            self.remarks.message("", note.text(self.lang))

    def print_json(self, facts: Mapping[str, Any], notes: Sequence[Note]) -> None:
        """In ASCII, which every terminal and pipe takes as it is."""
        worded = {"notes": [note.with_flags(self.lang) for note in notes]}
        coded = {"note_details": [vars(note) for note in notes]}
        print(json.dumps({**facts, **worded, **coded}, default=_plain, allow_nan=False))


def _plain(array: Any) -> Any:
    """JSON has no NaN or infinity."""
    return np.ma.masked_invalid(array).tolist() if not np.isfinite(array).all() else array.tolist()


def _require_apart(paths: Mapping[str, str]) -> None:
    flags: dict[object, str] = {}
    for flag, path in paths.items():
        if is_stream(path) and not is_stdout(path):
            continue
        # Some file systems take two spellings of a name for one file.
        target = os.path.realpath(Path("/dev/stdout" if is_stdout(path) else path).expanduser())
        if (other := flags.setdefault(target.casefold(), flag)) != flag:
            code = "command.both_to_stdout" if is_stdout(path) else "command.same_output"
            raise EigenaxisError(code, first=other, second=flag, path=path)
