"""Telling from its headings and cells that a table is about people."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

_MAX_EXAMINED_CELLS = 200
_PERSON = (
    "patient|respondent|participant|employee|student|pupil|customer|client|user|member|person"
    "|applicant|candidate|passenger|donor|환자|응답자|참가자|참여자|피험자|대상자|직원|사원|학생"
    "|고객|회원|사용자|지원자|수험생|담당자|보호자"
)
# These match a whole heading, without its spaces and marks: "patients" and "환자수" are counts.
_IDENTITY_HEADING = re.compile(
    rf"(?:{_PERSON})(?:id|no|nr|number|code|name|명|이름|번호|코드|아이디)?"
    r"|.*(?:surname|forename|(?:first|last|given|middle|maiden)name|성명|성함|생년월일)"
    r"|fullname|nickname|subjectid|dob|dateofbirth|birth(?:date|day)|ssn|mrn"
    r"|(?:socialsecurity|passport|(?:tele|cell|mobile)?phone|mobile)(?:no|number)"
    r"|(?:email|ip|home)address|이름|학번|사번|.*(?:주민(?:등록)?|여권|전화|휴대폰|핸드폰)번호"
)
# In an analysed column these may be amounts, as of spending on each channel.
_CONTACT_HEADING = re.compile(
    rf"(?:{_PERSON})?(?:email|(?:tele|cell)?phone|tel|이메일|전화|휴대전화|휴대폰|핸드폰|연락처)"
)
# Countries and products have a name too, but none of these beside it.
_TRAITS = {"age", "sex", "gender", "salary", "diagnosis", "나이", "연령", "성별"}
_IDENTIFYING_CELL = re.compile(
    r"""(?:.*[\s<])?[\w.+'-]+@[\w-]+(?:\.[\w-]+)*\.[^\W\d]{2,}>?  # e-mail address
    |\+\d{1,3}[ -]?\(?\d[\d ()-]{6,}                    # international phone number
    |\(?0\d{1,4}(?:\)\ ?|[ .-])\d{3,4}[ .-]?\d{3,4}     # national, with an area code
    |01[016789]\d{7,8}|07\d{9}|0\d(?:[ .]\d\d){4}       # Korean, British and French
    |(?:1[ .-])?(?:\(\d{3}\)\ ?|\d{3}[ .-])\d{3}[ .-]\d{4}  # North American
    |(?:\d{1,3}\.){3}\d{1,3}(?::\d+)?                   # IPv4
    |(?:[\da-f]{1,4}:){7}[\da-f]{1,4}|[\da-f:]+::[\da-f:]+  # IPv6
    |\d\d[01]\d[0-3]\d\ ?-\ ?[1-8][\d*]{6}              # Korean resident number
    |\d{3}-\d\d-\d{4}                                   # US social security number
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MAX_CELL_LENGTH = 120


def is_about_people(
    headings: Iterable[str], analysed: Iterable[str], labels: Iterable[pl.Series]
) -> bool:
    """Whether a heading, or half the distinct cells at the top of a label, identifies people."""
    everything = _bare(headings)
    return (
        any(map(_IDENTITY_HEADING.fullmatch, everything))
        or any(map(_CONTACT_HEADING.fullmatch, everything - _bare(analysed)))
        or ("name" in everything and not everything.isdisjoint(_TRAITS))
        or any(map(_identifies_people, labels))
    )


def _bare(headings: Iterable[str]) -> set[str]:
    """Lower case and letters only, without any remark in brackets. A table may have 50,000."""
    text = unicodedata.normalize("NFKC", "\0".join(headings)).casefold()
    return set(re.sub(r"\([^()\0]*\)|[^\w\0]|[\d_]+", "", text).split("\0"))


def _identifies_people(cells: pl.Series) -> bool:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    texts = cells.alias("").cast(pl.String).drop_nulls().unique(maintain_order=True)
    matches = [
        _IDENTIFYING_CELL.fullmatch(text.strip()[-_MAX_CELL_LENGTH:]) is not None
        for text in texts.head(_MAX_EXAMINED_CELLS)
    ]
    return any(matches) and 2 * sum(matches) >= len(matches)
