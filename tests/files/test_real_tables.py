"""Tables as people really saved them."""

import json

import numpy as np
from reading import values, whole
from shared_data import shared_path

from eigenaxis.files import read


def test_every_messy_table_reads_as_expected():
    folder = shared_path("messy")
    expectations = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    assert len(expectations) >= 10
    for name, expected in expectations.items():
        table = read(folder / name, numeric=expected["numeric_codes"])
        found = values(table)
        assert found.shape == (expected["n_rows"], len(expected["numeric_columns"])), name
        assert table.n_rows == expected["n_rows"] == whole(table).height, name
        for ours, theirs in ((table.columns, "numeric_columns"), (table.labels, "label_columns")):
            pairs = zip(ours, expected[theirs], strict=True)
            assert all(wanted in (None, given) for given, wanted in pairs), name
        assert np.isnan(found).sum() == expected["n_missing"], name
        np.testing.assert_allclose(np.nanmean(found, axis=0), expected["column_means"], rtol=1e-12)
        assert table.layout.sheet == expected["sheet"]
        assert all(note.text("ko") and note.text("en") for note in table.notes)
