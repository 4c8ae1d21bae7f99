"""A model file holds only what predicting needs."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file

from spanfuse import Classifier, Regressor, Survival, Views, load
from spanfuse.api import FollowUp, Hazard, SpecError
from spanfuse.specs.spec import Spec

pytestmark = pytest.mark.filterwarnings("ignore:New rows lack views")

RNG = np.random.default_rng(0)
N_ROWS = 90
IDS = [f"patient-{at:03}" for at in range(N_ROWS)]
GROUPS = np.array([f"family-{at // 3:03}" for at in range(N_ROWS)])
SIGNAL = RNG.normal(size=N_ROWS)
TABLES = {name: pd.DataFrame(RNG.normal(size=(N_ROWS, 8)) + SIGNAL[:, None], IDS) for name in "abcdef"}
LIFE = RNG.exponential(np.exp(-SIGNAL))
TARGETS = {
    Classifier: (SIGNAL > 0) * 1,
    Regressor: SIGNAL + RNG.normal(size=N_ROWS) / 4,
    Survival: pd.DataFrame({"time": LIFE.clip(max=2), "event": LIFE < 2}),
}


def views(names):
    return Views({name: TABLES[name] for name in names})


def with_every_pattern(names):
    """The rows, each of which lacks another set of views."""
    sets = [one for size in range(len(names)) for one in combinations(names, size)]
    lacks = {name: np.array([name in sets[at % len(sets)] for at in range(N_ROWS)]) for name in names}
    return Views({name: np.where(lacks[name][:, None], np.nan, TABLES[name]) for name in names})


def reminders(model, path):
    with warnings.catch_warnings(record=True, action="always") as said:
        model.save(path)
    return [str(one.message) for one in said]


@pytest.mark.sweep
@pytest.mark.parametrize("estimator", TARGETS)
@pytest.mark.parametrize("spec", ["sparse", "cooperative"])
def test_a_linear_model_saves_no_row_outcome_or_id(spec, estimator, tmp_path):
    y, path = TARGETS[estimator], tmp_path / "m"
    model = estimator(spec, {"head.path": 5}, random_state=0).fit(views("ab"), y, groups=GROUPS)
    assert reminders(model, path) == []
    content, arrays = path.read_bytes(), load_file(path).values()
    assert b"patient-" not in content
    assert b"family-" not in content
    stored = np.concatenate([one.ravel() for one in arrays if one.dtype.kind == "f"])
    # Only each column's range, and three quantiles of its sizes, are values of some row.
    assert np.isin(TABLES["a"], stored).sum(axis=0).max() <= 5
    outcome = np.asarray(y["time"][y["event"]] if estimator is Survival else y)
    if estimator is Classifier:
        assert not any(np.array_equal(np.sort(one, None), np.sort(outcome)) for one in arrays)
    else:
        assert not np.isin(outcome, stored).any()


def test_the_smoothed_baseline_stays_within_a_few_events_of_breslows():
    follow_up = FollowUp(np.where(np.arange(N_ROWS) < 8, 1.0, LIFE), LIFE < 2, np.zeros(N_ROWS, int))
    truth, times = (follow_up, np.ones(N_ROWS)), np.r_[0.999, 1, np.linspace(0, 3, 200)]
    smooth, steps = (
        Hazard.fit(0 * SIGNAL, *truth, one).survival(np.zeros(1), times)[0] for one in (False, True)
    )
    assert np.abs(smooth - steps).max() < 4 / N_ROWS
    assert smooth[1] == pytest.approx(steps[1])
    assert smooth[0] - smooth[1] > 4 / N_ROWS


def test_duals_are_saved_only_beside_the_rows(tmp_path):
    model = Classifier({"encoders": ["standardize"], "head": "minimax-svm"}).fit(
        views("a"), TARGETS[Classifier]
    )
    assert (len(model.duals()), reminders(model, tmp_path / "m")) == (N_ROWS, [])
    assert_allclose(load(tmp_path / "m").predict_proba(views("a")), model.predict_proba(views("a")))
    with pytest.raises(SpecError, match="no duals"):
        load(tmp_path / "m").duals()


def test_a_model_that_takes_further_rows_saves_only_their_moments(tmp_path):
    X, y, weight = RNG.normal(size=(60, 80)), RNG.normal(size=60), RNG.uniform(1, 3, 60)
    model = Regressor({"head": {"use": "ridge", "ridge": 0.1}}).fit(X[:30], y[:30], sample_weight=weight[:30])
    assert reminders(model, tmp_path / "m") == []
    saved = load(tmp_path / "m")
    kept = saved._model.fitted.scorer.sums()
    assert np.abs(np.corrcoef(kept.features, X[:30])[:30, 30:]).max() < 0.95
    assert not np.isin(y.astype(np.float32), kept.targets.astype(np.float32)).any()
    before, after = (one.partial_fit(X[30:50], y[30:50]).predict(X[50:]) for one in (model, saved))
    assert_allclose(after, before, atol=1e-5)


@pytest.mark.sweep
@pytest.mark.parametrize("names", ["ab", "abc", "abcdef"])
def test_a_saved_linear_model_predicts_rows_that_lack_views_as_before(names, tmp_path):
    model = Regressor("sparse", {"head.path": 5}, random_state=0).fit(views(names), TARGETS[Regressor])
    model.save(tmp_path / "m")
    saved = load(tmp_path / "m")
    for X in (with_every_pattern(names), views(names[1:]), views(names[:1])):
        assert_allclose(saved.predict_interval(X), model.predict_interval(X))
    assert saved.score(with_every_pattern(names), TARGETS[Regressor]) > 0.7
    without = Regressor("sparse", {"head.path": 5}, random_state=0).fit(views(names[1:]), TARGETS[Regressor])
    assert_allclose(saved.predict(views(names[1:])), without.predict(views(names[1:])))


@pytest.mark.parametrize(
    ("spec", "overrides"), [("svc", {}), ("knn", {}), ("sparse", {"keep_rows": True, "head.path": 5})]
)
def test_a_file_that_holds_rows_is_told_of_once(spec, overrides, tmp_path):
    model = Classifier(spec, overrides).fit(views("ab"), TARGETS[Classifier])
    (message,) = reminders(model, tmp_path / "m")
    assert "holds training rows" in message


@pytest.mark.parametrize("names", ["abc", "abcd", "abcdef"])
def test_any_patterns_of_absence_cost_five_fits_and_no_row_depends_on_the_others(names, monkeypatch):
    model, X = (
        Classifier("svc", random_state=0).fit(views(names), TARGETS[Classifier]),
        with_every_pattern(names),
    )
    fits, fit = [], Spec.fit
    monkeypatch.setattr(Spec, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    together = model.predict_proba(X)
    assert 0 < len(fits) <= 5
    assert np.mean(together.argmax(axis=1) == TARGETS[Classifier]) > 0.85
    assert_allclose(np.vstack([model.predict_proba(X[at : at + 1]) for at in range(15)]), together[:15])
