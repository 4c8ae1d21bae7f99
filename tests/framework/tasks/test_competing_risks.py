"""Late entry, competing risks and predicted times, against R's `survival` and brute force."""

import json

import numpy as np
import pandas as pd
import pytest

from follow_ups import cohort
from samples import ROOT
from spanfuse import Classifier, Survival, Views, load
from spanfuse.api import DataError, FollowUp, Head, RiskSets, SpecError, concordance, register
from spanfuse.data.survival_records import as_records
from spanfuse_plugins.objectives.cox import Cox

R = json.loads((ROOT / "tests" / "fixtures" / "competing_risks.json").read_text())
X, Y = cohort()
FIRST = Y[["entry", "time"]].assign(event=Y["cause"] == 1)
TIMES = np.array([1.0, 3, 6])


def cox(ties="efron", **settings):
    head = {"use": "convex", "penalties": [], "loss": {"use": "cox", "ties": ties}}
    return Survival({"head": head | settings, "calibrate": False})


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_cause_specific_coefficients_with_late_entry_are_rs(solver):
    found = cox(solver=solver).fit(X, Y).coefficients()
    assert list(found) == [1, 2]
    np.testing.assert_allclose(found.T, [R["first"], R["second"]], atol=2e-4)


def test_curves_medians_and_concordance_with_late_entry_are_rs():
    model = cox("breslow").fit(X, FIRST)
    np.testing.assert_allclose(
        model.predict_survival_function(X[:3], TIMES).ravel(), R["survival"], atol=1e-4
    )
    np.testing.assert_allclose(model.predict_time(X[:3]), R["median"])
    assert cox().fit(X, FIRST).score(X, FIRST) == pytest.approx(R["concordance"][0])


def test_cumulative_incidence_is_rs():
    found = cox("breslow").fit(X, Y).predict_incidence(X[:3], TIMES)
    np.testing.assert_allclose(found.transpose(2, 0, 1).ravel(), R["incidence"], atol=1e-4)


def test_the_estimates_without_features_are_rs():
    known = FollowUp.of(as_records(Y))
    np.testing.assert_allclose(known.kaplan_meier(TIMES), R["kaplan_meier"])
    np.testing.assert_allclose(known.aalen_johansen(TIMES, Y["cause"].to_numpy() == 1), R["aalen_johansen"])


def test_the_partial_likelihood_with_entry_strata_and_weights_is_that_of_all_pairs():
    rng = np.random.default_rng(0)
    known, weight = (
        FollowUp.of(as_records(FIRST.assign(stratum=rng.integers(3, size=len(Y))))),
        rng.uniform(0.5, 2, len(Y)),
    )
    targets, risk = (
        np.c_[known.time, known.event, weight, known.stratum, known.entry],
        rng.normal(size=len(Y)),
    )
    sets, step = RiskSets(known, weight), 1e-6 * np.eye(len(Y))
    np.testing.assert_allclose(sets.losses(risk), Cox().expression(risk[:, None], targets).value, atol=1e-10)
    slopes = [weight @ (sets.losses(risk + own) - sets.losses(risk - own)) / 2e-6 for own in step]
    np.testing.assert_allclose(weight * (sets.expected(risk) - known.event), slopes, atol=1e-6)


@pytest.mark.parametrize("columns", [["time", "cause"], ["entry", "time", "cause"]])
def test_wolbers_c_counts_every_pair(columns):
    known, risk, is_case = (
        FollowUp.of(as_records(Y[columns])),
        X["a"].round(1).to_numpy(),
        Y["cause"].to_numpy() == 1,
    )
    emphasis, entry = np.linspace(1, 2, len(Y)), -np.ones(len(Y)) if known.entry is None else known.entry
    right = total = 0
    for i in np.flatnonzero(is_case):
        outlasts = (known.time > known.time[i]) | ((known.time == known.time[i]) & ~known.event)
        rivals = known.event & ~is_case & (known.time <= known.time[i])
        pairs = emphasis[i] * (emphasis[i] * (outlasts & (entry < known.time[i])) + emphasis * rivals)
        right, total = right + pairs @ (np.sign(risk[i] - risk) + 1) / 2, total + pairs.sum()
    assert concordance(risk, known, emphasis=emphasis, is_case=is_case) == pytest.approx(right / total)


