"""FISTA for the lasso, at one product with the Gram matrix a step."""

import math
from typing import Any

import numpy as np

from spanfuse.api import Backend, Floats, Solution, warn_stopped_early
from spanfuse.problems import Lasso

# Rounding in single precision stays well below a tolerance of this size.
_SINGLE_PRECISION_FROM = 1e-5
# Below this many weights a step is too quick for its precision to matter.
_SINGLE_PRECISION_SIZE = 50_000


def solve_lasso(
    problem: Lasso, start: Solution[Any] | None, tol: float, max_iter: int, backend: Backend
) -> Solution[Floats]:
    stiffness = float(np.linalg.eigvalsh(problem.gram)[-1])
    if stiffness <= 0:
        return Solution(np.zeros_like(problem.cross))
    is_rough = tol >= _SINGLE_PRECISION_FROM and problem.cross.size >= _SINGLE_PRECISION_SIZE
    first = start.point if start else np.zeros_like(problem.cross)
    gram, cross, point = (
        backend.asarray(np.ascontiguousarray(values, dtype=np.float32 if is_rough else np.float64))
        for values in (problem.gram / stiffness, problem.cross / stiffness, first)
    )
    xp, threshold = backend.xp, problem.penalty / stiffness

    def descended(point: Any) -> tuple[Any, float]:
        """The point after a gradient step, which is linear in it, and its objective."""
        moved = cross - gram @ point
        value = threshold * xp.sum(xp.abs(point)) - xp.sum(point * (moved + cross)) / 2
        moved += point
        return moved, float(value)

    (moved, value), momentum = descended(point), 1.0
    ahead = moved
    for steps in range(1, max_iter + 1):
        candidate = ahead - xp.clip(ahead, -threshold, threshold)
        next_moved, next_value = descended(candidate)
        gain = value - next_value
        if gain < 0 and momentum > 1:
            ahead, momentum = moved, 1.0
            continue
        if gain <= tol * abs(next_value):
            return Solution(backend.to_numpy(candidate).astype(np.float64), steps)
        momentum, before = (1 + math.sqrt(1 + 4 * momentum**2)) / 2, momentum
        ahead = next_moved + (before - 1) / momentum * (next_moved - moved)
        point, moved, value = candidate, next_moved, next_value
    warn_stopped_early(f"fista stopped the lasso after {max_iter:,} steps. Raise its max_iter or tol.")
    return Solution(backend.to_numpy(point).astype(np.float64), max_iter)
