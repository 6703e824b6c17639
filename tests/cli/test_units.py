"""The commands that give findings are not ruled by units, and `fit` says when it is."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import eigenaxis as ea

RNG = np.random.default_rng(0)


def _peaked(names):
    """One narrow band holds nearly all the variance."""
    sizes = 0.01 + np.exp(-np.square(np.arange(len(names)) - 30) / 2)
    return pd.DataFrame(RNG.standard_normal((80, len(names))) * sizes, columns=names)


TABLES = {
    "wine": (lambda: datasets.load_wine(as_frame=True).data, True),
    "breast cancer": (lambda: datasets.load_breast_cancer(as_frame=True).data, True),
    "iris": (lambda: datasets.load_iris(as_frame=True).data, False),
    "pixels": (lambda: datasets.load_digits(as_frame=True).data[:300], False),
    "spectra": (lambda: _peaked([f"{900 + 2.5 * at} nm" for at in range(100)]), False),
    "embeddings": (lambda: _peaked([f"dim_{at}" for at in range(128)]), False),
}


@pytest.mark.parametrize("name", TABLES)
def test_outliers_decides(command, name):
    make, is_ruled = TABLES[name]
    make().to_csv("table.csv", index=False)
    assert ("The columns were standardised" in command("outliers table.csv").words) == is_ruled


def test_a_report_standardises_the_penguins_and_says_so_first(command):
    said = command("report penguins.csv -o page.html --save model").out
    assert said.splitlines()[2].startswith("Scaling     The columns were standardised")
    assert ea.load("model").variance_ratio[0] < 0.7
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.index("The columns were standardised") < page.index("342 rows")


@pytest.mark.parametrize("line", ["report --no-standardize -o page.html", "fit"])
def test_what_is_asked_for_is_computed(command, line):
    command(f"{line} penguins.csv --save model")
    assert not ea.load("model").standardized


def test_several_dominant_columns_are_noted():
    (note,) = ea.fit(datasets.load_breast_cancer(as_frame=True).data, 2).notes
    assert note.parameters["columns"] == ["worst area", "mean area"]
    assert note.parameters["share"] > 0.99
