"""The `select` head and the `auto` spec."""

import json
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import log_loss

from samples import blobs, table, target, wave, wine
from spanfuse import Classifier, Dissimilarity, Regressor, Similarity, Views, load
from spanfuse.api import Context, CrossValidation, DataError, SpecError, Target, folds
from spanfuse.specs.build import load_backend, load_spec
from spanfuse.tasks.registry import REGRESSION
from spanfuse_plugins.encoders.kernel_spectrum import KernelSpectrum
from spanfuse_plugins.encoders.metric import Metric
from spanfuse_plugins.encoders.quantiles import Quantiles
from spanfuse_plugins.heads.fusion.member_results import blend_weights
from spanfuse_plugins.kernels import distance
from spanfuse_plugins.solvers.margins.smo import Smo

LINEAR = {"head": {"use": "kernel-ridge", "kernel": "linear"}}
RBF = {"head": "kernel-ridge", "grid": {"head.kernel.scale": [1e-6, 1, 1e6]}}


def selecting(members, **settings):
    return {"head": {"use": "select", "members": members, **settings}}


def rings(n_rows=120, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, 2))
    return X, (np.linalg.norm(X, axis=1) > 1.2).astype(int)


def calls_of(monkeypatch, cls, method):
    calls, original = [], getattr(cls, method)
    monkeypatch.setattr(cls, method, lambda *given: calls.append(given) or original(*given))
    return calls


def test_the_best_member_and_the_best_of_its_grid_are_kept():
    (X, y), (new, truth) = rings(), rings(seed=1)
    model = Classifier(selecting({"line": LINEAR, "curve": RBF}, keep="best"), random_state=0).fit(X, y)
    first, second = model.report_["leaderboard"]
    assert (first["member"], first["settings"], first["tried"]) == ("curve", {"head.kernel.scale": 1}, 3)
    assert (first["weight"], second["weight"]) == (1, 0)
    assert first["score"] > 0.9 > 0.7 > second["score"]
    alone = Classifier({"head": "kernel-ridge"}).fit(X, y)
    # The same scores, but for a temperature and an offset.
    unlimited = np.abs(alone.decision_function(new)) < 0.2
    assert np.corrcoef([one.decision_function(new)[unlimited] for one in (model, alone)])[0, 1] > 1 - 1e-9
    assert model.score(new, truth) > 0.9


def test_a_blend_of_members_that_see_different_things_beats_each():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2400)
    x = Views({name: y + rng.normal(0, 0.8, 2400) for name in "abc"})
    members = {name: {"encoders": [{"use": "pick", "views": name}], **LINEAR} for name in "abc"}
    blend, best = (
        Classifier(selecting(members, keep=keep), random_state=0).fit(x[:600], y[:600])
        for keep in ("blend", "best")
    )
    assert blend.score(x[600:], y[600:]) > best.score(x[600:], y[600:]) + 0.08
    # The best possible rule has a log loss of 0.33.
    assert log_loss(y[600:], blend.predict_proba(x[600:])) < 0.37
    assert "calibration" not in blend.report_["seconds"]


@pytest.mark.parametrize("shrinkage", [0, 0.05, 3])
def test_the_blends_weights_are_those_that_cvxpy_finds(shrinkage):
    rng = np.random.default_rng(0)
    errors = rng.normal(size=40) * rng.uniform(0.5, 3, (6, 1)) + rng.normal(size=(6, 40))
    weights, least = cp.Variable(6, nonneg=True), np.sum(errors**2, axis=1).min()
    loss = cp.sum_squares(weights @ errors) + shrinkage * least * cp.sum_squares(weights)
    cp.Problem(cp.Minimize(loss), [cp.sum(weights) == 1]).solve("CLARABEL")
    np.testing.assert_allclose(blend_weights(errors, shrinkage), weights.value, atol=1e-5)


def test_perfect_and_identical_members_can_be_weighed():
    np.testing.assert_allclose(blend_weights(np.zeros((2, 5)), 0), [0.5, 0.5])
    np.testing.assert_allclose(blend_weights(np.ones((2, 5)), 0), [0.5, 0.5], atol=1e-4)
    np.testing.assert_allclose(blend_weights(np.array([[0.0, 0], [1, 1]]), 1), [1, 0], atol=1e-6)


def test_marks_of_predictions_are_r2():
    from sklearn.metrics import r2_score

    rng = np.random.default_rng(0)
    truth = rng.normal(size=(50, 2)) * [1, 1000]
    guess = truth + rng.normal(size=(50, 2)) * [0.3, 100]
    y = Target(truth, None, None, np.ones(50), task=REGRESSION)
    assert y.task.score(guess, y) == pytest.approx(r2_score(truth, guess))


