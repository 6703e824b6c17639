import json
from dataclasses import replace
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from shared_data import shared_path

import eigenaxis as ea
from eigenaxis.analysis.loadings import leading_variables
from eigenaxis.analysis.uncertainty import close_axes, close_axes_notes, standard_errors

COLUMNS = list("abcd")


def close(actual, expected):
    assert_allclose(actual, np.reshape(expected, actual.shape), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("run", ["factominer", "factominer_unscaled", "factominer_weighted"])
def test_values_match_factominer(run):
    compared = 0
    for path in sorted(shared_path("reference").glob("*.json")):
        everything = json.loads(path.read_text())
        if not (reference := everything.get(run)):
            continue
        frame = pd.read_csv(path.with_suffix(".csv")).iloc[everything["rows_used"]]
        weights = reference["row_w"] if run == "factominer_weighted" else None
        options = {"weights": weights, "columns": everything["columns"]}
        model = ea.fit(frame, reference["ncp"], reference["scale_unit"], **options)
        numbers, groups = reference["quanti_sup"], reference["quali_sup"]
        names = [name for part in (numbers, groups) if part for name in part["columns"]]
        result = ea.interpret(model, frame, names, weights)
        signs = np.sign((result.loadings * reference["var_coord"]).sum(axis=0))
        close(result.loadings * signs, reference["var_coord"])
        close(result.correlations * signs, reference["var_cor"])
        close(result.column_cos2, reference["var_cos2"])
        close(result.column_contributions, reference["var_contrib"])
        close(result.row_scores * signs, reference["ind_coord"])
        close(result.row_cos2, reference["ind_cos2"])
        close(result.row_contributions, reference["ind_contrib"])
        close(result.row_distances, reference["ind_dist"])
        if numbers:
            close(result.supplementary_numbers.loadings * signs, numbers["coord"])
            close(result.supplementary_numbers.correlations * signs, numbers["cor"])
            close(result.supplementary_numbers.cos2, numbers["cos2"])
        if groups:
            close(result.supplementary_categories.scores * signs, groups["coord"])
            close(result.supplementary_categories.cos2, groups["cos2"])
            close(result.supplementary_categories.v_test * signs, groups["v_test"])
            close(result.supplementary_categories.eta2, groups["eta2"])
            compared += bool(numbers)
    assert compared


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 4)) @ rng.normal(size=(4, 4)) + 5, columns=COLUMNS)
    frame.insert(0, "id", [f"r{at}" for at in range(60)])
    return frame.assign(y=frame.a + rng.normal(size=60), g=np.where(frame.b > 5, "high", "low"))


@pytest.mark.parametrize("ddof", [0, 1])
@pytest.mark.parametrize("standardize", [False, True])
def test_definitions(frame, standardize, ddof):
    model = ea.fit(frame, None, standardize, ddof, columns=COLUMNS)
    result = ea.interpret(model, frame, ["a", "g"])
    scores = model.transform(frame[COLUMNS].to_numpy())
    close(result.correlations, np.corrcoef(frame[COLUMNS].T, scores.T)[:4, 4:])
    close(result.row_cos2.sum(axis=1), np.ones(60))
    close(result.row_contributions, 100 * scores**2 / (60 - ddof) / model.variances)
    close(result.supplementary_numbers.loadings["a"], result.loadings["a"])
    close(result.supplementary_categories.scores["g=low"], scores[frame.g == "low"].mean(axis=0))
    eta = np.corrcoef(frame.g == "high", scores.T)[0, 1:]
    close(result.supplementary_categories.eta2["g"], eta**2)
    close(result.supplementary_categories.v_test["g=high"], eta * 59**0.5)


def test_every_kind_of_data_agrees(frame, tmp_path):
    model = ea.fit(frame, 2, True, columns=COLUMNS)
    expected = ea.interpret(model, frame, ["y", "g"])
    frame.to_csv(tmp_path / "t.csv", index=False)
    rows, values = frame[COLUMNS].to_numpy(), {"y": frame.y.to_numpy(), "g": frame.g.tolist()}
    named = [pl.from_pandas(frame), pl.from_pandas(frame).to_arrow(), tmp_path / "t.csv"]
    cases = [(data, ["y", "g"]) for data in (*named, dd.from_pandas(frame, 3))]
    cases += [(rows, frame[["y", "g"]]), (iter(np.split(rows, 3)), values)]
    cases += [(scipy.sparse.csr_array(rows), values), (da.from_array(rows, (25, 2)), values)]
    for at, (data, supplementary) in enumerate(cases):
        result = ea.interpret(model, data, supplementary)
        close(result.row_cos2, expected.row_cos2)
        close(
            result.supplementary_numbers.correlations, expected.supplementary_numbers.correlations
        )
        close(result.supplementary_categories.cos2, expected.supplementary_categories.cos2)
        if at < len(named):
            close(result.row_contributions["r7"], expected.row_contributions["r7"])


