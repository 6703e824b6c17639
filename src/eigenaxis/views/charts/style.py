"""The look that all charts share: sizes, colours, fonts and number formats."""

from typing import Any

WIDTH = 360
"""Of a plot, in pixels. With its axes, it is still legible when shrunk to fit a phone."""
FONT_SIZE, SMALL_FONT_SIZE = 12, 11
INK, MUTED, GREY, RULE = "#1b2430", "#566170", "#aab3bf", "#e6eaef"
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
# Colours for colour-blind readers: Okabe and Ito's, then Paul Tol's, then black.
_OKABE_ITO = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9")
PALETTE = (*_OKABE_ITO, "#332288", "#882255", "#999933", "#000000")
DIVERGING = ("#2166ac", "#92c5de", "#f7f7f7", "#f4a582", "#b2182b")
NUMBER_FORMAT = ",.7~g"
TOOLTIP_FORMAT = ",.5~g"
THRESHOLD_RULE = {"type": "rule", "stroke": ORANGE, "strokeDash": [5, 3], "strokeWidth": 1.5}
VALUE_TEXT = {"type": "text", "fontSize": SMALL_FONT_SIZE, "color": MUTED}

# Numbers always use these, since Korean fonts may lack a minus sign.
LATIN_FONTS = "Arial, Helvetica, Liberation Sans, sans-serif"
_KOREAN_FONTS = (
    "Apple SD Gothic Neo, Malgun Gothic, Noto Sans CJK KR, Noto Sans KR, NanumBarunGothic, "
    "NanumGothic"
)
_GUIDE = {
    "labelColor": MUTED,
    "labelFontSize": SMALL_FONT_SIZE,
    "titleColor": INK,
    "titleFontSize": FONT_SIZE,
    "titleFontWeight": "normal",
}
_THEME = {
    "aria": False,
    "background": "white",
    "view": {"stroke": None},
    "axis": {
        **_GUIDE,
        "domainColor": GREY,
        "tickColor": GREY,
        "gridColor": RULE,
        "titlePadding": 8,
        "labelFont": LATIN_FONTS,
    },
    "legend": {
        **_GUIDE,
        "orient": "bottom",
        "layout": {"bottom": {"direction": "vertical"}},
        "offset": 10,
        "labelFontSize": FONT_SIZE,
        "titleLimit": WIDTH,
    },
    "text": {"color": INK, "fontSize": FONT_SIZE},
    "title": {
        "anchor": "start",
        "color": INK,
        "fontSize": 15,
        "offset": 12,
        "subtitleColor": MUTED,
        "subtitleFontSize": SMALL_FONT_SIZE,
        "subtitleLineHeight": 15,
        "subtitlePadding": 6,
    },
}


def theme(korean_first: bool = False) -> dict[str, Any]:
    """Vega-Lite's `config`."""
    fonts = (_KOREAN_FONTS, LATIN_FONTS) if korean_first else (LATIN_FONTS, _KOREAN_FONTS)
    return {**_THEME, "font": ", ".join(fonts)}
