"""Recognising and reading a label column that holds dates, as people write them."""

import re
from collections.abc import Iterable
from datetime import datetime

import numpy as np
import polars as pl

from eigenaxis.floats import Floats

# Of the day, once its separators are hyphens. Where two suit a column equally, the first is taken.
_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%Y-%m", "%YM%m", "%m-%d-%Y", "%d-%m-%Y", "%m-%Y"),
    *("%m-%d-%y", "%d-%m-%y", "%y-%m-%d"),
    *("%d-%b-%Y", "%d%b%Y", "%b-%d-%Y", "%Y-%b", "%b-%Y", "%d-%b-%y", "%b-%y"),
)
_CLOCK = r"(?:^|[T\s])(?:오[전후]\s*)?(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))?"
_SEPARATORS = re.compile(r"[\s./,년월일-]+")
_QUARTER = re.compile(r"(?<=^\d{4})[ .년-]*(?:Q([1-4])|([1-4])(?:/4|분기|/4분기))$")
_MONTH_ENDING = re.compile(r"(?<=[A-Za-z]{3})[A-Za-z]+")
# Numbers such as 1.2.10 and 201234 are versions and codes.
_CODE = re.compile(r"\d{1,7}|\d[.-]\d\d?[.-]\d\d?|\d\d[.-]\d[.-]\d\d?")
_YEARS = range(1700, 2200)
_MIN_READ_SHARE = 0.9
_FIRST_LOOK, _MAX_EXAMINED = 10, 400
_EPOCH = datetime(1970, 1, 1)


def as_times(cells: pl.Series) -> pl.Series | None:
    """As a Datetime series, with null for a stray cell; None unless nearly all are dates."""
    if (form := date_format(cells)) is None:
        return None
    microseconds = pl.Series(1000 * read_dates(cells, form)).fill_nan(None)
    return microseconds.cast(pl.Int64).cast(pl.Datetime("us"))


def date_format(cells: pl.Series) -> str | None:
    """The format that reads these cells, "" if their type is dates, or None if they are not dates.

    Where day first and month first both read, the one that gives the first of each month is taken,
    or else the one under which neighbouring rows lie closest.
    """
    if cells.dtype in (pl.Date, pl.Datetime):
        return ""
    if cells.dtype != pl.String:
        return None
    cells = cells.drop_nulls()
    if not cells[:_MAX_EXAMINED].str.contains(r"\d{4}|\d\D+\d+\D+\d|\D{3}.\d\d$").any():
        return None
    days, doubts = _days(cells).unique(maintain_order=True), {}
    has_clock = cells[:_MAX_EXAMINED].str.contains(r"[1-9]:").any()
    for form in _FORMATS:
        if np.isnan(_read_days(days[:_FIRST_LOOK], form)).all():
            continue
        times = _read_days(days[:_MAX_EXAMINED], form)
        dates = times[~np.isnan(times)].astype("datetime64[ms]")
        if len(dates) >= _MIN_READ_SHARE * len(times):
            is_monthly = not has_clock and (dates == dates.astype("datetime64[M]")).all()
            doubts[form] = -len(dates), not is_monthly, np.abs(np.diff(dates)).sum()
    return min(doubts, key=doubts.__getitem__, default=None)


def read_dates(cells: pl.Series, form: str) -> Floats:
    """Milliseconds since 1970 on the data's own clock, and NaN where there is no date."""
    if cells.dtype in (pl.Date, pl.Datetime):
        local = cells.cast(pl.Datetime) if cells.dtype == pl.Date else cells
        return local.dt.replace_time_zone(None).dt.epoch("ms").cast(pl.Float64).to_numpy()
    cells = cells.cast(pl.String).fill_null("")
    known = (days := _days(cells)).unique()
    midnights = days.replace_strict(known, _read_days(known, form), return_dtype=pl.Float64)
    times: Floats = midnights.to_numpy()
    return times + 1000 * _seconds(cells) if cells.str.contains(":", literal=True).any() else times


def _days(cells: pl.Series) -> pl.Series:
    return cells.str.replace(r"[T\s](?:오[전후]\s*)?\d{1,2}:.*", "").str.strip_chars()


def _read_days(days: Iterable[str], form: str) -> Floats:
    return np.array([_read_day(day, form) for day in days], float)


def _read_day(text: str, form: str) -> float:
    day = _QUARTER.sub(lambda found: f"-{3 * int(found[1] or found[2]) - 2}", text)
    day = _MONTH_ENDING.sub("", _SEPARATORS.sub("-", day).strip("-"))
    try:
        date = datetime.strptime(day, form)
    except ValueError:
        return np.nan
    is_date = date.year in _YEARS and not _CODE.fullmatch(text)
    return 1000 * (date - _EPOCH).total_seconds() if is_date else np.nan


def _seconds(cells: pl.Series) -> Floats:
    """Since midnight."""
    clock = cells.str.extract_groups(_CLOCK).struct.unnest().cast(pl.Float64).fill_null(0)
    hours, minutes, seconds = clock.to_numpy().T
    is_early, is_late = (cells.str.contains(half) for half in (r"(?i)am$|오전", r"(?i)pm$|오후"))
    hours = np.where(is_early | is_late, hours % 12 + 12 * is_late.to_numpy(), hours)
    total: Floats = 3600 * hours + 60 * minutes + seconds
    return total
