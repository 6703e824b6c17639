"""Telling ids, codes and dates from measurements, where both are written as whole numbers.

A name is judged by its words, so `humid` and `codec_ms` say nothing. Its last word is what the
column holds: `store_id` is an id, whatever its values. Weaker names need the values to agree.
"""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby

import numpy as np

_NAMELESS = re.compile(r"|Unnamed: \d+(?:\.\d+)?|__index_level_\d+__|\.\.\.1")
_WORD_BREAK = re.compile(
    r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[^\x00-\x7f])(?=I[Dd]\b)|(?<=[A-Z])(?=Id)"
)
_REMARK = re.compile(r"(?<=\S)\s*[(\[][^()\[\]]*[)\]]\s*$")
_THING = (
    "row|obs|observation|case|sample|subj|subject|patient|participant|resp|respondent|item|"
    "individual|person|user|cust|customer|client|student|emp|employee|household|hh|account|order|"
    "product|store|site|station|plot|school|geo|obj|object|doc|record"
)
# Only these may be run together with "id", as in `userid`: `humid` and `lipid` are words.
_BEFORE_ID = (
    f"{_THING}|u|uu|gu|pat|child|fam|family|study|prod|sch|dist|district|town|city|county|state|"
    "country|region|firm|company|group|team|player|game|movie|book|member|session|device|animal"
)
_KEY = re.compile(
    rf"(?:{_BEFORE_ID})?id|id(?:no|num)|identifier|(?!(?:en|de|trans|byte)code)\w*code"
    r"|c[oó]digo|zip5?|fips|plz|geoid\d\d|\w*코드\d+"
    r"|\w*(?:코드|번호|아이디|コード|番号|代码|编号|编码|序号)|학번|사번|순번|연번"
)
_SERIAL = re.compile(r"no|nr|num|number")
# With one of these, the name is of a quantity: lines_of_code, id_count, ID (mm).
_QUANTITY = re.compile(
    r"of|per|by|n|num|number|counts?|lines?|total|sum|mean|avg|max|min|size|len|length|rate|ratio"
    r"|score|time|age|pct|percent|bytes|[kmg]b|[kmcμun]?m|[mμun]s|[mμun]a|inch|[개건횟]?수|개|건|명"
)
_COUNTER = re.compile(
    rf"(?:.*[\W_])?(?:no|nr|num|number|index|idx|key)\.?|#|n[°º]|s/?n|seq|seqn|serial|rk|rank|순위"
    rf"|(?:{_THING})(?:s|names?|num|no)?",
    re.IGNORECASE,
)
_DATE_NAME = re.compile(r"(?<![a-z])(?i:date|datum|fecha|ymd)(?![a-z])|Date$|일자|날짜|[월준]일$")
# Every name that the rules above can match has one of these, which clears a wide table quickly.
_HINT = re.compile(
    rf"^$|[^\x00-\x7f]|id|co?d|zip|fips|plz|n[oru]|ind|key|^r(?:an)?k|#|s/?n|se[qr]|{_THING}|dat|fecha|ymd"
)
# Of a name that ends in a digit, with a line break before it.
_NUMBERED_HINT = re.compile(r"\n(?:id|cod|zip|unnamed|\.\.\.)|dat|fecha|ymd|일자|날짜|코드|geoid")
# A spreadsheet's count of days, from 1954 to 2064.
_SERIAL_DATE = re.compile(r"[2-5]\d{4}")
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")
# Fewer numbers than this may rise by chance.
_MIN_RISING = 8
_LETTERED_CODE = re.compile(r"[^\W\d_]{1,4}[-_]?\d+[^\W\d_]?|\d+[-_]?[a-fA-F]")


class Naming(Enum):
    """What a column's name says of its whole numbers."""

    KEY = auto()
    """They are ids or codes: `store_id`, `Zip`, `지역코드`."""
    MAYBE_KEY = auto()
    """They are, if they have the look of it: `code_postal`, `patient_no`."""
    MAYBE_COUNTER = auto()
    """They number the rows, if they go up by one: `No`, `sample`."""
    DATE = auto()
    NONE = auto()
    """There is no name."""
    QUANTITY = auto()


