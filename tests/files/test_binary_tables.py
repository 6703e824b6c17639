"""Workbooks, Parquet, Arrow and .npy."""

import datetime
import decimal
import subprocess
import sys

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import codes, values, whole

from eigenaxis import EigenaxisError
from eigenaxis.files import read
from eigenaxis.files.formats import columnar, parquet


def save_book(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_first_sheet_with_a_table_is_read_exactly(tmp_path):
    day = datetime.datetime(2024, 1, 31)
    rows = [[], [None, "Title"], [None, "day", "zip", "a\nb", "c"]]
    rows += [[None, day, "007", 1 / 3, 1.25e-14], [None, day, "010", "#DIV/0!", 1e20]]
    rows += [[None, day, "011", "2.5", "n/a"]]
    cover = [["About"], ["Version", 2]]
    path = save_book(tmp_path / "a.xlsx", blank=[], cover=cover, data=rows, more=[["z"], [1], [5]])
    table = read(path)
    assert (table.layout.sheet, table.layout.header_line) == ("data", 3)
    assert table.columns == ("a\nb", "c")
    assert whole(table).rows() == [
        ("2024-01-31", "007", 1 / 3, 1.25e-14),
        ("2024-01-31", "010", None, 1e20),
        ("2024-01-31", "011", 2.5, None),
    ]
    assert table.locate(1) == f"row 5 of sheet 'data' of {path}"
    assert "sheet" in codes(table)
    assert read(path, sheet="MORE").columns == read(path, sheet=4).columns == ("z",)
    with pytest.raises(EigenaxisError, match=r"no sheet 'dta'.*'data'"):
        read(path, sheet="dta")


@pytest.mark.parametrize("stray", ["oops", True, datetime.datetime(2024, 3, 1)])
def test_a_stray_cell_in_a_sheet_is_placed(tmp_path, stray):
    rows = [["a", "b"], *([at % 7, 2.5] for at in range(1500)), [1, stray], [2, 2]]
    with pytest.raises(EigenaxisError, match=r"'b' has .* in row 1,502 of sheet 'data'"):
        values(read(save_book(tmp_path / "a.xlsx", data=rows)))


def save_arrow(table, path, opener):
    with opener(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=70)


SAVERS = {
    "parquet": lambda table, path: pq.write_table(table, path, row_group_size=170),
    "arrow": lambda table, path: save_arrow(table, path, pa.ipc.new_file),
    "arrow stream": lambda table, path: save_arrow(table, path, pa.ipc.new_stream),
    "polars arrow": lambda table, path: pl.DataFrame(table).write_ipc(path, compression="lz4"),
}


@pytest.fixture(params=SAVERS)
def saved(request, tmp_path, monkeypatch):
    monkeypatch.setattr(columnar, "BATCH_BYTES", 1)

    def save(columns, **options):
        SAVERS[request.param](pa.table(columns), tmp_path / "table")
        return read(tmp_path / "table", **options)

    return save


def test_typed_columns_keep_their_types(saved):
    day = datetime.date(2024, 1, 31)
    columns = {
        "id": [1, 2, 3],
        "count": [2**60 + 1, None, 5],
        "day": [day] * 3,
        "kind": pa.array(["u", "v", "u"]).dictionary_encode(),
        "x": pa.array([0.5, np.nan, None], pa.float32()),
        "price": [decimal.Decimal("1.25")] * 3,
        "tokens": [[1], [1, 2], [1, 2, 3]],
    }
    table = saved(columns)
    assert (table.labels, table.n_rows) == (("id", "day", "kind", "tokens"), 3)
    frame = whole(table)
    assert frame.dtypes[-3:] == [pl.Int64, pl.Float32, pl.Float64]
    assert frame.rows()[:2] == [
        (1, day, "u", [1], 2**60 + 1, 0.5, 1.25),
        (2, day, "v", [1, 2], None, None, 1.25),
    ]
    np.testing.assert_array_equal(next(table.numbers(["x"])), [[0.5], [np.nan], [np.nan]])


@pytest.mark.parametrize("size", [4, -1])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_embeddings_are_columns(saved, size, dtype):
    vectors = np.random.default_rng(0).normal(size=(300, 4)).astype(dtype)
    kind = pa.list_(pa.from_numpy_dtype(dtype), size)
    table = saved({"text": ["t"] * 300, "e": pa.array(list(vectors), kind)})
    assert table.columns == ("e_0", "e_1", "e_2", "e_3")
    assert len(list(table.batches())) > 2
    np.testing.assert_array_equal(values(table), vectors)
    np.testing.assert_array_equal(np.vstack(list(table.numbers())), vectors)
    np.testing.assert_array_equal(
        np.vstack(list(table.numbers(["e_2", "e_0"]))), vectors[:, [2, 0]]
    )


def test_absent_and_odd_lists(saved):
    table = saved({"e": [[1.0, 2.0], None, [3.0, None]]})
    assert whole(table).rows() == [(1, 2), (None, None), (3, None)]
    with pytest.raises(EigenaxisError, match="list of 1 numbers in row 201"):
        values(saved({"e": [[1.0, 2.0]] * 200 + [[1.0]]}))


def test_options_apply_to_typed_columns(saved):
    columns = {"a": ["1.5", "NA"], "b": [-999, 2], "c": [1.0, 2.0], "d": ["1", "oops"]}
    table = saved(columns, numeric="a", labels="c", missing_markers=[-999])
    assert whole(table).rows() == [(1, "1", 1.5, None), (2, "oops", None, 2)]
    with pytest.raises(EigenaxisError, match="'d' has 'oops' in row 2"):
        whole(table, columns=["d"])


def test_a_huge_row_group_is_decoded_a_few_columns_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "DECODER_BYTES", 5000)
    monkeypatch.setattr(columnar, "BATCH_BYTES", 1)
    numbers = np.random.default_rng(0).normal(size=(500, 7))
    frame = pl.DataFrame(numbers).insert_column(0, pl.Series("kind", list("uv") * 250))
    SAVERS["parquet"](frame.to_arrow(), tmp_path / "a.parquet")
    assert whole(read(tmp_path / "a.parquet")).equals(frame)


