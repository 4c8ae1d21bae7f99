"""What is minimised is the objective that was written, or else the fit is refused."""

import os
import signal
import threading
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from samples import blobs, component
from spanfuse import Classifier, Views
from spanfuse.api import (
    Context,
    ConvexProblem,
    Head,
    Scorer,
    Solver,
    SolverError,
    SpecError,
    Statement,
    slot,
)
from spanfuse.problems import Lasso, MarginDual, SeparateMargins
from spanfuse.specs.build import load_backend
from spanfuse.testing import check_component
from spanfuse.testing.referee import Referee
from spanfuse.testing.solvers import sample_problems

CTX = Context(load_backend("numpy"))
PROBLEMS = {title: pair[0] for title, pair in sample_problems(CTX.backend)}


def solved(solver, problem):
    return component("solver", solver).solve(problem, CTX).point


def as_subclass(problem, **methods):
    return type("Changed", (type(problem),), methods)(
        **{name: getattr(problem, name) for name in problem.__dataclass_fields__}
    )


@dataclass(frozen=True)
class Net(Lasso):
    written: float = 0.5
    stated: float = 0.5

    def objective(self, point):
        return super().objective(point) + self.written * float(np.sum(point**2))

    def state(self):
        parent = super().state()
        extra = self.stated * cp.sum_squares(parent.program.variables()[0])
        return Statement(cp.Problem(cp.Minimize(parent.program.objective.expr + extra)), parent.read)


@pytest.mark.parametrize(
    ("solver", "title", "method"),
    [
        ("fista", "Lasso", "objective"),
        ("fista", "FrobeniusStep", "distance"),
        ("barrier", "NuclearStep", "objective"),
        ("smo", "MarginDual of classes", "state"),
        ("smo", "SpectralFusion of classes", "dual_value"),
        ("admm", "SpectralFusion of classes", "objective"),
        ("cholesky", "Ridge", "objective"),
        ("lightning", "Training", "objective"),
        ("clarabel", "Lasso", "objective"),
    ],
)
def test_a_solver_refuses_a_change_that_it_would_not_see(solver, title, method):
    with pytest.raises(SpecError, match=f"overrides {method}"):
        solved(solver, as_subclass(PROBLEMS[title], **{method: lambda *_: 0.0}))


def test_a_subclass_that_only_adds_is_solved():
    plain = PROBLEMS["Lasso"]
    added = as_subclass(plain, describe=lambda self: "a lasso")
    np.testing.assert_array_equal(solved("fista", added), solved("fista", plain))


@pytest.mark.parametrize("solver", ["smo", "admm"])
def test_margins_with_another_loss_are_refused(solver):
    dual = PROBLEMS["MarginDual of classes"]
    assert isinstance(dual.margins, SeparateMargins)
    with pytest.raises(SpecError, match="Changed has its own"):
        solved(solver, MarginDual(dual.kernel, as_subclass(dual.margins, gain=lambda *_: 0.0)))


def test_a_general_solver_solves_the_changed_objective():
    X, y = np.split(np.random.default_rng(0).normal(size=(40, 6)), [5], axis=1)
    expected = ElasticNet(alpha=1.05, l1_ratio=0.05 / 1.05, fit_intercept=False, tol=1e-10).fit(X, y).coef_
    np.testing.assert_allclose(
        solved("clarabel", Net(X.T @ X / 40, X.T @ y / 40, 0.05))[:, 0], expected, atol=1e-5
    )


def test_an_unknown_loss_is_refused():
    with pytest.raises(SpecError, match="Did you mean 'cross-entropy'"):
        replace(PROBLEMS["Training"], loss="cross_entropy")


class Concave(ConvexProblem):
    def objective(self, point):
        return -float(point**2)

    def state(self):
        point = cp.Variable()
        return Statement(
            cp.Problem(cp.Minimize(-cp.square(point)), [cp.abs(point) <= 1]), lambda: point.value
        )


def test_a_problem_that_is_not_convex_is_named():
    with pytest.raises(SolverError, match=r"convex.*Concave"):
        solved("clarabel", Concave())


@dataclass(frozen=True)
class Weights(Scorer):
    values: np.ndarray

    def scores(self, x, backend):
        return x.table(backend).dense() @ backend.asarray(self.values)


class NetHead(Head):
    """An elastic net."""

    name = "net"
    solver: Solver = slot("clarabel")
    """Solves it."""
    stated: float = 0.05
    """The weight of the squares in cvxpy."""

    def fit(self, x, y, ctx):
        Z = ctx.backend.to_numpy(x.table(ctx.backend).dense())
        weighted = Z.T * y.weight / y.weight.sum()
        problem = Net(weighted @ Z, weighted @ y.values, 0.01, 0.05, self.stated)
        return Weights(self.solver.solve(problem, ctx).point)


def test_the_kit_fails_a_head_whose_objective_is_not_the_one_solved():
    check_component(NetHead())
    with pytest.raises(AssertionError, match="overrides objective"):
        check_component(NetHead(solver="fista"))
    with pytest.raises(AssertionError, match=r"state\(\) and objective\(\) of Net disagree"):
        check_component(NetHead(stated=0.0))


@pytest.mark.sweep
@pytest.mark.parametrize("stated", [0.0, 0.4, 0.6])
def test_the_kit_fails_a_statement_that_disagrees_with_its_objective(stated):
    lasso = PROBLEMS["Lasso"]
    with pytest.raises(AssertionError, match="disagree"):
        check_component(
            component("solver", "clarabel"), problems=[Net(lasso.gram, lasso.cross, 0.1, 0.5, stated)]
        )


@pytest.mark.sweep
@pytest.mark.parametrize("title", [title for title in PROBLEMS if not title.endswith("Training")])
def test_the_built_in_statements_agree_with_their_objectives(title):
    referee = Referee(PROBLEMS[title])
    referee.require_agreement()
    assert referee.infeasibility(referee.point) < 1e-5


def test_view_weights_are_by_the_users_views_after_pooling():
    X, y = blobs(60, spread=1)
    noise = np.random.default_rng(0).normal(size=(60, 3))
    spec = {"encoders": ["standardize", "feature-priority"], "head": "minimax-svm"}
    weights = Classifier(spec, random_state=0).fit(Views(signal=X, noise=noise), y).report_["view_weights"]
    assert sum(weights.values()) == pytest.approx(1)
    assert weights["signal"] > weights["noise"] > 0


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_ctrl_c_inside_scs_ends_the_fit(monkeypatch):
    import scs

    solve = scs.SCS.solve

    def interrupted(self, *arguments, **options):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        return solve(self, *arguments, **options)

    monkeypatch.setattr(scs.SCS, "solve", interrupted)
    endless = {"use": "svm", "solver": {"use": "scs", "tol": 1e-300, "max_iter": 10**9}}
    members = {"endless": {"head": endless}, "quick": {"head": "kernel-ridge"}}
    with pytest.raises(KeyboardInterrupt):
        Classifier({"head": {"use": "select", "members": members}}).fit(*blobs(60, spread=5))
