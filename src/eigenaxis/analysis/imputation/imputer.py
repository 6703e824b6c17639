"""Filling missing cells by regularised iterative PCA."""

import copy
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from eigenaxis.analysis.imputation.completion import EXACT_INTEGERS, on_host
from eigenaxis.analysis.imputation.filler_fit import FillerFit, fit_filler
from eigenaxis.analysis.imputation.missing_summary import MissingSummary, summarize_missing
from eigenaxis.errors import Phrase
from eigenaxis.filling import Filler
from eigenaxis.floats import FLOAT32, Floats
from eigenaxis.names import find_columns, names_at, printable
from eigenaxis.options import FitOptions, require_count_within
from eigenaxis.preprocessing import zero_columns
from eigenaxis.sources.arrays import ArraySource
from eigenaxis.sources.batches import join_results
from eigenaxis.sources.blocks import Block, Step
from eigenaxis.sources.checks import is_frame
from eigenaxis.sources.dataset import Dataset, Schema
from eigenaxis.sources.mapping import map_rows
from eigenaxis.sources.opening import as_table, open_dataset, open_rows
from eigenaxis.sources.passes import RowFunction
from eigenaxis.sources.progress import Progress
from eigenaxis.sources.sample import kept_if_small, require_rereadable
from eigenaxis.storage import store
from eigenaxis.storage.sparse import is_scipy_sparse
from eigenaxis.wording import Note


def impute(
    data: Any,
    n_components: int | None = None,
    standardize: bool = False,
    *,
    weights: Any = None,
    columns: Iterable[Any] | None = None,
) -> Any:
    """The data with its missing cells estimated, in the same kind of container.

    Observed cells never change. A column with no values stays empty, with a warning that names
    it. `imputer` takes the same arguments, and also tells what was done.

    Args:
        data: Any kind that `fit` takes.
        n_components: How many components to estimate from. By default, and if it leaves none
            out, the number that best predicts cells hidden on purpose.
        standardize: Give each column the same say, whatever its unit.
        weights: As in `fit`.
        columns: The columns to use and to fill. A frame keeps its others as they are.

    Returns:
        The same shape and kind of container, in floats. A file gives a Polars frame.

    Raises:
        EigenaxisError: If a cell is infinite, there are no values, or too few cells are known to
            determine `n_components`.

    >>> impute([[1, 2], [2, 4], [3, None], [4, 8], [5, 10]])[2].round(3).tolist()
    [3.0, 6.0]
    """
    if isinstance(data, Iterator):
        # The result holds every row anyway. Copies, since a producer may reuse its buffer.
        data = [copy.deepcopy(batch) for batch in data].__iter__
    data = as_table(data) or data
    dataset = open_dataset(data, columns, weights).for_fitting()
    host = on_host(dataset)
    fitted = fit_imputer(host, FitOptions(n_components, standardize), only_these_rows=True)
    if fitted.empty_columns:
        warnings.warn(printable(str(fitted.notes[0])), stacklevel=2)
    if host is not dataset and isinstance(dataset, ArraySource):
        values = fitted.complete(host)
        store(on_device := dataset.values.empty(values.shape, values.dtype), values)
        return on_device
    return fitted.complete(data if columns is None or not _is_matrix(data) else dataset)


def imputer(
    data: Any,
    n_components: int | None = None,
    standardize: bool = False,
    *,
    weights: Any = None,
    columns: Iterable[Any] | None = None,
) -> "Imputer":
    """What `impute` fills cells with, to apply to this data or to other rows.

    The arguments and errors are those of `impute`. The result is an `Imputer`.

    >>> imputer([[1, 2], [2, 4], [3, None], [4, 8], [5, 10]]).n_filled
    1
    """
    dataset = open_dataset(data, columns, weights).for_fitting()
    return fit_imputer(dataset, FitOptions(n_components, standardize))


