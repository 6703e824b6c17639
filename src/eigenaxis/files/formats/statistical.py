"""SPSS, Stata and SAS files. Numeric codes are the data, and user-missing codes are missing."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import pyarrow as pa
import pyreadstat

from eigenaxis.errors import EigenaxisError
from eigenaxis.files.formats.typed import Typed, converted
from eigenaxis.files.read_options import ReadOptions
from eigenaxis.files.roles import Role
from eigenaxis.files.stored import Stored, damaged
from eigenaxis.names import find_columns
from eigenaxis.wording import Note

_READERS = {
    "spss": "sav",
    "spss_portable": "por",
    "stata": "dta",
    "sas": "sas7bdat",
    "xport": "xport",
}
# The display formats of weeks, months and quarters, which pyreadstat leaves as counts.
_PERIOD = re.compile(r"%-?t[wmqh]|MOYR|QYR|WKYR|MONYY|YYM(?:M[A-Z]?|ON)\d*$|YYQ")
# Each cell is a Python object on its way, and each piece skips over all the rows before it.
PIECE_CELLS = 1 << 22
# So many columns with the same value labels are items of one scale.
_MIN_BATTERY = 3


def read_statistical(stored: Stored, kind: str, options: ReadOptions) -> Typed:
    """Columns in `options.numeric` keep their user-missing codes as numbers."""
    reader = getattr(pyreadstat, f"read_{_READERS[kind]}")
    read = partial(reader, str(stored.uncompressed().path), output_format="dict")
    if options.encoding and kind != "spss_portable":
        read = partial(read, encoding=options.encoding)
    try:
        _, about = read(metadataonly=True, **({"user_missing": True} if kind == "spss" else {}))
        names = about.column_names
        asked = [names[at] for at in find_columns(options.numeric, names)]
        kept = [name for name in asked if name in about.missing_ranges]
        typed = converted(stored.while_unchanged(_pieces(read, len(names), kept)))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise EigenaxisError("formats.wrong_encoding", file=stored.name) from error
        raise damaged(stored.name, kind, error) from error
    except OverflowError as error:  # A date beyond any calendar.
        raise damaged(stored.name, kind, error) from error
    if not typed.n_rows:
        raise EigenaxisError("formats.no_rows", file=stored.name)
    _describe(typed, about, kept, {*options.labels, *asked})
    return typed


def _describe(typed: Typed, about: Any, kept: list[str], chosen: set[str]) -> None:
    """Add what the file's dictionary says of its columns."""
    typed.variable_labels = {
        name: label.strip()
        for name, label in about.column_names_to_labels.items()
        if label and label.strip() not in ("", name)
    }
    formats = about.original_variable_types.items()
    typed.roles = {name: Role.CODE for name, shown in formats if _PERIOD.match(shown or "")}
    typed.value_labels = about.variable_value_labels
    if coded := [name for name in about.missing_ranges if name not in kept]:
        codes = {_as_text(**span): 0 for name in coded for span in about.missing_ranges[name]}
        facts = {"columns": coded, "count": len(coded), "codes": list(codes)}
        typed.notes.append(Note("formats.user_missing", facts))
    _sort_nominal(typed, about, chosen)


def _sort_nominal(typed: Typed, about: Any, chosen: set[str]) -> None:
    """Nominal codes, such as a gender's, are labels.

    But SPSS calls any column of few values nominal until it is told otherwise. So where most are,
    the word means little, and the columns that are unlike a battery of items only get a note.
    """
    numeric = [name for name, kind in about.readstat_variable_types.items() if kind != "string"]
    nominal = [name for name in numeric if about.variable_measure[name] == "nominal"]
    answers = {name: str(meanings) for name, meanings in about.variable_value_labels.items()}
    coded, uses = [name for name in nominal if name in answers], Counter(answers.values())
    unlike = [name for name in coded if uses[answers[name]] < _MIN_BATTERY and name not in chosen]
    if 2 * len(nominal) < len(numeric):
        typed.roles |= dict.fromkeys(coded, Role.NOMINAL)
    elif unlike:
        typed.notes.append(Note("formats.nominal_codes", {"columns": unlike, "count": len(unlike)}))


def _pieces(read: Callable[..., Any], width: int, with_codes: list[str]) -> Iterator[Any]:
    size = max(1, PIECE_CELLS // max(1, width))
    for start in count(0, size):
        rows = {"row_offset": start, "row_limit": size}
        columns, _ = read(**rows)
        if with_codes:
            columns |= read(**rows, usecols=with_codes, user_missing=True)[0]
        piece = pa.table({name: _as_array(columns.pop(name)) for name in list(columns)})
        yield piece
        if len(piece) < size:
            return


def _as_array(cells: list[Any]) -> Any:
    """These programs write missing text as an empty string."""
    array = pa.array(cells, from_pandas=True)
    return pa.array([cell or None for cell in cells]) if array.type == pa.string() else array


def _as_text(lo: float | str, hi: float | str) -> str:
    if isinstance(lo, str) or isinstance(hi, str):
        return repr(lo)
    if not (math.isfinite(lo) and math.isfinite(hi)):
        return f"≥ {lo:.15g}" if math.isfinite(lo) else f"≤ {hi:.15g}"
    return f"{lo:.15g}" if lo == hi else f"{lo:.15g}…{hi:.15g}"
