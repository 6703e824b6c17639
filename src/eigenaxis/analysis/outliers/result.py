"""The result of looking for outliers, and its conversion to a frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenaxis.analysis.labelled import Labelled
from eigenaxis.analysis.outliers.contributions import MAX_BLAMED
from eigenaxis.analysis.outliers.control_limits import Distributions
from eigenaxis.display import ResultTable, TableColumn, notebook_html, resolve_language
from eigenaxis.errors import EigenaxisError
from eigenaxis.floats import Floats
from eigenaxis.names import printable
from eigenaxis.sources.checks import is_frame
from eigenaxis.sources.column import Column
from eigenaxis.sources.side_columns import row_names_among
from eigenaxis.storage import to_host
from eigenaxis.wording import say

_MAX_ROWS_SHOWN = 10


@dataclass(frozen=True)
class Rule:
    """What a row is judged by."""

    distributions: Distributions
    alpha: float
    training: bool
    columns: tuple[str, ...]
    from_rows: bool = False
    """Whether the fitted rows overruled the distributions that the model gives."""

    @cached_property
    def flag_limits(self) -> tuple[float, float]:
        """Of T² and SPE at α/2 each, so that the two together flag about α."""
        return self.distributions.t2.limit(self.alpha / 2), self.distributions.spe.limit(
            self.alpha / 2
        )

    @cached_property
    def limits(self) -> tuple[float, float]:
        """Of T² and SPE at α."""
        return self.distributions.t2.limit(self.alpha), self.distributions.spe.limit(self.alpha)

    @np.errstate(all="ignore")
    def excess(self, t2: Floats, spe: Floats) -> Floats:
        """The larger statistic, as a multiple of its limit. Above 1 for a flagged row."""
        t2_limit, spe_limit = self.flag_limits
        return np.asarray(np.fmax(t2 / t2_limit, spe / spe_limit))

    def p_values(self, t2: Floats, spe: Floats) -> Floats:
        """Twice the smaller of the two statistics' p-values, at most 1."""
        smaller = np.minimum(
            self.distributions.t2.p_values(t2), self.distributions.spe.p_values(spe)
        )
        return np.asarray(np.minimum(2 * smaller, 1.0))


class Measured(NamedTuple):
    """What one pass found."""

    t2: Floats
    spe: Floats
    culprits: Floats | None
    contributions: Floats | None
    table: Any
    """The frame that the pass gave, with the label columns first; None for an array."""
    names: Sequence[str]
    """Of the computed columns."""

    @classmethod
    def of(
        cls, result: Any, names: Sequence[str], culprits: bool, with_contributions: bool
    ) -> "Measured":
        """From what a dataset's `map` gave."""
        result = result.compute() if hasattr(result, "__dask_graph__") else result
        table = result if is_frame(result) else None
        if table is not None:
            is_bare = table.shape[1] == len(names) and hasattr(table, "to_numpy")
            result = (table if is_bare else _wrapped(table)[:, -len(names) :]).to_numpy()
        values = np.atleast_2d(to_host(result))
        after = 2 + culprits * MAX_BLAMED
        extras = (
            values[:, 2:after] if culprits else None,
            values[:, after:] if with_contributions else None,
        )
        return cls(values[:, 0], values[:, 1], *extras, table, names)

    @property
    def frame(self) -> Any:
        """A narwhals frame of the label columns and T², in the place of the results; or None."""
        return None if self.table is None else _wrapped(self.table).drop(self.names[1:])


def _wrapped(table: Any) -> Any:
    import narwhals as nw

    return nw.from_native(table, eager_only=True)


