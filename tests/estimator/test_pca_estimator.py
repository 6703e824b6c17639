import pickle
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn import decomposition
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import eigenaxis as ea
from eigenaxis.sklearn import PCA, IncrementalPCA

ATTRIBUTES = [
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "noise_variance_",
]
BOTH = pytest.mark.parametrize("kind", [PCA, IncrementalPCA])


def table(n=120, d=6, seed=0):
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.standard_normal((d, d)))[0]
    return rng.standard_normal((n, d)) * np.geomspace(5, 0.5, d) @ turn + rng.uniform(1, 3, d)


def theirs(*arguments, **options):
    return decomposition.PCA(*arguments, svd_solver="full", **options)


@BOTH
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("lang", ["en", "ko"])  # Some checks look for English words in errors.
def test_estimator_checks(kind, lang, monkeypatch):
    monkeypatch.setenv("LANGUAGE", lang)
    results = estimator_checks.check_estimator(kind())
    passed = {result["check_name"] for result in results if result["status"] == "passed"}
    assert "check_sample_weight_equivalence_on_sparse_data" in passed


@BOTH
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_param_validation",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_inplace_ensure_writeable",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_further_checks(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind())


@pytest.mark.parametrize("n_components", [None, 0, 1, 3, 0.9, "mle", np.int64(2)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int32])
def test_attributes_and_methods_match(n_components, dtype):
    X = (10 * table()).astype(dtype)
    ours, peer = PCA(n_components).fit(X), theirs(n_components).fit(X)
    assert (ours.n_components_, ours.n_samples_) == (peer.n_components_, peer.n_samples_)
    pairs = [(getattr(ours, name), getattr(peer, name)) for name in ATTRIBUTES]
    pairs += [(ours.transform(X), peer.transform(X))]
    pairs += [(ours.get_covariance(), peer.get_covariance())]
    if n_components != 0:
        pairs += [(ours.get_precision(), peer.get_precision())]
        pairs += [(ours.score_samples(X), peer.score_samples(X))]
    assert ours.score(X) == pytest.approx(peer.score(X), rel=1e-5)
    for mine, other in pairs:
        assert np.shape(mine) == np.shape(other)
        assert type(other) is float or mine.dtype == other.dtype
        size = np.abs(other).max(initial=0.0)
        assert_allclose(mine, other, atol=size * (1e-4 if dtype == np.float32 else 1e-10))


@pytest.mark.parametrize("fitted", [np.float32, np.float64])
@pytest.mark.parametrize("given", [np.float32, np.float64, np.uint8, np.int64])
@pytest.mark.parametrize("n", [1, 5000])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, scipy.sparse.csc_matrix])
def test_result_dtypes(fitted, given, n, container):
    X, new = table().astype(fitted), container(np.abs(table(n, seed=1)).astype(given))
    ours, peer = PCA(3, whiten=True).fit(X), theirs(3, whiten=True).fit(X)
    scores, expected = ours.transform(new), peer.transform(new)
    assert (type(scores), scores.dtype) == (np.ndarray, expected.dtype)
    assert_allclose(scores, expected, atol=1e-4 if fitted == np.float32 else 1e-11)
    scores = scores.astype(np.float32)
    assert ours.inverse_transform(scores).dtype == peer.inverse_transform(scores).dtype


@pytest.mark.parametrize(
    "container",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        pl.DataFrame,
        scipy.sparse.coo_array,
        lambda X: X.astype(object),
        lambda X: pd.DataFrame(X).astype("Float64"),
        lambda X: pd.DataFrame(X).astype(str),
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0.0)),
    ],
)
@BOTH
def test_containers_give_the_same_array(kind, container):
    X = table()
    scores = kind(2).fit_transform(container(X))
    assert type(scores) is np.ndarray
    assert_allclose(scores, theirs(2).fit_transform(X), atol=1e-10)
    assert_array_equal(scores, kind(2).fit(container(X)).transform(container(X)))


@BOTH
def test_bad_input_gets_scikit_learns_errors_and_keeps_the_fit(kind):
    X = table()
    fitted = kind(2).fit(X)
    before = fitted.transform(X)
    with pytest.raises(ValueError, match="could not convert string"):
        fitted.fit(pd.DataFrame({"a": [1.0, 2, 4], "b": [2.0, 1, 0], "c": ["x", "y", "z"]}))
    holed = X[:, :4].copy()
    holed[7, 1] = np.nan
    with pytest.raises(ValueError, match="Input X contains NaN"):
        fitted.fit(pd.DataFrame(holed))
    with pytest.raises(ValueError, match="Reshape your data"):
        fitted.transform(X[0])
    with pytest.raises(ValueError, match="Every column is constant"):
        fitted.fit(np.ones((5, 3)))
    with pytest.raises(ValueError, match="must be finite, and 0 or more"):
        fitted.fit(X, sample_weight=-np.ones(len(X)))
    assert_array_equal(fitted.transform(X), before)


