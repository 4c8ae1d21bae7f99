"""Accelerated proximal gradient."""

from typing import Any, ClassVar

from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Context, Floats, Solution, Solver
from spanfuse.problems import FrobeniusStep, Lasso
from spanfuse_plugins.solvers.fista_lasso import solve_lasso
from spanfuse_plugins.solvers.fista_spectrum import solve_spectrum


class Fista(Solver):
    """Accelerated proximal gradient with restarts."""

    name: ClassVar[str] = "fista"
    solves: ClassVar[tuple[type, ...]] = (FrobeniusStep, Lasso)

    tol: PositiveFloat = 1e-4
    """Relative to the objective: the duality gap that may remain or, in a lasso, the gain of a step."""
    max_iter: PositiveInt = 20_000
    """The most gradient steps."""

    def solve(
        self, problem: FrobeniusStep | Lasso, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Floats]:
        if isinstance(problem, Lasso):
            return solve_lasso(problem, start, self.tol, self.max_iter, ctx.backend)
        return solve_spectrum(problem, start, self.tol, self.max_iter)
