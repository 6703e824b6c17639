"""Reading a saved model or moments back, and checking that its parts agree."""

import json
import os
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.archive import Archive, DamagedError, read_archive
from eigenaxis.files.grid import Grid
from eigenaxis.model import Model
from eigenaxis.preprocessing import Preprocessing, scale_from
from eigenaxis.provenance import CountChoice, Provenance
from eigenaxis.saving import read_record
from eigenaxis.sources.dataset import Schema, positions_in_names
from eigenaxis.stats.moments import Moments
from eigenaxis.stats.scatter import UNKNOWN_COUNT, Scatter, range_error
from eigenaxis.storage import Centre
from eigenaxis.wording import LANGUAGES, Note

# Looser than any fit leaves them: these checks are for damage, not for accuracy.
_SLACK = 1e-3
_VERSION_1_RULES = {
    "choosing.above_chance": "parallel",
    "choosing.only_noise": "parallel",
    "choosing.at_least": "parallel",
    "choosing.equal_noise": "gavish_donoho",
    "choosing.overshadowed": "noise_floor",
    "choosing.exact_rank": "minka",
}
_UNWORDED = "unworded"


class _UnwordedNote(Note):
    """Carries, as its parameters, a saved note that this release has no sentence for."""

    def text(self, lang: str | None = None) -> str:
        details = json.dumps(self.parameters["parameters"], ensure_ascii=False)
        return f"{self.parameters['code']} {details}"

    with_flags = text


def load(path: str | os.PathLike[str]) -> Any:
    """Read back what a model, a rotation or moments saved. No code from the file is run.

    Args:
        path: The saved file, from this release or any earlier one.

    Returns:
        The `Model`, `Rotation` or `Moments`, bit for bit.

    Raises:
        EigenaxisError: If the file is unreadable, damaged, of another kind, or of a newer format.

    >>> import eigenaxis as ea, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]]).save(f"{folder}/points.eax")
    ...     ea.load(f"{folder}/points.eax").n_components
    2
    """
    if not isinstance(path, str | os.PathLike):
        raise EigenaxisError("archive.not_a_path", kind=type(path).__name__)
    with read_archive(path) as archive:
        kind = archive.fact("kind", str)
        _require(kind in ("model", "moments", "rotation"), "archive.unknown_kind", kind=kind)
        if kind == "rotation":
            from eigenaxis.analysis.interpreting.rotation import read_rotation

            return read_rotation(archive, _model(archive))
        return _model(archive) if kind == "model" else _moments(archive)


def _model(archive: Archive) -> Model:
    centre = _centre(archive)
    size, notes = len(centre.origin), _notes(archive)
    variances = archive.array("variances", None)
    _require(0 < len(variances) <= size, "archive.bad_count")
    fields: dict[str, Any] = {
        "components": archive.array("components", len(variances), size),
        "variances": variances,
        "total_variance": float(archive.fact("total_variance", float, int)),
        "n_rows": _n_rows(archive),
        "schema": _schema(archive, size),
        "notes": notes,
        "discarded": None,
        "calibration": _calibration(archive),
    }
    if archive.fact("version", int) == 1:
        fields |= _fields_from_version_1(archive, notes, len(variances))
    model = read_record(Model, archive, fields | {"preprocessing": _preprocessing(archive, centre)})
    _check_model(model)
    return model


def _fields_from_version_1(archive: Archive, notes: tuple[Note, ...], count: int) -> dict[str, Any]:
    """The migration. Version 1 has the other fields as they are now, and these in its notes."""
    facts = defaultdict(dict, {note.code: note.parameters for note in notes})
    provenance = Provenance(
        transposed="files.transposed" in facts,
        has_header="files.no_header" not in facts,
        file_columns=tuple(facts["fit.file_columns"].get("columns", ())),
        missing_markers=tuple(facts["fit.file_markers"].get("markers", ())),
        weights_column=facts["fit.weighted"].get("column"),
        excluded_columns=tuple(facts["fit.excluded"].get("columns", ())),
    )
    choices = [
        CountChoice(rule, {"parallel": facts[code].get("parallel")})
        for code, rule in _VERSION_1_RULES.items()
        if code in facts
    ]
    has_all = archive.has("spectrum") and len(archive.array("spectrum", None)) == count
    return {
        "provenance": provenance,
        "rows_dropped": int(facts["fit.rows_dropped"].get("count", 0)),
        "outliers_left_out": facts["outliers.left_out"].get("count", 0),
        "count_choice": choices[0] if choices else None,
        "has_default_count": has_all and not choices,
    }


