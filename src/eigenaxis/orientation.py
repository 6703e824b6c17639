"""Choosing the signs of components, which the data leaves open."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.names import find_columns
from eigenaxis.wording import Note

_ORIENTED = "orienting.oriented"
# Below this, a coefficient's sign is that of its rounding.
_NO_COEFFICIENT = 1e-12


@runtime_checkable
class HasComponents(Protocol):
    """What is needed of a `Model`, which imports this module."""

    @property
    def components(self) -> Floats: ...
    @property
    def std(self) -> Floats: ...
    @property
    def columns(self) -> tuple[str, ...] | None: ...
    @property
    def column_names(self) -> tuple[str, ...]: ...
    @property
    def notes(self) -> tuple[Note, ...]: ...


def orient(
    model: HasComponents, reference: HasComponents | str | int
) -> tuple[Floats, tuple[Note, ...]]:
    """The components and the notes of `Model.oriented`."""
    if isinstance(reference, HasComponents):
        own, _, cosines = match(model.components, components_like(reference, model))
        trends = np.ones(len(model.components))
        trends[own] = cosines
        return rising(model, trends, None)
    position = _position(model, reference)
    name = model.column_names[position]
    if not model.std[position]:
        raise EigenaxisError("orienting.constant_column", column=name)
    coefficients = model.components[:, position]
    return rising(model, coefficients / np.abs(coefficients).max(initial=1e-300), name)


def rising(
    model: HasComponents, trends: Floats, column: str | None
) -> tuple[Floats, tuple[Note, ...]]:
    """The components, turned round where their trend is negative, and the notes that say why."""
    signs = np.where(trends < -_NO_COEFFICIENT, -1.0, 1.0)
    notes = [note for note in model.notes if note.code != _ORIENTED]
    if column is not None:
        notes.append(Note(_ORIENTED, {"column": column}))
    return model.components * signs[:, None] + 0.0, tuple(notes)


def oriented_column(model: HasComponents) -> int | None:
    """The position of the analysed column that the components were made to rise with, if any."""
    names = (note.parameters["column"] for note in model.notes if note.code == _ORIENTED)
    return next((model.column_names.index(n) for n in names if n in model.column_names), None)


def match(first: Floats, second: Floats) -> tuple[Floats, Floats, Floats]:
    """Pair two sets of components one to one: their positions in each, and their cosines."""
    from scipy.optimize import linear_sum_assignment

    cosines = first @ second.T
    own, other = linear_sum_assignment(np.square(cosines), maximize=True)
    return own, other, cosines[own, other]


def components_like(model: HasComponents, other: HasComponents) -> Floats:
    """A model's components, with the columns in another model's order."""
    if model.columns and other.columns and model.columns != other.columns:
        if unshared := sorted(set(model.columns) ^ set(other.columns)):
            raise EigenaxisError("orienting.other_columns", columns=unshared)
        return model.components[:, find_columns(other.columns, model.columns)]
    if len(model.std) != len(other.std):
        raise EigenaxisError("orienting.other_width", first=len(other.std), second=len(model.std))
    return model.components


def _position(model: HasComponents, column: object) -> int:
    names: Sequence[str] = model.column_names
    if isinstance(column, str):
        return find_columns([column], names)[0]
    if isinstance(column, int | np.integer) and -len(names) <= column < len(names):
        return int(column)
    given = repr(column) if np.isscalar(column) else type(column).__name__
    raise EigenaxisError("orienting.bad_reference", value=given, count=len(names))
