"""A file without the rows that are no observations: its totals, and those that the user names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.aggregates.names import ANY_NAME
from eigenaxis.files.aggregates.rows import Positions, Rows, row_names
from eigenaxis.files.aggregates.search import (
    MAX_ROWS_ALL_SEEN,
    calls_for_search,
    find_aggregates,
    spread_out,
)
from eigenaxis.files.formats.delimited import Delimited
from eigenaxis.files.parsing.block_parser import Parsed
from eigenaxis.files.part import Numbers, Part, Wrapper, as_matrix
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import Role
from eigenaxis.wording import Note

_MAX_UNGLANCED_ROWS = 2000
_MAX_LABELS, _MAX_DOUBTFUL = 6, 3


def observations(part: Part, options: ReadOptions, matched: set[str], n_files: int) -> Part:
    """The part's other rows. Each label of `exclude_rows` that it has is added to `matched`."""
    # Text is watched as it is parsed. Other formats are looked at beforehand, which takes time.
    is_affordable = part.is_parsed or n_files * part.estimated_rows <= MAX_ROWS_ALL_SEEN
    is_table = not (part.vectors or part.layout.is_array) and Role.NUMBER in part.roles
    searches = is_table and is_affordable and not options.keep_totals
    if not (searches or options.exclude_rows):
        return part
    kept = _Observations(part)
    if options.exclude_rows:
        matched.update(kept.exclude(options.exclude_rows))
    if searches and isinstance(part, Delimited) and part.n_rows is None:
        kept.search_when_called_for(part)
        return kept
    if searches and (part.is_parsed or kept.gives_cause()):
        kept.search()
    return kept if len(kept.left_out) else part


