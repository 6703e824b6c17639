"""What a report says first, in plain sentences."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.fitted_rows import rows_given
from eigenaxis.analysis.interpreting.associations import Associations
from eigenaxis.analysis.interpreting.rotation import Rotation
from eigenaxis.analysis.loadings import leading_variables, rescaled
from eigenaxis.analysis.outliers.result import Outliers
from eigenaxis.analysis.report.overview import Overview
from eigenaxis.analysis.report.refits import degrees_between
from eigenaxis.analysis.uncertainty import close_axes_notes
from eigenaxis.display import WEAK_LOADING, format_number
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.sources.opening import as_table
from eigenaxis.stats.moments import divisor_name
from eigenaxis.views.charts.columns import is_spectrum, leading
from eigenaxis.views.charts.points import Points
from eigenaxis.views.charts.text import clean
from eigenaxis.views.phrasing import robust_remarks, say_if
from eigenaxis.wording import Note, say

_MAX_DESCRIBED_COLUMNS, _MAX_ROTATED_COLUMNS = 4, 8
_MAX_DESCRIBED_ROWS = _MAX_DESCRIBED_LABELS = 3
_MIN_LABEL_SHARE = 0.1
_BANDS, _MIN_PEAK = 20, 0.25
_SMALL_ANGLE_DEGREES = 10
# A count of flags this many standard deviations above its mean is more than chance.
_SURPRISE = 3
# However heavy the tails that the limits allow for, a row this many times over them is no chance.
_GROSS_EXCESS = 10
_MIN_NOTABLE_EXCESS = 2
_CELLS = re.compile(r"(?<!\S)\S*[\d@].*", re.DOTALL)
_ORIENTED = "orienting.oriented"
_MAY_NAME_PEOPLE = {"rows", "sheet", "sheets", "member", "others"}
# Notes on reading that leave no row or number out.
_ROUTINE = {
    "fit.labels",
    *(
        f"files.{name}"
        for name in ("markers", "text_columns", "encoding", "separator", "tabs", "spaces")
    ),
}


class Finding(NamedTuple):
    """The answer to one question."""

    heading: str
    sentences: list[str]
    details: list[str]
    """The small print."""


def findings(view: Overview, points: Points) -> list[Finding]:
    """What was read, how many components matter, what drives them, the outliers, and the units."""
    lang = points.lang
    answers = {
        "read": _read(view, lang),
        "count": [*count_sentences(view, lang), *_first_two(view, lang)],
        "drivers": _drivers(view, lang),
        "outliers": _outliers(view, points),
    }
    if view.first_components is not None:
        answers["units"] = _units(view.model, *view.first_components, lang)
    return [
        _finding(say(f"report.{name}_heading", lang), list(said), lang)
        for name, said in answers.items()
    ]


def _finding(heading: str, said: list[str | Note], lang: str) -> Finding:
    sentences = [sentence for sentence in said if isinstance(sentence, str)]
    return Finding(heading, sentences, [note.text(lang) for note in said if isinstance(note, Note)])


def _read(view: Overview, lang: str) -> Iterator[str | Note]:
    model, sample = view.model, view.sample
    decisions = [note for note in model.notes if note.code == "fit.chose_to_standardize"]
    yield from (note.text(lang) for note in decisions)
    code = "report.standardized" if model.standardized else "report.centred"
    yield say(
        code, lang, rows=sample.count, count=model.n_columns, divisor=divisor_name(model.ddof)
    )
    if not sample.is_fitted:
        yield say("report.new_rows", lang)
    yield from weight_sentences(view, lang)
    told = set(model.provenance.excluded_columns)
    if unused := [clean(name) for name in sample.unused if name not in told]:
        yield say("report.unused", lang, columns=unused)
    yield from (step.text(lang) for step in model.preprocessing.described())
    for note in shared_notes(view):
        if not (note.is_about_components or note in decisions or note.code == _ORIENTED):
            yield note if note.code in _ROUTINE else note.text(lang)
    if sample.incomplete and not sample.is_fitted:
        yield say("outliers.not_judged", lang, count=sample.incomplete)


def weight_sentences(view: Overview, lang: str) -> list[str]:
    """What the weights count for, if the fitted rows have any."""
    model, has_weights = view.model, view.sample.is_fitted and view.options.weights is not None
    code = "report.weighted" if model.weight_type == "frequency" else "report.reliability"
    return say_if(has_weights, code, lang, total=rows_given(model))


def row_numbering(view: Overview, lang: str) -> str:
    """Whether rows are counted from 0 or from 1."""
    return say("report.from_zero" if as_table(view.data) is None else "report.from_one", lang)


def shared_notes(view: Overview) -> list[Note]:
    """The model's notes, without the cells that they quote."""
    return [_unquoted(note, view.sample.is_personal) for note in view.model.notes]


