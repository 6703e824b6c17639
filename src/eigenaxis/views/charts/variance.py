"""Charts of how the variance is shared out among the components."""

import numpy as np

from eigenaxis.analysis.n_components.recommendation import (
    ComponentChoice,
    known_variances,
    mean_squared_errors,
)
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.views.charts.figure import (
    Figure,
    Spec,
    layer,
    nominal,
    records,
    spanning,
    value_axis,
)
from eigenaxis.views.charts.style import BLUE, GREEN, GREY, INK, ORANGE, THRESHOLD_RULE, VALUE_TEXT
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import format_share, say

_HEIGHT = 250
_MIN_SHOWN, _MAX_SHOWN = 10, 400
_MAX_DOTS = 30
# With a first eigenvalue this many times the mean, a linear scale would hide where the lines cross.
_DWARFING = 20
_COLOURS, _DASHES = [BLUE, ORANGE, GREEN], [[1, 0], [5, 3], [2, 2]]


def scree(model: Model, chosen: int | None, lang: str) -> Figure:
    """Each component's share of the variance, the running total, and a line after `chosen`."""
    eigenvalues, notes = _shown(model, chosen, lang)
    shares, count = eigenvalues / model.total_variance, len(eigenvalues)
    k, totals = np.arange(1, count + 1), shares.cumsum()
    facts = records(component=k, eigenvalue=eigenvalues, share=shares, total=totals)
    values = records(
        k=k,
        left=k - 0.46,
        right=k + 0.46,
        zero=0 * k,
        share=shares,
        total=np.minimum(totals, 1),
        text=map(format_share, shares),
        colour=np.where(k <= (count if chosen is None else chosen), BLUE, GREY),
        tip=[say("charts.scree_tip", lang, **each) for each in facts],
    )
    x = _count_axis("left", 0.4, count, say("charts.component", lang))
    y = spanning(
        "share", 0, 1.06 * totals[-1], value_axis(say("charts.share", lang), format=".3~p")
    )
    layers = [
        layer(
            {"type": "rect"}, values, x=x, x2="right", y=y, y2="zero", fill="colour", tooltip="tip"
        ),
        *_line(values, INK, x="k", y="total"),
    ]
    if count <= _MIN_SHOWN:
        # The running total starts at the top of the first bar, so that label goes inside.
        above, inside = VALUE_TEXT | {"dy": -9}, VALUE_TEXT | {"dy": 12, "color": "white"}
        for mark, bars in (above, values[1:]), (inside, values[:1]):
            layers.append(layer(mark, bars, x="k", y="share", text="text"))
    if chosen:
        words = say("charts.chosen", lang, count=chosen, share=float(shares[:chosen].sum()))
        layers += _cut(min(chosen, count) + 0.5, words, count)
    notes = [say("charts.scree_note", lang), *notes]
    return Figure(say("charts.scree", lang), notes, layers, _HEIGHT)


def eigenvalue_scree(model: Model, choice: ComponentChoice | None, lang: str) -> Figure:
    """Cattell's (1966) scree plot, with the lines of Kaiser's rule and of parallel analysis."""
    answers = [] if choice is None else [choice.rules["kaiser"], choice.rules["parallel"]]
    values, notes = _shown(model, max((count or 0 for count in answers), default=0), lang)
    count, mean = len(values), model.total_variance / np.count_nonzero(model.std)
    k, kaiser = np.arange(1, count + 1), say("charts.kaiser", lang, mean=mean)
    lines = {say("charts.eigenvalue", lang): values, kaiser: np.full(count, mean)}
    if choice is not None:
        lines[say("charts.parallel", lang)] = choice.thresholds[:count]
    tips = [
        "\n".join(
            [
                f"PC{at + 1}",
                *(
                    f"{name}: {line[at]:.4g}"
                    for name, line in lines.items()
                    if name != kaiser and at < len(line)
                ),
            ]
        )
        for at in range(count)
    ]
    is_steep = values[0] > _DWARFING * mean
    high = 1.08 * max(line.max() for line in lines.values())
    axis = value_axis(say("charts.eigenvalue", lang), grid=False)
    y = spanning("value", 0, high, axis, type="sqrt" if is_steep else "linear")
    x = _count_axis("k", 0.4, count, say("charts.component", lang))
    drawn = [
        point
        for name, line in lines.items()
        for point in records(k=k[: len(line)], value=line, line=[name] * len(line))
    ]
    legend = {"title": None, "columns": 1, "labelLimit": 0, "symbolType": "stroke"}
    colours, dashes = ({"domain": list(lines), "range": own} for own in (_COLOURS, _DASHES))
    looks = {
        "color": nominal("line", scale=colours, legend=legend),
        "strokeDash": nominal("line", scale=dashes, legend=legend),
    }
    layers = [
        layer({"type": "line", "strokeWidth": 1.5}, drawn, x=x, y=y, **looks),
        _line(records(k=k, value=values, tip=tips), BLUE, x="k", y="value")[1],
    ]
    code = "charts.eigenvalues_no_parallel" if choice is None else "charts.eigenvalues_note"
    notes = [say(code, lang), *say_if(is_steep, "charts.root_scale", lang), *notes]
    return Figure(say("charts.eigenvalues", lang), notes, layers, _HEIGHT)


