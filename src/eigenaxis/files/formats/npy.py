"""Tables that are one matrix: a .npy file, or another table turned on its side."""

from collections.abc import Iterator, Sequence
from tokenize import TokenError
from typing import Any

import numpy as np
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.forking import require_polars
from eigenaxis.files.part import BATCH_BYTES, Layout, Numbers, Part, frame_of
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import Role, overridden, role_notes, unique_names, without_columns
from eigenaxis.files.stored import Stored, damaged
from eigenaxis.names import default_names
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
            raise EigenaxisError(f"Column {self.names[0]!r} holds the samples' names, not numbers.")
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

    def locate(self, row: int) -> str:
        name = repr(self._samples[0][row]) if self._samples else f"{row + 1:,}"
        return f"column {name} of {self.layout.file}"


def open_npy(stored: Stored, options: ReadOptions) -> Part:
    """Map a .npy file into memory."""
    values = _mapped(stored)
    part = Matrix(values, default_names(values.shape[1]))
    part.mapped_from = stored
    part.named, part.layout = False, Layout(stored.name, "npy")
    part.roles = overridden(list(part.roles), part.names, options)
    part.notes = role_notes(part.roles, part.names)
    if options.labels:
        part.array = None
    return part


def _mapped(stored: Stored) -> NDArray[Any]:
    with stored.open_for_mapping() as file:
        try:
            is_first_version = npy.read_magic(file) == (1, 0)
            read_header = (
                npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            )
            shape, is_fortran, dtype = read_header(file)
            if len(shape) == 2 and dtype.kind in "biuf":
                return np.memmap(file, dtype, "r", file.tell(), shape, "F" if is_fortran else "C")
        except (ValueError, EOFError, SyntaxError, TokenError) as error:
            raise damaged(stored.name, "a .npy array of numbers", error) from error
    raise EigenaxisError(
        f"{stored.name} holds {dtype} values in the shape {shape}, but a table is real numbers "
        "in rows and columns. Convert or reshape the array and save it again."
    )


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