@dataclass(frozen=True, eq=False, repr=False)
class Imputer:
    """Fills each row's missing cells from the cells that it has. It holds no rows.

    Attributes:
        n_components: How many components the cells are estimated from.
        n_filled: The missing cells of the fitted data, outside the empty columns.
        filled_share: Their share of those columns' cells.
        empty_columns: Positions of the columns that had no values, which are not used or filled.
        rounds: How many times the cells were filled and the components fitted.
        notes: What was done, in words.
        schema: The columns, by which those of new rows are found.

    >>> imputer([[1, 2], [2, 4], [3, 6], [4, 8]], 1).complete([10, None]).round(3).tolist()
    [10.0, 20.0]
    """

    _filler: Filler
    schema: Schema
    empty_columns: tuple[int, ...]
    n_components: int
    n_filled: int
    filled_share: float
    rounds: int
    notes: tuple[Note, ...]

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The column names; None if the data had none."""
        return self.schema.names

    def complete(self, rows: Any) -> Any:
        """Return the rows, (n, d), with their missing cells filled, in the same kind of container.

        Raises:
            EigenaxisError: If the rows have other columns than the fitted ones, or infinite cells.
        """
        if (table := as_table(rows)) is not None and table.array is None:
            return join_results(list(self.complete_batches(table)))
        if is_frame(rows):
            return self._complete_frame(rows)
        if is_scipy_sparse(rows):
            (whole,) = open_rows(rows, self.schema).parts()
            return _complete_sparse(steps_of(self), self.empty_columns, whole, rows)
        values = map_rows(rows, self.schema, self._function)
        if isinstance(rows, np.ndarray) and rows.dtype.kind in "iu" and _is_huge(values):
            return _whole_numbers(np.asarray(rows), np.ma.getmaskarray(rows), values)
        return values

    def complete_batches(self, rows: Any) -> Iterator[Any]:
        """As `complete`, a batch at a time, for more rows than memory holds."""
        if (table := as_table(rows)) is not None and table.array is None:
            return map(self._complete_frame, table.batches(table.columns, table.labels))
        return open_rows(rows, self.schema).map_batches(self._function)

    @property
    def _function(self) -> RowFunction:
        return RowFunction(self._complete_block, len(self._filler.scale), None, dense=True)

    def _complete_block(self, block: Block) -> Floats:
        filled = block = block.with_values(block.values.on_host())
        for step in steps_of(self):
            filled = step(filled)
        values = filled.values.to_floats()
        if empty := list(self.empty_columns):
            values[:, empty] = block.values.to_floats()[:, empty]
        return values

    def _complete_frame(self, rows: Any) -> Any:
        """Only the columns that have holes are replaced, so all else keeps its type and place."""
        import narwhals as nw

        dataset = open_rows(rows, self.schema)
        values = dataset.map(self._function, np.empty((dataset.n_rows or 0, dataset.n_columns)))
        given = nw.from_native(rows, allow_series=True)
        frame = given.to_frame() if isinstance(given, nw.Series) else given
        used = [at for at in range(dataset.n_columns) if at not in self.empty_columns]
        names, values = (
            names_at(used, dataset.names),
            values[:, used] if self.empty_columns else values,
        )
        filled = [c for c in _filled_columns(frame, dataset, names, values) if c is not None]
        frame = frame.with_columns(*filled) if filled else frame.clone()
        return (frame[:, 0] if isinstance(given, nw.Series) else frame).to_native()

    def __repr__(self) -> str:
        return "\n".join(printable(str(note)) for note in self.notes)


def fit_imputer(dataset: Dataset, options: FitOptions, only_these_rows: bool = False) -> Imputer:
    """In the options' scaling. Their count is the rank, if it leaves some component out.

    With `only_these_rows`, nothing is fitted to data that has no missing cell.
    """
    require_rereadable(dataset, Phrase("data.imputing"))
    rank = options.count
    scaling = replace(options, n_components=None, ddof=0, solver="auto", weight_type="frequency")
    require_count_within(rank, None, dataset.n_columns)
    with Progress():
        dataset = on_host(kept_if_small(dataset))
        summary = summarize_missing(dataset)
        if empty := summary.empty_columns:
            dataset = dataset.with_steps(partial(zero_columns, empty))
        most = 0 if only_these_rows and not summary.n_filled else summary.max_rank
        fitted = fit_filler(dataset, summary, rank, most, scaling)
    notes = (*empty_column_notes(empty, dataset), _filled_note(summary, fitted, dataset))
    counts = fitted.rank, summary.n_filled, summary.filled_share, fitted.rounds
    return Imputer(fitted.filler, dataset.schema, empty, *counts, notes)


def steps_of(imputer: Imputer) -> tuple[Step, ...]:
    """They make a block complete, with 0 in the empty columns."""
    blank = (partial(zero_columns, imputer.empty_columns),) if imputer.empty_columns else ()
    return (*blank, imputer._filler)


def empty_column_notes(positions: tuple[int, ...], dataset: Dataset) -> tuple[Note, ...]:
    """A note that names these columns, if there are any."""
    if not positions:
        return ()
    empty = names_at(positions, dataset.names)
    return (Note("imputing.empty_columns", {"columns": empty, "count": len(empty)}),)


def _filled_note(summary: MissingSummary, fitted: FillerFit, dataset: Dataset) -> Note:
    if not summary.n_filled:
        return Note("imputing.nothing_missing")
    facts = {"count": summary.n_filled, "share": summary.filled_share, "rank": fitted.rank}
    if fitted.unlinked:
        first, second = names_at(fitted.unlinked, dataset.names)
        return Note("imputing.unlinked", facts | {"first": first, "second": second})
    code = "means" if not fitted.rank else "chosen_rank" if fitted.is_chosen else "given_rank"
    return Note(f"imputing.{code}", facts)


def _is_matrix(data: Any) -> bool:
    """Whether `columns` picks by position, which only the opened dataset remembers."""
    return not (is_frame(data) or hasattr(data, "map_partitions") or as_table(data))


def _filled_columns(frame: Any, dataset: Any, names: list[str], values: Floats) -> Iterator[Any]:
    """Each of a narwhals frame's columns that holds some of these variables, with holes filled."""
    headings, vectors = [str(key) for key in frame.columns], dataset.vectors
    lengths = vectors.lengths if vectors else {}
    entries = set(vectors.variables(lengths) if vectors else ())
    own = [number for number, name in enumerate(names) if name not in entries]
    yield from (vectors.with_entries(frame, at, names, values) for at in lengths)
    for number, at in zip(own, find_columns([names[n] for n in own], headings), strict=True):
        yield _filled_column(frame[:, at], values[:, number])


