"""`fit`, and the fitting that `outliers` and `report` share with it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import eigenaxis as ea
from eigenaxis.analysis.imputation.contents import count_contents
from eigenaxis.analysis.outliers.calibration import calibrate_if_needed
from eigenaxis.analysis.uncertainty import close_axes_notes
from eigenaxis.analysis.units import reason_to_standardize
from eigenaxis.cli.missing_cells import loses_most, require_most_complete
from eigenaxis.cli.outputs import Outputs
from eigenaxis.cli.table_columns import named_columns, rows_to_score, take_reading_options
from eigenaxis.errors import EigenaxisError, listing
from eigenaxis.files import read
from eigenaxis.files.table import Table
from eigenaxis.model import Model
from eigenaxis.options import Missing, require_count_within
from eigenaxis.preprocessing import Log1p
from eigenaxis.sources.opening import open_dataset
from eigenaxis.sources.tables import TableSource
from eigenaxis.views.terminal.summary import (
    MAX_DESCRIBED_COMPONENTS,
    file_names,
    remarks,
    show_model,
)
from eigenaxis.wording import Note

# Calibrating takes ten more fits.
_CHEAP_CELLS, _CHEAP_PRODUCTS = 1 << 20, 1 << 28


@dataclass(frozen=True)
class FitOptions:
    """The options that decide a model."""

    n_components: Any
    standardize: bool | None
    ddof: int | None
    columns: Sequence[str]
    exclude: Sequence[str]
    weights: str | None
    missing: Missing | None
    log1p: bool
    robust: bool
    calibrate: bool
    reason_to_standardize: Note | None = None


@dataclass(frozen=True)
class Fitted:
    """A model, and the table that it came from."""

    model: Model
    table: Table
    weights: str | None
    markers: Sequence[str]

    def rows(self, carry: bool) -> TableSource:
        """The fitted rows, to be scored."""
        return rows_to_score(self.table, self.model.column_names, carry)

    def calibrated(self) -> "Fitted":
        """With outlier limits from held-out rows."""
        return replace(self, model=ea.calibrate(self.model, self.table, weights=self.weights))

    def save(self, path: Path) -> None:
        """The model, with what is needed to read later files as this one was read."""
        notes = [Note("fit.file_columns", {"columns": list(self.table.names)})]
        notes += [Note("fit.file_markers", {"markers": list(self.markers)})] * bool(self.markers)
        model = self._for_new_rows()
        replace(model, notes=(*model.notes, *notes)).save(path)

    def _for_new_rows(self) -> Model:
        """Calibrated, where that is cheap or its own rows show the need, and they allow it."""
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
            outputs.write_table(self.model.transform_batches(self.rows(outputs.holds_labels)))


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
    reading = take_reading_options(given)
    fitted = fit_table(read(files, **reading), FitOptions(**given), reading)
    with outputs.saving(fitted.save, save):
        fitted.write_scores(outputs)
    model = fitted.model
    leading = model.truncate(min(model.n_components, MAX_DESCRIBED_COMPONENTS))
    notes = [*model.notes, *close_axes_notes(leading)]
    if as_json:
        outputs.print_json(_facts(model), notes)
    else:
        show_model(outputs.summary, model, file_names(fitted.table))
    outputs.finish(notes if as_json else remarks(notes))


def with_scaling_decided(table: Table, options: FitOptions) -> FitOptions:
    """For the commands that give findings, where the user has not said whether to standardise."""
    if options.standardize is not None:
        return options
    weights = None if options.weights is None else named_columns(table, [options.weights])[0]
    dataset = open_dataset(table, _analysed_columns(table, options, weights), weights)
    reason = reason_to_standardize(dataset.with_steps(Log1p()) if options.log1p else dataset)
    return replace(options, standardize=reason is not None, reason_to_standardize=reason)


def fit_table(table: Table, options: FitOptions, reading: dict[str, Any]) -> Fitted:
    """The model, whose notes also tell what the options left out."""
    weights = None if options.weights is None else named_columns(table, [options.weights])[0]
    columns = _analysed_columns(table, options, weights)
    if isinstance(options.n_components, int):
        require_count_within(options.n_components, None, len(columns))
    model = _fit(table, columns, weights, options)
    used = {*columns, weights}
    reason = options.reason_to_standardize
    notes = [*([] if reason is None else [reason]), *model.notes]
    if excluded := [name for name in table.columns if name not in used]:
        notes.append(Note("fit.excluded", {"columns": excluded, "count": len(excluded)}))
    if weights is not None:
        notes.append(Note("fit.weighted", {"column": weights}))
    model = replace(model, notes=tuple(notes))
    fitted = Fitted(model, table, weights, reading.get("missing_markers", ()))
    return fitted.calibrated() if options.calibrate else fitted


def _analysed_columns(table: Table, options: FitOptions, weights: str | None) -> list[str]:
    if not (options.columns or table.columns):
        raise EigenaxisError(
            f"There are no numeric columns among {listing(table.names)}. Run 'eigenaxis inspect' "
            "on the file to see how it is read, and the options that change that."
        )
    chosen = named_columns(table, options.columns)
    chosen = chosen or [name for name in table.columns if name != weights]
    excluded = set(named_columns(table, options.exclude))
    if not (columns := [name for name in chosen if name not in excluded]):
        raise EigenaxisError("No column is left to analyse. Exclude fewer, or add to --columns.")
    return columns


def _fit(table: Table, columns: list[str], weights: str | None, options: FitOptions) -> Model:
    """Missing cells are counted by column only when they turn out to matter."""
    try:
        model = ea.fit(
            table,
            options.n_components,
            bool(options.standardize),
            options.ddof,
            weights,
            columns,
            options.missing or "drop",
            log1p=options.log1p,
            robust=options.robust,
        )
    except EigenaxisError:
        # The count of rows is known once they have all been read.
        if options.missing is None and table.n_rows:
            _require_most_complete(table, columns)
        raise
    if options.missing is None and loses_most(model.rows_dropped, table.estimated_rows):
        _require_most_complete(table, columns)
    return model


def _require_most_complete(table: Table, columns: list[str]) -> None:
    contents = count_contents(table, columns)
    if (empty := set(contents.empty)) and len(empty) < len(columns):
        contents = count_contents(table, [name for name in columns if name not in empty])
    elif empty:
        raise EigenaxisError(f"There are no values in {listing(columns)}, so nothing to analyse.")
    require_most_complete(table, contents, can_exclude=True)


def _facts(model: Model) -> dict[str, Any]:
    mean = model.mean.copy()
    mean[list(model.empty_columns)] = float("nan")
    return {
        "n_rows": model.n_rows,
        "columns": model.column_names,
        "n_components": model.n_components,
        "ddof": model.ddof,
        "standardized": model.standardized,
        "log1p": model.log1p,
        "mean": mean,
        "scale": model.scale,
        "variances": model.variances,
        "variance_ratio": model.variance_ratio,
        "total_variance": model.total_variance,
        "components": model.components,
        "info": model.info._asdict(),
    }