@BOTH
def test_a_parameter_that_only_equals_a_valid_one_is_refused(kind):
    pca = kind(2).fit(table())
    with pytest.raises(ValueError, match="'n_components' parameter"):
        pca.set_params(n_components=2.0).fit(table())


def flip(pca):
    pca.components_[0] *= -1


def keep_later_axes(pca):
    pca.components_ = pca.components_[1:]
    pca.explained_variance_ = pca.explained_variance_[1:]


def shear(pca):
    pca.components_ = np.triu(np.ones((3, 3))) @ pca.components_


def forget_mean(pca):
    pca.mean_ = np.zeros_like(pca.mean_)


def regularise(pca):
    pca.explained_variance_ += 2.0


@pytest.mark.parametrize("edit", [flip, keep_later_axes, shear, forget_mean, regularise])
@pytest.mark.parametrize("whiten", [False, True])
def test_edited_attributes_are_honoured(edit, whiten):
    X = table()
    ours, peer = PCA(3, whiten=whiten).fit(X), theirs(3, whiten=whiten).fit(X)
    fitted = ours.transform(X)
    ours = pickle.loads(pickle.dumps(ours))
    edit(ours)
    edit(peer)
    scores = peer.transform(X)
    assert_allclose(ours.transform(X), scores, atol=1e-11)
    assert_allclose(ours.inverse_transform(scores), peer.inverse_transform(scores), atol=1e-11)
    peer.whiten = False
    assert_allclose(ours.score_samples(X), peer.score_samples(X), rtol=1e-10)
    assert_allclose(ours.get_precision(), peer.get_precision(), atol=1e-11)
    assert_array_equal(ours.model_.transform(X, whiten), fitted)


@BOTH
def test_an_estimator_assembled_from_arrays_transforms(kind):
    X = table(3000) + 1e9
    peer, ours = theirs(2).fit(X), kind(2)
    ours.components_, ours.mean_ = peer.components_, peer.mean_
    assert_allclose(ours.transform(X), (X - peer.mean_) @ peer.components_.T, atol=1e-11)
    with pytest.raises(ValueError, match="Assign or slice both alike"):
        ours.set_params(whiten=True).transform(X)


@BOTH
def test_an_offset_changes_nothing(kind):
    X = (table(5000) * 64).round() / 64
    far = (X + 1e4).astype(np.float32)
    ours, peer = kind(3).fit(far), theirs(3).fit(X)
    assert_allclose(ours.explained_variance_, peer.explained_variance_, rtol=1e-5)
    ours.components_ *= -1
    assert_allclose(ours.transform(far), -peer.transform(X), atol=1e-4)


@pytest.mark.parametrize(("dtype", "noise"), [(np.float64, 1e-7), (np.float32, 1e-3)])
@pytest.mark.parametrize("shape", [(20_000, 80), (1500, 700)])
def test_a_tiny_noise_variance_keeps_its_digits(dtype, noise, shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((shape[0], 2)) @ rng.standard_normal((2, shape[1]))
    X = (X + noise * rng.standard_normal(shape)).astype(dtype)
    values = np.linalg.svd(X - X.mean(axis=0, dtype=float), compute_uv=False)
    expected = np.mean(values[2:] ** 2) / (len(X) - 1)
    assert PCA(2).fit(X).noise_variance_ == pytest.approx(expected, rel=1e-4, abs=0)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("n_components", [0, 2, 6])
def test_the_score_is_the_density_of_the_covariance(whiten, standardize, n_components):
    X = table() * np.arange(1, 7)
    pca = PCA(n_components, whiten=whiten, standardize=standardize).fit(X)
    covariance = pca.get_covariance()
    assert_allclose(pca.score_samples(X), multivariate_normal(pca.mean_, covariance).logpdf(X))
    assert_allclose(covariance @ pca.get_precision(), np.eye(6), atol=1e-11)
    if n_components == 6:
        assert_allclose(covariance, np.cov(X.T))


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("shape", [(120, 4), (8, 30)])
def test_a_singular_gaussian_has_a_density_only_in_its_subspace(standardize, shape):
    X = table(*shape)
    X = np.column_stack([X, X.sum(axis=1)])
    pca = PCA(standardize=standardize, whiten=True).fit(X)
    law = multivariate_normal(X.mean(axis=0), np.cov(X.T), allow_singular=True)
    assert_allclose(pca.score_samples(X), law.logpdf(X))
    assert pca.score(X + 1e-6) == -np.inf
    assert not pca.transform(X + 1)[:, -1].any()
    with pytest.raises(ValueError, match="has no inverse"):
        pca.get_precision()


@pytest.mark.parametrize("shape", [(400_000, 40), (100, 160_000)])
def test_fitting_and_scoring_copy_nothing(shape):
    X = np.random.default_rng(0).random(shape)
    tracemalloc.start()
    score = PCA(2).fit(X).score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(score)
    assert peak < X.nbytes / 2


@BOTH
def test_weights_are_repeats(kind):
    X, weights = table(), np.random.default_rng(0).integers(0, 4, 120)
    ours, peer = kind(2).fit(X, sample_weight=weights), theirs(2).fit(X.repeat(weights, axis=0))
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(peer, name), atol=1e-11)


