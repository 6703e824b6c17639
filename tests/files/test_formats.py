"""Statistical packages, JSON lines, ARFF, archives, folders, and formats that are only named."""

import bz2
import datetime
import decimal
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal
from reading import codes, values, whole

import eigenaxis as ea
from eigenaxis import EigenaxisError
from eigenaxis.files import read
from eigenaxis.files.formats import arff, json_lines, statistical

CSV = b"name,a,b\np,5,3\nq,4,4\nr,1,1\n"
NUMBERS = [[5, 3], [4, 4], [1, 1]]
ANSWERS = pd.DataFrame(
    {
        "id": [11.0, 12, 15, 20, 21],
        "q1": [1.0, 9, 3, 4, 5],
        "q2": [None, None, 98.0, 2, 1],
        "town": ["a", "", "c", "d", "e"],
    }
)


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("kind", ["sav", "por", "dta", "xport"])
def test_statistical_files_keep_their_labels(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(statistical, "PIECE_CELLS", 8)
    labels = [None, "I like it", None, None]
    getattr(pyreadstat, f"write_{kind}")(ANSWERS, tmp_path / "a", column_labels=labels)
    table = read(tmp_path / "a")
    assert [name.lower() for name in table.columns] == ["q1", "q2"]
    assert next(iter(table.variable_labels.values())) == "I like it"
    assert whole(table).rows()[:3] == [
        ("11", "a", 1, None),
        ("12", None, 9, None),
        ("15", "c", 3, 98),
    ]
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:300])
    with pytest.raises(EigenaxisError, match="damaged or cut short"):
        read(tmp_path / "a")


def test_user_missing_codes_are_missing_cells(tmp_path):
    missing = {"q1": [9], "q2": [{"lo": 90, "hi": 99}]}
    pyreadstat.write_sav(
        ANSWERS, path := tmp_path / "a.zsav", compress=True, missing_ranges=missing
    )
    table = read(path)
    assert_array_equal(values(table)[1:3], [[np.nan, np.nan], [3, np.nan]])
    assert "(9, 90…99) were read as missing cells in: q1, q2" in str(table.notes[0])
    assert_array_equal(values(read(path, numeric="q1"))[1:3], [[9, np.nan], [3, np.nan]])
    frame = pd.DataFrame({"x": [1.0, "a", 3.0], "y": [1.0, 2, 4]})
    pyreadstat.write_dta(frame, tmp_path / "a.dta", missing_user_values={"x": ["a"]})
    assert_array_equal(values(read(tmp_path / "a.dta"))[:, 0], [1, np.nan, 3])


def test_json_lines_may_gain_keys_and_widen(tmp_path, monkeypatch):
    monkeypatch.setattr(json_lines, "BLOCK_BYTES", 16)
    rows = [
        {"day": "2024-01-31", "a": 1, "b": {"c": None}},
        {"a": 2.5, "b": {"c": 4}, "day": "soon"},
        {"a": float("nan"), "late": True},
    ]
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, rows))
    (path := tmp_path / "a.txt").write_text(text, encoding="utf-8")
    assert whole(read(path)).to_dict(as_series=False) == {
        "day": ["2024-01-31", "soon", None],
        "a": [1, 2.5, None],
        "b.c": [None, 4, None],
        "late": [None, None, 1],
    }
    for encoding in ("utf-8", "utf-16"):
        path.write_text((json.dumps({"e": [0.5] * 9000}) + "\n") * 2, encoding=encoding)
        assert values(read(path)).shape == (2, 9000)
    path.write_text("// Three rows\n[5, 3]\n[4, 4]\n[1, 1.0]\n")
    assert_array_equal(values(read(path)), NUMBERS)


@pytest.mark.parametrize("last", ['{"a": "x"}', '{"a": 3'])
def test_a_bad_json_line_is_placed(tmp_path, last):
    (path := tmp_path / "a.jsonl").write_text('{"a": 1}\n\n{"a": 2}\n' + last)
    with pytest.raises(EigenaxisError, match="JSON in line 4 of"):
        read(path)


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize("document", [[{"a": 1, "b": 2}] * 3, {"a": [1, 2]}, NUMBERS])
def test_a_json_document_is_refused(tmp_path, document, indent):
    (path := tmp_path / "a.json").write_text(json.dumps(document, indent=indent))
    with pytest.raises(EigenaxisError, match="is JSON, but not JSON lines"):
        read(path)