SMALL = {"hold_out_from": 0, "hold_out": 0.3}
MEMBERS = {"a": {"head": "kernel-ridge"}, "b": {"head": {"use": "trees", "trees": 20}}}


@pytest.mark.sweep
@pytest.mark.parametrize(
    "spec",
    [
        "askf",
        "sparse",
        {"head": "ridge"},
        {"head": "kernel-ridge"},
        {"head": {"use": "vote", "members": MEMBERS}},
        {"head": {"use": "spot", "members": MEMBERS}} | SMALL,
        pytest.param("auto", marks=pytest.mark.slow),
        pytest.param("mlp", marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_spec_learns_each_cause_and_its_file_predicts_alike(spec, tmp_path):
    model = Survival(spec, random_state=0).fit(X, Y)
    risks, incidence = model.predict(X), model.predict_incidence(X, TIMES)
    assert model.causes_.tolist() == [1, 2]
    assert min(np.corrcoef(risks[:, 0], X["a"])[0, 1], np.corrcoef(risks[:, 1], X["b"])[0, 1]) > 0.6
    assert model.score(X, Y) > 0.65
    assert (np.diff(incidence, axis=1) >= 0).all()
    np.testing.assert_allclose(incidence.sum(axis=2) + model.predict_survival_function(X, TIMES), 1)
    np.testing.assert_allclose(incidence[..., 0].mean(axis=0), R["aalen_johansen"], atol=0.07)
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict_incidence(X, TIMES), incidence)


def test_a_predicted_time_is_where_the_curve_crosses_and_infinite_if_it_never_does():
    model = Survival("askf").fit(X, FIRST)
    times = model.predict_time(X[:20], 0.25)
    is_found = np.isfinite(times)
    assert is_found.sum() > 10
    np.testing.assert_allclose(
        model.predict_survival_function(X[:20][is_found], times[is_found]).diagonal(), 0.75
    )
    assert np.isinf(model.predict_time(X.nsmallest(3, "a"), 0.999)).all()
    np.testing.assert_allclose(
        model.predict_incidence(X, TIMES)[..., 0], 1 - model.predict_survival_function(X, TIMES)
    )
    with pytest.raises(DataError, match="between 0 and 1"):
        model.predict_time(X, 50)


def test_on_the_scale_of_age_no_hazard_comes_before_the_first_entry():
    aged = FIRST.assign(entry=FIRST["entry"] + 60, time=FIRST["time"] + 60)
    curves = Survival("askf").fit(X, aged).predict_survival_function(X, [59, 63])
    assert curves[:, 0].min() == 1
    assert curves[:, 1].max() < 1


def test_causes_may_be_words_and_the_times_dates():
    start = pd.Timestamp("2001-02-03") + pd.to_timedelta(np.arange(len(Y)), "D")
    dates = {
        name: start + pd.to_timedelta(Y[role] * 10, "D").dt.round("D")
        for name, role in (("end", "time"), ("entry", "entry"))
    }
    y = pd.DataFrame(
        {"start": start, **dates, "cause": np.array(["Censored", "relapse", "death"])[Y["cause"]]}
    )
    found = cox().fit(X, y).coefficients()
    assert list(found) == ["death", "relapse"]
    np.testing.assert_allclose(found.T, [R["second"], R["first"]], atol=2e-4)


def test_a_row_that_lacks_a_view_gets_the_incidence_of_a_fit_without_it():
    views = Views(a=X[["a"]], b=X[["b"]])
    with pytest.warns(match="lack"):
        found = Survival("askf").fit(views, Y).predict_incidence(views.only(["a"]), TIMES)
    np.testing.assert_allclose(
        found, Survival("askf").fit(views.only(["a"]), Y).predict_incidence(views.only(["a"]), TIMES)
    )


def test_importance_finds_the_column_of_each_cause():
    noisy = X.assign(noise=np.cos(np.arange(len(X)) ** 2))
    assert cox().fit(noisy, Y).importance(noisy, Y)["column"].iloc[-1] == "noise"


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y.rename(columns={"cause": "event"}), "competing risks"),
        (Y.assign(cause=Y["cause"] - 0.5), "Number the causes"),
        (Y.assign(cause=Y["cause"].mask(Y.index == 3)), "row 3"),
        (Y.assign(event=Y["cause"] == 1), "disagree"),
        (Y.assign(entry=Y["time"]), "same origin"),
        (Y.assign(entry=np.nan), "lacks the entry"),
        (Y.rename(columns={"entry": "start", "time": "end"}), "must hold dates"),
    ],
)
def test_an_unclear_target_is_refused(y, message):
    with pytest.raises(DataError, match=message):
        cox().fit(X, y)


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("has_ids", [False, True])
def test_covariates_that_change_over_time_stay_refused(is_shuffled, has_ids):
    middle = (Y["time"] * X["b"].abs()).clip(lower=0.01).round(3)
    y = pd.concat(
        [FIRST.assign(entry=0, time=middle, event=False), FIRST.assign(entry=middle, time=Y["time"] + 1)]
    ).sort_index(kind="stable")
    y = y.sample(frac=1, random_state=0) if is_shuffled else y
    rows = X.loc[y.index].reset_index(drop=True) + np.linspace(0, 0.1, len(y))[:, None]
    with pytest.raises(DataError, match="change over time"):
        cox().fit(rows, y.reset_index(drop=True), groups=y.index if has_ids else None)


