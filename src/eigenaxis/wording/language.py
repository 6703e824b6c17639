"""Which language the user's locale asks for."""

import locale
import os
import re

from eigenaxis.wording import LANGUAGES

# In gettext's order of precedence.
_LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
_WINDOWS_NAMES = {"korean": "ko"}


def locale_language() -> str:
    """The first of the locale's languages that is spoken here, or else English."""
    setting = next(filter(None, map(os.environ.get, _LOCALE_VARIABLES)), None)
    # Windows sets none of the variables.
    names = (setting or locale.setlocale(locale.LC_CTYPE)).split(":")
    return next((code for code in map(language_code, names) if code in LANGUAGES), "en")


def language_code(name: str) -> str:
    """The language of a locale's name: "ko" for "ko_KR.UTF-8"."""
    language = re.split(r"[-_.@]", name.strip().lower())[0]
    return _WINDOWS_NAMES.get(language, language)
