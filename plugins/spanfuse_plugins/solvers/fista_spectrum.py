"""Accelerated projected gradient for the eigenvalue step under the Frobenius norm.

The distance is a norm: the largest <W, D> over a ball of matrices W. It has no gradient where the two
kernels agree, which can be the optimum, so it is smoothed around the last W found (an augmented
Lagrangian). Every W also gives a lower bound, and so a duality gap to stop on.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from spanfuse.api import Floats, Solution, warn_stopped_early
from spanfuse.problems import FrobeniusStep

# The smoothing reaches this share of the spectrum's length. The result does not depend on it, and the
# number of steps hardly does.
_SMOOTHING = 0.005
# W is renewed after this share of the steps so far, so that later subproblems are solved more finely.
_RENEWAL = 0.3


def solve_spectrum(
    problem: FrobeniusStep, start: Solution[Any] | None, tol: float, max_iter: int
) -> Solution[Floats]:
    if problem.gamma == 0:
        return Solution(problem.without_distance())
    original, price, budget = problem.original, problem.price, problem.budget
    smoothing = _SMOOTHING * np.linalg.norm(original) / problem.gamma
    stiffness = _largest_eigenvalue(problem.vectors.overlaps_times, len(original))
    sizes = np.abs(original)
    point = start.point if start else _project(sizes + max(budget - sizes.sum(), 0) / len(sizes), budget)
    centre = start.memo if start and isinstance(start.memo, np.ndarray) else np.zeros(len(sizes))
    if (balancing := _balance_at_original(problem, stiffness)) is not None:
        point, centre = original, balancing
    best = min((point, _project(original, budget)), key=problem.objective)
    ahead, momentum, lower, renewal = point, 1.0, -np.inf, 10
    for steps in range(1, max_iter + 1):
        _, slope, shrink = _onto_ball(problem, centre + (ahead - original) / smoothing)
        last, point = point, _project(ahead - (price + slope) * (smoothing / stiffness / shrink), budget)
        if (ahead - point) @ (point - last) > 0:
            momentum = 1.0
        momentum, before = (1 + np.sqrt(1 + 4 * momentum**2)) / 2, momentum
        ahead = point + (before - 1) / momentum * (point - last)
        if steps in (renewal, max_iter):
            renewal += max(10, int(_RENEWAL * steps))
            centre, slope, _ = _onto_ball(problem, centre + (point - original) / smoothing)
            lower, best = (
                max(lower, problem.lower_bound(slope)),
                min((best, point), key=problem.objective),
            )
            if (gap := problem.relative_gap(best, lower)) <= tol:
                return Solution(best, steps, centre)
    warn_stopped_early(
        f"fista stopped after {steps:,} steps with a relative gap of {gap:.3g}. Raise its max_iter or tol."
    )
    return Solution(best, steps, centre)


def _balance_at_original(problem: FrobeniusStep, stiffness: float) -> Floats | None:
    """The W that cancels the price, if it lies in the ball: then the original spectrum is the optimum.

    Gradient steps find that optimum at once, but take thousands more to prove it.
    """
    original, price = problem.original, problem.price
    if original.min() < 0 or original.sum() > problem.budget or price @ price > stiffness * problem.gamma**2:
        return None
    overlaps = problem.vectors.overlaps + 1e-12 * np.eye(len(price))
    centre = np.asarray(np.linalg.solve(overlaps, -price), dtype=np.float64)
    return centre if -price @ centre <= problem.gamma**2 else None


def _onto_ball(problem: FrobeniusStep, weights: Floats) -> tuple[Floats, Floats, float]:
    """For W = Q diag(weights) Q': the nearest weights in the ball, their diag(Q' W Q), and the factor."""
    slope = problem.vectors.overlaps_times(weights)
    shrink = problem.gamma / max(abs(float(weights @ slope)) ** 0.5, problem.gamma)
    return weights * shrink, slope * shrink, shrink


def _largest_eigenvalue(times: Callable[[Floats], Floats], size: int) -> float:
    """An upper bound, for a matrix with no negative entry (Collatz and Wielandt)."""
    vector = np.ones(size)
    for _ in range(6):
        vector = times(vector)
    return float((times(vector) / vector).max())


def _project(values: Floats, budget: float) -> Floats:
    """The nearest point that is not negative and sums to at most `budget`."""
    positive = np.maximum(values, 0)
    if positive.sum() <= budget:
        return positive
    shift = ((np.cumsum(np.sort(positive)[::-1]) - budget) / np.arange(1, len(values) + 1)).max()
    nearest: Floats = np.maximum(positive - shift, 0)
    return nearest
