"""Which language to speak."""

from eigenaxis.errors import require_choice
from eigenaxis.wording.language import LANGUAGES, current_language, language_code


def resolve_language(lang: str | None = None) -> str:
    """The code of the language asked for, such as "ko" or "ko_KR", or else of the locale's."""
    if lang is None:
        return current_language()
    code = language_code(lang) if isinstance(lang, str) else lang
    require_choice("lang", code if code in LANGUAGES else lang, LANGUAGES)
    return code
