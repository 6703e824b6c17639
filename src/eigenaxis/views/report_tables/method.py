"""The table of the method: what a paper must state for the results to be repeated."""

from eigenaxis.analysis.report.overview import Overview
from eigenaxis.display import ResultTable, TableColumn
from eigenaxis.model import Model
from eigenaxis.stats.moments import divisor_name
from eigenaxis.version import __version__
from eigenaxis.views.findings import count_sentences, row_numbering, weight_sentences
from eigenaxis.views.phrasing import say_if
from eigenaxis.wording import Note, say

_AFTER_CENTRING = {f"preprocessing.{name}" for name in ("pareto", "divisors", "column_weights")}


def method_table(view: Overview, lang: str) -> ResultTable:
    """A line for each topic that applies."""
    model, rotation = view.model, view.rotation
    is_correlation = model.preprocessing.has_unit_variances

    def noted(*codes: str) -> list[str]:
        return [note.text(lang) for note in model.notes if note.code.startswith(codes)]

    size = {
        "rows": round(model.n_rows or view.sample.count, 1),
        "count": int((model.std > 0).sum()),
    }
    topics = {
        "data": [say("results.size", lang, **size), row_numbering(view, lang)],
        "preprocessing": _treatment(model, lang),
        "missing": noted("fit.rows_dropped", "imputing.", "preprocessing.filled"),
        "weights": noted("fit.weighted", "preprocessing.reliability")
        or weight_sentences(view, lang),
        "robust": noted("outliers."),
        "extraction": [
            say("results.correlation" if is_correlation else "results.covariance", lang),
            say("results.divisor", lang, divisor=divisor_name(model.ddof)),
        ],
        "count": count_sentences(view, lang),
        "rotation": [rotation.description(lang) + "."] if rotation else [],
        "signs": noted("orienting.") or [say("results.signs", lang)],
        "loadings": [
            say("results.loadings_are", lang),
            *say_if(not is_correlation, "results.rescaled_loadings_are", lang),
        ],
        "scores": [
            say("results.scores_are", lang),
            *say_if(rotation, "results.rotated_scores_are", lang),
            say("results.rank_is", lang),
        ],
        "outliers": _outlier_rule(view, lang),
        "software": [f"eigenaxis {__version__}"],
    }
    said = {say(f"results.{key}_topic", lang): " ".join(s) for key, s in topics.items() if s}
    columns = [TableColumn("", list(said), "text"), TableColumn("", list(said.values()), "text")]
    return ResultTable(say("results.method_sheet", lang), columns)


def _treatment(model: Model, lang: str) -> list[str]:
    """What was done to the rows, in order."""
    steps = model.preprocessing.described()
    centring = Note("results.standardized" if model.standardized else "results.centred")
    steps.insert(sum(step.code not in _AFTER_CENTRING for step in steps), centring)
    return [step.text(lang) for step in steps]


def _outlier_rule(view: Overview, lang: str) -> list[str]:
    if (found := view.sample.outliers) is None:
        return [note.text(lang) for note in view.limit_notes]
    code = "outliers.fitted_limits" if found.training else "outliers.new_limits"
    return [
        say("results.outliers_are", lang, alpha=found.alpha),
        say(code, lang, t2=found.t2_flag_limit, spe=found.spe_flag_limit),
        *say_if(found.rule.from_rows, "outliers.from_rows", lang),
    ]
