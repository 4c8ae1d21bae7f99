"""The metrics of several targets and of competing risks, against other libraries, sums and simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from follow_ups import cohort
from spanfuse.data.study import Study
from spanfuse.data.survival_records import as_records, records
from spanfuse.errors import DataError, DataWarning
from spanfuse.reporting.risk_groups import log_rank, observed_survival
from spanfuse.tasks.metrics.multilabel import MultilabelAssessor
from spanfuse.tasks.metrics.regression import RegressionAssessor
from spanfuse.tasks.metrics.survival import SurvivalAssessor, Window
from spanfuse.tasks.risk_sets import FollowUp

RNG = np.random.default_rng(0)
CHANCES = RNG.uniform(0.06, 0.94, (90, 3)).round(1)
LABELS = 1.0 * (RNG.random(CHANCES.shape) < CHANCES * [1, 0.6, 0.3])
GAPPY = np.where(RNG.random(LABELS.shape) < 0.2, np.nan, LABELS)
CALLED, KNOWN = 1 * (CHANCES > 0.5), ~np.isnan(GAPPY)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("hamming_loss", metrics.hamming_loss),
        ("f1_macro", metrics.f1_score),
        ("average_precision", metrics.average_precision_score),
        ("roc_auc", metrics.roc_auc_score),
        ("log_loss", metrics.log_loss),
        ("mcc", metrics.matthews_corrcoef),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
    ],
)
def test_each_label_is_scored_as_in_scikit_learn_where_it_is_known(name, theirs):
    metric = MultilabelAssessor(GAPPY, Study()).metric(name)
    outputs = CHANCES if metric.needs_probabilities else CALLED
    expected = [theirs(LABELS[rows, at], outputs[rows, at]) for at, rows in enumerate(KNOWN.T)]
    assert [one.score(GAPPY, outputs) for one in metric.by_target.values()] == pytest.approx(expected)
    assert metric.score(GAPPY, outputs) == pytest.approx(np.mean(expected))


def test_the_scores_of_all_labels_at_once_are_scikit_learns():
    f1, accuracy = (
        MultilabelAssessor(GAPPY, Study()).metric(name).score for name in ("f1_micro", "accuracy")
    )
    assert f1(LABELS, CALLED) == pytest.approx(metrics.f1_score(LABELS, CALLED, average="micro"))
    assert f1(GAPPY, CALLED) == pytest.approx(metrics.f1_score(LABELS[KNOWN], CALLED[KNOWN]))
    assert accuracy(LABELS, CALLED) == pytest.approx(metrics.accuracy_score(LABELS, CALLED))
    rows, filled = KNOWN.any(axis=1), np.where(KNOWN, LABELS, CALLED)
    assert accuracy(GAPPY, CALLED) == pytest.approx(metrics.accuracy_score(filled[rows], CALLED[rows]))


def test_spearmans_correlation_is_scipys_with_ties_and_gaps():
    truth = (CHANCES + GAPPY).round(1)
    expected = [stats.spearmanr(truth[rows, at], CHANCES[rows, at])[0] for at, rows in enumerate(KNOWN.T)]
    metric = RegressionAssessor(truth, Study()).metric("spearman")
    assert metric.score(truth, CHANCES) == pytest.approx(np.mean(expected))


def chance_observed(y, time):
    """Of a row that is free of any event just before this time, by the product over the earlier ones."""

    def at_risk(moment):
        return np.sum((y["entry"] < moment) & (y["time"] >= moment))

    earlier = np.unique(y["time"][y["time"] < time])
    free = np.prod([1 - np.sum(y["event"] & (y["time"] == one)) / at_risk(one) for one in earlier])
    return at_risk(time) / (len(y) * free)


@pytest.mark.parametrize("has_entry", [False, True])
@pytest.mark.parametrize("cause", [1, 2])
def test_the_auc_brier_score_and_c_of_a_cause_are_the_sums_over_rows_and_pairs(cause, has_entry):
    X, Y = cohort()
    y, risk, horizon = as_records(Y.assign(entry=Y["entry"] * has_entry)), X["a"].round(1).to_numpy(), 4.0
    has_ended = y["event"] & (y["time"] <= horizon)
    is_followed = (y["time"] > horizon) & (y["entry"] <= horizon)
    ended = np.array([1 / chance_observed(y, one) for one in y["time"]]) * has_ended
    weight = ended + is_followed / chance_observed(y, horizon + 1e-9)
    is_case, is_right = has_ended & (y["cause"] == cause), (1 + np.sign(risk[:, None] - risk)) / 2
    window, incidence = Window.of(y, horizon, cause=cause), (risk + 1) / 3
    pairs = np.outer(weight * is_case, weight * ~is_case)
    assert window.horizon_auc(y, risk) == pytest.approx(np.average(is_right, weights=pairs))
    brier = np.mean(weight * (is_case - incidence) ** 2)
    assert window.horizon_brier(y, 1 - incidence[:, None]) == pytest.approx(brier)
    time = y["time"][:, None]
    outlasts = ((y["time"] > time) | ((y["time"] == time) & ~y["event"])) & (y["entry"] < time)
    is_rival = (y["time"] <= time) & y["event"] & (y["cause"] != cause)
    pairs = (ended * is_case)[:, None] * (outlasts * ended[:, None] + is_rival * ended)
    assert window.uno_c(y, risk) == pytest.approx(np.average(is_right, weights=pairs))


def simulate(rng, n_rows):
    """Return a feature, the whole cohort, and which of its rows a study sees, with what it sees of them."""
    x = rng.normal(size=n_rows)
    lives = rng.exponential([4 * np.exp(-x), 6 * np.exp(0.5 * x)])
    time, cause = lives.min(axis=0), lives.argmin(axis=0) + 1
    entry = rng.uniform(-1, 3, n_rows).clip(0)
    end = entry + rng.exponential(4, n_rows)
    seen = records(np.minimum(time, end), time <= end, entry=entry, cause=cause * (time <= end))
    return x, records(time, time > 0, cause=cause), entry < time, seen[entry < time]


@pytest.mark.parametrize("cause", [None, 1, 2])
def test_scores_under_late_entry_and_censoring_are_those_of_the_whole_cohort(cause):
    x, whole, rows, seen = simulate(np.random.default_rng(1), 30_000)
    full, partial = (Window.of(one, 3, cause=cause) for one in (whole, seen))
    curves = np.exp(-np.outer(np.exp(x), full.times) / 5)
    for name in ("uno_c", "time_auc", "horizon_auc", "horizon_brier", "integrated_brier"):
        outputs = curves if "brier" in name else x
        expected = getattr(full, name)(whole, outputs)
        assert getattr(partial, name)(seen, outputs[rows]) == pytest.approx(expected, abs=0.008), name
    ignored = seen[["event", "time", "cause"]]
    naive = Window.of(ignored, 3, cause=cause).integrated_brier(ignored, curves[rows])
    assert abs(naive - expected) > 0.008


def test_the_interval_of_an_incidence_under_late_entry_has_the_spread_of_the_estimates():
    rng, found = np.random.default_rng(0), []
    whole = simulate(rng, 100_000)[1]
    truth = 1 - np.mean((whole["cause"] == 1) & (whole["time"] <= 3))
    for _ in range(300):
        seen = simulate(rng, 400)[3]
        found.append(observed_survival(FollowUp.of(seen), 3, seen["cause"] == 1))
    shares, lows, highs = np.transpose(found)
    assert 0.92 < np.mean((lows < truth) & (truth < highs)) < 0.98
    assert np.mean(highs - lows) / 3.92 == pytest.approx(shares.std(), rel=0.1)


def test_the_log_rank_test_counts_a_row_only_after_its_entry():
    X, Y = cohort()
    y, is_high, excess, variance = as_records(Y), X["a"].to_numpy() > 0, 0, 0
    for time in np.unique(y["time"][y["event"]]):
        at_risk, events = (y["entry"] < time) & (y["time"] >= time), y["event"] & (y["time"] == time)
        n, share, n_events = at_risk.sum(), is_high[at_risk].mean(), events.sum()
        excess += (events & is_high).sum() - n_events * share
        variance += n_events * share * (1 - share) * (n - n_events) / max(n - 1, 1)
    assert log_rank(FollowUp.of(y), 1 * is_high)[0] == pytest.approx(excess**2 / variance)


def test_too_few_rows_at_the_first_events_are_refused_or_warned_of():
    def assessor(n_early):
        entry = np.r_[np.zeros(n_early), np.full(60 - n_early, 2)]
        y = pd.DataFrame({"entry": entry, "time": np.r_[1, 3 + np.arange(59)], "event": True})
        return SurvivalAssessor(as_records(y), Study())

    assert assessor(1).metric("harrell_c").horizon is None
    with pytest.raises(DataError, match="before others enter"):
        assessor(1).metric("integrated_brier")
    with pytest.warns(DataWarning, match="stands for 50% of the cohort"):
        assessor(2).metric("uno_c")
    assert np.isnan(observed_survival(FollowUp.of(assessor(1).y), 10)).all()
