"""Records of how a model came about. A field with a default that is added here is saved too."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from eigenaxis.floats import Floats


class Provenance(NamedTuple):
    """How the command read the fitted file, so that it can read new files in the same way.

    Attributes:
        file_columns: Every column of that file, analysed or not; empty if unknown.
        missing_markers: The extra spellings of a missing cell that were given.
        transposed: Whether the samples were the file's columns.
        has_header: False if the columns' names were made up from their positions.
        weights_column: The column that weighted the rows, if any.
        excluded_columns: The numeric columns that were not analysed.
        variable_labels: What an SPSS, Stata or SAS file says of each analysed column, by name.
        keep_totals: Whether a row that is the sum of the others was kept.
        exclude_rows: The labels of the rows that were left out on request.
    """

    file_columns: tuple[str, ...] = ()
    missing_markers: tuple[str, ...] = ()
    transposed: bool = False
    has_header: bool = True
    weights_column: str | None = None
    excluded_columns: tuple[str, ...] = ()
    variable_labels: Mapping[str, str] = {}
    keep_totals: bool = False
    exclude_rows: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class CountChoice:
    """How a fit chose its number of components.

    Attributes:
        rule: The key in `rules` of the one that was followed.
        rules: Each rule's answer, or None where it had none. 0.1 saved only that of "parallel".
        thresholds: What parallel analysis compared each eigenvalue with, if that is known.
    """

    rule: str
    rules: Mapping[str, int | None]
    thresholds: Floats | None = None
