"""What the user leaves out stays out of a page, and each side is told of its own options."""

from pathlib import Path

import numpy as np
import pytest

import eigenaxis as ea

PRIVATE = ("patient", "Person", "diagnosis", "Ailment", "salary", "7654321")


@pytest.fixture(autouse=True)
def clinic(scratch_folder, data):
    data[3, 0] += 9
    rows = [
        f"Person{at},Ailment{at % 3},7654321,{a},{b},{c}"
        for at, (a, b, c) in enumerate(data[:, :3].tolist())
    ]
    Path("bare.csv").write_text("\n".join(rows))
    header = ["patient,diagnosis,salary,a,b,c", "PersonName,AilmentCode,won,m,m,m"]
    Path("clinic.csv").write_text("\n".join([*header, *rows]))


def shown(command, line):
    command(f"{line} -o page.html")
    page = Path("page.html").read_text("utf-8")
    return {word for word in PRIVATE if word in page}


@pytest.mark.parametrize(
    "line",
    [
        "report clinic.csv --exclude patient,diagnosis,salary",
        "report clinic.csv --columns c,a,b",
        "report clinic.csv --columns c,a,b --missing-markers salary=99",
        "report bare.csv --exclude x1,x2,x3",
        "report bare.csv --columns x6,x4",
        "explore clinic.csv --columns a,b",
    ],
)
def test_a_page_has_nothing_of_the_columns_left_out(command, line):
    assert shown(command, line) == set()


def test_a_page_has_the_columns_that_are_asked_for(command):
    assert shown(command, "report clinic.csv").isdisjoint({"Person", "Ailment"})
    assert shown(command, "report bare.csv") >= {"Person", "Ailment"}
    coloured = shown(command, "report clinic.csv --columns a,b,c --color diagnosis")
    assert coloured == {"diagnosis", "Ailment"}
    assert "2 other columns were left out" in Path("page.html").read_text("utf-8")
    named = shown(command, "report clinic.csv --exclude patient,diagnosis,salary --label patient")
    assert named == {"patient", "Person"}


def test_the_command_says_what_the_page_holds(command):
    said = " ".join(command("report clinic.csv --color diagnosis -o page.html").err.split())
    assert "The rows seem to be people" in said
    assert "200 rows, the page holds only: row number, scores, T², SPE, diagnosis." in said


def test_a_table_is_about_people_though_their_column_is_left_out(command):
    assert shown(command, "report clinic.csv --exclude patient,salary") == {"diagnosis"}


@pytest.mark.parametrize("columns", ["x3,x1", "x3,x1,x2,x5,x4"])
def test_a_report_takes_the_chosen_columns_of_an_array(command, data, columns):
    np.save("rows.npy", data)
    command(f"report rows.npy --columns {columns} -k 1 -o page.html")
    count = command(f"outliers rows.npy --columns {columns} -k 1 --json").json["n_flagged"]
    assert f"{count} of 200 rows" in Path("page.html").read_text("utf-8")


def test_tables_carry_excluded_columns_but_the_summary_does_not(command):
    result = command("outliers clinic.csv --exclude patient,salary -k 2 -o - --save m.eax")
    assert result.rows[3]["patient"] == "Person3"
    assert "Ailment0" in result.err
    assert "Person3" not in result.err
    assert "Person3" not in repr(ea.load("m.eax"))


def test_only_the_command_speaks_of_flags(command, refused):
    for note in ea.fit("penguins.csv", missing="drop").notes:
        assert "--" not in note.text() + note.text("ko")
    assert "(--missing-markers)" in command("inspect penguins.csv").words
    Path("doubt.csv").write_text("a;b\n1.234;5\n2.345;6\n")
    with pytest.raises(ea.EigenaxisError, match=r"Use `decimal='\.'` for"):
        ea.read("doubt.csv")
    assert "Use --decimal '.' for" in refused("fit doubt.csv")
    assert "both --labels and --numeric." in refused("fit four.csv --labels a --numeric a")
