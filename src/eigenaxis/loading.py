"""Reading a saved model or moments back, and checking that its parts agree."""

import json
import os
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.archive import Archive, DamagedError, read_archive
from eigenaxis.model import Info, Model, Provenance
from eigenaxis.options import MISSING_WAYS
from eigenaxis.preprocessing import Preprocessing
from eigenaxis.sources.dataset import Schema, positions_in_names
from eigenaxis.stats.moments import Moments
from eigenaxis.stats.scatter import UNKNOWN_COUNT, Scatter, range_error
from eigenaxis.storage import Centre
from eigenaxis.wording import LANGUAGES, Note

# Looser than any fit leaves them: these checks are for damage, not for accuracy.
_SLACK = 1e-3
# As the format has them. `Info` may gain fields that files already saved do not.
_INFO = {"solver": str, "reason": str, "passes": int, "error_bound": float, "arithmetic": str}
_UNWORDED = "unworded"


class _UnwordedNote(Note):
    """Carries, as its parameters, a saved note that this release has no sentence for."""

    def text(self, lang: str = "en") -> str:
        details = json.dumps(self.parameters["parameters"], ensure_ascii=False)
        return f"{self.parameters['code']} {details}"

    with_flags = text


def load(path: str | os.PathLike[str]) -> Any:
    """Read back what `Model.save` or `Moments.save` wrote. No code from the file is run.

    Args:
        path: The saved file, from this release or any earlier one.

    Returns:
        The `Model` or `Moments`, bit for bit.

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
        _require(kind in ("model", "moments"), "archive.unknown_kind", kind=kind)
        return _model(archive) if kind == "model" else _moments(archive)


def _model(archive: Archive) -> Model:
    centre = _centre(archive)
    size = len(centre.origin)
    variances = archive.array("variances", None)
    _require(0 < len(variances) <= size, "archive.bad_count")
    std, notes = archive.array("std", size), _notes(archive)
    flags = archive.fact("standardized", bool), archive.fact("log1p", bool)
    preprocessing = Preprocessing.of(centre, std, archive.array("resolution", size), *flags)
    empty_columns = tuple(archive.fact("empty_columns", list))
    model = Model(
        components=archive.array("components", len(variances), size),
        variances=variances,
        total_variance=float(archive.fact("total_variance", float, int)),
        spectrum=archive.array("spectrum", None) if archive.has("spectrum") else None,
        spectrum_estimate=(
            archive.array("spectrum_estimate", None) if archive.has("spectrum_estimate") else None
        ),
        preprocessing=replace(preprocessing, empty_columns=empty_columns),
        n_rows=_n_rows(archive),
        ddof=archive.fact("ddof", int),
        schema=_schema(archive, size),
        info=_info(archive),
        notes=notes,
        missing=archive.fact("missing", str),
        rows_dropped=int(_count_in(notes, "fit.rows_dropped")),
        outliers_left_out=_count_in(notes, "outliers.left_out"),
        robust=archive.fact("robust", bool),
        filled_share=archive.fact("filled_share", float, int),
        calibration=_calibration(archive),
        provenance=_provenance(notes),
    )
    _check_model(model)
    return model


@np.errstate(all="ignore")
def _check_model(model: Model) -> None:
    components, variances, total = model.components, model.variances, model.total_variance
    _require(model.missing in MISSING_WAYS, "archive.bad_missing")
    _require(0 <= model.ddof < (model.n_rows or 1), "archive.bad_ddof")
    _require(model.n_rows != 0, "archive.no_rows")
    _require(
        min(model.std.min(), model.preprocessing.resolution.min()) >= 0, "archive.negative_spread"
    )
    _require(0 <= model.filled_share < 1, "archive.bad_filled_share")
    for at in model.empty_columns:
        is_column = type(at) is int and 0 <= at < model.n_columns
        _require(is_column and not model.std[at], "archive.not_empty")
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
    ddof, sums = archive.fact("ddof", int), scatter.sums
    is_counted = 0 < scatter.count <= UNKNOWN_COUNT and scatter.weight > 0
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
    if names is None:
        return Schema(size)
    is_text = all(isinstance(name, str) for name in names)
    _require(is_text and len(set(names)) == len(names) == size, "archive.bad_names")
    is_picked = archive.facts.get("columns_are_positions") is not False
    return Schema(size, tuple(names), positions_in_names(names) if is_picked else None)


def _count_in(notes: tuple[Note, ...], code: str) -> float:
    """Format version 1 keeps the numbers of rows that were left out only in its notes."""
    return sum(note.parameters["count"] for note in notes if note.code == code)


def _provenance(notes: tuple[Note, ...]) -> Provenance:
    """Format version 1 keeps these facts, too, only in its notes."""
    facts = defaultdict(dict, {note.code: note.parameters for note in notes})
    return Provenance(
        transposed="files.transposed" in facts,
        has_header="files.no_header" not in facts,
        file_columns=tuple(facts["fit.file_columns"].get("columns", ())),
        missing_markers=tuple(facts["fit.file_markers"].get("markers", ())),
        weights_column=facts["fit.weighted"].get("column"),
        excluded_columns=tuple(facts["fit.excluded"].get("columns", ())),
    )


def _info(archive: Archive) -> Info:
    given = archive.fact("info", dict)
    is_whole = all(type(given.get(name)) is kind for name, kind in _INFO.items())
    _require(is_whole, "archive.incomplete_info")
    _require(0 <= given["error_bound"] < 1e100, "archive.bad_error_bound")
    return Info(**{name: given[name] for name in _INFO})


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
