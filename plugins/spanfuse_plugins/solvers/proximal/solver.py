"""The solver `proximal`, and the loop over the multipliers of smoothed parts."""

from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from spanfuse.api import Context, Solution, Solver, SolverError, warn_stopped_early
from spanfuse.problems import Coefficients, LinearFit
from spanfuse_plugins.solvers.proximal.accelerated import AcceleratedGradient
from spanfuse_plugins.solvers.proximal.separable import as_separable
from spanfuse_plugins.solvers.proximal.smoothing import SmoothLoss

# Factors on the tolerance for fits that only compare settings. Gradient steps pay dearly for each digit.
_ROUGH, _ROUGH_GRADIENTS = 100, 5000
# The factor for gradient steps under multipliers.
_SLOW = 10
# From here, matrix products beat a descent that visits each weight in turn.
_MANY_OUTPUTS = 48


class Proximal(Solver):
    """For a loss and penalties that each have a gradient or a proximal step.

    With `l1`, `l2`, `group`, `non-negative` and `agreement` it takes Newton steps by coordinate descent on a
    working set of columns. With other penalties it takes accelerated gradient steps. A loss with kinks, and
    penalties whose proximal steps do not combine, are met by an augmented Lagrangian.
    """

    name: ClassVar[str] = "proximal"
    solves: ClassVar[tuple[type, ...]] = (LinearFit,)

    tol: PositiveFloat = 1e-7
    """On the largest violation of the optimality conditions, relative to the loss's first gradient."""
    max_iter: PositiveInt = 20_000
    """The most gradient steps. A Newton step counts as twenty."""

    def refusal(self, problem: Any) -> str | None:
        """Only `loss` and `penalties` are read, so a head with those can ask about itself without data."""
        for part in filter(None, (problem.loss, *problem.penalties)):
            if not (part.offers("gradient") or part.offers("prox")):
                return (
                    f"'proximal' needs a gradient or a prox of the {part.kind} {part.name!r}, written for "
                    "its own expression. Add one, or use the solver auto, clarabel or scs."
                )
        return None

    def solve(
        self, problem: LinearFit, ctx: Context, start: Solution[Any] | None = None
    ) -> Solution[Coefficients]:
        solution, has_converged = self.attempt(problem, ctx, start)
        if not has_converged:
            warn_stopped_early(
                f"proximal stopped at max_iter with a residual of {solution.optimality['residual']:.2g}. "
                "Standardise the columns, or raise its max_iter or tol."
            )
        return solution

    @np.errstate(over="ignore", invalid="ignore")
    def attempt(
        self, problem: LinearFit, ctx: Context, start: Solution[Any] | None
    ) -> tuple[Solution[Coefficients], bool]:
        """Return the solution, and whether it converged."""
        from spanfuse_plugins.solvers.proximal.newton import ProximalNewton  # It loads numba.

        zeros = np.zeros((problem.design.rows.shape[1], problem.shape[1]))
        weights, bias = (start.point.weights, start.point.bias) if start else (zeros, problem.constant)
        loss = SmoothLoss(problem)
        separable = as_separable(problem) if problem.shape[1] < _MANY_OUTPUTS else None
        method: ProximalNewton | AcceleratedGradient
        if separable:
            method = ProximalNewton(problem, loss, weights, bias, separable)
        else:
            method = AcceleratedGradient(problem, loss, weights, bias)
        envelopes = [loss, *method.smoothed]
        multipliers = start.memo if start and isinstance(start.memo, list) else []
        for envelope, multiplier in zip(envelopes, multipliers, strict=False):
            envelope.multiplier = multiplier
        is_exact = not (loss.has_kinks or method.smoothed)
        rough = _ROUGH_GRADIENTS if is_exact and not separable else _ROUGH
        tol = self.tol * (rough if ctx.rough else 1) * (1 if is_exact or separable else _SLOW)
        inner, shares = tol if is_exact else 1e-2, problem.entry_weights / problem.shape[1]
        while True:
            residual = method.minimise(inner, self.max_iter)
            misses = [term.update(method.point()[0][term.columns]) for term in method.smoothed]
            miss = max([loss.update(method.outputs, shares) if loss.has_kinks else 0.0, *misses])
            if not (residual := float(np.maximum(residual, miss))) > tol or method.steps + 1 >= self.max_iter:
                break
            method.steps += 1
            inner = max(tol, min(0.8 * inner, miss / 10))
            loss.step = max(loss.step / 3, method.least_step / loss.bend)
        if not np.isfinite(residual):
            raise SolverError("proximal met values that are not finite. Standardise the columns.")
        point, memo = Coefficients(*method.point()), [one.multiplier for one in envelopes]
        return Solution(point, method.steps, memo, {"residual": residual}), residual <= tol
