"""Eigenvalues and loadings, laid out as a paper gives them."""

from collections.abc import Sequence

import numpy as np

from eigenaxis.analysis.loadings import loadings_of, rescaled
from eigenaxis.display import ResultTable, TableColumn, matrix_columns, variance_columns
from eigenaxis.floats import Floats
from eigenaxis.model import Model
from eigenaxis.names import component_names
from eigenaxis.wording import say


def eigenvalue_table(model: Model, lang: str, rotated: Floats | None = None) -> ResultTable:
    """Every known eigenvalue, and beside the first few the `rotated` variances."""
    known = model.variances if model.spectrum is None else model.spectrum
    before = "" if rotated is None else say("survey.before_rotation", lang)
    columns = [
        TableColumn(say("display.component", lang), np.arange(len(known)) + 1, "count"),
        *variance_columns(known, model.total_variance, lang, before),
    ]
    if rotated is not None:
        after = say("survey.after_rotation", lang)
        for column in variance_columns(rotated, model.total_variance, lang, after, is_rotated=True):
            cells = np.pad(column.cells, (0, len(known) - len(rotated)), constant_values=np.nan)
            columns.append(column._replace(cells=cells))
    return ResultTable(say("survey.eigenvalues", lang), columns)


def loading_table(model: Model, lang: str) -> ResultTable:
    """The unrotated loadings, in `grouped_order`, with communalities."""
    loadings, headings = loadings_of(model), component_names(model.n_components)
    order = grouped_order(loadings, model)
    return ordered_table(say("survey.loadings", lang), model, loadings, headings, order, lang)


def grouped_order(loadings: Floats, model: Model, most_each: int | None = None) -> Floats:
    """The analysed columns, grouped by their strongest component, then sorted; constants last."""
    sizes = np.abs(rescaled(loadings, model)).round(9)
    strengths = sizes.max(axis=1)
    groups = np.where(strengths > 0, sizes.argmax(axis=1), sizes.shape[1])
    order = np.lexsort((-strengths, groups))
    order = order[model.preprocessing.is_analysed[order]]
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    shown: Floats = order[ranks < (most_each or len(order))]
    return shown


def ordered_table(
    title: str, model: Model, loadings: Floats, headings: Sequence[str], order: Floats, lang: str
) -> ResultTable:
    """Loadings of the columns in `order`, on the scale of correlations whatever the model's is."""
    all_names, labels = model.column_names, model.provenance.variable_labels
    names = [all_names[at] for at in order]
    described = TableColumn(say("display.label", lang), [labels.get(n, "") for n in names], "text")
    communalities = np.square(rescaled(loadings_of(model), model)).sum(axis=1)
    columns = [
        TableColumn(say("display.column", lang), names, "text"),
        *[described] * any(described.cells),
        *matrix_columns(headings, rescaled(loadings, model)[order], "loading"),
        TableColumn(say("survey.communality", lang), communalities[order]),
    ]
    notes = []
    if not model.preprocessing.has_unit_variances:
        title = say("survey.rescaled_title", lang, title=title)
        notes.append(say("survey.rescaled", lang))
    if hidden := int(model.preprocessing.is_analysed.sum()) - len(order):
        notes.append(say("survey.weaker_columns", lang, count=hidden))
    return ResultTable(title, columns, notes)
