import datetime
import json
import pickle
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from samples import SPECS, blobs, swept, wave, wine
from spanfuse import Classifier, Regressor, Views, load
from spanfuse.api import DataError, SpecError


@pytest.mark.sweep
@pytest.mark.parametrize("spec", SPECS)
def test_every_spec_works_untouched_on_a_table(spec, backend):
    X, new, y, truth = wine()
    assert Classifier(spec, backend=backend, random_state=0).fit(X, y).score(new, truth) > 0.9
    assert Regressor(spec, backend=backend, random_state=0).fit(*wave()).score(*wave(seed=1)) > 0.9


def test_set_params_records_paths_in_overrides_and_clone_keeps_them():
    mine = {"head.C": 10}
    model = Classifier("askf", mine).set_params(head__solver="scs", codebook="dense", random_state=1)
    assert clone(model).overrides == {"head.C": 10, "head.solver": "scs", "codebook": "dense"}
    assert (mine, model.get_params()["head__solver"], model.random_state) == ({"head.C": 10}, "scs", 1)
    assert clone(model).set_params(**model.get_params()).get_params() == model.get_params()
    pipeline = make_pipeline(StandardScaler(), Classifier("svc")).set_params(classifier__head__C=3)
    assert pipeline.fit(*blobs())[-1].report_["spec"]["head"]["C"] == 3


@pytest.mark.parametrize(("key", "nearest"), [("head__c", "C"), ("randomstate", "random_state")])
def test_set_params_refuses_an_unknown_path_and_changes_nothing(key, nearest):
    model = Classifier()
    with pytest.raises(SpecError, match=f"Did you mean '{nearest}'"):
        model.set_params(verbose=True, **{key: 1})
    assert model.get_params() == Classifier().get_params()


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "007", "größe"],
        [True, False],
        [0.5, 1.5, -2.25],
        [10**12, -3, 7],
        [1, "1", "a"],
        [("a", 1), ("b", 2)],
        [b"x", b"y"],
        [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        np.array(["2020-01-01", "2021-01-01"], dtype="datetime64[D]"),
        pd.Categorical(["low", "high", "mid"]),
        pd.array([3, 1, 2], dtype="Int64"),
        pd.cut([1, 5, 9], 3),
        np.array(["a", "bc"], dtype=np.dtypes.StringDType()),
    ],
    ids=str,
)
def test_labels_of_any_type_come_back_as_given_also_after_saving(labels, tmp_path):
    X, codes = blobs(60, len(labels), spread=0.5)
    y = [labels[code] for code in codes] if isinstance(labels, list) else labels[codes]
    Classifier("svc").fit(X, y).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert list(model.predict(X)) == list(y)
    assert model.score(X, y) == 1


def test_column_names_are_checked_at_predict():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = Classifier().fit(frame, y)
    assert model.feature_names_in_.tolist() == list("abcd")
    for wrong, message in [(frame[list("bacd")], "same order"), (frame.rename(columns={"a": "z"}), "- z")]:
        with pytest.raises(DataError, match=message):
            model.predict(wrong)
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.sweep
@pytest.mark.parametrize("spec", SPECS)
def test_a_row_of_weight_zero_is_absent(spec):
    X, y = blobs(spread=4)
    weight = (np.arange(90) % 4 > 0) & (y != 1)
    weighted = Classifier(spec, random_state=0).fit(X, y, sample_weight=weight)
    absent = Classifier(spec, random_state=0).fit(X[weight], y[weight])
    np.testing.assert_array_equal(weighted.predict_proba(X), np.insert(absent.predict_proba(X), 1, 0, axis=1))
    assert weighted.classes_.tolist() == [0, 1, 2]


def test_a_pipeline_can_ask_for_data_frames():
    X, y = blobs()
    pipeline = make_pipeline(StandardScaler(), Classifier("svc")).set_output(transform="pandas").fit(X, y)
    assert pipeline.transform(X).columns.tolist() == ["x0", "x1", "x2", "x3"]
    assert pipeline.score(X, y) > 0.9


