"""The control chart: T² above SPE, against time or the rows' order."""

from datetime import datetime, timedelta

import numpy as np

from eigenaxis.analysis.outliers.result import Outliers
from eigenaxis.analysis.report.timeline import Timeline
from eigenaxis.views.charts import figure, style
from eigenaxis.views.charts.figure import Figure, Spec, layer, nominal, number, records
from eigenaxis.views.charts.outlier_charts import limit_notes, reach_of
from eigenaxis.views.charts.plane import plain_axis
from eigenaxis.views.charts.points import Points
from eigenaxis.views.charts.text import clean
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import say

_WIDTH, _PANEL_HEIGHT, _GAP = 760, 140, 28
_MAX_DOTTED, _MAX_LARGE_ALARMS = 120, 2000
_DAY = 86_400_000
# Each tick shows the units from the year down to its own, in digits that suit both languages.
_TICK_FORMATS = {"year": "%Y", **dict.fromkeys(("quarter", "month"), "%Y-%m")}
_TICK_FORMATS |= dict.fromkeys(("week", "date"), "%Y-%m-%d")
_TICK_FORMATS |= {"hours": "%H:%M", "minutes": "%H:%M", "seconds": "%H:%M:%S"}


def control_chart(
    points: Points, timeline: Timeline, result: Outliers, n_components: int
) -> Figure:
    """A panel for each statistic that has a limit, with the alarms marked."""
    lang, sample = points.lang, points.sample
    count = 2 if result.spe_flag_limit or timeline.spe.any() else 1
    limits = np.array([result.t2_flag_limit, result.spe_flag_limit])[:count]
    reach = reach_of(np.column_stack([sample.t2, sample.spe])[:, :count], limits, sample.is_random)
    x, layers = _time_channel(timeline, lang), []
    for at, (field, name) in enumerate([("t2", "T²"), ("spe", "SPE")][:count]):
        top = _GAP // 2 + at * (_PANEL_HEIGHT + _GAP)
        scale = {"type": "pow", "exponent": reach.exponent, "range": [top + _PANEL_HEIGHT, top]}
        y = figure.spanning("y", 0, reach.high[at], None, **scale)
        layers += _panel(field, name, float(limits[at]), x, y, len(timeline.t2), lang)
    statistics = np.column_stack([timeline.t2, timeline.spe])[:, :count]
    counts = {"count": n_components, "flagged": sample.n_flagged, "total": sample.count}
    notes = [
        say("charts.control_note", lang, **counts),
        *say_if(count == 1, "charts.no_spe", lang),
        *limit_notes(result, reach, lang),
        *say_if((statistics > reach.high).any(), "charts.control_far", lang),
        *say_if(len(timeline.t2) < sample.count, "charts.control_thinned", lang),
        *say_if(timeline.undated, "charts.undated", lang, count=timeline.undated),
    ]
    height = count * (_PANEL_HEIGHT + _GAP) - _GAP // 2
    title, values = say("charts.control", lang), _records(points, timeline)
    return Figure(title, notes, layers, height, _WIDTH, values, panelled="y")


def _records(points: Points, timeline: Timeline) -> list[Spec]:
    """A row that the other charts draw has their `i` and its name."""
    known = {number: at for at, number in enumerate(points.sample.numbers.tolist())}
    times = [int(time) if time.is_integer() else time for time in timeline.times.tolist()]
    values = records(t=times, n=timeline.numbers, t2=timeline.t2, spe=timeline.spe)
    for row in values:
        if (at := known.get(row["n"])) is not None:
            row |= {"i": at, "name": points.names[at]} if points.sample.names[at] else {"i": at}
    return values


def _time_channel(timeline: Timeline, lang: str) -> Spec:
    first, last = timeline.times[[0, -1]].tolist()
    margin = 0.01 * (last - first) or (_DAY if timeline.is_dated else 1)
    title = say("charts.row", lang) if timeline.name is None else clean(timeline.name)
    if timeline.is_dated and last - first < 2 * _DAY:  # No tick may fall on a midnight.
        title = f"{title} ({datetime(1970, 1, 1) + timedelta(milliseconds=first):%Y-%m-%d})".strip()
    axis = plain_axis("", _WIDTH) | {"title": figure.literal(title), "tickCount": 7}
    channel = figure.spanning("t", first - margin, last + margin, axis)
    if timeline.is_dated:
        axis["format"] = _TICK_FORMATS
        # Vega-Lite would wrap the numbers of a plain domain in calls that take them for years.
        scale = {"type": "utc", "domainRaw": {"expr": str(channel["scale"]["domain"])}}
        channel |= {"type": "temporal", "scale": scale}
    elif timeline.name is not None:  # Years take no comma.
        axis["format"] = ".10~g"
    return channel


def _panel(
    field: str, name: str, limit: float, x: Spec, y: Spec, n_rows: int, lang: str
) -> list[Spec]:
    high = y["scale"]["domain"][1]
    when = "datum.t"
    if x["type"] == "temporal":
        when = f"utcFormat(datum.t, datum.t % {_DAY} ? '%Y-%m-%d %H:%M:%S' : '%Y-%m-%d')"
    numbered = repr(say("charts.row_number", lang, number="{}")).replace("{}", "' + datum.n + '")
    steps = {"y": f"min(datum.{field}, {high})", "when": when, "row": f"datum.name || {numbered}"}
    steps |= {"isAlarm": f"datum.{field} > {figure.rounded(limit)}"}
    steps |= {"isPicked": "picked && picked[datum.i]"}
    transform = [{"calculate": how, "as": own} for own, how in steps.items()]
    usual, alarm = 20 if n_rows <= _MAX_DOTTED else 0, 24 if n_rows < _MAX_LARGE_ALARMS else 12
    dots = layer(
        {"type": "point", "filled": True, "opacity": 1, "strokeWidth": 0.8},
        None,
        x=x,
        y=y,
        fill=_by_expression(f"datum.isAlarm ? '{style.ORANGE}' : '{style.BLUE}'"),
        stroke=_by_expression(f"datum.isPicked ? '{style.INK}' : null"),
        shape=_by_expression(f"datum.{field} > {high} ? 'triangle-up' : 'circle'"),
        size=_by_expression(
            f"max(datum.isPicked ? max(25, 170 / sqrt(picked.count)) : 0, "
            f"datum.{field} > {high} ? 70 : datum.isAlarm ? {alarm} : {usual})"
        ),
    )
    dots["encoding"]["tooltip"] = [
        nominal("row"),
        nominal("when", title=say("charts.time", lang)),
        number(field, title=name, format=style.TOOLTIP_FORMAT),
    ]
    seen = [] if usual else [{"filter": "datum.isAlarm || datum.isPicked"}]
    axis = plain_axis(name, _PANEL_HEIGHT) | {"orient": "left", "minExtent": 30}
    line = {
        "type": "line",
        "color": style.BLUE,
        "strokeWidth": 1,
        "strokeJoin": "round",
        "order": False,
    }
    words = [{"y": limit, "text": say("charts.limit", lang, statistic=name, limit=limit)}]
    text = style.VALUE_TEXT | {"color": style.ORANGE, "align": "right", "baseline": "bottom"}
    above = {"value": y["scale"]["range"][1] - 2}
    return [
        layer(line, None, x=x, y=y | {"axis": axis}) | {"transform": transform[:1]},
        layer(style.THRESHOLD_RULE, words, y=y),
        layer(text, words, x={"value": "width"}, y=above, text="text"),
        dots | {"name": f"rows_{field}", "transform": transform + seen},
    ]


def _by_expression(expression: str) -> Spec:
    return {"value": {"expr": expression}}
