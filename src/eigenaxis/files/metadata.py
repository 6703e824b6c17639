"""A second table about the rows, joined to a table by the rows' names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from eigenaxis.errors import EigenaxisError, Phrase, closest_name
from eigenaxis.files.atomic import is_stream
from eigenaxis.files.identifiers import Naming, naming_of
from eigenaxis.files.part import Numbers, Part, Wrapper, named_by_slot
from eigenaxis.files.roles import Role, unique_names
from eigenaxis.wording import Note

_MAX_KEYS, _COMPARED_ROWS = 30, 10_000


class Joined(Wrapper):
    """A file's columns, and then the metadata's as labels. That `Table` is held in memory."""

    def __init__(self, part: Part, metadata: Any) -> None:
        super().__init__(part)
        self.array, self._file = None, metadata.layout.file
        # Where all cells are words, no number shows the reader a separator or the lack of a header.
        if len(metadata.names) == 1:
            metadata = _read_again(metadata, separator="whitespace")
        self._key, names, keys = _choose_keys(part, metadata)
        if keys.name in names and keys.name not in keys:
            metadata = _read_again(metadata, header=False)
            self._key, _, keys = _choose_keys(part, metadata)
        self._added = _whole_columns(metadata, without=keys.name)
        self._rows = _rows_by_name(keys, self._added)
        self._require_matches(keys.name)
        self.names, _ = unique_names([*part.names, *(column.name for column in self._added)])
        self.roles = [*part.roles, *[Role.METADATA] * len(self._added)]
        if part.roles[self._key] is Role.NUMBER:
            self.roles[self._key] = Role.IDENTIFIER
        self.variable_labels = {**metadata.variable_labels, **part.variable_labels}
        self.value_labels = {**metadata.value_labels, **part.value_labels}
        added = self.names[len(part.names) :]
        file = Path(self._file).name  # A report, which is passed on, shows this note.
        facts = {"file": file, "key": part.names[self._key], "other_key": keys.name}
        self.notes.append(
            Note(Role.METADATA.value, {"columns": added, "count": len(added)} | facts)
        )

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        width = len(self._part.names)
        if max((*labels, *numbers), default=0) < width:
            yield from self._part.batches(labels, numbers)
            return
        for at in numbers:
            if at >= width and not (dtype := self.label_type(at)).is_numeric():
                facts = {"name": self.names[at], "file": self._file, "dtype": dtype}
                raise EigenaxisError("read.not_numeric_type", **facts)
        own_labels, own_numbers = ([at for at in some if at < width] for some in (labels, numbers))
        for frame in self._part.batches([*own_labels, self._key], own_numbers):
            own = frame.get_columns()
            rows = self._matches(own.pop(len(own_labels)))["row"]
            in_order = iter(own)
            columns = [
                next(in_order) if at < width else self._added[at - width].gather(rows)
                for at in (*labels, *numbers)
            ]
            yield named_by_slot(columns, frame.height)

    def numbers(self, numbers: Sequence[int]) -> Iterator[Numbers]:
        is_own = max(numbers, default=0) < len(self._part.names)
        return self._part.numbers(numbers) if is_own else self.batches([], numbers)

    def label_type(self, position: int) -> pl.DataType:
        added = position - len(self._part.names)
        return self._part.label_type(position) if added < 0 else self._added[added].dtype

    def _matches(self, names: pl.Series) -> pl.DataFrame:
        wanted = _as_keys(names).to_frame("name")
        return wanted.join(self._rows, on="name", how="left", maintain_order="left")

    def _require_matches(self, other_key: str) -> None:
        """Even a fit that reads no labels must stop at a row that the metadata does not know."""
        facts = {"file": self._file, "key": self._part.names[self._key], "other_key": other_key}
        start = 0
        for frame in self._part.batches([self._key], []):
            found = self._matches(frame.to_series())
            if len(absent := found["row"].is_null().arg_true()):
                name, *others = found["name"].gather(absent).unique(maintain_order=True)
                place = self._part.locate(start + absent[0])
                if name is None:
                    raise EigenaxisError("formats.nameless_row", place=place, **facts)
                close = closest_name(name, self._rows["name"][:_COMPARED_ROWS].to_list())
                hint = "" if close is None else Phrase("formats.closest_row", close=close)
                rest = [other for other in others if other is not None]
                more = Phrase("formats.other_rows", names=rest) if rest else ""
                named = {"name": name, "place": place, "hint": hint, "more": more}
                raise EigenaxisError("formats.unmatched_row", **named, **facts)
            if len(doubtful := found.filter("conflicts")):
                raise EigenaxisError("formats.repeated_row", name=doubtful["name"][0], **facts)
            start += frame.height


def _read_again(metadata: Any, **options: Any) -> Any:
    if metadata.layout.format not in ("text", "workbook") or any(map(is_stream, metadata.paths)):
        return metadata
    return type(metadata)(metadata.paths, replace(metadata.options, **options))


def _as_keys(cells: pl.Series) -> pl.Series:
    """As text, so that 7 in one format matches 7.0 in another."""
    text = cells.cast(pl.String).str.strip_chars().str.normalize("NFC")
    return text.str.replace(r"^(\d+)\.0$", "$1")


def _choose_keys(part: Part, metadata: Any) -> tuple[int, pl.Series, pl.Series]:
    """The place of the file's column of row names, its first names, and the metadata's column."""
    own_names, other_names = ({n.casefold() for n in t.names} for t in (part, metadata))
    first = metadata.names[0]
    own = [
        at
        for at, (name, role) in enumerate(zip(part.names, part.roles, strict=True))
        if (role.is_label or (role is Role.NUMBER and name.casefold() == first.casefold()))
        and not part.label_type(at).is_nested()
    ]
    # The row numbers that R and pandas write would match any two files.
    named = [at for at in own if part.roles[at] is not Role.COUNTER or _has_name(part.names[at])]
    own = sorted(named or own, key=lambda at: part.names[at].casefold() not in other_names)
    head = next(part.batches(own := own[:_MAX_KEYS], []), None) if own else None
    if head is None:
        raise EigenaxisError(
            "formats.no_row_names", file=part.layout.file, other=metadata.layout.file
        )
    offered = [
        name
        for name in metadata.names
        if name == first or name in metadata.labels or name.casefold() in own_names
    ]
    others = [c for c in pl.concat(metadata.batches([], offered)) if not c.dtype.is_nested()]
    heads = [_as_keys(cells[:_COMPARED_ROWS]).drop_nulls().unique() for cells in head]
    pairs = product(zip(own, heads, strict=True), map(_as_keys, others))
    (at, names), keys = max(
        pairs, key=lambda pair: _merit(part.names[pair[0][0]], pair[0][1], pair[1])
    )
    return at, names, keys


def _has_name(name: str) -> bool:
    return name not in ("row", "x1") and naming_of(name) is not Naming.NONE


def _merit(name: str, names: pl.Series, keys: pl.Series) -> tuple[bool, bool, int, bool, bool]:
    """Words that match are the best proof, since numbers may match by chance; then one heading."""
    matches = names.filter(names.is_in(keys.implode()))
    is_distinct = 4 * keys.n_unique() > 3 * len(keys)
    are_words = 2 * matches.str.contains(r"\D").sum() > len(names)
    is_same = name.casefold() == keys.name.casefold()
    is_key = is_distinct and bool(len(matches))
    return is_key and are_words, is_key and is_same, len(matches), is_distinct, is_same


def _whole_columns(metadata: Any, without: str) -> list[pl.Series]:
    """Numbers stay numbers, and labels such as NA become null."""
    numbers = [name for name in metadata.columns if name != without]
    labels = [name for name in metadata.labels if name != without]
    if not (numbers or labels):
        raise EigenaxisError("formats.only_names", file=metadata.layout.file, key=without)
    frame = _whole_frame(metadata, numbers, labels)
    columns = []
    for name in sorted(frame.columns, key=metadata.names.index):
        cells = frame[name].alias("")
        if markers := metadata.missing_labels(cells):
            cells = cells.set(cells.is_in(markers).fill_null(False), None)
        elif (
            cells.dtype.is_float()
            and cells.eq_missing(whole := cells.cast(int, strict=False)).all()
        ):
            cells = whole
        columns.append(cells.alias(name))
    return columns


def _whole_frame(metadata: Any, numbers: list[str], labels: list[str]) -> pl.DataFrame:
    """A column such as 31, 45, unknown is text here, since nothing of the metadata is analysed."""
    try:
        frames: list[pl.DataFrame] = list(metadata.batches(numbers, labels))
        return pl.concat(frames, how="vertical_relaxed")
    except EigenaxisError:
        if not numbers:
            raise
        if len(numbers) == 1 and not labels:
            return _whole_frame(metadata, [], numbers)
    pieces = [_whole_frame(metadata, [name], []) for name in numbers]
    pieces += [_whole_frame(metadata, [], [name]) for name in labels]
    return pl.DataFrame([piece.to_series() for piece in pieces])


def _rows_by_name(keys: pl.Series, columns: list[pl.Series]) -> pl.DataFrame:
    """Each name's first row, and whether another row of that name says something else."""
    rows = named_by_slot(columns, len(keys)).with_columns(name=keys).with_row_index("row")
    different = rows.unique(rows.columns[1:], keep="first", maintain_order=True).drop_nulls("name")
    return different.group_by("name").agg(pl.col("row").first(), conflicts=pl.len() > 1)
