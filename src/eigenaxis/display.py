"""Tables of results, with typed cells, and how they look as text and as HTML.

The same `ResultTable` is printed, shown in a notebook, and put in the report and the workbook.
"""

import itertools
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from eigenaxis.errors import require_choice
from eigenaxis.names import printable, text_width
from eigenaxis.wording import LANGUAGES, format_share, say
from eigenaxis.wording.language import current_language, language_code

CellKind: TypeAlias = Literal["text", "count", "number", "decimal", "loading", "share", "p"]

WEAK_LOADING = 0.3
"""A smaller loading is dimmed."""
_GAP = "…"
_MAX_ROWS_SHOWN = 200


def format_number(value: float, digits: int = 4, padded: bool = False) -> str:
    """A number to that many digits, or to all that stand before its point if they are few."""
    if value != value:
        return ""
    if 10 ** (digits - 1) - 0.5 <= abs(value) < 1e10:
        return f"{value:,.0f}"
    return format(value, f"z{'#' if padded and value else ''},.{digits}g")


_FORMATS: dict[CellKind, Callable[[Any], str]] = {
    "text": str,
    "count": "{:,.10g}".format,
    "number": format_number,
    "decimal": "{:z,.3f}".format,
    "loading": "{:z.3f}".format,
    "share": format_share,
    "p": lambda p: "<0.001" if p < 0.001 else f"{p:.3f}",
}


class TableColumn(NamedTuple):
    """A heading and its cells. Numbers stay numbers until they are shown."""

    heading: str
    cells: Any
    """A sequence or an array. None and NaN are empty, and a string is text in any kind."""
    kind: CellKind = "decimal"
    """A "number" has any size, and is shown to four digits; a "decimal" to three decimals."""
    group: str = ""
    """A heading above this one, shared with the neighbours that have the same."""

    def shown(self, row: int | None) -> str:
        """One cell as text. None stands for the rows that are skipped."""
        cell = _GAP if row is None else self.cells[row]
        if isinstance(cell, str):
            return cell.replace("\r\n", " ").replace("\n", " ")
        return "" if cell is None or cell != cell else _FORMATS[self.kind](cell)

    def is_weak(self, row: int | None) -> bool:
        """Whether a cell is a loading too small to read meaning into."""
        return self.kind == "loading" and row is not None and abs(self.cells[row]) < WEAK_LOADING


