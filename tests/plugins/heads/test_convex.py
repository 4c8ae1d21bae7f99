"""The head `convex` against scikit-learn, and the other components that take losses and penalties."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.datasets import load_wine
from sklearn.svm import SVC

from samples import CODEBOOKS, blobs, briefly, component, wine
from spanfuse import Classifier, Regressor, Views, load, tune
from spanfuse.api import Context, DataError, Loss, Penalty, SpecError, register
from spanfuse.runtime.registry import installed
from spanfuse.specs.build import load_backend
from spanfuse.testing import check_component
from spanfuse_plugins.objectives.penalties import L1

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 8))
Y, WEIGHT = 20 + 3 * X[:, 0] - 2 * X[:, 1] + RNG.normal(size=80), RNG.uniform(0.5, 2, 80)
LABELS, COUNTS = np.digitize(Y, [18.5, 21.5]), RNG.poisson(np.exp(1 + X[:, 0] / 2))


def convex(loss=None, encoders=(), **strengths):
    penalties = [{"use": name, "strength": strength} for name, strength in strengths.items()]
    return {
        "encoders": list(encoders),
        "head": {"use": "convex", "loss": loss, "penalties": penalties},
        "calibrate": False,
    }


@pytest.fixture(autouse=True)
def forgotten():
    yield
    installed.cache_clear()


@pytest.mark.parametrize("solver", ["auto", "clarabel", "scs"])
@pytest.mark.parametrize(
    ("spec", "theirs", "y"),
    [
        (convex(l1=0.3), linear_model.Lasso(0.3, tol=1e-10), Y),
        (convex(l1=0.1, l2=0.3), linear_model.ElasticNet(0.4, l1_ratio=0.25, tol=1e-10), Y),
        (
            convex({"use": "pinball", "quantile": 0.9}, l1=0.02),
            linear_model.QuantileRegressor(quantile=0.9, alpha=0.02),
            Y,
        ),
        (convex("poisson", l2=0.1), linear_model.PoissonRegressor(alpha=0.1, tol=1e-10), COUNTS),
    ],
)
def test_regression_is_scikit_learns(spec, theirs, y, solver):
    model = Regressor(spec, {"head.solver": solver}).fit(X, y, WEIGHT)
    theirs.fit(X, y, WEIGHT / WEIGHT.mean())
    assert_allclose(model.coefficients()["coefficient"], theirs.coef_, atol=2e-3)
    assert_allclose(model.predict(X), theirs.predict(X), rtol=2e-3)
    assert model.report_["solver"] == solver.replace("auto", "proximal")
    assert model.report_["residual" if solver == "auto" else "gap"] < 1e-4


@pytest.mark.parametrize("y", [LABELS, LABELS > 0])
def test_logistic_regression_is_scikit_learns(y, tmp_path):
    Classifier(convex(l2=0.05)).fit(X, y, WEIGHT).save(tmp_path / "m")
    theirs = linear_model.LogisticRegression(C=20 / WEIGHT.sum(), tol=1e-10).fit(X, y, WEIGHT)
    assert_allclose(load(tmp_path / "m").predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert_allclose(load(tmp_path / "m").coefficients().T, theirs.coef_, atol=1e-5)


def test_the_hinge_loss_gives_the_support_vector_machine():
    theirs = SVC(kernel="linear", C=0.25, tol=1e-8).fit(X, LABELS > 0)
    assert_allclose(
        Classifier(convex("hinge", l2=0.05)).fit(X, LABELS > 0).coefficients().T, theirs.coef_, atol=1e-4
    )


def test_askf_is_the_hinge_loss_under_the_spectral_penalty():
    rows, y = (part[::4] for part in load_wine(return_X_y=True))
    views, front = (
        Views(a=rows[:, :6], b=rows[:, 6:]),
        {"encoders": ["standardize", "kernel-spectrum"], "calibrate": False},
    )
    theirs = Classifier(front | {"head": {"use": "minimax-svm", "C": 1, "solver": {"gap": 1e-7}}}).fit(
        views, y
    )
    for solver in ("auto", "proximal"):
        ours = Classifier(convex("hinge", spectral=1 / len(y)) | front, {"head.solver": solver}).fit(views, y)
        assert len(y) * ours.report_["objective"] == pytest.approx(-theirs.report_["objective"], rel=1e-3)
        assert ours.report_["view_weights"] == pytest.approx(theirs.report_["view_weights"], abs=0.01)


@pytest.mark.sweep
@pytest.mark.parametrize("codebook", CODEBOOKS)
@pytest.mark.parametrize("loss", ["squared", "logistic", "squared-hinge"])
def test_any_codebook_works(loss, codebook):
    rows, new, y, truth = wine()
    model = Classifier(convex(loss, ["standardize"], l2=0.05) | {"codebook": codebook}, random_state=0)
    assert model.fit(rows, y).score(new, truth) > 0.9


def test_a_path_finds_the_planted_columns_and_a_free_view_keeps_its_weights():
    rows = np.random.default_rng(1).normal(size=(80, 300))
    y = 2 * rows[:, 5] - 2 * rows[:, 7] + 0.3 * X[:, 0] + 0.3 * RNG.normal(size=80)
    spec = {"head": {"use": "convex", "penalties": [{"use": "l1", "views": "genes"}]}}
    model = Regressor(spec).fit(Views(clinical=X[:, :3], genes=rows), y)
    found = model.coefficients()["coefficient"]
    assert set(found["genes"].abs().nlargest(2).index) == {5, 7}
    assert found["clinical"].all()
    assert (found == 0).sum() > 240
    again = Regressor(spec, model.report_["chosen"]).fit(Views(clinical=X[:, :3], genes=rows), y)
    assert_allclose(again.coefficients(), model.coefficients())


def test_the_path_goes_on_past_as_many_columns_as_rows():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 5
    rows = rng.normal(size=(200, 400)) + 0.45 * rng.normal(size=(5, 400))[y]
    model = Classifier("sparse", {"head.path": 8}).fit(rows[:50], y[:50])
    assert model.report_["n_columns"] > 50
    assert model.score(rows[50:], y[50:]) > 0.85


def test_the_paths_folds_honour_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(90) // 3
    rows, y = rng.normal(size=(30, 100))[groups] + rng.normal(0, 0.05, (90, 100)), rng.normal(size=30)[groups]
    fractions = [
        Regressor(convex(l2="auto")).fit(rows, y, groups=one).report_["chosen"]["head.fraction"]
        for one in (None, groups)
    ]
    assert fractions[1] > 10 * fractions[0]


def test_a_quantile_is_chosen_by_its_own_loss():
    rng = np.random.default_rng(0)
    rows = rng.uniform(0, 1, (300, 2))
    y = rng.normal(0, 0.1 + 3 * rows[:, 0])
    model = Regressor(convex({"use": "pinball", "quantile": 0.9}, ["standardize"], l2="auto")).fit(rows, y)
    assert np.diff(model.predict([[0.1, 0.5], [0.9, 0.5]]))[0] > 2


def test_named_groups_are_dropped_whole():
    frame, by = (
        pd.DataFrame(X, columns=list("abcdefgh")),
        {"signal": ["a", "X:b", "c"], "noise": ["d", "e", 5]},
    )
    spec = {"head": {"use": "convex", "penalties": [{"use": "group", "by": by, "strength": 0.6}]}}
    assert (Regressor(spec).fit(frame, Y).coefficients()["coefficient"] != 0).tolist() == [True] * 3 + [
        False
    ] * 5
    with pytest.raises(SpecError, match="the column 'a' in 'signal'"):
        Regressor(spec).fit(X, Y)


class Largest(Penalty):
    """The largest weight."""

    name = "largest"

    def expression(self, weights, design):
        return cp.max(cp.abs(weights))


class Quartic(Loss):
    """The fourth power of the error."""

    name = "quartic"

    def expression(self, outputs, targets):
        return (outputs - targets) ** 4


class SmoothQuartic(Quartic):
    """With its gradient."""

    name = "smooth-quartic"

    def gradient(self, outputs, targets):
        return 4 * (outputs - targets) ** 3


class Doubled(L1):
    """Another expression over the lasso's proximal step."""

    name = "doubled"

    def expression(self, weights, design):
        return 2 * cp.sum(cp.abs(weights))


