"""Rounding that does not average out, extreme weights, mixed batches, and labels that count."""

import decimal

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from exact import assert_meets_contract, exact_pca, svd_pca
from numpy.testing import assert_allclose
from scipy import sparse

import eigenaxis as ea
from eigenaxis.storage.kernels.compiler import host_processor

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.standard_normal((50, 4)) * [4, 3, 2, 1], columns=list("abcd"))
SOLVERS = ["covariance", "gram", "krylov"]


@pytest.mark.parametrize("solver", ["covariance", "krylov"])
def test_sparse_float32_of_one_repeated_value(solver):
    dense = np.float32(0.7) * (RNG.random((60_000, 80)) < np.linspace(0.45, 0.02, 80))
    model = ea.fit(sparse.csr_array(dense), 2, solver=solver)
    assert assert_meets_contract(model, svd_pca(dense), single=True) <= model.info.error_bound


@pytest.mark.parametrize("weight", [None, 1.3])
@pytest.mark.parametrize("held_as", [sparse.csr_array, np.asarray, np.asfortranarray])
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("shape", [(5_000, 4), (30_000, 4), (8_000, 12), (200_000, 30)])
def test_scaled_dummies_lose_one_direction(shape, is_sorted, held_as, weight):
    """Sums of one repeated value drift, and the drift must not pass for variance."""
    count, width = shape
    chances = np.arange(1, width + 1) ** -1.5
    levels = np.random.default_rng(count).choice(width, count, p=chances / chances.sum())
    data = held_as(0.7 * np.eye(width)[np.sort(levels) if is_sorted else levels])
    weights = None if weight is None else np.full(count, weight)
    shares = np.bincount(levels) / count
    expected = 0.7**2 * np.linalg.eigvalsh(np.diag(shares) - np.outer(shares, shares))[:0:-1]
    model, moments = ea.fit(data, weights=weights), ea.moments(data, weights=weights)
    assert model.n_components == moments.rank == width - 1
    assert_allclose(model.variances, expected, rtol=min(1e-12, model.info.error_bound))
    assert_allclose(model.mean, 0.7 * shares, rtol=1e-13)
    assert not ea.outliers(model, data[:50]).spe.any()
    assert np.isfinite(moments.mahalanobis(data[:50])).all()


@pytest.mark.parametrize("seed", range(120))
def test_krylov_does_not_chase_rounding_beyond_the_rank(seed):
    rng = np.random.default_rng(seed)
    count, width, rank = (int(rng.integers(*span)) for span in [(30, 500), (20, 200), (1, 9)])
    data = rng.standard_normal((count, rank)) @ rng.standard_normal((rank, width))
    data += rng.choice([0, 5, 1e3])
    model = ea.fit(data, rank + int(rng.integers(1, 8)), solver="krylov")
    assert np.count_nonzero(model.variances) == rank
    assert model.info.passes <= 25
    assert_meets_contract(model, svd_pca(data))


@pytest.mark.parametrize("seed", [56, 64, 251, 362])
def test_krylov_leaves_no_large_axis_in_the_smallest(seed):
    rng = np.random.default_rng(seed)
    data = (rng.random((60, 20)) < 0.2) * rng.random((60, 20))
    data = data * 10 ** rng.uniform(0, 7, (60, 1)) * 10 ** rng.uniform(0, 7, (60, 1))
    assert_meets_contract(ea.fit(data, solver="krylov"), exact_pca(data))


@pytest.mark.parametrize("count", [4, 5, 8])
def test_krylov_notes_a_tie_that_goes_past_the_last_axis(count):
    model = ea.fit(np.kron(np.eye(20), np.ones((1, 75))), count, True, solver="krylov")
    assert [note.code for note in model.notes] == ["fit.tied_onward"]


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize("names", [("^x$", "^y$", "^g$"), ("*", "y", "g"), ("x", "y", "*")])
def test_names_that_polars_would_take_for_patterns(names, as_file, tmp_path):
    rng = np.random.default_rng(0)
    columns = [None, *rng.random(39)], [*rng.integers(0, 99, 39).tolist(), None], ["u", "v"] * 20
    others = {"z": rng.random(40), "w": rng.random(40)}

    def results(names):
        data = pl.DataFrame(dict(zip(names, columns, strict=True)) | others)
        if as_file:
            data.write_parquet(data := tmp_path / "table.parquet")
        model = ea.fit(data, 2, missing="impute")
        ea.report(model, data, tmp_path / "report.html", color=names[2])
        interpreted = ea.interpret(model, data, supplementary=[names[2]])
        rows = model.transform(data).rows(), ea.impute(data, 1).rows()
        return rows, np.asarray(interpreted.row_cos2).tolist()

    assert results(names) == results(("x", "y", "g"))


