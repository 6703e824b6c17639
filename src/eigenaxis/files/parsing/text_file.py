"""A stored file as runs of whole lines in UTF-8, whatever its encoding and line ends."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import suppress

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.stored import Stored

# Room for a million columns, each written with all 17 digits.
MAX_LINE_BYTES = 32 << 20
_ENCODING_SAMPLE = 4 << 20
_ENCODINGS = "utf-8 utf-16 utf-16-le utf-16-be cp949 cp1252 cp932 gb18030 cp1251"


class TextFile:
    """Stored text in any encoding and with any line end, offered as UTF-8 with LF or CRLF."""

    def __init__(self, stored: Stored, encoding: str | None) -> None:
        self._stored = stored
        self.name: str | Phrase = stored.name
        self.size = stored.estimated_size()
        with stored.open() as file:
            start = file.read(_ENCODING_SAMPLE)
        first_line = start.find(b"\n") + 1 or len(start)
        self.encoding = codecs.lookup(encoding or self._detect(start)).name
        probe = start[: max(1 << 18, first_line)].rstrip(b"\r")
        self._native = self.encoding == "utf-8" and probe.count(b"\r") == probe.count(b"\r\n")

    def blocks(self, size: int, start: int = 0) -> Iterator[bytes]:
        """Runs of whole lines, of about `size` bytes, from an offset into the UTF-8 text."""
        for block in self._stored.while_unchanged(self._runs(size, start)):
            if _ends_in_long_line(block):
                place = self.place(self._first_long_line(size))
                raise EigenaxisError("read.long_line", megabytes=MAX_LINE_BYTES >> 20, place=place)
            yield block

    def require_unchanged(self) -> None:
        """Refuse a file that has changed since it was opened."""
        self._stored.require_unchanged()

    def _first_long_line(self, size: int) -> int:
        line = 1
        for block in self._runs(size, 0):
            if _ends_in_long_line(block):
                return line + block.count(b"\n", 0, -1)
            line += block.count(b"\n")
        return line

    def _runs(self, size: int, start: int) -> Iterator[bytes]:
        """As `blocks`, but a line that is too long is cut off."""
        with self._stored.open() as file:
            if self._native:
                file.seek(start)
                while block := file.read(size):
                    yield block + file.readline(MAX_LINE_BYTES)
                return
            try:
                with io.TextIOWrapper(file, self.encoding) as text:
                    while piece := text.read(size):
                        block = (piece + text.readline(MAX_LINE_BYTES)).encode()
                        if start < len(block):
                            yield block[start:]
                        start = max(0, start - len(block))
            except UnicodeError as error:
                raise EigenaxisError(
                    "read.undecodable", place=self.name, encoding=self.encoding
                ) from error

    def place(self, line: int) -> Phrase:
        """A line, counted from 1, as an error names it."""
        return Phrase("read.line", line=line, file=self.name)

    def _detect(self, start: bytes) -> str:
        # Loading chardet takes longer than most fits. In UTF-16 every digit has a zero byte.
        if start.count(0) <= len(start) // 8:
            with suppress(UnicodeDecodeError):
                codecs.getincrementaldecoder("utf-8")().decode(start)
                return "utf-8"
            # Numbers say nothing of the encoding, and would drown the words that do.
            lines = start.splitlines()[: -1 if len(start) == _ENCODING_SAMPLE else None]
            worded = b",".join([line for line in lines if not line.isascii()][:2000])
            cells = dict.fromkeys(re.split(rb"[,;\t]", worded))
            start = b" ".join(cell for cell in cells if not cell.isascii()) or start
        import chardet

        found = chardet.detect(start, include_encodings=_ENCODINGS.split())
        if found["encoding"] is None:
            raise EigenaxisError("read.unknown_encoding", file=self.name)
        return found["encoding"]


def _ends_in_long_line(block: bytes) -> bool:
    return len(block) > MAX_LINE_BYTES and block.rfind(b"\n", -MAX_LINE_BYTES - 1, -1) < 0
