"""Relating columns that took no part in the fit to its components, in one pass over the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.labelled import Labelled
from eigenaxis.analysis.loadings import ratio
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import EPS64, FLOAT64, Floats
from eigenaxis.model import Model, scorer_of
from eigenaxis.names import component_names
from eigenaxis.scoring import Scorer
from eigenaxis.sources.blocks import Block
from eigenaxis.sources.checks import is_number
from eigenaxis.sources.column import Column, is_missing
from eigenaxis.sources.dataset import Dataset
from eigenaxis.storage import Shift
from eigenaxis.wording import Note

MAX_CATEGORIES = 1000


class SupplementaryNumbers(NamedTuple):
    """Each table has a row for each numeric column, and a column for each component."""

    loadings: Labelled
    """What the column's loadings would be, in the analysed units."""
    correlations: Labelled
    """With the scores."""
    cos2: Labelled
    """The squared correlations."""


class SupplementaryCategories(NamedTuple):
    """Each table but `eta2` has a row for each category, named ``column=category``."""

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


class Supplementary(NamedTuple):
    """The results, and the sum of the weights of the rows that gave them."""

    numbers: SupplementaryNumbers | None = None
    categories: SupplementaryCategories | None = None
    notes: tuple[Note, ...] = ()
    weight: float | None = None


class _Categories(NamedTuple):
    names: tuple[str, ...]
    codes: Floats
    """For each row, a position in `names`, or −1 where it is missing."""


@dataclass(frozen=True)
class _Sums:
    """Weighted sums of (1, scores, squared scores), with a row for each group of rows."""

    n_rows: int
    """As far as the last one seen."""
    overall: Floats
    present: Floats
    """Over the rows that have each numeric column."""
    times_value: Floats
    times_square: Floats
    categories: Floats
    category_rows: Floats
    """(categories, d): the sums of the centred rows themselves."""

    def __add__(self, other: "_Sums") -> "_Sums":
        first, second = list(vars(self).values()), list(vars(other).values())
        return _Sums(max(first[0], second[0]), *map(np.add, first[1:], second[1:]))


@dataclass(frozen=True)
class _Summing:
    scorer: Scorer
    weights: Floats
    numbers: Floats
    """(n, numeric columns), of about mean 0 and spread 1."""
    codes: Floats
    """(n, categorical columns), numbered through all of them."""
    n_categories: int

    def __call__(self, block: Block) -> _Sums:
        n_rows = int(block.rows[-1]) + 1
        scores = self.scorer.scores(block).to_host().astype(FLOAT64, copy=False)
        usable = ~np.isnan(scores[:, 0]) & (block.row_numbers() < len(self.weights))
        if not usable.all():
            block, scores = block.take(np.flatnonzero(usable)), scores[usable]
        rows = block.row_numbers()
        weights, numbers = self.weights[rows], self.numbers[rows]
        terms = np.hstack([np.ones((len(rows), 1)), scores, np.square(scores)])
        is_present = ~np.isnan(numbers)
        values = np.where(is_present, numbers, 0.0)
        return _Sums(
            n_rows,
            weights @ terms,
            (is_present.T * weights) @ terms,
            (values.T * weights) @ terms,
            weights @ np.square(values),
            *self._by_category(block, terms),
        )

    def _by_category(self, block: Block, terms: Floats) -> tuple[Floats, Floats]:
        if not (self.n_categories and len(terms)):
            sizes = terms.shape[1], block.values.shape[1]
            return np.zeros((self.n_categories, sizes[0])), np.zeros((self.n_categories, sizes[1]))
        from scipy.sparse import csc_array

        rows = block.row_numbers()
        codes = self.codes[rows]
        entries = (self.weights[rows, None] * (codes >= 0)).ravel()
        starts = np.arange(len(rows) + 1) * codes.shape[1]
        members = csc_array(
            (entries, codes.clip(0).ravel(), starts), (self.n_categories, len(rows))
        )
        fitted = self.scorer.preprocessing
        columns = block.values.columns_to_shift(fitted.centre.point, fitted.std)
        centre = fitted.centre.for_shifting(FLOAT64, columns)
        row_sums = block.values.shifted(Shift(centre.origin), block.scratch).group_sums(members)
        sums = members @ terms
        return sums, row_sums - sums[:, :1] * centre.offset


def relate(
    model: Model, dataset: Dataset, columns: Sequence[Column], weights: Floats | None
) -> Supplementary:
    """Relate each column to the components: numbers by correlation, and the rest as categories."""
    count = len(columns[0]) if weights is None else len(weights)
    for column in columns:
        column.require_length(count)
    numeric = {c.name: _as_numbers(c) for c in columns if c.holds_numbers()}
    groups = {c.name: _as_categories(c) for c in columns if c.name not in numeric}
    weights = np.ones(count) if weights is None else weights
    numbers, units = np.empty((count, len(numeric))), np.empty(len(numeric))
    for at, (name, values) in enumerate(numeric.items()):
        numbers[:, at], units[at] = _rescaled(name, values, weights)
    starts = np.cumsum([0, *(len(group.names) for group in groups.values())])
    codes = np.empty((count, len(groups)), np.int32)
    for at, group in enumerate(groups.values()):
        codes[:, at] = np.where(group.codes < 0, -1, group.codes + starts[at])
    of_block = _Summing(scorer_of(model), weights, numbers, codes, int(starts[-1]))
    sums = dataset.reduce(of_block, 2 * model.n_components, keep_weightless=True)
    columns[0].require_length(sums.n_rows if sums else 0)
    if sums is None or not sums.overall[0] > 0:
        raise EigenaxisError("interpreting.no_usable_rows")
    gaps = [name for name, values in numeric.items() if np.isnan(values).any()]
    gaps += [name for name, group in groups.items() if (group.codes < 0).any()]
    return Supplementary(
        _number_tables(model, sums, list(numeric), units) if numeric else None,
        _category_tables(model, sums, groups, starts) if groups else None,
        (Note("interpreting.supplementary_gaps", {"columns": gaps}),) if gaps else (),
        float(sums.overall[0]),
    )


