"""What the components mean: how they relate to each column, each row, and unanalysed columns."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from eigenaxis.analysis.interpreting.associations import Associations, associations
from eigenaxis.analysis.interpreting.side_values import row_counts
from eigenaxis.analysis.interpreting.supplementary import Supplementary, relate
from eigenaxis.analysis.labelled import Labelled
from eigenaxis.analysis.loadings import (
    LeadingVariable,
    as_correlations,
    leading_variables,
    loadings_of,
    ratio,
    require_model,
)
from eigenaxis.analysis.uncertainty import close_axes_notes, standard_errors
from eigenaxis.display import Displayed, ResultTable, TableColumn
from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.floats import Floats
from eigenaxis.limits import fits_in_memory, memory_error
from eigenaxis.model import Model, require_centred, scorer_of
from eigenaxis.names import component_names
from eigenaxis.scoring import Scorer
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.checks import as_weights
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.opening import as_table
from eigenaxis.wording import Note, say

_EAGER_CELLS = 1 << 17
_MAX_COMPONENTS_SHOWN = 10


class Interpretation(Displayed):
    """Labelled tables, each with a column for each component. `interpret` makes one.

    Results for the rows of large data are computed when they are first asked for, so the data
    must not change before then.

    Attributes:
        model: The model that is interpreted.
        supplementary_numbers: For numeric supplementary columns; None if there are none.
        supplementary_categories: For categorical ones; None if there are none.
    """

    def __init__(self, model: Model, data: Any, supplementary: Any, weights: Any) -> None:
        self.model = model
        if data is None and (supplementary is not None or weights is not None):
            raise EigenaxisError("interpreting.options_without_rows")
        self._dataset, self._weights, extra = None, None, Supplementary()
        self._labelled_rows = None
        if data is not None:
            table = as_table(data)
            dataset = scorer_of(model).open(table or data)
            self._dataset = dataset = dataset if dataset.rereadable else dataset.for_fitting()
            if dataset.rereadable and supplementary is None:
                self._labelled_rows = table or data, None, weights
            if weights is not None:
                self._weights = row_counts(model, dataset, weights)
            if supplementary is not None and (columns := dataset.columns(supplementary)):
                extra = relate(model, dataset, columns, self._weights)
        self.supplementary_numbers, self.supplementary_categories = extra.numbers, extra.categories
        self._extra_notes, self._weight = extra.notes, extra.weight
        self._associations = extra.associations
        n_rows = None if data is None or table else dataset.n_rows
        if n_rows is not None and n_rows * model.n_columns <= _EAGER_CELLS:
            _ = self._rows

    @cached_property
    def loadings(self) -> Labelled:
        """(d, k): each unit vector in `model.components` times the root of its eigenvalue."""
        return self._by_column(loadings_of(self.model))

    @cached_property
    def correlations(self) -> Labelled:
        """(d, k): of each column with each component's scores; 0 for a constant column."""
        return self._by_column(as_correlations(np.asarray(self.loadings), self.model))

    @cached_property
    def column_cos2(self) -> Labelled:
        """(d, k): the share of each column's variance that each component shows."""
        return self._by_column(np.square(self.correlations))

    @cached_property
    def column_contributions(self) -> Labelled:
        """(d, k): each column's share of each component, in percent."""
        return self._by_column(np.square(self.model.components.T) * (100 * self._has_variance))

    @cached_property
    def leading_variables(self) -> tuple[tuple[LeadingVariable, ...], ...]:
        """For each component, the columns that correlate with it most."""
        return leading_variables(self.model)

    @cached_property
    def associations(self) -> Associations | None:
        """η² or r, with p-values, for the supplementary columns, or else all unanalysed ones.

        None without rows.
        """
        if self._labelled_rows is None:
            return self._associations
        return associations(self.model, *self._labelled_rows)

    @cached_property
    def standard_errors(self) -> Labelled:
        """(k,): of the eigenvalues."""
        return standard_errors(self.model)

    @cached_property
    def row_scores(self) -> Labelled:
        """(n, k): as `model.transform` gives them."""
        return self._by_row(self._rows[0])

    @cached_property
    def row_distances(self) -> Labelled:
        """(n,): from the mean, over all the columns, in the analysed units."""
        return Labelled(np.sqrt(self._rows[1]), self._row_names, ["distance"], "row")

    @cached_property
    def row_cos2(self) -> Labelled:
        """(n, k): the share of each row's squared distance that each component shows."""
        scores, lengths = self._rows
        shares = np.square(scores)
        shares *= ratio(np.ones_like(lengths), lengths)[:, None]
        return self._by_row(shares)

    @cached_property
    def row_contributions(self) -> Labelled:
        """(n, k): each row's share of each component's variance, in percent."""
        scores, lengths = self._rows
        shares = np.square(scores)
        if self._weights is not None:
            shares *= self._weights[:, None]
        is_scored = ~np.isnan(lengths)
        totals = np.einsum("ij->j", shares if is_scored.all() else shares[is_scored], dtype=float)
        shares *= ratio(100.0 * self._has_variance, totals)
        return self._by_row(shares)

    @property
    def notes(self) -> tuple[Note, ...]:
        """What a reader must know, beyond the model's own notes."""
        fitted, given = self.model.n_rows, self._weight
        notes = (*close_axes_notes(self.model), *self._extra_notes)
        if fitted is None or given is None or math.isclose(fitted, given):
            return notes
        return (*notes, Note("interpreting.other_rows", {"fitted": fitted, "given": given}))

    def tables(self, lang: str = "en") -> list[ResultTable]:
        """Each component's leading variables with the notes, then the labels and categories."""
        model = self.model
        count = min(model.n_components, _MAX_COMPONENTS_SHOWN)
        leaders = [
            ", ".join(f"{leader.name} {leader.correlation:+.2f}" for leader in leading) or "–"
            for leading in leading_variables(model.truncate(count))
        ]
        columns = [
            TableColumn(say("display.component", lang), self._headings[:count], "text"),
            TableColumn(say("display.share", lang), model.variance_ratio[:count], "share"),
            TableColumn(say("interpreting.leading", lang), leaders, "text"),
        ]
        hidden = model.n_components - count
        notes = [say("interpreting.more_axes", lang, count=hidden)] * bool(hidden)
        tables = [ResultTable("", columns, [*notes, *(note.text(lang) for note in self.notes)])]
        if self.associations is not None and (self.associations or self.associations.notes):
            tables += self.associations.tables(lang)
        categories = self.supplementary_categories
        return tables if categories is None else tables + categories.tables(lang)

    @property
    def _has_variance(self) -> Floats:
        return self.model.variances > 0

    @cached_property
    def _headings(self) -> tuple[str, ...]:
        return component_names(self.model.n_components)

    @cached_property
    def _row_names(self) -> Any:
        return None if self._dataset is None else self._dataset.row_names()

    def _by_column(self, values: Floats) -> Labelled:
        return Labelled(values, self.model.column_names, self._headings, "column")

    def _by_row(self, values: Floats) -> Labelled:
        return Labelled(values, self._row_names, self._headings, "row")

    @cached_property
    def _rows(self) -> tuple[Floats, Floats]:
        """The scores, and each row's squared distance from the mean."""
        if self._dataset is None:
            raise EigenaxisError("interpreting.needs_rows")
        scores, lengths = _score_rows(self.model, self._dataset)
        weights = as_weights(self._weights, len(scores))
        is_scored = ~np.isnan(lengths)
        self._weight = float(is_scored.sum() if weights is None else weights @ is_scored)
        return scores, lengths


