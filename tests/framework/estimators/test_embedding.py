"""`embed`: rows in the directions that the model uses."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from samples import blobs, wave
from spanfuse import Classifier, Regressor, load


@pytest.mark.parametrize("spec", ["svc", "knn", "bls"])
def test_distances_are_those_of_the_centred_log_probabilities(spec, tmp_path):
    X, y = blobs(80, n_classes=4)
    model = Classifier(spec, random_state=0).fit(X[:60], y[:60])
    points, logs = model.embed(X), model.predict_log_proba(X)
    assert points.shape == (80, 3)
    np.testing.assert_allclose(pdist(points), pdist(logs - logs.mean(axis=1, keepdims=True)), atol=1e-6)
    model.save(tmp_path / "m")
    np.testing.assert_allclose(load(tmp_path / "m").embed(X[70:71]), points[70:71], atol=1e-4)


def test_two_learned_classes_give_the_log_odds_of_the_second():
    X, y = blobs(60)
    model = Classifier("svc").fit(X, y, sample_weight=y != 1)
    logs = model.predict_log_proba(X[y != 1])
    np.testing.assert_allclose(model.embed(X[y != 1]) * 2**0.5, logs[:, 2:] - logs[:, :1])


def test_a_regressor_has_a_direction_for_each_target():
    X, y = wave(40)
    model = Regressor("knn").fit(X, y)
    np.testing.assert_array_equal(model.embed(X), model.predict(X)[:, None])
