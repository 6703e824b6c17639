"""Each way of saving one table reads as its clean form does."""

import gzip
import io
import sys

import numpy as np
import pytest
from reading import codes, values, whole

from eigenaxis import EigenaxisError
from eigenaxis.files import read

NAMES = ("height", "mass", "cost")
LABELS = ["Ann Lee", "Bo", "Cy", "Di", "Ed", "Flo"]
NUMBERS = np.array(
    [
        [1.5, 62, 1234.5],
        [1.75, -80, 22000],
        [1.62, 55, 310.25],
        [1.8, 91, 4500000],
        [1.55, 48, 12],
        [1.9, 77, 980.5],
    ]
)
GERMAN = str.maketrans(".,", ",.")


def plain(number):
    return f"{number:.10g}"


def lines(separator=",", spell=plain, quote="", labels=LABELS):
    rows = [["name", *NAMES]]
    rows += [[label, *map(spell, row)] for label, row in zip(labels, NUMBERS, strict=True)]
    return [separator.join(quote + cell + quote for cell in row) for row in rows]


HEADER, *ROWS = CLEAN = lines()
FORMS = {
    "clean": CLEAN,
    "tabs": lines("\t"),
    "bars": lines("|"),
    "semicolons": lines(";"),
    "decimal commas": lines(";", lambda x: plain(x).replace(".", ",")),
    "decimal commas in tabs": lines("\t", lambda x: plain(x).replace(".", ",")),
    "decimal commas in quotes": lines(",", lambda x: plain(x).replace(".", ","), '"'),
    "thousands": lines(",", "{:,.2f}".format, '"'),
    "thousands points": lines(";", lambda x: f"{x:,.2f}".translate(GERMAN)),
    "thousands blanks": lines(";", lambda x: f"{x:_.2f}".translate(GERMAN).replace("_", "\u202f")),
    "thousands apostrophes": lines(";", lambda x: f"{x:_.2f}".replace("_", "'")),
    "percent": lines(",", lambda x: f"{plain(x)} %"),
    "currency": lines("\t", "${:,.2f}".format),
    "currency after": lines(";", lambda x: f"{x:,.2f} €".translate(GERMAN)),
    "accounting": lines("\t", lambda x: f"₩{x:,.2f}" if x > 0 else f"(₩{-x:,.2f})"),
    "typeset minus": lines(",", lambda x: plain(x).replace("-", "−")),
    "exponents": lines(",", "{:+.8E}".format),
    "padding": lines(" , "),
    "comma and tab": lines(",\t"),
    "padded quotes": lines(", ", quote='"'),
    "quoted blanks": lines(" ", quote='"'),
    "aligned": ["  " + line for line in lines(" \t  ", quote='"')],
    "sep line": ["sep=:", *lines(":")],
    "title": ["Survey of 2020", *CLEAN],
    "padded title": ["Survey,,,", ",,,", *CLEAN],
    "metadata": ["Site,North", "Rows,6", "Made by,a,b,c,d,e", "", *CLEAN],
    "wide metadata": ["Unit:,m,kg,$", "Multiplier:,1,1,1", "Currency:,NA,NA,NA", *CLEAN],
    "comments": ["# version 2", "# a, b, c, d", "", *CLEAN],
    "groups above": [",Body,,Money", *CLEAN],
    "years above": ["name,2020,2020,2021", *CLEAN],
    "units": [HEADER, ",m,kg,USD", *ROWS],
    "units in brackets": [HEADER, "(-),(m),(kg),(1000 won)", *ROWS],
    "rare units": [HEADER, ",cubits,stone,florins", *ROWS],
    "years": [HEADER, ",2019,2020,2020", *ROWS],
    "years under a repeated label": [HEADER, "name,2020,2020,2020", *ROWS],
    "rule": [HEADER, "---,---,---,---", *ROWS],
    "empty rows": ["", HEADER, "", *ROWS[:2], ",,,", " ", *ROWS[2:], "", ",,,"],
    "empty columns": [f",{line.replace(',', ',,', 1)}," for line in CLEAN],
    "separators after data only": [HEADER, *(row + "," for row in ROWS)],
    "separator after header only": [HEADER + ",", *ROWS],
    "footnotes": [*CLEAN, "", "Source: a survey, 2020", "All figures are rounded"],
    "code fence": ["```csv", *CLEAN, "```"],
    "padded footnote": [*CLEAN, ",,,", "All figures are rounded,,,"],
    "last total": [*CLEAN, "Total," + ",".join(map(plain, NUMBERS.sum(axis=0)))],
    "first total": [HEADER, "Everyone," + ",".join(map(plain, NUMBERS.sum(axis=0))), *ROWS],
    "total with an average": [*CLEAN, "합계,1.7,253,4524537"],
}


