"""An analysis of a preprocessed model is that of a plain fit of the analysed values, or refuses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from plain_pca import CASES, COUNTS, HOLED, WEIGHTS, plain_pca

import eigenaxis as ea

CENTRED = [name for name, (_, options) in CASES.items() if options.get("center", True)]


@pytest.fixture(params=CENTRED)
def pair(request):
    """A model with its rows and weights, and the same for the values that it analyses."""
    rows, options = CASES[request.param]
    expected = plain_pca(rows, 2, **options)
    weights = expected.weights if "weights" in options else None
    plain = ea.fit(expected.analysed, 2, ddof=options.get("ddof"), weights=weights)
    ours = ea.fit(rows, 2, **options), rows, options.get("weights")
    return ours, (plain, expected.analysed, weights), expected.is_analysed, options


# Where cells were given means, outliers are judged with those cells imputed.
unfilled = pytest.mark.parametrize(
    "pair", [name for name in CENTRED if "missing" not in CASES[name][1]], indirect=True
)


@unfilled
def test_outliers(pair):
    *both, is_analysed, _ = pair
    ours, plain = (ea.outliers(m, rows, training=True, weights=w) for m, rows, w in both)
    for name in ("t2", "spe", "t2_limit", "spe_limit"):
        assert_allclose(getattr(ours, name), getattr(plain, name), 1e-6, err_msg=name)
    contributions = np.asarray(ours.contributions)
    assert_allclose(contributions[:, is_analysed], plain.contributions, atol=1e-6)
    assert not contributions[:, ~is_analysed].any()


@unfilled
def test_calibrating(pair):
    """Each fold finds its own scales and columns, so the limits need only be alike."""
    *both, _, options = pair
    ours, plain = (ea.outliers(ea.calibrate(m, rows, weights=w), rows) for m, rows, w in both)
    is_refitted = options.keys() & {"standardize", "top_columns"} or isinstance(
        options.get("scale"), str
    )
    limits = [(each.t2_limit, each.spe_limit) for each in (ours, plain)]
    assert_allclose(*limits, 0.5 if is_refitted else 1e-6)


def test_choosing(pair):
    (model, rows, _), (_, analysed, weights), _, options = pair
    chosen = ea.fit(rows, "auto", **options)
    plain = ea.fit(analysed, "auto", ddof=model.ddof, weights=weights)
    assert_allclose(chosen.variances, plain.variances)
    assert (chosen.weight_type, chosen.n_rows) == (model.weight_type, pytest.approx(model.n_rows))
    assert_allclose(chosen.weight_factor, model.weight_factor)
    choice = ea.choose_components(rows, **{n: v for n, v in options.items() if n != "ddof"})
    assert choice.rules == ea.choose_components(analysed, weights=weights).rules


def test_interpreting(pair):
    *both, is_analysed, _ = pair
    ours, plain = (ea.interpret(model, rows, weights=w) for model, rows, w in both)
    for name in ("row_cos2", "row_contributions", "row_distances"):
        assert_allclose(getattr(ours, name), getattr(plain, name), atol=1e-7, err_msg=name)
    for name in ("loadings", "correlations", "column_contributions"):
        assert_allclose(
            np.asarray(getattr(ours, name))[is_analysed], getattr(plain, name), atol=1e-7
        )


def test_a_robust_fit_leaves_out_wild_rows(pair):
    (_, rows, _), _, is_analysed, options = pair
    wild = rows.copy()
    # Three equal values among few, with this much of the weight, would pass for a category.
    wild[:3] = np.where(np.arange(14) == is_analysed.argmax(), [[1e7], [2e7], [3e7]], 0.01)
    model = ea.fit(wild, 2, robust=True, **options)
    assert model.outliers_left_out >= 3
    result = ea.outliers(model, wild, training=True, weights=options.get("weights"))
    assert result.flagged[:3].all()


def test_imputing_fills_the_cells_as_the_model_then_does(pair):
    (_, rows, weights), *_, options = pair
    holed = np.where(np.isnan(HOLED), np.nan, rows)
    model = ea.fit(holed, 2, **options | {"missing": "impute"})
    scores = model.transform(holed)
    weights = None if weights is None else weights * model.weight_factor
    variances = ea.moments(scores, model.ddof, weights).covariance.diagonal()
    assert_allclose(variances, model.variances, 0.01)


@pytest.mark.parametrize(
    "analysis",
    [
        lambda model: ea.outliers(model, COUNTS),
        lambda model: ea.calibrate(model, COUNTS),
        lambda model: ea.choose_components(model),
        lambda model: ea.interpret(model).correlations,
        lambda model: ea.varimax(model),
        lambda _: ea.fit(COUNTS, "auto", center=False),
        lambda _: ea.fit(COUNTS, "kaiser", center=False),
        lambda _: ea.fit(COUNTS, 2, center=False, robust=True),
        lambda _: ea.fit(HOLED, 2, center=False, missing="impute"),
    ],
)
def test_what_needs_the_mean_refuses_uncentred_rows(analysis):
    with pytest.raises(ea.EigenaxisError, match=r"mean.* With center=False"):
        analysis(ea.fit(COUNTS, 2, center=False))


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_outlier_limits_do_not_depend_on_the_scale_of_reliability_weights(unit):
    models = (ea.fit(COUNTS, 2, weights=WEIGHTS * u, weight_type="reliability") for u in (1, unit))
    first, second = (ea.outliers(model, COUNTS) for model in models)
    assert_allclose(first.p_value, second.p_value, 1e-6)


@pytest.mark.parametrize("share", [0.02, 0.1])
def test_a_mean_in_a_missing_cell_does_not_make_its_row_an_outlier(share):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6000, 3)) @ rng.normal(size=(3, 12)) + rng.normal(0, 0.3, (6000, 12))
    fitted, new = np.split(np.where(rng.random(rows.shape) < share, np.nan, rows), [1000])
    model = ea.fit(fitted, 3, missing="mean")
    for each in (model, ea.calibrate(model, fitted)):
        assert 0.003 < ea.outliers(each, new).flagged.mean() < 0.02
