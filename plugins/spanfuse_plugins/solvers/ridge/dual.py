"""Ridge on the rows' Gram matrix, for more columns than rows. Always in double precision."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanfuse.api import Array, Backend, Context, Floats, require_memory
from spanfuse.problems import Block, Ridge
from spanfuse_plugins.solvers.ridge.kernel import solve_factored
from spanfuse_plugins.solvers.ridge.primal import with_ridge


@dataclass(frozen=True)
class DualSystem:
    """The linear system of a ridge regression in its dual variables, with the bias eliminated."""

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