def test_weights_are_repeats(frame):
    frame["w"] = np.arange(60) % 4
    repeated = frame.loc[frame.index.repeat(frame.w)]
    model = ea.fit(repeated, 2, columns=COLUMNS)
    weighted, plain = (
        ea.interpret(model, frame, ["y", "g"], "w"),
        ea.interpret(model, repeated, ["y", "g"]),
    )
    for name in ("supplementary_numbers", "supplementary_categories"):
        for actual, expected in zip(getattr(weighted, name), getattr(plain, name), strict=True):
            close(actual, expected)
    assert "weights" not in weighted.text()
    assert "pass the same ones" in ea.interpret(model, frame).text()


def test_missing_cells_and_offsets(frame):
    frame.loc[3, "a"] = frame.loc[5, "y"] = frame.loc[7, "g"] = np.nan
    frame["time"] = 1_700_000_000_000_000_000 + np.arange(60)
    model = ea.fit(frame, 2, columns=COLUMNS, missing="drop")
    result = ea.interpret(model, frame, ["y", "g", "time"])
    assert np.isnan(result.row_cos2[3]).all()
    close(np.nansum(result.row_contributions, axis=0), [100, 100])
    first = pd.Series(result.row_scores[:, 0])
    expected = [first.corr(frame.y), first.corr(pd.Series(range(60)))]
    close(result.supplementary_numbers.correlations[:, 0], expected)
    assert result.supplementary_categories.counts.sum() == 58
    assert "y, g" in result.text("ko")


def test_constant_columns_empty_axes_and_a_row_at_the_mean():
    rows = [[1, 7], [2, 7], [3, 7]]
    result = ea.interpret(ea.fit(rows, 2, True), rows, {"same": [4, 4, 4], "one": ["x"] * 3})
    close(result.correlations, [[1, 0], [0, 0]])
    close(result.row_cos2, [[1, 0], [0, 0], [1, 0]])
    close(result.row_contributions, [[50, 0], [0, 0], [50, 0]])
    close(result.supplementary_numbers.correlations, [0, 0])
    close(result.supplementary_categories.v_test, [0, 0])
    assert result.leading_variables[1] == ()


def test_rows_are_read_only_when_asked_for():
    rows, read = np.random.default_rng(1).normal(size=(3000, 5)), []

    def batches():
        for batch in np.split(rows, 10):
            read.append(1)
            yield batch

    result = ea.interpret(ea.fit(rows, 2), batches)
    assert result.column_cos2.shape == (5, 2)
    assert len(read) == 1
    assert result.row_cos2.shape == result.row_contributions.shape == (3000, 2)
    assert len(read) == 10


def test_leading_variables_are_chosen_by_correlation():
    table = ea.read(Path(__file__).resolve().parents[2] / "examples" / "penguins.csv")
    model = ea.fit(table, standardize=True, columns=table.columns[:4], missing="drop")
    first, *_, last = leading_variables(model)
    assert [round(one.correlation, 2) for one in first] == [0.96, 0.91, 0.76, -0.66]
    assert first[2].name == "bill_length_mm"
    assert first[2].contribution == pytest.approx(100 * model.components[0, 0] ** 2)
    assert [one.name for one in last] == ["flipper_length_mm"]


def test_leading_variables_do_not_go_by_a_columns_unit():
    signal, noise = np.random.default_rng(0).normal(size=(2, 500))
    model = ea.fit(np.c_[100 * signal, signal / 100, 30 * noise], columns=list("abc"))
    assert {one.name for one in leading_variables(model)[0]} == {"a", "b"}


@pytest.mark.parametrize("standardize", [False, True])
def test_standard_errors_match_the_spread_over_samples(standardize):
    rng = np.random.default_rng(2)
    mixing = np.diag([5, 2.5, 1.2, 0.5]) @ np.linalg.qr(rng.normal(size=(4, 4)))[0]
    models = [ea.fit(rng.normal(size=(500, 4)) @ mixing, None, standardize) for _ in range(600)]
    spread = np.std([model.variances for model in models], axis=0)
    assert_allclose(np.mean([standard_errors(m) for m in models], axis=0), spread, rtol=0.12)
    assert_allclose(
        np.mean([standard_errors(m.truncate(2)) for m in models], 0), spread[:2], rtol=0.2
    )


