"""A file, pipe or gzip file as bytes that can be read again and again."""

import gzip
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar, cast

from eigenaxis.errors import EigenaxisError, Phrase, closest_name
from eigenaxis.files.atomic import PathLike, is_stream

_Item = TypeVar("_Item")
_EDGE_BYTES = 1 << 14


class Stored:
    """Bytes that can be read repeatedly. A pipe is first copied to a temporary file."""

    def __init__(self, path: PathLike) -> None:
        piped = os.fspath(path) == "-"
        self.path = Path(path).expanduser()
        self.name = "standard input" if piped else os.fspath(path)
        self.is_temporary = False
        with self._explained():
            if piped and sys.stdin.isatty():
                raise EigenaxisError("read.nothing_piped")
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
        """Refuse a file that has changed: its layout was worked out from the earlier content."""
        if self.is_temporary:
            return
        with self._explained():
            if _fingerprint(self.path) != self._fingerprint:
                raise EigenaxisError("read.changed", file=self.name)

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
            close = closest_name(self.path.name, [path.name for path in self.path.parent.glob("*")])
            code = "read.no_such_file" if close is None else "read.misspelt_file"
            raise EigenaxisError(code, file=self.name, close=close) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise damaged(self.name, "gzip", error) from error
        except OSError as error:
            reason = error.strerror or str(error)
            raise EigenaxisError("read.unreadable", file=self.name, reason=reason) from error


def _fingerprint(path: Path) -> tuple[int, int, int]:
    """Size, time, and a checksum of both ends, since a time can be coarse or copied."""
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        start = file.read(_EDGE_BYTES)
        file.seek(max(0, status.st_size - _EDGE_BYTES))
        return status.st_size, status.st_mtime_ns, zlib.crc32(start + file.read(_EDGE_BYTES))


def damaged(name: str, kind: str, error: BaseException) -> EigenaxisError:
    """The error for a file that its format's reader gave up on."""
    reason = str(error).strip().partition("\n")[0][:200]
    return EigenaxisError("read.damaged", file=name, kind=Phrase(f"read.as_{kind}"), reason=reason)
