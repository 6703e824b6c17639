"""Whether columns correlate enough for components to summarise them.

With r the correlations and a the partial correlations, KMO is Σr² / (Σr² + Σa²) over all pairs of
columns (Kaiser and Rice, 1974). Bartlett's (1950) test of sphericity, for n rows and p columns, has
χ² = −(n − 1 − (2p + 5)/6) ln |R|, with p(p − 1)/2 degrees of freedom.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from eigenaxis.analysis.labelled import Labelled
from eigenaxis.display import Displayed, ResultTable, TableColumn
from eigenaxis.errors import EigenaxisError, Phrase, require_choice
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.names import names_at
from eigenaxis.sources.blocks import drop_incomplete_rows
from eigenaxis.sources.opening import open_dataset
from eigenaxis.stats.moments import Moments, moments_of
from eigenaxis.wording import Note, say

# Kaiser's bounds for "unacceptable" and "middling".
_POOR_KMO, _GOOD_KMO = 0.5, 0.7
_LEVEL = 0.05
# Notes on reading may quote the file, and these tables go into reports.
_SHOWN_NOTES = ("fit.rows_dropped", "survey.constant_columns")
_MIN_SHARE_OF_DEPENDENCE = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Adequacy(Displayed):
    """KMO and Bartlett's test. `adequacy` makes one."""

    kmo: float
    """From 0 to 1. Below 0.5 the columns share too little; from 0.7 they suit PCA well."""
    kmo_by_column: Labelled
    """(d,): the same over each column's own pairs; NaN for a constant column."""
    bartlett_chi2: float
    bartlett_df: int
    bartlett_p: float
    """The chance of correlations this large among unrelated Gaussian columns."""
    n_rows: float
    """The number of rows, or the sum of their weights."""
    notes: tuple[Note, ...] = ()
    """What was assumed or left out."""

    def verdicts(self, lang: str = "en") -> list[str]:
        """What the figures mean, in sentences."""
        grade = "poor" if self.kmo < _POOR_KMO else "fair" if self.kmo < _GOOD_KMO else "good"
        test = "correlated" if self.bartlett_p < _LEVEL else "uncorrelated"
        sentences = [say(f"survey.kmo_{grade}", lang), say(f"survey.bartlett_{test}", lang)]
        # Two columns always give 0.5, but for rounding.
        if len(poor := np.flatnonzero(self.kmo_by_column.round(9) < _POOR_KMO)):
            names = names_at(poor.tolist(), self.kmo_by_column.row_names)
            sentences.append(say("survey.poor_columns", lang, columns=names))
        return sentences

    def tables(self, lang: str = "en") -> list[ResultTable]:
        """The overall figures with their `verdicts`, and each column's KMO."""
        test = say("survey.bartlett", lang)
        overall = [
            TableColumn("n", [self.n_rows], "count"),
            TableColumn("KMO", [self.kmo]),
            TableColumn("χ²", [self.bartlett_chi2], "decimal", test),
            TableColumn(say("survey.freedom", lang), [self.bartlett_df], "count", test),
            TableColumn("p", [self.bartlett_p], "p", test),
        ]
        by_column = [
            TableColumn(say("display.column", lang), self.kmo_by_column.row_names, "text"),
            TableColumn("KMO", np.asarray(self.kmo_by_column)),
        ]
        own = (note.text(lang) for note in self.notes if note.code in _SHOWN_NOTES)
        notes = [*self.verdicts(lang), *own]
        return [
            ResultTable(say("survey.adequacy", lang), overall, notes),
            ResultTable(say("survey.kmo_by_column", lang), by_column),
        ]


