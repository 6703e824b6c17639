"""Which language to speak."""

import locale
import os
import re

from eigenaxis.errors import require_choice
from eigenaxis.wording import LANGUAGES

# In gettext's order of precedence.
_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
_WINDOWS_NAMES = {"korean": "ko"}


def resolve_language(lang: str | None = None) -> str:
    """The code of the language asked for, such as "ko" or "ko_KR", or else of the locale's."""
    if lang is None:
        return next((code for code in map(_code, _locales()) if code in LANGUAGES), "en")
    code = _code(lang) if isinstance(lang, str) else lang
    require_choice("lang", code if code in LANGUAGES else lang, LANGUAGES)
    return code


def _locales() -> list[str]:
    setting = next(filter(None, map(os.environ.get, _LOCALE_VARIABLES)), None)
    # Windows sets none of the variables.
    return (setting or locale.setlocale(locale.LC_CTYPE)).split(":")


def _code(name: str) -> str:
    language = re.split(r"[-_.@]", name.strip().lower())[0]
    return _WINDOWS_NAMES.get(language, language)
