import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from row_kinds import KINDS, as_array, planted, reference, with_holes

import eigenaxis as ea


def by_the_book(holed, rank, standardize):
    """Regularised iterative PCA as it is usually written: one SVD a round, and no shortcuts."""
    holes, (n, d) = np.isnan(holed), holed.shape
    rows = np.where(holes, np.nanmean(holed, axis=0), holed)
    for _ in range(5000):
        mean, scale = rows.mean(axis=0), rows.std(axis=0) if standardize else 1.0
        left, singular, right = np.linalg.svd((rows - mean) / scale, full_matrices=False)
        squares = singular**2
        noise = n * d / min(d, n - 1) * squares[rank:].sum() / ((n - 1 - rank) * (d - rank))
        shrunk = (squares[:rank] - min(noise, squares[rank])) / singular[:rank]
        fitted = (left[:, :rank] * shrunk) @ right[:rank] * scale + mean
        change, rows[holes] = np.abs(fitted - rows)[holes].max(), fitted[holes]
        if change < 1e-10:
            return rows
    raise AssertionError("The reference did not converge.")


def test_matches_missmda():
    answers, frame = reference("airquality")
    expected = answers["impute_regularized"]["completed"]
    assert_allclose(ea.impute(frame, 2, standardize=True), expected, rtol=0, atol=1e-6)
    model = ea.fit(frame, 2, standardize=True, missing="impute")
    assert_allclose(model.variances, ea.fit(expected, 2, standardize=True).variances, rtol=1e-8)
    assert "44 missing cells" in repr(model)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    ("shape", "rank", "share"), [((80, 8), 2, 0.15), ((20, 120), 3, 0.1), ((150, 60), 14, 0.2)]
)
def test_matches_the_plain_algorithm(shape, rank, share, standardize):
    holed = with_holes(planted(*shape, rank), share)
    expected = by_the_book(holed, rank, standardize)
    assert_allclose(ea.impute(holed, rank, standardize), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_data(kind, tmp_path):
    holed = with_holes(planted(200, 8, 2), 0.1)
    data, known = KINDS[kind](holed, tmp_path), ~np.isnan(holed)
    completed = as_array(ea.impute(data, 2))
    assert_array_equal(completed[known], holed[known])
    assert_allclose(completed, ea.impute(holed, 2), atol=1e-7)
    model, expected = ea.fit(data, 2, missing="impute"), ea.fit(completed, 2)
    assert_allclose(model.variances, expected.variances, rtol=1e-8)
    assert_allclose(as_array(model.transform(data)), expected.transform(completed), atol=1e-6)


def test_a_long_stream_equals_the_array():
    holed = with_holes(planted(450_000, 10, 2), 0.02)
    fitted = ea.imputer(lambda: iter(np.array_split(holed, 9)), 2)
    assert fitted.n_filled == np.isnan(holed).sum()
    batches = list(fitted.complete_batches(iter([holed[:500], holed[500:900]])))
    assert_allclose(np.vstack(batches), ea.impute(holed, 2)[:900], atol=1e-7)
    with pytest.raises(ea.EigenaxisError, match="read only once"):
        ea.fit(iter(np.array_split(holed, 9)), 2, missing="impute")


def test_an_iterator_is_completed():
    holed = with_holes(planted(100, 6, 2), 0.1)
    assert_allclose(ea.impute(iter(np.array_split(holed, 4)), 2), ea.impute(holed, 2))


@pytest.mark.parametrize("n_components", [None, 12, 0.99, "auto"])
def test_the_rank_is_chosen_when_k_gives_none(n_components):
    rows = planted(300, 12, 3)
    holed = with_holes(rows, 0.15)
    (note,) = (n for n in ea.fit(holed, n_components, missing="impute").notes if "rank" in n.code)
    assert note.code == "imputing.chosen_rank"
    assert note.parameters["rank"] in (3, 4)
    assert np.std((ea.impute(holed, n_components) - rows)[np.isnan(holed)]) < 0.45


@pytest.mark.parametrize("n_components", [None, 3, 5])
@pytest.mark.parametrize("seed", range(4))
def test_exact_structure_is_recovered_exactly(seed, n_components):
    rows = planted(200, 12, 3, noise=0, seed=seed)
    assert_allclose(
        ea.impute(with_holes(rows, 0.15, seed), n_components, seed % 2), rows, atol=1e-4
    )


@pytest.mark.parametrize("standardize", [False, True])
def test_offsets_units_and_constants_change_nothing(standardize):
    holed = with_holes(np.column_stack([planted(200, 6, 2), np.full(200, 0.1)]), 0.1)
    plain = ea.impute(holed[:, :6], 2, standardize)
    completed = ea.impute(holed, 2, standardize)
    assert_allclose(completed[:, :6], plain, atol=1e-6)
    assert (completed[:, 6] == 0.1).all()
    assert_allclose(ea.impute(holed + 1e9, 2, standardize)[:, :6] - 1e9, plain, atol=1e-4)
    units = np.geomspace(1e-9, 1e9, 6) if standardize else 1e-100
    assert_allclose(ea.impute(holed[:, :6] * units, 2, standardize) / units, plain, atol=1e-6)


def test_weights_count_as_repeats():
    holed, weights = with_holes(planted(90, 6, 2), 0.1), np.arange(90) % 3
    repeated = ea.impute(holed.repeat(weights, axis=0), 2)
    assert_allclose(
        ea.impute(holed, 2, weights=weights).repeat(weights, axis=0), repeated, atol=1e-7
    )


@pytest.mark.parametrize("backend", [pd.DataFrame, pl.DataFrame])
def test_a_frame_keeps_its_order_types_and_large_integers(backend):
    rows = planted(50, 3, 1)
    stamps = [None if at == 4 else 1_700_000_000_000_000_001 + at * 1001 for at in range(50)]
    holed = with_holes(rows[:, 0], 0.2).astype("f4")
    columns = {"a": holed, "name": list("ab" * 25), "count": np.arange(50), "b": rows[:, 1]}
    frame = backend(columns | {"at": pd.array(stamps) if backend is pd.DataFrame else stamps})
    completed = ea.impute(frame, standardize=True)
    assert list(completed.columns) == list(frame.columns)
    assert [str(completed[name].dtype) for name in columns] == [
        str(frame[name].dtype) for name in columns
    ]
    assert np.isfinite(completed["a"].to_numpy()).all()
    assert list(completed["at"])[5:] == stamps[5:]
    assert abs(int(completed["at"][4]) - stamps[3]) < 5000
    assert np.isnan(frame["a"].to_numpy()).any()


def test_arrays_keep_their_type_and_their_values():
    holed = with_holes(planted(50, 4, 1), 0.1)
    assert ea.impute(holed.astype("f4")).dtype == np.float32
    assert isinstance(ea.impute(scipy.sparse.csc_matrix(holed)), scipy.sparse.csc_matrix)
    assert_allclose(ea.impute(holed, 1, columns=[0, 2, 3]), ea.impute(holed[:, [0, 2, 3]], 1))
    stamps = 2**60 + np.arange(12).reshape(6, 2) ** 2
    assert ea.impute(stamps).tolist() == stamps.tolist()
    masked = np.ma.masked_array(stamps, stamps == stamps[2, 1])
    assert ea.impute(masked)[3:].tolist() == stamps[3:].tolist()


@pytest.mark.parametrize("missing", ["impute", "drop"])
def test_an_empty_column_is_set_aside_and_named(missing, tmp_path):
    frame = pd.DataFrame(with_holes(planted(100, 4, 2), 0.05), columns=list("abcd"))
    ea.fit(frame.assign(e=np.nan), 2, True, missing=missing).save(tmp_path / "model")
    model, expected = ea.load(tmp_path / "model"), ea.fit(frame, 2, True, missing=missing)
    assert str(model.notes[0]) == "This column has no values, and was set aside: e."
    assert model.notes[1:] == expected.notes
    for later in (np.nan, 7.0):
        rows = frame.assign(e=later)
        assert_allclose(model.transform(rows), expected.transform(frame), atol=1e-7)
        assert_allclose(
            ea.outliers(model, rows).p_value, ea.outliers(expected, frame).p_value, atol=1e-6
        )
        assert model.reconstruct(rows)["e"].isna().all()


def test_impute_leaves_an_empty_column_empty():
    holed = with_holes(planted(60, 4, 1), 0.1)
    with pytest.warns(UserWarning, match="set aside: x5"):
        completed = ea.impute(np.column_stack([holed, np.full(60, np.nan)]), 1)
    assert_allclose(completed[:, :4], ea.impute(holed, 1), atol=1e-7)
    assert np.isnan(completed[:, 4]).all()


@pytest.mark.parametrize("share", [0.1, 0.7])
@pytest.mark.parametrize(("n_columns", "k"), [(6, 2), (6, 6), (30, 14), (30, 30)])
def test_new_rows_get_the_conditional_mean(n_columns, k, share):
    rows = planted(540, n_columns, min(k, 14))
    model, holed = ea.fit(rows[:500], k), with_holes(rows[500:], share)
    noise = (
        min(model.spectrum[k:].mean() * 500 / (499 - k), model.spectrum[k]) if k < n_columns else 0
    )
    axes = model.components
    covariance = axes.T * (model.variances - noise) @ axes + noise * np.eye(n_columns)
    expected = holed - model.mean
    for row, hole in zip(expected, np.isnan(holed), strict=True):
        known = np.linalg.solve(covariance[~hole][:, ~hole], row[~hole])
        row[hole] = covariance[hole][:, ~hole] @ known
    assert_allclose(model.transform(holed, missing="impute"), expected @ axes.T, atol=1e-8)
    assert_allclose(model.transform(holed[0], missing="impute"), expected[0] @ axes.T, atol=1e-8)


def test_a_total_gives_back_its_missing_part():
    parts = planted(100, 4, 4)
    rows = np.column_stack([parts, parts.sum(axis=1)])
    holed = np.where(np.eye(100, 5), np.nan, rows)
    assert_allclose(ea.fit(rows).reconstruct(holed, missing="impute"), rows, atol=1e-6)


def error_in(cells, completed, truth):
    return np.sqrt(np.mean(np.square(completed - truth)[cells]))


WILD = {
    "a row": [[9999, np.nan, 9999, 9999, 9999]],
    "a cell": [[9999, np.nan, 2, 3, 4]],
    "a mild row": [[40, np.nan, 40, 40, 40]],
    "many rows": with_holes(np.full((50, 5), -999.0), 0.2),
    "every size": with_holes(planted(40, 5, 5) * np.geomspace(50, 1e9, 40)[:, None], 0.2),
}


@pytest.mark.parametrize(("rank", "standardize"), [(None, False), (None, True), (2, False)])
@pytest.mark.parametrize("wild", WILD)
def test_wild_rows_have_no_say_in_the_other_rows(wild, rank, standardize):
    rows = planted(500, 5, 2)
    holed = with_holes(rows, 0.08)
    holes, data = np.isnan(holed), np.vstack([holed, WILD[wild]])
    completed = ea.impute(data, rank, standardize)
    assert np.isfinite(completed).all()
    unspoilt = error_in(holes, ea.impute(holed, rank, standardize), rows)
    assert error_in(holes, completed[:500], rows) < 1.05 * unspoilt
    plain = ea.fit(data, rank, standardize, missing="impute")
    assert_allclose(plain.mean, completed.mean(axis=0))
    robust = ea.fit(data, rank, standardize, missing="impute", robust=True)
    assert 490 < robust.n_rows <= 500
    assert_allclose(robust.variances[:2], ea.fit(rows, 2, standardize).variances, rtol=0.06)


def test_a_row_too_large_to_square_does_not_stop_imputing():
    holed = with_holes(planted(200, 5, 2), 0.08)
    data = np.vstack([holed, [1e300, np.nan, 1e300, 1e300, 1e300]])
    assert_allclose(ea.impute(data, 2)[:200], ea.impute(holed, 2), atol=1e-6)
    assert 195 < ea.fit(data, 2, missing="impute", robust=True).n_rows <= 200


def test_a_distant_group_is_filled_as_itself():
    rows = planted(360, 8, 2)
    rows[:60] += 200
    holed = with_holes(rows, 0.08)
    assert error_in(np.isnan(holed[:60]), ea.impute(holed)[:60], rows[:60]) < 0.6


def test_a_column_that_only_wild_rows_have_gets_their_mean():
    holed = with_holes(planted(100, 5, 2), 0.08)
    holed[:, 4] = np.nan
    completed = ea.impute(np.vstack([holed, [9999, np.nan, 9999, 9999, 7], [9999] * 4 + [9]]))
    assert_allclose(completed[:100, 4], 8)


def stacked(rows, seed=0):
    """The first rows lack columns 0 to 2, the others 3 to 5, and a few more cells are missing."""
    apart = np.zeros(rows.shape, bool)
    apart[: len(rows) // 3, :3] = apart[len(rows) // 3 :, 3:6] = True
    return np.where(apart, np.nan, with_holes(rows, 0.05, seed)), apart


@pytest.mark.parametrize(("rank", "standardize"), [(None, False), (None, True), (2, False)])
@pytest.mark.parametrize("seed", range(3))
def test_blocks_never_observed_together_get_their_means(seed, rank, standardize):
    rows = planted(300, 6, 1, seed=seed)
    holed, apart = stacked(rows, seed)
    fitted = ea.imputer(holed, rank, standardize)
    completed, means = fitted.complete(holed), np.tile(np.nanmean(holed, axis=0), (300, 1))
    assert_allclose(completed[apart], means[apart])
    others = np.isnan(holed) & ~apart
    assert error_in(others, completed, rows) < error_in(others, means, rows)
    assert "such as x1 and x4, were not estimated from each other" in repr(fitted)


@pytest.mark.parametrize("seed", range(3))
def test_blocks_are_filled_from_the_columns_that_they_share(seed):
    rows = planted(300, 10, 2, seed=seed)
    unrelated = np.column_stack([rows[:, :6], np.random.default_rng(9).standard_normal(300)])
    for truth, most in ((rows, 0.7), (unrelated, 1.02)):
        holed, apart = stacked(truth, seed)
        by_means = error_in(apart, np.nanmean(holed, axis=0), truth)
        assert error_in(apart, ea.impute(holed), truth) < most * by_means


@pytest.mark.parametrize("n_shared", [6, 15, 30])
@pytest.mark.parametrize("seed", range(3))
def test_a_few_shared_rows_link_blocks_only_if_they_predict(seed, n_shared):
    related = planted(300, 6, 1, noise=0.1, seed=seed)
    unrelated = np.column_stack([related[:, :3], planted(300, 3, 1, seed=seed + 10)])
    for truth, most in ((related, 0.5), (unrelated, 1.001)):
        holed, apart = stacked(truth, seed)
        holed[:n_shared], apart[:n_shared] = truth[:n_shared], False
        by_means = error_in(apart, np.nanmean(holed, axis=0), truth)
        assert error_in(apart, ea.impute(holed), truth) < most * by_means


@pytest.mark.parametrize("kind", KINDS)
def test_wild_rows_and_blocks_in_every_kind_of_data(kind, tmp_path):
    holed = stacked(planted(90, 8, 1))[0]
    holed[7] *= 9999
    completed = as_array(ea.impute(KINDS[kind](holed, tmp_path), 1))
    assert_allclose(completed, ea.impute(holed, 1), rtol=1e-3, atol=1e-3)


def test_too_little_to_go_on_gives_the_mean():
    assert ea.impute([1.0, None, 3.0]).ravel().tolist() == [1, 2, 3]
    assert "column's mean" in repr(ea.imputer([[1.0], [None], [3.0]]))


def test_imputing_is_never_the_default_and_bad_input_is_named():
    holed = with_holes(planted(30, 4, 1), 0.1)
    with pytest.raises(ea.EigenaxisError, match='missing="impute"'):
        ea.fit(holed)
    infinite = np.where(np.arange(30)[:, None] == 7, [np.nan, 0, np.inf, 0], holed)
    for call, words in (
        (lambda: ea.impute(infinite), "Column 2 is inf at row 7"),
        (lambda: ea.fit(holed, missing="impute").transform(infinite), "Column 2 is inf at row 7"),
        (lambda: ea.impute(np.full((4, 3), np.nan)), "every cell is missing"),
        (lambda: ea.impute(holed, 9), "at most 4 components"),
        (lambda: ea.impute(holed, 0), "n_components=0"),
    ):
        with pytest.raises(ea.EigenaxisError, match=words):
            call()