ARFF = """% A remark, with 1, 2, 3

@RELATION 'a b'
@attribute 'first one' REAL
@ATTRIBUTE\tn\tinteger [0,9]
@attribute who string
@attribute kind{2, 1}
@data
1.5,2,x,1
% Another
 ? , 3 , 'O\\'Neil, J' , 2 % and one here
{1 4, 2 "50% y"}
2,5,?,1, {0.5}
"""


def test_arff(tmp_path, monkeypatch):
    monkeypatch.setattr(arff, "_PIECE_CELLS", 1)
    (path := tmp_path / "a.txt").write_text(ARFF)
    table = read(path)
    assert (table.columns, table.labels) == (("first one", "n"), ("who", "kind"))
    assert whole(table).rows() == [
        ("x", "1", 1.5, 2),
        ("O'Neil, J", "2", None, 3),
        ("50% y", "2", 0, 4),
        (None, "1", 2, 5),
    ]
    assert values(read(path, numeric="kind"))[:, 2].tolist() == [1, 2, 2, 1]
    for row, message in {"1,2,3": "line 34 .* 4 attributes", "1,x,y,1": "'x' in line 34"}.items():
        path.write_text(ARFF + "1,2,x,1\n" * 20 + row)
        with pytest.raises(EigenaxisError, match=message):
            read(path)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_files(tmp_path, compress):
    (path := tmp_path / "a").write_bytes(compress(CSV))
    assert_array_equal(values(read(path)), NUMBERS)
    assert_array_equal(values(read(zipped(tmp_path / "b", {"a": compress(CSV)}))), NUMBERS)
    content = compress(CSV + b"".join(b"s,%d,2\n" % n for n in range(999)))
    for broken in (content[:-40], content[:30] + bytes(30) + content[60:]):
        path.write_bytes(broken)
        with pytest.raises(EigenaxisError, match="damaged or cut short"):
            values(read(path))


def test_a_zip_stands_for_its_table(tmp_path):
    members = {"d/a.csv": CSV, "__MACOSX/d/._a.csv": "x", "README.txt": "About"}
    table = read(path := zipped(tmp_path / "a.zip", members))
    assert_array_equal(values(table), NUMBERS)
    assert "formats.member" in codes(table)
    pd.read_csv(io.BytesIO(CSV)).to_excel(book := io.BytesIO(), sheet_name="s", index=False)
    zipped(path, members | {"b.xlsx": book.getvalue()})
    with pytest.raises(EigenaxisError, match=r"2 tables: 'd/a.csv', 'b.xlsx'"):
        read(path)
    assert read(path, sheet="b").layout.sheet == "s"
    assert read(path, sheet="a.csv").layout.format == "text"
    assert read(zipped(path, {"b.xlsx": book.getvalue()}), sheet="s").columns == ("a", "b")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_with_one_matrix(tmp_path, save):
    save(path := tmp_path / "a.npz", y=np.arange(3), x=NUMBERS, names=np.array([{}]))
    assert_array_equal(values(read(path)), NUMBERS)
    save(path, x=NUMBERS, z=np.eye(2))
    with pytest.raises(EigenaxisError, match="2 tables: 'x', 'z'"):
        read(path)
    assert_array_equal(values(read(path, sheet="z")), np.eye(2))


def write_sqlite(path):
    with closing(sqlite3.connect(path)) as base:
        base.execute("create table t (a)")


