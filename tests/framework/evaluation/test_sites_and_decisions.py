import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import norm
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from spanfuse import Classifier, Views, describe_cohort, evaluate, read, report, stable_features, tune
from spanfuse.errors import DataError
from spanfuse.evaluation.random_effects import summarise

LINEAR = {
    "encoders": ["standardize"],
    "head": {"use": "convex", "penalties": [{"use": "l2", "strength": 0.01}]},
}


def hospitals(n_sites=5, size=80, seed=0, spread=0.0):
    rng = np.random.default_rng(seed)
    sites, y = (
        np.repeat(np.arange(n_sites), size),
        rng.permuted(np.tile(np.arange(size) % 2, (n_sites, 1)), axis=1).ravel(),
    )
    shifts = 1.2 + spread * rng.normal(size=n_sites)
    return pd.DataFrame({"marker": rng.normal(size=len(y)) + shifts[sites] * y}), y, sites


def test_the_summary_of_the_bcg_trials_is_the_published_one():
    ill = (
        np.array([4, 6, 3, 62, 33, 180, 8, 505, 29, 17, 186, 5, 27]),
        np.array([11, 29, 11, 248, 47, 372, 10, 499, 45, 65, 141, 3, 29]),
    )
    well = (
        np.array([119, 300, 228, 13536, 5036, 1361, 2537, 87886, 7470, 1699, 50448, 2493, 16886]),
        np.array([128, 274, 209, 12619, 5761, 1079, 619, 87892, 7232, 1600, 27197, 2338, 17825]),
    )
    ill, sizes = np.array(ill), np.add(ill, well)
    found = summarise(np.subtract(*np.log(ill / sizes)), np.sum(1 / ill - 1 / sizes, axis=0))
    # As metafor has them, by the method PM.
    assert (found.mean, found.tau**2, found.i_squared) == pytest.approx((-0.7150, 0.3181, 0.9212), abs=2e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_sites", "size", "spread"), [(3, 60, 0), (5, 40, 0.4), (5, 120, 0.4), (12, 40, 0.3)]
)
def test_the_summarys_interval_holds_the_typical_sites_auc(n_sites, size, spread):
    typical, hits = norm.cdf(1.2 / np.sqrt(2)), []
    for seed in range(200):
        X, y, sites = hospitals(n_sites, size, seed, spread)
        found = evaluate(LogisticRegression(), X, y, sites=sites, metrics="roc_auc").to_frame().iloc[0]
        hits.append(found.low <= typical <= found.high)
    assert np.mean(hits) >= 0.92


def test_each_site_is_left_out_and_scored_by_itself(tmp_path):
    X, y, sites = hospitals(spread=0.2)
    found = evaluate(LogisticRegression(), X, y, sites=sites, metrics="roc_auc")
    wanted = [metrics.roc_auc_score(y[sites == at], X[sites == at]) for at in range(5)]
    np.testing.assert_allclose(found.by_site["score"], wanted)
    assert found.predictions["fold"].tolist() == (sites + 1).tolist()
    summary, reach = found.to_frame().iloc[0], found.heterogeneity.iloc[0]
    assert reach.new_site_low < summary.low < np.mean(wanted) < summary.high < reach.new_site_high
    assert len(found.plot_sites().axes[0].get_yticklabels()) == 6
    found.save(tmp_path / "found.json")
    assert len(json.loads((tmp_path / "found.json").read_text())["results"][0]["by_site"]) == 5
    as_groups = evaluate(LogisticRegression(), X, y, groups=sites, cv="logo", metrics="roc_auc")
    assert as_groups.to_frame()["low"][0] == summary.low > 0.5


def test_a_site_of_one_class_is_named_and_a_patient_at_two_sites_is_not_trained_on():
    X, y, sites = hospitals()
    y[sites == 4], patients = 0, np.r_[np.arange(399), 0]
    found = evaluate(LogisticRegression(), X, y, sites=sites, groups=patients, metrics="roc_auc")
    assert "summary of 4 held-out sites; it leaves out '4'," in str(found)
    assert np.isnan(found.by_site["score"][4])
    assert 399 not in found._comparison.folds[0].training


def test_sites_go_from_a_file_to_the_report(tmp_path):
    X, y, sites = hospitals(3)
    X.assign(hospital=np.array(list("ABC"))[sites], ill=y).to_csv(tmp_path / "study.csv", index=False)
    data = read(tmp_path / "study.csv", target="ill", sites="hospital")
    assert evaluate(LINEAR, data.X, data.y).by_site["site"].tolist() == list("ABC")
    page = report(Classifier(LINEAR).fit(data), X.copy(), y, learning_curve=True)
    assert "leave-one-site-out cross-validation of 240 rows at 3 sites" in page.methods
    assert {"Scores by site", "Calibration and decisions", "The learning curve"} <= page.figures.keys()
    answers = page.tables["TRIPOD+AI"][0].set_index("item")["answered by"]
    assert (answers["12d, 23b"], answers["12g, 22"]) == ("Scores by site", "the authors")


def test_stable_features_hold_within_sites_and_through_skew():
    rng, sites = np.random.default_rng(0), np.arange(300) % 3
    y = rng.random(300) < 0.2 + 0.3 * sites
    X = np.exp(4 * (rng.normal(size=(300, 40)) + 0.8 * np.outer(y, np.arange(40) < 6)))
    X[:, -1] = sites * np.exp(rng.normal(size=300) / 9)
    pooled, within = (
        {*stable_features(X, y, sites=own, subsamples=40).query("selected")["column"]}
        for own in (None, sites)
    )
    assert 39 in pooled - within
    assert within >= {*range(6)}


