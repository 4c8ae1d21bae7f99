"""The trial of solvers."""

import copy
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from spanfuse.api import Backend, ConvexProblem, DataError, Problem, Solution, Solver
from spanfuse.problems import Trained, Training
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
from spanfuse.testing.problems import Pair, sample_problems
from spanfuse.testing.referee import Referee, list_arrays, require_consistent
from spanfuse.testing.trial import Trial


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
        for title, (problem, _) in sample_problems(make_context().backend).items():
            if type(problem) not in map(type, given.problems):
                offered.append((problem, f"a {title}", partial(_pose_sample, title)))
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


def _pose_sample(title: str, backend: Backend) -> Pair:
    return sample_problems(backend)[title]


def _copy(problem: Problem[Any], backend: Backend) -> Pair:
    return copy.deepcopy(problem), copy.deepcopy(problem)
