"""Output that did not all arrive is never reported as done."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from eigenaxis.cli import run

ROOM = 100
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a limit on a file's size")


def on_full_disk(*arguments):
    """Run unbuffered Python with output to a file that has room for only a few more bytes."""
    import resource

    limit = 1 << 20
    Path("out").write_bytes(bytes(limit - ROOM))
    with Path("out").open("ab") as out:
        return subprocess.run(
            [sys.executable, "-u", *arguments],
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )


@posix_only
@pytest.mark.parametrize(
    "line",
    [
        "fit data.csv --scores -",
        "fit data.csv --save -",
        "fit data.csv --json",
        "fit data.csv",
        "explore -o -",
        "--help",
    ],
)
def test_a_short_write_fails_the_command(data, line):
    done = on_full_disk("-m", "eigenaxis", *line.split())
    assert done.returncode == 2
    assert done.stderr.endswith(f"{os.strerror(errno.EFBIG)}. The output is cut short.\n")


@posix_only
def test_a_short_write_is_an_error_in_the_library():
    done = on_full_disk("-c", "import eigenaxis as ea; ea.explore(path='-')")
    assert "EigenaxisError: Cannot write to standard output" in done.stderr


class ClosedWindowsPipe(io.BytesIO):
    def write(self, data):
        raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))


@pytest.mark.parametrize("options", [[], ["--json"], ["--scores", "-"], ["--save", "-"]])
@pytest.mark.parametrize(("is_windows", "status"), [(True, 141), (False, 2)])
def test_a_closed_pipe_is_quiet_on_windows(capsys, monkeypatch, options, is_windows, status):
    with monkeypatch.context() as patch:
        patch.setattr("eigenaxis.files.atomic.IS_WINDOWS", is_windows)
        patch.setattr(sys, "stdout", io.TextIOWrapper(ClosedWindowsPipe(), write_through=True))
        assert run(["fit", "four.csv", *options]) == status
    assert (capsys.readouterr().err == "") == is_windows
