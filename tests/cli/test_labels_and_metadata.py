"""Metadata, labels of variables, the names of rows left out, and scores as vectors."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_allclose

import eigenaxis as ea
from eigenaxis.cli.table_columns import with_shown_as_labels
from eigenaxis.sources.opening import open_dataset

ABOUT = "No,sample,group,age\n1,s,B,40\n2,r,NA,31\n3,extra,A,5\n4,q,A,22\n5,p,A,19\n"
SCORES = "--scores - --metadata about.csv"


def test_metadata_is_joined_by_name_and_not_analysed(command):
    Path("about.csv").write_text(ABOUT)
    Path("a.csv").write_text("No,name,a,b\n1,p,5,3\n2,q,4,4\n3,r,1,1\n4,s,2,0\n5,p,3,2\n")
    result = command(f"fit a.csv --save m.eax {SCORES}")
    found = [(row["name"], row["group"], row["age"]) for row in result.rows]
    assert found[:4] == [("p", "A", "19"), ("q", "A", "22"), ("r", "", "31"), ("s", "B", "40")]
    assert ea.load("m.eax").columns == ("a", "b")
    assert "matching 'name' with its 'sample'" in " ".join(result.err.split())
    assert command("transform m.eax four.csv --metadata about.csv -o -").rows[3]["group"] == "B"
    assert command("fit four.csv --metadata about.csv --weights age --json").json["n_rows"] == 112


def test_a_word_among_the_metadatas_numbers_is_no_error(command):
    Path("about.csv").write_text(ABOUT.replace("31", "unknown"))
    found = [row["age"] for row in command(f"fit four.csv {SCORES}").rows]
    assert found == ["19", "22", "unknown", "40"]


@pytest.mark.parametrize(
    "text", ["p\tA\nq\tB\nr\tA\ns\tC\n", '"group"\n"p" "A"\n"q" "B"\n"r" "A"\n"s" "C"\n']
)
def test_metadata_of_words_alone(text):
    Path("about.csv").write_text(text)
    table = ea.read("four.csv", metadata="about.csv")
    assert next(table.batches([], table.labels[1:])).to_series().to_list() == list("ABAC")


def test_metadata_meets_transposed_samples(command):
    Path("about.csv").write_text(ABOUT)
    Path("a.csv").write_text("gene,p,q,r,s\na,5,4,1,2\nb,3,4,1,0\n")
    fitted = command(f"fit a.csv --transpose --save m.eax {SCORES}").rows
    assert [row["age"] for row in fitted] == ["19", "22", "31", "40"]
    assert command("transform m.eax a.csv --metadata about.csv -o -").rows == fitted


def test_metadata_gives_supplementary_columns():
    Path("about.csv").write_text(ABOUT)
    table = ea.read("four.csv", metadata=ea.read("about.csv"))
    model = ea.fit(table)
    found = ea.interpret(model, table, supplementary=["age"]).associations.strengths
    expected = np.corrcoef([19, 22, 31, 40], model.transform(table)["PC1"])[0, 1]
    assert_allclose(np.asarray(found)[0, 0], expected)


def test_numbers_can_name_the_rows(command):
    Path("a.csv").write_text("plot,a,b\n17,5,3\n4,4,4\n9,1,1\n")
    pl.DataFrame({"plot": [4.0, 9, 17], "soil": list("xyz")}).write_parquet("about.parquet")
    result = command("fit a.csv --scores - --metadata about.parquet")
    assert [row["soil"] for row in result.rows] == list("zxy")
    assert "2 columns: a, b" in result.err


@pytest.mark.parametrize(
    ("about", "message"),
    [
        (ABOUT.replace(",r,", ",R,"), "The row 'r' ('name' in line 4 of four.csv) is not among"),
        (ABOUT + "6,q,B,22\n", "several different rows for 'q'"),
    ],
)
def test_a_row_without_one_match_is_named(refused, about, message):
    Path("about.csv").write_text(about)
    assert message in refused("fit four.csv --metadata about.csv")


def test_row_numbers_do_not_stand_in_for_names(refused):
    Path("a.csv").write_text(",name,a,b\n1,p,5,3\n2,q,4,4\n3,r,1,1\n")
    Path("about.csv").write_text(",name,group\n1,R,x\n2,Q,x\n3,P,y\n")
    assert "The row 'p'" in refused("fit a.csv --metadata about.csv")


def test_metadata_is_never_replaced(refused):
    Path("about.csv").write_text(ABOUT)
    refused("fit four.csv --metadata about.csv --scores about.csv")
    assert Path("about.csv").read_text() == ABOUT


def test_labels_and_groups_are_not_analysed():
    table = ea.read("penguins.csv")
    measured = table.columns[:-1]
    assert with_shown_as_labels(table, None, "year", []).columns == measured
    assert with_shown_as_labels(table, "year", "body_mass_g", []).columns == measured
    assert with_shown_as_labels(table, "year", "year", ["year", "body_mass_g"]) is table


@pytest.mark.parametrize("line", ["fit", "outliers -k 1", "inspect", "fit --lang ko"])
def test_rows_with_missing_cells_are_named(command, line):
    Path("a.csv").write_text(Path("four.csv").read_text() + "Canada,,1\nt,0,7\nItaly,2,\n")
    assert "Canada, Italy" in command(f"{line} a.csv").words


def test_those_names_are_not_saved_and_numbers_serve_without_them(command):
    Path("a.csv").write_text(Path("four.csv").read_text() + "Canada,,1\n")
    command("fit a.csv --save m.eax")
    assert "Canada" not in str(ea.load("m.eax").notes)
    assert "first row of data: 5" in command("fit a.csv --exclude name").words


def test_inspect_and_fit_notice_a_covariance(command):
    Path("a.csv").write_text(",a,b,c\na,1,.5,.2\nb,.5,1,.3\nc,.2,.3,1\n")
    assert "from_covariance" in command("inspect a.csv").words
    assert "from_covariance" in command("fit a.csv").err


def test_scores_as_one_column_of_vectors(command, refused):
    command("fit penguins.csv -k 2 --scores plain.parquet --save m.eax")
    command("transform m.eax penguins.csv --vector pca -o a.parquet")
    plain, vectors = pl.read_parquet("plain.parquet"), pl.read_parquet("a.parquet")
    assert vectors.columns == [*plain.columns[:-2], "pca"]
    assert vectors["pca"].null_count() == 2
    assert_allclose(vectors["pca"].drop_nulls(), plain[["PC1", "PC2"]].drop_nulls())
    assert ".parquet" in refused("fit four.csv --vector pca --scores a.csv")


def test_variable_labels_stand_beside_the_names(command):
    frame = pd.read_csv("four.csv").assign(sex=[1, 2, 2, 1])
    labels = {"column_labels": {"a": "I like it"}, "variable_value_labels": {"sex": {1: "man"}}}
    pyreadstat.write_sav(frame, "a.sav", **labels)
    assert "a I like it" in command("inspect a.sav").words
    assert "a I like it" in command("fit a.sav").words
    table = ea.read("a.sav", labels="sex")
    assert open_dataset(table).column("sex", "").texts() == ["man", "2", "2", "man"]


def test_a_model_reads_new_files_with_the_same_labels(command):
    Path("a.csv").write_text("gene,length,p,q,r,s\na,900,5,4,1,2\nb,700,3,4,1,0\n")
    Path("b.csv").write_text("gene,p,q,r,s\na,5,4,1,2\nb,3,4,1,0\n")
    fitted = command("fit a.csv --transpose --labels length --save m.eax --scores -").rows
    for file in ("a.csv", "b.csv"):
        assert command(f"transform m.eax {file} -o -").rows == fitted
