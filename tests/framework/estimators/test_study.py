"""The facts of a study are settled once, saved with the model, and the same in every tool."""

import io
import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, make_scorer, recall_score
from sklearn.model_selection import GroupKFold

from spanfuse import (
    Classifier,
    Regressor,
    Survival,
    Views,
    evaluate,
    load,
    read,
    report,
    stable_features,
    tune,
)
from spanfuse.errors import DataError, DataWarning, LeakWarning
from spanfuse.reporting import page

RNG = np.random.default_rng(0)
PATIENT = np.repeat(np.arange(30), 4)
NAMES = np.array([f"P{at}" for at in PATIENT])
# Noise, in which only a patient's other visits tell the label.
VISITS = pd.DataFrame(RNG.normal(size=(30, 12))[PATIENT] + RNG.normal(size=(120, 12)) / 3).add_prefix("g")
LABELS = PATIENT % 2
X = pd.DataFrame(RNG.normal(size=(200, 3)), columns=list("abc"))
IS_CASE = (X["a"] + RNG.normal(size=200) > 0.5).to_numpy()
SITE = np.repeat(["north", "south"], 100)
LIFE = RNG.exponential(np.where(SITE == "north", 10, 100) * np.exp(-X["a"]))
FOLLOW_UP = pd.DataFrame({"time": LIFE.clip(max=60), "event": LIFE < 60})
LINEAR = {"encoders": ["standardize"], "head": "convex"}


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr(page, "_svg", lambda figure, title: "")


def lead(html):
    return unescape(re.search('class="lead">(.*?)</p>', html)[1])


def score(html):
    return float(re.search(r" is (-?\d\.\d+)", lead(html))[1])


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "m"
    Classifier("svc", random_state=0).fit(VISITS, LABELS, groups=NAMES).save(path)
    return load(path)


@pytest.mark.slow
def test_a_saved_model_gives_its_rows_their_groups_again(grouped):
    assert evaluate("svc", VISITS, LABELS).to_frame()["mean"][0] > 0.95
    honest = evaluate("svc", VISITS, LABELS, groups=NAMES).to_frame()["mean"][0]
    assert honest < 0.7
    assert evaluate(grouped, VISITS, LABELS).to_frame()["mean"][0] == honest
    html = report(grouped, VISITS.astype("float32"), LABELS).html
    assert "each group kept in one fold" in lead(html)
    assert score(html) == round(honest, 3)
    shuffled = RNG.permutation(120)[:100]
    assert score(report(grouped, VISITS.iloc[shuffled], LABELS[shuffled]).html) < 0.75


@pytest.mark.slow
def test_the_report_gives_no_scores_that_ignore_the_groups(grouped):
    with pytest.raises(DataError, match="folds ignore them"):
        report(grouped, evaluation=evaluate("svc", VISITS, LABELS))
    whole_groups = list(GroupKFold().split(VISITS, groups=PATIENT))
    assert score(report(grouped, evaluation=evaluate("svc", VISITS, LABELS, cv=whole_groups)).html) < 0.75
    later = VISITS + RNG.normal(size=VISITS.shape) / 2
    with pytest.warns(DataWarning, match="fitted with groups"):
        assert lead(report(grouped, later, LABELS).html) == "This page has no held-out scores."
    assert score(report(grouped, later, LABELS, groups=NAMES).html) < 0.75


def test_tune_and_evaluate_keep_a_fitted_models_groups_or_refuse(grouped):
    assert (
        tune(grouped, VISITS, LABELS, trials=1).notes
        == tune("svc", VISITS, LABELS, groups=NAMES, trials=1).notes
    )
    for changed in (VISITS.iloc[:, 1:], VISITS * 3 + 1):
        with pytest.raises(DataError, match="fitted with groups"):
            evaluate(grouped, changed, LABELS)


def test_slices_of_what_was_read_keep_their_groups(run):
    VISITS.assign(patient=NAMES, y=LABELS).to_csv("t.csv", index=False)
    data = read("t.csv", target="y", groups="patient")
    with pytest.warns(DataWarning, match="30 group.*on both sides"):
        evaluate("svc", data.X[::2], data.y[::2], test=(data.X[1::2], data.y[1::2]))
    halves = Views(a=data.X.iloc[:, :6], b=data.X.iloc[:, 6:])
    assert evaluate("svc", halves, data.y).to_frame()["mean"][0] < 0.75


def test_later_visits_under_the_training_rows_ids_are_doubted(run):
    for visit in (0, 1):
        VISITS.assign(patient=NAMES, y=LABELS)[visit::4].to_csv(f"{visit}.csv", index=False)
    run("fit svc 0.csv --id patient --target y -o m")
    assert "the ids of training rows" in run("explain m 1.csv -o p.html").err


