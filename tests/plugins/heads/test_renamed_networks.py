import numpy as np
import pytest

from spanfuse import Classifier


@pytest.mark.parametrize("spec", ["mlp", "wbsnn"])
def test_a_network_does_not_depend_on_the_names_of_the_classes(spec):
    X = np.random.default_rng(0).normal(size=(80, 3))
    y, renamed = X.argmax(axis=1), np.array([2, 0, 1])
    model = Classifier(spec, {"head.solver.epochs": 3, "calibrate": False}, random_state=0)
    one, other = (model.fit(X[:60], labels[:60]).predict_proba(X[60:]) for labels in (y, renamed[y]))
    np.testing.assert_allclose(one, other[:, renamed], atol=1e-4)