def test_an_expression_alone_runs_through_clarabel_and_a_gradient_admits_the_fast_solver():
    for cls in (Largest, Quartic, SmoothQuartic):
        check_component(register(cls))
    capped = Regressor(convex(largest=2.0)).fit(X, Y)
    sizes = capped.coefficients()["coefficient"].abs()
    assert (capped.report_["solver"], sizes.iloc[0]) == ("clarabel", pytest.approx(sizes.iloc[1], rel=1e-4))
    slow, fast = (Regressor(convex(name, l1=1.0)).fit(X, Y).report_ for name in ("quartic", "smooth-quartic"))
    assert (slow["solver"], fast["solver"]) == ("clarabel", "proximal")
    assert fast["objective"] == pytest.approx(slow["objective"], rel=1e-5)
    assert Regressor(convex(largest="auto"), {"head.path": 5}).fit(X, Y).score(X, Y) > 0.9


def test_a_changed_expression_is_not_solved_with_the_inherited_step():
    register(Doubled)
    assert_allclose(
        Regressor(convex(doubled=0.15)).fit(X, Y).coefficients(),
        Regressor(convex(l1=0.3)).fit(X, Y).coefficients(),
        atol=1e-4,
    )


@pytest.mark.parametrize(
    ("base", "method", "check"),
    [
        (Quartic, lambda self, outputs, targets: 3 * (outputs - targets) ** 3, "gradient"),
        (Quartic, lambda self, outputs, targets, xp: (outputs - targets) ** 2, "value"),
        (Quartic, lambda self, outputs, targets, xp: np.power(outputs - targets, 4), "value"),
        (Doubled, lambda self, weights, design: 2 * np.sign(weights), "gradient"),
        (Largest, lambda self, weights, design, step: weights - np.clip(weights, -step, step), "prox"),
    ],
)
def test_the_kit_holds_the_other_methods_to_the_expression(base, method, check):
    with pytest.raises(AssertionError, match=f"fails the check '{check}'"):
        check_component(type("Wrong", (base,), {check: method, "__doc__": "Wrong.", "__module__": __name__}))


