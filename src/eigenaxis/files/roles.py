"""Naming columns, and deciding which hold measurements and which label the rows."""

from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from enum import StrEnum
from typing import Any

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.identifiers import Naming, are_dates, are_identifiers, naming_of
from eigenaxis.files.identifiers import are_group_codes as are_group_codes
from eigenaxis.files.identifiers import counts_rows as counts_rows
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.names import default_names, find_columns
from eigenaxis.wording import Note

SAMPLE_ROWS = 1000
"""How many of a typed column's first values decide its role."""
MAX_SEARCHED_FOR_DATES = 200
"""In a wider table of typed columns, only those named as dates are looked at."""


class Role(StrEnum):
    """What a column is for. Each value but the first is the code of the note that says so."""

    NUMBER = "number"
    TEXT = "files.text_columns"
    MIXED = "files.mixed_columns"
    CODE = "files.code_columns"
    COUNTER = "files.counter_columns"
    IDENTIFIER = "formats.identifier_columns"
    GROUP = "formats.group_columns"
    INDEX = "formats.index_columns"
    PARTITION = "formats.partition_columns"
    NOMINAL = "formats.nominal_columns"
    BESIDE_VECTORS = "formats.beside_vectors"
    SHOWN = "formats.shown_columns"
    METADATA = "formats.metadata_columns"
    CHOSEN = "files.chosen_labels"
    OTHER_VECTORS = "formats.other_vectors"
    EMPTY = "files.empty_columns"

    @property
    def is_label(self) -> bool:
        """Whether such a column goes along with the rows' results."""
        return self not in (Role.NUMBER, Role.OTHER_VECTORS, Role.EMPTY)


def role_of_whole_numbers(name: str, cells: Sequence[str]) -> Role:
    """The role of a column under a header whose cells are all unsigned whole numbers."""
    if any(len(cell) > 1 and cell[0] == "0" for cell in cells) or are_dates(name, cells):
        return Role.CODE
    if not are_identifiers(name, cells):
        return Role.NUMBER
    return Role.COUNTER if naming_of(name) is Naming.NONE or counts_rows(cells) else Role.IDENTIFIER


def role_of_values(name: str, values: Iterable[Any]) -> Role:
    """The same rule for numbers of any type, with None or NaN for missing cells."""
    numbers = [value for value in values if value is not None and value == value]
    if not numbers or not all(0 <= value < 1e30 and value % 1 == 0 for value in numbers):
        return Role.NUMBER
    return role_of_whole_numbers(name, [str(int(value)) for value in numbers])


def may_hold_labels(name: str) -> bool:
    """Whether a column's name is reason to look at its values."""
    return naming_of(name) is not Naming.QUANTITY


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
    codes, taken = set(Role), set(used)
    vectors = {name.removesuffix("_0") for name in taken if name.endswith("_0")}
    gone = dict.fromkeys(codes, taken) | {Role.OTHER_VECTORS: vectors}
    kept = (_unnamed(gone[Role(note.code)], note) if note.code in codes else note for note in notes)
    return [note for note in kept if note is not None]


def silent_on(columns: AbstractSet[str], notes: Iterable[Note]) -> list[Note]:
    """The notes, with no trace of these columns: neither their names nor any quoted row."""
    kept = []
    for note in notes:
        quoted = {"text": "…", "rows": ["…"]} if columns else {}
        if note.parameters.get("key") in columns:
            quoted |= {"key": "…", "other_key": "…"}
        if note.code == "files.column_markers":
            told = note.parameters["markers"]
            quoted["markers"] = ["…" if it.rpartition("=")[0] in columns else it for it in told]
        note = Note(note.code, {key: quoted.get(key, it) for key, it in note.parameters.items()})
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
            notes.append(Note(role.value, {"columns": columns, "count": len(columns)}))
    return notes
