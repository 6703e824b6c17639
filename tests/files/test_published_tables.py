"""Tables as publishers lay them out, and ordinary ones that resemble them."""

import warnings
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from reading import values

import eigenaxis as ea
from eigenaxis.files.aggregates.search import Rows, find_aggregates

COUNTRIES = [
    *("Brazil", "Canada", "Central African Republic", "France", "Germany", "India", "Japan"),
    *("Kenya", "Mexico", "Other Africa", "South Africa", "United States of America"),
]
GROUPS = [
    *("High income", "Euro area", "Europe & Central Asia (excluding high income)", "Asia (GCP)"),
    *("European Union - 27 countries (from 2020)", "Sub-Saharan Africa"),
]
HEADER = ["name", "a", "b", "c"]
DATA = np.random.default_rng(0).normal(50, 10, (60, 3)).round(1)


def named(names, data=DATA):
    return [[name, *row] for name, row in zip(names, np.asarray(data).tolist(), strict=False)]


@pytest.fixture(params=["csv", "xlsx"])
def saved(request, tmp_path):
    def save(rows, **options):
        path = tmp_path / f"t.{request.param}"
        if request.param == "csv":
            path.write_text("".join(",".join(map(str, r)) + "\n" for r in rows), encoding="utf-8")
        else:
            with xlsxwriter.Workbook(path) as book:
                sheet = book.add_worksheet()
                for at, row in enumerate(rows):
                    sheet.write_row(at, 0, row)
        return ea.read(path, **options)

    return save


def test_groups_of_countries_are_left_out(saved):
    rows = [HEADER, *sorted(named(COUNTRIES + GROUPS))]
    np.testing.assert_array_equal(values(table := saved(rows)), DATA[:12])
    assert sorted(table.notes[-1].parameters["rows"]) == sorted(GROUPS)
    assert saved(rows, keep_totals=True).n_rows == 18


def test_groups_that_are_the_observations_stay(saved):
    assert saved([HEADER, *named([*GROUPS, "France", "Germany"])]).n_rows == 8
    others = [name for name in COUNTRIES if name not in ("France", "Germany")]
    assert saved([HEADER, *named([*others, "Euro area"])]).n_rows == 11
    parts = named([*COUNTRIES, "Oceania"])
    assert saved([HEADER, *parts, ["World", *DATA[:13].sum(0).round(1)]]).n_rows == 13


def test_flags_titles_and_a_legend(saved):
    rows = named(COUNTRIES)
    rows[1][1], rows[2][2], rows[3][3] = f"{DATA[1, 0]} p", f"{DATA[2, 1]} e)", f"{DATA[3, 2]} bd"
    rows[4][1], rows[5][1] = ":", ": c"
    above = [["Dataset:", "Unemployment"], ["Unit", "Percent"], [], ["TIME", 2020, 2021, 2022]]
    table = saved([*above, *rows, [], ["Special value"], [":", "not available"]])
    expected = DATA[:12].copy()
    expected[4:6, 0] = np.nan
    np.testing.assert_array_equal(values(table), expected)
    assert table.columns == ("2020", "2021", "2022")


@pytest.mark.parametrize("names", [[2023.08, 2023.09, 2023.1, 2023.11], ["7 d", "14 d"] * 2])
def test_months_and_durations_are_labels(saved, names):
    assert saved([HEADER, *named(names)]).labels == ("name",)


def test_a_genes_length_is_no_sample(saved):
    counts = DATA[:9].round()
    rows = [[f"g{at}", "1;1" if at % 3 else 2, 900 + 7 * at, *row] for at, row in enumerate(counts)]
    rows.insert(0, ["Geneid", "Chr", "Length", "s1", "s2", "s3"])
    np.testing.assert_array_equal(values(saved(rows, transpose=True)), counts.T)
    assert saved(rows, transpose=True, numeric="Length").n_rows == 4


@pytest.mark.parametrize("step", [1, -1])
def test_a_twofold_dilution_has_no_total(saved, step):
    data = np.outer(2 ** np.arange(12), [100, 300, 700])[::step]
    assert saved([HEADER, *named(COUNTRIES, data)]).n_rows == 12


def test_a_category_in_rotation_stays(saved):
    assert saved([HEADER, *named(["World", "Sports", "Business", "Arts"] * 10)]).n_rows == 40


def test_a_small_row_among_skewed_ones_is_no_average():
    data = np.array([[21, 30], [9, 14], [12, 11], [300, 410], [15, 22], [30, 25]])
    labels = [pl.Series(["National", *"abcde"])]
    assert not find_aggregates([Rows.of(data, labels)], True).aggregates


@pytest.mark.parametrize("n_rows", [30, 12_000])
@pytest.mark.parametrize("name", ["Total", None])
def test_text_and_parquet_agree(tmp_path, n_rows, name):
    data = np.random.default_rng(0).lognormal(5, 1, (n_rows, 3)).round()
    frame = pl.DataFrame(np.vstack([data, data.sum(0)]), list("abc"), orient="row")
    frame = frame.with_columns(name=pl.Series(["x"] * n_rows + [name])) if name else frame
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    assert ea.fit(tmp_path / "t.csv").n_rows == ea.fit(tmp_path / "t.parquet").n_rows == n_rows


def test_hidden_rows_of_an_ods_sheet_are_listed(tmp_path):
    def row(cells, mark=""):
        cell = '<table:table-cell office:value-type="float" office:value="{0}">'
        cell += "<text:p>{0}</text:p></table:table-cell>"
        return f"<table:table-row {mark}>{''.join(map(cell.format, cells))}</table:table-row>"

    rows = row([5, 3], 'table:number-rows-repeated="2"') + row([4, 9], 'table:visibility="filter"')
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<table:table table:name="s">{rows}{row([1, 2])}</table:table>'
        book.writestr("content.xml", f"<office:document {spaces}>{table}</office:document>")
    assert ea.read(tmp_path / "t.ods").notes[-1].parameters["numbers"] == [3]


def test_infinite_cells_give_only_the_error(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,inf\n2,-inf\n3,5\n4,7\n6,inf\n")
    with warnings.catch_warnings(action="error"), pytest.raises(ea.EigenaxisError, match="inf"):
        ea.fit(tmp_path / "t.csv")
