"""The `eigenaxis` command."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, pairwise, takewhile
from pathlib import Path

import click

from eigenaxis.cli.commands import eigenaxis
from eigenaxis.cli.problems import lines_for
from eigenaxis.errors import EigenaxisError
from eigenaxis.files.atomic import is_closed_pipe, is_stdout_unbuffered
from eigenaxis.wording import say
from eigenaxis.wording.language import LANGUAGES, speaking

BAD_INPUT = 2
# As a shell reports a process that the signal ended.
INTERRUPTED, CLOSED_PIPE, TERMINATED = 130, 141, 143
# Importing makes objects by the hundred thousand, and none of them is garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    """Run the command on the process's arguments, and exit."""
    # An exception unwinds, and so removes drafts and temporary files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller closed it.
            setattr(sys, name, Path(os.devnull).open("r+"))  # noqa: SIM115
    if is_stdout_unbuffered():
        _buffer_stdout()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    status = run(sys.argv[1:])
    if status:
        # What could not be written would be tried again at exit, and complained of.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # Spares a search of every module's objects on the way out.
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run the command, and return its exit status."""
    with speaking(_language_in(arguments)):
        return _run(arguments)


def _language_in(arguments: Sequence[str]) -> str | None:
    """--lang is found ahead of parsing, which may itself print help or fail."""
    words = (word.split("=", 1) if word.startswith("--lang=") else [word] for word in arguments)
    pairs = pairwise(takewhile("--".__ne__, chain.from_iterable(words)))
    asked = [value.lower() for flag, value in pairs if flag == "--lang"]
    return next((lang for lang in reversed(asked) if lang in LANGUAGES), None)


def _run(arguments: Sequence[str]) -> int:
    try:
        with (
            suppress(click.exceptions.Exit),
            eigenaxis.make_context("eigenaxis", list(arguments)) as context,
        ):
            eigenaxis.invoke(context)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except (EigenaxisError, click.ClickException, OSError, MemoryError) as error:
        if is_closed_pipe(error):
            return CLOSED_PIPE
        _complain(lines_for(error))
        return BAD_INPUT
    return 0


def _buffer_stdout() -> None:
    """Text over a raw stream ignores a short write. A buffer writes the rest, or raises."""
    raw = sys.stdout
    sys.stdout = open(  # noqa: SIM115
        raw.fileno(), "w", encoding=raw.encoding, errors=raw.errors, closefd=False
    )


def _complain(lines: Sequence[str]) -> None:
    from eigenaxis.views.terminal import Terminal

    terminal = Terminal(sys.stderr)
    for at, line in enumerate(lines):
        terminal.message("" if at else say("usage.error"), line, "bold red")
