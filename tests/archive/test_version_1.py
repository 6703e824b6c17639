"""Files in format version 1 open, whole, in every release. Never write these files again.

The model is of generated counts. The moments are of examples/penguins.csv.
"""

import dataclasses
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from saved_files import MODEL, MOMENTS, VERSION_1, altered, contents, facts_of

import eigenaxis as ea
from eigenaxis.wording import LANGUAGES

EXPECTED = json.loads((VERSION_1 / "expected.json").read_text(encoding="utf-8"))
NOTES = json.loads((VERSION_1 / "notes.json").read_text(encoding="utf-8"))


def check(thing, expected):
    for name, value in expected.items():
        assert_allclose(getattr(thing, name), np.array(value, float), rtol=1e-9, err_msg=name)


def test_the_model_gives_its_values():
    model, expected = ea.load(MODEL), EXPECTED["model"]
    rows = np.array(expected["rows"], float)
    assert model.columns == ("가", "나", "다", "라", "마", "빈 열", "constant")
    assert (model.standardized, model.log1p, model.robust) == (True, True, True)
    assert (model.missing, model.ddof, model.empty_columns) == ("impute", 1, (5,))
    assert [note.code for note in model.notes] == expected["notes"]
    assert list(model.info) == expected["info"]
    check(model, expected["attributes"])
    for method, value in expected["methods"].items():
        assert_allclose(getattr(model, method)(rows), np.array(value, float), rtol=1e-9)
    check(ea.outliers(model, rows), expected["new_rows"])
    check(ea.outliers(model, rows, training=True), expected["fitted_rows"])


def test_the_moments_give_their_values():
    moments, expected = ea.load(MOMENTS), EXPECTED["moments"]
    assert list(moments.columns) == expected["columns"]
    assert [note.code for note in moments.notes] == expected["notes"]
    check(moments, expected["attributes"])
    assert_allclose(moments.mahalanobis(expected["rows"]), expected["mahalanobis"], rtol=1e-9)


@pytest.mark.parametrize("path", [MODEL, MOMENTS])
def test_nothing_is_lost_in_saving_one_again(path, tmp_path):
    ea.load(path).save(tmp_path / "again")
    assert contents(ea.load(tmp_path / "again")) == contents(ea.load(path))
    again, first = facts_of(tmp_path / "again"), facts_of(path)
    assert {name for name in first if again[name] != first[name]} <= {"version", "arrays"}


def test_what_only_the_notes_held_becomes_fields(tmp_path):
    saved = [{"code": code, "parameters": parameters} for code, parameters in NOTES.items()]
    model = ea.load(altered(MODEL, tmp_path / "model", notes=saved))
    assert model.provenance[:6] == (("a", "b"), ("NA",), True, False, "a", ("a", "b"))
    assert (model.rows_dropped, model.outliers_left_out) == (2, 2)
    assert (model.count_choice.rule, model.count_choice.rules) == ("parallel", {"parallel": 1})


def test_every_note_that_was_ever_saved_is_still_worded(tmp_path):
    saved = [{"code": code, "parameters": parameters} for code, parameters in NOTES.items()]
    model = ea.load(altered(MODEL, tmp_path / "model", notes=saved))
    assert model.notes == tuple(ea.Note(**note) for note in saved)
    assert all(note.text(lang) for note in model.notes for lang in LANGUAGES)


@pytest.mark.parametrize(
    "saved",
    [
        {"code": "fit.since_renamed", "parameters": {"columns": ["키"]}},
        {"code": "elsewhere.note", "parameters": {"columns": ["키"]}},
        {"code": "fit.rows_dropped", "parameters": {"of": "키"}},
        {"code": "fit.tied_axes", "parameters": {"first_axis": "키", "last_axis": 2}},
    ],
)
def test_a_note_without_a_sentence_is_kept_and_shown(saved, tmp_path):
    model = ea.load(altered(MODEL, tmp_path / "model", notes=[saved]))
    model.truncate(1).save(tmp_path / "again")
    (note,) = ea.load(tmp_path / "again").notes
    assert dataclasses.asdict(note)["parameters"] == saved
    assert saved["code"] in repr(model)
    assert "키" in note.text("ko")


def test_additions_that_a_reader_does_not_know_are_ignored(tmp_path):
    info = facts_of(MODEL)["info"] | {"seconds": 1.5}
    model = ea.load(altered(MODEL, tmp_path / "model", info=info, comment="new"))
    assert model.info == ea.load(MODEL).info
