"""`--orient`."""

from dataclasses import replace

import numpy as np

import eigenaxis as ea
from eigenaxis.errors import EigenaxisError
from eigenaxis.files.table import Table
from eigenaxis.model import Model
from eigenaxis.orientation import rising


def rising_with(model: Model, table: Table, column: str) -> Model:
    """The model with components that rise with a column of the table, analysed or not."""
    if column in model.column_names:
        return model.oriented(column)
    weights = model.provenance.weights_column
    related = ea.interpret(model, table, [column], weights).supplementary_numbers
    if related is None:
        raise EigenaxisError("orienting.not_numbers", column=column, available=list(table.columns))
    if not np.any(np.abs(trends := related.correlations[0]) > 0):
        raise EigenaxisError("orienting.constant_column", column=column)
    components, notes = rising(model, trends, column)
    return replace(model, components=components, notes=notes)