class _Observations(Wrapper):
    """A long text file is searched only if a block of its first pass gives cause."""

    def __init__(self, part: Part) -> None:
        super().__init__(part)
        self.array = None
        self.left_out: Positions = np.empty(0, np.intp)
        self._watched: Delimited | None = None
        self._n_passed = 0
        self._labels = [at for at, role in enumerate(part.roles) if role.is_label]
        self._numbers = [at for at, role in enumerate(part.roles) if role is Role.NUMBER]

    @property
    def estimated_rows(self) -> int:  # type: ignore[override]
        return max(self._part.estimated_rows - len(self.left_out), 0)

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        if self._watched and not numbers:
            self.search()  # Labels alone might give no cause where a later pass would.
        return self._kept(self._part.batches(labels, numbers))

    def numbers(self, numbers: Sequence[int]) -> Iterator[Numbers]:
        return self._kept(self._part.numbers(numbers))

    def locate(self, row: int) -> Phrase:
        kept_above = self.left_out - np.arange(len(self.left_out))
        return self._part.locate(row + int(np.searchsorted(kept_above, row, "right")))

    def _kept(self, batches: Iterator[Any]) -> Iterator[Any]:
        start = 0
        for batch in batches:
            kept = np.ones(batch.shape[0], bool)
            first, last = np.searchsorted(self.left_out, [start, start + len(kept)])
            kept[self.left_out[first:last] - start] = False
            start += len(kept)
            if first == last:
                yield batch
            elif kept.any():
                yield batch.filter(kept) if isinstance(batch, pl.DataFrame) else batch[kept]
        self._stop_watching()

    def exclude(self, labels: Sequence[str]) -> set[str]:
        """Leave out the rows with these labels, and return the labels that were found."""
        wanted = dict(zip(_as_keys(_as_text(pl.Series(labels))), labels, strict=True))
        columns = sorted({0, *self._labels})
        hits: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for start, texts, _ in self._read(columns, self._numbers[1:][-1:]):
            for column, cells in enumerate([*texts, row_names(texts[-len(self._labels) :])]):
                keys = _as_keys(cells)
                rows = keys.is_in(list(wanted)).arg_true()
                for key, row in zip(keys.gather(rows), rows, strict=True):
                    hits[key][column].append(start + row)
        found: list[int] = []
        for key, by_column in hits.items():
            # A number names a row in one column, and may be a group's code in the next.
            for column in sorted(by_column)[: 1 if key.isdecimal() else None]:
                found += by_column[column]
        if found:
            self._leave_out(np.unique(found))
            facts = {"rows": [wanted[key] for key in hits], "count": len(self.left_out)}
            self.notes.append(Note("files.excluded_rows", facts))
        return {wanted[key] for key in hits}

    def gives_cause(self) -> bool:
        """Whether a table of typed columns is worth a search."""
        if (n_rows := self.estimated_rows) <= _MAX_UNGLANCED_ROWS:
            return True
        with suppress(EigenaxisError):
            batches = self._read(self._labels[:3], spread_out(self._numbers))
            return any(calls_for_search(texts, values, at, n_rows) for at, texts, values in batches)
        return False

    def search_when_called_for(self, part: Delimited) -> None:
        """Have each block of the first pass looked at before its rows are passed on."""
        is_wide = len(self._numbers) > 1000
        texts = [at for at in self._labels if at < self._numbers[0] or not is_wide]
        part.glimpsed, part.on_block, self._watched = texts[:3], self._glance, part

    def _glance(self, block: Parsed, start: int) -> None:
        is_named = block.faults is not None and block.faults["cell"].str.contains(ANY_NAME).any()
        if is_named or calls_for_search(block.glimpses, block.numbers, start, self.estimated_rows):
            self.search()
        self._n_passed = max(self._n_passed, start + block.n_rows)

    def _stop_watching(self) -> None:
        if self._watched:
            self._watched.glimpsed, self._watched.on_block, self._watched = [], None, None

    def search(self) -> None:
        """Leave out the totals and averages. One that a pass has given out stays, and is noted."""
        self._stop_watching()
        labels, numbers = self._labels[:_MAX_LABELS], spread_out(self._numbers)
        if self._part.is_parsed and numbers[0] == 0 and (self.n_rows or not labels):
            # Years may have "Total" below them. Reading a column both ways is slow.
            labels, numbers = [0, *labels], numbers[self.n_rows is None and len(numbers) > 3 :]
        rows = (Rows.of(values, texts, at) for at, texts, values in self._read(labels, numbers))
        # A fault in the file is reported by the pass that needs those cells.
        with suppress(EigenaxisError):
            found, kept = find_aggregates(rows, bool(self._labels))
            late = [(row, found.pop(row)) for row in list(found) if row < self._n_passed]
            # Many rows with such a name are a category.
            kept = (kept if len(kept) <= _MAX_DOUBTFUL else {}) | dict(late[:_MAX_DOUBTFUL])
            self._note(_without(found, self.left_out), _without(kept, self.left_out))
            self._leave_out(np.fromiter(found, np.intp))

    def _note(self, found: dict[int, str], kept: dict[int, str]) -> None:
        if found:
            row, name = min(found.items())
            ends = {0: "first_total", (self._part.n_rows or 0) - 1: "last_total"}
            code = ends.get(row, "totals") if len(found) == 1 else "totals"
            facts = {"rows": list(dict.fromkeys(found.values()))[:1000], "count": len(found)}
            self.notes.append(Note(f"files.{code}", facts | {"text": name}))
        self.notes += [Note("files.total_kept", {"text": name}) for name in kept.values()]

    def _leave_out(self, rows: Positions) -> None:
        self.left_out = np.union1d(self.left_out, rows)
        if isinstance(self._part, Delimited):
            self._part.unchecked_rows = self.left_out

    def _read(
        self, labels: list[int], numbers: list[int]
    ) -> Iterator[tuple[int, list[pl.Series], Any]]:
        """Each batch's first position, labels as text, and numbers with NaN for any fault."""
        part, start = self._part, 0
        read = part.unchecked_batches if isinstance(part, Delimited) else part.batches
        is_bare = not (labels or part.is_parsed)  # Then Polars may not be needed.
        for batch in part.numbers(numbers) if is_bare else read(labels, numbers):
            texts = [_as_text(pl.Series(batch[:, slot])) for slot in range(len(labels))]
            yield start, texts, np.asarray(as_matrix(batch[:, len(labels) :]), float)
            start += len(batch)


def _without(names: dict[int, str], rows: Positions) -> dict[int, str]:
    excluded = set(rows.tolist())
    return {row: name for row, name in names.items() if row not in excluded}


def _as_text(cells: pl.Series) -> pl.Series:
    """Lists, bytes and durations name no row."""
    with suppress(pl.exceptions.PolarsError):
        text = cells.cast(pl.String)
        is_ascii = text.str.len_bytes().sum() == text.str.len_chars().sum()
        return text if is_ascii else text.str.normalize("NFC")
    return pl.Series(dtype=pl.String).clear(len(cells))


def _as_keys(cells: pl.Series) -> pl.Series:
    """Letter case and spacing do not tell labels apart, nor 7 from 7.0."""
    folded = cells.str.to_lowercase().str.replace_all(r"\s+", "")
    return folded.str.replace(r"^(\d+)\.0$", "$1")
