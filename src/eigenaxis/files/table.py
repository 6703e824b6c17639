"""One table from one or more files of any kind."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase, listing
from eigenaxis.files.atomic import PathLike
from eigenaxis.files.cells import missing_labels
from eigenaxis.files.detection import files_in, open_file
from eigenaxis.files.forking import require_polars
from eigenaxis.files.grid import Grid
from eigenaxis.files.matrix import transposed
from eigenaxis.files.metadata import Joined
from eigenaxis.files.missing_codes import with_column_markers
from eigenaxis.files.observations import observations
from eigenaxis.files.parse_cache import ParseCache
from eigenaxis.files.part import Layout, Numbers, Part, frame_of
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import Role, role_notes, silent_on, unique_names
from eigenaxis.files.stored import Stored
from eigenaxis.names import find_columns
from eigenaxis.wording import Note, say


class Table:
    """Numeric columns and labels on disk, which can be streamed any number of times.

    Attributes:
        names: Every column, in file order, even those that hold nothing.
        columns: The numeric columns.
        labels: The columns of text, dates, codes and row numbers.
        vectors: For each column of vectors, the names of the columns that it is spread into.
        variable_labels: What an SPSS, Stata or SAS file says that each column is, by name.
        value_labels: What such a file says that the codes mean, by column and then by code.
        named: False when the file has no names, so that they were made up.
        paths: The files read, with folders listed out.
        options: The keywords that `read` was given.

    >>> from eigenaxis import read
    >>> table = read("examples/penguins.csv")
    >>> next(table.batches(["body_mass_g"], labels=["species"])).row(0)
    ('Adelie', 3750.0)
    """

    _withheld: frozenset[str] = frozenset()
    _shown: Sequence[str] = ()

    def __init__(
        self, paths: PathLike | Iterable[PathLike], options: ReadOptions, strict: bool = True
    ) -> None:
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        self.paths = tuple(file for path in given for file in files_in(path))
        if not self.paths:
            raise EigenaxisError("read.no_file_given")
        self.options, self._strict = options, strict
        matched: set[str] = set()
        opened = (open_file(Stored(path), options) for path in self.paths)
        parts = [observations(part, options, matched, len(self.paths)) for part in opened]
        self._join(self._finished(parts, options.transpose, matched))
        if strict and (absent := [label for label in options.exclude_rows if label not in matched]):
            raise EigenaxisError("read.no_such_rows", absent=absent, file=self.layout.file)
        if options.metadata is not None:
            self._join_metadata(options.metadata)

    def transposed(self) -> "Table":
        """The table as the option `transpose` would have read it."""
        turned = copy.copy(self)
        turned._join(self._finished(self._parts, True, set()))
        return turned

    def _finished(self, parts: list[Part], turn: bool, matched: set[str]) -> Iterator[Part]:
        """Once turned, a file's column of totals is a row like any other."""
        options = self.options
        for part in parts:
            if turn:
                turned = transposed(part, options.numeric, options.missing_markers)
                part = observations(turned, options, matched, len(parts))
            yield with_column_markers(part, options.missing_markers, self._strict)

    def with_metadata(self, metadata: "PathLike | Table") -> "Table":
        """The table as the option `metadata` would have read it."""
        joined = copy.copy(self)
        joined._join_metadata(metadata)
        return joined

    def _join_metadata(self, metadata: "PathLike | Table") -> None:
        if not isinstance(metadata, Table):
            metadata = Table(metadata, ReadOptions(keep_totals=True, keep_codes=True))
        self.paths = (*self.paths, *metadata.paths)
        self._join(Joined(part, metadata) for part in self._parts)

    def with_labels(self, names: Sequence[str]) -> "Table":
        """The table with these numeric columns as labels, since they name or group the rows."""
        changed, labels = copy.copy(self), {*self.labels, *names}
        changed.columns = tuple(name for name in self.columns if name not in labels)
        changed.labels = tuple(name for name in self.names if name in labels)
        changed._array, changed._shown = None, names
        return changed

    def only(self, names: Sequence[str]) -> "Table":
        """The table without its other columns. These now go by name, even a made-up one."""
        narrow, kept = copy.copy(self), set(names)
        narrow.columns = tuple(name for name in self.columns if name in kept)
        narrow.labels = tuple(name for name in self.labels if name in kept)
        narrow.named, narrow._array, narrow._withheld = True, None, frozenset(self.names) - kept
        return narrow

    def missing_labels(self, cells: pl.Series) -> list[str]:
        """The texts that mean "no value" in a label column. Only text files and sheets have any."""
        is_typed = self.layout.encoding is None and self.layout.sheet is None
        if is_typed or cells.dtype != pl.String:
            return []
        return missing_labels(cells, self.options.missing_markers)

    def _join(self, parts: Iterable[Part]) -> None:
        self._parts = list(parts)
        first = self._parts[0]
        self.names, self.named = tuple(first.names), first.named
        roles = list(zip(first.names, self._merged_roles(), strict=True))
        self.columns = tuple(name for name, role in roles if role is Role.NUMBER)
        self.labels = tuple(name for name, role in roles if role.is_label)
        self.vectors, self.variable_labels = first.vectors, first.variable_labels
        self.value_labels = first.value_labels
        self._array = first.array if len(self._parts) == 1 else None
        self._is_text = all(part.is_parsed for part in self._parts)
        self._cache = ParseCache()

    def expect_passes(self) -> None:
        """Say that the numbers will be read more than once, so that text is parsed only once.

        They go to a temporary file, if there is room. Unasked, that happens on the second pass.
        """
        self._cache.is_wanted = True

    def require_unchanged(self) -> None:
        """Raise `EigenaxisError` if a file that is still read from has changed since `read`."""
        for part in self._parts:
            part.require_unchanged()

    @property
    def array(self) -> NDArray[Any] | None:
        """All the numeric columns as one matrix, where that costs nothing; otherwise None."""
        self.require_unchanged()
        return self._array

    @property
    def grid(self) -> Grid | None:
        """Where the numeric columns lie, if they are the cells of a NetCDF field."""
        return self._parts[0].grid

    @property
    def layouts(self) -> tuple[Layout, ...]:
        """How each file is read."""
        return tuple(part.layout for part in self._parts)

    @property
    def layout(self) -> Layout:
        """How the first file is read."""
        return self._parts[0].layout

    @property
    def notes(self) -> tuple[Note, ...]:
        """Each thing assumed or left out. A long file's last rows are known after a full pass."""
        notes = [note for part in self._parts for note in part.notes]
        notes += role_notes([Role.SHOWN] * len(self._shown), self._shown)
        return tuple({str(note): note for note in silent_on(self._withheld, notes)}.values())

    @property
    def n_rows(self) -> int | None:
        """The number of rows. For a long text file it is None until after a full pass."""
        known = all(part.n_rows is not None for part in self._parts)
        return self.estimated_rows if known else None

    @property
    def estimated_rows(self) -> int:
        """The number of rows, or a guess from the size of the files."""
        return sum(part.estimated_rows for part in self._parts)

    def batches(
        self, columns: Sequence[str] | None = None, labels: Sequence[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """Frames of bounded size: `labels` as written, then `columns` as numbers, null if missing.

        Any column may be asked for in either way. One asked for in both has `_2` added to its
        name as a label.

        Raises:
            EigenaxisError: For an unknown column, a cell that is no number, or a changed file.
        """
        require_polars()
        numbers = find_columns(self.columns if columns is None else columns, self.names)
        texts = find_columns(labels, self.names)
        names, _ = unique_names([self.names[at] for at in numbers + texts])
        names = names[len(numbers) :] + names[: len(numbers)]
        if not texts and self._cache.holds(numbers):
            return (frame_of([], values, names) for values in self._replay(numbers))
        plans = [(self._find(part, texts), self._require(part, numbers)) for part in self._parts]
        return self._stream(plans, names)

    def numbers(self, columns: Sequence[str] | None = None) -> Iterator[Numbers]:
        """As `batches` with no labels, but a batch may be a matrix, with NaN for missing cells.

        That saves taking embeddings and very wide rows apart into columns.
        """
        positions = find_columns(self.columns if columns is None else columns, self.names)
        if self._cache.holds(positions):
            return self._replay(positions)
        batches = self._parse_numbers(positions)
        if self._is_text:
            return self._cache.record(positions, batches, self.estimated_rows)
        return batches

    def _replay(self, positions: list[int]) -> Iterator[NDArray[Any]]:
        self.require_unchanged()
        yield from self._cache.replay(positions)

    def _parse_numbers(self, positions: list[int]) -> Iterator[Numbers]:
        plans = [self._require(part, positions) for part in self._parts]
        for part, plan in zip(self._parts, plans, strict=True):
            for batch in part.numbers(plan):
                if isinstance(batch, pl.DataFrame):
                    batch.columns = [self.names[at] for at in positions]
                yield batch

    def locate(self, row: int) -> str:
        """Where a row of data, counted from 0, stands, such as "line 17 of a.csv"."""
        return str(self.place(row))

    def place(self, row: int) -> Phrase:
        """What `locate` says, for an error to word in its own language."""
        for part in self._parts[:-1]:
            if part.n_rows is None:
                for _ in part.batches([0], []):
                    pass
            if row < part.estimated_rows:
                return part.locate(row)
            row -= part.estimated_rows
        return self._parts[-1].locate(row)

    def __repr__(self) -> str:
        code = "display.table_of_about" if self.n_rows is None else "display.table"
        columns = listing(self.columns) or say("display.none")
        labels = say("display.table_labels", labels=listing(self.labels)) if self.labels else ""
        return say(code, count=self.estimated_rows, columns=columns, labels=labels)

    def _stream(
        self, plans: list[tuple[list[int | None], list[int]]], names: list[str]
    ) -> Iterator[pl.DataFrame]:
        types = self._label_types([texts for texts, _ in plans])
        for part, (texts, numbers) in zip(self._parts, plans, strict=True):
            for frame in part.batches([at for at in texts if at is not None], numbers):
                for slot, (at, dtype) in enumerate(zip(texts, types, strict=True)):
                    if at is None:
                        absent = pl.Series("absent" + str(slot), dtype=dtype)
                        frame.insert_column(slot, absent.extend_constant(None, frame.height))
                    elif frame.to_series(slot).dtype != dtype:
                        frame.replace_column(slot, frame.to_series(slot).cast(dtype))
                frame.columns = names
                yield frame

    def _label_types(self, positions: list[list[int | None]]) -> list[pl.DataType]:
        """A label keeps its type where the files agree on it, and is text otherwise."""
        types = []
        for column in zip(*positions, strict=True):
            places = zip(self._parts, column, strict=True)
            found = {part.label_type(at) for part, at in places if at is not None}
            types.append(found.pop() if len(found) == 1 else pl.String())
        return types

    def _find(self, part: Part, positions: Sequence[int]) -> list[int | None]:
        """Where a file has the first file's columns. Without names, they match by position."""
        same_width = len(part.names) == len(self.names)
        are_named = part.named and self._parts[0].named
        if tuple(part.names) == self.names or (same_width and not are_named):
            return list(positions)
        if not are_named:
            widths = {"width": len(part.names), "first_width": len(self.names)}
            raise EigenaxisError(
                "read.widths_differ", file=part.layout.file, first=self.layout.file, **widths
            )
        wanted = [self.names[at] for at in positions]
        try:
            return list(find_columns(wanted, part.names))
        except EigenaxisError:
            exact = {name: at for at, name in enumerate(part.names)}
            folded = {name.casefold(): at for name, at in exact.items()}
            return [exact.get(name, folded.get(name.casefold())) for name in wanted]

    def _require(self, part: Part, positions: Sequence[int]) -> list[int]:
        found = self._find(part, positions)
        if absent := [
            self.names[at] for at, own in zip(positions, found, strict=True) if own is None
        ]:
            files = {"file": part.layout.file, "first": self.layout.file}
            raise EigenaxisError(
                "read.absent_columns", absent=absent, names=list(part.names), **files
            )
        return [at for at in found if at is not None]

    def _merged_roles(self) -> list[Role]:
        """The first file's roles, but for columns that only a later file has values in."""
        roles = list(self._parts[0].roles)
        for part in self._parts[1:]:
            found = self._find(part, range(len(roles)))
            for position, at in enumerate(found):
                if roles[position] is Role.EMPTY and at is not None:
                    roles[position] = part.roles[at]
            matched = set(found)
            if extra := [name for at, name in enumerate(part.names) if at not in matched]:
                parameters = {"file": part.layout.file, "columns": extra}
                part.notes.append(Note("files.extra_columns", parameters))
        return roles
