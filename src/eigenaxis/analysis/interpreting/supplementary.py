"""Placing columns that took no part in the fit against its components, as FactoMineR does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.interpreting.associations import Associations, associations_from
from eigenaxis.analysis.interpreting.score_sums import Related, weight_mean_variance
from eigenaxis.analysis.interpreting.side_values import SideValues
from eigenaxis.analysis.labelled import Labelled
from eigenaxis.analysis.loadings import ratio
from eigenaxis.display import Displayed, ResultTable, TableColumn, matrix_columns
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.names import component_names
from eigenaxis.sources.column import Column
from eigenaxis.sources.dataset import Dataset
from eigenaxis.wording import Note, say

_MAX_COMPONENTS_SHOWN = 5


class _NumberTables(NamedTuple):
    loadings: Labelled
    """What the column's loadings would be, in the analysed units."""
    correlations: Labelled
    """With the scores."""
    cos2: Labelled
    """The squared correlations."""


class SupplementaryNumbers(Displayed, _NumberTables):
    """Each table has a row for each numeric column, and a column for each component."""

    def tables(self, lang: str = "en") -> list[ResultTable]:
        """The correlations with the first components."""
        names = TableColumn(say("display.column", lang), self.correlations.row_names, "text")
        columns = [names, *_first_components(self.correlations)]
        return [ResultTable(say("interpreting.numbers", lang), columns)]


class _CategoryTables(NamedTuple):
    counts: Labelled
    """The number of rows, or the sum of their weights."""
    scores: Labelled
    """The mean score of the category's rows."""
    cos2: Labelled
    """Of the category's mean row."""
    v_test: Labelled
    """The mean score, in standard errors of the mean of as many rows drawn at random."""
    eta2: Labelled
    """For each categorical column, the share of each eigenvalue that lies between categories."""


class SupplementaryCategories(Displayed, _CategoryTables):
    """Each table but `eta2` has a row for each category, named ``column=category``."""

    def tables(self, lang: str = "en") -> list[ResultTable]:
        """Each category's size, and its mean scores and v-tests on the first components."""
        columns = [
            TableColumn(say("interpreting.category", lang), self.counts.row_names, "text"),
            TableColumn("n", np.asarray(self.counts), "count"),
            *_first_components(self.scores, say("interpreting.mean_score", lang)),
            *_first_components(self.v_test, say("interpreting.v_test", lang)),
        ]
        notes = [say("interpreting.v_test_meaning", lang)]
        return [ResultTable(say("interpreting.categories", lang), columns, notes)]


def _first_components(table: Labelled, group: str = "") -> list[TableColumn]:
    headings = (table.column_names or ())[:_MAX_COMPONENTS_SHOWN]
    return matrix_columns(headings, table, "decimal", group)


class Supplementary(NamedTuple):
    """The results, and the sum of the weights of the rows that gave them."""

    numbers: SupplementaryNumbers | None = None
    categories: SupplementaryCategories | None = None
    notes: tuple[Note, ...] = ()
    weight: float | None = None
    associations: Associations | None = None


def relate(
    model: Model, dataset: Dataset, columns: Sequence[Column], weights: Floats | None
) -> Supplementary:
    """Relate each column to the components: numbers by correlation, and the rest as categories.

    An empty column or an identifier is passed over, unless no other column is of use.
    """
    weights = np.ones(len(columns[0])) if weights is None else weights
    values = SideValues.of(columns, weights)
    for error in values.refused:
        if len(values.refused) == len(columns) or error.code == "interpreting.infinite":
            raise error
    related = Related.measure(model, dataset, values, weights, sums_rows=True)
    gaps = [column.name for column in values.numbers if np.isnan(column.values).any()]
    gaps += [column.name for column in values.categories if (column.codes < 0).any()]
    return Supplementary(
        _number_tables(model, related) if values.numbers else None,
        _category_tables(model, related) if values.categories else None,
        (Note("interpreting.supplementary_gaps", {"columns": gaps}),) if gaps else (),
        related.weight,
        associations_from(model, columns, values, related, weights),
    )


def _number_tables(model: Model, related: Related) -> SupplementaryNumbers:
    names, _, units, _ = zip(*related.values.numbers, strict=True)
    weight, correlations = related.sums.present[:, :1], related.correlations
    inflation = ratio(weight, np.maximum(weight - model.ddof, 0))
    scale = related.number_spreads * np.array(units)[:, None] * np.sqrt(inflation)
    tables = correlations * (1 if model.standardized else scale), correlations, correlations**2
    headings = component_names(model.n_components)
    return SupplementaryNumbers(*(Labelled(t, list(names), headings, "column") for t in tables))


def _category_tables(model: Model, related: Related) -> SupplementaryCategories:
    sums, groups = related.sums, related.values.categories
    of_columns = related.by_column(sums.categories)[related.owners]
    total, centre, variances = weight_mean_variance(of_columns)
    counts, scores, _ = weight_mean_variance(sums.categories)
    # Rows are drawn without replacement.
    precision = ratio(counts * np.maximum(total - 1, 0), np.maximum(total - counts, 0) * variances)
    mean_rows = ratio(np.asarray(sums.category_rows), counts)
    lengths = np.square(mean_rows * (model.std > 0) / model.scale).sum(axis=1, keepdims=True)
    tables = scores, ratio(scores**2, lengths).clip(0, 1), (scores - centre) * np.sqrt(precision)
    seen = counts[:, 0] > 0
    names = [f"{group.name}={name}" for group in groups for name in group.names]
    names = [name for name, is_seen in zip(names, seen, strict=True) if is_seen]
    headings = component_names(model.n_components)
    means, cos2, v_test = (Labelled(table[seen], names, headings, "category") for table in tables)
    return SupplementaryCategories(
        Labelled(counts[seen, 0], names, ["count"], "category"),
        means,
        cos2,
        v_test,
        Labelled(related.eta2, [group.name for group in groups], headings, "column"),
    )
