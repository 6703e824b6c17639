"""`fit` and `inspect`."""

import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from shared_data import shared_path

import eigenaxis as ea
from eigenaxis.provenance import Provenance

HOLES = "a,b,c,d\n1,2,,4\n2,1,,3\n3,5,,\n4,3,1,2\n5,9,,1\n7,2,2,2\n"


def test_json_gives_the_worked_values(command):
    found = command("fit four.csv --json").json
    assert (found["n_rows"], found["columns"], found["ddof"]) == (4, ["a", "b"], 0)
    assert_allclose(found["mean"], [3, 2])
    assert_allclose(found["variances"], [4.5, 0.5])
    assert_allclose(found["variance_ratio"], [0.9, 0.1])
    assert_allclose(found["components"], np.array([[1, 1], [1, -1]]) / 2**0.5)
    assert "name" in found["notes"][0]


@pytest.mark.parametrize(
    ("options", "variances"),
    [
        ("--ddof 1", [6, 2 / 3]),
        ("--standardize", [1.8, 0.2]),
        ("-k 1", [4.5]),
        ("-k 0.9", [4.5]),
        ("-k 91%", [4.5, 0.5]),
        ("-k 1.0", [4.5, 0.5]),
        ("--columns ' B '", [2.5]),
        ("--columns a --columns b", [4.5, 0.5]),
        ("--exclude b,name", [2.5]),
        ("--weights b", [np.cov([5, 4, 1, 2], fweights=[3, 4, 1, 0], ddof=0)]),
        ("--log1p --columns a", [np.log1p([5, 4, 1, 2]).var()]),
    ],
)
def test_options_reach_the_fit(command, options, variances):
    assert_allclose(command(f"fit four.csv --json {options}").json["variances"], variances)


def test_auto_and_robust(command, data):
    assert "Parallel analysis keeps 2 components" in command("fit data.csv -k auto").words
    with Path("data.csv").open("a") as file:
        file.writelines(f"far{at},90,-50,{at},70,3\n" for at in range(20))
    robust = command("fit data.csv --robust -k 2 --json").json
    assert_allclose(robust["mean"], data.mean(axis=0), atol=0.3)


def test_several_files_are_one_table(command):
    Path("first.csv").write_text("a,b\n5,3\n4,4\n")
    Path("second.tsv").write_text("B\tA\n1\t1\n0\t2\n")
    assert_allclose(command("fit first.csv second.tsv --json").json["variances"], [4.5, 0.5])


@pytest.mark.parametrize("spelling", ["'mass, kg'", "'\"mass, kg\"'"])
def test_a_name_may_hold_a_comma(command, spelling):
    Path("t.csv").write_text('"mass, kg",b\n5,3\n4,4\n1,1\n')
    assert command(f"fit t.csv --json --exclude {spelling}").json["columns"] == ["b"]


def test_the_summary_on_stdout_says_what_was_analysed_and_left_out(command):
    result = command("fit penguins.csv --standardize --exclude year")
    for expected in (
        "342 rows × 4 columns",
        "2 rows have missing cells",
        "species, island, sex",
        "as asked: year",
        "divisor n.",
        "PC1 2.754 68.8% 68.8% ███",
        "PC1 flipper_length_mm +0.576 +0.96",
    ):
        assert expected in result.words
    assert result.err == "Note: Read as missing cells: 'NA' (--missing-markers).\n"


def test_a_label_that_is_asked_for_is_not_said_to_be_left_out(command):
    Path("t.csv").write_text("id,a\n1,5\n2,4\n3,1\n4,2\n")
    assert "only numbers the rows" in command("fit t.csv").words
    assert "numbers the rows" not in command("fit t.csv --columns id,a").words


def test_scores_keep_the_rows_and_every_other_column_as_written(command):
    Path("t.csv").write_text(
        "code,a,size,b\n007,5,1.50,3\n008,4,2,4\n009,,3,8\n010,1,,1\n011,2,5,0\n"
    )
    result = command("fit t.csv --exclude size --scores -")
    assert list(result.rows[0]) == ["code", "size", "PC1", "PC2"]
    assert [row["code"] for row in result.rows] == ["007", "008", "009", "010", "011"]
    assert [row["size"] for row in result.rows] == ["1.50", "2", "3", "", "5"]
    assert_allclose(result.numbers("PC1")[:, 0] * 2**0.5, [3, 3, np.nan, -3, -3])
    assert "Principal components" in result.err


def test_typed_labels_are_carried_except_into_an_array(command):
    frame = pl.DataFrame({"id": [1, 2, 3, 4], "PC1": list("wxyz"), "a": [5, 4, 1, 2]})
    frame.write_parquet("t.parquet")
    command("fit t.parquet --scores s.parquet")
    scores = pl.read_parquet("s.parquet")
    assert scores.columns == ["id", "PC1_label", "PC1"]
    assert scores["id"].equals(frame["id"])
    command("fit t.parquet --scores s.npy")
    assert_allclose(np.load("s.npy"), [[2], [1], [-2], [-1]])


def test_losing_over_half_of_the_rows_needs_the_users_word(command, refused):
    Path("t.csv").write_text(HOLES)
    error = refused("fit t.csv")
    assert "4 of the 6 rows" in error
    assert "from 'c' (4)." in error
    assert "--exclude c keeps 5 rows" in " ".join(error.split())
    assert command("fit t.csv --exclude c --json").json["n_rows"] == 5
    assert command("fit t.csv --missing drop --json").json["n_rows"] == 2
    assert "5 missing cells" in command("fit t.csv --missing impute").words
    assert "line 2 of t.csv. Use --missing drop" in refused("fit t.csv --missing error")


