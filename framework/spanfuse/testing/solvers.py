"""The checks of solvers."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.contracts.solver import ConvexProblem, Problem, Solution, Solver
from spanfuse.errors import DataError
from spanfuse.problems import Trained, Training
from spanfuse.testing.cases import Given, reference_backend
from spanfuse.testing.problems import Pair, sample_problems
from spanfuse.testing.referee import Referee, arrays_of, require_consistent
from spanfuse.testing.trial import Trial, context
from spanfuse.testing.verdicts import (
    REPEATED,
    Snapshot,
    difference,
    require,
    require_array,
    require_same,
    require_type,
    snapshot,
)


@dataclass(frozen=True)
class SolverTrial(Trial[Solver]):
    title: str
    posed: Callable[[Backend], Pair]

    method = "solve"
    checks = (*Trial.checks, "optimum", "warm-start", "backends")

    @classmethod
    def all_of(cls, component: Solver, given: Given) -> Sequence[Self]:
        solves = getattr(component, "solves", None)
        require(
            isinstance(solves, tuple) and solves and all(isinstance(one, type) for one in solves),
            "it does not declare what it solves",
            "Set `solves` to a tuple of problem types",
        )
        trials = []
        for at, problem in enumerate(given.problems):
            if not isinstance(problem, Problem):
                raise DataError(f"problems= takes instances of Problem, and got {problem!r:.80}.")
            if isinstance(problem, component.solves):
                title = f"problems[{at}], a {type(problem).__name__}"
                trials.append(cls(component, given, title, partial(_copies, problem)))
        replaced = tuple(type(problem) for problem in given.problems)
        for title, (problem, _) in sample_problems(reference_backend()).items():
            if isinstance(problem, component.solves) and type(problem) not in replaced:
                trials.append(cls(component, given, f"a {title}", partial(_sample, title)))
        for declared in component.solves:
            require(
                any(isinstance(trial.problem, declared) for trial in trials),
                f"there is no {declared.__name__} to try it on",
                "Pass one in problems=[...]",
            )
        return trials

    @property
    def label(self) -> str:
        return f"on {self.title}"

    @cached_property
    def problem(self) -> Problem[Any]:
        """The one that scores points. The solver never sees it."""
        return self.posed(reference_backend())[0]

    def arguments(self, ctx: Context) -> dict[str, Any]:
        return {"problem": self.posed(ctx.backend)[0], "ctx": ctx}

    def observe(self, result: Solution[Any], backend: Backend) -> Snapshot:
        return snapshot(result.point, backend, "point")

    def verify(self, result: Any, ctx: Context) -> None:
        require_type(result, Solution, "what solve returns")
        for path, values in self.observe(result, ctx.backend).items():
            if values.dtype.kind == "f":
                require(
                    np.isfinite(values).all(), f"{path} holds NaN or infinity", "Raise SolverError instead"
                )
        require(
            self.observe(result, ctx.backend).keys() == arrays_of(result.point).keys(),
            f"the point holds arrays of the backend {ctx.backend.name!r}",
            "Pass them through backend.to_numpy",
        )

    def require_optimal(self, point: Any, how: str) -> None:
        problem, tolerance = self.problem, self.given.tolerance
        if not isinstance(problem, ConvexProblem):
            value = problem.objective(point)
            require(math.isfinite(value), f"{how}the objective is {value}", "Raise SolverError instead")
            if isinstance(problem, Training):
                first = problem.objective(Trained(problem.start, {}))
                require(value < first, f"{how}the loss went from {first:.4g} to {value:.4g}", "Minimise it")
            return
        referee, found = Referee(problem), arrays_of(point)
        for path, values in arrays_of(referee.point).items():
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

    def check_inputs_unchanged(self) -> None:
        super().check_inputs_unchanged()
        if not is_dataclass(self.problem):
            ctx = context()
            arguments = self.arguments(ctx)
            before = snapshot(vars(arguments["problem"]), ctx.backend, "problem")
            self.call(arguments)
            after = snapshot(vars(arguments["problem"]), ctx.backend, "problem")
            kept = {path: values for path, values in after.items() if path in before}
            require_same(before, kept, 0, "after solve", "Work on a copy: others read the same arrays")

    def check_optimum(self) -> None:
        require_consistent(self.problem, reference_backend())
        self.require_optimal(self.run(context()).point, "")

    def check_warm_start(self) -> None:
        ctx = context()
        problem, neighbour = self.posed(ctx.backend)
        start = self.component.solve(neighbour, ctx)
        before = self.observe(start, ctx.backend)
        self.require_optimal(self.component.solve(problem, ctx, start).point, "from a warm start, ")
        after = self.observe(start, ctx.backend)
        require_same(before, after, 0, "in the start", "Copy its point: the caller may keep it")

    def require_alike(self, expected: Snapshot, found: Snapshot, backend: Backend) -> None:
        if not isinstance(self.problem, ConvexProblem):
            super().require_alike(expected, found, backend)
        elif difference(expected, found, REPEATED):
            # An optimum need not be unique.
            self.require_optimal(self.run(context(backend)).point, f"on the backend {backend.name!r}, ")


def _sample(title: str, backend: Backend) -> Pair:
    return sample_problems(backend)[title]


def _copies(problem: Problem[Any], backend: Backend) -> Pair:
    posed = copy.deepcopy(problem)
    return posed, posed
