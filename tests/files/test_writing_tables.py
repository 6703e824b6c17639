"""Tables are written whole or not at all, and their text stays text."""

import datetime
import errno
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import polars as pl
import pytest
from reading import values, whole

from eigenaxis import EigenaxisError
from eigenaxis.files import check_table_output, read, write_table
from eigenaxis.files.atomic import replacing

FRAME = pl.DataFrame(
    {
        "이름": ["서울", "=1+1", 'a,"b"\nc', "-x", "@y"],
        "=a": [1 / 4, -2.5, None, 1e-300, 7.0],
        "b": [3.0, 1.0, 4.0, 1.0, 5.0],
    }
)
EXTENSIONS = ["csv", "TSV", "csv.gz", "parquet", "arrow", "xlsx", "npy"]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_round_trip(tmp_path, extension):
    path = tmp_path / f"out.{extension}"
    write_table(FRAME.iter_slices(2), path)
    np.testing.assert_array_equal(values(read(path)), FRAME[:, 1:].to_numpy())
    assert extension == "npy" or whole(read(path)).equals(FRAME)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_labels_of_any_type_can_be_written(tmp_path, extension):
    frames = [
        pl.DataFrame(
            {
                "day": [datetime.datetime(2024, 1, 31, tzinfo=datetime.UTC)],
                "wait": [datetime.timedelta(days=1)],
                "kind": pl.Series([kind], dtype=pl.Categorical),
                "list": [["u"]],
                "flag": [True],
                "none": [None],
                "a": [number],
            }
        )
        for kind, number in (("u", 1.5), ("v", 2.5))
    ]
    write_table(frames, tmp_path / f"out.{extension}")
    table = read(tmp_path / f"out.{extension}")
    assert values(table)[:, -1].tolist() == [1.5, 2.5]
    if extension != "npy":
        typed = extension in ("parquet", "arrow", "feather", "xlsx")
        assert table.columns == (("flag", "a") if typed else ("a",))


def test_csv_opens_in_excel_as_text(tmp_path):
    frame = pl.DataFrame({"=n": ["서울", "=1+1", "-2+3", "-5", "-"], "a": [-1] * 5})
    write_table([frame], tmp_path / "out.csv")
    text = (tmp_path / "out.csv").read_text(encoding="utf-8")
    assert text == "\ufeff'=n,a\n서울,-1\n'=1+1,-1\n'-2+3,-1\n-5,-1\n-,-1\n"


def test_a_workbook_has_no_formulas_and_keeps_long_numbers(tmp_path):
    write_table([pl.DataFrame({"=n": ["=1+1"], "id": [2**60 + 1]})], tmp_path / "out.xlsx")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row]
    assert [cell.value for cell in cells] == ["=n", "id", "=1+1", str(2**60 + 1)]
    assert {cell.data_type for cell in cells} == {"s"}


def test_a_pipe_gets_no_mark_and_no_control_codes(capsysbinary):
    write_table([pl.DataFrame({"n\x07": ["\x1b[2J\x9b"], "a": [1]})], "-")
    assert capsysbinary.readouterr().out.decode() == "n\ufffd,a\n\ufffd[2J\ufffd,1\n"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipes_are_written_and_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write_table, [FRAME], tmp_path / "pipe")
        assert whole(read(tmp_path / "pipe")).equals(FRAME)


def test_excel_limits_are_refused(tmp_path):
    with pytest.raises(EigenaxisError, match="1,048,576 rows"):
        write_table([pl.DataFrame({"a": np.zeros(2**20)})], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), EigenaxisError)],
)
def test_a_failure_leaves_the_earlier_file(tmp_path, extension, fault, raised):
    def failing():
        yield FRAME
        raise fault

    path = tmp_path / f"out.{extension}"
    path.write_text("earlier")
    with pytest.raises(raised):
        write_table(failing(), path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "earlier")]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_never_overwritten(tmp_path, link):
    source = tmp_path / "in.csv"
    source.write_text("earlier")
    link(source, tmp_path / "out.csv")
    with pytest.raises(EigenaxisError, match="one of the inputs"):
        write_table([FRAME], tmp_path / "out.csv", inputs=[source])
    assert source.read_text() == "earlier"


def test_a_file_in_an_input_folder_is_never_overwritten(tmp_path):
    write_table([FRAME], tmp_path / "part.parquet")
    with pytest.raises(EigenaxisError, match="one of the inputs"):
        write_table([FRAME], tmp_path / "part.parquet", inputs=[tmp_path])


def test_replacing_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "private", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with replacing(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o77) == (True, "new", 0)


@pytest.mark.parametrize(
    ("name", "message"), [("out.xls", "which format"), ("no/out.csv", "does not exist")]
)
def test_an_output_is_checked_up_front(tmp_path, name, message):
    with pytest.raises(EigenaxisError, match=message):
        check_table_output(tmp_path / name)