def adequacy(
    data: Any,
    *,
    weights: Any = None,
    columns: Iterable[Any] | None = None,
    missing: Literal["error", "drop"] = "error",
) -> Adequacy:
    """Test whether the columns correlate enough for PCA: the KMO measure and Bartlett's test.

    Args:
        data: Anything that `fit` takes. A `Moments` can hold a published correlation matrix.
        weights, columns, missing: As for `moments`.

    Returns:
        An `Adequacy`: `kmo`, `kmo_by_column` (d,), `bartlett_chi2`, `bartlett_df`, `bartlett_p`.
        Constant columns are set aside.

    Raises:
        EigenaxisError: If there are no more rows than columns, or some column follows exactly
            from others, as a total does. The correlation matrix then has no inverse.

    >>> result = adequacy([[5, 3], [4, 4], [1, 1], [2, 0]])
    >>> result.kmo, round(result.bartlett_chi2, 3), round(result.bartlett_p, 3)
    (0.5, 1.532, 0.216)
    """
    require_choice("missing", missing, ("error", "drop"))
    if isinstance(data, Model):
        raise EigenaxisError("survey.adequacy_of_model")
    if isinstance(data, Moments):
        if weights is not None or columns is not None:
            raise EigenaxisError("fit.needs_rows", name="weights" if columns is None else "columns")
        return _of_moments(data)
    dataset = open_dataset(data, columns, weights).for_fitting()
    # A wide table's covariance could take long to find, and would be of no use.
    if dataset.n_rows and dataset.n_columns > max(dataset.n_rows, 1000):
        raise _too_few_rows(dataset.n_rows, dataset.n_columns, dataset.dropped)
    dataset = dataset.with_steps(*[drop_incomplete_rows] * (missing == "drop"))
    return _of_moments(moments_of(dataset, 0))


def _of_moments(moments: Moments) -> Adequacy:
    from scipy.special import chdtrc

    names, varies = np.array(names_at(range(moments.n_columns), moments.columns)), moments.std > 0
    n_rows, size = _sizes(moments)
    correlation = moments.correlation[np.ix_(varies, varies)]
    if (lacking := size - moments.rank) > 0:
        null = np.linalg.eigh(correlation)[1][:, :lacking]
        involved = names[varies][np.square(null).sum(axis=1) > _MIN_SHARE_OF_DEPENDENCE]
        raise EigenaxisError("survey.singular", columns=involved.tolist(), count=lacking)
    inverse = np.linalg.inv(correlation)
    partial = inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal()))
    plain, partial = _off_diagonal_squares(correlation), _off_diagonal_squares(partial)
    by_column = np.full(moments.n_columns, np.nan)
    by_column[varies] = plain / (plain + partial)
    chi2 = abs(float(np.linalg.slogdet(correlation)[1])) * (n_rows - 1 - (2 * size + 5) / 6)
    freedom, notes = size * (size - 1) // 2, moments.notes
    if not varies.all():
        notes += (Note("survey.constant_columns", {"columns": names[~varies].tolist()}),)
    kmo = round(float(plain.sum() / (plain + partial).sum()), 14)
    labelled = Labelled(by_column, tuple(names.tolist()), ["kmo"], "column")
    return Adequacy(kmo, labelled, chi2, freedom, float(chdtrc(freedom, chi2)), n_rows, notes)


def _sizes(moments: Moments) -> tuple[float, int]:
    """The numbers of rows and of columns that vary, if both are enough."""
    size = int(np.count_nonzero(moments.std))
    if moments.n_rows is None:
        raise EigenaxisError("interpreting.unknown_sample_size", purpose=Phrase("survey.bartlett"))
    if size < 2:
        raise EigenaxisError("survey.one_column", count=size)
    if moments.scatter.count <= size:
        raise _too_few_rows(moments.scatter.count, size, moments.scatter.dropped)
    if moments.n_rows <= size:
        raise EigenaxisError("survey.small_weights", n_rows=moments.n_rows, n_columns=size)
    return moments.n_rows, size


def _too_few_rows(n_rows: int, n_columns: int, dropped: int) -> EigenaxisError:
    code = "survey.too_few_complete_rows" if dropped else "survey.too_few_rows"
    return EigenaxisError(code, n_rows=n_rows, n_columns=n_columns)


def _off_diagonal_squares(matrix: Floats) -> Floats:
    """Each row's sum. It is never quite 0, so that unrelated columns give KMO's limit of 0.5."""
    squares = np.square(matrix)
    np.fill_diagonal(squares, 1e-24)
    sums: Floats = squares.sum(axis=1)
    return sums