def _unquoted(note: Note, is_personal: bool) -> Note:
    """A quoted row may be one of data, so it ends before its first number or address."""
    parameters = dict(note.parameters)
    if "text" in parameters:
        parameters["text"] = "…" if is_personal else _CELLS.sub("…", parameters["text"])
    if is_personal:
        parameters |= dict.fromkeys(_MAY_NAME_PEOPLE.intersection(parameters), "…")
    return Note(note.code, parameters)


def contents(points: Points, is_workbook: bool = False) -> str:
    """What the page or the workbook holds of each row, in one line."""
    sample, lang = points.sample, points.lang
    held = [say("report.holds_scores", lang)]
    if sample.label is not None or any(sample.names):
        held.append(clean(sample.label or "") or say("report.holds_names", lang))
    held += [paint.name or say("report.holds_colours", lang) for paint in points.color_encodings]
    if sample.timeline is not None and not is_workbook:
        held.append(clean(sample.timeline.name or "") or say("report.holds_dates", lang))
    code = "report.holds_of_people" if sample.is_personal else "report.holds"
    count = sample.count if is_workbook else len(sample.numbers)
    file = say("report.workbook" if is_workbook else "report.page", lang)
    return say(code, lang, count=count, file=file, held=", ".join(dict.fromkeys(held)))


def count_sentences(view: Overview, lang: str) -> list[str]:
    """How many components were kept, and why."""
    model, choice, n_kept = view.model, view.choice, view.n_kept
    if reasons := [note.text(lang) for note in model.notes if note.code.startswith("choosing.")]:
        return reasons
    share = float(model.variance_ratio[:n_kept].sum())
    keeps = say("report.model_keeps", lang, count=n_kept, share=share)
    if choice is None:
        return [keeps, say("report.no_choice", lang)]
    if n_kept < model.n_components and not choice.n_components:
        return [choice.reason.text(lang), say("report.judged_by_one", lang)]
    if choice.n_components == n_kept:
        return [choice.reason.text(lang)]
    return [keeps, say("results.for_comparison", lang, reason=choice.reason.text(lang))]


def _first_two(view: Overview, lang: str) -> list[str]:
    shares = view.extended.variance_ratio[:2]
    return say_if(view.n_kept < len(shares), "report.first_two", lang, share=float(shares.sum()))


def _drivers(view: Overview, lang: str) -> Iterator[str | Note]:
    model = view.extended.truncate(view.n_described)
    if view.rotation is None:
        yield from _unrotated_drivers(view, model, lang)
    else:
        yield from _rotated_drivers(view, view.rotation, lang)
    if view.n_kept > model.n_components:
        yield say("report.first_described", lang, count=model.n_components, total=view.n_kept)
    yield from (note.text(lang) for note in model.notes if note.code == _ORIENTED)
    if view.associations is not None:
        yield from _strongest_labels(view.associations, lang)
    if view.rotation is None:
        yield from (n for n in model.notes if n.first_component and n.code.startswith("fit."))
        yield from close_axes_notes(model)


