import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from row_kinds import planted, with_holes

import eigenaxis as ea

onnxruntime = pytest.importorskip("onnxruntime")

AFFINE_OPTIONS = [
    {},
    {"standardize": True, "ddof": 1},
    {"center": False, "scale": "pareto"},
    {"top_columns": 5, "column_weights": np.arange(8)},
]
OTHER_OPTIONS = [
    {"log1p": True},
    {"log": True, "standardize": True},
    {"row_total": 100, "log1p": True, "top_columns": 5},
]


def counts():
    return np.exp(planted(200, 8, 3) / 4)


def served(path, rows):
    return onnxruntime.InferenceSession(path).run(["scores"], {"rows": rows})[0]


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("options", AFFINE_OPTIONS, ids=str)
def test_affine_gives_the_scores(options, whiten):
    model = ea.fit(counts(), 3, **options)
    matrix, offset = model.affine(whiten)
    assert_allclose(counts() @ matrix.T + offset, model.transform(counts(), whiten), atol=1e-11)


@pytest.mark.parametrize("options", OTHER_OPTIONS, ids=str)
def test_affine_refuses_what_is_not_affine(options):
    with pytest.raises(ea.EigenaxisError, match=f"{next(iter(options))}.*to_onnx"):
        ea.fit(counts(), 3, **options).affine()


def test_changing_the_matrix_leaves_the_model_alone():
    model = ea.fit(counts(), 3)
    expected = model.transform(counts())
    model.affine()[0][:] = 0
    assert_allclose(model.transform(counts().astype(np.float32)), expected, atol=1e-4)


def test_faiss_applies_the_affine_map():
    faiss = pytest.importorskip("faiss")
    rows = planted(300, 16, 4).astype(np.float32)
    model = ea.fit(rows, 4, standardize=True)
    matrix, offset = model.affine()
    step = faiss.LinearTransform(16, 4, True)
    faiss.copy_array_to_vector(matrix.astype(np.float32).ravel(), step.A)
    faiss.copy_array_to_vector(offset.astype(np.float32), step.b)
    step.is_trained = True
    assert_allclose(step.apply(rows), model.transform(rows), atol=1e-4)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("options", AFFINE_OPTIONS + OTHER_OPTIONS, ids=str)
def test_the_graph_carries_every_step(options, whiten, tmp_path):
    import onnx

    model = ea.fit(counts(), 3, **options)
    model.to_onnx(path := tmp_path / "model.onnx", whiten)
    onnx.checker.check_model(path, full_check=True)
    assert_allclose(served(path, counts()), model.transform(counts(), whiten), atol=1e-11)


@pytest.mark.parametrize(
    ("dtype", "offset", "error"),
    [(np.float32, 0, 1e-5), (np.float32, 1e5, 1e-5), (np.float64, 1e12, 1e-12)],
)
def test_the_graph_holds_at_large_offsets(dtype, offset, error, tmp_path):
    rows = (planted(500, 12, 3) + offset).astype(dtype)
    ea.fit(rows, 5).save(tmp_path / "model.eax")
    model = ea.load(tmp_path / "model.eax")
    model.to_onnx(path := tmp_path / "model.onnx")
    near = (rows - rows[0]).astype(float)
    scores = served(path, rows)
    assert scores.dtype == dtype
    assert_allclose(scores, (near - near.mean(axis=0)) @ model.components.T, 0, 10 * error)


def test_a_float32_graph_keeps_small_components(tmp_path):
    random = np.random.default_rng(0)
    rows = (1e4 * random.normal(size=(500, 1)) + random.normal(size=(500, 6))).astype(np.float32)
    model = ea.fit(rows.astype(float))
    model.to_onnx(path := tmp_path / "model.onnx", whiten=True, dtype="float32")
    assert_allclose(served(path, rows), model.transform(rows.astype(float), True), atol=1e-5)


def test_logarithms_of_tiny_values_keep_their_digits(tmp_path):
    model = ea.fit(rows := 1e-12 * counts(), 2, log1p=True)
    model.to_onnx(path := tmp_path / "model.onnx", whiten=True)
    assert_allclose(served(path, rows), model.transform(rows, True), atol=1e-9)


def test_empty_columns_are_ignored_and_other_holes_give_nan(tmp_path):
    rows = with_holes(counts(), 0.02)
    rows[:, 2] = np.nan
    model = ea.fit(rows, 3, missing="drop", columns=list("abcdefg열"))
    model.to_onnx(path := tmp_path / "model.onnx")
    assert_allclose(served(path, rows), model.transform(rows), atol=1e-11)
    facts = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map
    assert json.loads(facts["columns"]) == list("abcdefg열")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("options", AFFINE_OPTIONS[:3] + OTHER_OPTIONS, ids=str)
def test_the_graph_fills_in_means(options, dtype, tmp_path):
    rows = with_holes(counts(), 0.1).astype(dtype)
    rows[:, 2] = np.nan
    model = ea.fit(rows, 3, missing="mean", **options)
    model.to_onnx(path := tmp_path / "model.onnx", whiten=True)
    assert_allclose(served(path, rows), model.transform(rows, True), 0, 1e3 * np.finfo(dtype).eps)


def test_a_bad_dtype_writes_nothing(tmp_path):
    with pytest.raises(ea.EigenaxisError, match="float32"):
        ea.fit(counts()).to_onnx(tmp_path / "model.onnx", dtype=np.float16)
    assert not list(tmp_path.iterdir())


def test_the_estimators_load_neither_onnx_nor_skl2onnx():
    code = "import sys, eigenaxis.sklearn; assert not {'onnx', 'skl2onnx'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
