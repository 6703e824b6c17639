"""What the command prints about outliers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from eigenaxis.analysis.outliers.control_limits import has_no_residual
from eigenaxis.display import format_number
from eigenaxis.model import Model
from eigenaxis.views.phrasing import robust_remarks, say_if
from eigenaxis.views.terminal import Terminal
from eigenaxis.views.terminal.summary import model_facts, short_name
from eigenaxis.wording import say

MAX_ROWS = 15
_MIN_P_VALUE = 1e-15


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
    """All of them, or the most extreme; the most extreme first."""


def show_outliers(
    terminal: Terminal, found: OutlierTally, model: Model, files: Sequence[str]
) -> None:
    """Print the model, the limits, the count of flags, and the most extreme outliers."""
    lang, skipped, alpha = terminal.lang, found.n_not_judged, found.alpha
    facts, judged = model_facts(terminal, model), found.n_rows - skipped
    if not found.training:
        facts = {"model": facts["analysed"]} | {key: facts[key] for key in ("method", "components")}
        facts["left_out"] = say_if(skipped, "outliers.not_judged", lang, count=skipped)
    facts["limits"] = _limits(found, model, lang)
    facts["limits"] += say_if(found.limits_from_rows, "outliers.from_rows", lang)
    facts["flagged"] = [
        say("outliers.flagged", lang, flagged=found.n_flagged, count=judged, alpha=alpha),
        *say_if(
            found.flagged, "summary.by_chance", lang, expected=format_number(alpha * judged, 2)
        ),
        *(robust_remarks(model, lang) if found.training else ()),
    ]
    terminal.facts(terminal.say("outliers_title", files=files), facts)
    if found.flagged:
        _show_rows(terminal, found)


def _limits(found: OutlierTally, model: Model, lang: str) -> list[str]:
    t2, spe = found.t2_flag_limit, found.spe_flag_limit
    if not has_no_residual(model):
        code = "outliers.fitted_limits" if found.training else "outliers.new_limits"
        return [say(code, lang, t2=t2, spe=spe)]
    # With fewer components than columns, a new row can still lie outside their subspace.
    is_spe_zero = found.training or model.n_components == model.n_columns
    code = "outliers.t2_limit" if is_spe_zero else "outliers.t2_limit_or_off_subspace"
    return [say(code, lang, t2=t2), say("outliers.every_axis", lang)]


def _show_rows(terminal: Terminal, found: OutlierTally) -> None:
    labelled = found.label_column is not None
    rows = [
        [
            f"{outlier.row:,}",
            *[short_name(outlier.label or "")] * labelled,
            format_number(outlier.t2, padded=True),
            format_number(outlier.spe, padded=True),
            f"{outlier.p_value:.2g}" if outlier.p_value >= _MIN_P_VALUE else f"<{_MIN_P_VALUE:g}",
            ", ".join(map(short_name, outlier.blame)),
        ]
        for outlier in found.flagged[:MAX_ROWS]
    ]
    headings = [terminal.say("row"), *[short_name(found.label_column or "")] * labelled]
    headings += ["T²", "SPE", terminal.say("p_value"), terminal.say("blame")]
    terminal.table(headings, rows, "n" + "t" * labelled + "nnnt")
    terminal.more("more_rows", found.n_flagged - len(rows))
