"""standardize's scales, feature-priority, sparse-map and enhance."""

import statistics

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn import linear_model
from sklearn.ensemble import RandomForestClassifier

from samples import blobs, component, peak_of, table, target
from spanfuse import Classifier, Views
from spanfuse_plugins.ahse.feature_priority import forward_order, redundancy, unit_ranks
from spanfuse_plugins.encoders.statistics import moments


def encoded(settings, X, y, ctx):
    fitted, x = component("encoder", settings).fit(table(X, ctx), target(y), ctx)
    return fitted, x, ctx.backend.to_numpy(x.table(ctx.backend).dense())


def related_columns(n_columns):
    rng = np.random.default_rng(0)
    mixed = rng.standard_normal((80, 4)) @ rng.standard_normal((4, n_columns))
    # Rounded, so that there are ties.
    return np.round(mixed + rng.standard_normal((80, n_columns)), 1)


@pytest.mark.parametrize("n_columns", [12, 300])
def test_redundancy_and_fpfe_equal_the_forms_with_a_whole_correlation_matrix(n_columns):
    X = related_columns(n_columns)
    importance = np.random.default_rng(1).exponential(size=n_columns) * (np.arange(n_columns) % 5 > 0)
    rho, ranks = np.abs(spearmanr(X).statistic), unit_ranks(X)
    np.testing.assert_allclose(redundancy(ranks, np.arange(n_columns)), rho.sum(axis=1) - 1, rtol=1e-5)
    order = [int(importance.argmax())]
    while len(order) < n_columns:
        scores = importance / rho[order].sum(axis=0)
        scores[order] = -1
        order.append(int(scores.argmax()))
    assert forward_order(importance, ranks).tolist() == order


def test_the_forest_ranks_as_scikit_learns_does(ctx):
    X = np.random.default_rng(0).standard_normal((400, 8))
    y = (X @ np.linspace(0, 3, 8) ** 2 > 0).astype(int)
    ours = component("ranker", {"use": "forest", "trees": 150}).importance(X * 1e-12, target(y), ctx)
    peer = RandomForestClassifier(150, random_state=0).fit(X, y).feature_importances_
    np.testing.assert_allclose(ours, peer, atol=0.03)


@pytest.mark.parametrize(("order", "second"), [("fpfe", {4}), ("importance", {2, 3}), ("given", {2})])
def test_feature_priority_drops_constants_and_puts_a_copy_behind_a_weaker_column(ctx, order, second):
    noise, strong, weak = np.random.default_rng(0).standard_normal((3, 600))
    X, y = np.c_[np.ones(600), noise, strong, np.exp(strong), weak], (3 * strong + weak > 0).astype(int)
    fitted, x, values = encoded({"use": "feature-priority", "order": order}, X, y, ctx)
    assert sorted(fitted.columns) == [1, 2, 3, 4]
    assert fitted.columns[1] in second
    np.testing.assert_array_equal(values, X[:, fitted.columns])
    assert fitted.columns[x["X"].facts["importance"].argmin()] == 1


def test_feature_priority_holds_no_matrix_of_columns_by_columns(ctx):
    X, y = blobs(30, n_columns=20_000)
    peak = peak_of(lambda: encoded("feature-priority", X, y, ctx))
    assert peak < 20_000**2 * 4 / 20


@pytest.mark.parametrize("norm", ["l2", "l1"])
def test_sparse_map_is_the_regression_of_the_columns_on_their_mixtures(ctx, norm):
    X = related_columns(12) + 7
    exact = {"use": "fista", "tol": 1e-13}
    settings = {"use": "sparse-map", "width": 5, "windows": 1, "norm": norm, "penalty": 0.1, "solver": exact}
    found = encoded(settings, X, np.zeros(80, int), ctx)[2]
    centred = (X - X.mean(axis=0)) / (X - X.mean(axis=0)).std()
    mixtures = centred @ ctx.child("window 0").rng().standard_normal((12, 5))
    peer = linear_model.Ridge(0.1 * 80) if norm == "l2" else linear_model.Lasso(0.1, tol=1e-12)
    nodes = centred @ peer.fit(mixtures / mixtures.std(axis=0), centred).coef_
    np.testing.assert_allclose(found, nodes / nodes.std(), atol=1e-4)


