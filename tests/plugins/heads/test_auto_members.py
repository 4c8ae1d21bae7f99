"""The parts that `auto` adds, each against something independent."""

import numpy as np
import pytest
from scipy.optimize import check_grad
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal, rankdata
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.feature_selection import f_classif, f_regression
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

from samples import blobs, component, digits, table, target, wave
from spanfuse import Classifier, Regressor, Similarity, Views
from spanfuse.api import DenseTable, SpecError, Target
from spanfuse.problems import KernelRidge as KernelRidgeProblem
from spanfuse.tasks.registry import REGRESSION
from spanfuse_plugins.encoders.metric import rbf_with_gradient
from spanfuse_plugins.encoders.screen import explained
from spanfuse_plugins.kernels.marginal_likelihood import TargetBlock


def numbers(values, weight=None):
    values = np.reshape(values, (len(values), -1))
    return Target(values, None, None, np.ones(len(values)) if weight is None else weight, task=REGRESSION)


def encoded(settings, X, y, ctx, new=None):
    fitted, x = component("encoder", settings).fit(table(X, ctx), y, ctx)
    return ctx.backend.to_numpy(
        (x if new is None else fitted.transform(table(new, ctx), ctx.backend))["X"].dense()
    )


def test_kernel_ridge_is_scikit_learns_with_a_free_bias(backend):
    (X, y), weight = wave(60), np.random.default_rng(0).uniform(0.5, 2, 60)
    head = {"use": "kernel-ridge", "kernel": {"use": "laplacian", "gamma": 0.5}, "ridge": 0.3}
    found = Regressor({"head": head}, backend=backend).fit(X, y, sample_weight=weight).predict(X + 0.3)
    # A large constant in the kernel is a bias that costs next to nothing.
    peer = KernelRidge(alpha=0.3, kernel="precomputed").fit(laplacian_kernel(X, gamma=0.5) + 1e7, y, weight)
    np.testing.assert_allclose(found, peer.predict(laplacian_kernel(X + 0.3, X, 0.5) + 1e7), atol=1e-3)


def test_cholesky_and_clarabel_agree_on_a_kernel_ridge(ctx):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(25, 3))
    problem = KernelRidgeProblem(rows @ rows.T, rng.normal(size=(25, 2)) + 5, rng.uniform(1, 2, 25), 0.2)
    fast, referee = (component("solver", name).solve(problem, ctx).point for name in ("cholesky", "clarabel"))
    assert problem.objective(fast) == pytest.approx(problem.objective(referee), rel=1e-6)
    np.testing.assert_allclose(fast.weights, referee.weights, atol=1e-4)
    nudged = type(fast)(fast.weights + 1e-3 * rng.normal(size=(25, 2)), fast.bias, 0.2)
    assert problem.objective(nudged) > problem.objective(fast)


@pytest.mark.parametrize("weights", ["equal", "evidence"])
def test_kernel_ridge_takes_indefinite_similarities(weights):
    X, y = blobs(150)
    noise = np.random.default_rng(0).normal(0, 0.1, (150, 150))
    x = Views(
        rated=Similarity(rbf_kernel(X, gamma=0.05) + noise + noise.T),
        other=Similarity(noise + noise.T + np.eye(150)),
    )
    model = Classifier({"head": {"use": "kernel-ridge", "weights": weights}}).fit(x[:75], y[:75])
    assert model.score(x[75:], y[75:]) > 0.9


def test_the_surprise_is_a_normal_density_at_its_best_amplitude():
    rng = np.random.default_rng(0)
    (X, y), weight = wave(30), rng.uniform(0.5, 2, 30)
    (block,) = TargetBlock.draw(numbers(np.column_stack([y, X[:, 0] ** 2]), weight), 100, rng)

    def brute(gamma, log_noise):
        covariance = rbf_kernel(X, gamma=gamma) + np.diag(np.exp(log_noise) * weight.mean() / weight)
        return min(
            -multivariate_normal(cov=size * covariance).logpdf(block.targets.T).sum()
            for size in np.geomspace(0.05, 20, 300)
        )

    ours = [
        block.negative_log_likelihood(rbf_kernel(X, gamma=gamma), noise)[0]
        for gamma, noise in ((1, -2), (0.2, -1))
    ]
    assert ours[0] - ours[1] == pytest.approx(brute(1, -2) - brute(0.2, -1), abs=0.01)


