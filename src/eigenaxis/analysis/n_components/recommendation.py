"""Every rule's answer for one model, and the one to recommend."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenaxis.analysis.labelled import Labelled
from eigenaxis.analysis.n_components import rules
from eigenaxis.analysis.n_components.noise import noise_edge, residual_edge
from eigenaxis.analysis.uncertainty import TIED
from eigenaxis.display import Displayed, ResultTable, TableColumn
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.stats.symmetric import eigh_descending
from eigenaxis.wording import Note, say

# Real noise is never quite independent, so the floor is judged with this much to spare.
_FLOOR_MARGIN = 1.2
_CLEAR_DROP = 1.5
# Heavy tails alone can give one column a few times the variance of the others.
_LONE_COLUMN_DROP = 4.0
_MAX_RESCALED_COLUMNS = 256


@dataclass(frozen=True, eq=False, repr=False)
class ComponentChoice(Displayed):
    """How many components to keep. Each rule's answer is in `rules`, and is an attribute as well.

    >>> import eigenaxis as ea
    >>> choice = ea.choose_components([[x, 2 * x + x % 3, x % 2 - x] for x in range(30)])
    >>> choice.n_components, choice.kaiser
    (1, 1)
    """

    n_components: int
    """The recommendation; 0 if no component stands out from noise."""
    rule: str
    """The key in `rules` of the one that was followed."""
    reason: Note
    """Why that rule was followed."""
    rules: Mapping[str, int | None]
    """None where a rule needs more of the spectrum than is known, or finds nothing to go by."""
    variances: Floats
    """Those that the rules saw."""
    thresholds: Floats
    """What parallel analysis compares each variance with."""
    share: float
    """The share of the variance that the rule "variance_share" reaches."""
    is_lower_bound: bool
    """Whether every known component passed, so that later ones may pass too."""
    notes: tuple[Note, ...] = ()
    """How the thresholds were found, and what was assumed of the data."""

    def __getattr__(self, name: str) -> int | None:
        answers: Mapping[str, int | None] = vars(self).get("rules", {})
        if name not in answers:
            raise AttributeError(f"ComponentChoice has no attribute or rule {name!r}")
        return answers[name]

    def rule_name(self, rule: str, lang: str = "en") -> str:
        """A rule's name for display."""
        return say(f"choosing.rule_{rule}", lang, share=self.share)

    def to_frame(self) -> Any:
        """A row for each rule that has an answer."""
        known = {rule: count for rule, count in self.rules.items() if count is not None}
        return Labelled(list(known.values()), list(known), ["n_components"], "rule").to_frame()

    def tables(self, lang: str = "en") -> list[ResultTable]:
        """The answers side by side, and the recommendation."""
        names = [self.rule_name(rule, lang) for rule in self.rules]
        counts = ["–" if count is None else count for count in self.rules.values()]
        columns = [
            TableColumn(say("choosing.heading_rule", lang), names, "text"),
            TableColumn(say("choosing.heading_axes", lang), counts, "count"),
            TableColumn("", ["←" * (rule == self.rule) for rule in self.rules], "text"),
        ]
        return [ResultTable("", columns, [note.text(lang) for note in (self.reason, *self.notes)])]


def weigh_rules(model: Model, n_rows: float, thresholds: Floats, share: float) -> ComponentChoice:
    """Apply every rule, given the thresholds of parallel analysis."""
    variances = known_variances(model)
    thresholds = thresholds[: len(variances)]
    parallel = rules.leading_count(variances > thresholds)
    floors = _noise_floor(model, n_rows), _rescaled_floor(model, n_rows)
    answers = {
        "parallel": parallel,
        "noise_floor": max(filter(None, floors), default=None),
        **_whole_spectrum_answers(model, n_rows),
        **_running_answers(model, n_rows, share),
    }
    rule, code = _recommend(model, n_rows, answers)
    count = answers[rule] or 0
    is_lower_bound = model.spectrum is None and parallel == len(variances)
    kept = float(variances[:count].sum() / model.total_variance)
    code = "at_least" if is_lower_bound else code
    reason = Note(f"choosing.{code}", {"count": count, "share": kept})
    return ComponentChoice(
        count, rule, reason, answers, variances, thresholds, share, is_lower_bound
    )


def known_variances(model: Model) -> Floats:
    """Of all the components that have any, or of the kept ones where the rest are unknown."""
    return model.variances[model.variances > 0] if model.spectrum is None else model.spectrum


def mean_squared_errors(model: Model) -> Floats:
    """Of a fitted row's reconstruction from 0, 1, 2, … components, while eigenvalues are known."""
    known = known_variances(model)
    # Adding up the discarded variances keeps the digits that subtracting the kept ones would lose.
    unknown = 0.0 if model.spectrum is not None else max(model.total_variance - known.sum(), 0.0)
    left = np.append(known[::-1].cumsum()[::-1], 0.0) + unknown
    return np.asarray(left * (1 - model.ddof / model.n_rows if model.n_rows else 1))


def _n_varying(model: Model) -> int:
    return int(np.count_nonzero(model.std))


def _max_components(model: Model, n_rows: float) -> int:
    return max(min(int(n_rows) - 1, _n_varying(model)), len(known_variances(model)))


