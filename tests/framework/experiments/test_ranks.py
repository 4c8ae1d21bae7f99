"""Tests across data sets, against SciPy and against counts by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import friedmanchisquare
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

from samples import blobs
from spanfuse import run_experiment
from spanfuse.api import DataError
from spanfuse.experiments.ranks import alike_runs, friedman, holm


def test_friedmans_test_is_scipys_with_ties():
    merits = pd.DataFrame(np.random.default_rng(0).integers(4, size=(12, 4)) + np.arange(4) // 2)
    found, expected = friedman(merits), friedmanchisquare(*merits.T.to_numpy())
    assert (found["statistic"], found["p_value"]) == pytest.approx(tuple(expected))


def test_holms_correction_steps_down():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.005, 0.9])), [0.09, 0.04, 0.09, 0.025, 0.9])


@pytest.mark.parametrize(
    ("differing", "runs"),
    [
        ([], [(0, 3)]),
        (["ac", "ad", "bd"], [(0, 1), (1, 2), (2, 3)]),
        (["bc"], [(0, 1), (2, 3)]),
        (["ab", "bc", "cd"], []),
    ],
)
def test_a_bar_never_joins_two_models_that_differ(differing, runs):
    pairs = pd.DataFrame([(*pair, 0.01) for pair in differing], columns=["model", "other", "p_value"])
    assert alike_runs("abcd", pairs) == runs


def test_a_model_that_always_wins_has_the_exact_p_value():
    data = {f"set {seed}": blobs(60, spread=1, seed=seed) for seed in range(7)}
    models = {"guess": DummyClassifier(), "$bayes": GaussianNB(), "twin": GaussianNB()}
    found = run_experiment({"data": data, "specs": models, "metrics": ["accuracy", "log_loss"], "cv": 2})
    pairs = found.comparisons.set_index(["metric", "model", "other"])
    for metric in ("accuracy", "log_loss"):
        assert pairs.loc[metric, "guess", "twin"].tolist() == pytest.approx([0, 0, 7, 2 / 2**7, 3 * 2 / 2**7])
        assert pairs.loc[metric, "$bayes", "twin"].tolist() == [0, 7, 0, 1, 1]
        assert found.friedman.loc[metric].tolist() == pytest.approx([7, 14, np.exp(-7)])
    (axes,) = found.plot_ranks().axes
    assert [one.get_text().strip() for one in axes.texts] == [
        r"\$bayes (1.50)",
        "twin (1.50)",
        "guess (3.00)",
    ]
    assert len(axes.lines) == 3 + 1
    with pytest.raises(DataError, match="scores by 'mcc'"):
        found.plot_ranks("mcc")