# The bandwidths are given, since the folds would take theirs from all the rows.
SWEEPS = {
    "svm": (
        {"codebook": "one-vs-one", "head": {"use": "svm", "solver": {"tol": 1e-7}}},
        {"head.kernel.gamma": [0.1], "head.kernel.scale": [0.3, 2], "head.C": [1, 10, 0.5]},
    ),
    "kernel-ridge": (
        {"head": {"use": "kernel-ridge", "kernel": {"use": "laplacian", "gamma": 0.2}}},
        {
            "head.weights": ["equal", "evidence"],
            "head.kernel.scale": [0.5, [1, 3], 2],
            "head.ridge": [0.1, 1],
        },
    ),
    "encoded": (
        {"encoders": ["screen"], "head": "kernel-ridge"},
        {"encoders.screen.power": [0.5, 1], "head.kernel.gamma": [0.1], "head.kernel.scale": [0.5, 2]},
    ),
    "askf": (
        {
            "encoders": [{"use": "kernel-spectrum", "kernels": [{"use": "rbf", "gamma": 0.1}]}],
            "head": {"use": "minimax-svm", "solver": {"gap": 1e-9}},
        },
        {"head.C": [0.1, 1]},
    ),
    "ridge": ({"head": "ridge"}, {"head.ridge": [0.01, 1, 30]}),
    "heads": (
        {"head": "ridge"},
        {"head": [{"use": "ridge", "ridge": 1}, {"use": "svm", "kernel": "linear"}]},
    ),
}


@pytest.mark.sweep
@pytest.mark.parametrize("name", SWEEPS)
def test_shared_work_gives_the_scores_of_separate_fits(name, ctx):
    (X, labels), (spec, grid) = blobs(60, spread=3), SWEEPS[name]
    x, y = Views(a=table(X[:, :2], ctx)["X"], b=table(X[:, 2:], ctx)["X"]), target(labels)
    member = load_spec(selecting({"one": spec | {"grid": grid, "calibrate": False}})).head.members["one"]
    specs, splits = [spec for _, spec in member.points(x.forms)], folds(y, 3, ctx)
    for spec, found in zip(specs, CrossValidation(x, y, splits, ctx).scores(specs), strict=True):
        fits = [(spec.fit(x.take(seen), y.take(seen), ctx), x.take(new)) for seen, new in splits]
        expected = [ctx.backend.to_numpy(fitted.decoded(new, ctx.backend)) for fitted, new in fits]
        np.testing.assert_allclose(found, np.concatenate(expected), atol=2e-3)


def test_kernels_spectra_and_metrics_are_shared_and_solves_start_warm(monkeypatch):
    distances = calls_of(monkeypatch, distance, "_distances")
    solves = calls_of(monkeypatch, Smo, "solve")
    grid = {"head.kernel.scale": [0.1, 1, 10], "head.C": [0.1, 1, 10]}
    Classifier(selecting({"svc": {"extends": "svc", "grid": grid}})).fit(*rings())
    # Once for the search and the refit.
    assert len(distances) == 1
    assert [start is not None for *_, start in solves] == [False, True, True] * 15 + [False]

    spectra, metrics = calls_of(monkeypatch, KernelSpectrum, "fit"), calls_of(monkeypatch, Metric, "fit")
    members = {"askf": {"extends": "askf", "grid": {"head.C": [0.1, 1, 10]}}}
    Classifier(selecting(members)).fit(*rings())
    assert len(spectra) == 5 + 1
    members = {
        head: {"encoders": ["standardize", "metric"], "head": head} for head in ("svm", "kernel-ridge")
    }
    Classifier(selecting(members)).fit(*rings())
    assert len(metrics) == 5 + 1


def test_no_encoder_learns_from_the_rows_that_score_it():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 3000)), np.arange(60) % 2
    member = {"encoders": ["standardize", {"use": "screen", "keep": 20}], **LINEAR}
    model = Classifier(selecting({"screened": member}), random_state=0).fit(X, y)
    assert model.score(X, y) > 0.95
    assert model.report_["leaderboard"][0]["score"] < 0.7


def test_groups_stay_on_one_side_of_the_folds():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 4)
    X, y = rng.normal(rng.normal(size=(30, 5))[groups], 0.01), rng.integers(2, size=30)[groups]
    model = Classifier(selecting({"trees": {"head": "trees"}}), random_state=0)
    assert model.fit(X, y).report_["leaderboard"][0]["score"] > 0.95
    assert model.fit(X, y, groups=groups).report_["leaderboard"][0]["score"] < 0.75


