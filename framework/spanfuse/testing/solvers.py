"""The trial of solvers, and a small instance of every problem that the framework defines."""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from spanfuse.api import (
    Array,
    Backend,
    ConvexProblem,
    DataError,
    DenseTable,
    Design,
    Problem,
    Solution,
    Solver,
)
from spanfuse.contracts.solver import can_solve
from spanfuse.problems import (
    Block,
    CoupledMargins,
    Eigenvectors,
    Examples,
    FrobeniusStep,
    KernelRidge,
    Lasso,
    LinearFit,
    MarginDual,
    ModuleTraining,
    NuclearStep,
    Ridge,
    SeparateMargins,
    SparseDirection,
    SpectralFusion,
    Trained,
    Training,
)
from spanfuse.specs.build import load_spec
from spanfuse.testing.assertions import (
    Snapshot,
    find_difference,
    forbid_changes,
    require,
    require_array,
    require_type,
    snapshot,
)
from spanfuse.testing.cases import Given, make_context
from spanfuse.testing.referee import Referee, list_arrays, require_consistent
from spanfuse.testing.trial import Trial

Pair: TypeAlias = tuple[Problem[Any], Problem[Any]]
"""A problem, and a neighbour with the same constraints whose solution serves as a warm start."""


class SolverTrial(Trial[Solver]):
    """Each example is a function that poses a new problem and its neighbour on a backend."""

    checks = (*Trial.checks, "optimum", "warm-start", "backends")

    @classmethod
    def examples(cls, component: Solver, given: Given) -> Iterator[tuple[str, Any]]:
        solves: Any = getattr(component, "solves", None)
        is_declared = isinstance(solves, tuple) and solves and all(isinstance(one, type) for one in solves)
        require(is_declared, "it does not declare what it solves", "Set `solves` to a tuple of problem types")
        offered = []
        for at, problem in enumerate(given.problems):
            if not isinstance(problem, Problem):
                raise DataError(f"problems= takes instances of Problem, and got {problem!r:.80}.")
            offered.append((problem, f"problems[{at}], a {type(problem).__name__}", partial(_copy, problem)))
        for title, (problem, _) in sample_problems(make_context().backend, component):
            if type(problem) not in map(type, given.problems) and can_solve(solves, type(problem)):
                offered.append((problem, f"a {title}", partial(_pose_sample, title, component)))
        for declared in solves:
            is_offered = any(isinstance(problem, declared) for problem, _, _ in offered)
            require(is_offered, f"there is no {declared.__name__} to try it on", "Pass one in problems=[...]")
        return ((f"on {title}", pose) for problem, title, pose in offered if isinstance(problem, solves))

    def arguments(self) -> dict[str, Any]:
        return {"problem": self.example(self.ctx.backend)[0]}

    def call(self, problem: Problem[Any]) -> Any:
        return self.component.solve(problem, self.ctx)

    def observe(self, result: Solution[Any]) -> Snapshot:
        return snapshot(result.point, self.ctx.backend, "point")

    def verify(self, result: Any) -> None:
        require_type(result, Solution, "what solve returns")
        for path, values in self.observe(result).items():
            is_finite = values.dtype.kind != "f" or np.isfinite(values).all()
            require(is_finite, f"{path} holds NaN or infinity", "Raise SolverError instead")
            cause = f"{path} is an array of the backend {self.ctx.backend.name!r}"
            require(path in list_arrays(result.point), cause, "Pass it through backend.to_numpy")

    def require_optimal(self, point: Any, how: str) -> None:
        """Score the point by a new copy of the problem, which the solver has never seen."""
        problem, tolerance = self.example(make_context().backend)[0], self.given.tolerance
        if not isinstance(problem, ConvexProblem):
            value = problem.objective(point)
            require(math.isfinite(value), f"{how}the objective is {value}", "Raise SolverError instead")
            if isinstance(problem, Training):
                first = problem.objective(Trained(problem.start, {}))
                require(value < first, f"{how}the loss went from {first:.4g} to {value:.4g}", "Minimise it")
            return
        referee, found = Referee(problem), list_arrays(point)
        for path, values in list_arrays(referee.point).items():
            if values.ndim and values.dtype.kind == "f":
                require_array(found.get(path), values.shape, path, "a point like the one that state() reads")
        outside = referee.infeasibility(point)
        remedy = "Keep to every constraint of the problem's state()"
        require(outside <= tolerance, f"{how}the point is infeasible, by {outside:.2g} of its size", remedy)
        value, best = problem.objective(point), referee.optimum
        slack = tolerance * abs(best) + 1e-7
        both = f"{how}the objective is {value:.6g}, and cvxpy's optimum {best:.6g}"
        require(value <= best + slack, both, "Mend the solver, or tighten its stopping rule")
        require(value >= best - slack, f"{both}, so the point is infeasible or objective() is wrong", remedy)

    def check_optimum(self) -> None:
        require_consistent(self.arguments()["problem"])
        self.require_optimal(self.run().point, "")

    def check_warm_start(self) -> None:
        problem, neighbour = self.example(self.ctx.backend)
        start = self.call(neighbour)
        with forbid_changes({"point": start.point}, self.ctx.backend, "in the start"):
            self.require_optimal(self.component.solve(problem, self.ctx, start).point, "from a warm start, ")

    def _require_alike(self, expected: Snapshot, found: Snapshot, tolerance: float) -> None:
        if not isinstance(self.arguments()["problem"], ConvexProblem):
            super()._require_alike(expected, found, tolerance)
        elif find_difference(expected, found):
            # An optimum need not be unique.
            self.require_optimal(self.run().point, f"on the backend {self.ctx.backend.name!r}, ")


