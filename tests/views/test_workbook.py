"""The workbook of results, read back by another library, and the same tables in the page."""

import io
import re
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata
from test_report_content import KINDS, planted

import eigenaxis as ea
from eigenaxis.views import workbook
from eigenaxis.wording import phrases


def book_of(model, data, lang="en", **options):
    made = ea.report(model, data, lang=lang, format="xlsx", **options)
    return openpyxl.load_workbook(io.BytesIO(made.xlsx))


def listed(sheet):
    """A list of rows has its headings in the first row."""
    headings, *rows = sheet.values
    return pd.DataFrame([row for row in rows if any(row[1:])], columns=headings)


def by_name(sheet):
    """The cells of each row, by its first."""
    return {row[0].value: row[1:] for row in sheet.rows}


def numbers(sheet, names, columns):
    rows = by_name(sheet)
    return np.array([[cell.value for cell in rows[name][columns]] for name in names], float)


def text_of(book):
    return " ".join(str(cell) for sheet in book for row in sheet.values for cell in row if cell)


def questionnaire(n_rows=120):
    """Odd and even items measure two traits, and the groups differ in the first."""
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(n_rows, 2)) + np.outer(np.arange(n_rows) % 2, [2, 0])
    items = traits[:, [0, 1] * 3] * [1, 1, 2, 2, 3, 3] + rng.normal(size=(n_rows, 6))
    frame = pd.DataFrame(items, columns=list("abcdef"))
    return frame.assign(town=[f"T{at}" for at in range(n_rows)], group=["x", "y"] * (n_rows // 2))


@pytest.fixture(scope="module")
def survey():
    frame = questionnaire()
    frame.loc[5, ["b", "e"]] = np.nan
    frame.loc[9, "c"] += 12
    rotation = ea.promax(ea.fit(frame, 2, standardize=True, missing="drop"))
    return frame, rotation, book_of(rotation, frame)


def test_sheets(survey):
    assert survey[2].sheetnames == [
        *("Findings", "Eigenvalues", "Loadings", "Pattern", "Structure", "Component correlations"),
        *("Eigenvalue intervals", "Loading intervals", "KMO and Bartlett", "KMO by column"),
        *("Components and labels", "Scores", "Outliers", "Left out", "Method"),
    ]
    assert [survey[2][name].freeze_panes for name in ("Pattern", "Scores")] == ["B3", "B2"]
    assert "RC1 (" in text_of(survey[2])
    assert "group goes most with RC" in text_of(survey[2])


def test_every_eigenvalue_is_there_at_full_precision(survey):
    frame, rotation, book = survey
    expected = np.linalg.eigvalsh(frame.dropna().iloc[:, :6].corr())[::-1]
    found = numbers(book["Eigenvalues"], range(1, 7), slice(6))
    assert_allclose(found[:, :3].T, [expected, expected / 6, expected.cumsum() / 6], 1e-13)
    assert found[:2, 3].tolist() == rotation.variances.tolist()
    assert [cell.number_format for cell in by_name(book["Eigenvalues"])[1][:2]] == [
        "#,##0.000",
        "0.0%",
    ]


def test_loadings_are_grouped_and_the_weak_ones_dimmed_but_kept(survey):
    _, rotation, book = survey
    rows = {name: row for name, row in by_name(book["Pattern"]).items() if name in list("abcdef")}
    assert {frozenset(list(rows)[:3]), frozenset(list(rows)[3:])} == set(
        map(frozenset, ("ace", "bdf"))
    )
    expected = np.column_stack([rotation.loadings, rotation.communalities])
    assert_allclose(numbers(book["Pattern"], "abcdef", slice(3)), expected, 1e-13)
    for cell in (cell for row in rows.values() for cell in row[:2]):
        assert (cell.font.color.rgb == "FF8A8A8A") == (abs(cell.value) < 0.3)


def test_statistics_are_the_librarys(survey):
    frame, rotation, book = survey
    adequacy, intervals = ea.adequacy(frame, missing="drop"), ea.bootstrap(rotation.model, frame)
    found = numbers(book["KMO and Bartlett"], [119], slice(2))
    assert_allclose(found, [[adequacy.kmo, adequacy.bartlett_chi2]])
    found = numbers(book["Eigenvalue intervals"], ["PC1", "PC2"], slice(1, 3))
    assert_allclose(found, intervals.variances, 1e-5)


def test_rows_are_scored_ranked_flagged_or_left_out(survey):
    frame, rotation, book = survey
    scores, complete = listed(book["Scores"]), frame.dropna()
    assert scores[["town", "group"]].equals(complete[["town", "group"]].reset_index(drop=True))
    assert scores["row"].tolist() == complete.index.tolist()
    assert_allclose(scores[["RC1", "RC2"]], rotation.transform(complete)[["RC1", "RC2"]])
    assert_allclose(scores[["PC1", "PC2"]], rotation.model.transform(complete)[["PC1", "PC2"]])
    assert scores["rank on RC1"].tolist() == rankdata(-scores.RC1).tolist()
    outliers, expected = listed(book["Outliers"]), ea.outliers(rotation.model, frame, training=True)
    assert sorted(outliers["row"]) == np.flatnonzero(expected.flagged).tolist()
    assert outliers.iloc[0][["town", "variables to blame"]].tolist() == ["T9", "c"]
    assert ("row", "T5", 5, "Missing cells: b, e") in book["Left out"].values
    assert ("column", "group", None, "It does not hold numbers.") in book["Left out"].values


def test_the_page_has_the_same_tables(survey):
    frame, rotation, book = survey
    page = ea.report(rotation, frame, lang="en").html
    assert re.findall(r'-table" [^>]*>\s*<summary>(.*?)<', page) == book.sheetnames[1:]
    table = ElementTree.fromstring(re.search("pattern-table.*?(<table.*?</table>)", page, re.S)[1])
    shown = [[cell.text for cell in row] for row in table.find("tbody")]
    stored = list(book["Pattern"].values)[2:8]
    assert shown == [[name, *map("{:z.3f}".format, values)] for name, *values in stored]
    assert page.count('<th scope="row" style="text-align:left">T') >= 119
    sampled = ea.report(rotation, frame, lang="en", max_rows=5).html
    assert "too many for a page" in sampled
    assert "T5<" not in sampled


def test_korean_leaves_no_english(survey):
    frame, rotation, _ = survey
    book = book_of(rotation, frame, "ko")
    words = re.findall("[a-z]{3,}", text_of(book) + " ".join(book.sheetnames))
    assert set(words) <= {"town", "group", "eigenaxis"}
    names = [forms for key, forms in phrases("results").items() if key.endswith("_sheet")]
    assert max(len(name) for forms in names for name in forms.values()) <= 31


@pytest.mark.parametrize("kind", ["sparse", "batches", "dask", "torch"])
def test_every_kind_of_data_is_listed_alike(kind):
    rows = planted(300)
    rows[233, 4] += 30
    book = book_of(ea.fit(data := KINDS[kind](rows), 2), data)
    assert_allclose(listed(book["Scores"])[["PC1", "PC2"]], ea.fit(rows, 2).transform(rows))
    assert listed(book["Outliers"])["row"][0] == 233


def test_rows_that_the_fit_did_not_use_are_named_and_equal_rows_share_a_rank():
    rows = np.vstack([planted(100), planted(3) + 40])
    rows[1], weights = rows[0], np.arange(103) != 7
    model = ea.fit(rows, 2, robust=True, weights=weights * 1)
    book = book_of(model, rows, weights=weights * 1)
    reasons = listed(book["Left out"]).set_index("row").why
    assert reasons[7] == "Its weight is 0."
    assert reasons.str.contains("robust").sum() == model.outliers_left_out
    assert {100, 101, 102} <= set(reasons.index)
    ranks = listed(book["Scores"])["rank on PC1"]
    assert (len(ranks), ranks[0]) == (102, ranks[1])


def test_text_stays_text():
    texts = ["=1+1", "@SUM(A1)", "+cmd", "{=A1}", "http://x.org", "007", " a\n<b> & ", "_x0041_"]
    texts += ["<r></r></is></c><c><f>1</f></c><c><is><r></r>", "bell\a"]
    frame = pd.DataFrame(planted(10, 10), texts, texts).rename_axis("=A1")
    made = ea.report(ea.fit(frame, 2), frame, format="xlsx", title="=1+2")
    book = openpyxl.load_workbook(io.BytesIO(made.xlsx))
    assert {cell.data_type for sheet in book for row in sheet.rows for cell in row} <= set("ns")
    for sheet, header_row in (("Scores", 0), ("Loadings", 1)):
        options = {"header_row": header_row, "n_rows": 10}
        found = pl.read_excel(made.xlsx, sheet_name=sheet, read_options=options)
        assert set(found[:, 0]) == set(texts)


def test_dates_name_rows_as_they_are_written():
    frame = pd.DataFrame(planted(20), pd.date_range("2020", periods=20, freq="12h"))
    scores = listed(book_of(ea.fit(frame, 2), frame)["Scores"])
    assert scores["row name"][:2].tolist() == ["2020-01-01", "2020-01-01 12:00:00"]


def test_extreme_numbers_are_still_shown():
    rows = planted(60) * ([1e-9] * 7 + [1e-6])
    eigenvalues = by_name(book_of(ea.fit(rows, 2), rows)["Eigenvalues"])
    assert [cell.number_format for cell in eigenvalues[2][:3]] == [
        "0.000E+00",
        '"<0.1%"',
        '">99.9%"',
    ]
    assert 0 < eigenvalues[2][1].value < 1e-4


def test_a_wide_or_singular_table_says_why_it_has_no_kmo():
    assert "more rows than columns" in text_of(book_of(ea.fit(rows := planted(12, 1100), 2), rows))
    rows = np.column_stack([planted(50, 4), planted(50, 4).sum(axis=1)])
    assert "is singular" in text_of(book_of(ea.fit(rows, 2), rows))


def test_past_a_sheets_limits_the_rest_is_written_and_says_so(monkeypatch):
    monkeypatch.setattr(workbook, "_ROOM", workbook._ROOM._replace(rows=20, components=2))
    rows = planted(100, 30)
    rows[77, 3] += 30
    book = book_of(ea.fit(rows, 3), rows)
    for sentence in (
        "100 rows are too many for a sheet",
        "first 20 of 30 rows",
        "weaker loadings",
        "first 2 of the 3",
    ):
        assert sentence in text_of(book)
    assert listed(book["Outliers"])["row"][0] == 77


def test_the_method_gives_the_steps_in_order_and_lists_columns_set_aside():
    counts = np.random.default_rng(0).poisson(np.exp(planted(60) / 8) * 30) + 1
    model = ea.fit(counts, 2, row_total=1e6, log=True, top_columns=5, scale="pareto")
    book = book_of(model, counts)
    said = by_name(book["Method"])["Preprocessing"][0].value
    assert re.search("1,000,000.*logarithm.*the 5 of greatest.*centred.*Pareto", said)
    kept = [model.column_names[at] for at in model.preprocessing.top_columns]
    assert set(listed(book["Left out"]).name) == set(model.column_names) - set(kept)
    assert set(by_name(book["Loadings"])) & set(model.column_names) == set(kept)
    kmo = ea.adequacy(np.log(counts / counts.sum(axis=1)[:, None])[:, model.std > 0]).kmo
    assert_allclose(by_name(book["KMO and Bartlett"])[60][0].value, kmo)


def test_people_are_numbered_unless_their_names_are_asked_for():
    frame = questionnaire().rename(columns={"town": "patient"}).replace({"x": "Gout"})
    frame.loc[5, "b"] = np.nan
    model = ea.fit(frame, 2, missing="drop")
    assert not re.search(r"T\d|Gout", text_of(book_of(model, frame)))
    assert re.search("T119.*T5 ", text_of(book_of(model, frame, label="patient")))


def test_only_our_own_unchanged_workbook_is_replaced(tmp_path):
    model, path = ea.fit(rows := planted(30), 2), tmp_path / "results.XLSX"
    for _ in range(2):
        made = ea.report(model, rows, path)
    with zipfile.ZipFile(path, "a") as edited:
        edited.writestr("xl/worksheets/mine.xml", "")
    (table := tmp_path / "rows.csv").write_text("1,2\n3,4\n")
    with pytest.raises(ea.EigenaxisError, match="made or changed elsewhere"):
        ea.report(model, rows, path)
    with pytest.raises(ea.EigenaxisError, match="holds a table"):
        made.save(table)
    assert b"mine.xml" in path.read_bytes()
    ea.report(model, rows, path, overwrite=True)
    assert b"mine.xml" not in path.read_bytes()


def test_a_workbook_needs_no_extra(tmp_path):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['altair', 'vl_convert', 'pandas']))\n"
        "import eigenaxis as ea; rows = [[5, 3], [4, 4], [1, 1], [2, 0]]\n"
        "ea.report(ea.fit(rows), rows, sys.argv[1], lang='en')"
    )
    subprocess.run([sys.executable, "-c", program, path := tmp_path / "r.xlsx"], check=True)
    assert by_name(openpyxl.load_workbook(path)["Eigenvalues"])[1][0].value == pytest.approx(4.5)


