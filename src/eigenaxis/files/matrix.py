"""Tables that are one matrix: a .npy file, or another table transposed."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.cells import Spelling
from eigenaxis.files.forking import require_polars
from eigenaxis.files.part import BATCH_BYTES, Numbers, Part, frame_of
from eigenaxis.files.roles import Role, unique_names, without_columns
from eigenaxis.files.stored import Stored
from eigenaxis.names import find_columns
from eigenaxis.wording import Note

# What the variables of a spectrum or a profile are named by, with any unit after it.
_AXIS = re.compile(
    r"(?:(?:row|average|mean|exact)[\W_]+)?(?:m[/._]?z|mass(?:es)?|rt|ret(?:ention)?[\W_]*time|ppm"
    r"|wave[\W_]*(?:length|number)s?|(?:raman|chemical)[\W_]*shift|lambda|λ|nm|1/cm|cm\^?[-⁻][1¹]"
    r"|freq(?:uency)?|2[\W_]*(?:theta|θ)|파장|파수|질량|주파수)"
    r"(?:\s*[(\[].*|[\W_]+(?:nm|[uμµ]m|cm.*|ppm|da|k?hz|min|s|sec|deg))?",
    re.IGNORECASE,
)
# What a table of genes says of each before its counts.
_LOCUS = re.compile(
    r"chr(?:om(?:osome)?)?|start|end|stop|strand|(?:gene[\W_]?)?(?:length|width)", re.IGNORECASE
)
_CLASSES = re.compile(
    r"(?:class|label|group|condition|treatment|batch|type|category|phenotype)(?:e?s)?"
    r"|그룹|집단|분류",
    re.IGNORECASE,
)
# Fewer numbers than this may run in order by chance.
_MIN_AXIS_LENGTH = 8
_MAX_CLASS_ROWS = 10


class Matrix(Part):
    """Numbers in an array, after any columns of labels."""

    mapped_from: Stored | None = None

    def __init__(
        self, values: NDArray[Any], names: Sequence[str], labels: Sequence[pl.Series] = ()
    ) -> None:
        self.array = self._values = values
        self._labels = labels
        self.names = names
        self.roles = [Role.TEXT] * len(self._labels) + [Role.NUMBER] * values.shape[1]
        self.n_rows = self.estimated_rows = len(values)
        self.notes = []

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        shift = len(self._labels)
        for rows, values in self._pieces(numbers):
            texts = [
                pl.Series(self._values[rows, at - shift].astype(values.dtype), nan_to_null=True)
                if at >= shift
                else self._labels[at][rows]
                for at in labels
            ]
            yield frame_of(texts, values)

    def numbers(self, numbers: Sequence[int]) -> Iterator[Numbers]:
        return (values for _, values in self._pieces(numbers))

    def require_unchanged(self) -> None:
        if self.mapped_from is not None:
            self.mapped_from.require_unchanged()

    def _pieces(self, numbers: Sequence[int]) -> Iterator[tuple[slice, NDArray[Any]]]:
        if (first := min(numbers, default=len(self._labels))) < len(self._labels):
            raise EigenaxisError("read.sample_names", name=self.names[first])
        columns = np.array(numbers, np.intp) - len(self._labels)
        everything = np.array_equal(columns, np.arange(self._values.shape[1]))
        step = max(1, BATCH_BYTES // (self._number_type.itemsize * max(1, len(columns))))
        for start in range(0, len(self._values), step):
            self.require_unchanged()
            rows = slice(start, start + step)
            values = self._values[rows] if everything else self._values[rows, columns]
            yield rows, np.asarray(values, self._number_type)
        self.require_unchanged()

    def label_type(self, position: int) -> pl.DataType:
        if position < len(self._labels):
            return pl.String()
        return pl.Series(np.empty(0, self._number_type)).dtype

    @property
    def _number_type(self) -> np.dtype[Any]:
        dtype = self._values.dtype.newbyteorder("=")
        if dtype.kind == "f":
            return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
        return np.dtype(np.uint8) if dtype.kind == "b" else dtype


class Transposed(Matrix):
    """A table whose samples were columns."""

    def locate(self, row: int) -> Phrase:
        name = repr(self._labels[0][row]) if self._labels else f"{row + 1:,}"
        return Phrase("read.column", column=name, file=self.layout.file)


def transposed(part: Part, numeric: Sequence[str] = (), markers: Sequence[str] = ()) -> Part:
    """The part with its numeric columns as rows. Those in `numeric` are sure to be samples.

    Its first label column names the variables, or else a first column of masses or wavelengths.
    Rows of classes become labels.
    """
    numbers = [at for at, role in enumerate(part.roles) if role is Role.NUMBER]
    texts = [at for at, role in enumerate(part.roles) if role.is_label]
    asked = find_columns(numeric, part.names)
    locus = list(takewhile(lambda at: _LOCUS.fullmatch(part.names[at]), numbers))
    if texts and len(locus) < len(numbers) - 1:
        texts += [at for at in locus if at not in asked]
        numbers = [at for at in numbers if at not in texts]
    try:
        (values, given), word_rows = _gathered(part, texts[:1], numbers), list[Sequence[str]]()
    except EigenaxisError:
        found = part.is_parsed and texts and _apart_from_words(part, texts[0], numbers, markers)
        if not found:
            raise
        values, given, word_rows = found
    axes = list(takewhile(lambda at: at not in asked, _axes(part, numbers, values, bool(texts))))
    if axes and not texts:
        given = [cell or "" for cell in _as_text(values[:, 0])]
    texts, numbers, values = texts + axes, numbers[len(axes) :], values[:, len(axes) :]
    labels = [pl.Series("sample", [part.names[at] for at in numbers])] if part.named else []
    for cells in (*part.label_rows, *word_rows):
        name = (cells[texts[0]] if texts else "").lstrip("!#") or "class"
        labels.append(pl.Series(name, [cells[at] or None for at in numbers], pl.String))
    if coded := [row for row, name in enumerate(given) if _holds_classes(name, values[row])]:
        labels += [_as_text(values[row]).alias(given[row]) for row in coded]
        values, given = np.delete(values, coded, axis=0), np.delete(given, coded).tolist()
    names, renamed = unique_names(given or [""] * len(values))
    label_names = unique_names([*names, *(label.name for label in labels)])[0][len(names) :]
    turned = Transposed(values.T, label_names + names, labels)
    turned.named, turned.layout = bool(texts), part.layout
    if isinstance(part, Matrix) and part.array is not None:
        turned.mapped_from = part.mapped_from
    turned.notes = _notes(part, texts, axes, label_names[part.named :], renamed)
    return turned


def _notes(
    part: Part, texts: list[int], axes: list[int], classes: list[str], renamed: list[str]
) -> list[Note]:
    words = [part.names[at] for at in texts]
    notes = [*without_columns(part.notes, words), Note("files.transposed")]
    if texts:
        code = "formats.axis_names" if texts[0] in axes else "files.variables_named"
        notes.append(Note(code, {"column": words[0]}))
    listed = {"files.unturned": words[1:], "formats.class_rows": classes, "files.renamed": renamed}
    return notes + [Note(code, {"columns": some}) for code, some in listed.items() if some]


def _gathered(part: Part, labels: list[int], numbers: list[int]) -> tuple[NDArray[Any], list[str]]:
    """The numbers as one matrix, and the cells of the label column if there is one."""
    if part.array is not None:
        return part.array, []
    require_polars()
    pieces, given = [np.empty((0, len(numbers)), np.float32)], []
    for frame in part.batches(labels, numbers):
        pieces.append(frame[:, len(labels) :].to_numpy(order="c"))
        if labels:
            given += frame.to_series().cast(pl.String).fill_null("").to_list()
    return np.concatenate(pieces), given


def _apart_from_words(
    part: Part, label: int, numbers: list[int], markers: Sequence[str]
) -> tuple[NDArray[Any], list[str], list[Sequence[str]]] | None:
    """As `_gathered`, with rows of classes among the data. None if other cells are no numbers."""
    cells = pl.concat(part.batches(range(len(part.names)), []))
    spelling = Spelling(part.layout.decimal or ".", part.layout.thousands or "", tuple(markers))
    columns, strays = zip(*(spelling.parse(cells.to_series(at)) for at in numbers), strict=True)
    values, rows = np.column_stack(columns), np.unique(np.concatenate(strays))
    if not 0 < len(rows) <= _MAX_CLASS_ROWS or not np.isnan(values[rows]).all():
        return None
    words: list[Sequence[str]] = [[cell or "" for cell in cells.row(row)] for row in rows.tolist()]
    # One word throughout marks missing cells, and is no class.
    if any(len({row[at] for at in numbers} - {""}) < 2 for row in words):
        return None
    given = np.delete(cells.to_series(label).fill_null("").to_numpy(), rows).tolist()
    return np.delete(values, rows, axis=0), given, words


def _axes(part: Part, numbers: list[int], values: NDArray[Any], has_names: bool) -> list[int]:
    """The first numeric columns, where they say which variable a row is and are no samples."""
    if part.array is not None or len(numbers) < 3:
        return []
    if count := next((n for n, at in enumerate(numbers) if not _AXIS.fullmatch(part.names[at])), 0):
        return numbers[:count]
    if has_names or len(values) < _MIN_AXIS_LENGTH:
        return []
    steps = np.diff(values[:, :3].astype(float), axis=0)
    steps *= np.sign(steps[0])
    runs = np.asarray((steps > 0).all(axis=0))
    # A sample may be in order too, as counts are when sorted by it, but then not in even steps.
    with np.errstate(invalid="ignore"):
        least, most = np.quantile(steps, [0.1, 0.9], axis=0)
    is_even = (runs & (most < np.where(runs[1:].any(), 1.01, 10) * least)).tolist()
    return numbers[:1] if is_even[0] and not all(is_even[1:]) else []


def _holds_classes(name: str, row: NDArray[Any]) -> bool:
    """Whether a row of numbers is codes for the samples."""
    return bool(_CLASSES.fullmatch(name)) and not np.nan_to_num(row % 1).any()


def _as_text(numbers: NDArray[Any]) -> pl.Series:
    return pl.Series(numbers, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
