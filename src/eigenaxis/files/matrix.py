"""Tables that are one matrix: a .npy file, or another table transposed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.forking import require_polars
from eigenaxis.files.part import BATCH_BYTES, Numbers, Part, frame_of
from eigenaxis.files.roles import Role, unique_names, without_columns
from eigenaxis.files.stored import Stored
from eigenaxis.wording import Note


class Matrix(Part):
    """Numbers in an array, after a column of sample names if there is one."""

    mapped_from: Stored | None = None

    def __init__(
        self, values: NDArray[Any], names: Sequence[str], samples: pl.Series | None = None
    ) -> None:
        self.array = self._values = values
        self._samples = [] if samples is None else [samples]
        self.names = names
        self.roles = [Role.TEXT] * len(self._samples) + [Role.NUMBER] * values.shape[1]
        self.n_rows = self.estimated_rows = len(values)
        self.notes = []

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[pl.DataFrame]:
        shift = len(self._samples)
        for rows, values in self._pieces(numbers):
            texts = [
                pl.Series(self._values[rows, at - shift].astype(values.dtype), nan_to_null=True)
                if at >= shift
                else self._samples[0][rows]
                for at in labels
            ]
            yield frame_of(texts, values)

    def numbers(self, numbers: Sequence[int]) -> Iterator[Numbers]:
        return (values for _, values in self._pieces(numbers))

    def require_unchanged(self) -> None:
        if self.mapped_from is not None:
            self.mapped_from.require_unchanged()

    def _pieces(self, numbers: Sequence[int]) -> Iterator[tuple[slice, NDArray[Any]]]:
        if self._samples and 0 in numbers:
            raise EigenaxisError("read.sample_names", name=self.names[0])
        columns = np.array(numbers, np.intp) - len(self._samples)
        everything = np.array_equal(columns, np.arange(self._values.shape[1]))
        step = max(1, BATCH_BYTES // (self._number_type.itemsize * max(1, len(columns))))
        for start in range(0, len(self._values), step):
            self.require_unchanged()
            rows = slice(start, start + step)
            values = self._values[rows] if everything else self._values[rows, columns]
            yield rows, np.asarray(values, self._number_type)
        self.require_unchanged()

    def label_type(self, position: int) -> pl.DataType:
        if position < len(self._samples):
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
        name = repr(self._samples[0][row]) if self._samples else f"{row + 1:,}"
        return Phrase("read.column", column=name, file=self.layout.file)


def transposed(part: Part) -> Part:
    """The part with its numeric columns as rows. Its first label column names the new columns."""
    numbers = [at for at, role in enumerate(part.roles) if role is Role.NUMBER]
    texts = [at for at, role in enumerate(part.roles) if role not in (Role.NUMBER, Role.EMPTY)]
    labels = texts[:1]
    given: list[str] = []
    if part.array is not None:
        values = part.array
    else:
        require_polars()
        pieces = [np.empty((0, len(numbers)), np.float32)]
        for frame in part.batches(labels, numbers):
            pieces.append(frame[:, len(labels) :].to_numpy(order="c"))
            if labels:
                given += frame.to_series().cast(pl.String).fill_null("").to_list()
        values = np.concatenate(pieces)
    names, renamed = unique_names(given or [""] * len(values))
    samples = pl.Series([part.names[at] for at in numbers]) if part.named else None
    if samples is not None:
        names.insert(0, unique_names([*names, "sample"])[0][-1])
    turned = Transposed(values.T, names, samples)
    turned.named, turned.layout = bool(labels), part.layout
    if isinstance(part, Matrix) and part.array is not None:
        turned.mapped_from = part.mapped_from
    words = [part.names[at] for at in texts]
    turned.notes = [*without_columns(part.notes, words), Note("files.transposed")]
    if labels:
        turned.notes.append(Note("files.variables_named", {"column": words[0]}))
    if words[1:]:
        turned.notes.append(Note("files.unturned", {"columns": words[1:]}))
    if renamed:
        turned.notes.append(Note("files.renamed", {"columns": renamed}))
    return turned
