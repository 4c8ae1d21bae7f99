"""Gaps that follow the target keep their information, and gaps at random are filled in with the mean."""

import numpy as np
import pandas as pd
import pytest

from spanfuse import Classifier, Regressor, Survival, Views, load
from spanfuse.errors import UnfamiliarRowsWarning
from spanfuse.robustness import input_noise, masked_features
from spanfuse.specs import informative_gaps

Y = np.arange(160) % 2
OLD, NEW = slice(60), slice(60, None)
MARKERS = ["p0", "p1", "p2", "p3"]


def proteins(width=40):
    rng = np.random.default_rng(0)
    values = rng.normal(20, 1, (160, width))
    values[Y == 0, :4] = np.nan
    return pd.DataFrame(values).add_prefix("p").mask(rng.random(values.shape) < 0.05)


@pytest.mark.parametrize(
    ("spec", "width"),
    [
        ("askf", 40),
        ("askf", 1000),
        ("sparse", 40),
        ("svc", 40),
        pytest.param("auto", 40, marks=pytest.mark.slow),
    ],
)
def test_proteins_that_one_class_lacks_tell_the_classes_apart(spec, width):
    X = proteins(width)
    assert Classifier(spec, random_state=0).fit(X[OLD], Y[OLD]).score(X[NEW], Y[NEW]) >= 0.95


def test_they_also_predict_a_quantity_and_survival():
    X, noise = proteins(), np.random.default_rng(1).random(160)
    quantity = 10 * Y + noise
    assert Regressor(random_state=0).fit(X[OLD], quantity[OLD]).score(X[NEW], quantity[NEW]) > 0.9
    outcome = pd.DataFrame({"event": noise < 0.8, "time": quantity})
    risk = Survival(random_state=0).fit(X[OLD], outcome[OLD]).predict(X[NEW])
    assert np.mean(risk[Y[NEW] == 0, None] > risk[Y[NEW] == 1]) > 0.95


def test_gaps_go_where_the_line_through_the_measured_values_puts_them():
    values = np.random.default_rng(0).normal(size=(160, 3))
    X = np.where((values < -0.5) & [True, False, False], np.nan, values)
    model = Regressor({"head": "ridge"}).fit(X, values[:, 0])
    gaps = np.isnan(X[:, 0])
    np.testing.assert_allclose(model.transform(X)[gaps, 0], values[gaps, 0].mean(), atol=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_a_value_below_detection_stays_below_the_measured_ones(seed):
    values = np.random.default_rng(seed).normal(20, 1, (160, 8)) - 2 * Y[:, None] * (np.arange(8) < 2)
    X = Views(p=np.where(values < 19, np.nan, values), gaps="below-detection")
    model = Classifier({"head": "ridge"}).fit(X, Y)
    assert "informative_gaps" in model.report_
    assert model.transform(X)[values[:, 0] < 19, 0].max() < 19


def test_the_columns_keep_their_names_also_after_saving(tmp_path):
    X = proteins()
    Classifier("sparse", random_state=0).fit(X[OLD], Y[OLD]).save(tmp_path / "m.spanfuse")
    model = load(tmp_path / "m.spanfuse")
    assert model.report_["informative_gaps"] == {"X": MARKERS}
    assert model.get_feature_names_out().tolist() == X.columns.tolist()
    assert model.coefficients().loc["X"][1].abs().idxmax() in MARKERS
    assert model.importance(X[NEW], Y[NEW])["column"][0] in MARKERS


def test_noise_leaves_the_gaps_and_a_mask_hides_them():
    X = proteins()
    model = Classifier("svc").fit(X[OLD], Y[OLD])
    assert input_noise(model, X[NEW], Y[NEW], [0.01])[0] >= 0.95
    assert masked_features(model, X[NEW], Y[NEW], [1], fill=20)[0] == 0.5


def test_what_a_fit_chose_is_named_by_the_encoders_of_the_spec():
    X = proteins()
    chosen = Classifier(random_state=0).fit(X[OLD], Y[OLD]).report_["chosen"]
    assert any(path.startswith("encoders.1.kernels") for path in chosen)


def test_a_cohort_that_lacks_the_columns_is_not_taken_for_the_undetected_class():
    X = proteins()
    X["p4"] += 3 * Y
    model = Classifier("sparse", random_state=0).fit(X[OLD], Y[OLD])
    with pytest.warns(UnfamiliarRowsWarning, match="Missing in every row.*'p0'"):
        chances = model.predict_proba(X[NEW].assign(**dict.fromkeys([*MARKERS, "p9"], np.nan)))[:, 1]
    assert 0.3 < chances.mean() < 0.7


def test_a_batch_of_only_undetected_rows_is_predicted_as_each_row_alone():
    X = proteins()
    model = Classifier("sparse", random_state=0).fit(X[OLD], Y[OLD])
    undetected = X[NEW][MARKERS].isna().all(axis=1).to_numpy()
    with pytest.warns(UnfamiliarRowsWarning, match="Missing in every row.*'p0'"):
        chances = model.predict_proba(X[NEW][undetected])
    np.testing.assert_allclose(chances, model.predict_proba(X[NEW])[undetected])


def test_a_row_that_lacks_the_view_is_not_taken_for_either_class():
    X, other = proteins(), np.random.default_rng(1).normal(size=(160, 3))
    X.iloc[[0, 1, 2, 3, 60, 61]] = np.nan
    views = Views(proteins=X, other=other)
    model = Classifier({"encoders": ["standardize"], "head": "convex"}, random_state=0)
    usual = model.fit(views[OLD], Y[OLD]).transform(views[4:60]).mean(axis=0)
    np.testing.assert_allclose(model.transform(views[60:62])[0, :4], usual[:4])


@pytest.mark.slow
@pytest.mark.parametrize("target", ["classes", "rare class", "heavy tails", "groups"])
def test_gaps_at_random_are_hardly_ever_chosen(target):
    n_chosen = 0
    for seed in range(30):
        rng, groups = np.random.default_rng(seed), np.arange(60) // (6 if target == "groups" else 1)
        gaps = (rng.random((60, 300)) < rng.uniform(0.02, 0.6, 300))[groups]
        X = np.where(gaps, np.nan, rng.normal(size=gaps.shape))
        y = {"rare class": np.arange(60) < 4, "heavy tails": rng.standard_cauchy(60)}.get(target, groups % 2)
        model = (Regressor if target == "heavy tails" else Classifier)({"head": "ridge", "calibrate": False})
        n_chosen += "informative_gaps" in model.fit(X, y, groups=groups).report_
    assert n_chosen <= 2


@pytest.mark.parametrize(
    "spec",
    ["svc", {"head": {"use": "select", "members": {"svc": {"extends": "svc"}, "knn": {"extends": "knn"}}}}],
)
def test_the_choice_does_not_leak_into_the_inner_folds(spec, monkeypatch):
    """With the test all but switched off, a leak would make the model sure of itself on noise."""
    monkeypatch.setattr(informative_gaps, "_find_informative", boldly(informative_gaps._find_informative))
    rng = np.random.default_rng(0)
    X = np.where(rng.random((160, 400)) < 0.4, np.nan, rng.normal(size=(160, 400)))
    chances = Classifier(spec, random_state=0).fit(X[OLD], Y[OLD]).predict_proba(X[NEW])
    assert chances.max(axis=1).mean() < 0.62


def boldly(find):
    def the_best_twenty(gaps, y, level):
        columns, scores = find(gaps, y, 1e9)
        best = np.argsort(-np.abs(np.sum(scores * gaps[:, columns], axis=0)))[:20]
        return columns[best], scores[:, best]

    return the_best_twenty
