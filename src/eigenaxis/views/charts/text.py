"""How much room text takes, known without a browser."""

import unicodedata
from collections.abc import Iterable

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


def clean(text: str) -> str:
    """Users' text on one line, with control codes spelled out, which SVG cannot hold."""
    text = printable(unicodedata.normalize("NFC", " ".join(text.split())))
    return text if len(text) <= _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 1] + "…"


def distinct(names: Iterable[str]) -> list[str]:
    """Cleaned names, numbered where cleaning made two alike."""
    seen: dict[str, int] = {}
    result = []
    for name in map(clean, names):
        seen[name] = seen.get(name, 0) + 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result


def text_width(text: str, size: float) -> float:
    """In pixels, erring on the wide side."""
    return size * sum(
        _EMS.get(c) or (1.0 if unicodedata.east_asian_width(c) in "WF" else _OTHER_EMS)
        for c in text
    )


def shortened(text: str, width: float, size: float) -> str:
    """Cut in the middle to fit, since long names tend to differ at their ends."""
    if text_width(text, size) <= width:
        return text
    keep = min(len(text) // 2, int(width / size / 0.5))
    while keep > 1 and text_width(f"{text[:keep]}…{text[-keep:]}", size) > width:
        keep -= 1
    return f"{text[:keep]}…{text[-keep:]}"


def wrapped(text: str, width: float, size: float) -> list[str]:
    """Lines that break between words."""
    lines: list[str] = []
    for word in text.split():
        if lines and text_width(f"{lines[-1]} {word}", size) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(shortened(word, width, size))
    return lines
