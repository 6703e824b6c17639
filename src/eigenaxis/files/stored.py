"""A file, pipe or gzip file as bytes that can be read again and again, and as UTF-8 text."""

import codecs
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeVar, cast

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.atomic import PathLike, is_stream

_Item = TypeVar("_Item")
# Room for a million columns, each written with all 17 digits.
LONGEST_LINE = 32 << 20
_ENCODING_SAMPLE = 4 << 20
_EDGE_BYTES = 1 << 14
# The start of an object, of a list of them or of lists, or of a list of numbers.
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*"[^"]*"\s*:|\[\s*([\[{]|[-\d.]+\s*,))')
_UTF16 = ["utf_16", "utf_16_le", "utf_16_be"]
# Without this, "°C" in a Western file would pass for a rare Korean syllable.
_COMMON_HANGUL = re.compile(rb"[\xb0-\xc8][\xa1-\xfe]")


class Stored:
    """Bytes that can be read repeatedly. A pipe is first copied to a temporary file."""

    def __init__(self, path: PathLike) -> None:
        piped = os.fspath(path) == "-"
        self.path = Path(path).expanduser()
        self.name = "standard input" if piped else os.fspath(path)
        self.is_temporary = False
        with self._explained():
            if piped and sys.stdin.isatty():
                raise EigenaxisError("'-' means standard input, but nothing is piped into it.")
            if piped:
                self._spool(sys.stdin.buffer)
            elif is_stream(self.path):
                with self.path.open("rb") as pipe:
                    self._spool(pipe)
            self.path = self.path.absolute()  # The working directory may change between passes.
            self.size, self._fingerprint = self.path.stat().st_size, _fingerprint(self.path)
            with self.path.open("rb") as file:
                self.compressed = file.read(2) == b"\x1f\x8b"
        with self.open() as file:
            self.magic = file.read(8)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, uncompressed."""
        with self._explained(), (gzip.open if self.compressed else open)(self.path, "rb") as file:
            yield cast("IO[bytes]", file)

    @contextmanager
    def open_for_mapping(self) -> Iterator[IO[bytes]]:
        """The uncompressed bytes, in a file whose mapping may outlive this object.

        Windows cannot delete a mapped file, so the system is left to delete the copy afterwards.
        """
        with self.open() as file:
            if not (self.compressed or self.is_temporary):
                yield file
                return
            with tempfile.TemporaryFile(prefix="eigenaxis-") as copy:
                shutil.copyfileobj(file, copy)
                copy.seek(0)
                yield copy

    def require_unchanged(self) -> None:
        """The layout was worked out once, and would misread any other content."""
        if self.is_temporary:
            return
        with self._explained():
            if _fingerprint(self.path) != self._fingerprint:
                raise EigenaxisError(
                    f"{self.name} has changed since it was opened. "
                    "Read it again, once nothing is writing to it."
                )

    def while_unchanged(self, pieces: Iterable[_Item]) -> Iterator[_Item]:
        """Pieces of the file, each passed on only if the file was the same after it was read."""
        self.require_unchanged()
        try:
            for piece in pieces:
                self.require_unchanged()
                yield piece
        except Exception:
            self.require_unchanged()  # To a reader, a change looks like damage.
            raise
        self.require_unchanged()

    def uncompressed(self) -> "Stored":
        """The same bytes in a plain file, for formats that are read out of order."""
        if self.compressed:
            with self.open() as file:
                self._spool(file)
            self.compressed, self.size = False, self.path.stat().st_size
        return self

    def estimated_size(self) -> int:
        """About how many bytes `open` gives."""
        if not self.compressed:
            return self.size
        with self.path.open("rb") as file:
            start = file.read(1 << 16)
        return self.size * len(zlib.decompressobj(wbits=31).decompress(start)) // len(start)

    def _spool(self, pipe: IO[bytes]) -> None:
        descriptor, name = tempfile.mkstemp(prefix="eigenaxis-")
        self.path, self.is_temporary = Path(name), True
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        with os.fdopen(descriptor, "wb") as copy:
            shutil.copyfileobj(pipe, copy)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise EigenaxisError(f"There is no file {self.name!r}.{self._nearest()}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise damaged(self.name, "gzip", error) from error
        except OSError as error:
            raise EigenaxisError(f"Cannot read {self.name}: {error.strerror or error}.") from error

    def _nearest(self) -> str:
        import difflib

        siblings = [path.name for path in self.path.parent.glob("*")]
        close = difflib.get_close_matches(self.path.name, siblings, n=1)
        return f" Did you mean {close[0]!r}?" if close else ""


def _fingerprint(path: Path) -> tuple[int, int, int]:
    """Times can be coarse or copied, so both ends count too: that is where columns are named."""
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        start = file.read(_EDGE_BYTES)
        file.seek(max(0, status.st_size - _EDGE_BYTES))
        return status.st_size, status.st_mtime_ns, zlib.crc32(start + file.read(_EDGE_BYTES))


def damaged(name: str, kind: str, error: BaseException) -> EigenaxisError:
    """The error for a file that its format's reader gave up on."""
    reason = str(error).strip().partition("\n")[0][:200]
    return EigenaxisError(
        f"{name} cannot be read as {kind}: it may be damaged or cut short ({reason!r}). "
        "Save or copy it again."
    )


