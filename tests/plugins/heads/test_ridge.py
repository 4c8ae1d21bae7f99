"""The ridge problem, its Cholesky solver and its head."""

import numpy as np
import pytest
from scipy.linalg import LinAlgWarning
from sklearn import linear_model

from samples import blobs, component, peak_of, wave
from spanfuse import Classifier, Regressor, Views
from spanfuse.api import DataError, DenseTable, TooLargeError
from spanfuse.problems import Block, Ridge

SHAPES = {"tall": (60, [5, 7, 4]), "wide": (12, [15, 7, 9]), "wide at last": (14, [6, 5, 9])}
CHOLESKY = component("solver", {"use": "cholesky", "chunk": 16})


def problem_of(shape, backend=None, unequal=False, penalty=0.05):
    rng, (n_rows, widths) = np.random.default_rng(0), SHAPES[shape]
    blocks, weight = [], rng.dirichlet(np.full(n_rows, 3))
    for width in widths:
        values = rng.normal(2, 1, (n_rows, width))
        blocks.append(Block((DenseTable(backend.asarray(values) if backend else values),), weight))
        weight = rng.dirichlet(np.full(n_rows, 3)) if unequal else weight
    return Ridge(tuple(blocks), rng.normal(5, 1, (n_rows, 3)), penalty)


@pytest.mark.parametrize("shape", SHAPES)
def test_cholesky_equals_scikit_learn(ctx, shape):
    plain, point = problem_of(shape), CHOLESKY.solve(problem_of(shape, ctx.backend), ctx).point
    design = np.hstack([block.dense() for block in plain.blocks])
    peer = linear_model.Ridge(plain.penalty).fit(design, plain.targets, plain.blocks[0].weight)
    np.testing.assert_allclose(point.weights, peer.coef_.T, atol=1e-10)
    np.testing.assert_allclose(point.bias, peer.intercept_, atol=1e-9)


@pytest.mark.parametrize("unequal", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_clarabel_referees_cholesky_also_with_weights_by_block(ctx, shape, unequal):
    plain = problem_of(shape, unequal=unequal)
    ours = CHOLESKY.solve(problem_of(shape, ctx.backend, unequal), ctx).point
    referee = component("solver", "clarabel").solve(plain, ctx).point
    assert plain.objective(ours) == pytest.approx(plain.objective(referee), rel=1e-6)
    np.testing.assert_allclose(ours.weights, referee.weights, atol=1e-5)
    np.testing.assert_allclose(ours.bias, referee.bias, atol=1e-4)


@pytest.mark.parametrize("unequal", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_growing_block_by_block_equals_a_full_refit(ctx, shape, unequal):
    whole, grown = problem_of(shape, ctx.backend, unequal), None
    for n_blocks in (1, 2, 3):
        problem = Ridge(whole.blocks[:n_blocks], whole.targets, whole.penalty)
        grown, refit = CHOLESKY.solve(problem, ctx, grown), CHOLESKY.solve(problem, ctx)
        np.testing.assert_allclose(grown.point.weights, refit.point.weights, atol=1e-10)
        np.testing.assert_allclose(grown.point.bias, refit.point.bias, atol=1e-9)


def test_growing_factors_only_the_new_block(ctx, monkeypatch):
    whole, sizes, factor = problem_of("tall", ctx.backend), [], type(ctx.backend).cholesky
    start = CHOLESKY.solve(Ridge(whole.blocks[:2], whole.targets, whole.penalty), ctx)
    monkeypatch.setattr(
        type(ctx.backend), "cholesky", lambda self, matrix: sizes.append(len(matrix)) or factor(self, matrix)
    )
    CHOLESKY.solve(whole, ctx, start)
    assert sizes == [4]


def test_a_start_from_another_problem_is_not_trusted(ctx):
    problem, other = problem_of("tall", ctx.backend), problem_of("tall", ctx.backend, unequal=True)
    expected = CHOLESKY.solve(problem, ctx).point.weights
    for start in (
        other,
        Ridge(problem.blocks, -problem.targets, 0.05),
        Ridge(problem.blocks, problem.targets, 9),
    ):
        found = CHOLESKY.solve(problem, ctx, CHOLESKY.solve(start, ctx)).point.weights
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_head_equals_scikit_learn_on_several_views_and_targets(backend):
    X, y = wave()
    y, weight = np.c_[y, X[:, 0] ** 2], np.linspace(0.5, 3, 120)
    model = Regressor({"head": {"use": "ridge", "ridge": 0.3}}, backend=backend)
    model.fit(Views(a=X + 1e6, b=X**3), y, sample_weight=weight)
    peer = linear_model.Ridge(0.3 * weight.sum()).fit(np.c_[X, X**3], y, weight)
    np.testing.assert_allclose(
        model.predict(Views(a=X + 1e6, b=X**3)), peer.predict(np.c_[X, X**3]), atol=1e-6
    )


@pytest.mark.parametrize("n_rows", [80, 1200])
def test_the_automatic_penalty_follows_the_noise(n_rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 60))
    clean, noisy = (
        Regressor({"head": "ridge"}, random_state=0).fit(X, X.sum(axis=1) + rng.normal(0, noise, n_rows))
        for noise in (0.01, 60)
    )
    assert 100 * clean.report_["ridge"] < noisy.report_["ridge"]
    assert clean.score(X[:, ::-1], X.sum(axis=1)) > 0.999


@pytest.mark.parametrize("spec", ["bls", "seed", "path"])
def test_a_failed_cholesky_raises_the_penalty_with_a_warning(spec, backend):
    X, y = blobs(900, n_columns=2, spread=0.4)
    nodes = {"use": "enhance", "width": 200, "precision": "single"}
    overrides = {
        "encoders.2" if spec == "bls" else "head.nodes": nodes,
        "head.ridge": 1e-30,
        "calibrate": False,
    }
    with pytest.warns(LinAlgWarning, match="failed at a ridge of"):
        model = Classifier(spec, overrides, backend=backend, random_state=0).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.95


def test_the_nodes_of_all_rows_are_never_in_memory_at_once():
    X, y = blobs(40_000, n_columns=2)
    overrides = {"encoders.enhance.width": 400, "encoders.enhance.precision": "double", "head.ridge": 1e-3}
    model = Classifier("bls", overrides | {"calibrate": False})
    peak = peak_of(lambda: model.fit(X, y))
    assert peak < 0.6 * 40_000 * 400 * 8


def test_what_cannot_be_solved_is_refused_by_name():
    X, y = blobs()
    with pytest.raises(DataError, match=r"overflow\. Standardise"):
        Classifier({"head": "ridge"}).fit(X * 1e200, y)
    with pytest.raises(TooLargeError, match=r"ridge regression on 400,\d\d\d columns"):
        Classifier("bls", {"encoders.enhance.width": 400_000, "head.ridge": 1}).fit(
            *blobs(500_000, n_columns=1)
        )
