"""`transform`, `reconstruct`, `outliers` and the pages."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from row_kinds import reference
from shared_data import shared_path

import eigenaxis as ea
from eigenaxis.files.formats import delimited
from eigenaxis.files.parsing import csv_layout

ROOT_2 = 2**0.5


def scores_of(command, text, options=""):
    Path("new.csv").write_text(text)
    return command(f"transform m.eax new.csv -o - {options}")


def test_transform_and_reconstruct_give_the_worked_values(command):
    command("fit four.csv -k 1 --save m.eax")
    assert_allclose(scores_of(command, "a,b\n5,3\n").numbers("PC1"), [[3 / ROOT_2]])
    assert_allclose(scores_of(command, "a,b\n5,3\n", "--whiten").numbers("PC1"), [[1]])
    rebuilt = command("reconstruct m.eax four.csv -o -")
    assert list(rebuilt.rows[0]) == ["name", "a", "b"]
    assert_allclose(rebuilt.numbers("a", "b")[0], [4.5, 3.5])


@pytest.mark.parametrize("extension", ["csv", "tsv", "xlsx", "parquet", "arrow", "npy"])
def test_each_format_holds_the_librarys_scores(command, data, extension):
    command("fit data.csv -k 2 --log1p --standardize --save m.eax")
    command(f"transform m.eax data.csv -o s.{extension}")
    expected = ea.fit(np.log1p(data), 2, True).transform(np.log1p(data))
    written = pl.concat(ea.read(f"s.{extension}").batches())
    assert_allclose(written.to_numpy(), expected, atol=1e-9)


def test_labels_stay_with_their_rows_across_many_batches(command, data, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 512)
    monkeypatch.setattr(csv_layout, "_HEAD_BYTES", 256)
    monkeypatch.setattr(csv_layout, "_ENOUGH_LINES", 20)
    result = command("fit data.csv --exclude e --scores -")
    assert [row["id"] for row in result.rows] == [f"r{at}" for at in range(200)]
    assert_allclose(result.numbers("e")[:, 0], data[:, 4])
    expected = ea.fit(data[:, :4], 1).transform(data[:, :4])
    assert_allclose(result.numbers("PC1"), expected, atol=1e-9)
    flagged = command("outliers data.csv --alpha 0.2 --json").json["flagged"]
    assert len(flagged) > 20
    assert all(odd["label"] == f"r{odd['row'] - 1}" for odd in flagged)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("extra, B ,A\n1,3,5\n2,4,4\n", ""),
        ("a,b\n05,03\n04,04\n", ""),
        ("p,5,3\nq,4,4\n", ""),
        ("5,3\n4,4\n", ""),
        ("3,9,5,9\n4,9,4,9\n", "--columns x3,x1"),
        ("u,v\n3,5\n4,4\n", "--columns v,u"),
    ],
)
@pytest.mark.parametrize("order", ["a,b", "b,a"])
def test_next_months_columns_are_found(command, text, options, order):
    command(f"fit four.csv --columns {order} --save m.eax")
    if options and order == "b,a":
        options = "--columns " + ",".join(reversed(options.split()[1].split(",")))
    Path("new.csv").write_text(text)
    assert_allclose(np.abs(scores_of(command, text, options).numbers("PC1")), 3 / ROOT_2)
    rebuilt = command(f"reconstruct m.eax new.csv -o - {options}")
    names = list(rebuilt.rows[0])[-2:]
    assert_allclose(rebuilt.numbers(*names)[0], [5, 3] if order == "a,b" else [3, 5])


def test_a_headerless_file_is_matched_by_the_fitted_files_places(command, refused):
    Path("old.csv").write_text("year,a,b\n2001,5,3\n2001,4,4\n2002,1,1\n2003,2,0\n")
    command("fit old.csv --exclude year --save m.eax")
    result = scores_of(command, "2009,5.0,3\n2009,1.0,1\n")
    assert_allclose(result.numbers("x1", "PC1"), [[2009, 3 / ROOT_2], [2009, -3 / ROOT_2]])
    assert "x2 = a, x3 = b" in result.err
    Path("new.csv").write_text("9,9,5,3\n9,9,1,1\n")
    assert "--columns" in refused("transform m.eax new.csv -o -")


def test_a_model_without_names_takes_columns_by_position(command):
    Path("old.csv").write_text("5,3,p\n4,4,q\n1,1,r\n2,0,s\n")
    command("fit old.csv --save m.eax")
    assert_allclose(scores_of(command, "u,v\n5,3\n").numbers("PC1"), [[3 / ROOT_2]])
    command("reconstruct m.eax old.csv -o again.csv")
    assert_allclose(command("transform m.eax again.csv -o -").numbers("PC1")[0], 3 / ROOT_2)
    np.save("old.npy", [[5, 3], [4, 4], [1, 1], [2, 0]])
    command("fit old.npy --save m.eax")
    for name in ("old.npy", "four.csv"):
        assert_allclose(command(f"transform m.eax {name} -o -").numbers("PC1")[0], 3 / ROOT_2)


def test_a_column_that_is_absent_is_named(command, refused):
    command("fit penguins.csv --save m.eax")
    renamed = Path("penguins.csv").read_text().replace("body_mass_g", "body_mass_kg")
    Path("new.csv").write_text(renamed.replace("year", "when"))
    error = refused("transform m.eax new.csv -o s.csv")
    assert "needs 'body_mass_g', 'year', which new.csv lacks. Is it 'body_mass_kg'?" in error


def test_rows_are_scored_without_a_column_that_is_empty(command, data):
    command("fit data.csv -k 2 --save m.eax")
    pl.read_csv("data.csv").with_columns(c=pl.lit(None, pl.Float64)).write_parquet("new.parquet")
    pl.read_parquet("new.parquet").write_csv("new.csv")
    for name in ("new.csv", "new.parquet"):
        result = command(f"transform m.eax {name} -o -")
        assert_allclose(result.numbers("PC1", "PC2"), ea.fit(data, 2).transform(data), atol=0.3)
        assert "no values in c" in result.err


def test_incomplete_rows_keep_their_place_unless_they_are_most(command, refused):
    command("fit four.csv --save m.eax")
    result = scores_of(command, "a,b\n5,3\n4,\n1,1\n")
    assert np.isnan(result.numbers("PC1")[:, 0]).tolist() == [False, True, False]
    assert "1 row has missing cells" in result.err
    Path("new.csv").write_text("a,b\n5,3\n4,\n1,\n")
    assert "from 'b' (2)" in refused("transform m.eax new.csv -o -")
    assert len(command("transform m.eax new.csv -o - --missing drop").rows) == 3
    filled = command("transform m.eax new.csv -o - --missing impute").numbers("PC1")
    assert np.isfinite(filled).all()


def test_the_model_remembers_missing_markers(command):
    command("fit four.csv --missing-markers -999 --save m.eax")
    assert scores_of(command, "a,b\n5,3\n-999,1\n").rows[1]["PC1"] == ""


def test_a_transposed_model_takes_files_either_way_up(command):
    Path("genes.csv").write_text("gene,p,q,r,s\na,5,4,1,2\nb,3,4,1,0\n")
    assert "label" not in command("fit genes.csv --transpose --save m.eax").out
    for text in ("gene,t,u\nb,3,1\na,5,1\n", "sample,a,b\nt,5,3\nu,1,1\n"):
        result = scores_of(command, text)
        assert [row["sample"] for row in result.rows] == ["t", "u"]
        assert_allclose(result.numbers("PC1")[:, 0], [3 / ROOT_2, -3 / ROOT_2])


def test_what_is_not_a_model_is_refused(refused):
    ea.moments("four.csv").save("moments.eax")
    assert "not a model" in refused("transform moments.eax four.csv -o -")
    assert "MODEL is a file from --save" in refused("transform four.csv four.csv -o -")


def test_outliers_agree_with_the_library(command, data):
    data[7, 2] += 3
    frame = pl.read_csv("data.csv").with_columns(c=data[:, 2])
    frame.write_csv("data.csv")
    result = command("outliers data.csv --alpha 0.1% --json -o verdicts.csv").json
    expected = ea.outliers(ea.fit(data, "auto"), data, 0.001, training=True)
    assert result["n_flagged"] == expected.flagged.sum()
    worst = result["flagged"][0]
    assert (worst["row"], worst["label"], worst["blame"]) == (8, "r7", ["c"])
    found = [odd["p_value"] for odd in result["flagged"]]
    assert_allclose(found, np.sort(expected.p_value[expected.flagged]), rtol=1e-6)
    verdicts = pl.read_csv("verdicts.csv")
    assert_allclose(verdicts["spe"], expected.spe)
    assert verdicts["flagged"].to_list() == expected.flagged.tolist()
    assert "8 r7" in command("outliers data.csv").words


def test_new_rows_are_judged_by_a_saved_model(command, refused, data):
    command("outliers data.csv --calibrate --save m.eax")
    assert ea.load("m.eax").calibration is not None
    Path("new.csv").write_text(
        "id,a,b,c,d,e\nok,20,20,20,20,20\nodd,20,25,20,20,20\nhole,20,,20,20,20\n"
    )
    result = command("outliers new.csv --model m.eax -o -")
    verdicts = [(row["id"], row["flagged"], row["blame"]) for row in result.rows]
    assert verdicts == [("ok", "false", ""), ("odd", "true", "b"), ("hole", "", "")]
    assert "1 of 2 rows flagged" in result.err
    assert "--ddof is for fitting" in refused("outliers new.csv --model m.eax --ddof 0")
    assert "between 0 and 1" in refused("outliers new.csv --model m.eax --alpha 5")


def test_a_model_that_lacks_limits_says_how_to_get_them(refused, data):
    wide = np.random.default_rng(0).normal(size=(50, 400))
    np.save("wide.npy", wide)
    replace(ea.fit(wide, 2, solver="krylov"), spectrum_estimate=None).save("m.eax")
    assert "--calibrate" in refused("outliers wide.npy --model m.eax")


def test_explore_writes_a_page(command, refused):
    command("explore -o e.html --lang ko")
    assert "중심화" in Path("e.html").read_text("utf-8")
    command("explore penguins.csv --columns year,body_mass_g -o e.html")
    assert "body_mass_g" in Path("e.html").read_text("utf-8")
    assert "--columns gives 1" in refused("explore penguins.csv --columns year -o e.html")
    assert "none is given" in refused("explore --columns a,b -o e.html")
    assert ".html" in refused("explore -o four.csv")


def test_report_writes_a_page_with_what_the_options_left_out(command, refused):
    options = "--standardize --exclude year --color Species --title Birds"
    assert "PC1" in command(f"report penguins.csv {options} -o r.html --scores s.csv").out
    page = Path("r.html").read_text("utf-8")
    assert "<title>Birds" in page
    assert "1 other column was left out" in page
    assert pl.read_csv("s.csv").height == 344
    assert "Did you mean 'species'?" in refused("report penguins.csv --color specis -o r.html")


def test_a_saved_model_holds_its_rate_on_tennessee_eastman(command):
    train, test = (shared_path("reference", f"tep_normal_{part}.csv") for part in ("train", "test"))
    columns = ",".join(reference("tep_normal_train")[0]["columns"])
    command(f"fit {train} --columns {columns} --standardize -k 9 --save m.eax")
    assert (command(f"outliers {test} --model m.eax -o -").numbers("spe_p") < 0.01).mean() <= 0.026


@pytest.mark.parametrize("start", ["fit -k 2", "outliers", "report -k 2 -o r.html"])
def test_a_small_table_is_calibrated_when_its_model_is_saved(command, data, start):
    command(f"{start} data.csv --save m.eax")
    expected = ea.calibrate(ea.fit(data, 2), data).calibration
    assert_allclose(ea.load("m.eax").calibration["spe"], expected["spe"])


def test_odd_fitted_rows_do_not_hide_behind_calibrated_limits(command, data):
    data[::10, 2] += 3
    np.save("dirty.npy", data)
    assert command("outliers dirty.npy -k 2 --save m.eax --json").json["n_flagged"] >= 5
    data[7, 4] += 8
    np.save("dirty.npy", data)
    command("fit dirty.npy -k 2 --save m.eax")
    assert ea.outliers(ea.load("m.eax"), data).flagged[7]
    command("fit dirty.npy -k 2 --robust --save m.eax")
    assert ea.load("m.eax").calibration is not None


@pytest.mark.parametrize("shape", [(800, 10), (60_000, 20), (1000, 1100), (5000, 300)])
def test_a_saved_model_holds_its_rate_on_skewed_rows(command, shape):
    rng = np.random.default_rng(0)
    np.save("rows.npy", rng.lognormal(size=shape))
    command("fit rows.npy -k 3 --save m.eax")
    new = rng.lognormal(size=(3000, shape[1]))
    assert 0.003 <= ea.outliers(ea.load("m.eax"), new).flagged.mean() <= 0.025


def test_a_large_gaussian_table_is_saved_with_the_textbook_limits(command):
    np.save("rows.npy", np.random.default_rng(0).standard_normal((60_000, 20)))
    command("fit rows.npy -k 3 --save m.eax")
    assert ea.load("m.eax").calibration is None


def test_the_chosen_columns_of_a_skewed_array_set_the_limits(command):
    np.save("rows.npy", rows := np.random.default_rng(0).lognormal(size=(900, 5)))
    rows = rows[:, [2, 0, 4]]
    count = ea.outliers(ea.fit(rows, 1), rows, training=True).flagged.sum()
    options = "rows.npy --columns x3,x1,x5 -k 1"
    assert command(f"outliers {options} --json").json["n_flagged"] == count
    command(f"report {options} -o r.html")
    assert f"{count} of 900 rows are outliers" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("weighted", [False, True])
def test_every_way_in_flags_the_same_skewed_rows(command, weighted):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.lognormal(size=(900, 6)), list("abcdef"))
    weights, option = ("w", "--weights w") if weighted else (None, "")
    frame.with_columns(**{"w": rng.integers(1, 4, 900)} if weighted else {}).write_csv("rows.csv")
    model = ea.fit("rows.csv", 2, weights=weights)
    count = ea.outliers(model, "rows.csv", training=True, weights=weights).flagged.sum()
    assert 0 < count <= 0.025 * 900
    options = f"rows.csv -k 2 {option}"
    assert command(f"outliers {options} --json").json["n_flagged"] == count
    assert "not Gaussian" in command(f"outliers {options}").words
    command(f"report {options} -o r.html")
    assert f"{count} of 900 rows are outliers" in Path("r.html").read_text("utf-8")


def test_a_model_is_saved_though_its_rows_are_too_few_to_calibrate(command):
    command("fit four.csv --save m.eax")
    assert ea.load("m.eax").calibration is None


def test_report_keeps_the_same_axes_in_every_output(command):
    options = "--standardize --exclude year --color year --save m.eax --scores s.csv"
    assert "keeps 1 component" in command(f"report penguins.csv {options} -o r.html").out
    assert ea.load("m.eax").n_components == 1
    assert "PC2" not in pl.read_csv("s.csv").columns
    page = Path("r.html").read_text("utf-8")
    assert "keeps 1 component" in page
    assert "PC1 × PC2" in page
    assert page.lower().count("not analysed") == 1
    assert "flagged rows, most extreme first." in page
    assert "flag about 3.4," in page
    assert "PC1" in command("report four.csv -o r.html").out


def test_a_model_with_every_axis_is_told_to_keep_fewer(command, data):
    command("fit data.csv --save m.eax")
    said = " ".join(command("outliers data.csv --model m.eax").out.split())
    assert "SPE is always 0" in said
    assert "-k auto" in said


def test_a_robust_fit_says_what_its_counts_are_of(command, data):
    data[:5] += 100
    data[::7, 1] = np.nan
    np.save("dirty.npy", data)
    said = " ".join(command("outliers dirty.npy -k 2 --robust --missing impute").out.split())
    assert "only of the rows that the robust fit kept" in said
    assert "the two counts can differ" in said


def test_a_stray_word_in_new_rows_is_not_said_to_be_cured_by_labels(command, refused):
    command("fit four.csv --save m.eax")
    Path("new.csv").write_text("a,b\n" + "5,3\n" * 50 + "oops,4\n")
    assert "To fit a new model without" in " ".join(
        refused("transform m.eax new.csv -o s.csv").split()
    )