def test_the_gradients_of_the_marginal_likelihood_are_its_derivatives():
    X, labels = blobs(20)
    (block,) = TargetBlock.draw(target(labels), 100, np.random.default_rng(0))

    def at(point):
        kernel, pull_back = rbf_with_gradient(point[1:].reshape(X.shape))
        value, in_kernel, in_noise = block.negative_log_likelihood(kernel, point[0])
        return value, pull_back(in_kernel), in_noise

    start = np.append(-1, 0.2 * X)
    error = check_grad(lambda p: at(p)[0], lambda p: np.append(at(p)[2], at(p)[1]), start, epsilon=1e-7)
    assert error < 1e-4 * np.linalg.norm(at(start)[1])


@pytest.mark.parametrize("head", ["svm", "kernel-ridge"])
def test_evidence_takes_the_weight_off_views_of_noise(head, backend):
    (X, y), rng = blobs(300, spread=2), np.random.default_rng(0)
    x = Views(signal=X, **{f"noise {at}": rng.normal(size=(300, 2)) for at in range(8)})
    equal, learned = (
        Classifier({"head": {"use": head, "weights": how}, "calibrate": False}, backend=backend).fit(
            x[:50], y[:50]
        )
        for how in ("equal", "evidence")
    )
    assert learned.report_["view_weights"]["signal"] > 0.6
    assert sum(learned.report_["view_weights"].values()) == pytest.approx(1)
    assert learned.score(x[50:], y[50:]) > equal.score(x[50:], y[50:]) + 0.02


@pytest.mark.parametrize("n_rows", [100, 700])
def test_the_metric_shrinks_idle_columns(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 6))
    model = Regressor({"encoders": ["metric"], "head": "kernel-ridge"}, random_state=0)
    scales = np.array(model.fit(X, np.sin(2 * X[:, 1]) + X[:, 4]).report_["column_scales"])
    assert scales[1] > scales[4] > 2 * np.delete(scales, [1, 4]).max()


def test_the_full_metric_finds_an_oblique_direction():
    X = np.random.default_rng(0).normal(size=(400, 5))
    y, scores = np.sin(1.2 * X.sum(axis=1)), {}
    for form in ("diagonal", "full"):
        model = Regressor({"encoders": [{"use": "metric", "form": form}], "head": "kernel-ridge"})
        scores[form] = model.fit(X[:150], y[:150]).score(X[150:], y[150:])
    assert scores["full"] > 0.9 > 0.6 > scores["diagonal"]


def test_screening_ranks_by_the_f_statistic(ctx):
    X, labels = blobs(60, n_columns=7, spread=6)
    for y, (statistic, _) in (
        (target(labels), f_classif(X, labels)),
        (numbers(labels), f_regression(X, labels)),
    ):
        share = explained(DenseTable(X), y, ctx.backend)
        np.testing.assert_allclose(share / (1 - share) / statistic, (share / (1 - share) / statistic)[0])
        factors = encoded({"use": "screen", "power": 2, "keep": 3}, X, y, ctx)[0] / X[0]
        expected = np.where(statistic >= np.sort(statistic)[-3], statistic**2, 0)
        np.testing.assert_allclose(factors / factors.max(), expected / expected.max())