def test_members_follow_the_data_and_the_rest_are_accounted_for():
    X, y = rings()
    members = {
        "tall": LINEAR | {"when": {"min_rows": 1000}},
        "narrow": LINEAR | {"when": {"max_columns": 1}},
        "numbers": LINEAR | {"task": "regression"},
        "tables": {"head": "trees"},
        "each": RBF | {"each_view": True, "when": {"min_pairwise": 1}},
    }
    x = Views(noise=np.random.default_rng(1).normal(size=(120, 2)), near=Similarity(np.exp(-cdist(X, X))))
    with pytest.warns(FitFailedWarning, match="'tables' of 'select' is left out"):
        report = Classifier(selecting(members), random_state=0).fit(x, y).report_
    assert [(one["member"], one["settings"]["view"]) for one in report["leaderboard"]] == [("each", "near")]
    left_out = report["left_out"]
    assert "at least 1,000 rows" in left_out["tall"]
    assert left_out["narrow"] == "it is for at most 1 table column"
    assert "regression" in left_out["numbers"]
    assert "'trees' cannot take the view 'near'" in left_out["tables"]
    with pytest.raises(SpecError, match=r"No member .* tall: it is for at least 1,000 rows"):
        Classifier(selecting({"tall": members["tall"]})).fit(X, y)


def test_a_failing_member_is_reported_and_if_all_fail_the_cause_is_raised():
    X, y = rings()
    broken = {"head": {"use": "svm", "kernel": {"use": "polynomial", "degree": 500, "gamma": 100}}}
    with np.errstate(over="ignore", invalid="ignore"):
        with pytest.warns(FitFailedWarning, match="'broken' .* overflows"):
            report = Classifier(selecting({"broken": broken, "line": LINEAR})).fit(X, y).report_
        assert "overflows" in report["left_out"]["broken"]
        with pytest.raises(DataError, match="overflows"):
            Classifier(selecting({"broken": broken})).fit(X, y)


def test_a_grid_point_that_cannot_take_the_views_fails_its_member():
    member = {"encoders": ["pca"], "head": "ridge", "grid": {"encoders.pca.views": [["X"], ["typo"]]}}
    with pytest.raises(SpecError, match="typo"):
        Classifier(selecting({"one": member})).fit(*rings())


def test_a_spent_budget_starts_no_further_member():
    report = Classifier(selecting({"line": LINEAR, "curve": RBF}, budget=1e-9)).fit(*rings()).report_
    assert report["member_weights"] == {"line": 1}
    assert "budget" in report["left_out"]["curve"]


def test_many_rows_are_scored_on_fewer_folds():
    (X, labels), ctx = blobs(100), Context(load_backend("numpy"))
    for enough, n_folds in ((2000, 5), (40, 2), (41, 3), (1, 1)):
        assert CrossValidation(Views(X=X), target(labels), 5, ctx, enough).n_folds == n_folds


def test_a_member_holds_out_rows_of_its_own_and_the_others_lose_none():
    X, y = blobs(120)
    members = {
        "bls": {"extends": "bls", "hold_out_from": 50},
        "trees": {"head": {"use": "trees", "trees": 5}},
    }
    spec = selecting(members, shrinkage=1e9) | {"hold_out_from": 0}
    model = Classifier(spec, random_state=0).fit(X, y)
    assert model.report_["member_weights"].keys() == {"bls", "trees"}
    alone = Classifier(selecting({"trees": members["trees"]}), random_state=0).fit(X, y)
    own, same = (one._model.fitted.scorer.parts["trees"].member.scorer for one in (model, alone))
    np.testing.assert_array_equal(own.thresholds, same.thresholds)


def test_with_no_row_to_spare_the_first_member_is_fitted():
    X, y = np.eye(3), [0, 1, 2]
    model = Classifier("auto").fit(X, y)
    assert model.predict(X).tolist() == y
    assert (model.report_["leaderboard"], model.report_["member_weights"]) == ([], {"trees": 1})


@pytest.mark.parametrize("n_others", [2, 30])
def test_nothing_is_chosen_on_folds_that_score_one_class_alone(n_others):
    X = np.random.default_rng(0).normal(size=(n_others + 1, 3))
    X[0] += 5
    y = np.arange(len(X)) == 0
    model = Classifier("auto", random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    assert model.report_["leaderboard"] == []


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"svn": None}, r"none named 'svn'. Did you mean 'svm'"),
        ({"svn": {"grid": {"head.C": [1]}}}, r"no entry 'svn' to change.*Did you mean 'svm'"),
        ({"forest": "trees"}, r"write \{head: trees\}"),
    ],
)
def test_a_misspelt_member_is_refused_in_a_spec_and_in_overrides(members, message):
    with pytest.raises(SpecError, match=message):
        load_spec({"extends": "auto", "head": {"members": members}})
    with pytest.raises(SpecError, match=message):
        load_spec("auto", {f"head.members.{name}": member for name, member in members.items()})