@pytest.mark.parametrize("positive", [0, 1])
def test_decision_metrics_are_scikit_learns(positive):
    X, y, _ = hospitals()
    names = [
        "sensitivity",
        "specificity",
        "ppv",
        "npv",
        "brier",
        "calibration_slope",
        "calibration_intercept",
    ]
    found = evaluate(
        LogisticRegression(C=0.02),
        X[:250],
        y[:250],
        test=(X[250:], y[250:]),
        metrics=names,
        positive=positive,
    )
    held, table = found.predictions, found.to_frame().query("model != 'majority'").set_index("metric")
    truth, called, chances = (
        held["truth"] == positive,
        held["prediction"] == positive,
        held[f"probability_{positive}"],
    )
    wanted = [
        score(truth, called, pos_label=label)
        for score in (metrics.recall_score, metrics.precision_score)
        for label in (True, False)
    ]
    line = LogisticRegression(C=1e12, tol=1e-10).fit(logit(chances).to_frame(), truth)
    np.testing.assert_allclose(
        table["mean"][:6], [*wanted, metrics.brier_score_loss(truth, chances), line.coef_.item()], 1e-5
    )
    shifted = 1 / (1 + np.exp(-logit(chances) - table["mean"]["calibration_intercept"]))
    assert shifted.sum() == pytest.approx(truth.sum())
    assert (table["low"] < table["mean"]).all()
    assert table["low"]["calibration_slope"] > 1
    treated = chances >= 0.4
    benefit = (np.sum(treated & truth) - np.sum(treated & ~truth) * 0.4 / 0.6) / 150
    wanted = [benefit, truth.mean() - (1 - truth.mean()) * 0.4 / 0.6, 0]
    np.testing.assert_allclose(found.decision_curves(0.4)["net_benefit"], wanted)


def test_a_sensitivity_is_only_as_sure_as_its_few_cases_allow():
    y = np.arange(200) % 25 == 0
    X = np.random.default_rng(0).normal(size=(200, 2)) + 4 * y[:, None]
    found = evaluate(LogisticRegression(C=100), X, y, metrics="sensitivity").to_frame().iloc[0]
    assert (found["mean"], found.low) == pytest.approx((1, 8 / (8 + 1.96**2)), abs=1e-4)


def test_a_metric_that_is_best_at_one_ranks_nothing():
    X, y, _ = hospitals(1)
    with pytest.raises(DataError, match="best at 1"):
        tune("svc", X, y, metric="calibration_slope")


def test_survival_decisions_allow_for_censoring():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 1))
    times, ends = rng.exponential(np.exp(-X[:, 0])), rng.exponential(2, 3000)
    y = pd.DataFrame({"time": np.minimum(times, ends), "event": times < ends})
    found = evaluate(LINEAR, X, y, horizon=1, metrics=["calibration_slope", "observed_expected"], cv=2)
    np.testing.assert_allclose(found.to_frame()["mean"][:2], 1, atol=0.06)
    treated = 1 - found.predictions["survival_1"] >= 0.5
    wanted = np.mean(treated & (times <= 1)) - np.mean(treated & (times > 1))
    assert found.decision_curves(0.5)["net_benefit"][0] == pytest.approx(wanted, abs=0.025)
    assert found.associations["low"][0] < np.e < found.associations["high"][0]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_score_that_repeats_the_clinical_view_adds_nothing_to_it(task):
    rng = np.random.default_rng(0)
    age = rng.normal(size=(300, 1))
    y = 2 * age[:, 0] + rng.logistic(size=300)
    X = Views(clinical=age, genes=age + rng.normal(size=(300, 3)))
    is_classes = task == "classification"
    found = evaluate(
        {"all": "askf"}, X, y > 0 if is_classes else y, metrics="roc_auc" if is_classes else "r2"
    )
    gain = found.differences.set_index(["model", "other"]).loc[
        "all", f"clinical {'logistic' if is_classes else 'linear'}"
    ]
    assert gain.low < 0 < gain.high
    alone, adjusted = found.associations["p_value"]
    assert alone < 1e-9 < 0.01 < adjusted


def test_groups_and_learning_curves_have_intervals():
    X, y, _ = hospitals()
    found = evaluate(LogisticRegression(), X, y, repeats=2)
    small, large = (found.by_group(np.arange(400) < 40).iloc[at] for at in (0, 1))
    small, large = sorted((small, large), key=lambda one: one.rows)
    assert small.high - small.low > 2 * (large.high - large.low) > 0.15
    curve = found.learning_curves([4, 1])
    assert curve["training_rows"].tolist() == [4, 320]
    assert curve["mean"][0] < curve["mean"][1] == found.to_frame()["mean"][0]


def test_the_cohorts_table_counts_what_pandas_does():
    clinical = pd.DataFrame({"age": [40, 50, 60, 70, np.nan, 80], "sex": list("ffmfmm")})
    table = describe_cohort(Views(clinical=clinical, genes=np.eye(6)), list("aaabbb"))
    assert table.loc[["rows", "age", "age, missing", "sex = f"]].to_dict("list") == {
        "all": ["6", "60 [50, 70]", "1", "3 (50%)"],
        "a": ["3", "50 [45, 55]", "0", "2 (67%)"],
        "b": ["3", "75 [72.5, 77.5]", "1", "1 (33%)"],
    }
