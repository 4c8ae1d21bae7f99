"""Survival in `evaluate` and its kin, from Python and from files."""

import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from samples import lifetimes
from spanfuse import (
    Survival,
    Views,
    evaluate,
    load,
    read,
    report,
    robustness,
    run_experiment,
    stable_features,
    tune,
)
from spanfuse.api import DataError, FollowUp, SpecError
from spanfuse.data.survival_records import as_records, records
from spanfuse.reporting.risk_groups import log_rank, observed_survival
from spanfuse.tasks.metrics.survival import Window

X, Y = lifetimes()
TRUTH, RISK = as_records(Y), (X[:, 0] - X[:, 1]).round(1)
TIME, EVENT, WINDOW = TRUTH["time"], TRUTH["event"], Window.of(as_records(Y), 12.5)
COX = {"encoders": ["standardize"], "head": {"use": "convex", "penalties": [{"use": "l2", "strength": 0.01}]}}
TABLE = pd.DataFrame(X, columns=["age", "p53", "g3", "g4"]).assign(
    os_days=Y.time, os_event=np.where(Y.event, "Dead", "Alive")
)
FLAGS = "cohort.csv --target os_days --event os_event"


def by_scipy(time, event):
    return stats.CensoredData.right_censored(time, ~event)


# An event comes just before a censoring at its time.
UNCENSORED = stats.ecdf(by_scipy(TIME - 0.01 * EVENT, ~EVENT)).sf.evaluate
SURVIVAL = stats.ecdf(by_scipy(TIME, EVENT)).sf


def share_right(pairs):
    return np.sum(pairs * (1 + np.sign(RISK[:, None] - RISK)) / 2) / pairs.sum()


def test_the_metrics_are_their_definitions_on_tied_rows():
    weights = EVENT / UNCENSORED(TIME.clip(max=13) - 0.005)
    outlasts = (TIME[:, None] < TIME) | ((TIME[:, None] == TIME) & ~EVENT)
    uno = share_right(((TIME <= 12.5) * weights**2)[:, None] * outlasts)
    areas = [share_right(np.outer(weights * (time >= TIME), time < TIME)) for time in WINDOW.times]
    drops = -np.diff(SURVIVAL.evaluate(WINDOW.times), prepend=1)
    curves = np.exp(-np.outer(np.exp(RISK), WINDOW.times) / 10)
    briers = [
        np.mean(np.where(time < TIME, (1 - own) ** 2 / UNCENSORED(time), own**2 * weights))
        for time, own in zip(WINDOW.times, curves.T, strict=True)
    ]
    assert WINDOW.uno_c(TRUTH, RISK) == pytest.approx(uno)
    assert WINDOW.time_auc(TRUTH, RISK) == pytest.approx(np.average(areas, weights=drops))
    assert WINDOW.integrated_brier(TRUTH, curves) == pytest.approx(np.trapezoid(briers, WINDOW.times) / 12.5)


def test_the_brier_score_is_unbiased_when_events_and_censorings_share_times():
    event, censoring = np.ceil(np.random.default_rng(0).exponential(5, (2, 20_000)))
    truth = records(np.minimum(event, censoring), event <= censoring)
    window = Window.of(truth, 5)
    free = np.exp(-np.floor(window.times) / 5)
    expected = np.trapezoid(free * (1 - free), window.times) / 5
    assert window.integrated_brier(truth, np.tile(free, (20_000, 1))) == pytest.approx(expected, abs=0.002)


def test_the_log_rank_test_and_greenwoods_interval_are_scipys():
    known, is_high = FollowUp.of(TRUTH), X[:, 2] > 0
    theirs = stats.logrank(*(by_scipy(TIME[own], EVENT[own]) for own in (is_high, ~is_high)))
    assert log_rank(known, 1 * is_high) == pytest.approx((theirs.statistic**2, theirs.pvalue))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        ends = SURVIVAL.confidence_interval(method="log-log")
    expected = SURVIVAL.evaluate(10), ends.low.evaluate(10), ends.high.evaluate(10)
    assert observed_survival(known, 10) == pytest.approx(np.array(expected))


