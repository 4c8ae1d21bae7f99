"""`evaluate` from Python: against the command line, and against scikit-learn."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from samples import blobs
from spanfuse import Classifier, Dissimilarity, SpanfuseError, Views, evaluate, read
from spanfuse.api import DataError, DataWarning, SpecError

X, CODES = blobs(90, 2, spread=6)
Y = np.array(["ill", "well"])[CODES]
FRAME = pd.DataFrame(X, columns=list("abcd"))
SITES = np.array([f"site {at % 9}" for at in range(90)])[::-1]
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def score(result, row=0):
    return result.to_frame()["mean"][row]


@pytest.mark.sweep
@pytest.mark.parametrize("splitting", [{}, {"groups": "site"}, {"time": "day"}], ids=str)
def test_python_and_the_command_line_give_the_same_figures(run, splitting):
    FRAME.assign(site=SITES, day=np.arange(90)[::-1] // 2, y=Y).to_csv("t.csv", index=False)
    unused = sorted({"site", "day"} - set(splitting.values()))
    flags = " ".join(f"--{flag} {column}" for flag, column in splitting.items())
    options = f"{flags} --drop {','.join(unused)} --metric mcc,log_loss --repeats 2 --seed 3 --cv 3 --json"
    records = json.loads(run(f"evaluate svc,knn t.csv {options}").out)
    data = read("t.csv", drop=unused, **splitting)
    arguments = {"metrics": ["mcc", "log_loss"], "repeats": 2, "random_state": 3, "cv": 3}
    for result in (
        evaluate(["svc", "knn"], data, **arguments),
        evaluate(["svc", "knn"], data.X, data.y, groups=data.groups, times=data.times, **arguments),
    ):
        frame = result.to_frame().set_index(["model", "metric"])
        for one in records:
            found = frame.loc[(one["spec"], one["metric"]), ["mean", "low", "high"]]
            assert found.tolist() == [one["mean"], *one["interval"]]


@pytest.mark.filterwarnings("ignore:New rows lack views")
def test_another_estimator_gets_the_views_side_by_side_and_cleaned_in_each_fold():
    gappy = FRAME.mask(np.random.default_rng(0).random(X.shape) < 0.2)
    views = Views(left=gappy[["a", "b"]], right=gappy[["c", "d"]].to_numpy())
    mine = make_pipeline(SimpleImputer(), LogisticRegression())
    expected = cross_val_predict(mine, gappy, Y, cv=FOLDS, method="predict_proba")
    found = evaluate({"mine": LogisticRegression(), "svc": "svc"}, views, Y, metrics="log_loss").predictions
    assert_allclose(found[found["model"] == "mine"].filter(like="probability_"), expected, atol=1e-6)


def test_other_estimators_take_matrices_sparse_rows_texts_and_their_own_columns():
    worded = FRAME.assign(kind=[f"like {one}" for one in Y])
    by_name = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), RidgeClassifier())
    for model, given in [
        (RidgeClassifier(), Dissimilarity(cdist(*[X + 20 * CODES[:, None]] * 2))),
        (RidgeClassifier(), sparse.csr_array(X + 20 * CODES[:, None])),
        (RidgeClassifier(), pl.from_pandas(worded)),
        (by_name, worded),
        (make_pipeline(CountVectorizer(), RidgeClassifier()), [f"{one} {at}" for at, one in enumerate(Y)]),
    ]:
        assert score(evaluate(model, given, Y)) > 0.95


@pytest.mark.parametrize(
    ("metric", "scoring"),
    [
        ("average_precision", None),
        ("neg_brier_score", None),
        ("precision_macro", None),
        (metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label=1), None),
        (metrics.cohen_kappa_score, metrics.make_scorer(metrics.cohen_kappa_score)),
        (lambda model, rows, y: np.mean(model.predict(rows) == y), "accuracy"),
    ],
)
def test_any_scorer_or_function_is_a_metric(metric, scoring):
    expected = cross_val_score(LogisticRegression(), X, CODES, cv=FOLDS, scoring=scoring or metric)
    assert score(evaluate(LogisticRegression(), X, CODES, metrics=metric)) == pytest.approx(expected.mean())


def test_a_model_without_probabilities_has_an_area_and_no_log_loss():
    expected = cross_val_score(RidgeClassifier(), X, Y, cv=FOLDS, scoring="roc_auc").mean()
    assert score(evaluate(RidgeClassifier(), X, Y, metrics="roc_auc")) == pytest.approx(expected)
    with pytest.warns(DataWarning, match="no probabilities"):
        result = evaluate([RidgeClassifier(), "svc"], X, Y, metrics="log_loss")
    assert (result.to_frame()["model"].tolist(), len(result.failures)) == (["svc", "majority"], 1)


@pytest.mark.parametrize(
    "cv",
    [
        KFold(3),
        ShuffleSplit(6, test_size=0.3, random_state=0),
        RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        list(KFold(4).split(X)),
    ],
)
def test_any_splitter_gives_scikit_learns_folds(cv):
    frame = evaluate(RidgeClassifier(), X, Y, cv=cv, metrics="balanced_accuracy").to_frame()
    expected = cross_val_score(RidgeClassifier(), X, Y, cv=cv, scoring="balanced_accuracy").mean()
    assert frame["low"][0] < frame["mean"][0] == pytest.approx(expected)


def test_a_splitter_that_parts_groups_is_warned_of():
    evaluate(RidgeClassifier(), X, Y, cv=GroupKFold(3), groups=SITES)
    with pytest.warns(DataWarning, match="9 group.*on both sides"):
        evaluate(RidgeClassifier(), X, Y, cv=KFold(3), groups=SITES)


def test_an_external_cohort_is_scored_by_a_model_of_all_training_rows(run):
    ids, D = np.array([f"s{at}" for at in range(90)]), cdist(X, X)
    for name, rows in (("old", np.arange(60)), ("new", np.arange(60, 90))):
        FRAME.iloc[rows][["a"]].assign(id=ids[rows], y=Y[rows]).to_csv(f"{name}.csv", index=False)
        order = list("bc" if name == "old" else "dcb")
        FRAME.set_axis(ids).iloc[rows[::-1]][order].to_csv(f"{name}_rna.csv", index_label="id")
        pd.DataFrame(D, ids, ids).iloc[rows, :60].to_csv(f"{name}_d.csv")
    views = Views(X=FRAME[["a"]], rna=FRAME[["b", "c"]], d=Dissimilarity(D))
    model = Classifier("svc", random_state=0).fit(views[:60], Y[:60])
    expected = pytest.approx(metrics.log_loss(Y[60:], model.predict_proba(views[60:])))
    assert (
        score(evaluate("svc", views[:60], Y[:60], test=(views[60:], Y[60:]), metrics="log_loss")) == expected
    )
    files = {"views": {"rna": "old_rna.csv"}, "dissimilarity": {"d": "old_d.csv"}, "id": "id", "target": "y"}
    data = read("old.csv", test="new.csv", test_views={"rna": "new_rna.csv", "d": "new_d.csv"}, **files)
    result = evaluate("svc", data, metrics="log_loss")
    assert (score(result), result.predictions["id"].tolist()) == (expected, list(ids[60:]))
    command = "evaluate svc old.csv --id id --view rna=old_rna.csv --dissimilarity d=old_d.csv --test new.csv"
    command += " --metric log_loss --json --test-view rna=new_rna.csv"
    assert "each of the views" in run(command, 2).err
    assert json.loads(run(f"{command} --test-view d=new_d.csv").out)[0]["mean"] == expected


def test_scores_by_group_and_by_view(run):
    views = Views(signal=X, noise=np.random.default_rng(0).normal(size=(90, 2)))
    result = evaluate(Ridge(), views, X[:, 0], groups=SITES, cv=3, metrics="mae", by_view=True)
    errors = (result.predictions["truth"] - result.predictions["prediction"]).abs()
    found = result.by_group().set_index("group")["score"].sort_index()
    assert_allclose(found, errors.groupby(SITES).mean())
    assert result.by_view.set_index("view")["low"].gt(0).to_dict() == {"signal": True, "noise": False}
    FRAME.assign(site=SITES, y=Y).to_csv("t.csv", index=False)
    assert "site 8" in run("evaluate svc t.csv --groups site --by-group").out


@pytest.mark.slow
@pytest.mark.parametrize("groups", [None, np.arange(60) // 3], ids=["rows", "groups"])
def test_p_values_are_small_for_signal_and_spread_evenly_for_noise(groups):
    def p_value(seed, signal):
        rng, units = np.random.default_rng(seed), np.arange(60) if groups is None else groups
        rows = (
            rng.normal(size=(60, 2))[units] + 0.1 * rng.normal(size=(60, 2)) + signal * (units % 2)[:, None]
        )
        result = evaluate(
            RidgeClassifier(), rows, units % 2, groups=groups, cv=2, permutations=9, metrics="roc_auc"
        )
        return result.to_frame()["p_value"][0]

    assert p_value(0, 4) == 0.1
    assert 0.35 < np.mean([p_value(seed, 0) for seed in range(12)]) < 0.75


def test_the_result_shows_itself_and_keeps_text_as_text(tmp_path):
    result = evaluate({"<b>$mine$": RidgeClassifier(), "svc": Classifier("svc", {"head.C": 1})}, X, Y)
    assert ("<b>" in repr(result), "<b>" in result._repr_html_()) == (True, False)
    assert result.plot().axes[0].lines[0].get_xdata().tolist() == result.to_frame()["mean"].tolist()
    gap = result.differences.set_index(["model", "other"]).loc[("svc", "<b>$mine$"), "mean"]
    assert gap == pytest.approx(score(result, 1) - score(result))
    result.save(tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["results"][1]["settings"]["head"]["C"] == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: evaluate("svc", X), DataError, "Give y"),
        (lambda: evaluate("svc", X, Y[1:]), DataError, "90 rows"),
        (lambda: evaluate("svc", X, X, task="classification"), DataError, "label of 0 and 1"),
        (lambda: evaluate("svc", X, Y, cv=80), DataError, "Lower `cv`"),
        (lambda: evaluate("svc", X, Y, metrics="r2"), DataError, "`metrics`: classification has no"),
        (lambda: evaluate("svc", X, Y, cv=[([0, 1], [1, 2])]), DataError, "no training rows"),
        (lambda: evaluate(Ridge, X, Y), SpecError, "is a class"),
        (lambda: evaluate([RidgeClassifier(), Ridge()], X, Y), SpecError, "Ridge: it does not do"),
        (lambda: evaluate(LogisticRegression(C=-1), X, Y), SpanfuseError, "fold 1: InvalidParameterError"),
    ],
)
def test_a_bad_call_is_named_in_pythons_terms(call, error, message):
    with pytest.raises(error, match=message):
        call()
