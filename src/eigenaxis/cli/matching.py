"""Reading a new file as a saved model's own was read, and finding the model's columns in it."""

import re
from collections.abc import Sequence
from typing import Any

from eigenaxis.cli.table_columns import named_columns
from eigenaxis.errors import EigenaxisError, closest_name
from eigenaxis.files import read
from eigenaxis.files.atomic import is_stream
from eigenaxis.files.table import Table
from eigenaxis.model import Model
from eigenaxis.names import find_columns
from eigenaxis.provenance import Provenance
from eigenaxis.wording import Note

_MAX_SEARCHED = 20


def provenance_of(table: Table, columns: Sequence[str], weights: str | None) -> Provenance:
    """What a model of these columns keeps, for `read_for`."""
    used = {*columns, weights}
    excluded = tuple(name for name in table.columns if name not in used)
    return Provenance.of(table, columns, weights)._replace(excluded_columns=excluded)


def read_for(model: Model, files: Sequence[str], reading: dict[str, Any]) -> Table:
    """Read with the fit's options, and transposed as it was unless the names are on top."""
    fitted, given = model.provenance, dict(reading)
    metadata = given.pop("metadata", None)
    markers = [*fitted.missing_markers, *given.get("missing_markers", ())]
    options = fitted.reading | given | {"missing_markers": markers}
    table = _read_with_roles(files, options, fitted)
    if fitted.transposed and "transpose" not in given:
        is_upright = has_own_names(model) and not _absent(model.column_names[:3], table)
        table = table if is_upright else table.transposed()
    return table if metadata is None else table.with_metadata(metadata)


def _read_with_roles(files: Sequence[str], options: dict[str, Any], fitted: Provenance) -> Table:
    """The fit's --labels and --numeric hold too, for those columns that the new file has."""
    given = {key: options.get(key, []) for key in ("labels", "numeric")}
    # A pipe can be opened only once, so it is not risked where no result depends on them.
    is_piped = any(map(is_stream, files))
    labels = () if is_piped and not fitted.transposed else fitted.label_columns
    remembered = {"labels": labels, "numeric": fitted.numeric_columns}
    dropped = {name for names in given.values() for name in names}
    while True:
        roles = {
            key: [*given[key], *(name for name in names if name not in dropped)]
            for key, names in remembered.items()
        }
        try:
            return read(files, strict=False, **options | roles)
        except EigenaxisError as error:
            is_absent = error.code in ("common.unknown_column", "common.misspelt_column")
            if not is_absent or error.parameters["name"] in dropped or is_piped:
                raise
            dropped.add(error.parameters["name"])


def match_columns(model: Model, table: Table, given: Sequence[str]) -> tuple[list[str], list[Note]]:
    """The table's column for each of the model's, and a note if names did not decide."""
    if given:
        columns = named_columns(table, given)
        if len(columns) != model.n_columns:
            raise EigenaxisError("command.column_count", given=len(columns), **_needs(model))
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
    return model.columns is not None and model.provenance.has_header


def _by_name(model: Model, table: Table) -> list[str]:
    try:
        return [table.names[at] for at in find_columns(model.column_names, table.names)]
    except EigenaxisError:
        if not (absent := _absent(model.column_names, table)):
            raise
    others = set(table.names) - set(model.column_names)
    close = closest_name(absent[0], sorted(others))
    code = "command.absent_columns" if close is None else "command.misspelt_columns"
    facts = {"absent": absent, "file": table.layout.file, "names": list(table.names)}
    raise EigenaxisError(code, close=close, **facts)


def _absent(names: Sequence[str], table: Table) -> list[str]:
    """A search is slow, so of very many only the first are found."""
    present, absent = set(table.names), []
    for name in (name for name in names if name not in present):
        try:
            find_columns([name], table.names)
        except EigenaxisError:
            absent.append(name)
            if len(absent) == _MAX_SEARCHED:
                break
    return absent


def _by_position(model: Model, table: Table) -> list[str]:
    """In the places that they had in the fitted file, or else as the only numeric columns."""
    fitted = model.provenance.file_columns or model.column_names
    places = find_columns(model.column_names, fitted)
    if len(fitted) == len(table.names):
        return [table.names[place] for place in places]
    # An empty column may be one of the model's, so it counts.
    labels = set(table.labels)
    candidates = [name for name in table.names if name not in labels]
    if len(candidates) != model.n_columns:
        code = "command.file_unnamed" if has_own_names(model) else "command.model_unnamed"
        facts = {"file": table.layout.file, "found": len(candidates), "candidates": candidates}
        raise EigenaxisError(code, **facts, **_needs(model))
    by_place = dict(zip(sorted(places), candidates, strict=True))
    return [by_place[place] for place in places]


def _needs(model: Model) -> dict[str, Any]:
    return {"count": model.n_columns, "names": list(model.column_names)}