def test_overrides_reach_a_grids_axis_and_lift_limits():
    overrides = {"head.members.svm.grid.head.C": [7], "head.members.svm.when": None}
    svm = load_spec("auto", overrides).head.members["svm"]
    assert (svm.grid["head.C"], len(svm.grid), svm.when) == ([7], 2, {})


@pytest.mark.parametrize(
    ("member", "message"),
    [
        (
            {"extends": "svc", "grid": {"head.c": [1]}},
            r"members.one: in its grid: head.c: .*Did you mean 'C'",
        ),
        ({"extends": "svc", "grid": {"head.C": [1, -1]}}, r"in its grid: head.C: .*greater than 0"),
        ({"extends": "svc", "grid": {"head.C": []}}, r"members.one.grid"),
        ({"extends": "svc", "when": {"max_row": 5}}, r"max_rows"),
        ({"extends": "svc", "grids": {}}, r"no setting 'grids'. Did you mean 'grid'"),
        ({"extends": "path", "head": {"guide": "two"}}, r"'two'"),
    ],
)
def test_a_fault_in_a_member_is_found_on_loading(member, message):
    with pytest.raises(SpecError, match=message):
        load_spec(selecting({"two": "seed", "one": member}))


def test_a_variant_of_auto_drops_adds_and_regrids_members(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(
        "extends: auto\n"
        "head:\n"
        "  members:\n"
        "    {ranks: null, weighted-ranks: null, askf: null, mixed-svm: null, mine: bls,\n"
        "     svm: {grid: {head.C: 1, head.kernel.scale: null}}}\n"
    )
    board = Classifier(path, random_state=0).fit(*rings()).report_["leaderboard"]
    assert {one["member"]: one["settings"] for one in board} == {
        "trees": {},
        "mine": {},
        "svm": {"head.C": 1},
    }


def test_auto_classifies_explains_and_reopens(tmp_path):
    X, new, y, truth = wine()
    model = Classifier("auto", random_state=0).fit(X, y)
    assert model.score(new, truth) > 0.96
    board = model.report_["leaderboard"]
    assert [one["loss"] for one in board] == sorted(one["loss"] for one in board)
    assert sum(one["weight"] for one in board) == pytest.approx(1)
    explanation = model.explain(new)
    np.testing.assert_allclose(np.ptp(explanation.bias, axis=0), 0, atol=1e-8)
    model.save(tmp_path / "m")
    again = load(tmp_path / "m")
    np.testing.assert_array_equal(again.predict_proba(new), model.predict_proba(new))
    np.testing.assert_allclose(again.set_params(backend="torch").predict_proba(new), model.predict_proba(new))
    assert json.dumps(again.report_) == json.dumps(model.report_)


def test_auto_regresses_through_noisy_columns_better_than_the_plain_svm():
    X, y = make_friedman1(600, 15, noise=0.5, random_state=0)
    auto, svc = (Regressor(spec, random_state=0).fit(X[:120], y[:120]) for spec in ("auto", "svc"))
    assert auto.score(X[120:], y[120:]) > 0.9 > svc.score(X[120:], y[120:]) + 0.1


def test_auto_fuses_tables_and_distances():
    X, y = blobs(150, spread=2)
    noise = np.random.default_rng(0).normal(size=(150, 5))
    x = Views(noise=noise, apart=Dissimilarity(cdist(X, X, "cityblock")))
    model = Classifier("auto", random_state=0).fit(x[:70], y[:70])
    tried = {one["member"]: one["settings"] for one in model.report_["leaderboard"]}
    assert "askf" in tried
    assert "apart" in tried["late"]["views"]
    assert model.score(x[70:], y[70:]) > 0.9


def test_auto_finds_a_few_columns_among_thousands():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(260, 1500)), np.arange(260) % 2
    X[:, :4] += 1.8 * y[:, None]
    model = Classifier("auto", random_state=0).fit(X[:60], y[:60])
    assert model.report_["leaderboard"][0]["member"].startswith("screened")
    assert model.score(X[60:], y[60:]) > 0.9


