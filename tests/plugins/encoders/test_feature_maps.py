"""pca, random-fourier, polynomial and pad."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures

from samples import blobs
from spanfuse import Regressor, Views, load
from spanfuse.api import DataError, TooLargeError


def encoded(encoder, X, new=None, backend="numpy"):
    model = Regressor({"encoders": [encoder], "head": "ridge"}, random_state=0, backend=backend)
    return model.fit(X, np.arange(len(X))).transform(X if new is None else new)


@pytest.mark.parametrize("n_columns", [12, 90])
@pytest.mark.parametrize(
    "settings", [{"n_components": 5}, {"n_components": 0.95}, {"n_components": 3, "whiten": True}], ids=str
)
def test_pca_is_scikit_learns(n_columns, settings, backend):
    X, new = np.split(blobs(60, 8, n_columns)[0] + 1e6, [40])
    expected = PCA(**settings, svd_solver="full").fit(X).transform(new)
    # scikit-learn whitens with n - 1.
    expected *= np.sqrt(40 / 39) if "whiten" in settings else 1
    found = encoded({"use": "pca", **settings}, X, new, backend)
    np.testing.assert_allclose(found * np.sign(found[0] * expected[0]), expected, atol=1e-6)


def test_pca_keeps_no_empty_direction_and_pools_on_request():
    X = blobs(40)[0]
    assert encoded({"use": "pca", "whiten": True}, np.c_[X, X]).shape == (40, 4)
    assert not encoded({"use": "pca", "whiten": True}, np.ones((9, 3)), np.eye(3)).any()
    views = Views(a=X[:, :1], b=X[:, 1:])
    assert encoded({"use": "pca", "n_components": 2}, views).shape == (40, 3)
    np.testing.assert_allclose(encoded({"use": "pca", "pool": True}, views), encoded("pca", X))


@pytest.mark.sweep
@pytest.mark.parametrize("bandwidth", [5, "auto"])
def test_fourier_features_approach_the_rbf_kernel(bandwidth, backend):
    X = blobs(30)[0]
    features = encoded({"use": "random-fourier", "width": 20_000, "bandwidth": bandwidth}, X, backend=backend)
    gamma = 1 / X.var(axis=0).sum() if bandwidth == "auto" else 1 / 50
    np.testing.assert_allclose(features @ features.T, rbf_kernel(X, gamma=gamma), atol=0.03)


@pytest.mark.parametrize(
    "settings", [{}, {"degree": 1}, {"degree": 3}, {"degree": 6, "interaction_only": True}], ids=str
)
def test_polynomial_is_scikit_learns(settings, backend):
    X = blobs(20)[0]
    expected = PolynomialFeatures(**settings, include_bias=False).fit_transform(X)
    np.testing.assert_allclose(encoded({"use": "polynomial", **settings}, X, backend=backend), expected)


def test_polynomial_refuses_what_it_cannot_hold():
    with pytest.raises(TooLargeError, match="`degree`"):
        encoded({"use": "polynomial", "degree": 5}, np.eye(20, 784))
    with pytest.raises(DataError, match="overflow"):
        encoded("polynomial", 1e200 * np.eye(3))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [[1, 2, 3], [4, 0, 0], [0, 0, 0]]),
        ({"recent": "last"}, [[3, 2, 1], [4, 0, 0], [0, 0, 0]]),
        ({"recent": "last", "length": 2}, [[3, 2], [4, 0], [0, 0]]),
    ],
)
def test_pad_puts_the_most_recent_value_first(settings, expected):
    assert encoded({"use": "pad", **settings}, [[1, 2, 3], [4], []]).tolist() == expected


def test_sequences_of_one_length_at_fit_may_be_ragged_later():
    found = encoded(
        {"use": "pad", "recent": "last"}, Views(X=np.fromiter([[1, 2], [3, 4]], object)), [[5], [6, 7, 8]]
    )
    assert found.tolist() == [[5, 0], [8, 7]]


@pytest.mark.parametrize(("wanted", "n_kept"), [(1, 1), (1.0, 4), (None, 4), (3.0, 3)])
def test_pca_tells_one_component_from_all_the_variance(wanted, n_kept, tmp_path):
    rows = np.random.default_rng(0).standard_normal((30, 4))
    spec = {"encoders": [{"use": "pca", "n_components": wanted}], "head": "ridge"}
    Regressor(spec).fit(rows, rows[:, 0]).save(tmp_path / "m")
    assert load(tmp_path / "m").fit(rows, rows[:, 0]).report_["n_components"] == n_kept
