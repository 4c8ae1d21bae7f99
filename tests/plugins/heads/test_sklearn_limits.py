"""What the head `sklearn` allows, how it reads an estimator's scores, and what it keeps of the rows."""

import inspect
import io

import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier, StackingClassifier
from sklearn.feature_selection import RFE
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import HuberRegressor, LogisticRegression, RANSACRegressor, Ridge, RidgeCV
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, NuSVC
from sklearn.tree import DecisionTreeClassifier

from spanfuse import Classifier, Regressor, load, run_experiment
from spanfuse.api import SpecError
from spanfuse.specs.build import load_spec
from spanfuse_plugins.heads.sklearn_allowed import allowed_classes

STEPS = [["s", {"estimator": "StandardScaler"}], ["a", {"estimator": "SVC"}]]
PIPELINE = {"estimator": "Pipeline", "params": {"steps": STEPS}}
CACHED = {"estimator": "Pipeline", "params": {"steps": STEPS, "memory": "cache"}}
NESTED = {"estimator": "Pipeline", "params": {"steps": [["inner", PIPELINE]]}}
OVO = SVC(decision_function_shape="ovo")


def classes(count):
    x, y = make_classification(300, 6, n_informative=4, n_classes=count, flip_y=0.1, random_state=0)
    return x[:120], y[:120], x[120:]


def search(estimator, grid):
    return {"estimator": "GridSearchCV", "params": {"estimator": estimator, "param_grid": grid, "cv": 2}}


@pytest.mark.parametrize(
    "head",
    [
        search(PIPELINE, {"memory": ["cache"]}),
        search(PIPELINE, [{"a__C": [1]}, {"memory": [None, "cache"]}]),
        search(NESTED, {"inner__memory": ["cache"]}),
        search(NESTED, {"inner": [CACHED]}),
        search(search(PIPELINE, {}), {"param_grid": [{"memory": ["cache"]}]}),
        search(search(PIPELINE, {}), {"estimator": [CACHED]}),
        {
            "estimator": "RandomizedSearchCV",
            "params": {"estimator": PIPELINE, "param_distributions": {"memory": ["cache"]}},
        },
        {"estimator": GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"memory": ("cache",)})},
        {"estimator": "QuantileRegressor", "params": {"solver_options": {"log_file": "cache"}}},
        {"estimator": "RFE", "params": {"estimator": PIPELINE, "importance_getter": "fit.__globals__"}},
        {"estimator": "KNeighbors", "params": {"metric_params": {"X_norm_squared": [1]}}},
        {"estimator": "FixedThresholdClassifier", "params": {"estimator": PIPELINE, "pos_label": 1}},
    ],
)
def test_a_setting_that_is_not_known_to_be_safe_is_refused_at_any_depth(head):
    with pytest.raises(SpecError, match="a spec cannot set"):
        load_spec({"head": {"use": "sklearn", **head}})


def test_overrides_and_sweeps_are_held_to_the_same(tmp_path):
    spec, path = {"head": {"use": "sklearn", **PIPELINE}}, str(tmp_path / "cache")
    with pytest.raises(SpecError, match="pickles"):
        Classifier(spec, {"head.params.memory": path}).fit(*classes(2)[:2])
    spec["head"]["params"] = {"steps": STEPS, "memory": None}
    with pytest.raises(SpecError, match="pickles"):
        run_experiment({"data": ["iris"], "specs": {"a": spec}, "sweep": {"head.params.memory": [path]}})
    assert not list(tmp_path.iterdir())


def test_a_parameter_that_a_later_version_adds_is_refused(monkeypatch):
    monkeypatch.setattr("spanfuse_plugins.heads.sklearn_allowed._FREE", frozenset({"C"}))
    load_spec({"head": SVC(C=2)})
    with pytest.raises(SpecError, match=r"`degree`.*not known to be safe"):
        load_spec({"head": SVC(degree=2)})


def test_no_allowed_class_reads_files():
    assert not [
        name for name, cls in allowed_classes().items() if "input" in inspect.signature(cls).parameters
    ]


@pytest.mark.parametrize(
    ("count", "theirs"),
    [
        (3, OVO),
        (4, make_pipeline(StandardScaler(), OVO)),
        (4, GridSearchCV(make_pipeline(SVC()), {"svc__decision_function_shape": ["ovo"]}, cv=2)),
        (3, make_pipeline(GridSearchCV(OVO, {"C": [1, 9]}, cv=2))),
        (4, RFE(SVC(kernel="linear", decision_function_shape="ovo"))),
        (4, BaggingClassifier(OVO, 3, random_state=0)),
        (4, StackingClassifier([("a", OVO)], OVO, cv=2)),
        (3, CalibratedClassifierCV(SVC(), cv=2)),
        (3, NearestCentroid()),
        (2, FixedThresholdClassifier(LogisticRegression(), threshold=0.8)),
        (2, FixedThresholdClassifier(SVC(), threshold=-0.5)),
        (2, FixedThresholdClassifier(KNeighborsClassifier(), threshold=0.2)),
        (2, make_pipeline(StandardScaler(), FixedThresholdClassifier(GaussianNB(), threshold=0.2))),
        (2, GridSearchCV(FixedThresholdClassifier(GaussianNB()), {"threshold": [0.1, 0.9]}, cv=2)),
        (2, TunedThresholdClassifierCV(LogisticRegression(), scoring="f1", cv=2)),
    ],
)
def test_it_predicts_what_the_estimator_does(count, theirs):
    x, y, new = classes(count)
    found = Classifier(theirs, {"calibrate": False}).fit(x, y).predict(new)
    assert_array_equal(found, clone(theirs).fit(x, y).predict(new))


