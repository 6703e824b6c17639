"""No output destroys a table that cannot be made again."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import eigenaxis as ea
from eigenaxis.files import write_table


@pytest.mark.parametrize(
    "line",
    [
        "fit four.csv --scores mine.xlsx",
        "transform m.eax four.csv -o mine.xlsx",
        "reconstruct m.eax four.csv -o mine.xlsx",
        "outliers penguins.csv -o mine.xlsx",
        "report penguins.csv -o r.html --scores mine.xlsx",
    ],
)
def test_someone_elses_workbook_needs_overwrite(command, refused, line):
    command("fit four.csv --save m.eax")
    openpyxl.Workbook().save("mine.xlsx")
    before = Path("mine.xlsx").read_bytes()
    assert "replace it with --overwrite" in refused(line)
    assert Path("mine.xlsx").read_bytes() == before
    command(f"{line} --overwrite")
    assert ea.read("mine.xlsx").n_rows in (4, 344)


def test_our_workbook_is_ours_until_someone_adds_to_it(command, refused):
    command("fit four.csv --scores s.xlsx")
    command("fit four.csv -k 1 --scores s.xlsx")
    assert ea.read("s.xlsx").columns == ("PC1",)
    book = openpyxl.load_workbook("s.xlsx")
    book.create_sheet("notes")
    book.save("s.xlsx")
    assert "--overwrite" in refused("fit four.csv --scores s.xlsx")
    with pytest.raises(ea.EigenaxisError, match="overwrite=True"):
        write_table([pl.DataFrame({"a": [1]})], "s.xlsx")
    assert openpyxl.load_workbook("s.xlsx").sheetnames == ["Sheet1", "notes"]


@pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "parquet", "arrow", "xlsx", "npy"])
@pytest.mark.parametrize("is_named", [True, False])
def test_a_model_or_page_never_replaces_a_table(refused, extension, is_named):
    write_table(ea.read("four.csv").batches(), path := Path(f"t.{extension}"))
    path = path if is_named else path.rename("table")
    before = path.read_bytes()
    assert "holds a table" in refused(f"fit absent.csv --save {path} --overwrite")
    for result in (ea.fit(path), ea.moments(path), ea.explore()):
        with pytest.raises(ea.EigenaxisError, match="holds a table"):
            result.save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["m.eax", "model", "model.csv"])
def test_models_and_pages_replace_their_own_kind(name):
    for count in (2, 1):
        ea.fit("four.csv", count).save(name)
        assert ea.load(name).n_components == count
    for lang in ("en", "ko"):
        ea.explore(path=name, lang=lang)
        assert f'lang="{lang}"' in Path(name).read_text("utf-8")


def test_windows_wildcards_are_expanded_in_files_alone(command, refused, monkeypatch):
    for name in ("a[1].csv", "a[2].csv", "a1.csv"):
        shutil.copy("four.csv", name)
    monkeypatch.setattr("eigenaxis.files.atomic.IS_WINDOWS", True)
    assert command("fit a*.csv --missing-markers * --json").json["n_rows"] == 12
    assert command("fit a[?].csv --json").json["n_rows"] == 8
    assert command("inspect a[1].csv --json").json["layouts"][0]["file"] == "a[1].csv"
    assert "no file 'z*.csv'" in refused("fit z*.csv")
    assert "one of the inputs" in refused("fit a*.csv --scores a1.csv")


def test_no_temporary_file_is_deleted_by_name_while_mapped(monkeypatch):
    """Windows refuses that, and leaves the file behind."""
    mapped, deleted, unlink = [], [], Path.unlink
    monkeypatch.setattr(Path, "unlink", lambda path, **k: deleted.append(path) or unlink(path, **k))
    np.save("a.npy", np.eye(3))
    Path("a.npy.gz").write_bytes(gzip.compress(Path("a.npy").read_bytes()))
    with Path("a.npy").open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        mapped += [ea.read("a.npy.gz").array, ea.read("-").array]
    assert deleted
    for array in mapped:
        assert array.filename is None or Path(array.filename) not in deleted
        np.testing.assert_array_equal(array, np.eye(3))
