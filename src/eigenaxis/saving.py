"""A model's fields as the facts and arrays of an archive, and back.

A field is saved under its own name, and read back by its annotation. It may be a number, text, a
flag, a tuple or mapping of those, a vector, or a record of such fields, and each may be optional.
So a new field with a default needs no code here, and the files already saved still open.
"""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from eigenaxis.files.archive import Archive, DamagedError
from eigenaxis.floats import Floats

T = TypeVar("T")

_EXACT_INTEGERS = 2**53


def model_parts(model: Any) -> tuple[dict[str, Any], dict[str, Floats]]:
    """The facts and the arrays. The fields of the preprocessing stand beside the model's own."""
    fields = _fields_of(model) | _fields_of(model.preprocessing) | vars(model.preprocessing.centre)
    for name in ("preprocessing", "centre", "scale", "schema"):
        del fields[name]
    fields.pop("discarded", None)
    arrays: dict[str, Floats] = {}
    return _facts(fields, arrays, "") | model.schema.as_facts(), arrays


def _facts(fields: Mapping[str, Any], arrays: dict[str, Floats], prefix: str) -> dict[str, Any]:
    """Those that are not arrays, which go into `arrays`."""
    facts: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            arrays[prefix + name] = value
        elif _is_record(type(value)):
            facts[name] = _facts(_fields_of(value), arrays, f"{prefix}{name}.")
        else:
            facts[name] = [vars(note) for note in value] if name == "notes" else value
    return facts


def _is_record(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")


def _fields_of(record: Any) -> dict[str, Any]:
    """Without the arrays that it lacks, which are simply not saved."""
    hints = get_type_hints(type(record))
    fields = {name: getattr(record, name) for name in inspect.signature(type(record)).parameters}
    return {
        name: value
        for name, value in fields.items()
        if value is not None or Floats not in get_args(hints[name])
    }


def read_record(
    kind: type[T],
    archive: Archive,
    given: Mapping[str, Any],
    length: int | None = None,
    place: str = "",
) -> T:
    """A record from the `given` fields, and the others as saved. Its vectors have this length."""
    facts, fields, hints = archive.facts, dict(given), get_type_hints(kind)
    for name in place.split(".")[:-1]:
        facts = facts[name]
    for name, parameter in inspect.signature(kind).parameters.items():
        hint, is_needed = hints[name], parameter.default is parameter.empty
        if name in given:
            continue
        if Floats in (hint, *get_args(hint)):
            is_saved = hint == Floats or archive.has(place + name)
            fields[name] = archive.array(place + name, length) if is_saved else None
        elif is_needed or name in facts:
            fields[name] = _read(hint, facts.get(name, ...), archive, place + name)
    return kind(**fields)


def _read(hint: Any, value: Any, archive: Archive, name: str) -> Any:
    origin, parts = get_origin(hint), get_args(hint)
    if type(None) in parts:
        return None if value is None else _read(parts[0], value, archive, name)
    if origin is tuple and type(value) is list:
        return tuple(_read(parts[0], item, archive, name) for item in value)
    if origin is Mapping and type(value) is dict:
        return {key: _read(parts[1], item, archive, name) for key, item in value.items()}
    if _is_record(hint) and type(value) is dict:
        return read_record(hint, archive, {}, place=f"{name}.")
    if hint is float and type(value) is int:
        return value if abs(value) < _EXACT_INTEGERS else float(value)
    if type(value) is hint or (origin is Literal and value in parts):
        return value
    raise DamagedError("archive.bad_fact", name=name)
