"""scikit-learn's estimators as heads and members, by name or as objects."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import HuberRegressor, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from samples import blobs, wave
from spanfuse import Classifier, Regressor, load
from spanfuse.api import ModelFileError, SpecError

X, Y = blobs(spread=5)
MINE = make_pipeline(MinMaxScaler((-1, 1)), LogisticRegression(C=0.3, class_weight="balanced"))


@pytest.mark.parametrize(
    ("spec", "theirs"),
    [
        ({"head": {"use": "sklearn", "estimator": "SVC", "params": {"C": 3}}}, SVC(C=3)),
        (
            {"head": {"use": "sklearn", "estimator": GaussianNB(var_smoothing=0.5)}},
            GaussianNB(var_smoothing=0.5),
        ),
        ({"head": MINE}, MINE),
        (MINE, MINE),
        (KNeighborsClassifier(3), KNeighborsClassifier(3)),
        ({"extends": "knn", "encoders": []}, KNeighborsClassifier()),
    ],
)
def test_it_predicts_as_the_estimator_does_and_is_saved_without_pickle(spec, theirs, tmp_path):
    Classifier(spec).fit(X[:60], Y[:60]).save(tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").predict(X[60:]), theirs.fit(X[:60], Y[:60]).predict(X[60:]))


@pytest.mark.sweep
@pytest.mark.parametrize("task", ["2 classes", "3 classes", "regression"])
@pytest.mark.parametrize(
    "name",
    ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting"],
)
def test_trees_are_saved_as_arrays_with_scikit_learns_own_scores(name, task, tmp_path):
    # Rounded, so that new values fall on the thresholds, where single precision decides.
    rows, y = X.round(1), {"2 classes": Y % 2, "3 classes": Y, "regression": X[:, 0] * Y}[task]
    ours, ending = (Regressor, "Regressor") if task == "regression" else (Classifier, "Classifier")
    theirs = getattr(ensemble if hasattr(ensemble, name + ending) else tree, name + ending)(random_state=0)
    ours(theirs, {"calibrate": False}).fit(rows[:60], y[:60]).save(tmp_path / "m")
    theirs.fit(rows[:60], y[:60])
    method = next(one for one in ("decision_function", "predict_proba", "predict") if hasattr(theirs, one))
    expected = getattr(theirs, method)(rows).reshape(len(rows), -1)
    assert_allclose(load(tmp_path / "m").explain(rows).scores[:, -expected.shape[1] :], expected, atol=1e-9)


def test_regression_takes_weights_and_several_targets():
    (rows, y), weight = wave(), np.random.default_rng(0).uniform(0.5, 1.5, 120)
    expected = HuberRegressor().fit(rows, y, weight / weight.mean()).predict(rows)
    assert_allclose(Regressor(HuberRegressor()).fit(rows, np.c_[y, y], weight).predict(rows)[:, 1], expected)
    with pytest.warns(UserWarning, match="takes no weights"):
        found = Regressor("knn", {"encoders": []}).fit(rows, y, weight).predict(rows)
    assert_allclose(found, KNeighborsRegressor().fit(rows, y).predict(rows))


def test_an_estimator_is_a_member_and_its_parameters_are_paths():
    spec = {"head": {"use": "select", "members": {"bayes": GaussianNB(), "near": {"extends": "knn"}}}}
    model = Classifier(spec, {"head.members.near.grid": {"head.params.n_neighbors": [1, 9]}}).fit(X, Y)
    board = {entry["member"]: entry["tried"] for entry in model.report_["leaderboard"]}
    assert board == {"bayes": 1, "near": 2}


def test_a_seed_reaches_it_and_what_cannot_be_opened_safely_is_not_saved(tmp_path):
    one, other = (Classifier(BaggingClassifier(), random_state=1).fit(X, Y) for _ in range(2))
    assert_array_equal(one.predict_proba(X), other.predict_proba(X))
    with pytest.raises(ModelFileError, match="cannot be opened safely"):
        one.save(tmp_path / "m")


class Mine(GaussianNB):
    pass


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ({"estimator": "os.system"}, "no estimator 'os.system'"),
        ({"estimator": Mine()}, "others cannot be a head"),
        (
            {"estimator": "Pipeline", "params": {"steps": [["a", {"estimator": "subprocess.Popen"}]]}},
            "no estimator",
        ),
        ({"estimator": "Pipeline", "params": {"steps": [], "memory": "cache"}}, "pickles"),
        ({"estimator": "SVC", "params": {"c": 1}}, "no parameter 'c'"),
        ({"estimator": LogisticRegression(class_weight={1: 9})}, "weights by label to Classifier"),
        ({"estimator": "Ridge"}, "does not do classification"),
        ({"params": {"n_neighbors": 500}}, "cannot fit a KNeighborsClassifier to 90 rows"),
    ],
)
def test_a_spec_names_only_scikit_learns_own_and_slips_are_named(head, message):
    with pytest.raises(SpecError, match=message):
        Classifier({"head": {"use": "sklearn", **head}}).fit(X, Y)
