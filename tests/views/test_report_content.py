"""What the report says and holds, for every kind of model and data."""

import html
import json
import re
from dataclasses import replace
from pathlib import Path

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from row_kinds import as_tensor
from scipy import sparse

import eigenaxis as ea
from eigenaxis.wording import say

PENGUINS = Path(__file__).resolve().parents[2] / "examples" / "penguins.csv"


def planted(n_rows=200, n_columns=8, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(n_rows, 2)) @ rng.normal(size=(2, n_columns))
    return 3 * signal + rng.normal(size=(n_rows, n_columns))


def with_holes(rows):
    rows[::10, 1] = np.nan
    return rows


def findings(page):
    part = re.search(r'<dl id="findings">(.*?)</dl>', page.html, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", part)).split())


def embedded(page):
    return json.loads(re.search(r'id="page-data">(.*?)</script>', page.html, re.DOTALL)[1])


def column(page, name):
    return [row[name] for row in embedded(page)["rows"]]


def test_penguins_findings():
    table = ea.read(PENGUINS)
    model = ea.fit(table, 2, standardize=True, columns=table.columns[:4], missing="drop")
    said = findings(ea.report(model, table, lang="en"))
    for sentence in (
        "342 rows × 4 numeric columns, centred and standardised, with divisor n.",
        "Numeric, but not analysed: year.",
        "2 rows have missing cells and were left out.",
        "The model keeps 2 components, with 88.2% of the variance.",
        "PC1 (68.8%) rises with flipper_length_mm",
        "Without standardising, the first component would turn by 56°",
        "be led by body_mass_g.",
    ):
        assert sentence in said


def test_korean_uses_the_textbook_terms(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "ko_KR")
    page = ea.report(ea.fit(rows := planted()), rows)
    assert '<html lang="ko">' in page.html
    for term in (
        "중심화",
        "표준화",
        "공분산행렬",
        "고윳값",
        "주성분 점수",
        "설명분산",
        "재구성오차",
    ):
        assert term in page.html
    assert not re.search("[a-z]{3}", findings(page).replace("Gavish–Donoho", ""))


CASES = {
    "every axis": (planted(), {}, "2 components, with"),
    "one axis": (planted(), {"n_components": 1}, "The model keeps 1 component"),
    "auto": (planted(), {"n_components": "auto", "standardize": True}, "2 components, with"),
    "one column": (planted(n_columns=1), {}, "1 numeric column"),
    "two columns": (planted(n_columns=2), {}, "2 numeric columns"),
    "four points": (np.array([[5, 3], [4, 4], [1, 1], [2, 0]]), {"n_components": 2}, "4 rows"),
    "two rows": (planted(2), {}, "No row was judged"),
    "too few rows": (planted(5), {"n_components": 3}, "need at least 6 fitted rows"),
    "noise": (np.random.default_rng(1).normal(size=(200, 6)), {}, "No component stands out"),
    "tied": (np.vstack([np.eye(3), -np.eye(3)] * 3), {}, "are tied"),
    "constant": (np.c_[planted(), np.ones(200)], {"standardize": True}, "set aside: x9"),
    "one varies": (np.c_[planted(n_columns=1), np.ones(200)], {}, "set aside: x2"),
    "beyond rank": (planted(n_columns=2) @ planted(2, 5), {"n_components": 4}, "200 rows"),
    "dropped": (with_holes(planted()), {"missing": "drop"}, "20 rows have missing cells"),
    "filled": (with_holes(planted()), {"missing": "impute", "n_components": 2}, "20 missing cells"),
    "empty column": (
        np.c_[planted(), np.full(200, np.nan)],
        {"missing": "impute", "n_components": 2},
        "has no values",
    ),
    "log1p": (
        np.random.default_rng(0).poisson(np.exp(planted() / 6)),
        {"log1p": True},
        "log(1 + x)",
    ),
    "robust": (
        np.vstack([planted(), planted(20) + 40]),
        {"robust": True, "n_components": 2},
        "robust fit left out",
    ),
    "wide": (planted(30, 1500), {}, "1,500 numeric columns"),
    "no spectrum": (planted(300, 120), {"n_components": 2, "solver": "krylov"}, "at α = 0.01"),
    "float32": (planted().astype("float32") + 1000, {"n_components": 2, "ddof": 1}, "n − 1"),
    "tiny": (planted() * 1e-100, {}, "2 components, with"),
    "huge": (planted() * 1e100, {}, "2 components, with"),
}


@pytest.mark.parametrize("case", CASES)
def test_any_sensible_model(case):
    rows, options, sentence = CASES[case]
    model = ea.fit(rows, **options)
    page = ea.report(model, rows, lang="en")
    assert sentence in findings(page)
    assert "judged as new rows" not in findings(page)
    scores = model.transform(rows)[:, 0]
    scores = scores[~np.isnan(scores)]
    assert_allclose(column(page, "z0"), scores, atol=1e-5 * np.abs(scores).max())


@pytest.mark.parametrize("n_components", [2, "auto", None])
def test_filled_data_gives_one_share_throughout(n_components):
    rows = planted()
    rows[np.random.default_rng(0).random(rows.shape) < 0.2] = np.nan
    model = ea.fit(rows, n_components, missing="impute")
    said = findings(ea.report(model, rows, lang="en"))
    count = said[said.index("How many components") : said.index("What drives")]
    assert set(re.findall(r"[\d.]+%", count)) == {f"{model.variance_ratio[:2].sum():.1%}"}


def test_a_spectrum_is_described_by_its_peaks():
    nanometres = np.arange(900, 1300, 2)
    shape = sum(
        height * np.exp(-(((nanometres - at) / 10) ** 2))
        for at, height in ((1000, 1), (1200, -0.5))
    )
    frame = pd.DataFrame(np.outer(np.arange(30), shape), columns=[f"{at}nm" for at in nanometres])
    assert "rises with 1000nm, and falls with 1200nm." in findings(
        ea.report(ea.fit(frame), frame, lang="en")
    )


def test_a_model_without_its_spectrum_is_judged_by_its_estimate_or_else_calibrated():
    rows = planted(1030, 1030).astype("float32")
    model = ea.fit(rows, 2, solver="krylov")
    flagged = ea.outliers(model, rows, training=True).flagged.sum()
    assert f"{flagged} of 1,030 rows are outliers" in findings(ea.report(model, rows, lang="en"))
    model = replace(model, spectrum_estimate=None)
    flagged = ea.outliers(ea.calibrate(model, rows), rows, training=True).flagged.sum()
    assert f"{flagged} of 1,030 rows are outliers" in findings(ea.report(model, rows, lang="en"))


KINDS = {
    "lists": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": lambda rows: pl.DataFrame(rows).to_arrow(),
    "sparse": sparse.csc_array,
    "batches": lambda rows: lambda: iter(np.array_split(rows, 7)),
    "frames": lambda rows: [pl.DataFrame(piece) for piece in np.array_split(rows, 3)],
    "dask": lambda rows: dask.array.from_array(rows, (70, 3)),
    "dask frame": lambda rows: dask.dataframe.from_pandas(pd.DataFrame(rows).add_prefix("v"), 3),
    "torch": as_tensor,
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_data_keeps_the_same_sample_and_the_worst_row(kind):
    rows = planted(500)
    rows[333, 4] += 30
    data = KINDS[kind](rows)
    page, plain = (ea.report(ea.fit(d, 2), d, max_rows=20, lang="en") for d in (data, rows))
    assert column(page, "n") == column(plain, "n")
    assert_allclose(column(page, "spe"), column(plain, "spe"), 1e-4)
    assert "Row 333 breaks the pattern" in findings(page)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_files_stream_with_their_labels(tmp_path, suffix):
    rows = planted(12_000)
    rows[11_111, 2] += 40
    frame = pl.DataFrame(rows, schema=list("abcdefgh")).with_columns(
        unit=pl.format("unit {}", pl.int_range(pl.len())), shift=pl.Series(["day", "night"] * 6000)
    )
    paths = [tmp_path / f"{at}{suffix}" for at in range(3)]
    for path, piece in zip(paths, frame.iter_slices(4000), strict=True):
        piece.write_csv(path) if suffix == ".csv" else piece.write_parquet(path)
    model = ea.fit(paths, 2)
    page = ea.report(model, paths, lang="en", max_rows=200)
    flagged = ea.outliers(model, frame, training=True).flagged.sum()
    assert f"{flagged} of 12,000 rows are outliers" in findings(page)
    assert "unit 11111 breaks the pattern of the others; look at c." in findings(page)
    assert column(page, "name") == [f"unit {number - 1}" for number in column(page, "n")]
    assert column(page, "c0") == [("night", "day")[number % 2] for number in column(page, "n")]
    assert "Mean of night (6,000 rows)" in page.html
    assert abs(np.median(column(page, "n")) - 6000) < 1200


def test_files_without_names(tmp_path):
    np.save(tmp_path / "rows.npy", rows := planted())
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",")
    for path in tmp_path.iterdir():
        page = ea.report(ea.fit(path, 2), path, lang="en")
        assert_allclose(column(page, "z0"), ea.fit(rows).transform(rows)[:, 0], 1e-5)


def test_weights_count_in_groups_and_a_weightless_row_is_not_drawn():
    frame = pd.DataFrame(planted()).add_prefix("v").assign(w=np.arange(200) % 3, g=["p", "q"] * 100)
    repeated = frame.loc[frame.index.repeat(frame.w)].drop(columns="w")
    model = ea.fit(frame, 2, weights="w")
    pages = ea.report(model, frame, weights="w", lang="en"), ea.report(model, repeated, lang="en")
    assert "weights, which add up to 199" in findings(pages[0])
    assert len(column(pages[0], "n")) == 133
    outlines = (
        next(
            layer["data"]["values"]
            for layer in embedded(page)["layers"]
            if "transform" in layer
            and len(layer["data"].get("values", ())) == 2
            and "id" in layer["data"]["values"][0]
        )
        for page in pages
    )
    assert_allclose(*([outline["x"] for outline in each] for each in outlines), atol=1e-4)


@pytest.mark.parametrize("count", [1, 200])
def test_other_rows_are_judged_as_new(count):
    model, rows = ea.fit(planted(), 2), planted(seed=1)[:count]
    page = ea.report(model, rows, lang="en")
    assert "judged as new rows" in findings(page)
    assert f"{ea.outliers(model, rows).flagged.sum()} of {count} row" in findings(page)
    assert "units" not in embedded(page)["charts"]


def test_rows_keep_their_pandas_index_and_a_series_follows_it():
    frame = pd.DataFrame(planted(40)).iloc[::-1]
    page = ea.report(ea.fit(frame), frame, color=pd.Series(np.arange(40) + 0.5), lang="en")
    assert column(page, "name") == [str(number) for number in frame.index]
    assert column(page, "c0") == [number + 0.5 for number in frame.index]


def test_columns_that_were_left_out_are_shared_only_on_request():
    frame = (
        pd.DataFrame(planted(40))
        .add_prefix("v")
        .assign(
            unit=[f"unit {at}" for at in range(40)],
            address=[f"{at} Private Road" for at in range(40)],
            salary=98_765.5 + np.arange(40),
        )
    )
    model = ea.fit(frame, columns=frame.columns[:8])
    assert not re.search("Private Road|98765", ea.report(model, frame).html)
    assert "98765.5" in ea.report(model, frame, color="salary").html


def test_an_input_is_never_overwritten(tmp_path):
    data, saved = tmp_path / "rows.csv", tmp_path / "model.pca"
    data.write_bytes(PENGUINS.read_bytes())
    (model := ea.fit(data, missing="drop")).save(saved)
    before = {path: path.read_bytes() for path in (data, saved)}
    for path in before:
        with pytest.raises(ea.EigenaxisError, match="one of the inputs"):
            ea.report(model, data, path, inputs=[saved])
    with pytest.raises(ea.EigenaxisError, match="one of the inputs"):
        ea.report(model, data).save(data)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_bad_input_is_refused_and_nothing_is_written(tmp_path):
    rows, path = planted(), tmp_path / "report.html"
    model = ea.fit(rows)
    for data, message in (
        (iter([rows]), "only once"),
        (rows[:, :3], "3 numeric columns"),
        (with_holes(planted()), "missing value at row 0"),
        (ea.moments(rows), "a Moments has none"),
    ):
        with pytest.raises(ea.EigenaxisError, match=message):
            ea.report(model, data, path)
    assert not path.exists()


def test_a_large_tables_page_stays_small():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30_000, 30)) / np.arange(1, 31)).add_prefix("sensor ")
    frame = frame.assign(**{f"by {at}": rng.choice(list("ABCDEFGHIJ"), 30_000) for at in range(6)})
    page = ea.report(ea.fit(frame, 5), frame)
    assert 3000 < len(embedded(page)["rows"]) <= 3100
    assert len(page.html.encode()) < 5e6


