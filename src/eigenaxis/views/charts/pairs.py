"""The scores on every two of a few components, as a triangle of panels."""

from itertools import combinations

import numpy as np

from eigenaxis.analysis.report.bulk import far_rows
from eigenaxis.views.charts.axes import Axes
from eigenaxis.views.charts.colours import ColorEncoding
from eigenaxis.views.charts.figure import Figure, Spec, layer, spanning
from eigenaxis.views.charts.plane import Plane, plain_axis
from eigenaxis.views.charts.points import Points
from eigenaxis.views.charts.style import GREY, WIDTH
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import say

USUAL_COMPONENTS, MAX_COMPONENTS = 4, 8
_GAP, _MIN_SIDE = 12, 110
_BORDER = {"type": "rect", "fill": None, "stroke": GREY, "strokeWidth": 0.7}
# Multiples of this have fractional parts that are spread evenly, and follow no pattern of rows.
_GOLDEN_RATIO = 1.618034


def pairs(axes: Axes, points: Points, colors: ColorEncoding, max_rows: int | None = None) -> Figure:
    """Past `max_rows`, about that many of the sample are drawn, with any far or picked ones."""
    lang, columns = points.lang, axes.among(points.sample)
    values, count = points.sample.scores[:, columns], len(columns) - 1
    side = max((WIDTH + _GAP) // count - _GAP, _MIN_SIDE)
    bulks = [z[~far_rows(z[:, None], points.sample.is_random)] for z in values.T]
    spans = [Plane.around(np.column_stack([bulk, bulk]), equal=False) for bulk in bulks]
    low, high = np.array([(span.low[0], span.high[0]) for span in spans]).T
    share = min((max_rows or len(values)) / len(values), 1)
    is_kept = f"datum.isFar || picked && picked[datum.i] || datum.i * {_GOLDEN_RATIO} % 1 < {share}"
    layers = []
    for across, up in combinations(range(len(columns)), 2):
        plane = Plane(low[[across, up]], high[[across, up]], side)
        titles = {f"z{columns[at]}": axes.titles[at] for at in (across, up)}
        x, y = (f"datum.{name}" for name in titles)
        left, top = across * (side + _GAP), (up - 1) * (side + _GAP)
        dots = points.dots(colors, titles, area=min(0.4 + side / WIDTH, 1))
        dots |= {
            "name": f"rows_{across}_{up}",
            "transform": [*plane.pinned(x, y), {"filter": is_kept}],
        }
        pointers = plane.pointers(x, y) | {"name": f"pointers_{across}_{up}"}
        x_title, y_title = titles.values()
        x_axis = plain_axis(x_title, side) | {"orient": "bottom"} if up == count else None
        y_axis = plain_axis(y_title, side) | {"orient": "left"} if across == 0 else None
        edges = {"x": left, "x2": left + side, "y": top, "y2": top + side}
        layers += [
            layer(_BORDER | edges, [{}]),
            _in_panel(dots, plane, left, top, x_axis, y_axis),
            _in_panel(pointers, plane, left, top, None, None),
        ]
    far = int(np.count_nonzero(((values < low) | (values > high)).any(axis=1)))
    notes = [*axes.notes(lang), say("charts.pairs_note", lang), *points.notes(colors, far)]
    notes += say_if(share < 1, "charts.pairs_thinned", lang, count=max_rows)
    size = count * (side + _GAP) - _GAP
    return Figure(say("charts.pairs", lang), notes, layers, size, size, points.records, "xy")


def _in_panel(
    marks: Spec, plane: Plane, left: int, top: int, x_axis: Spec | None, y_axis: Spec | None
) -> Spec:
    """The layer with scales of its own, over the square that starts at `left` and `top`."""
    x = spanning("x", plane.low[0], plane.high[0], x_axis, range=[left, left + plane.height])
    y = spanning("y", plane.low[1], plane.high[1], y_axis, range=[top + plane.height, top])
    return marks | {"encoding": marks["encoding"] | {"x": x, "y": y}}
