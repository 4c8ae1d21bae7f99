"""Ridge regression by Cholesky factors, in whichever of its two forms is smaller."""

from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import Backend, Context, DataError, Floats, Solution, Solver, SolverError
from spanfuse.problems import Coefficients, KernelRidge, Ridge
from spanfuse_plugins.solvers.ridge.dual import DualSystem
from spanfuse_plugins.solvers.ridge.kernel import KernelSystem
from spanfuse_plugins.solvers.ridge.primal import PrimalSystem

# Each multiplies the penalty by ten, from the rounding level up, so the last ones dwarf the Gram matrix.
_MOST_RETRIES = 24


class Cholesky(Solver):
    """Ridge by Cholesky: on the columns' Gram matrix or, with fewer rows than columns, on the rows'.

    A warm start reuses the Gram matrix of the blocks that it shares with the problem, and at the same penalty
    extends their factor. If the matrix cannot be factored, the penalty is raised until it can.
    """

    name: ClassVar[str] = "cholesky"
    solves: ClassVar[tuple[type, ...]] = (Ridge, KernelRidge)
    sizing: ClassVar[tuple[str, ...]] = ("chunk",)

    chunk: PositiveInt = 4096
    """The rows whose features are in memory at once."""

    def solve(
        self, problem: Ridge | KernelRidge, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Coefficients]:
        if isinstance(problem, KernelRidge):
            return recovering(KernelSystem(problem), problem.penalty, problem.centre, ctx.backend)
        is_wide = len(problem.targets) < sum(block.width for block in problem.blocks)
        form = DualSystem if is_wide else PrimalSystem
        system: DualSystem | PrimalSystem = form(problem.targets)
        if start and isinstance(start.memo, form) and start.memo.targets is problem.targets:
            shared = start.memo.blocks == problem.blocks[: len(start.memo.blocks)]
            system = start.memo if shared else system
        system = system if system.blocks == problem.blocks else extend(system, problem, self.chunk, ctx)
        return recovering(system, problem.penalty, problem.centre, ctx.backend)


@np.errstate(over="ignore", invalid="ignore")
def extend(system: DualSystem | PrimalSystem, problem: Ridge, chunk: int, ctx: Context) -> Any:
    """Return the system with the problem's further blocks, and refuse features whose squares overflow."""
    system = system.extended(problem, chunk, ctx)
    if not np.isfinite(system.rounding):
        raise DataError("The squares of the features overflow. Standardise them first.")
    return system


def recovering(
    system: DualSystem | KernelSystem | PrimalSystem, penalty: float, centre: Floats, backend: Backend
) -> Solution[Coefficients]:
    """Return the solution at the least penalty, from this one up, that can be factored."""
    for retries in range(_MOST_RETRIES):
        with np.errstate(over="ignore", invalid="ignore"), suppress(np.linalg.LinAlgError):
            solved, weights, bias = system.solved(penalty, backend)
            if np.isfinite(weights).all() and np.isfinite(bias).all():
                return Solution(Coefficients(weights, bias + centre, penalty), retries, solved)
        penalty = max(10 * penalty, system.rounding)
    raise SolverError("The ridge regression has no finite solution. Scale the features and the target.")