def test_folds_share_out_the_events_and_both_baselines_are_scored():
    views = Views(clinical=X[:, :1], genes=X[:, 1:])
    result = evaluate({"cox": COX}, views, Y, metrics=["harrell_c", "integrated_brier"], by_view=True)
    scores = result.to_frame().pivot_table("mean", "model", "metric")
    assert scores.sort_values("harrell_c").index.tolist() == ["Kaplan-Meier", "clinical Cox", "cox"]
    assert scores.sort_values("integrated_brier").index.tolist() == ["cox", "clinical Cox", "Kaplan-Meier"]
    assert scores.loc["Kaplan-Meier", "harrell_c"] == 0.5
    assert result.by_view["alone"][0] == pytest.approx(scores.loc["clinical Cox", "harrell_c"])
    assert np.ptp(result.predictions.query("model == 'cox'").groupby("fold")["event"].sum()) <= 1
    assert len(result.by_group(np.arange(120) % 2)) == 8


def test_a_fold_without_a_comparable_pair_is_told_of():
    few = Y.assign(event=Y.event & (Y.event.cumsum() <= 4))
    assert "in a fold no pair of rows can be compared" in repr(evaluate({"cox": COX}, X, few))
    with pytest.raises(DataError, match="no pair of rows can be compared"):
        evaluate({"cox": COX}, X[:80], Y[:80], test=(X[80:], Y[80:].assign(event=False)))


@pytest.mark.slow
def test_a_search_a_permutation_test_and_stable_features():
    best = tune("askf", X, Y, trials=2, cv=2, metric="uno_c")
    assert Survival(best.spec).fit(X, Y).score(X, Y) > 0.8
    assert evaluate({"cox": COX}, X, Y, cv=2, permutations=9).to_frame()["p_value"][0] == 0.1
    found = stable_features(np.hstack([X, np.random.default_rng(0).normal(size=(120, 30))]), Y, subsamples=10)
    assert dict(found[["column", "sign"]][:2].to_numpy()) == {0: 1, 1: -1}


def test_files_give_the_figures_of_arrays(run):
    TABLE.to_csv("cohort.csv", index=False)
    said = run(f"evaluate sparse {FLAGS} --cv 2")
    assert f"'Dead' is an event ({EVENT.sum()} rows)" in said.err
    expected = evaluate("sparse", X, Y, cv=2).to_frame()["mean"][0]
    assert f"{expected:.3f}" in said.out
    data = {"cohort": {"data": "cohort.csv", "target": "os_days", "event": "os_event"}}
    found = run_experiment({"data": data, "specs": ["sparse"], "cv": 2, "metrics": ["accuracy", "harrell_c"]})
    assert found.to_frame()["mean"][0] == pytest.approx(expected)
    assert "survival" in run(f"inspect {FLAGS}").out


def test_a_model_goes_from_a_file_to_curves_and_a_report(run):
    TABLE.assign(site=np.arange(120) % 2).to_csv("cohort.csv", index=False)
    run(
        f"fit sparse {FLAGS} --strata site --horizon 10 --view clinical=age --view genes=p53 --drop-rest -o m"
    )
    table = pd.read_csv(io.StringIO(run("predict m cohort.csv --at 5,10").out))
    assert list(table) == ["prediction", "survival_5", "survival_10"]
    run("explain m cohort.csv -o page.html --cv 2")
    page = Path("page.html").read_text()
    for part in (
        "clinical Cox",
        "At risk at",
        "log-rank",
        "Calibration at time 10",
        "Hazard ratio",
        "late entry",
    ):
        assert part in page
    assert load("m").coefficients().index.tolist() == [("clinical", "age"), ("genes", "p53")]


