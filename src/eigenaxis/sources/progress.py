"""A line of progress for long work, on a terminal or in a notebook only."""

import sys
import time
from contextvars import ContextVar

from eigenaxis.names import text_width
from eigenaxis.wording import say

QUIET_SECONDS = 1.5
_REDRAW_SECONDS = 0.2
_BAR_WIDTH = 24

_current: ContextVar["Progress | None"] = ContextVar("eigenaxis_progress", default=None)


class Progress:
    """Spans one job, which may make several passes. Within another job it defers to that one."""

    def __init__(self) -> None:
        self._next_draw = time.monotonic() + QUIET_SECONDS
        self._passes = self._done = self._drawn = 0
        self._total: int | None = None

    def __enter__(self) -> "Progress":
        active = _current.get() or self
        self._token = _current.set(active)
        return active

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)
        self.close()

    def close(self) -> None:
        """Erase the line."""
        if self._drawn:
            self._draw("")

    def start_pass(self, total_rows: int | None) -> None:
        """Begin counting rows anew."""
        self._passes += 1
        self._done, self._total = 0, total_rows

    def advance(self, rows: int) -> None:
        """Count rows as done."""
        self._done += rows
        if time.monotonic() < self._next_draw:
            return
        self._next_draw = time.monotonic() + _REDRAW_SECONDS
        if _is_watched():
            self._draw(
                say("common.progress", passes=self._passes, bar=self._bar(), count=self._done)
            )

    def _bar(self) -> str:
        if not self._total:
            return ""
        share = min(self._done / self._total, 1.0)
        return f"[{'#' * round(share * _BAR_WIDTH):-<{_BAR_WIDTH}}] {share:4.0%}  "

    def _draw(self, line: str) -> None:
        width = text_width(line)
        sys.stderr.write(f"\r{line}{' ' * (self._drawn - width)}\r")
        sys.stderr.flush()
        self._drawn = width


def _is_watched() -> bool:
    stream = sys.stderr
    in_notebook = type(stream).__module__.startswith("ipykernel")
    return in_notebook or (stream is not None and stream.isatty())