class Concave(Penalty):
    name = "concave"

    def expression(self, weights, design):
        return cp.sum(cp.sqrt(cp.abs(weights)))


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ({"use": "convex", "penalties": ["concave"]}, "penalty 'concave' is not convex"),
        ({"use": "convex", "loss": "hinge"}, "head.loss: the loss 'hinge' does not do regression"),
        (
            {"use": "convex", "penalties": ["largest"], "solver": "proximal"},
            "a prox of the penalty 'largest'",
        ),
        ({"use": "convex", "solver": "smo"}, "'smo' cannot solve the LinearFit"),
        ({"use": "convex", "penalties": [{"use": "l1", "views": "mrna"}]}, "'l1' names the view 'mrna'"),
        ({"use": "mlp", "loss": "quartic"}, "'quartic' needs a method value"),
        ({"use": "series", "align": {"use": "convex", "loss": "poisson"}}, "aligner rebuilds columns"),
    ],
)
def test_a_bad_objective_is_refused_by_name(head, message):
    for cls in (Concave, Largest, Quartic):
        register(cls)
    with pytest.raises(SpecError, match=message):
        Regressor({"head": head}).fit(X, Y)


def test_counts_cannot_be_negative():
    with pytest.raises(DataError, match="'poisson' is for counts"):
        Regressor(convex("poisson", l2=1)).fit(X, Y - 20)


def test_a_network_learns_a_quantile_counts_and_a_margin():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 2))
    y, brief = 100 + 10 * rows[:, 0] + rng.normal(0, 5, 600), briefly("mlp", 30)
    quantile = Regressor("mlp", brief | {"head.loss": {"use": "pinball", "quantile": 0.9}}, random_state=0)
    assert np.mean(quantile.fit(rows, y).predict(rows) > y) == pytest.approx(0.9, abs=0.04)
    rates = np.exp(3 + rows[:, 0])
    assert (
        Regressor("mlp", brief | {"head.loss": "poisson"}, random_state=0)
        .fit(rows, rng.poisson(rates))
        .score(rows, rates)
        > 0.9
    )
    assert (
        Classifier("wbsnn", briefly("wbsnn", 30) | {"head.loss": "hinge"}, random_state=0)
        .fit(*blobs())
        .score(*blobs())
        > 0.9
    )


