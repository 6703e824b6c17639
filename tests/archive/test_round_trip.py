"""What is saved comes back bit for bit, and the file holds little else."""

import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from row_kinds import planted, with_holes
from saved_files import MANIFEST, MODEL, altered, contents, members

import eigenaxis as ea

ROWS = planted(120, 6, 2)
WEIGHTS = np.random.default_rng(1).uniform(0.5, 3, len(ROWS))
HOLED = with_holes(ROWS, 0.05)
EMPTIED = np.where(np.arange(6) == 2, np.nan, HOLED)
ODD = ROWS + 40.0 * (np.arange(len(ROWS)) < 8)[:, None]
DEPENDENT = ROWS[:, :3] @ np.arange(18.0).reshape(3, 6) ** 2
WIDE = planted(400, 300, 3)
NAMES = ["키", "몸무게", "\u1112\u1161\u11ab", 'a "b"\n\\', "😀", "\udc80"]

MODELS = {
    "plain": lambda: (ea.fit(ROWS), ROWS),
    "standardised": lambda: (ea.fit(ROWS, 0.9, standardize=True, ddof=1), ROWS),
    "weights": lambda: (ea.fit(ROWS, 2, weights=WEIGHTS), ROWS),
    "options as integers": lambda: (ea.fit(np.abs(ROWS), 2, 1, True, log1p=1), np.abs(ROWS)),
    "weights below one": lambda: (ea.fit(ROWS, 2, weights=WEIGHTS / 1e4), ROWS),
    "vast weights": lambda: (ea.fit(ROWS, 2, weights=WEIGHTS * 1e30), ROWS),
    "log1p": lambda: (ea.fit(np.abs(ROWS), 2, log1p=True), np.abs(ROWS)),
    "robust": lambda: (ea.fit(ODD, 2, robust=True), ODD),
    "dropped": lambda: (ea.fit(HOLED, 2, missing="drop"), HOLED),
    "imputed": lambda: (ea.fit(HOLED, 2, missing="impute"), HOLED),
    "empty column, dropped": lambda: (ea.fit(EMPTIED, 2, missing="drop"), EMPTIED),
    "empty column, imputed": lambda: (ea.fit(EMPTIED, 2, True, missing="impute"), EMPTIED),
    "calibrated": lambda: (ea.calibrate(ea.fit(ROWS, 2), ROWS), ROWS),
    "calibrated with every axis": lambda: (ea.calibrate(ea.fit(ROWS), ROWS), ROWS),
    "beyond the rank": lambda: (ea.fit(DEPENDENT, 5), DEPENDENT),
    "no spectrum": lambda: (ea.fit(WIDE, 3, solver="krylov"), WIDE),
    "chosen": lambda: (ea.fit(ROWS, "auto"), ROWS),
    "truncated": lambda: (ea.fit(ROWS).truncate(1), ROWS),
    "tied": lambda: (ea.fit(np.vstack([np.eye(6), -np.eye(6)])), ROWS),
    "timestamps": lambda: (ea.fit(stamps := (ROWS * 99).astype(np.int64) + 17 * 10**17), stamps),
    "names": lambda: (ea.fit(ROWS, 2, columns=NAMES), ROWS),
    "numpy options": lambda: (ea.fit(ROWS, np.int32(2), np.True_, np.int64(1)), ROWS),
    "numpy log1p": lambda: (ea.fit(np.abs(ROWS), np.float32(0.5), log1p=np.True_), np.abs(ROWS)),
    "bare covariance": lambda: (ea.fit(ea.Moments.from_covariance(np.cov(ROWS.T))), ROWS),
}
MOMENTS = {
    "plain": lambda: ea.moments(ROWS),
    "weights": lambda: ea.moments(ROWS, np.int8(1), WEIGHTS, NAMES),
    "dropped": lambda: ea.moments(HOLED, missing="drop"),
    "frame": lambda: ea.moments(pd.DataFrame(ROWS).astype({0: "f4", 1: int}).assign(tag="x")),
    "merged": lambda: ea.moments(ROWS[:50] + 1e9) + ea.moments(ROWS[50:] + 1e9),
    "one row": lambda: ea.moments(ROWS[:1]),
    "singular": lambda: ea.moments(DEPENDENT),
    "shrunk": lambda: ea.moments(DEPENDENT).shrink(0.1),
    "mapped": lambda: ea.moments(DEPENDENT).linear_map(np.linalg.svd(DEPENDENT)[2].T),
    "with a row count": lambda: ea.Moments.from_covariance(np.cov(ROWS.T), ROWS[0], 120, 1),
    "without a row count": lambda: ea.Moments.from_covariance(np.cov(ROWS.T)),
}


def reloaded(thing, folder):
    thing.save(folder / "first")
    back = ea.load(folder / "first")
    assert type(back) is type(thing)
    assert contents(back) == contents(thing)
    back.save(folder / "second")
    assert (folder / "first").read_bytes() == (folder / "second").read_bytes()
    return back


