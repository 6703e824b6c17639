"""Headers of several rows, blocks of metadata, and numbers that carry a mark."""

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from reading import codes, values, whole

from eigenaxis import EigenaxisError, read

BODY = "A,11,52,13,84\nB,25,16,77,38\nC,49,30,21,62\n"
NUMBERS = [[11, 52, 13, 84], [25, 16, 77, 38], [49, 30, 21, 62]]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding_saved="utf-8", **options):
        (tmp_path / "t.csv").write_text(text, encoding=encoding_saved)
        return read(tmp_path / "t.csv", **options)

    return save


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("n,2020,2020,2021,2021|n,a,b,a,b", "2020 a|2020 b|2021 a|2021 b"),
        ("Title,,,,|n,2020,,2021,|,a,b,a,b", "2020 a|2020 b|2021 a|2021 b"),
        ("n,a,a,b,b|,2020,2021,2020,2021", "a 2020|a 2021|b 2020|b 2021"),
        ("n,2020,2021,2022,2023|n,a,a,a,a", "2020 a|2021 a|2022 a|2023 a"),
        ("n,2020,2020,2021,2021|n,1,2,1,2", "2020 1|2020 2|2021 1|2021 2"),
        ("n,2020.01,2020.01,2020.02,2020.02|n,a,b,a,b", "2020.01 a|2020.01 b|2020.02 a|2020.02 b"),
        ("n,2020.03,2020.03,2020.03,2020.03|n,a,b,c,d", "a|b|c|d"),
        ("n,2020,2020,2020,2020|n,p,q,q,q|n,all,sum,m,f", "p all|q sum|q m|q f"),
        ("n,p,q,,r|,,m1,f1,", "p|q m1|q f1|r"),
        ("n,p,,,|,x,,y,|,a,b,a,b", "x a|x b|y a|y b"),
        ("n,p,,q,|,1,2,1,2", "p 1|p 2|q 1|q 2"),
        ("n,h,h,w,w|,cm,in,kg,lb", "h cm|h in|w kg|w lb"),
        ("n,p,p,q,q|n,a,b,a,b|,kg,%,kg,%", "p a|p b|q a|q b"),
        (",,,,(unit: t)|n,p,p,q,q|n,a,b,a,b", "p a|p b|q a|q b"),
        ("n,p,p,q,q|n,<5,5+,<5,5+", "p <5|p 5+|q <5|q 5+"),
        ("n,c1,c2,c3,c4|when,2015,2015,2020,2020|name,a,b,a,b", "c1|c2|c3|c4"),
        ("n,a,a,b,b", "a|a_2|b|b_2"),
        ("n,1M,3M,6M,1Y", "1M|3M|6M|1Y"),
        ("n,2019,2020,2021*,2022*", "2019|2020|2021*|2022*"),
    ],
)
def test_a_header_of_several_rows(saved, heading, names):
    table = saved(heading.replace("|", "\n") + "\n" + BODY)
    assert (table.labels, table.columns) == (("n",), tuple(names.split("|")))
    np.testing.assert_array_equal(values(table), NUMBERS)


def test_joining_is_noted_and_can_be_undone(saved):
    text = "n,p,p,q,q\nn,a,b,a,b\n" + BODY
    assert codes(saved(text)) == {"joined_header", "text_columns"}
    assert saved(text, skip_rows=1).columns == ("a", "b", "a_2", "b_2")
    assert saved(text, skip_rows=0, units_rows=1).columns == ("p", "p_2", "q", "q_2")


def test_data_may_repeat_the_corner_of_its_header(saved):
    rows = "".join(f"{2001 + at},kind,{at}.5,7,{at % 3},9\n" for at in range(6))
    table = saved("year,kind,p,p,q,q\nyear,kind,a,b,a,b\n" + rows)
    assert (table.n_rows, table.columns) == (6, ("year", "p a", "p b", "q a", "q b"))


def test_a_first_row_is_not_joined_for_its_label(saved):
    rows = "1,4,4,married\n2,5,7,single\n3,2,6,single\n"
    assert saved(",a,b,married\n" + rows).n_rows == 3
    assert saved("a,a,a,a,remark\n1,1,2,2,\n3,4,5,1,fine\n2,2,4,1,late\n").n_rows == 3


def test_merged_cells_in_a_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for cells, text in {"A1:E1": "학교", "A2:A3": "구분", "B2:C2": 2020, "D2:E2": 2021}.items():
            sheet.merge_range(cells, text)
        sheet.write_row("B3", ["학급수", "학생수"] * 2)
        for at, row in enumerate(NUMBERS):
            sheet.write_row(3 + at, 0, ["ABC"[at], *row])
    table = read(tmp_path / "t.xlsx")
    assert table.names == ("구분", "2020 학급수", "2020 학생수", "2021 학급수", "2021 학생수")
    np.testing.assert_array_equal(values(table), NUMBERS)