class Outliers:
    """A verdict for each row, in the rows' order. The arrays are NumPy's, whatever the rows were.

    `outliers` makes one. A row that was dropped for a missing cell has NaN statistics, and is not
    flagged.

    Attributes:
        t2: (n,): Hotelling's T², Σ z²/λ over the kept components, with divisor n − 1.
        spe: (n,): the squared residual in the analysed units, also called Q.
        t2_limit, spe_limit: Each is exceeded by a share α of ordinary rows.
        t2_flag_limit, spe_flag_limit: The limits at α/2, which decide `flagged`.
        alpha, training: As they were given to `outliers`.
        columns: The model's column names.
        rule: The limits' distributions. Its `from_rows` says if they follow the fitted rows' tails.

    >>> import eigenaxis as ea
    >>> model = ea.fit([[x, 2 * x + x % 3, -x + x % 2] for x in range(30)], n_components=1)
    >>> ea.outliers(model, [[10, 21, -10], [10, 21, 5]]).blame
    [(), ('x3',)]
    """

    def __init__(self, rule: Rule, measured: Measured, again: Callable[[bool], Measured]) -> None:
        self.rule, self._measured, self._again = rule, measured, again
        self.t2, self.spe = measured.t2, measured.spe
        self.alpha, self.training, self.columns = rule.alpha, rule.training, rule.columns
        self.t2_limit, self.spe_limit = rule.limits
        self.t2_flag_limit, self.spe_flag_limit = rule.flag_limits

    @cached_property
    def flagged(self) -> NDArray[np.bool_]:
        """(n,): whether T² or SPE is beyond its limit at α/2."""
        return (self.t2 > self.t2_flag_limit) | (self.spe > self.spe_flag_limit)

    @cached_property
    def t2_p(self) -> Floats:
        """(n,): the share of ordinary rows with a larger T²."""
        return self.rule.distributions.t2.p_values(self.t2)

    @cached_property
    def spe_p(self) -> Floats:
        """(n,): the share of ordinary rows with a larger SPE."""
        return self.rule.distributions.spe.p_values(self.spe)

    @cached_property
    def p_value(self) -> Floats:
        """(n,): twice the smaller p-value, at most 1. A row is flagged where it is below α."""
        return self.rule.p_values(self.t2, self.spe)

    @cached_property
    def contributions(self) -> Labelled:
        """(n, d): how far T²/t2_flag_limit + SPE/spe_flag_limit falls if one cell is corrected."""
        values = self._measured.contributions
        if values is None:
            values = self._remeasured(with_contributions=True).contributions
        return Labelled(values, self.row_names, self.columns, "row")

    @cached_property
    def blame(self) -> list[tuple[str, ...]]:
        """For each flagged row up to three variables, worst first; () for any other row.

        Each is corrected before the next is sought, until the row would no longer be flagged.
        """
        names: list[tuple[str, ...]] = [()] * len(self)
        if len(flagged := np.flatnonzero(self.flagged)):
            culprits: Any = self._measured.culprits
            if culprits is None:
                culprits = self._remeasured(with_contributions=False).culprits
            for row, named in zip(
                flagged.tolist(), culprits[flagged].astype(int).tolist(), strict=True
            ):
                names[row] = tuple(self.columns[at] for at in named if at >= 0)
        return names

    def _remeasured(self, with_contributions: bool) -> Measured:
        again = self._again(with_contributions)
        for before, after in ((self.t2, again.t2), (self.spe, again.spe)):
            # Blocks of another size may be computed in another way, and round differently.
            if before.shape != after.shape or not np.allclose(before, after, 1e-2, 0, True):
                raise EigenaxisError("outliers.rows_changed")
        return again

    @cached_property
    def row_names(self) -> Any:
        """A pandas index of names, else a label column with no repeats, else any index or None."""
        if (frame := self._measured.frame) is None:
            return None
        labels = map(Column.of, list(frame.iter_columns())[:-1])
        return row_names_among(labels, getattr(frame.to_native(), "index", None))

    def to_frame(self) -> Any:
        """The rows' labels, then t2, spe, t2_p, spe_p, flagged, and blame (joined by commas).

        It is the same kind of frame as the rows were, with their index. Files give Polars; arrays
        give pandas if that is installed, and otherwise Polars.
        """
        import narwhals as nw

        frame, placeholder = self._measured.frame, self._measured.names[0]
        if frame is None:
            frame = _wrapped(Labelled(self.t2, None, [placeholder]).to_frame())
        columns = {name: getattr(self, name) for name in ("t2", "spe", "t2_p", "spe_p", "flagged")}
        series = [
            nw.new_series(name, np.array(values), backend=frame.implementation)
            for name, values in columns.items()
        ]
        blame = [", ".join(names) for names in self.blame]
        series.append(nw.new_series("blame", blame, nw.String(), backend=frame.implementation))
        clashes = {*columns, "blame"}.intersection(frame.columns)
        frame = frame.rename({name: f"{name}_label" for name in clashes})
        return frame.with_columns(*series).drop(placeholder).to_native()

    def summary(self, lang: str | None = None) -> str:
        """The count of flags, the limits, and the worst outliers with their variables to blame."""
        lines, more = self._sentences(lang := resolve_language(lang))
        for name, t2, spe, blame in self._worst():
            row = say("outliers.row", lang, row=name, t2=t2, spe=spe, columns=blame)
            lines.append(f"  {printable(row)}")
        return "\n".join([*lines, *(f"  {line}" for line in more)])

    def _sentences(self, lang: str) -> tuple[list[str], list[str]]:
        """Those that go before the worst rows, and after them."""
        count = int(self.flagged.sum())
        limits = "outliers.fitted_limits" if self.training else "outliers.new_limits"
        lines = [
            say("outliers.flagged", lang, flagged=count, count=len(self), alpha=self.alpha),
            say(limits, lang, t2=self.t2_flag_limit, spe=self.spe_flag_limit),
            *[say("outliers.from_rows", lang)] * self.rule.from_rows,
        ]
        if skipped := int(np.isnan(self.t2).sum()):
            lines.append(say("outliers.not_judged", lang, count=skipped))
        hidden = count - _MAX_ROWS_SHOWN
        return lines, [say("outliers.more", lang, count=hidden)] * (hidden > 0)

    def _worst(self) -> list[tuple[str, float, float, str]]:
        flagged = np.flatnonzero(self.flagged)
        excess = self.rule.excess(self.t2[flagged], self.spe[flagged])
        rows = flagged[np.argsort(-excess, kind="stable")[:_MAX_ROWS_SHOWN]].tolist()
        names = range(len(self)) if not rows or self.row_names is None else self.row_names
        return [(str(names[r]), self.t2[r], self.spe[r], ", ".join(self.blame[r])) for r in rows]

    def __len__(self) -> int:
        return len(self.t2)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        (title, *lines), more = self._sentences(lang := resolve_language())
        if not (worst := self._worst()):
            return notebook_html([ResultTable("", [], [title, *lines])])
        names, t2, spe, blame = zip(*worst, strict=True)
        columns = [
            TableColumn(say("display.row", lang), names, "text"),
            TableColumn("T²", t2, "number"),
            TableColumn("SPE", spe, "number"),
            TableColumn(say("display.blame", lang), blame, "text"),
        ]
        return notebook_html([ResultTable(title, columns, [*more, *lines])])