@pytest.mark.parametrize("kind", MODELS)
def test_a_model_comes_back_exactly(kind, tmp_path):
    model, rows = MODELS[kind]()
    back = reloaded(model, tmp_path)
    assert repr(back) == repr(model)
    for method in ("transform", "reconstruct", "reconstruction_error"):
        assert_array_equal(getattr(back, method)(rows), getattr(model, method)(rows))


def test_the_kinds_are_what_they_are_called():
    assert MODELS["no spectrum"]()[0].spectrum is None
    assert MODELS["beyond the rank"]()[0].variances[-1] == 0
    assert MODELS["empty column, dropped"]()[0].empty_columns == (2,)
    assert MODELS["robust"]()[0].n_rows < len(ODD)


@pytest.mark.parametrize("kind", ["plain", "robust", "imputed", "calibrated"])
def test_verdicts_come_back_exactly(kind, tmp_path):
    model, rows = MODELS[kind]()
    before, after = (ea.outliers(each, rows) for each in (model, reloaded(model, tmp_path)))
    assert (before.t2_limit, before.spe_limit) == (after.t2_limit, after.spe_limit)
    assert_array_equal(before.p_value, after.p_value)


@pytest.mark.parametrize("kind", MOMENTS)
def test_moments_come_back_exactly(kind, tmp_path):
    moments = MOMENTS[kind]()
    back = reloaded(moments, tmp_path)
    assert (back.n_rows, repr(back)) == (moments.n_rows, repr(moments))
    assert_array_equal(back.covariance, moments.covariance)


def test_a_vast_row_count_written_as_a_float_still_has_limits(tmp_path):
    model = ea.load(altered(MODEL, tmp_path / "model", n_rows=1e200))
    assert np.isfinite(ea.outliers(model, model.mean).t2_limit)


def test_loaded_moments_go_on_merging(tmp_path):
    first, rest = ea.moments(ROWS[:50] + 1e9), ea.moments(ROWS[50:] + 1e9)
    assert contents(reloaded(first, tmp_path) + rest) == contents(first + rest)


@pytest.mark.parametrize("seed", range(40))
def test_the_checks_for_damage_pass_every_real_fit(seed, tmp_path):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([3, 9, 70, 300]), rng.choice([2, 5, 40, 130])
    rows = planted(n, d, rng.integers(1, 6), rng.choice([0, 1e-7, 1]), seed)
    rows = rows * np.logspace(0, rng.choice([0, 4, -9]), d) + rng.choice([0, 50])
    rows[:, 1:][:, rng.random(d - 1) < 0.1] = 0.1
    rows = rows.astype(rng.choice(["f4", "f8"]))
    reloaded(ea.moments(rows), tmp_path)
    for solver in ("covariance", "gram", "krylov"):
        count = [None, 0.9, 1, min(n, d)][rng.integers(4)]
        reloaded(ea.fit(rows, count, rng.random() < 0.5, solver=solver), tmp_path)


def test_the_file_is_about_the_size_of_the_axes(tmp_path):
    model = ea.fit(planted(300, 2000, 5), 100)
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 1.05 * model.components.nbytes


def test_naming_many_constant_columns_adds_little(tmp_path):
    rows = scipy.sparse.hstack([planted(60, 30, 5), scipy.sparse.csr_array((60, 50_000))])
    model = reloaded(ea.fit(rows, 20), tmp_path)
    assert model.notes[0].parameters["count"] == 50_000
    assert (tmp_path / "first").stat().st_size < 1.3 * model.components.nbytes


@pytest.mark.parametrize("summary", [ea.fit, ea.moments])
def test_the_file_holds_no_rows_and_no_pickle(summary, tmp_path):
    rows = planted(5000, 6, 2)
    summary(pd.DataFrame(rows).assign(patient="Confidential")).save(path := tmp_path / "saved")
    data = path.read_bytes()
    assert len(data) < 4000
    assert b"Confidential" not in data
    assert not any(row.tobytes() in data for row in rows)
    with np.load(path, allow_pickle=False) as archive:
        assert {archive[name].dtype.str for name in archive if name != MANIFEST} == {"<f8"}
    assert zipfile.ZipFile(path).testzip() is None
    assert members(path)[MANIFEST].isascii()


def test_a_save_that_fails_leaves_the_earlier_file(tmp_path, monkeypatch):
    model = ea.fit(ROWS)
    model.save(path := tmp_path / "model")

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(ea.EigenaxisError, match="No space left"):
        model.truncate(1).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert contents(ea.load(path)) == contents(model)


def test_a_note_without_a_sentence_is_shown_with_flags_too(tmp_path):
    model = ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]])
    replace(model, notes=(ea.Note("fit.later", {"a": 1}),)).save(tmp_path / "model.eax")
    (note,) = ea.load(tmp_path / "model.eax").notes
    assert note.with_flags() == note.text() == 'fit.later {"a": 1}'