@np.errstate(all="ignore")
def _preprocessing(archive: Archive, centre: Centre) -> Preprocessing:
    size = len(centre.origin)
    fitted = read_record(Preprocessing, archive, {"centre": centre, "scale": None}, size)
    std = fitted.std
    scale = scale_from(
        std, fitted.standardized, fitted.pareto, fitted.divisors, fitted.column_weights
    )
    scale.setflags(write=False)
    _require(min(std.min(), fitted.resolution.min()) >= 0, "archive.negative_spread")
    _require(
        all(0 <= at < size and not std[at] for at in fitted.empty_columns), "archive.not_empty"
    )
    given = [array for array in (fitted.divisors, fitted.column_weights) if array is not None]
    is_in_range = (
        0 < scale.min() <= scale.max() < np.inf
        and all(array.min() >= 0 for array in given)
        and (fitted.row_total is None or fitted.row_total > 0)
        and all(0 <= at < size for at in fitted.top_columns or ())
    )
    scalings = fitted.standardized + fitted.pareto + (fitted.divisors is not None)
    _require(is_in_range and max(scalings, fitted.log + fitted.log1p) <= 1, "archive.bad_steps")
    _require(not std[~fitted.is_analysed].any(), "archive.bad_steps")
    return replace(fitted, scale=scale)


@np.errstate(all="ignore")
def _check_model(model: Model) -> None:
    components, variances, total = model.components, model.variances, model.total_variance
    _require(0 <= model.ddof < (model.n_rows or 1), "archive.bad_ddof")
    _require(model.n_rows != 0, "archive.no_rows")
    _require(0 <= model.filled_share < 1, "archive.bad_filled_share")
    _require(0 <= model.info.error_bound < 1e100, "archive.bad_error_bound")
    is_counted = min(model.rows_dropped, model.outliers_left_out) >= 0 < model.weight_factor
    _require(is_counted, "archive.bad_row_count")
    spectrum = model.estimated_spectrum
    for values in (variances, variances if spectrum is None else spectrum):
        is_ordered = len(values) and values[-1] >= 0 and (np.diff(values) <= 0).all()
        _require(is_ordered and values[0] > 0, "archive.unordered")
        _require(values.sum() <= total * (1 + _SLACK), "archive.above_total")
    if spectrum is not None:
        leading = np.append(spectrum, np.zeros(len(variances)))[: len(variances)]
        _require(np.abs(leading - variances).max() <= _SLACK * total, "archive.other_spectrum")
    of_columns = np.square(model.std / model.scale).sum()
    _require(abs(of_columns / total - 1) <= _SLACK, "archive.other_total")
    # One product with a fixed vector tests orthonormality without a k × k matrix.
    probe = np.cos(np.arange(len(components)))
    _require(
        np.abs(components @ (probe @ components) - probe).max() <= _SLACK, "archive.not_orthonormal"
    )


def _n_rows(archive: Archive) -> float | None:
    """A whole number is an integer, as a fit leaves it, so that its square cannot overflow."""
    count: float | None = archive.fact("n_rows", float, int, None)
    return int(count) if isinstance(count, float) and count.is_integer() else count


def _calibration(archive: Archive) -> dict[str, Any] | None:
    given: dict[str, Any] | None = archive.fact("calibration", dict, None)
    if given is None:
        return None
    _require(set(given) == {"t2", "spe", "fitted_spe"}, "archive.incomplete_calibration")
    has_no_spe = given["spe"] is None and given["fitted_spe"] is None
    for shape in [given["t2"]] if has_no_spe else given.values():
        is_numbers = type(shape) is list and [type(value) for value in shape] == [float] * 3
        in_range = is_numbers and min(shape[:2]) > 0 and 0 <= shape[2] <= 1 and sum(shape) < 1e100
        _require(in_range, "archive.bad_calibration")
    return given


