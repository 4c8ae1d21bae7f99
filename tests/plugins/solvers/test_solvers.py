"""The fast solvers against Clarabel, on small random problems."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning

from spanfuse.api import Context, ConvexProblem, SolverError, Statement
from spanfuse.problems import (
    CoupledMargins,
    Eigenvectors,
    FrobeniusStep,
    MarginDual,
    NuclearStep,
    SeparateMargins,
    SpectralFusion,
)
from spanfuse.specs.build import load_backend
from spanfuse_plugins.heads.kernel.margin import MarginProblem
from spanfuse_plugins.solvers.barrier import Barrier
from spanfuse_plugins.solvers.conic import Clarabel, Scs
from spanfuse_plugins.solvers.fista import Fista
from spanfuse_plugins.solvers.margins.smo import Smo

CPU = Context(load_backend("numpy"))
HINGES = ["binary", "left-out", "coupled", "regression"]
KINDS = [*HINGES, "squared left-out", "squared coupled"]
seeds = st.integers(0, 10**6)


def random_margins(rng, kind, n_rows):
    if kind.startswith("squared"):
        return MarginProblem(random_margins(rng, kind.split()[1], n_rows)).squared().margins
    cost = 10 ** rng.uniform(-1.5, 1.5) * (
        rng.uniform(0.2, 2, n_rows) if rng.random() < 0.5 else np.ones(n_rows)
    )
    n_classes = int(rng.integers(2, 5))
    labels = rng.permutation(np.r_[np.arange(n_classes), rng.integers(n_classes, size=n_rows - n_classes)])
    if kind == "regression":
        return SeparateMargins.for_values(rng.standard_normal((n_rows, 2)), cost, rng.choice([0, 0.1, 0.5]))
    if kind == "coupled":
        simplex = (np.eye(n_classes) - 1 / n_classes) * np.sqrt(n_classes / (n_classes - 1))
        return CoupledMargins(simplex[labels], labels, cost)
    code = (
        2 * np.eye(n_classes) - 1 if kind == "binary" else np.eye(n_classes)[:, 1:] - np.eye(n_classes)[:, :1]
    )
    return SeparateMargins.for_signs(code[labels], cost)


def random_factor(rng):
    factor = rng.standard_normal((rng.integers(6, 25), rng.integers(2, 30)))
    factor[1] = factor[0]
    return factor * 10 ** rng.uniform(-2, 0, factor.shape[1])


def assert_feasible(margins, coefficients):
    np.testing.assert_allclose(coefficients.sum(axis=0), 0, atol=1e-9)
    np.testing.assert_allclose(coefficients, margins.clipped(coefficients), atol=1e-12)


@pytest.mark.sweep
@pytest.mark.parametrize("kind", KINDS)
@given(seed=seeds)
def test_smo_matches_clarabel_from_a_cold_and_a_warm_start(kind, seed):
    rng = np.random.default_rng(seed)
    factor = random_factor(rng)
    problem = MarginDual(factor @ factor.T, random_margins(rng, kind, len(factor)))
    best = problem.objective(Clarabel().solve(problem, CPU).point)
    neighbour = Smo().solve(MarginDual(problem.kernel + np.eye(len(factor)), problem.margins), CPU)
    before = neighbour.point.copy()
    for start in (None, neighbour):
        point = Smo(tol=1e-6).solve(problem, CPU, start).point
        assert_feasible(problem.margins, point)
        assert problem.objective(point) == pytest.approx(best, rel=1e-5, abs=1e-6)
    np.testing.assert_array_equal(neighbour.point, before)


@pytest.mark.parametrize("kind", HINGES)
def test_a_warm_start_at_the_optimum_takes_no_step(kind):
    rng = np.random.default_rng(1)
    factor = random_factor(rng)
    problem = MarginDual(factor @ factor.T, random_margins(rng, kind, len(factor)))
    cold = Smo().solve(problem, CPU)
    assert (cold.iterations > 0, Smo().solve(problem, CPU, cold).iterations) == (True, 0)


@pytest.mark.sweep
@pytest.mark.parametrize("kind", KINDS)
@given(seed=seeds, p=st.sampled_from([1.25, 2, 3, np.inf]), grouped=st.booleans())
def test_fusion_brackets_the_optimum_that_clarabel_finds(ctx, kind, seed, p, grouped):
    rng = np.random.default_rng(seed)
    factor = random_factor(rng)
    groups = rng.permutation(factor.shape[1]) // (4 if grouped else 1)
    problem = SpectralFusion(factor, groups, p, random_margins(rng, kind, len(factor)))
    referee = Clarabel().solve(problem, ctx).point
    best, point = problem.objective(referee), Smo().solve(problem, ctx).point
    slack = 1e-6 * max(1, abs(best))
    assert_feasible(problem.margins, point.coefficients)
    assert problem.lower_bound(point) - slack <= best <= problem.objective(point) + slack
    assert problem.objective(point) - problem.lower_bound(point) <= 1.001e-4 * abs(best) + slack
    assert problem.lower_bound(referee) == pytest.approx(best, rel=5e-3, abs=1e-5)


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore:smo stopped")
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=6)
@given(seed=seeds)
def test_at_p_1_the_model_is_near_the_optimum_even_where_the_gap_is_slow_to_close(kind, seed):
    rng = np.random.default_rng(seed)
    factor = random_factor(rng)
    problem = SpectralFusion(factor, np.arange(factor.shape[1]), 1, random_margins(rng, kind, len(factor)))
    referee = Clarabel().solve(problem, CPU).point
    for point in (referee, Smo().solve(problem, CPU).point):
        assert problem.lower_bound(point) == pytest.approx(problem.objective(referee), rel=5e-3, abs=1e-5)


@pytest.mark.sweep
@pytest.mark.parametrize("kind", HINGES)
@given(seed=seeds)
def test_the_best_bias_matches_a_linear_program(kind, seed):
    rng = np.random.default_rng(seed)
    margins = random_margins(rng, kind, 12)
    outputs = rng.standard_normal(margins.targets.shape) + rng.choice([0, 3]) * margins.targets
    # By duality, the least loss is the greatest gain that the constraints allow against these outputs.
    if kind == "coupled":
        price = margins.duals(outputs) - 1
        least = -linprog(
            price, A_eq=margins.targets.T, b_eq=0 * outputs[0], bounds=np.c_[0 * price, margins.cost]
        ).fun
    else:
        least = 0
        for residual, lower, upper in zip(
            (margins.targets - outputs).T, margins.lower.T, margins.upper.T, strict=True
        ):
            price, bounds = (
                np.r_[-residual, residual] + margins.epsilon,
                np.c_[np.zeros(24), np.r_[upper, -lower]],
            )
            least -= linprog(price, A_eq=[np.repeat([1, -1], 12)], b_eq=[0], bounds=bounds).fun
    assert margins.loss(outputs + margins.best_bias(outputs)) == pytest.approx(least, abs=1e-7)


def random_step(rng, step):
    n_rows = int(rng.integers(4, 9))
    vectors = np.hstack([np.linalg.qr(rng.standard_normal((n_rows, n_rows)))[0] for _ in range(2)])
    vectors = vectors[:, rng.permutation(2 * n_rows)[: rng.integers(2, 2 * n_rows)]]
    original = rng.standard_normal(vectors.shape[1]) + rng.choice([0, 4])
    price = rng.exponential(size=len(original)) * rng.choice([0, 1, 10]) - rng.choice([0, 1])
    budget = rng.choice([0.5, 1, 10]) * np.abs(original).sum()
    return step(Eigenvectors(vectors), original, price, rng.choice([0, 0.1, 1, 10]), budget)


@pytest.mark.parametrize(
    ("solver", "step", "order"), [(Fista, FrobeniusStep, "fro"), (Barrier, NuclearStep, "nuc")]
)
@given(seed=seeds)
def test_the_eigenvalue_step_matches_clarabel_on_the_norm_as_printed(solver, step, order, seed):
    problem = random_step(np.random.default_rng(seed), step)
    point, vectors = solver(tol=1e-6).solve(problem, CPU).point, problem.vectors.columns
    assert point.min() >= 0
    assert point.sum() <= problem.budget * (1 + 1e-12)
    distance = np.linalg.norm(vectors @ np.diag(point - problem.original) @ vectors.T, order)
    assert problem.objective(point) == pytest.approx(
        problem.price @ point + problem.gamma * distance, abs=1e-6
    )
    best = problem.objective(Clarabel().solve(problem, CPU).point)
    assert problem.objective(point) == pytest.approx(best, rel=1e-4, abs=1e-3)


def hard_problems():
    rng = np.random.default_rng(5)
    factor = rng.standard_normal((30, 10))
    margins = random_margins(rng, "binary", 30)
    step = Eigenvectors(factor / np.linalg.norm(factor, axis=0)), factor[0], factor[1], 1, 20
    fusion = SpectralFusion(factor, np.arange(10), 2, margins)
    return MarginDual(factor @ factor.T, margins), fusion, FrobeniusStep(*step), NuclearStep(*step)


@pytest.mark.parametrize("at", range(4))
def test_scs_agrees_with_clarabel(at):
    problem = hard_problems()[at]
    found, best = (problem.objective(solver.solve(problem, CPU).point) for solver in (Scs(), Clarabel()))
    assert found == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize(
    ("solver", "at"),
    [
        (Smo(max_iter=2), 0),
        (Smo(max_rounds=1), 1),
        (Fista(max_iter=2), 2),
        (Barrier(max_iter=2), 3),
        (Scs(max_iter=20), 0),
        (Clarabel(max_iter=2), 0),
    ],
)
def test_a_solver_that_stops_early_warns(solver, at):
    with pytest.warns(ConvergenceWarning, match=f"{solver.name} stopped"):
        solver.solve(hard_problems()[at], CPU)


def test_a_solver_that_fails_raises():
    class Impossible(ConvexProblem):
        def objective(self, point):
            return point

        def state(self):
            import cvxpy as cp

            x = cp.Variable()
            return Statement(cp.Problem(cp.Minimize(x), [x >= 1, x <= 0]), lambda: x.value)

    dual = hard_problems()[0]
    with pytest.raises(SolverError, match="infeasible"):
        Clarabel().solve(Impossible(), CPU)
    with pytest.raises(SolverError, match="indefinite"):
        Clarabel().solve(MarginDual(dual.kernel - np.eye(30), dual.margins), CPU)
    with pytest.raises(SolverError, match="p must be"):
        Scs().solve(SpectralFusion(dual.kernel, np.arange(30), 1.0001, dual.margins), CPU)
    with pytest.raises(SolverError, match="not finite"):
        Smo().solve(MarginDual(dual.kernel * np.nan, dual.margins), CPU)


def test_a_large_squared_fusion_in_single_precision_still_closes_its_gap_in_double():
    rng = np.random.default_rng(0)
    factor = rng.standard_normal((1000, 40)) * np.geomspace(0.5, 0.01, 40)
    problem = SpectralFusion(factor, np.arange(40), 2, random_margins(rng, "squared binary", 1000))
    single, double = (Smo(gap=gap).solve(problem, CPU).point for gap in (1e-5, 1e-9))
    assert Smo(gap=1e-5)._needs_few_digits(problem)
    assert problem.lower_bound(single) == pytest.approx(problem.objective(double), rel=2e-5)
