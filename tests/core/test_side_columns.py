"""Every kind of data reads and aligns weights, labels and colours in the same way."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from row_kinds import as_tensor, planted

import eigenaxis as ea
from eigenaxis.sources import dataset as datasets
from eigenaxis.sources.opening import open_dataset

IDS = [f"r{at}" for at in range(600)]
FRAME = pd.DataFrame(planted(600, 4, 2), columns=list("abcd")).assign(kind=["p", "q"] * 300, id=IDS)
WEIGHTS = pd.Series(np.arange(600) % 7 + 1.0, pd.Index(IDS, name="id"))


@pytest.fixture(params=["pandas", "polars", "arrow", "batches", "dask", "csv"])
def data(request, tmp_path):
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    return {
        "pandas": FRAME,
        "polars": pl.from_pandas(FRAME),
        "arrow": pl.from_pandas(FRAME).to_arrow(),
        "batches": [FRAME[:0], FRAME[:250], FRAME[250:]],
        "dask": dd.from_pandas(FRAME, 3),
        "csv": tmp_path / "rows.csv",
    }[request.param]


def test_weights_are_matched_by_name(data):
    shuffled = WEIGHTS.sample(frac=1, random_state=0)
    expected = ea.fit(FRAME, weights=WEIGHTS.to_numpy())
    assert_allclose(ea.fit(data, weights=shuffled).variances, expected.variances)
    assert open_dataset(data).column(shuffled, "weights").cells().tolist() == WEIGHTS.tolist()


def test_columns_and_row_names(data):
    dataset = open_dataset(data)
    assert dataset.row_names() == IDS
    assert dataset.column("Kind", "color").texts() == FRAME.kind.tolist()
    assert dataset.labels_at(np.array([599, 3]), ["kind", "id"]) == ("id", ["r599", "r3"])


def test_batches_keep_rows_and_side_columns_together(data, monkeypatch):
    monkeypatch.setattr(datasets, "_BATCH_CELLS", 1)
    dataset = open_dataset(data, ["b", "a"])
    batches = list(dataset.batches(["id", "d", dataset.column(range(600), "color")]))
    assert len(batches) > 2
    for block, (names, numbers, given), _ in batches:
        own = FRAME.iloc[block.rows]
        assert_allclose(block.values.to_floats(), own[["b", "a"]])
        assert_allclose(numbers.cells(), own.d)
        assert (names.texts(), given.cells().tolist()) == (own.id.tolist(), list(block.rows))


def test_a_bad_weight_is_placed_among_all_the_rows():
    weights = WEIGHTS.to_numpy() * np.where(np.arange(600) == 400, -1, 1)
    with pytest.raises(ea.EigenaxisError, match="weight at row 400"):
        ea.plot.scores(ea.fit(FRAME), iter([FRAME[:250], FRAME[250:]]), weights=weights)


def drawn_rows(chart):
    spec = chart.to_dict(validate=False)
    return spec["datasets"][spec["data"]["name"]]


def test_columns_picked_in_another_order_are_picked_once():
    rows = planted(200, 3, 1)
    model = ea.fit(rows, 1, columns=[2, 0, 1])
    drawn = drawn_rows(ea.plot.outliers(model, rows))
    assert_allclose([row["spe"] for row in drawn], ea.outliers(model, rows).spe, 1e-4)


def test_weights_and_other_values_may_be_bfloat16_tensors():
    rows, weights = FRAME[list("abcd")].to_numpy(), WEIGHTS.to_numpy()
    tensor, model = as_tensor(weights).bfloat16(), ea.fit(rows, 2, weights=weights)
    assert_allclose(ea.fit(rows, 2, weights=tensor).variances, model.variances)
    got, expected = (ea.interpret(model, rows, given, given) for given in (tensor, weights))
    assert_allclose(got.row_contributions, expected.row_contributions)
    assert_allclose(got.supplementary_numbers.cos2, expected.supplementary_numbers.cos2)
    got, expected = (ea.plot.scores(model, rows, color=w, weights=w) for w in (tensor, weights))
    assert got.to_dict(validate=False)["datasets"] == expected.to_dict(validate=False)["datasets"]
    spread = ea.moments(rows)
    assert spread.variance_along(tensor[:4]) == pytest.approx(spread.variance_along(weights[:4]))


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(pd.to_timedelta(np.arange(600) % 2, "D")),
        pd.cut(FRAME.a, 2),
        pd.Series(pd.PeriodIndex(["2020-01", "2020-02"] * 300, freq="M")),
        pl.Series([b"\xff", b"a"] * 300),
        pl.Series([object(), object()] * 300),
    ],
)
def test_labels_of_any_type_can_colour(labels):
    frame = FRAME[list("abcd")]
    if isinstance(labels, pl.Series):
        frame = pl.from_pandas(frame).with_columns(extra=labels)
    else:
        frame = frame.assign(extra=labels)
    chart = ea.plot.scores(ea.fit(frame), frame, color="extra")
    assert len({row["c0"] for row in drawn_rows(chart)}) == 2


@pytest.mark.parametrize(("cells", "words"), [([None], "no values"), ([[1], [2, 3]], "lists")])
def test_a_supplementary_column_must_hold_numbers_or_labels(cells, words):
    frame = FRAME.assign(extra=cells * (600 // len(cells)))
    with pytest.raises(ea.EigenaxisError, match=words):
        ea.interpret(ea.fit(FRAME), frame, "extra")
