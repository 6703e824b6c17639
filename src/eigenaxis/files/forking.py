"""Polars' threads do not survive a fork, and work given to them then waits for ever."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from eigenaxis.errors import EigenaxisError

_WORKER_NAME = re.compile(rb"polars-\d|async-executor")
_had_workers = _lost_workers = False


def is_polars_usable() -> bool:
    """False in a process that was forked after Polars had started its threads."""
    return not _lost_workers


def require_polars(task: str) -> None:
    """Refuse a task, such as "read a.csv", that would hang in Polars."""
    if not is_polars_usable():
        raise EigenaxisError(
            f"Cannot {task} in this process: it was forked after its parent had used Polars, "
            "whose threads do not survive a fork. Start workers with spawn, as in "
            'multiprocessing.get_context("spawn").Pool().'
        )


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
