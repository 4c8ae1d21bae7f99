"""General solvers for any problem that states itself in cvxpy."""

from abc import abstractmethod
from typing import Any, ClassVar

from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import (
    Context,
    ConvexProblem,
    Solution,
    Solver,
    SolverError,
    silence_warnings,
    warn_stopped_early,
)

_SCS_INTERRUPTED = -5
# A factor on the tolerance, for fits that only compare settings.
_ROUGH = 1000


class ConicSolver(Solver):
    """A solver that cvxpy calls, under the same name in capitals."""

    solves: ClassVar[tuple[type, ...]] = (ConvexProblem,)

    tol: PositiveFloat

    @abstractmethod
    def options(self, tol: float) -> dict[str, Any]: ...

    @abstractmethod
    def gap(self, result: Any) -> float:
        """Return the duality gap from the solver's own result, before cvxpy reads it."""

    def solve(
        self, problem: ConvexProblem[Any], ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Any]:
        import cvxpy as cp

        statement = problem.on_host(ctx.backend).state()
        tol = min(_ROUGH * self.tol, max(self.tol, 1e-3)) if ctx.rough else self.tol
        program, options, title = statement.program, self.options(tol), type(problem).__name__
        if not program.is_dcp():
            raise SolverError(
                f"{self.name} takes only problems that cvxpy's rules (DCP) show to be convex, and the "
                f"state() of {title} is none. Restate it, or write a solver for it."
            )
        try:
            # cvxpy's advice is about cvxpy; an inexact result is reported below in the spec's terms.
            with silence_warnings(category=UserWarning, module=rf"cvxpy\b|{__name__}"):
                data, chain, inverse = program.get_problem_data(self.name.upper(), solver_opts=options)
                result = chain.solve_via_data(program, data, solver_opts=options)
                gap = self.gap(result)
                program.unpack_results(result, chain, inverse)
        except cp.SolverError as error:
            raise SolverError(f"{self.name} failed on the {title} problem: {error}") from None
        if program.status not in cp.settings.SOLUTION_PRESENT:
            raise SolverError(f"{self.name} ended the {title} problem as {program.status}.")
        if program.status != cp.OPTIMAL:
            warn_stopped_early(
                f"{self.name} stopped short of its tolerance ({program.status}). Raise its max_iter or tol."
            )
        return Solution(statement.read(), program.solver_stats.num_iters or 0, optimality={"gap": gap})


class Clarabel(ConicSolver):
    """An interior-point solver, through cvxpy: precise, and slow beyond a few hundred rows."""

    name: ClassVar[str] = "clarabel"

    tol: PositiveFloat = 1e-7
    """On the duality gap and on feasibility."""
    max_iter: PositiveInt = 200
    """The most interior-point steps."""

    def options(self, tol: float) -> dict[str, Any]:
        return {"max_iter": self.max_iter, "tol_gap_abs": tol, "tol_gap_rel": tol, "tol_feas": tol}

    def gap(self, result: Any) -> float:
        return float(abs(result.obj_val - result.obj_val_dual))


class Scs(ConicSolver):
    """A first-order conic solver, through cvxpy: less precise than Clarabel, and lighter on memory."""

    name: ClassVar[str] = "scs"

    tol: PositiveFloat = 1e-6
    """On the residuals, absolute and relative."""
    max_iter: PositiveInt = 100_000
    """The most iterations."""

    def options(self, tol: float) -> dict[str, Any]:
        return {"max_iters": self.max_iter, "eps_abs": tol, "eps_rel": tol}

    def gap(self, result: Any) -> float:
        # SCS catches Ctrl-C itself, and cvxpy would report it as a failure, which searches pass over.
        if result["info"]["status_val"] == _SCS_INTERRUPTED:
            raise KeyboardInterrupt
        return float(result["info"]["gap"])
