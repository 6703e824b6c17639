"""Which component goes with which label, as FactoMineR's `dimdesc` tells.

A categorical column has η², the share of the scores' variance that lies between its g categories,
and a numeric one has r. For unrelated Gaussian scores of n rows, η² is Beta((g − 1)/2, (n − g)/2),
which is the F test of a one-way analysis of variance. So is r² with g = 2, which is its t test.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenaxis.analysis.interpreting.rotation import Rotation, unrotated
from eigenaxis.analysis.interpreting.score_sums import Related
from eigenaxis.analysis.interpreting.side_values import MAX_CATEGORIES, SideValues, row_counts
from eigenaxis.analysis.labelled import Labelled
from eigenaxis.analysis.loadings import require_model
from eigenaxis.display import Displayed, ResultTable, TableColumn
from eigenaxis.floats import Floats
from eigenaxis.model import Model, scorer_of
from eigenaxis.names import component_names
from eigenaxis.sources.column import Column
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.opening import as_table
from eigenaxis.wording import Note, say

_LEVEL = 0.05
# With more categories than this share of its rows, a column names the rows and does not group them.
_IDENTIFIER_SHARE = 2 / 3
_NOTABLE_BY_CHANCE = 0.2
# More numbers than this are the rest of a wide table, and not metadata.
_MAX_DEFAULT_NUMBERS = 200
_MAX_COMPONENTS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Associations(Displayed):
    """How each of m label or metadata columns goes with each component. Its length is m."""

    strengths: Labelled
    """(m, k): η² for a column of categories, and r for one of numbers or dates."""
    p_values: Labelled
    """(m, k): of each strength by itself, with no allowance for the number of tests."""
    measures: tuple[str, ...]
    """For each column, "eta2" or "r"."""
    counts: Labelled
    """(m,): the n of each column's tests."""
    notes: tuple[Note, ...] = ()
    """Which columns were passed over, and how dates and weights were taken."""
    mostly_singletons: tuple[str, ...] = ()
    """The columns in which most categories have one row, so that far rows alone can raise η²."""

    def __len__(self) -> int:
        return len(self.measures)

    @property
    def strongest(self) -> dict[str, str]:
        """The component that each column goes with most, where p × k is below 0.05."""
        headings = self.strengths.column_names or ()
        best = np.abs(self.strengths).argmax(axis=1)
        rows = zip(self.strengths.row_names, best, np.asarray(self.p_values), strict=True)
        return {name: headings[at] for name, at, p in rows if p[at] * len(p) < _LEVEL}

    def tables(self, lang: str = "en") -> list[ResultTable]:
        """One table, of the first ten components."""
        names, strongest = self.strengths.row_names, self.strongest
        leaders = [strongest.get(name, "–") for name in names]
        notes = [note.text(lang) for note in self.notes]
        if not len(self):
            return [ResultTable("", [], notes or [say("labels.none", lang)])]
        columns = [
            TableColumn(say("display.column", lang), names, "text"),
            TableColumn(say("labels.strongest", lang), leaders, "text"),
            TableColumn("n", np.round(self.counts, 1), "count"),
            TableColumn("", [measure.replace("eta2", "η²") for measure in self.measures], "text"),
        ]
        for at, name in enumerate((self.strengths.column_names or ())[:_MAX_COMPONENTS_SHOWN]):
            columns.append(TableColumn(name, self.strengths[:, at]))
            columns.append(TableColumn("p", self.p_values[:, at], "p"))
        meanings = [say(f"labels.{measure}", lang) for measure in dict.fromkeys(self.measures)]
        notes = [*meanings, say("labels.p", lang), *notes]
        return [ResultTable(say("labels.title", lang), columns, notes)]


def associations(
    result: Model | Rotation, data: Any, supplementary: Any = None, weights: Any = None
) -> Associations:
    """Find which component goes with which label or metadata column.

    Args:
        result: A `Model`, or a `Rotation` for the rotated components.
        data, supplementary, weights: As for `interpret`. Without `supplementary`, every column of
            the data that was not analysed is tested.

    Returns:
        An `Associations`, with `strengths` (η² or r) and `p_values`, both (m, k). Identifiers and
        constant columns are passed over, and named in its `notes`.

    Raises:
        EigenaxisError: If the data does not suit the model, or given values do not match its rows.

    >>> from eigenaxis import fit
    >>> rows = [[5, 3], [4, 4], [1, 1], [2, 0]]
    >>> associations(fit(rows), rows, {"site": ["a", "a", "b", "b"]}).strengths.round(6)
          PC1  PC2
    site    1    0
    """
    require_model(model := unrotated(result), "associations")
    dataset = scorer_of(model).open(as_table(data) or data)
    if supplementary is None:
        supplementary = _unanalysed(model, dataset, weights)
    columns = dataset.columns(supplementary)
    if weights is None:
        weights = np.ones(len(columns[0]) if columns else 0)
    else:
        weights = row_counts(model, dataset, weights)
    values = SideValues.of(columns, weights)
    related = None
    if values.numbers or values.categories:
        score_matrix = result.score_matrix if isinstance(result, Rotation) else None
        related = Related.measure(model, dataset, values, weights, score_matrix)
    return associations_from(result, columns, values, related, weights)


