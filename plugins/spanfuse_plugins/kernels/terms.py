"""The terms of a weighted sum of kernels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spanfuse.api import Array, Backend, Context, Floats, Ints, Target
from spanfuse_plugins.kernels.marginal_likelihood import TargetBlock, kernel_weights

_EVIDENCE_ROWS = 1200


class Term(NamedTuple):
    matrix: Array
    size: float
    """What it is divided by."""
    shift: float = 0.0
    """What its diagonal is raised by first, to make it definite."""


def unit(matrix: Array, xp: Any) -> float:
    """The mean self-similarity, less any offset that all entries share, which the bias takes up."""
    diagonal = xp.linalg.diagonal(matrix)
    if xp.max(xp.abs(diagonal - 1)) <= 1e-5:
        return 1.0
    offset = float(np.clip(0, float(xp.min(matrix)), float(xp.max(matrix))))
    return float(xp.mean(xp.abs(diagonal - offset))) or 1.0


def definite_shift(matrix: Array, xp: Any) -> float:
    """Twice what would just do, since a nearly singular matrix blows up its negative directions."""
    return max(-2 * float(xp.min(xp.linalg.eigvalsh(matrix))), 0.0)


def shifted(matrix: Floats, shift: float) -> Floats:
    return matrix + shift * np.eye(len(matrix)) if shift else matrix


def cut(matrix: Array, rows: Ints, columns: Ints, backend: Backend) -> Floats:
    xp = backend.xp
    block = xp.take(xp.take(matrix, backend.asarray(rows), axis=0), backend.asarray(columns), axis=1)
    return backend.to_numpy(block)


def evident_weights(terms: Sequence[Term], rows: Ints, y: Target, ctx: Context) -> Floats:
    """Weigh the terms by the marginal likelihood of `y`, which is the target of their `rows`."""
    blocks = TargetBlock.draw(y, _EVIDENCE_ROWS, ctx.child("evidence").rng())
    if not blocks or len(terms) == 1:
        return np.ones(len(terms))
    stacks = [
        np.array([shifted(cut(one.matrix, own, own, ctx.backend), one.shift) / one.size for one in terms])
        for own in (rows[block.rows] for block in blocks)
    ]
    return kernel_weights(blocks, stacks)
