"""Coefficients, importance, and the parts of a learned kernel."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.inspection import permutation_importance

from samples import wine
from spanfuse import Classifier, Dissimilarity, Regressor, Views, load
from spanfuse.api import SpecError

RNG = np.random.default_rng(0)
GENES = pd.DataFrame(RNG.normal(size=(120, 6)), columns=list("abcdef"))
CLINICAL = pd.DataFrame({"age": RNG.normal(size=120), "site": RNG.choice(["north", "south"], 120)})
X = Views(genes=GENES, clinical=CLINICAL)
Y = (3 * GENES["c"] - 2 * (CLINICAL["site"] == "north") + RNG.normal(0, 0.3, 120)).to_numpy()


def test_coefficients_follow_columns_through_encoders_that_reorder_them():
    encoders = [{"use": "feature-priority", "keep": 8, "pool": False}]
    found = (
        Regressor({"encoders": encoders, "head": {"use": "ridge", "ridge": 1e-6}})
        .fit(X, Y)
        .coefficients()["coefficient"]
    )
    assert len(found) == 8
    assert found["genes", "c"] == pytest.approx(3, abs=0.1)
    north, south = (found.get(("clinical", f"site = {one}"), 0) for one in ("north", "south"))
    assert north - south == pytest.approx(-2, abs=0.2)


def test_coefficients_of_classes_are_named_and_signed():
    found = Classifier("sparse").fit(X, np.where(Y > 0, "yes", "no")).coefficients()
    assert found["yes"].idxmax() == ("genes", "c")


@pytest.mark.parametrize(
    ("spec", "message"), [("svc", "not linear"), ("askf", "encoders made"), ("bls", "encoders made")]
)
def test_other_models_have_none(spec, message):
    with pytest.raises(SpecError, match=message):
        Regressor(spec).fit(X, Y).coefficients()


@pytest.mark.sweep
@pytest.mark.parametrize("spec", ["sparse", "svc", {"encoders": ["unit-rows"], "head": "svm"}])
def test_importance_is_scikit_learns_permutation_importance(spec):
    model = Regressor(spec).fit(GENES[:60], Y[:60])
    found = model.importance(GENES[60:], Y[60:], repeats=60).set_index("column").loc[GENES.columns]
    theirs = permutation_importance(model, GENES[60:], Y[60:], n_repeats=30, random_state=0)
    assert_allclose(found["importance"], theirs.importances_mean, rtol=0.1, atol=0.02)
    assert found.loc["c", "std"] == pytest.approx(theirs.importances_std[2], rel=0.4)


def test_a_column_of_categories_and_a_matrix_are_shuffled_whole():
    views = Views(
        clinical=CLINICAL, near=Dissimilarity(cdist(GENES[["c"]], GENES[["c"]])), noise=GENES[["a"]]
    )
    model = Classifier("askf").fit(views[:70], Y[:70] > 0)
    assert model.importance(views[70:], Y[70:] > 0)[["view", "column"]][:2].to_numpy().tolist() == [
        ["near", None],
        ["clinical", "site"],
    ]
    assert model.importance(views[70:], Y[70:] > 0, by="view")["view"].tolist() == [
        "near",
        "clinical",
        "noise",
    ]


@pytest.mark.parametrize(
    "spec", ["sparse", {"encoders": ["standardize", {"use": "screen", "keep": 20}], "head": "svm"}]
)
def test_the_planted_columns_of_a_wide_table_are_tested_alone(spec):
    rows = np.random.default_rng(1).normal(size=(160, 2500))
    y = rows[:, 7] + rows[:, 1200] - rows[:, 2400]
    model = Regressor(spec).fit(rows[:120], y[:120])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("spanfuse.estimators.perturbation._VALUES", 0)
        found = model.importance(rows[120:], y[120:])
    assert len(found) == 2500
    assert dict(zip(found["column"][:3], found["block"], strict=False)) == {7: 1, 1200: 1, 2400: 1}


@pytest.mark.parametrize(
    "spec", ["askf", "voaskf", "askf-logistic", {"extends": "askf-logistic", "head": {"loss": "hinge"}}]
)
def test_the_fused_kernel_times_the_duals_gives_the_scores(spec, tmp_path):
    rows, new, y, _ = wine()
    old, new = (Views(a=one[:, :6], b=one[:, 6:]) for one in (rows, new))
    Classifier(spec, {"calibrate": False}).fit(old, y).save(tmp_path / "m")
    model = load(tmp_path / "m")
    explained, duals = model.explain(new), model.duals()
    assert_allclose(
        model.fused_kernel(new, old[duals.index]) @ duals.to_numpy(),
        explained.scores - explained.bias,
        atol=5e-3,
    )
    shares = model.learned_spectrum().groupby("view")["after"].sum()
    assert shares.to_dict() == pytest.approx(model.report_["view_weights"])


def test_a_model_without_a_learned_kernel_says_so():
    with pytest.raises(SpecError, match="learned no kernel"):
        Regressor("svc").fit(X, Y).duals()
