"""How numbers and missing cells are spelt."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eigenaxis.errors import EigenaxisError, Phrase
from eigenaxis.files.read_options import ReadOptions

_MARKERS = (
    "na n/a n.a. <na> nan -nan null none \\n nd n.d. ? - -- – — . .. ... … : "
    "#n/a #div/0! #value! #ref! #name? #num! #null! #spill! #calc! "
    "#nv #wert! #zahl! #bezug! #valeur! #nombre! #¡div/0! #¡valor!"
)
_LABEL_MARKERS = ("N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
_CURRENCY = "(?:US\\$|R\\$|[$€£¥₩￦￥₹₽₺¢원])"
_BLANKS = " \u00a0\u202f\u2009"
_NEUTRAL_GROUPING = _BLANKS + "'’"
SIGNS = rf"{_CURRENCY}|%|^\(.*\)$"
# Statistical offices flag a figure as provisional, estimated or revised with a letter.
FLAG = r"\(?[epr]\)$| [bdepu]{1,3}$"
FOOTNOTE_MARK = rf"[*†‡]+|\[\w{{1,3}}\]|{FLAG}"
_FULL_WIDTH = dict(zip("０１２３４５６７８９．，＋－％＊", "0123456789.,+-%*", strict=True))
_NARROWING = str.maketrans(_FULL_WIDTH)
# A small m may be metres, milli or millions.
_EXPONENTS = {"k": 3, "K": 3, "M": 6, "B": 9, "bn": 9, "T": 12, "만": 4, "억": 8, "조": 12}
_EXPONENTS |= {"万": 4, "億": 8, "亿": 8}
SUFFIXED = rf"^[-+−(]?{_CURRENCY}?-?[0-9][0-9.,]*({'|'.join(_EXPONENTS)}){_CURRENCY}?\)?$"


def _pattern(decimal: str, grouping: str) -> str:
    """A number as people write it. Python and Polars both read this expression."""
    point, gap = re.escape(decimal), f"[{_BLANKS}]*"
    whole = "[0-9]+"
    if grouping:
        # Groups of two are Indian: 12,34,567.
        groups = f"[0-9]{{0,2}}(?:[{grouping}][0-9]{{3}})+|[0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
        whole += f"|[1-9](?:{groups if ',' in grouping else groups.partition('|')[0]})"
    digits = f"(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+−]?[0-9]+)?"
    after = f"(?:{gap}(?:%|{_CURRENCY}))?"
    before = f"(?:{_CURRENCY}{gap})?"
    signed = f"(?:[-+−–]?{before}|{_CURRENCY}{gap}[-+−–]){digits}"
    number = rf"{signed}{after}|{before}\({before}{digits}{after}\)"
    return rf"^\*{{0,3}}(?:{number})(?:{gap}(?:{FOOTNOTE_MARK}))?$"


_POINT = _pattern(".", "," + _NEUTRAL_GROUPING)
_COMMA = _pattern(",", "." + _NEUTRAL_GROUPING)
_ANY_NUMBER = f"{_POINT}|{_COMMA}|^[-+]?(?:inf|Inf|INF|[iI]nfinity)$"
_match_number = re.compile(_ANY_NUMBER).match


def looks_numeric(cell: str) -> bool:
    """Whether a stripped cell is a number with either decimal mark."""
    return _match_number(cell if cell.isascii() else cell.translate(_NARROWING)) is not None


def are_numeric(cells: pl.Series) -> NDArray[np.bool_]:
    """`looks_numeric`, for many `narrowed` cells."""
    return cells.str.contains(_ANY_NUMBER).fill_null(False).to_numpy()


def narrowed(cells: pl.Series) -> pl.Series:
    """The cells with plain digits and signs for the full-width ones of East Asian text."""
    return cells.str.replace_many(list(_FULL_WIDTH), list(_FULL_WIDTH.values()))


def with_exponents(cells: pl.Series) -> pl.Series:
    """The cells with 1.2e6 for 1.2M, and so on."""
    cells = cells.str.strip_chars()
    spelt = cells.str.replace_many(list(_EXPONENTS), [f"e{n}" for n in _EXPONENTS.values()])
    return spelt.zip_with(cells.str.contains(SUFFIXED).fill_null(False), cells)


def are_amounts(column: pl.Series) -> bool:
    """Whether a column with cells like 1.2M measures something, unlike races of 5K or 2M acid."""
    suffixed = column.filter(column.str.contains(SUFFIXED))
    plain = column.filter(are_numeric(column))
    present = np.count_nonzero(~are_missing(column, ()))
    if len(suffixed) + len(plain) < 0.9 * present - 3:  # The heading is among the cells.
        return False
    distinct = suffixed.unique()
    digits = distinct.str.replace_all("[^0-9]", "").str.strip_chars("0").str.len_chars()
    is_precise = 2 * (digits > 2).sum() >= len(distinct) > 1
    kinds = distinct.str.extract(SUFFIXED).n_unique() + (len(plain) > 0)
    is_varied = 2 * len(distinct) > len(suffixed)
    if is_precise or len(distinct) > 20:
        return is_varied or len(distinct) > 10
    has_decimals = distinct.str.contains("[.,]").any()
    return is_varied and kinds > 1 and len(distinct) >= (2 if has_decimals else 6)


def are_missing(cells: pl.Series, markers: Iterable[str]) -> NDArray[np.bool_]:
    """Which stripped cells are empty, a usual marker or one of `markers`, in any letter case."""
    spellings = ["", *_MARKERS.split(), *(marker.strip().lower() for marker in markers)]
    # An accounting format writes nothing as "$ -".
    bare = cells.str.to_lowercase().str.strip_chars_start("$€£₩ ")
    bare = bare.str.replace("^: [a-z]{1,3}$", ":")
    found = bare.is_in(spellings) & ((bare != "") | (cells == ""))
    return found.fill_null(True).to_numpy()


@dataclass(frozen=True)
class Spelling:
    """One file's way with numbers: its decimal mark, and the marks that may group digits."""

    decimal: str = "."
    grouping: str = ""
    markers: tuple[str, ...] = ()

    def parse(self, cells: pl.Series) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """The values, NaN where missing, and the positions of cells that are neither."""
        values = self._plain(cells).to_numpy(writable=True)
        irregular = np.flatnonzero(np.isnan(values))
        if len(irregular):
            rest = narrowed(cells.gather(irregular).str.strip_chars())
            values[irregular] = self.digits(rest).cast(pl.Float64, strict=False).to_numpy()
            unread = np.isnan(values[irregular])
            irregular = irregular[unread][~are_missing(rest.filter(unread), self.markers)]
        if self.numeric_markers:
            values[np.isin(values, self.numeric_markers)] = np.nan
        return values, irregular

    def digits(self, cells: pl.Series) -> pl.Series:
        """Stripped cells as Python would write their numbers, and null where they hold none."""
        dropped = [*self.grouping, *_BLANKS, *"$€£¥₩￦￥₹₽₺¢원%)USR"]
        changes = dict.fromkeys(dropped, "") | dict.fromkeys("(−–", "-") | {self.decimal: "."}
        cell = pl.first()
        valid = cell.str.contains(_pattern(self.decimal, self.grouping) + "|^[-+]?[iI]nf$")
        plain = cell.str.replace_all(FOOTNOTE_MARK, "")
        plain = plain.str.replace_many(list(changes), list(changes.values()))
        return cells.to_frame().select(pl.when(valid).then(plain)).to_series()

    @cached_property
    def numeric_markers(self) -> list[float]:
        """Markers such as -999, which also stand for -999.0."""
        values = self._plain(pl.Series(self.markers, dtype=pl.String))
        return values.drop_nulls().to_list()

    def _plain(self, cells: pl.Series) -> pl.Series:
        if self.decimal == ",":
            cells = cells.str.replace_many([",", "."], [".", "?"])
        return cells.cast(pl.Float64, strict=False)


