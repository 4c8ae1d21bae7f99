"""Arrays, rivals and functions in an experiment, searches inside its folds, and outdated results."""

import runpy

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from samples import blobs
from spanfuse import Classifier, Views, evaluate, read, run_experiment, tune
from spanfuse.api import DataError, SpecError
from spanfuse.runtime.registry import installed
from spanfuse.tuning.searched import SearchedRun

X, Y = blobs(60, spread=4)
POOR = {"extends": "svc", "head": {"C": 1e-4}, "search": {"head.C": [1e-5, 1]}}


def means(found):
    return found.to_frame().set_index(["data", "model", "metric"])["mean"]


def n_fitted(found):
    return int(next(one for one in map(str, found.notes) if "still to be" in one).split()[1])


def test_arrays_estimators_and_functions_give_the_scores_of_evaluate():
    data = {
        "plain": (X, Y),
        "grouped": (Views(a=X[:, :2], b=X[:, 2:]), Y, np.arange(60) // 2),
        "read": read("wine"),
    }
    models = {"svc": "svc", "theirs": RidgeClassifier(), "ours": Classifier("svc", {"head.C": 0.1})}
    found = run_experiment({"data": data, "specs": models, "metrics": ["mcc", accuracy_score], "cv": 3})
    for name, given in data.items():
        rows, groups = (given[:2], given[2:]) if isinstance(given, tuple) else ([given], ())
        expected = evaluate(
            models, *rows, groups=next(iter(groups), None), metrics=["mcc", accuracy_score], cv=3
        )
        assert (
            means(found)[name].to_dict()
            == expected.to_frame().set_index(["model", "metric"])["mean"].to_dict()
        )


def test_what_is_no_data_set_or_has_no_name_is_refused():
    with pytest.raises(DataError, match=r"\(X, y\).*not a ndarray"):
        run_experiment({"data": {"mine": X}, "specs": ["svc"]})
    with pytest.raises(SpecError, match="Name the others in a dict"):
        run_experiment({"data": ["iris"], "specs": ["svc", RidgeClassifier()]})


def test_a_search_is_run_on_each_folds_training_rows_alone(monkeypatch):
    study = {"data": {"wine": "wine"}, "specs": {"poor": POOR}, "cv": 2, "trials": 3}
    sizes, fit = [], Classifier._fit
    monkeypatch.setattr(
        Classifier, "_fit", lambda self, X, *a, **k: sizes.append(len(X)) or fit(self, X, *a, **k)
    )
    assert means(run_experiment(study))["wine", "poor", "accuracy"] > 0.9
    # Each fold tries both values on two thirds of its 89 rows, and then the winner's fit.
    assert [size if size == 89 else round(size, -1) for size in sizes] == ([60] * 6 + [89]) * 2
    monkeypatch.setattr(SearchedRun, "fit", None)
    assert means(run_experiment(study | {"trials": 0}))["wine", "poor", "accuracy"] < 0.5
    assert means(run_experiment(study | {"sweep": {"head.C": [1e-4]}})).iloc[0] < 0.5


def test_a_rival_is_fitted_again_only_if_its_settings_or_its_code_change(tmp_path):
    def fitted(alpha, function):
        rival = make_pipeline(FunctionTransformer(function), RidgeClassifier(alpha))
        return n_fitted(
            run_experiment({"data": {"d": (X, Y)}, "specs": {"r": rival}, "cv": 2}, results=tmp_path)
        )

    assert [fitted(1, lambda x: x + 1), fitted(1, lambda x: x + 1), fitted(2, lambda x: x + 1)] == [1, 0, 1]
    assert fitted(1, lambda x: x + 2) == 1


CELL = """
from dataclasses import dataclass
from spanfuse.api import Floats, Head, Scorer, register

SIGN, CALLS = {sign}, []

def signed(weights):
    return SIGN * weights * {helper}

@dataclass(frozen=True)
class CellScorer(Scorer):
    weights: Floats

    def scores(self, x, backend):
        return x.table(backend).dense() @ self.weights * {scorer}

@register
class Mine(Head):
    name = "mine"
    unused: float = 1.0

    def fit(self, x, y, ctx):
        CALLS.append(1)
        return CellScorer(signed(x.table(ctx.backend).dense().T @ y.values))
"""


@pytest.mark.parametrize("place", ["sign", "helper", "scorer"])
def test_a_mended_plugin_is_fitted_again(place, tmp_path, monkeypatch):
    monkeypatch.setattr(installed(), "entries", dict(installed().entries))

    def define(value):
        (tmp_path / "cell.py").write_text(CELL.format(**{"sign": 1, "helper": 1, "scorer": 1, place: value}))
        runpy.run_path(str(tmp_path / "cell.py"), run_name="__main__")

    spec = {"encoders": ["standardize"], "head": "mine"}
    study, searched = (
        {"data": ["wine"], "specs": {"mine": spec}, "cv": 2},
        spec | {"search": {"head.unused": [2]}},
    )
    found = []
    for value in (-1, -1, 1):
        define(value)
        found.append(run_experiment(study, results=tmp_path))
    assert list(map(n_fitted, found)) == [1, 0, 1]
    assert means(found[0]).iloc[0] < 0.1 < 0.9 < means(found[2]).iloc[0]
    tune(searched, X, Y, trials=1, cv=2, study=tmp_path / "study")
    define(-1)
    with pytest.raises(DataError, match="code of the plugins"):
        tune(searched, X, Y, trials=1, cv=2, study=tmp_path / "study")
