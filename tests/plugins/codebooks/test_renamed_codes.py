import numpy as np
import pytest

from spanfuse import Classifier


@pytest.mark.parametrize("codebook", ["dense", "sparse", "hadamard", "adaptive"])
def test_a_class_keeps_its_code_word_under_another_name(codebook):
    X = np.random.default_rng(0).normal(size=(140, 7))
    y, renamed = X.argmax(axis=1), np.array([3, 0, 6, 1, 5, 2, 4])
    model = Classifier({"codebook": codebook, "head": "svm"}, random_state=0)
    one, other = (model.fit(X[:120], labels[:120]).predict_proba(X[120:]) for labels in (y, renamed[y]))
    np.testing.assert_allclose(one, other[:, renamed], atol=1e-5)