def test_the_default_regressor_does_not_chase_noise():
    X, y = wave(500)
    noisy = y[:200] + y.std() * np.random.default_rng(1).standard_normal(200)
    assert Regressor().fit(X[:200], noisy).score(X[200:], y[200:]) > 0.75


def test_the_latest_set_params_wins():
    model = Classifier().set_params(head__C=0.001).set_params(head={"C": 5})
    model.set_params(head__solver__gap=0.1).set_params(head={"C": 5, "solver": {"gap": 0.01}})
    model.set_params(encoders__1__rank=5).set_params(
        encoders=["standardize", {"use": "kernel-spectrum", "rank": 9}]
    )
    spec = model.fit(*blobs()).report_["spec"]
    assert (spec["head"]["C"], spec["head"]["solver"]["gap"], spec["encoders"][1]["rank"]) == (5, 0.01, 9)


def test_balanced_class_weights_are_sample_weights_and_lift_the_small_class():
    X, y = blobs([150, 15], None, n_columns=2, spread=3)
    overrides, weight = {"head.C": 0.1}, np.where(y == 0, 165 / 300, 165 / 30)
    balanced = Classifier("askf", overrides, class_weight="balanced").fit(X, y)
    np.testing.assert_allclose(
        balanced.decision_function(X),
        Classifier("askf", overrides).fit(X, y, weight).decision_function(X),
        atol=1e-2,
    )
    assert balanced.score(X[y == 1], y[y == 1]) > 0.3 + Classifier("askf", overrides).fit(X, y).score(
        X[y == 1], y[y == 1]
    )


@pytest.mark.sweep
@pytest.mark.parametrize("spec", swept(SPECS))
def test_probabilities_are_calibrated_on_new_rows(spec):
    X, y = blobs(2200, 4, n_columns=6, spread=6)
    # Four training sets, since one temperature from 300 rows is itself noisy.
    models = [
        Classifier(spec, random_state=0).fit(X[at : at + 300], y[at : at + 300]) for at in range(0, 1200, 300)
    ]
    probabilities = np.concatenate([model.predict_proba(X[1200:]) for model in models])
    predicted, truth = np.concatenate([model.predict(X[1200:]) for model in models]), np.tile(y[1200:], 4)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), predicted)
    assert probabilities.max(axis=1).mean() == pytest.approx(np.mean(predicted == truth), abs=0.06)
    rescaled = (
        probabilities**power / (probabilities**power).sum(axis=1, keepdims=True) for power in (0.5, 2)
    )
    assert log_loss(truth, probabilities) < min(log_loss(truth, other) for other in rescaled)


def test_calibrate_false_skips_the_folds_and_changes_no_prediction():
    X, y = blobs(spread=4)
    on, off = (Classifier("askf", {"calibrate": flag}).fit(X, y) for flag in (True, False))
    np.testing.assert_array_equal(on.decision_function(X), off.decision_function(X))
    assert ("calibration" in on.report_["seconds"], "calibration" in off.report_["seconds"]) == (True, False)


def test_probabilities_that_could_not_be_calibrated_say_so():
    X, y = blobs()
    with pytest.warns(UserWarning, match="not calibrated"):
        Classifier().fit(X, y, groups=y).predict_proba(X)


