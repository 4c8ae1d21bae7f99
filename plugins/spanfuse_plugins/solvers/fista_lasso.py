"""FISTA for the lasso, at one product with the Gram matrix a step."""

import math
from typing import Any

import numpy as np

from spanfuse.api import Array, Backend, Floats, Solution, warn_stopped_early
from spanfuse.problems import Lasso

# Rounding in single precision stays well below a tolerance of this size.
_SINGLE_PRECISION_FROM = 1e-5
# The targets are independent problems. This many weights at a time stay in the processor's cache, and with
# fewer in all, a step is too quick for its precision to matter.
_BATCH_WEIGHTS = 60_000


def solve_lasso(
    problem: Lasso, start: Solution[Any] | None, tol: float, max_iter: int, backend: Backend
) -> Solution[Floats]:
    stiffness = float(np.linalg.eigvalsh(problem.gram)[-1])
    if stiffness <= 0:
        return Solution(np.zeros_like(problem.cross))
    is_rough = tol >= _SINGLE_PRECISION_FROM and problem.cross.size >= _BATCH_WEIGHTS

    def cast(values: Floats) -> Array:
        return backend.asarray(np.ascontiguousarray(values, dtype=np.float32 if is_rough else np.float64))

    gram, threshold = cast(problem.gram / stiffness), problem.penalty / stiffness
    weights = np.array(start.point) if start else np.zeros(problem.cross.shape)
    n_targets, most_steps = max(256, _BATCH_WEIGHTS // len(weights)), 0
    for first in range(0, weights.shape[1], n_targets):
        batch = np.s_[:, first : first + n_targets]
        cross = cast(problem.cross[batch] / stiffness)
        point, steps = _descended(gram, cross, threshold, cast(weights[batch]), tol, max_iter, backend.xp)
        weights[batch], most_steps = backend.to_numpy(point), max(most_steps, steps)
    if most_steps > max_iter:
        warn_stopped_early(f"fista stopped the lasso after {max_iter:,} steps. Raise its max_iter or tol.")
    return Solution(weights, min(most_steps, max_iter))


def _descended(
    gram: Array, cross: Array, threshold: float, point: Array, tol: float, max_iter: int, xp: Any
) -> tuple[Array, int]:
    """The last point, and the steps to it: one more than `max_iter` if those were too few."""

    def stepped(point: Array) -> tuple[Array, float]:
        """The point after a gradient step, which is linear in it, and its objective."""
        moved = cross - gram @ point
        value = threshold * xp.sum(xp.abs(point)) - xp.sum(point * (moved + cross)) / 2
        moved += point
        return moved, float(value)

    (moved, value), momentum = stepped(point), 1.0
    ahead = moved
    for steps in range(1, max_iter + 1):
        candidate = ahead - xp.clip(ahead, -threshold, threshold)
        next_moved, next_value = stepped(candidate)
        gain = value - next_value
        if gain < 0 and momentum > 1:
            ahead, momentum = moved, 1.0
            continue
        if gain <= tol * abs(next_value):
            return candidate, steps
        momentum, before = (1 + math.sqrt(1 + 4 * momentum**2)) / 2, momentum
        ahead = next_moved + (before - 1) / momentum * (next_moved - moved)
        point, moved, value = candidate, next_moved, next_value
    return point, max_iter + 1
