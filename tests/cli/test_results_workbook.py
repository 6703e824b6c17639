"""`report -o results.xlsx`."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose


def cells(path="results.xlsx"):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}


def test_a_surveys_items_keep_their_labels_and_its_scores_are_those_of_fit(command, data):
    frame = pd.DataFrame(data, columns=list("abcde"))
    pyreadstat.write_sav(frame, "survey.sav", column_labels={"b": "I enjoy parties"})
    options = "survey.sav --standardize -k 2 --rotate varimax"
    assert "Rotated loadings" in command(f"report {options} -o results.xlsx").out
    book = cells()
    assert ("b", "I enjoy parties") in [row[:2] for row in book["Rotated loadings"]]
    assert "b (I enjoy parties)" in str(book["Findings"])
    expected = command(f"fit {options} --scores -").numbers("RC1", "RC2")
    assert_allclose(pd.read_excel("results.xlsx", "Scores")[["RC1", "RC2"]], expected, atol=1e-9)


def test_an_oriented_index_ranks_the_right_way_up(command, data):
    pd.DataFrame(data * [1, 1, 1, 1, -1], columns=list("abcde")).to_csv("rows.csv", index=False)
    ranks = {}
    for column in "ae":
        command(f"report rows.csv -k 1 --orient {column} -o results.xlsx")
        ranks[column] = pd.read_excel("results.xlsx", "Scores")["rank on PC1"]
        assert f"rises with {column}." in str(cells()["Method"])
    assert np.corrcoef(ranks["a"], data[:, 0])[0, 1] < 0
    assert set(ranks["a"] + ranks["e"]) == {201}


def test_far_rows_alone_in_their_categories_make_no_finding(command, data):
    tongues = [f"own {at}" if at < 20 else f"shared {at % 4}" for at in range(200)]
    far = data * np.where(np.arange(200) < 3, 30, 1)[:, None]
    pd.DataFrame(far, columns=list("abcde")).assign(tongue=tongues).to_csv("far.csv", index=False)
    command("report far.csv -k 2 -o results.xlsx")
    assert cells()["Components and labels"][2][:2] == ("tongue", "PC1")
    assert "goes most" not in str(cells()["Findings"])


def test_metadata_is_tested_even_where_columns_are_chosen(command, data):
    ids = [f"r{at}" for at in range(200)]
    pd.DataFrame({"id": ids, "dose": data[:, 0] * 2})[::-1].to_csv("meta.csv", index=False)
    command("report data.csv --metadata meta.csv --columns a,b,c,d -k 2 -o results.xlsx")
    r = np.corrcoef(pd.read_excel("results.xlsx", "Scores").PC2, data[:, 0])[0, 1]
    assert f"dose goes most with PC2 (r = {r:.2f})" in str(cells()["Findings"])
    assert cells()["Components and labels"][2][0] == "dose"


def test_what_is_left_out_is_named_unless_it_was_withheld(command, data):
    command("report data.csv --exclude-rows r7 -o results.xlsx")
    assert ("row", "r7", "Left out, as asked.") in cells()["Left out"]
    command("report data.csv --exclude-rows r7 --exclude id -o results.xlsx")
    assert "1 other column was left out" in str(cells()["Left out"])
    assert not {"r7", "r8", "id"} & set(str(cells()).replace("'", " ").replace(".", " ").split())


def test_a_workbook_of_the_users_is_not_lost(command, refused):
    openpyxl.Workbook().save("mine.xlsx")
    before = Path("mine.xlsx").read_bytes()
    assert "--overwrite" in refused("report four.csv -o mine.xlsx")
    assert "both write" in refused("report four.csv -o both.xlsx --scores both.xlsx")
    assert ".html or .xlsx" in refused("report four.csv -o results.xls")
    assert Path("mine.xlsx").read_bytes() == before
    command("report four.csv -o mine.xlsx --overwrite")
    assert "one of the inputs" in refused("report mine.xlsx -o mine.xlsx --overwrite")


def test_figures_come_with_the_report_or_not_at_all(command, refused):
    line = "report four.csv -k 2 -o results.xlsx --figures figures"
    refused(f"{line} --scores /dev/full" if Path("/dev/full").exists() else f"{line} -k 9")
    assert not {"figures", "results.xlsx"} & {path.name for path in Path().iterdir()}
    assert "Wrote figures" in command(line).err
    assert {"scree.png", "scree.svg"} <= {path.name for path in Path("figures").iterdir()}


def test_a_shape_is_shown_and_not_analysed(command):
    result = command("report penguins.csv --shape year -k 2 --rotate varimax -o page.html")
    assert "4 columns" in result.words
    assert "SPE, year, species" in " ".join(result.err.split())


@pytest.mark.parametrize("method", ["varimax", "promax"])
@pytest.mark.parametrize("sign", [1, -1])
def test_rotated_scores_rise_with_an_excluded_column(command, data, method, sign):
    pd.DataFrame(data * [1, 1, 1, sign, 1], columns=list("abcde")).to_csv("rows.csv", index=False)
    command(f"report rows.csv -k 2 --rotate {method} --exclude d --orient d -o results.xlsx")
    scores = pd.read_excel("results.xlsx", "Scores")[["RC1", "RC2", "PC1", "PC2"]]
    assert (np.corrcoef(sign * data[:, 3], scores.T)[0] > 0).all()


def test_the_figures_of_a_survey_have_every_item_and_are_named_as_they_are_titled(command):
    rng = np.random.default_rng(0)
    answers = rng.normal(size=(100, 2)).repeat(15, axis=1) + rng.normal(size=(100, 30))
    pd.DataFrame(answers).add_prefix("item").to_csv("survey.csv", index=False)
    command("report survey.csv -k 2 --rotate varimax -o results.xlsx --figures figures")
    loadings = Path("figures/loadings.svg").read_text("utf-8")
    assert all(f">item{at}<" in loadings for at in range(30))
    assert ">Scree plot<" in Path("figures/scree.svg").read_text("utf-8")
