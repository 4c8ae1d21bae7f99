"""What the classes and the groups are called does not reach the model."""

import numpy as np
import pytest

from spanfuse import Classifier, Views, evaluate
from spanfuse.evaluation.folds import folds_of
from spanfuse.inputs.dataset import Dataset

NAMES = np.array(["c", "a", "e", "b", "f", "d"])


def study(n_classes):
    rng = np.random.default_rng(n_classes)
    a, b = rng.normal(size=(2, 110, 6))
    return Views(a=a, b=b), (2 * a + b + rng.normal(size=a.shape))[:, :n_classes].argmax(axis=1)


def assert_same_model(spec, n_classes, groups=None, other_groups=None):
    X, y = study(n_classes)
    one = Classifier(spec, random_state=0).fit(X[:80], y[:80], groups=groups)
    other = Classifier(spec, random_state=0).fit(X[:80], NAMES[y[:80]], groups=other_groups)
    columns = np.searchsorted(other.classes_, NAMES[:n_classes])
    assert one.report_.get("chosen") == other.report_.get("chosen")
    np.testing.assert_allclose(one.predict_proba(X[80:]), other.predict_proba(X[80:])[:, columns], atol=1e-5)


@pytest.mark.sweep
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("spec", ["askf", "svc", "sparse", "voaskf"])
def test_renaming_the_classes_leaves_the_model(spec, n_classes):
    assert_same_model(spec, n_classes)


@pytest.mark.slow
def test_renaming_the_classes_leaves_the_choice_of_auto():
    assert_same_model("auto", 3)


def test_renaming_the_groups_too_leaves_the_model():
    groups = np.arange(80) // 3
    assert_same_model("askf", 3, groups, 100 - groups)


@pytest.mark.parametrize("groups", [None, np.arange(110) // 2])
def test_renaming_the_classes_leaves_the_scores_of_evaluate(groups):
    X, y = study(4)
    one, other = (evaluate("svc", X, labels, groups=groups).to_frame() for labels in (y, NAMES[y]))
    np.testing.assert_allclose(one["mean"], other["mean"])


def test_the_baseline_breaks_a_tie_whatever_the_classes_are_called():
    X, y = np.random.default_rng(0).normal(size=(23, 2)), np.r_[np.zeros(12, int), np.ones(11, int)]
    one, other = (evaluate("knn", X, labels, metrics=["accuracy"]).to_frame() for labels in (y, 1 - y))
    assert one["mean"].iloc[-1] == other["mean"].iloc[-1]


def test_renaming_classes_of_one_size_leaves_the_grouped_folds_of_evaluate():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, y, groups = rng.normal(size=(60, 2)), rng.permutation(60) % 5, rng.integers(0, 20, 60)
        one, other = (
            folds_of(Dataset.of(X, labels, groups, task="classification"), 5, [0]) for labels in (y, NAMES[y])
        )
        assert [fold.test.tolist() for fold in one] == [fold.test.tolist() for fold in other]
