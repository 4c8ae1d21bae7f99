"""Ridge on the columns' Gram matrix, summed over chunks of rows and factored block by block."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from spanfuse.api import Array, Backend, Context, Floats, require_memory
from spanfuse.problems import Block, Ridge
from spanfuse_plugins.threads import in_row_bands

Triangle = tuple[tuple[Array, ...], ...]
"""A lower triangle of blocks: row t holds those against the blocks 0 to t."""

# Enough to place a column's mean within a tenth of its deviation.
_SHIFT_ROWS = 256


@dataclass(frozen=True)
class PrimalSystem:
    """The normal equations with the bias eliminated, in single precision if any feature is."""

    targets: Floats
    blocks: tuple[Block, ...] = ()
    shifts: tuple[Array, ...] = ()
    """Rough means, taken off before squaring so that little cancels when the exact ones are."""
    means: tuple[Array, ...] = ()
    """Of the shifted columns."""
    right: tuple[Array, ...] = ()
    gram: Triangle = ()
    rounding: float = 0.0
    """A penalty that is about to be lost in the Gram matrix's rounding."""
    factor: Triangle = ()
    penalty: float = 0.0
    """What `factor` was made for."""

    def extended(self, problem: Ridge, chunk: int, ctx: Context) -> Self:
        """Return the system with the problem's further blocks, after one pass over the rows."""
        backend, xp, blocks = ctx.backend, ctx.backend.xp, problem.blocks
        new = range(len(self.blocks), len(blocks))
        dtype = self.shifts[0].dtype if self.shifts else _narrowest(blocks, backend)
        _check_memory(problem, len(self.blocks), chunk, xp.finfo(dtype).bits, backend)

        def cast(values: Floats) -> Array:
            return xp.astype(backend.asarray(values), dtype)

        shifts = self.shifts + tuple(_shift(blocks[at], blocks[0], dtype, backend) for at in new)
        roots = [cast(np.sqrt(block.weight)[:, None]) for block in blocks]
        centred = cast(problem.targets - problem.centre)
        zeros = partial(xp.zeros, dtype=dtype, device=centred.device)
        gram = [[zeros((blocks[at].width, other.width)) for other in blocks[: at + 1]] for at in new]
        # The right-hand side, and in its last column the means.
        sums: list[Array] = [0.0 for _ in new]
        buffers = [zeros((min(chunk, len(centred)), block.width)) for block in blocks]
        starts = range(0, len(problem.targets), chunk)
        with ctx.progress.task("Gram matrix", len(starts)) as advance:
            for start in starts:
                rows = slice(start, start + chunk)
                parts = [
                    _filled(buffer, block, start, shift, root, backend)
                    for buffer, block, shift, root in zip(buffers, blocks, shifts, roots, strict=True)
                ]
                for position, at in enumerate(new):
                    sides = xp.concat([roots[at][rows] * centred[rows], roots[0][rows]], axis=1)
                    sums[position] = sums[position] + (sides.T @ parts[at]).T
                    for other in range(at):
                        gram[position][other] += parts[at].T @ parts[other]
                    backend.add_gram(gram[position][at], parts[at].T)
                advance()
        means = self.means + tuple(total[:, -1:] for total in sums)
        trace = 0.0
        for row, at in zip(gram, new, strict=True):
            for other in range(at):
                row[other] -= means[at] * means[other].T
            backend.add_gram(row[at], means[at], -1.0)
            trace += abs(float(xp.linalg.trace(row[at])))
        return replace(
            self,
            blocks=blocks,
            shifts=shifts,
            means=means,
            right=self.right + tuple(total[:, :-1] for total in sums),
            gram=self.gram + tuple(map(tuple, gram)),
            rounding=self.rounding + float(xp.finfo(dtype).eps) * trace / 100,
        )

    def solved(self, penalty: float, backend: Backend) -> tuple[Self, Floats, Floats]:
        """Return this system with its factor, the weights, and the bias for centred targets."""
        factor = self.factor if penalty == self.penalty else ()
        for row in self.gram[len(factor) :]:
            factor += (_next_factor_row(factor, row, penalty, backend),)
        weights = _backward(factor, _forward(factor, self.right, backend), backend)
        stacked = np.concatenate([backend.to_numpy(part) for part in weights], dtype=np.float64)
        means = [mean[:, 0] + shift for mean, shift in zip(self.means, self.shifts, strict=True)]
        offsets = np.concatenate([backend.to_numpy(part) for part in means], dtype=np.float64)
        return replace(self, factor=factor, penalty=penalty), stacked, -offsets @ stacked