@pytest.mark.parametrize("offset", [0, 1, 3, 15])
@pytest.mark.parametrize("solver", ["covariance", "krylov"])
def test_sorted_float32_of_two_values(solver, offset):
    flags = np.arange(400_000)[:, None] > [100_000, 170_000, 300_000]
    data = np.where(flags, 0.7 + offset, 0.1 + offset).astype(np.float32)
    assert_meets_contract(ea.fit(data, 2, solver=solver), svd_pca(data), single=True)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("size", [1e-60, 3e-46, 1e45])
def test_the_scale_of_the_weights_does_not_matter(size, solver):
    data = (RNG.standard_normal((600, 300)) / np.arange(1, 301)).astype(np.float32)
    model = ea.fit(data, 3, weights=np.full(600, size), solver=solver)
    assert_meets_contract(model, svd_pca(data), single=True)
    with pytest.raises(ea.EigenaxisError, match="weights sum to"):
        ea.fit(data, 3, weights=np.full(600, 1e-300), solver=solver)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array, lambda x: da.from_array(x, 20)])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_row_of_weight_zero_may_hold_anything(value, wrap, solver):
    data = FRAME.to_numpy(copy=True)
    data[0, 1] = value
    model = ea.fit(wrap(data), weights=np.arange(50) > 0, solver=solver)
    assert_meets_contract(model, exact_pca(data[1:]))


def test_masked_weights_are_missing():
    with pytest.raises(ea.EigenaxisError, match="weight at row 3 is nan"):
        ea.fit(FRAME, weights=np.ma.masked_equal(np.arange(50), 3))


def test_a_series_is_matched_by_its_labels():
    moments, model = ea.moments(FRAME), ea.fit(FRAME, 2)
    direction = pd.Series({"d": 1, "a": 0, "b": 0, "c": 0})
    assert_allclose(moments.variance_along(direction), FRAME.d.var(ddof=0))
    assert_allclose(moments.linear_map(direction).mean, FRAME.d.mean())
    assert_allclose(ea.Moments.from_covariance(FRAME.cov(), FRAME.mean()[::-1]).mean, FRAME.mean())
    weights = pd.Series(RNG.random(50))
    shuffled = ea.fit(FRAME.sample(frac=1, random_state=0), weights=weights)
    assert_allclose(shuffled.variances, ea.fit(FRAME, weights=weights.to_numpy()).variances)
    rows = [row[::-1] if at % 2 else row for at, row in FRAME.iterrows()]
    assert_allclose(ea.fit(rows, 2).components, model.components)
    scored = model.transform(FRAME.assign(name="x").iloc[7][::-1])
    assert_allclose(scored[["PC1", "PC2"]].astype(float), model.transform(FRAME).iloc[7])


def test_one_flat_row_of_any_kind():
    values, model = FRAME.to_numpy(), ea.fit(FRAME, 2)
    expected, out = model.transform(values)[3], np.empty(2)
    assert_allclose(model.transform(sparse.csr_array(values)[3]), expected)
    assert model.transform(values[3], out=out) is out
    assert_allclose(out, expected)


@pytest.mark.parametrize("picked", [[0, 2], [3, 1, 0, 2], 1])
def test_columns_picked_by_position_are_picked_again(picked):
    values = FRAME.to_numpy()
    chosen = values[:, np.atleast_1d(picked)]
    assert_allclose(
        ea.fit(values, columns=picked).transform(values), ea.fit(chosen).transform(chosen)
    )


@pytest.mark.parametrize("rows", [50, 200_000])
def test_one_float32_row_does_not_coarsen_a_float64_stream(rows):
    data = RNG.standard_normal((rows, 3)) * [4, 3, 2] + 1e8
    data[0] = data[0].astype(np.float32)
    model = ea.fit([data[:1].astype(np.float32), data[1:]])
    assert_meets_contract(model, svd_pca(data), tolerance=1e-12)
    assert model.n_components == 3


def test_jitter_in_a_constant_column_is_no_residual():
    stamps = np.float32(1.7e9) + 128 * RNG.integers(0, 2, (50, 1)).astype(np.float32)
    data = np.hstack([FRAME.to_numpy(np.float32), stamps])
    model = ea.fit(data, 2, standardize=True)
    left = model.total_variance - model.variances.sum()
    assert_allclose(model.reconstruction_error(data).mean(), left, rtol=1e-5)
    data[0, -1] += 1e5
    assert model.reconstruction_error(data)[0] > 1e9


def test_unusual_numeric_columns_are_numbers():
    whole = RNG.integers(0, 9, (30, 3))
    frame = pd.DataFrame({"a": pd.arrays.SparseArray(whole[:, 0]), "b": whole[:, 1].astype(">f8")})
    frame["c"] = whole[:, 2].astype(np.longdouble)
    for data in (frame, pl.from_numpy(whole).cast(pl.Int128)):
        assert_meets_contract(ea.fit(data), exact_pca(whole))


