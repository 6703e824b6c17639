"""The numbers that a lecture works out by hand, on the points (5,3), (4,4), (1,1), (2,0)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import eigenaxis as ea

POINTS = [[5, 3], [4, 4], [1, 1], [2, 0]]
ROOT_HALF = 0.5**0.5


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-13, atol=1e-14)


def test_mean_and_centring():
    moments = ea.moments(POINTS)
    assert moments.n_rows == 4
    assert moments.mean.tolist() == [3, 2]
    assert moments.center(POINTS).tolist() == [[2, 1], [1, 2], [-2, -1], [-1, -2]]


def test_covariance_has_divisor_n_unless_asked():
    assert ea.moments(POINTS).covariance.tolist() == [[2.5, 2], [2, 2.5]]
    close(ea.moments(POINTS, ddof=1).covariance, np.array([[10, 8], [8, 10]]) / 3)
    close(ea.fit(POINTS, ddof=1).variances, [6, 2 / 3])


def test_uncorrelated_is_not_independent():
    close(ea.moments([[-1, 1], [0, 0], [1, 1]]).covariance[0, 1], 0)


@pytest.mark.parametrize("ddof", [0, 1])
def test_standardising(ddof):
    moments = ea.moments(POINTS, ddof=ddof)
    scaled = moments.standardize(POINTS)
    close(moments.correlation, [[1, 0.8], [0.8, 1]])
    close(scaled.mean(axis=0), 0)
    close(scaled.var(axis=0, ddof=ddof), 1)
    model = ea.fit(POINTS, standardize=True, ddof=ddof)
    close(model.variances, [1.8, 0.2])
    close(model.transform(POINTS).var(axis=0, ddof=ddof), [1.8, 0.2])


def test_a_constant_column_is_set_aside():
    data = np.column_stack([POINTS, np.full(4, 7)])
    model = ea.fit(data, standardize=True, columns=["a", "b", "same"])
    close(model.variances, [1.8, 0.2])
    assert model.components[:, 2].tolist() == [0, 0]
    assert [note.parameters["columns"] for note in model.notes] == [["same"]]
    assert ea.moments(data).standardize(data)[:, 2].tolist() == [0] * 4
    close(model.reconstruct(data), data)


@pytest.mark.parametrize("degrees", [0, 45, -45, 17, 200])
def test_variance_and_error_along_a_direction(degrees):
    angle = np.radians(degrees)
    direction = 3 * np.array([np.cos(angle), np.sin(angle)])
    moments = ea.moments(POINTS)
    close(moments.variance_along(direction), 2.5 + 2 * np.sin(2 * angle))
    close(moments.reconstruction_error_along(direction), 2.5 - 2 * np.sin(2 * angle))


def test_principal_axes_and_explained_variance():
    model = ea.fit(POINTS)
    close(model.variances, [4.5, 0.5])
    close(np.polyval([1, -5, 2.25], model.variances), 0)
    close(model.components, ROOT_HALF * np.array([[1, 1], [1, -1]]))
    close(model.variance_ratio, [0.9, 0.1])
    close(model.total_variance, 5)
    close(ea.fit(POINTS, 1).variance_ratio, [0.9])
    assert model.notes == ()


@pytest.mark.parametrize("count", [1, 2])
def test_equal_eigenvalues_are_noted(count):
    model = ea.fit([[1, 0], [-1, 0], [0, 1], [0, -1]], count)
    close(model.variances, [0.5] * count)
    assert [note.code for note in model.notes] == ["fit.tied_axes"]
    assert "PC1 to PC2" in repr(model)


def test_scores():
    model = ea.fit(POINTS)
    close(model.transform([5, 3]), [3 * ROOT_HALF, ROOT_HALF])
    close(np.cov(model.transform(POINTS).T, ddof=0), np.diag([4.5, 0.5]))
    close(model.components.T * model.variances @ model.components, [[2.5, 2], [2, 2.5]])
    whitened = model.transform(POINTS, whiten=True)
    close(np.cov(whitened.T, ddof=0), np.eye(2))
    close(model.inverse_transform(whitened, whiten=True), POINTS)


def test_reconstruction():
    model = ea.fit(POINTS, 1)
    close(model.reconstruct([[5, 3]]), [[4.5, 3.5]])
    close(model.reconstruction_error([[5, 3]]), [0.5])
    close(model.reconstruction_error(POINTS).mean(), 5 - 4.5)


def test_mahalanobis_distance():
    moments = ea.moments(POINTS)
    close(moments.mahalanobis([[4, 3], [4, 1]], squared=True), [4 / 9, 4])
    close(moments.mahalanobis([4, 1]), 2)


def test_linear_maps():
    moments, axes = ea.moments(POINTS), ea.fit(POINTS).components.T
    close(moments.linear_map(axes).covariance, np.diag([4.5, 0.5]))
    close(moments.linear_map(axes).mean, [5 * ROOT_HALF, ROOT_HALF])
    close(moments.linear_map([1, 0]).covariance, [[2.5]])


def test_change_of_units():
    before = ea.Moments.from_covariance(np.diag([4, 1]))
    after = before.linear_map(np.diag([1, 10]))
    close(after.covariance, np.diag([4, 100]))
    close(ea.fit(before).components[0], [1, 0])
    close(ea.fit(after).components[0], [0, 1])
    close(before.mahalanobis([2, 1], squared=True), 2)
    close(after.mahalanobis([2, 10], squared=True), 2)
    close(before.mahalanobis([2, 10], squared=True), 101)
    assert [note.code for note in ea.fit(after).notes] == ["fit.dominant_column"]


def test_density_is_unchanged_by_rotating_onto_the_axes():
    expected = np.log(np.exp(-2 / 9) / (3 * np.pi))
    close(ea.moments(POINTS).log_density([4, 3]), expected)
    rotated = ea.Moments.from_covariance(np.diag([4.5, 0.5]))
    close(rotated.log_density(ea.fit(POINTS).transform([4, 3])), expected)


@pytest.mark.parametrize(("share", "count"), [(0.5, 1), (0.9, 1), (0.91, 2), (1.0, 2)])
def test_a_share_keeps_the_fewest_axes_that_reach_it(share, count):
    assert ea.fit(POINTS, share).n_components == count
    assert ea.fit(POINTS).truncate(share).n_components == count


def test_reprs_give_the_essentials():
    assert "4 rows × 2 columns, centred, divisor n\n" in repr(ea.fit(POINTS))
    assert "90.0%" in repr(ea.fit(POINTS))
    assert "divisor n − 1" in repr(ea.moments(POINTS, ddof=1))