@pytest.mark.parametrize("total", [0.5, 1, 1 + 1e-12])
def test_weights_that_leave_no_divisor_are_refused(total):
    X, weights = table(), np.full(120, total / 120)
    with pytest.raises(ValueError, match="scale the weights"):
        PCA().fit(X, sample_weight=weights)
    with pytest.raises(ValueError, match="scale the weights"):
        IncrementalPCA().partial_fit(X, sample_weight=weights).transform(X)


@BOTH
def test_standardising_and_the_model(kind, tmp_path):
    frame = pd.DataFrame(table(), columns=list("abcdef"))
    before = frame.copy()
    pca = kind(2, standardize=True, copy=False).fit(frame)
    assert frame.equals(before)
    assert_allclose(pca.scale_, frame.std())
    assert_allclose(pca.transform(frame), theirs(2).fit_transform(frame / frame.std()), atol=1e-11)
    pca.model_.save(tmp_path / "saved.npz")
    assert ea.load(tmp_path / "saved.npz").columns == tuple("abcdef")
    assert len(ea.outliers(pca.model_, frame).t2) == len(frame)


@BOTH
def test_pipelines(kind):
    frame = pd.DataFrame(table(), columns=list("abcdef"), index=range(100, 220))
    labels = frame["a"] > frame["a"].median()
    columns = ColumnTransformer([("axes", kind(2), list("abcd"))], remainder="passthrough")
    result = clone(columns.set_output(transform="pandas")).fit_transform(frame)
    assert result.columns[0] == f"axes__{kind.__name__.lower()}0"
    assert result.index.equals(frame.index)
    with sklearn.config_context(enable_metadata_routing=True):
        last = LogisticRegression().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(kind(4), last).fit(frame, labels, sample_weight=1 + labels)
        assert_allclose(pipeline[0].mean_, frame.mean())
        pipeline[0].set_fit_request(sample_weight=True)
        pipeline.fit(frame, labels, sample_weight=1 + labels)
        assert_allclose(pipeline[0].mean_, np.average(frame, axis=0, weights=1 + labels))


@BOTH
def test_a_parallel_search_stays_within_each_workers_threads(kind):
    def threads_used(fitted, X, y=None):
        names = set()
        threading.setprofile(lambda *_: names.add(threading.current_thread().name))
        clone(fitted).fit(X).transform(X)
        threading.setprofile(None)
        return 1 + ("eigenaxis" in names)

    X = table(100_000, 12)
    search = GridSearchCV(kind(), {"n_components": [1, 2]}, scoring=threads_used, cv=2, n_jobs=2)
    with parallel_config("loky", inner_max_num_threads=1):
        assert search.fit(X).cv_results_["mean_test_score"].tolist() == [1, 1]


def test_the_search_picks_the_same_number_of_axes():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 3)) @ rng.standard_normal((3, 12)) + rng.normal(size=(300, 12))
    search = GridSearchCV(PCA(), {"n_components": range(7)}, n_jobs=2).fit(X)
    assert search.best_params_ == {"n_components": 3}


def test_a_missing_scikit_learn_names_the_extra():
    program = "import sys; sys.modules['sklearn'] = None; import eigenaxis.sklearn"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'pip install "scikit-learn>=1.8"' in run.stderr
