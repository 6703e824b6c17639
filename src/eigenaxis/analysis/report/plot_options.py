"""What a chart of the rows is asked for, and the columns that then name, colour and weigh them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eigenaxis.analysis.interpreting.rotation import Rotation
from eigenaxis.analysis.report.people import is_about_people
from eigenaxis.errors import EigenaxisError
from eigenaxis.model import Model
from eigenaxis.names import find_columns
from eigenaxis.sources.column import Column
from eigenaxis.sources.dataset import Dataset
from eigenaxis.sources.dates import date_format
from eigenaxis.sources.side_columns import names_rows

SAMPLE_ROWS = 3000
_MAX_SAMPLE_ROWS = 100_000
_MAX_OFFERED_LABELS = 6
_MAX_EXAMINED_LABELS, _EXAMINED_ROWS = 200, 10_000
_MIN_DISTINCT_SHARE = 0.75


@dataclass(frozen=True, kw_only=True)
class PlotOptions:
    """The first five are each a column's name, or a value for each row."""

    color: Any = None
    shape: Any = None
    time: Any = None
    label: Any = None
    weights: Any = None
    max_rows: int = SAMPLE_ROWS
    alpha: float = 0.01
    training: bool | None = None
    """Whether these are the fitted rows. None leaves it to their count and mean."""
    row: int | str | None = None
    """The number or name of the one row to keep as the worst."""
    offers_colours: bool = False
    """Whether to keep label columns to colour by."""
    with_timeline: bool = False
    """Whether to follow T² and SPE along `time`, or along any dates that the rows have."""
    times_by_order: bool = False
    """Whether the rows' order will do for that where they have no dates."""
    rotation: Rotation | None = None
    """To score the rows on as well."""

    def __post_init__(self) -> None:
        require_limit("max_rows", self.max_rows, _MAX_SAMPLE_ROWS)


def require_limit(name: str, value: object, limit: int) -> None:
    """Refuse a number of rows or columns that cannot be drawn."""
    if not (isinstance(value, int | np.integer) and 1 <= value <= limit):
        raise EigenaxisError("plot.bad_limit", name=name, limit=limit, value=repr(value))


class Times(NamedTuple):
    """Where the rows' times are."""

    column: str | Column | None
    """None for the pandas index."""
    date_format: str | None
    """As `dates.date_format` gives it; None for numbers."""


class ShownColumns(NamedTuple):
    """Each is the name of one of the data's columns, or the values that the caller gave."""

    label: str | Column | None
    weights: str | Column | None
    colours: list[str | Column]
    """Those that were asked for come first: the colour, then the shape."""
    shape: str | Column | None
    times: Times | None
    is_named_by_index: bool
    is_personal: bool


def choose_shown_columns(model: Model, dataset: Dataset, options: PlotOptions) -> ShownColumns:
    """Those that were asked for, and some labels unless the table is about people.

    Numbers and analysed columns come only when asked for, since a chart is made to be passed on.
    """
    color, shape, time, label, weights = (
        _resolve(model, dataset, getattr(options, purpose), purpose)
        for purpose in ("color", "shape", "time", "label", "weights")
    )
    head = dataset.head()
    numeric, analysed = set(head.numeric_headings), set(model.column_names)
    texts = [name for name in head.headings if name not in numeric][:_MAX_EXAMINED_LABELS]
    examined = {c.name: c[:_EXAMINED_ROWS].to_polars() for c in head.named_columns(texts)}
    is_personal = _is_personal(model, dataset, head, list(examined.values()))
    may_share = not is_personal or isinstance(options.row, str)
    unshared = {*dataset.numeric_headings, *analysed}
    free = [name for name in dataset.headings if may_share and name not in unshared]
    free = free[:_MAX_OFFERED_LABELS]
    is_named_by_index = label is None and may_share and names_rows(head.index)
    if label is None and may_share and not is_named_by_index:
        candidates = (name for name in (color, *free) if name in examined)
        label = next((name for name in candidates if _is_mostly_distinct(examined[name])), None)
    offered = [name for name in free if options.offers_colours and name != label]
    colours = [item for item in dict.fromkeys([color, shape, *offered]) if item is not None]
    times = None
    if time is not None:
        times = _given_times(head, time)
    elif options.with_timeline and not is_personal:
        times = _find_dates(head, examined)
    return ShownColumns(label, weights, colours, shape, times, is_named_by_index, is_personal)


def _given_times(head: Dataset, time: str | Column) -> Times:
    if isinstance(time, str) and time not in head.headings:  # An array's analysed column.
        return Times(time, None)
    column = head.named_columns([time])[0] if isinstance(time, str) else time
    cells = column[:_EXAMINED_ROWS].to_polars()
    if (form := date_format(cells)) is None and not cells.dtype.is_numeric():
        examples = cells.drop_nulls().cast(pl.String)[:3].to_list()
        raise EigenaxisError("charts.bad_times", examples=examples)
    return Times(time, form)


def _find_dates(head: Dataset, labels: dict[str, pl.Series]) -> Times | None:
    """The index, or else the first label column, that holds dates."""
    candidates: dict[str | None, pl.Series] = {}
    if names_rows(head.index) and head.index.nlevels == 1:
        candidates[None] = Column.of(head.index[:_EXAMINED_ROWS]).to_polars()
    found = (Times(name, date_format(cells)) for name, cells in (candidates | labels).items())
    return next((times for times in found if times.date_format is not None), None)


def _resolve(model: Model, dataset: Dataset, given: Any, purpose: str) -> Any:
    if isinstance(given, str):
        names = dataset.headings or model.column_names
        return names[find_columns([given], names)[0]]
    return None if given is None else dataset.column(given, purpose)


def _is_personal(model: Model, dataset: Dataset, head: Dataset, labels: list[pl.Series]) -> bool:
    """Every column counts, even one that was left out of the analysis and of the page."""
    headings = [*dataset.headings, *head.headings, *(model.columns or ())]
    if head.index is not None:
        index = head.index[:_EXAMINED_ROWS]
        levels = map(index.get_level_values, range(index.nlevels))
        headings += map(str, index.names)
        labels = [*labels, *(pl.Series(list(map(str, level.dropna()))) for level in levels)]
    return is_about_people(headings, model.columns or (), labels)


def _is_mostly_distinct(cells: pl.Series) -> bool:
    return cells.n_unique() > _MIN_DISTINCT_SHARE * len(cells)