def _next_factor_row(
    factor: Triangle, gram: tuple[Array, ...], penalty: float, backend: Backend
) -> tuple[Array, ...]:
    """AHSE's Eq. 11, against all earlier blocks: P = G L^-T, and Q Q' = G_tt + penalty I - P P'."""
    *cross, own = gram
    couplings = [part.T for part in _forward(factor, tuple(block.T for block in cross), backend)]
    remainder = with_ridge(own, penalty, backend)
    for coupling in couplings:
        backend.add_gram(remainder, coupling, -1.0)
    return *couplings, backend.cholesky(remainder)


def with_ridge(matrix: Array, penalty: float, backend: Backend) -> Array:
    ridged, diagonal = backend.xp.asarray(matrix, copy=True), backend.asarray(np.arange(len(matrix)))
    ridged[diagonal, diagonal] += penalty
    return ridged


def _forward(factor: Triangle, right: tuple[Array, ...], backend: Backend) -> list[Array]:
    solved: list[Array] = []
    for (*couplings, own), side in zip(factor, right, strict=True):
        for coupling, known in zip(couplings, solved, strict=True):
            side = side - coupling @ known
        solved.append(backend.solve_triangular(own, side))
    return solved


def _backward(factor: Triangle, right: list[Array], backend: Backend) -> list[Array]:
    solved = list(right)
    for at in reversed(range(len(factor))):
        solved[at] = backend.solve_triangular(factor[at][at], solved[at], transposed=True)
        for other in range(at):
            solved[other] = solved[other] - factor[at][other].T @ solved[at]
    return solved


def _filled(
    buffer: Array, block: Block, first_row: int, shift: Array, root: Array, backend: Backend
) -> Array:
    """Write the block's rows from `first_row` on into `buffer`, shifted and weighted. Return that part."""
    part = buffer[: len(root) - first_row]

    def fill(band: slice) -> None:
        piece, column = part[band], 0
        rows = slice(first_row + band.start, first_row + band.start + len(piece))
        for table in block.tables:
            piece[:, column : column + table.shape[1]] = table[rows].dense()
            column += table.shape[1]
        piece -= shift
        piece *= root[rows]

    in_row_bands(fill, len(part), block.width, backend)
    return part


def _narrowest(blocks: tuple[Block, ...], backend: Backend) -> Any:
    xp = backend.xp
    is_single = any(table[:1].dense().dtype == xp.float32 for block in blocks for table in block.tables)
    return xp.float32 if is_single else xp.float64


def _shift(block: Block, first: Block, dtype: Any, backend: Backend) -> Array:
    spaced = slice(None, None, max(1, len(block.weight) // _SHIFT_ROWS))
    xp = backend.xp
    mean = xp.concat([xp.astype(xp.mean(table[spaced].dense(), axis=0), dtype) for table in block.tables])
    # The bias absorbs a shift only in a block that is weighted as the bias is.
    return mean if np.array_equal(block.weight, first.weight) else 0 * mean


def _check_memory(problem: Ridge, n_known: int, chunk: int, bits: int, backend: Backend) -> None:
    widths = [block.width for block in problem.blocks]
    entries = sum(width * sum(widths[: at + 1]) for at, width in enumerate(widths) if at >= n_known)
    passing = max(min(chunk, len(problem.targets)) * sum(widths), 2 * widths[-1] * sum(widths))
    require_memory(
        (2 * entries + passing) * bits / 64,
        f"A ridge regression on {sum(widths):,} columns",
        "It grows with their square: use fewer nodes or rounds.",
        backend.free_bytes(),
    )
