"""evaluate's baseline, intervals, metrics, splits and --by-view, against scikit-learn and the formulas."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import recall_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict, cross_val_score

from samples import blobs, wave
from spanfuse import Classifier, Regressor

X, Y = blobs([50, 25, 15], None, spread=5)
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(y=Y)
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


def results(run, options, frame=FRAME, specs="svc"):
    frame.to_csv("t.csv", index=False)
    return json.loads(run(f"evaluate {specs} t.csv --cv 3 --json {options}").out)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("metric", "scoring"),
    [
        *((name, name) for name in ("accuracy", "balanced_accuracy", "f1_macro", "r2")),
        ("mcc", "matthews_corrcoef"),
        ("roc-auc", "roc_auc_ovr"),
        ("log_loss", "neg_log_loss"),
        ("rmse", "neg_root_mean_squared_error"),
        ("mae", "neg_mean_absolute_error"),
    ],
)
def test_each_metric_and_its_baseline_are_scikit_learns(run, metric, scoring):
    rows, y, folds, models = X, Y, FOLDS, (Classifier("svc", random_state=0), DummyClassifier())
    if metric in ("r2", "rmse", "mae"):
        (rows, y), folds, models = (
            wave(),
            KFold(3, shuffle=True, random_state=0),
            (Regressor("svc"), DummyRegressor()),
        )
    (result,) = results(run, f"--metric {metric}", pd.DataFrame(rows).add_prefix("x").assign(y=y))
    for found, model in zip((result, result["baseline"]), models, strict=True):
        expected = cross_val_score(model, rows, y, cv=folds, scoring=scoring)
        np.testing.assert_allclose(found["scores"], -expected if "neg" in scoring else expected, atol=1e-9)


def test_intervals_and_paired_differences_are_the_corrected_t(run):
    first, second = results(run, "--repeats 2", specs="svc,askf")
    gaps = np.subtract(second["scores"], first["scores"])
    for found, scores in ((first, first["scores"]), (second["differences"]["svc"], gaps)):
        spread = np.std(scores, ddof=1) * np.sqrt(1 / 6 + 1 / 2)
        np.testing.assert_allclose(
            found["interval"], np.minimum(stats.t.interval(0.95, 5, np.mean(scores), spread), 1)
        )
    assert first["differences"]["majority"]["mean"] == pytest.approx(first["mean"] - 50 / 90, abs=1e-3)


def test_recall_and_the_held_out_predictions(run):
    frame = FRAME.assign(name=[f"{at:03}" for at in range(90)])
    (result,) = results(run, "--id name --class-weight balanced --predictions p.csv", frame)
    expected = cross_val_predict(Classifier("svc", class_weight="balanced"), X, Y, cv=FOLDS)
    saved = pd.read_csv("p.csv", dtype={"name": str})
    assert saved[["name", "truth", "prediction"]].T.values.tolist() == [
        list(frame["name"]),
        list(Y),
        list(expected),
    ]
    assert list(result["recall"].values()) == pytest.approx(recall_score(Y, expected, average=None))
    out = run("evaluate svc t.csv --id name --cv 3").out
    assert ("majority (baseline)" in out, "recall by class" in out) == (True, True)


IS_TEST = np.arange(90) % 3 == 0


@pytest.mark.parametrize(
    "split",
    [{"set": np.where(IS_TEST, "Test", "train")}, {"is_train": ~IS_TEST}, {"is_test": 1 * IS_TEST}],
    ids=str,
)
def test_a_fixed_split_scores_once_with_a_bootstrap_interval(run, split):
    (result,) = results(run, f"--split {next(iter(split))}", FRAME.assign(**split))
    score = Classifier("svc").fit(X[~IS_TEST], Y[~IS_TEST]).score(X[IS_TEST], Y[IS_TEST])
    assert result["scores"] == [score]
    np.testing.assert_allclose(
        result["interval"], np.divide(stats.binom.interval(0.95, 30, score), 30), atol=0.04
    )


def test_groups_stay_together_and_so_cannot_be_memorised(run):
    rng, group = np.random.default_rng(0), np.arange(120) // 4
    frame = (
        pd.DataFrame(rng.normal(rng.normal(size=(30, 8))[group], 0.01))
        .add_prefix("x")
        .assign(g=group, y=group % 2)
    )
    assert results(run, "--drop g", frame)[0]["mean"] > 0.95
    assert results(run, "--groups g --predictions p.csv", frame)[0]["mean"] < 0.75
    assert pd.read_csv("p.csv")["fold"].groupby(group).nunique().max() == 1


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "--view signal=signal --view noise=noise --metric log_loss"])
def test_by_view_gives_noise_no_gain(run, options):
    signal, noise = np.random.default_rng(0).normal(size=(2, 90))
    frame = pd.DataFrame({"signal": signal, "noise": noise, "y": signal > 0})
    (result,) = results(run, f"--by-view {options}", frame, "askf")
    found = result["by_view"]
    assert found["signal"]["gain"]["interval"][0] > 0 > found["noise"]["gain"]["interval"][0]
    assert found["noise"]["gain"]["mean"] < 0.02
    assert found["noise"]["without"] == found["signal"]["alone"]
    assert "importance" not in run(f"evaluate askf t.csv --cv 3 --by-view {options}").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--metric r2", "classification has no metric"),
        ("--split a", "--split takes train and test"),
        ("--class-weight 9=2", "The classes are '0', '1', '2'"),
        ("--relabel 7=1", "no label '7'"),
        ("--drop e", "no column 'e'"),
        ("--drop a-c --by-view", "--by-view needs"),
        ("-o p --predictions p", "both go to"),
    ],
)
def test_a_bad_request_is_named(run, options, message):
    FRAME.to_csv("t.csv", index=False)
    assert message in run(f"evaluate svc t.csv {options}", 2).err


def test_a_spec_that_fails_is_named_and_costs_the_others_nothing(run):
    settings = "--set head.solver.epochs=3 --set head.solver.callbacks=TQDMProgressBar"
    out, err = run(f"evaluate mlp table.csv --cv 2 {settings} --vary head.solver.rate=1e9,0.01 --json", 2)
    assert [result["vary"] for result in json.loads(out)] == [{"head.solver.rate": 0.01}]
    assert "training rows of fold 1: The training diverged" in err


def test_a_perfect_score_on_few_rows_is_not_certain(run):
    (result,) = json.loads(run("evaluate svc table.csv --json").out)
    assert result["scores"] == [1] * 5
    assert result["interval"] == pytest.approx([45 / (45 + 1.96**2), 1], abs=1e-4)


def test_a_view_that_cannot_be_fitted_alone_leaves_a_dash(run):
    np.savetxt("zero.csv", np.zeros((45, 45)), delimiter=",")
    out, err = run("evaluate askf table.csv --similarity zero=zero.csv --by-view --cv 2")
    assert "'zero' alone" in err
    assert out.splitlines()[-1].split()[:2] == ["zero", "-"]