class ResultTable(NamedTuple):
    """A table in one language. Its first column names the rows."""

    title: str
    columns: Sequence[TableColumn]
    notes: Sequence[str] = ()
    """Sentences that go under it."""

    @property
    def n_rows(self) -> int:
        """Without the headings."""
        return len(self.columns[0].cells) if self.columns else 0

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each upper heading, and how many columns it spans; empty if there are none."""
        names = [column.group for column in self.columns]
        return [(name, len(list(run))) for name, run in itertools.groupby(names) if any(names)]

    def text(self, max_rows: int | None = None) -> str:
        """Aligned for a terminal. Past `max_rows`, the middle rows are skipped."""
        rows, blocks = ends(self.n_rows, max_rows), []
        for group, columns in itertools.groupby(self.columns, lambda column: column.group):
            lines = _joined(_padded([c.heading, *map(c.shown, rows)], _side(c)) for c in columns)
            blocks.append(_padded([group, *lines], "right") if self.groups else lines)
        title = [printable(self.title)] * bool(self.title)
        return "\n".join([*title, *map(str.rstrip, _joined(blocks)), *map(printable, self.notes)])

    def html(self, max_rows: int | None = None) -> str:
        """A table and a paragraph for each note, with all text escaped.

        Styles are inline, since notebooks and word processors drop style sheets.
        """
        upper = [_tag("th", name, "center", f' colspan="{span}"') for name, span in self.groups]
        lower = [_tag("th", c.heading, _side(c), ' scope="col"') for c in self.columns]
        head = "".join(f"<tr>{''.join(cells)}</tr>" for cells in (upper, lower) if cells)
        body = "".join(f"<tr>{self._html_row(row)}</tr>\n" for row in ends(self.n_rows, max_rows))
        title = _tag("caption", self.title, "left", style="caption-side:top") * bool(self.title)
        table = f'<table class="result">{title}<thead>{head}</thead>\n<tbody>{body}</tbody></table>'
        notes = (_tag("p", note, "left", ' class="note"') for note in self.notes)
        return "".join([table * bool(self.columns), *notes])

    def _html_row(self, row: int | None) -> str:
        names, *others = self.columns
        cells = (
            _tag("td", c.shown(row), _side(c), style="color:#767676" * bool(c.is_weak(row)))
            for c in others
        )
        return "".join([_tag("th", names.shown(row), _side(names), ' scope="row"'), *cells])


class Displayed:
    """A result that prints as its `tables`, in the locale's language, and shows them in a notebook.

    `print` gives every row. A prompt or a notebook skips the middle of a very long table.
    """

    def tables(self, lang: str = "en") -> list[ResultTable]:
        """What is shown, in English ("en") or Korean ("ko")."""
        raise NotImplementedError

    def text(self, lang: str | None = None) -> str:
        """The result as it is printed, in "en" or "ko". The default follows the locale."""
        return "\n\n".join(table.text() for table in self.tables(resolve_language(lang)))

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return "\n\n".join(t.text(_MAX_ROWS_SHOWN) for t in self.tables(resolve_language()))

    def _repr_html_(self) -> str:
        return notebook_html(self.tables(resolve_language()))


def resolve_language(lang: str | None = None) -> str:
    """The code of the language asked for, such as "ko" or "ko_KR", or else of the locale's."""
    if lang is None:
        return current_language()
    code = language_code(lang) if isinstance(lang, str) else lang
    require_choice("lang", code if code in LANGUAGES else lang, LANGUAGES)
    return code


def notebook_html(tables: Iterable[ResultTable]) -> str:
    """The tables, marked so that a name with $ in it is not typeset as mathematics."""
    html = "\n".join(table.html(_MAX_ROWS_SHOWN) for table in tables)
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def variance_columns(
    variances: Any, total: float, lang: str, group: str = "", is_rotated: bool = False
) -> list[TableColumn]:
    """Each component's variance, its share of the total, and the cumulative share."""
    heading, shares = "display.variance" if is_rotated else "display.eigenvalue", variances / total
    is_plain = len(variances) and 0.5 < variances[0] < 1e6 and variances[variances > 0][-1] > 0.005
    return [
        TableColumn(say(heading, lang), variances, "decimal" if is_plain else "number", group),
        TableColumn(say("display.share", lang), shares, "share", group),
        TableColumn(say("display.cumulative", lang), np.cumsum(shares), "share", group),
    ]


def matrix_columns(
    headings: Iterable[str], values: Any, kind: CellKind = "decimal", group: str = ""
) -> list[TableColumn]:
    """The columns of a two-dimensional array."""
    return [TableColumn(name, values[:, at], kind, group) for at, name in enumerate(headings)]


def ends(count: int, most: int | None) -> list[int | None]:
    """Every position, or the first and last few with None between."""
    if most is None or count <= most:
        return list(range(count))
    return [*range(most // 2), None, *range(count - most // 2, count)]


def _joined(columns: Iterable[list[str]]) -> list[str]:
    return ["  ".join(line) for line in zip(*columns, strict=True)]


def _padded(cells: Iterable[str], side: str) -> list[str]:
    texts = [printable(unicodedata.normalize("NFC", cell)) for cell in cells]
    widths = [text_width(text) for text in texts]
    full = max(widths)
    gaps = [" " * (full - width) for width in widths]
    return [t + gap if side == "left" else gap + t for t, gap in zip(texts, gaps, strict=True)]


def _side(column: TableColumn) -> str:
    return "left" if column.kind == "text" else "right"


def _tag(name: str, text: str, side: str, attributes: str = "", style: str = "") -> str:
    from html import escape

    style = f"text-align:{side};{style}".rstrip(";")
    return f'<{name}{attributes} style="{style}">{escape(printable(text))}</{name}>'
