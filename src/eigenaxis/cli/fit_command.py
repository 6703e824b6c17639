"""`fit`, and the fitting that `outliers` and `report` share with it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import eigenaxis as ea
from eigenaxis.analysis.imputation.contents import count_contents
from eigenaxis.analysis.interpreting.rotation import Method, Rotation, rotate
from eigenaxis.analysis.uncertainty import close_axes_notes
from eigenaxis.analysis.units import reason_to_standardize
from eigenaxis.cli.matching import provenance_of
from eigenaxis.cli.missing_cells import loses_most, require_most_complete, with_dropped_rows_named
from eigenaxis.cli.orienting import rising_with
from eigenaxis.cli.outputs import Outputs
from eigenaxis.cli.table_columns import named_columns, rows_to_score, take_reading_options
from eigenaxis.errors import EigenaxisError
from eigenaxis.files import read
from eigenaxis.files.table import Table
from eigenaxis.fitting import fit_dataset
from eigenaxis.model import Model
from eigenaxis.names import names_at
from eigenaxis.options import FitOptions, require_count_within
from eigenaxis.preprocessing import steps_for_fitting
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.opening import open_dataset
from eigenaxis.sources.progress import Progress
from eigenaxis.sources.tables import TableSource
from eigenaxis.views.terminal.rotation_summary import rotation_facts, show_rotation
from eigenaxis.views.terminal.summary import (
    MAX_DESCRIBED_COMPONENTS,
    file_names,
    remarks,
    show_model,
)
from eigenaxis.wording import Note

_SCALING_FLAGS = {"standardize", "scale", "column_weights"}
# Calibrating takes ten more fits.
_CHEAP_CELLS, _CHEAP_PRODUCTS = 1 << 20, 1 << 28


@dataclass(frozen=True)
class FitRequest:
    """The flags of a fit: the library's options, the columns, and what is left to the command."""

    options: FitOptions
    columns: Sequence[str]
    exclude: Sequence[str]
    weights: str | None
    calibrate: bool
    guards_missing: bool
    """Without --missing, rows are dropped only if most are complete."""
    decides_scaling: bool
    rotate: Method | None
    orient: str | None

    @classmethod
    def of(cls, flags: dict[str, Any], gives_findings: bool = False) -> "FitRequest":
        """A command that gives findings decides whether to standardise, unless it was told."""
        names = [field.name for field in fields(FitOptions)]
        chosen = {name: flags[name] for name in names if flags.get(name) is not None}
        guards_missing = "missing" not in chosen
        chosen.setdefault("missing", "drop")
        return cls(
            FitOptions(**chosen),
            flags["columns"],
            flags["exclude"],
            flags["weights"],
            flags["calibrate"],
            guards_missing,
            decides_scaling=gives_findings and not chosen.keys() & _SCALING_FLAGS,
            rotate=flags.get("rotate"),
            orient=flags["orient"],
        )

    def with_auto_count(self) -> "FitRequest":
        """With `-k auto`, unless -k was given."""
        count = self.options.n_components or "auto"
        return replace(self, options=replace(self.options, n_components=count))


@dataclass(frozen=True)
class Fitted:
    """A model, with the table, the open dataset and the options that it came from."""

    model: Model
    table: Table
    dataset: Dataset
    options: FitOptions
    rotate: Method | None

    @cached_property
    def result(self) -> Model | Rotation:
        """The model, or its rotation if one was asked for."""
        return self.model if self.rotate is None else rotate(self.model, self.rotate)

    @property
    def weights(self) -> str | None:
        """The column of weights, if any."""
        return self.model.provenance.weights_column

    def rows(self, carry: bool) -> TableSource:
        """The fitted rows, to be scored."""
        return rows_to_score(self.table, self.model.column_names, carry)

    def calibrated(self) -> "Fitted":
        """With outlier limits from held-out rows."""
        return replace(self, model=ea.calibrate(self.model, self.table, weights=self.weights))

    def save(self, path: Path) -> None:
        """The model, with what is needed to read later files as this one was read."""
        model, result = self._for_new_rows(), self.result
        (result.of_model(model) if isinstance(result, Rotation) else model).save(path)

    def _for_new_rows(self) -> Model:
        """Calibrated, where that is cheap or its own rows show the need, and they allow it."""
        # This loads SciPy, which a plain fit does without.
        from eigenaxis.analysis.outliers.calibration import calibrate_if_needed

        model, n_rows = self.model, self.table.estimated_rows
        cells = n_rows * model.n_columns
        is_cheap = cells <= _CHEAP_CELLS and cells * min(n_rows, model.n_columns) <= _CHEAP_PRODUCTS
        if model.calibration is None:
            with suppress(EigenaxisError):  # Too few rows to hold some out.
                if is_cheap:
                    return self.calibrated().model
                return calibrate_if_needed(model, self.table, self.weights)
        return model

    def write_scores(self, outputs: Outputs) -> None:
        """If they were asked for."""
        if outputs.table is not None:
            outputs.write_table(self.result.transform_batches(self.rows(outputs.holds_labels)))


