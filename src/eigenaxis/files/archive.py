"""The archive of a saved model: an uncompressed ZIP of one JSON file and float64 arrays."""

import json
import math
import os
import tokenize
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase, system_reason
from eigenaxis.files.atomic import PathLike, replacing
from eigenaxis.limits import fits_in_memory, memory_error

FORMAT_VERSION = 2
_MANIFEST = "eigenaxis.json"
_FLOAT = np.dtype("<f8")
# What the ZIP, JSON and .npy readers raise on bytes that are not what they should be.
_DAMAGE = (zipfile.BadZipFile, ValueError, EOFError, OSError, RuntimeError, OverflowError)
_HEADER_DAMAGE = (*_DAMAGE, SyntaxError, tokenize.TokenError, TypeError, LookupError, MemoryError)


def write_archive(
    path: PathLike, kind: str, facts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Write whole or not at all. The same content always gives the same bytes."""
    # A ZIP's own list of names has no checksum, so damage there could hide an optional array.
    head = {"format": "eigenaxis", "version": FORMAT_VERSION, "kind": kind, "arrays": list(arrays)}
    text = json.dumps(
        {**head, **facts}, allow_nan=False, separators=(",", ":"), default=lambda n: n.item()
    )
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, np.ascontiguousarray(array, _FLOAT), version=(1, 0))


class DamagedError(Phrase):
    """What is wrong inside an archive. `read_archive` makes it part of a whole message."""


class Archive:
    """An open archive. Nothing is allocated that the file's own size does not account for."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive, self._size = archive, size
        self.facts = json.loads(
            archive.read(self._member(_MANIFEST)),
            parse_float=lambda text: float(_finite(text)),
            parse_int=lambda text: int(_finite(text)),
            parse_constant=_finite,
        )
        if not isinstance(self.facts, dict) or self.facts.get("format") != "eigenaxis":
            raise DamagedError("archive.foreign")

    def has(self, name: str) -> bool:
        """Whether an array of this name was saved."""
        return name in self.fact("arrays", list)

    def array(self, name: str, *shape: int | None) -> NDArray[Any]:
        """A finite array of this shape, in which None allows any length."""
        member = self._member(f"{name}.npy")
        with self._archive.open(member) as file:
            try:
                npy.read_magic(file)
                found, is_fortran, dtype = npy.read_array_header_1_0(file)
            except _HEADER_DAMAGE:
                raise DamagedError("archive.bad_header", name=name) from None
            fits = len(found) == len(shape) and all(
                type(size) is int and size >= 0 and wanted in (None, size)
                for size, wanted in zip(found, shape, strict=True)
            )
            if not fits or is_fortran or dtype != _FLOAT:
                raise DamagedError("archive.bad_shape", name=name, dtype=dtype, shape=found)
            if file.tell() + 8 * math.prod(found) != member.file_size:
                raise DamagedError("archive.bad_length", name=name)
            values = np.frombuffer(file.read(), _FLOAT).reshape(found).astype(float, copy=False)
        if not np.isfinite(values).all():
            raise DamagedError("archive.not_finite", name=name)
        return values

    def fact(self, name: str, *kinds: type | None) -> Any:
        """A JSON value of one of these types, where None allows null."""
        value = self.facts.get(name, ...)
        if (None if value is None else type(value)) not in kinds:
            raise DamagedError("archive.bad_fact", name=name)
        return value

    def _member(self, name: str) -> zipfile.ZipInfo:
        if name not in self._archive.namelist():
            raise DamagedError("archive.absent", name=name)
        member = self._archive.getinfo(name)
        if member.compress_type != zipfile.ZIP_STORED:
            raise DamagedError("archive.compressed", name=name)
        if not member.compress_size == member.file_size <= self._size:
            raise DamagedError("archive.false_size", name=name)
        if not fits_in_memory(size := 2 * member.file_size):
            work = Phrase("archive.reading_work", name=name)
            raise memory_error(size, work, Phrase("archive.reading_remedy"))
        return member


def _finite(number: str) -> str:
    if not math.isfinite(float(number)):
        raise DamagedError("archive.infinite_fact")
    return number


@contextmanager
def read_archive(path: PathLike) -> Iterator[Archive]:
    """Open an archive. Any damage found while it is open becomes one clear error."""
    name = os.fspath(path)
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise EigenaxisError("archive.unreadable", path=name, reason=system_reason(error)) from None
    try:
        with file, zipfile.ZipFile(file) as zipped:
            archive = Archive(zipped, os.fstat(file.fileno()).st_size)
            if (version := archive.fact("version", int)) > FORMAT_VERSION:
                raise EigenaxisError(
                    "archive.newer", path=name, version=version, known=FORMAT_VERSION
                )
            if version < 1:
                raise DamagedError("archive.bad_version", version=version)
            yield archive
    except DamagedError as cause:
        raise EigenaxisError("archive.damaged", path=name, cause=cause) from None
    except EigenaxisError:
        raise
    except _DAMAGE:
        raise EigenaxisError("archive.not_a_model", path=name) from None