def test_losing_exactly_half_goes_ahead(command):
    Path("t.csv").write_text("a,b\n1,\n2,\n3,5\n4,7\n")
    assert command("fit t.csv --json").json["n_rows"] == 2


def test_an_empty_column_costs_no_rows_and_takes_no_blame(command, refused):
    Path("t.csv").write_text("a,e,b\n5,,3\n4,NA,4\n1,,1\n2,,0\n")
    pl.read_csv("t.csv", null_values="NA").cast(pl.Float64).write_parquet("t.parquet")
    for name in ("t.csv", "t.parquet", "t.csv --exclude e"):
        assert_allclose(command(f"fit {name} --json").json["variances"], [4.5, 0.5])
        assert "no values" in command(f"fit {name}").words
    assert "no values in 'e'" in refused("fit t.csv --columns e")
    holes = pl.read_csv(HOLES.encode()).with_columns(e=pl.lit(None, pl.Float64))
    holes.write_parquet("t.parquet")
    assert "from 'c' (4)." in refused("fit t.parquet")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,b\n", "", "no rows"),
        ("a,b\n1,2\n", "", "only one row"),
        ("a,b\n1,\n,2\n", "", "2 of the 2 rows"),
        ("a,b\nx,y\nz,w\n", "", "no numeric columns"),
        ("a,b\n1,2\n1,2\n", "", "constant"),
        ("a,b\n1,2\ninf,3\n4,4\n", "", "'a' is inf at line 3 of t.csv"),
        ("a,b\n1,2\n3,oops\n4,4\n", "", "'b' has 'oops' in line 3"),
        ("a,b\n1,2\n3,-1\n4,4\n", "--weights b", "weight at line 3 of t.csv is -1"),
        ("a,b\n1,2\n3,-1\n4,4\n", "--log1p", "but --log1p is for counts"),
        ("a,b\n1,0.25\n3,0.25\n", "--weights b --ddof 1", "use --ddof 0"),
        ("a,b\n1,2\n3,1\n4,4\n", "-k 3", "-k is 3, but"),
        ("a,b\n1,2\n3,1\n4,4\n", "-k 1.5", "such as 0.9"),
        ("a,b\n1,2\n3,1\n4,4\n", "-k nan", "such as 0.9"),
        ("a,b\n1,2\n3,1\n4,4\n", "--exclude a,b", "No column is left"),
        ("a,b\n1,2\n3,1\n4,4\n", "--columns ''", "empty"),
        ("mass,b\n1,2\n3,1\n4,4\n", "--exclude mas", "Did you mean 'mass'?"),
        ("a,b\n1,2\n3,1\n4,4\n", "''", "name is empty"),
        ("a,b\n1,2\n3,1\n4,4\n", "--standardized", "eigenaxis fit --help"),
    ],
)
def test_bad_input_is_refused_with_its_cause(refused, text, options, cause):
    Path("t.csv").write_text(text)
    error = refused(f"fit t.csv {options}")
    assert cause in error
    assert "n_components" not in error


def test_reading_options_reach_the_reader(command):
    Path("t.csv").write_text("title\n5|3,0|9\n4|4,0|9\n1|1,0|9\n2|0,0|9\n-9|7,0|9\n")
    options = "--skip-rows 1 --no-header --separator '|' --decimal , --labels x3"
    found = command(f"fit t.csv {options} --missing-markers -9 --json").json
    assert_allclose(found["variances"], [4.5, 0.5])


def test_inspect_counts_and_never_fails_on_values(command):
    Path("t.csv").write_text("name;a;b\nx;1,5;inf\ny;;2\nz;2,5;3\n")
    found = command("inspect t.csv --json").json
    assert (found["n_rows"], found["n_missing"], found["n_complete_rows"]) == (3, 1, 2)
    assert (found["columns"], found["labels"], found["mean"]) == (["a", "b"], ["name"], [2, None])
    words = command("inspect t.csv").words
    assert "A comma is the decimal mark" in words
    assert "a 2 1.5 2.5 1" in words
    Path("t.csv").write_text("a,b\nx,y\nz,w\n")
    assert "2 rows × 0 numeric columns" in command("inspect t.csv").words


def test_every_messy_table_is_inspected_and_fitted_with_no_option(command):
    folder = shared_path("messy")
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        path = shlex.quote(str(folder / name))
        codes = expected["numeric_codes"]  # The expectations count these among the numbers.
        flag = f"--numeric {shlex.quote(','.join(codes))}" if codes else ""
        found = command(f"inspect {path} {flag} --json").json
        assert (found["n_rows"], found["n_missing"]) == (expected["n_rows"], expected["n_missing"])
        pairs = zip(found["columns"], expected["numeric_columns"], strict=True)
        assert all(wanted in (None, given) for given, wanted in pairs), name
        assert_allclose(found["mean"], expected["column_means"], rtol=1e-12)
        fitted = command(f"fit {path} --json").json
        assert fitted["n_rows"] == expected["n_complete_rows"]
        assert_allclose(fitted["variances"], ea.fit(folder / name, missing="drop").variances)
        for lang in ("en", "ko"):
            assert "PC1" in command(f"fit {path} --lang {lang}").out
            assert command(f"inspect {path} --lang {lang}").out


def test_a_saved_model_tells_how_its_file_was_read(command, data):
    command("fit data.csv --exclude b --weights e --missing-markers -999 --save m.eax")
    assert ea.load("m.eax").provenance == Provenance(
        file_columns=("id", "a", "b", "c", "d", "e"),
        missing_markers=("-999",),
        weights_column="e",
        excluded_columns=("b",),
    )
