"""Polars' threads do not survive a fork, and work given to them then waits for ever."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from eigenaxis.errors import EigenaxisError

_WORKER_NAME = re.compile(rb"polars-\d|async-executor")
_had_workers = _lost_workers = False


def require_polars() -> None:
    """Refuse to go on in a process that was forked after Polars had started its threads."""
    if _lost_workers:
        raise EigenaxisError("read.forked")


def _has_workers() -> bool:
    """Only Linux names a process's threads. Elsewhere, an imported Polars is taken to have run."""
    if "polars" not in sys.modules:
        return False
    names = []
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # The thread has just ended.
            names.append((thread / "comm").read_bytes())
    return not names or any(map(_WORKER_NAME.match, names))


def _before_fork() -> None:
    global _had_workers
    _had_workers = _has_workers()


def _in_child() -> None:
    global _lost_workers
    _lost_workers = _lost_workers or _had_workers


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
