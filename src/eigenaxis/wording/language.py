"""Which language to speak: the one that the command was asked for, or else the locale's."""

import locale
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

LANGUAGES = ("en", "ko")
# In gettext's order of precedence.
_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
_WINDOWS_NAMES = {"korean": "ko"}

_asked: ContextVar[str | None] = ContextVar("eigenaxis_language", default=None)


def current_language() -> str:
    """The language of whatever is worded without one being named."""
    return _asked.get() or _locale_language()


@contextmanager
def speaking(lang: str | None) -> Iterator[None]:
    """Within the block, this language takes the place of the locale's."""
    token = _asked.set(lang)
    try:
        yield
    finally:
        _asked.reset(token)


def language_code(name: str) -> str:
    """The language of a locale's name: "ko" for "ko_KR.UTF-8"."""
    language = re.split(r"[-_.@]", name.strip().lower())[0]
    return _WINDOWS_NAMES.get(language, language)


def _locale_language() -> str:
    """The first of the locale's languages that is spoken here, or else English."""
    setting = next(filter(None, map(os.environ.get, _LOCALE_VARIABLES)), None)
    # Windows sets none of the variables.
    names = (setting or locale.setlocale(locale.LC_CTYPE)).split(":")
    return next((code for code in map(language_code, names) if code in LANGUAGES), "en")