def choose_spelling(
    numbers: pl.Series, separator: str, options: ReadOptions, name: str | Phrase
) -> Spelling:
    """Find the decimal mark from the cells that can be read in only one way."""
    decimal = options.decimal or {",": ".", ".": ","}.get(options.thousands or "")
    certain = True
    if decimal is None:
        point, comma = numbers.str.contains(_POINT), numbers.str.contains(_COMMA)
        votes = int((point & ~comma).sum()), int((comma & ~point).sum())
        if any(votes):
            decimal = "." if votes[0] >= votes[1] + (separator == ";") else ","
        else:
            decimal, certain = _customary_decimal(numbers, separator, name), separator == ","
    other = {".": ",", ",": "."}[decimal]
    grouping = _NEUTRAL_GROUPING + (other if certain else "")
    if options.thousands is not None:
        grouping = {" ": _BLANKS, "'": "'’"}.get(options.thousands, options.thousands)
    return Spelling(decimal, grouping, tuple(options.missing_markers))


def _customary_decimal(numbers: pl.Series, separator: str, name: str | Phrase) -> str:
    doubtful = {",": None, ";": "[.,]"}.get(separator, ",")
    if doubtful and len(examples := numbers.filter(numbers.str.contains(doubtful))):
        example = examples[0]
        mark, other = ",." if "," in example else ".,"
        readings = {"decimal": example.replace(mark, "."), "whole": example.replace(mark, "")}
        raise EigenaxisError(
            "read.doubtful_decimal", file=name, cell=example, mark=mark, other=other, **readings
        )
    return "," if separator == ";" else "."


def as_labels(cells: pl.Series) -> pl.Series:
    """Text without its padding, or the apostrophe that kept a spreadsheet from running it."""
    text = cells.str.strip_chars().str.replace(r"^'([-=+@])", "$1")
    return text.str.replace_all("\r\n", "\n", literal=True).replace("", None)


def missing_labels(cells: pl.Series, markers: Sequence[str]) -> list[str]:
    """The markers of a missing label. None, ND or ? may be a real group, as may NA beside EU."""
    spellings = [*_LABEL_MARKERS, *markers]
    is_code = cells.str.contains("^[A-Z]{2}$") & (cells != "NA")
    return spellings if is_code.any() else ["NA", *spellings]


def natural_order(text: object) -> tuple[str, str]:
    """A key that sorts "part 2" before "part 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(text)), str(text)
