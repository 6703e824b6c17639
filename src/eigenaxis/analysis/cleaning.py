"""What `fit` does to the rows before decomposing them, and how the model then says so."""

import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from eigenaxis.analysis.imputing.census import take_census
from eigenaxis.analysis.imputing.imputer import empty_column_notes, fit_imputer
from eigenaxis.analysis.row_sample import kept_if_small, require_rereadable
from eigenaxis.filling import zero_columns
from eigenaxis.model import Missing, Model
from eigenaxis.sources.base import Source
from eigenaxis.sources.blocks import Step
from eigenaxis.sources.steps import drop_incomplete_rows
from eigenaxis.wording import Note


@dataclass(frozen=True)
class Cleaned:
    """Complete rows, without the odd ones if the fit is robust."""

    source: Source
    empty_columns: tuple[int, ...] = ()
    filled_share: float = 0.0
    notes: tuple[Note, ...] = ()
    passes: int = 0
    screened: float | None = None
    """The weight of all the rows, if odd ones are left out."""

    def described(self, model: Model) -> Model:
        """The model of these rows, with a record of how they came about."""
        empty = {model.column_names[at] for at in self.empty_columns}
        notes = [*self.notes, *(kept for note in model.notes for kept in _without(empty, note))]
        if self.screened is not None:
            left_out = _left_out_note(self.screened, model.n_rows or 0)
            if left_out.code == "outliers.left_out":
                notes = [said for note in notes for said in _of_kept_rows(note)]
            notes.append(left_out)
        return replace(
            model,
            notes=tuple(notes),
            info=model.info._replace(passes=model.info.passes + self.passes),
            robust=self.screened is not None,
            filled_share=self.filled_share,
            empty_columns=self.empty_columns,
        )


def clean(
    source: Source, n_components: Any, standardize: bool, missing: Missing, robust: bool
) -> Cleaned:
    """For a source from `prepare`, given the same `missing`."""
    require_rereadable(source, 'missing="impute"' if missing == "impute" else "robust=True")
    cleaned = dropped(source) if missing == "drop" else Cleaned(source)
    cleaned = replace(cleaned, source=kept_if_small(cleaned.source))
    if robust:
        # Cells are filled twice: to judge the rows, and then from the clean rows alone.
        steps = fit_imputer(cleaned.source, None, standardize).steps if missing == "impute" else ()
        cleaned = _screened(cleaned, standardize, steps)
    return _imputed(cleaned, n_components, standardize) if missing == "impute" else cleaned


def dropped(source: Source) -> Cleaned:
    """A source that drops incomplete rows, but not for a column that has no values at all."""
    every_row = copy.copy(source)
    every_row.steps = tuple(step for step in source.steps if step is not drop_incomplete_rows)
    if not (empty := take_census(every_row).empty_columns):
        return Cleaned(source, passes=1)
    source = every_row.with_step(partial(zero_columns, empty)).with_step(drop_incomplete_rows)
    return Cleaned(source, empty, notes=empty_column_notes(empty, source), passes=1)


def _imputed(cleaned: Cleaned, n_components: Any, standardize: bool) -> Cleaned:
    source = cleaned.source
    imputer = fit_imputer(source, n_components, standardize, only_these_rows=True)
    if imputer.n_filled or imputer.empty_columns:
        for step in imputer.steps:
            source = source.with_step(step)
    passes = cleaned.passes + 1 + imputer.rounds
    facts = imputer.empty_columns, imputer.filled_share, imputer.notes
    return Cleaned(source, *facts, passes, cleaned.screened)


def _screened(cleaned: Cleaned, standardize: bool, steps: tuple[Step, ...]) -> Cleaned:
    from eigenaxis.analysis.outliers.robust import find_screen

    screen, weight = find_screen(cleaned.source, standardize, steps)
    source = cleaned.source.with_step(screen)
    return replace(cleaned, source=source, screened=weight, passes=cleaned.passes + 2)


def _without(empty: set[str], note: Note) -> list[Note]:
    """An empty column is analysed as a constant one, but is not to be called that."""
    if note.code != "fit.constant_columns":
        return [note]
    names = [name for name in note.parameters["columns"] if name not in empty]
    return [Note(note.code, {"columns": names, "count": len(names)})] if names else []


def _of_kept_rows(note: Note) -> list[Note]:
    """Cells are filled, and so counted, after the odd rows have gone."""
    counts_cells = note.code.startswith("imputing.") and note.code != "imputing.empty_columns"
    return [note, Note("imputing.kept_rows_only")] if counts_cells else [note]


def _left_out_note(given: float, kept: float) -> Note:
    count = round(given - kept, 6)
    if count <= 0:
        return Note("outliers.none_left_out")
    whole = int(count) if count == int(count) else count
    return Note("outliers.left_out", {"count": whole, "share": count / given})