@pytest.mark.parametrize("index", [pd.date_range("2020", periods=3), list("ABC")])
@pytest.mark.parametrize("tickers", [["AA", "BB"], ["AA"], ["7203", "6758"]])
def test_a_frame_with_two_levels_of_columns(saved, tickers, index):
    fields = ["Close", "High", "Low", "Open"][: 4 // len(tickers)]
    levels = ["Price", "Ticker"] if isinstance(index, pd.Index) else None
    columns = pd.MultiIndex.from_product([fields, tickers], names=levels)
    table = saved(pd.DataFrame(NUMBERS, pd.Index(index, name="Date"), columns).to_csv())
    assert table.names == ("Date", *(map(" ".join, columns) if tickers[1:] else fields))
    np.testing.assert_array_equal(values(table), NUMBERS)


@pytest.mark.parametrize("first", ["Z,,,,", "Z,NA,NA,NA,NA", "A,2,2,3,3", ",7,8,9,5"])
def test_an_odd_first_row_is_data(saved, first):
    assert saved(f"n,a,a,b,b\n{first}\n{BODY}").n_rows == 4
    assert saved(f"n,a,b,c,d\n,m,kg,s,%\n{first}\n{BODY}").n_rows == 4


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("count", [1, 3, 300])
@pytest.mark.parametrize(
    "line", ['!key,"1","2","1","2"', '!key,"an open quote', "#key=1;2;3", "# 1,2,3,4,5", "##x"]
)
def test_a_table_below_metadata(saved, line, count):
    table = saved(f"{line}\n" * count + f"n,a,b,c,d\n{BODY}!end of table\n")
    assert table.names == ("n", "a", "b", "c", "d")
    np.testing.assert_array_equal(values(table), NUMBERS)
    assert table.notes[0].parameters["count"] == count


def test_rows_may_be_named_with_a_hash(saved):
    assert saved("#,a,b\n" + "".join(f"#{at},{at % 3},7.{at}\n" for at in range(9))).n_rows == 9


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ("37* 41 *5 6.5** 7† 8[1]", [37, 41, 5, 6.5, 7, 8]),
        ("３７．５ －１２ 5 ６ － 8", [37.5, -12, 5, 6, np.nan, 8]),
        ("239.35M 1.12B 950.1K - 12M 870", [239.35e6, 1.12e9, 950100, np.nan, 12e6, 870]),
        ("$1.2M $950K $0 $3.4M", [1.2e6, 95e4, 0, 3.4e6]),
        ("1.2만 3.45억 8700 12만", [12000, 3.45e8, 8700, 12e4]),
    ],
)
def test_marked_numbers(saved, cells, numbers):
    table = saved(
        "a,b\n" + "".join(f"{cell},{at % 3}.5\n" for at, cell in enumerate(cells.split()))
    )
    np.testing.assert_array_equal(values(table)[:, 0], numbers)


@pytest.mark.parametrize(
    "cells",
    [
        "5K 10K 5K 10K 5K",
        "0.1M 0.5M 1M 2M 5M",
        "1M 3M 6M 1Y 2Y",
        "10k 50k 100k 1M 5M",
        "1A 1B 2A 2B 3B",
    ],
)
def test_labels_with_units_stay_labels(saved, cells):
    table = saved(
        "a,b\n" + "".join(f"{cell},{at % 3}.5\n" for at, cell in enumerate(cells.split()))
    )
    assert whole(table)["a"].to_list() == cells.split()


def test_a_lone_suffix_is_read_only_on_request(saved):
    text = "a,b\n120,1.5\n5K,2\n340,3\n95,1\n"
    with pytest.raises(EigenaxisError, match="'5K' in line 3"):
        values(saved(text))
    assert values(saved(text, numeric="a"))[1, 0] == 5000
    assert whole(saved("a,b\n5K,2\n"), columns=["a"], labels=[]).item() == 5000


@pytest.mark.usefixtures("small_blocks")
def test_one_error_names_every_column_with_a_problem(saved):
    rows = [[f"{at % 7}.5"] * 14 for at in range(400)]
    for column in range(1, 14):
        rows[30 * column][column] = "5%" if column == 2 else "oops"
    with pytest.raises(EigenaxisError) as caught:
        values(saved("\n".join(map(",".join, ["abcdefghijklmn", *rows]))))
    for text in (caught.value.text(), caught.value.text("ko", for_command=True)):
        assert [name for name in "abcdefghijklmn" if f"'{name}'" in text] == list("bcdefghijklmn")
    assert "'c' has '5%' in line 62" in str(caught.value)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp932", "東京都"), ("gbk", "北京市"), ("cp1251", "Москва"), ("cp949", "서울")],
)
def test_one_word_among_many_numbers_shows_the_encoding(saved, encoding, name):
    table = saved("n,a,b,c,d\n" + BODY * 300 + f"{name},1,2,3,4\n", encoding)
    assert whole(table)["n"][-1] == name
