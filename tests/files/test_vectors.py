"""Columns of vectors, and Boolean masks of columns."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import eigenaxis as ea
from eigenaxis.files.formats import columnar

RANDOM = np.random.default_rng(0)
VECTORS = RANDOM.normal(size=(150, 64)).astype(np.float32)
BOXES, TOKENS = RANDOM.normal(size=(150, 4)), RANDOM.integers(1, 500, 150)
LISTS = {
    "list": pa.array(list(VECTORS)),
    "fixed": pa.array(list(VECTORS), pa.list_(pa.float32(), 64)),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS.reshape(-1, 8, 8)),
}


def as_parquet(table, folder):
    pq.write_table(table, folder / "a.parquet", row_group_size=70)
    return folder / "a.parquet"


def as_json_lines(table, folder):
    table.to_pandas().to_json(folder / "a.jsonl", orient="records", lines=True)
    return folder / "a.jsonl"


CONTAINERS = {
    "parquet": as_parquet,
    "json lines": as_json_lines,
    "arrow": lambda table, _: table,
    "polars": lambda table, _: pl.DataFrame(table),
    "pandas": lambda table, _: table.to_pandas(),
    "pandas lists": lambda table, _: pd.DataFrame(table.to_pydict()),
}


@pytest.fixture(params=CONTAINERS)
def contain(request, tmp_path, monkeypatch):
    monkeypatch.setattr(columnar, "BATCH_BYTES", 40_000)

    def make(vectors=LISTS["list"]):
        names = [f"d{at}" for at in range(150)]
        columns = {"doc": names, "box": list(BOXES), "n_tokens": TOKENS, "emb": vectors}
        return CONTAINERS[request.param](pa.table(columns), tmp_path)

    return make


@pytest.mark.parametrize("kind", LISTS)
def test_vectors_are_analysed_alone_and_scored(contain, kind):
    data, expected = contain(LISTS[kind]), ea.fit(VECTORS.astype(float), 2)
    model = ea.fit(data, 2)
    assert model.columns == tuple(f"emb_{at}" for at in range(64))
    assert "n_tokens" in str(model.notes)
    assert "box" in str(model.notes)
    scores = model.transform(data)
    assert_allclose(np.asarray(scores["PC2"]), expected.transform(VECTORS)[:, 1], atol=1e-3)
    assert np.asarray(scores["doc"])[-1] == "d149"


def test_vectors_are_chosen_by_name_or_mask(contain):
    data = contain()
    model = ea.fit(data, columns=["n_tokens", "box"])
    assert model.columns == ("n_tokens", "box_0", "box_1", "box_2", "box_3")
    assert_allclose(model.mean, [TOKENS.mean(), *BOXES.mean(axis=0)])
    assert "box" not in str([note for note in model.notes if note.code.startswith("formats")])
    model = ea.fit(data, columns=np.isin(np.arange(64), [3, 9]))
    assert model.columns == ("emb_3", "emb_9")
    assert_allclose(np.asarray(model.reconstruct(data)["emb_9"]), VECTORS[:, 9], atol=1e-5)


def test_absent_and_short_vectors(contain):
    data = contain(pa.array([None, *VECTORS[1:]]))
    assert ea.fit(data, 1, missing="drop").n_rows == 149
    with pytest.raises(ea.EigenaxisError, match=r"'emb' has a list of 3 numbers in row 1(49|50)"):
        ea.fit(contain(pa.array([*VECTORS[1:], VECTORS[0, :3]])))


def test_a_short_list_is_only_more_variables(tmp_path):
    table = pa.table({"a": BOXES[:, 0], "b": BOXES[:, 1], "c": TOKENS, "at": list(BOXES[:, 2:])})
    for data in (table, as_parquet(table, tmp_path)):
        assert ea.fit(data).columns == ("a", "b", "c", "at_0", "at_1")


def test_a_mask_keeps_the_names(tmp_path):
    frame = pd.DataFrame(BOXES, columns=list("abcd")).assign(kind="x")
    frame.to_csv(tmp_path / "a.csv", index=False)
    for data in (frame, tmp_path / "a.csv"):
        for mask in ([False, True, False, True], frame.columns.isin(["b", "d"])):
            assert ea.fit(data, columns=mask).columns == ("b", "d")
        with pytest.raises(ea.EigenaxisError, match="mask of 2 Booleans"):
            ea.fit(data, columns=[True, False])
    assert ea.fit(pd.DataFrame(BOXES), columns=[True, False, True, False]).columns == ("0", "2")