def test_the_random_state_decides_the_model():
    X, y = blobs(n_classes=8, spread=3)
    first, again, other = (
        Classifier("askf", {"codebook": "dense"}, random_state=seed).fit(X, y).predict_proba(X)
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.sweep
@pytest.mark.parametrize("spec", swept(SPECS))
def test_a_row_predicts_the_same_alone_as_in_a_batch(spec, backend):
    X, y = blobs(2400, n_columns=2)
    model = Classifier(spec, backend=backend).fit(X[:250], y[:250])
    alone = [model.decision_function(X[[row]])[0] for row in (0, 300, 2399)]
    np.testing.assert_allclose(alone, model.decision_function(X)[[0, 300, 2399]], atol=1e-7)


@pytest.mark.parametrize("solver", ["smo", "clarabel", "scs"])
def test_a_fit_is_silent_and_leaves_no_trace(solver, backend, capfd, tmp_path, monkeypatch):
    import torch

    def global_state():
        numpy_state = np.random.get_state()[1:3]  # noqa: NPY002
        return pickle.dumps(
            [
                numpy_state,
                random.getstate(),
                torch.get_rng_state().numpy(),
                np.geterr(),
                torch.get_num_threads(),
            ]
        )

    monkeypatch.chdir(tmp_path)
    X, y = blobs(30)
    before, given = global_state(), X.copy()
    Classifier("askf", {"head.solver": solver, "codebook": "sparse"}, backend=backend).fit(X, y).predict(X)
    assert (capfd.readouterr(), list(tmp_path.iterdir()), global_state()) == (("", ""), [], before)
    np.testing.assert_array_equal(X, given)


def test_verbose_reports_on_stderr(capfd):
    Classifier(verbose=True).fit(*blobs())
    out, err = capfd.readouterr()
    assert (out, "kernel-spectrum" in err) == ("", True)


def test_the_model_keeps_no_hold_on_the_users_array():
    X, y = blobs()
    model, new = Classifier({"head": {"use": "svm", "kernel": "linear"}}).fit(X, y), X.copy()
    before = model.decision_function(new)
    X[:] = 0
    np.testing.assert_array_equal(model.decision_function(new), before)


def test_the_report_is_plain_json():
    X, y = blobs()
    report = Classifier("askf", {"head.p": np.inf}).fit(Views(a=X[:, :2], b=X[:, 2:]), y).report_
    assert json.loads(json.dumps(report, allow_nan=False)) == report
    assert report.keys() >= {
        "spec",
        "seconds",
        "objective",
        "gap",
        "indefiniteness",
        "n_support",
        "view_weights",
    }
    assert report["view_weights"] == pytest.approx({"a": 0.5, "b": 0.5})
    assert report["spec"]["head"]["solver"]["max_rounds"] == 500


@pytest.mark.parametrize("spec", ["askf", "svc"])
def test_explain_splits_the_score_by_view(spec, backend):
    X, y = blobs(n_classes=2, spread=4)
    model = Classifier(spec, backend=backend).fit(Views(a=X[:, :2], b=X[:, 2:]), y)
    parts, moved = (model.explain(Views(a=X[:, :2], b=X[:, 2:] + shift)) for shift in (0, 1))
    np.testing.assert_allclose(parts.scores[:, 0], model.decision_function(Views(a=X[:, :2], b=X[:, 2:])))
    np.testing.assert_allclose(moved.scores - parts.scores, moved.terms["b"] - parts.terms["b"], atol=1e-9)
    assert np.ptp(parts.bias) < 1e-9


def test_regression_takes_several_targets_in_any_units(backend):
    X, y = wave()
    both = Regressor(backend=backend).fit(X, np.c_[y, 1e12 - 1e6 * y, 0 * y + 4]).predict(X)
    np.testing.assert_allclose((1e12 - both[:, 1]) / 1e6, both[:, 0], atol=0.2)
    np.testing.assert_allclose(both[:, 2], 4)
    assert np.abs(both[:, 0] - y).max() < 0.2 * y.std()


@pytest.mark.slow
def test_a_first_fit_leaves_the_process_as_it_was():
    code = """
import logging, os, signal, numpy as np
from spanfuse import Classifier
state = lambda: (dict(os.environ), logging.root.handlers[:], signal.getsignal(2), np.geterr())
before = state()
Classifier().fit(np.arange(20.0)[:, None], np.arange(20) % 2)
assert state() == before
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