def test_large_python_integers_stay_exact():
    ticks = RNG.integers(0, 9, 50)
    stamps = (1_700_000_000_000_000_001 + ticks).tolist()
    expected = exact_pca(np.c_[ticks, FRAME.a][1:])
    for cells in (stamps, [decimal.Decimal(stamp) for stamp in stamps]):
        rows = [[None, 0.0], *map(list, zip(cells[1:], FRAME.a[1:], strict=True))]
        for data in (rows, rows[1:], pd.DataFrame(rows, dtype=object)):
            assert_meets_contract(ea.fit(data, missing="drop"), expected, tolerance=1e-12)


def test_a_column_of_vectors_is_not_passed_over():
    vectors = RNG.random((5, 3))
    for frame in (
        pl.DataFrame({"id": range(5), "v": vectors}),
        pd.DataFrame({"id": range(5), "v": list(vectors)}),
    ):
        assert_meets_contract(ea.fit(frame), exact_pca(vectors))
        assert ea.fit(frame, columns=["id"]).n_components == 1
        assert_allclose(np.stack(frame["v"].to_numpy()), vectors)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_blank_and_empty_batches(make):
    blank = make({"a": [1.0], "b": [None], "c": [2.0], "d": [3.0]})
    full = make(FRAME.to_dict("list"))
    for batches in ([blank, make(), full], [make({"a": []}), full, np.array([]), blank]):
        assert_allclose(ea.fit(batches, missing="drop").variances, ea.fit(FRAME).variances)


def test_batches_of_mixed_kinds():
    values = FRAME.to_numpy().round()
    mixed = pd.DataFrame(values[20:]).astype({0: int})
    model = ea.fit([sparse.csr_array(values[:20]), mixed])
    assert_meets_contract(model, exact_pca(values))
    with pytest.raises(ea.EigenaxisError, match="different kinds"):
        model.transform([mixed, values])


def test_dropping_rows_of_wide_data_keeps_the_gram_route():
    data = RNG.standard_normal((30, 5000))
    data[4, 4] = np.nan
    model = ea.fit(data, 3, missing="drop")
    assert model.info.solver == "gram"
    assert_meets_contract(model, svd_pca(np.delete(data, 4, axis=0)))


def test_results_out_of_range_are_refused():
    with pytest.raises(ea.EigenaxisError, match="Scale the matrix"):
        ea.moments(FRAME).linear_map(1e200 * np.eye(4))
    huge = (FRAME.to_numpy() * 1e25).astype(np.float32)
    for rows in (huge, np.tile(huge, (200, 1))):
        with pytest.raises(ea.EigenaxisError, match="too large for float32"):
            ea.fit(huge, 1).reconstruction_error(rows)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("offset", [0, 3])
@pytest.mark.parametrize("late", [1, 1e33, 1e-6])
@pytest.mark.parametrize(("n_rows", "arithmetic"), [(50_000, "int16"), (30_000, "float32")])
def test_unused_embedding_dimensions(n_rows, arithmetic, late, offset, standardize):
    data = (RNG.standard_normal((n_rows, 80)) / np.arange(1, 81) + offset).astype(np.float32)
    data[:, 7] = 1e-33 * (data[:, 0] + RNG.standard_normal(n_rows))
    data[100:, 7] *= late
    before = data.copy()
    model, exact = ea.fit(data, 5, standardize), svd_pca(data, standardize)
    # A column that varies in a hundred rows alone is too coarse in int16 to carry a component.
    if host_processor() is not None and not (standardize and late < 1 and arithmetic == "int16"):
        assert model.info.arithmetic == arithmetic
    assert_meets_contract(model, exact, single=True, tolerance=1e-5)
    assert_allclose(model.std, data.astype(float).std(axis=0), rtol=1e-5)
    assert_allclose(model.transform(data), exact.centred @ model.components.T, atol=1e-4)
    assert (data == before).all()


def test_unsorted_and_repeated_sparse_entries_are_scored_in_place():
    columns = RNG.integers(0, 30, 12_000)
    matrix = sparse.csr_array((RNG.random(12_000), columns, np.arange(0, 12_001, 20)), (600, 30))
    matrix.data[::20], matrix.indices[::20] = 1e9, 4
    dense, model = matrix.toarray(), ea.fit(matrix, 3)
    assert_allclose(model.transform(matrix), model.transform(dense), atol=1e-9)
    assert_allclose(model.reconstruction_error(matrix), model.reconstruction_error(dense))
    assert not matrix.has_canonical_format
