"""How a `Model` prints, and shows in a notebook. It imports this module, so it is `Any` here."""

from textwrap import indent
from typing import Any

from eigenaxis.display import ResultTable, TableColumn, variance_columns
from eigenaxis.names import component_names
from eigenaxis.stats.moments import divisor_name
from eigenaxis.wording import say

_MAX_COMPONENTS_SHOWN = 10


def model_text(model: Any, lang: str) -> str:
    """`model_table`, indented under its title."""
    table = model_table(model, lang)
    return f"{table.title}\n{indent(table._replace(title='').text(), '  ')}"


def model_table(model: Any, lang: str) -> ResultTable:
    """What was analysed, the first eigenvalues, and the notes."""
    fitted, variances = model.preprocessing, model.variances[:_MAX_COMPONENTS_SHOWN]
    treatment = "standardised" if fitted.standardized else "centred" if fitted.centred else "raw"
    title = say(
        "display.model_of_columns" if model.n_rows is None else "display.model",
        lang,
        n_rows=model.n_rows,
        n_columns=model.n_columns,
        treatment=say(f"display.{treatment}", lang),
        divisor=divisor_name(model.ddof),
    )
    eigenvalues, *shares = variance_columns(variances, model.total_variance, lang)
    columns = [
        TableColumn(say("display.component", lang), component_names(len(variances)), "text"),
        eigenvalues._replace(cells=[f"{variance:.6g}" for variance in variances]),
        *shares,
    ]
    notes = [*fitted.described(), *model.notes]
    sentences = [say("display.note", lang, note=note.text(lang)) for note in notes]
    if hidden := model.n_components - len(variances):
        sentences.insert(
            0, say("display.more", lang, count=hidden, share=model.variance_ratio.sum())
        )
    return ResultTable(title, columns, sentences)