def test_a_korean_report_says_in_korean_why_it_has_no_limits():
    rows = planted(60, 400)
    model = replace(ea.fit(rows[:40], 2, solver="krylov"), spectrum_estimate=None)
    said = findings(ea.report(model, rows[40:], lang="ko"))
    assert "적합에 쓴 행으로 보정해야" in said
    assert not re.search("[a-z]{3,} [a-z]{3,}", said)


@pytest.mark.parametrize(
    ("labels", "groups"),
    [
        (["male", "female", "NA"], {"male", "female"}),
        (["None", "low", "N/A", "unknown"], {"None", "low"}),
        (["EU", "NA", "NULL"], {"EU", "NA"}),
    ],
)
def test_a_label_that_marks_a_missing_cell_is_no_group(tmp_path, labels, groups):
    frame = pd.DataFrame(planted(60)).add_prefix("v").assign(kind=labels * (60 // len(labels)))
    frame.to_csv(tmp_path / "rows.csv", index=False)
    table = ea.read(tmp_path / "rows.csv", missing_markers="unknown")
    page = ea.report(ea.fit(table), table, color="kind", lang="en")
    assert set(column(page, "c0")) == {*groups, say("charts.no_value")}


def test_a_calibrated_model_with_every_axis_is_judged_by_those_that_matter():
    rows = planted(300)
    model = ea.fit(rows)
    plain, calibrated = (ea.report(m, rows, lang="en") for m in (model, ea.calibrate(model, rows)))
    assert findings(calibrated) == findings(plain)


def with_gross_faults():
    rows = planted(500, 12) + 50
    rows[40, 3], rows[200, 7] = -999, 10 * rows[200, 7]
    return rows


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"robust": True}])
def test_a_few_gross_faults_are_not_put_down_to_chance(options):
    rows = with_gross_faults()
    said = findings(ea.report(ea.fit(rows, 2, **options), rows, lang="en"))
    assert "2 lie further out than chance would put any row" in said
    assert "need not mean a fault" not in said
    assert re.search(r"Row 40 [^.]*look at x4\. It is at [\d,]{2,} times the limit", said)
    assert ("Row 40 alone makes 99." in said) == (not options)


def test_ordinary_outliers_are_put_down_to_chance():
    rows = planted(500, 12)
    assert "need not mean a fault" in findings(ea.report(ea.fit(rows, 2), rows, lang="en"))


@pytest.mark.parametrize(("kept", "described"), [(8, 8), (12, 10)])
def test_every_kept_component_is_described_or_the_page_says_not(kept, described):
    rows = planted(100, 14)
    said = findings(ea.report(ea.fit(rows, kept), rows, lang="en"))
    assert re.findall(r"PC(\d+) \(", said) == [str(at + 1) for at in range(described)]
    assert ("Only the first 10 of the 12" in said) == (kept > described)


def test_no_share_is_rounded_to_nothing_or_to_everything():
    rows = planted(60, 4) * [1e4, 1, 1, 1]
    page = ea.report(ea.fit(rows, 2), rows, lang="en")
    assert "PC2 (<0.1%)" in findings(page)
    shown = findings(page) + json.dumps([embedded(page)["charts"], embedded(page)["layers"]])
    assert not re.search(r"\(0\.0%|\(100\.0%|with 100\.0%|\d\.\d\d%", shown)