def test_quantiles_are_mean_ranks_and_flat_beyond_the_ends(ctx):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(0, 5, 21), rng.integers(3, size=21), np.ones(21)])
    y = numbers(np.zeros(21))
    ranks = encoded("quantiles", X, y, ctx)
    np.testing.assert_allclose(ranks, (rankdata(X, axis=0) - 0.5) / 21 - 0.5, atol=1e-12)
    beyond = encoded("quantiles", X, y, ctx, np.array([[-1e9] * 3, [1e300] * 3]))
    np.testing.assert_allclose(beyond, [ranks.min(axis=0), ranks.max(axis=0)], atol=1e-12)


@pytest.mark.slow
def test_trees_are_as_accurate_as_scikit_learns(backend):
    X, new, y, truth = digits(200)
    ours = Classifier({"head": "trees", "calibrate": False}, backend=backend, random_state=0).fit(X, y)
    peer = ExtraTreesClassifier(max_features=0.4, random_state=0).fit(X, y)
    assert ours.score(X, y) == 1
    assert np.abs(ours.decision_function(new) - peer.predict_proba(new)).mean() < 0.025
    assert ours.score(new, truth) == pytest.approx(peer.score(new, truth), abs=0.02)


def test_trees_follow_weights_and_the_size_of_leaves():
    (X, y), new = wave(200), wave(100, seed=1)[0]
    y, weight = y + 30 * (np.arange(200) % 2), np.where(np.arange(200) % 2, 9.0, 1)
    ours = Regressor({"head": {"use": "trees", "share": 1, "leaf": 10}}, random_state=0)
    peer = ExtraTreesRegressor(min_samples_leaf=10, random_state=0).fit(X, y, weight)
    found = ours.fit(X, y, sample_weight=weight).predict(new)
    assert np.abs(found - peer.predict(new)).mean() < 1
    assert found.mean() - ours.fit(X, y).predict(new).mean() > 10


def test_pick_drops_the_other_views():
    X, y = blobs()
    x = Views(a=X, b=Similarity(np.exp(-cdist(X, X))), words=["w"] * 90)
    model = Classifier({"encoders": [{"use": "pick", "views": "a"}], "head": "ridge"}, random_state=0)
    alone = Classifier({"head": "ridge"}, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.fit(x, y).decision_function(x), alone.decision_function(X))
    with pytest.raises(SpecError, match="names the view 'c', which the data lacks"):
        model.set_params(encoders__pick__views="c").fit(x, y)


BOOSTING = {"max_iter": 20, "l2_regularization": 1.0, "early_stopping": False}
BOOSTED = {"head": {"use": "boosted-trees", "rounds": 20}, "calibrate": False}


@pytest.mark.parametrize("n_classes", [2, 4])
def test_boosted_trees_score_as_scikit_learns_do(n_classes, backend):
    X, y = blobs(300, n_classes, spread=5)
    found = Classifier(BOOSTED, backend=backend).fit(X[:200], y[:200]).predict_proba(X[200:])
    peer = HistGradientBoostingClassifier(**BOOSTING).fit(X[:200], y[:200])
    np.testing.assert_allclose(found, peer.predict_proba(X[200:]), atol=1e-9)


def test_boosted_trees_regress_each_target_with_weights(backend):
    (X, heights), weight = wave(300), np.tile([0.5, 1.5], 150)
    y = np.c_[heights, X[:, 0] > 0]
    found = Regressor(BOOSTED, backend=backend).fit(X, y, weight).predict(X * 0.9)
    for own, column in zip(found.T, y.T, strict=True):
        peer = HistGradientBoostingRegressor(**BOOSTING).fit(X, column, weight)
        np.testing.assert_allclose(own, peer.predict(X * 0.9), atol=1e-4)


def test_boosting_stops_when_the_validation_rows_gain_no_more():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 3))
    spec = {"head": {"use": "boosted-trees", "leaves": 4}}
    noise, signal = (
        Regressor(spec, random_state=0).fit(X, y) for y in (rng.normal(size=1200), X.sum(axis=1))
    )
    assert noise.report_["rounds"] <= 100 < signal.report_["rounds"]
