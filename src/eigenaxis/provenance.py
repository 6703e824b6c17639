"""Records of how a model came about. A field with a default that is added here is saved too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from eigenaxis.floats import Floats


class Info(NamedTuple):
    """How a model was computed.

    Attributes:
        solver: The one that gave the answer: "covariance", "gram" or "krylov".
        reason: Why that solver was chosen.
        passes: How many times the data was read.
        error_bound: An estimated bound on the relative error of each eigenvalue.
        arithmetic: The type of the products. Their sums are always in float64.

    >>> import eigenaxis as ea
    >>> ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]]).info[:3]
    ('covariance', 'few columns', 1)
    """

    solver: str
    reason: str
    passes: int
    error_bound: float
    arithmetic: str


class Provenance(NamedTuple):
    """How the fitted file was read, so that new files can be read in the same way.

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
        keep_codes: Whether values such as -999 were taken for numbers.
        label_columns: The columns that were declared to be text.
        numeric_columns: Those that were declared to be numbers.
        layer: The layer of an `.h5ad` file that was read in place of X.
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
    keep_codes: bool = False
    label_columns: tuple[str, ...] = ()
    numeric_columns: tuple[str, ...] = ()
    layer: str | None = None

    @classmethod
    def of(cls, table: Any, columns: Sequence[str], weights: str | None) -> "Provenance":
        """For these analysed columns of a `Table`."""
        given, labels = table.options, table.variable_labels
        return cls(
            tuple(table.names),
            given.missing_markers,
            bool(given.transpose),
            table.named,
            weights,
            variable_labels={name: labels[name] for name in columns if name in labels},
            keep_totals=bool(given.keep_totals),
            exclude_rows=given.exclude_rows,
            keep_codes=bool(given.keep_codes),
            label_columns=given.labels,
            numeric_columns=given.numeric,
            layer=given.layer,
        )

    @property
    def reading(self) -> dict[str, Any]:
        """The options of `read` that were given, and that change what a cell or a row means."""
        names = ("missing_markers", "keep_codes", "keep_totals", "exclude_rows", "layer")
        return {name: value for name in names if (value := getattr(self, name))}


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