def _whole_spectrum_answers(model: Model, n_rows: float) -> dict[str, int | None]:
    if model.spectrum is None:
        return {"gavish_donoho": None, "minka": None}
    width = _n_varying(model)
    padded = np.pad(model.spectrum, (0, _max_components(model, n_rows) - len(model.spectrum)))
    return {
        "gavish_donoho": rules.gavish_donoho_rank(padded, n_rows, width),
        # A wide table has the same spectrum as its transpose, to which the rule applies.
        "minka": rules.minka_rank(padded, max(n_rows, width), least=0),
    }


def _running_answers(model: Model, n_rows: float, share: float) -> dict[str, int | None]:
    """The rules that stop at some component, and so may make do with the first few."""
    variances, total = known_variances(model), model.total_variance
    short = rules.leading_count(np.cumsum(variances) < share * total * (1 - TIED))
    counts = {
        "kaiser": rules.kaiser_rank(variances, total, _n_varying(model)),
        "broken_stick": rules.broken_stick_rank(variances, total, _max_components(model, n_rows)),
        "variance_share": short,
    }
    is_whole = model.spectrum is not None
    return {
        rule: min(count + (rule == "variance_share"), len(variances))
        if is_whole or count < len(variances)
        else None
        for rule, count in counts.items()
    }


def is_noise(model: Model, n_rows: float, index: int) -> bool:
    """Whether a component, counted from 0, is no more than chance in the earlier ones' residual."""
    return bool(
        known_variances(model)[index] <= _FLOOR_MARGIN * residual_edge(model, n_rows, index)
    )


def _noise_floor(model: Model, n_rows: float) -> int | None:
    """The last component that the columns share, where a clear drop to independent noise follows.

    Parallel analysis misses such a component when stronger ones inflate the columns' variances.
    """
    variances, most = known_variances(model), _max_components(model, n_rows)
    drops = np.flatnonzero(variances[:-1] > _CLEAR_DROP * variances[1:]) + 1
    # Ledermann's bound: with more components than this, any remainder can be passed off as noise.
    testable = (drops <= model.n_components) & ((most - drops) ** 2 >= most + drops)
    for count in drops[testable][::-1].tolist():
        if not is_noise(model, n_rows, count - 1) and is_noise(model, n_rows, count):
            return int(count)
    return None


def _rescaled_floor(model: Model, n_rows: float) -> int | None:
    """`_noise_floor` with the noise evened out: each column is scaled by what the others miss."""
    width = _n_varying(model)
    is_invertible = np.count_nonzero(model.variances) == width <= _MAX_RESCALED_COLUMNS
    if not (is_invertible and n_rows > 2 * width):
        return None
    components, variances = model.components[:width, model.std > 0], model.variances[:width]
    factors = np.sqrt((1 / variances) @ np.square(components))
    root = np.sqrt(variances)[:, None] * components * factors
    values, vectors = eigh_descending(root.T @ root)
    unscaled = replace(model.preprocessing, std=factors, scale=np.ones(width), standardized=False)
    rescaled = replace(
        model,
        components=vectors,
        variances=values,
        spectrum=values,
        preprocessing=unscaled,
    )
    count = _noise_floor(rescaled, n_rows)
    # In raw units the shared directions are the leading components only if those drop there too.
    if count and not model.standardized and variances[count - 1] <= _CLEAR_DROP * variances[count]:
        return None
    return count


def _has_equal_noise(model: Model, n_rows: float, count: int) -> bool:
    """Whether the eigenvalues after the first `count` are as alike as those of equal noise."""
    rest, width = known_variances(model)[count:], _n_varying(model) - count
    if len(rest) < 2 or model.standardized:
        return False
    return bool(rest[0] <= noise_edge(np.full(width, rest.sum() / width), n_rows - 1 - count))


def ends_in_plain_noise(model: Model, count: int) -> bool:
    """Whether the first `count` eigenvalues stand far above the next, which is that of noise."""
    variances, n_rows = known_variances(model), model.n_rows or 0
    if (
        not 0 < count < len(variances)
        or variances[count - 1] < _LONE_COLUMN_DROP * variances[count]
    ):
        return False
    # Unless the noise is equal, or the columns standardised, Gavish and Donoho's rule may differ.
    width = _n_varying(model) - count
    each = (model.total_variance - variances[:count].sum()) / width
    edge = _FLOOR_MARGIN * noise_edge(np.full(width, each), n_rows - 1 - count)
    return is_noise(model, n_rows, count) and bool(model.standardized or variances[count] <= edge)


def _recommend(model: Model, n_rows: float, answers: Mapping[str, int | None]) -> tuple[str, str]:
    """The rule to follow, and the code of the reason."""
    variances, most = known_variances(model), _max_components(model, n_rows)
    if model.spectrum is not None and (2 * len(variances) <= most or most == 1):
        return "minka", "exact_rank"
    parallel, floor = answers["parallel"] or 0, answers["noise_floor"] or 0
    threshold = answers["gavish_donoho"] or 0
    last, following = np.append(variances, 0.0)[[threshold - 1, threshold]]
    is_clear = parallel or last > _LONE_COLUMN_DROP * following
    is_ahead = threshold > parallel and threshold >= floor
    if is_ahead and is_clear and _has_equal_noise(model, n_rows, threshold):
        return "gavish_donoho", "equal_noise"
    if floor > parallel:
        return "noise_floor", "overshadowed"
    return "parallel", "above_chance" if parallel else "only_noise"
