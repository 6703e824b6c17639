"""Sentences in English and Korean, looked up by code.

Each TOML file here holds one area's phrases: a table for each, with a format string for each
language. The code ``fit.tied_axes`` means the table ``tied_axes`` of ``fit.toml``.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

from eigenaxis.wording.language import LANGUAGES as LANGUAGES
from eigenaxis.wording.language import current_language

_MAX_LISTED = 8


@dataclass(frozen=True)
class Note:
    """Something a reader must know, kept as a code so that it can be shown in either language.

    Attributes:
        code: Names the kind of note, and stays the same when its sentence is reworded.
        parameters: The facts in the sentence, as JSON values: text, numbers, and lists of them.

    >>> import eigenaxis as ea
    >>> (note,) = ea.fit([[5, 3], [4, None], [1, 1], [2, 0]], missing="drop").notes
    >>> note.code, note.parameters
    ('fit.rows_dropped', {'count': 1})
    >>> note.text("en")
    '1 row has missing cells and was left out.'
    """

    code: str
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def text(self, lang: str | None = None) -> str:
        """Return the sentence in English ("en") or Korean ("ko"), by default the locale's."""
        return say(self.code, lang, **self.parameters)

    def with_flags(self, lang: str | None = None) -> str:
        """Return the sentence as the command prints it, ending in any flags that bear on it."""
        flags = _forms(self.code).get("flags")
        return f"{self.text(lang).removesuffix('.')} ({flags})." if flags else self.text(lang)

    @property
    def first_component(self) -> int:
        """The first component that it concerns, from 1; 0 if it is about the data."""
        return int(self.parameters.get("first_axis", 0))

    @property
    def is_about_components(self) -> bool:
        """Whether it concerns the components. Other notes hold however many are kept."""
        return bool(self.first_component) or self.code.startswith("choosing.")

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"Note({self.text()!r})"


def say(code: str, lang: str | None = None, /, **parameters: Any) -> str:
    """Word a phrase. A list parameter is joined by commas, and a long one is cut short.

    Where the parameter ``count`` is 1, a phrase's ``en_one`` form is used if it has one.
    """
    forms, lang = _forms(code), lang or current_language()
    singular = forms.get(f"{lang}_one") if parameters.get("count") == 1 else None
    worded = {
        key: joined(value, lang) if isinstance(value, list | tuple) else value
        for key, value in parameters.items()
    }
    return _SharesFormatter().vformat(singular or forms[lang], (), worded)


def format_share(share: float, spec: str = ".1%") -> str:
    """A percentage that never rounds some variance to none, or most of it to all."""
    text, step = format(share, spec), 0.1 ** (int(spec[1:-1]) + 2)
    if share > 0 and text == format(0, spec):
        return f"<{step:{spec}}"
    return f">{1 - step:{spec}}" if share < 1 - 1e-9 and text == format(1, spec) else text


class _SharesFormatter(Formatter):
    """Every percentage in a phrase is written by `format_share`."""

    def format_field(self, value: Any, format_spec: str) -> str:
        return (format_share if format_spec.endswith("%") else format)(value, format_spec)


@cache
def phrases(area: str) -> dict[str, dict[str, str]]:
    """Every phrase of one area, by name and then by language."""
    import tomllib

    return tomllib.loads((Path(__file__).parent / f"{area}.toml").read_text(encoding="utf-8"))


def _forms(code: str) -> dict[str, str]:
    area, _, name = code.partition(".")
    return phrases(area)[name]


def joined(items: list[Any] | tuple[Any, ...], lang: str | None = None) -> str:
    """The first few items with commas between, and a count of the rest."""
    shown = ", ".join(str(item) for item in items[:_MAX_LISTED])
    if len(items) <= _MAX_LISTED:
        return shown
    return say("common.and_more", lang, shown=shown, count=len(items) - _MAX_LISTED)
