"""Scores of small folds, leaving one out, several metrics, and intervals that count groups."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict

from spanfuse import Classifier, Regressor

RNG = np.random.default_rng(0)
SUBJECT = np.repeat(np.arange(6), 4)
X = RNG.normal(size=(24, 3)) + 1.5 * (SUBJECT % 2)[:, None]
FRAME = pd.DataFrame(X).add_prefix("x").assign(subject=SUBJECT)
QUANTITY = 5 * (SUBJECT % 2) + X[:, 0] / 10


def results(run, y, options):
    FRAME.assign(y=y).to_csv("t.csv", index=False)
    result = run(f"evaluate svc t.csv --json --predictions p.csv {options}")
    return json.loads(result.out, parse_constant=pytest.fail), pd.read_csv("p.csv"), result.err


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("metric", "score"),
    [
        ("mcc", metrics.matthews_corrcoef),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("f1_macro", lambda *both: metrics.f1_score(*both, average="macro")),
        ("roc_auc", metrics.roc_auc_score),
        ("r2", metrics.r2_score),
        ("rmse", metrics.root_mean_squared_error),
    ],
)
def test_folds_too_small_for_the_metric_are_pooled(run, metric, score):
    y = QUANTITY if metric in ("r2", "rmse") else SUBJECT % 2
    (result,), saved, err = results(run, y, f"--groups subject --metric {metric}")
    assert result["mean"] == pytest.approx(score(saved["truth"], saved.iloc[:, -1]))
    assert (result["pooled"], f"{metric} is pooled" in err, "counts 6 groups" in err) == (True, True, True)
    assert result["interval"][0] < result["mean"] < result["interval"][1]


@pytest.mark.slow
@pytest.mark.parametrize("cv", ["loo", "24"])
def test_leave_one_out_is_scikit_learns_and_its_baseline_is_chance(run, cv):
    (result,), saved, _ = results(run, SUBJECT % 2, f"--drop subject --cv {cv}")
    expected = cross_val_predict(Classifier("svc"), X, SUBJECT % 2, cv=LeaveOneOut())
    assert saved["prediction"].tolist() == expected.tolist()
    assert (result["mean"], result["baseline"]["mean"]) == (np.mean(expected == SUBJECT % 2), 0.5)


@pytest.mark.parametrize("cv", ["logo", "leave-one-group-out", "6"])
def test_leave_one_group_out_is_scikit_learns(run, cv):
    (result,), *_ = results(run, QUANTITY, f"--groups subject --cv {cv}")
    expected = cross_val_predict(Regressor("svc"), X, QUANTITY, groups=SUBJECT, cv=LeaveOneGroupOut())
    assert result["mean"] == pytest.approx(metrics.r2_score(QUANTITY, expected), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [("--cv logo", "needs --groups"), ("--cv loo --in-order", "cannot go with"), ("--cv 1", "from 2")],
)
def test_a_bad_cv_is_named(run, options, message):
    assert message in run(f"evaluate svc table.csv {options}", 2).err


@pytest.mark.slow
def test_several_metrics_give_what_each_gives_alone(run):
    options = "--drop subject --cv 2 --by-view"
    together, *_ = results(run, SUBJECT % 2, f"{options} --metric mcc,log_loss --metric accuracy -o out.csv")
    assert pd.read_csv("out.csv")["metric"].tolist() == ["mcc", "log_loss", "accuracy"]
    for found in together:
        (alone,), *_ = results(run, SUBJECT % 2, f"{options} --metric {found['metric']}")
        assert alone | {"fit_seconds": 0} == found | {"fit_seconds": 0}
    assert "one metric" in run("tune svc t.csv --metric mcc --metric accuracy", 2).err


def test_a_small_error_is_printed_with_its_digits(run):
    (result,), *_ = results(run, QUANTITY * 1e-6, "--drop subject --metric rmse")
    printed = run("evaluate svc t.csv --drop subject --metric rmse").out.splitlines()[1].split()[1]
    assert float(printed) == pytest.approx(result["mean"], rel=0.01)


def test_a_search_pools_too_and_draws_no_conclusion_from_one_group(run):
    FRAME.assign(y=QUANTITY).to_csv("t.csv", index=False)
    command = "tune svc t.csv --groups subject --cv logo --trials 8 --metric rmse"
    out, err = run(command)
    assert ("rmse is pooled" in err, "With 1 held-out group" in out, "better" in out) == (True, True, False)
    found = json.loads(run(f"{command} --json").out, parse_constant=pytest.fail)
    assert found["held_out"]["difference"]["interval"] == [None, None]
    assert {len(trial["scores"]) for trial in found["trials"]} == {1}
