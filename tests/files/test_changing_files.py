"""A table never gives numbers from a file that is no longer the one it opened."""

import os

import numpy as np
import polars as pl
import pytest
from reading import values

import eigenaxis as ea
from eigenaxis.files import write_table
from eigenaxis.sources.opening import open_dataset

FRAME = pl.DataFrame(np.random.default_rng(0).normal([10, 20, 30], size=(600, 3)), list("abc"))


@pytest.mark.parametrize("extension", ["csv", "csv.gz", "parquet", "arrow", "npy"])
@pytest.mark.parametrize("in_place", [False, True])
def test_reordered_columns_are_refused_though_the_time_is_kept(tmp_path, extension, in_place):
    path, other = tmp_path / f"a.{extension}", tmp_path / f"b.{extension}"
    write_table([FRAME], path)
    write_table([FRAME["c", "b", "a"]], other)
    table, status = ea.read(path), path.stat()
    model = ea.fit(table)
    path.write_bytes(other.read_bytes()) if in_place else other.replace(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    for use in (ea.fit, model.transform, values):
        with pytest.raises(ea.EigenaxisError, match="has changed since it was opened"):
            use(table)
    np.testing.assert_allclose(ea.fit(path).mean, model.mean[::-1])


def test_a_transposed_array_is_watched_too(tmp_path):
    write_table([FRAME], tmp_path / "a.npy")
    table = ea.read(tmp_path / "a.npy", transpose=True)
    np.save(tmp_path / "a.npy", -FRAME.to_numpy())
    with pytest.raises(ea.EigenaxisError, match="has changed"):
        ea.fit(table)


def test_a_change_during_a_pass_is_refused(tmp_path, small_blocks):
    write_table([FRAME], path := tmp_path / "a.csv")
    batches = ea.read(path).batches()
    next(batches)
    path.write_text("a,b,c\n1,2,3\n")
    with pytest.raises(ea.EigenaxisError, match="has changed"):
        list(batches)


def test_a_table_keeps_its_file_when_the_working_directory_changes(tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    write_table([FRAME], tmp_path / "a.csv")
    write_table([FRAME["c", "b", "a"]], tmp_path / "other" / "a.csv")
    monkeypatch.chdir(tmp_path)
    table = ea.read("a.csv")
    monkeypatch.chdir("other")
    np.testing.assert_array_equal(values(table), FRAME.to_numpy())


@pytest.mark.parametrize("solver", ["covariance", "gram", "krylov"])
def test_a_mapped_array_that_changes_during_a_fit_is_refused(tmp_path, solver):
    np.save(path := tmp_path / "a.npy", FRAME.to_numpy())
    model, dataset = ea.fit(path), open_dataset(path)
    with path.open("r+b") as file:
        file.seek(-8, os.SEEK_END)
        file.write(np.float64(31).tobytes())
    uses = [lambda rows: ea.fit(rows, 1, solver=solver), ea.moments, model.transform]
    for use in [*uses, lambda rows: list(model.transform_batches(rows))]:
        with pytest.raises(ea.EigenaxisError, match="has changed"):
            use(dataset)