def write_tar(path):
    with tarfile.open(path, "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


WRITERS = {
    "MATLAB": lambda path: scipy.io.savemat(path, {"x": np.eye(2)}),
    "pickle": lambda path: path.write_bytes(pickle.dumps(np.eye(2))),
    "SQLite": write_sqlite,
    "tar": write_tar,
    "Avro": lambda path: pl.DataFrame({"a": [1]}).write_avro(path),
    "Zstandard": lambda path: path.write_bytes(pa.compress(CSV, "zstd", asbytes=True)),
    "HTML": lambda path: path.write_text(pd.DataFrame(NUMBERS).to_html()),
    "LIBSVM": lambda path: path.write_text("1 1:0.5 3:2\n-1 2:1 3:1e-3\n"),
    r"R \(.rds\)": lambda path: path.write_bytes(gzip.compress(b"X\n\0\0\0\3\0\4")),
    "Word": lambda path: zipped(path, {"word/document.xml": ""}),
    "sparse matrix": lambda path: scipy.sparse.save_npz(path, scipy.sparse.eye_array(2).tocsr()),
    "saved model": lambda path: ea.fit(NUMBERS).save(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_formats_are_named(tmp_path, name):
    WRITERS[name](tmp_path / "a.npz")
    with pytest.raises(EigenaxisError, match=f" {name}"):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "header",
    ["ORC,b", "GRIB,b", "CDF,b", "BZh,b", "<DATE>,<b>", '"[0,5)","[5,9)"', "%a,%b", "ARROW,b"],
)
def test_a_header_is_no_signature(tmp_path, header):
    (tmp_path / "a").write_text(f"{header}\n5,3\n4,4\n1,1\n")
    assert_array_equal(values(read(tmp_path / "a")), NUMBERS)


def test_partitions_become_labels_and_a_delta_table_is_refused(tmp_path):
    columns = {"a": [1.0, 2, 3], "year": [2023, 2024, 2024], "site": ["x/y", None, "z"]}
    pq.write_to_dataset(pa.table(columns), tmp_path / "t", ["year", "site"])
    table = read(tmp_path / "t")
    assert table.columns == ("a",)
    assert whole(table).rows() == [("2023", "x/y", 1), ("2024", None, 2), ("2024", "z", 3)]
    assert whole(table, columns=[]).height == 3
    (tmp_path / "t" / "_delta_log").mkdir()
    for folder in (tmp_path, tmp_path / "t", tmp_path / "t" / "year=2024"):
        with pytest.raises(EigenaxisError, match=r"Delta Lake.*read_delta"):
            read(folder)


def test_wrapped_numbers_are_numbers(tmp_path):
    columns = {
        "wide": pa.array([decimal.Decimal("0.1"), None], pa.decimal256(50, 20)),
        "coded": pa.array([2.5, 4.0]).dictionary_encode(),
        "day": [datetime.date(2024, 1, 1)] * 2,
    }
    with pa.ipc.new_file(tmp_path / "a", pa.table(columns).schema) as writer:
        writer.write_table(pa.table(columns))
    assert_array_equal(values(read(tmp_path / "a")), [[0.1, 2.5], [np.nan, 4]])
    assert_array_equal(next(read(tmp_path / "a").numbers()), [[0.1, 2.5], [np.nan, 4]])


def test_what_a_workbook_hides_is_told(tmp_path):
    book = openpyxl.Workbook()
    book.active.title, book.active.sheet_state = "old", "hidden"
    for row in NUMBERS:
        book.active.append(row)
    sheet = book.create_sheet("new")
    for row in [["a", "b", "c"], [1.5, True, 2], ["#REF!", False, 7], [4, True, "=A4"]]:
        sheet.append(row)
    sheet.row_dimensions[3].hidden, book.active = True, 1
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as parts:
        members = {n: parts.read(n).replace(b"#REF!", b"#SPILL!") for n in parts.namelist()}
    table = read(path := zipped(tmp_path / "a.xlsx", members))
    assert_array_equal(values(table), [[1.5, 1, 2], [np.nan, 0, 7], [4, 1, np.nan]])
    facts = {note.code: note.parameters for note in table.notes}
    assert facts["formats.hidden_sheets"]["sheets"] == ["old"]
    assert facts["formats.hidden_rows"]["numbers"] == [3]
    assert facts["formats.uncalculated"]["count"] == 1
    assert_array_equal(values(read(path, sheet="old")), NUMBERS)


@pytest.mark.parametrize("level", ["ordinal", "scale", "nominal"])
def test_nominal_codes_are_labels_unless_the_items_are_called_nominal_too(tmp_path, level):
    items, path = ["q1", "q2", "q3"], tmp_path / "a.sav"
    frame = pl.DataFrame({name: [1.0, 3, 2, 5] for name in items} | {"gender": [1.0, 2, 2, 1]})
    meanings = {name: {1: "never", 3: "often", 5: "always"} for name in items}
    pyreadstat.write_sav(
        frame,
        path,
        variable_value_labels=meanings | {"gender": {1: "man", 2: "woman"}},
        variable_measure=dict.fromkeys(items, level) | {"gender": "nominal"},
    )
    table = read(path)
    assert table.labels == (() if level == "nominal" else ("gender",))
    assert [n.parameters["columns"] for n in table.notes if "nominal" in n.code] == [["gender"]]
    assert read(path, numeric="gender").columns == (*items, "gender")
