"""Work that once grew faster than its job. It is counted, never timed."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from row_kinds import as_tensor, planted, with_holes

import eigenaxis as ea
from eigenaxis import model as model_module
from eigenaxis.analysis.n_components import search
from eigenaxis.analysis.outliers import leave_one_out
from eigenaxis.filling import Filler
from eigenaxis.storage.device import Device


def calls_to(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or original(*given))
    return calls


def test_empty_columns_are_not_named_one_at_a_time(monkeypatch):
    calls, rows = calls_to(monkeypatch, model_module, "default_names"), planted(20, 400, 2)
    rows[:, ::4] = np.nan
    assert len(ea.fit(rows, 2, missing="drop").empty_columns) == 100
    assert len(calls) <= 1


def test_wide_data_is_filled_once_a_round(monkeypatch):
    calls = calls_to(monkeypatch, Filler, "estimates")
    rows = with_holes(planted(300, 15_000, 3), 0.002)
    rounds = ea.imputer(rows, 3).rounds
    assert sum(len(block.rows) for _, block, *_ in calls) <= rounds * len(rows)


def test_auto_spares_the_whole_spectrum_where_the_answer_is_clear(monkeypatch):
    calls, rows = calls_to(monkeypatch, search, "decompose"), planted(700, 700, 3)
    model = ea.fit(rows, "auto")
    assert [options.count for _, options in calls] == [8, 3]
    assert_allclose(model.variances, ea.fit(rows, 3).variances, rtol=1e-8)
    assert ea.choose_components(rows).n_components == 3


def test_a_long_spectrum_is_simulated_in_groups(monkeypatch):
    spectrum = 1 / np.arange(1, 601) ** 0.7
    calls = calls_to(monkeypatch, leave_one_out, "left_out")
    grouped = leave_one_out.draw(spectrum, 5, 1000)
    assert len(calls[0][0]) < 200
    monkeypatch.setattr(leave_one_out, "_SINGLES", 600)
    singly = leave_one_out.draw(spectrum, 5, 1000)
    assert_allclose(np.quantile(grouped, 0.95, axis=1), np.quantile(singly, 0.95, axis=1), 0.05)


@pytest.mark.parametrize("work", [ea.impute, lambda rows, k: ea.fit(rows, k, missing="impute")])
def test_imputing_copies_a_device_array_once(monkeypatch, work):
    rows = as_tensor(with_holes(planted(200, 8, 2), 0.05))
    calls = calls_to(monkeypatch, Device, "to_host")
    work(rows, 2)
    assert len(calls) == 1


def test_a_robust_model_calibrates_whichever_rows_it_left_out():
    rows = planted(300, 6, 2)
    kept = rows[np.argsort(rows[:, 0])[:270]]  # As the screen of 0.1 might have chosen.
    model = replace(ea.fit(kept, 2), robust=True, outliers_left_out=30)
    assert ea.calibrate(model, rows).calibration
    with pytest.raises(ea.EigenaxisError, match="another mean"):
        ea.calibrate(model, rows + 3)
