"""Limits on rows that are not Gaussian, or that hold gross faults."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from row_kinds import KINDS, with_holes
from sklearn import datasets

import eigenaxis as ea

DRAWS = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "t(5)": lambda rng, shape: rng.standard_t(5, shape),
    "shared t(5)": lambda rng, shape: (
        rng.standard_normal(shape) / np.sqrt(rng.chisquare(5, (shape[0], 1)))
    ),
    "counts": lambda rng, shape: rng.poisson(0.3, shape).astype(float),
    "answers": lambda rng, shape: rng.choice(5, shape, p=[0.6, 0.2, 0.1, 0.06, 0.04]) + 1.0,
}
SKEWED = [name for name in DRAWS if name != "gaussian"]
SHAPES = [((60, 200), 10), ((100, 10), 12), ((300, 4), 6), ((500, 50), 4), ((30_000, 12), 1)]


def tables(name, shape, count):
    for seed in range(count):
        rows = DRAWS[name](np.random.default_rng(seed), shape)
        yield rows, ea.fit(rows, min(3, shape[1] - 2), standardize=seed % 2 == 1)


def limits(result):
    return [result.t2_flag_limit, result.spe_flag_limit]


@pytest.mark.parametrize(("shape", "count"), SHAPES)
@pytest.mark.parametrize("name", SKEWED)
def test_few_ordinary_fitted_rows_are_flagged(name, shape, count):
    found = [ea.outliers(m, rows, training=True) for rows, m in tables(name, shape, count)]
    assert 0.004 * (shape[0] >= 300) <= np.mean([result.flagged for result in found]) <= 0.025


@pytest.mark.parametrize(("shape", "count"), SHAPES[2:])
@pytest.mark.parametrize("name", SKEWED)
def test_few_ordinary_new_rows_are_flagged_after_calibrating(name, shape, count):
    new = DRAWS[name](np.random.default_rng(99), (4000, shape[1]))
    found = [ea.outliers(ea.calibrate(m, rows), new) for rows, m in tables(name, shape, count)]
    assert 0.003 <= np.mean([result.flagged for result in found]) <= 0.025


@pytest.mark.parametrize("alpha", [0.1, 0.05, 0.002])
@pytest.mark.parametrize("name", ["log-normal", "t(5)"])
def test_other_rates_hold_too(name, alpha):
    ((rows, model),) = tables(name, (30_000, 12), 1)
    result = ea.outliers(model, rows, alpha, True)
    assert alpha / 2 <= result.flagged.mean() <= 2.5 * alpha
    assert_array_equal(result.flagged, result.p_value < alpha)


@pytest.mark.parametrize(("shape", "count"), SHAPES)
def test_gaussian_rows_keep_the_textbook_limits(shape, count):
    for rows, model in tables("gaussian", shape, count):
        whole, part = (ea.outliers(model, some, training=True) for some in (rows, rows[:1]))
        assert limits(whole) == limits(part)


@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
@pytest.mark.parametrize("standardize", [False, True])
def test_few_rows_of_real_skewed_tables_are_flagged(load, standardize):
    rows = load().data
    assert (
        ea.outliers(ea.fit(rows, "auto", standardize), rows, training=True).flagged.mean() <= 0.025
    )


@pytest.mark.parametrize("share", [0.02, 0.04, 0.08])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rare_answers_are_not_gross_faults(share, dtype):
    rows = (np.random.default_rng(0).random((600, 3)) < share).astype(dtype)
    assert ea.outliers(ea.fit(rows, 1), rows, training=True).flagged.mean() <= 0.025
    rows[:12, 1] = 99
    assert ea.outliers(ea.fit(rows, 1), rows, training=True).flagged[:12].all()


@pytest.mark.parametrize("n_columns", [1, 4, 30])
def test_rows_that_are_mostly_zero_keep_their_rate_and_show_their_faults(n_columns):
    rng = np.random.default_rng(0)
    rows = rng.lognormal(size=(3000, n_columns)) * (rng.random((3000, 1)) < 0.2)
    assert ea.outliers(ea.fit(rows, 1), rows, training=True).flagged.mean() <= 0.025
    rows[:60, 0] = 9999
    flagged = ea.outliers(ea.fit(rows, 1), rows, training=True).flagged
    assert flagged[:60].all()
    assert flagged[60:].mean() <= 0.025


def test_calibrating_on_rows_that_all_tie_flags_none():
    rows = np.tile([[1.0, 2.0], [4.0, 7.0]], (150, 1))
    assert not ea.outliers(ea.calibrate(ea.fit(rows, 1), rows), rows).flagged.any()


def spoiled(name, fault, share, seed, shape=(1000, 12)):
    rng = np.random.default_rng(seed)
    rows, count = DRAWS[name](rng, shape), max(int(share * shape[0]), 1)
    if fault == "cluster":
        rows[:count] += 50 * rows.std()
    else:
        sizes = np.geomspace(3000, 100, count) if fault == "any size" else 100
        rows[np.arange(count), rng.integers(shape[1], size=count)] += sizes * rows.std()
    return rows, count


@pytest.mark.parametrize("share", [0.001, 0.01, 0.05])
@pytest.mark.parametrize("fault", ["cells", "any size", "cluster"])
@pytest.mark.parametrize("name", ["gaussian", "log-normal", "t(5)", "counts"])
def test_gross_faults_do_not_hide(name, fault, share):
    for seed in range(2):
        rows, count = spoiled(name, fault, share, seed)
        model = ea.fit(rows, 3)
        calibrated = ea.calibrate(model, rows)
        for result in (ea.outliers(model, rows, training=True), ea.outliers(calibrated, rows)):
            assert result.flagged[:count].all()
            # Faults hold one another's T² down, and the limit on a long tail gives way to them.
            most = 0.025 if name == "gaussian" or share < 0.01 else 0.05
            assert result.flagged[count:].mean() <= most


@pytest.mark.parametrize("name", ["gaussian", "log-normal", "counts"])
def test_gross_faults_do_not_widen_the_limits(name):
    rows, count = spoiled(name, "cells", 0.04, 0, (4000, 30))
    found = []
    for some in (rows[count:], rows):
        model = ea.fit(some, 3)
        results = (
            ea.outliers(model, some, training=True),
            ea.outliers(ea.calibrate(model, some), some),
        )
        found.append(np.array([limits(result) for result in results]))
    assert (found[1] <= 1.25 * found[0]).all()


def test_a_robust_fit_of_skewed_rows_flags_its_cluster_and_few_others():
    rows, count = spoiled("log-normal", "cluster", 0.2, 0)
    flagged = ea.outliers(ea.fit(rows, 3, robust=True), rows, training=True).flagged
    assert flagged[:count].all()
    assert flagged[count:].mean() <= 0.025


@pytest.mark.parametrize("missing", ["drop", "impute"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rows_and_their_batches_agree(kind, missing, tmp_path):
    rows = with_holes(np.random.default_rng(0).lognormal(size=(400, 8)), 0.01)
    rows[5, 1:] = np.nan
    model, data = ea.fit(rows, 2, missing=missing), KINDS[kind](rows, tmp_path)
    expected = ea.outliers(model, rows, training=True)
    assert expected.rule.from_rows
    for result in (
        ea.outliers(model, data, training=True),
        *ea.outlier_batches(model, data, 0.01, True),
    ):
        assert_allclose(limits(result), limits(expected), rtol=1e-6)


def test_the_sample_of_a_long_table_does_not_depend_on_its_batches():
    ((rows, model),) = tables("log-normal", (70_000, 5), 1)
    whole, split = (ea.outliers(model, x, training=True) for x in (rows, np.array_split(rows, 9)))
    assert_allclose(limits(split), limits(whole))


def test_neither_new_rows_nor_some_fitted_ones_move_a_limit():
    ((rows, model),) = tables("log-normal", (500, 8), 1)
    before = limits(ea.outliers(model, rows[0]))
    ea.outliers(model, rows, training=True)
    assert limits(ea.outliers(model, rows)) == limits(ea.outliers(model, 50 * rows)) == before
    for some in (rows[0], rows[0].tolist(), rows[:200], iter([rows])):
        assert not ea.outliers(model, some, training=True).rule.from_rows


def test_weights_are_those_of_the_fitted_rows():
    rows, weights = np.random.default_rng(0).lognormal(size=(2000, 8)), np.arange(2000) % 3
    model = ea.fit(rows, 2, weights=weights)
    flagged = ea.outliers(model, rows, training=True, weights=weights).flagged
    assert np.average(flagged, weights=weights) <= 0.025
    with pytest.raises(ea.EigenaxisError, match="need training=True"):
        ea.outliers(model, rows, weights=weights)


def test_the_chart_draws_the_limits_that_outliers_gives():
    ((rows, model),) = tables("log-normal", (500, 8), 1)
    result = ea.outliers(model, rows, training=True)
    spec = ea.plot.outliers(model, rows).to_json()
    assert all(repr(limit) in spec for limit in limits(result))
