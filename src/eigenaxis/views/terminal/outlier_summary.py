"""What the command prints about odd rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from eigenaxis.analysis.outliers.control_limits import has_no_residual
from eigenaxis.model import Model
from eigenaxis.views.phrasing import format_number, robust_remarks
from eigenaxis.views.terminal import Terminal
from eigenaxis.views.terminal.summary import model_facts, shortened
from eigenaxis.wording import say

MAX_ROWS = 15
_LEAST_P_VALUE = 1e-15


class FlaggedRow(NamedTuple):
    """A flagged row."""

    row: int
    """Among the rows of data, from 1."""
    label: str | None
    t2: float
    spe: float
    p_value: float
    blame: tuple[str, ...]


@dataclass
class OutlierTally:
    """What a pass over the rows has found so far."""

    alpha: float
    training: bool
    t2_flag_limit: float = 0.0
    spe_flag_limit: float = 0.0
    limits_from_rows: bool = False
    n_rows: int = 0
    n_not_judged: int = 0
    n_flagged: int = 0
    label_column: str | None = None
    flagged: list[FlaggedRow] = field(default_factory=list)
    """All of them, or the oddest; the oddest first."""


def show_outliers(
    terminal: Terminal, found: OutlierTally, model: Model, files: Sequence[str]
) -> None:
    """The model, the limits, the count of flags, and the oddest rows."""
    lang, judged = terminal.lang, found.n_rows - found.n_not_judged
    facts = model_facts(terminal, model)
    if not found.training:
        facts = {
            "model": facts["analysed"],
            "method": facts["method"],
            "components": facts["components"],
        }
        if found.n_not_judged:
            facts["left_out"] = [say("outliers.not_judged", lang, count=found.n_not_judged)]
    facts["limits"] = [
        *_limits(found, model, lang),
        *[say("outliers.from_rows", lang)] * found.limits_from_rows,
    ]
    facts["flagged"] = [
        say("outliers.flagged", lang, flagged=found.n_flagged, count=judged, alpha=found.alpha),
        *[terminal.say("by_chance", expected=format_number(found.alpha * judged, 2))]
        * bool(found.flagged),
        *(robust_remarks(model, lang) if found.training else ()),
    ]
    terminal.line(terminal.say("outliers_title", files=files), "bold")
    terminal.line()
    terminal.facts(facts)
    if found.flagged:
        terminal.line()
        _show_rows(terminal, found)


def _limits(found: OutlierTally, model: Model, lang: str) -> list[str]:
    t2, spe = found.t2_flag_limit, found.spe_flag_limit
    if not has_no_residual(model):
        code = "outliers.fitted_limits" if found.training else "outliers.new_limits"
        return [say(code, lang, t2=t2, spe=spe)]
    # With fewer axes than columns, a new row can still lie off them.
    is_spe_zero = found.training or model.n_components == model.n_columns
    code = "outliers.t2_limit" if is_spe_zero else "outliers.t2_limit_or_off_axes"
    return [say(code, lang, t2=t2), say("outliers.every_axis", lang)]


def _show_rows(terminal: Terminal, found: OutlierTally) -> None:
    labelled = found.label_column is not None
    rows = [
        [
            f"{odd.row:,}",
            *[shortened(odd.label or "")] * labelled,
            format_number(odd.t2, padded=True),
            format_number(odd.spe, padded=True),
            f"{odd.p_value:.2g}" if odd.p_value >= _LEAST_P_VALUE else f"<{_LEAST_P_VALUE:g}",
            ", ".join(map(shortened, odd.blame)),
        ]
        for odd in found.flagged[:MAX_ROWS]
    ]
    headings = [terminal.say("row"), *[shortened(found.label_column or "")] * labelled]
    headings += ["T²", "SPE", terminal.say("p_value"), terminal.say("blame")]
    terminal.table(headings, rows, "n" + "t" * labelled + "nnnt")
    if hidden := found.n_flagged - len(rows):
        terminal.line(terminal.say("more_rows", count=hidden), "dim")
