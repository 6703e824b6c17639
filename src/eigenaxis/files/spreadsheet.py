"""Writing an xlsx workbook. XlsxWriter lays it out, and Polars writes the cells in bulk."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

import polars as pl

from eigenaxis.files.atomic import PathLike, Spare
from eigenaxis.files.occupants import seal_workbook

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
_EXCEL_DIGITS = 15
_BATCH_CELLS = 1 << 18
# XML cannot hold these codes, so a sheet spells them out.
_CONTROL = (*range(9), 11, 12, *range(13, 32), 0xFFFE, 0xFFFF)
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {chr(c): f"_x{c:04X}_" for c in _CONTROL}


class Cells(NamedTuple):
    """Consecutive cells of one column. A null or NaN leaves its cell empty."""

    values: pl.Series
    """Numbers, Booleans, or text, which is never taken for a formula."""
    style: int | pl.Series = 0
    """From `style_number`: one for all the cells, or one for each."""


def is_workbook_name(path: PathLike) -> bool:
    """Whether a path ends with .xlsx."""
    return Path(path).suffix.lower() == ".xlsx"


def spared_by_report(path: PathLike, overwrite: bool) -> Spare:
    """A workbook of results may replace an earlier one of ours, and no other table."""
    if not is_workbook_name(path):
        return Spare.TABLES
    return Spare.NOTHING if overwrite else Spare.FOREIGN_WORKBOOKS


@contextmanager
def new_workbook(file: BinaryIO) -> Iterator[Any]:
    """An XlsxWriter workbook, which goes to `file` at the end, sealed as one of ours."""
    import xlsxwriter

    with TemporaryDirectory(prefix="eigenaxis-") as scratch:
        draft = Path(scratch, "draft.xlsx")
        settings = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        yield (book := xlsxwriter.Workbook(draft, settings))
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        seal_workbook(draft)
        with draft.open("rb") as packed:
            shutil.copyfileobj(packed, file)


def style_number(book: Any, **properties: Any) -> int:
    """The workbook's number for an XlsxWriter format."""
    return int(book.add_format(properties)._get_xf_index())


def write_rows(
    sheet: Any, first_row: int, columns: Sequence[Cells], heights: Sequence[int] = ()
) -> int:
    """Add rows below all that the sheet has so far, and return the number of the next.

    `heights` are in points. XlsxWriter's own calls, one for each cell, take several times as long.
    """
    count, size = len(columns[0].values), max(_BATCH_CELLS // len(columns), 1)
    sheet._write_single_row(first_row)
    sheet._check_dimensions(first_row, 0)
    sheet._check_dimensions(first_row + count - 1, len(columns) - 1)
    attributes = pl.int_range(first_row + 1, first_row + count + 1, eager=True).cast(pl.String)
    if heights:
        attributes += '" customHeight="1" ht="' + pl.Series(heights).cast(pl.String)
    for start in range(0, count, size):
        rows = slice(start, start + size)
        cells = [_as_xml(v[rows], s if isinstance(s, int) else s[rows]) for v, s in columns]
        xml = pl.concat_str(pl.format('<row r="{}">', attributes[rows]), *cells, pl.lit("</row>"))
        sheet.fh.write(pl.select(xml.str.join()).item())
    return first_row + count


def _as_xml(values: pl.Series, style: int | pl.Series) -> pl.Expr:
    content = _content(pl.lit(values), values.dtype).fill_null("/>")
    return pl.format('<c s="{}"{}', pl.lit(style), content)


def _content(cells: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype == pl.Boolean:
        return pl.format(' t="b"><v>{}</v></c>', cells.cast(pl.Int8))
    if not dtype.is_numeric():
        text = cells.cast(pl.String).str.slice(0, EXCEL_CHARACTERS)
        text = text.str.replace_all("_(x[0-9A-Fa-f]{4}_)", "_x005F_$1").str.replace_many(_ESCAPES)
        return pl.format(' t="inlineStr"><is><t xml:space="preserve">{}</t></is></c>', text)
    number, size = pl.format("><v>{}</v></c>", cells), cells.cast(pl.Float64).abs().fill_nan(None)
    if dtype.is_integer():
        return (
            pl.when(size < 10.0**_EXCEL_DIGITS).then(number).otherwise(_content(cells, pl.String()))
        )
    infinite = pl.lit(' t="e"><v>#DIV/0!</v></c>')
    return pl.when(size.is_finite()).then(number).when(size.is_infinite()).then(infinite)
