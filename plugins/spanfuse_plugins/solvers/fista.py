"""Accelerated projected gradient for the eigenvalue step of the published ASKF objective.

The distance is a norm: the largest <W, D> over a ball of matrices W. It has no gradient where the two
kernels agree, which can be the optimum, so it is smoothed around the last W found (an augmented
Lagrangian). Every W also gives a lower bound, and so a duality gap to stop on.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Context, Floats, Solution, Solver, warn_stopped_early
from spanfuse.problems import SpectrumStep

# The smoothing reaches this share of the spectrum's length. The result does not depend on it, and the
# number of steps hardly does.
_SMOOTHING = 0.005
# W is renewed after this share of the steps so far, so that later subproblems are solved more finely.
_RENEWAL = 0.3

# From a step in W to: the nearest W in the ball, its gradient in the eigenvalues, and how much of the
# smoothing's curvature is left there.
_OntoBall = Callable[[Floats | float, Floats], tuple[Floats, Floats, float]]


class Fista(Solver):
    """Accelerated projected gradient with restarts, which stops on a duality gap."""

    name: ClassVar[str] = "fista"
    solves: ClassVar[tuple[type, ...]] = (SpectrumStep,)

    tol: PositiveFloat = 1e-4
    """The duality gap that may remain, relative to the size of the objective's terms."""
    max_iter: PositiveInt = 20_000
    """The most gradient steps."""

    def solve(
        self, problem: SpectrumStep, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Floats]:
        original, price, budget = problem.original, problem.price, problem.budget
        if problem.gamma == 0:
            cheapest = price == price.min()
            return Solution(cheapest * (budget / cheapest.sum() if price.min() < 0 else 0.0))
        frobenius = problem.distance.norm == "frobenius"
        onto_ball: _OntoBall = partial(_frobenius_ball if frobenius else _spectral_ball, problem)
        radius = problem.gamma * (1 if frobenius else np.sqrt(len(problem.distance.compact)))
        smoothing = _SMOOTHING * np.linalg.norm(original) / radius
        stiffness = _largest_eigenvalue(problem.distance.overlaps)
        step = smoothing / stiffness

        sizes = np.abs(original)
        point = start.point if start else _project(sizes + max(budget - sizes.sum(), 0) / len(sizes), budget)
        centre = start.memo if start and isinstance(start.memo, np.ndarray) else 0.0
        if frobenius and (balancing := _balance_at_original(problem, stiffness)) is not None:
            point, centre = original, balancing
        best = min((point, _project(original, budget)), key=problem.objective)
        ahead, momentum, lower, renewal = point, 1.0, -np.inf, 10
        for steps in range(1, self.max_iter + 1):
            _, slope, curvature = onto_ball(centre, (ahead - original) / smoothing)
            last, point = point, _project(ahead - (price + slope) * (step / curvature), budget)
            if (ahead - point) @ (point - last) > 0:
                momentum = 1.0
            momentum, before = (1 + np.sqrt(1 + 4 * momentum**2)) / 2, momentum
            ahead = point + (before - 1) / momentum * (point - last)
            if steps in (renewal, self.max_iter):
                renewal += max(10, int(_RENEWAL * steps))
                centre, slope, _ = onto_ball(centre, (point - original) / smoothing)
                lower = max(lower, float(budget * min((price + slope).min(), 0) - slope @ original))
                best = min((best, point), key=problem.objective)
                upper = problem.objective(best)
                size = np.abs(price) @ np.maximum(best, sizes) + (upper - price @ best)
                # The distance is never negative, which settles the case of no price at all.
                if upper - max(lower, budget * min(price.min(), 0)) <= self.tol * size:
                    return Solution(best, steps, centre)
        warn_stopped_early(
            f"fista stopped at max_iter = {self.max_iter:,} with a gap of {upper - lower:.3g} on an "
            f"objective of {upper:.6g}. Raise its max_iter or its tol."
        )
        return Solution(best, self.max_iter, centre)


def _balance_at_original(problem: SpectrumStep, stiffness: float) -> Floats | None:
    """The W that cancels the price, if it lies in the ball: then the original spectrum is the optimum.

    Gradient steps find that optimum at once, but take thousands more to prove it.
    """
    original, price, overlaps = problem.original, problem.price, problem.distance.overlaps
    if original.min() < 0 or original.sum() > problem.budget or price @ price > stiffness * problem.gamma**2:
        return None
    centre = np.asarray(np.linalg.solve(overlaps + 1e-12 * np.eye(len(price)), -price), dtype=np.float64)
    return centre if -price @ centre <= problem.gamma**2 else None


def _frobenius_ball(
    problem: SpectrumStep, centre: Floats | float, move: Floats
) -> tuple[Floats, Floats, float]:
    """W is held as w in Q diag(w) Q', so a step costs one product with the overlaps."""
    moved = centre + move
    slope = problem.distance.overlaps @ moved
    shrink = problem.gamma / max(abs(float(moved @ slope)) ** 0.5, problem.gamma)
    return moved * shrink, slope * shrink, shrink


def _spectral_ball(
    problem: SpectrumStep, centre: Floats | float, move: Floats
) -> tuple[Floats, Floats, float]:
    basis = problem.distance.compact
    values, vectors = np.linalg.eigh(centre + (basis * move) @ basis.T)
    clipped = values.clip(-problem.gamma, problem.gamma)
    curvature = problem.gamma / max(np.abs(values).min(), problem.gamma)
    return (vectors * clipped) @ vectors.T, clipped @ (vectors.T @ basis) ** 2, curvature


def _largest_eigenvalue(positive: Floats) -> float:
    """An upper bound, for a matrix with no negative entry (Collatz and Wielandt)."""
    vector = np.ones(len(positive))
    for _ in range(6):
        vector = positive @ vector
    return float((positive @ vector / vector).max())


def _project(values: Floats, budget: float) -> Floats:
    """The nearest point that is not negative and sums to at most `budget`."""
    positive = np.maximum(values, 0)
    if positive.sum() <= budget:
        return positive
    shift = ((np.cumsum(np.sort(positive)[::-1]) - budget) / np.arange(1, len(values) + 1)).max()
    nearest: Floats = np.maximum(positive - shift, 0)
    return nearest