def reconstruction_error(model: Model, chosen: int | None, lang: str) -> Figure:
    """The mean squared error of a row, against the number of components kept."""
    eigenvalues, notes = _shown(model, chosen, lang)
    count = len(eigenvalues)
    errors = mean_squared_errors(model)[: count + 1]
    tips = [
        say("charts.error_tip", lang, count=k, error=error, share=error / errors[0])
        for k, error in enumerate(errors)
    ]
    x = _count_axis("k", -0.4, count, say("charts.components_kept", lang))
    y = spanning("error", 0, 1.08 * errors[0], value_axis(say("charts.mean_squared_error", lang)))
    layers = _line(records(k=range(len(errors)), error=errors, tip=tips), BLUE, x=x, y=y)
    if chosen and chosen < len(errors):
        words = say("charts.error_at", lang, count=chosen, error=errors[chosen])
        layers += _cut(chosen, words, count)
    units = (
        "charts.error_standardized"
        if model.preprocessing.has_unit_variances
        else "charts.error_raw"
    )
    return Figure(say("charts.error", lang), [say(units, lang), *notes], layers, _HEIGHT)


def _shown(model: Model, chosen: int | None, lang: str) -> tuple[Floats, list[str]]:
    """The eigenvalues to draw, and a sentence if they may not be all."""
    known, chosen = known_variances(model), chosen or 0
    count = min(max(_MIN_SHOWN, chosen * 3 // 2), max(_MAX_SHOWN, chosen), len(known))
    if model.spectrum is None:
        return known[:count], [say("charts.first_known_components", lang, count=count)]
    is_cut = count < len(known)
    notes = say_if(is_cut, "charts.first_components", lang, count=count, total=len(known))
    return known[:count], notes


def _count_axis(name: str, low: float, count: int, title: str) -> Spec:
    axis: Spec = {"title": title, "grid": False, "format": "d", "labelFlush": False}
    if count <= _MIN_SHOWN:
        axis |= {"values": list(range(int(low > 0), count + 1)), "tickCount": count + 1}
    return spanning(name, low, count + 0.6, axis)


def _line(values: list[Spec], colour: str, **position: Spec | str) -> list[Spec]:
    # Dots that would crowd are invisible, but still show their tooltips.
    dot = {"type": "circle", "color": colour, "opacity": int(len(values) <= _MAX_DOTS), "size": 36}
    return [
        layer({"type": "line", "color": colour, "strokeWidth": 1.5}, values, **position),
        layer(dot, values, **position, tooltip="tip"),
    ]


def _cut(position: float, words: str, count: int) -> list[Spec]:
    """An upright line, with words above it on the side that has room."""
    text: Spec = {"type": "text", "color": ORANGE, "fontWeight": "bold", "baseline": "bottom"}
    text |= {"align": "right" if position > count / 2 else "left", "dy": -3}
    values = [{"k": position, "text": words}]
    return [
        layer(THRESHOLD_RULE, values, x="k"),
        layer(text, values, x="k", y={"value": 0}, text="text"),
    ]
