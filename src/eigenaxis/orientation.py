"""Choosing the signs of components, which the data leaves open."""

from typing import Protocol, runtime_checkable

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.names import find_columns
from eigenaxis.wording import Note

_ORIENTED = "orienting.oriented"
_ROUNDING = 1e-12


@runtime_checkable
class HasComponents(Protocol):
    """What is needed of a `Model`, which imports this module."""

    @property
    def components(self) -> Floats: ...
    @property
    def variances(self) -> Floats: ...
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
        trends = np.zeros(len(model.components))
        trends[own] = cosines
        return rising(model.components, trends), _other_notes(model)
    position = _position(model, reference)
    name = model.column_names[position]
    if not model.components[model.variances > 0, position].any():
        raise EigenaxisError("orienting.constant_column", column=name)
    note = Note(_ORIENTED, {"column": name})
    return rising(model.components, model.components[:, position]), (*_other_notes(model), note)


def orient_by_correlations(
    model: HasComponents, column: str, correlations: Floats
) -> tuple[Floats, tuple[Note, ...]]:
    """As `orient`, for a column that was not analysed, given its correlations with the scores."""
    if not (np.abs(correlations) > 0).any():
        raise EigenaxisError("orienting.constant_column", column=column)
    note = Note(_ORIENTED, {"column": column, "trends": np.abs(correlations).tolist()})
    return rising(model.components, correlations), (*_other_notes(model), note)


def rising(vectors: Floats, trends: Floats) -> Floats:
    """The vectors, each turned round if its trend is negative by more than rounding."""
    is_falling = trends < -_ROUNDING * np.abs(trends).max()
    return np.asarray(np.where(is_falling[:, None], -vectors, vectors) + 0.0)


def trends_of(model: HasComponents) -> Floats:
    """(k,): a multiple of the scores' correlations with the column that oriented them, or zeros."""
    count = len(model.variances)
    facts = next((note.parameters for note in model.notes if note.code == _ORIENTED), {})
    if facts.get("column") not in model.column_names:
        return np.pad(np.array(facts.get("trends", []), float), (0, count))[:count]
    return model.components[:, model.column_names.index(facts["column"])] * np.sqrt(model.variances)


def _other_notes(model: HasComponents) -> tuple[Note, ...]:
    return tuple(note for note in model.notes if note.code != _ORIENTED)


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
    if (width := model.components.shape[1]) != (other_width := other.components.shape[1]):
        raise EigenaxisError("orienting.other_width", first=other_width, second=width)
    return model.components


def _position(model: HasComponents, column: object) -> int:
    names = model.column_names
    if isinstance(column, str):
        return find_columns([column], names)[0]
    if isinstance(column, int | np.integer) and -len(names) <= column < len(names):
        return int(column)
    given = repr(column) if np.isscalar(column) else type(column).__name__
    raise EigenaxisError("orienting.bad_reference", value=given, count=len(names))
