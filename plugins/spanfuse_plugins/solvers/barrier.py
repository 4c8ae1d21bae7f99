"""An interior-point method for the eigenvalue step under the nuclear norm.

A general solver gives every entry of the matrix a variable. Here those are minimised out in closed form:
at sharpness a, an eigenvalue e of the matrix costs min over s of a s - log(s^2 - e^2), which with
x = asinh(a e) is cosh(x) - log(1 + cosh(x)) plus a constant. Newton's method then runs on lam alone.
"""

from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Context, Floats, Solution, Solver, warn_stopped_early
from spanfuse.problems import NuclearStep

_SHARPENING = 8
# Below a squared decrement of 1, a full step stays inside the constraints and so does the dual it predicts.
_CENTRED = 0.5


class Barrier(Solver):
    """Newton's method on a logarithmic barrier, which stops on a duality gap."""

    name: ClassVar[str] = "barrier"
    solves: ClassVar[tuple[type, ...]] = (NuclearStep,)

    tol: PositiveFloat = 1e-5
    """The duality gap that may remain, relative to the size of the objective's terms."""
    max_iter: PositiveInt = 500
    """The most Newton steps."""

    def solve(
        self, problem: NuclearStep, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Floats]:
        if problem.gamma == 0:
            return Solution(problem.without_distance())
        # A start near the boundary is no help to an interior method.
        point = np.full(len(problem.price), problem.budget / (len(problem.price) + 1))
        lower = problem.lower_bound(0 * point)
        sharpness = len(point) / (problem.objective(point) - lower or 1)
        for steps in range(1, self.max_iter + 1):
            move, decrement, slope = _newton_step(problem, point, sharpness)
            if decrement < _CENTRED:
                point, lower = point + move, max(lower, problem.lower_bound(slope))
                if problem.relative_gap(point, lower) <= self.tol:
                    return Solution(point, steps)
                sharpness *= _SHARPENING
                continue
            length = _step_length(problem, point, move, decrement, sharpness)
            if length is None:  # rounding has swallowed what was left to gain
                break
            point = point + length * move
        gap = problem.relative_gap(point, lower)
        warn_stopped_early(f"barrier stopped at a relative gap of {gap:.3g}. Raise its max_iter or tol.")
        return Solution(point, steps)


def _newton_step(problem: NuclearStep, point: Floats, sharpness: float) -> tuple[Floats, float, Floats]:
    """Return the step, its squared Newton decrement, and the norm's slope as predicted after it."""
    slope, bend = _derivatives(problem, point, sharpness)
    # In units of the point itself, since the eigenvalues span many orders of magnitude.
    shares = point / (problem.budget - point.sum())
    gradient = sharpness * (problem.price + slope) * point - 1 + shares
    hessian = bend * np.outer(point, point) + np.eye(len(point))
    # The budget's term is of rank one and comes to dwarf the rest, so it is solved for apart.
    plain, across = np.linalg.solve(hessian, np.column_stack([-gradient, shares])).T
    move = plain - across * (shares @ plain) / (1 + shares @ across)
    return point * move, abs(float(gradient @ move)), slope + bend @ (point * move) / sharpness


def _step_length(
    problem: NuclearStep, point: Floats, move: Floats, decrement: float, sharpness: float
) -> float | None:
    """Return the longest of 1, 1/2, 1/4, ... that gains a tenth of what the step promises."""
    before = _merit(problem, point, sharpness)
    for halvings in range(30):
        length = 0.5**halvings
        if _merit(problem, point + length * move, sharpness) <= before - 0.1 * length * decrement:
            return length
    return None


def _merit(problem: NuclearStep, point: Floats, sharpness: float) -> float:
    room = problem.budget - point.sum()
    if room <= 0 or point.min() <= 0:
        return np.inf
    values = np.linalg.eigvalsh(problem.matrix(point - problem.original))
    cosh, barrier = np.hypot(1, sharpness * problem.gamma * values), -np.log(point).sum() - np.log(room)
    return float(sharpness * problem.price @ point + np.sum(cosh - np.log1p(cosh)) + barrier)


def _derivatives(problem: NuclearStep, point: Floats, sharpness: float) -> tuple[Floats, Floats]:
    """Return the gradient of gamma times the smoothed norm, and `sharpness` times its Hessian."""
    values, basis = np.linalg.eigh(problem.matrix(point - problem.original))
    rotated, scale = basis.T @ problem.vectors.compact, sharpness * problem.gamma
    half = np.arcsinh(scale * values) / 2
    # The divided differences of the slope tanh(x / 2), in a form that does not cancel.
    bends = scale**2 / (2 * np.outer(np.cosh(half), np.cosh(half)) * np.cosh(half[:, None] + half))
    roots = np.sqrt(bends * (2 - np.eye(len(values))))
    hessian = np.zeros((len(point), len(point)))
    for first in range(0, len(values), 8):
        rows = range(first, min(first + 8, len(values)))
        pairs = np.concatenate([roots[row, row:, None] * rotated[row:] * rotated[row] for row in rows])
        hessian += pairs.T @ pairs
    return problem.gamma * np.tanh(half) @ rotated**2, hessian
