"""Helpers for the tests of reading."""

import numpy as np
import polars as pl


def whole(table, **asked):
    """Every batch as one frame: by default, the labels and then the numbers."""
    return pl.concat(table.batches(**{"labels": table.labels} | asked))


def values(table):
    return np.vstack([batch.to_numpy() for batch in table.batches()]).astype(float)


def codes(table):
    return {note.code.removeprefix("files.") for note in table.notes}
