"""The explorer: a page that teaches principal components by hand, on two columns."""

import math
from collections.abc import Iterable
from decimal import Context, Decimal
from functools import reduce
from typing import Any

import numpy as np

from eigenaxis.analysis.report.two_column_sample import (
    MAX_POINTS,
    TwoColumnSample,
    sample_two_columns,
)
from eigenaxis.display import resolve_language
from eigenaxis.errors import EigenaxisError
from eigenaxis.files.atomic import PathLike, check_output
from eigenaxis.names import default_names, printable
from eigenaxis.sources.opening import as_table
from eigenaxis.stats.moments import Moments
from eigenaxis.views.pages import Page, asset, render_page
from eigenaxis.wording import Note, phrases, say

_SHARED_SCRIPTS = ("format", "plane", "chart", "controls")
_SCRIPTS = (*_SHARED_SCRIPTS, "centre", "turn", "probe", "units", "reading", "own", "main")
# As many as the page ever lists.
_LISTED_ROWS = 12
# The page multiplies two variances, after a change of unit.
_MIN_STD, _MAX_STD = 1e-50, 1e50
# Each has its rows, and the probe's starting point as an offset from the mean.
_EXAMPLES = {
    "four_points": ([[5, 3], [4, 4], [1, 1], [2, 0]], [1, 1]),
    "rectangle": ([[2, 1], [-2, 1], [-2, -1], [2, -1]], [2, 1]),
    "cross": ([[1, 0], [0, 1], [-1, 0], [0, -1]], [1, 1]),
    "parabola": ([[-1, 1], [0, 0], [1, 1]], [1, 1]),
}


def explore(
    data: Any = None,
    path: PathLike | None = None,
    columns: Iterable[Any] | None = None,
    lang: str | None = None,
) -> Page:
    """Make an offline page that teaches PCA by hand, on two columns.

    It holds a sample of those columns' values, and no row's name or label. Its reader can also
    type, paste or drag points of their own.

    Args:
        data: Anything that `fit` takes. Rows with a missing cell in the two columns are left
            out. With no data, the page offers small examples that can be checked by hand.
        path: Where to write the page. Without one, the page only shows in a notebook.
        columns: Two names or positions. By default a pair is chosen, and the page says so.
        lang: "en" or "ko". The default follows the locale.

    Returns:
        The page, with `html` and `save(path)`.

    Raises:
        EigenaxisError: If there are not two numeric columns of which one varies, or if `path`
            cannot be written to.

    >>> import eigenaxis as ea
    >>> ea.explore([[5, 3], [4, 4], [1, 1], [2, 0]], lang="en").title
    'Principal components, by hand'
    """
    lang = resolve_language(lang)
    table = as_table(data)
    inputs = () if table is None else table.paths
    if path is not None:
        check_output(path, inputs)
    if data is not None:
        clouds = [_described(sample_two_columns(data if table is None else table, columns), lang)]
    elif columns is None:
        clouds = [_example(name, lang) for name in _EXAMPLES]
    else:
        raise EigenaxisError("views.columns_without_data")
    script = "\n".join(asset(f"explorer/{name}.js") for name in _SCRIPTS)
    words = {name: forms[lang] for name, forms in phrases("explorer").items()}
    page = render_page(
        "explorer/page.html",
        title=say("explorer.title", lang),
        lang=lang,
        styles=[asset("explorer/style.css")],
        scripts=[f'"use strict";\n{script}'],
        data={"clouds": clouds, "words": words, "maxPoints": MAX_POINTS},
        inputs=inputs,
        choices=list(_EXAMPLES) if data is None else ["given"],
    )
    if path is not None:
        page.save(path)
    return page


def _example(name: str, lang: str) -> dict[str, Any]:
    rows, probe = _EXAMPLES[name]
    described = _described(sample_two_columns(rows, ["x₁", "x₂"]), lang)
    return described | {"probe": probe, "about": say(f"explorer.{name}_about", lang)}


def _described(cloud: TwoColumnSample, lang: str) -> dict[str, Any]:
    """All that the page's script knows of the data."""
    moments = cloud.moments
    names = [printable(name) for name in moments.columns or default_names(2)]
    _require_spread(moments, names)
    correlation = float(moments.correlation[0, 1])
    constant = [name for name, std in zip(names, moments.std, strict=True) if not std]
    warnings = [Note("explorer.constant", {"column": name}) for name in constant]
    if moments.rank == 1 and not constant:
        correlation = math.copysign(1.0, correlation)
        warnings = [Note("explorer.collinear")]
    about = "explorer.about_moments" if moments.n_rows is None else "explorer.about"
    notes = [*warnings, *cloud.notes]
    points = cloud.points * (moments.std > 0)
    return {
        "names": names,
        "about": say(about, lang, first=names[0], second=names[1], count=moments.n_rows),
        "notes": [_sentence(note, lang) for note in notes if not _is_on_reading(note)],
        "readingNotes": [_sentence(note, lang) for note in notes if _is_on_reading(note)],
        "mean": moments.mean.tolist(),
        "meanText": _written(moments, np.zeros(2)),
        "std": moments.std.tolist(),
        "correlation": correlation,
        "points": points.tolist(),
        "rowTexts": [_written(moments, point) for point in points[:_LISTED_ROWS]],
    }


def _is_on_reading(note: Note) -> bool:
    return note.code.startswith("files.") or note.code == "fit.labels"


def _sentence(note: Note, lang: str) -> str:
    """Without the rows and sheet names that it quotes, which may name people."""
    withheld = dict.fromkeys(note.parameters.keys() & {"text", "sheet", "others"}, "…")
    return printable(say(note.code, lang, **{**note.parameters, **withheld}))


def _require_spread(moments: Moments, names: list[str]) -> None:
    if not moments.rank:
        raise EigenaxisError("views.both_constant", columns=names)
    for name, std in zip(names, moments.std.tolist(), strict=True):
        if std and not _MIN_STD <= std <= _MAX_STD:
            bounds = {"low": _MIN_STD, "high": _MAX_STD}
            raise EigenaxisError("views.extreme_spread", name=name, std=std, **bounds)


def _written(moments: Moments, offsets: Any) -> list[str]:
    """The mean plus the offsets, to the digits that the spread calls for.

    Under a large offset those are more digits than a script's numbers hold.
    """
    centre, texts = moments.scatter.centre, []
    for *terms, std in zip(centre.origin, centre.offset, offsets, moments.std, strict=True):
        value = reduce(Context(prec=120).add, map(Decimal, terms))
        places = max(2, 2 - math.floor(math.log10(std))) if std else 0
        text = f"{value:z.{places}f}".rstrip("0").rstrip(".") if std else f"{float(value):z.12g}"
        texts.append(text.replace("-", "−"))
    return texts