def test_entry_at_whole_years_of_age_is_not_taken_for_intervals():
    aged = FIRST.assign(entry=(5 * FIRST["entry"]).round(), time=(5 * FIRST["entry"] + Y["time"] + 1).round())
    assert cox().fit(X, aged, groups=np.arange(len(X)) % 4).score(X, aged) > 0.6


def test_those_that_cannot_learn_it_refuse_before_computing():
    @register
    class FromTimeZero(Head):
        name, tasks = "from-time-zero", frozenset({"survival"})

        def fit(self, x, y, ctx):
            raise AssertionError

    with pytest.raises(SpecError, match="does not handle late entry"):
        Survival({"head": "from-time-zero"}).fit(X, Y)
    with pytest.raises(SpecError, match="does not do survival"):
        Survival("svc").fit(X, Y)
    with pytest.raises(DataError, match="Learn it with Survival"):
        Classifier().fit(X, Y)


def test_entries_of_zero_change_nothing():
    y = FIRST.assign(entry=0, time=FIRST["time"].mask(FIRST.index < 20, 0))
    np.testing.assert_array_equal(cox().fit(X, y).predict(X), cox().fit(X, y[["time", "event"]]).predict(X))


@pytest.mark.parametrize(
    "words",
    [
        ["none", "a", "b"],
        ["Lost to follow-up", "censored", "b"],
        ["Alive, no relapse", "a", "b"],
        ["well", "a", "b"],
    ],
)
def test_a_word_that_may_mean_censoring_is_a_cause_only_beside_an_event(words):
    y = Y.assign(cause=np.array(words)[Y["cause"]])
    with pytest.raises(DataError, match="a cause or censoring"):
        cox().fit(X, y)
    assert words[0] in cox().fit(X, y.assign(event=y["cause"] != "censored")).causes_


def test_the_score_is_of_the_positive_cause_also_once_saved(tmp_path):
    cox().set_params(positive=2).fit(X, Y).save(tmp_path / "m")
    swapped = Y.assign(cause=-Y["cause"] % 3)
    assert load(tmp_path / "m").score(X, Y) == pytest.approx(cox().fit(X, swapped).score(X, swapped))