@pytest.fixture
def saved(tmp_path):
    def save(content, **options):
        path = tmp_path / "t[1].csv"
        text = content if isinstance(content, str | bytes) else "\n".join(content) + "\n"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(path, **options)

    return save


def assert_clean(table, labels=LABELS):
    assert (table.labels, table.columns) == (("name",), NAMES)
    assert whole(table)["name"].to_list() == labels
    np.testing.assert_array_equal(values(table), NUMBERS)
    assert table.n_rows == len(NUMBERS)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("form", FORMS)
def test_form_reads_as_the_clean_table(saved, form, end):
    table = saved(end.join(FORMS[form]))
    assert_clean(table)
    assert all(note.text("en") != note.text("ko") for note in table.notes)


@pytest.mark.parametrize(
    ("encoding", "label"),
    [
        *((name, "김철수") for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp949")),
        *(("cp1252", label) for label in ("Gabès", "20 °C", "Größe €")),
        ("utf-16-be", "Bo"),
        ("utf-8", "Aδ"),
        ("cp949", "똠방각하"),
    ],
)
def test_encodings(saved, encoding, label):
    labels = [label, *LABELS[1:]]
    content = "\r\n".join(lines(labels=labels)).encode(encoding)
    assert_clean(saved(content), labels)
    assert_clean(saved(gzip.compress(content)), labels)


def test_standard_input_can_be_read_twice(monkeypatch):
    piped = io.BytesIO(gzip.compress("\n".join(CLEAN).encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    table = read("-")
    assert_clean(table)
    assert table.locate(1) == "line 3 of standard input"


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize(
    "marker", ["", "NA", "NaN", "nan", "n/a", "NULL", "?", "-", ".", "ND", "#DIV/0!", "#N/A"]
)
def test_missing_cells(saved, separator, marker):
    rows = [["a", "b", "c"], [marker, "2", "3"], ["4", marker, "6"], ["7", "9", marker]]
    table = saved([separator.join(row) for row in [*rows, ["5", "1", "1"]]])
    assert whole(table).rows() == [(None, 2, 3), (4, None, 6), (7, 9, None), (5, 1, 1)]


def test_extra_markers_match_numbers_by_value(saved):
    table = saved("a,b\n-999.0,2\n3,lost\n4,7\n", missing_markers=["-999", "LOST"])
    assert whole(table).rows() == [(None, 2), (3, None), (4, 7)]


def test_labels_stay_as_written(saved):
    table = saved('code,zip,a\nNA,00123,1\n5" disk,10001,2\n"two\nlines, ""quoted""",00501,4\n')
    assert whole(table).rows() == [
        ("NA", "00123", 1),
        ('5" disk', "10001", 2),
        ('two\nlines, "quoted"', "00501", 4),
    ]


@pytest.mark.parametrize(
    ("text", "labels", "columns", "rows"),
    [
        ("1.5,2\n3,4.5\n6,1\n", (), ("x1", "x2"), 3),
        ("1,2,3\n4,5,6\n7,8,9\n10,11,12\n13,14,15\n", (), ("x1", "x2", "x3"), 5),
        ("1,2,3\n4,7,5\n9,1,1\n", (), ("x1", "x2", "x3"), 3),
        ("A,?,?\nB,1,2\nC,4,3\n", ("x1",), ("x2", "x3"), 3),
        ("A,2000,1950\nB,2100,1800\nC,1700,1990\n", ("x1",), ("x2", "x3"), 3),
        ("1,5,2\n2,1,7\n3,8,8\n4,2,6\n5,3,3\n", ("x1",), ("x2", "x3"), 5),
        ('"a" "b"\n"1" 1.5 2\n"2" 3 4\n"4" 1 1\n', ("row",), ("a", "b"), 3),
        ("a\tb\nSample 1\t1.5\t2\nSample 2\t3\t4\n", ("row",), ("a", "b"), 2),
        ("# a b\n1.5 2\n3 4\n", (), ("a", "b"), 2),
        ("a b\n1,5 2,5\n3,5 4,5\n", (), ("a", "b"), 2),
        ("a,a,,a_2\n1,5,3,4\n5,6,7,9\n", (), ("a", "a_3", "x3", "a_2"), 2),
        ("land,2019,2020\nA,1.5,2\nB,3,4\n", ("land",), ("2019", "2020"), 2),
        ("id,400,402,404\n1,.1,.3,.2\n2,.3,.1,.4\n", ("id",), ("400", "402", "404"), 2),
        ("0,1,2\n.5,.1,.3\n.2,.9,.4\n", (), ("0", "1", "2"), 2),
        (",0,1\n0,.5,.1\n1,.2,.9\n2,.1,.1\n", ("row",), ("0", "1"), 3),
        (",a,b\n0,5,1\n1,2,9\n2,4,4\n", ("row",), ("a", "b"), 3),
        ("No,Year,a\n1,2001,5\n2,2002,3\n3,2003,9\n", ("No",), ("Year", "a"), 3),
        ("NO,index,a\n12,101,5\n7,104,3\n30,109,9\n", (), ("NO", "index", "a"), 3),
        ("PassengerId,acid,a\n1,1,5\n2,2,3\n3,3,9\n", ("PassengerId",), ("acid", "a"), 3),
        (
            "date,when,a\n20240131,31.01.2024,5\n20240201,01.02.2024,3\n",
            ("date", "when"),
            ("a",),
            2,
        ),
        ("a\n1.5\n2\n", (), ("a",), 2),
        ("a\n1,5\n2,5\n", (), ("a",), 2),
        ("X,# of rooms\n1,1\n2,4\n3,9\n", (), ("X", "# of rooms"), 3),
        ("Date,updated\n45322,45322\n45323,31000\n", ("Date",), ("updated",), 2),
        ("n,r,s,a\nA,u,v,\nB,,,4\nC,,,6\nD,,,1\n", ("n", "r", "s"), ("a",), 4),
        ("1990,1991\n2001,2004\n2002,2010\n", (), ("x1", "x2"), 3),
        ("n,a\nx^2,1\nx^3,2\n", ("n",), ("a",), 2),
        ("a,b\n1,2\n2,3\n3,5\n", (), ("a", "b"), 3),
        ("n,a,b\nA,1,2\nB,2,3\nZimbabwe,,\n", ("n",), ("a", "b"), 3),
        ("n,a,b\nA,1,2\nB,2,3\nTotal,9,9\n", ("n",), ("a", "b"), 3),
        ("Year,a,b\n2001,1,2\n2002,2,7\nTotal,3,9\n", (), ("Year", "a", "b"), 2),
    ],
)
def test_headers_and_kinds_of_column(saved, text, labels, columns, rows):
    table = saved(text)
    assert (table.labels, table.columns, whole(table).height) == (labels, columns, rows)


def test_timestamps_stay_exact(saved):
    for other in ("2.5", "2.5%"):
        table = saved(f"t,a\n1700000000000000001,{other}\n,{other}\n1700000000000000003,{other}\n")
        assert whole(table)["t"].to_list() == [1700000000000000001, None, 1700000000000000003]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b\n1,2\n3,oops\n5,6\n", r"'b' has 'oops' in line 3 of .*not a number"),
        ("n,a\nA,oops\nB,2\nC,3\n", "'a' has 'oops' in line 2"),
        ("1.5,oops\n1,2\n3,4\n", "'x2' has 'oops' in line 1"),
        ("a,b\n<0.1,<0.1\n1,2\n3,4\n", "'a' has '<0.1' in line 2"),
        ("a,b\n1,2\na,b\n3,4\n5,6\n", "'a' has 'a' in line 3"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "2 fields in line 3"),
        ("a,b,c\n4,5\n1,2,3\n6,7,8\n", "2 fields in line 2"),
        ("a,b,c\n1,2,3\n6,7,8\n4,5", "2 fields in line 4"),
        ("a,b\n1,2\n3,4,5\n6\n7,8\n9,1\n", "3 fields in line 3"),
        ("a,b\n1.5,2,3\n4.5,5,6\n", "2 fields in line 1"),
        ("a b c d\n1 2 3\n4 5 7\n", "4 fields in line 1"),
        ('n,a\nA,1\n"B,2\n"C",3\nD,4\n', "quotation mark.*line 3"),
        ('n,a\nA,1\nB,2\n"C,3\nD,4\n', "quotation mark.*line 4"),
        ("a;b\n1.234;5\n2.345;6\n", "1.234 or 1234.*`decimal"),
        ("a\tb\n1,234\t5\n2,345\t6\n", "1.234 or 1234.*`decimal"),
        ("a;b\n1,5;2,5\n3,5;4.5\n", "'4.5' in line 3.*`decimal"),
        ("a,b\n5%,1\n0.07,2\n6%,3\n", "'0.07' in line 3.*% sign"),
        ("a,b\n1,2\n3,\x1b[2J\n4,5\n", r"'\\x1b\[2J'"),
        (b"\x00\x01\x02\xff" * 50 + b"\0\0\0", "not text"),
        ("name,a\nAnn,1\nBo\0,2\n", "NUL byte in line 3"),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 999, mtime=0)[:-12], "damaged or cut short"),
    ],
)
def test_faults_are_named(saved, text, message):
    with pytest.raises(EigenaxisError, match=message):
        values(saved(text))


