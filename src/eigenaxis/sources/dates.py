"""Recognising a label column that holds dates."""

import polars as pl

_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y. %m. %d", "%Y. %m. %d.", "%Y년 %m월 %d일", "%Y%m%d"),
    *("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y", "%d/%m/%y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%b %d, %Y"),
)
_MONTHS = ("%Y-%m", "%Y/%m", "%Y.%m", "%Y년 %m월")
_CLOCKS = (" %H:%M", " %H:%M:%S%.f", " %I:%M:%S %p", " %I:%M %p", "T%H:%M", "T%H:%M:%S%.f")
_ZONED = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z")
_YEARS = (1700, 2200)
_SAMPLE_CELLS = 200
_MIN_SHARE = 0.9


def as_times(cells: pl.Series) -> pl.Series | None:
    """The cells as a Datetime series, with null for a stray one; None unless nearly all are dates.

    Where every cell reads both day first and month first, the reading in which the rows run in
    time is taken, then the one that looks monthly, and failing those the month first.
    """
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.cast(pl.Datetime("us"))
    if cells.dtype != pl.String or not len(present := cells.drop_nulls()):
        return None
    sample = present.gather_every(1 + len(present) // _SAMPLE_CELLS).str.strip_chars()
    if sample.str.contains(r"\d.*\d.*\d.*\d").sum() < _MIN_SHARE * len(sample):
        return None
    forms = [*_DAYS, *_MONTHS]
    if sample.str.contains(":").any():
        forms = [*(day + clock for day in _DAYS for clock in _CLOCKS), *_ZONED]
    fitting = [form for form in forms if _parsed(sample, form).count() >= _MIN_SHARE * len(sample)]
    readings = (_parsed(cells.str.strip_chars(), form) for form in fitting)
    return max(readings, key=_plausibility, default=None)


def _plausibility(times: pl.Series) -> tuple[int, bool, int]:
    return times.count(), times.drop_nulls().is_sorted(), -times.dt.day().n_unique()


def _parsed(cells: pl.Series, form: str) -> pl.Series:
    times = cells.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)
    return times.set(~times.dt.year().is_between(*_YEARS).fill_null(True), None)
