"""A file or pipe, compressed or not, as bytes that can be read again and again."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from eigenaxis.errors import EigenaxisError, Phrase, closest_name, system_reason
from eigenaxis.files.atomic import PathLike, is_stream
from eigenaxis.wording import say

_Item = TypeVar("_Item")
ZARR_HEADERS = ("zarr.json", ".zarray", ".zgroup")
_EDGE_BYTES = 1 << 14
_MEASURED_BYTES = 4 << 20
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bz2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}


class Stored:
    """Bytes that can be read repeatedly. A pipe is first copied to a temporary file."""

    compression: str | None = None
    _decompress: Callable[[IO[bytes]], Any]

    def __init__(self, path: PathLike) -> None:
        piped = os.fspath(path) == "-"
        self.path = Path(path).expanduser()
        self.name = say("common.standard_input") if piped else os.fspath(path)
        self.is_temporary = False
        with self._explained():
            self.path = zarr_header(self.path) or self.path
            if piped and sys.stdin.isatty():
                raise EigenaxisError("read.nothing_piped")
            if piped:
                self._spool(sys.stdin.buffer)
            elif is_stream(self.path):
                with self.path.open("rb") as pipe:
                    self._spool(pipe)
            self.path = self.path.absolute()  # The working directory may change between passes.
            self.size, self._fingerprint = self.path.stat().st_size, _fingerprint(self.path)
        self._find_compression()

    def _find_compression(self) -> None:
        self.compression, self._decompress = None, nullcontext
        start = self.head(16)
        for name, (signature, decompress) in _COMPRESSIONS.items():
            if re.match(signature, start):
                self.compression, self._decompress = name, decompress

    def enter(self, member: str) -> None:
        """From now on, stand for one of the files in this ZIP archive."""
        self.uncompressed()
        self.compression, self._decompress = "zip", partial(_open_member, member)
        if any(re.match(signature, self.head(16)) for signature, _ in _COMPRESSIONS.values()):
            self.uncompressed()._find_compression()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, uncompressed."""
        with self._explained(), self.path.open("rb") as raw, self._decompress(raw) as file:
            yield file

    def head(self, size: int) -> bytes:
        """The first of the uncompressed bytes."""
        with self.open() as file:
            return file.read(size)

    @contextmanager
    def open_for_mapping(self) -> Iterator[IO[bytes]]:
        """The uncompressed bytes, in a file whose mapping may outlive this object.

        Windows cannot delete a mapped file, so the system is left to delete the copy afterwards.
        """
        with self.open() as file:
            if not (self.compression or self.is_temporary):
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
        if self.compression:
            with self.open() as file:
                self._spool(file)
            self.compression, self._decompress = None, nullcontext
            self.size = self.path.stat().st_size
        return self

    def estimated_size(self) -> int:
        """About how many bytes `open` gives."""
        if not self.compression:
            return self.size
        with self._explained(), self.path.open("rb") as raw, self._decompress(raw) as file:
            first, count = raw.tell(), len(file.read(_MEASURED_BYTES))
            if count < _MEASURED_BYTES:
                return count
            return self.size * count // max(1, raw.tell() - first)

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
        except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise damaged(self.name, self.compression or "zip", error) from error
        except OSError as error:
            if self.compression and error.errno is None:
                raise damaged(self.name, self.compression, error) from error
            reason = system_reason(error)
            raise EigenaxisError("read.unreadable", file=self.name, reason=reason) from error


def zarr_header(folder: Path) -> Path | None:
    """The file that stands for a Zarr store, if the folder is one."""
    return next((folder / name for name in ZARR_HEADERS if (folder / name).is_file()), None)


def _open_member(member: str, raw: IO[bytes]) -> IO[bytes]:
    return zipfile.ZipFile(raw).open(member)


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
    return EigenaxisError(
        "read.damaged", file=name, kind=Phrase(f"formats.as_{kind}"), reason=reason
    )