def test_only_the_asked_columns_are_parsed(saved):
    table = saved("a,b\n1,2.0\n3,oops\n5,6\n")
    frame = whole(table, columns=[" A "], labels=["b", "a"])
    assert frame.columns == ["b", "a_2", "a"]
    assert frame.rows() == [("2.0", "1", 1), ("oops", "3", 3), ("6", "5", 5)]
    with pytest.raises(EigenaxisError, match="Did you mean 'b'"):
        table.batches(["bb"])


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("a;b\n1.234;5\n", {"decimal": ","}, [(1234, 5)]),
        ("a;b\n1.234;5\n", {"decimal": "."}, [(1.234, 5)]),
        ("a\tb\n1,234\t5\n", {"thousands": ","}, [(1234, 5)]),
        ("a:b\n1:5\n", {"separator": ":"}, [(1, 5)]),
        ("5,1\n3,4\n", {"header": True}, [(3, 4)]),
        ("2019,2020\n3,4\n", {"header": False}, [(2019, 2020), (3, 4)]),
        ("7,7\n8,8\na,b\n3,4\n", {"skip_rows": 2}, [(3, 4)]),
        ("a,b\n7,7\n3,4\n", {"units_rows": 1}, [(3, 4)]),
        ("n,a,b\n,2001,2002\nB,3,4\n", {"units_rows": 0}, [(None, 2001, 2002), ("B", 3, 4)]),
        ("a,b\n3,4\n7,7\nend\n", {"skip_footer": 2}, [(3, 4)]),
        ("a,b\n3,4\n", {"labels": "B"}, [("4", 3)]),
        ("zip,b\n007,4\n", {"numeric": ["zip"]}, [(7, 4)]),
        ("a,b\n5%,1\n7,2\n", {"numeric": ["a"]}, [(5, 1), (7, 2)]),
        ("n,a\nA,1\nB,2\nTotal,3\n", {"keep_totals": True}, [("A", 1), ("B", 2), ("Total", 3)]),
        ("n,a\nЖ,1\n".encode("cp1251"), {"encoding": "cp1251"}, [("Ж", 1)]),
    ],
)
def test_an_option_settles_each_assumption(saved, text, options, rows):
    assert whole(saved(text, **options)).rows() == rows