def test_the_scale_of_the_weights_and_targets_changes_nothing():
    X, y = wave(50)
    model, weight = Regressor("auto", random_state=0), np.random.default_rng(0).uniform(1, 3, 50)
    expected = model.fit(X, y, sample_weight=weight).predict(X + 0.1)
    found = model.fit(X, 1e6 * y, sample_weight=1000 * weight).predict(X + 0.1)
    np.testing.assert_allclose(found / 1e6, expected, rtol=1e-4)


@pytest.mark.slow
def test_the_command_line_shows_the_leaderboard(run):
    said = run("fit auto table.csv --target kind -o m --set head.members.mixed-svm=null").err
    assert all(word in said for word in ("member", "weight", "trees", "head.C="))
    assert "mixed-svm" not in said
    run("explain m table.csv --cv 0 -o page.html")
    assert "<h2>Leaderboard</h2>" in Path("page.html").read_text()


@pytest.mark.slow
def test_auto_takes_tall_tables_without_a_whole_kernel():
    X, y = rings(6000)
    smaller = {"head.members.mlp.head.solver.epochs": 3}
    model = Classifier("auto", smaller, random_state=0).fit(X[:5100], y[:5100])
    tried = {one["member"] for one in model.report_["leaderboard"]}
    assert tried == {"trees", "boosted-trees", "bls", "landmarks", "scaled-landmarks", "mlp"}
    assert model.score(X[5100:], y[5100:]) > 0.98


def spectra(n_rows, seed):
    """Large baselines, and a faint band that carries the target."""
    rng, axis = np.random.default_rng(seed), np.linspace(0, 1, 120)
    bands = np.exp(
        -(((axis - np.array([[0.2], [0.45], [0.8], [0.6]])) / [[0.3], [0.2], [0.15], [0.04]]) ** 2)
    )
    amounts = rng.normal(size=(n_rows, 4))
    return 1 + (amounts * [0.1, 0.03, 0.01, 2e-4]) @ bands + rng.normal(0, 1e-5, (n_rows, 120)), amounts[:, 3]


def test_auto_finds_a_faint_band_in_spectra_and_keeps_each_front_to_its_kind_of_view():
    (X, y), (new, truth) = spectra(40, 0), spectra(100, 1)
    ages = np.random.default_rng(0).normal(size=(140, 2))
    model = Regressor("auto", random_state=0).fit(Views(nir=X, age=ages[:40]), y)
    assert model.score(Views(nir=new, age=ages[40:]), truth) > 0.95
    assert model.report_["leaderboard"][0]["member"] == "spectra"
    assert model.report_["left_out"]["amounts"] == "it is for amounts"


def test_late_fusion_blends_a_model_for_each_view_and_drops_one_of_noise(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    x = Views(
        {
            name: rng.normal(size=(600, 2)) + shift * y[:, None]
            for name, shift in {"a": 1, "b": 1, "noise": 0}.items()
        }
    )
    late, best = (
        Classifier(selecting({"one": LINEAR | {"each_view": how}}, shrinkage=0), random_state=0).fit(
            x[:200], y[:200]
        )
        for how in ("blend", True)
    )
    weights = late.report_["members"]["one"]["view_weights"]
    assert min(weights["a"], weights["b"]) > 0.3 > weights.get("noise", 0)
    assert late.score(x[200:], y[200:]) > best.score(x[200:], y[200:]) + 0.04
    late.save(tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m").predict_proba(x), late.predict_proba(x))


@pytest.mark.filterwarnings("ignore::spanfuse.api.UnfamiliarRowsWarning")
def test_a_member_that_runs_away_cannot_take_the_blend_with_it():
    X = np.random.default_rng(0).normal(size=(100, 30))
    far, spec = X[:5] + 1e9 * np.eye(30)[0], selecting({"line": LINEAR})
    model = Regressor(spec, random_state=0).fit(X, X[:, 0])
    np.testing.assert_allclose(model.predict(far), X[:, 0].max() + np.ptp(X[:, 0]) / 4)
    found = model.explain(far)
    np.testing.assert_allclose(found.bias, model.explain(X[:5]).bias, atol=1e-5)
    assert Classifier(spec, random_state=0).fit(X, X[:, 0] > 0).predict_proba(far).max() < 0.999


def test_a_scaling_is_fitted_once_though_other_members_come_between(monkeypatch):
    fits = calls_of(monkeypatch, Quantiles, "fit")
    scalings = ["quantiles", "standardize", "quantiles"]
    members = {f"m{at}": {"encoders": [one], "head": "kernel-ridge"} for at, one in enumerate(scalings)}
    Classifier(selecting(members)).fit(*rings())
    assert len(fits) == 1
