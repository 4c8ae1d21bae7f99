"""Ridge regression by Cholesky factors: of the columns' Gram matrix, of the rows', or of a given kernel."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import (
    Array,
    Backend,
    Context,
    DataError,
    Floats,
    Solution,
    Solver,
    SolverError,
    require_memory,
)
from spanfuse.problems import Block, Coefficients, KernelRidge, Ridge
from spanfuse_plugins.solvers.ridge.primal import PrimalSystem, with_ridge

# Each multiplies the penalty by ten, from the rounding level up, so the last ones dwarf the Gram matrix.
_MOST_RETRIES = 24

# Up to here plain substitution beats the blocked solves, of which a search makes hundreds.
_FEW_VALUES = 2500


@dataclass(frozen=True)
class DualSystem:
    """The linear system of a ridge regression in its dual variables, with the bias eliminated.

    It is for more columns than rows, and always in double precision.
    """

    targets: Floats
    blocks: tuple[Block, ...] = ()
    parts: tuple[tuple[Array, Array, Array], ...] = ()
    """For each block: its columns, weighted and with the bias's direction taken out; their means; and what
    its own row weights add to its right-hand side, which is zero if they are the first block's."""
    aim: Array = None
    """The centred, weighted targets."""
    gram: Array = None
    rounding: float = 0.0
    """A penalty that is about to be lost in the Gram matrix's rounding."""

    def extended(self, problem: Ridge, chunk: int, ctx: Context) -> "DualSystem":
        """Return the system with the problem's further blocks."""
        backend, xp, new = ctx.backend, ctx.backend.xp, problem.blocks[len(self.blocks) :]
        n_rows, width = len(problem.targets), sum(block.width for block in new)
        what = f"A ridge regression on {n_rows:,} rows of {width:,} columns"
        size = n_rows * (4 * n_rows + 2 * width)
        require_memory(size, what, "Use fewer nodes or rounds.", backend.free_bytes())
        unit = backend.asarray(np.sqrt(problem.blocks[0].weight)[:, None])
        centred, parts = backend.asarray(problem.targets - problem.centre), self.parts
        gram = xp.zeros((n_rows, n_rows), dtype=xp.float64, device=unit.device)
        for block in new:
            root = backend.asarray(np.sqrt(block.weight)[:, None])
            tables = (xp.astype(table.dense(), xp.float64, copy=False) for table in block.tables)
            columns = xp.concat(list(tables), axis=1)
            columns *= root
            means, pull = unit.T @ columns, columns.T @ ((root - unit) * centred)
            columns -= unit * means
            parts += ((columns, means, pull),)
            backend.add_gram(gram, columns)
        trace = float(xp.linalg.trace(gram))
        # Centring leaves the matrix singular along `unit`, where the right-hand side is zero anyway.
        backend.add_gram(gram, unit, trace / n_rows)
        gram = gram if self.gram is None else self.gram + gram
        rounding = self.rounding + np.finfo(np.float64).eps * trace
        return DualSystem(self.targets, problem.blocks, parts, unit * centred, gram, rounding)

    def solved(self, penalty: float, backend: Backend) -> tuple[Self, Floats, Floats]:
        """Return this system, the weights, and the bias for centred targets."""
        factor = backend.cholesky(with_ridge(self.gram, penalty, backend))
        # Woodbury's identity, for the part of the right-hand side that the rows do not span.
        outside = sum(columns @ pull for columns, _, pull in self.parts if backend.xp.any(pull != 0))
        duals = solve_factored(factor, self.aim - outside / penalty, backend)
        weights = [(duals.T @ columns).T + pull / penalty for columns, _, pull in self.parts]
        bias = -sum(means @ own for (_, means, _), own in zip(self.parts, weights, strict=True))
        return self, np.concatenate([backend.to_numpy(own) for own in weights]), backend.to_numpy(bias)[0]


@dataclass(frozen=True)
class KernelSystem:
    """The linear system of a ridge regression on a kernel."""

    problem: KernelRidge

    @property
    def rounding(self) -> float:
        """A penalty that is about to be lost in the kernel's rounding."""
        return float(np.finfo(np.float64).eps * np.abs(self.problem.kernel.diagonal()).sum())

    def solved(self, penalty: float, backend: Backend) -> tuple[Self, Floats, Floats]:
        """Return this system, the coefficients, and the bias for centred targets."""
        problem = self.problem
        matrix = problem.kernel.astype(np.float64)
        matrix.flat[:: len(matrix) + 1] += penalty / problem.weight
        factor = backend.cholesky(backend.asarray(matrix))
        sides = np.column_stack([np.ones(len(matrix)), problem.targets - problem.centre])
        solved = backend.to_numpy(solve_factored(factor, backend.asarray(sides), backend))
        of_ones, of_targets = solved[:, :1], solved[:, 1:]
        # The bias that makes each column of coefficients sum to zero.
        bias = of_targets.sum(axis=0) / of_ones.sum()
        return self, of_targets - of_ones * bias, bias


def solve_factored(factor: Array, sides: Array, backend: Backend) -> Array:
    """Return the X with `factor @ factor.T @ X == sides`."""
    if not isinstance(factor, np.ndarray) or sides.size > _FEW_VALUES:
        return backend.solve_triangular(factor, backend.solve_triangular(factor, sides), transposed=True)
    from scipy.linalg.blas import dtrsv

    # A column at a time, which leaves the threads of SciPy's BLAS asleep.
    upper = np.asfortranarray(factor.T)
    return np.column_stack([dtrsv(upper, dtrsv(upper, side, trans=True)) for side in sides.T])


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
