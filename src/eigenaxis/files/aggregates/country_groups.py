"""Continents, unions and income groups in a list of countries.

Their members are scattered, and the groups overlap, so no arithmetic finds them.
"""

import re
from typing import Self

import polars as pl

from eigenaxis.files.aggregates.rows import Positions

_REGION = (
    r"(?:(?:north|south|east|west)(?:ern)?|central|middle|latin|sub-saharan|and|the|[-,& ])*"
    r"(?:africa|americas?|asia|europe|oceania|pacific|caribbean|baltics|middle east)"
)
_GROUP = (
    rf"(?!south africa$|america$)(?:{_REGION})+"
    r"(?: (?:east|west)ern and \w+|, afghanistan & pakistan)?"
    r"|.*\b(?:high|middle|low)[- ]income\b.*|.*\b(?:developed|developing|advanced|emerging)\b.*"
    r"|(?:euro(?: ?zone| area|pean union)|e[ua]\W?\d\d|oecd|g7|g20|asean|ida|ibrd)(?:[\W_].*)?"
    r"|eu|non-oecd"
    r"|.*\b(?:countries|small states|dividend|situations)|arab world|not classified"
    r"|아시아|유럽|아프리카|오세아니아|[북남]아메리카|[북남]미|유럽\s?연합|유로\s?(?:존|지역)"
)
_REMARK = r"\s*[(:].*|^\s+"
# These belong to most such groups. Without them, "Euro area" may be one economy among others.
_MEMBERS = {"france", "germany", "de", "fr", "프랑스", "독일"}
_MIN_COUNTRIES, _MAX_NAMES = 10, 400


class CountryGroups:
    """Gathers a column of labels, since only the whole of it shows whether it lists countries."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._rows: dict[int, str] = {}

    def add(self, label: pl.Series, positions: Positions) -> Self:
        """Take in some of the column's cells, with their rows' positions in the table."""
        # Most columns of names show at once that they have too many.
        for cells in (label[: 2 * _MAX_NAMES], label):
            self._names.update(cells.unique().drop_nulls()[: _MAX_NAMES + 1])
            if len(self._names) > _MAX_NAMES:
                return self
        if groups := self._groups():
            chosen = label.is_in(groups).fill_null(False).to_numpy()
            self._rows.update(zip(positions[chosen].tolist(), label.filter(chosen), strict=True))
        return self

    @property
    def are_few(self) -> bool:
        """Whether there are groups, but too few to be the table's subject."""
        count = len(self._groups()) if len(self._names) <= _MAX_NAMES else 0
        return count > 0 and len(self._names) - count >= max(_MIN_COUNTRIES, 2 * count)

    def found(self) -> dict[int, str]:
        """The groups' names by their rows' positions, if their members are there too."""
        has_members = len(_MEMBERS & {name.lower() for name in self._names}) > 1
        return self._rows if has_members and self.are_few else {}

    def _groups(self) -> list[str]:
        return [n for n in self._names if re.fullmatch(_GROUP, re.sub(_REMARK, "", n.lower()))]
