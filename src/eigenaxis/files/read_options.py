"""What a user may settle about a table instead of leaving it to be worked out."""

import codecs
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from eigenaxis.errors import EigenaxisError

WHITESPACE = "whitespace"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_THOUSANDS = ("", ",", ".", " ", "'")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each field is a keyword of `read` and a flag of the command. None means "work it out".

    Attributes:
        separator: One character, ``"tab"``, ``"space"``, or ``"whitespace"`` for runs of blanks.
        decimal: ``"."`` or ``","``.
        thousands: The mark between groups of digits, or ``""`` to allow none.
        encoding: Any text encoding that Python knows.
        header: Whether a row names the columns.
        skip_rows: Lines above the header, or above the data when there is no header.
        units_rows: Rows between the header and the data.
        skip_footer: Rows below the data.
        sheet: A worksheet's name, or its number counting from 1.
        layer: The layer of an `.h5ad` file to read in place of X.
        variable: The field to read from a NetCDF file that has several.
        labels: Columns to keep as text.
        numeric: Columns to read as numbers.
        missing_markers: More spellings of a missing cell, such as ``"-999"``. A number may be
            for one column alone, as in ``"q1=99"``.
        keep_codes: Fit values such as -999 as numbers, though they look like missing cells.
        keep_totals: Keep the rows that are totals or averages of others.
        exclude_rows: The labels of rows to leave out.
        transpose: The file has one sample in each column.
        metadata: A path or a `Table`, whose columns are joined as labels by the rows' names.
    """

    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    units_rows: int | None = None
    skip_footer: int | None = None
    sheet: str | int | None = None
    layer: str | None = None
    variable: str | None = None
    labels: Sequence[str] = ()
    numeric: Sequence[str] = ()
    missing_markers: Sequence[str] = ()
    keep_codes: bool = False
    keep_totals: bool = False
    exclude_rows: Sequence[str] = ()
    transpose: bool = False
    metadata: Any = None

    def __post_init__(self) -> None:
        for name in ("labels", "numeric", "missing_markers", "exclude_rows"):
            given = getattr(self, name)
            items = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(str(item) for item in items))
        if self.separator in _SEPARATOR_NAMES:
            object.__setattr__(self, "separator", _SEPARATOR_NAMES[self.separator])
        self._check_marks()
        for name in ("skip_rows", "units_rows", "skip_footer"):
            count = getattr(self, name)
            if count is not None and not (isinstance(count, int) and count >= 0):
                raise EigenaxisError("read.bad_count", name=name, value=repr(count))
        if self.header not in (None, True, False) or type(self.header) is int:
            raise EigenaxisError("read.bad_header", value=repr(self.header))
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise EigenaxisError("read.bad_encoding", value=repr(self.encoding)) from None

    def _check_marks(self) -> None:
        mark = self.separator
        if mark not in (None, WHITESPACE) and not (
            mark and len(mark) == 1 and mark.isascii() and mark not in '"\r\n'
        ):
            raise EigenaxisError("read.bad_separator", value=repr(mark))
        if self.decimal not in (None, ".", ","):
            raise EigenaxisError("read.bad_decimal", value=repr(self.decimal))
        if self.thousands is not None and self.thousands not in set(_THOUSANDS) - {self.decimal}:
            raise EigenaxisError("read.bad_thousands", value=repr(self.thousands))


def as_typed(items: Sequence[str]) -> str:
    """A list as the value of a flag, ready for a shell."""
    cells = ('"{}"'.format(item.replace('"', '""')) if "," in item else item for item in items)
    return shlex.quote(" ".join(",".join(cells).split()))
