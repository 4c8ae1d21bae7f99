"""The solver `fista`: the lasso on Gram matrices, and ASKF's eigenvalue step under the Frobenius norm."""

from itertools import islice
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Array, Backend, Context, Floats, Solution, Solver, warn_stopped_early
from spanfuse.problems import FrobeniusStep, Lasso
from spanfuse_plugins.solvers.acceleration import Iterate, accelerate

# Rounding in single precision stays well below a tolerance of this size.
_SINGLE_PRECISION_FROM = 1e-5
# A lasso's targets are independent problems. This many weights at a time stay in the processor's cache, and
# with fewer in all, a step is too quick for its precision to matter.
_BATCH_WEIGHTS = 60_000
# The norm's smoothing reaches this share of the spectrum's length. The result does not depend on it, and the
# number of steps hardly does.
_SMOOTHING = 0.005
# The smoothing's centre is renewed after this share of the steps so far, and so ever more precisely.
_RENEWAL = 0.3


class Fista(Solver):
    """Accelerated proximal gradient with restarts."""

    name: ClassVar[str] = "fista"
    solves: ClassVar[tuple[type, ...]] = (FrobeniusStep, Lasso)

    tol: PositiveFloat = 1e-4
    """Relative to the objective: the duality gap that may remain or, in a lasso, the gain of a step."""
    max_iter: PositiveInt = 20_000
    """The most gradient steps."""

    def solve(
        self, problem: FrobeniusStep | Lasso, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Floats]:
        if isinstance(problem, Lasso):
            return self._solve_lasso(problem, start, ctx.backend)
        return self._solve_spectrum(problem, start) if problem.gamma else Solution(problem.without_distance())

    def _solve_lasso(self, problem: Lasso, start: Solution[Any] | None, backend: Backend) -> Solution[Floats]:
        stiffness = float(np.linalg.eigvalsh(problem.gram)[-1])
        if stiffness <= 0:
            return Solution(np.zeros_like(problem.cross))
        is_rough = self.tol >= _SINGLE_PRECISION_FROM and problem.cross.size >= _BATCH_WEIGHTS

        def cast(values: Floats) -> Array:
            return backend.asarray(np.ascontiguousarray(values, dtype=np.float32 if is_rough else np.float64))

        gram, threshold = cast(problem.gram / stiffness), problem.penalty / stiffness
        weights = np.array(start.point) if start else np.zeros(problem.cross.shape)
        n_targets, most_steps = max(256, _BATCH_WEIGHTS // len(weights)), 0
        for first in range(0, weights.shape[1], n_targets):
            batch = np.s_[:, first : first + n_targets]
            scaled = Lasso(gram, cast(problem.cross[batch] / stiffness), threshold)
            point, steps = self._solve_batch(scaled, cast(weights[batch]), backend.xp)
            weights[batch], most_steps = backend.to_numpy(point), max(most_steps, steps)
        return Solution(weights, most_steps)

    def _solve_batch(self, problem: Lasso, point: Array, xp: Any) -> tuple[Array, int]:
        """Return the solution of a lasso that is scaled to a step size of 1, and the steps to it.

        The iterate is the point after its gradient step, so that a step takes one matrix product.
        """

        def descend(point: Array) -> tuple[Iterate, float]:
            moved = problem.cross - problem.gram @ point
            objective = problem.penalty * xp.sum(xp.abs(point)) - xp.sum(point * (moved + problem.cross)) / 2
            moved += point
            return (moved,), float(objective)

        (first, value), gain = descend(point), np.inf

        def step(ahead: Iterate, last: Iterate) -> tuple[Iterate, bool]:
            nonlocal point, value, gain
            candidate = ahead[0] - xp.clip(ahead[0], -problem.penalty, problem.penalty)
            new, objective = descend(candidate)
            if objective > value and ahead is not last:
                return last, True
            point, value, gain = candidate, objective, value - objective
            return new, False

        for steps, _ in enumerate(islice(accelerate(step, first), self.max_iter), 1):
            if gain <= self.tol * abs(value):
                return point, steps
        warn_stopped_early(f"fista stopped the lasso after {steps:,} steps. Raise its max_iter or tol.")
        return point, steps

    def _solve_spectrum(self, problem: FrobeniusStep, start: Solution[Any] | None) -> Solution[Floats]:
        """Take projected gradient steps on a smoothed distance.

        The distance is a norm: the largest <W, D> over a ball of matrices W. It has no gradient where the two
        kernels agree, which can be the optimum, so it is smoothed around the last W found (an augmented
        Lagrangian). Every W also gives a lower bound, and so a duality gap to stop on.
        """
        original, price, budget = problem.original, problem.price, problem.budget
        smoothing = _SMOOTHING * np.linalg.norm(original) / problem.gamma
        stiffness, sizes = _bound_eigenvalues(problem), np.abs(original)
        point = start.point if start else _project(sizes + max(budget - sizes.sum(), 0) / len(sizes), budget)
        centre = start.memo if start and isinstance(start.memo, np.ndarray) else np.zeros(len(sizes))
        if (balancing := _balance_at_original(problem, stiffness)) is not None:
            point, centre = original, balancing

        def step(ahead: Iterate, last: Iterate) -> tuple[Iterate, bool]:
            _, slope, shrink = _onto_ball(problem, centre + (ahead[0] - original) / smoothing)
            new = _project(ahead[0] - (price + slope) * (smoothing / stiffness / shrink), budget)
            return (new,), (ahead[0] - new) @ (new - last[0]) > 0

        best, lower, renewal = min((point, _project(original, budget)), key=problem.objective), -np.inf, 10
        for steps, (new,) in enumerate(islice(accelerate(step, (point,)), self.max_iter), 1):
            if steps in (renewal, self.max_iter):
                renewal += max(10, int(_RENEWAL * steps))
                centre, slope, _ = _onto_ball(problem, centre + (new - original) / smoothing)
                lower, best = max(lower, problem.lower_bound(slope)), min((best, new), key=problem.objective)
                if (gap := problem.relative_gap(best, lower)) <= self.tol:
                    return Solution(best, steps, centre)
        warn_stopped_early(f"fista stopped at a relative gap of {gap:.3g}. Raise its max_iter or tol.")
        return Solution(best, steps, centre)


def _balance_at_original(problem: FrobeniusStep, stiffness: float) -> Floats | None:
    """Return the W that cancels the price, if it lies in the ball: then the original spectrum is the optimum.

    Gradient steps find that optimum at once, but take thousands more to prove it.
    """
    original, price = problem.original, problem.price
    if original.min() < 0 or original.sum() > problem.budget or price @ price > stiffness * problem.gamma**2:
        return None
    overlaps = problem.vectors.overlaps + 1e-12 * np.eye(len(price))
    centre = np.asarray(np.linalg.solve(overlaps, -price), dtype=np.float64)
    return centre if -price @ centre <= problem.gamma**2 else None


def _onto_ball(problem: FrobeniusStep, weights: Floats) -> tuple[Floats, Floats, float]:
    """Shrink W = Q diag(weights) Q' into the ball. Return its weights, diag(Q' W Q) and the factor."""
    slope = problem.vectors.overlaps_times(weights)
    shrink = problem.gamma / max(abs(float(weights @ slope)) ** 0.5, problem.gamma)
    return weights * shrink, slope * shrink, shrink


def _bound_eigenvalues(problem: FrobeniusStep) -> float:
    """Bound the overlaps' eigenvalues from above, as no entry is negative (Collatz and Wielandt)."""
    vector = np.ones(len(problem.price))
    for _ in range(7):
        last, vector = vector, problem.vectors.overlaps_times(vector)
    return float((vector / last).max())


def _project(values: Floats, budget: float) -> Floats:
    """Return the nearest point that is not negative and sums to at most `budget`."""
    positive = np.maximum(values, 0)
    if positive.sum() <= budget:
        return positive
    shift = ((np.cumsum(np.sort(positive)[::-1]) - budget) / np.arange(1, len(values) + 1)).max()
    nearest: Floats = np.maximum(positive - shift, 0)
    return nearest
