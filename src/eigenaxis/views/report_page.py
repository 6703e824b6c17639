"""The report as a page: findings and linked charts, in one file that reaches no network."""

import json
from typing import Any

from eigenaxis.analysis.report.overview import Overview
from eigenaxis.views.charts.figure import SIGNALS, Spec, literal
from eigenaxis.views.charts.gallery import Gallery
from eigenaxis.views.charts.pictures import PRINT_SCALE
from eigenaxis.views.charts.points import Points
from eigenaxis.views.charts.style import SMALL_FONT_SIZE, theme
from eigenaxis.views.charts.text import clean
from eigenaxis.views.findings import contents, findings
from eigenaxis.wording import say

_MAX_LISTED_ROWS = 10


def page_content(view: Overview, lang: str) -> dict[str, Any]:
    """What the template `report/page.html` is filled with."""
    gallery = Gallery(view, lang)
    points, data = gallery.points, _packed(gallery)
    *given, _ = (paint.name or say("report.given_colour", lang) for paint in gallery.paints)
    blamed = len(data["charts"].get("blame", ()))
    has_all = blamed == view.sample.flagged.sum()
    return {
        "findings": findings(view, points),
        "contents": contents(points),
        "view": view,
        "charts": {name: gallery.file_name(name) for name in data["charts"]},
        "pairs": [" × ".join(axes.names) for axes in gallery.planes],
        "paints": [*given, say("report.no_colour", lang)],
        "paint": gallery.first_paint,
        "outliers": _listed_outliers(points),
        "no_blame": say(
            f"charts.{'none_flagged' if has_all else 'none_blamed'}", lang, count=blamed
        ),
        "data": data,
    }


def _listed_outliers(points: Points) -> list[dict[str, Any]]:
    if (outliers := points.sample.outliers) is None:
        return []
    count = min(int(outliers.flagged.sum()), _MAX_LISTED_ROWS)
    return [
        {
            "at": at,
            "name": points.names[at],
            "t2": outliers.t2[rank],
            "spe": outliers.spe[rank],
            "blame": list(map(clean, outliers.blame[rank])),
        }
        for rank, at in enumerate(points.sample.worst[:count].tolist())
    ]


def _packed(gallery: Gallery) -> Spec:
    """What `report.js` draws from.

    Variants share most of their layers, so each layer is kept once and referred to by number.
    """
    charts: dict[str, list[Spec]] = {}
    numbers: dict[str, int] = {}
    for name, draw, when in gallery.variants():
        figure = draw()
        layers = [numbers.setdefault(json.dumps(layer), len(numbers)) for layer in figure.layers]
        variant: Spec = {"when": when, "spec": figure.bare() | {"layer": layers}}
        variant |= {"title": figure.title, "lines": list(map(literal, figure.lines()))}
        variant |= {"zooms": figure.zooms}
        if figure.values is not None:
            variant["values"] = "rows" if figure.values is gallery.points.records else figure.values
        charts.setdefault(name, []).append(variant)
    return {
        "charts": charts,
        "layers": list(map(json.loads, numbers)),
        "rows": gallery.points.records,
        "signals": SIGNALS,
        "theme": theme(),
        "smallFontSize": SMALL_FONT_SIZE,
        "printScale": PRINT_SCALE,
    }