@pytest.mark.parametrize(
    "options",
    [{"separator": "::"}, {"decimal": ";"}, {"skip_rows": -1}, {"encoding": "hex"}, {"header": 0}],
)
def test_bad_options_are_refused(saved, options):
    with pytest.raises(EigenaxisError, match=next(iter(options))):
        saved(CLEAN, **options)


def test_each_assumption_has_a_note(saved):
    text = "Größe\nid;a;a;\n;m;m;\n"
    text += "1;1.000,5 €;NA;\n2;2,5 €;3;\n3;1 €;4;\nSumme;1.004 €;7;\nQuelle: x\n"
    assert codes(saved(text.encode("cp1252"))) == {
        *("encoding", "titles", "units", "renamed", "separator", "decimal_comma", "thousands"),
        *("signs", "markers", "counter_columns", "last_total", "footnotes"),
    }
    assert not saved("a,b\n1,2\n3,5\n").notes


def test_transpose(saved):
    table = saved("gene,s1,s2,s3\ng1,1,2,3\ng1,4,,6\n", transpose=True)
    assert (table.labels, table.columns, table.named) == (("sample",), ("g1", "g1_2"), True)
    assert whole(table).rows() == [("s1", 1, 4), ("s2", 2, None), ("s3", 3, 6)]
    np.testing.assert_array_equal(table.array, [[1, 4], [2, np.nan], [3, 6]])
    assert table.locate(1).startswith("column 's2' of")


def test_a_missing_file_gets_a_suggestion(tmp_path):
    (tmp_path / "scores.csv").touch()
    with pytest.raises(EigenaxisError, match=r"Did you mean 'scores\.csv'"):
        read(tmp_path / "score.csv")
