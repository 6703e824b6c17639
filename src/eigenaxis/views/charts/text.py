"""How much room text takes, known without a browser."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from eigenaxis.names import printable

# Advance widths in ems, each the widest of its class in Arial and the common Korean fonts.
_CLASSES = {
    "ijl'|": 0.27,
    " !,./:;I[]\\ft": 0.33,
    'r()-`{}"': 0.39,
    "cksvxyzJ": 0.54,
    "abdeghnopquL0123456789_?$#": 0.6,
    "ABEFKPSTVXYZ": 0.68,
    "mwM%": 0.92,
    "W@…": 1.02,
}
_EMS = {character: width for characters, width in _CLASSES.items() for character in characters}
_OTHER_EMS = 0.78
_MAX_CHARACTERS = 200
# A word or a number with the marks after it. Names without spaces are cut every few letters.
_PIECE = re.compile(
    r"(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,6}|\d{1,6}(?:\.\d{1,3})?|[가-힣]{1,4}|.)[\W_]{0,3}"
)


def clean(text: str) -> str:
    """Users' text on one line, with control codes spelled out, which SVG cannot hold."""
    text = printable(unicodedata.normalize("NFC", " ".join(text.split())))
    return text if len(text) <= _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 1] + "…"


def distinct(names: Iterable[str]) -> list[str]:
    """Cleaned names, numbered where cleaning made two alike."""
    return _numbered(map(clean, names))


def _numbered(names: Iterable[str]) -> list[str]:
    seen: dict[str, int] = {}
    result = []
    for name in names:
        seen[name] = seen.get(name, 0) + 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result


@lru_cache(4096)
def text_width(text: str, size: float) -> float:
    """In pixels, erring on the wide side."""
    return size * sum(
        _EMS.get(c) or (1.0 if unicodedata.east_asian_width(c) in "WF" else _OTHER_EMS)
        for c in text
    )


def fitted(names: Sequence[str], width: float, size: float, lines: int = 1) -> list[str]:
    """Each name on up to so many lines. One that is too long keeps what tells it from the others.

    >>> fitted([f"Main bearing sensor {at} temperature (degC)" for at in "AB"], 140, 11)
    ['Main…sensor A…', 'Main…sensor B…']
    """
    if all(text_width(name, size) <= width for name in names):
        return list(names)
    pieces = {name: tuple(_PIECE.findall(name)) for name in names}
    following = defaultdict(set)
    for own in pieces.values():
        for at, piece in enumerate(own):
            following[own[:at]].add(piece)
        following[own].add("")
    texts = []
    for own in pieces.values():
        forks = tuple(at for at in range(1, len(own) + 1) if len(following[own[:at]]) > 1)
        texts.append(_cut(own, forks, width, size, lines))
    short = dict(zip(pieces, _numbered(texts), strict=True))
    return [short[name] for name in names]


@lru_cache(1024)
def _cut(
    pieces: tuple[str, ...], forks: tuple[int, ...], width: float, size: float, lines: int
) -> str:
    """Keep the pieces nearest to where other names part from this one, then its start and end."""

    def laid_out(kept: Sequence[int]) -> list[str]:
        words = [piece if at in kept else "\0" for at, piece in enumerate(pieces)]
        text = re.sub(r"[\s,_-]*\x00+", "…", "".join(words))
        return _broken(_PIECE.findall(text), width, size)

    def remoteness(at: int) -> float:
        return min(at + 0.4, len(pieces) + 0.7 - at, *(abs(at - fork + 0.1) for fork in forks))

    kept = sorted(range(len(pieces)), key=remoteness)
    while len(laid_out(kept)) > lines and len(kept) > 1:
        kept.pop()
    return "\n".join(laid_out(kept))


def wrapped(text: str, width: float, size: float) -> list[str]:
    """Lines that break between words."""
    return _broken(re.findall(r"\S{1,30}\s*", text), width, size) if text else []


def _broken(pieces: Iterable[str], width: float, size: float) -> list[str]:
    lines, used = [""], 0.0
    for piece in pieces:
        if used and used + text_width(piece.rstrip(), size) > width:
            lines, used = [*lines, ""], 0.0
        lines[-1] += piece
        used += text_width(piece, size)
    return [line.rstrip() for line in lines]
