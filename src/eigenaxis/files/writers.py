"""Streaming frames into a file of the kind that its extension names."""

import gzip
import io
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import polars as pl

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.atomic import PathLike, is_stream
from eigenaxis.files.spreadsheet import (
    EXCEL_CHARACTERS,
    EXCEL_COLUMNS,
    EXCEL_ROWS,
    Cells,
    new_workbook,
)

Writer = Callable[[Iterator[pl.DataFrame], BinaryIO], None]

# A signed number or a lone dash is no formula.
_FORMULA = r"^\s*(?:[=@]|[-+].)|^[\t\r]"
_HARMLESS = r"^[-+](?:[$€£₩]?[0-9.,]+(?:[eE][-+]?[0-9]+)?%?|[iI]nf|-+)$"
_CONTROL = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def choose_writer(path: PathLike) -> Writer:
    """The writer for a path's extension. A pipe or device without one gets CSV."""
    piped = is_stream(path)
    csv = partial(_write_text, separator=",", piped=piped)
    tsv = partial(_write_text, separator="\t", piped=piped)
    writers: dict[str, Writer] = {
        ".csv": csv,
        ".tsv": tsv,
        ".txt": tsv,
        ".csv.gz": partial(_write_gzip, csv),
        ".tsv.gz": partial(_write_gzip, tsv),
        ".parquet": partial(_write_columnar, parquet=True),
        ".arrow": partial(_write_columnar, parquet=False),
        ".feather": partial(_write_columnar, parquet=False),
        ".xlsx": _write_workbook,
        ".npy": _write_npy,
    }
    for extension, writer in writers.items():
        if Path(path).name.lower().endswith(extension):
            return writer
    if piped:
        return csv
    raise EigenaxisError("write.unknown_format", path=str(path), extensions=", ".join(writers))


def _write_text(
    frames: Iterator[pl.DataFrame], file: BinaryIO, separator: str, piped: bool
) -> None:
    for number, frame in enumerate(frames):
        # Polars writes to a buffer, so that a full disk or closed pipe is an ordinary OSError.
        buffer = io.BytesIO()
        if number == 0:
            names = pl.DataFrame([frame.columns], orient="row")
            _as_plain_text(names, piped).write_csv(
                buffer, separator=separator, include_header=False, include_bom=not piped
            )
        _as_plain_text(_without_nested(frame), piped).write_csv(
            buffer, separator=separator, include_header=False
        )
        file.write(buffer.getbuffer())


def _write_gzip(writer: Writer, frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
        writer(frames, cast("BinaryIO", packed))


def _without_nested(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with text in place of the types that a cell of a sheet cannot hold."""
    texts = []
    for name, dtype in frame.schema.items():
        if dtype in (pl.Categorical, pl.Enum):
            texts.append(frame[name].cast(pl.String))
        elif dtype.is_nested() or dtype in (pl.Binary, pl.Duration, pl.Object):
            cells = [None if cell is None else str(cell) for cell in frame[name].to_list()]
            texts.append(pl.Series(name, cells, pl.String))
    return frame.with_columns(texts) if texts else frame


def _as_plain_text(frame: pl.DataFrame, piped: bool) -> pl.DataFrame:
    """Text that no spreadsheet runs as a formula and, on a pipe, that no terminal obeys."""
    if pl.String not in frame.dtypes:
        return frame
    text = pl.col(pl.String)
    if piped:
        text = text.str.replace_all(_CONTROL, "\ufffd")
    formula = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return frame.with_columns(pl.when(formula).then("'" + text).otherwise(text).name.keep())


def _write_columnar(frames: Iterator[pl.DataFrame], file: BinaryIO, parquet: bool) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    first = next(frames).to_arrow()
    schema = first.schema
    if parquet:
        # A dictionary of measured values only costs time.
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        writer = pq.ParquetWriter(file, schema, use_dictionary=repeating)
    else:
        # An Arrow file cannot change a column's dictionary from batch to batch.
        schema = pa.schema(
            field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
            for field in schema
        )
        writer = pa.ipc.new_file(file, schema)
    with writer:
        for table in chain([first], (frame.to_arrow() for frame in frames)):
            writer.write_table(table if table.schema == schema else table.cast(schema))


def _write_npy(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    """Numeric columns only. The header, which holds the number of rows, is written last."""
    first = next(frames)
    names = [name for name, dtype in first.schema.items() if dtype.is_numeric()]
    if not names or not file.seekable():
        raise EigenaxisError("write.npy")
    single = all(dtype == pl.Float32 for dtype in first[names].dtypes)
    dtype = np.dtype(np.float32 if single else np.float64)

    def write_header(rows: int) -> None:
        # NumPy pads the header, so that its length does not depend on the number of rows.
        header = {"descr": dtype.str, "fortran_order": False, "shape": (rows, len(names))}
        np.lib.format.write_array_header_1_0(file, header)

    write_header(0)
    rows = 0
    for frame in chain([first], frames):
        file.write(np.ascontiguousarray(frame[names].to_numpy(order="c"), dtype).data)
        rows += frame.height
    file.seek(0)
    write_header(rows)


def _write_workbook(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    # All frames are taken first, so that too long a table is refused before the slow part.
    held, rows = [], 1
    for frame in frames:
        held.append(_without_nested(frame))
        rows += frame.height
        _check_excel_limits(held[-1], rows)
    with new_workbook(file) as book:
        sheet = book.layout.add_worksheet()
        sheet.freeze_panes(1, 0)
        row = book.write_rows(sheet, 0, [Cells(pl.Series([name])) for name in held[0].columns])
        book.write_rows(sheet, row, list(map(Cells, pl.concat(held, how="vertical_relaxed"))))


def _check_excel_limits(frame: pl.DataFrame, rows: int) -> None:
    texts = [column.str.len_chars().max() for column in frame if column.dtype == pl.String]
    longest = max((cast("int", length or 0) for length in texts), default=0)
    for size, limit, code in (
        (rows, EXCEL_ROWS, "write.excel_rows"),
        (frame.width, EXCEL_COLUMNS, "write.excel_columns"),
        (longest, EXCEL_CHARACTERS, "write.excel_characters"),
    ):
        if size > limit:
            raise EigenaxisError(code, limit=limit)
