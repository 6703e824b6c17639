"""A job of several passes does not parse its text on each."""

import pickle
import shutil

import numpy as np
import polars as pl
import pytest

import eigenaxis as ea
from eigenaxis.files import write_table
from eigenaxis.files.formats.delimited import Delimited
from eigenaxis.sources import streams, tables

pytestmark = pytest.mark.usefixtures("small_blocks")
ROWS = np.random.default_rng(0).normal(size=(300, 90)) * 0.8 ** np.arange(90)


@pytest.fixture
def parses(monkeypatch):
    """An entry for each parse of a file that ran to its end."""
    done, counted = [], Delimited._counted

    def counting(*arguments):
        yield from counted(*arguments)
        done.append(1)

    monkeypatch.setattr(Delimited, "_counted", counting)
    monkeypatch.setattr(streams, "_ALWAYS_KEPT_CELLS", 0)
    monkeypatch.setattr(streams, "_MAX_KEPT_CELLS_IF_REREADABLE", 0)
    return done


def saved(folder, rows=ROWS):
    write_table([pl.DataFrame(rows, orient="row")], folder / "a.csv")
    return ea.read(folder / "a.csv")


def stacked(batches):
    return np.vstack([np.asarray(batch) for batch in batches])


@pytest.mark.parametrize("rows", [ROWS[:60], ROWS], ids=["in memory", "in a temporary file"])
def test_krylov_parses_a_wide_file_once(tmp_path, monkeypatch, parses, rows):
    monkeypatch.setattr(tables, "_MIN_WIDE_COLUMNS", 80)
    model = ea.fit(saved(tmp_path, rows), 2, solver="krylov")
    assert model.info.passes > 1
    assert len(parses) == 1
    np.testing.assert_allclose(model.variances, ea.fit(rows, 2).variances)


def test_a_single_pass_keeps_nothing_and_a_second_keeps_the_numbers(tmp_path, parses):
    table = saved(tmp_path)
    for expected in (1, 2, 2):
        np.testing.assert_array_equal(stacked(table.numbers()), ROWS)
        assert len(parses) == expected
    some = [table.columns[5], table.columns[2]]
    np.testing.assert_array_equal(pl.concat(table.batches(some))[some], ROWS[:, [5, 2]])
    assert len(parses) == 2
    np.testing.assert_array_equal(stacked(pickle.loads(pickle.dumps(table)).numbers()), ROWS)


def test_an_unfinished_pass_is_not_replayed(tmp_path):
    table = saved(tmp_path)
    table.expect_passes()
    next(table.numbers())
    np.testing.assert_array_equal(stacked(table.numbers()), ROWS)


def test_without_room_the_file_is_parsed_again(tmp_path, monkeypatch, parses):
    table, usage = saved(tmp_path), shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=ROWS.nbytes))
    table.expect_passes()
    for _ in range(2):
        np.testing.assert_array_equal(stacked(table.numbers()), ROWS)
    assert len(parses) == 2


def test_long_whole_numbers_stay_exact(tmp_path):
    table = saved(tmp_path, whole := 2**60 + np.arange(600).reshape(300, 2) ** 2)
    table.expect_passes()
    for _ in range(2):
        assert stacked(table.numbers()).tolist() == whole.tolist()


def test_kept_numbers_do_not_hide_a_change(tmp_path):
    table = saved(tmp_path)
    table.expect_passes()
    stacked(table.numbers())
    saved(tmp_path, -ROWS)
    with pytest.raises(ea.EigenaxisError, match="has changed"):
        stacked(table.numbers())
