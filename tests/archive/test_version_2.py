"""Files in format version 2 open, whole, in every release. Never write these files again.

They are of generated counts. Their scores were checked against plain NumPy when they were written.
"""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from saved_files import PREPROCESSED, VERSION_1, VERSION_2, altered, contents, facts_of, members

import eigenaxis as ea
from eigenaxis.files.archive import FORMAT_VERSION
from eigenaxis.wording import LANGUAGES, phrases

EXPECTED = json.loads((VERSION_2 / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED["files"])
def test_each_file_gives_its_values(name):
    saved, expected = ea.load(VERSION_2 / name), EXPECTED["files"][name]
    for attribute, value in expected["attributes"].items():
        assert_allclose(getattr(saved, attribute), value, 1e-9, err_msg=attribute)
    rows = np.array(expected["rows"], float)
    for method, value in expected["methods"].items():
        assert_allclose(getattr(saved, method)(rows), value, 1e-9, 1e-12, err_msg=method)
    notes = getattr(saved, "model", saved).notes
    assert [note.code for note in notes] == expected["notes"]
    assert all(note.text(lang) for note in notes for lang in LANGUAGES)


def test_the_records_of_the_fit_are_fields():
    model = ea.load(PREPROCESSED)
    assert (model.weight_type, model.missing, model.ddof) == ("reliability", "mean", 1)
    assert model.provenance.missing_markers == ("-200",)
    assert model.provenance.weights_column == "무게"
    assert (model.count_choice.rule, model.count_choice.rules["kaiser"]) == ("parallel", 3)
    assert len(model.count_choice.thresholds) >= model.n_components
    assert_allclose(ea.outliers(model, np.ones(14)).t2_limit, EXPECTED["t2_limit"], 1e-9)


@pytest.mark.parametrize("name", EXPECTED["files"])
def test_what_is_written_changes_only_with_the_version(name, tmp_path):
    """Keys may be added, but none that was written may change or go."""
    ea.load(VERSION_2 / name).save(again := tmp_path / "again")
    assert FORMAT_VERSION == 2
    assert is_part(facts_of(VERSION_2 / name), facts_of(again))
    assert members(VERSION_2 / name).keys() <= members(again).keys()
    assert contents(ea.load(again)) == contents(ea.load(VERSION_2 / name))


def test_every_note_that_can_be_saved_is_guarded_and_worded(tmp_path):
    """Add a new note to notes.json. Never change or remove one that is there."""
    earlier, notes = (json.loads((f / "notes.json").read_bytes()) for f in (VERSION_1, VERSION_2))
    areas = "fit", "files", "imputing", "preprocessing"
    assert {f"{area}.{name}" for area in areas for name in phrases(area)} <= {*earlier, *notes}
    saved = [{"code": code, "parameters": parameters} for code, parameters in notes.items()]
    model = ea.load(altered(PREPROCESSED, tmp_path / "model", notes=saved))
    assert model.notes == tuple(ea.Note(**note) for note in saved)
    assert all(note.text(lang) for note in model.notes for lang in LANGUAGES)


def is_part(first, again):
    if not isinstance(first, dict):
        return first == again
    return all(name in again and is_part(value, again[name]) for name, value in first.items())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"row_total": -1}, "preprocessing"),
        ({"log1p": True}, "preprocessing"),
        ({"standardized": True}, "preprocessing"),
        ({"top_columns": [99]}, "preprocessing"),
        ({"top_columns": [0]}, "preprocessing"),
        ({"top_columns": [0.5]}, "top_columns is missing or of the wrong type"),
        ({"column_weights": np.negative}, "preprocessing"),
        ({"column_weights": lambda values: values * 2}, "total variance"),
        ({"column_weights": lambda values: values[1:]}, "does not fit"),
        ({"weight_factor": 0}, "out of range"),
        ({"weight_type": "survey"}, "weight_type"),
        ({"provenance": {"missing_markers": [1]}}, "provenance.missing_markers"),
        ({"count_choice": {"rule": "parallel"}}, "count_choice.rules"),
    ],
)
def test_a_model_whose_preprocessing_disagrees_is_refused(change, cause, tmp_path):
    with pytest.raises(ea.EigenaxisError, match=cause):
        ea.load(altered(PREPROCESSED, tmp_path / "bad.eax", **change))
