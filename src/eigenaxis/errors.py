"""The one error type. An error is a code and its facts, and is put into words last."""

import errno
import importlib
from collections.abc import Iterable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from eigenaxis.wording import Note, phrases
from eigenaxis.wording.language import LANGUAGES, current_language

# Advice names these, never "eigenaxis[extra]": on a package index that name is not ours.
EXTRAS = {
    "report": ("altair>=5.5", "vl-convert-python>=1.7"),
    "sklearn": ("scikit-learn>=1.8",),
    "anndata": ("anndata>=0.12.10",),
    "netcdf": ("xarray>=2025.6", "netCDF4>=1.7.3"),
    "zarr": ("zarr>=3.1",),
    "onnx": ("onnx>=1.17",),
}


class EigenaxisError(ValueError):
    """Input that cannot be analysed as asked. The message gives the cause and a remedy.

    The message is in the locale's language, English or Korean. ``text("en")`` asks for one.

    Attributes:
        code: Names the kind of error. ``"fit.all_constant"`` is the phrase ``all_constant`` in
            ``wording/errors/fit.toml``.
        parameters: The facts that the message is made from.

    >>> import eigenaxis as ea
    >>> try:
    ...     ea.fit([[1, 2], [3, 5], [4, 4]], n_components=3)
    ... except EigenaxisError as error:
    ...     print(error.code, error.parameters)
    fit.more_than_columns {'count': 3, 'limit': 2}
    """

    def __init__(self, code: str, /, **parameters: Any) -> None:
        self.code, self.parameters = code, parameters
        super().__init__(self.text())

    def text(self, lang: str | None = None, for_command: bool = False) -> str:
        """The message in English ("en") or Korean ("ko"), by default the locale's.

        With `for_command`, it speaks of the command's flags, not of the library's arguments.
        """
        area, _, name = self.code.partition(".")
        forms, lang = phrases(f"errors/{area}")[name], lang or current_language()
        require_choice("lang", lang, LANGUAGES)
        form = forms.get(f"{lang}_command", forms[lang]) if for_command else forms[lang]
        worded = {key: _word(value, lang, for_command) for key, value in self.parameters.items()}
        return form.format_map(worded)

    def __reduce__(self) -> Any:
        return partial(type(self), self.code, **self.parameters), (), vars(self)


class MissingExtraError(EigenaxisError, ImportError):
    """An optional dependency is not installed."""


class Phrase(EigenaxisError):
    """A part of an error's message, given as a parameter and worded with it."""


def _word(value: object, lang: str, for_command: bool) -> object:
    if isinstance(value, EigenaxisError):
        return value.text(lang, for_command)
    value = listing(value) if isinstance(value, list) else value
    return value.text(lang) if isinstance(value, Note) else value


def listing(items: Iterable[object], most: int = 8) -> str | Note:
    """Quote the first few items, and count the rest. An error does this to a list parameter."""
    items = list(items)
    shown = ", ".join(repr(item) for item in items[:most])
    rest = len(items) - most
    return Note("common.and_more", {"shown": shown, "count": rest}) if rest > 0 else shown


def system_reason(error: OSError) -> Phrase | str:
    """Why the system refused. Python has its words only in English, so the usual are phrases."""
    name = errno.errorcode.get(error.errno or 0)
    if name in phrases("errors/system"):
        return Phrase(f"system.{name}")
    return error.strerror or str(error)


def closest_name(name: str, available: Sequence[str]) -> str | None:
    """The name that this one may be a misspelling of."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in available}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[close[0]] if close else None


def unknown_column(name: str, available: Sequence[str]) -> EigenaxisError:
    """The error for a column that is not there, with the nearest spelling if there is one."""
    close = closest_name(name, available)
    code = "common.unknown_column" if close is None else "common.misspelt_column"
    return EigenaxisError(code, name=name, close=close, available=list(available))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra brings, or say how to install its libraries."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        libraries = " ".join(f'"{library}"' for library in EXTRAS[extra])
        raise MissingExtraError(
            "common.missing_extra", module=module, extra=extra, libraries=libraries
        ) from error


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse an option that is not one of its allowed words."""
    if not isinstance(value, str) or value not in choices:
        raise EigenaxisError(
            "common.bad_choice", name=name, choices=list(choices), value=repr(value)
        )