def _as_numbers(column: Column) -> Floats:
    cells = column.cells()
    if cells.dtype.kind in "iu" and len(cells) and cells.min() > 2**52:
        # Only deviations matter, and timestamps have more digits than a float.
        cells = cells - cells.min()
    numbers = np.where(is_missing(cells), np.nan, cells).astype(float)
    if (infinite := np.isinf(numbers)).any():
        raise EigenaxisError("interpreting.infinite", name=column.name, row=int(infinite.argmax()))
    return numbers


def _as_categories(column: Column) -> _Categories:
    is_present = ~is_missing(cells := column.cells())
    try:
        distinct = set(present := cells[is_present].tolist())
    except TypeError:
        raise EigenaxisError("interpreting.nested_values", name=column.name) from None
    if not distinct:
        raise EigenaxisError("interpreting.no_values", name=column.name)
    if len(distinct) > MAX_CATEGORIES:
        facts = {"name": column.name, "count": len(distinct), "limit": MAX_CATEGORIES}
        raise EigenaxisError("interpreting.too_many_categories", **facts)
    ordered = sorted(distinct) if all(map(is_number, distinct)) else sorted(distinct, key=str)
    positions = {cell: at for at, cell in enumerate(ordered)}
    codes = np.full(len(cells), -1)
    codes[is_present] = np.fromiter(map(positions.__getitem__, present), int, len(present))
    return _Categories(tuple(map(str, ordered)), codes)


def _rescaled(name: str, values: Floats, weights: Floats) -> tuple[Floats, float]:
    """The deviations from the median, at most 1 in size, so that sums of squares stay exact."""
    counted = values[~np.isnan(values) & (weights > 0)]
    if not len(counted):
        raise EigenaxisError("interpreting.no_values", name=name)
    middle = np.median(counted[:: 1 + len(counted) // 1024])
    unit = float(np.abs(counted - middle).max())
    if unit <= 2 * EPS64 * abs(middle):
        return values * 0, 0.0
    return (values - middle) / unit, unit


def _means(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """Each group's weight, and the mean and variance of its scores."""
    weight = sums[:, :1]
    means, squares = np.hsplit(ratio(sums[:, 1:], weight), 2)
    return weight, means, np.maximum(squares - np.square(means), 0.0)


def _number_tables(
    model: Model, sums: _Sums, names: list[str], units: Floats
) -> SupplementaryNumbers:
    weight, means, variances = _means(sums.present)
    mean = ratio(sums.times_value[:, :1], weight)
    std = np.sqrt(np.maximum(ratio(sums.times_square[:, None], weight) - np.square(mean), 0.0))
    covariances = ratio(sums.times_value[:, 1 : 1 + model.n_components], weight) - mean * means
    correlations = ratio(covariances, std * np.sqrt(variances * (model.variances > 0))).clip(-1, 1)
    scale = std * units[:, None] * np.sqrt(ratio(weight, np.maximum(weight - model.ddof, 0)))
    tables = correlations * (1 if model.standardized else scale), correlations, correlations**2
    headings = component_names(model.n_components)
    return SupplementaryNumbers(*(Labelled(table, names, headings, "column") for table in tables))


def _category_tables(
    model: Model, sums: _Sums, groups: Mapping[str, _Categories], starts: Floats
) -> SupplementaryCategories:
    owner = np.repeat(np.arange(len(groups)), np.diff(starts))
    membership = owner == np.arange(len(groups))[:, None]
    total, centre, variances = _means(membership @ sums.categories)
    variances *= model.variances > 0
    counts, scores, _ = _means(sums.categories)
    gaps = scores - centre[owner]
    others = np.maximum(total[owner] - counts, 0.0)
    # Rows are drawn without replacement.
    precision = ratio(counts * np.maximum(total[owner] - 1, 0.0), others * variances[owner])
    lengths = np.square(ratio(sums.category_rows, counts) / model.scale).sum(axis=1, keepdims=True)
    tables = scores, ratio(np.square(scores), lengths).clip(0, 1), gaps * np.sqrt(precision)
    between = membership @ (counts * np.square(gaps))
    seen = counts[:, 0] > 0
    names = [f"{column}={name}" for column, group in groups.items() for name in group.names]
    names = [name for name, is_seen in zip(names, seen, strict=True) if is_seen]
    headings = component_names(model.n_components)
    means, cos2, v_test = (Labelled(table[seen], names, headings, "category") for table in tables)
    return SupplementaryCategories(
        Labelled(counts[seen, 0], names, ["count"], "category"),
        means,
        cos2,
        v_test,
        Labelled(ratio(between, total * variances), list(groups), headings, "column"),
    )
