"""`--orient`."""

from dataclasses import replace

import eigenaxis as ea
from eigenaxis.errors import EigenaxisError
from eigenaxis.files.table import Table
from eigenaxis.model import Model
from eigenaxis.orientation import orient_by_correlations


def rising_with(model: Model, table: Table, column: str) -> Model:
    """The model with components that rise with a column of the table, analysed or not."""
    if column in model.column_names:
        return model.oriented(column)
    weights = model.provenance.weights_column
    related = ea.interpret(model, table, [column], weights).supplementary_numbers
    if related is None:
        raise EigenaxisError("orienting.not_numbers", column=column, available=list(table.columns))
    components, notes = orient_by_correlations(model, column, related.correlations[0])
    return replace(model, components=components, notes=notes)
