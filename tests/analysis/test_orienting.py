import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from row_kinds import planted

import eigenaxis as ea

FRAME = pd.DataFrame(planted(300, 5, 3), columns=list("abcde"))


def with_axes(axes, variances):
    return ea.fit(ea.Moments.from_covariance(np.transpose(axes) * variances @ axes), len(axes))


@pytest.mark.parametrize("column", ["c", " C", 2, -3])
def test_every_component_rises_with_the_column(column):
    model = ea.fit(FRAME, standardize=True)
    oriented = model.oriented(column)
    assert (model.transform(FRAME).corrwith(FRAME["c"]) < 0).any()
    assert (oriented.transform(FRAME).corrwith(FRAME["c"]) > 0).all()
    assert_allclose(oriented.reconstruct(FRAME), model.reconstruct(FRAME))


def test_the_signs_outlast_saving_truncating_and_calibrating(tmp_path):
    model = ea.fit(FRAME, 4).oriented("a").oriented("c")
    ea.calibrate(model.truncate(3), FRAME).save(tmp_path / "model.eax")
    loaded = ea.load(tmp_path / "model.eax")
    assert_array_equal(loaded.components, model.components[:3])
    assert [note.parameters for note in loaded.notes] == [{"column": "c"}]
    assert (ea.bootstrap(loaded, FRAME, 100).loadings[2].mean(axis=1) > 0).all()


@pytest.mark.parametrize("method", ["varimax", "promax", "oblimin"])
def test_rotated_scores_rise_with_the_column(method):
    for column in "abc":
        rotated = getattr(ea, method)(ea.fit(FRAME, 3, standardize=True).oriented(column))
        assert (rotated.transform(FRAME).corrwith(FRAME[column]) > 0).all()


def test_rolling_windows_keep_their_signs():
    rows = np.random.default_rng(0).normal(size=(600, 2)) * [3, 1] @ [[1, 1], [1, -1]]
    models = [ea.fit(rows[start : start + 100]) for start in range(0, 500, 10)]
    assert len({np.sign(model.components[1, 0]) for model in models}) == 2
    for at in range(1, len(models)):
        models[at] = models[at].oriented(models[at - 1])
    assert len({np.sign(model.components[1, 0]) for model in models}) == 1


def test_swapped_components_are_matched():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 3)))[0].T
    first, second = with_axes(axes, [3, 2, 1]).oriented(1), with_axes(axes, [1, 3, 2]).oriented(0)
    found = ea.compare(first, second)
    assert found.order.tolist() == [2, 0, 1]
    assert_allclose([found.cosines, found.angles], [[1] * 3, [0] * 3], atol=1e-12)
    assert_allclose(second.components[found.order] * found.signs[:, None], first.components)
    assert_allclose(second.oriented(first).components[found.order], first.components)
    assert ea.compare(first.truncate(1), second).order.tolist() == [2]
    assert "PC3" in found.text("ko")


def test_angles_are_those_between_the_subspaces():
    turned = [[1, 0, 0], [0, np.cos(0.3), np.sin(0.3)]]
    found = ea.compare(with_axes(np.eye(3)[:2], [2, 1]), with_axes(turned, [2, 1]))
    assert_allclose([found.cosines, found.angles], [[1, np.cos(0.3)], [0.3, 0]], atol=1e-7)


def test_columns_are_matched_by_name_and_counts_may_differ():
    first, second = ea.fit(FRAME, 2).oriented("b"), ea.fit(FRAME[list("edcba")], 4)
    assert_allclose(ea.compare(second, first).cosines, [1, 1])
    assert_allclose(second.oriented(first).components[:2, ::-1], first.components)
    assert_allclose(first.oriented(second).components, second.components[:2, ::-1])


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("aa", "Did you mean 'a'"),
        ("same", "does not vary"),
        (6, "6 columns"),
        (FRAME, "DataFrame"),
        (ea.fit(FRAME), "only one of them has 'same'"),
        (ea.fit(FRAME.to_numpy()), "one has 6 and the other 5"),
    ],
)
def test_refusals_name_the_cause(reference, words):
    with pytest.raises(ea.EigenaxisError, match=words):
        ea.fit(FRAME.assign(same=1.0)).oriented(reference)