@np.errstate(all="ignore")
def _moments(archive: Archive) -> Moments:
    centre = _centre(archive)
    size = len(centre.origin)
    count = archive.fact("count", int, None)
    scatter = Scatter(
        UNKNOWN_COUNT if count is None else count,
        float(archive.fact("weight", float, int)),
        centre,
        archive.array("sums", size, size),
        archive.array("precision", size),
        archive.array("rounding", size),
        archive.fact("dropped", int),
    )
    if archive.fact("version", int) > 1:  # Version 1's weights were all counts.
        mean_weight = float(archive.fact("mean_weight", float, int))
        is_reliability = archive.fact("is_reliability", bool)
        scatter = replace(scatter, mean_weight=mean_weight, is_reliability=is_reliability)
    ddof, sums = archive.fact("ddof", int), scatter.sums
    is_counted = 0 < scatter.count <= UNKNOWN_COUNT and min(scatter.weight, scatter.mean_weight) > 0
    _require(is_counted and min(ddof, scatter.dropped) >= 0, "archive.bad_row_count")
    _require(min(np.min(scatter.precision), scatter.rounding.min()) >= 0, "archive.negative_spread")
    sizes = np.sqrt(np.abs(sums.diagonal()) + scatter.rounding)
    bounds = np.outer(sizes, sizes)
    _require((np.abs(sums - sums.T) <= _SLACK * bounds).all(), "archive.asymmetric")
    is_bounded = (np.abs(sums) <= (1 + _SLACK) * bounds).all()
    is_positive = (sums.diagonal() >= -100 * scatter.rounding).all()
    _require(is_bounded and is_positive, "archive.impossible_covariance")
    _require(range_error(scatter) is None, "archive.covariance_out_of_range")
    return Moments(scatter, ddof, _schema(archive, size), _notes(archive))


def _centre(archive: Archive) -> Centre:
    origin = archive.array("origin", None)
    _require(len(origin), "archive.no_columns")
    return Centre(origin, archive.array("offset", len(origin)))


def _schema(archive: Archive, size: int) -> Schema:
    names = archive.fact("columns", list, None)
    grid = Grid.from_facts(archive.facts.get("grid"), size)
    if names is None:
        return Schema(size, grid=grid)
    is_text = all(isinstance(name, str) for name in names)
    _require(is_text and len(set(names)) == len(names) == size, "archive.bad_names")
    is_picked = archive.facts.get("columns_are_positions") is not False
    return Schema(size, tuple(names), positions_in_names(names) if is_picked else None, grid)


def _notes(archive: Archive) -> tuple[Note, ...]:
    return tuple(map(_note, archive.fact("notes", list)))


def _note(saved: Any) -> Note:
    """Load a note. An unknown code is kept as raw text, and does not fail the load."""
    code, parameters = map((saved if type(saved) is dict else {}).get, ("code", "parameters"))
    if not (isinstance(code, str) and isinstance(parameters, dict)):
        raise DamagedError("archive.bad_note")
    if code == _UNWORDED:
        return _note(parameters)
    note = Note(code, parameters)
    return note if _is_understood(note) else _UnwordedNote(_UNWORDED, vars(note))


def _is_understood(note: Note) -> bool:
    """Whether it can be worded, and the parameters that are computed with can be."""
    numbers = [note.parameters.get(name, 0) for name in ("count", "first_axis", "last_axis")]
    lists = [note.parameters.get(name, []) for name in ("columns", "markers")]
    is_typed = all(type(number) in (int, float) for number in numbers) and all(
        type(texts) is list and all(type(text) is str for text in texts) for texts in lists
    )
    # The code names a file of phrases.
    if not is_typed or not note.code.replace(".", "_").isidentifier():
        return False
    try:
        return all(note.text(lang) for lang in LANGUAGES)
    except (TypeError, ValueError, LookupError, OSError):
        return False


def _require(condition: object, code: str, **facts: object) -> None:
    if not condition:
        raise DamagedError(code, **facts)