def _unrotated_drivers(view: Overview, model: Model, lang: str) -> Iterator[str]:
    for at, leaders in enumerate(leading_variables(model, _MAX_DESCRIBED_COLUMNS)):
        component = f"PC{at + 1}", model.variance_ratio[at]
        if is_spectrum(view.extended):
            yield _component_sentence(view, *component, _peaks(view.extended, at), lang)
            continue
        sentence = _component_sentence(
            view, *component, [(v.name, v.coefficient) for v in leaders], lang
        )
        named = sum(leader.contribution for leader in leaders) / 100
        yield " ".join(
            [sentence, *say_if(named < 0.5, "report.component_spread", lang, share=named)]
        )


def _rotated_drivers(view: Overview, rotation: Rotation, lang: str) -> Iterator[str]:
    """Each component by the columns that load on it most, as the table of loadings groups them."""
    yield f"{rotation.description(lang)}."
    loadings = rescaled(np.asarray(rotation.loadings), rotation.model)
    sizes, names = np.abs(loadings).round(9), rotation.model.column_names
    for at, name in enumerate(rotation.component_names[: view.n_described]):
        order = np.argsort(-sizes[:, at], kind="stable")
        is_own = sizes[order, at] >= np.maximum(sizes[order].max(axis=1), WEAK_LOADING)
        own = order[is_own] if is_own.any() else order[:1]
        leaders = [(names[column], loadings[column, at]) for column in own[:_MAX_ROTATED_COLUMNS]]
        sentence = _component_sentence(view, name, rotation.variance_ratio[at], leaders, lang)
        others = len(own) - len(leaders)
        yield " ".join([sentence, *say_if(others, "report.more_columns", lang, count=others)])


def _strongest_labels(found: Associations, lang: str) -> Iterator[str]:
    """With many rows any label is significant, so only those that explain much are named."""
    pairs = []
    for name, component in found.strongest.items():
        if name in found.mostly_singletons:
            continue
        row = found.strengths.row_names.index(name)
        value, measure = found.strengths[row, component], found.measures[row]
        share, symbol = (value, "η²") if measure == "eta2" else (value**2, "r")
        pairs.append((share, clean(name), component, f"{symbol} = {value:.2f}"))
    for share, name, component, strength in sorted(pairs, reverse=True)[:_MAX_DESCRIBED_LABELS]:
        facts = {"column": name, "component": component, "strength": strength}
        yield from say_if(share >= _MIN_LABEL_SHARE, "report.goes_with", lang, **facts)


def _peaks(model: Model, component: int) -> list[tuple[str, float]]:
    """A spectrum's leading columns would all be neighbours on its one highest peak."""
    coefficients, names = model.components[component], model.column_names
    peaks: list[int] = []
    for at in leading(model, np.abs(coefficients), _BANDS):
        is_apart = all(abs(at - other) >= len(coefficients) / _BANDS for other in peaks)
        if is_apart and abs(coefficients[at]) >= _MIN_PEAK * np.abs(coefficients).max():
            peaks.append(at)
    return [(names[at], coefficients[at]) for at in peaks[:_MAX_DESCRIBED_COLUMNS]]


def _component_sentence(
    view: Overview, component: str, share: float, coefficients: list[tuple[str, float]], lang: str
) -> str:
    labels = view.variable_labels
    named = [
        (f"{name} ({labels[name]})" if name in labels else name, c) for name, c in coefficients
    ]
    rising = [clean(name) for name, coefficient in named if coefficient > 0]
    falling = [clean(name) for name, coefficient in named if coefficient < 0]
    code = "contrast" if rising and falling else "rises" if rising else "falls"
    facts = {"component": component, "share": share}
    return say(f"report.component_{code}", lang, rising=rising, falling=falling, **facts)