def hinting(names: Sequence[str]) -> list[int]:
    """The positions of the few names that could be other than a quantity's."""
    # Numbered names make up most wide tables, and one search usually clears them all.
    may_be_numbered = _NUMBERED_HINT.search("\n".join(["", *names]).lower())
    return [
        at
        for at, name in enumerate(names)
        if (
            may_be_numbered and _NUMBERED_HINT.search(f"\n{name.lower()}")
            if name[-1:].isdigit()
            else _HINT.search(name.lower())
        )
    ]


@lru_cache(maxsize=4096)
def naming_of(name: str) -> Naming:
    """The strongest reading that the name allows."""
    if not hinting([name]):
        return Naming.QUANTITY
    name = unicodedata.normalize("NFKC", name).strip()
    if _NAMELESS.fullmatch(name):
        return Naming.NONE
    words = _words(_REMARK.sub("", name))
    is_serial = len(words) > 1 and _SERIAL.fullmatch(words[-1])
    words = words[:-1] if is_serial else words
    remark = _words("".join(_REMARK.findall(name)))
    if words and not any(map(_QUANTITY.fullmatch, words + remark)):
        if _KEY.fullmatch(words[-1]):
            return Naming.KEY
        is_short = len(words) > 1 and words[-1] in ("cd", "cod")  # Also cadmium, and a fish.
        if _KEY.fullmatch(words[0]) or is_short or (is_serial and re.fullmatch(_THING, words[-1])):
            return Naming.DATE if _DATE_NAME.search(name) else Naming.MAYBE_KEY
    if _DATE_NAME.search(name):
        return Naming.DATE
    return Naming.MAYBE_COUNTER if _COUNTER.fullmatch(name) else Naming.QUANTITY


def _words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD_BREAK.split(name) if word]


def are_identifiers(name: str, cells: Sequence[str]) -> bool:
    """Whether unsigned whole numbers under this name tell rows or groups apart."""
    naming = naming_of(name)
    if naming is Naming.MAYBE_KEY and cells:
        widths = set(map(len, cells))
        is_fixed_width = len(widths) == 1 and min(widths) > 3
        is_rising = counts_rows(cells) or (len(cells) >= _MIN_RISING and _rises(cells))
        return _words(name)[0] == "id" or is_fixed_width or is_rising
    if naming is Naming.NONE:
        return len(set(cells)) == len(cells)
    return naming is Naming.KEY or (naming is Naming.MAYBE_COUNTER and counts_rows(cells))


def are_dates(name: str, cells: Sequence[str]) -> bool:
    """Whether unsigned whole numbers are dates: 20240131, or a spreadsheet's count of days."""
    is_named = naming_of(name) is Naming.DATE
    if is_named and all(map(_SERIAL_DATE.fullmatch, cells)):
        return True
    is_telling = is_named or (len(cells) > 9 and len(set(cells)) > 1)
    return is_telling and all(map(_COMPACT_DATE.fullmatch, cells))


def may_be_date(value: object) -> bool:
    """Whether one number is reason to ask `are_dates` of its column."""
    return isinstance(value, int | float) and 19_000_101 <= value <= 20_991_231


def are_group_codes(name: str, cells: Sequence[str]) -> bool:
    """Whether whole numbers with some words among them, in row order, are all codes.

    A slip or a missing marker among measurements must stay an error. So one word is not enough,
    and the words must be built like codes (C0, 4b), or else the rows be sorted into the groups.
    """
    if naming_of(name) is Naming.KEY:
        return True
    numbers = [cell for cell in cells if cell.isdecimal()]
    words = [cell for cell in cells if not cell.isdecimal()]
    if len(words) < 2 or not all(re.fullmatch(r"\w[\w -]*", word) for word in words):
        return False
    repeat = 2 * len(set(numbers)) <= len(numbers)
    if all(map(_LETTERED_CODE.fullmatch, words)):
        return repeat or counts_rows(numbers)
    return repeat and len(list(groupby(cells))) == len(set(cells))


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether whole numbers go up by one, but for a few deleted rows."""
    steps = np.diff([float(cell) for cell in cells])
    return _rises(cells) and bool(np.mean(steps == 1) >= 0.75)


def _rises(cells: Sequence[str]) -> bool:
    return len(cells) > 2 and bool((np.diff([float(cell) for cell in cells]) > 0).all())
