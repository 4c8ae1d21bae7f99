import numpy as np
import pytest
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from samples import component, wine
from spanfuse import Classifier
from spanfuse.problems import Lasso

EXACT = {"use": "fista", "tol": 1e-13}


def regression(n_rows=50, n_nodes=8, n_targets=5):
    rng = np.random.default_rng(0)
    nodes = rng.standard_normal((n_rows, n_nodes)) + rng.standard_normal((n_rows, 1))
    targets = nodes[:, :3] @ rng.standard_normal((3, n_targets)) + rng.standard_normal((n_rows, n_targets))
    return nodes, targets


def lasso(nodes, targets, penalty=0.1):
    return Lasso(nodes.T @ nodes / len(nodes), nodes.T @ targets / len(nodes), penalty)


@pytest.mark.parametrize("n_rows", [50, 6])
def test_clarabel_referees_fista(ctx, n_rows):
    problem = lasso(*regression(n_rows))
    best = problem.objective(component("solver", "clarabel").solve(problem, ctx).point)
    for settings, tol in ((EXACT, 1e-6), ("fista", 5e-3)):
        found = problem.objective(component("solver", settings).solve(problem, ctx).point)
        assert found == pytest.approx(best, rel=tol)


@pytest.mark.parametrize(("n_targets", "tol", "atol"), [(5, 1e-13, 1e-5), (8000, 1e-5, 0.15)])
def test_the_alignment_is_scikit_learns_lasso_transposed(ctx, n_targets, tol, atol):
    nodes, targets = regression(n_targets=n_targets)
    aligner = component("aligner", {"use": "lasso", "penalty": 0.1, "solver": {"use": "fista", "tol": tol}})
    found = aligner.align(*map(ctx.backend.asarray, (targets, nodes)), ctx)
    peer = linear_model.Lasso(0.1, fit_intercept=False, tol=1e-10).fit(nodes, targets[:, -5:])
    np.testing.assert_allclose(found[-5:], peer.coef_, atol=atol)
    assert (found == 0).mean() > 0.15


def test_a_warm_start_saves_steps_and_a_limit_warns(ctx):
    problem, solver = lasso(*regression()), component("solver", EXACT)
    cold = solver.solve(problem, ctx)
    assert solver.solve(problem, ctx, cold).iterations < cold.iterations / 5
    with pytest.warns(ConvergenceWarning, match="after 2 steps"):
        component("solver", EXACT | {"max_iter": 2}).solve(problem, ctx)


def test_a_spec_can_swap_both_of_seeds_solvers_for_clarabel():
    X, new, y, _ = wine()
    small = {"head.start.width": 4, "head.start.windows": 1, "head.nodes.width": 10, "head.ridge": 0.01}
    ours, referee = (
        Classifier("seed", small | {"calibrate": False} | solvers, random_state=0).fit(X, y)
        for solvers in (
            {"head.align.solver": EXACT},
            {"head.align.solver": "clarabel", "head.solver": "clarabel"},
        )
    )
    np.testing.assert_allclose(ours.decision_function(new), referee.decision_function(new), atol=1e-3)