def test_a_name_with_a_line_break_gets_a_taller_row_and_one_line_in_the_page():
    frame = pd.DataFrame(planted(40, 3), columns=["density\n(per km²)", "b", "c"])
    model = ea.fit(frame, 1, standardize=True)
    sheet = book_of(model, frame)["Loadings"]
    heights = {row[0].value: sheet.row_dimensions[row[0].row].height for row in sheet.rows}
    assert heights["density\n(per km²)"] == 2 * heights["b"]
    assert '">density (per km²)</th>' in ea.report(model, frame).html


def test_intervals_follow_the_loadings_and_say_where_their_units_differ():
    frame = questionnaire()[list("abcdef")]
    book, names = book_of(ea.fit(frame, 2), frame), list("abcdef")
    loadings, intervals = book["Loadings"], book["Loading intervals"]
    orders = [[name for name in by_name(s) if name in names] for s in (loadings, intervals)]
    assert orders[0] == orders[1] != names
    assert loadings["A1"].value == "Loadings (rescaled)"
    assert "in the analysed units" in text_of([intervals])
    rescaled, own = (numbers(sheet, names, slice(1))[:, 0] for sheet in (loadings, intervals))
    assert_allclose(rescaled * frame.std(ddof=0), own)


def test_a_column_without_weight_is_told_from_one_of_little_variance():
    frame = pd.DataFrame(planted(40, 4) * [1, 1, 1, 1e-3], columns=list("abcd"))
    model = ea.fit(frame, 1, top_columns=3, column_weights=[0, 1, 1, 1])
    reasons = listed(book_of(model, frame)["Left out"]).set_index("name").why
    assert "weight is 0" in reasons["a"]
    assert "greatest variance" in reasons["d"]


def test_a_sheet_states_its_size_for_readers_that_trust_it():
    made = ea.report(ea.fit(frame := questionnaire(), 2), frame, format="xlsx")
    quick = openpyxl.load_workbook(io.BytesIO(made.xlsx), read_only=True)
    for sheet in openpyxl.load_workbook(io.BytesIO(made.xlsx)):
        assert quick[sheet.title].calculate_dimension() == sheet.dimensions


def test_kmo_says_that_it_counts_filled_cells():
    rows = planted(50, 4)
    rows[::5, 0] = np.nan
    book = book_of(ea.fit(rows, 1, missing="impute"), rows)
    assert "5.0% of cells that were filled in" in text_of([book["KMO and Bartlett"]])
