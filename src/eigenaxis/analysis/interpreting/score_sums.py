"""One pass over the rows that relates the scores to numbers and to categories."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenaxis.analysis.interpreting.side_values import SideValues
from eigenaxis.analysis.loadings import ratio
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import FLOAT64, Floats
from eigenaxis.model import Model, scorer_of
from eigenaxis.scoring import Scorer
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.dataset import Dataset
from eigenaxis.storage import Shift

# A variance below this share of the mean square is only rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class _Sums:
    """Weighted sums of (1, scores, squared scores), with a row for each group of rows."""

    n_rows: int
    """As far as the last one seen."""
    overall: Floats
    squared_weights: float
    present: Floats
    """Over the rows that have each numeric column."""
    times_value: Floats
    times_square: Floats
    categories: Floats
    category_rows: Floats | float
    """(categories, d): the sums of the centred rows themselves, if they are wanted."""

    def __add__(self, other: "_Sums") -> "_Sums":
        first, second = list(vars(self).values()), list(vars(other).values())
        return _Sums(max(first[0], second[0]), *map(np.add, first[1:], second[1:]))


@dataclass(frozen=True)
class _Summing:
    scorer: Scorer
    mixing: Floats
    weights: Floats
    numbers: Floats
    """(n, numeric columns), of about mean 0 and spread 1."""
    codes: Floats
    """(n, categorical columns), numbered through all of them."""
    n_categories: int
    sums_rows: bool

    def __call__(self, block: Block) -> _Sums:
        n_rows = int(block.rows[-1]) + 1
        scores = self.scorer.scores(block).to_host().astype(FLOAT64, copy=False)
        usable = ~np.isnan(scores[:, 0]) & (block.row_numbers() < len(self.weights))
        if not usable.all():
            block, scores = block.take(np.flatnonzero(usable)), scores[usable]
        scores = scores @ self.mixing if self.mixing.ndim == 2 else scores * self.mixing
        rows = block.row_numbers()
        weights, numbers = self.weights[rows], self.numbers[rows]
        terms = np.hstack([np.ones((len(rows), 1)), scores, np.square(scores)])
        is_present = ~np.isnan(numbers)
        values = np.where(is_present, numbers, 0.0)
        return _Sums(
            n_rows,
            weights @ terms,
            float(weights @ weights),
            (is_present.T * weights) @ terms,
            (values.T * weights) @ terms,
            weights @ np.square(values),
            *self._by_category(block, terms),
        )

    def _by_category(self, block: Block, terms: Floats) -> tuple[Floats, Floats | float]:
        if not (self.n_categories and len(terms)):
            return np.zeros((self.n_categories, terms.shape[1])), 0.0
        from scipy.sparse import csc_array

        rows = block.row_numbers()
        codes = self.codes[rows]
        entries = (self.weights[rows, None] * (codes >= 0)).ravel()
        starts = np.arange(len(rows) + 1) * codes.shape[1]
        members = csc_array(
            (entries, codes.clip(0).ravel(), starts), (self.n_categories, len(rows))
        )
        sums = members @ terms
        if not self.sums_rows:
            return sums, 0.0
        fitted = self.scorer.preprocessing
        columns = block.values.columns_to_shift(fitted.centre.point, fitted.std)
        centre = fitted.centre.for_shifting(FLOAT64, columns)
        row_sums = block.values.shifted(Shift(centre.origin), block.scratch).group_sums(members)
        return sums, row_sums - sums[:, :1] * centre.offset


@dataclass(frozen=True)
class Related:
    """Statistics with a column for each component. A missing value drops a row from its column."""

    values: SideValues
    sums: _Sums

    @classmethod
    def measure(
        cls,
        model: Model,
        dataset: Dataset,
        values: SideValues,
        weights: Floats,
        score_matrix: Floats | None = None,
        sums_rows: bool = False,
    ) -> "Related":
        """With a rotation's `score_matrix`, it is of the rotated scores."""
        numbers = np.empty((len(weights), len(values.numbers)))
        for at, column in enumerate(values.numbers):
            numbers[:, at] = column.values
        codes, start = np.empty((len(weights), len(values.categories)), np.int32), 0
        for at, group in enumerate(values.categories):
            codes[:, at] = np.where(group.codes < 0, -1, group.codes + start)
            start += len(group.names)
        mixing = 1.0 * (model.variances > 0)
        if score_matrix is not None:
            mixing = score_matrix / np.sqrt(model.variances)[:, None]
        of_block = _Summing(scorer_of(model), mixing, weights, numbers, codes, start, sums_rows)
        dataset = dataset.with_row_numbers()
        sums = dataset.reduce(of_block, 2 * model.n_components, keep_weightless=True)
        if (n_rows := sums.n_rows if sums else 0) != len(weights):
            name = [*values.numbers, *values.categories][0][0]
            raise EigenaxisError("side.wrong_length", name=name, count=len(weights), n_rows=n_rows)
        if sums is None or not sums.overall[0] > 0:
            raise EigenaxisError("interpreting.no_usable_rows")
        return cls(values, sums)

    @property
    def weight(self) -> float:
        """Of all the rows that have scores."""
        return float(self.sums.overall[0])

    @cached_property
    def number_spreads(self) -> Floats:
        """(numeric columns, 1): standard deviations with divisor n, in each column's `unit`."""
        pairs = np.column_stack([self.sums.times_value[:, 0], self.sums.times_square])
        return np.sqrt(weight_mean_variance(np.hstack([self.sums.present[:, :1], pairs]))[2])

    @cached_property
    def correlations(self) -> Floats:
        """Of each numeric column with the scores."""
        weight, means, variances = weight_mean_variance(self.sums.present)
        products = ratio(self.sums.times_value[:, : 1 + means.shape[1]], weight)
        covariances = products[:, 1:] - products[:, :1] * means
        return ratio(covariances, self.number_spreads * np.sqrt(variances)).clip(-1, 1)

    @cached_property
    def owners(self) -> Floats:
        """For each category, which categorical column it is of."""
        sizes = [len(group.names) for group in self.values.categories]
        return np.repeat(np.arange(len(sizes)), sizes)

    def by_column(self, of_categories: Floats) -> Floats:
        """Sums over each categorical column's categories."""
        total = np.zeros((len(self.values.categories), *of_categories.shape[1:]))
        np.add.at(total, self.owners, of_categories)
        return total

    @cached_property
    def eta2(self) -> Floats:
        """For each categorical column, the share of the scores' variance between its categories."""
        total, centre, variances = weight_mean_variance(self.by_column(self.sums.categories))
        counts, means, _ = weight_mean_variance(self.sums.categories)
        between = self.by_column(counts * np.square(means - centre[self.owners]))
        return ratio(between, total * variances).clip(0, 1)


def weight_mean_variance(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """From sums of (1, values, squared values), with a row for each group."""
    weight = sums[:, :1]
    means, squares = np.hsplit(ratio(sums[:, 1:], weight), 2)
    variances = squares - np.square(means)
    return weight, means, variances * (variances > _ROUNDING * squares)
