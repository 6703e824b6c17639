import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenaxis import EigenaxisError
from eigenaxis.analysis.labelled import Labelled

VALUES = np.array([[1.0, -2.0], [0.126, 4.0], [5.0, 6.0]])


@pytest.fixture
def table():
    return Labelled(VALUES, ["a", "키", "c"], ["PC1", "PC2"], "column")


def test_it_behaves_as_an_array(table):
    assert table.shape == (3, 2)
    assert_allclose(table, VALUES)
    assert_array_equal(VALUES, table)
    assert_array_equal(table.T @ table, VALUES.T @ VALUES)
    assert_array_equal(table.sum(axis=0), VALUES.sum(axis=0))
    assert table.tolist() == VALUES.tolist()
    for derived in (np.asarray(table), table * 2, abs(table), table[:2], table[table > 0]):
        assert type(derived) is np.ndarray
    assert type(table.sum()) is np.float64


def test_a_view_never_carries_names_that_no_longer_fit(table):
    assert "PC1" not in repr(table.T)
    assert "PC1" not in repr(np.sort(table, axis=0))
    with pytest.raises(EigenaxisError, match="dropped the names"):
        table.T.to_polars()


def test_it_is_read_only_and_leaves_the_original_writable(table):
    with pytest.raises(ValueError, match="read-only"):
        table[0, 0] = 3
    assert VALUES.flags.writeable


def test_names_serve_as_positions(table):
    assert table["키", "PC2"] == 4
    assert_array_equal(table["c"], [5, 6])
    assert_array_equal(table[:, "pc2"], [-2, 4, 6])
    assert_array_equal(table[["c", "a"], 0], [5, 1])
    with pytest.raises(EigenaxisError, match="Rows come first"):
        table["PC1"]


def test_it_prints_aligned_with_names(table):
    assert repr(table.round(2)).splitlines() == [
        "     PC1  PC2",
        "a      1   -2",
        "키  0.13    4",
        "c      5    6",
    ]


def test_a_large_table_prints_briefly_and_control_codes_stay_text():
    text = repr(Labelled(np.zeros((100_000, 30)), None, [f"\x1b{at}" for at in range(30)]))
    assert len(text.splitlines()) == 23
    assert text.endswith("[100,000 × 30]")
    assert "\x1b" not in text


def test_frames(table):
    frame = table.to_frame()
    assert frame.loc["키", "PC2"] == 4
    frame.iloc[0, 0] = 9
    assert table[0, 0] == 1
    assert table.to_polars().row(2, named=True) == {"column": "c", "PC1": 5, "PC2": 6}


def test_one_dimension_and_a_pandas_index():
    index = pd.date_range("2020-01-01", periods=2)
    flags = Labelled([True, False], index, ["flagged"])
    assert flags.to_pandas().index.equals(index)
    assert flags.to_polars()["flagged"].to_list() == [True, False]
    assert Labelled([1.0], None, ["t2"]).to_polars().columns == ["t2"]


def test_names_survive_pickling_and_deep_copies(table):
    for twin in (pickle.loads(pickle.dumps(table)), copy.deepcopy(table)):
        assert repr(twin) == repr(table)


def test_names_must_fit():
    with pytest.raises(EigenaxisError, match="do not fit"):
        Labelled(VALUES, ["a"], ["PC1", "PC2"])
