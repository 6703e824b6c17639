"""A table of each kind that is easily misread."""

import json
import shlex

import numpy as np
import pytest
from reading import values
from shared_data import shared_path

import eigenaxis as ea


def keywords(flags):
    """Those of `read`, for at most one flag of the command."""
    return {
        flag[2:].replace("-", "_"): given[0].split(",") if given else True
        for flag, *given in filter(None, [shlex.split(flags)])
    }


def test_every_table_reads_as_expected():
    folder = shared_path("misread")
    expectations = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    assert len(expectations) >= 23
    for name, expected in expectations.items():
        table = ea.read(folder / name, **keywords(expected.get("with", "")))
        found = values(table)
        assert len(found) == table.n_rows == expected["n_rows"], name
        assert list(table.columns) == expected.get("columns", list(table.columns)), name
        np.testing.assert_allclose(
            np.nanmean(found, 0), expected["column_means"], 1e-9, 0, True, name
        )
        if "labels_include" in expected:
            labels = next(table.batches([], table.labels)).to_series()
            assert set(labels) >= set(expected["labels_include"]), name
        assert all(note.text("ko") != note.text("en") for note in table.notes)
        if "message_names" in expected:
            with pytest.raises(ea.EigenaxisError) as caught:
                ea.fit(folder / name)
            message = caught.value.text(for_command=True)
            assert all(word in message for word in expected["message_names"]), name
