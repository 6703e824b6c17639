import pytest
from row_kinds import as_tensor
from sklearn.utils.estimator_checks import check_array_api_input

from eigenaxis.sklearn import PCA


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("namespace", "device"), [("numpy", None), ("torch", "cpu")])
@pytest.mark.parametrize("count", [None, 2])
def test_scikit_learns_array_api_check(monkeypatch, count, namespace, device, dtype):
    as_tensor([0.0])  # Skips where PyTorch is missing.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check_array_api_input("PCA", PCA(count), namespace, device, dtype, check_sample_weight=True)