@pytest.mark.parametrize("width", [4, 9, 60])
def test_the_nodes_have_orthogonal_weights_and_inputs_of_the_given_spread(ctx, width):
    X = related_columns(8) * 100 + 5
    settings = {"use": "enhance", "width": width, "spread": 0.7, "activation": "tanh"}
    fitted, _, values = encoded(settings, X, np.zeros(80, int), ctx)
    inner, lengths = (X - X.mean(axis=0)) @ fitted.matrix, np.linalg.svd(fitted.matrix, compute_uv=False)
    assert inner.std() == pytest.approx(0.7)
    np.testing.assert_allclose(lengths, lengths[0])
    np.testing.assert_allclose(values, np.c_[X, np.tanh(inner + fitted.bias)], atol=1e-12)


def test_cosine_nodes_imitate_an_rbf_kernel(ctx):
    X = related_columns(8)
    nodes = encoded(
        {"use": "enhance", "width": 20_000, "spread": 1, "keep": False}, X, np.zeros(80, int), ctx
    )[2]
    kernel = np.exp(-pdist(X, "sqeuclidean") / (2 * X.var(axis=0).sum()))
    np.testing.assert_allclose((2 * nodes @ nodes.T / 20_000)[np.triu_indices(80, 1)], kernel, atol=0.04)


def test_the_default_widths_follow_the_data():
    def widths(n_rows, n_columns):
        model = Classifier({"encoders": ["sparse-map", "enhance"], "head": "ridge", "calibrate": False})
        names = (
            model.set_params(head__ridge=1).fit(*blobs(n_rows, n_columns=n_columns)).get_feature_names_out()
        )
        return np.unique([name.rpartition("_")[0] for name in names], return_counts=True)[1].tolist()

    assert widths(50, 4) == [64, 1000]
    assert widths(120, 500) == [400, 1000]
    assert widths(1600, 100) == [200, 1400]


def test_standardize_tells_tables_from_shared_scales_and_images():
    rng = np.random.default_rng(0)
    walks = rng.standard_normal((200, 300)).cumsum(axis=1)
    pixels = 255 * (np.sin(walks / 3) > 0)
    views = Views(table=related_columns(300), answers=rng.integers(1, 6, (80, 300)), image=pixels[:80])
    model = Classifier({"encoders": [{"use": "standardize", "scale": "auto"}], "head": "ridge"})
    _, answers, image = np.split(model.fit_transform(views, np.arange(80) % 2), 3, axis=1)
    assert model.report_["scale"] == {"table": "columns", "answers": "shared", "image": "image"}
    centred = views["answers"].data - views["answers"].data.mean(axis=0)
    np.testing.assert_allclose(answers, centred / centred.std(), atol=1e-12)
    brighter = Views(dict(views.items()) | {"image": pixels[:80] + 40})
    np.testing.assert_allclose(model.transform(brighter)[:, 600:], image, atol=1e-9)


def test_moments_over_many_blocks_of_rows_match_exact_arithmetic():
    rng = np.random.default_rng(0)
    noise, drift = rng.standard_normal(20_001), np.arange(20_001.0)
    values = np.column_stack([noise, drift, 1e12 + noise, -1e300 * drift, 1e-300 * noise, 0.1 + 0 * noise])
    means, deviations = moments(values)
    np.testing.assert_allclose(means, list(map(statistics.mean, values.T.tolist())), rtol=1e-11)
    np.testing.assert_allclose(deviations, list(map(statistics.pstdev, values.T.tolist())), rtol=1e-11)


@pytest.mark.parametrize("scale", ["columns", "shared", "image"])
def test_standardize_encodes_its_training_rows_as_new_ones_and_leaves_them_alone(ctx, scale):
    values = np.random.default_rng(0).random((300, 256))
    x = table(values.copy(), ctx)
    fitted, output = component("encoder", {"use": "standardize", "scale": scale}).fit(
        x, target(np.arange(300) % 2), ctx
    )
    again = fitted.transform(x, ctx.backend)
    np.testing.assert_allclose(output["X"].dense(), again["X"].dense(), atol=1e-13)
    np.testing.assert_array_equal(x["X"].dense(), values)
