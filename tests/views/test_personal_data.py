"""What a page or a chart, which is made to be passed on, holds of each row by default."""

import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
from test_report_content import column, embedded, findings, planted

import eigenaxis as ea

ROWS = range(10, 50)
NAMES = [f"Secret{at}" for at in ROWS]


def survey(**labels):
    return pd.DataFrame(planted(40, 6)).add_prefix("q").assign(**labels)


def chart(data, **options):
    return ea.plot.scores(ea.fit(data, 2), data, lang="en", **options).to_json(ensure_ascii=False)


def is_named(data):
    return "Row 39" not in chart(data)


@pytest.mark.parametrize("kind", ["pandas", "polars", "batches", "csv", "parquet"])
def test_a_surveys_report_holds_no_address_label_or_answer(tmp_path, kind):
    data = frame = survey(
        q9=[f"{name}@example.org" for name in NAMES], illness=["Gout", "Flu"] * 20
    )
    if kind in ("csv", "parquet"):
        getattr(frame, f"to_{kind}")(data := tmp_path / f"survey.{kind}", index=False)
    elif kind != "pandas":
        data = pl.from_pandas(frame) if kind == "polars" else [frame[:25], frame[25:]]
    model = ea.fit(data, 2)
    page = ea.report(model, data, lang="en")
    assert not any(text in page.html for text in ("example.org", "Secret", "Gout"))
    assert set(embedded(page)["rows"][0]) == {"i", "n", "name", "t2", "spe"} | {
        f"z{at}" for at in range(6)
    }
    asked = ea.report(model, data, color="illness", label="q9", lang="en")
    assert column(asked, "name") == frame.q9.tolist()
    assert column(asked, "c0") == frame.illness.tolist()
    assert asked.contents.endswith("SPE, q9, illness.")
    assert asked.contents in asked.html


def test_an_analysed_column_goes_in_only_when_named():
    frame = survey(country=NAMES, coast=["east", "west"] * 20, member_state=[True, False] * 20)
    model = ea.fit(frame, 2, columns=[*frame.columns[:6], "member_state"])
    page = ea.report(model, frame, lang="en")
    assert page.contents.endswith("SPE, country, coast.")
    assert "c1" not in embedded(page)["rows"][0]
    assert column(ea.report(model, frame, color="q3"), "c0") == frame.q3.tolist()


@pytest.mark.parametrize(
    "heading",
    [
        *(
            "성명",
            "환자 번호",
            "학번",
            "연락처",
            "이름(한글)",
            unicodedata.normalize("NFD", "성명"),
        ),
        *("Surname", "patient", "PatientID", "first_name", "E-mail", "Customer No."),
    ],
)
def test_headings_that_mean_people(heading):
    assert not is_named(survey(**{heading: NAMES}))
    assert not is_named(survey().set_axis(pd.Index(NAMES, name=heading)))


@pytest.mark.parametrize(
    "form",
    [
        *("kim{}@example.co.kr", "Kim <k{}@example.org>", "010-1234-56{}", "010123456{}"),
        *("02)123-45{}", "+82 10 1234 56{}", "(202) 555-01{}", "192.0.2.{}", "2001:db8::{}"),
        *("900101-12345{}", "{}0101-2******", "123-45-67{}"),
    ],
)
def test_cells_that_mean_people(form):
    cells = [form.format(at) for at in ROWS]
    labels = dict.fromkeys("abcdefg", "x") | {"last": [None] * 30 + cells[:10]}
    assert not is_named(survey(who=NAMES, **labels))
    assert not is_named(survey().set_axis(pd.MultiIndex.from_arrays([NAMES, cells])))


@pytest.mark.parametrize(
    "form",
    ["Chile {}", "20{}-01-15", "15.01.20{}", "12:30:{}", "88010430148{}", "A-100-{}", "1.2.{}"],
)
def test_other_things_keep_their_names(form):
    amounts = dict.fromkeys(["patients", "환자수", "email", "customer_rating"], np.arange(40.0) % 7)
    assert is_named(survey(name=[form.format(at) for at in ROWS], **amounts))


def test_a_name_beside_an_age_is_a_persons():
    assert not is_named(survey(Name=NAMES, Age=np.arange(40)))


def test_unusual_labels_do_not_stop_the_search():
    frame = survey(**dict.fromkeys("abcdefg", "x"))
    frame = frame.assign(band=pd.cut(frame.q0, 3), month=pd.Period("2020-01"), mix=[b"b", "a"] * 20)
    addresses = pd.Index([None, *(f"{name}@example.org" for name in NAMES[1:])], dtype="string")
    assert not is_named(frame.set_axis(addresses))


def test_a_person_can_be_asked_for():
    frame = survey().set_axis(pd.Index(NAMES, name="patient"))
    assert "Secret49" in chart(frame, label=frame.index)
    blame = ea.plot.contributions(ea.fit(frame, 2), frame, "Secret12").to_json()
    assert [name for name in NAMES if name in blame] == ["Secret12"]


@pytest.mark.parametrize(("heading", "quote"), [("성명", "“…”"), ("country", "“Total")])
def test_a_skipped_row_is_not_quoted_with_its_cells(tmp_path, heading, quote):
    frame = survey(**{heading: [*NAMES[:-1], "Total"]}).iloc[:, ::-1].round(3)
    frame.iloc[-1, 1] = 7654.321
    frame.to_csv(tmp_path / "rows.csv", index=False)
    table = ea.read(tmp_path / "rows.csv")
    model = ea.fit(table, 2)
    assert "“Total”" in repr(model.notes)
    assert "7654" not in repr(model.notes)
    page = ea.report(model, table, lang="en")
    assert quote in findings(page)
    assert "7654.321" not in page.html
