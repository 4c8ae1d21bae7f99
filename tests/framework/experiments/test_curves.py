"""Single splits, and sweeps over the data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import train_test_split

from samples import blobs
from spanfuse import Dissimilarity, Sequences, Views, evaluate, read, run_experiment
from spanfuse.api import DataError
from spanfuse.data.absence import absent_rows

X, Y = blobs(120, spread=2)


def sweep(data, specs=("svc",), **curves):
    return run_experiment({"data": {"mine": data}, "specs": list(specs), "cv": 3, "curves": curves})


def points(found):
    return [one._comparison for one in found._points.values()]


def test_a_learning_curve_trains_on_nested_balanced_rows_and_tests_on_the_same():
    found = sweep((X, Y), training_rows=[9, 0.5, 1])
    for small, half, whole in zip(*(one.folds for one in points(found)), strict=True):
        assert set(small.training) < set(half.training) < set(whole.training)
        assert (np.bincount(Y[small.training]).tolist(), len(half.training)) == ([3, 3, 3], 40)
        np.testing.assert_array_equal(small.test, whole.test)
    own = found.curves.query("model == 'svc'")
    by_hand = evaluate("svc", X, Y, cv=[(fold.training, fold.test) for fold in points(found)[0].folds])
    assert own["training_rows"].tolist() == [9, 40, 80]
    assert own["mean"].tolist()[::2] == [by_hand.to_frame()["mean"][0], found.to_frame()["mean"][0]]
    assert set(found.to_frame()["data"]) == {"mine"}


def test_a_learning_curve_keeps_groups_whole():
    groups = np.arange(120) // 4
    for fold in points(sweep((X, Y, groups), training_rows=[22]))[0].folds:
        assert set(np.bincount(groups[fold.training])) - {0} == {4}
        assert len(fold.training) == 24


def test_views_of_every_form_are_struck_out_and_each_row_keeps_one():
    table = pd.DataFrame({"count": np.arange(120) % 7, "kind": np.array(["a", "b"])[np.arange(120) // 7 % 2]})
    x = Views(a=X, b=table, c=Dissimilarity(cdist(X, X)), d=Sequences(X))
    found = sweep((x, Y), ["askf"], absent=[0, 0.3, 0.9])
    none, some, most = (
        np.array([absent_rows(view) for _, view in one.data.views.items()]) for one in points(found)
    )
    assert not none.any()
    assert some.mean() == pytest.approx(0.3, abs=0.05)
    assert (some <= most).all()
    assert most.sum(axis=0).max() == 3
    first, _, last = found.curves.query("model == 'askf'")["mean"]
    assert first == found.to_frame()["mean"][0] > last > 0.5
    assert not np.isnan(X).any()


def test_noise_is_in_deviations_of_each_column_and_leaves_text_alone():
    table = pd.DataFrame(
        {"kind": np.array(["a", "b"])[np.arange(120) // 7 % 2], "big": 1000 * X[:, 0], "small": X[:, 1]}
    )
    found = sweep((Views(table=table, series=Sequences(X)), Y), noise=[0, 2])
    noisy = points(found)[1].data.views
    added = noisy["table"].data[["big", "small"]] - table[["big", "small"]]
    np.testing.assert_allclose(added.std() / table[["big", "small"]].std(), 2, rtol=0.2)
    assert np.std(np.stack(noisy["series"].items) - X) / X.std() == pytest.approx(2, rel=0.1)
    assert noisy["table"].data["kind"].equals(table["kind"])
    clean, disturbed = found.curves.query("model == 'svc'")["mean"]
    assert clean == found.to_frame()["mean"][0] > disturbed + 0.1


@pytest.mark.parametrize(
    ("x", "curves", "message"),
    [
        (X, {"training_rows": [81]}, "mine: Cannot train on 81 rows of a fold that has 80"),
        (X, {"absent": [0.5]}, "mine: Views can be absent only from data that has several"),
        (Dissimilarity(cdist(X, X)), {"noise": [1]}, "dissimilarity, which cannot get noise"),
    ],
    ids=["rows", "absent", "noise"],
)
def test_a_sweep_that_cannot_be_made_is_refused_before_any_fit(x, curves, message, monkeypatch):
    monkeypatch.delattr("spanfuse.evaluation.comparison.Comparison.predict")
    with pytest.raises(DataError, match=message):
        sweep((x, Y), **curves)


def test_the_command_prints_saves_and_plots_the_curves_with_times_and_tests(run):
    Path("s.yaml").write_text("data: [iris, wine]\nspecs: [svc, bls]\ncv: 2\ncurves: {noise: [0.5, 1]}")
    out = run("run s.yaml -o t.csv --plots figures").out
    wanted = (
        "wine: accuracy by noise",
        "fit seconds",
        "Friedman's p",
        "wins, ties, losses",
        "Wilcoxon's p (Holm)",
    )
    assert [text for text in wanted if text not in out] == []
    assert len(pd.read_csv("t.csv").query("sweep == 'noise'")) == 12
    assert {file.name for file in Path("figures").iterdir()} == {"scores.pdf", "ranks.pdf", "curves.pdf"}


@pytest.mark.parametrize("size", [0.3, 50])
def test_a_single_split_is_scikit_learns_for_each_seed(size):
    plan = {"data": {"wine": {"data": "wine", "test_rows": size}}, "specs": ["svc"], "seeds": [3, 4]}
    for fold in run_experiment(plan).evaluations["wine"]._comparison.folds:
        assert set(fold.test) == set(train_test_split(range(178), test_size=size, random_state=fold.seed)[1])


def test_in_time_a_single_split_tests_on_the_latest_rows():
    data = {"data": "diabetes", "in_order": True, "test_rows": 42, "training_rows": 100}
    (fold,) = run_experiment({"data": {"d": data}, "specs": ["svc"]}).evaluations["d"]._comparison.folds
    assert (fold.test.tolist(), len(fold.training)) == (list(range(400, 442)), 100)


def test_a_generated_set_takes_arguments_but_no_code():
    data = read("swiss_roll(n_samples=50, n_spurious=2)")
    assert data.X.shape == (50, 5)
    for text in ("blobs(50)", "blobs(n_samples=len('ab'))", "swiss-roll(rows=5)"):
        with pytest.raises(DataError, match="Cannot generate"):
            read(text)


def test_functions_of_one_name_stay_apart_and_a_dict_names_them():
    right, wrong = lambda truth, found: np.mean(truth == found), lambda truth, found: np.mean(truth != found)
    for metrics, names in (
        ([right, wrong], ["<lambda>", "<lambda> (2)"]),
        ({"a": right, "b": wrong}, ["a", "b"]),
    ):
        own = run_experiment({"data": ["wine"], "specs": ["svc"], "metrics": metrics}).to_frame()[:2]
        assert (own["metric"].tolist(), own["mean"].sum()) == (names, pytest.approx(1))
