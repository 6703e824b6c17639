"""What a report says first, in plain sentences."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eigenaxis.analysis.loadings import leading_variables
from eigenaxis.analysis.report.overview import Overview
from eigenaxis.analysis.report.refits import degrees_between, reasons_for_count
from eigenaxis.analysis.uncertainty import close_axes_notes
from eigenaxis.model import Model
from eigenaxis.stats.moments import divisor_name
from eigenaxis.views.charts.columns import is_spectrum, leading
from eigenaxis.views.charts.points import Points
from eigenaxis.views.charts.text import clean
from eigenaxis.views.phrasing import format_number, robust_remarks
from eigenaxis.wording import Note, say

_MAX_DESCRIBED_COLUMNS = 4
_MAX_DESCRIBED_ROWS = 3
_BANDS, _MIN_PEAK = 20, 0.25
_SMALL_ANGLE_DEGREES = 10
# A count of flags this many standard deviations above its mean is more than chance.
_SURPRISE = 3
_CELLS = re.compile(r"(?<!\S)\S*[\d@].*", re.DOTALL)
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
        "count": _count(view, lang),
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
    treatment = "report.standardized" if model.standardized else "report.centred"
    yield say(
        treatment, lang, rows=sample.count, count=model.n_columns, divisor=divisor_name(model.ddof)
    )
    if not sample.is_fitted:
        yield say("report.new_rows", lang)
    elif model.n_rows != sample.count and not model.robust:
        yield say("report.weighted", lang, total=model.n_rows or 0)
    told = set(model.provenance.excluded_columns)
    if unused := [clean(name) for name in sample.unused if name not in told]:
        yield say("report.unused", lang, columns=unused)
    if model.log1p:
        yield say("report.log1p", lang)
    for note in model.notes:
        if not (note.is_about_components or note in decisions):
            shared = _unquoted(note, sample.is_personal)
            yield shared if note.code in _ROUTINE else shared.text(lang)
    if sample.incomplete and not sample.is_fitted:
        yield say("outliers.not_judged", lang, count=sample.incomplete)


def _unquoted(note: Note, is_personal: bool) -> Note:
    """A quoted row may be one of data, so it ends before its first number or address."""
    parameters = dict(note.parameters)
    if "text" in parameters:
        parameters["text"] = "…" if is_personal else _CELLS.sub("…", parameters["text"])
    if is_personal and note.code == "files.sheet":
        parameters |= {"sheet": "…", "others": "…"}
    return Note(note.code, parameters)


def contents(points: Points) -> str:
    """What the page holds of each row, in one line."""
    sample, lang = points.sample, points.lang
    held = [say("report.holds_scores", lang)]
    if sample.label is not None or any(sample.names):
        held.append(clean(sample.label or "") or say("report.holds_names", lang))
    held += [paint.name or say("report.holds_colours", lang) for paint in points.color_encodings]
    code = "report.holds_of_people" if sample.is_personal else "report.holds"
    return say(code, lang, count=len(sample.numbers), held=", ".join(dict.fromkeys(held)))


def _count(view: Overview, lang: str) -> Iterator[str | Note]:
    model, choice, n_kept = view.model, view.choice, view.n_kept
    share = float(model.variance_ratio[:n_kept].sum())
    if reasons := reasons_for_count(model):
        yield from (note.text(lang) for note in reasons)
    elif choice is None:
        yield say("report.model_keeps", lang, count=n_kept, share=share)
        yield say("report.no_choice", lang)
    elif choice.n_components == n_kept:
        yield choice.reason.text(lang)
    elif n_kept < model.n_components and not choice.n_components:
        yield choice.reason.text(lang)
        yield say("report.judged_by_one", lang)
    else:
        yield say("report.model_keeps", lang, count=n_kept, share=share)
        yield choice.reason.text(lang)
    if n_kept == 1 and view.extended.n_components > 1:
        yield say("report.first_two", lang, share=float(view.extended.variance_ratio[:2].sum()))


def described_components(view: Overview) -> int:
    """How many components are described: those kept, and at least the two that are drawn first."""
    return min(max(view.n_kept, 2), len(view.sample.drawn))


def _drivers(view: Overview, lang: str) -> Iterator[str | Note]:
    model = view.extended.truncate(described_components(view))
    for component, leaders in enumerate(leading_variables(model, _MAX_DESCRIBED_COLUMNS)):
        if is_spectrum(view.extended):
            yield _component_sentence(model, component, _peaks(view.extended, component), lang)
            continue
        sentence = _component_sentence(
            model, component, [(one.name, one.coefficient) for one in leaders], lang
        )
        named = sum(leader.contribution for leader in leaders) / 100
        yield (
            f"{sentence} {say('report.component_spread', lang, share=named)}"
            if named < 0.5
            else sentence
        )
    if view.n_kept > model.n_components:
        yield say("report.first_described", lang, count=model.n_components, total=view.n_kept)
    notes = (
        note for note in model.notes if note.is_about_components and note.code.startswith("fit.")
    )
    yield from (*notes, *close_axes_notes(model))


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
    model: Model, component: int, coefficients: list[tuple[str, float]], lang: str
) -> str:
    rising = [clean(name) for name, coefficient in coefficients if coefficient > 0]
    falling = [clean(name) for name, coefficient in coefficients if coefficient < 0]
    code = "contrast" if rising and falling else "rises" if rising else "falls"
    facts = {"component": component + 1, "share": model.variance_ratio[component]}
    return say(f"report.component_{code}", lang, rising=rising, falling=falling, **facts)


def _outliers(view: Overview, points: Points) -> Iterator[str | Note]:
    sample, lang = view.sample, points.lang
    if (outliers := sample.outliers) is None:
        yield from (note.text(lang) for note in view.limit_notes)
        return
    expected = outliers.alpha * sample.count
    facts = {"count": sample.n_flagged, "total": sample.count, "alpha": outliers.alpha}
    if not sample.n_flagged:
        yield say("report.no_outliers", lang, **facts)
        return
    is_surprising = sample.n_flagged > expected + _SURPRISE * np.sqrt(expected)
    chance = say(
        "report.beyond_chance" if is_surprising else "report.within_chance",
        lang,
        expected=format_number(expected, 2),
    )
    yield f"{say('report.some_outliers', lang, **facts)} {chance}"
    if sample.is_fitted:
        yield from robust_remarks(view.model, lang)
    for rank in np.flatnonzero(outliers.flagged)[:_MAX_DESCRIBED_ROWS]:
        excess = (
            outliers.t2[rank] * outliers.spe_flag_limit
            - outliers.spe[rank] * outliers.t2_flag_limit
        )
        code = "report.row_extreme" if excess >= 0 else "report.row_breaks"
        yield say(
            code,
            lang,
            row=points.names[sample.worst[rank]],
            columns=list(map(clean, outliers.blame[rank])),
        )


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