def _outliers(view: Overview, points: Points) -> Iterator[str | Note]:
    sample, lang = view.sample, points.lang
    if (outliers := sample.outliers) is None:
        yield from (note.text(lang) for note in view.limit_notes)
        return
    facts = {"count": sample.n_flagged, "total": sample.count, "alpha": outliers.alpha}
    if not sample.n_flagged:
        yield say("report.no_outliers", lang, **facts)
        return
    excess = outliers.rule.excess(outliers.t2, outliers.spe)
    # Bonferroni's test: chance would put none of the rows this far out.
    is_rare = (outliers.p_value * sample.count < outliers.alpha) & (excess > 1)
    far = excess[is_rare | (excess >= _GROSS_EXCESS)]
    yield " ".join(
        [say("report.some_outliers", lang, **facts), _verdict(view, outliers, far, lang)]
    )
    if sample.is_fitted:
        yield from robust_remarks(view.model, lang)
    for rank in np.flatnonzero(outliers.flagged)[:_MAX_DESCRIBED_ROWS]:
        is_extreme = outliers.t2[rank] / outliers.t2_flag_limit >= excess[rank]
        row, blame = points.names[sample.worst[rank]], list(map(clean, outliers.blame[rank]))
        code = "report.row_extreme" if is_extreme else "report.row_breaks"
        is_sized = _MIN_NOTABLE_EXCESS <= excess[rank] < np.inf
        size = say_if(is_sized, "report.row_size", lang, times=format_number(excess[rank], 2))
        yield " ".join([say(code, lang, row=row, columns=blame), *size])
    yield from _captured_components(view, points)


def _verdict(view: Overview, outliers: Outliers, far: Floats, lang: str) -> str:
    """Whether chance explains the outliers: first their sizes, and then their number."""
    count, expected = view.sample.n_flagged, outliers.alpha * view.sample.count
    is_many = count > expected + _SURPRISE * np.sqrt(expected)
    by_chance = format_number(expected, 2)
    too_many = say_if(is_many, "report.beyond_chance", lang, expected=by_chance)
    if not len(far):
        return "".join(too_many) or say("report.within_chance", lang, expected=by_chance)
    # Only the most extreme rows were kept.
    code = "at_least_far" if len(outliers) == len(far) < count else "far"
    return " ".join([*too_many, say(f"report.{code}", lang, count=len(far))])


def _captured_components(view: Overview, points: Points) -> Iterator[str]:
    """A wild row bends a component towards itself, and so hides how far out it is."""
    sample, model = view.sample, view.model
    if not sample.is_fitted or model.robust or view.options.weights is not None:
        return
    flagged = sample.worst[sample.flagged[sample.worst]]
    count = min(view.n_kept, len(sample.drawn))
    sums = model.variances[:count] * (sample.count - model.ddof)
    shares = np.square(sample.scores[flagged, :count]) / sums
    captured = np.argwhere(shares.T > 0.5)
    for component, rank in captured:
        facts = {"row": points.names[flagged[rank]], "share": min(shares[rank, component], 1)}
        yield say("report.captured", points.lang, component=f"PC{component + 1}", **facts)
    yield from say_if(len(captured), "report.try_robust", points.lang)


def _units(model: Model, centred: Model, standardized: Model, lang: str) -> Iterator[str | Note]:
    angle = degrees_between(centred, standardized)
    if angle < _SMALL_ANGLE_DEGREES:
        yield say("report.units_alike", lang, angle=angle)
        return
    other = centred if model.standardized else standardized
    # Units show in the coefficients. A column with a tiny one may still correlate strongly.
    shares = np.square(other.components[0]).round(9)
    largest = np.argsort(-shares, kind="stable")[:3]
    leaders = [clean(other.column_names[at]) for at in largest if shares[at] >= shares.mean()]
    code = "report.if_centred" if model.standardized else "report.if_standardized"
    yield say(code, lang, angle=angle, share=other.variance_ratio[0], columns=leaders)
    yield Note("report.units_advice")
