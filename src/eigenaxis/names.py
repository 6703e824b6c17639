"""Finding columns by name, and naming those that have none."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from eigenaxis.errors import EigenaxisError, unknown_column


def find_columns(wanted: Iterable[str], available: Sequence[str]) -> list[int]:
    """Positions of the wanted names. Case and spacing matter only where they tell two apart."""
    exact = {name: position for position, name in enumerate(available)}
    loose: dict[str, list[int]] = defaultdict(list)
    positions: dict[int, str] = {}
    for name in wanted:
        if name in exact:
            position = exact[name]
        else:
            if not loose:
                for index, candidate in enumerate(available):
                    loose[_folded(candidate)].append(index)
            position = _only_match(name, loose[_folded(name)], available)
        if position in positions:
            both = {"first": positions[position], "second": name}
            raise EigenaxisError("names.same_column", **both, column=available[position])
        positions[position] = name
    return list(positions)


def _only_match(name: str, matches: list[int], available: Sequence[str]) -> int:
    if not matches:
        raise unknown_column(name, available)
    if len(matches) > 1:
        raise EigenaxisError(
            "names.ambiguous", name=name, matches=[available[at] for at in matches]
        )
    return matches[0]


def _folded(name: str) -> str:
    # macOS writes Hangul and accents decomposed, other systems composed.
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@lru_cache(maxsize=4)
def default_names(count: int) -> tuple[str, ...]:
    """Names for columns that came without any."""
    return tuple(names_at(range(count), None))


def names_at(positions: Iterable[int], names: Sequence[str] | None) -> list[str]:
    """The names of these columns; x1 for position 0, if they have none."""
    return [names[at] for at in positions] if names else [f"x{at + 1}" for at in positions]


def component_names(count: int) -> tuple[str, ...]:
    """Names of the score columns."""
    return tuple(f"PC{number}" for number in range(1, count + 1))


def printable(text: str) -> str:
    """Escape control characters, which a terminal would otherwise act on."""
    return "".join(
        c if c.isprintable() or unicodedata.category(c) == "Zs" else repr(c)[1:-1] for c in text
    )


def text_width(text: str) -> int:
    """The cells that it takes on a terminal, where a Hangul syllable takes two."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