def test_a_threshold_keeps_the_ranking_and_is_saved(tmp_path):
    (x, y, new), theirs = classes(2), FixedThresholdClassifier(LogisticRegression(), threshold=0.8)
    Classifier(theirs).fit(x, y).save(tmp_path / "m")
    expected = theirs.fit(x, y).predict_proba(new)[:, 1] - 0.8
    assert_allclose(load(tmp_path / "m").decision_function(new), expected, atol=1e-12)


@pytest.mark.parametrize(
    "theirs",
    [LinearDiscriminantAnalysis(), SVC(), GradientBoostingClassifier(n_estimators=20, random_state=0)],
)
def test_the_middle_grades_are_predicted_under_an_ordinal_code(theirs):
    x = np.random.default_rng(0).normal(size=(400, 2))
    y = np.digitize(x[:, 0], [-0.8, -0.25, 0.25, 0.8])
    model = Classifier({"codebook": "ordinal", "head": theirs, "calibrate": False}).fit(x[:200], y[:200])
    assert np.mean(model.predict(x[200:]) == theirs.fit(x[:200], y[:200]).predict(x[200:])) > 0.98


@pytest.mark.parametrize("code", ["dense", "sparse", "one-vs-one", "hadamard"])
@pytest.mark.parametrize(
    "theirs",
    [LinearDiscriminantAnalysis(), GaussianNB(), GradientBoostingClassifier(n_estimators=5, random_state=0)],
)
def test_no_code_changes_the_predicted_class(theirs, code):
    x, y, new = classes(6)
    model = Classifier({"codebook": code, "head": theirs, "calibrate": False}, random_state=0).fit(x, y)
    assert_array_equal(model.predict(new), theirs.fit(x, y).predict(new))


def test_a_search_over_trees_is_saved_as_its_winner(tmp_path):
    (x, y, new), theirs = (
        classes(3),
        GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 4]}),
    )
    Classifier(theirs).fit(x, y).save(tmp_path / "m")
    assert_array_equal(load(tmp_path / "m").predict(new), theirs.fit(x, y).predict(new))


@pytest.mark.parametrize(
    "theirs", [LogisticRegression(C=np.inf), GridSearchCV(LogisticRegression(), {"C": [1e-9, np.inf]}, cv=2)]
)
def test_an_infinite_setting_survives_saving_and_refitting(theirs, tmp_path):
    x, y, new = classes(2)
    Classifier(theirs).fit(x, y).save(tmp_path / "m")
    for model in (load(tmp_path / "m"), clone(load(tmp_path / "m")).fit(x, y)):
        assert_allclose(model.decision_function(new), theirs.fit(x, y).decision_function(new))


@pytest.mark.parametrize(
    ("ours", "count", "theirs"),
    [
        (Classifier, 2, SVC(kernel="linear")),
        (Classifier, 4, make_pipeline(StandardScaler(), NuSVC(kernel="linear", break_ties=True))),
        (Regressor, 4, SVR(kernel="linear")),
        (Regressor, 4, KernelRidge()),
        (Regressor, 4, PLSRegression()),
        (Regressor, 4, HuberRegressor()),
        (Regressor, 4, RidgeCV(store_cv_results=True)),
        (Regressor, 4, RANSACRegressor(Ridge(), min_samples=60, random_state=0)),
    ],
)
def test_a_linear_estimator_keeps_nothing_by_row(ours, count, theirs, tmp_path):
    x, y, new = classes(count)
    ours(theirs, {"calibrate": False}).fit(x, y).save(tmp_path / "m")
    model, method = load(tmp_path / "m"), "decision_function" if ours is Classifier else "predict"
    assert_allclose(getattr(model, method)(new), getattr(theirs.fit(x, y), method)(new), atol=1e-3)
    archive = np.load(io.BytesIO(skops.io.dumps(model._model.fitted.scorer.estimator)))
    arrays = [archive[name] for name in archive if name != "schema.json"]
    # A random generator's state is the only long array.
    assert max(max(one.shape, default=0) for one in arrays if one.dtype != np.uint32) <= 6