def _unanalysed(model: Model, dataset: Dataset, weights: Any) -> list[str]:
    used = {*model.column_names, weights if isinstance(weights, str) else None}
    if len(set(dataset.numeric_headings) - used) > _MAX_DEFAULT_NUMBERS:
        used.update(dataset.numeric_headings)
    return [name for name in dataset.headings if name not in used and dataset.rereadable]


def associations_from(
    result: Model | Rotation,
    columns: Sequence[Column],
    values: SideValues,
    related: Related | None,
    weights: Floats,
) -> Associations:
    """From sums that are at hand. `related` is None if no column could be read."""
    from scipy.special import betaincc

    names = [column.name for column in columns]
    headings = getattr(result, "component_names", None) or component_names(result.n_components)
    tests, notes = ({}, []) if related is None else _tests(related, weights)
    reasons = {error.parameters["name"]: error.code.partition(".")[2] for error in values.refused}
    skipped = defaultdict(list)
    for name in names:
        if reason := reasons.get(name) or tests[name].flaw:
            skipped[reason].append(name)
            tests.pop(name, None)
    kept = [name for name in names if name in tests]
    notes += _cautions(values, tests)
    for reason, listed in skipped.items():
        notes.append(Note(f"labels.{reason}", {"columns": listed, "limit": MAX_CATEGORIES}))
    strengths, p_values = np.empty((2, len(kept), len(headings)))
    for at, test in enumerate(map(tests.__getitem__, kept)):
        strengths[at] = test.strengths
        shares = test.strengths if test.measure == "eta2" else np.square(test.strengths)
        p_values[at] = betaincc((test.n_groups - 1) / 2, (test.n_rows - test.n_groups) / 2, shares)
    return Associations(
        Labelled(strengths, kept, headings, "column"),
        Labelled(p_values, kept, headings, "column"),
        tuple(tests[name].measure for name in kept),
        Labelled(np.array([tests[name].n_rows for name in kept], float), kept, ["n"], "column"),
        tuple(notes),
        tuple(name for name in kept if tests[name].is_mostly_singletons),
    )


@dataclass(frozen=True)
class _Test:
    measure: str
    strengths: Floats
    n_groups: int
    """For r, 2; or 1 if the column is constant."""
    n_rows: float
    names_rows: bool = False
    is_mostly_singletons: bool = False

    @property
    def flaw(self) -> str | None:
        """The phrase for why there can be no test."""
        if self.n_groups < 2:
            return "constant" if self.n_rows else "no_values"
        if self.names_rows:
            return "identifiers"
        return "too_few_rows" if self.n_rows < self.n_groups + 1 else None


def _cautions(values: SideValues, tests: dict[str, _Test]) -> list[Note]:
    dates = [column.name for column in values.numbers if column.is_time and column.name in tests]
    # For unrelated scores, η² has the mean (g − 1)/(n − 1).
    crowded = [
        name
        for name, test in tests.items()
        if test.n_groups - 1 > max(_NOTABLE_BY_CHANCE * (test.n_rows - 1), 1)
    ]
    found = {"labels.dates": dates, "labels.many_groups": crowded}
    return [Note(code, {"columns": names}) for code, names in found.items() if names]


def _tests(related: Related, weights: Floats) -> tuple[dict[str, _Test], list[Note]]:
    sums, notes, factor = related.sums, [], 1.0
    if (weights != weights.round()).any():
        # These cannot be counts of rows, so n is Kish's effective size, whatever their scale.
        factor = related.weight / sums.squared_weights
        notes.append(Note("labels.effective_size"))
    elif (weights > 1).any():
        notes.append(Note("labels.repeats"))
    tests = {}
    for at, column in enumerate(related.values.numbers):
        n_groups, n_rows = 1 + bool(related.number_spreads[at, 0]), factor * sums.present[at, 0]
        tests[column.name] = _Test("r", related.correlations[at], n_groups, n_rows)
    sizes = related.by_column(np.column_stack([sums.categories[:, 0] > 0, sums.categories[:, 0]]))
    for at, group in enumerate(related.values.categories):
        members = np.bincount(group.codes[group.codes >= 0])
        names_rows = bool(len(group.names) > _IDENTIFIER_SHARE * members.sum())
        are_single = bool(2 * np.count_nonzero(members == 1) > np.count_nonzero(members))
        n_groups, n_rows = int(sizes[at, 0]), factor * sizes[at, 1]
        tests[group.name] = _Test(
            "eta2", related.eta2[at], n_groups, n_rows, names_rows, are_single
        )
    return tests, notes