def test_a_folder_is_read_in_order(tmp_path):
    for name, value in (("part-10", 10.0), ("part-2", 2.0), ("_temporary", 0.0)):
        pl.DataFrame({"a": [value]}).write_parquet(tmp_path / f"{name}.parquet")
    assert values(read(tmp_path)).tolist() == [[2], [10]]


def test_formats_mix(tmp_path):
    pl.DataFrame({"id": [1, 2, 3], "a": [1.5, 2, 3]}).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text("a,id\n4,x\n5,y\n")
    frame = whole(read([tmp_path / "a.parquet", tmp_path / "b.csv"]))
    assert frame.rows() == [("1", 1.5), ("2", 2), ("3", 3), ("x", 4), ("y", 5)]


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "f2", "i8", "u1", "?"])
def test_npy_is_mapped(tmp_path, dtype):
    array = np.arange(6).reshape(3, 2).astype(dtype)
    np.save(tmp_path / "a.npy", array)
    table = read(tmp_path / "a.npy")
    assert isinstance(table.array, np.memmap)
    assert not table.array.flags.writeable
    assert not table.named
    np.testing.assert_array_equal(values(table), array)
    np.testing.assert_array_equal(values(read(tmp_path / "a.npy", transpose=True)), array.T)


@pytest.mark.parametrize("array", [np.ones(3), np.ones((2, 2), complex), np.array([[{}]])])
def test_npy_that_is_no_table_is_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(EigenaxisError, match="numbers"):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize("kind", [*SAVERS, "npy", "xlsx"])
def test_a_file_cut_short_is_refused(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    if kind == "npy":
        np.save(path, np.ones((99, 2)))
    elif kind == "xlsx":
        save_book(path, data=[["a"], [1]])
    else:
        SAVERS[kind](pa.table({"a": np.arange(999.0)}), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(EigenaxisError, match="damaged or cut short"):
        values(read(path))


def test_importing_the_package_leaves_polars_unloaded():
    code = "import sys, eigenaxis.files.atomic, eigenaxis.files.read_options; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "pyarrow"} & set(loaded)
