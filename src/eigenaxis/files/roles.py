"""Naming columns, and deciding which hold measurements and which label the rows."""

import re
from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from enum import StrEnum

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.names import default_names, find_columns
from eigenaxis.wording import Note

_NAMELESS = re.compile(r"|Unnamed: \d+|__index_level_\d+__|\.\.\.1")
_IDENTIFIER = re.compile(r"(?i:(?:.*[\W_])?id|id[\W_].*|.*아이디|학번|사번)|.*[a-z가-힣](?:Id|ID)")
# These may also name a measurement, so their values must count the rows one by one.
_COUNTER = re.compile(
    r"(?:.*[\W_])?(?:no|nr|num|number|index|idx|key|code)\.?|#|n[°º]|s/?n|seq|serial|record"
    r"|(?:row|obs|case|sample|subject|patient|participant|respondent|item|observation|individual)"
    r"(?:s|id|names?|num|no)?|.*번호|순번|연번",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(?<![a-z])(?i:date|datum|fecha|ymd)(?![a-z])|Date$|일자|날짜|[월준]일$")
# A spreadsheet's count of days, from 1954 to 2064.
_SERIAL_DATE = re.compile(r"[2-5]\d{4}")
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")


class Role(StrEnum):
    """What a column is for. Each value but the first is also the name of a phrase."""

    NUMBER = "number"
    TEXT = "text_columns"
    MIXED = "mixed_columns"
    CODE = "code_columns"
    COUNTER = "counter_columns"
    CHOSEN = "chosen_labels"
    EMPTY = "empty_columns"


def role_of_whole_numbers(name: str, cells: Sequence[str]) -> Role:
    """The role of a column under a header whose cells are all unsigned whole numbers."""
    if any(len(cell) > 1 and cell[0] == "0" for cell in cells):
        return Role.CODE
    if _DATE_NAME.search(name) and all(map(_SERIAL_DATE.fullmatch, cells)):
        return Role.CODE
    dated = _DATE_NAME.search(name) or (len(cells) > 9 and len(set(cells)) > 1)
    if dated and all(map(_COMPACT_DATE.fullmatch, cells)):
        return Role.CODE
    if _NAMELESS.fullmatch(name) or _IDENTIFIER.fullmatch(name):
        return Role.COUNTER if len(set(cells)) == len(cells) else Role.NUMBER
    if _COUNTER.fullmatch(name) and counts_rows(cells):
        return Role.COUNTER
    return Role.NUMBER


def may_hold_labels(name: str) -> bool:
    """Whether whole numbers under this name may be dates or row numbers."""
    return may_number_rows(name) or _DATE_NAME.search(name) is not None


def may_number_rows(name: str) -> bool:
    """Whether a column's name is reason to look at its values."""
    return any(pattern.fullmatch(name) for pattern in (_NAMELESS, _IDENTIFIER, _COUNTER))


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether whole numbers go up by one, but for a few deleted rows."""
    steps = np.diff([float(cell) for cell in cells])
    return len(steps) > 1 and bool((steps > 0).all() and np.mean(steps == 1) >= 0.75)


def unique_names(given: Sequence[str]) -> tuple[list[str], list[str]]:
    """Names with the empty ones filled in and repeats numbered, and the new names of repeats."""
    taken = set(given)
    uses: dict[str, int] = {}
    names, renamed = [], []
    for name, default in zip(given, default_names(len(given)), strict=True):
        stem = unique = name or default
        if stem in uses or (not name and stem in taken):
            while unique in taken:
                uses[stem] = uses.get(stem, 1) + 1
                unique = f"{stem}_{uses[stem]}"
            renamed.append(unique)
        uses.setdefault(stem, 1)
        taken.add(unique)
        names.append(unique)
    return names, renamed


def overridden(roles: list[Role], names: Sequence[str], options: ReadOptions) -> list[Role]:
    """The roles after the user's own choices."""
    labels = dict.fromkeys(find_columns(options.labels, names), Role.CHOSEN)
    numeric = dict.fromkeys(find_columns(options.numeric, names), Role.NUMBER)
    if both := labels.keys() & numeric.keys():
        raise EigenaxisError("read.label_and_number", name=names[min(both)])
    chosen = labels | numeric
    return [chosen.get(position, role) for position, role in enumerate(roles)]


def without_columns(notes: Iterable[Note], used: Iterable[str]) -> list[Note]:
    """The notes, without calling a column a label or empty if it was analysed after all."""
    codes, taken = {f"files.{role}" for role in Role}, set(used)
    kept = (_unnamed(taken, note) if note.code in codes else note for note in notes)
    return [note for note in kept if note is not None]


def silent_on(columns: AbstractSet[str], notes: Iterable[Note]) -> list[Note]:
    """The notes, with no trace of these columns: neither their names nor any quoted row."""
    kept = []
    for note in notes:
        if columns and "text" in note.parameters:
            note = Note(note.code, {**note.parameters, "text": "…"})
        kept.append(_unnamed(columns, note) if "columns" in note.parameters else note)
    return [note for note in kept if note is not None]


def _unnamed(columns: AbstractSet[str], note: Note) -> Note | None:
    rest = [name for name in note.parameters["columns"] if name not in columns]
    changes = {"columns": rest, "count": len(rest)}
    return Note(note.code, {**note.parameters, **changes}) if rest else None


def role_notes(roles: Sequence[Role], names: Sequence[str]) -> list[Note]:
    """One note for each reason that columns were not taken as numbers."""
    notes = []
    for role in list(Role)[1:]:
        if columns := [name for name, own in zip(names, roles, strict=True) if own is role]:
            notes.append(Note(f"files.{role}", {"columns": columns, "count": len(columns)}))
    return notes
