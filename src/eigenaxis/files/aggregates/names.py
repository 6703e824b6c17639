"""What totals and averages are called. Python and Polars both read these expressions."""

import re
from typing import NamedTuple


class Kind(NamedTuple):
    """Names that are trusted alike.

    A *reach* is how far such a row may lie from its statistic, in standard deviations of the rows
    that it stands for. A weighted mean needs some room, and a firm called Total must get little.

    Attributes:
        alone: The reach of a name that occurs once, above or below those rows.
        repeated: The same, where each of several groups has one.
        amid: The reach among those rows.
    """

    pattern: str
    alone: float
    repeated: float
    amid: float
    statistic: str = "mean"


KINDS = (
    Kind(
        r"(?:grand|sub)[ -]?totals?|sous-total|total g[eé]n[eé]ral|nationwide|whole country|world"
        r"|(?:national|world|global|overall|weighted|oecd|eu|state|league)\W+(?:average|mean|total)"
        r"|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|totaal|итого|всего"
        r"|(?:.*\s)?(?:[합총소]\s*계|총합계?)|계|전\s*[체국]|전?\s*세계|(?:.*\s|전[국체]|총)평균"
        r"|[合総總总小]\s*[計计]|[計计]|[総總总]\s*[数數]|全\s*[国國体體球]|世界|全[国國]\s*(?:平均|[計计])",
        alone=1.2,
        repeated=1.2,
        amid=0.45,
    ),
    Kind(
        r"national|overall|all|ensemble|average|avg\.?|mean|median|moyenne|mittelwert|promedio"
        r"|.*\W(?:average|avg\.?|mean)|평\s*균|중앙값|.*平\s*均.?",
        alone=0.53,
        repeated=0.25,
        amid=0.05,
    ),
    Kind(r"total[es]?|sum|global|(?:total|all)\W.*|.*\Wtotal|.*\s(?:계|요약)", 0.32, 0.25, 0.02),
    Kind(r"sd|std\.?|st\.?\s?dev\.?|standard deviation|표준\s?편차", 0.05, 0.05, 0, "deviation"),
    Kind(r"min(?:imum)?\.?|최[소솟저][값점]?|lowest", 0, 0, 0, "least"),
    Kind(r"max(?:imum)?\.?|최[대댓고][값점]?|highest", 0, 0, 0, "most"),
)


def whole_cell(*patterns: str) -> str:
    """An expression for a cell that is such a name, perhaps with a remark or a footnote's mark."""
    return rf"(?i)^[\s\[(<]*(?:{'|'.join(patterns)})\s*(?:\(.*\)|\d\))?[\s:*\])>]*$"


ANY_NAME = whole_cell(*(kind.pattern for kind in KINDS))
PLAIN_NAME = whole_cell(KINDS[0].pattern, "total[es]?|sum|national|average|mean|평균|平均")


def kind_of(name: str) -> int:
    """The position in `KINDS` of the first that a name belongs to, or −1."""
    matches = (at for at, kind in enumerate(KINDS) if re.match(whole_cell(kind.pattern), name))
    return next(matches, -1)


def is_aggregate_name(cell: str) -> bool:
    """Whether a cell could name a total or an average."""
    return re.match(ANY_NAME, cell) is not None
