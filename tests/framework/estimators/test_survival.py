"""`Survival`, with the shipped specs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV

from samples import briefly, lifetimes
from spanfuse import Dissimilarity, Survival, Views, load
from spanfuse.api import DataError, SpecError

X, Y = lifetimes(200)
RISK = Survival("askf", {"head.C": 10}).fit(X[:60], Y[:60]).predict(X[60:])
slow = pytest.mark.slow


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore:Some training rows lack a view")
@pytest.mark.parametrize(
    "spec",
    [
        *("askf", "sparse", "auto", "bls", {"head": "trees"}),
        *(
            pytest.param(one, marks=slow)
            for one in (
                "cooperative",
                "askf-logistic",
                "askf-large",
                "mlp",
                "wbsnn",
                {"head": "boosted-trees"},
            )
        ),
    ],
    ids=str,
)
def test_a_spec_learns_risks_and_curves_with_absent_views_and_is_saved(spec, tmp_path):
    views = Views(a=X[:, :1], b=np.where(np.arange(200)[:, None] % 5, X[:, 1:], np.nan))
    overrides = briefly(spec, 30) if isinstance(spec, str) else None
    Survival(spec, overrides, random_state=0).fit(views[:120], Y[:120]).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.score(views[120:], Y[120:]) > 0.72
    assert abs(model.predict(views[:120]).mean()) < 0.3
    curves = model.predict_survival_function(views[120:], [0, 5, 20])[np.argsort(model.predict(views[120:]))]
    assert (np.diff(curves, axis=0) <= 1e-12).all()
    assert (np.diff(curves, axis=1) <= 0).all()
    assert curves[0, 1] > 0.7 > 0.4 > curves[-1, 1]


@pytest.mark.parametrize("spec", ["askf", "auto"])
def test_distances_alone_will_do(spec):
    distances = Dissimilarity(cdist(X, X))
    assert Survival(spec, random_state=0).fit(distances[:120], Y[:120]).score(distances[120:], Y[120:]) > 0.75


def test_rows_that_lack_a_view_get_the_curves_of_a_fit_without_it():
    whole = Survival("askf").fit(Views(a=X[:, :1], b=X[:, 1:])[:80], Y[:80])
    alone = Survival("askf").fit(Views(a=X[:80, :1]), Y[:80])
    with pytest.warns(UserWarning, match="lack views"):
        assert_allclose(*(one.predict_survival_function(Views(a=X[80:, :1]), 5) for one in (whole, alone)))


def test_the_curves_of_a_model_that_memorised_noise_stay_near_kaplan_and_meiers():
    noise, spec = np.random.default_rng(1).normal(size=(200, 150)), {"head": {"use": "ridge", "ridge": 0.01}}
    spreads = [
        Survival(spec | {"calibrate": calibrate}, random_state=0)
        .fit(noise[:100], Y[:100])
        .predict_survival_function(noise[100:], 5)
        .std()
        for calibrate in (True, False)
    ]
    assert spreads[0] < 0.1 < 0.25 < spreads[1]


@pytest.mark.parametrize(
    "y",
    [
        np.array(list(zip(Y.event, Y.time, strict=True)), [("Status", "?"), ("Survival_in_days", "f8")]),
        Y.assign(event=np.where(Y.event, "1:DECEASED", "0:LIVING")),
        pd.DataFrame({"vital": np.where(Y.event, "Dead", "Alive"), "days": Y.time}),
        pl.from_pandas(Y.astype(int)),
        Y.to_numpy(float),
    ],
    ids=["records", "cbioportal", "words", "polars", "array"],
)
def test_the_target_comes_in_the_usual_forms(y):
    assert_allclose(Survival("askf", {"head.C": 10}).fit(X[:60], y[:60]).predict(X[60:]), RISK)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (Y.assign(time=Y.time - 1), "cannot be negative"),
        (Y.assign(time=Y.time.where(Y.index != 3)), "time nan at row 3"),
        (Y.assign(event=(1.0 * Y.event).where(Y.index != 3)), "lacks the event at row 3"),
        (Y.assign(event=False), "no event"),
        (Y.assign(time=1.0, event=True), "no pair"),
        (Y.assign(event=Y.event + 1), "which of '1', '2' are events"),
        (Y.assign(event=np.arange(200) % 3), "competing risks"),
        (Y.assign(stop=0), "change over time"),
        (Y.rename(columns={"event": "censored"}), "may mark the events or the censored"),
        (pd.DataFrame({"AVAL": Y.time, "CNSR": 1 - Y.event}), "may mark the events or the censored"),
        (
            Y.set_axis(["days", "alive"], axis=1).to_records(index=False),
            "may mark the events or the censored",
        ),
        (Y.assign(event=np.where(Y.event, "0:DECEASED", "1:LIVING")), "not clear which"),
        (Y.time, "a time and an event"),
    ],
)
def test_a_faulty_target_is_refused_by_its_cause(y, cause):
    with pytest.raises(DataError, match=cause):
        Survival().fit(X, y)


@pytest.mark.parametrize(
    "spec", ["svc", "ahse", "voaskf", {"head": {"use": "convex", "loss": "huber"}}], ids=str
)
def test_a_spec_that_cannot_learn_it_says_so_before_reading_x(spec):
    with pytest.raises(SpecError, match="does not do survival"):
        Survival(spec).fit(None, Y)


def test_the_score_counts_pairs_by_their_weights_and_within_strata():
    model, weight = Survival("sparse").fit(X, Y), np.arange(200) % 3 + 0.5
    # Rounded, so that risks tie too.
    rows, (time, event), stratum = X.round(), Y.to_numpy(float).T, np.arange(200) % 2
    risk = model.predict(rows)
    outlasts = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    pairs = np.outer(weight * event, weight) * outlasts * (stratum[:, None] == stratum)
    expected = np.sum(pairs * (1 + np.sign(risk[:, None] - risk)) / 2) / pairs.sum()
    assert model.score(rows, Y.assign(stratum=stratum), weight) == pytest.approx(expected)


def test_scikit_learn_searches_it_and_importance_finds_the_columns():
    search = GridSearchCV(Survival("askf", {"calibrate": False}), {"head__C": [1, 10]}, cv=2).fit(
        X[:120], Y[:120]
    )
    assert search.best_score_ > 0.75
    assert search.best_estimator_.importance(X[120:], Y[120:])["column"][:2].tolist() == [0, 1]


def test_curves_beyond_the_follow_up_or_for_a_new_stratum_are_doubted():
    model = Survival("askf", {"head.C": 10}).fit(X[:80], Y[:80].assign(stratum=np.arange(80) % 2))
    with pytest.warns(UserWarning, match="followed beyond"):
        model.predict_survival_function(X[:2], 100, strata=0)
    with pytest.warns(UserWarning, match="no stratum '7'"):
        curves = model.predict_survival_function(X[[0, 0]], 5, strata=[7.0, 1.0])
    assert curves[0] == model.predict_survival_function(X[[0, 0]], 5, strata="pooled")[0] != curves[1]
