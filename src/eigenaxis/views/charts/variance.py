"""Charts of how the variance is shared out among the axes."""

from eigenaxis.analysis.n_components.recommendation import known_variances, mean_squared_errors
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.views.charts.figure import (
    BLUE,
    GREY,
    INK,
    MUTED,
    NUMBER_FORMAT,
    ORANGE,
    Figure,
    Spec,
    layer,
    nominal,
    rounded,
    spanning,
)
from eigenaxis.wording import say

_HEIGHT = 250
_FEWEST_SHOWN, _MOST_SHOWN = 10, 400
_MOST_MARKED = 30


def scree(model: Model, chosen: int | None, lang: str) -> Figure:
    """Each axis's share of the variance, the running total, and a line after `chosen` axes."""
    variances, notes = _shown(model, chosen, lang)
    shares = variances / model.total_variance
    values = [
        {
            "k": k,
            "left": k - 0.38,
            "right": k + 0.38,
            "zero": 0,
            "share": rounded(share),
            "total": rounded(min(total, 1)),
            "text": f"{share:.1%}" if share >= 0.0005 else "<0.1%",
            "colour": BLUE if chosen is None or k <= chosen else GREY,
            "tip": say(
                "charts.scree_tip", lang, component=k, variance=variance, share=share, total=total
            ),
        }
        for k, (variance, share, total) in enumerate(
            zip(variances, shares, shares.cumsum(), strict=True), 1
        )
    ]
    tip = nominal("tip")
    y_axis = {"title": say("charts.share", lang), "format": ".3~p", "tickCount": 5}
    bars = layer(
        {"type": "rect"},
        values,
        x=_count_axis("left", 0.4, len(values), say("charts.component", lang)),
        x2="right",
        y=spanning("share", 0, 1.06 * shares.sum(), y_axis),
        y2="zero",
        fill=nominal("colour", scale=None),
        tooltip=tip,
    )
    layers = [bars, *_line(values, "total", INK)]
    if len(values) <= _FEWEST_SHOWN:
        # The running total starts at the top of the first bar, so that label goes inside.
        text = {"type": "text", "dy": -9, "fontSize": 10, "color": MUTED}
        layers.append(layer(text, values[1:], x="k", y="share", text=nominal("text")))
        first = text | {"dy": 12, "color": "white"}
        layers.append(layer(first, values[:1], x="k", y="share", text=nominal("text")))
    if chosen:
        words = say("charts.chosen", lang, count=chosen, share=float(shares[:chosen].sum()))
        layers += _cut(min(chosen, len(values)) + 0.5, words, len(values))
    return Figure(
        say("charts.scree", lang), [say("charts.scree_note", lang), *notes], layers, _HEIGHT
    )


def reconstruction_error(model: Model, chosen: int | None, lang: str) -> Figure:
    """The mean squared error of a row, against the number of axes kept."""
    variances, notes = _shown(model, chosen, lang)
    errors = mean_squared_errors(model)[: len(variances) + 1]
    values = [
        {
            "k": k,
            "error": rounded(error),
            "tip": say("charts.error_tip", lang, count=k, error=error, share=error / errors[0]),
        }
        for k, error in enumerate(errors)
    ]
    layers = _line(values, "error", BLUE)
    y_axis = {
        "title": say("charts.mean_squared_error", lang),
        "format": NUMBER_FORMAT,
        "tickCount": 5,
    }
    layers[0]["encoding"] |= {
        "x": _count_axis("k", -0.4, len(variances), say("charts.components_kept", lang)),
        "y": spanning("error", 0, 1.08 * errors[0], y_axis),
    }
    if chosen and chosen < len(errors):
        layers += _cut(
            chosen, say("charts.error_at", lang, count=chosen, error=errors[chosen]), len(variances)
        )
    units = "charts.error_standardized" if model.standardized else "charts.error_raw"
    return Figure(say("charts.error", lang), [say(units, lang), *notes], layers, _HEIGHT)


def _shown(model: Model, chosen: int | None, lang: str) -> tuple[Floats, list[str]]:
    known = known_variances(model)
    count = min(
        max(_FEWEST_SHOWN, (chosen or 0) * 3 // 2), max(_MOST_SHOWN, chosen or 0), len(known)
    )
    if model.spectrum is None:
        return known[:count], [say("charts.first_known_components", lang, count=count)]
    is_cut = count < len(known)
    return known[:count], [
        say("charts.first_components", lang, count=count, total=len(known))
    ] * is_cut


def _count_axis(name: str, low: float, count: int, title: str) -> Spec:
    axis: Spec = {"title": title, "grid": False, "format": "d", "labelFlush": False}
    if count <= _FEWEST_SHOWN:
        axis["values"] = list(range(int(low > 0), count + 1))
    return spanning(name, low, count + 0.6, axis)


def _line(values: list[Spec], name: str, colour: str) -> list[Spec]:
    dot = {
        "type": "circle",
        "color": colour,
        "opacity": 1 if len(values) <= _MOST_MARKED else 0,
        "size": 36,
    }
    return [
        layer({"type": "line", "color": colour, "strokeWidth": 1.5}, values, x="k", y=name),
        layer(dot, values, x="k", y=name, tooltip=nominal("tip")),
    ]


def _cut(position: float, words: str, count: int) -> list[Spec]:
    is_late = position > 0.6 * count
    text: Spec = {"type": "text", "color": ORANGE, "fontWeight": "bold", "baseline": "bottom"}
    text |= {"align": "right" if is_late else "left", "dy": -3}
    values = [{"k": position, "text": words}]
    return [
        layer(
            {"type": "rule", "color": ORANGE, "strokeDash": [5, 3], "strokeWidth": 1.5},
            values,
            x="k",
        ),
        layer(text, values, x="k", y={"value": 0}, text=nominal("text")),
    ]
