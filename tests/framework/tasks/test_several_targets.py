"""Several quantities and several labels, with gaps: each is the model that its own rows would give."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

from spanfuse import Classifier, Regressor, Similarity, Views, load
from spanfuse.api import DataError, SpecError

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 4)), columns=list("abcd"))
FULL = pd.DataFrame(
    X.to_numpy()[:, :3] * [1, 50, -1] + RNG.normal(size=(150, 3)) * [0.3, 15, 0.3], columns=["u", "v", "w"]
)
UNKNOWN = RNG.random(FULL.shape) < 0.2
QUANTITIES, LABELS = FULL.mask(UNKNOWN), (FULL > [0, 30, -0.5]).astype(float).mask(UNKNOWN)
SPECS = ["askf", "sparse", "bls", "svc", pytest.param("auto", marks=pytest.mark.slow)]


@pytest.mark.sweep
@pytest.mark.parametrize("spec", SPECS)
def test_each_quantity_is_learned_from_its_own_rows(spec, tmp_path):
    Regressor(spec, random_state=0).fit(X, QUANTITIES).save(tmp_path / "m")
    model, known = load(tmp_path / "m"), QUANTITIES["v"].notna()
    alone = Regressor(spec, random_state=0).fit(X[known], QUANTITIES["v"][known])
    np.testing.assert_allclose(model.predict(X)[:, 1], alone.predict(X), atol=1e-4)
    np.testing.assert_allclose(model.predict_interval(X)[..., 1], alone.predict_interval(X), atol=1e-4)
    each = [
        r2_score(FULL[name][~gaps], own[~gaps])
        for name, gaps, own in zip(FULL, UNKNOWN.T, model.predict(X).T, strict=True)
    ]
    assert model.score(X, QUANTITIES) == pytest.approx(np.mean(each))
    assert min(each) > 0.7


def test_quantities_that_are_known_for_the_same_rows_are_learned_together():
    y = FULL.mask(UNKNOWN[:, [0, 1, 0]])
    model, known = Regressor("sparse").fit(X, y), y["u"].notna()
    assert [part["columns"] for part in model.report_["parts"]] == [[0, 2], [1]]
    together = Regressor("sparse").fit(X[known], y[["u", "w"]][known])
    pd.testing.assert_frame_equal(model.coefficients()[["u", "w"]], together.coefficients())


@pytest.mark.sweep
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("spec", SPECS)
def test_each_label_is_learned_and_calibrated(spec, class_weight, tmp_path):
    model = Classifier(spec, random_state=0, class_weight=class_weight).fit(X, LABELS)
    model.save(tmp_path / "m")
    chances = load(tmp_path / "m").predict_proba(X)
    np.testing.assert_array_equal(chances, model.predict_proba(X))
    np.testing.assert_array_equal(model.predict(X), chances > 0.5)
    assert min(roc_auc_score(FULL > [0, 30, -0.5], chances, average=None)) > 0.93
    # A fifth of the rows have the second label, and balancing makes it likelier.
    assert (chances[:, 1].mean() - LABELS["v"].mean() > 0.03) == bool(class_weight)


def test_without_calibration_a_label_is_the_model_of_its_own_rows():
    model, known = Classifier("askf", {"calibrate": False}).fit(X, LABELS), LABELS["v"].notna()
    alone = Classifier("askf", {"calibrate": False}).fit(X[known], LABELS["v"][known])
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], alone.predict_proba(X)[:, 1], atol=1e-5)


def test_a_label_that_is_seldom_known_gains_from_one_that_goes_with_it():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 30))
    y = 1.0 * (rows[:, :10].sum(axis=1, keepdims=True) + rng.normal(size=(900, 2)) > 0)
    given = np.where((np.arange(300) >= 60)[:, None] & [True, False], np.nan, y[:300])
    both = Classifier().fit(rows[:300], given).predict(rows[300:])[:, 0]
    alone = Classifier().fit(rows[:60], y[:60, 0]).predict(rows[300:])
    assert np.mean(both == y[300:, 0]) > np.mean(alone == y[300:, 0]) + 0.03


def test_on_noise_each_label_gets_about_its_share():
    rng = np.random.default_rng(0)
    y = rng.random((200, 4)) < [0.1, 0.3, 0.5, 0.8]
    chances = Classifier().fit(rng.normal(size=(200, 50)), y).predict_proba(rng.normal(size=(500, 50)))
    assert np.abs(chances - y.mean(axis=0)).mean() < 0.05


def test_the_score_of_labels_is_scikit_learns_and_skips_unknown_ones():
    model, whole = Classifier().fit(X, LABELS), FULL > [0, 30, -0.5]
    assert model.score(X, whole) == pytest.approx(accuracy_score(whole, model.predict(X)))
    assert model.score(X, whole) < model.score(X, LABELS) < 1


@pytest.mark.parametrize(("estimator", "y"), [(Regressor, QUANTITIES), (Classifier, LABELS)])
def test_the_explanations_name_the_targets_and_add_up(estimator, y):
    views = Views(ab=X[["a", "b"]], cd=X[["c", "d"]])
    model = estimator("sparse").fit(views, y)
    leaders = model.coefficients().abs().idxmax()
    assert leaders.to_dict() == {"u": ("ab", "a"), "v": ("ab", "b"), "w": ("cd", "c")}
    found = model.explain(views)
    assert set(found.terms) == {"ab", "cd"}
    assert np.ptp(found.bias, axis=0).max() < 1e-9
    assert model.importance(views, y)["column"].iloc[-1] == "d"
    with pytest.raises(SpecError, match="several fits"):
        model.transform(views)


def test_groups_weights_and_a_similarity_reach_each_label():
    kernel, groups, weight = X.to_numpy() @ X.to_numpy().T, np.arange(150) // 3, np.arange(150) % 4
    model = Classifier(overrides={"calibrate": False}).fit(Similarity(kernel), LABELS, weight, groups)
    alone = Classifier(overrides={"calibrate": False}).fit(
        Similarity(kernel), LABELS["u"].fillna(0), weight * LABELS["u"].notna(), groups
    )
    np.testing.assert_allclose(
        model.predict_proba(Similarity(kernel))[:, 0],
        alone.predict_proba(Similarity(kernel))[:, 1],
        atol=1e-6,
    )


def test_a_label_that_no_row_has_gets_the_rule_of_succession():
    chances = Classifier().fit(X, LABELS.assign(never=0)).predict_proba(X)
    np.testing.assert_allclose(chances[:, 3], 1 / 152)


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (Classifier, FULL, "label of 0 and 1"),
        (Classifier, LABELS.assign(v=np.nan), "unknown in every row"),
        (Classifier, 0 * LABELS, "nothing to learn"),
        (Regressor, QUANTITIES.assign(v=np.nan), "Column 1 of y"),
        (Regressor, QUANTITIES["v"], "NaN"),
        (Regressor, QUANTITIES.fillna(np.inf), "inf"),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(estimator, y, message):
    with pytest.raises(DataError, match=message):
        estimator("bls").fit(X, y)


def test_further_rows_are_refused_for_gaps_and_labels():
    with pytest.raises(DataError, match="gaps"):
        Regressor("bls").fit(X, FULL).partial_fit(X, QUANTITIES)
    with pytest.raises(DataError, match="gaps"):
        Regressor("bls").partial_fit(X, QUANTITIES)
    with pytest.raises(DataError, match="no further rows"):
        Classifier("bls").partial_fit(X, LABELS)


@pytest.mark.filterwarnings("ignore:New rows lack", "ignore:.*keeps no column")
@pytest.mark.parametrize(("estimator", "y"), [(Regressor, QUANTITIES), (Classifier, LABELS)])
@pytest.mark.parametrize("spec", ["askf", pytest.param("sparse", marks=pytest.mark.slow)])
def test_a_file_of_several_views_predicts_rows_that_lack_one(spec, estimator, y, tmp_path):
    views = Views(ab=X[["a", "b"]], cd=X[["c", "d"]])
    estimator(spec, random_state=0).fit(views, y).save(tmp_path / "m")
    alone = estimator(spec, random_state=0).fit(views.only(["ab"]), y)
    np.testing.assert_allclose(
        load(tmp_path / "m").predict(views.only(["ab"])), alone.predict(views.only(["ab"]))
    )


@pytest.mark.parametrize(("estimator", "y"), [(Regressor, QUANTITIES), (Classifier, LABELS)])
def test_a_score_against_one_of_several_targets_is_refused(estimator, y):
    with pytest.raises(DataError, match="the model predicts 3"):
        estimator("svc").fit(X, y).score(X, y["u"].fillna(0))
