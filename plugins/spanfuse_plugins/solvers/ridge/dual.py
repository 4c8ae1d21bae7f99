"""Ridge on the rows' Gram matrix, for more columns than rows. Always in double precision."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spanfuse.api import Array, Backend, Context, Floats, require_memory
from spanfuse.problems import Block, Ridge
from spanfuse_plugins.solvers.ridge.primal import with_ridge


@dataclass(frozen=True)
class DualSystem:
    targets: Floats
    blocks: tuple[Block, ...] = ()
    columns: tuple[Array, ...] = ()
    """Weighted, and with the bias's direction taken out."""
    means: tuple[Array, ...] = ()
    aim: Array = None
    """The centred, weighted targets."""
    pulls: tuple[Array, ...] = ()
    """What a block's own row weights add to its right-hand side. Zero if they are the first block's."""
    gram: Array = None
    rounding: float = 0.0
    """A penalty that is about to be lost in the Gram matrix's rounding."""

    def extended(self, problem: Ridge, chunk: int, ctx: Context) -> Self:
        backend, xp, new = ctx.backend, ctx.backend.xp, problem.blocks[len(self.blocks) :]
        if not new:
            return self
        n_rows, width = len(problem.targets), sum(block.width for block in new)
        require_memory(
            n_rows * (4 * n_rows + 2 * width),
            f"A ridge regression on {n_rows:,} rows of {width:,} columns",
            "Use fewer nodes or rounds.",
            backend.free_bytes(),
        )
        unit = backend.asarray(np.sqrt(problem.blocks[0].weight)[:, None])
        centred = backend.asarray(problem.targets - problem.centre)
        gram = xp.zeros((n_rows, n_rows), dtype=xp.float64, device=unit.device)
        columns, means, pulls = self.columns, self.means, self.pulls
        for block in new:
            root = backend.asarray(np.sqrt(block.weight)[:, None])
            part = xp.concat(
                [xp.astype(table.dense(), xp.float64, copy=False) for table in block.tables], axis=1
            )
            part *= root
            pulls += (part.T @ ((root - unit) * centred),)
            means += (unit.T @ part,)
            part -= unit * means[-1]
            columns += (part,)
            backend.add_gram(gram, part)
        trace = float(xp.linalg.trace(gram))
        # Centring leaves the matrix singular along `unit`, where the right-hand side is zero anyway.
        backend.add_gram(gram, unit, trace / n_rows)
        return replace(
            self,
            blocks=problem.blocks,
            columns=columns,
            means=means,
            aim=unit * centred,
            pulls=pulls,
            gram=gram if self.gram is None else self.gram + gram,
            rounding=self.rounding + np.finfo(np.float64).eps * trace,
        )

    def solved(self, penalty: float, backend: Backend) -> tuple[Self, Floats, Floats]:
        """This system, the weights, and the bias for centred targets."""
        factor, aim = backend.cholesky(with_ridge(self.gram, penalty, backend)), self.aim
        # Woodbury's identity, for the part of the right-hand side that the rows do not span.
        for part, pull in zip(self.columns, self.pulls, strict=True):
            if backend.xp.any(pull != 0):
                aim = aim - part @ pull / penalty
        duals = backend.solve_triangular(factor, backend.solve_triangular(factor, aim), transposed=True)
        weights = [
            (duals.T @ part).T + pull / penalty for part, pull in zip(self.columns, self.pulls, strict=True)
        ]
        bias = -sum(mean @ part for mean, part in zip(self.means, weights, strict=True))
        return self, np.concatenate([backend.to_numpy(part) for part in weights]), backend.to_numpy(bias)[0]
