import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import eigenaxis as ea
from eigenaxis.sources.dates import as_times

COLUMNS = list("abcd")


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    values, batch = rng.normal(size=(60, 4)), np.arange(60) % 3
    values[:, :2] += 4 * batch[:, None]
    values[:, 2:] += np.linspace(0, 5, 60)[:, None]
    return pd.DataFrame(values, columns=COLUMNS).assign(
        batch=np.array(["x", "y", "z"])[batch],
        age=rng.normal(40, 9, 60),
        day=pd.date_range("2021-01-01", periods=60, freq="5D"),
        name=[f"S{number}" for number in range(60)],
        sample_id=rng.permutation(60),
        site="one",
    )


@pytest.fixture
def model(frame):
    return ea.fit(frame, 3, columns=COLUMNS)


@pytest.mark.parametrize("rotate", [lambda model: model, ea.promax])
def test_it_matches_scipy_with_missing_labels_and_cells(frame, rotate):
    frame.loc[:6, "batch"], frame.loc[7, "batch"], frame.loc[50:, "age"] = None, " ", np.nan
    frame.loc[20, "a"] = np.nan
    result = rotate(ea.fit(frame, 3, columns=COLUMNS, missing="drop"))
    found = ea.associations(result, frame)
    assert found.counts[["batch", "age"]].tolist() == [51, 49]
    for at, (_, scores) in enumerate(result.transform(frame[COLUMNS]).dropna().items()):
        test = stats.f_oneway(*(scores[frame.batch == name] for name in "xyz"))
        assert_allclose(found.strengths["batch", at], test.statistic / (test.statistic + 48 / 2))
        assert_allclose(found.p_values["batch", at], test.pvalue)
        test = stats.pearsonr(scores[:49], frame.age.drop(20)[:49])
        assert_allclose([found.strengths["age", at], found.p_values["age", at]], test)


@pytest.mark.parametrize("kind", ["pandas", "polars", "csv", "parquet"])
def test_every_label_is_tested_or_named_without_being_asked_for(frame, model, kind, tmp_path):
    data = {"pandas": frame, "polars": pl.from_pandas(frame)}.get(kind, tmp_path / f"x.{kind}")
    if kind in ("csv", "parquet"):
        getattr(frame, f"to_{kind}")(data, index=False)
    found = ea.interpret(model, data).associations
    measures = dict(zip(found.strengths.row_names, found.measures, strict=True))
    assert measures == {"batch": "eta2", "age": "r", "day": "r"}
    assert found.strongest == {"batch": "PC1", "day": "PC2"}
    trend = np.corrcoef(np.arange(60), model.transform(frame).PC2)[0, 1]
    assert_allclose(found.strengths["day", "PC2"], trend)
    assert {note.code: set(note.parameters["columns"]) for note in found.notes} == {
        "labels.dates": {"day"},
        "labels.identifiers": {"name", "sample_id"},
        "labels.constant": {"site"},
    }


def test_a_few_repeated_dates_are_batches(frame, model):
    dates = frame.batch.map({"x": "2021-05-01", "y": "2021-01-01", "z": "2021-03-01"})
    found = ea.associations(model, frame, {"run": dates, "batch": frame.batch})
    assert_allclose(found.strengths["run"], found.strengths["batch"])


def test_whole_weights_are_repeats_and_others_have_an_effective_size(frame):
    counts, wanted = np.arange(60) % 4, ["batch", "age"]
    model = ea.fit(frame, 3, columns=COLUMNS, weights=counts)
    repeated = ea.associations(model, frame.loc[frame.index.repeat(counts)], wanted)
    weighted = ea.interpret(model, frame, wanted, counts).associations
    assert_allclose(weighted.p_values, repeated.p_values)
    shares = ea.associations(model, frame, wanted, counts / counts.sum())
    assert_allclose(shares.strengths, repeated.strengths)
    assert_allclose(shares.counts, counts.sum() ** 2 / (counts**2).sum())
    assert "w" not in ea.associations(model, frame.assign(w=counts), weights="w").counts.row_names


def test_one_useless_column_does_not_cost_the_others():
    rows = np.random.default_rng(0).normal(size=(1200, 2))
    model = ea.fit(rows)
    useless = {"id": [f"S{at}" for at in range(1200)], "empty": [None] * 1200}
    result = ea.interpret(model, rows, useless | {"sign": rows[:, 0] > 0})
    assert result.associations.strengths.row_names == ["sign"]
    assert result.supplementary_categories.counts.row_names == ["sign=False", "sign=True"]
    assert len(ea.associations(model, rows, useless | {"far": np.full(1200, np.inf)}).notes) == 3
    with pytest.raises(ea.EigenaxisError, match="1,200 categories"):
        ea.interpret(model, rows, useless)


def test_rows_without_labels_give_an_empty_result(frame, model):
    found = ea.interpret(model, frame[COLUMNS].to_numpy()).associations
    assert (len(found), found.strongest) == (0, {})
    assert "no label" in str(found)
    assert ea.interpret(model).associations is None


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y %H:%M", "%d.%m.%Y", "%Y년 %m월 %d일", "%Y%m%d", "%Y-%m"],
)
def test_dates_as_people_write_them(form):
    months = list(pd.date_range("2019-06-01", periods=20, freq="MS"))
    assert as_times(pl.Series([month.strftime(form) for month in months])).to_list() == months


def test_codes_are_not_dates():
    for cells in (["S-1001", "S-1002"], ["12345678"], ["1234-5"], ["1.2.3", "10.1.2"]):
        assert as_times(pl.Series(cells)) is None


def test_numbered_pairs_are_groups_with_a_caution(frame, model):
    found = ea.associations(model, frame, {"subject_id": np.arange(60) // 2 + 1001})
    assert found.measures == ("eta2",)
    assert "go by p: subject_id" in str(found)
