"""Recognising the file that an output would replace."""

import codecs
import re
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import zipfile

_TABLE_SUFFIXES = re.compile(
    r"\.(csv|tsv|tab|txt|dat|xls[xmb]?|ods|parquet|pq|arrow|feather|npy)(\.gz)?$", re.IGNORECASE
)
# The container of .xls, and of any workbook that has a password.
_OLE = b"\xd0\xcf\x11\xe0"
_TABLE_MAGIC = (b"PAR1", b"ARROW1", b"\xff\xff\xff\xff", b"\x93NUMPY", b"\x1f\x8b")
# Our ZIPs start with a member of our name. Pages and charts are HTML, SVG, JSON or PDF.
_OUR_OTHER_OUTPUTS = re.compile(rb'PK\x03\x04.{26}eigenaxis\.|<[!?s]|\{\s*"|%PDF', re.DOTALL)
_LINES_WITH_DIGITS = re.compile(rb"\d[^\r\n]*[\r\n]+[^\r\n\d]*\d")
_HEAD_BYTES = 1 << 14


def is_table(path: Path) -> bool:
    """Whether an existing file is a table, by its content or else by its name."""
    head = _head(path)
    if not head or _OUR_OTHER_OUTPUTS.match(head):
        return False
    if _TABLE_SUFFIXES.search(path.name) or head.startswith(_TABLE_MAGIC) or _is_workbook(path):
        return True
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        head = head.replace(b"\0", b"")
    return b"\0" not in head and bool(_LINES_WITH_DIGITS.search(head))


def is_foreign_workbook(path: Path) -> bool:
    """Whether an existing file is a workbook, other than one still just as we wrote it."""
    import zipfile

    if not _is_workbook(path):
        return False
    try:
        with zipfile.ZipFile(path) as book:
            return book.comment != _seal(book)
    except zipfile.BadZipFile:
        return True


def seal_workbook(path: Path) -> None:
    """Mark a workbook as ours, in its ZIP comment.

    A document property would not do: Excel keeps those when someone adds a sheet and saves.
    """
    import zipfile

    with zipfile.ZipFile(path, "a") as book:
        book.comment = _seal(book)


def _seal(book: "zipfile.ZipFile") -> bytes:
    members = repr([(member.filename, member.CRC) for member in book.infolist()])
    return b"eigenaxis %08x" % zlib.crc32(members.encode())


def _is_workbook(path: Path) -> bool:
    """As the reader has it, any ZIP is one, unless it is a model."""
    head = _head(path)
    return head.startswith((b"PK\x03\x04", _OLE)) and not _OUR_OTHER_OUTPUTS.match(head)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