@pytest.mark.slow
def test_a_report_scores_new_rows():
    model = Survival("askf").fit(X[:70], Y[:70])
    assert f"{model.score(X[70:], Y[70:]):.3f}" in report(model, X[70:], Y[70:], unseen=True).html


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("changes", "flags", "words", "status"),
    [
        ({}, "--target os_event --time os_days", "looks like a follow-up", 0),
        (
            {"DFS_MONTHS": np.where(X[:, 0] > 1, 0.5, 1) * TIME / 30.4},
            "--target os_days --event os_event",
            "'DFS_MONTHS' copies the follow-up time",
            0,
        ),
        ({"os_days": TIME - 1}, "--target os_days --event os_event", "--relabel=-1.0=", 2),
        ({"os_days": TIME - 1}, "--target os_days --event os_event --relabel=-1.0=", "are dropped", 0),
        ({"os_event": EVENT + 1}, "--target os_days --event os_event", "--event os_event=VALUE", 2),
        ({"os_event": EVENT + 1}, "--target os_days --event os_event=2", "'2' is an event", 0),
        (
            {"censor": 1 * ~EVENT},
            "--target os_days --event censor --drop os_event",
            "or the censored rows",
            2,
        ),
        (
            {"os_event": np.where(X[:, 2] > 1, "", EVENT)},
            "--target os_days --event os_event",
            "no target or event",
            0,
        ),
        ({"alive": 1 * ~EVENT}, "--target os_days --event alive --drop os_event", "or the censored rows", 2),
        (
            {"os_event": np.where(X[:, 2] > 1, "dead", TABLE.os_event)},
            "--target os_days --event os_event=Dead",
            "names an event",
            0,
        ),
        ({"months": TIME}, "--target months --drop os_days", "may be censored", 0),
        ({}, "--event os_event", "needs the time as --target", 2),
    ],
)
def test_slips_in_files_are_named(run, changes, flags, words, status):
    TABLE.assign(**changes).to_csv("cohort.csv", index=False)
    assert words in run(f"fit askf cohort.csv {flags} --set head.C=1 -o m", status).err


def test_new_rows_are_read_with_the_models_event(run):
    TABLE.assign(os_event=EVENT + 1).to_csv("cohort.csv", index=False)
    model = Survival(COX).fit(read("cohort.csv", target="os_days", event="os_event=2"))
    assert np.array_equal(read("cohort.csv", like=model).y, TRUTH)


def test_a_test_cohort_is_scored_only_as_long_as_it_was_followed():
    short = X[60:], pd.DataFrame({"time": TIME.clip(max=5), "event": EVENT & (TIME <= 5)})[60:]
    with pytest.raises(DataError, match="both the training and the test rows have, 5; got 12"):
        evaluate({"cox": COX}, X[:60], Y[:60], test=short, metrics="integrated_brier", horizon=12)
    scores = [
        evaluate(
            {"cox": COX}, X[:60], Y[:60], test=rows, metrics="integrated_brier", horizon=horizon
        ).to_frame()["mean"][0]
        for rows, horizon in ((short, 5), ((X[60:], Y[60:]), 5 - 1e-15))
    ]
    assert scores[0] == pytest.approx(scores[1])


class PredictsTimes(BaseEstimator):
    _predict_risk_score = False

    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.exp(X[:, 1] - X[:, 0])


def test_a_pipeline_gives_curves_and_a_predicted_time_is_no_risk():
    models = {"plain": COX, "piped": make_pipeline(FunctionTransformer(), Survival(COX))}
    assert np.ptp(evaluate(models, X, Y, metrics="integrated_brier", cv=2).to_frame()["mean"][:2]) < 1e-9
    assert evaluate(PredictsTimes(), X, Y).to_frame()["mean"][0] > 0.8


def test_the_advice_on_a_negative_time_works_in_python(run):
    TABLE.assign(os_days=TIME - 1).to_csv("cohort.csv", index=False)
    with pytest.raises(DataError, match=r"`relabel=\{'-1\.0': None\}`"):
        read("cohort.csv", target="os_days", event="os_event")
    study = read("cohort.csv", target="os_days", event="os_event", relabel={"-1.0": None})
    assert len(study.y) == np.sum(TIME > 0)


def test_noise_lowers_the_concordance_and_what_needs_more_is_refused():
    model = Survival(COX).fit(X, Y)
    clean, noisy = robustness.input_noise(model, X, Y, [0, 3])
    assert clean == model.score(X, Y) > noisy + 0.1
    with pytest.raises(SpecError, match="not for a survival model"):
        robustness.fgsm(model, X, Y, 1)
    with pytest.raises(DataError, match="no pair of rows"):
        model.importance(X, Y.assign(event=False))
