"""Searches and experiments score the positive class, and say which it is."""

import numpy as np
import pandas as pd
import pytest

from spanfuse import run_experiment, tune

X = np.random.default_rng(0).normal(size=(100, 2))
Y = np.where(np.arange(100) % 4 == 0, "a", "b")


@pytest.mark.parametrize(("positive", "share"), [("a", 0.25), ("b", 0.75)])
def test_a_search_aims_at_the_positive_class(positive, share):
    best = tune("svc", X, Y, trials=1, cv=2, metric="average_precision", positive=positive)
    assert best.held_out["mean"].iloc[-1] == pytest.approx(share)
    assert f"The positive class is {positive!r}." in repr(best)


def test_an_experiment_names_it_only_for_the_metrics_that_depend_on_it(tmp_path):
    pd.DataFrame(X, columns=["u", "v"]).assign(y=Y).to_csv(tmp_path / "d.csv", index=False)
    data = {"mine": {"data": str(tmp_path / "d.csv"), "target": "y", "positive": "b"}}
    found = run_experiment({"data": data, "specs": ["svc"], "metrics": ["accuracy", "average_precision"]})
    assert "| accuracy | mine |" in found.to_markdown()
    assert "precision | mine (positive: b) |" in found.to_markdown()