def test_an_alignment_takes_the_same_parts():
    ctx, previous, columns = (
        Context(load_backend("numpy")),
        X[:, :5],
        X[:, :2] @ RNG.normal(size=(2, 4)) + 0.1 * X[:, 4:],
    )
    lasso = component("aligner", {"use": "lasso", "penalty": 0.05, "solver": {"use": "fista", "tol": 1e-12}})
    same = component("aligner", {"use": "convex", "penalties": [{"use": "l1", "strength": 0.05}]})
    assert_allclose(same.align(columns, previous, ctx), lasso.align(columns, previous, ctx), atol=1e-4)
    by_row = component(
        "aligner", {"use": "convex", "penalties": [{"use": "group", "by": "row", "strength": 0.2}]}
    )
    theirs = linear_model.MultiTaskLasso(0.2, fit_intercept=False, tol=1e-10).fit(previous, columns)
    assert_allclose(by_row.align(columns, previous, ctx), theirs.coef_, atol=1e-4)
    rows, new, y, truth = wine()
    model = Classifier(
        "seed", {"head.align": {"use": "convex", "loss": "huber"}, "calibrate": False}, random_state=0
    )
    assert model.fit(rows, y).score(new, truth) > 0.9


def test_show_prints_the_mathematics(run):
    assert "0.1 x auto x sum over views g of sqrt(size of g) |W_g|" in run("show sparse --objective").out
    assert (
        "max(0.9 (y - f), 0.1 (f - y))"
        in run("show sparse --objective --set head.loss=pinball --set head.loss.quantile=0.9").out
    )
    assert "with C = 7" in run("show askf --objective --set head.C=7").out
    assert "trace(B' K B)" in run("show svc --objective").out


def test_a_search_keeps_a_quantile_a_quantile():
    spec = convex({"use": "pinball", "quantile": 0.9}, l2=0.01) | {
        "search": {"head.loss.quantile": [0.5, 0.9]}
    }
    assert np.mean(Regressor(tune(spec, X, Y, trials=4, cv=3).spec).fit(X, Y).predict(X) >= Y) > 0.8


def test_a_position_counts_a_column_of_text_once():
    frame = pd.DataFrame(X[:, :3], columns=list("pqr"))
    frame.insert(0, "site", np.array(list("abc"))[np.arange(80) % 3])

    def fitted(columns):
        penalty = {"use": "group", "by": {"own": columns}, "strength": 0.5}
        return Regressor({"head": {"use": "convex", "penalties": [penalty]}}).fit(frame, Y).coefficients()

    assert_allclose(fitted([2, 3]), fitted(["q", "r"]))
    with pytest.raises(SpecError, match="Did you mean 'q'"):
        fitted(["Q"])


def test_a_loss_for_any_task_gets_signs_for_classes_and_a_failing_one_is_named():
    def loss(name, expression):
        register(type(name, (Loss,), {"name": name, "expression": expression, "__module__": __name__}))
        return Classifier(convex(name, l1=0.01))

    margin = loss("margin", lambda self, outputs, targets: cp.logistic(-cp.multiply(targets, outputs)))
    assert margin.fit(X, LABELS > 0).score(X, LABELS > 0) > 0.85
    with pytest.raises(SpecError, match="the loss 'starred' fails"):
        loss("starred", lambda self, outputs, targets: np.abs(outputs - targets)).fit(X, LABELS)


@pytest.mark.parametrize("loss", ["pinball", "epsilon-insensitive", "huber"])
def test_the_kernel_times_the_duals_gives_the_scores(loss):
    model = Regressor(convex(loss, ["standardize", "kernel-spectrum"], spectral=0.01)).fit(X, Y)
    assert np.ptp(model.predict(X) - model.fused_kernel(X) @ model.duals().to_numpy()[:, 0]) < 1e-5
