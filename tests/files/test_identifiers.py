"""Columns that are not measurements, in files and in frames."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reading import codes, values, whole

import eigenaxis as ea
from eigenaxis.files import read
from eigenaxis.files.identifiers import are_group_codes
from eigenaxis.sklearn import PCA

RANDOM = np.random.default_rng(0)
MEASURED = {"a": RANDOM.normal(size=12).round(3), "b": RANDOM.normal(size=12).round(3)}
SCATTERED = [310, 25, 4400, 25, 71, 982, 13, 640, 7, 1208, 55, 90]
DISTRICTS = [11010, 11020, 21010, 11030, 26110, 26140, 31011, 31012, 36110, 21020, 36310, 39010]
KEYS = (
    "Id ID store_id customerID userid SampleID ZIP zipcode 지역코드 우편번호 학생ID 市区町村コード"
)
QUANTITIES = (
    "humid valid lipid LIPID codec_ms ID50 zipper 번호이동건수 전화번호수 코드수 decode NO Cd"
)
CASES = [
    *((name, SCATTERED, True) for name in [*KEYS.split(), "Area Code (M49)", "ID number"]),
    *((name, DISTRICTS, False) for name in [*QUANTITIES.split(), "lines_of_code", "ID (mm)"]),
    *(
        (name, DISTRICTS, False)
        for name in ["id_count", "code size", "번호 변경 횟수", "cell number"]
    ),
    *((name, DISTRICTS, True) for name in ["code_postal", "adm_cd"]),
    ("code_churn", SCATTERED, False),
    ("soil_cd", SCATTERED, False),
    ("Id", [value + 0.5 for value in SCATTERED], False),
    ("No", range(1, 13), True),
    ("Unnamed: 0", range(12), True),
    ("Year", range(2001, 2013), False),
    ("day", range(20240101, 20240113), True),
]


@pytest.mark.parametrize(("name", "cells", "is_label"), CASES)
def test_files_and_frames_follow_one_rule(tmp_path, name, cells, is_label):
    columns = {name: list(cells), **MEASURED}
    pl.DataFrame(columns).write_csv(tmp_path / "a.csv")
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    frames = pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)
    for data in (tmp_path / "a.csv", tmp_path / "a.parquet", *frames):
        model = ea.fit(data)
        assert model.columns == tuple(columns)[is_label:]
        if is_label:
            assert model.notes[0].parameters["columns"] == [name]


def test_an_id_in_a_frame_goes_along_with_the_scores():
    frame = pd.DataFrame({"Id": [np.nan, *SCATTERED[1:]], **MEASURED})
    for data in (frame, [frame[:5], frame[5:]]):
        model = ea.fit(data)
        assert_allclose(model.variances, ea.fit(frame[["a", "b"]]).variances)
        assert [note.code for note in model.notes] == ["formats.frame_identifiers"]
        assert list(model.transform(data).columns) == ["Id", "PC1", "PC2"]


def test_an_id_is_analysed_when_asked_for_and_by_the_estimators():
    frame = pd.DataFrame({"Id": SCATTERED, **MEASURED})
    assert ea.fit(frame, columns=["Id", "a"]).columns == ("Id", "a")
    assert ea.fit(frame.to_numpy()).transform(frame).shape == (12, 3)
    for weights in (None, np.ones(12)):
        assert PCA().fit(frame, sample_weight=weights).components_.shape == (3, 3)


def test_a_pandas_index_in_parquet_is_a_label(tmp_path):
    index = pd.MultiIndex.from_arrays([[1, 2] * 6, np.arange(12) / 4], names=[None, "depth"])
    pd.DataFrame(MEASURED, index).to_parquet(path := tmp_path / "a.parquet")
    assert read(path).columns == ("a", "b")
    assert read(path, numeric="depth").columns == ("a", "b", "depth")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("C0 1 1 1 T2 2 2 2 3 3", True),
        ("1 2 3 4a 4b 5 6 7 8 9", True),
        ("1 1 1 2 2 2 3 3 X X", True),
        ("1 1 2 2 1O 1 2 2 1 1", False),
        ("1 DK 2 2 1 1 DK 2 1 2", False),
        ("5 5 12kg 5 7 7 15kg 7", False),
        ("1 1 1 2 2 2 3+ 3+", False),
    ],
)
def test_group_codes_are_told_from_slips_and_markers(cells, expected):
    assert are_group_codes("plot", cells.split()) is expected


def test_mixed_codes_in_a_frame_are_labels():
    frame = pd.DataFrame({"plot": ["C0", 1, 1, 1, "T2", 2, 2, 2, 3, 3, 3, 3], **MEASURED})
    assert ea.fit(frame).columns == ("a", "b")


def spectra(path, first, axis):
    samples = {f"s{at}": RANDOM.random(12).round(3) for at in range(3)}
    pl.DataFrame({first: axis, **samples}).write_csv(path)
    return np.array(list(samples.values()))


@pytest.mark.parametrize(
    ("first", "axis"),
    [
        ("m/z", [*SCATTERED[2:], 0.5, 1]),
        ("Wavelength (nm)", SCATTERED),
        ("x", range(900, 780, -10)),
    ],
)
def test_a_numeric_axis_names_the_transposed_variables(tmp_path, first, axis):
    expected = spectra(path := tmp_path / "a.csv", first, np.array(axis, float))
    table = read(path, transpose=True)
    assert_array_equal(values(table), expected)
    assert table.columns[0] == str(axis[0])
    assert "formats.axis_names" in codes(table)
    assert read(path, transpose=True, numeric=first).n_rows == 4


@pytest.mark.parametrize("cells", [SCATTERED, sorted({*SCATTERED, 26})])
def test_a_first_sample_stays_one_even_if_sorted(tmp_path, cells):
    spectra(path := tmp_path / "a.csv", "s", cells)
    assert read(path, transpose=True).n_rows == 4


@pytest.mark.parametrize("classes", [("0", "0", "1"), ("wt", "wt", "ko")])
@pytest.mark.parametrize("line", [1, 4])
def test_a_row_of_classes_becomes_a_label(tmp_path, classes, line):
    rows = ["gene,s1,s2,s3", "g1,1.5,2,3", "g2,4,5,6", "g3,1,0,2"]
    rows.insert(line, "Class," + ",".join(classes))
    (tmp_path / "a.csv").write_text("\n".join(rows))
    table = read(tmp_path / "a.csv", transpose=True)
    assert (table.labels, table.columns) == (("sample", "Class"), ("g1", "g2", "g3"))
    assert whole(table).row(2) == ("s3", classes[2], 3, 6, 2)


def test_a_covariance_given_as_data_gets_a_note():
    rows = RANDOM.normal(size=(5, 5))
    for data in (np.cov(rows), pd.DataFrame(rows).corr().round(2)):
        assert "from_covariance" in str(ea.fit(data).notes[0])
    for data in (rows, rows + 1e9, np.eye(5)):
        assert "formats.covariance" not in [note.code for note in ea.fit(data).notes]