def _filled_column(column: Any, values: Floats) -> Any:
    """A narwhals series with these values in its holes; None if it has none."""
    import narwhals as nw

    # Polars would take a name such as ^x$ for a pattern.
    name, column = column.name, column.alias("")
    holes = column.is_null()
    if column.dtype.is_float():
        holes |= column.is_nan().fill_null(True)
    if not holes.any():
        return None
    if column.dtype.is_integer() and _is_huge(values):
        values = _whole_numbers(column.fill_null(0).to_numpy(), holes.to_numpy(), values)
    elif column.dtype == nw.Float32:
        values = values.astype(FLOAT32)
    return nw.new_series(name, np.ascontiguousarray(values), backend=column.implementation)


def _is_huge(values: Floats) -> bool:
    return bool(np.abs(values).max(initial=0.0) >= EXACT_INTEGERS)


def _whole_numbers(given: Floats, holes: Floats, values: Floats) -> Floats:
    """Floats would round the observed cells, so the estimates are rounded instead."""
    whole = np.array(given)
    whole[holes] = values.reshape(given.shape)[holes].round()
    return whole.reshape(values.shape)


@np.errstate(all="ignore")
def _complete_sparse(steps: Iterable[Step], empty: tuple[int, ...], whole: Block, like: Any) -> Any:
    given: Any = whole.values
    for step in steps:
        whole = step(whole)
    filled: Any = whole.values
    values = filled.scipy.astype(given.dtype)
    is_aside = np.isin(given.indices, empty)
    values.data[is_aside] = given.data[is_aside]
    return type(like)(values)
