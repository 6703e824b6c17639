"""A fit stops at values that stand for missing cells, and at no others."""

import shlex

import numpy as np
import polars as pl
import pytest
from reading import values

import eigenaxis as ea
from eigenaxis.files import write_table
from eigenaxis.files.missing_codes import _Ranges

RNG = np.random.default_rng(0)
ITEMS = RNG.integers(1, 6, (60, 4)).astype(float)
READINGS = RNG.normal([3, 1000, 18, 55], [1, 200, 4, 9], (60, 4)).round(1)


def with_cells(data, value, rows=(3, 17), columns=(0, 2, 3)):
    data = np.array(data, float)
    data[np.ix_(rows, columns)] = value
    return data


@pytest.fixture
def saved(tmp_path):
    def save(data, name="t.csv"):
        write_table(
            [pl.DataFrame(data, list("abcde")[: data.shape[1]], orient="row")], tmp_path / name
        )
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("data", "code"),
    [
        *((ITEMS, code) for code in ("99", "9", "-1", "-9", "888", "100")),
        *((READINGS, code) for code in ("-200", "-999", "9999.9", "-99.99", "1e+30", "-32768")),
        (RNG.uniform(0, 100, (60, 4)), "-99"),
        (RNG.uniform(0, 450, (60, 4)), "999"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_code_stops_a_fit(saved, data, code):
    path = saved(with_cells(data, float(code)), "t.parquet" if "." in code else "t.csv")
    with pytest.raises(ea.EigenaxisError, match="6 times in 'a', 'c', 'd'") as caught:
        ea.fit(path)
    assert f"--missing-markers {code}." in caught.value.text(for_command=True)
    assert "--keep-codes" in caught.value.text("ko", for_command=True)
    model = ea.fit(ea.read(path, missing_markers=code), missing="drop")
    np.testing.assert_allclose(model.mean, np.delete(data, [3, 17], axis=0).mean(axis=0))
    assert ea.fit(ea.read(path, keep_codes=True)).n_rows == 60


def test_several_codes_are_named_at_once(saved):
    path = saved(with_cells(with_cells(ITEMS, 99), 98, rows=[5, 6]))
    with pytest.raises(ea.EigenaxisError, match=r"missing_markers=\['98', '99'\]"):
        ea.fit(path)


def test_a_column_of_nothing_else_is_named_too(saved):
    path = saved(np.column_stack([with_cells(READINGS, -200), np.full(60, -200)]))
    with pytest.raises(ea.EigenaxisError, match="66 times in 'a', 'c', 'd', 'e', far outside"):
        ea.fit(path)


def test_a_real_99_beside_a_coded_one_is_spared(saved):
    ages = np.linspace(20, 99, 60).round()
    path = saved(np.column_stack([with_cells(ITEMS, 99), ages]))
    with pytest.raises(ea.EigenaxisError, match="In 'e' it is among") as caught:
        ea.fit(path)
    words = shlex.split(caught.value.text(for_command=True).partition("--missing-markers")[2])
    table = ea.read(path, missing_markers=words[0].rstrip(".").split(","))
    np.testing.assert_array_equal(values(table), np.column_stack([with_cells(ITEMS, np.nan), ages]))
    with pytest.raises(ea.EigenaxisError, match="'z'"):
        ea.read(path, missing_markers="z=99")


@pytest.mark.parametrize(
    "column",
    [
        np.r_[np.zeros(20), READINGS[20:, 1]],
        np.minimum(READINGS[:, 1], 1000),
        np.minimum(RNG.lognormal(3.5, 1, 60).round(), 99),
        np.r_[READINGS[1:, 0], -999],
        np.r_[RNG.integers(18, 60, 58), 99, 99],
        np.r_[RNG.integers(70, 78, 58), 99, 99],
        np.resize([0, 1, 10, 100, 1000], 60),
        np.resize([0, 5, 10, 100], 60),
        np.resize([0, 100], 60),
        np.resize([-1, 1], 60),
        np.resize([-5, 0, 5], 60),
        np.resize([4, 6, 8], 60),
        np.r_[np.zeros(55), 2174, 14084, 41310, 99999, 99999],
    ],
    ids=range(13),
)
def test_other_values_do_not(saved, column):
    assert ea.fit(saved(np.column_stack([READINGS, column]))).n_rows == 60


def test_counts_and_ratings_have_no_codes():
    rng = np.random.default_rng(1)
    for _ in range(100):
        shape = rng.choice([8, 30, 200]), rng.choice([3, 20, 2000])
        counts = rng.negative_binomial(1, 1 / (1 + rng.lognormal(0, 1.5, shape[1])), shape)
        for data in (counts, rng.integers(1, 10, shape), rng.integers(-3, 4, shape)):
            ranges = _Ranges(shape[1])
            ranges.add(data)
            assert not ranges.codes()


@pytest.mark.usefixtures("small_blocks")
def test_a_code_deep_in_a_long_file(saved):
    path = saved(with_cells(np.tile(READINGS, (20, 1)), -999, rows=[700, 1100], columns=[2]))
    with pytest.raises(ea.EigenaxisError, match=r"-999 .* 2 times in 'c'"):
        ea.fit(path)
    assert ea.fit(path, columns=["a", "b"]).n_rows == 1200


def test_scoring_never_stops(saved):
    model, coded = ea.fit(saved(READINGS), 2), with_cells(READINGS, -999)
    path = saved(coded, "new.csv")
    np.testing.assert_allclose(model.transform(path), model.transform(coded))
    ea.outliers(model, path)
    ea.calibrate(ea.fit(ea.read(path, keep_codes=True), 2), path)