def _pose_sample(title: str, solver: Solver, backend: Backend) -> Pair:
    return dict(sample_problems(backend, solver))[title]


def _copy(problem: Problem[Any], backend: Backend) -> Pair:
    return copy.deepcopy(problem), copy.deepcopy(problem)


def sample_problems(backend: Backend, solver: Solver | None = None) -> Iterator[tuple[str, Pair]]:
    """Yield a small instance of each of the framework's problems, with its title and a neighbour."""
    rng, n_rows = np.random.default_rng(0), 24
    labels = np.arange(n_rows) % 3
    rows = rng.standard_normal((n_rows, 6)) + np.eye(3, 6)[labels]
    values = rows[:, :2] + rng.standard_normal((n_rows, 2)) / 2 + 1
    kernel, weight = rows @ rows.T, rng.uniform(0.5, 1.5, n_rows)
    shares = weight / weight.sum()

    blocks = tuple(Block((DenseTable(backend.asarray(part)),), shares) for part in np.hsplit(rows, 2))
    ridge = Ridge(blocks, values, 0.1)
    yield "Ridge", (ridge, replace(ridge, penalty=2.0))
    kernel_ridge = KernelRidge(kernel, values, shares, 0.1)
    yield "KernelRidge", (kernel_ridge, replace(kernel_ridge, penalty=2.0))
    lasso = Lasso(rows.T @ rows / n_rows, rows.T @ values / n_rows, 0.1)
    yield "Lasso", (lasso, replace(lasso, penalty=0.5))
    direction = SparseDirection(rows.T @ values[:, 0] / n_rows, 0.2)
    yield "SparseDirection", (direction, replace(direction, penalty=0.1))

    design = Design(rows, shares, {"view": np.repeat(["a", "b"], 3)})
    follow_up = np.c_[np.exp(values[:, 0]), labels > 0, weight, np.zeros(n_rows)]
    for title, head in _list_objectives(solver):
        targets = (
            2 * np.eye(3)[labels] - 1
            if head.loss.takes_signs
            else np.abs(values)
            if head.loss.link == "log"
            else values
        )
        linear = LinearFit(
            design,
            follow_up if head.loss.compares_rows else targets,
            head.loss,
            tuple(head.penalties),
        )
        yield title, (linear.along(0.1), linear.along(0.3))

    simplex = (np.eye(3) - 1 / 3) * np.sqrt(3 / 2)
    for kind, margins in {
        "classes": SeparateMargins.for_signs(np.array([[1.0, 1], [-1, 0], [-1, -1]])[labels], weight),
        "quantities": SeparateMargins.for_values(values, weight, 0.1),
        "coupled classes": CoupledMargins(simplex[labels], labels, weight),
    }.items():
        dual = MarginDual(kernel, margins)
        yield f"MarginDual of {kind}", (dual, MarginDual(kernel + np.eye(n_rows), margins))
        fusion = SpectralFusion(rows, np.arange(6) // 2, 2.0, margins)
        yield f"SpectralFusion of {kind}", (fusion, replace(fusion, factor=rows / 2))

    vectors = Eigenvectors(rows[:8] / np.linalg.norm(rows[:8], axis=0))
    original, price = np.array([3, 2, 1, 0.5, -0.5, -1]), np.array([-2, 0.5, -1, 1, -0.5, 0.2])
    for cls in (FrobeniusStep, NuclearStep):
        step = cls(vectors, original, price, 1.5, 5.0)
        yield cls.__name__, (step, replace(step, price=-price))

    start = {"weights": np.zeros((6, 3)), "bias": np.zeros(3)}
    examples = Examples(rows, np.eye(3)[labels], n_rows * shares)
    training = Training(_affine, start, {}, "cross-entropy", examples)
    yield "Training", (training, training)
    module = ModuleTraining(_affine_module, start, {}, "cross-entropy", examples)
    yield "ModuleTraining", (module, module)


def _list_objectives(solver: Solver | None) -> Iterator[tuple[str, Any]]:
    """Yield a head for each loss and penalty that the solver declares, with a title."""
    losses, penalties = (solver.losses, solver.penalties) if solver else (None, None)
    each_alone = [["l1", "l2"]] if penalties is None else [[one] for one in sorted(penalties)] or [[]]
    for loss, listed in product(["huber"] if losses is None else sorted(losses), each_alone):
        title = (
            "LinearFit" if losses is penalties is None else f"LinearFit of {' and '.join([loss, *listed])}"
        )
        yield title, load_spec({"head": {"use": "convex", "loss": loss, "penalties": listed}}).head


def _affine(arrays: Any, inputs: Array, xp: Any) -> Array:
    return inputs @ arrays["weights"] + arrays["bias"]


def _affine_module() -> Any:
    import torch

    module: Any = torch.nn.Module()
    module.weights, module.bias = (torch.nn.Parameter(torch.zeros(shape)) for shape in ((6, 3), (3,)))
    module.forward = lambda inputs: (inputs @ module.weights + module.bias, 0.0)
    return module