def test_the_brier_score_of_a_stratified_model_is_that_of_its_curves():
    y, old, new = FOLLOW_UP.assign(stratum=SITE), np.arange(0, 200, 2), np.arange(1, 200, 2)
    model, times = Survival(LINEAR).fit(X.iloc[old], y.iloc[old]), np.linspace(0, 30, 26)
    errors = model.predict_survival_function(X.iloc[new], times, strata=SITE[new]) - (LIFE[new, None] > times)
    result = evaluate(LINEAR, X, y, cv=[(old, new)], metrics="integrated_brier", horizon=30)
    assert result.to_frame()["mean"][0] == pytest.approx(np.trapezoid(np.mean(errors**2, axis=0)) / 25)
    with pytest.raises(DataError, match="strata"):
        evaluate(model, X, FOLLOW_UP)


def test_refits_keep_what_the_models_gaps_mean():
    present = (X > 0).astype(float)
    gappy = present.mask(present == 0).assign(d=X["b"])
    model = Classifier("svc", random_state=0).fit(Views(X=gappy, gaps="zero"), IS_CASE)
    expected = evaluate(
        "svc", present.assign(d=X["b"]), IS_CASE, metrics=["accuracy", "log_loss"]
    ).to_frame()["mean"]
    assert_allclose(
        evaluate(model, gappy, IS_CASE, metrics=["accuracy", "log_loss"]).to_frame()["mean"], expected
    )
    assert score(report(model, gappy, IS_CASE).html) == round(expected[0], 3)


@pytest.mark.slow
def test_a_follow_up_may_be_a_dict_but_not_0_for_the_living():
    scores = [evaluate(LINEAR, X, y).to_frame()["mean"][0] for y in (FOLLOW_UP, dict(FOLLOW_UP.items()))]
    assert scores[0] == scores[1]
    with pytest.raises(DataError, match="censored row has the time 0"):
        Survival(LINEAR).fit(X, FOLLOW_UP.assign(time=FOLLOW_UP["time"] * FOLLOW_UP["event"]))


def test_a_model_fitted_in_time_is_reported_in_time():
    model = Classifier("svc").fit(X, IS_CASE, times=np.arange(200)[::-1])
    expected = evaluate("svc", X, IS_CASE, times=np.arange(200)[::-1]).to_frame()["mean"][0]
    html = report(model, X, IS_CASE).html
    assert ("in order of time" in lead(html), score(html)) == (True, round(expected, 3))


def test_fit_groups_rows_that_share_a_name_as_evaluate_does():
    y = np.random.default_rng(1).normal(size=30)[PATIENT]
    with pytest.warns(DataWarning, match="ids repeat"):
        by_name = Regressor("svc", random_state=0).fit(VISITS.set_axis(NAMES), y)
    told = Regressor("svc", random_state=0).fit(VISITS, y, groups=NAMES)
    assert_allclose(by_name.predict_interval(VISITS[:3]), told.predict_interval(VISITS[:3]))


@pytest.mark.slow
def test_the_shell_and_both_ways_in_python_agree_on_a_grouped_study(run):
    VISITS.assign(patient=NAMES, y=LABELS).to_csv("t.csv", index=False)
    run("fit svc t.csv --target y --groups patient -o m"), run("explain m t.csv -o p.html")
    data = read("t.csv", target="y", groups="patient")
    expected = evaluate("svc", data).to_frame()["mean"][0]
    assert evaluate("svc", data.X, data.y).to_frame()["mean"][0] == expected
    assert score(Path("p.html").read_text("utf-8")) == round(expected, 3) < 0.7
    for given in ((data,), (data.X, data.y)):
        model = Classifier("svc", random_state=0).fit(*given)
        assert_allclose(model.predict_proba(data.X), load("m").predict_proba(data.X))
    some = Classifier("svc", random_state=0).fit(data.X[40:], data.y[40:])
    told = Classifier("svc", random_state=0).fit(VISITS[40:], LABELS[40:], groups=NAMES[40:])
    assert_allclose(some.predict_proba(VISITS), told.predict_proba(VISITS))


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("negative", "positive", "told"),
    [
        (0, 1, None),
        (1, 2, None),
        (-1, 1, None),
        ("control", "cancer", None),
        ("Healthy_Control", "CRC", None),
        ("non-responder", "responder", None),
        ("non-diabetic", "diabetic", None),
        ("no", "yes", None),
        ("b", "a", "a"),
        (1, 0, 0),
    ],
)
def test_one_positive_class_serves_every_metric_and_the_coefficients(negative, positive, told):
    y = np.where(IS_CASE, positive, negative)
    metrics = {"ap": "average_precision", "f1": f1_score, "recall": make_scorer(recall_score)}
    folds = [(np.arange(100), np.arange(100, 130))]
    result = evaluate(LogisticRegression(), X, y, cv=folds, metrics=metrics, positive=told)
    plain = LogisticRegression().fit(X[:100], IS_CASE[:100])
    truth, called = IS_CASE[100:130], plain.predict(X[100:130])
    expected = [average_precision_score(truth, plain.decision_function(X[100:130]))]
    assert_allclose(
        result.to_frame()["mean"][:3], [*expected, f1_score(truth, called), recall_score(truth, called)]
    )
    assert f"The positive class is {positive!r}." in str(result)
    model = Classifier(LINEAR, positive=told).fit(X, y)
    assert model.report_["positive"] == positive
    assert model.coefficients()[positive]["X", "a"] > 0.5


