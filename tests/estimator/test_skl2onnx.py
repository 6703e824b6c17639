import numpy as np
import pytest
from numpy.testing import assert_allclose
from row_kinds import planted
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MinMaxScaler

from eigenaxis.sklearn import PCA, IncrementalPCA, TruncatedSVD

skl2onnx, onnxruntime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")

ESTIMATORS = [
    PCA(3),
    PCA(0.9, standardize=True, whiten=True),
    IncrementalPCA(3, standardize=True, whiten=True),
    TruncatedSVD(2),
]
ROWS = planted(200, 6, 3) * [1, 10, 100, 1, 10, 100]


def served(estimator, rows, **options):
    graph = skl2onnx.to_onnx(estimator, rows[:1], **options)
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_an_estimator_exports(estimator, dtype):
    rows = (ROWS + 1e4).astype(dtype)
    expected = (fitted := clone(estimator).fit(rows)).transform(rows)
    error = 1e-11 if dtype == np.float64 else 1e-5
    assert_allclose(served(fitted, rows), expected, 0, error * expected.std())


@pytest.mark.parametrize("opset", [9, None])
def test_a_pipeline_with_several_exports(opset):
    rows = ROWS.astype(np.float32)
    union = make_union(*map(clone, ESTIMATORS))
    pipeline = make_pipeline(MinMaxScaler(), union, PCA(3), Ridge()).fit(rows, rows[:, 0])
    assert_allclose(
        served(pipeline, rows, target_opset=opset)[:, 0], pipeline.predict(rows), 0, 1e-4
    )


def test_the_graph_follows_assigned_attributes():
    fitted = PCA(2, standardize=True).fit(ROWS)
    expected = -fitted.transform(ROWS)
    fitted.components_ = -fitted.components_
    assert_allclose(served(fitted, ROWS), expected, atol=1e-11)


def test_registering_the_stock_converter_does_not_drop_standardize():
    from skl2onnx.operator_converters.decomposition import convert_truncated_svd as convert
    from skl2onnx.shape_calculators.svd import calculate_sklearn_truncated_svd_output_shapes

    class Registered(PCA):
        pass

    shapes = calculate_sklearn_truncated_svd_output_shapes
    skl2onnx.update_registered_converter(Registered, "RegisteredPCA", shapes, convert)
    fitted = Registered(2, standardize=True).fit(ROWS)
    assert_allclose(served(fitted, ROWS), fitted.transform(ROWS), atol=1e-11)


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(NotFittedError):
        served(PCA(2), ROWS)
