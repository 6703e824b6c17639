"""What `fit` does to the rows before decomposing them, and how the model then says so."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from eigenaxis.analysis.imputation.completion import completed, on_host
from eigenaxis.analysis.imputation.imputer import empty_column_notes, fit_imputer, steps_of
from eigenaxis.analysis.imputation.missing_summary import summarize_missing
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.names import names_at
from eigenaxis.options import FitOptions
from eigenaxis.preprocessing import MeanFiller, scale_weights, zero_columns
from eigenaxis.sources.blocks import Block, Step, drop_incomplete_rows
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.sample import kept_if_small, require_rereadable
from eigenaxis.stats.known_cells import measure_known
from eigenaxis.stats.moments import Moments
from eigenaxis.wording import Note


@dataclass(frozen=True)
class Cleaned:
    """Complete rows, without the outliers if the fit is robust."""

    dataset: Dataset
    empty_columns: tuple[int, ...] = ()
    filled_share: float = 0.0
    notes: tuple[Note, ...] = ()
    passes: int = 0
    screened: float | None = None
    """The weight of all the rows, if outliers are left out."""
    weight_factor: float | None = None
    """What reliability weights have been multiplied by, to make counts of them."""
    moments: Moments | None = None
    """Of the complete rows, if those could be read only once, and have been."""

    @property
    def rows(self) -> Dataset | Moments:
        """What there is to decompose."""
        return self.moments or self.dataset

    def options(self, given: FitOptions) -> FitOptions:
        """What to decompose it with."""
        return given if self.weight_factor is None else replace(given, weight_type="frequency")

    def described(self, model: Model) -> Model:
        """The model of these rows, with a record of how they came about."""
        empty = set(names_at(self.empty_columns, model.columns))
        notes = [*self.notes, *(kept for note in model.notes for kept in _without(empty, note))]
        left_out = 0 if self.screened is None else _difference(self.screened, model.n_rows or 0)
        if self.screened is not None and left_out:
            notes = [said for note in notes for said in _of_kept_rows(note)]
            notes.append(
                Note("outliers.left_out", {"count": left_out, "share": left_out / self.screened})
            )
        elif self.screened is not None:
            notes.append(Note("outliers.none_left_out"))
        if self.weight_factor is not None:
            model = replace(model, weight_type="reliability", weight_factor=self.weight_factor)
        return replace(
            model,
            preprocessing=replace(model.preprocessing, empty_columns=self.empty_columns),
            notes=tuple(notes),
            info=model.info._replace(passes=model.info.passes + self.passes),
            robust=self.screened is not None,
            outliers_left_out=left_out,
            filled_share=self.filled_share,
        )


def clean(dataset: Dataset, options: FitOptions) -> Cleaned:
    """For a dataset that has the `steps_for_fitting` of these options."""
    is_imputing = options.missing == "impute"
    if is_imputing or options.robust:
        require_rereadable(dataset, 'missing="impute"' if is_imputing else "robust=True")
    if not dataset.rereadable:
        cleaned = Cleaned(dataset)
        return _filled_with_means(cleaned, options) if options.missing == "mean" else cleaned
    cleaned = without_empty_columns(dataset) if options.missing == "drop" else Cleaned(dataset)
    cleaned = replace(cleaned, dataset=kept_if_small(cleaned.dataset))
    if options.weight_type == "reliability":
        cleaned = _with_weights_as_counts(cleaned)
    if is_imputing:
        cleaned = replace(cleaned, dataset=on_host(cleaned.dataset))
    if options.robust:
        cleaned = _screened(cleaned, options)
    if options.missing == "mean":
        return _filled_with_means(cleaned, options)
    return _imputed(cleaned, options) if is_imputing else cleaned


def without_empty_columns(dataset: Dataset) -> Cleaned:
    """A dataset that drops incomplete rows, but not for a column that has no values at all."""
    every_row = dataset.without_step(drop_incomplete_rows)
    if not (empty := summarize_missing(every_row).empty_columns):
        return Cleaned(dataset, passes=1)
    dataset = every_row.with_steps(partial(zero_columns, empty), drop_incomplete_rows)
    return Cleaned(dataset, empty, notes=empty_column_notes(empty, dataset), passes=1)


def _with_weights_as_counts(cleaned: Cleaned) -> Cleaned:
    """Outliers, imputing and the rules for k take the sum of the weights for the sample size."""
    sums = cleaned.dataset.reduce(_weight_sums)
    factor = 1.0 if sums is None else float(sums[0] / sums[1])
    dataset = cleaned.dataset.with_steps(*[partial(scale_weights, factor)] * (factor != 1))
    return replace(cleaned, dataset=dataset, weight_factor=factor, passes=cleaned.passes + 1)


def _weight_sums(block: Block) -> Floats:
    weights = block.row_weights()
    return np.array([weights.sum(), weights @ weights])


def _filled_with_means(cleaned: Cleaned, options: FitOptions) -> Cleaned:
    dataset, known = cleaned.dataset, measure_known(cleaned.dataset)
    empty, share, moments = known.empty_columns, known.filled_share, None
    notes = empty_column_notes(empty, dataset)
    if known.n_filled:
        notes += (Note("preprocessing.filled", {"count": known.n_filled, "share": share}),)
    if not dataset.rereadable:
        scatter = known.scatter(dataset.names)
        moments = Moments(scatter, options.ddof, dataset.schema, tuple(dataset.notes))
    elif known.n_missing.any():
        dataset = dataset.with_steps(MeanFiller.of(known.centre.point, known.least_std))
    return replace(
        cleaned,
        dataset=dataset,
        empty_columns=empty,
        filled_share=share,
        notes=notes,
        passes=cleaned.passes + 1,
        moments=moments,
    )


def _imputed(cleaned: Cleaned, options: FitOptions) -> Cleaned:
    dataset = cleaned.dataset
    imputer = fit_imputer(dataset, options, only_these_rows=True)
    if imputer.n_filled or imputer.empty_columns:
        dataset = completed(dataset, *steps_of(imputer))
    passes = cleaned.passes + 1 + imputer.rounds
    facts = imputer.empty_columns, imputer.filled_share, imputer.notes
    return Cleaned(dataset, *facts, passes, cleaned.screened, cleaned.weight_factor)


def _screened(cleaned: Cleaned, options: FitOptions) -> Cleaned:
    """Cells are filled twice: here, to judge the rows, and then from the clean rows alone."""
    from eigenaxis.analysis.robust import find_screen

    dataset, fill = cleaned.dataset, tuple[Step, ...]()
    if options.missing == "impute":
        fill = steps_of(fit_imputer(dataset, replace(options, n_components=None)))
    elif options.missing == "mean":
        known = measure_known(dataset)
        fill = (MeanFiller.of(known.centre.point, known.least_std),)
    screen, weight = find_screen(dataset, options, fill)
    dataset = dataset.with_steps(screen)
    return replace(cleaned, dataset=dataset, screened=weight, passes=cleaned.passes + 2)


def _without(empty: set[str], note: Note) -> list[Note]:
    """An empty column is analysed as a constant one, but is not to be called that."""
    if note.code != "fit.constant_columns":
        return [note]
    names = [name for name in note.parameters["columns"] if name not in empty]
    return [Note(note.code, {"columns": names, "count": len(names)})] if names else []


def _of_kept_rows(note: Note) -> list[Note]:
    """Cells are filled, and so counted, after the outliers have gone."""
    counts_cells = note.code.startswith("imputing.") and note.code != "imputing.empty_columns"
    return [note, Note("imputing.kept_rows_only")] if counts_cells else [note]


def _difference(given: float, kept: float) -> float:
    count = max(round(given - kept, 6), 0)
    return int(count) if count == int(count) else count
