"""Lays text out on a terminal, and escapes control characters before printing."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from eigenaxis.names import printable
from eigenaxis.wording import Note, say

_MAX_WIDTH = 100
_PLAIN_SIGNS = dict(zip("×−–—“”‘’²", "x---\"\"''2", strict=True))
_PLAIN_SIGNS |= {"…": "...", "α": "alpha", "→": "->", "≈": "~"}
_EIGHTHS = " ▏▎▍▌▋▊▉█"


class Terminal:
    """A stream, with a language, a width and the characters that it can show."""

    def __init__(self, stream: TextIO, lang: str = "en") -> None:
        self.lang = lang
        self._console = console = _Console(file=stream, markup=False, emoji=False, highlight=False)
        # A file should not depend on the size of the window that it was written from.
        console.width = min(console.width, _MAX_WIDTH) if console.is_terminal else 80
        self.width = console.width

    def say(self, name: str, /, **parameters: Any) -> str:
        """A phrase of summary.toml."""
        return say(f"summary.{name}", self.lang, **parameters)

    def line(self, text: str = "", style: str = "") -> None:
        """One paragraph."""
        self._print(self._text(text, style))

    def message(self, heading: str, text: str, style: str = "") -> None:
        """One line, left for the terminal to wrap, so that it can be searched and copied."""
        line = Text.assemble(self._text(heading, style), self._text(text))
        self._console.print(line, soft_wrap=True)

    def notes(self, notes: Iterable[Note]) -> None:
        """Print a line for each note."""
        for note in notes:
            self.message(self.say("note") + " ", note.with_flags(self.lang), "yellow")

    def facts(self, title: str, topics: dict[str, list[str]]) -> None:
        """Print a title, and sentences beside their topics' phrases. An empty topic is skipped."""
        self.line(title, "bold")
        self.line()
        grid = Table.grid(padding=(0, 2))
        grid.add_column(no_wrap=True)
        grid.add_column(overflow="fold")
        for topic, sentences in topics.items():
            for at, sentence in enumerate(sentences):
                heading = self._text("" if at else self.say(topic), "bold")
                grid.add_row(heading, self._text(sentence))
        self._print(grid)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]], kinds: str) -> None:
        """Print a table after a blank line. Only its text wraps when room is short.

        `kinds` has a letter for each column: n for numbers, t for text, b for bars.
        """
        table = Table(box=None, pad_edge=False, header_style="bold")
        for heading, kind in zip(headings, kinds, strict=True):
            table.add_column(
                self._text(heading),
                justify="right" if kind == "n" else "left",
                no_wrap=kind == "n",
                overflow="fold",
            )
        styles = ["cyan" * (kind == "b") for kind in kinds]
        for row in rows:
            table.add_row(*map(self._text, row, styles))
        self.line()
        self._print(table)

    def more(self, phrase: str, count: int) -> None:
        """Say how many rows the last table left out, if any."""
        if count:
            self.line(self.say(phrase, count=count), "dim")

    def bar(self, share: float, width: int) -> str:
        """A bar that fills this share of `width` cells."""
        if not self._can_show(_EIGHTHS):
            return "#" * round(share * width)
        whole, rest = divmod(round(8 * share * width), 8)
        return (_EIGHTHS[-1] * whole + _EIGHTHS[rest]).rstrip()

    def _text(self, text: str, style: str = "") -> Text:
        # Composed Hangul has the width that a terminal gives it; macOS writes it decomposed.
        text = printable(unicodedata.normalize("NFC", text))
        if not self._can_show(text):
            text = "".join(c if self._can_show(c) else _PLAIN_SIGNS.get(c, c) for c in text)
            encoding = self._console.encoding
            text = text.encode(encoding, "backslashreplace").decode(encoding)
        return Text(text, style)

    def _can_show(self, text: str) -> bool:
        encoding = self._console.encoding
        return text.encode(encoding, "ignore").decode(encoding) == text

    def _print(self, content: Text | Table) -> None:
        """Print without the spaces that pad each line to the full width."""
        for segments in self._console.render_lines(content, pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            self._console.print(line, soft_wrap=True)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would end the process, which is the caller's to decide."""
        raise BrokenPipeError
