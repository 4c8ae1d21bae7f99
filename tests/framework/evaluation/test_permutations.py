"""Shuffles that keep the folds."""

import numpy as np
from sklearn.linear_model import RidgeClassifier

from spanfuse import evaluate
from spanfuse.evaluation import permutations


def test_they_keep_the_folds_stratified_unless_those_are_tiny_or_repeated(monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 4 == 0
    nulls, shuffle = [], permutations._shuffle
    monkeypatch.setattr(permutations, "_shuffle", lambda *given: nulls.append(shuffle(*given)) or nulls[-1])
    for settings, keeps_folds in (({"cv": 3}, True), ({"cv": 15}, False), ({"cv": 3, "repeats": 2}, False)):
        folds = evaluate(RidgeClassifier(), X, y, permutations=1, **settings)._comparison.folds
        assert (nulls[-1].folds is folds) == keeps_folds
        assert (nulls[-1].data.y != y).sum() > 10
        assert {nulls[-1].data.y[fold.test].sum() for fold in nulls[-1].folds} == {15 // settings["cv"]}


def test_p_values_of_noise_are_even():
    found = []
    for rng in map(np.random.default_rng, range(40)):
        X, y = rng.normal(size=(30, 4)), rng.permutation(30) < 12
        scores = evaluate(RidgeClassifier(), X, y, metrics="roc_auc", cv=2, permutations=4)
        found.append(scores.to_frame()["p_value"].iloc[0])
    # Each of the five values is as likely, so their mean has a deviation of 0.045.
    assert abs(np.mean(found) - 0.6) < 0.12
    assert len(set(found)) == 5
