"""Totals and averages are left out wherever they stand, and rows that only resemble them stay."""

import unicodedata

import numpy as np
import polars as pl
import pytest
from reading import codes, values, whole

import eigenaxis as ea
from eigenaxis.files.aggregates import search
from eigenaxis.files.formats.delimited import Delimited


def regions(count, seed=0):
    """Two counts and a rate."""
    rng = np.random.default_rng(seed)
    people = rng.lognormal(10, 0.6, count).round()
    old = (people * rng.uniform(0.1, 0.3, count)).round()
    return np.column_stack([people, old, (100 * old / people).round(1)])


def pooled(rows):
    people, old, _ = rows.sum(axis=0)
    return [people, old, round(100 * old / people, 1)]


def labelled(rows, prefix="r"):
    return [[f"{prefix}{at}", *row] for at, row in enumerate(np.asarray(rows).tolist())]


@pytest.fixture
def saved(tmp_path):
    def save(rows, header=None, **options):
        header = header or ["name", *(f"v{at}" for at in range(len(rows[0]) - 1))]
        lines = (",".join(map(str, row)) for row in [header, *rows])
        (tmp_path / "t.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return ea.read(tmp_path / "t.csv", **options)

    return save


@pytest.mark.parametrize("at", [0, 5, 12])
@pytest.mark.parametrize("name", ["전국", "National", "Total", "Korea", ""])
def test_a_row_of_sums_and_means(saved, name, at):
    rows = labelled(data := regions(12))
    rows.insert(at, [name, *pooled(data)])
    table = saved(rows)
    np.testing.assert_array_equal(values(table), data)
    (note,) = (note for note in table.notes if "rows" in note.parameters)
    assert name in note.text("en")
    assert "--keep-totals" in note.with_flags("ko")
    assert table.locate(5).startswith(f"line {7 + (at <= 5)} ")
    assert saved(rows, keep_totals=True).n_rows == 13


@pytest.mark.parametrize("name", ["전국", "World", "National average", "合計"])
def test_a_name_needs_only_rough_agreement(saved, name):
    data = regions(12)
    for row in (np.multiply(pooled(data), [1.4, 1.4, 1]), np.average(data, 0, np.arange(5, 17))):
        np.testing.assert_array_equal(values(saved([[name, *row], *labelled(data)])), data)


def test_a_sum_that_takes_in_another_total(saved):
    data = regions(8)
    rows = [[unicodedata.normalize("NFD", "전국"), *data.sum(0) * 1.1], *labelled(data)]
    np.testing.assert_array_equal(values(saved([*rows, ["Total", *data.sum(0) * 2.1]])), data)


def test_statistics_below_a_table(saved):
    data = regions(9)
    below = {
        "Mean": data.mean(0),
        "SD": data.std(0, ddof=1),
        "Min": data.min(0),
        "Max": data.max(0),
    }
    rows = labelled(data) + [[name, *row.round(2)] for name, row in below.items()]
    np.testing.assert_array_equal(values(saved(rows)), data)
    np.testing.assert_array_equal(values(saved([*rows[:9], ["", *data.mean(0).round(2)]])), data)


@pytest.mark.parametrize("is_below", [False, True])
@pytest.mark.parametrize("style", ["소계", "merged", "Excel", "unnamed"])
def test_subtotals(saved, style, is_below):
    data, rows = regions(14), []
    for group, members in zip("ABCD", np.split(data, [2, 6, 9]), strict=True):
        name = {"Excel": [f"{group} Total", ""], "unnamed": [group, ""]}.get(style, [group, "소계"])
        lines = [[group, *row] for row in labelled(members, group)]
        lines.insert(len(lines) * is_below, [*name, *pooled(members)])
        rows += [["", *r[1:]] if at and style == "merged" else r for at, r in enumerate(lines)]
    rows.insert(len(rows) * is_below, ["Korea", "", *pooled(data)])
    table = saved(rows, ["province", "town", "a", "b", "c"])
    np.testing.assert_array_equal(values(table), data)
    assert table.notes[-1].parameters["count"] == 5


def test_a_word_that_every_row_has_marks_none(saved):
    data = regions(6)
    rows = [["합계", "소계", "소계", *pooled(data)]]
    rows += [["합계", name, "소계", *row] for name, *row in labelled(data)]
    np.testing.assert_array_equal(values(saved(rows, list("ijkabc"))), data)


def test_a_subtotal_that_is_the_only_record_stays(saved):
    data = regions(7)
    rows = [["A", "소계", *pooled(data[:3])], *(["A", *row] for row in labelled(data[:3]))]
    rows += [["B", "소계", *data[3]]]
    rows += [["C", "소계", *pooled(data[4:])], *(["C", *row] for row in labelled(data[4:], "s"))]
    np.testing.assert_array_equal(values(saved(rows, list("ijabc"))), data)


def test_a_panel_has_a_total_for_each_year(saved):
    years = {year: regions(5, year) for year in range(2020, 2024)}
    data = [[f"r{at}", year, *years[year][at]] for at in range(5) for year in years]
    totals = [["Total", year, *pooled(rows)] for year, rows in years.items()]
    assert whole(saved(data[:8] + totals + data[8:])).rows() == list(map(tuple, data))


@pytest.mark.parametrize("name", ["Total", "Total Wine", "All-Bran", "Global", "Max", "SD"])
def test_a_firm_called_total_is_kept(saved, name):
    for seed in range(6):
        rows = labelled(data := regions(7, seed))
        rows[[0, 3, 6][seed % 3]][0] = name
        np.testing.assert_array_equal(values(table := saved(rows)), data)
        assert ("total_kept" in codes(table)) == (name == "Total")
    np.testing.assert_array_equal(values(saved([*rows, ["Total", *pooled(data)]])), data)


@pytest.mark.parametrize("name", ["National", "Average", "World", "Total"])
def test_a_category_with_such_a_name_is_kept(saved, name):
    rng = np.random.default_rng(1)
    kinds = rng.choice([name, "Poor", "Good"], 60)
    rows = [[kind, *row] for kind, row in zip(kinds, regions(60), strict=True)]
    assert saved(rows).n_rows == saved(sorted(rows)).n_rows == 60


def test_words_with_their_vectors_are_kept(saved):
    words = ["all", "of", "total", "world", "to", "mean", "nationwide", "in", "sum", "average"]
    rows = labelled(np.random.default_rng(0).normal(size=(40, 20)).round(3))
    for at, word in enumerate(words):
        rows[4 * at][0] = word
    assert saved(rows).n_rows == 40


@pytest.mark.parametrize(
    "data",
    [
        [[1, 2, 1], [2, 1, 3], [1, 1, 2], [4, 4, 6]],
        [[1] * 20, [1] * 20, [2] * 20, [1] * 20, [5] * 20],
        [[1, 5], [3, 3], [5, 1], [2, 4], [4, 2], [3, 3]],
        np.outer(np.arange(12), [1.37, 210.9, 33.3]),
        np.outer([1, 2, 3, 5, 8, 13, 21], [1.37, 210.9, 33.3]),
        [[150, 10], [200, 10], [150, 50], [200, 50], [175, 30]],
        [[0, 0], [712, 365], [0, 0], [712, 365], [0, 0]],
        [*regions(10), regions(10).mean(axis=0) * [1.01, 0.99, 1]],
        [*regions(10), regions(1)[0] * 1000],
    ],
    ids=range(9),
)
def test_a_coincidence_is_no_total(saved, data):
    np.testing.assert_array_equal(values(saved(labelled(data))), data)


def test_random_small_whole_numbers_are_all_kept():
    rng = np.random.default_rng(0)
    for _ in range(300):
        shape = rng.choice([4, 6, 10, 40, 300]), rng.choice([2, 3, 8, 30])
        data = rng.poisson(rng.lognormal(0.5, 0.7, (shape[0], 1)), shape)
        data = data if rng.random() < 0.5 else rng.integers(1, 6, shape)
        assert not search.find_aggregates([search.Rows.of(data, [])], True).aggregates


def test_codes_under_the_header(saved):
    data = regions(12)
    rows = [[f"{month}/1/2011", *row] for month, row in enumerate(data, 1)]
    for above in ([["Transform:", 5, 5, 2]], [["factors", 0, 1, 1], ["transform", 5, 5, 2]]):
        np.testing.assert_array_equal(values(saved(above + rows)), data)
        assert saved(above + rows, units_rows=0).n_rows == 12 + len(above)
    indexed = [[at, *row] for at, row in enumerate([["Transform:", 5.0, 5.0, 2.0], *rows])]
    np.testing.assert_array_equal(values(saved(indexed, ["", *"dabc"])), data)
    assert saved([["baseline", *data[0]], *rows]).n_rows == 13
    for prefix in ("r", "", "S200"):
        assert saved([["blank", 1, 2, 0], *labelled(data, prefix)]).n_rows == 13


def test_rows_are_excluded_by_their_labels(saved, tmp_path):
    data = regions(6)
    rows = [[at + 1, "ab"[at % 2], *row] for at, row in enumerate(labelled(data))]
    rows[1][3] = "withheld"
    header = ["id", "group", "name", "x", "y", "z"]
    table = saved(rows, header, exclude_rows=["R1 ", 5])
    np.testing.assert_array_equal(values(table), data[[0, 2, 3, 5]])
    assert table.notes[-1].text() == "2 rows were left out, as asked: 5, R1 ."
    np.testing.assert_array_equal(values(saved(rows, header, exclude_rows="b")), data[::2])
    with pytest.raises(ea.EigenaxisError, match="has the label 'r9'"):
        saved(rows, header, exclude_rows=["r1", "r9"])
    assert saved(rows, header, exclude_rows=["r1", "r9"], strict=False).n_rows == 5


def test_other_formats_and_turned_tables(saved, tmp_path):
    rows = [["전국", *pooled(data := regions(8))], *labelled(data)]
    pl.DataFrame(rows, ["name", "a", "b", "c"], orient="row").write_parquet(tmp_path / "t.parquet")
    np.testing.assert_array_equal(
        values(ea.read(tmp_path / "t.parquet", exclude_rows="r0")), data[1:]
    )
    names, *columns = zip(["name", "a", "b", "c"], *rows, strict=True)
    turned = saved(columns, names, transpose=True, exclude_rows="r0")
    np.testing.assert_array_equal(values(turned), data[1:])


@pytest.mark.usefixtures("small_blocks")
class TestLongFiles:
    DATA = regions(1500)

    @pytest.fixture(autouse=True)
    def small_windows(self, monkeypatch):
        monkeypatch.setattr(search, "_WINDOW_CELLS", 600)
        monkeypatch.setattr(search, "_CARRIED_ROWS", 50)
        monkeypatch.setattr(search, "MAX_ROWS_ALL_SEEN", 1000)

    @pytest.mark.parametrize("at", [0, 900, 1500])
    @pytest.mark.parametrize("name", ["Total", "Korea"])
    def test_a_total(self, saved, name, at):
        rows = labelled(self.DATA)
        rows.insert(at, [name, *pooled(self.DATA)])
        np.testing.assert_array_equal(values(table := saved(rows)), self.DATA)
        assert table.n_rows == 1500
        assert whole(saved(rows), columns=[]).height == 1500

    @pytest.mark.parametrize("name", ["Subtotal", "East"])
    @pytest.mark.parametrize("cuts", [[800, 810], [400, 900, 1500], range(20, 1501, 20)])
    def test_subtotals(self, saved, name, cuts):
        rows = labelled(self.DATA)
        runs = list(zip([0, *cuts], cuts, strict=False))[len(cuts) == 2 :]
        for start, stop in reversed(runs):
            rows.insert(stop, [name, *pooled(self.DATA[start:stop])])
        np.testing.assert_array_equal(values(saved(rows)), self.DATA)

    def test_a_total_below_years(self, saved):
        rows = [[1000 + at, *row] for at, row in enumerate(self.DATA)]
        table = saved([*rows, ["Total", *pooled(self.DATA)]], ["year", "a", "b", "c"])
        np.testing.assert_array_equal(values(table), rows)

    def test_a_frequent_name_is_judged_by_a_sample(self, saved, monkeypatch):
        monkeypatch.setattr(search, "_MIN_CATEGORY_ROWS", 3)
        rows = []
        for group in np.split(self.DATA, 500):
            rows += [*labelled(group), ["Total", *pooled(group)]]
        np.testing.assert_array_equal(values(saved(rows)), self.DATA)
        monkeypatch.delattr(Delimited, "unchecked_batches")
        rows = [["Total" if at % 4 else "Partial", *row] for at, row in enumerate(self.DATA)]
        np.testing.assert_array_equal(values(saved(rows)), self.DATA)

    def test_an_ordinary_file_is_parsed_once(self, saved, monkeypatch):
        monkeypatch.delattr(Delimited, "unchecked_batches")
        np.testing.assert_array_equal(values(saved(labelled(self.DATA))), self.DATA)