def interpret(
    model: Model, data: Any = None, supplementary: Any = None, weights: Any = None
) -> Interpretation:
    """Loadings, correlations, cos² and contributions, of the columns and of the rows.

    Args:
        model: From `fit`.
        data: The rows that it was fitted to. Results for the columns need none.
        supplementary: Columns to relate to the components though they took no part in the fit:
            their names in the data, a frame, a mapping from names to values, or one value for each
            row. Numbers and dates are correlated with the scores, and the rest make categories.
            Rows are matched by a pandas index or a column of their names, or else by position.
        weights: Those of the fit, which a model does not keep.

    Returns:
        An `Interpretation`, whose tables are (d, k) for the columns and (n, k) for the rows.
        Its `associations` tell which component goes with which label.

    Raises:
        EigenaxisError: If the data does not suit the model, or given values do not match its rows.

    >>> from eigenaxis import fit
    >>> rows = [[5, 3], [4, 4], [1, 1], [2, 0]]
    >>> interpret(fit(rows), rows).column_cos2
        PC1  PC2
    x1  0.9  0.1
    x2  0.9  0.1
    """
    require_model(model, "interpret")
    require_centred(model, "correlations")
    return Interpretation(model, data, supplementary, weights)


def _score_rows(model: Model, dataset: Dataset) -> tuple[Floats, Floats]:
    if not fits_in_memory(size := 3 * 8 * (dataset.expected_rows or 0) * model.n_components):
        work, remedy = Phrase("interpreting.rows_work"), Phrase("interpreting.rows_remedy")
        raise memory_error(size, work, remedy)
    of_block = partial(_score_block, scorer_of(model))
    pieces = dataset.reduce(of_block, model.n_components + 1, keep_weightless=True)
    if not pieces:
        raise EigenaxisError("interpreting.no_rows")
    scores, lengths = (
        np.concatenate(piece, dtype=dataset.float_type) for piece in zip(*pieces, strict=True)
    )
    return scores, lengths


def _score_block(scorer: Scorer, block: Block) -> list[tuple[Floats, Floats]]:
    errors: Floats | float
    if len(scorer.variances) == len(scorer.preprocessing.std):
        scores, errors = scorer.scores(block), 0.0
    else:
        scores, errors = scorer.scores_and_errors(block)
    return [(scores.to_host(), scores.row_squares() + errors)]