def test_close_axes_depend_on_the_sample_size():
    def model(n_rows):
        return ea.fit(ea.Moments.from_covariance(np.diag([9, 4, 3.6, 1]), n_rows=n_rows), 2)

    assert close_axes(model(190)) == ((2, 3),)
    assert "PC2–PC3" in repr(ea.interpret(model(190)))
    assert close_axes_notes(model(210)) == close_axes_notes(model(None)) == ()


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_a_run_of_close_axes_ends_at_the_first_one_discarded(count):
    moments = ea.Moments.from_covariance(np.diag([5, 4.8, 4.6, 4.4, 1]), n_rows=200)
    assert close_axes(ea.fit(moments, count)) == ((1, min(count + 1, 4)),)
    (note,) = close_axes_notes(replace(ea.fit(moments, 2), spectrum=None))
    assert "PC1–PC2, and perhaps later components" in note.text()


def test_four_points_have_no_close_axes():
    assert close_axes(ea.fit([[5, 3], [4, 4], [1, 1], [2, 0]])) == ()


def test_weights_follow_their_index_as_in_fit(frame):
    weights = pd.Series(np.arange(60) % 7 + 1.0)
    shuffled = weights.sample(frac=1, random_state=0)
    model = ea.fit(frame, 2, columns=COLUMNS, weights=shuffled)
    expected = 100 * weights.to_numpy()[:, None] * model.transform(frame[COLUMNS].to_numpy()) ** 2
    result = ea.interpret(model, frame, weights=shuffled)
    close(result.row_contributions, expected / weights.sum() / model.variances)


@pytest.mark.parametrize("ids", [[f"r{at}" for at in range(60)], range(100, 160)])
def test_supplementary_rows_are_matched_by_name(frame, tmp_path, ids):
    frame = frame.assign(id=ids)
    model = ea.fit(frame, 2, columns=COLUMNS)
    expected = ea.interpret(model, frame, ["y", "g"])
    rows, extra = frame[["id", *COLUMNS]], frame[["id", "y", "g"]].sample(frac=1, random_state=0)
    rows.to_csv(tmp_path / "t.csv", index=False)
    keyed = extra.reset_index(drop=True), pl.from_pandas(extra), extra.to_dict("list")
    kinds = rows, rows.set_index("id"), pl.from_pandas(rows), tmp_path / "t.csv"
    cases = [(data, given) for data in kinds for given in (*keyed, extra.set_index("id"))]
    cases += [(rows, extra[["y", "g"]]), (rows, {"y": extra.y, "g": frame.g})]
    if isinstance(ids[0], str):
        cases += [(data, keyed[0].rename(columns={"id": "who"})) for data in kinds]
    for data, given in cases:
        result = ea.interpret(model, data, given)
        close(result.supplementary_categories.eta2, expected.supplementary_categories.eta2)
        close(result.supplementary_numbers.cos2, expected.supplementary_numbers.cos2)


def test_a_series_made_from_an_array_goes_by_position(frame):
    model = ea.fit(frame, 2, columns=COLUMNS)
    expected = ea.interpret(model, frame, "y").supplementary_numbers.cos2
    for index in (frame.id, np.arange(60) % 30, np.arange(60) * 2):
        result = ea.interpret(model, frame.set_axis(index), frame.y)
        close(result.supplementary_numbers.cos2, expected)


def test_refusals(frame):
    model = ea.fit(frame, 2, columns=COLUMNS)
    for arguments, words in [
        ((frame, model), "model first"),
        ((model, frame, "Y2"), "no column"),
        ((model, frame, {"y": [1, 2]}), "2 values, but the data has 60"),
        ((model, lambda: iter([frame]), {"y": [1, 2]}), "2 values, but the data has 60"),
        ((model, frame[:30], frame.y[30:]), "has no row 0"),
        ((model, frame[:30], None, frame.a[30:].abs()), "weights cannot be matched"),
        ((model, frame[:30], frame[["id", "y"]][30:].to_dict("list")), "has no row 'r0'"),
        ((model, frame.set_index("g"), frame.set_index("g").y[::-1]), "repeats a name"),
        ((model, frame, {"y": np.full(60, np.inf)}), "infinite"),
        ((model, frame[COLUMNS].to_numpy(), "y"), "values themselves"),
        ((model, frame, None, "g"), "must be numbers"),
        ((model, None, "y"), "Pass the data"),
    ]:
        with pytest.raises(ea.EigenaxisError, match=words):
            ea.interpret(*arguments)


def test_rows_keep_their_index(frame):
    for data in (frame.set_index("id"), frame.set_index("id")[COLUMNS]):
        table = ea.interpret(ea.fit(data, 2), data).row_cos2.to_frame()
        assert table.index.equals(data.index)
