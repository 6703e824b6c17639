"""Writing a file whole or not at all."""

import errno
import io
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO

from eigenaxis.errors import EigenaxisError, system_reason
from eigenaxis.files.occupants import is_foreign_workbook, is_table

PathLike = str | os.PathLike[str]
# The files that are read when a folder is given as a table.
FOLDER_SUFFIXES = (".parquet", ".pq", ".arrow", ".feather")
IS_WINDOWS = os.name == "nt"


class Spare(Enum):
    """The existing files that an output must not replace, besides its inputs."""

    TABLES = auto()
    FOREIGN_WORKBOOKS = auto()
    NOTHING = auto()


def is_stdout(path: PathLike) -> bool:
    """Whether the path means standard output, which may itself be redirected to a file."""
    return os.fspath(path) in ("-", "/dev/stdout", "/dev/fd/1")


def is_stream(path: PathLike) -> bool:
    """Whether the path is a pipe or device, which is written in place and cannot seek."""
    target = Path(path)
    return is_stdout(path) or (target.exists() and not target.is_file() and not target.is_dir())


def is_closed_pipe(error: BaseException) -> bool:
    """Whether a write failed because the reader has gone. Windows reports that as EINVAL."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or (IS_WINDOWS and is_invalid)


def is_stdout_unbuffered() -> bool:
    """Under PYTHONUNBUFFERED it is a raw stream, which may write only part of what it is given."""
    return isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase)


def check_output(
    path: PathLike, inputs: Iterable[PathLike] = (), spare: Spare = Spare.TABLES
) -> None:
    """Raise now what `replacing` would raise, so that no long job ends with nowhere to write."""
    with _explained(path):
        if is_stream(path):
            return
        target = Path(path).expanduser().resolve()
        if target.is_dir():
            raise EigenaxisError("write.folder", path=os.fspath(path))
        if not target.parent.is_dir():
            raise EigenaxisError("write.no_folder", path=os.fspath(path), folder=str(target.parent))
        if target.exists():
            if any(_holds(Path(source).expanduser(), target) for source in inputs):
                raise EigenaxisError("write.is_input", path=os.fspath(path))
            if spare is Spare.TABLES and is_table(target):
                raise EigenaxisError("write.holds_table", path=os.fspath(path))
            if spare is Spare.FOREIGN_WORKBOOKS and is_foreign_workbook(target):
                raise EigenaxisError("write.foreign_workbook", path=os.fspath(path))
        if not all(os.access(it, os.W_OK) for it in (target.parent, target) if it.exists()):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


@contextmanager
def replacing(
    path: PathLike, inputs: Iterable[PathLike] = (), spare: Spare = Spare.TABLES
) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error.

    ``"-"`` is standard output. A path that is one of `inputs`, by any link, is refused.
    """
    check_output(path, inputs, spare)
    with _explained(path):
        if is_stdout(path):
            with _standard_output() as file:
                yield file
        elif is_stream(path):
            with Path(path).open("wb") as file:
                yield file
        else:
            with _renamed_at_end(Path(path).expanduser().resolve()) as file:
                yield file


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    sys.stdout.flush()
    if is_stdout_unbuffered():
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
    else:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()


def _holds(source: Path, target: Path) -> bool:
    if str(source) == "-":
        source = Path("/dev/stdin")  # The shell may have redirected it from a file.
    if source.is_dir():
        return target.suffix.lower() in FOLDER_SUFFIXES and target.is_relative_to(source.resolve())
    return source.exists() and target.samefile(source)


@contextmanager
def _renamed_at_end(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        piped = is_stdout(path) or (not error.filename and is_stream(path))
        if isinstance(error, BrokenPipeError) or (piped and is_closed_pipe(error)):
            # The reader has seen enough, as with `| head`. That is the caller's to end quietly.
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        code = "stdout_failed" if is_stdout(path) else "pipe_failed" if piped else "failed"
        reason = system_reason(error)
        raise EigenaxisError(f"write.{code}", path=os.fspath(path), reason=reason) from error
