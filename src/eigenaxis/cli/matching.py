"""Reading a new file as a saved model's own was read, and finding the model's columns in it."""

import re
from collections.abc import Sequence
from typing import Any

from eigenaxis.cli.table_columns import named_columns
from eigenaxis.errors import EigenaxisError, listing, unknown_column
from eigenaxis.files import read
from eigenaxis.files.table import Table
from eigenaxis.model import Model
from eigenaxis.names import find_columns
from eigenaxis.wording import Note

_MOST_SEARCHED = 20
_REMEDY = "Name the file's columns that stand for the model's, in that order, in --columns."


def read_for(model: Model, files: Sequence[str], reading: dict[str, Any]) -> Table:
    """With the fit's missing markers, and turned as it was unless it has the names on top."""
    markers = [
        *_recorded(model, "fit.file_markers", "markers"),
        *reading.get("missing_markers", ()),
    ]
    table = read(files, **reading | {"missing_markers": markers})
    if "transpose" in reading or not _has_note(model, "files.transposed"):
        return table
    is_upright = has_own_names(model) and not _absent(model.column_names[:3], table)
    return table if is_upright else table.transposed()


def match_columns(model: Model, table: Table, given: Sequence[str]) -> tuple[list[str], list[Note]]:
    """The table's column for each of the model's, and a note if names did not decide."""
    if given:
        columns = named_columns(table, given)
        if len(columns) != model.n_columns:
            raise EigenaxisError(
                f"--columns names {len(columns):,}, but {_needs(model)}. {_REMEDY}"
            )
        return columns, []
    if table.named and (has_own_names(model) or set(model.column_names) <= set(table.names)):
        return _by_name(model, table), []
    columns = _by_position(model, table)
    pairs = [f"{a} = {b}" for a, b in zip(columns, model.column_names, strict=True) if a != b]
    return columns, [Note("summary.matched", {"pairs": pairs})] if pairs else []


def has_own_names(model: Model) -> bool:
    """False if the names are only the positions of columns in a file that had no header."""
    if not all(re.fullmatch(r"x\d+", name) for name in model.column_names):
        return True
    return model.columns is not None and not _has_note(model, "files.no_header")


def _by_name(model: Model, table: Table) -> list[str]:
    try:
        return [table.names[at] for at in find_columns(model.column_names, table.names)]
    except EigenaxisError:
        if not (absent := _absent(model.column_names, table)):
            raise
    others = [name for name in table.names if name not in set(model.column_names)]
    hint = str(unknown_column(absent[0], others)).partition("Did you mean ")[2].partition("? ")[0]
    raise EigenaxisError(
        f"The model needs {listing(absent)}, which {table.layout.file} lacks."
        f"{f' Is it {hint}?' if hint else ''} The file has {listing(table.names)}. "
        "Rename the column there, or name one for each of the model's, in order, in --columns."
    )


def _absent(names: Sequence[str], table: Table) -> list[str]:
    """A search is slow, so of very many only the first are found."""
    present, absent = set(table.names), []
    for name in (name for name in names if name not in present):
        try:
            find_columns([name], table.names)
        except EigenaxisError:
            absent.append(name)
            if len(absent) == _MOST_SEARCHED:
                break
    return absent


def _by_position(model: Model, table: Table) -> list[str]:
    """In the places that they had in the fitted file, or else as the only numeric columns."""
    fitted = _recorded(model, "fit.file_columns", "columns") or list(model.column_names)
    places = find_columns(model.column_names, fitted)
    if len(fitted) == len(table.names):
        return [table.names[place] for place in places]
    # An empty column may be one of the model's, so it counts.
    labels = set(table.labels)
    candidates = [name for name in table.names if name not in labels]
    if len(candidates) != model.n_columns:
        side = f"{table.layout.file} has" if has_own_names(model) else "The model has"
        raise EigenaxisError(
            f"{side} no column names to match by, and there are {len(candidates):,} numeric "
            f"columns ({listing(candidates)}) where {_needs(model)}. {_REMEDY}"
        )
    by_place = dict(zip(sorted(places), candidates, strict=True))
    return [by_place[place] for place in places]


def _needs(model: Model) -> str:
    return f"the model has {model.n_columns:,} ({listing(model.column_names)})"


def _has_note(model: Model, code: str) -> bool:
    return any(note.code == code for note in model.notes)


def _recorded(model: Model, code: str, parameter: str) -> list[str]:
    lists = (note.parameters[parameter] for note in model.notes if note.code == code)
    return [str(item) for items in lists if isinstance(items, list) for item in items]