def _ends_in_long_line(block: bytes) -> bool:
    return len(block) > LONGEST_LINE and block.rfind(b"\n", -LONGEST_LINE - 1, -1) < 0


def undecodable(place: str, encoding: str) -> str:
    """The message for bytes that an encoding does not have."""
    return (
        f"The text in {place} is not {encoding}. "
        "Name its encoding with `encoding`, such as cp949 (Korean) or cp1252 (Western)."
    )


class Text:
    """Stored text in any encoding and with any line end, offered as UTF-8 with LF or CRLF."""

    def __init__(self, stored: Stored, encoding: str | None) -> None:
        self._stored = stored
        self.name = stored.name
        self.size = stored.estimated_size()
        with stored.open() as file:
            start = file.read(_ENCODING_SAMPLE)
        first_line = start.find(b"\n") + 1 or len(start)
        # A short line of JSON may be metadata above a table.
        if first_line >= min(_EDGE_BYTES, len(start)) and _JSON.match(start):
            raise EigenaxisError(f"{self.name} is JSON, not a table. Save it as CSV or Parquet.")
        self.encoding = codecs.lookup(encoding or self._detect(start)).name
        probe = start[: max(1 << 18, first_line)].rstrip(b"\r")
        self._native = self.encoding == "utf-8" and probe.count(b"\r") == probe.count(b"\r\n")

    def blocks(self, size: int, start: int = 0) -> Iterator[bytes]:
        """Runs of whole lines, of about `size` bytes, from an offset into the UTF-8 text."""
        for block in self._stored.while_unchanged(self._runs(size, start)):
            if _ends_in_long_line(block):
                raise EigenaxisError(
                    f"There is no line end within {LONGEST_LINE >> 20} MB in "
                    f"{self.place(self._first_long_line(size))}, which is the limit for a row. "
                    "If the table is that wide, save it as Parquet or .npy."
                )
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
                    yield block + file.readline(LONGEST_LINE)
                return
            try:
                with io.TextIOWrapper(file, self.encoding) as text:
                    while piece := text.read(size):
                        block = (piece + text.readline(LONGEST_LINE)).encode()
                        if start < len(block):
                            yield block[start:]
                        start = max(0, start - len(block))
            except UnicodeError as error:
                raise EigenaxisError(undecodable(self.name, self.encoding)) from error

    def place(self, line: int) -> str:
        """Words for a line, counted from 1."""
        return f"line {line:,} of {self.name}"

    def _detect(self, start: bytes) -> str:
        candidates = _UTF16
        # In UTF-16 every digit and separator has a zero byte.
        if start.count(0) <= len(start) // 8 and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
            with suppress(UnicodeDecodeError):
                codecs.getincrementaldecoder("utf-8")().decode(start)
                return "utf-8"
            # Lines of digits say nothing of the encoding, and would drown those that do.
            lines = start.splitlines()[: -1 if len(start) == _ENCODING_SAMPLE else None]
            start = b"\n".join([line for line in lines if not line.isascii()][:200])
            candidates = ["cp949", "cp1252"] if _COMMON_HANGUL.search(start) else ["cp1252"]
        from charset_normalizer import from_bytes

        match = from_bytes(start, cp_isolation=candidates, threshold=1.0).best()
        if match is None:
            raise EigenaxisError(
                f"{self.name} is not text in a known encoding, nor an xlsx, Parquet, Arrow or .npy "
                "file. If it is text, name its encoding with `encoding`."
            )
        return match.encoding