@pytest.mark.slow
def test_the_positive_class_is_saved_and_follows_a_declared_order(run):
    X.assign(y=np.where(IS_CASE, "a", "b")).to_csv("t.csv", index=False)
    run("fit sparse t.csv --positive a -o m"), run("explain m t.csv -o p.html")
    assert "The positive class is a." in Path("p.html").read_text("utf-8")
    assert "'a'" in run("evaluate svc t.csv --positive a --metric recall").out
    assert "no class 'c'" in run("evaluate svc t.csv --positive c", 2).err
    found = stable_features(read("t.csv", positive="a"), subsamples=4)
    assert found.loc[0, ["column", "class", "sign"]].tolist() == ["a", "a", 1]
    grades = pd.Categorical(np.where(IS_CASE, "high", "low"), ["low", "high"], ordered=True)
    assert Classifier(LINEAR).fit(X, grades).report_["positive"] == "high"
    with pytest.raises(DataError, match="one of two classes"):
        Classifier(LINEAR, positive=1).fit(X, np.arange(200) % 3)


def test_curves_use_each_rows_stratum_or_refuse(run):
    table = X.assign(site=SITE, months=FOLLOW_UP["time"], died=FOLLOW_UP["event"])
    table.to_csv("t.csv", index=False), table[[*"abc", "site"]].to_csv("new.csv", index=False)
    X.to_csv("bare.csv", index=False)
    run("fit sparse t.csv --target months --event died --strata site -o m")
    model, said = load("m"), pd.read_csv(io.StringIO(run("predict m new.csv --at 12").out))["survival_12"]
    assert_allclose(said.groupby(SITE).mean(), pd.Series(LIFE > 12).groupby(SITE).mean(), atol=0.05)
    assert_allclose(model.predict_survival_function(read("new.csv", like=model), 12)[:, 0], said)
    assert_allclose(model.predict_survival_function(X[:100], 12, strata="north")[:, 0], said[:100])
    assert "--strata" in run("predict m bare.csv --at 12", 2).err
    with pytest.raises(DataError, match="each of the strata"):
        model.predict_survival_function(X, 12)
    pooled = pd.read_csv(io.StringIO(run("predict m bare.csv --at 12 --strata pooled").out))["survival_12"]
    assert_allclose(model.predict_survival_function(X, 12, strata="pooled")[:, 0], pooled)


def test_coefficients_risks_and_curves_give_the_same_hazard_ratios():
    model = Survival(LINEAR | {"head": {"use": "convex", "penalties": [{"use": "l2", "strength": 3}]}})
    assert model.fit(X, FOLLOW_UP).report_["temperature"] < 0.5
    pair = pd.DataFrame([X.mean(), X.mean() + np.array([X["a"].std(ddof=0), 0, 0])])
    hazards = -np.log(model.predict_survival_function(pair, 12)[:, 0])
    ratios = [model.coefficients().iloc[0, 0], np.diff(model.predict(pair))[0]]
    assert_allclose(ratios, np.log(hazards[1] / hazards[0]))


@pytest.mark.slow
def test_new_rows_are_scored_at_the_evaluations_horizon_and_beside_the_clinical_model():
    views, old, new = Views(known=X[["a"]], genes=X[["b", "c"]]), np.s_[::2], np.s_[1::2]
    model = Survival(LINEAR).fit(views[old], FOLLOW_UP[old])
    result = evaluate(model, views[old], FOLLOW_UP[old], horizon=7, clinical="known")
    html = report(model, views[new], FOLLOW_UP[new], evaluation=result, cv=0).html
    assert "Calibration at time 7<" in html
    assert "clinical Cox" in html.split("Held-out scores")[1].split("<h2")[0]


def test_several_targets_keep_their_names(run):
    Regressor(LINEAR).fit(X, pd.DataFrame({"height": X["a"] + LIFE, "weight": LIFE})).save("m")
    X[:2].to_csv("new.csv", index=False)
    swapped = pd.DataFrame({"weight": LIFE, "height": X["a"] + LIFE})
    assert load("m").score(X, swapped) == load("m").score(X, swapped[["height", "weight"]].to_numpy())
    assert list(load("m").coefficients()) == ["height", "weight"]
    assert run("predict m new.csv").out.startswith("prediction_height,prediction_weight")


def test_a_leak_is_told_once_and_opens_the_report(tmp_path):
    leaky = X.assign(stage=np.where(IS_CASE, RNG.integers(1, 5, 200), np.nan))
    for use in (lambda: evaluate("svc", leaky, IS_CASE), lambda: Classifier("svc").fit(leaky, IS_CASE)):
        with pytest.warns(LeakWarning, match="'stage'") as said:
            found = use()
        assert len(said) == 1
    found.save(tmp_path / "m")
    assert "'stage'" in lead(report(load(tmp_path / "m")).html)
