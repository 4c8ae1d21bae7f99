"""Several quantities and several labels, from `read` and the command line."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spanfuse import Classifier, Regressor, evaluate, load, read, run_experiment
from spanfuse.api import DataError

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(60, 2)).round(3), columns=["u", "v"])
Y = pd.DataFrame({"a": 3 * X["u"], "b": 100 - X["v"], "c": X["u"] + X["v"]}) + RNG.normal(size=(60, 3))
Y = Y.round(3).mask(np.arange(60)[:, None] % 7 == np.arange(3))
LABELS = (Y.median() < Y).astype(float).mask(Y.isna())
IDS = [f"s{row}" for row in range(60)]
RIDGE = {"head": "ridge"}


@pytest.fixture(autouse=True)
def _files(run):
    X.join(Y).to_csv("t.csv", index=False)
    X.assign(sample=IDS).to_csv("x.csv", index=False)
    Y.set_axis(pd.Index(IDS, name="sample"))[::-1].to_csv("y.csv")
    words = {"a": LABELS["a"].map({1: "Yes", 0: "no"}), "b": LABELS["b"].map({1: "TRUE", 0: "FALSE"})}
    X.join(LABELS.assign(**words)).to_csv("labels.csv", index=False, na_rep="NA")
    Path("ridge.yaml").write_text(json.dumps(RIDGE))


def table(result):
    return pd.read_csv(io.StringIO(result.out))


@pytest.mark.parametrize(
    ("data", "target"),
    [
        *(("t.csv", one) for one in (["a", "b", "c"], "a,b,c", "3-5", "a-c", ["a,b", "b", 5], "t.csv:a,b,c")),
        *(("x.csv", one) for one in ("y.csv", "y.csv:a,b,c", ["y.csv:a", "y.csv:b,c"])),
    ],
)
def test_each_way_to_name_several_quantities(data, target):
    found = read(data, target=target)
    assert (found.task, found.study.targets, list(found.X)) == ("regression", ("a", "b", "c"), ["u", "v"])
    np.testing.assert_array_equal(found.y, Y)


def test_a_name_may_hold_a_comma_and_whole_numbers_are_no_ids():
    counts = pd.DataFrame({"a,b": np.arange(60.0) * 3, "a": Y["a"], "b": Y["b"]})
    X.join(counts).to_csv("t.csv", index=False)
    assert read("t.csv", target="a,b").study.targets == ("a,b",)
    assert read("t.csv", target=["a,b", "b"]).study.targets == ("a,b", "b")
    counts.rename(columns={"a,b": "n"}).assign(sample=IDS).to_csv("y.csv", index=False)
    np.testing.assert_array_equal(read("x.csv", target="y.csv:n,b").y, counts[["a,b", "b"]])


def test_a_file_of_targets_may_begin_with_ids_of_any_name():
    X.assign(line=IDS).to_csv("x.csv", index=False)
    Y.set_axis(pd.Index(IDS, name="line"))[::-1].to_csv("y.csv")
    np.testing.assert_array_equal(read("x.csv", target="y.csv").y, Y)


def test_only_rows_without_any_target_are_dropped():
    X.join(Y.mask(X["u"] > 1, axis=0)).to_csv("t.csv", index=False)
    np.testing.assert_array_equal(read("t.csv", target="a-c").y, Y[X["u"] <= 1])


def test_columns_of_yes_and_no_are_labels_unless_overruled():
    found = read("labels.csv", target="a-c")
    assert found.task == read("labels.csv", target="a-c", task="classification").task == "multilabel"
    np.testing.assert_array_equal(found.y, LABELS)
    X.join(LABELS).to_csv("t.csv", index=False)
    assert read("t.csv", target="a-c", task="regression").task == "regression"


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"b": ["cat", "dog", "eel"] * 20}, {}, "holds 'cat'. Several targets must be numbers"),
        ({}, {"task": "classification"}, "Each of several labels must hold 0 and 1"),
        ({"b": np.nan}, {}, "no row has a value for the target 'b'"),
        ({"months": range(60), "b": [0, 1] * 30}, {"target": "months,b"}, "a time and its event"),
        ({}, {"positive": 1}, "one of two classes"),
    ],
)
def test_what_cannot_be_several_targets_is_refused(columns, options, message):
    X.join(Y).assign(**columns).to_csv("t.csv", index=False)
    with pytest.raises(DataError, match=message):
        read("t.csv", **{"target": "a,b", **options})


def test_new_rows_and_test_rows_get_their_targets_by_name():
    model = Regressor(RIDGE).fit(read("t.csv", target="a-c"))
    X.join(Y[["c", "a", "b"]]).to_csv("new.csv", index=False)
    for options in ({}, {"target": "3-5"}):
        np.testing.assert_array_equal(read("new.csv", like=model, **options).y, Y)
    assert read("x.csv", like=model).y is None
    with pytest.raises(DataError, match="the training rows' are 'a', 'b', 'c'"):
        read("new.csv", like=model, target="a,b")
    for options in (
        {"data": "t.csv", "target": "a-c", "test": "new.csv"},
        {"data": "x.csv", "target": "y.csv", "test": "x.csv", "test_target": "y.csv:c,a,b"},
        {
            "views": {"v": "x.csv"},
            "target": "y.csv",
            "test_views": {"v": "x.csv"},
            "test_target": "y.csv:c,a,b",
        },
    ):
        found = read(**options)
        np.testing.assert_array_equal(found.y[found.is_test], found.y[~found.is_test])


def test_x_carries_the_names_of_the_very_targets_that_were_read():
    data = read("t.csv", target="a-c")
    assert Regressor(RIDGE).fit(data.X, data.y)._model.study.targets == ("a", "b", "c")
    assert Regressor(RIDGE).fit(data.X, data.y[:, ::-1])._model.study.targets == ()


def test_the_command_line_predicts_quantities_as_python_does(run):
    run("fit ridge.yaml t.csv --target a --target b,c -o m")
    found, model = (
        table(run("predict m x.csv --confidence-level 0.8")),
        Regressor(RIDGE, random_state=0).fit(X, Y),
    )
    assert list(found) == [f"{title}_{name}" for title in ("prediction", "lower", "upper") for name in "abc"]
    np.testing.assert_allclose(found, np.c_[model.predict(X), model.predict_interval(X, 0.8).reshape(60, -1)])


def test_the_command_line_predicts_labels_as_python_does(run):
    run("fit ridge.yaml labels.csv --target a-c --class-weight 1=2 -o m")
    found = table(run("predict m x.csv --probabilities"))
    model = Classifier(RIDGE, class_weight={0: 1, 1: 2}, random_state=0).fit(X, LABELS)
    assert list(found) == [f"{title}_{name}" for title in ("prediction", "probability") for name in "abc"]
    np.testing.assert_allclose(found, np.c_[model.predict(X), model.predict_proba(X)])
    assert "one label a row" in run("predict m x.csv --confidence-level 0.8", 2).err
    np.testing.assert_array_equal(read("labels.csv", like=load("m")).y, LABELS)


def test_evaluate_and_an_experiment_give_pythons_figures(run, tmp_path, monkeypatch):
    expected = evaluate(RIDGE, X, Y, random_state=0).to_frame()["mean"].iloc[0]
    assert f"{expected:.3f}" in run("evaluate ridge.yaml t.csv --target a-c").out
    data = {"data": "x.csv", "target": ["y.csv:a", "y.csv:b,c"]}
    Path("e.yaml").write_text(json.dumps({"data": {"mine": data}, "specs": {"ridge": RIDGE}, "seeds": [0]}))
    monkeypatch.chdir(tmp_path.parent)
    assert f"{expected:.3f}" in str(run_experiment(tmp_path / "e.yaml"))


def test_inspect_describes_each_target(run):
    assert (
        "targets: multilabel: 3 columns, 2 of categories, with 27 gaps"
        in run("inspect labels.csv --target a-c").out
    )
