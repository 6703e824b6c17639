"""What lies beyond the head of a file is never silently misread."""

import numpy as np
import pytest
from reading import codes, values, whole

from eigenaxis import EigenaxisError
from eigenaxis.files import read

pytestmark = pytest.mark.usefixtures("small_blocks")
NUMBERS = np.random.default_rng(0).normal(3, 10, (900, 3)).round(2)
ROWS = [f"r{at},{a},{b},{c}" for at, (a, b, c) in enumerate(NUMBERS)]


def save(path, rows, header="n,a,b,c"):
    path.write_bytes("\n".join([header, *rows, ""]).encode(errors="surrogateescape"))
    return path


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,1,oops,3", "'b' has 'oops' in line 702"),
        ('x,1,"2,5",3', "'b' has '2,5' in line 702"),
        ("x,1,2%,3", "'b' has '2%' in line 702"),
        ("x,1,2", "3 fields in line 702"),
        ("x,1,2,3,4", "5 fields in line 702"),
        ("x,1,2,3,4\ny,1,2", "5 fields in line 702"),
        ('"x,1,2,3', "quotation mark.* line 702"),
        ("\udcff,1,2,3", "line 702 .* is not utf-8"),
    ],
)
def test_a_late_fault_is_placed(tmp_path, row, message):
    path = save(tmp_path / "a.csv", [*ROWS[:700], row, *ROWS[700:]])
    with pytest.raises(EigenaxisError, match=message):
        values(read(path, encoding="utf-8"))


@pytest.mark.parametrize(
    ("row", "read_as"),
    [
        ("x,NA,nan,", ("x", None, None, None)),
        ("x,NaN,1,2", ("x", None, 1, 2)),
        ('x, 1 ,"1,234.5",$3', ("x", 1, 1234.5, 3)),
        ('\n,,,\n5" x,1,2,3,', ('5" x', 1, 2, 3)),
        ('"' + "long\n" * 900 + 'x",1,2,3', ("long\n" * 900 + "x", 1, 2, 3)),
    ],
    ids=range(5),
)
def test_a_late_oddity_is_read(tmp_path, row, read_as):
    table = read(save(tmp_path / "a.csv", [*ROWS[:700], row, *ROWS[700:]]))
    assert table.n_rows is None
    assert 700 < table.estimated_rows < 1300
    frame = whole(table)
    assert frame.row(700) == read_as
    np.testing.assert_array_equal(np.delete(values(table), 700, axis=0), NUMBERS)
    assert table.n_rows == 901
    assert table.locate(800).startswith(f"line {802 + row.count(chr(10)):,} of")


def test_a_late_point_among_decimal_commas_groups_thousands(tmp_path):
    rows = [row.replace(",", ";").replace(".", ",") for row in ROWS]
    table = read(save(tmp_path / "a.csv", [*rows, "x;1.234;2;3"], "n;a;b;c"))
    np.testing.assert_array_equal(values(table), [*NUMBERS, [1234, 2, 3]])


def test_a_column_that_starts_late_is_kept(tmp_path):
    rows = [f"{row},,," for row in ROWS] + ["x,1,2,3,4.5,,word"]
    table = read(save(tmp_path / "a.csv", rows, "n,a,b,c,late,never,remark"))
    assert (table.labels, table.columns) == (("n", "remark"), ("a", "b", "c", "late"))
    assert whole(table).row(-1) == ("x", "word", 1, 2, 3, 4.5)


@pytest.mark.parametrize("label", ["Total", "World"])
@pytest.mark.parametrize("end", ["first", "last"])
def test_totals_are_set_aside_whichever_columns_are_asked(tmp_path, label, end):
    total = ",".join([label, *map(str, NUMBERS.sum(axis=0))])
    rows = [total, *ROWS] if end == "first" else [*ROWS, total]
    table = read(save(tmp_path / "a.csv", [*rows, "", "Source: a survey"]))
    assert whole(table, columns=[]).height == len(NUMBERS)
    np.testing.assert_array_equal(values(table), NUMBERS)
    assert codes(table) >= {f"{end}_total", "footnotes"}


def test_several_files_match_by_name_each_in_its_own_layout(tmp_path):
    first = save(tmp_path / "a.csv", ROWS)
    second = save(tmp_path / "b.csv", ["3,5;2;1;7", "6;5;4;8"], "Title\n C ;b;A;extra")
    table = read([first, second])
    assert table.locate(901) == f"line 4 of {second}"
    assert whole(table).rows()[-2:] == [(None, 1, 2, 3.5), (None, 4, 5, 6)]
    assert "extra_columns" in codes(table)
    with pytest.raises(EigenaxisError, match=r"c\.csv has no column 'b'"):
        read([first, save(tmp_path / "c.csv", ["1,2"], "a,c")]).batches()


def test_a_very_wide_table(tmp_path):
    wide = np.random.default_rng(1).integers(0, 99, (25, 3000))
    names = ",".join(f"g{at}" for at in range(3000))
    table = read(save(tmp_path / "a.csv", [",".join(map(str, row)) for row in wide], names))
    np.testing.assert_array_equal(values(table), wide)
    np.testing.assert_array_equal(np.vstack(list(table.numbers(["g7", "g2"]))), wide[:, [7, 2]])
    labelled = whole(table, labels=["g7"])
    assert labelled["g7_2"].to_list() == [str(number) for number in wide[:, 7]]
    np.testing.assert_array_equal(labelled.drop("g7_2"), wide)
