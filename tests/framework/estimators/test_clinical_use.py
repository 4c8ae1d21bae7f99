"""Thresholds, risk groups, another platform, effects, contributions, and rows with only the used columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression

from spanfuse import Classifier, Regressor, Survival, Views, evaluate, load, report
from spanfuse.errors import DataError, DataWarning, SpecError, UnfamiliarRowsWarning

LINEAR = {
    "encoders": ["standardize"],
    "head": {"use": "convex", "penalties": [{"use": "l2", "strength": 0.01}]},
}
CLASSICAL = {"encoders": ["standardize"], "head": {"use": "convex", "penalties": []}}


def cohort(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd"))
    signal = (X["a"] - X["b"]).to_numpy()
    times = rng.exponential(np.exp(-signal))
    labels = np.where(signal + rng.logistic(size=n_rows) > 1, "cancer", "control")
    return (
        X,
        labels,
        signal + rng.normal(size=n_rows),
        pd.DataFrame({"time": times.clip(max=2), "event": times < 2}),
    )


@pytest.mark.parametrize("rate", ["sensitivity", "specificity"])
@pytest.mark.parametrize("positive", ["cancer", "control"])
def test_a_wanted_rate_holds_on_new_rows_and_after_saving(rate, positive, tmp_path):
    (X, y, *_), (new, truth, *_) = cohort(1500), cohort(4000, 1)
    Classifier(LINEAR, {"threshold": {rate: 0.9}}, positive=positive).fit(X, y).save(tmp_path / "model")
    called = (model := load(tmp_path / "model")).predict(new)
    own = (truth == positive) == (rate == "sensitivity")
    assert np.mean(called[own] == truth[own]) == pytest.approx(0.9, abs=0.035)
    chances = model.predict_proba(new)[:, list(model.classes_).index(positive)]
    assert np.array_equal(called == positive, chances >= model.threshold_)
    assert np.array_equal(called == "control", model.decision_function(new) > 0)


@pytest.mark.parametrize("positive", ["cancer", "control"])
def test_evaluate_sets_the_threshold_in_each_fold_for_the_positive_class(positive):
    X, y, *_ = cohort(600)
    spec = LINEAR | {"threshold": {"sensitivity": 0.95}}
    found = evaluate(spec, X, y, positive=positive, metrics="sensitivity").to_frame()
    assert found["mean"][0] == pytest.approx(0.95, abs=0.03)


def test_a_rate_that_only_one_answer_for_all_rows_reaches_is_warned_of():
    X, y, *_ = cohort()
    with pytest.warns(DataWarning, match="one class for every row"):
        Classifier(LINEAR, {"threshold": {"specificity": 0.995}}).fit(
            1.0 * (X[["a"]] > 0), np.where(np.arange(300) % 9, y, "control")
        )


def test_the_report_follows_the_threshold():
    (X, y, *_), (new, truth, *_) = cohort(100), cohort(60, 1)
    model = Classifier(LINEAR, {"threshold": 0.1}).fit(X, y)
    page = report(model, new, truth, row=int(np.abs(model.predict_proba(new)[:, 0] - 0.3).argmin())).html
    assert "predicted to be of class cancer, with a probability of 0." in page
    assert "not trained on, the ROC AUC of" in page


def test_a_threshold_is_refused_where_it_has_no_meaning():
    X, y, values, _ = cohort(60)
    with pytest.raises(SpecError, match="for two classes"):
        Regressor(LINEAR, {"threshold": 0.2}).fit(X, values)
    with pytest.raises(DataError, match="two classes"):
        Classifier(LINEAR, {"threshold": 0.2}).fit(X, np.arange(60) % 3)
    with pytest.raises(SpecError, match="calibrate"):
        Classifier(LINEAR, {"threshold": 0.2, "calibrate": False}).fit(X, y)


def test_risk_groups_are_those_of_the_training_rows():
    (X, *_, y), (new, *_, truth) = cohort(), cohort(600, 1)
    model, is_ill = Survival(LINEAR).fit(X, y), new["a"] - new["b"] > 0
    assert model.predict_risk_group(new).value_counts().to_numpy() == pytest.approx([200] * 3, abs=40)
    sizes = model.predict_risk_group(new[is_ill]).value_counts()
    assert sizes["low"] == 0 < sizes["middle"] < sizes["high"]
    (table,) = report(model, new[is_ill], truth[is_ill]).tables["Survival by predicted risk"]
    assert table["0"].tolist() == [str(sizes["middle"]), str(sizes["high"])]


@pytest.mark.parametrize("spec", ["askf", "signature"])
def test_adapting_undoes_another_platforms_units(spec, tmp_path):
    (X, _, y, _), new = cohort(150), cohort(80, 1)[0]
    X.loc[::7, "a"] = new.loc[::5, "b"] = np.nan
    model = Regressor(spec, random_state=0).fit(X, y)
    by_hand = (new - new.mean()) / new.std(ddof=0) * X.std(ddof=0) + X.mean()
    model.adapt(X + 3).adapt(raw := new * [5, 0.1, 7, 2] + 100).save(tmp_path / "model")
    adapted = load(tmp_path / "model")
    np.testing.assert_allclose(adapted.predict(raw), model.predict(by_hand), atol=1e-4)
    np.testing.assert_allclose(adapted.predict(raw[1:2]), model.predict(by_hand[1:2]), atol=1e-4)
    with pytest.warns(UnfamiliarRowsWarning):
        assert "Scores on the 150 training rows would flatter" in report(adapted, X, y, cv=0).html


def test_adapting_keeps_zeros_and_leaves_the_clinical_view_alone():
    X, _, y, _ = cohort()
    amounts = X.clip(lower=0)
    model = Regressor(LINEAR).fit(Views(taxa=amounts, clinical=X[["b"]]), y)
    adapted = model.adapt(Views(taxa=amounts**2, clinical=X[["b"]] + 1))
    empty = Views(taxa=0 * amounts[:3], clinical=X[["b"]][:3])
    np.testing.assert_allclose(adapted.predict(empty), model.predict(empty))
    assert adapted.predict(Views(taxa=amounts, clinical=X[["b"]])) != pytest.approx(
        model.predict(Views(taxa=amounts, clinical=X[["b"]]))
    )


def test_some_outcomes_recalibrate_the_level():
    (X, labels, values, times), (new, truth, amounts, ends) = cohort(), cohort(900, 1)
    is_kept = (truth == "cancer") | (np.arange(900) % 4 == 0)
    some = pd.Series(truth[is_kept]).where(np.arange(is_kept.sum()) % 2 == 0)
    adapted = Classifier(LINEAR).fit(X, labels).adapt(new[is_kept], some)
    assert adapted.predict_proba(new[is_kept])[:, 0].mean() == pytest.approx(
        np.mean(truth[is_kept] == "cancer"), abs=0.04
    )
    assert Regressor(LINEAR).fit(X, values).adapt(new, amounts + 10).predict(new).mean() == pytest.approx(
        amounts.mean() + 10
    )
    slower = Survival(LINEAR).fit(X, times).adapt(new, ends.assign(time=3 * ends["time"]))
    assert slower.predict_survival_function(new, 3).mean() == pytest.approx(
        np.mean(ends["time"] > 1), abs=0.03
    )
    with pytest.raises(DataError, match="rows of every class"):
        adapted.adapt(new, ["cancer"] * 900)
    with pytest.raises(DataError, match="some events"):
        slower.adapt(new, ends.assign(event=False))
    with pytest.raises(DataError, match="outcomes that vary"):
        Regressor(LINEAR).fit(X, values).adapt(new, np.zeros(900))


def test_odds_ratios_are_those_of_a_textbook_logistic_regression(tmp_path):
    X, y, *_ = cohort()
    X = (10 * X).assign(stage=np.array(["I", "II", "II", "III"])[np.arange(300) % 4])
    Classifier(CLASSICAL).fit(X, y).save(tmp_path / "model")
    found = load(tmp_path / "model").effects()
    design = pd.get_dummies(X, dtype=float).drop(columns="stage_II").assign(one=1).to_numpy()
    other = LogisticRegression(C=1e12, fit_intercept=False, tol=1e-12, max_iter=9999).fit(
        design, y == "cancer"
    )
    spreads = other.predict_proba(design).prod(axis=1)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T * spreads @ design)))
    np.testing.assert_allclose(found["odds_ratio"], np.exp(other.coef_[0])[:-1], rtol=1e-4)
    np.testing.assert_allclose(found["high"], np.exp(other.coef_[0] + 1.959964 * errors)[:-1], rtol=1e-4)
    assert found["per"].tolist()[3:] == ["unit", *["against stage = II"] * 2]


def test_hazard_ratios_and_slopes_are_those_of_the_textbook():
    X, _, values, y = cohort(120)
    column, at_risk = X["a"].to_numpy(), y["time"].to_numpy() >= y["time"].to_numpy()[:, None]

    def loss(slope):
        return np.sum((np.log(at_risk @ np.exp(slope * column)) - slope * column)[y["event"]])

    best = optimize.minimize_scalar(loss).x
    error = 1e-3 / np.sqrt(loss(best + 1e-3) + loss(best - 1e-3) - 2 * loss(best))
    found = Survival(CLASSICAL).fit(X[["a"]], y).effects().iloc[0]
    assert (found.hazard_ratio, found.low) == pytest.approx(np.exp([best, best - 1.959964 * error]), rel=1e-5)
    line, found = (
        stats.linregress(X["c"], values),
        Regressor(CLASSICAL).fit(X[["c"]], values).effects().iloc[0],
    )
    assert (found.coefficient, found.p_value) == pytest.approx((line.slope, line.pvalue), rel=1e-6)


def test_no_interval_is_given_for_a_penalty_or_for_grouped_rows():
    X, y, *_ = cohort(90)
    for model in (Classifier(LINEAR).fit(X, y), Classifier(CLASSICAL).fit(X, y, groups=np.arange(90) // 3)):
        with pytest.raises(SpecError, match="Intervals hold only"):
            model.effects()


@pytest.mark.parametrize("spec", [LINEAR, "signature"])
@pytest.mark.parametrize("width", [0, 400])
def test_contributions_add_up_to_the_log_odds(spec, width):
    X, y, *_ = cohort(80)
    X = Views(first=X, second=np.random.default_rng(0).uniform(size=(80, width + 2)))
    found = (model := Classifier(spec).fit(X, y)).contributions(X)
    odds = np.subtract(*model.predict_log_proba(X).T)
    assert found.index.names == ["row", "view", "column"]
    assert np.ptp(odds - found["cancer"].groupby("row").sum()) < 1e-4
    assert np.corrcoef(found["cancer"].xs("a", level="column"), X["first"].data["a"])[0, 1] > 0.9


def test_a_categorys_contribution_does_not_depend_on_the_other_rows():
    X, _, y, _ = cohort(60)
    model = Regressor(LINEAR).fit(X := X.assign(stage=np.where(y > 0, "late", "early")[::-1]), y)
    pd.testing.assert_frame_equal(
        model.contributions(X[:1]), model.contributions(X)[:5], check_index_type=False
    )


def test_adapting_tells_of_columns_that_it_cannot_convert():
    X, _, y, _ = cohort()
    model, new = Regressor(LINEAR).fit(X, y), cohort(300, 1)[0]
    with pytest.warns(DataWarning, match="'a' of 'X' have an outlier"):
        model.adapt(new.assign(a=[-999, *new["a"][1:]]))
    with pytest.warns(DataWarning, match="'b' of 'X' have too few"):
        model.adapt(new.assign(b=1.0))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("head", ["ridge", "trees"])
def test_a_model_predicts_from_the_columns_that_it_uses(head):
    X, _, y, _ = cohort(100)
    spec = {"encoders": ["standardize", {"use": "screen", "keep": 2, "power": 0}], "head": head}
    wanted = (model := Regressor(spec, random_state=0).fit(X, y)).predict(X)
    for given in (X[["b", "a"]], X.assign(c=np.nan)):
        np.testing.assert_allclose(model.predict(given), wanted)
    with pytest.raises(DataError, match="missing"):
        model.predict(X[["a", "c"]])


def test_columns_that_only_a_row_normalisation_reads_are_still_needed():
    X, _, y, _ = cohort(100)
    spec = {"encoders": ["snv", {"use": "screen", "keep": 2, "power": 0}], "head": "ridge"}
    with pytest.raises(DataError, match="missing"):
        Regressor(spec).fit(X, y).predict(X[["a", "b"]])
