"""The one error type, and the phrases that many errors share."""

import importlib
from collections.abc import Iterable, Sequence
from types import ModuleType

# Advice names these, never "eigenaxis[extra]": on a package index that name is not ours.
EXTRAS = {"report": ("altair>=5.5", "vl-convert-python>=1.7"), "sklearn": ("scikit-learn>=1.8",)}


class EigenaxisError(ValueError):
    """Input that cannot be analysed as asked. The message gives the cause and a remedy."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items, and count the rest."""
    items = list(items)
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def unknown_column(name: str, available: Sequence[str]) -> EigenaxisError:
    """The error for a column that is not there, with the nearest spelling if there is one."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in available}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[close[0]]!r}?" if close else ""
    return EigenaxisError(
        f"There is no column {name!r}.{hint} The columns are {listing(available)}."
    )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an optional extra brings, or say how to install its libraries."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        libraries = " ".join(f'"{library}"' for library in EXTRAS[extra])
        raise MissingExtraError(
            f"This needs {module}, from the extra '{extra}'. "
            f"Install it with: pip install {libraries}"
        ) from error


class MissingExtraError(EigenaxisError, ImportError):
    """An optional dependency is not installed."""


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse an option that is not one of its allowed words."""
    if not isinstance(value, str) or value not in choices:
        raise EigenaxisError(f"{name} must be one of {listing(choices)}, but is {value!r}.")