def run_fit(
    files: Sequence[str],
    scores: str | None,
    save: str | None,
    as_json: bool,
    lang: str | None,
    **given: Any,
) -> None:
    """`eigenaxis fit`."""
    outputs = Outputs(files, lang, ("--scores", scores), {"--save": save}, as_json)
    if given["rotate"] and given["n_components"] is None:
        raise EigenaxisError("survey.choose_count")
    table = read(files, **take_reading_options(given))
    if save or (scores and not table.labels):
        table.expect_passes()
    fitted = fit_table(table, FitRequest.of(given))
    with outputs.saving(fitted.save, save):
        fitted.write_scores(outputs)
    model = with_dropped_rows_named(fitted.model, table, given["exclude"])
    leading = model.truncate(min(model.n_components, MAX_DESCRIBED_COMPONENTS))
    rotation = fitted.result if isinstance(fitted.result, Rotation) else None
    # A rotation mixes the kept components anyway.
    notes = [*model.notes, *(() if rotation else close_axes_notes(leading))]
    if as_json:
        rotated = {"rotation": rotation_facts(rotation)} if rotation else {}
        outputs.print_json(_facts(model) | rotated, notes)
    else:
        show_model(outputs.summary, model, file_names(fitted.table))
        if rotation:
            show_rotation(outputs.summary, rotation)
    outputs.finish(notes if as_json else remarks(notes))


def fit_table(table: Table, request: FitRequest) -> Fitted:
    """Fit the model. Its notes also tell what the flags left out."""
    options, notes = request.options, []
    weights = None if request.weights is None else named_columns(table, [request.weights])[0]
    orient = None if request.orient is None else named_columns(table, [request.orient])[0]
    columns = _analysed_columns(table, request, weights)
    require_count_within(options.count, None, len(columns))
    looks_first = options.missing in ("impute", "mean") or options.top_columns
    repeats = looks_first or options.robust or isinstance(options.n_components, str)
    if repeats or request.decides_scaling or request.calibrate:
        table.expect_passes()
    with Progress():
        dataset = open_dataset(table, columns, weights).for_fitting()
        if request.decides_scaling:
            steps = steps_for_fitting(replace(options, missing="error"))
            reason = reason_to_standardize(dataset.with_steps(*steps))
            if reason is not None:
                options, notes = replace(options, standardize=True), [reason]
        with _guarding_missing(table, columns) if request.guards_missing else nullcontext():
            model = fit_dataset(dataset, options)
    if request.guards_missing and loses_most(model.rows_dropped, table.estimated_rows):
        _require_most_complete(table, columns)
    model = _with_provenance(replace(model, notes=(*notes, *model.notes)), table, columns, weights)
    model = model if orient is None else rising_with(model, table, orient)
    fitted = Fitted(model, table, dataset, options, request.rotate)
    return fitted.calibrated() if request.calibrate else fitted


def _analysed_columns(table: Table, request: FitRequest, weights: str | None) -> list[str]:
    if not (request.columns or table.columns):
        raise EigenaxisError("read.no_numeric_columns", names=list(table.names))
    chosen = named_columns(table, request.columns)
    chosen = chosen or [name for name in table.columns if name != weights]
    excluded = set(named_columns(table, request.exclude))
    if not (columns := [name for name in chosen if name not in excluded]):
        raise EigenaxisError("command.no_column_left")
    return columns


def _with_provenance(model: Model, table: Table, columns: list[str], weights: str | None) -> Model:
    provenance, notes = provenance_of(table, columns, weights), list(model.notes)
    if excluded := list(provenance.excluded_columns):
        notes.append(Note("fit.excluded", {"columns": excluded, "count": len(excluded)}))
    if weights is not None and model.weight_type == "reliability":
        notes.append(Note("preprocessing.reliability", {"column": weights, "size": model.n_rows}))
    elif weights is not None:
        notes.append(Note("fit.weighted", {"column": weights}))
    return replace(model, notes=tuple(notes), provenance=provenance)


@contextmanager
def _guarding_missing(table: Table, columns: list[str]) -> Iterator[None]:
    """If the fit fails after reading every row, missing cells may be the real cause."""
    try:
        yield
    except EigenaxisError:
        if table.n_rows:
            _require_most_complete(table, columns)
        raise


def _require_most_complete(table: Table, columns: list[str]) -> None:
    contents = count_contents(table, columns)
    if (empty := set(contents.empty)) and len(empty) < len(columns):
        contents = count_contents(table, [name for name in columns if name not in empty])
    elif empty:
        raise EigenaxisError("command.no_values", columns=columns)
    require_most_complete(table, contents, can_exclude=True)


def _facts(model: Model) -> dict[str, Any]:
    fitted, top, mean = model.preprocessing, model.preprocessing.top_columns, model.mean.copy()
    mean[list(model.empty_columns)] = float("nan")
    return {
        "n_rows": model.n_rows,
        "columns": model.column_names,
        "n_components": model.n_components,
        "ddof": model.ddof,
        "standardized": model.standardized,
        "log1p": model.log1p,
        "log": fitted.log,
        "row_total": fitted.row_total,
        "top_columns": None if top is None else names_at(top, model.column_names),
        "centered": fitted.centred,
        "weight_type": model.weight_type,
        "mean": mean,
        "scale": model.scale,
        "variances": model.variances,
        "variance_ratio": model.variance_ratio,
        "total_variance": model.total_variance,
        "components": model.components,
        "info": model.info._asdict(),
    }
